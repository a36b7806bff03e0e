import sqlalchemy as sa

from podium.store.schema import Text, Time, column, table

runs = table(
    "runs",
    column("id", Text, primary_key=True),
    column("trigger", Text),
    column("title", Text),
    column("revision", Text),
    column("source", Text),
    column("context", sa.JSON),
    column("trusted", sa.Boolean),
    column("status", Text),
    column("summary", Text, default=""),
    column("worker", Text),
    column("segment", sa.Integer, default=0),
    column("signals", sa.Integer, default=0),
    column("state", sa.JSON, nullable=True),
    column("cancelled_by", Text, nullable=True),
    column("trace_length", sa.Integer, default=0),
    column("proposal", sa.JSON, nullable=True),
    column("delivery", sa.JSON, nullable=True),
    column("created_at", Time),
    column("finished_at", Time, nullable=True),
    sa.Index(None, "workspace_id", "created_at"),
    sa.Index(None, "status"),
)

steps = table(
    "steps",
    column("run_id", Text, sa.ForeignKey(runs.c.id), primary_key=True),
    column("path", Text, primary_key=True),
    column("position", sa.Integer),
    column("status", Text),
    column("outputs", sa.JSON),
    column("error", Text, nullable=True),
    column("started_at", Time),
    column("finished_at", Time, nullable=True),
)

asks = table(
    "asks",
    column("id", Text, primary_key=True),
    column("run_id", Text, sa.ForeignKey(runs.c.id)),
    column("step", Text),
    column("title", Text),
    column("prompt", Text),
    column("draft", Text),
    column("allow_revise", sa.Boolean),
    column("proposal", sa.JSON, nullable=True),
    column("status", Text),
    column("reply", Text, default=""),
    column("answered_by", Text, nullable=True),
    column("created_at", Time),
    column("expires_at", Time),
    column("answered_at", Time, nullable=True),
    sa.UniqueConstraint("run_id", "step"),
    sa.Index(None, "status", "expires_at"),
)

trace_entries = table(
    "trace_entries",
    column("run_id", Text, sa.ForeignKey(runs.c.id), primary_key=True),
    column("number", sa.Integer, primary_key=True),
    column("step", Text),
    column("type", Text),
    column("data", sa.JSON),
    column("at", Time),
)
