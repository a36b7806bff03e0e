"""What a configuration says, once it is checked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, SecretStr

from podium.contracts.connector import Connector, EventType, Verb
from podium.contracts.models import Duration, Json, Model, Names, listed
from podium.language.egress import check_entry
from podium.language.inputs import Input

MANUAL = "manual"
DEFAULT_RUN_CAP = 5.0
NAME = re.compile(r"[A-Za-z_](?:-?\w){0,63}", re.ASCII)


def _name(text: str) -> str:
    if not NAME.fullmatch(text):
        raise ValueError("use letters, digits, `_` and `-`, starting with a letter")
    return text


def _variable(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII):
        raise ValueError("a variable's name has only letters, digits and `_`")
    return text


def _argv(value: object) -> object:
    if isinstance(value, str):
        raise ValueError('write a list: [make, test], or for a shell line [sh, -c, "…"]')
    return value


Name = Annotated[str, AfterValidator(_name)]
Egress = Annotated[list[Annotated[str, AfterValidator(check_entry)]], BeforeValidator(listed)]


class Gate(Model):
    run: Names = Field(min_length=1)
    """Names under `checks:`."""
    max_revisions: int = Field(3, ge=0, le=20)
    require: Literal["pass"] = "pass"


class StepBase(Model):
    id: Name
    name: str = ""
    condition: str | None = Field(None, alias="if")
    timeout: Duration | None = None


class VerbStep(StepBase):
    uses: str
    options: Json = Field(default_factory=dict)

    @property
    def connector(self) -> str:
        return self.uses.partition(".")[0]


class SandboxedStep(StepBase):
    checkout: Literal["branch-off", "none"] | None = None
    """Defaults to `branch-off` when the run has a repository."""
    env: dict[Annotated[str, AfterValidator(_variable)], str] = Field(default_factory=dict)
    egress: Egress = Field(default_factory=list)


class CommandStep(SandboxedStep):
    type: Literal["command"]
    command: Annotated[list[str], BeforeValidator(_argv)] = Field(min_length=1)
    workdir: str = ""
    timeout: Duration | None = 1800


class AgentStep(SandboxedStep):
    type: Literal["agent"]
    prompt: str = ""
    runtime: str | None = None
    model: str | None = None
    output_schema: Json | None = None
    gate: Gate | None = None
    push: Literal["auto", True, False] = "auto"
    commit_message: str = ""
    timeout: Duration | None = 3600


Step = VerbStep | CommandStep | AgentStep


class RunBudget(Model):
    max_cost_usd: float = Field(gt=0, le=100_000)


class Policy(Model):
    run_budget: RunBudget | None = None


class TriggerKeys(Model):
    """A trigger as it is written. The loader reads its steps one at a time."""

    name: str | None = Field(None, min_length=1, max_length=200)
    on: Annotated[list[str], BeforeValidator(listed)] = Field(min_length=1)
    enabled: bool = True
    filter: Any = None
    repo: str | None = None
    inputs: dict[Name, Input] = Field(default_factory=dict)
    allow_strangers: bool = False
    policy: Policy = Policy()
    gate: Gate | None = None
    steps: list[Any] = Field(min_length=1)
    cleanup: list[Any] = Field(default_factory=list)


class Trigger(TriggerKeys):
    id: str
    folder: str
    """Of the file that defines it; a relative `repo` starts there."""
    steps: list[Step]
    cleanup: list[Step]


class Provider(Model):
    api_key: SecretStr | None = None
    base_url: str | None = None


class RuntimeKeys(Model):
    use: str | None = None
    """Defaults to the entry's name."""
    bin: str | None = None
    default: bool = False


class SandboxKeys(Model):
    egress: Egress = Field(default_factory=list)
    private_hosts: Egress = Field(default_factory=list)
    """Allowed hosts that may resolve to a private address."""
    mounts: Names = Field(default_factory=list)


@dataclass(frozen=True)
class ConnectorEntry:
    type: type[Connector]
    settings: Json
    """With `${NAME}` not yet expanded."""
    unexpanded: BaseModel
    enabled: bool
    options: Json
    events: dict[str, EventType]


@dataclass
class Config:
    connectors: dict[str, ConnectorEntry] = field(default_factory=dict)
    triggers: dict[str, Trigger] = field(default_factory=dict)
    checks: dict[str, CommandStep] = field(default_factory=dict)
    providers: dict[str, Provider] = field(default_factory=dict)
    runtimes: dict[str, RuntimeKeys] = field(default_factory=dict)
    policy: Policy = field(default_factory=Policy)
    sandbox: SandboxKeys = field(default_factory=SandboxKeys)

    def steps(self) -> Iterator[Step]:
        yield from self.checks.values()
        for trigger in self.triggers.values():
            yield from trigger.steps + trigger.cleanup

    def verb(self, step: VerbStep) -> Verb:
        return self.connectors[step.connector].type.verbs[step.uses.partition(".")[2]]

    def run_cap(self, trigger: Trigger) -> float:
        budget = trigger.policy.run_budget or self.policy.run_budget
        return budget.max_cost_usd if budget else DEFAULT_RUN_CAP

    def runtime(self, step: AgentStep) -> tuple[str, str | None]:
        """The adapter's name, and the program's path if one is configured."""
        default = next((name for name, keys in self.runtimes.items() if keys.default), "claude")
        name = step.runtime or default
        keys = self.runtimes.get(name, RuntimeKeys())
        return keys.use or name, keys.bin
