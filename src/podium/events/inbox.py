"""One row for each real-world event, stored before its sender is answered."""

from collections.abc import Sequence

import sqlalchemy as sa

from podium.contracts.connector import Event
from podium.contracts.records import EventRecord, Verdict
from podium.events.tables import events, verdicts
from podium.language.values import as_text
from podium.store.schema import insert_new, new_id, now


def store(tx: sa.Connection, workspace: str, connector: str, event: Event) -> tuple[str, bool]:
    """Returns the event's id, and whether it is new."""
    key = {"workspace_id": workspace, "connector": connector, "name": event.name, "identity": event.identity}
    row = {"title": as_text(event.context.get("title"))[:300], "event": event.model_dump(mode="json")}
    if insert_new(tx, events, id=(event_id := new_id("event")), **key, **row, received_at=now(), due_at=now()):
        return event_id, True
    return tx.execute(sa.select(events.c.id).filter_by(**key)).scalar_one(), False


def newest(db: sa.Connection, workspace: str, limit: int, ids: Sequence[str] | None = None) -> list[EventRecord]:
    columns = [column for column in events.c if column.name != "event"]
    # A notice that became events has nothing of its own to show.
    shown = (events.c.title != "") | events.c.error.is_not(None) if ids is None else events.c.id.in_(ids)
    query = sa.select(*columns).filter_by(workspace_id=workspace).where(shown)
    found = {
        row.id: EventRecord(**row._mapping, source=f"{row.connector}.{row.name}", matched=not row.due_at, verdicts=[])
        for row in db.execute(query.order_by(events.c.received_at.desc()).limit(limit))
    }
    for row in db.execute(verdicts.select().where(verdicts.c.event_id.in_(found)).order_by(verdicts.c.trigger)):
        found[row.event_id].verdicts.append(Verdict.model_validate(row))
    return list(found.values())
