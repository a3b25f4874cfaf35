"""An HTTP request and its answer, as plain values."""

from collections.abc import Mapping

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


class Answer(Struct, frozen=True):
    status: int
    headers: Mapping[str, str]
    """Names are lower-case, and repeated headers are joined with `, `."""
    body: bytes
    url: str
    """The URL that answered, without the service credential."""
    too_large: bool = False
    """The body passed `upstream_bytes`, so it was dropped."""
