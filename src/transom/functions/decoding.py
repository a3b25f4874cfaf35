"""Turns the answers of a tool's inner calls into values, as late as it can."""

import asyncio

import msgspec
from msgspec.structs import replace

from transom.buffers import SMALL_BYTES
from transom.model import Call, InnerAnswer, InnerResult, Json, JsonObject
from transom.model.values import exact_number, has_long_number
from transom.problems import Problem

_decode = msgspec.json.Decoder().decode
_decode_exactly = msgspec.json.Decoder(float_hook=exact_number).decode


class AnswerDecoder:
    """Decodes one answer at a time, in the order in which they came, which a resume relies on."""

    def __init__(self, parent: Call, is_wanted: asyncio.Event | None) -> None:
        """A large answer stays encoded, and counted, until `is_wanted` is set."""
        self._parent = parent
        self._is_wanted = is_wanted
        self._in_order = asyncio.Lock()

    async def call(self, step: int, name: str, arguments: JsonObject) -> InnerResult:
        try:
            answer = await self._parent.invoke(self._parent, step, name, arguments)
        except Problem:
            async with self._in_order:
                raise
        try:
            async with self._in_order:
                return await self._decoded(name, answer)
        finally:
            if answer.reservation:
                answer.reservation.release()

    async def _decoded(self, name: str, answer: InnerAnswer) -> InnerResult:
        result = answer.result
        if self._is_wanted and len(result.data) > SMALL_BYTES:
            await self._is_wanted.wait()
        await self._parent.reservation.budget.turn(len(result.data))
        try:
            return replace(result, data=_values(result.data, self._parent.tool.calls_as_agent))
        except (ValueError, RecursionError):
            raise Problem(
                "upstream_error",
                f"{name} succeeded, but its answer is nested too deeply, or holds too long a "
                "number, to be read by code. " + ("Do not send it again." * result.is_write),
            ) from None


def _values(data: msgspec.Raw, exactly: bool) -> Json:
    """With `exactly`, a number that a float would change is a `Decimal`. So is `1e400`, always."""
    if exactly and has_long_number(bytes(data)):
        return _decode_exactly(data)
    try:
        return _decode(data)
    except msgspec.ValidationError:
        return _decode_exactly(data)
