"""Works through the inbox. An event's verdicts and its runs are committed together, so it fires exactly once."""

import logging
import threading
from datetime import timedelta
from typing import Any, Protocol

import sqlalchemy as sa

from podium.contracts.connector import Completer, Event
from podium.contracts.errors import PodiumError, TemporaryError
from podium.contracts.models import Json
from podium.contracts.records import Verdict
from podium.events import echoes, inbox
from podium.events.matching import Match, match
from podium.events.tables import events, verdicts
from podium.language.definitions import Trigger
from podium.redaction.secrets import Redactor
from podium.runs.revisions import Revision
from podium.store.database import Database
from podium.store.schema import now

GIVE_UP_AFTER = timedelta(days=1)

log = logging.getLogger(__name__)


class Starter(Protocol):
    """Port: the engine."""

    def start(
        self, tx: sa.Connection, revision: Revision, trigger: Trigger, source: str, context: Json, *, trusted: bool
    ) -> str: ...

    def wake(self) -> None: ...


class Dispatcher:
    def __init__(self, database: Database, redactor: Redactor, revision: Revision, starter: Starter) -> None:
        self._database = database
        self._redactor = redactor
        self._revision = revision
        self._starter = starter
        self._arrived = threading.Event()
        self._stopped = False

    def accept(self, connector: str, received: list[Event]) -> list[tuple[str, bool]]:
        """Returns each event's id and whether it is new, once all are on disk."""
        clean = [self._redacted(event) for event in received]
        workspace = self._revision.workspace
        stored = self._database.write(lambda tx: [inbox.store(tx, workspace, connector, event) for event in clean])
        self._arrived.set()
        return stored

    def start(self) -> None:
        threading.Thread(target=self._work, name="inbox", daemon=True).start()

    def stop(self) -> None:
        self._stopped = True

    def _redacted(self, event: Event) -> Event:
        return event.model_copy(update={"context": self._redactor.value(event.context)})

    def _work(self) -> None:
        while not self._stopped:
            self._arrived.clear()
            try:
                due = self._database.read(self._due)
                for row in due:
                    self._attempt(row)
            except Exception:
                log.exception("cannot work through the inbox")
                due = []
            if not due:
                self._arrived.wait(1)

    def _due(self, db: sa.Connection) -> list[sa.Row[Any]]:
        query = events.select().filter_by(workspace_id=self._revision.workspace).where(events.c.due_at <= now())
        return list(db.execute(query.order_by(events.c.due_at).limit(20)))

    def _attempt(self, row: sa.Row[Any]) -> None:
        try:
            self._dispatch(row, Event.model_validate(row.event))
        except Exception as error:  # one bad event must not block those behind it
            log.warning("%s is not matched: %s", row.id, error, exc_info=not isinstance(error, PodiumError))
            wait = (error.wait if isinstance(error, TemporaryError) else None) or min(2**row.attempts, 120)
            due_at = now() + timedelta(seconds=wait) if now() - row.received_at < GIVE_UP_AFTER else None
            later = {"due_at": due_at, "attempts": row.attempts + 1, "error": self._redactor.text(str(error))}
            self._database.write(lambda tx: tx.execute(events.update().filter_by(id=row.id).values(later)))

    def _dispatch(self, row: sa.Row[Any], event: Event) -> None:
        workspace, source = row.workspace_id, f"{row.connector}.{row.name}"
        completed: list[Event] = []
        matches: list[Match] = []
        echo = event.echo or ""
        own = bool(echo) and self._database.read(
            lambda db: echoes.is_expected(db, workspace, source, echo, row.received_at)
        )
        if event.partial:
            completer = self._revision.connectors.get(row.connector)
            assert isinstance(completer, Completer)
            completed = [self._redacted(each) for each in completer.complete(event)]
        else:
            matches = list(match(self._revision, row.connector, event, own_echo=own))

        def commit(tx: sa.Connection) -> list[Verdict]:
            claim = events.update().filter_by(id=row.id).where(events.c.due_at.is_not(None))
            if not tx.execute(claim.values(due_at=None, error=None)).rowcount:
                return []
            if own:
                echoes.forget(tx, workspace, source, echo)
            for each in completed:
                inbox.store(tx, workspace, row.connector, each)
            return [self._record(tx, row, event, each) for each in matches]

        for verdict in self._database.write(commit):
            outcome = verdict.run_id or f"{verdict.verdict}: {verdict.reason}"
            log.info("%s %r, trigger %s: %s", source, row.title, verdict.trigger, outcome)
        self._starter.wake()

    def _record(self, tx: sa.Connection, row: sa.Row[Any], event: Event, found: Match) -> Verdict:
        verdict, once = found.verdict, None
        verdict.reason = self._redactor.text(verdict.reason)
        if verdict.verdict == "fired":
            once = event.once and f"{row.connector} {event.once}"
            earlier = sa.select(verdicts.c.run_id).filter_by(workspace_id=row.workspace_id, trigger=verdict.trigger)
            if once and (run_id := tx.scalar(earlier.filter_by(once=once))):
                verdict.verdict, verdict.reason, once = "duplicate", f"{run_id} already handled {event.once}", None
            else:
                source = f"{row.connector}.{row.name}"
                verdict.run_id = self._starter.start(
                    tx, self._revision, found.trigger, source, event.context, trusted=found.trusted
                )
        tx.execute(
            verdicts.insert(),
            verdict.model_dump() | {"workspace_id": row.workspace_id, "event_id": row.id, "once": once},
        )
        return verdict
