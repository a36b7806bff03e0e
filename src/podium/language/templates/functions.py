"""The functions that a template may call. None reads or writes anything."""

import json
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from podium.contracts.errors import PodiumError
from podium.language.values import as_number, as_text, first_present


class Function(NamedTuple):
    call: Callable[..., Any]
    fewest: int
    most: int | None


def _equal(left: Any, right: Any) -> bool:
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def _ordering(compare: Callable[[Any, Any], bool]) -> Function:
    def ordered(left: Any, right: Any) -> bool:
        if isinstance(left, str) and isinstance(right, str):
            return compare(left, right)
        numbers = as_number(left), as_number(right)
        return None not in numbers and compare(*numbers)

    return Function(ordered, 2, 2)


def _length(value: Any) -> int:
    if isinstance(value, int | float):
        raise PodiumError(f"`len` needs text, a list or a map, not {as_text(value)}")
    return len(value or "")


def _index(value: Any, *keys: Any) -> Any:
    for key in keys:
        if isinstance(value, list):
            value = value[key] if isinstance(key, int) and 0 <= key < len(value) else None
        else:
            value = value.get(as_text(key)) if isinstance(value, dict) else None
    return value


def _print(*values: Any) -> str:
    spaced = (
        " " * (index > 0 and not isinstance(value, str) and not isinstance(values[index - 1], str)) + as_text(value)
        for index, value in enumerate(values)
    )
    return "".join(spaced)


def _printf(pattern: Any, *values: Any) -> str:
    remaining = list(values)

    def convert(found: re.Match[str]) -> str:
        flags, verb = found.groups()
        if verb == "%":
            return "%"
        if not remaining:
            raise PodiumError(f"`printf` has no value left for `{found[0]}`")
        value = remaining.pop(0)
        if verb in "svtq":
            return f"%{flags}s" % (json.dumps(as_text(value), ensure_ascii=False) if verb == "q" else as_text(value))
        number = as_number(value)
        if verb not in "dfxXoe" or number is None or abs(number) > 1e300:
            raise PodiumError(f"`printf` cannot write {as_text(value)[:40]!r} as `{found[0]}`")
        return f"%{flags}{verb}" % (number if verb in "fe" else int(number))

    return re.sub(r"%([-+ 0]?\d{0,3}(?:\.\d{1,3})?)(.)", convert, as_text(pattern))


FUNCTIONS = {
    "and": Function(lambda *values: next((value for value in values if not value), values[-1]), 1, None),
    "or": Function(lambda *values: next((value for value in values if value), values[-1]), 1, None),
    "not": Function(operator.not_, 1, 1),
    "eq": Function(lambda left, *others: any(_equal(left, other) for other in others), 2, None),
    "ne": Function(lambda left, right: not _equal(left, right), 2, 2),
    "lt": _ordering(operator.lt),
    "le": _ordering(operator.le),
    "gt": _ordering(operator.gt),
    "ge": _ordering(operator.ge),
    "len": Function(_length, 1, 1),
    "index": Function(_index, 1, None),
    "print": Function(_print, 0, None),
    "printf": Function(_printf, 1, None),
    "default": Function(lambda fallback, value: first_present(value, fallback), 2, 2),
    "coalesce": Function(first_present, 1, None),
    "trim": Function(lambda value: as_text(value).strip(), 1, 1),
    "json": Function(lambda value: json.dumps(value, ensure_ascii=False), 1, 1),
}
