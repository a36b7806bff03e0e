"""Go-style templates. A value that is rendered is never parsed again."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from podium.contracts.errors import PodiumError
from podium.contracts.models import Json
from podium.language.templates import parser
from podium.language.templates.functions import FUNCTIONS
from podium.language.templates.syntax import Assign, Block, Call, Constant, Expression, Field, Part
from podium.language.values import Reference, as_text, lookup, map_strings

_parse = lru_cache(maxsize=4096)(parser.parse)

Literal = Callable[[str], str]
"""Applied to the template's own text, and to nothing that the template reads."""


def render(source: str, scope: Json, literal: Literal = str) -> str:
    return "".join(_render(_parse(source), scope, ChainMap({"$": scope}), literal))


def render_values(value: Any, scope: Json, literal: Literal = str) -> Any:
    """Renders every string in `value`. A string that is one plain reference keeps the type of what it names."""

    def typed(source: str) -> Any:
        match _parse(source.strip()):
            case (Field(".", path),):
                return lookup(scope, path)
        return render(source, scope, literal)

    return map_strings(value, typed)


def references(source: str) -> Iterator[Reference]:
    """The paths that the template reads from the root of the scope."""
    return _references(_parse(source), dot_is_root=True)


def _references(parts: Sequence[Part], *, dot_is_root: bool) -> Iterator[Reference]:
    for part in parts:
        match part:
            case Field(str(source), path, offset):
                if source == "$" or (source == "." and dot_is_root):
                    yield Reference(path, offset)
            case Field(inner) | Assign(_, inner):
                yield from _references([inner], dot_is_root=dot_is_root)
            case Call(_, arguments):
                yield from _references(arguments, dot_is_root=dot_is_root)
            case Block(keyword, _, value, body, otherwise):
                yield from _references([value, *otherwise], dot_is_root=dot_is_root)
                yield from _references(body, dot_is_root=dot_is_root and keyword == "if")


def _render(parts: Sequence[Part], dot: Any, variables: ChainMap[str, Any], literal: Literal) -> Iterator[str]:
    for part in parts:
        match part:
            case str():
                yield literal(part)
            case Assign(name, value, declares):
                owner = variables.maps[0] if declares else next(level for level in variables.maps if name in level)
                owner[name] = _evaluate(value, dot, variables)
            case Block():
                yield from _render_block(part, dot, variables, literal)
            case _:
                yield as_text(_evaluate(part, dot, variables))


def _render_block(block: Block, dot: Any, variables: ChainMap[str, Any], literal: Literal) -> Iterator[str]:
    value = _evaluate(block.value, dot, variables)
    if not value or block.keyword != "range":
        inner = variables.new_child(dict.fromkeys(block.variables, value))
        inner_dot = value if value and block.keyword == "with" else dot
        yield from _render(block.body if value else block.otherwise, inner_dot, inner, literal)
        return
    if not isinstance(value, dict | list):
        raise PodiumError(f"`range` needs a list or a map, not {as_text(value)[:40]!r}")
    for key, item in sorted(value.items()) if isinstance(value, dict) else enumerate(value):
        bound = dict(zip(reversed(block.variables), (item, key), strict=False))
        yield from _render(block.body, item, variables.new_child(bound), literal)


def _evaluate(expression: Expression, dot: Any, variables: ChainMap[str, Any]) -> Any:
    match expression:
        case Constant(value):
            return value
        case Field(source, path):
            if isinstance(source, str):
                return lookup(dot if source == "." else variables[source], path)
            return lookup(_evaluate(source, dot, variables), path)
        case Call(function, arguments):
            return FUNCTIONS[function].call(*(_evaluate(argument, dot, variables) for argument in arguments))
