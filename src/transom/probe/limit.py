"""Counts the probe's calls, and stops the probe at `--calls` or at the API's rate limit."""

from collections.abc import Awaitable, Callable

from transom.model import InnerResult, JsonObject, RequestContext
from transom.problems import Problem

Reader = Callable[[str, JsonObject, RequestContext], Awaitable[InnerResult]]
"""Calls a tool through the normal pipeline. Raises a `Problem` if the call fails."""


class ProbeStopped(Exception):
    """The probe may not or cannot go on. The message says why."""

    def __init__(self, reason: str, *, is_setup: bool = False) -> None:
        super().__init__(reason)
        self.is_setup = is_setup


class CallLimit(RequestContext):
    """The context of every call of a probe. It forbids writes, and counts what is sent."""

    request_id = "probe"
    read_only = True

    def __init__(self, most: int) -> None:
        self.most = most
        self.used = 0
        self.requests = 0
        """The number of requests that the latest call sent to the API."""
        self._has_succeeded = False
        self._stop: ProbeStopped | None = None

    async def call(self, read: Reader, name: str, arguments: JsonObject) -> InnerResult:
        self.requests = 0
        try:
            self._count()
            result = await read(name, arguments, self)
            self._has_succeeded = True
            return result
        except Problem as problem:
            if problem.status == 429 or (problem.status == 403 and "retryAfter" in problem.extra):
                reason = f"{name} met a rate limit ({problem.status}). Run it again later."
                self._stop = self._stop or ProbeStopped(reason, is_setup=not self._has_succeeded)
            raise
        finally:
            if self._stop:  # The probe stops even if a Python tool caught the problem.
                raise self._stop

    def before_request(self) -> None:
        """Counts a request against the limit, except a call's first, which `call` has counted."""
        self.requests += 1
        if self.requests > 1:
            self._count()

    def _count(self) -> None:
        if self.used == self.most:
            self._stop = ProbeStopped(f"It reached its limit of {self.most} calls (--calls).")
            raise Problem("rate_limited", str(self._stop))
        self.used += 1
