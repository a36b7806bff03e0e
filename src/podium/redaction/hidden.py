"""Text that a person reading the rendered page or terminal would not see."""

import re
from typing import Any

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


def strip_hidden(value: Any) -> Any:
    """Drops what rendered Markdown hides from every string in `value`. Code blocks show everything, so they stay."""
    if isinstance(value, dict):
        return {_INVISIBLE.sub("", key): strip_hidden(item) for key, item in value.items()}
    if isinstance(value, list):
        return [strip_hidden(item) for item in value]
    if not isinstance(value, str):
        return value
    text = _INVISIBLE.sub("", re.sub(r"\r\n?", "\n", value))
    return _strip_markdown(text) if _MARKUP.search(text) else text


def _strip_markdown(text: str) -> str:
    from markdown_it import MarkdownIt

    lines = text.split("\n")
    parts, prose = [], list[str]()
    position = 0
    for token in MarkdownIt("commonmark", {"inline_definitions": True}).disable("inline").parse(text):
        if token.type not in ("fence", "code_block", "definition") or not token.map:
            continue
        start, end = token.map
        prose += lines[position:start]
        position = end
        if token.type == "definition":
            continue
        if prose:
            before = "\n".join(prose)
            if before.rfind("<!--") > before.rfind("-->"):
                continue  # the block is inside a comment that is still open
            parts.append(_strip_prose(before))
            prose = []
        if token.type == "fence":  # words after the language are not shown
            lines[start] = lines[start].partition(token.markup)[0] + token.markup + token.info.strip().split(" ")[0]
        parts += lines[start:end]
    if rest := prose + lines[position:]:
        parts.append(_strip_prose("\n".join(rest)))
    return "\n".join(parts)


def _strip_prose(text: str) -> str:
    text = _IMAGE_ALT.sub("![]", _COMMENT.sub("", text))
    text = _LINK_TITLE.sub(r"\1)", text)
    return _ATTRIBUTES.sub(lambda tag: f"<{tag[1]}>" if "=" in tag[0] else tag[0], text)
