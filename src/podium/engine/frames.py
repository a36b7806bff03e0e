"""How a step does anything that must not happen twice, and how it waits."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from podium.contracts.errors import PodiumError, TemporaryError
from podium.contracts.models import Json, describe_duration
from podium.engine.context import RunContext
from podium.engine.durable import checkpoint
from podium.engine.services import Interrupted
from podium.engine.state import Frame, StepFailed
from podium.runs import lifecycle

_RETRY_WAITS = (1, 2, 5, 15, 30, 60)
_LONGEST_RETRY_WAIT = 3700  # GitHub's rate limit resets within the hour
_CANCEL_POLL = 0.2

T = TypeVar("T")
log = logging.getLogger(__name__)


class Parked(BaseException):
    """Unwinds the interpreter. The tree is saved, and no thread waits."""


@dataclass
class Cursor:
    """A frame at work."""

    run: RunContext
    frame: Frame
    path: str = ""
    cancellable: bool = True
    deadline: tuple[float, float] | None = None
    """When, and after how long. It counts working time, so it starts afresh after a restart."""
    _polled_at: float = 0

    def child(self, name: str) -> "Cursor":
        frame = self.frame.children.setdefault(name, Frame())
        return replace(self, frame=frame, path=f"{self.path}/{name}".removeprefix("/"))

    def within(self, seconds: float | None) -> "Cursor":
        own = (time.monotonic() + seconds, seconds) if seconds else None
        return replace(self, deadline=min(filter(None, (own, self.deadline)), default=None))

    def once(self, name: str, effect: Callable[[], T]) -> T:
        """The effect's JSON result, or its failure, is recorded. An effect that raises Parked is tried again on waking.

        Control flow may depend on recorded results and on nothing else, since recovery has to take the same path.
        """
        if name not in self.frame.journal:
            if (entry := checkpoint(f"{self.path}:{name}", lambda: self._attempt(effect))) is None:
                raise Parked
            self.frame.journal[name] = entry
        entry = self.frame.journal[name]
        if "error" in entry:
            raise StepFailed(entry["error"], entry["kind"], entry["outputs"])
        return cast(T, entry["value"])

    def _attempt(self, effect: Callable[[], Any]) -> Json | None:
        redactor = self.run.services.redactor
        try:
            self._polled_at = 0
            self.check_stop()
            return {"value": redactor.value(effect())}
        except Parked:
            return None
        except Exception as error:
            if self.run.services.stopping.is_set():  # the stop may be what broke it
                raise Interrupted from error
            failure = as_failure(error)
            return {
                "error": redactor.text(str(failure)),
                "kind": failure.kind,
                "outputs": redactor.value(failure.outputs),
            }

    def check_stop(self) -> None:
        """For effects to call as they work."""
        services, now = self.run.services, time.monotonic()
        if services.stopping.is_set():
            raise Interrupted
        if self.cancellable and now - self._polled_at > _CANCEL_POLL:
            self._polled_at = now
            if person := services.database.read(lambda db: lifecycle.cancelled_by(db, self.run.id)):
                raise StepFailed(f"cancelled by {person}", "cancelled")
        if self.deadline and now > self.deadline[0]:
            raise StepFailed(f"timed out after {describe_duration(self.deadline[1])}", "timed_out")

    def retrying(self, call: Callable[[], T], report: Callable[[str, Json], None]) -> T:
        for usual_wait in _RETRY_WAITS:
            try:
                return call()
            except TemporaryError as error:
                if (wait := error.wait or usual_wait) > _LONGEST_RETRY_WAIT:
                    raise
                report("notice", {"text": f"{error}. Trying again in {wait:.0f}s"})
            until = time.monotonic() + wait
            while time.monotonic() < until:
                self.check_stop()
                time.sleep(0.1)
        return call()


def as_failure(error: Exception) -> StepFailed:
    if isinstance(error, StepFailed):
        return error
    if isinstance(error, PodiumError):
        return StepFailed(str(error))
    log.error("a step met a bug in Podium", exc_info=error)
    return StepFailed(f"internal error: {type(error).__name__}: {error}")
