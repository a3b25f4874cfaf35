"""Runs plain functions off the event loop, with a limit on the threads of each caller."""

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

_THREADS_PER_KEY = 32
# This is large, since one caller could fill a small shared pool. Threads start only when needed,
# and the semaphores do the limiting.
_MAX_THREADS = 4096

_semaphores: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()


async def run_in_thread(key: Hashable, work: Callable[[], T]) -> T:
    loop = asyncio.get_running_loop()
    semaphore = _semaphores.setdefault((loop, key), asyncio.Semaphore(_THREADS_PER_KEY))

    def release(_: object) -> None:
        with suppress(RuntimeError):  # The loop closed while the thread ran.
            loop.call_soon_threadsafe(semaphore.release)

    await semaphore.acquire()
    try:
        running = _pool(os.getpid()).submit(
            contextvars.copy_context().run, _without_stop_iteration, work
        )
    except RuntimeError:
        semaphore.release()
        raise
    # A thread cannot be stopped, so it keeps its slot even when its call is cancelled.
    running.add_done_callback(release)
    return await asyncio.wrap_future(running)


def off_the_loop(function: Callable[[A], T | Awaitable[T]]) -> Callable[[A], Awaitable[T]]:
    """Returns an `async def` unchanged, and wraps any other function to run in a thread."""
    if inspect.iscoroutinefunction(function):
        return function

    async def run(argument: A) -> T:
        returned = await run_in_thread(id(function), partial(function, argument))
        return await returned if isinstance(returned, Awaitable) else returned

    return run


def _without_stop_iteration(work: Callable[[], T]) -> T:
    try:
        return work()
    except StopIteration as error:
        # An asyncio future refuses this one exception, and would then never finish.
        raise RuntimeError("the function raised StopIteration") from error


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Returns this process's thread pool. Each has its own, as threads do not survive a fork."""
    return ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="transom")
