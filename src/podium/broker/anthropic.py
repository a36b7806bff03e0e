"""What the gateway knows of Anthropic's Messages API."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from podium.broker.exchange import Refusal
from podium.contracts.models import Json, listed
from podium.language.values import as_text, lookup
from podium.spend.prices import Usage

PROVIDER = "anthropic"
MESSAGES = "/v1/messages"
COUNT_TOKENS = "/v1/messages/count_tokens"
PASSED_HEADERS = ("anthropic-version", "anthropic-beta", "user-agent", "x-app")
RETURNED_HEADERS = ("content-type", "request-id", "retry-after", "x-should-retry")

# Every other kind of tool runs at the provider, where it reaches the web past the allowlist.
_LOCAL_TOOL = re.compile(r"custom|(bash|text_editor|memory|tool_search_tool)_\w+")
# A key that is not listed may reach the web, as `mcp_servers` does, or cost more than `max_tokens` implies.
_KNOWN_KEYS = (
    *("model", "messages", "system", "tools", "tool_choice", "max_tokens", "stream", "metadata", "thinking"),
    *("temperature", "top_p", "top_k", "stop_sequences", "output_config", "output_format", "context_management"),
    *("cache_control", "speed", "inference_geo", "service_tier"),
)
_FEWEST_THINKING_TOKENS = 1024
_HIDDEN_PROMPT_TOKENS = 1000  # the provider's own instructions for tool use


def admit(body: bytes) -> Json:
    """The request, less whatever would make the provider reach out on the agent's behalf."""
    try:
        request = json.loads(body)
    except (ValueError, RecursionError):
        raise Refusal(400, "the request is not JSON") from None
    if not isinstance(request, dict) or not isinstance(request.get("model"), str) or len(request["model"]) > 200:
        raise Refusal(400, "the request names no model")
    request = {key: value for key, value in request.items() if key in _KNOWN_KEYS}
    edits = listed(lookup(request.pop("context_management", None), ["edits"]))
    # Clearing is free. Compacting is a second model call, outside `max_tokens`.
    if edits := [edit for edit in edits if as_text(lookup(edit, ["type"])).startswith("clear_")]:
        request["context_management"] = {"edits": edits}
    if isinstance(tools := request.get("tools"), list):
        kinds = [tool.get("type") or "custom" if isinstance(tool, dict) else "" for tool in tools]
        request["tools"] = [tool for tool, kind in zip(tools, kinds, strict=True) if _LOCAL_TOOL.fullmatch(str(kind))]
    for block in _blocks(request):
        kind = str(block.get("type"))
        versioned_tool = re.search(r"_20\d{6}$|toolset", kind) and not _LOCAL_TOOL.fullmatch(kind)
        if kind in ("url", "file") or versioned_tool:
            raise Refusal(400, f"`{kind[:40]}` would have the provider fetch something, which the sandbox forbids")
    return request


def _blocks(request: Json) -> Iterator[Json]:
    pending: list[Any] = [request.get("messages"), request.get("system")]
    while pending:
        if isinstance(item := pending.pop(), list):
            pending += item
        elif isinstance(item, dict):
            yield item
            pending += (value for key, value in item.items() if key not in ("input", "input_schema"))


def output_limit(request: Json) -> int:
    if type(limit := request.get("max_tokens")) is not int or not 0 < limit <= 10_000_000:
        raise Refusal(400, "the request needs a positive max_tokens")
    return limit


def lower_output_limit(request: Json, tokens: int) -> None:
    request["max_tokens"] = tokens
    thinking = request.get("thinking")
    if isinstance(thinking, dict) and isinstance(budget := thinking.get("budget_tokens"), int) and budget >= tokens:
        thinking["budget_tokens"] = max(tokens - 1, _FEWEST_THINKING_TOKENS)


def most_input_tokens(body: bytes) -> int:
    """A token is at least a byte."""
    return len(body) + _HIDDEN_PROMPT_TOKENS


def has_media(request: Json) -> bool:
    """A compressed image or PDF can hold more tokens than bytes."""
    return any(block.get("type") == "base64" for block in _blocks(request))


def counting_request(request: Json) -> Json:
    return {key: request[key] for key in ("model", "messages", "system", "tools", "tool_choice") if key in request}


def dearest_input(body: bytes, tokens: int) -> Usage:
    hour = tokens if re.search(rb'"ttl":\s*"1h"', body) else 0
    return Usage(input_tokens=tokens, cache_write_tokens=tokens, cache_write_1h_tokens=hour)


def price_variant(request: Json) -> dict[str, str]:
    return {key: request[key] for key in ("speed", "inference_geo") if isinstance(request.get(key), str)}


def error_body(status: int, message: str) -> bytes:
    kind = "billing_error" if status == 402 else "api_error" if status >= 500 else "invalid_request_error"
    return json.dumps({"type": "error", "error": {"type": kind, "message": f"Podium: {message}"}}).encode()


class UsageReader:
    """Picks the token counts out of a reply as it passes, whether it is a stream or one JSON document."""

    def __init__(self, streamed: bool) -> None:
        self._streamed = streamed
        self._partial = bytearray()
        self._counts: Json = {}
        self.complete = False

    def feed(self, chunk: bytes) -> None:
        self._partial += chunk
        if self._streamed and b"\n" in chunk:
            *lines, self._partial = self._partial.split(b"\n")
            for line in lines:
                if line.startswith(b"data:") and b'"usage"' in line:
                    self._read(line[5:])

    def _read(self, text: bytearray) -> None:
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            event = json.loads(text)
            usage = (event["message"] if event["type"] == "message_start" else event)["usage"]
            self._counts |= {name: count for name, count in usage.items() if count is not None}
            self.complete = event["type"] != "message_start" and "output_tokens" in usage

    def usage(self) -> Usage | None:
        """None if the provider reported nothing."""
        if not self._streamed:
            self._read(self._partial)
        if "input_tokens" not in self._counts:
            return None
        count = self._counts.get
        read, written = count("cache_read_input_tokens", 0), count("cache_creation_input_tokens", 0)
        hour = count("cache_creation", {}).get("ephemeral_1h_input_tokens", 0)
        return Usage(self._counts["input_tokens"] + read + written, count("output_tokens", 0), read, written, hour)
