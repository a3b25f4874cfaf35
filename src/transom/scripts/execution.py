"""One run of one script: the host's side of its calls, its output and its limits."""

import asyncio
import re
import weakref
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any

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
from transom.model import Call, EncodedResult, InnerAnswer, Json, JsonObject, RateLimit, json_size
from transom.model.values import encode_json, has_long_number
from transom.paging.ahead import PageCall
from transom.paging.reader import ListRequest, NotAList
from transom.problems import Problem, ends_run, for_parent, is_temporary, script_limit
from transom.scripts.errors import error_text, problem_for, script_failed
from transom.scripts.lists import PageToSend, ScriptLists
from transom.scripts.sandbox import lower_priority
from transom.scripts.script import Script
from transom.scripts.values import ValueTooLarge, to_json

CALLS_AT_ONCE = 8

_RESULT_BYTES = 4 * 1024 * 1024
_KEPT_OUTPUT = 32_000
_OUTPUT_IN_PROBLEM = 2000
_MAX_OUTPUT = 4_000_000
_PROGRESS_SECONDS = 0.25
_WRONG_FOR_TEXT = re.compile(r"from change \d+ #|(Type|Value)Error: .*\bstr\b")


@dataclass(frozen=True, slots=True)
class _ScriptCall:
    """A call that the script has made, and waits for."""

    future_id: int
    name: str
    arguments: JsonObject
    form: str
    """What the script wants: one answer's `data`, or that in `full` with its pagination and meta;
    or a whole list's `items`, or a `partial` list, from which items may be missing."""
    keeps: bool
    """Whether the script keeps the items. False for `items` with `each`."""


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
        self._running: dict[asyncio.Task[Any], int | PageCall] = {}
        """The calls in flight, each with the script's future or the list's page that awaits it."""
        self._answered: asyncio.Queue[asyncio.Task[Any]] = asyncio.Queue()
        self._output = ""
        self._requested = self._started = self._finished = self._printed = 0
        self._argument_bytes = 0
        self._progress_due = 0.0
        self._last_failure: Problem | None = None
        self._new_failures: list[Problem] = []
        """The problems that the script or its lists have received since the last new call."""
        self._failed: Counter[str] = Counter()
        self._refusal: Problem | None = None
        self._lists = ScriptLists(
            self._inner_calls, call.job, limits, lambda: limits.script_calls - self._requested
        )

    @property
    def note(self) -> str | None:
        """The warnings in the answers to the script's calls."""
        return self._inner_calls.note

    @property
    def rate_limit(self) -> RateLimit | None:
        left = self._inner_calls.rate_limit
        return msgspec.convert(left, RateLimit) if left else None

    async def run(self, session: AsyncMontySession) -> JsonObject:
        """Runs the script, and returns the answer's `data`.

        Raises `script_failed`, `script_limit` or `job_paused`.
        """
        try:
            result = await self._run_within_limits(session)
        except Problem as problem:
            more: JsonObject = {"output": self._shown(_OUTPUT_IN_PROBLEM), "calls": self._started}
            more |= {"note": self.note} if self.note else {}
            raise problem.extended(**more) from None
        finally:
            for task in self._running:
                task.cancel()
        data = {"result": result, "output": self._shown(), "calls": self._started}
        return data | {"failed": dict(self._failed)} if self._failed else data

    def _shown(self, longest: int | None = None) -> str:
        """What the script printed, with a count of the characters that are left out."""
        output = self._output[:longest]
        left_out = self._printed - len(output)
        return output + (f"\n[{left_out:,} more characters]" if left_out else "")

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
            problem = problem_for(error, self._script.line_of(error), self._limits)
            if problem.code == "script_failed":
                await self._note_missing(session, problem)
            raise self._with_cause(problem) from None

    async def _note_missing(self, session: AsyncMontySession, failure: Problem | None) -> None:
        """Tells a preview if its script has needed more of an answer than a held write gives."""
        if not (dry_run := self._call.dry_run):
            return
        use = None
        with suppress(MontyRuntimeError):  # The script may have rebound the name.
            use = await session.feed_run("_transom_missing[:1], bool(_transom_marked)")
        match use:
            case [(int(change), str(field))], _:
                dry_run.note_missing(change, field[:80])
            case _, has_mark if failure and _is_misuse(failure, has_mark):
                dry_run.note_failure(failure)

    async def _evaluate(self, session: AsyncMontySession) -> Json:
        self._script = await Script.parse(self._call.arguments["code"])
        await self._script.set_up(session, is_preview=bool(self._call.dry_run))
        lower_priority(session)
        # The garbage collector cannot see what `state` holds, and a traceback can hold `state`.
        # A strong reference would make a cycle that keeps this call, and its server, for good.
        on_print = partial(Execution._print, weakref.proxy(self))
        state = await session.feed_start(self._script.code, print_callback=on_print)
        while not isinstance(state, MontyComplete):
            state = await self._resume(state)
        result = state.output
        await self._note_missing(session, None)
        # A call that is never awaited is never sent, which must not pass for success.
        unawaited = await session.feed_run("_unawaited[:1]")
        if unawaited:
            match unawaited:
                case [str(name)]:
                    what = f"A call of {name[:128]}"
                case _:
                    what = "A call"
            raise script_failed(f"{what} was never awaited, so it did not run. Put await before it")
        if self._queued:
            raise script_failed(
                f"The script ended before {len(self._queued)} of its calls were sent. Await "
                "every task. To go on after an error, catch only the code that you expect, inside "
                "each function that you gather, and report what failed"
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
        if not state.is_os_function and state.function_name == "_next_batch":
            self._lists.wait(state.call_id)
            return await state.resume({"future": ...})
        if state.function_name in ("time.sleep", "asyncio.sleep"):
            job, dry_run = self._call.job, self._call.dry_run
            # A pause between writes spares the API, which gets none in a replay or a preview.
            if not ((job and job.is_replaying) or (dry_run and dry_run.has_held)):
                await asyncio.sleep(state.args[0])
            return await state.resume({"return_value": None})
        # With no mount, handler or lookup, Monty refuses every file, variable and unknown name.
        return await state.resume_auto()

    def _count_call(self) -> None:
        while self._call.job and self._new_failures:
            self._call.job.note_failure_seen(self._new_failures.pop())
        self._requested += 1
        if self._requested > self._limits.script_calls:
            raise script_limit(
                "script_calls",
                f"The script made more than {self._limits.script_calls:,} calls. Ask for larger "
                "pages, use a filter, or split the work.",
            )

    def _enqueue(self, state: AsyncFunctionSnapshot) -> ExternalResult:
        self._count_call()
        try:
            given = _as_json(state.args, self._limits.request_bytes, "arguments")
            name, arguments, form, keeps = msgspec.convert(
                given, tuple[str, JsonObject | None, str, bool]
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
        self._queued.append(_ScriptCall(state.call_id, name, arguments or {}, form, keeps))
        return {"future": ...}

    async def _next_answer(self) -> dict[int, ExternalSettledResult]:
        while True:
            ready = self._lists.next_batch()
            self._start_calls()
            if ready := ready or await self._next_outcome():
                return {ready[0]: self._settled(ready[1])}

    def _start_calls(self) -> None:
        while self._queued and len(self._running) < CALLS_AT_ONCE:
            call = self._queued.popleft()
            if call.form in ("data", "full"):
                self._start(call, call.future_id)
            else:
                request = ListRequest(call.name, call.arguments, call.form == "partial", call.keeps)
                page = self._lists.open(call.future_id, request)
                self._start(page, page.call)
        for page in self._lists.calls(CALLS_AT_ONCE - len(self._running)):
            self._count_call()
            self._start(page, page.call)

    def _start(self, call: _ScriptCall | PageToSend, waiter: int | PageCall) -> None:
        task = asyncio.create_task(self._send(call))
        task.add_done_callback(self._answered.put_nowait)
        self._running[task] = waiter
        self._started += 1

    async def _next_outcome(self) -> tuple[int, bytes | Problem] | None:
        """Waits for any call to end, and returns the id of the script's future with its answer.

        For a page of a list it returns `None`: the list takes the page, and hands it over in order.
        """
        if self._answered.empty():
            self._is_waiting.set()
        task = await self._answered.get()
        self._finished += 1
        if monotonic() >= self._progress_due:
            self._progress_due = monotonic() + _PROGRESS_SECONDS
            message = f"{self._finished} calls answered"
            await self._call.request_context.progress(self._finished, None, message)
        if self._call.job and isinstance(task.result(), Problem):
            self._new_failures.append(task.result())
        if isinstance(waiter := self._running.pop(task), int):
            return waiter, task.result()
        waiter.outcome = task.result()
        return None

    def _settled(self, outcome: bytes | Problem | NotAList) -> ExternalSettledResult:
        if isinstance(outcome, NotAList):
            return {"exception": TypeError(f"{outcome.name} does not answer a list: use call(…)")}
        if isinstance(outcome, Problem):
            self._last_failure = outcome
            self._failed[outcome.code] += 1
            return {"exception": RuntimeError(error_text(outcome))}
        return {"return_value": (outcome, has_long_number(outcome))}

    async def _invoke(
        self, parent: Call, step: int, name: str, arguments: JsonObject
    ) -> InnerAnswer:
        """Makes an inner call. A failure such as a rate limit or an outage ends a read script.

        In a job that failure is raised like any other, since a job pauses by itself.
        """
        try:
            return await self._call.invoke(self._call, step, name, arguments)
        except Problem as problem:
            if self._call.job or not ends_run(problem):
                raise
            self._refusal = self._refusal or _refused(name, problem)
            self._end_now()
            raise asyncio.CancelledError from None

    async def _send(self, call: _ScriptCall | PageToSend) -> bytes | EncodedResult | Problem:
        inner, name, arguments = self._inner_calls, call.name, call.arguments
        try:
            if isinstance(call, PageToSend):
                return await inner.fetch(name, arguments)
            if call.form == "data":
                return bytes(await inner.data(name, arguments, whole=True))
            page = await inner.page(name, arguments)
            return encode_json(
                {"data": page.data, "pagination": page.pagination, "meta": page.meta}
            )
        except Problem as problem:
            return problem
        finally:
            self._is_waiting.clear()

    def _print(self, stream: str, text: str) -> None:
        self._output += text[: _KEPT_OUTPUT - len(self._output)]
        self._printed += len(text)
        if self._printed > _MAX_OUTPUT:
            self._end_now()

    def _end_now(self) -> None:
        """Ends the script through its deadline, since it could catch an exception and go on."""
        if not self._deadline.expired():
            self._deadline.reschedule(0)

    def _interrupted(self, problem: Problem) -> Problem:
        """The problem for a timeout or a crash of the sandbox. A job can resume after either."""
        if self._call.job is None:
            return problem
        problem.retryable = True
        return self._call.job.interrupted(problem)

    def _with_cause(self, problem: Problem) -> Problem:
        """`problem`, with the `retryAfter` of the failed call that ended the script, if any."""
        cause = self._last_failure
        if cause and "retryAfter" in cause.extra and cause.detail in problem.detail:
            return problem.extended(retryAfter=cause.extra["retryAfter"])
        return problem


def _is_misuse(failure: Problem, has_mark: bool) -> bool:
    """Whether a script may have taken a held answer for a real dict, or a mark for a number."""
    return "_HeldAnswer" in failure.detail or bool(
        has_mark and _WRONG_FOR_TEXT.search(failure.detail)
    )


def _refused(name: str, problem: Problem) -> Problem:
    refusal = for_parent(problem)
    if is_temporary(problem):
        refusal.detail = (
            f"The script was stopped, as {name} was refused for longer than it has time to wait: "
            f"{problem.detail.removesuffix('.')}. Run it again then, with fewer calls if you can: "
            "items(…) reads many records with each."
        )
    return refusal


def _as_json(value: object, max_bytes: int, what: str) -> Json:
    try:
        return to_json(value, max_bytes, keeps_decimals=what == "arguments")
    except ValueTooLarge as error:
        advice = "Return a summary" if what == "result" else "Send smaller batches"
        raise script_limit(what, f"The script's {what} had {error}. {advice}.") from None
