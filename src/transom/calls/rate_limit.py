"""The rate limit on calls."""

from transom.config import parse_rate
from transom.model import Caller, RateLimit, Tool
from transom.model.caller import sender_of
from transom.model.result import tighter
from transom.problems import Problem
from transom.store import Store
from transom.store.counters import RateCounter


class RateLimiter:
    """Counts each caller's calls in fixed windows: overall, and for each tool with a `rate`."""

    def __init__(self, store: Store, rate: str) -> None:
        self._store = store
        self._overall = self._counter("", rate)
        self._by_tool: dict[tuple[str, str], RateCounter] = {}

    async def admit(self, caller: Caller, address: str, tool: Tool | None = None) -> RateLimit:
        """Counts one call, or raises `rate_limited`."""
        sender = sender_of(caller, address)
        block = self._overall.block_of(sender)
        state = block.take() or await block.lease_and_take()
        if tool is None or tool.guards.rate is None:
            return state
        key = (tool.guards.rate_counter or tool.name, tool.guards.rate)
        if key not in self._by_tool:
            self._by_tool[key] = self._counter(*key)
        block = self._by_tool[key].block_of(sender)
        return tighter(state, block.take() or await block.lease_and_take())

    async def count(self, caller: Caller, address: str) -> RateLimit:
        """Counts a call that is never refused: one that goes on with a task, or cancels it.

        The task's first call was admitted, and each request that it sends to an API still is.
        """
        try:
            return await self.admit(caller, address)
        except Problem as limited:
            reset = limited.extra["retryAfter"]
            return RateLimit(limit=self._overall.limit, remaining=0, reset=reset)

    def _counter(self, tool_name: str, rate: str) -> RateCounter:
        limit, seconds = parse_rate(rate)
        return RateCounter(self._store, f"rate {limit}/{seconds} {tool_name} ", limit, seconds)
