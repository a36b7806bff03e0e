"""A unified diff as numbered lines, for the page."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

MOST_BYTES = 1_000_000
MOST_LINES = 10_000


class Line(NamedTuple):
    kind: Literal["added", "removed", "same", "note"]
    number: int | None
    text: str


@dataclass
class FileDiff:
    name: str
    lines: list[Line] = field(default_factory=list)


def split_diff(diff: bytes) -> tuple[list[FileDiff], bool]:
    """Returns the files, and whether the diff was too long to show whole."""
    lines = diff[:MOST_BYTES].decode(errors="replace").replace("\r\n", "\n").removesuffix("\n").split("\n")
    files: list[FileDiff] = []
    number = None
    for line in lines[:MOST_LINES] if diff else []:
        if line.startswith("diff --git "):
            same = re.fullmatch(r"diff --git a/(.*) b/\1", line)
            files.append(FileDiff(same[1] if same else line.removeprefix("diff --git ")))
            number = None
        elif hunk := re.match(r"@@ -\S+ \+(\d+)", line):
            number = int(hunk[1])
            files[-1].lines.append(Line("note", None, line))
        elif number is None or line.startswith("\\"):
            if not line.startswith(("index ", "--- ", "+++ ")):
                files[-1].lines.append(Line("note", None, line))
        elif line.startswith("-"):
            files[-1].lines.append(Line("removed", None, line))
        else:
            files[-1].lines.append(Line("added" if line.startswith("+") else "same", number, line))
            number += 1
    return files, len(diff) > MOST_BYTES or len(lines) > MOST_LINES
