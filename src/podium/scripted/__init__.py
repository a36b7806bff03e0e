"""A stand-in for the model, for demos and tests. It speaks Anthropic's Messages API and replies from a script.

A reply depends only on the conversation so far, so a session that is resumed or restarted gets the right one.
"""

import json
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Use:
    tool: str
    input: Json


def shell(command: str) -> Use:
    return Use("Bash", {"command": command})


@dataclass(frozen=True)
class Scene:
    """What the model does after a prompt that contains `cue`."""

    cue: str
    replies: Sequence[Say | Use]


@dataclass
class ScriptedModel:
    scenes: Sequence[Scene]
    api_key: str = field(default_factory=lambda: f"scripted-{secrets.token_hex(12)}")
    output_tokens: int = 50
    """What each reply claims to have used."""
    requests: list[Json] = field(default_factory=list)
    billed: list[Json] = field(default_factory=list)
    """The usage that each reply reported."""

    def __enter__(self) -> Self:
        self._server = _Server(("127.0.0.1", 0), type("Handler", (_Handler,), {"model": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def reply_to(self, request: Json) -> Say | Use:
        replies_since = 0
        for message in reversed(request["messages"] if request.get("tools") else []):  # no tools: a side call
            replies_since += message["role"] == "assistant"
            for text in reversed(_texts(message) if message["role"] == "user" else []):
                if scene := next((scene for scene in self.scenes if scene.cue in text), None):
                    return scene.replies[replies_since] if replies_since < len(scene.replies) else Say("Done.")
        return Say("The script has no scene for this prompt.")


def _texts(message: Json) -> list[str]:
    """What was said, without the reminders that the CLI adds."""
    content = message["content"]
    texts = [content] if isinstance(content, str) else [block["text"] for block in content if block["type"] == "text"]
    return [text for text in texts if not text.startswith("<system-reminder>")]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # the default of 5 resets connections when calls arrive together


class _Handler(BaseHTTPRequestHandler):
    model: ScriptedModel
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.headers["x-api-key"] != self.model.api_key:
            error = {"type": "authentication_error", "message": "invalid x-api-key"}
            self._send(401, "application/json", json.dumps({"type": "error", "error": error}))
        elif "/count_tokens" in self.path:
            self._send(200, "application/json", json.dumps({"input_tokens": len(body) // 4}))
        else:
            self.model.requests.append(request := json.loads(body))
            usage = {
                "input_tokens": len(body) // 4,
                "output_tokens": min(self.model.output_tokens, request["max_tokens"]),
            }
            self.model.billed.append(usage)
            message = _message(request["model"], self.model.reply_to(request), usage)
            if request.get("stream"):
                frames = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _stream(message))
                self._send(200, "text/event-stream", "".join(frames))
            else:
                self._send(200, "application/json", json.dumps(message))

    def _send(self, status: int, content_type: str, text: str) -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode("ascii"))

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass


def _message(model: str, reply: Say | Use, usage: Json) -> Json:
    name = secrets.token_hex(8)
    block: Json = (
        {"type": "text", "text": reply.text}
        if isinstance(reply, Say)
        else {"type": "tool_use", "id": f"toolu_{name}", "name": reply.tool, "input": reply.input}
    )
    return {
        "id": f"msg_{name}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [block],
        "stop_reason": "end_turn" if isinstance(reply, Say) else "tool_use",
        "stop_sequence": None,
        "usage": usage,
    }


def _stream(message: Json) -> Iterator[Json]:
    (block,) = message["content"]
    if block["type"] == "text":
        empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        empty, delta = block | {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    yield {"type": "content_block_start", "index": 0, "content_block": empty}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": message["usage"]["output_tokens"]}}
    yield {"type": "message_stop"}
