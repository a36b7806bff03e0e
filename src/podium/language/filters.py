"""`filter:`. A string is a condition, a map is the AND of its keys, and a list is the OR of its items."""

from collections.abc import Mapping
from typing import Any

from podium.contracts.connector import FilterKey
from podium.contracts.models import Json, listed
from podium.language import conditions
from podium.language.values import as_text, glob_matches


def mismatch(clause: Any, context: Json, keys: Mapping[str, FilterKey]) -> str | None:
    """Why the event does not pass, or None if it does."""
    if isinstance(clause, list):
        reasons = [mismatch(item, context, keys) for item in clause]
        return "; and ".join(filter(None, reasons)) if reasons and all(reasons) else None
    if isinstance(clause, dict):
        return next(filter(None, (_key_mismatch(*item, context, keys) for item in clause.items())), None)
    return None if conditions.holds(as_text(clause), context) else f"`{as_text(clause)}` is false"


def _key_mismatch(name: str, wanted: Any, context: Json, keys: Mapping[str, FilterKey]) -> str | None:
    positive = name.removeprefix("not_")
    if positive == "expr":
        passes, found = conditions.holds(as_text(wanted), context), "the event"
    elif key := keys.get(positive):
        passes, found = _passes(key, wanted, context.get(key.fact)), f"{key.fact} `{as_text(context.get(key.fact))}`"
    else:
        passes, found = False, "an event without that fact"
    return None if passes == (name == positive) else f"`{name}: {as_text(wanted)}` does not match {found}"


def _passes(key: FilterKey, wanted: Any, actual: Any) -> bool:
    if key.test == "boolean":
        return bool(actual) is wanted
    entries = [as_text(entry).casefold() for entry in listed(wanted)]
    values = [as_text(value).casefold() for value in listed(actual)]
    match key.test:
        case "glob":
            return any(glob_matches(entry, value) for entry in entries for value in values)
        case "substring":
            return any(entry in value for entry in entries for value in values)
        case "all":
            return set(entries) <= set(values)
        case "any":
            return not set(entries).isdisjoint(values)
