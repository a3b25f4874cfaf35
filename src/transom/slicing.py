"""Runs work that is usually quick, and now and then takes seconds, without stalling the loop.

The work is tried on the loop. If it outlasts one slice, it starts again on a thread. A thread
alone would not do: native code keeps the interpreter's lock, so the thread rests between slices.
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
    """Where sliced work may be paused or abandoned. In other work it does nothing."""
    clock = _clock.get(None)
    if clock and (worked := perf_counter() - clock.began) > _SLICE_SECONDS:
        if not clock.may_rest:
            raise _Interrupted
        sleep(worked)
        clock.began = perf_counter()


class SlicedRunner:
    """Each caller has at most one thread, so that its slow calls wait for each other."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self, work: Callable[[], T], caller_id: str) -> T:
        """`work` calls `checkpoint` often, and has no effects, as it may be started twice."""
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
