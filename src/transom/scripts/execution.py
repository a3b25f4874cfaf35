"""One run of one script: the host's side of its calls, its output and its limits."""

import asyncio
import weakref
from collections import Counter, deque
from dataclasses import dataclass
from functools import partial
from textwrap import dedent
from time import monotonic

import msgspec
from msgspec.structs import replace
from pydantic_monty import (
    AsyncFunctionSnapshot,
    AsyncFutureSnapshot,
    AsyncMontySession,
    AsyncSnapshot,
    ExternalResult,
    ExternalSettledResult,
    MontyComplete,
    MontyCrashedError,
    MontyRuntimeError,
    MontySyntaxError,
)

from transom.config import Limits
from transom.functions.inner_calls import InnerCalls
from transom.model import Call, InnerAnswer, Json, JsonObject, RateLimit, json_size
from transom.model.values import encode_json, has_long_number
from transom.paging.reader import ListReader, NotAList
from transom.problems import Problem, ends_run, for_parent, is_passing, script_limit
from transom.scripts.errors import error_text, problem_for, script_failed
from transom.scripts.prelude import PRELUDE
from transom.scripts.sandbox import lower_priority
from transom.scripts.values import ValueTooLarge, to_json

CALLS_AT_ONCE = 8

_RESULT_BYTES = 4 * 1024 * 1024
_KEPT_OUTPUT = 32_000
_OUTPUT_IN_PROBLEM = 2000
_MAX_OUTPUT = 4_000_000
_PROGRESS_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class _ScriptCall:
    """A call that the script has made, and waits for."""

    future_id: int
    name: str
    arguments: JsonObject
    form: str
    """What the script wants of the answer: `data`, `full`, `items` or `partial`."""
    reader: int | None
    """For a later page of `items`, the number of its list."""


class Execution:
    """Drives the sandbox, which stops whenever the script makes a call or waits for one.

    The script gets one answer at each wait, in the order in which they came. A resumed job gets
    them in that same order, and so makes the same calls.
    """

    def __init__(self, call: Call, limits: Limits) -> None:
        self._call = call
        self._limits = limits
        self._is_waiting = asyncio.Event()
        """Set while the script can do nothing until it gets an answer."""
        self._inner_calls = InnerCalls(replace(call, invoke=self._invoke), self._is_waiting)
        self._queued: deque[_ScriptCall] = deque()
        self._running: dict[asyncio.Task[ExternalSettledResult | Problem], int] = {}
        self._answered: asyncio.Queue[asyncio.Task[ExternalSettledResult | Problem]]
        self._answered = asyncio.Queue()
        self._output = ""
        self._requested = self._started = self._finished = self._printed = 0
        self._argument_bytes = 0
        self._progress_due = 0.0
        self._last_failure: Problem | None = None
        self._failed: Counter[str] = Counter()
        self._refusal: Problem | None = None
        self._readers: dict[int, ListReader] = {}
        """The lists that `items` is in the middle of."""

    @property
    def note(self) -> str | None:
        """What the script's answers warned of."""
        return self._inner_calls.note

    @property
    def rate_limit(self) -> RateLimit | None:
        left = self._inner_calls.rate_limit
        return msgspec.convert(left, RateLimit) if left else None

    async def run(self, session: AsyncMontySession) -> JsonObject:
        """The answer's `data`. Raises `script_failed`, `script_limit` or `job_paused`."""
        try:
            result = await self._run_within_limits(session)
        except Problem as problem:
            more: JsonObject = {"output": self._output[:_OUTPUT_IN_PROBLEM], "calls": self._started}
            more |= {"note": self.note} if self.note else {}
            raise problem.extended(**more) from None
        finally:
            for task in self._running:
                task.cancel()
        left_out = self._printed - len(self._output)
        output = self._output + (f"\n[{left_out:,} more characters]" if left_out else "")
        data = {"result": result, "output": output, "calls": self._started}
        return data | {"failed": dict(self._failed)} if self._failed else data

    async def _run_within_limits(self, session: AsyncMontySession) -> Json:
        seconds = self._limits.script_seconds
        try:
            async with asyncio.timeout(seconds) as self._deadline:
                return await self._evaluate(session)
        except TimeoutError:
            if self._refusal:
                raise self._refusal from None
            if self._printed > _MAX_OUTPUT:
                detail = f"The script printed more than {_MAX_OUTPUT:,} characters. Print less."
                raise script_limit("output", detail) from None
            detail = f"The script ran for more than {seconds:g} seconds. Do less in one script."
            raise self._interrupted(script_limit("script_seconds", detail)) from None
        except MontyCrashedError:
            problem = script_failed("The sandbox ended unexpectedly. Run the script again.")
            raise self._interrupted(problem) from None
        except (MontyRuntimeError, MontySyntaxError) as error:
            raise self._with_cause(problem_for(error, self._limits)) from None

    async def _evaluate(self, session: AsyncMontySession) -> Json:
        await session.feed_run(PRELUDE)
        lower_priority(session)
        code = self._call.arguments["code"].removeprefix("\ufeff")
        if code.lstrip("\r\n")[:1].isspace():  # Only then: it also edits blank lines in strings.
            code = dedent(code)
        # The garbage collector cannot see what `state` holds, and a traceback can hold `state`.
        # A strong reference would make a cycle that keeps this call, and its server, for good.
        on_print = partial(Execution._print, weakref.proxy(self))
        state = await session.feed_start(code, print_callback=on_print)
        while not isinstance(state, MontyComplete):
            state = await self._resume(state)
        result = state.output
        # A call that is never awaited is never sent, which must not pass for success.
        unawaited = await session.feed_run("_unawaited[:1]")
        if unawaited or _is_awaitable(result):
            match unawaited:
                case [str(name)]:
                    what = f"A call of {name[:128]}"
                case _:
                    what = "A call" if unawaited else "The last expression"
            raise script_failed(f"{what} was never awaited, so it did not run. Put await before it")
        if self._queued:
            raise script_failed(
                f"The script ended before {len(self._queued)} of its calls were sent. Await "
                "every task, and catch errors inside each function that you gather"
            )
        try:
            return _as_json(result, _RESULT_BYTES, "result")
        except TypeError as error:
            raise script_failed(f"The result is not JSON: {error}") from None

    async def _resume(self, state: AsyncSnapshot) -> AsyncSnapshot:
        if isinstance(state, AsyncFutureSnapshot):
            return await state.resume(await self._next_answer())
        if not isinstance(state, AsyncFunctionSnapshot):
            return await state.resume_auto()  # type: ignore[union-attr]
        if not state.is_os_function and state.function_name == "_request":
            return await state.resume(self._enqueue(state))
        if state.function_name in ("time.sleep", "asyncio.sleep"):
            if not (self._call.job and self._call.job.is_replaying):
                await asyncio.sleep(state.args[0])
            return await state.resume({"return_value": None})
        # With no mount, handler or lookup, Monty refuses every file, variable and unknown name.
        return await state.resume_auto()

    def _enqueue(self, state: AsyncFunctionSnapshot) -> ExternalResult:
        self._requested += 1
        if self._requested > self._limits.script_calls:
            raise script_limit(
                "script_calls",
                f"The script made more than {self._limits.script_calls:,} calls. Ask for larger "
                "pages, use a filter, or split the work.",
            )
        try:
            given = _as_json(state.args, self._limits.request_bytes, "arguments")
            name, arguments, form, reader = msgspec.convert(
                given, tuple[str, JsonObject | None, str, int | None]
            )
        except (TypeError, msgspec.ValidationError) as error:
            cause = error if isinstance(error, TypeError) else "give a name and a dict"
            return {"exception": TypeError(f"call and items take JSON arguments: {cause}")}
        except ValueError as error:  # Monty refuses keys that would take long to hash.
            return {"exception": error}
        self._argument_bytes += json_size(arguments)
        if self._argument_bytes > self._limits.script_bytes:
            detail = "The arguments of the script's calls are too large in all. Split the work."
            raise script_limit("script_bytes", detail)
        self._queued.append(_ScriptCall(state.call_id, name, arguments or {}, form, reader))
        return {"future": ...}

    async def _next_answer(self) -> dict[int, ExternalSettledResult]:
        while self._queued and len(self._running) < CALLS_AT_ONCE:
            script_call = self._queued.popleft()
            task = asyncio.create_task(self._send(script_call))
            task.add_done_callback(self._answered.put_nowait)
            self._running[task] = script_call.future_id
            self._started += 1
        if self._answered.empty():
            self._is_waiting.set()
        task = await self._answered.get()
        self._finished += 1
        if monotonic() >= self._progress_due:
            self._progress_due = monotonic() + _PROGRESS_SECONDS
            message = f"{self._finished} calls answered"
            await self._call.request_context.progress(self._finished, None, message)
        if isinstance(answer := task.result(), Problem):
            self._last_failure = answer
            self._failed[answer.code] += 1
            answer = {"exception": RuntimeError(error_text(answer))}
        return {self._running.pop(task): answer}

    async def _invoke(
        self, parent: Call, step: int, name: str, arguments: JsonObject
    ) -> InnerAnswer:
        """A refusal that cannot be waited out ends a read script. A job pauses by itself."""
        try:
            return await self._call.invoke(self._call, step, name, arguments)
        except Problem as problem:
            if self._call.job or not ends_run(problem):
                raise
            self._refusal = self._refusal or _refused(name, problem)
            self._end_now()
            raise asyncio.CancelledError from None

    async def _send(self, script_call: _ScriptCall) -> ExternalSettledResult | Problem:
        try:
            value = await self._answer(script_call)
        except Problem as problem:
            return problem
        except NotAList:
            name = script_call.name
            return {"exception": TypeError(f"{name} does not answer a list: use call(…)")}
        finally:
            self._is_waiting.clear()
        encoded = encode_json(value)
        return {"return_value": (encoded.decode(), has_long_number(encoded))}

    async def _answer(self, script_call: _ScriptCall) -> Json:
        inner, name, arguments = self._inner_calls, script_call.name, script_call.arguments
        if script_call.form == "data":
            return await inner.data(name, arguments, whole=True)
        if script_call.form == "full":
            result = await inner.page(name, arguments)
            return {"data": result.data, "pagination": result.pagination, "meta": result.meta}
        is_partial, number = (
            script_call.form == "partial",
            script_call.reader or script_call.future_id + 1,
        )
        reader = self._readers.pop(number, None)
        reader = reader or inner.reader(name, arguments, partial=is_partial, can_replace=True)
        batch = await reader.next()
        if not reader.is_done:
            self._readers[number] = reader
        return batch.items, batch.replaces, None if reader.is_done else number

    def _print(self, stream: str, text: str) -> None:
        self._output += text[: _KEPT_OUTPUT - len(self._output)]
        self._printed += len(text)
        if self._printed > _MAX_OUTPUT:
            self._end_now()

    def _end_now(self) -> None:
        """An exception could be caught, and would not stop a loop that makes no call."""
        if not self._deadline.expired():
            self._deadline.reschedule(0)

    def _interrupted(self, problem: Problem) -> Problem:
        """A job can go on after what is no fault of its code."""
        if self._call.job is None:
            return problem
        problem.retryable = True
        return self._call.job.interrupted(problem)

    def _with_cause(self, problem: Problem) -> Problem:
        """If a failed call ended the script, the agent is told how long that call said to wait."""
        cause = self._last_failure
        if cause and "retryAfter" in cause.extra and cause.detail in problem.detail:
            return problem.extended(retryAfter=cause.extra["retryAfter"])
        return problem


def _refused(name: str, problem: Problem) -> Problem:
    refusal = for_parent(problem)
    if is_passing(problem):
        refusal.detail = (
            f"The script was stopped, as {name} was refused for longer than it has time to wait: "
            f"{problem.detail.removesuffix('.')}. Run it again then, with fewer calls if you can: "
            "items(…) reads many records with each."
        )
    return refusal


def _is_awaitable(result: object) -> bool:
    """Whether it is a coroutine, a `gather` or a list of them, which Monty gives as their repr."""
    first = result[0] if isinstance(result, list) and result else result
    return isinstance(first, str) and first.startswith(("<coroutine object ", "<gather("))


def _as_json(value: object, max_bytes: int, what: str) -> Json:
    try:
        return to_json(value, max_bytes, keeps_decimals=what == "arguments")
    except ValueTooLarge as error:
        advice = "Return a summary" if what == "result" else "Send smaller batches"
        raise script_limit(what, f"The script's {what} had {error}. {advice}.") from None
