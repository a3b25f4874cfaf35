"""Types for uploads and downloads, whose bytes bypass the model's context."""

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
"""The schema of a file argument. With `[files] links` on, `files.uploads` adds `upload` to it."""
FILE_MEMBERS = frozenset({*FILE_SCHEMA["properties"], "upload"})

FetchAgain = Callable[[], Awaitable[Raw]]
"""A function that repeats a read and returns its `data`."""


class StoredFile(Struct, frozen=True):
    """A file in the store. `read` streams it, so that it is never held in memory whole."""

    id: str
    size: int
    read: Callable[[], AsyncIterator[bytes]]
    name: str | None = None
    media_type: str | None = None
    fingerprint: str = ""
    """The SHA-256 of an upload's bytes."""


class DownloadSink(Protocol):
    """Takes the body of a successful response from the HTTP client, if it is a large file."""

    @property
    def threshold(self) -> int:
        """The size in bytes past which a body is offered to the sink."""

    def limit(self, usual: int) -> int:
        """Returns the largest body to hold in memory, if the sink does not take it."""

    def takes(self, headers: Mapping[str, str], start: bytes) -> bool:
        """Returns True if the sink wants this body. `start` is its first few kilobytes."""

    async def save(self, pieces: AsyncIterable[bytes], size: int) -> StoredFile | Problem:
        """Stores the body, whose `size` is 0 if unknown.

        A refusal is returned and not raised, since a write has succeeded even so.
        """
