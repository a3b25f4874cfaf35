"""The little of ASGI that the edge needs."""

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
"""A key of the scope: how far a file has come. While it rises, the client is not too slow."""

CONNECTION = "transom.connection"
"""A key of the scope: a `DirectConnection`, where `transom serve` is the HTTP server."""

_JSON = (b"content-type", b"application/json")


class DirectConnection(Protocol):
    """A client's connection, which reports a disconnect more cheaply than ASGI's `receive`."""

    def watch(self, on_lost: Callable[[], None] | None) -> None:
        """Calls `on_lost` when the client disconnects. `None` removes the callback."""


def headers_of(scope: Scope) -> dict[str, str]:
    """Lower-case names. A repeated header's values are joined, as RFC 9110 section 5.3 has it."""
    pairs = scope["headers"]
    # One decoding for all of them: no name or value can hold a line break.
    texts = iter(b"\n".join(chain.from_iterable(pairs)).decode("latin-1").split("\n"))
    headers = dict(zip(texts, texts, strict=False))
    if len(headers) < len(pairs):
        values: dict[str, list[str]] = {name: [] for name in headers}
        for name, value in pairs:
            values[name.decode("latin-1")].append(value.decode("latin-1"))
        return {name: ", ".join(dict.fromkeys(each)) for name, each in values.items()}
    return headers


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
    """For what is refused before there is a message to answer. The status carries the meaning."""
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
    """A large one goes in slices, so that this returns only once the client has read most of it."""
    start = 0
    while len(body) - start > SLICE_BYTES:
        piece = body[start : (start := start + SLICE_BYTES)]
        await send({"type": "http.response.body", "body": piece, "more_body": True})
    await send({"type": "http.response.body", "body": body[start:]})
