"""One run, as its steps see it."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from podium.checkouts.work import Work
from podium.contracts.models import Json
from podium.engine.services import Services
from podium.engine.state import RunState
from podium.language.definitions import MANUAL, Config, Step, Trigger, VerbStep
from podium.language.targets import target_of
from podium.language.variables import expand
from podium.redaction.hidden import strip_hidden
from podium.runs.revisions import Revision


@dataclass
class RunContext:
    services: Services
    id: str
    revision: Revision
    trigger: Trigger
    source: str
    event: Json
    created_at: datetime
    state: RunState

    @property
    def workspace(self) -> str:
        return self.revision.workspace

    @property
    def config(self) -> Config:
        return self.revision.config

    @property
    def scratch(self) -> Path:
        return self.services.scratch / self.id

    @cached_property
    def work(self) -> Work | None:
        """None if the run has no repository."""
        services = self.services
        if not (
            target := target_of(
                self.config, self.trigger, self.expand(self.trigger.repo or ""), self.source, self.event
            )
        ):
            return None
        issue, words = self.event.get("issue"), re.findall(r"[a-z0-9]+", (self.trigger.name or "").lower())
        topic = f"issue-{issue}" if isinstance(issue, int) else "-".join(words)[:40].strip("-") or "run"
        branch = f"podium/{topic}-{self.id.partition('-')[2]}"
        stores = (services.database, services.blobs, services.redactor)
        return Work(*stores, self.revision.connectors, services.mirrors, self.workspace, self.id, target, branch)

    @cached_property
    def cleaned_event(self) -> Json:
        return self.event if self.source == MANUAL else dict(strip_hidden(self.event))

    def expand(self, text: str) -> str:
        return str(expand(text, self.services.environ))

    def url(self, path: str) -> str:
        return self.services.public_url + path


@dataclass(frozen=True)
class Scope:
    """What templates and conditions can read."""

    run: RunContext
    extra: Json = field(default_factory=dict)
    finished: tuple[tuple[Step, Json], ...] = ()
    status: str = "running"

    def after(self, step: Step, outputs: Json) -> "Scope":
        return replace(self, finished=(*self.finished, (step, outputs)))

    def plus(self, **values: object) -> "Scope":
        return replace(self, extra=self.extra | values)

    def values(self) -> Json:
        return self._values(self.run.event, {step.id: outputs for step, outputs in self.finished})

    def for_prompts(self) -> Json:
        """Text from outside loses what a person reading it would not have seen."""
        outputs = {step.id: strip_hidden(out) if isinstance(step, VerbStep) else out for step, out in self.finished}
        return self._values(self.run.cleaned_event, outputs)

    def _values(self, event: Json, outputs: Json) -> Json:
        run = {"id": self.run.id, "url": self.run.url(f"/runs/{self.run.id}"), "status": self.status}
        steps = {name: {"outputs": value} for name, value in outputs.items()}
        return {"run": run} | event | outputs | self.extra | {"steps": steps}
