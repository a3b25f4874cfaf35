"""The store's operations, each as one SQL statement that both databases understand."""

import asyncio
import logging
import math
import os
import random
import re
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from transom.store.location import describe_location

log = logging.getLogger("transom")

Rows = Sequence[Sequence[Any]]

MOST_COLUMNS = 80
"""The length of `{column}`, whose items read the columns of `{json_rows}`."""

_SWEEP_SECONDS = 60
_SCAN_ROWS = 100
_QUIET_SECONDS = 10
_PROBE_SECONDS = 1
# More than a page, so that it cannot fit in a gap that a full store has left.
_PROBE_BYTES = 9000

# {now} is the database's clock, so machines that share a store need not agree on the time.
_LIVE = "space = $1 AND key = $2 AND expires > {now}"
_GET = f"SELECT value FROM transom_records WHERE {_LIVE}"
_INSERT = """
    INSERT INTO transom_records AS found (space, key, value, expires)
    VALUES ($1, $2, $3, {now} + $4)"""
_MORE_ROWS = [f", (${n}, ${n + 1}, ${n + 2}, {{now}} + ${n + 3})" for n in (5, 9, 13)]
_OR_UPDATE = """
    ON CONFLICT (space, key) DO UPDATE SET value = excluded.value, expires = excluded.expires"""
_PUT = _INSERT + _OR_UPDATE
# The statements of `add`, indexed by the number of extra rows that they put.
_ADD = [
    f"""{_INSERT}{"".join(_MORE_ROWS[:count])} {_OR_UPDATE}
    WHERE found.expires <= {{now}} OR found.space <> $1"""
    for count in range(len(_MORE_ROWS) + 1)
]
# The row lock makes a concurrent change to the fence wait until this statement is done.
_ADD_FENCED = """
    INSERT INTO transom_records (space, key, value, expires)
    SELECT $1, $2, $3, {now} + $4 FROM transom_records
    WHERE space = $5 AND key = $6 AND value = $7 AND expires > {now} {skip_locked}
    ON CONFLICT (space, key) DO NOTHING"""
_REPLACE = f"""
    UPDATE transom_records SET value = $4, expires = {{now}} + $5 WHERE {_LIVE} AND value = $3"""
_REWRITE = f"UPDATE transom_records SET value = $4 WHERE {_LIVE} AND value = $3"
_DELETE = f"DELETE FROM transom_records WHERE {_LIVE}"
_DELETE_EXPECTED = _DELETE + " AND value = $3"
_SCAN = """
    SELECT key, value FROM transom_records
    WHERE space = $1 AND key >= $2 AND key < $3 AND expires > {now} ORDER BY key LIMIT $4"""
_TRIM = """
    DELETE FROM transom_records WHERE space = $1 AND key IN (
        SELECT key FROM transom_records WHERE space = $1
        ORDER BY expires DESC LIMIT 1000000 OFFSET $2)"""
# A window never has more than its length left, even after the clock has been set back.
_LEASE = """
    INSERT INTO transom_counters AS found (key, asked, expires) VALUES ($1, $2, {now} + $4)
    ON CONFLICT (key) DO UPDATE SET
        asked = $2 + CASE
            WHEN found.expires <= {now} THEN 0 WHEN found.asked > $3 THEN $3 ELSE found.asked END,
        expires = CASE
            WHEN found.expires <= {now} OR found.expires > excluded.expires THEN excluded.expires
            ELSE found.expires END
    RETURNING asked, expires - {now}"""
# Each table whose rows expire, with its key, and how many rows to delete at a time.
_EXPIRING = (
    ("transom_records", "space, key", 500),
    ("transom_counters", "key", 500),
    ("transom_reservations", "owner, name", 500),
    ("transom_chunks", "blob, number", 16),
)


class StoreUnavailable(Exception):
    """The store is down, full or too slow. A change may or may not have been made."""


class Lease(NamedTuple):
    """A block of rate-limit tokens, for one worker to spend."""

    granted: int
    used: int
    """The tokens that all workers have taken in this window, `granted` included."""
    ends: float
    """When the window ends, in Unix time."""


class Put(NamedTuple):
    """The arguments of a `put` that is yet to be made."""

    space: str
    key: str
    value: bytes
    ttl: float


class Store(ABC):
    """Records and counters that all workers share. An expired one counts as absent.

    A record is bytes under a `space` and a `key`, which is any text of up to 2,000 bytes. `ttl` is
    in seconds, and `None` keeps the record for good. Each method is atomic, has reached the disk
    when it returns, and raises `StoreUnavailable` within seconds on any fault.

    A subclass connects, and runs statements with its own words for `{now}` and the like.
    """

    _ESCAPE = ""
    """What makes the next character literal in a pattern of `_matching`."""
    _LOWERED = "{}"
    """Wraps a column, so that LIKE matches its ASCII letters by a pattern in lower case."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._name = describe_location(location)
        self._sweeper: asyncio.Task[None] | None = None
        self._failing = False
        self._quiet_until = 0.0
        self._clock_skew = 0.0
        self._probing = asyncio.Lock()
        self._has_room_until = 0.0
        self.on_failure: Callable[[], None] = lambda: None
        """Called for each statement that fails."""

    @abstractmethod
    async def _connect(self) -> None: ...

    @abstractmethod
    async def _disconnect(self) -> None: ...

    @abstractmethod
    def read(self, sql: str, *values: object) -> Awaitable[Rows]: ...

    @abstractmethod
    def change(self, sql: str, *values: object) -> Awaitable[int]:
        """Runs a statement, and returns how many rows it changed."""

    @abstractmethod
    def change_returning(self, sql: str, *values: object) -> Awaitable[Rows]: ...

    @abstractmethod
    def _matching(self, column: str, parameter: str, pattern: str) -> tuple[str, str]:
        """As `contains`, for a text that is made of character classes."""

    def contains(self, column: str, parameter: str, text: str) -> tuple[str, str]:
        """Returns an SQL condition, and the value of its `parameter`, such as `$2`.

        The condition holds if `column` has `text` anywhere, in any case.
        """
        if text.isascii():
            escaped = re.sub(r"[%_!]", r"!\g<0>", text.lower())
            return f"{self._LOWERED.format(column)} LIKE {parameter} ESCAPE '!'", f"%{escaped}%"
        # Beyond ASCII, SQLite knows no case, and PostgreSQL only that of its locale.
        return self._matching(column, parameter, "".join(map(self._any_case, text)))

    def _any_case(self, character: str) -> str:
        """A pattern for `_matching` that matches `character` in each of its cases."""
        if character in "^\\":  # A character class cannot hold these in the same way in both.
            return self._ESCAPE + character
        cases = {character, character.lower(), character.upper(), character.casefold()}
        if "\N{GREEK SMALL LETTER SIGMA}" in cases:
            cases.add("\N{GREEK SMALL LETTER FINAL SIGMA}")
        return f"[{''.join(sorted(case for case in cases if len(case) == 1))}]"

    async def open(self) -> None:
        """Creates or migrates the store. Raises `SetupError` if that cannot be done."""
        if self._sweeper is None:
            await self._connect()
            with suppress(StoreUnavailable):
                await self._compare_clocks()
            self._sweeper = asyncio.create_task(self._keep_sweeping())

    async def close(self) -> None:
        sweeper, self._sweeper = self._sweeper, None
        if sweeper is not None:
            if sweeper.cancel():
                await asyncio.wait([sweeper])
            await self._disconnect()

    def now(self) -> float:
        """Unix time by the database's clock, which is the one that all workers agree on."""
        return time.time() + self._clock_skew

    async def check_writable(self) -> None:
        """Raises `StoreUnavailable` if the store is down, full or read-only. It is cheap."""
        if self._probing.locked() and self._failing:
            raise StoreUnavailable("it is still failing")
        async with self._probing:
            key = os.urandom(8).hex()
            if time.monotonic() > self._has_room_until:  # Only this part costs the disk anything.
                await self.put("readiness", key, os.urandom(_PROBE_BYTES), _SWEEP_SECONDS)
                self._has_room_until = time.monotonic() + _PROBE_SECONDS
            await self.delete("readiness", key)

    async def get(self, space: str, key: str) -> bytes | None:
        rows = await self.read(_GET, space, encode_key(key))
        return rows[0][0] if rows else None

    async def put(self, space: str, key: str, value: bytes, ttl: float | None) -> None:
        await self.change(_PUT, space, encode_key(key), value, _seconds(ttl))

    async def add(
        self, space: str, key: str, value: bytes, ttl: float | None, *also: Put
    ) -> bytes | None:
        """Stores `value` and returns `None`, or returns the record that is already there.

        Up to three records of other spaces are `also` put either way, in the same statement.
        """
        sql, rows = _ADD[len(also)], 1 + len(also)
        more = [each for put in also for each in (put.space, encode_key(put.key), *put[2:])]
        # The record in the way may be gone by the time it is read.
        while await self.change(sql, space, encode_key(key), value, _seconds(ttl), *more) < rows:
            if (found := await self.get(space, key)) is not None:
                return found
        return None

    async def add_fenced(self, new: Put, space: str, key: str, expected: bytes) -> bool:
        """Stores `new` only if its key is free and another record, the fence, is still `expected`.

        The record may also be refused while the fence is being changed.
        """
        added = (new.space, encode_key(new.key), new.value, new.ttl)
        return await self.change(_ADD_FENCED, *added, space, encode_key(key), expected) > 0

    async def replace(
        self, space: str, key: str, expected: bytes, value: bytes, ttl: float | None
    ) -> bool:
        """Stores `value` only if the record is still `expected`."""
        return (
            await self.change(_REPLACE, space, encode_key(key), expected, value, _seconds(ttl)) > 0
        )

    async def rewrite(self, space: str, key: str, expected: bytes, value: bytes) -> bool:
        """As `replace`, but the record keeps its expiry."""
        return await self.change(_REWRITE, space, encode_key(key), expected, value) > 0

    async def delete(self, space: str, key: str, expected: bytes | None = None) -> bool:
        """Whether a record was removed. With `expected`, only that value is."""
        if expected is None:
            return await self.change(_DELETE, space, encode_key(key)) > 0
        return await self.change(_DELETE_EXPECTED, space, encode_key(key), expected) > 0

    async def scan(self, space: str, prefix: str = "") -> AsyncIterator[tuple[str, bytes]]:
        """The records whose keys start with `prefix`, in the order of their keys."""
        first = encode_key(prefix)
        beyond = first + b"\xff"  # No UTF-8 text has this byte.
        while rows := await self.read(_SCAN, space, first, beyond, _SCAN_ROWS):
            for key, value in rows:
                yield decode_key(key), value
            first = rows[-1][0] + b"\0"

    async def delete_prefix(self, space: str, prefix: str) -> None:
        first, within = encode_key(prefix), "space = $1 AND key >= $2 AND key < $3"
        await self.delete_where(
            "transom_records", "space, key", within, space, first, first + b"\xff"
        )

    async def trim(self, space: str, keep: int) -> None:
        """Removes all but the `keep` records that expire last."""
        await self.change(_TRIM, space, keep)

    async def lease(self, counter: str, wanted: int, limit: int, seconds: float) -> Lease:
        """Takes up to `wanted` of the `limit` tokens of a window, which opens at its first use."""
        # With the length in the key, a changed setting does not wait out the old window.
        key = encode_key(f"{counter}/{seconds:g}")
        [(asked, left)] = await self.change_returning(_LEASE, key, wanted, limit, seconds)
        used = min(asked, limit)
        return Lease(granted=used - (asked - wanted), used=used, ends=time.time() + left)

    async def sweep(self) -> int:
        """Deletes what has expired, and counts the rows. An open store does this by itself."""
        total = 0
        for table, key, at_once in _EXPIRING:
            total += await self.delete_where(table, key, "expires <= {now}", at_once=at_once)
        return total

    async def delete_where(
        self, table: str, key: str, condition: str, *values: object, at_once: int = 500
    ) -> int:
        """Deletes and counts the rows that meet `condition`. `key` lists the primary key's columns.

        Each transaction takes `at_once` rows, so that other changes get their turn.
        """
        sql = f"""DELETE FROM {table} WHERE ({key}) IN (
            SELECT {key} FROM {table} WHERE {condition} LIMIT {at_once} {{skip_locked}})"""
        total, removed = 0, at_once
        while removed == at_once:
            total += (removed := await self.change(sql, *values))
        return total

    async def _keep_sweeping(self) -> None:
        while True:
            with suppress(StoreUnavailable):
                await self.sweep()
            await asyncio.sleep(_SWEEP_SECONDS * random.uniform(0.5, 1))
            with suppress(StoreUnavailable):
                await self._compare_clocks()

    async def _compare_clocks(self) -> None:
        """Measures how far the database's clock is from ours, beyond the round trip's time."""
        before = time.time()
        [(theirs,)] = await self.read("SELECT {now}")
        self._clock_skew = theirs - min(max(theirs, before), time.time())

    def _unavailable(self, cause: object) -> StoreUnavailable:
        """Makes the error to raise, and logs an outage once, however many calls meet it.

        An overloaded store fails and works by turns, so a new outage is not logged at once.
        """
        self.on_failure()
        self._has_room_until = 0
        if not self._failing and time.monotonic() > self._quiet_until:
            self._failing = True
            self._quiet_until = time.monotonic() + _QUIET_SECONDS
            log.error("The store %s is unavailable: %s", self._name, cause)
        return StoreUnavailable(str(cause))

    def _mark_working(self) -> None:
        if self._failing:
            self._failing = False
            log.warning("The store %s works again", self._name)


def encode_key(key: str) -> bytes:
    # Keys come from callers, and a text column refuses NUL and lone surrogates.
    return key.encode(errors="surrogatepass")


def decode_key(key: bytes) -> str:
    return key.decode(errors="surrogatepass")


def _seconds(ttl: float | None) -> float:
    return math.inf if ttl is None else ttl
