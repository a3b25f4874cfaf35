"""Files that stay out of a model's context, as requests and the HTTP client know them."""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Mapping
from typing import Protocol

from msgspec import Raw, Struct

from transom.model.values import JsonObject
from transom.problems import Problem

RETURN_LINK = "returnLink"
UPLOAD_PREFIX = "up_"
FILE_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        "filename": {"type": "string"},
        "mediaType": {"type": "string"},
        "text": {"type": "string", "description": "The content, if it is text."},
        "base64": {"type": "string", "description": "The content, if it is not text."},
    },
    "additionalProperties": False,
}
"""How an agent gives a file to an operation. `files.uploads` adds `upload`, where links are on."""
FILE_MEMBERS = frozenset({*FILE_SCHEMA["properties"], "upload"})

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
