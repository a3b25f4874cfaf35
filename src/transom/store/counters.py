"""Rate limits that all workers share, counted in the store."""

import asyncio
import time
from math import ceil

from transom.cache import Cache
from transom.model import RateLimit
from transom.problems import rate_limited
from transom.store.base import Lease, Store, StoreUnavailable

# A block is at most 1/20 of the tokens that are left, so few are stranded in an idle worker.
_LARGEST_SHARE = 20
_FIRST_SHARE = 100
_SHARE_WITHOUT_STORE = 10


class RateCounter:
    """Gives each sender `limit` tokens in a fixed window of `seconds`.

    A counter is used in one of two ways, and both raise `rate_limited` at the limit:

    - `take` asks the store for each token. It is exact, and raises `StoreUnavailable` in an outage.
    - `block_of` gives tokens that this worker leases in blocks, so that few calls wait on the
      store. In an outage, each worker enforces the limit on its own.
    """

    def __init__(
        self, store: Store, prefix: str, limit: int, seconds: int, *, refundable: bool = False
    ) -> None:
        """The store's key is `prefix` and the sender. `refund` needs a `refundable` counter."""
        self.limit = limit
        self.seconds = seconds
        self._store = store
        self._prefix = prefix
        self._refundable = refundable
        self._refused_until: Cache[float] = Cache()
        self._blocks: dict[str, TokenBlock] = {}
        self._sweep_at = 1024

    async def take(self, sender: str) -> None:
        """Spends one token. A refusal is cached, unless another worker's refund could lift it."""
        ends = self._refused_until.get(sender)
        if ends is None:
            lease = await self.lease(sender, 1)
            if lease.granted:
                return
            seconds = lease.ends - time.time()
            ends = time.monotonic() + seconds  # The wall clock may be set back meanwhile.
            if not self._refundable:
                self._refused_until.put(sender, ends, seconds)
        raise rate_limited(max(1, ceil(ends - time.monotonic())))

    async def refund(self, sender: str) -> None:
        await self.lease(sender, -1)

    def block_of(self, sender: str) -> "TokenBlock":
        if block := self._blocks.get(sender):
            return block
        if len(self._blocks) >= self._sweep_at:
            self._blocks = {key: kept for key, kept in self._blocks.items() if kept.in_use()}
            self._sweep_at = max(1024, 2 * len(self._blocks))
        block = self._blocks[sender] = TokenBlock(self, sender)
        return block

    async def lease(self, sender: str, tokens: int) -> Lease:
        return await self._store.lease(self._prefix + sender, tokens, self.limit, self.seconds)


class TokenBlock:
    """The tokens that this worker has leased for one sender."""

    def __init__(self, counter: RateCounter, sender: str) -> None:
        self._counter = counter
        self._sender = sender
        self._limit = counter.limit
        self._lock = asyncio.Lock()
        self._tokens = self._used = self._size = 0
        self._ends = 0.0
        """When the window ends, by the monotonic clock, which nobody can set back."""

    def in_use(self) -> bool:
        return self._ends > time.monotonic() or self._lock.locked()

    def take(self) -> RateLimit | None:
        """Spends a leased token. `None` means that the block is empty: call `lease_and_take`."""
        left = self._ends - time.monotonic()
        if left <= 0:
            return None
        if self._tokens:
            self._tokens -= 1
            remaining = self._limit - self._used + self._tokens
            return RateLimit(limit=self._limit, remaining=remaining, reset=ceil(left))
        if self._used >= self._limit:
            raise rate_limited(ceil(left))
        return None

    async def lease_and_take(self) -> RateLimit:
        async with self._lock:
            while (state := self.take()) is None:
                await self._lease()
            return state

    async def _lease(self) -> None:
        if self._ends <= time.monotonic():
            self._used, self._size = 0, 0
        left, seconds = self._limit - self._used, self._counter.seconds
        wanted = 2 * self._size or self._limit // _FIRST_SHARE
        self._size = max(1, min(wanted, left // _LARGEST_SHARE))
        try:
            lease = await self._counter.lease(self._sender, self._size)
        except StoreUnavailable:
            # A read needs no store, so an outage must not refuse it.
            self._tokens = min(left, max(1, self._limit // _SHARE_WITHOUT_STORE))
            self._used += self._tokens
            if self._ends <= time.monotonic():
                self._ends = time.monotonic() + seconds
        else:
            self._tokens, self._used = lease.granted, lease.used
            self._ends = time.monotonic() + min(lease.ends - time.time(), seconds)
