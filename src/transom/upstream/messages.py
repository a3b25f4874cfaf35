"""An HTTP request and its answer, as plain values."""

from collections.abc import Iterable, Mapping
from typing import Literal, Protocol

from msgspec import Struct


class Request(Struct, frozen=True):
    method: str
    url: str
    """Absolute and already percent-encoded, without the service credential."""
    headers: Mapping[str, str] = {}
    body: bytes | None = None
    is_write: bool = False
    """A write is never sent twice and follows no redirect, whatever its method."""
    timeout: float | None = None
    state: Mapping[str, object] | None = None
    """For an app in process: what its lifespan shares with its requests."""


class Answer(Struct, frozen=True):
    status: int
    headers: Mapping[str, str]
    """Names are lower-case, and repeated headers are joined with `, `."""
    body: bytes
    url: str
    """The URL that answered, without the service credential."""
    too_large: bool = False
    """The body passed `upstream_bytes`, so it was dropped."""


class NoAnswer(Exception):
    """A request ended without a whole answer. `cause` holds no URL, header or body."""

    def __init__(
        self, kind: Literal["unsent", "dropped", "garbled", "timeout"], cause: str
    ) -> None:
        super().__init__(cause)
        self.kind = kind
        self.cause = cause


class Transport(Protocol):
    async def fetch(self, request: Request, seconds: float, limit: int) -> Answer:
        """Sends `request` exactly as it is, at most once. Raises `NoAnswer`."""

    async def close(self) -> None: ...


def decode_headers(raw: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in raw:
        name, value = raw_name.decode("latin-1").lower(), raw_value.decode("utf-8", "replace")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers
