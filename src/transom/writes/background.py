"""Work that outlives the request that began it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from transom.store import StoreUnavailable

T = TypeVar("T")
StoreChange = Callable[[], Awaitable[object]]

_MAX_QUEUED = 5000
# Clean-up has a smaller queue, so that an outage's refusals leave room for recording answers.
_MAX_QUEUED_CLEANUPS = 1000
_RETRY_SECONDS = 0.5
_GRACE_SECONDS = 5


async def succeeds(change: Awaitable[object]) -> bool:
    try:
        await change
    except StoreUnavailable:
        return False
    return True


class BackgroundTasks:
    """The tasks that shutting down waits for, and the changes that wait for the store."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._queue: list[StoreChange] = []
        self._draining: asyncio.Task[None] | None = None

    def start(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def apply_or_enqueue(self, change: StoreChange) -> None:
        """Makes a change to the store now or, if it is down, once it is back."""
        if not await succeeds(change()):
            self.enqueue(change, _MAX_QUEUED)

    def enqueue(self, change: StoreChange, limit: int = _MAX_QUEUED_CLEANUPS) -> None:
        if len(self._queue) < limit:
            self._queue.append(change)
            if self._draining is None or self._draining.done():
                self._draining = asyncio.create_task(self._drain())

    async def finish(self) -> None:
        """Waits for every task. A store that is still down gets a short while."""
        while self._tasks:
            await asyncio.wait(self._tasks)
        if self._draining is not None:
            await asyncio.wait([self._draining], timeout=_GRACE_SECONDS)
            self._draining.cancel()

    async def _drain(self) -> None:
        """Applies the queued changes. One probes the store, and the rest follow once it works."""
        while self._queue:
            if await self._apply(self._queue.pop(0)):
                rest, self._queue = self._queue, []
                await asyncio.gather(*map(self._apply, rest))
            else:
                await asyncio.sleep(_RETRY_SECONDS)

    async def _apply(self, change: StoreChange) -> bool:
        if not (applied := await succeeds(change())):
            self._queue.append(change)
        return applied
