"""`[limits] buffered_bytes`: a worker's memory for large messages, which it processes in turn.

A small message is not counted, so it is served however many large ones are waiting.
"""

import asyncio
import gc
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from time import monotonic
from typing import Literal

from msgspec import Struct

from transom.problems import Problem

SMALL_BYTES = 64 * 1024
"""A message up to this size is not counted, and does not wait."""

_HUGE_BYTES = 1024 * 1024
WAIT_SECONDS = 5
_MAX_WAITERS = 100
_MAX_REST_SECONDS = 0.05

Stage = Literal["request", "decoding", "answer", "reply"]


class BufferBudget:
    """Shares out the memory budget. A holder, such as a caller, may hold as much as it leaves free.

    So the largest is refused first: one alone gets half of the budget, and each of two a third. The
    oldest reservation of each stage may exceed that, or else calls that hold a request could all
    wait for room for an answer.
    """

    def __init__(self, limit: int) -> None:
        self._free = limit
        self._held: Counter[str] = Counter()
        self._waiters: Counter[str] = Counter()
        self._stages: defaultdict[Stage, dict[Reservation, int]] = defaultdict(dict)
        self._released = asyncio.Event()
        # Two queues, so that a message of 100 KB does not wait behind those of 30 MB.
        self._turns = asyncio.Lock(), asyncio.Lock()

    def take(self, reservation: "Reservation", stage: Stage, size: int, force: bool) -> bool:
        """Grows the `stage` share of `reservation` to `size`. Returns False if there is no room."""
        sizes, holder = self._stages[stage], reservation.holder
        if (more := size - sizes.get(reservation, 0)) <= 0 or reservation.is_released:
            return True
        is_oldest = next(iter(sizes), reservation) is reservation
        if not (force or is_oldest or self._held[holder] + more <= self._free - more):
            return False
        sizes[reservation], reservation.is_used = size, True
        self._held[holder] += more
        self._free -= more
        return True

    async def wait(
        self, reservation: "Reservation", stage: Stage, size: int, seconds: float
    ) -> bool:
        """Does as `take` does, but waits up to `seconds` for room."""
        waiter = Counter([reservation.holder])
        if stage == "request" and self._waiters[reservation.holder] >= _MAX_WAITERS:
            return False  # Each waiter has a connection's buffer, which is not counted.
        self._waiters += waiter
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while not self.take(reservation, stage, size, False):
                        await self._released.wait()
                    return True
            return False
        finally:
            self._waiters -= waiter

    def release(self, reservation: "Reservation") -> None:
        size = sum(sizes.pop(reservation, 0) for sizes in self._stages.values())
        self._held -= Counter({reservation.holder: size})
        self._free += size
        self._released.set()
        self._released.clear()

    async def turn(self, size: int) -> None:
        """Waits until the task may process `size` bytes. Its turn lasts until its next `await`.

        Turns come one at a time, with a pause after each in which small calls can finish.
        """
        if size <= SMALL_BYTES:
            return
        lock, loop = self._turns[size > _HUGE_BYTES], asyncio.get_running_loop()
        await lock.acquire()
        began, was_collecting = monotonic(), gc.isenabled()
        # Decoded JSON has no cycles, and looking for them would take most of the time.
        gc.disable()

        def rest() -> None:
            if was_collecting:
                gc.enable()
            loop.call_later(min((monotonic() - began) / 4, _MAX_REST_SECONDS), lock.release)

        loop.call_soon(rest)


class Reservation(Struct, eq=False):
    """What one request or one call holds of the budget, until it is released."""

    budget: BufferBudget
    holder: str
    is_used: bool = False
    is_released: bool = False
    children: "Sequence[Reservation]" = ()

    async def hold(self, stage: Stage, size: int, seconds: float | None = None) -> None:
        """Reserves memory for a message that has reached `size` bytes, or raises `overloaded`.

        The size counts twice, as the message is copied when it is joined, decoded or encoded.
        """
        budget = self.budget
        if size <= SMALL_BYTES or budget.take(self, stage, 2 * size, False):
            return
        if not await budget.wait(self, stage, 2 * size, seconds or WAIT_SECONDS):
            raise _overloaded()

    def hold_reply(self, size: int, *, force: bool) -> None:
        """Counts a reply, or raises `overloaded` without waiting: it is already in memory."""
        if not self.budget.take(self, "reply", size, force):
            raise _overloaded()

    def for_answer(self, size: int) -> "Reservation | None":
        """Returns a reservation that counts an inner call's answer, or `None` if it needs none.

        The answer is already in memory, so it is never refused. Release the new reservation once
        the answer is read, or else it is released with this one.
        """
        if size <= SMALL_BYTES or self.is_released:
            return None
        child = Reservation(self.budget, self.holder)
        self.budget.take(child, "answer", 2 * size, True)
        self.children = [child, *(each for each in self.children if not each.is_released)]
        return child

    def release(self) -> None:
        self.is_released = True  # A write that outlives its call must not hold bytes for good.
        if self.is_used:
            self.budget.release(self)
        for child in self.children:
            child.release()


def _overloaded() -> Problem:
    return Problem(
        "overloaded",
        "The server is holding too many large requests and answers, so nothing was changed. "
        "Retry in 2 seconds, with fewer large calls at once.",
        retryable=True,
        retryAfter=2,
    )


def declared_length(headers: Mapping[str, str]) -> int:
    """A message's `Content-Length`, or 0 if it has no valid one."""
    length = headers.get("content-length", "")
    return int(length[:19]) if length.isdecimal() else 0
