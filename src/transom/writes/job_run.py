"""One run of a job: its tool runs on the recorded answers, and goes on where they end.

A step is one inner call. A write is entered in the journal before it is sent, under a key of its
own, and every answer is entered before the tool sees it. A resume hands the answers over in that
same order, and sends nothing new until the tool has asked for every step that was entered.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from transom.answers.recorded import redact_recorded
from transom.config.placeholders import WORKSPACE
from transom.model import (
    Call,
    Caller,
    InnerAnswer,
    InputRequired,
    Job,
    JsonObject,
    RequestContext,
    Result,
    RunTool,
    Tool,
)
from transom.problems import Problem, ends_run, script_limit
from transom.store import QuotaExceeded, StoreUnavailable
from transom.workspaces import check_workspaces, choose_workspace
from transom.writes.background import BackgroundTasks
from transom.writes.journal import ANSWERED, Journal, JournalEntry, StepNamer, code_of
from transom.writes.records import Claim, ClaimLost
from transom.writes.repeats import is_repeat
from transom.writes.room import JobTooLarge
from transom.writes.tally import WriteTally

Authorize = Callable[[Call, str, JsonObject], tuple[Tool, JsonObject]]
"""The tool that a parent's call would run, and its arguments. Raises the problem if it may not."""
ReportBug = Callable[[Caller, RequestContext], Problem]
"""Logs the exception that is being handled, and gives the problem `internal`."""

# How long a replay waits for its next step, if the tool has made other calls in its place, or not.
# The waits are counted in ticks, so that time in which the worker was frozen does not count.
_TICK_SECONDS = 0.1
_REORDER_TICKS = 20
_STALL_TICKS = 600
# A pause waits for reads in flight, which have used up rate limit. If it dropped them, each run
# could stop at the same step.
_READ_GRACE_SECONDS = 10
QUOTA_RETRY_SECONDS = 60
_READ_LESS = "Read less, with selectFields or a filter."


@dataclass(slots=True)
class _Step:
    """One inner call of a job, with the future on which its tool awaits the answer."""

    id: str
    number: int
    name: str
    arguments: JsonObject
    answer: "asyncio.Future[InnerAnswer]"

    def deliver(self, outcome: InnerAnswer | BaseException) -> None:
        if self.answer.done():
            return
        if isinstance(outcome, BaseException):
            self.answer.set_exception(outcome)
        else:
            self.answer.set_result(outcome)


class JobRun(Job):
    """One run of a job on this worker, from its start until it ends or pauses."""

    def __init__(
        self,
        call: Call,
        claim: Claim,
        journal: Journal,
        authorize: Authorize,
        report_bug: ReportBug,
    ) -> None:
        assert claim.job is not None
        self.id, self.started = claim.job.id, claim.job.started
        self.resumes = claim.resumes
        self.most_bytes = journal.most_bytes
        self._call = replace(call, invoke=self._invoke, job=self)
        self._claim = claim
        self._journal = journal
        self._send = call.invoke
        self._authorize = authorize
        self._report_bug = report_bug
        self._namer = StepNamer()
        self._waiting: dict[str, _Step] = {}
        self._requested: set[str] = set()
        self._step_ids: dict[int, str] = {}
        self._answered: set[str] = set()
        self._writes = WriteTally()
        self._link_notes: set[str] = set()
        self._outages: dict[int, Problem] = {}
        """The API's outages that the tool has not reacted to, by their index in the journal."""
        self._seen_outages: list[int] = []
        self._tasks = BackgroundTasks()
        self._reads: set[asyncio.Task[object]] = set()
        self._step_requested = asyncio.Event()
        self._replayed = asyncio.Event()
        self._stopped: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        self._tool: asyncio.Future[Result] | None = None
        self._tool_ended = self._progressed = self._is_cancelled = False
        self._cancel_callbacks: list[Callable[[], None]] = []

    async def run(self, run_tool: RunTool) -> Result:
        try:
            entries = await self._journal.load() if self.resumes else []
        except StoreUnavailable as failure:
            raise paused_for(failure) from None
        for entry in entries:
            self._note(entry, entry.code)
        try:
            return await self._run_tool(run_tool, entries)
        except Exception as failure:
            problem = await self._problem_for(failure)
        finally:
            self.stop(paused("The server is stopping."))
        raise self._with_writes(problem)

    def stop(self, failure: Exception, read_seconds: float = 0) -> None:
        """Ends this run with `failure`. No more steps start, and the tool gets no more answers.

        Reads in flight are cancelled after `read_seconds`.
        """
        if not self._stopped.done():
            self._stopped.set_result(failure)
            self._step_requested.set()
            self._replayed.set()
            for read in self._reads:
                read.get_loop().call_later(read_seconds, read.cancel)
            # The tool is cancelled with its steps, or it would take their end for a bug of its own.
            if self._tool:
                self._tool.cancel()
            for step in self._waiting.values():
                step.answer.cancel()

    def cancel(self) -> None:
        """Ends the job for good, with any job that one of its steps is running."""
        self._is_cancelled = True
        self.stop(Problem("job_cancelled", "The job was cancelled, and will send nothing more."))
        while self._cancel_callbacks:
            self._cancel_callbacks.pop()()

    def on_cancel(self, callback: Callable[[], None]) -> None:
        self._cancel_callbacks.append(callback)
        if self._is_cancelled:
            self.cancel()

    @property
    def is_replaying(self) -> bool:
        return not self._replayed.is_set()

    def step_key(self, step: int) -> str:
        return key_of_step(self.id, self._step_ids[step])

    def may_have_sent(self, step: int) -> bool:
        return self._writes.is_entered(self._step_ids[step])

    def note_failure_seen(self, problem: Problem) -> None:
        self._seen_outages += self._outages_behind(problem)

    def authorize(self, name: str) -> Tool:
        tool, _ = self._authorize(self._call, name, {})
        return tool

    async def confirm(self) -> None:
        try:
            await self._claim.confirm()
        except (ClaimLost, StoreUnavailable) as failure:
            self.stop(failure)
            raise paused_for(failure) from None

    def interrupted(self, problem: Problem) -> Problem:
        return paused(problem.detail.partition(". ")[0] + ".") if self._progressed else problem

    async def finish(self) -> list[JsonObject]:
        self._tool_ended = True
        self._step_requested.set()
        await self._tasks.finish()
        return self._writes.listed(can_go_on=False)

    async def _run_tool(self, run_tool: RunTool, entries: list[JournalEntry]) -> Result:
        if self._stopped.done():
            raise self._stopped.result()
        self._start(self._replay(entries))
        tool = self._tool = asyncio.ensure_future(run_tool(self._call))
        try:
            ends: list[asyncio.Future[Any]] = [tool, self._stopped]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            error = None if self._stopped.done() else tool.exception()
            if isinstance(error, Problem) and error.retryable:
                self.stop(error)
            if not isinstance(error, InputRequired):
                await self.finish()
            if self._stopped.done():
                raise self._stopped.result()
            return tool.result().with_note(" ".join(sorted(self._link_notes)))
        finally:
            tool.cancel()
            tool.add_done_callback(lambda done: done.cancelled() or done.exception())

    async def _invoke(
        self, parent: Call, step: int, name: str, arguments: JsonObject
    ) -> InnerAnswer:
        if self._stopped.done():
            raise asyncio.CancelledError
        step_id = self._step_ids[step] = self._namer.next(name, arguments)
        answer: asyncio.Future[InnerAnswer] = asyncio.get_running_loop().create_future()
        new = self._waiting[step_id] = _Step(step_id, step, name, arguments, answer)
        while self._seen_outages:
            self._outages.pop(self._seen_outages.pop(), None)
        self._requested.add(step_id)
        self._step_requested.set()
        if step_id not in self._answered:
            self._start(self._perform(new))
        try:
            return await answer
        finally:
            del self._waiting[step_id]

    async def _replay(self, entries: list[JournalEntry]) -> None:
        if used := {entry.workspace for entry in entries if entry.workspace}:
            await check_workspaces(self._call.caller, used)
        for index, entry in enumerate(entries):
            await self._wait_for_request(entry)
            if self._stopped.done():
                return
            if entry.is_write:
                self._call.request_context.has_written = True
            tool = self._tool_of(entry)
            if entry.code and (step := self._waiting.get(entry.step)):
                outcome = await self._journal.outcome_of(entry)
                if not isinstance(outcome, Problem):
                    await self._renew_links(step, entry, outcome.data)
                if tool and tool.output.redact:
                    outcome = await redact_recorded(outcome, tool, self._call.reservation.budget)
                self._deliver(
                    step,
                    entry,
                    index,
                    outcome if isinstance(outcome, Problem) else InnerAnswer(outcome),
                )
                await asyncio.sleep(0)
        self._replayed.set()

    async def _renew_links(self, step: _Step, entry: JournalEntry, data: Raw) -> None:
        async def fetch_again() -> Raw:
            result, reservation = await self._send_step(step, is_write=False)
            if reservation:
                reservation.release()
            self._progressed = True
            return result.data

        files = self._call.files
        if files and (
            note := await files.renew_links(data, None if entry.is_write else fetch_again)
        ):
            self._link_notes.add(note)

    def _tool_of(self, entry: JournalEntry) -> Tool | None:
        """The tool of a recorded step. Raises if the caller's scopes or toolset now forbid it."""
        try:
            return self.authorize(entry.tool)
        except Problem as problem:
            if not (entry.is_write or entry.code in ANSWERED):
                return None
            problem.retryable = True
            raise

    async def _wait_for_request(self, entry: JournalEntry) -> None:
        """Waits until the tool makes the call of `entry`, or stops the job as diverged."""
        ticks = 0
        while entry.step not in self._requested and not self._stopped.done():
            is_overdue = len(self._requested) >= entry.number
            if self._tool_ended or ticks >= (_REORDER_TICKS if is_overdue else _STALL_TICKS):
                self.stop(_diverged(entry))
            else:
                self._step_requested.clear()
                try:
                    await asyncio.wait_for(self._step_requested.wait(), _TICK_SECONDS)
                    ticks = 0
                except TimeoutError:
                    ticks += 1

    async def _perform(self, step: _Step) -> None:
        await self._replayed.wait()
        tool, entry = None, JournalEntry(step.id, step.number, step.name, is_write=False)
        try:
            tool, arguments = self._authorize(self._call, step.name, step.arguments)
            entry = JournalEntry(step.id, step.number, tool.name, tool.effect != "read")
            if tool.guards.workspace:
                entry = replace(entry, workspace=await self._pin_workspace(step, tool, arguments))
        except Problem as problem:  # Sending raises any other again, and logs it.
            if ends_run(problem):
                return self._pause_after(problem, entry.tool, step)
        is_new = entry.is_write and not self._writes.is_entered(step.id)
        if is_new and self.before_write and not self._stopped.done():
            await self.before_write(step.number)
        if self._stopped.done():
            return None
        if is_new:
            self._claim.keeps_key = True
            await self._journal.append(self._claim, entry)
            self._note(entry, "")
            self._progressed = True
            if self._stopped.done():
                return await self._withdraw(entry)
        answer: InnerAnswer | Problem
        try:
            answer = await self._send_step(step, entry.is_write)
        except Problem as problem:
            if _pauses(problem, tool):
                self._pause_after(problem, entry.tool, step)
                return await self._withdraw(entry) if is_new and _is_unsent(problem, tool) else None
            answer = problem
        except InputRequired as questions:
            return step.deliver(questions)
        outcome = answer if isinstance(answer, Problem) else answer.result
        # The write has happened, even if the journal refuses its answer.
        self._writes.note(entry, code_of(outcome))
        try:
            index = await self._journal.append(self._claim, entry, outcome)
            self._answered.add(step.id)
            self._progressed = True
            self._deliver(step, entry, index, answer)
        finally:
            is_dropped = step.answer.cancelled() or not step.answer.done()
            if is_dropped and isinstance(answer, InnerAnswer) and answer.reservation:
                answer.reservation.release()
        return None

    async def _pin_workspace(self, step: _Step, tool: Tool, arguments: JsonObject) -> str:
        """Chooses a step's workspace, so that it is sent to the one that its entry names."""
        workspace = await choose_workspace(tool, self._call.caller, arguments, self._call)
        if workspace and WORKSPACE not in arguments:
            step.arguments = step.arguments | {WORKSPACE: workspace}
        return workspace

    async def _send_step(self, step: _Step, is_write: bool) -> InnerAnswer:
        """Sends one step. A read is cancelled when the job stops, and a write never is."""
        sending = asyncio.ensure_future(
            self._send(self._call, step.number, step.name, step.arguments)
        )
        if not is_write:
            self._reads.add(sending)
            sending.add_done_callback(self._reads.discard)
        return await sending

    def _deliver(
        self, step: _Step, entry: JournalEntry, index: int, answer: InnerAnswer | Problem
    ) -> None:
        is_unchanged = isinstance(answer, Problem) and (answer.retryable or not entry.is_write)
        if isinstance(answer, Problem) and is_unchanged and _is_outage(answer):
            self._outages[index] = answer
        step.deliver(answer)

    def _outages_behind(self, problem: Problem) -> list[int]:
        return [index for index, outage in self._outages.items() if outage.detail in problem.detail]

    def _pause_after(self, problem: Problem, tool_name: str, step: _Step) -> None:
        if is_repeat(problem):
            return self.stop(problem.extended(repeated=step.arguments))
        if problem.code == "access_revoked":
            problem.retryable = True
            return self.stop(problem)
        self._claim.keeps_key |= problem.code == "operation_pending"
        cause = f"{tool_name} answered {problem.code}."
        return self.stop(paused(cause, problem.extra.get("retryAfter", 1)), _READ_GRACE_SECONDS)

    async def _withdraw(self, entry: JournalEntry) -> None:
        """Marks as unsent a write that this run has entered and has certainly not sent."""
        unsent = replace(entry, is_unsent=True)
        self._note(unsent, "")
        await self._journal.append(self._claim, unsent)

    def _note(self, entry: JournalEntry, code: str) -> None:
        if code:
            self._answered.add(entry.step)
        if entry.workspace:
            self._call.request_context.workspaces |= {entry.workspace}
        self._writes.note(entry, code)

    def _start(self, work: Awaitable[None]) -> None:
        async def stop_on_failure() -> None:
            try:
                await work
            except Exception as failure:
                self.stop(failure)

        self._tasks.start(stop_on_failure())

    async def _problem_for(self, failure: Exception) -> Problem:
        try:
            match failure:
                case Problem() if failure.retryable:
                    # Even with no write yet, the key must find the job, or it would start over.
                    self._claim.keeps_key |= failure.code == "job_paused" and bool(self._answered)
                    return failure
                case Problem():
                    return await self._resumable_after_outage(failure)
                case QuotaExceeded():
                    return await self._without_room(failure)
        except StoreUnavailable as outage:
            failure = outage
        match failure:
            case StoreUnavailable() | ClaimLost():
                self._claim.keeps_key |= bool(self._answered)
                return paused_for(failure)
            case JobTooLarge():
                detail = "The job's recorded answers are more than one caller may store."
                return script_limit("stored_bytes", f"{detail} {_READ_LESS}")
        return self._report_bug(self._call.caller, self._call.request_context)

    async def _resumable_after_outage(self, problem: Problem) -> Problem:
        """Makes `problem` retryable if the API's outage caused it, so its steps are sent again."""
        if not self._outages_behind(problem):
            return problem
        for index in self._outages:
            await self._journal.forget_answer(index)
        problem = problem.extended()
        problem.retryable = True
        problem.detail += " To go on from that step, repeat this call with this idempotencyKey."
        return problem

    async def _without_room(self, failure: QuotaExceeded) -> Problem:
        if self._writes.is_empty:  # The job can start over, so it frees its room meanwhile.
            self._claim.keeps_key = False
        elif not await self._journal.wait_for_room():
            detail = "Paused jobs hold all the room for recorded answers, so this one has ended."
            return script_limit("stored_bytes", f"{detail} Let the others finish. {_READ_LESS}")
        advice = "Let other paused jobs finish, or end them with cancelJob."
        return paused(f"{failure} {advice}", QUOTA_RETRY_SECONDS)

    def _with_writes(self, problem: Problem) -> Problem:
        can_go_on = problem.retryable and not is_repeat(problem)
        listed = problem.extended(writes=self._writes.listed(can_go_on=can_go_on))
        # A failed step may say "Nothing was sent", which holds for that step alone.
        if problem.code != "job_paused" and self._writes.has_written:
            listed.detail += " The job's earlier writes stay done: a new job must leave them out."
        return listed


def key_of_step(job_id: str, step_id: str) -> str:
    # No client can send a key with a line break, so none can collide with this.
    return f"{job_id}\n{step_id}"


def _pauses(problem: Problem, tool: Tool | None) -> bool:
    """Whether a step's problem pauses the job, since a later try may succeed.

    A function that failed halfway is never tried again.
    """
    is_read = tool is None or tool.effect == "read"
    if problem.code == "operation_pending":
        # With no handle, a resume could only start the work again.
        return "handle" in problem.extra and (is_read or bool(tool and tool.polling.poller))
    if problem.code == "idempotency_in_progress":
        return "idempotentReplay" not in problem.extra
    is_passing = ends_run(problem) or problem.code == "job_paused" or is_repeat(problem)
    return is_passing and (is_read or problem.retryable)


def _is_unsent(problem: Problem, tool: Tool | None) -> bool:
    """Whether the problem that paused a write shows that none of the write has left."""
    return is_repeat(problem) or bool(tool and not tool.retries.resumable and ends_run(problem))


def _is_outage(problem: Problem) -> bool:
    codes = ("upstream_error", "upstream_unreachable", "upstream_timeout")
    return problem.code in codes and problem.status >= 500


def paused(cause: str, seconds: float = 1) -> Problem:
    return Problem(
        "job_paused",
        f"{cause} The job is paused, not failed. After retryAfter seconds, repeat this call "
        "exactly, with this idempotencyKey: it goes on, and repeats no write.",
        retryable=True,
        retryAfter=seconds,
    )


def paused_for(failure: StoreUnavailable | ClaimLost) -> Problem:
    if isinstance(failure, ClaimLost):
        return paused("This server stalled, and another has taken the job over.")
    return paused("The server cannot record its steps just now.", 5)


def _diverged(entry: JournalEntry) -> Problem:
    return Problem(
        "job_diverged",
        f"The job was resumed, but did not make the same calls: its step {entry.number} was "
        f"{entry.tool}, with other arguments or not at all this time. Nothing new was sent. "
        "Read the current state, then do what is left with a new idempotencyKey.",
    )
