import sqlalchemy as sa

from podium.store.schema import Text, Time, column, table

events = table(
    "events",
    column("id", Text, primary_key=True),
    column("connector", Text),
    column("name", Text),
    column("identity", Text),
    column("title", Text),
    column("event", sa.JSON),
    column("received_at", Time),
    column("due_at", Time, nullable=True),  # when to match it next; null once that is done
    column("attempts", sa.Integer, default=0),
    column("error", Text, nullable=True),
    sa.UniqueConstraint("workspace_id", "connector", "name", "identity"),
    sa.Index(None, "workspace_id", "received_at"),
    sa.Index(None, "workspace_id", "due_at"),
)

verdicts = table(
    "verdicts",
    column("event_id", Text, sa.ForeignKey(events.c.id), primary_key=True),
    column("trigger", Text, primary_key=True),
    column("verdict", Text),
    column("reason", Text),
    column("run_id", Text, nullable=True),
    column("once", Text, nullable=True),
    sa.UniqueConstraint("workspace_id", "trigger", "once"),
)

echoes = table(
    "echoes",
    column("source", Text),
    column("write", Text),
    column("expires_at", Time),
    sa.PrimaryKeyConstraint("workspace_id", "source", "write"),
)
