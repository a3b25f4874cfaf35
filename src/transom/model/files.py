"""Files that stay out of a model's context: what a call and the HTTP client know of them."""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Protocol

from msgspec import Raw, Struct

from transom.model.values import JsonObject
from transom.problems import Problem

if TYPE_CHECKING:
    from transom.model.call import Call
    from transom.model.result import Result

RETURN_LINK = "returnLink"
UPLOAD_PREFIX = "up_"

FetchAgain = Callable[[], Awaitable[Raw]]
"""Sends a read once more, and gives its `data`."""


class StoredFile(Struct, frozen=True):
    """Bytes in the store, which are never held whole."""

    id: str
    size: int
    read: Callable[[], AsyncIterator[bytes]]
    name: str | None = None
    media_type: str | None = None


class DownloadSink(Protocol):
    """Takes the body of a successful response from the HTTP client, if it is a large file."""

    @property
    def threshold(self) -> int:
        """A body is offered to the sink once it has passed this size."""

    def limit(self, usual: int) -> int:
        """The largest body to hold in memory, where the sink does not take it."""

    def takes(self, headers: Mapping[str, str], start: bytes) -> bool:
        """`start` is the first few kilobytes of the body."""

    async def save(self, pieces: AsyncIterable[bytes], size: int) -> StoredFile | Problem:
        """`size` is 0 if unknown. A refusal is returned, since a write has succeeded even so."""


class FileAccess(Protocol):
    """One call's way to its caller's uploads and links."""

    link_arguments: JsonObject
    """Those of transom's own arguments that ask for a link, or shape it. Empty if none is asked."""

    def sink(self, *, needs_json: bool) -> DownloadSink:
        """With `needs_json`, the source must read a JSON answer, so that is never streamed."""

    async def with_link(self, call: "Call", result: "Result") -> "Result":
        """`result`, or a link to it."""

    async def without_dead_links(self, result: "Result") -> "Result":
        """For a write's recorded answer, whose links may have expired since."""

    async def renew_links(self, data: Raw, fetch_again: FetchAgain | None) -> str | None:
        """Makes the links in a job's recorded answer work again. Gives a note for the job."""

    async def create_upload(self, name: str | None, media_type: str | None) -> JsonObject: ...

    async def open_upload(self, upload_id: str, pointer: str) -> StoredFile:
        """Raises `invalid_arguments` for the argument at `pointer`."""
