"""Resumable jobs: a tool runs again on its recorded answers, and goes on where they end.

A step is one inner call. A write is entered in the journal before it is sent, under a key of its
own, and every answer is entered before the tool sees it. A resume hands the answers over in that
same order, and sends nothing new until the tool has asked for every step that was entered.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from secrets import token_urlsafe
from typing import Any

import msgspec

from transom.model import Call, InnerResult, InputRequired, Job, JsonObject, Result, Tool, json_size
from transom.model.digests import digest
from transom.problems import Problem, outcome_unknown, script_limit
from transom.store import Blobs, Keyring, QuotaExceeded, Store, StoreUnavailable
from transom.store.records import Records
from transom.writes.background import BackgroundTasks
from transom.writes.journal import ANSWERED, Journal, JournalEntry, JournalFull
from transom.writes.records import Claim, JobInfo, WriteRecords

RunTool = Callable[[Call], Awaitable[Result]]
Authorize = Callable[[Call, str, JsonObject], Tool]
"""The tool that a parent's call would run. Raises the problem if it may not."""

_TEMPORARY = frozenset({"rate_limited", "overloaded", "store_unavailable", "job_paused"})
# How long a replay waits for its next step, if the tool has made other calls in its place, or not.
_REORDER_SECONDS = 1
_STALL_SECONDS = 60
# Reads under way have spent rate. If a pause dropped them, each run could end as the last did.
_READ_GRACE_SECONDS = 10
_QUOTA_RETRY_SECONDS = 60
_LISTED_WRITES_BYTES = 600


@dataclass(slots=True)
class _Step:
    id: str
    number: int
    name: str
    arguments: JsonObject
    answer: "asyncio.Future[InnerResult]"

    def deliver(self, outcome: InnerResult | BaseException) -> None:
        if self.answer.done():
            return
        if isinstance(outcome, BaseException):
            self.answer.set_exception(outcome)
        else:
            self.answer.set_result(outcome)


def new_job(records: WriteRecords) -> JobInfo:
    now = records.now()
    return JobInfo(token_urlsafe(12), now, now + records.seconds)


class Jobs:
    """Runs resumable tools, each under the claim on its key."""

    def __init__(self, store: Store, keyring: Keyring, blobs: Blobs, authorize: Authorize) -> None:
        self._store = store
        self._entries = Records(store, "job-steps", JournalEntry, keyring)
        self._blobs = blobs
        self._authorize = authorize

    def journal(self, call: Call, job: JobInfo) -> Journal:
        return Journal(self._store, self._entries, self._blobs, call.caller.id, job)

    async def run(self, call: Call, claim: Claim, run_tool: RunTool) -> Result:
        """Raises the tool's problem, `job_paused` or `job_diverged`, each with `writes`."""
        assert claim.job is not None
        if claim.job.expires < self._store.now():
            raise outcome_unknown("This job's record has expired, so it cannot go on.")
        journal = self.journal(call, claim.job)
        return await _JobRun(call, claim.job, claim, journal, self._authorize).run(run_tool)


class _JobRun(Job):
    """One run of a job on this worker, from its start until it ends or pauses."""

    def __init__(
        self,
        call: Call,
        info: JobInfo,
        claim: Claim,
        journal: Journal,
        authorize: Authorize,
    ) -> None:
        self.id, self.started = info.id, info.started
        self.resumes = claim.resumes
        self._call = msgspec.structs.replace(call, invoke=self._invoke, job=self)
        self._claim = claim
        self._journal = journal
        self._send = call.invoke
        self._authorize = authorize
        self._equal_calls: Counter[str] = Counter()
        self._waiting: dict[str, _Step] = {}
        self._requested: set[str] = set()
        self._step_ids: dict[int, str] = {}
        self._answered: set[str] = set()
        self._writes: dict[str, tuple[str, str]] = {}
        """Each write's tool and outcome, which is empty while it has no answer."""
        self._tasks = BackgroundTasks()
        self._reads: set[asyncio.Task[object]] = set()
        self._step_requested = asyncio.Event()
        self._replayed = asyncio.Event()
        self._stopped: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        self._tool_ended = self._progressed = False

    async def run(self, run_tool: RunTool) -> Result:
        try:
            entries = await self._journal.load() if self._claim.resumes else []
        except StoreUnavailable as failure:
            raise self._for_failure(failure) from None
        for entry in entries:
            self._note(entry, entry.code)
        self._start(self._replay(entries))
        tool = asyncio.ensure_future(run_tool(self._call))
        try:
            ends: list[asyncio.Future[Any]] = [tool, self._stopped]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if not self._stopped.done():
                await self._after_tool(tool.exception())
            if self._stopped.done():
                raise self._stopped.result()
            return tool.result()
        except Problem as problem:
            await self._tasks.finish()
            if problem.code == "job_paused" and self._answered:
                self._claim.keeps_key = True  # Even with no write yet, or it would start over.
            unanswered = "pending" if problem.retryable else "outcome_unknown"
            listed = problem.extended(writes=self._list_writes(unanswered))
            done = (*ANSWERED, "partial_failure")
            has_written = any(code in done for _, code in self._writes.values())
            # A failed step may say "Nothing was sent", which holds for that step alone.
            if not problem.retryable and has_written:
                listed.detail += " The job's earlier writes stay done: do not repeat them."
            raise listed from None
        finally:
            self._stop(self._paused("The server is stopping."))
            tool.cancel()
            tool.add_done_callback(lambda done: done.cancelled() or done.exception())

    @property
    def is_replaying(self) -> bool:
        return not self._replayed.is_set()

    def step_key(self, step: int) -> str:
        # No client can send a key with a line break, so none can collide with this.
        return f"{self.id}\n{self._step_ids[step]}"

    def authorize(self, name: str) -> Tool:
        return self._authorize(self._call, name, {})

    def interrupted(self, problem: Problem) -> Problem:
        return (
            self._paused(problem.detail.partition(". ")[0] + ".") if self._progressed else problem
        )

    async def finish(self) -> list[JsonObject]:
        self._tool_ended = True
        self._step_requested.set()
        await self._tasks.finish()
        return self._list_writes("outcome_unknown")

    async def _after_tool(self, error: BaseException | None) -> None:
        if isinstance(error, Problem) and error.retryable:
            self._stop(error)
        elif error is None or isinstance(error, Problem):
            await self.finish()

    async def _invoke(
        self, parent: Call, step: int, name: str, arguments: JsonObject
    ) -> InnerResult:
        if self._stopped.done():
            raise asyncio.CancelledError
        call = digest(name, arguments)
        self._equal_calls[call] += 1
        step_id = self._step_ids[step] = f"{call} {self._equal_calls[call]}"
        answer = asyncio.get_running_loop().create_future()
        new = self._waiting[step_id] = _Step(step_id, step, name, arguments, answer)
        self._requested.add(step_id)
        self._step_requested.set()
        if step_id not in self._answered:
            self._start(self._perform(new))
        try:
            result: InnerResult = await answer
        finally:
            del self._waiting[step_id]
        return result

    async def _replay(self, entries: list[JournalEntry]) -> None:
        for entry in entries:
            await self._wait_for_request(entry)
            if self._stopped.done():
                return
            if entry.is_write:
                self._call.request_context.has_written = True
            # The caller may have lost a scope, or come by another toolset.
            if entry.is_write or entry.code in ANSWERED:
                self._authorize(self._call, entry.tool, {})
            if entry.code and (step := self._waiting.get(entry.step)):
                step.deliver(await self._journal.outcome_of(entry))
                await asyncio.sleep(0)
        self._replayed.set()

    async def _wait_for_request(self, entry: JournalEntry) -> None:
        """Waits until the tool makes the call of `entry`, or stops the job as diverged."""
        while entry.step not in self._requested and not self._stopped.done():
            self._step_requested.clear()
            is_overdue = len(self._requested) >= entry.number
            seconds = 0 if self._tool_ended else _REORDER_SECONDS if is_overdue else _STALL_SECONDS
            try:
                await asyncio.wait_for(self._step_requested.wait(), seconds)
            except TimeoutError:
                self._stop(_diverged(entry))

    async def _perform(self, step: _Step) -> None:
        await self._replayed.wait()
        tool, entry = None, JournalEntry(step.id, step.number, step.name, is_write=False)
        with suppress(Problem):  # Sending raises it again, and logs it.
            tool = self._authorize(self._call, step.name, step.arguments)
            entry = JournalEntry(step.id, step.number, tool.name, tool.effect != "read")
        if entry.is_write and step.id not in self._writes and not self._stopped.done():
            self._claim.keeps_key = True
            await self._journal.append(entry, None)
            self._note(entry, "")
            self._progressed = True
        if self._stopped.done():
            return None
        outcome: InnerResult | Problem
        try:
            outcome = await self._send_step(step, entry.is_write)
        except Problem as problem:
            if _pauses(problem, tool):
                self._claim.keeps_key |= problem.code == "operation_pending"
                cause = f"{entry.tool} answered {problem.code}."
                pause = self._paused(cause, problem.extra.get("retryAfter", 1))
                return self._stop(pause, _READ_GRACE_SECONDS)
            outcome = problem
        except InputRequired as questions:
            return step.deliver(questions)
        await self._journal.append(entry, outcome)
        self._note(entry, outcome.code if isinstance(outcome, Problem) else outcome.outcome)
        self._progressed = True
        if not self._stopped.done():
            step.deliver(outcome)
        return None

    async def _send_step(self, step: _Step, is_write: bool) -> InnerResult:
        """A read is given up when the job stops. A write is always waited for."""
        sending = asyncio.ensure_future(
            self._send(self._call, step.number, step.name, step.arguments)
        )
        if not is_write:
            self._reads.add(sending)
            sending.add_done_callback(self._reads.discard)
        return await sending

    def _note(self, entry: JournalEntry, code: str) -> None:
        if code:
            self._answered.add(entry.step)
        if entry.is_write:
            self._writes[entry.step] = entry.tool, code

    def _start(self, work: Awaitable[None]) -> None:
        async def stop_on_failure() -> None:
            try:
                await work
            except Exception as failure:
                self._stop(self._for_failure(failure))

        self._tasks.start(stop_on_failure())

    def _stop(self, failure: Exception, read_seconds: float = 0) -> None:
        """Ends this run. No step starts from here on, and the tool gets no more answers."""
        if not self._stopped.done():
            self._stopped.set_result(failure)
            self._step_requested.set()
            self._replayed.set()
            for read in self._reads:
                read.get_loop().call_later(read_seconds, read.cancel)
            for step in self._waiting.values():
                step.answer.cancel()

    def _for_failure(self, failure: Exception) -> Exception:
        match failure:
            case StoreUnavailable():
                return self._paused("The server cannot record its steps just now.", 5)
            case QuotaExceeded():
                return self._paused(str(failure), _QUOTA_RETRY_SECONDS)
            case JournalFull():
                return script_limit(
                    "stored_bytes",
                    "The job's recorded answers are more than one caller may store. Read less, "
                    "with selectFields or a filter.",
                )
            case Problem():
                refusal = failure.extended()
                refusal.retryable = True
                return refusal
        return failure

    def _paused(self, cause: str, seconds: float = 1) -> Problem:
        return Problem(
            "job_paused",
            f"{cause} The job is paused, not failed. After retryAfter seconds, repeat this call "
            "exactly, with this idempotencyKey: it goes on, and repeats no write.",
            retryable=True,
            retryAfter=seconds,
        )

    def _list_writes(self, unanswered: str) -> list[JsonObject]:
        """One for each write or, if that would be long, one for each kind, with its `count`."""
        writes = [(tool, code or unanswered) for tool, code in self._writes.values()]
        listed: list[JsonObject] = [{"operation": tool, "outcome": code} for tool, code in writes]
        if json_size(listed) <= _LISTED_WRITES_BYTES:
            return listed
        kinds = Counter(writes).items()
        return [{"operation": tool, "outcome": code, "count": n} for (tool, code), n in kinds]


def _pauses(problem: Problem, tool: Tool | None) -> bool:
    """Whether the step can end otherwise later. A function that failed halfway never will."""
    is_read = tool is None or tool.effect == "read"
    if problem.code == "operation_pending":
        # With no handle, a resume could only start the work again.
        return "handle" in problem.extra and (is_read or bool(tool and tool.poller))
    if problem.code == "idempotency_in_progress":
        return "idempotentReplay" not in problem.extra
    return problem.code in _TEMPORARY and (is_read or problem.retryable)


def _diverged(entry: JournalEntry) -> Problem:
    return Problem(
        "job_diverged",
        f"The job was resumed, but did not make the same calls: its step {entry.number} was "
        f"{entry.tool}, with other arguments or not at all this time. Nothing new was sent. "
        "Read the current state, then do what is left with a new idempotencyKey.",
    )
