"""Runs one frame to its result, and keeps its record."""

from collections.abc import Callable

from podium.contracts.errors import PodiumError
from podium.contracts.models import Json
from podium.engine.frames import Cursor, as_failure
from podium.engine.state import Result
from podium.runs import steps


def run_frame(at: Cursor, body: Callable[[], Json | None]) -> Result:
    """`body` returns the outputs, or None if the step is skipped. A finished frame is never entered again."""
    if at.frame.result:
        return at.frame.result
    run = at.run
    run.services.record(lambda tx: steps.start(tx, run.workspace, run.id, at.path))
    try:
        outputs = body()
        result = Result(status="skipped") if outputs is None else Result(status="ok", outputs=outputs)
    except PodiumError as error:
        failure = as_failure(error)
        result = Result(status=failure.kind, outputs=failure.outputs, error=run.services.redactor.text(str(failure)))
    status = "failed" if result.status == "timed_out" else result.status
    run.services.record(lambda tx: steps.finish(tx, run.id, at.path, status, result.outputs, result.error))
    at.frame.result = result
    at.frame.journal.clear()
    at.frame.children.clear()
    return result
