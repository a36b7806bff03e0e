"""What the CLI prints. Agents' and users' text stays text: no escape sequence gets through."""

import os
import sys
from pathlib import Path
from typing import TextIO

from podium.redaction.hidden import reveal

_COLOURS = {"step": "1", "good": "32", "bad": "31", "attention": "33", "quiet": "2"}
_DIFF_TONES = {"+": "good", "-": "bad", "@": "quiet", "d": "step"}
_STATUS_TONES = {"ok": "good", "failed": "bad", "waiting": "attention", "running": "step"}


def paint(text: str, tone: str = "plain", stream: TextIO | None = None) -> str:
    text = reveal(text)
    coloured = tone in _COLOURS and (stream or sys.stdout).isatty() and not os.environ.get("NO_COLOR")
    return f"\033[{_COLOURS[tone]}m{text}\033[0m" if coloured else text


def say(text: str = "", tone: str = "plain", stream: TextIO | None = None) -> None:
    print(paint(text, tone, stream), file=stream or sys.stdout, flush=True)


def say_diff(diff: bytes, stream: TextIO | None = None) -> None:
    lines = diff.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n").split("\n")
    print("\n".join(paint(line, _DIFF_TONES.get(line[:1], "plain"), stream) for line in lines), file=stream, flush=True)


def status_tone(status: str) -> str:
    return _STATUS_TONES.get(status, "quiet")


def complain(error: Exception) -> None:
    if problems := getattr(error, "problems", None):
        for problem in problems:
            say(str(problem).removeprefix(f"{Path.cwd()}/"), stream=sys.stderr)
        say(f"{len(problems)} problem{'s' * (len(problems) > 1)}.", "bad", sys.stderr)
    else:
        say(f"podium: {error}", "bad", sys.stderr)
