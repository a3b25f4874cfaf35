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
        """An empty interpreter. Raises `overloaded` if none is free soon."""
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
        """A later script starts it again."""
        starting, self._pool = self._pool, None
        if starting is not None:
            await (await starting).__aexit__(None, None, None)

    async def _started(self) -> AsyncMonty:
        if self._pool is None:
            pool = AsyncMonty(min_processes=0, max_processes=_MAX_PROCESSES)
            self._pool = asyncio.ensure_future(_enter(pool))
        return await asyncio.shield(self._pool)


async def _enter(pool: AsyncMonty) -> AsyncMonty:
    """Monty's own threads start here, and they too may start a process."""
    return await _with_signals_blocked(pool.__aenter__())


@types.coroutine
def _with_signals_blocked(awaitable: Awaitable[T]) -> Generator[Any, Any, T]:
    """Awaits it, and what it starts never gets the signals that stop or reload a server.

    A terminal and systemd send those to every process, and scripts must finish first. A process
    inherits the mask, so it is safe from its first moment. Other tasks run without the mask.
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
    """Has Linux kill the process if the server dies. Only an idle one would notice by itself.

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
    """So that busy scripts leave the processor to the server's other calls."""
    if (pid := session.worker_pid) and hasattr(os, "setpriority"):
        with suppress(OSError):
            # On Linux each thread has its own, and the interpreter is not on the main one.
            threads = [int(thread.name) for thread in Path(f"/proc/{pid}/task").glob("*")]
            for thread in threads or [pid]:
                os.setpriority(os.PRIO_PROCESS, thread, _LOWER_PRIORITY)


def _os_policy(call: Call) -> OSPolicy:
    """Each run of a job sees the clock and the random numbers of its first."""
    policy = OSPolicy(sleep="call_host")
    if call.job is not None:
        policy["datetime"] = datetime.fromtimestamp(call.job.started, UTC)
        policy["random_start"] = {"seed": call.job.id}
    return policy
