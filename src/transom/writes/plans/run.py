"""One run of a plan: its script gets the preview's reads, and may make only the plan's writes.

The writes are the steps of an ordinary job, which sends each once and resumes after a crash.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from msgspec import Raw
from msgspec.structs import replace

from transom.answers.recorded import redact_recorded
from transom.model import Call, InnerAnswer, Invoke, Job, Json, JsonObject, Result
from transom.model.tool import DryRun
from transom.model.values import decode_json
from transom.naming import some_of
from transom.problems import Problem
from transom.store import StoreUnavailable
from transom.writes.job_run import Authorize
from transom.writes.journal import ANSWERED, Journal, JournalEntry, StepNamer
from transom.writes.plans.checks import RecordChecks, plan_stale, unplanned_write
from transom.writes.plans.marks import Marks, call_digest
from transom.writes.plans.records import Plan, PlannedWrite

_PATIENCE_SECONDS = 1
_MOST_NAMED = 10


class PlanRun:
    """Stands between a plan's script and its job."""

    def __init__(
        self,
        call: Call,
        plan: Plan,
        writes: Sequence[PlannedWrite],
        journal: Journal,
        send: Invoke,
        authorize: Authorize,
    ) -> None:
        """`call` is the job's, and `journal` the preview's. `send` makes a call outside the job."""
        assert call.job
        self._call, self._job = call, call.job
        self._writes, self._journal = writes, journal
        # A dry run's calls are held to no `operations`, so an unplanned write is seen as one.
        dry_run = replace(call, invoke=send, dry_run=DryRun())
        self._authorize = partial(authorize, dry_run)
        self._expected = _ExpectedWrites(writes, Marks(plan.id))
        self._checks = RecordChecks(writes, call.job, dry_run)
        call.job.before_write = self._checks.before_write
        self._order = _AnswerOrder(call.job)
        self._reads: dict[str, JournalEntry] = {}
        self._namer = StepNamer()
        self._made: set[int] = set()

    async def run(self) -> Result:
        self._reads = {entry.step: entry for entry in await self._journal.load()}
        try:
            result = await self._call.tool.run(replace(self._call, invoke=self._invoke))
        finally:
            self._checks.cancel()
        if left := [str(n) for n in range(1, len(self._writes) + 1) if n not in self._made]:
            stale = plan_stale(
                f"The script ended without {len(left):,} of the plan's {len(self._writes):,} "
                f"changes: {some_of(left, _MOST_NAMED)}."
            )
            raise stale.extended(**{name: result.data[name] for name in ("result", "output")})
        return result

    async def _invoke(
        self, parent: Call, step: int, name: str, arguments: JsonObject
    ) -> InnerAnswer:
        if entry := self._reads.get(self._namer.next(name, arguments)):
            return await self._replay(entry, arguments)
        if number := self._expected.take(name, arguments):
            return await self._write(number, step, name, arguments)
        with suppress(Problem):  # The job refuses such a call too, and records that.
            if self._authorize(name, arguments)[0].effect != "read":
                raise self._stop(unplanned_write())
        # The preview may have dropped a page that it read ahead, and a failure may call for a read.
        return await self._call.invoke(self._call, step, name, arguments)

    async def _replay(self, entry: JournalEntry, arguments: JsonObject) -> InnerAnswer:
        self._order.note_asked(entry.number)
        try:
            outcome = await self._journal.outcome_of(entry)
            tool, _ = self._authorize(entry.tool, arguments)
            if tool.output.redact:
                outcome = await redact_recorded(outcome, tool, self._call.reservation.budget)
        except StoreUnavailable as failure:
            raise self._stop(failure) from None
        except Problem as refusal:
            if entry.code in ANSWERED:  # The caller's scopes or toolset now forbid this read.
                refusal.retryable = True
                raise self._stop(refusal) from None
        await self._order.take_turn(entry.number)
        if isinstance(outcome, Problem):
            raise outcome
        return InnerAnswer(outcome)

    async def _write(self, number: int, step: int, name: str, arguments: JsonObject) -> InnerAnswer:
        write = self._writes[number - 1]
        arguments = write.in_its_workspace(arguments)
        self._order.note_asked(write.turn)
        self._checks.note_step(step, write)
        self._made.add(number)
        try:
            answer = await self._call.invoke(self._call, step, name, arguments)
        except Problem:
            self._order.abandon()
            raise
        self._expected.note_answer(number, answer.result.data)
        await self._order.take_turn(write.turn)
        return answer

    def _stop(self, failure: Exception) -> BaseException:
        self._job.stop(failure)
        return asyncio.CancelledError()


class _ExpectedWrites:
    """The writes that the script has yet to make. One with marks is due once its ids are known."""

    def __init__(self, writes: Sequence[PlannedWrite], marks: Marks) -> None:
        self._writes, self._marks = writes, marks
        self._due: dict[str, deque[int]] = defaultdict(deque)
        self._awaited: dict[int, set[int]] = {}
        self._users: dict[int, list[int]] = defaultdict(list)
        self._answers: dict[int, Json] = {}
        for number, write in enumerate(writes, 1):
            if sources := marks.sources(write.arguments):
                self._awaited[number] = sources
                for source in sources:
                    self._users[source].append(number)
            else:
                self._due[call_digest(write.name, write.arguments)].append(number)

    def take(self, name: str, arguments: JsonObject) -> int | None:
        """The number of the change that this call makes, which no later call can then make."""
        due = self._due.get(call_digest(name, arguments))
        if self._answers and not due:
            due = self._due.get(call_digest(name, arguments, ids_as_text=True))
        return due.popleft() if due else None

    def note_answer(self, number: int, data: Raw) -> None:
        if number not in self._users:
            return
        with suppress(ValueError, RecursionError):
            self._answers[number] = decode_json(bytes(data))
        for user in self._users.pop(number):
            self._awaited[user].discard(number)
            if not self._awaited[user]:
                write = self._writes[user - 1]
                with suppress(LookupError):
                    arguments = self._marks.filled(write.arguments, self._answers)
                    self._due[call_digest(write.name, arguments, ids_as_text=True)].append(user)


class _AnswerOrder:
    """Hands the script its answers in the preview's order, on which its writes may depend.

    Once a write fails, the script may take another way, so the order is given up.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._next = 0
        self._asked: set[int] = set()
        self._is_kept = True
        self._moved = asyncio.Event()

    def note_asked(self, turn: int) -> None:
        self._asked.add(turn)

    async def take_turn(self, turn: int) -> None:
        while self._is_kept and turn > (awaited := self._next):
            try:
                await asyncio.wait_for(self._moved.wait(), _PATIENCE_SECONDS)
            except TimeoutError:
                is_coming = awaited in self._asked and not self._job.is_replaying
                if awaited == self._next and not is_coming:
                    self.abandon()
        self._next = turn + 1
        self._wake()

    def abandon(self) -> None:
        self._is_kept = False
        self._wake()

    def _wake(self) -> None:
        self._moved.set()
        self._moved = asyncio.Event()
