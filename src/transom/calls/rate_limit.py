"""Rate limits that all workers share. Each leases tokens in blocks, so few calls wait on disk."""

import asyncio
import time
from math import ceil

from transom.config import parse_rate
from transom.model import Caller, RateLimit, Tool
from transom.model.result import tighter
from transom.problems import rate_limited
from transom.store import Store, StoreUnavailable
from transom.urls import limit_key

# A lease is at most this share of what is left, so little is stranded in an idle worker.
_LARGEST_SHARE = 20
_FIRST_SHARE = 100
_SHARE_WITHOUT_STORE = 10


class RateLimiter:
    """Counts each caller's calls in fixed windows: overall, and for each tool with a `rate`."""

    def __init__(self, store: Store, rate: str) -> None:
        self._store = store
        self._rate = rate
        self._windows: dict[tuple[str, str], _RateWindow] = {}
        self._sweep_at = 1024

    async def admit(self, caller: Caller, address: str, tool: Tool | None = None) -> RateLimit:
        """Counts one call, or raises `rate_limited`."""
        who = f"address:{limit_key(address)}" if caller.kind == "anonymous" else caller.id
        window = self._windows.get((who, "")) or self._open(who, "", self._rate)
        state = window.take() or await window.lease_and_take()
        if tool is None or tool.guards.rate is None:
            return state
        name = tool.guards.rate_counter or tool.name
        window = self._windows.get((who, name)) or self._open(who, name, tool.guards.rate)
        return tighter(state, window.take() or await window.lease_and_take())

    def _open(self, who: str, tool_name: str, rate: str) -> "_RateWindow":
        if len(self._windows) >= self._sweep_at:
            self._windows = {key: kept for key, kept in self._windows.items() if kept.in_use()}
            self._sweep_at = max(1024, 2 * len(self._windows))
        limit, seconds = parse_rate(rate)
        counter = f"rate {limit}/{seconds} {tool_name} {who}"
        window = self._windows[who, tool_name] = _RateWindow(self._store, counter, limit, seconds)
        return window


class _RateWindow:
    """This worker's view of one counter."""

    def __init__(self, store: Store, counter: str, limit: int, seconds: int) -> None:
        self._store = store
        self._counter = counter
        self._limit = limit
        self._seconds = seconds
        self._lock = asyncio.Lock()
        self._tokens = self._used = self._block = 0
        self._ends = 0.0
        """By the monotonic clock, which nobody can set back."""

    def in_use(self) -> bool:
        return self._ends > time.monotonic() or self._lock.locked()

    def take(self) -> RateLimit | None:
        """Spends a token that is already here. `None` means that more must be leased."""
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
            self._used, self._block = 0, 0
        left = self._limit - self._used
        wanted = 2 * self._block or self._limit // _FIRST_SHARE
        self._block = max(1, min(wanted, left // _LARGEST_SHARE))
        try:
            lease = await self._store.lease(self._counter, self._block, self._limit, self._seconds)
        except StoreUnavailable:
            # Reads need no store, so they go on, and each worker holds the limit on its own.
            self._tokens = min(left, max(1, self._limit // _SHARE_WITHOUT_STORE))
            self._used += self._tokens
            if self._ends <= time.monotonic():
                self._ends = time.monotonic() + self._seconds
        else:
            self._tokens, self._used = lease.granted, lease.used
            self._ends = time.monotonic() + min(lease.ends - time.time(), self._seconds)
