"""The typed inputs of a manual trigger."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import FiniteFloat, TypeAdapter, ValidationError, model_validator

from podium.contracts.errors import PodiumError
from podium.contracts.models import Json, Model
from podium.language.problems import suggest
from podium.language.values import as_text

_TYPES: dict[str, Any] = {"integer": int, "number": FiniteFloat, "boolean": bool, "array": list[Any], "object": Json}


class Input(Model):
    type: Literal["string", "integer", "number", "boolean", "array", "object"] = "string"
    required: bool = False
    default: Any = None
    description: str = ""

    def convert(self, value: Any) -> Any:
        if self.type == "string":
            return as_text(value)
        adapter = TypeAdapter(_TYPES[self.type])
        try:
            is_json_text = isinstance(value, str) and self.type in ("array", "object")
            return adapter.validate_json(value) if is_json_text else adapter.validate_python(value)
        except ValidationError:
            raise ValueError(f"{as_text(value)[:60]!r} is not of type {self.type}") from None

    @model_validator(mode="after")
    def _default_fits(self) -> Self:
        if self.default is not None:
            self.convert(self.default)
        return self


def bind_inputs(declared: Mapping[str, Input], given: Json) -> Json:
    for name in given.keys() - declared.keys():
        raise PodiumError(f"unknown input `{name}`. {suggest(name, declared)}")
    bound = {}
    for name, wanted in declared.items():
        value = given.get(name, wanted.default)
        if value is None and wanted.required:
            raise PodiumError(f"the input `{name}` is required. Pass --input {name}=VALUE")
        try:
            bound[name] = None if value is None else wanted.convert(value)
        except ValueError as error:
            raise PodiumError(f"input `{name}`: {error}") from None
    return bound
