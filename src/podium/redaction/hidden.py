"""Text that a person reading the rendered page or terminal would not see."""

import re
from itertools import pairwise
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it.token import Token

_LONGEST_PARSED = 100_000  # above the 65,536 of an issue; longer text is stripped without sparing its code

_CONTROL = r"\x00-\x08\x0b-\x1f\x7f-\x9f"
_ZERO_WIDTH = r"\u00ad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff\ufff9-\ufffb\U000e0000-\U000e0fff"
_INVISIBLE = re.compile(f"[{_CONTROL}{_ZERO_WIDTH}]")

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<![A-Za-z][^>]*>?", re.DOTALL)
_IMAGE_ALT = re.compile(r"!\[(?:[^\[\]]|\[[^\[\]]*\])*+\]")
_LINK_TITLE = re.compile(r"""(\]\([^\s()]*+)\s++(?:"[^"]*+"|'[^']*+'|\([^()]*+\))\s*+\)""")
_ATTRIBUTES = re.compile(r"""<([A-Za-z][\w-]*+)\s(?:"[^"]*+"|'[^']*+'|[^<>"'])*+>""")
_MARKUP = re.compile(r"<[!?A-Za-z]|\[|```|~~~")


def reveal(text: str) -> str:
    """Spells out control and invisible characters, so that they cannot disguise a diff or drive a terminal."""
    return _INVISIBLE.sub(lambda found: f"<U+{ord(found[0]):04X}>", text.replace("\r\n", "\n"))


def as_on_a_terminal(output: str) -> str:
    """A program's output without its colours, and with only the last state of each progress line."""
    lines = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", output).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def strip_hidden(value: Any) -> Any:
    """Drops what rendered Markdown hides from every string in `value`. Code shows everything, so it stays."""
    if isinstance(value, dict):
        return {_INVISIBLE.sub("", key): strip_hidden(item) for key, item in value.items()}
    if isinstance(value, list):
        return [strip_hidden(item) for item in value]
    if not isinstance(value, str):
        return value
    text = _INVISIBLE.sub("", re.sub(r"\r\n?", "\n", value))
    if not _MARKUP.search(text):
        return text
    return _strip_markdown(text) if len(text) <= _LONGEST_PARSED else _strip_prose(text)


def _strip_markdown(text: str) -> str:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"inline_definitions": True}).enable("table")
    lines, position = text.split("\n"), 0
    parts: list[str] = []
    doubtful: list[str] = []
    in_comment = False
    for previous, token in pairwise([None, *parser.parse(text)]):
        if not token or not token.map or not (token.type == "definition" or _shows_everything(previous, token)):
            continue
        start, end = token.map
        doubtful += (skipped := lines[position:start])
        position = end
        if marks := re.findall("<!--|-->", "\n".join(skipped)):
            in_comment = marks[-1] == "<!--"
        if token.type == "definition" or in_comment:
            continue
        if doubtful:
            parts.append(_strip_prose("\n".join(doubtful)))
            doubtful = []
        if token.type == "fence":  # words after the language are not shown
            lines[start] = lines[start].partition(token.markup)[0] + token.markup + token.info.strip().split(" ")[0]
        parts += lines[start:end]
    if doubtful := doubtful + lines[position:]:
        parts.append(_strip_prose("\n".join(doubtful)))
    return "\n".join(parts)


def _shows_everything(previous: "Token | None", token: "Token") -> bool:
    if token.type == "inline" and previous and previous.type in ("paragraph_open", "heading_open"):
        inner = token.children or []
        return not any(each.type in ("html_inline", "image") or "title" in each.attrs for each in inner)
    return token.type in ("fence", "code_block")


def _strip_prose(text: str) -> str:
    text = _IMAGE_ALT.sub("![]", _COMMENT.sub("", text))
    text = _LINK_TITLE.sub(r"\1)", text)
    return _ATTRIBUTES.sub(lambda tag: f"<{tag[1]}>" if "=" in tag[0] else tag[0], text)
