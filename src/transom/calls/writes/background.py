"""Work that outlives the request that began it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from transom.store import StoreUnavailable

T = TypeVar("T")

_MOST_MENDS = 1000
_MEND_TRIES = 300
_GRACE_SECONDS = 5


class Background:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._mends: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def ensure(self, change: Callable[[], Awaitable[None]]) -> None:
        """Makes a change to the store now or, if it is down, once it is back."""
        try:
            await change()
        except StoreUnavailable:
            self.mend(change)

    def mend(self, change: Callable[[], Awaitable[None]]) -> None:
        if len(self._mends) < _MOST_MENDS:
            task = asyncio.create_task(_keep_trying(change))
            self._mends.add(task)
            task.add_done_callback(self._mends.discard)

    async def finish(self) -> None:
        """Waits for every write. A store that is still down gets a short while."""
        while self._tasks:
            await asyncio.wait(self._tasks)
        if self._mends:
            _, late = await asyncio.wait(self._mends, timeout=_GRACE_SECONDS)
            for task in late:
                task.cancel()


async def _keep_trying(change: Callable[[], Awaitable[None]]) -> None:
    for tries in range(_MEND_TRIES):
        with suppress(StoreUnavailable):
            return await change()
        await asyncio.sleep(min(2.0, 0.1 * (tries + 1)))
    return None
