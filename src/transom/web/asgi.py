"""The little of ASGI that the edge needs."""

from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any

from transom.protocol import TRANSPORT_ERROR, Response, RpcError

Scope = MutableMapping[str, Any]
Event = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

_JSON = (b"content-type", b"application/json")


def headers_of(scope: Scope) -> dict[str, str]:
    """Lower-case names. A repeated header's values are joined, as RFC 9110 section 5.3 has it."""
    pairs = scope["headers"]
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in pairs}
    if len(headers) < len(pairs):
        values: dict[str, list[str]] = {name: [] for name in headers}
        for name, value in pairs:
            values[name.decode("latin-1")].append(value.decode("latin-1"))
        return {name: ", ".join(dict.fromkeys(texts)) for name, texts in values.items()}
    return headers


def own_path(scope: Scope) -> str:
    """The path below the prefix that the app is mounted at."""
    path: str = scope["path"]
    prefix = scope.get("root_path")
    if prefix and f"{path}/".startswith(f"{prefix}/"):
        return path[len(prefix) :] or "/"
    return path


def encoded(headers: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode(), value.encode("latin-1")) for name, value in headers.items()]


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """For what is refused before there is a message to answer. The status carries the meaning."""
    return Response(status, RpcError(TRANSPORT_ERROR, message).reply(), headers)


async def respond(send: Send, response: Response, cors: Mapping[str, str] | None = None) -> None:
    body = response.body
    headers = [] if response.status == 204 else [(b"content-length", b"%d" % len(body))]
    if response.headers:
        headers += encoded(response.headers)
    if body and not (response.headers and "Content-Type" in response.headers):
        headers.append(_JSON)
    if cors:
        headers += encoded(cors)
    await send({"type": "http.response.start", "status": response.status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
