"""The sandbox's worker processes, and each caller's share of them."""

import asyncio
import os
import signal
import sys
import types
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from pydantic_monty import AsyncMonty, AsyncMontySession, OSPolicy, ResourceLimits

from transom.config import Limits
from transom.model import Call
from transom.model.caller import sender_of
from transom.model.tool import Clock
from transom.problems import Problem

# A script that waits for an answer holds its process, so there are many more than cores.
_MAX_PROCESSES = 32
_MAX_FOR_ONE_CALLER = 4
_QUEUE_SECONDS = 10
_LOWER_PRIORITY = 5

T = TypeVar("T")


class Sandbox:
    """A pool of pydantic-monty processes. It starts with the first script."""

    def __init__(self, limits: Limits) -> None:
        self._limits = ResourceLimits(
            max_memory=limits.script_bytes,
            # The host's timeout comes first. Outside Linux, this ends a script whose host has died.
            max_feed_duration_secs=limits.script_seconds + 1,
            # Each call suspends the script twice, and `script_calls` is what bounds those.
            max_suspensions=2**31,
        )
        self._pool: asyncio.Future[AsyncMonty] | None = None
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def session(self, call: Call) -> AsyncIterator[AsyncMontySession]:
        """Yields a fresh interpreter. Raises `overloaded` if none becomes free in time."""
        who = sender_of(call.caller, call.request_context.address)
        share = self._shares.setdefault(who, asyncio.Semaphore(_MAX_FOR_ONE_CALLER))
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(_QUEUE_SECONDS):
                    await stack.enter_async_context(share)
                    pool = await self._started()
                    checkout = pool.checkout(
                        limits=self._limits,
                        os_policy=_os_policy(call),
                        assert_message_annotations=False,
                    )
                    session = await _with_signals_blocked(stack.enter_async_context(checkout))
            except TimeoutError:
                raise Problem(
                    "overloaded",
                    "Too many scripts are running, so this one did not start. Retry in 5 seconds.",
                    retryable=True,
                    retryAfter=5,
                ) from None
            with _killed_with_server(session.worker_pid):
                yield session

    async def close(self) -> None:
        """Stops the pool. A later script starts it again."""
        starting, self._pool = self._pool, None
        if starting is not None:
            await (await starting).__aexit__(None, None, None)

    async def _started(self) -> AsyncMonty:
        if self._pool is None:
            pool = AsyncMonty(min_processes=0, max_processes=_MAX_PROCESSES)
            self._pool = asyncio.ensure_future(_enter(pool))
        return await asyncio.shield(self._pool)


async def _enter(pool: AsyncMonty) -> AsyncMonty:
    """Starts the pool with signals blocked, as its threads start here and may start processes."""
    return await _with_signals_blocked(pool.__aenter__())


@types.coroutine
def _with_signals_blocked(awaitable: Awaitable[T]) -> Generator[Any, Any, T]:
    """Awaits `awaitable`, so that what it starts never gets SIGINT, SIGTERM or SIGHUP.

    A terminal and systemd send those to every process, and scripts must finish first. A child
    inherits the signal mask, so it is safe from its first moment. Other tasks run without the mask.
    """
    steps = awaitable.__await__()
    if sys.platform == "win32":
        return (yield from steps)
    resume: Callable[[Any], Any] = steps.send
    value = None
    while True:
        blocked = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, blocked)
        try:
            awaited = resume(value)
        except StopIteration as done:
            result: T = done.value
            return result
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        try:
            resume, value = steps.send, (yield awaited)
        except BaseException as error:
            resume, value = steps.throw, error


@contextmanager
def _killed_with_server(pid: int | None) -> Iterator[None]:
    """Has Linux kill process `pid` if the server dies, which only an idle process would notice.

    When one end of a pipe closes, the owner of the other gets the signal that `F_SETSIG` names.
    """
    if sys.platform != "linux" or pid is None:
        yield
        return
    import fcntl

    ends = os.pipe()
    try:
        with suppress(ProcessLookupError):
            for end in ends:
                fcntl.fcntl(end, fcntl.F_SETOWN, pid)
                fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
        yield
    finally:
        for end in ends:
            fcntl.fcntl(end, fcntl.F_SETFL, 0)
        for end in ends:
            os.close(end)


def lower_priority(session: AsyncMontySession) -> None:
    """Lowers the CPU priority of the session's process, so that other calls go first."""
    if (pid := session.worker_pid) and hasattr(os, "setpriority"):
        with suppress(OSError):
            # On Linux each thread has its own priority, and Monty does not run on the main thread.
            threads = [int(thread.name) for thread in Path(f"/proc/{pid}/task").glob("*")]
            for thread in threads or [pid]:
                os.setpriority(os.PRIO_PROCESS, thread, _LOWER_PRIORITY)


def _os_policy(call: Call) -> OSPolicy:
    """Returns the sandbox's settings for sleep, the clock and random numbers.

    Every run of a job sees the same time and random numbers as its first run, or as its preview.
    """
    policy = OSPolicy(sleep="call_host")
    if clock := call.clock or (call.job and Clock(call.job.started, call.job.id)):
        policy["datetime"] = datetime.fromtimestamp(clock.started, UTC)
        policy["random_start"] = {"seed": clock.seed}
    return policy
