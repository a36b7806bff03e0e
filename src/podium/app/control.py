"""What one person can see and do. The API is a thin layer over this, and so is the CLI when no server is running."""

from functools import cached_property
from typing import TYPE_CHECKING

from podium.accounts.tokens import Person
from podium.app.installation import Installation
from podium.checkouts.work import stored_diff
from podium.contracts.errors import NotFound, PodiumError
from podium.contracts.models import Json
from podium.contracts.records import Action, Ask, EventRecord, Run, TraceEntry
from podium.events import inbox
from podium.language.definitions import MANUAL
from podium.language.inputs import bind_inputs
from podium.language.problems import suggest
from podium.runs import asks, history, trace
from podium.spend.ledger import spending

if TYPE_CHECKING:
    from podium.app.wiring import Podium
    from podium.engine.commands import Commands


class Control:
    def __init__(self, installation: Installation, person: Person, podium: "Podium | None" = None) -> None:
        self._installation = installation
        self._database = installation.database
        self._podium = podium
        self.person = person
        self._workspace = person.workspace

    @cached_property
    def _commands(self) -> "Commands":
        from podium.engine.commands import Commands  # DBOS takes longer to import than a listing takes to run
        from podium.engine.worker import SERVER

        return self._podium.commands if self._podium else Commands(self._database, SERVER)

    def runs(self, limit: int, before: str | None = None) -> list[Run]:
        return self._database.read(lambda db: history.newest(db, spending, self._workspace, limit, before))

    def run(self, run_id: str) -> Run:
        return self._database.read(lambda db: history.get(db, spending, self._workspace, run_id))

    def trace(self, run_id: str, after: int) -> list[TraceEntry]:
        return self._database.read(lambda db: trace.after(db, self._workspace, run_id, after))

    def latest_trace(self, run_id: str) -> list[TraceEntry]:
        return self._database.read(lambda db: trace.last(db, self._workspace, run_id))

    def diff(self, run_id: str, head: str) -> bytes:
        if (diff := stored_diff(self._installation.blobs, self._workspace, run_id, head)) is None:
            raise NotFound(f"{run_id} staged no commit {head}")
        return diff

    def open_asks(self) -> list[Ask]:
        return self._database.read(lambda db: asks.find(db, workspace_id=self._workspace, status="open", limit=500))

    def ask(self, ask_id: str) -> Ask:
        return self._database.read(lambda db: asks.get(db, self._workspace, ask_id))

    def events(self, limit: int, ids: list[str] | None = None) -> list[EventRecord]:
        return self._database.read(lambda db: inbox.newest(db, self._workspace, limit, ids))

    def answer(self, ask_id: str, action: Action, text: str = "", head: str | None = None) -> Ask:
        reply = self._installation.redactor.text(text)
        return self._commands.answer(self._workspace, ask_id, action, self.person.name, reply, head)

    def cancel(self, run_id: str) -> Run:
        self._commands.cancel(self._workspace, run_id, self.person.name)
        return self.run(run_id)

    def start(self, name: str, inputs: Json) -> Run:
        assert self._podium
        revision = self._podium.revision
        manual = {trigger.id: trigger for trigger in revision.config.triggers.values() if MANUAL in trigger.on}
        if name not in manual:
            raise NotFound(f"there is no manual trigger `{name}`. {suggest(name, manual)}")
        if not manual[name].enabled:
            raise PodiumError(f"the trigger `{name}` has `enabled: false`")
        bound = self._installation.redactor.value(bind_inputs(manual[name].inputs, inputs))
        context = {"kind": MANUAL} | bound | {"inputs": bound}
        commands = self._commands
        run_id = self._database.write(
            lambda tx: commands.start(tx, revision, manual[name], MANUAL, context, trusted=True)
        )
        commands.wake()
        return self.run(run_id)
