"""Retries the calls of a script or a job after a temporary refusal, such as a rate limit."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from math import inf
from time import monotonic
from typing import TypeVar

from transom.model import Call, Tool
from transom.problems import Problem, is_temporary

T = TypeVar("T")

_FIRST_DELAY = 0.5
_LONGEST_DELAY = 8
# Calls that were refused together should not come back together.
_JITTER_SECONDS = 0.1


def deadline_of(tool: Tool, parent: Call | None, script_seconds: float) -> float:
    """Returns the monotonic time until which a call that begins now may retry temporary refusals.

    It is 0 outside a script or a job. `script_seconds` is the default time limit of either.
    """
    if parent and parent.deadline:
        return min(parent.deadline, monotonic() + (tool.guards.timeout or inf))
    if tool.guards.calls_as_agent or tool.retries.resumable:
        return monotonic() + (tool.guards.timeout or script_seconds)
    return 0


async def with_retries(
    send: Callable[[], Awaitable[T]], may_repeat: Callable[[Problem], bool], deadline: float
) -> T:
    """Calls `send`, and retries with backoff after a temporary refusal.

    The refusal is raised if `may_repeat` returns False, or the wait would pass `deadline`.
    """
    backoff = _FIRST_DELAY
    while True:
        try:
            return await send()
        except Problem as problem:
            if not (deadline and is_temporary(problem) and may_repeat(problem)):
                raise
            delay = float(problem.extra.get("retryAfter") or backoff)
            delay += random.uniform(0, _JITTER_SECONDS)
            if monotonic() + delay > deadline:
                raise
        await asyncio.sleep(delay)
        backoff = min(2 * backoff, _LONGEST_DELAY)
