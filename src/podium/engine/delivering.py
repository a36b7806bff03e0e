"""When staged work goes out. Whether it may is for `checkouts.delivery` to say."""

import re
from collections.abc import Sequence

from podium.checkouts.delivery import rule
from podium.contracts.connector import Question
from podium.contracts.errors import PodiumError
from podium.contracts.models import Json
from podium.contracts.records import Delivery
from podium.engine.asking import ask
from podium.engine.frames import Cursor
from podium.engine.state import StepFailed
from podium.engine.stepping import run_frame
from podium.engine.tracing import Reporter
from podium.language.definitions import CommandStep, Config, Step, VerbStep
from podium.runs import asks, lifecycle

_OWN_ASK_SECONDS = 3 * 86400
_GIT_PUSH = re.compile(r"\bgit(\s+-[Cc]\s+(\{\{.*?\}\}|\S)+|\s+--\S+)*\s+push\b(?![^;&|\n]*\s(--dry-run|-n)\b)")


def asks_among(config: Config, steps: Sequence[Step]) -> list[str]:
    return [step.id for step in steps if isinstance(step, VerbStep) and config.verb(step).asks]


def delivers(config: Config, step: Step) -> bool:
    if isinstance(step, CommandStep):
        return _GIT_PUSH.search(" ".join(step.command)) is not None
    return isinstance(step, VerbStep) and config.verb(step).delivers


def deliver(at: Cursor, ahead: Sequence[Step], *, required: bool) -> None:
    """`ahead` are the steps still to come. Unless `required`, a refusal is an outcome and not a failure."""
    asks_ahead = asks_among(at.run.config, ahead)
    outcome = at.once("deliver", lambda: _attempt(at, asks_ahead))
    if outcome["outcome"] == "ask":
        question = Question(
            prompt=f"Deliver this commit?\n\n{outcome['reason']}", timeout=_OWN_ASK_SECONDS, allow_revise=False
        )
        inner = at.child("approval")
        if (result := run_frame(inner, lambda: ask(inner, question))).error:
            raise StepFailed(result.error, "cancelled" if result.status == "cancelled" else "failed")
        outcome = at.once("deliver-approved", lambda: _attempt(at, asks_ahead))
    if required and outcome["outcome"] != "deliver":
        raise PodiumError(f"nothing was delivered: {outcome['reason']}")


def require_delivered(at: Cursor) -> None:
    """Green means delivered. Only a person's no, or the workflow's own choice not to ask, excuses it."""
    run = at.run
    proposal, delivered = run.services.database.read(lambda db: lifecycle.staged(db, run.id))
    answers = run.services.database.read(lambda db: asks.find(db, run_id=run.id))
    if last := next((each for each in reversed(answers) if each.proposal), None):
        assert last.proposal
        if last.status == "approve" and (not delivered or delivered.head != last.proposal.head):
            head = last.proposal.head[:12]
            raise PodiumError(f"Commit {head} was approved, but no step delivered it. Check each step's `if`")
    elif proposal and proposal.changed and not delivered:
        ran = {name for name, frame in at.frame.children.items() if frame.result and frame.result.status == "ok"}
        if idle := [step.id for step in run.trigger.steps if step.id in ran and delivers(run.config, step)]:
            raise PodiumError(f"Commit {proposal.head[:12]} was left to step `{idle[-1]}`, which did not push it")


def _attempt(at: Cursor, asks_ahead: Sequence[str]) -> Json:
    run, database, report = at.run, at.run.services.database, Reporter(at)
    proposal, delivered = database.read(lambda db: lifecycle.staged(db, run.id))
    if not (work := run.work) or not proposal:
        return {"outcome": "refuse", "reason": "no earlier step made a change"}
    if not delivered or delivered.head != proposal.head:
        ruling = rule(proposal, database.read(lambda db: asks.find(db, run_id=run.id)), asks_ahead)
        if ruling.outcome != "deliver":
            return {"outcome": ruling.outcome, "reason": ruling.reason}
        pushed = at.retrying(lambda: work.deliver(run.scratch / ".delivery"), report)
        delivered = pushed.model_copy(update={"url": delivered.url}) if delivered else pushed
        record(at, delivered)
        report("delivered", delivered.model_dump())
    return {"outcome": "deliver"}


def record(at: Cursor, delivery: Delivery) -> None:
    at.run.services.database.write(lambda tx: lifecycle.set_delivery(tx, at.run.id, delivery))
