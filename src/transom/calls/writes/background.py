"""Work that outlives the request that began it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from transom.store import StoreUnavailable

T = TypeVar("T")
Change = Callable[[], Awaitable[None]]

_MOST_OWED = 5000
_MOST_TIDYING = 1000
_PAUSE_SECONDS = 0.5
_GRACE_SECONDS = 5


async def stored(change: Awaitable[None]) -> bool:
    try:
        await change
    except StoreUnavailable:
        return False
    return True


class Background:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._owed: list[Change] = []
        self._mending: asyncio.Task[None] | None = None

    def start(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def ensure(self, change: Change) -> None:
        """Makes a change to the store now or, if it is down, once it is back."""
        if not await stored(change()):
            self._owe(change, _MOST_OWED)

    def tidy_later(self, change: Change) -> None:
        """Each refusal in an outage leaves one of these, so they may not crowd out the answers."""
        self._owe(change, _MOST_TIDYING)

    async def finish(self) -> None:
        """Waits for every write. A store that is still down gets a short while."""
        while self._tasks:
            await asyncio.wait(self._tasks)
        if self._mending is not None:
            await asyncio.wait([self._mending], timeout=_GRACE_SECONDS)
            self._mending.cancel()

    def _owe(self, change: Change, most: int) -> None:
        if len(self._owed) < most:
            self._owed.append(change)
            if self._mending is None or self._mending.done():
                self._mending = asyncio.create_task(self._mend())

    async def _mend(self) -> None:
        """One change tries the store, and the rest follow once it works."""
        while self._owed:
            if await self._pay(self._owed.pop(0)):
                rest, self._owed = self._owed, []
                await asyncio.gather(*map(self._pay, rest))
            else:
                await asyncio.sleep(_PAUSE_SECONDS)

    async def _pay(self, change: Change) -> bool:
        if not (paid := await stored(change())):
            self._owed.append(change)
        return paid
