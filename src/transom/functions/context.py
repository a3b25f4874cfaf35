"""`Context`: how a running function reaches the client and the server's other tools."""

import asyncio
import hashlib
import threading
from collections.abc import AsyncIterator, Coroutine, Mapping
from contextlib import aclosing
from typing import Any, Literal, TypeVar, get_args, overload

import msgspec

from transom.functions.hints import Mismatch
from transom.functions.inner_calls import InnerCalls, as_values
from transom.functions.questions import Question
from transom.functions.returns import as_json, encode
from transom.model import Call, Caller, Json, JsonObject, RequestContext, Result
from transom.problems import Problem

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")

Level = Literal["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]


class Context:
    """A function's access to the client and to other tools, for one request.

    Any parameter with this type hint gets one.
    """

    def __init__(
        self, caller: Caller, request_context: RequestContext, call: Call | None = None
    ) -> None:
        self.caller = caller
        self._request_context = request_context
        self._call = call
        self._inner_calls = InnerCalls(call) if call else None
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._questions_asked = 0

    @property
    def request_id(self) -> str:
        """The id under which the server logs this request."""
        return self._request_context.request_id

    @property
    def state(self) -> Mapping[str, Any]:
        """What the lifespan of the host app yielded, such as a pool of connections."""
        return self._request_context.state

    @property
    def cursor(self) -> str | None:
        """The `next_cursor` of the `Page` before this one. The client cannot forge it."""
        return self._call.page_token if self._call else None

    @property
    def if_match(self) -> str | None:
        """The ETag that the agent expects the record to have, from the argument `ifMatch`."""
        return self._call.if_match if self._call else None

    @property
    def idempotency_key(self) -> str | None:
        """For a write, an idempotency key to pass to another service. It differs by caller."""
        return self._call.upstream_key if self._call else None

    async def progress(
        self, done: float, total: float | None = None, message: str | None = None
    ) -> None:
        """Reports progress, if the client asked for it. `done` must rise each time."""
        await self._request_context.progress(done, total, message)

    async def log(self, message: object, level: Level = "info", logger: str | None = None) -> None:
        """Sends text or data to the client's log, not to the server's."""
        if level not in get_args(Level):
            raise ValueError(f"the level must be one of {', '.join(get_args(Level))}")
        await self._request_context.log(level, as_json(message), logger)

    async def call(self, tool: str, arguments: Mapping[str, Any] | None = None, /) -> Json:
        """Calls another tool as the same caller, and returns its data or raises its `Problem`."""
        data = await self._inner().data(tool, as_json(arguments or {}), whole=False)
        return as_values(tool, data)

    async def items(
        self, tool: str, arguments: Mapping[str, Any] | None = None, /, *, partial: bool = False
    ) -> AsyncIterator[Json]:
        """Yields each item of a tool's list, across pages.

        Later pages are fetched ahead. Raises `paging_incomplete` if items may be missing, unless
        `partial` is set.
        """
        batches = self._inner().items(tool, as_json(arguments or {}), partial)
        async with aclosing(batches):
            async for batch in batches:
                for item in as_values(tool, batch):
                    yield item

    def wait(self, step: Coroutine[Any, Any, A]) -> A:
        """Awaits `step` from a plain `def`, as in `context.wait(context.progress(1))`."""
        if threading.get_ident() == self._loop_thread:
            step.close()
            raise RuntimeError("Context.wait is for a plain def. In an async def, use await.")
        return asyncio.run_coroutine_threadsafe(step, self._loop).result()

    def can_ask(self, kind: type[Question[Any]]) -> bool:
        """Returns True if the client can answer this kind: `Form`, `Sample` or `Roots`."""
        return self._request_context.can_ask(kind.method.partition("/")[0])

    def ask(self, question: Question[A], /) -> A:
        """Asks the client a question, and returns its answer.

        Until there is an answer, this ends the request, and the function later runs again from its
        start. So ask before changing anything. A refusal raises the `Problem` `declined`.
        """
        answer: A = self.ask_together(question)[0]
        return answer

    @overload
    def ask_together(self, a: Question[A], b: Question[B], /) -> tuple[A, B]: ...
    @overload
    def ask_together(self, a: Question[A], b: Question[B], c: Question[C], /) -> tuple[A, B, C]: ...
    @overload
    def ask_together(self, *questions: Question[Any]) -> tuple[Any, ...]: ...
    def ask_together(self, *questions: Question[Any]) -> tuple[Any, ...]:
        """As `ask`, with all the questions in one round trip."""
        keyed = {question.key or self._next_key(question): question for question in questions}
        if len(keyed) < len(questions):
            raise ValueError("two questions have the same key")
        requests = {key: question.request for key, question in keyed.items()}
        responses = self._request_context.ask(requests) if requests else {}
        return tuple(_read(key, question, responses[key]) for key, question in keyed.items())

    def _next_key(self, question: Question[Any]) -> str:
        # With the wording in the key, a yes to "Delete 3 files?" is no yes to "Delete 40 files?".
        self._questions_asked += 1
        return (
            f"q{self._questions_asked}-{hashlib.sha256(encode(question.request)).hexdigest()[:16]}"
        )

    def _inner(self) -> InnerCalls:
        if self._inner_calls is None:
            raise RuntimeError("Only a tool can call another tool.")
        return self._inner_calls


def with_notes(result: Result, context: Context) -> Result:
    """Returns `result` with the notes of its inner calls, such as that a list is incomplete."""
    return context._inner().noted(result)


def _read(key: str, question: Question[A], response: JsonObject) -> A:
    try:
        return question.read(response)
    except Mismatch as mismatch:
        fault = "; ".join(f"{pointer} {detail}".strip() for pointer, detail in mismatch.args)
    except msgspec.ValidationError as error:
        fault = str(error)
    detail = f"The answer to the question {key} does not fit it ({fault}). Call again."
    raise Problem("invalid_request", detail, retryable=True)
