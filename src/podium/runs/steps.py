"""Each step's record. Recovery repeats these writes, so each changes its row at most once."""

import sqlalchemy as sa

from podium.contracts.models import Json
from podium.contracts.records import StepStatus
from podium.runs import trace
from podium.runs.tables import steps
from podium.store.schema import now


def start(tx: sa.Connection, workspace: str, run_id: str, path: str) -> None:
    if tx.scalar(sa.select(steps.c.status).filter_by(run_id=run_id, path=path)) is None:
        position = trace.append(tx, run_id, path, "step_started", {})
        row = {"workspace_id": workspace, "run_id": run_id, "path": path, "position": position}
        tx.execute(steps.insert(), row | {"status": "running", "outputs": {}, "started_at": now()})


def finish(tx: sa.Connection, run_id: str, path: str, status: StepStatus, outputs: Json, error: str | None) -> None:
    update = steps.update().filter_by(run_id=run_id, path=path, status="running")
    if tx.execute(update.values(status=status, outputs=outputs, error=error, finished_at=now())).rowcount:
        trace.append(tx, run_id, path, "step_done", {"status": status, "error": error})


def fail_unfinished(tx: sa.Connection, run_id: str) -> None:
    tx.execute(steps.update().filter_by(run_id=run_id, status="running").values(status="failed", finished_at=now()))
