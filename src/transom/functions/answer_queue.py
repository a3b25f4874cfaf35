"""Hands a tool the answers of its inner calls one at a time, and counts those that wait."""

import asyncio

from transom.buffers import SMALL_BYTES
from transom.model import Call, EncodedResult, JsonObject
from transom.problems import Problem


class AnswerQueue:
    """Answers leave in the order in which they came, which a resumed job relies on."""

    def __init__(self, parent: Call, is_wanted: asyncio.Event | None) -> None:
        """A large answer counts against `buffered_bytes` until `is_wanted` is set."""
        self._parent = parent
        self._is_wanted = is_wanted
        self._in_order = asyncio.Lock()

    async def call(self, step: int, name: str, arguments: JsonObject) -> EncodedResult:
        """Returns in a turn of the buffers, so its caller may decode the answer at once."""
        try:
            result, reservation = await self._parent.invoke(self._parent, step, name, arguments)
        except Problem as problem:
            async with self._in_order:
                # A script gets its answers later than this, so its `Execution` tells the job.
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
