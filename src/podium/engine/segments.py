"""One stretch of a run: from its start or its waking, to its end or its next wait."""

import logging
from datetime import datetime

import sqlalchemy as sa

from podium.checkouts.delivery import not_approved
from podium.contracts.models import Json
from podium.engine.context import RunContext
from podium.engine.durable import Queues, checkpoint
from podium.engine.frames import Parked, as_failure
from podium.engine.interpreter import Ending, interpret
from podium.engine.services import Services
from podium.engine.state import RunState
from podium.runs import asks, lifecycle, steps
from podium.spend import ledger
from podium.store.files import remove_tree

log = logging.getLogger(__name__)


def run_segment(services: Services, queues: Queues, run_id: str, number: int) -> None:
    loaded = checkpoint("load", lambda: _load(services, run_id, number))
    state = RunState.model_validate(loaded["state"] or {})
    try:
        revision = services.revision(loaded["workspace_id"], loaded["revision"])
        trigger, created_at = revision.config.triggers[loaded["trigger"]], datetime.fromisoformat(loaded["created_at"])
        ending = interpret(
            RunContext(services, run_id, revision, trigger, loaded["source"], loaded["context"], created_at, state)
        )
    except Parked:
        ending = None
    except Exception as error:
        ending = Ending("failed", "", services.redactor.text(str(as_failure(error))))
    # Neither ending is a checkpoint: each is safe to repeat, and a replay that went astray must still end its run.
    if not services.database.read(lambda db: lifecycle.is_superseded(db, run_id, number)):
        if ending:
            _finish(services, run_id, ending)
        else:
            _park(services, queues, run_id, number, state, loaded["signals"])


def _load(services: Services, run_id: str, number: int) -> Json:
    row = services.record(lambda tx: lifecycle.begin(tx, run_id, number))._mapping
    wanted = ("workspace_id", "revision", "trigger", "source", "context", "state", "signals")
    return {name: row[name] for name in wanted} | {"created_at": row["created_at"].isoformat()}


def _park(services: Services, queues: Queues, run_id: str, number: int, state: RunState, signals_seen: int) -> None:
    def park(tx: sa.Connection) -> None:
        if following := lifecycle.park(tx, run_id, number, state.model_dump(exclude_defaults=True), signals_seen):
            queues.enqueue(tx, following)

    remove_tree(services.scratch / run_id)  # a parked run holds no disk either
    services.record(park)
    queues.wake()


def _finish(services: Services, run_id: str, ending: Ending) -> None:
    def finish(tx: sa.Connection) -> str:
        asks.cancel_open(tx, run_id, None)
        steps.fail_unfinished(tx, run_id)
        ledger.settle_abandoned(tx, run_id)
        lifecycle.finish(tx, run_id, ending.status, summary := _summary(tx, run_id, ending))
        return summary

    log.info("%s %s: %r", run_id, ending.status, services.record(finish))
    remove_tree(services.scratch / run_id)


def _summary(db: sa.Connection, run_id: str, ending: Ending) -> str:
    proposal, delivery = lifecycle.staged(db, run_id)
    delivered = delivery and f"Delivered {delivery.head[:12]} to {delivery.branch} in {delivery.repo}."
    if ending.error:
        cause = f"Step `{ending.step}`: {ending.error}" if ending.step else ending.error
        return f"{cause}\n{delivered}" if delivered else cause
    if not proposal or not proposal.changed:
        return "Finished, with no change to deliver." if proposal else "Finished."
    if delivery and delivered and delivery.head == proposal.head:
        return delivered
    refusals = [not_approved(ask) for ask in asks.find(db, run_id=run_id) if ask.status != "approve"]
    kept = f"Commit {proposal.head[:12]} was not delivered: {refusals[-1] if refusals else 'no step delivers it'}."
    return f"{delivered} {kept}" if delivered else kept
