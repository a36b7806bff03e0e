"""What holds for every request: a size limit on the way in, and strict headers on the way out."""

from fastapi import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_WEBHOOK = 25 << 20  # GitHub's own limit
LARGEST_REQUEST = 2 << 20

_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; style-src 'self'; img-src data:; "
        b"form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class Guards:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        limit = LARGEST_WEBHOOK if scope["path"].startswith("/webhooks/") else LARGEST_REQUEST
        declared, size = int(dict(scope["headers"]).get(b"content-length", 0)), 0

        async def receive_within_limit() -> Message:
            nonlocal size
            if declared <= limit:
                message = await receive()
                if (size := size + len(message.get("body", b""))) <= limit:
                    return message
            raise HTTPException(413, f"the request is over {limit >> 20} MiB")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        await self._app(scope, receive_within_limit, send_with_headers)
