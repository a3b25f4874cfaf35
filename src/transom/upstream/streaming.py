"""Requests that may carry a file: their timeout, and streaming a response to the store."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from transom.buffers import SMALL_BYTES, declared_length
from transom.model.files import DownloadSink, StoredFile
from transom.problems import Problem
from transom.upstream.messages import HttpRequest, HttpResponse

_RENEWING_BYTES = 1024 * 1024
_SAMPLE_BYTES = 4096
_WINDOW_BYTES = 256 * 1024
# Longer than any secret, however it is escaped.
_OVERLAP_BYTES = 16 * 1024


class StallTimeout:
    """A timeout that restarts with each megabyte, so that it ends only a stalled transfer."""

    def __init__(self, seconds: float) -> None:
        self.timeout = asyncio.timeout(seconds)
        self._seconds = seconds

    async def watching(self, pieces: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        size = 0
        async for piece in pieces:
            if (size := size + len(piece)) >= _RENEWING_BYTES:
                size = 0
                with suppress(RuntimeError):  # The timeout has expired, or the response came early.
                    self.timeout.reschedule(asyncio.get_running_loop().time() + self._seconds)
            yield piece


async def receive(
    request: HttpRequest,
    head: HttpResponse,
    pieces: AsyncIterator[bytes],
    seconds: float,
    limit: int,
) -> HttpResponse:
    """Reads the body's `pieces`, and returns `head`, the status and headers, with that body.

    The request's sink may store a large body as a file instead. `limit` is the most bytes to hold,
    which the sink may change, and `seconds` the longest that an API write waits for memory.
    """
    sink, held, size = request.sink, deque[bytes](), 0
    assert sink is not None
    limit, is_offered = sink.limit(limit), not 200 <= head.status < 300
    length = declared_length(head.headers)
    async for piece in pieces:
        held.append(piece)
        size += len(piece)
        is_large = max(size, length if size >= _SAMPLE_BYTES else 0) > min(sink.threshold, limit)
        if is_large and not is_offered:
            is_offered, start = (
                True,
                b"".join(each[:_SAMPLE_BYTES] for each in held)[:_SAMPLE_BYTES],
            )
            if sink.takes(head.headers, start):
                return replace(head, file=await sink.save(_chained(held, pieces), length))
        if size > limit:
            return replace(head, too_large=True)
        if size > SMALL_BYTES:
            await request.make_room(size, seconds)
    return replace(head, body=b"".join(held))


async def _chained(held: deque[bytes], rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    while held:
        yield held.popleft()
    async for piece in rest:
        yield piece


@dataclass(frozen=True, slots=True)
class MaskingSink:
    """Wraps a sink, and hides credentials in what it saves, even one split across two pieces."""

    sink: DownloadSink
    mask: Callable[[bytes], bytes]

    @property
    def threshold(self) -> int:
        return self.sink.threshold

    def limit(self, usual: int) -> int:
        return self.sink.limit(usual)

    def takes(self, headers: Mapping[str, str], start: bytes) -> bool:
        return self.sink.takes(headers, start)

    async def save(self, pieces: AsyncIterable[bytes], size: int) -> StoredFile | Problem:
        return await self.sink.save(self._masked(pieces), size)

    async def _masked(self, pieces: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        window = bytearray()
        async for piece in pieces:
            window += piece
            if len(window) >= _WINDOW_BYTES:
                piece = self.mask(bytes(window))
                piece, window = piece[:-_OVERLAP_BYTES], bytearray(piece[-_OVERLAP_BYTES:])
                yield piece
        yield self.mask(bytes(window))
