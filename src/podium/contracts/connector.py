"""The Connector seam. A connector has verbs and events; the other Protocols here are optional abilities."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Literal, Protocol, runtime_checkable

from pydantic import BaseModel, Field

from podium.contracts.models import Duration, Json, Model
from podium.contracts.records import Action, Delivery


class Event(Model):
    name: str
    identity: str
    """The same for every delivery of one real-world event, and different for every other."""
    context: Json
    actor: str | None = None
    """The login of the person who caused it. None for a signed machine event."""
    authors: list[str] = Field(default_factory=list)
    """Whoever else wrote text in the context."""
    once: str | None = None
    """A trigger fires for at most one event with this key."""
    echo: str | None = None
    """The write that would have caused it, as a verb names it to `VerbCall.expect_echo`."""
    partial: bool = False
    """True for a notice that `Completer.complete` must turn into events."""


@dataclass(frozen=True)
class FilterKey:
    fact: str
    """The context field that the key reads."""
    test: Literal["glob", "any", "all", "substring", "boolean"]


@dataclass(frozen=True)
class EventType:
    context: type[BaseModel]
    filters: Mapping[str, FilterKey] = field(default_factory=dict)


class Question(Model):
    prompt: str = Field(min_length=1)
    draft: str = ""
    """Text that a later step will send, shown in full to the person who answers."""
    title: str = ""
    """Defaults to the prompt's first line."""
    timeout: Duration = 3600
    allow_revise: bool = True
    """Whether the person may answer with text of their own."""


class Answer(Model):
    action: Action
    text: str
    ref: str
    by: str


@dataclass(frozen=True)
class Done:
    outputs: BaseModel


@dataclass(frozen=True)
class Park:
    """Parks the run until a person answers. The `Answer` becomes the step's outputs."""

    question: Question


@dataclass(frozen=True)
class VerbCall:
    key: str
    """The same on every attempt of one step, and not guessable: for looking before writing."""
    run_started: datetime
    delivery: Delivery | None
    """The branch that was just pushed, for a verb that `delivers`."""
    expect_echo: Callable[[str], None]


@dataclass(frozen=True)
class Verb:
    """`run` is called again after a crash or a TemporaryError, so a write must look before it repeats."""

    run: Callable[[Any, Any, VerbCall], Done | Park]
    options: type[BaseModel]
    outputs: type[BaseModel]
    asks: bool = False
    delivers: bool = False


class Connector(Protocol):
    Config: ClassVar[type[BaseModel]]
    verbs: ClassVar[Mapping[str, Verb]]

    def __init__(self, config: Any) -> None: ...

    @classmethod
    def events(cls, config: Any) -> Mapping[str, EventType]: ...


@dataclass(frozen=True)
class WebhookRequest:
    source: str | None
    headers: Mapping[str, str]
    """Keys are lower case."""
    body: bytes


@dataclass(frozen=True)
class Received:
    events: list[Event]
    respond_with_result: bool = False


@runtime_checkable
class Receiver(Protocol):
    def receive(self, request: WebhookRequest) -> Received:
        """Verifies and parses, with no I/O. Raises Unauthenticated on a bad signature."""


@runtime_checkable
class Completer(Protocol):
    def complete(self, notice: Event) -> list[Event]: ...


@dataclass(frozen=True)
class Remote:
    url: str
    authorization: str | None = field(default=None, repr=False)


@runtime_checkable
class RepositoryHost(Protocol):
    def remote(self, repo: str) -> Remote: ...

    def can_write(self, repo: str, login: str) -> bool: ...

    def covers(self, repo: str) -> bool: ...


class Connectors(Protocol):
    """Port: the configured connectors of one revision."""

    @property
    def unavailable(self) -> Mapping[str, str]:
        """Why each connector that is off is off."""

    def get(self, name: str) -> Connector: ...

    def remote(self, connector: str | None, repo: str) -> Remote:
        """With no connector, `repo` is a local path."""
