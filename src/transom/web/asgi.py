"""ASGI types, and helpers that read a request's scope and send a response."""

from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from itertools import chain
from typing import Any, Protocol

from transom.protocol import TRANSPORT_ERROR, McpResponse, RpcError

Scope = MutableMapping[str, Any]
Event = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

SLICE_BYTES = 256 * 1024
TRANSFERRED_CHUNKS = "transom.chunks"
"""The scope's key for the chunks of a file moved so far. A rising count prevents a timeout."""

CONNECTION = "transom.connection"
"""The scope's key for a `DirectConnection`, which only `transom serve` provides."""

_JSON = (b"content-type", b"application/json")


class DirectConnection(Protocol):
    """A client's connection, which answers and reports a disconnect more cheaply than ASGI."""

    def send_json(self, send: Send, body: bytes) -> bool:
        """Answers 200 in one write. Returns False, with nothing sent, if `send` must do it."""

    def watch(self, on_lost: Callable[[], None] | None) -> None:
        """Calls `on_lost` when the client disconnects. `None` removes the callback."""


def headers_of(scope: Scope) -> dict[str, str]:
    """The request's headers by lower-case name, with repeats joined (RFC 9110, section 5.3)."""
    pairs = scope["headers"]
    # All headers are decoded at once: no name or value can hold a line break.
    texts = iter(b"\n".join(chain.from_iterable(pairs)).decode("latin-1").split("\n"))
    headers = dict(zip(texts, texts, strict=False))
    if len(headers) < len(pairs):
        values: dict[str, list[str]] = {name: [] for name in headers}
        for name, value in pairs:
            values[name.decode("latin-1")].append(value.decode("latin-1"))
        return {name: ", ".join(dict.fromkeys(each)) for name, each in values.items()}
    return headers


def is_browser(headers: Mapping[str, str]) -> bool:
    """Whether a person will see the answer, which should then be a page."""
    return "text/html" in headers.get("accept", "")


def route_path(scope: Scope) -> str:
    """The path below the prefix that the app is mounted at."""
    path: str = scope["path"]
    prefix = scope.get("root_path")
    if prefix and f"{path}/".startswith(f"{prefix}/"):
        return path[len(prefix) :] or "/"
    return path


def encoded(headers: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode(), value.encode("latin-1")) for name, value in headers.items()]


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> McpResponse:
    """The response to a request that is refused before its JSON-RPC message is read."""
    return McpResponse(status, RpcError(TRANSPORT_ERROR, message).reply(), headers)


async def respond(send: Send, response: McpResponse, cors: Mapping[str, str] | None = None) -> None:
    body = response.body
    headers = [] if response.status == 204 else [(b"content-length", b"%d" % len(body))]
    if response.headers:
        headers += encoded(response.headers)
    if body and not (response.headers and "Content-Type" in response.headers):
        headers.append(_JSON)
    if cors:
        headers += encoded(cors)
    await send({"type": "http.response.start", "status": response.status, "headers": headers})
    await send_body(send, body)


async def send_body(send: Send, body: bytes) -> None:
    """Sends a body. A large one goes in slices, so that a slow client holds the sender back."""
    start = 0
    while len(body) - start > SLICE_BYTES:
        piece = body[start : (start := start + SLICE_BYTES)]
        await send({"type": "http.response.body", "body": piece, "more_body": True})
    await send({"type": "http.response.body", "body": body[start:]})
