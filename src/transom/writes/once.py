"""Runs a write, or answers with what happened the first time."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from secrets import token_hex
from time import monotonic

from msgspec import Struct
from msgspec.structs import replace

from transom.answers.client_limits import quoted_bytes
from transom.config import Limits
from transom.model import Call, Caller, InputRequired, Result, RunTool
from transom.model.context import RepeatCheck
from transom.problems import Problem, outcome_unknown
from transom.store import Keyring, Put, Store, StoreUnavailable
from transom.workspaces import check_workspaces, workspaces_behind
from transom.writes.background import StoreChange, succeeds
from transom.writes.duplicates import (
    EarlierWrite,
    RecentWrites,
    changed_nothing,
    fingerprint_of,
    likeness_of,
    possible_duplicate,
    refuses_blind_retries,
)
from transom.writes.jobs import Jobs
from transom.writes.keyless import RETRY_WINDOW_SECONDS, RetryMatcher
from transom.writes.records import (
    Claim,
    JobInfo,
    KeyWatcher,
    WriteRecord,
    WriteRecords,
    record_id,
)
from transom.writes.repeats import RepeatGuard

Approve = Callable[[Call, RunTool], Awaitable[Result]]
"""Runs a call if the person agrees to it, and raises otherwise."""

_WAIT_SECONDS = 5
_LOOK_AGAIN_SECONDS = 0.05
_SENT_BEFORE = "This write was sent before, and its answer was lost. It was not sent again."


class WriteOutcome(Struct, frozen=True):
    """How a write ended, and where that is recorded. `replay` marks a recorded answer."""

    outcome: Result | Problem
    key: str | None
    """The idempotency key, if the caller should be shown it."""
    record_id: str
    replay: bool = False
    workspaces: tuple[str, ...] = ()
    """The workspaces that the caller must still have, to be shown a script's recorded answer."""


class IdempotentWrites:
    """Sends each write at most once for its key, on whichever worker it is called."""

    def __init__(self, store: Store, keyring: Keyring, limits: Limits, jobs: Jobs) -> None:
        self._records = WriteRecords(store, keyring, limits.idempotency_hours * 3600)
        self._retries = RetryMatcher(store, keyring, self._records)
        self._recent = RecentWrites(store, keyring, self._records)
        self._repeats = RepeatGuard(store, keyring, self._records, limits)
        self._limits = limits
        self._jobs = jobs

    async def run_once(
        self, run: RunTool, call: Call, key: str | None, cancel_job: bool, approve: Approve | None
    ) -> WriteOutcome:
        """Runs a write or replays its answer, in a task that the client cannot cancel.

        Only a write that starts goes through `approve`: not a replay, nor a job that resumes.
        """
        if check := call.request_context.repeat_check():
            approve = partial(self._unless_repeated, check, approve)
        write = _Write(
            self._records, self._retries, self._recent, self._jobs, call, key, cancel_job
        )
        call.request_context.on_hang_up(write.abandon)
        try:
            written = await asyncio.shield(self._records.tasks.start(write.answer(run, approve)))
        except asyncio.CancelledError:
            write.abandon()
            raise
        if isinstance(written, InputRequired):
            raise written
        if isinstance(written, EarlierWrite):
            await check_workspaces(call.caller, written.record.workspaces)
            room = quoted_bytes(self._limits, call.request_context)
            raise await possible_duplicate(call, written, room)
        return written

    async def recall(self, recorded_as: str) -> WriteOutcome:
        """The recorded answer of a write, for a caller who asks for the rest of a cut one."""
        return await self._recorded(recorded_as, None)

    async def recall_by_key(self, call: Call, key: str) -> WriteOutcome:
        """The recorded answer of `call`. Unlike `run_once`, this never sends it."""
        fingerprint = fingerprint_of(call, call.arguments)
        return await self._recorded(record_id(call.caller, key), fingerprint)

    async def _unless_repeated(
        self, check: RepeatCheck, approve: Approve | None, call: Call, run: RunTool
    ) -> Result:
        try:
            await self._repeats.admit(call, check)
        except StoreUnavailable:
            raise _store_unavailable() from None
        return await (approve(call, run) if approve else run(call))

    async def _recorded(self, recorded_as: str, fingerprint: str | None) -> WriteOutcome:
        try:
            record = await KeyWatcher(self._records, recorded_as).read()
        except StoreUnavailable:
            raise _store_unavailable() from None
        # Once a record has expired, its key may have been given to another write.
        if not record or record.state != "done" or fingerprint not in (None, record.fingerprint):
            raise Problem(
                "cursor_stale",
                "The answer to that write is no longer kept. Do not send the write again: "
                "read the current state.",
            )
        return WriteOutcome(record.outcome(), None, recorded_as, True, record.workspaces)

    async def amend(self, recorded_as: str, outcome: Result | Problem) -> None:
        """Replaces a recorded answer whose work was pending. A final one never changes."""

        def amended(record: WriteRecord) -> WriteRecord:
            return (record.pending and record.ended(outcome, self._records.now())) or record

        async def change() -> None:
            await self._records.update(recorded_as, amended)

        if recorded_as:
            await self._records.tasks.apply_or_enqueue(change)

    def awaited(self, recorded_as: str) -> AbstractContextManager[None]:
        """A context that renews a write's record while a call waits for its pending work."""
        return self._records.renewing(recorded_as) if recorded_as else nullcontext()

    async def note_cancelled(self, caller: Caller, message_id: str | int) -> None:
        await succeeds(self._retries.record_cancellation(caller, message_id))

    async def finish(self) -> None:
        await self._records.tasks.finish()


class _Write:
    """One call of a write: it finds its key, claims it, runs the tool and records the outcome."""

    def __init__(
        self,
        records: WriteRecords,
        retries: RetryMatcher,
        recent: RecentWrites,
        jobs: Jobs,
        call: Call,
        given_key: str | None,
        cancel_job: bool,
    ) -> None:
        tool = call.tool
        self._records = records
        self._retries = retries
        self._recent = recent
        self._jobs = jobs
        self._call = call
        self._given_key = given_key
        self._cancel_job = cancel_job
        job = call.parent.job if call.parent else None
        self._key = given_key or (job.step_key(call.step) if job else token_hex(12))
        self._fingerprint = fingerprint_of(call, call.arguments)
        # Only a client retries. A tool that makes two equal calls means two writes.
        matches_retries = call.parent is None and (
            not tool.retries.idempotent or tool.retries.dedupe_seconds
        )
        self._slot = retries.slot(call.caller, self._fingerprint) if matches_retries else None
        self._abandoned = self._sent = False

    async def answer(
        self, run: RunTool, approve: Approve | None
    ) -> WriteOutcome | EarlierWrite | InputRequired:
        try:
            if self._slot and not self._given_key:
                claim = await self._claim_without_key(self._slot)
            else:
                claim = await self._claim(*self._as_recent())
        except StoreUnavailable:
            return WriteOutcome(_store_unavailable(), self._given_key, "")
        except Problem as refusal:
            return WriteOutcome(refusal, self._key, "")
        if isinstance(claim, EarlierWrite):
            return claim
        recorded_as = record_id(self._call.caller, self._key)
        if isinstance(claim, WriteRecord):
            if clean_up := self._clean_up(claim.job):  # Its worker may have died at the very end.
                await succeeds(clean_up())
            earlier = claim.outcome() if claim.state == "done" else outcome_unknown(_SENT_BEFORE)
            return WriteOutcome(earlier, self._key, recorded_as, True, claim.workspaces)
        approve = None if claim.resumes or self._cancel_job else approve
        outcome = await self._send(run, approve, claim, recorded_as)
        if isinstance(outcome, InputRequired):
            return outcome
        shown = self._given_key or self._slot or isinstance(outcome, Problem) or outcome.pending
        return WriteOutcome(outcome, self._key if shown else None, recorded_as)

    def abandon(self) -> None:
        """Notes that the client has gone, so that the same call with no key counts as its retry."""
        self._abandoned = True
        if self._sent:
            self._records.tasks.start(self._bind(RETRY_WINDOW_SECONDS))

    @cached_property
    def _likeness(self) -> str:
        return likeness_of(self._call, self._fingerprint)

    def _as_recent(self) -> list[Put]:
        """The records by which an equal call with no key will find this one."""
        if not self._slot:
            return []
        call, key = self._call, self._key
        if not refuses_blind_retries(call.tool):
            return [self._retries.as_latest(self._slot, call, key)]
        slots = {self._slot, self._retries.slot(call.caller, self._likeness)}
        entry = self._recent.entry(call, self._likeness, key, self._fingerprint)
        return [*(self._retries.as_latest(slot, call, key) for slot in sorted(slots)), entry]

    async def _claim_without_key(self, slot: str) -> Claim | WriteRecord | EarlierWrite:
        """Claims for a call with no key.

        A known retry takes its first call's key. A blind retry gets the write that it repeats.
        """
        call, fingerprint = self._call, self._fingerprint
        deadline = monotonic() + _WAIT_SECONDS
        while True:
            match = await self._retries.match(slot, call, fingerprint, self._key)
            if match.key:
                self._key = match.key
                return await self._claim()
            if not refuses_blind_retries(call.tool):
                return await self._claim(*self._as_recent())
            # Only the slot of a call's plainest spelling knows of the other spellings.
            may_repeat = match.is_repeat or self._likeness != fingerprint
            if may_repeat and (earlier := await self._recent.find(call, self._likeness)):
                # A running write may yet be refused or abandoned, and will have an answer.
                if earlier.record.state != "running" or monotonic() > deadline:
                    return earlier
                await asyncio.sleep(_LOOK_AGAIN_SECONDS)
                continue
            claim = self._new_claim(None)
            lock = self._recent.lock(call, self._likeness, self._key, fingerprint)
            if await claim.take_if_free(lock, self._retries.as_latest(slot, call, self._key)):
                return claim

    async def _claim(self, *also: Put) -> Claim | WriteRecord | EarlierWrite:
        """Claims the key, or returns the record of an earlier attempt once that is over.

        `also` is stored with the claim. Another anonymous caller's write gives an `EarlierWrite`.
        """
        deadline, pause = monotonic() + _WAIT_SECONDS, 0.01
        recorded_as = record_id(self._call.caller, self._key)
        watcher = KeyWatcher(self._records, recorded_as)
        tool, resumed = self._call.tool, None
        while True:
            claim = self._new_claim(resumed)
            if (record := await watcher.read(claim.take(watcher.stored, also))) is None:
                return claim
            while record is not None:
                if record.fingerprint not in ("", self._fingerprint):
                    raise _key_reused()
                if record.is_anothers(self._call):
                    return EarlierWrite(self._key, record)
                resumed = record.job if tool.retries.resumable else None
                if record.state == "unknown" and (resumed or tool.retries.upstream_dedupes):
                    break
                if record.state != "running":
                    return record
                if self._cancel_job and not record.cancel:
                    await self._records.ask_to_cancel(recorded_as)
                if monotonic() > deadline:
                    raise _in_progress()
                await asyncio.sleep(pause := min(0.25, 2 * pause))
                record, resumed = await watcher.read(), None

    def _new_claim(self, resumed: JobInfo | None) -> Claim:
        is_job = self._call.tool.retries.resumable
        job = resumed or (self._jobs.new(self._records.seconds) if is_job else None)
        recorded_as = record_id(self._call.caller, self._key)
        return Claim(
            self._records, self._call, recorded_as, self._fingerprint, job, resumed is not None
        )

    async def _send(
        self, run: RunTool, approve: Approve | None, claim: Claim, recorded_as: str
    ) -> Result | Problem | InputRequired:
        self._sent = True
        if self._abandoned:
            self.abandon()
        outcome: Result | Problem
        call = replace(self._call, key=self._key, upstream_key=recorded_as)
        clean_up = self._clean_up(claim.job)

        def send(call: Call) -> Awaitable[Result]:
            # A tool that made this call may end while it is in flight.
            call.request_context.has_written |= call.tool.kind == "operation"
            if claim.job:
                return self._jobs.run(call, claim, run, cancel=self._cancel_job)
            return run(call)

        try:
            outcome = await (approve(call, send) if approve else send(call))
        except Problem as problem:
            is_resend = claim.keeps_key and not claim.job
            outcome = _after_lost_try(problem) if is_resend and problem.retryable else problem
        except InputRequired as questions:
            await claim.finish(None, clean_up=clean_up)
            return questions
        except BaseException:
            await claim.finish(outcome_unknown(_SENT_BEFORE))
            raise
        spans = call.tool.guards.workspace == "default"
        used = workspaces_behind(call.caller, call.request_context) if spans else ()
        record = await claim.finish(outcome, changed_nothing(call, outcome), clean_up, used)
        if record is not None and record.state == "unknown":
            await self._bind(RETRY_WINDOW_SECONDS)
        elif self._call.tool.retries.dedupe_seconds and not self._abandoned:
            await self._bind(0)
        return outcome

    def _clean_up(self, job: JobInfo | None) -> StoreChange | None:
        if job is None:
            return None
        recorded_as = record_id(self._call.caller, self._key)
        return partial(self._jobs.clean_up, self._call, job, self._records, recorded_as)

    async def _bind(self, seconds: float) -> None:
        if self._slot:
            seconds = max(seconds, self._call.tool.retries.dedupe_seconds or 0)
            bind = partial(self._retries.bind, self._slot, self._call, self._key, seconds)
            await self._records.tasks.apply_or_enqueue(bind)


def _store_unavailable() -> Problem:
    return Problem(
        "store_unavailable",
        "The server cannot record writes just now, so nothing was sent. Retry in 5 seconds.",
        retryable=True,
        retryAfter=5,
    )


def _after_lost_try(problem: Problem) -> Problem:
    """The refusal of a write that was sent again, which says nothing of the try before it."""
    problem = problem.extended()
    problem.detail = (
        "An earlier try of this write may have taken effect, so retry only with this "
        f"idempotencyKey. For this try alone: {problem.detail}"
    )
    return problem


def _key_reused() -> Problem:
    return Problem(
        "idempotency_key_reused",
        "This idempotencyKey was used with another tool or other arguments, so nothing was sent. "
        "Repeat the first call exactly to get its answer, or use a new key for a new write.",
    )


def _in_progress() -> Problem:
    return Problem(
        "idempotency_in_progress",
        "The first call is still running. Call again in 2 seconds, with this idempotencyKey, "
        "to get its answer.",
        retryAfter=2,
    )
