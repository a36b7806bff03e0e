"""The one place where a run's status changes.

A run is a chain of segments: each works until the run ends or parks. Whatever a parked run should notice (an
answer, an expiry, a cancel) is a signal. Signals are counted, so one that arrives while a run is parking is not lost.
"""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from podium.contracts.errors import Conflict, NotFound
from podium.contracts.models import Json
from podium.contracts.records import FINISHED, Delivery, Proposal, RunStatus
from podium.runs import trace
from podium.runs.tables import runs
from podium.store.schema import new_id, now

_ACTIVE = ("queued", "running", "waiting")


@dataclass(frozen=True)
class Segment:
    run_id: str
    number: int
    worker: str


@dataclass(frozen=True)
class NewRun:
    workspace_id: str
    trigger: str
    title: str
    revision: str
    source: str
    context: Json
    trusted: bool


def create(tx: sa.Connection, run: NewRun, worker: str) -> Segment:
    run_id = new_id("run")
    tx.execute(runs.insert(), vars(run) | {"id": run_id, "status": "queued", "worker": worker, "created_at": now()})
    return Segment(run_id, 0, worker)


def begin(tx: sa.Connection, run_id: str, segment: int) -> sa.Row[Any]:
    started = _set(tx, run_id, {"status": "running"}, segment=segment, status="queued")
    if started and segment == 0:
        trace.append(tx, run_id, "", "run_started", {})
    return tx.execute(runs.select().filter_by(id=run_id)).one()


def is_superseded(db: sa.Connection, run_id: str, segment: int) -> bool:
    """True when recovery replays a segment that had already parked."""
    row = db.execute(sa.select(runs.c.segment, runs.c.status).filter_by(id=run_id)).one()
    return bool(row.segment != segment or row.status == "waiting")


def park(tx: sa.Connection, run_id: str, segment: int, state: Json, signals_seen: int) -> Segment | None:
    """Returns the next segment if the run was signalled meanwhile."""
    if not _set(tx, run_id, {"status": "waiting", "state": state}, segment=segment, status="running"):
        return None
    return _wake(tx, run_id, runs.c.signals != signals_seen)


def signal(tx: sa.Connection, run_id: str) -> Segment | None:
    """Returns the segment to enqueue if the run was parked."""
    _set(tx, run_id, {"signals": runs.c.signals + 1})
    return _wake(tx, run_id)


def request_cancel(tx: sa.Connection, workspace: str, run_id: str, person: str) -> None:
    status = tx.scalar(sa.select(runs.c.status).filter_by(workspace_id=workspace, id=run_id).with_for_update())
    if status is None:
        raise NotFound(f"there is no run `{run_id}`")
    if status in FINISHED:
        raise Conflict(f"{run_id} has already ended ({status})")
    _set(tx, run_id, {"cancelled_by": person}, cancelled_by=None)


def cancelled_by(db: sa.Connection, run_id: str) -> str | None:
    person: str | None = db.scalar(sa.select(runs.c.cancelled_by).filter_by(id=run_id))
    return person


def finish(tx: sa.Connection, run_id: str, status: RunStatus, summary: str) -> None:
    if _set(tx, run_id, {"status": status, "summary": summary, "state": None, "finished_at": now()}, status="running"):
        trace.append(tx, run_id, "", "run_done", {"status": status, "summary": summary})


def staged(db: sa.Connection, run_id: str) -> tuple[Proposal | None, Delivery | None]:
    proposal, delivery = db.execute(sa.select(runs.c.proposal, runs.c.delivery).filter_by(id=run_id)).one()
    return proposal and Proposal.model_validate(proposal), delivery and Delivery.model_validate(delivery)


def set_proposal(tx: sa.Connection, run_id: str, proposal: Proposal) -> None:
    _set(tx, run_id, {"proposal": proposal.model_dump()})


def set_delivery(tx: sa.Connection, run_id: str, delivery: Delivery) -> None:
    _set(tx, run_id, {"delivery": delivery.model_dump()})


def has_runs(db: sa.Connection, worker: str) -> bool:
    return (
        db.scalar(sa.select(runs.c.id).where(runs.c.status.in_(_ACTIVE), runs.c.worker == worker).limit(1)) is not None
    )


def hand_over(tx: sa.Connection, old_worker: str, new_worker: str) -> None:
    tx.execute(runs.update().where(runs.c.status.in_(_ACTIVE), runs.c.worker == old_worker).values(worker=new_worker))


def _wake(tx: sa.Connection, run_id: str, *conditions: sa.ColumnElement[bool]) -> Segment | None:
    update = runs.update().filter_by(id=run_id, status="waiting").where(*conditions)
    update = update.values(status="queued", segment=runs.c.segment + 1)
    row = tx.execute(update.returning(runs.c.segment, runs.c.worker)).first()
    return Segment(run_id, row.segment, row.worker) if row else None


def _set(tx: sa.Connection, run_id: str, values: Json, **where: object) -> bool:
    return tx.execute(runs.update().filter_by(id=run_id, **where).values(values)).rowcount == 1
