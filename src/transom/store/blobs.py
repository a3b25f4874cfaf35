"""Large values that belong to one caller and soon expire, within `[limits] stored_bytes`.

A blob is a record, its chunks, and a reservation of its room. Until it is whole, it has only a
short lease, which its writer renews. So what a dead worker or an outage leaves behind soon expires.
"""

import asyncio
import math
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from hashlib import sha256
from secrets import token_urlsafe
from typing import NamedTuple

import msgspec

from transom.model import JsonObject
from transom.store.base import Store, StoreUnavailable, encode_key
from transom.store.keyring import Keyring
from transom.store.records import Record, Records

CHUNK_BYTES = 256 * 1024
LEASE_SECONDS: float = 15
_CALLERS_SHARE = 10
# A reservation has a least size, so that the quota bounds the number of rows too.
_SMALLEST_RESERVATION = 1024
# Blobs use at most half of PostgreSQL's connections, and keep SQLite's batches short, so that other
# writes never wait long.
_AT_ONCE = 4
_CHUNKS_AT_ONCE = 16
_QUEUE_SECONDS = 5
_HASH_BYTES = 16
# This mark ends the name of an evictable blob's reservation.
_EVICTABLE_MARK = b"?"

_IS_EVICTABLE = f"length(name) > {_HASH_BYTES}"
_OTHERS = """
    SELECT coalesce(sum(size), 0) AS total,
        coalesce(sum(CASE WHEN owner = $1 THEN size END), 0) AS owned
    FROM transom_reservations WHERE expires > {now} AND (owner, name) <> ($1, $2)"""
_FITS = f"FROM ({_OTHERS}) AS others WHERE total + CAST($3 AS BIGINT) <= $4 AND owned + $3 <= $5"
_RESERVE = f"""
    INSERT INTO transom_reservations (owner, name, size, expires)
    SELECT $1, $2, CAST($3 AS BIGINT), {{now}} + $6 {_FITS}
    ON CONFLICT (owner, name) DO UPDATE SET size = excluded.size, expires = excluded.expires"""
_STILL_FITS = f"SELECT 1 {_FITS}"
_KEPT_BY_OTHERS = f"{_OTHERS} AND NOT {_IS_EVICTABLE}"
_OLDEST_EVICTABLE = f"""
    SELECT owner, name, size FROM transom_reservations
    WHERE expires > {{now}} AND {_IS_EVICTABLE} AND (owner = $1 OR $2)
    ORDER BY expires LIMIT {2 * _AT_ONCE}"""
_OWN = "owner = $1 AND name = $2"
_GET_RESERVATION = f"SELECT size, expires FROM transom_reservations WHERE {_OWN}"
_RESTORE = f"UPDATE transom_reservations SET size = $3, expires = $4 WHERE {_OWN}"
_MARKED_OR_NOT = "owner = $1 AND name IN ($2, $3)"
_KEEP_RESERVATION = f"""
    UPDATE transom_reservations SET expires = {{now}} + $4 WHERE {_MARKED_OR_NOT}"""
_RELEASE = f"DELETE FROM transom_reservations WHERE {_MARKED_OR_NOT}"
_PUT_CHUNK = """
    INSERT INTO transom_chunks VALUES ($1, $2, {now} + $3, $4)
    ON CONFLICT (blob, number) DO UPDATE SET expires = excluded.expires, value = excluded.value"""
_KEEP_CHUNKS = """
    UPDATE transom_chunks
    SET expires = CASE WHEN expires > {now} + $4 THEN expires ELSE {now} + $4 END
    WHERE blob = $1 AND number >= $2 AND number < $3"""
_GET_CHUNK = "SELECT value FROM transom_chunks WHERE blob = $1 AND number = $2"


class QuotaExceeded(Exception):
    """The bytes do not fit in `[limits] stored_bytes`, or in their owner's share of it."""


class BlobGone(Exception):
    """A blob expired, or was deleted or evicted, while it was in use."""


class Blob(Record, frozen=True):
    """A blob's metadata. It is stored after the chunks, so a blob that opens is whole."""

    id: str
    owner: str
    size: int
    meta: JsonObject = msgspec.field(default_factory=dict)
    expires: float = math.inf
    """The Unix time until which the blob opens, set by `keep`. Stores of format 2 have none."""


class _Address(NamedTuple):
    """Where a blob or a reservation is: hashes of its owner and of its name."""

    owner: bytes
    name: bytes

    @classmethod
    def of(cls, owner: str, name: str) -> "_Address":
        return cls(*(sha256(encode_key(text)).digest()[:_HASH_BYTES] for text in (owner, name)))

    @property
    def key(self) -> str:
        return (self.owner + self.name).hex()

    @property
    def marked(self) -> bytes:
        return self.name + _EVICTABLE_MARK


class Blobs:
    """Bytes in encrypted chunks, and the quota that they share with records kept elsewhere.

    An `owner` is a caller's id. Every method can raise `StoreUnavailable`.
    """

    def __init__(self, store: Store, keyring: Keyring, total_bytes: int) -> None:
        self.total_bytes = total_bytes
        self.caller_bytes = total_bytes // _CALLERS_SHARE
        self._store = store
        self._keyring = keyring
        self._blobs = Records(store, "blobs", Blob, keyring)
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def write(
        self,
        owner: str,
        data: bytes | memoryview | AsyncIterable[bytes],
        ttl: float,
        meta: JsonObject | None = None,
        *,
        name: str | None = None,
        size: int = 0,
        evictable: bool = False,
    ) -> Blob:
        """Stores all of `data` or, on `QuotaExceeded` or any other error, none of it.

        `ttl` counts from the last byte. A `name` becomes the blob's id, and must be new for this
        owner. A stream whose `size` is known is refused before it is read. An `evictable` blob,
        such as a snapshot, takes only free room, and gives way to any blob that is not.
        """
        name = name or token_urlsafe(12)
        address, written = _Address.of(owner, name), 0
        reserved = self._check_size(size if isinstance(data, AsyncIterable) else len(data))
        try:
            await self._reserve(address, reserved, LEASE_SECONDS, evictable)
            async with _repeating(lambda: self._renew(address, written)):
                async for chunk in _in_chunks(data):
                    if (grown := written + len(chunk)) > reserved:
                        await self._reserve(address, grown, LEASE_SECONDS, evictable)
                    await self._put_chunk(address, written // CHUNK_BYTES, chunk)
                    written = grown
            return await self.keep(Blob(name, owner, written, meta or {}), ttl)
        except BaseException as error:
            with suppress(StoreUnavailable):
                await self._remove(address)
            if isinstance(error, BlobGone):
                raise StoreUnavailable("a blob lost its lease while it was written") from None
            raise

    async def keep(self, blob: Blob, ttl: float) -> Blob:
        """Makes `blob` expire `ttl` seconds from now. Can raise `BlobGone`."""
        address = _Address.of(blob.owner, blob.id)
        blob = msgspec.structs.replace(blob, expires=self._store.now() + ttl)
        # Chunks last a lease longer, so that a reader who came just in time can renew them.
        await self._keep_chunks(address, blob.size, ttl + LEASE_SECONDS)
        await self._blobs.put(address.key, blob, ttl)
        await self._keep_reservation(address, ttl)
        return blob

    def in_use(self, blob: Blob) -> AbstractAsyncContextManager[None]:
        """Keeps a blob's chunks alive, so that a slow reader can finish after it expires."""

        async def renew() -> None:
            if blob.expires < self._store.now() + LEASE_SECONDS:
                await self._renew(_Address.of(blob.owner, blob.id), blob.size)

        return _repeating(renew)

    async def open(self, owner: str, blob_id: str) -> Blob | None:
        """The blob, or `None` if it has expired or belongs to another owner."""
        return await self._blobs.get(_Address.of(owner, blob_id).key)

    async def read(
        self, blob: Blob, start: int = 0, end: int | None = None
    ) -> AsyncIterator[bytes]:
        """The bytes from `start` up to `end`, a chunk at a time. Can raise `BlobGone`."""
        key = _Address.of(blob.owner, blob.id).key
        end = blob.size if end is None else min(end, blob.size)
        while start < end:
            number, offset = divmod(start, CHUNK_BYTES)
            async with self._slot():
                rows = await self._store.read(_GET_CHUNK, key, number)
            chunk = self._keyring.decrypt(*chunk_binding(key, number), rows[0][0]) if rows else None
            if chunk is None:
                raise BlobGone
            yield chunk[offset : offset + end - start]
            start += CHUNK_BYTES - offset

    async def read_whole(self, owner: str, blob_id: str) -> bytes:
        """All of a blob's bytes. Raises `BlobGone` if it does not open."""
        if (blob := await self.open(owner, blob_id)) is None:
            raise BlobGone
        return b"".join([chunk async for chunk in self.read(blob)])

    async def delete(self, owner: str, blob_id: str) -> None:
        """Deletes a blob, or what an interrupted write or delete has left of it."""
        await self._remove(_Address.of(owner, blob_id))

    async def reserve(self, owner: str, name: str, size: int, ttl: float) -> None:
        """Counts `size` bytes under `name` for `ttl` seconds, in place of any counted before.

        Raises `QuotaExceeded`, and changes nothing, if evicting blobs cannot make room for them.
        """
        await self._reserve(_Address.of(owner, name), size, ttl, evictable=False)

    async def release(self, owner: str, name: str) -> None:
        await self._release(_Address.of(owner, name))

    async def _reserve(self, address: _Address, size: int, ttl: float, evictable: bool) -> None:
        size, name = self._check_size(size), address.marked if evictable else address.name
        values = (address.owner, name, size, self.total_bytes, self.caller_bytes)
        while True:
            async with self._slot():
                before = await self._store.read(_GET_RESERVATION, address.owner, name)
                if await self._store.change(_RESERVE, *values, ttl):
                    # PostgreSQL's check misses a reservation made at the same moment. Of two such,
                    # the later to check again sees the other, and takes its own back.
                    if await self._store.read(_STILL_FITS, *values):
                        return
                    await self._store.change(
                        _RESTORE, address.owner, name, *(before[0] if before else (0, 0))
                    )
                if evictable or not await self._evict_for(address, size):
                    raise self._exceeded()

    async def _evict_for(self, address: _Address, size: int) -> bool:
        """Evicts a few of the oldest blobs. False, with none evicted, if no eviction makes room."""

        async def excess(usage: str) -> tuple[int, int]:
            [(total, owned)] = await self._store.read(usage, *address)
            return total + size - self.total_bytes, owned + size - self.caller_bytes

        if max(await excess(_KEPT_BY_OTHERS)) > 0:
            return False
        over_total, over_share = await excess(_OTHERS)
        # An owner over its share loses its own blobs first, which lowers the total too.
        needed, of_anyone = (over_share, False) if over_share > 0 else (over_total, True)
        evicted = []
        for owner, name, held in await self._store.read(
            _OLDEST_EVICTABLE, address.owner, of_anyone
        ):
            if needed > 0:
                evicted.append(_Address(owner, name[:_HASH_BYTES]))
                needed -= held
        await asyncio.gather(*map(self._remove, evicted))
        return True

    async def _put_chunk(self, address: _Address, number: int, chunk: bytes) -> None:
        value = self._keyring.encrypt(*chunk_binding(address.key, number), chunk)
        async with self._slot():
            await self._store.change(_PUT_CHUNK, address.key, number, LEASE_SECONDS, value)

    async def _renew(self, address: _Address, size: int) -> None:
        await self._keep_reservation(address, LEASE_SECONDS)
        await self._keep_chunks(address, size, LEASE_SECONDS)

    async def _keep_chunks(self, address: _Address, size: int, ttl: float) -> None:
        """Extends the life of the chunks that hold the first `size` bytes. Can raise `BlobGone`."""
        chunks = -(-size // CHUNK_BYTES)
        for first in range(0, chunks, _CHUNKS_AT_ONCE):
            end = min(first + _CHUNKS_AT_ONCE, chunks)
            async with self._slot():
                kept = await self._store.change(_KEEP_CHUNKS, address.key, first, end, ttl)
            if kept < end - first:
                raise BlobGone

    async def _keep_reservation(self, address: _Address, ttl: float) -> None:
        if not await self._store.change(_KEEP_RESERVATION, *address, address.marked, ttl):
            raise BlobGone

    def _check_size(self, size: int) -> int:
        """The bytes to reserve for `size`. A size that could never fit raises `QuotaExceeded`."""
        if (size := max(size, _SMALLEST_RESERVATION)) > self.caller_bytes:
            raise self._exceeded()
        return size

    def _exceeded(self) -> QuotaExceeded:
        return QuotaExceeded(
            f"The server keeps at most {self.caller_bytes:,} bytes for one caller and "
            f"{self.total_bytes:,} for all ([limits] stored_bytes), and this does not fit."
        )

    async def _remove(self, address: _Address) -> None:
        await self._blobs.delete(address.key)
        await self._store.delete_where(
            "transom_chunks", "blob, number", "blob = $1", address.key, at_once=_CHUNKS_AT_ONCE
        )
        await self._release(address)

    async def _release(self, address: _Address) -> None:
        await self._store.change(_RELEASE, *address, address.marked)

    @asynccontextmanager
    async def _slot(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_QUEUE_SECONDS):
                await self._slots.acquire()
        except TimeoutError:
            raise StoreUnavailable("the store is busy") from None
        try:
            yield
        finally:
            self._slots.release()


def chunk_binding(blob_key: str, number: int) -> tuple[str, str]:
    """The space and the key under which a chunk is encrypted."""
    return "chunks", f"{blob_key}/{number}"


@asynccontextmanager
async def _repeating(renew: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Calls `renew` every third of `LEASE_SECONDS` while the block runs.

    A failed renewal is ignored, and shows later as a missing blob.
    """
    renewing = asyncio.Lock()

    async def repeat() -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 3)
            async with renewing:
                with suppress(BlobGone, StoreUnavailable):
                    await renew()

    task = asyncio.create_task(repeat())
    try:
        yield
        # A renewal that is under way must not land after a change that follows.
        await renewing.acquire()
    finally:
        task.cancel()


async def _in_chunks(data: bytes | memoryview | AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Splits `data` into chunks. All but the last are full, so an offset gives its chunk."""
    if not isinstance(data, AsyncIterable):
        for start in range(0, len(data), CHUNK_BYTES):
            yield bytes(data[start : start + CHUNK_BYTES])
        return
    pending = bytearray()
    async for piece in data:
        pending += piece
        while len(pending) > CHUNK_BYTES:
            yield bytes(pending[:CHUNK_BYTES])
            del pending[:CHUNK_BYTES]
    if pending:
        yield bytes(pending)
