"""What happened in a run, in order. Numbers have no gaps, so a reader can resume from any of them."""

import sqlalchemy as sa

from podium.contracts.errors import NotFound
from podium.contracts.models import Json
from podium.contracts.records import TraceEntry
from podium.runs.tables import runs, trace_entries
from podium.store.schema import now

PAGE = 500

_RESERVE = (
    runs.update()
    .where(runs.c.id == sa.bindparam("run"))
    .values(trace_length=runs.c.trace_length + 1)
    .returning(runs.c.workspace_id, runs.c.trace_length)
)


def append(tx: sa.Connection, run_id: str, step: str, kind: str, data: Json) -> int:
    """Returns the entry's number."""
    workspace, number = tx.execute(_RESERVE, {"run": run_id}).one()
    entry = {"number": number, "step": step, "type": kind, "data": data, "at": now()}
    tx.execute(trace_entries.insert(), entry | {"workspace_id": workspace, "run_id": run_id})
    return int(number)


def after(db: sa.Connection, workspace: str, run_id: str, number: int) -> list[TraceEntry]:
    if not db.scalar(sa.select(runs.c.id).filter_by(workspace_id=workspace, id=run_id)):
        raise NotFound(f"there is no run `{run_id}`")
    query = trace_entries.select().filter_by(workspace_id=workspace, run_id=run_id)
    rows = db.execute(query.where(trace_entries.c.number > number).order_by(trace_entries.c.number).limit(PAGE))
    return [TraceEntry.model_validate(row) for row in rows]


def last(db: sa.Connection, workspace: str, run_id: str) -> list[TraceEntry]:
    length = db.scalar(sa.select(runs.c.trace_length).filter_by(id=run_id)) or 0
    return after(db, workspace, run_id, length - PAGE)
