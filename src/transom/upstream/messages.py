"""An HTTP request and its response as plain values, and where a redirect leads."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import Literal, Protocol
from urllib.parse import quote, urldefrag, urljoin, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from transom.buffers import Reservation
from transom.model import RequestContext
from transom.model.files import DownloadSink, StoredFile
from transom.problems import Problem
from transom.urls import HTTP_PORTS, origin

MAX_REDIRECTS = 5
REDIRECTS = frozenset({301, 302, 303, 307, 308})


class StreamedBody:
    """A request's body with stored files in it. Its size is known, and it can be read again."""

    def __init__(self, parts: Sequence[bytes | StoredFile]) -> None:
        self._parts = parts

    def __len__(self) -> int:
        return sum(len(part) if isinstance(part, bytes) else part.size for part in self._parts)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for part in self._parts:
            if isinstance(part, bytes):
                yield part
            else:
                async for chunk in part.read():
                    yield chunk


def body_of(parts: Sequence[bytes | StoredFile]) -> bytes | StreamedBody:
    held = [part for part in parts if isinstance(part, bytes)]
    return b"".join(held) if len(held) == len(parts) else StreamedBody(parts)


class HttpRequest(Struct, frozen=True):
    method: str
    url: str
    """Absolute and already percent-encoded, without the service credential."""
    headers: Mapping[str, str] = {}
    body: bytes | StreamedBody | None = None
    is_write: bool = False
    """True for a write, whatever its method.

    A write follows no redirect, and is sent again only if a 401 refused the service's OAuth token.
    """
    timeout: float | None = None
    request_context: RequestContext | None = None
    """The MCP request that led to this one. An in-process app gets its address and state."""
    reservation: Reservation | None = None
    """The share of the memory budget that the response counts against."""
    sink: DownloadSink | None = None
    unmasked: bool = False
    """True to leave credentials in a successful response, whose data only goes back to the API."""
    unknown: frozenset[str] = frozenset()
    """During sign-in: each `{caller.NAME}` that is not yet known. Values with one are left out."""

    async def make_room(self, size: int, seconds: float) -> None:
        """Reserves memory for a response that has reached `size` bytes.

        A write has already happened, so its response waits up to `seconds` for room.
        """
        if self.reservation and not self.is_write:
            await self.reservation.hold("answer", size)
        elif self.reservation:
            try:
                await self.reservation.hold("answer", size, seconds)
            except Problem:
                raise TransportError("dropped", "this server had no room for it") from None


class HttpResponse(Struct, frozen=True):
    status: int
    headers: Mapping[str, str]
    """Names are lower-case, and repeated headers are joined with `, `."""
    body: bytes
    url: str
    """The URL that answered, without the service credential."""
    too_large: bool = False
    """True if the body was over the size limit, such as `upstream_bytes`, and was dropped."""
    file: StoredFile | Problem | None = None
    """In place of `body`: what the request's sink stored, or why it could not."""


class TransportError(Exception):
    """A request ended without a whole answer. `cause` holds no URL, header or body."""

    def __init__(
        self, kind: Literal["unsent", "dropped", "garbled", "timeout"], cause: str
    ) -> None:
        super().__init__(cause)
        self.kind = kind
        self.cause = cause


class Transport(Protocol):
    async def fetch(self, request: HttpRequest, seconds: float, limit: int) -> HttpResponse:
        """Sends `request` exactly as it is, at most once. Raises `TransportError`."""

    async def close(self) -> None: ...


def decode_headers(raw: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in raw:
        name, value = raw_name.decode("latin-1").lower(), raw_value.decode("utf-8", "replace")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def redirected(request: HttpRequest, response: HttpResponse) -> HttpRequest | None:
    """The request that `response` asks for next, if it names a plain HTTP address."""
    if response.status not in REDIRECTS or not (location := response.headers.get("location")):
        return None
    try:
        url = encoded(urljoin(request.url, location))
        if origin(url)[0] not in HTTP_PORTS or urlsplit(location).username is not None:
            return None
    except ValueError:
        return None
    if response.status == 303 and request.method != "HEAD":
        headers = {k: v for k, v in request.headers.items() if k.lower() != "content-type"}
        return replace(request, method="GET", url=url, headers=headers, body=None)
    return replace(request, url=url)


def encoded(url: str) -> str:
    """`url` without its fragment, and with spaces and accents percent-encoded."""
    return quote(urldefrag(url).url, safe="%/:?@[]!$&'()*+,;=")
