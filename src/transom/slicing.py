"""Runs work that is usually quick, but may take seconds, without stalling the event loop.

The work is tried on the loop. If it outlasts one time slice, it starts again on a thread. Native
code holds the GIL even there, so the thread also sleeps between slices.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from time import perf_counter, sleep
from typing import TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

_SLICE_SECONDS = 0.01
_threads = ThreadPoolExecutor(32, "transom-slices")


class _Interrupted(Exception):
    pass


class _Clock:
    """Times the slices of one run."""

    def __init__(self, may_rest: bool) -> None:
        self.may_rest = may_rest
        self.began = perf_counter()


_clock: ContextVar[_Clock] = ContextVar("clock")


def checkpoint() -> None:
    """Lets `SlicedRunner` pause or abandon the work here. Outside a runner, it does nothing."""
    clock = _clock.get(None)
    if clock and (worked := perf_counter() - clock.began) > _SLICE_SECONDS:
        if not clock.may_rest:
            raise _Interrupted
        sleep(worked)
        clock.began = perf_counter()


class SlicedRunner:
    """Runs CPU-bound work on the event loop for one 10 ms slice, then starts it anew on a thread.

    A caller gets at most one thread, so its slow calls queue up.
    """

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self, work: Callable[[], T], caller_id: str) -> T:
        """Returns the result of `work`, which must call `checkpoint` often.

        `work` may be started twice, so it must have no side effects.
        """
        try:
            return _timed(work, _Clock(may_rest=False))
        except _Interrupted:
            pass
        async with self._locks.setdefault(caller_id, asyncio.Lock()):
            clock = _Clock(may_rest=True)
            try:
                return await asyncio.wrap_future(_threads.submit(_timed, work, clock))
            finally:
                clock.may_rest = False  # If the call was cancelled, this ends the work.


def _timed(work: Callable[[], T], clock: _Clock) -> T:
    clock.began = perf_counter()
    token = _clock.set(clock)
    try:
        return work()
    finally:
        _clock.reset(token)
