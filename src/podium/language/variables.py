"""`${NAME}`: a reference to the server's environment, kept as text until the moment of use."""

import re
from collections.abc import Mapping
from typing import Any

from podium.contracts.errors import PodiumError
from podium.language.values import map_strings

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)


def variables_in(value: Any) -> set[str]:
    names: set[str] = set()
    map_strings(value, lambda text: names.update(VARIABLE.findall(text)))
    return names


def expand(value: Any, environ: Mapping[str, str]) -> Any:
    def lookup(found: re.Match[str]) -> str:
        if not environ.get(found[1], "").strip():
            raise PodiumError(f"the environment variable {found[1]} is not set. Set it where Podium runs")
        return environ[found[1]].strip()

    return map_strings(value, lambda text: VARIABLE.sub(lookup, text))
