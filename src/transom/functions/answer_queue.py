"""Hands a tool the answers of its inner calls one at a time, within the memory budget."""

import asyncio

from transom.buffers import SMALL_BYTES
from transom.model import Call, EncodedResult, JsonObject
from transom.problems import Problem


class AnswerQueue:
    """Makes inner calls, and returns their answers in arrival order, as a resumed job needs."""

    def __init__(self, parent: Call, is_wanted: asyncio.Event | None) -> None:
        """With `is_wanted`, a large answer is held until that event shows that the script waits.

        Meanwhile it still counts against the memory budget.
        """
        self._parent = parent
        self._is_wanted = is_wanted
        self._in_order = asyncio.Lock()

    async def call(self, step: int, name: str, arguments: JsonObject) -> EncodedResult:
        """Makes one inner call, and returns its answer or raises its `Problem`.

        A large answer first waits its turn to be processed, so it may be decoded at once.
        """
        try:
            result, reservation = await self._parent.invoke(self._parent, step, name, arguments)
        except Problem as problem:
            async with self._in_order:
                # A script sees the failure later, so for a script `Execution` tells the job.
                if self._parent.job and not self._is_wanted:
                    self._parent.job.note_failure_seen(problem)
                raise
        try:
            async with self._in_order:
                if self._is_wanted and len(result.data) > SMALL_BYTES:
                    await self._is_wanted.wait()
                await self._parent.reservation.budget.turn(len(result.data))
                return result
        finally:
            if reservation:
                reservation.release()
