"""Decides, for one event, what each trigger that listens to it does."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from podium.contracts.connector import Event, RepositoryHost
from podium.contracts.errors import PodiumError
from podium.contracts.records import Verdict, VerdictKind
from podium.language.definitions import Trigger
from podium.language.filters import mismatch
from podium.runs.revisions import Revision


@dataclass(frozen=True)
class Match:
    trigger: Trigger
    verdict: Verdict
    trusted: bool = False


def match(revision: Revision, connector: str, event: Event, *, own_echo: bool) -> Iterator[Match]:
    """Raises if the service cannot say who has write access. The event then waits, since a token can be mended."""
    service = revision.connectors.get(connector)
    host = service if isinstance(service, RepositoryHost) else None
    repo = str(event.context.get("repo"))
    can_write: Callable[[str], bool] = cache(lambda login: host is not None and host.can_write(repo, login))
    event_type = revision.config.connectors[connector].events.get(event.name)

    def judge(trigger: Trigger) -> tuple[VerdictKind, str]:
        if own_echo:
            return "own_echo", "Podium's own write caused it"
        if not trigger.enabled:
            return "filtered", "the trigger has `enabled: false`"
        if host and not host.covers(repo):
            return "filtered", f"{repo} is not among the connector's `repos`"
        if reason := mismatch(trigger.filter, event.context, event_type.filters if event_type else {}):
            return "filtered", reason[:1000]
        if event.actor is not None and not trigger.allow_strangers and not can_write(event.actor):
            return "actor", f"{event.actor} has no write access to {repo}, as far as the token can see"
        return "fired", ""

    def is_trusted() -> bool:
        try:
            return all(map(can_write, filter(None, [event.actor, *event.authors])))
        except PodiumError:
            return False

    for trigger in revision.config.triggers.values():
        if f"{connector}.{event.name}" in trigger.on:
            verdict, reason = judge(trigger)
            record = Verdict(trigger=trigger.id, verdict=verdict, reason=reason)
            yield Match(trigger, record, verdict == "fired" and is_trusted())
