"""Keeps an answer that was cut, so that its rest is read as it was, on any worker."""

from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec
from msgspec import Raw

from transom.answers.segments import SegmentedAnswer, SegmentLayout
from transom.model import Call, OutcomeKind, PageInfo, Result
from transom.model.digests import digest
from transom.store import BlobGone, Blobs, QuotaExceeded, StoreUnavailable
from transom.store.blobs import CHUNK_BYTES

_LIFE_SECONDS = 600
_SHORT_OUTLINE = 4096


class _Header(msgspec.Struct):
    """Describes a snapshot's blob, which holds the outline and then each segment."""

    layout: SegmentLayout
    outline_size: int
    outline: str
    """A copy of the outline if it is short, which saves each later part a read."""
    page: PageInfo | None
    etag: str | None
    location: str | None
    headers: dict[str, str] | None
    note: str | None = None
    outcome: OutcomeKind = "ok"
    """The answer's outcome. A snapshot in a store of format 2 has neither this nor `note`."""


class Snapshots:
    """Saves cut answers as evictable blobs, and opens them again."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs

    async def save(self, call: Call, name: bytes, result: Result, answer: SegmentedAnswer) -> None:
        """Saves a snapshot. If the store is down or full, the answer is fetched again later."""
        parts = [answer.outline, *answer.loaded.values()]
        kept = (result.page, result.etag, result.location, result.headers)
        copy = bytes(answer.outline).decode() if len(answer.outline) <= _SHORT_OUTLINE else ""
        header = _Header(
            answer.layout, len(answer.outline), copy, *kept, result.note, result.outcome
        )

        async def stream() -> AsyncIterator[bytes]:
            for part in parts:
                yield bytes(part)

        with suppress(QuotaExceeded, StoreUnavailable):
            await self._blobs.write(
                call.caller.id,
                stream(),
                _LIFE_SECONDS,
                msgspec.to_builtins(header),
                name=_blob_name(call, name),
                size=sum(map(len, parts)),
                evictable=True,
            )

    async def open(self, call: Call, name: bytes) -> tuple[Result, SegmentedAnswer]:
        """Returns the saved result, without its data, and the answer that loads the data on demand.

        Opening, and each later load of a segment, can raise `BlobGone` or `StoreUnavailable`.
        """
        blobs = self._blobs
        blob = blobs.total_bytes and await blobs.open(call.caller.id, _blob_name(call, name))
        if not blob:
            raise BlobGone
        header = msgspec.convert(blob.meta, _Header)

        chunks: dict[int, bytes] = {}

        async def read(start: int, size: int) -> Raw:
            """Reads part of the blob. Chunks are cached, since neighbouring segments share them."""
            first, offset = divmod(start, CHUNK_BYTES)
            numbers = range(first, -(-(start + size) // CHUNK_BYTES))
            for number in numbers:
                if number not in chunks:
                    await call.reservation.hold(
                        "answer", min(blob.size, (len(chunks) + 1) * CHUNK_BYTES)
                    )
                    span = blobs.read(blob, number * CHUNK_BYTES, (number + 1) * CHUNK_BYTES)
                    chunks[number] = b"".join([chunk async for chunk in span])
            return Raw(b"".join(chunks[number] for number in numbers)[offset : offset + size])

        async def load(number: int) -> Raw:
            segments = header.layout.segments
            start = header.outline_size + sum(segment.size for segment in segments[:number])
            return await read(start, segments[number].size)

        outline = (
            Raw(header.outline.encode()) if header.outline else await read(0, header.outline_size)
        )
        result = Result(None, (), header.page, header.etag, header.location, headers=header.headers)
        result = msgspec.structs.replace(result, note=header.note, outcome=header.outcome)
        return result, SegmentedAnswer(outline, header.layout, load)


def _blob_name(call: Call, name: bytes) -> str:
    """The blob's name. It includes `redact`, so a snapshot of other settings is not found."""
    return digest("snapshot", name, call.tool.name, call.tool.output.redact)
