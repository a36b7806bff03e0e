"""Walks a trigger's steps, then its cleanup. Walking the same tree again takes the same path."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from podium.contracts.models import Json
from podium.contracts.records import RunStatus
from podium.engine import delivering
from podium.engine.context import RunContext, Scope
from podium.engine.frames import Cursor
from podium.engine.state import Result, StepFailed
from podium.engine.stepping import run_frame
from podium.engine.steps.agent import run_agent
from podium.engine.steps.command import run_command
from podium.engine.steps.verb import run_verb
from podium.language import conditions
from podium.language.definitions import AgentStep, CommandStep, Step


@dataclass(frozen=True)
class Ending:
    status: RunStatus = "ok"
    step: str = ""
    error: str = ""

    def after(self, step: Step, result: Result) -> "Ending":
        """The first failure stands."""
        if self.error or not result.error:
            return self
        return Ending("cancelled" if result.status == "cancelled" else "failed", step.id, result.error)


def interpret(run: RunContext) -> Ending:
    """Raises Parked when a frame has to wait."""
    root, scope, ending = Cursor(run, run.state.root), Scope(run), Ending()
    for index, step in enumerate(run.trigger.steps):
        result = _run_step(root.child(step.id), step, scope, run.trigger.steps[index + 1 :], may_deliver=True)
        scope, ending = scope.after(step, result.outputs), ending.after(step, result)
        if ending.error:
            break
    if run.state.owes_delivery and not ending.error:
        try:
            root.once("delivered", lambda: delivering.require_delivered(root))
        except StepFailed as failure:
            ending = Ending("cancelled" if failure.kind == "cancelled" else "failed", "", str(failure))
    root = replace(root, cancellable=False)
    scope = replace(scope, status=ending.status).plus(error=ending.error, failed_step=ending.step)
    for step in run.trigger.cleanup:
        result = _run_step(root.child(step.id), step, scope, [], may_deliver=False)
        scope, ending = scope.after(step, result.outputs), ending.after(step, result)
    return ending


def _run_step(at: Cursor, step: Step, scope: Scope, ahead: Sequence[Step], *, may_deliver: bool) -> Result:
    run = at.run
    skipped = not conditions.holds(step.condition, scope.values())

    def body() -> Json | None:
        outputs = None if skipped else _run_kind(at.within(step.timeout), step, scope, ahead, may_deliver)
        if may_deliver and run.state.wants_delivery and not delivering.asks_among(run.config, ahead):
            delivering.deliver(at, ahead, required=isinstance(step, CommandStep))
            run.state.wants_delivery = False
        return outputs

    return run_frame(at, body)


def _run_kind(at: Cursor, step: Step, scope: Scope, ahead: Sequence[Step], may_deliver: bool) -> Json:
    if isinstance(step, AgentStep):
        return run_agent(at, step, scope, ahead)
    if isinstance(step, CommandStep):
        return run_command(at, step, scope, may_push=may_deliver and delivering.delivers(at.run.config, step))
    return run_verb(at, step, scope, ahead)
