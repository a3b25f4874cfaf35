"""Runs plain functions off the event loop, in a lane of their own for each caller."""

import asyncio
import contextvars
import inspect
import os
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import TypeVar
from weakref import WeakValueDictionary

A = TypeVar("A")
T = TypeVar("T")

LANE_WIDTH = 32
# Threads start only when needed, and the lanes do the limiting. A small shared pool would let
# one caller fill it.
_MOST_THREADS = 4096

_lanes: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()


async def run_in_thread(lane_name: Hashable, work: Callable[[], T]) -> T:
    loop = asyncio.get_running_loop()
    lane = _lanes.setdefault((loop, lane_name), asyncio.Semaphore(LANE_WIDTH))

    def leave(_: object) -> None:
        with suppress(RuntimeError):  # The loop closed while the thread ran.
            loop.call_soon_threadsafe(lane.release)

    await lane.acquire()
    try:
        running = _pool(os.getpid()).submit(contextvars.copy_context().run, _guarded, work)
    except RuntimeError:
        lane.release()
        raise
    # A thread cannot be stopped, so it keeps its place even when its call is given up.
    running.add_done_callback(leave)
    return await asyncio.wrap_future(running)


def off_the_loop(function: Callable[[A], T | Awaitable[T]]) -> Callable[[A], Awaitable[T]]:
    """An `async def` as it is, and anything else run in a thread."""
    if inspect.iscoroutinefunction(function):
        return function

    async def run(argument: A) -> T:
        returned = await run_in_thread(id(function), partial(function, argument))
        return await returned if isinstance(returned, Awaitable) else returned

    return run


def _guarded(work: Callable[[], T]) -> T:
    try:
        return work()
    except StopIteration as error:
        # An asyncio future refuses this one exception, and would then never finish.
        raise RuntimeError("the function raised StopIteration") from error


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="transom")
