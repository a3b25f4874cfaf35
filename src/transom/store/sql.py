"""The store's operations, each as one SQL statement that both databases understand."""

import asyncio
import logging
import math
import random
import time
from abc import abstractmethod
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import suppress
from typing import Any

from transom.store.interface import Lease, Store, StoreUnavailable
from transom.store.location import describe_location

log = logging.getLogger("transom")

Rows = Sequence[Sequence[Any]]

_SWEEP_SECONDS = 60
_SWEEP_ROWS = 500
_SCAN_ROWS = 100
_QUIET_SECONDS = 10

# {now} is the database's clock, so machines that share a store need not agree on the time.
_LIVE = "space = $1 AND key = $2 AND expires > {now}"
_GET = f"SELECT value FROM transom_records WHERE {_LIVE}"
_PUT = """
    INSERT INTO transom_records AS found (space, key, value, expires)
    VALUES ($1, $2, $3, {now} + $4)
    ON CONFLICT (space, key) DO UPDATE SET value = excluded.value, expires = excluded.expires"""
_ADD = _PUT + " WHERE found.expires <= {now}"
_REPLACE = f"""
    UPDATE transom_records SET value = $4, expires = {{now}} + $5 WHERE {_LIVE} AND value = $3"""
_REWRITE = f"UPDATE transom_records SET value = $4 WHERE {_LIVE} AND value = $3"
_DELETE = f"DELETE FROM transom_records WHERE {_LIVE}"
_DELETE_EXPECTED = _DELETE + " AND value = $3"
_SPACES = "SELECT DISTINCT space FROM transom_records ORDER BY space"
_SCAN = """
    SELECT key, value FROM transom_records WHERE space = $1 AND key >= $2 AND expires > {now}
    ORDER BY key LIMIT $3"""
_TRIM = """
    DELETE FROM transom_records WHERE space = $1 AND key IN (
        SELECT key FROM transom_records WHERE space = $1
        ORDER BY expires DESC LIMIT 1000000 OFFSET $2)"""
_LEASE = """
    INSERT INTO transom_counters AS found (key, asked, expires) VALUES ($1, $2, {now} + $4)
    ON CONFLICT (key) DO UPDATE SET
        asked = $2 + CASE
            WHEN found.expires <= {now} THEN 0 WHEN found.asked > $3 THEN $3 ELSE found.asked END,
        expires = CASE WHEN found.expires <= {now} THEN excluded.expires ELSE found.expires END
    RETURNING asked, expires - {now}"""
_SWEEPS = tuple(
    f"""DELETE FROM {table} WHERE ({key}) IN (
        SELECT {key} FROM {table} WHERE expires <= {{now}} LIMIT $1 {{skip_locked}})"""
    for table, key in (("transom_records", "space, key"), ("transom_counters", "key"))
)


class SqlStore(Store):
    """A subclass connects, fills in `{now}` and `{skip_locked}`, and runs the statements."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._name = describe_location(location)
        self._sweeper: asyncio.Task[None] | None = None
        self._failing = False
        self._quiet_until = 0.0

    @abstractmethod
    async def _connect(self) -> None: ...

    @abstractmethod
    async def _disconnect(self) -> None: ...

    @abstractmethod
    def _read(self, sql: str, *values: object) -> Awaitable[Rows]: ...

    @abstractmethod
    def _change(self, sql: str, *values: object) -> Awaitable[int]:
        """How many rows were changed."""

    @abstractmethod
    def _change_returning(self, sql: str, *values: object) -> Awaitable[Rows]: ...

    async def open(self) -> None:
        if self._sweeper is None:
            await self._connect()
            self._sweeper = asyncio.create_task(self._keep_sweeping())

    async def close(self) -> None:
        sweeper, self._sweeper = self._sweeper, None
        if sweeper is not None:
            if sweeper.cancel():
                await asyncio.wait([sweeper])
            await self._disconnect()

    async def get(self, space: str, key: str) -> bytes | None:
        rows = await self._read(_GET, space, _encode(key))
        return rows[0][0] if rows else None

    async def put(self, space: str, key: str, value: bytes, ttl: float | None) -> None:
        await self._change(_PUT, space, _encode(key), value, _seconds(ttl))

    async def add(self, space: str, key: str, value: bytes, ttl: float | None) -> bytes | None:
        # The record in the way may be gone by the time it is read.
        while not await self._change(_ADD, space, _encode(key), value, _seconds(ttl)):
            if (found := await self.get(space, key)) is not None:
                return found
        return None

    async def replace(
        self, space: str, key: str, expected: bytes, value: bytes, ttl: float | None
    ) -> bool:
        return await self._change(_REPLACE, space, _encode(key), expected, value, _seconds(ttl)) > 0

    async def rewrite(self, space: str, key: str, expected: bytes, value: bytes) -> bool:
        return await self._change(_REWRITE, space, _encode(key), expected, value) > 0

    async def delete(self, space: str, key: str, expected: bytes | None = None) -> bool:
        if expected is None:
            return await self._change(_DELETE, space, _encode(key)) > 0
        return await self._change(_DELETE_EXPECTED, space, _encode(key), expected) > 0

    async def spaces(self) -> list[str]:
        return [space for (space,) in await self._read(_SPACES)]

    async def scan(self, space: str) -> AsyncIterator[tuple[str, bytes]]:
        first = b""
        while rows := await self._read(_SCAN, space, first, _SCAN_ROWS):
            for key, value in rows:
                yield key.decode(errors="surrogatepass"), value
            first = rows[-1][0] + b"\0"

    async def trim(self, space: str, keep: int) -> None:
        await self._change(_TRIM, space, keep)

    async def lease(self, counter: str, wanted: int, limit: int, seconds: float) -> Lease:
        # With the length in the key, a changed setting does not wait out the old window.
        key = _encode(f"{counter}/{seconds:g}")
        [(asked, left)] = await self._change_returning(_LEASE, key, wanted, limit, seconds)
        used = min(asked, limit)
        return Lease(granted=used - (asked - wanted), used=used, ends=time.time() + left)

    async def sweep(self) -> int:
        total = 0
        for sql in _SWEEPS:
            removed = _SWEEP_ROWS
            while removed == _SWEEP_ROWS:
                removed = await self._change(sql, _SWEEP_ROWS)
                total += removed
        return total

    async def _keep_sweeping(self) -> None:
        while True:
            with suppress(StoreUnavailable):
                await self.sweep()
            await asyncio.sleep(_SWEEP_SECONDS * random.uniform(0.5, 1))

    def _unavailable(self, cause: object) -> StoreUnavailable:
        """The error to raise. An outage is logged once, however many calls meet it.

        An overloaded store fails and works by turns, so a new outage is not logged at once.
        """
        if not self._failing and time.monotonic() > self._quiet_until:
            self._failing = True
            self._quiet_until = time.monotonic() + _QUIET_SECONDS
            log.error("The store %s is unavailable: %s", self._name, cause)
        return StoreUnavailable(str(cause))

    def _note_change(self) -> None:
        if self._failing:
            self._failing = False
            log.warning("The store %s works again", self._name)


def _encode(key: str) -> bytes:
    # Keys come from callers, and a text column refuses NUL and lone surrogates.
    return key.encode(errors="surrogatepass")


def _seconds(ttl: float | None) -> float:
    return math.inf if ttl is None else ttl
