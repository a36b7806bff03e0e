"""Which fields a reference may name at each place in a trigger."""

from functools import cache
from typing import Any, TypeAlias

from pydantic import BaseModel

from podium.language.problems import closest, suggest
from podium.language.values import Reference

Shape: TypeAlias = "dict[str, Shape] | None"
"""A value's fields. None stands for a value that may have any."""


class _Choice(dict[str, Shape]):
    """Text with no fields, and only these values."""

    def __init__(self, choices: list[str]) -> None:
        self.choices = choices


def _fields(names: str) -> dict[str, Shape]:
    return {name: {} for name in names.split()}


BASE_CONTEXT = _fields("repo owner name pr issue number head base url kind title summary labels")
RUN = _fields("id url") | {"status": _Choice(["running", "ok", "failed", "cancelled"])}
FAILURE = _fields("error failed_step")
GATE = _fields("workdir step check attempt output")
COMMAND_OUTPUTS = _fields("stdout stderr exit_code")
AGENT_OUTPUTS = _fields("text agent_id diff workdir head branch changed") | {"gate": _fields("passed rounds")}


def of_schema(schema: Any) -> Shape:
    if not isinstance(schema, dict):
        return None
    if isinstance(choices := schema.get("enum"), list) and all(isinstance(choice, str) for choice in choices):
        return _Choice(choices)
    if isinstance(properties := schema.get("properties"), dict) and not schema.get("additionalProperties"):
        return {name: of_schema(inner) for name, inner in properties.items()}
    return {} if schema.get("type") in ("string", "integer", "number", "boolean", "array") else None


@cache
def of_model(model: type[BaseModel]) -> dict[str, Shape]:
    return of_schema(model.model_json_schema()) or {}


def unknown_field(reference: Reference, scope: Shape) -> str | None:
    for index, name in enumerate(reference.path):
        if scope is None:
            return None
        if name not in scope:
            if reference.may_be_text and index == 0:
                return None
            written, parent = "." + ".".join(reference.path), "".join(f".{part}" for part in reference.path[:index])
            if not scope:
                return f"unknown reference `{written}`: `{parent}` has no fields"
            if meant := closest(name, scope):
                return f"unknown reference `{written}`. Did you mean `{parent}.{meant}`?"
            return f"unknown reference `{written}`. {suggest(name, scope)}"
        scope = scope[name]
    if isinstance(scope, _Choice) and reference.equals and reference.equals not in scope.choices:
        return f"`{'.'.join(reference.path)}` is never `{reference.equals}`. {suggest(reference.equals, scope.choices)}"
    return None
