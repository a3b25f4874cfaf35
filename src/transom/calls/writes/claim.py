"""One worker's hold on an idempotency key, from before the request leaves until it is recorded."""

import asyncio
from functools import partial
from secrets import token_hex
from time import time

from msgspec.structs import replace

from transom.calls.writes.background import Background, stored
from transom.calls.writes.records import SPACE, Ledger, Record
from transom.store import StoreUnavailable

_RENEW_SECONDS = 1.5
_ALIVE_SECONDS = 3 * _RENEW_SECONDS


class Claim:
    """A claim is renewed while its write runs, which is how others tell a slow write from one
    whose worker died."""

    def __init__(self, ledger: Ledger, work: Background, record_id: str, fingerprint: str) -> None:
        self._ledger = ledger
        self._work = work
        self._id = record_id
        self._timer: asyncio.TimerHandle | None = None
        self.record = Record("running", fingerprint, token_hex(8), time() + _ALIVE_SECONDS)
        self._sealed = ledger.seal(record_id, self.record)

    async def take(self, *, over: bytes | None = None) -> bytes | None:
        """`None` if the key is now ours, else the sealed record in the way.

        `over` is a lost attempt's record, to be replaced.
        """
        store, seconds = self._ledger.store, self._lifetime(self.record)
        try:
            if over and await store.replace(SPACE, self._id, over, self._sealed, seconds):
                other = None
            else:
                other = await store.add(SPACE, self._id, self._sealed, seconds)
        except StoreUnavailable:
            # The claim may have been stored all the same, and would block the caller's retry.
            self._work.tidy_later(partial(self._swap, None))
            raise
        if other is None:
            self._ledger.running_here.add(self.record.attempt)
            self._renew_later()
        return other

    async def settle(self, record: Record | None) -> None:
        """Records how the write ended. `None` frees the key."""
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        try:
            await self._work.ensure(partial(self._swap, record))
        finally:
            self._ledger.running_here.discard(self.record.attempt)

    def _lifetime(self, record: Record) -> float:
        """However short `idempotency_hours` is, a running write keeps its key."""
        return self._ledger.seconds + (_ALIVE_SECONDS if record.state == "running" else 0)

    def _renew_later(self) -> None:
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(_RENEW_SECONDS, lambda: self._work.start(self._renew()))

    async def _renew(self) -> None:
        await stored(self._swap(replace(self.record, at=time() + _ALIVE_SECONDS)))
        if self._timer is not None:
            self._renew_later()

    async def _swap(self, record: Record | None) -> None:
        """Changes the stored record, but only while it is this attempt's and still running."""
        ledger, store = self._ledger, self._ledger.store
        sealed = None if record is None else ledger.seal(self._id, record)
        seconds = self._lifetime(record or self.record)
        expected = self._sealed
        while not await (
            store.delete(SPACE, self._id, expected)
            if sealed is None
            else store.replace(SPACE, self._id, expected, sealed, seconds)
        ):
            if (current := await store.get(SPACE, self._id)) is None:
                return
            found = ledger.unseal(self._id, current)
            if found.attempt != self.record.attempt or found.state != "running":
                return
            expected = current
        self._sealed = sealed or self._sealed
