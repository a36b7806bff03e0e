"""A reply's structured part, checked here whatever the runtime claims to have checked."""

import json
import re
from typing import Any

from podium.contracts.errors import PodiumError
from podium.contracts.models import Json
from podium.contracts.runtime import Reply


def structured(reply: Reply) -> Any:
    if reply.structured is not None:
        return reply.structured
    fenced = re.findall(r"```(?:json)?\n(.*?)```", reply.text, re.DOTALL)
    try:
        return json.loads(fenced[-1] if fenced else reply.text, parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        return None


def schema_violation(value: Any, schema: Json) -> str | None:
    from jsonschema import Draft202012Validator, exceptions
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    if value is None:
        return "there is no JSON object in it"
    try:  # with the default registry, a $ref would be fetched from the web
        error = exceptions.best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(value))
    except Unresolvable as unresolvable:
        raise PodiumError(f"`output_schema` has a $ref that it does not define: {unresolvable.ref}") from None
    return f"{error.json_path}: {error.message[:500]}" if error else None
