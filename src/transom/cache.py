"""An expiring cache in one worker's memory."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from time import monotonic
from typing import Any, Generic, TypeVar

V = TypeVar("V")

# Gives a value, and the seconds for which it may be cached.
Loader = Callable[..., Coroutine[Any, Any, tuple[V, float]]]


class Cache(Generic[V]):
    """A cache whose values expire. When it is full, the oldest entry is evicted."""

    def __init__(self, size: int = 10_000) -> None:
        self._size = size
        self._entries: OrderedDict[str, tuple[V, float]] = OrderedDict()
        self._loading: dict[str, asyncio.Task[V]] = {}

    def get(self, key: str) -> V | None:
        entry = self._entries.get(key)
        return entry[0] if entry and monotonic() < entry[1] else None

    def put(self, key: str, value: V, seconds: float) -> None:
        self._entries[key] = (value, monotonic() + seconds)
        self._entries.move_to_end(key)
        if len(self._entries) > self._size:
            self._entries.popitem(last=False)

    def drop(self, key: str) -> None:
        self._entries.pop(key, None)

    async def load(self, key: str, loader: Loader[V], *args: object) -> V:
        """Returns the cached value, or runs `loader(*args)`. Concurrent callers share one run."""
        if (value := self.get(key)) is not None:
            return value
        if (task := self._loading.get(key)) is None:
            task = self._loading[key] = asyncio.create_task(self._fill(key, loader, args))
            # If all who waited have hung up, a failure would be logged as never retrieved.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(task)

    async def finish(self) -> None:
        """Waits for the loads that are running, whose callers may have hung up."""
        if self._loading:
            await asyncio.wait(list(self._loading.values()))

    async def _fill(self, key: str, loader: Loader[V], args: tuple[object, ...]) -> V:
        started = monotonic()
        try:
            value, seconds = await loader(*args)
        finally:
            del self._loading[key]
        # A value's age counts from the start of the load, so a slow one cannot delay a revocation.
        self.put(key, value, seconds - (monotonic() - started))
        return value
