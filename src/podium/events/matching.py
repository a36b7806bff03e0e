"""Decides, for one event, what each trigger that listens to it does."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from podium.contracts.connector import Event, RepositoryHost
from podium.contracts.errors import PodiumError, TemporaryError
from podium.contracts.records import Verdict
from podium.language.definitions import Trigger
from podium.language.filters import mismatch
from podium.runs.revisions import Revision


@dataclass(frozen=True)
class Match:
    trigger: Trigger
    verdict: Verdict
    trusted: bool = False


def match(revision: Revision, connector: str, event: Event, *, own_echo: bool) -> Iterator[Match]:
    """Raises TemporaryError if the service cannot yet say who has write access."""
    service = revision.connectors.get(connector)
    host = service if isinstance(service, RepositoryHost) else None
    repo = str(event.context.get("repo"))
    can_write: Callable[[str], bool] = cache(lambda login: host is not None and host.can_write(repo, login))
    event_type = revision.config.connectors[connector].events.get(event.name)

    def judge(trigger: Trigger) -> tuple[str, str]:
        if own_echo:
            return "own_echo", "Podium's own write caused it"
        if not trigger.enabled:
            return "filtered", "the trigger has `enabled: false`"
        if host and not host.covers(repo):
            return "filtered", f"{repo} is not among the connector's `repos`"
        if reason := mismatch(trigger.filter, event.context, event_type.filters if event_type else {}):
            return "filtered", reason[:1000]
        if event.actor is not None and not trigger.allow_strangers and not can_write(event.actor):
            return "actor", f"{event.actor} has no write access to {repo}"
        return "fired", ""

    for trigger in revision.config.triggers.values():
        if f"{connector}.{event.name}" not in trigger.on:
            continue
        try:
            verdict, reason = judge(trigger)
            trusted = verdict == "fired" and all(map(can_write, filter(None, [event.actor, *event.authors])))
        except TemporaryError:
            raise
        except PodiumError as error:
            verdict, reason, trusted = "error", str(error), False
        yield Match(
            trigger, Verdict.model_validate({"trigger": trigger.id, "verdict": verdict, "reason": reason}), trusted
        )
