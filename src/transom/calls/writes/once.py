"""Runs a write, or answers with what happened the first time."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from secrets import token_hex
from time import monotonic

from msgspec import Struct
from msgspec.structs import replace

from transom.calls.digests import digest
from transom.calls.writes.background import Background
from transom.calls.writes.claim import Claim
from transom.calls.writes.records import Ledger, Record, ended, record_id
from transom.calls.writes.retries import REMEMBER_SECONDS, Retries
from transom.model import Call, Caller, InputRequired, Result
from transom.problems import Problem, outcome_unknown
from transom.store import Keyring, Store, StoreUnavailable

_WAIT_SECONDS = 5

Run = Callable[[Call], Awaitable[Result]]


class Written(Struct, frozen=True):
    outcome: Result | Problem
    key: str | None
    record_id: str
    replay: bool = False


class Writes:
    def __init__(self, store: Store, keyring: Keyring, hours: float, run: Run) -> None:
        self._ledger = Ledger(store, keyring, hours * 3600)
        self._retries = Retries(self._ledger)
        self._work = Background()
        self._run = run

    async def run_once(self, call: Call, key: str | None) -> Written:
        """The write has a task of its own, so that nothing the client does can cut it short."""
        write = _Write(self._ledger, self._retries, self._work, call, key)
        call.exchange.on_hang_up(write.abandon)
        try:
            written = await asyncio.shield(self._work.start(write.answer(self._run)))
        except asyncio.CancelledError:
            write.abandon()
            raise
        if isinstance(written, InputRequired):
            raise written
        return written

    async def recall(self, recorded_as: str) -> Written:
        """The recorded answer, for a caller who reads on in one that was cut."""
        try:
            record = await self._ledger.find(recorded_as)
        except StoreUnavailable:
            raise _store_unavailable() from None
        if record is None or record.state != "done":
            raise Problem(
                "cursor_stale",
                "The answer to that write is no longer kept. Do not send the write again: "
                "read the current state.",
            )
        return Written(record.outcome(), None, recorded_as, replay=True)

    async def note_cancelled(self, caller: Caller, message_id: str | int) -> None:
        with suppress(StoreUnavailable):
            await self._retries.note_cancelled(caller, message_id)

    async def finish(self) -> None:
        await self._work.finish()


class _Write:
    def __init__(
        self, ledger: Ledger, retries: Retries, work: Background, call: Call, given: str | None
    ) -> None:
        self._ledger = ledger
        self._retries = retries
        self._work = work
        self._call = call
        self._given = given
        self._key = given or token_hex(12)
        self._fingerprint = digest(call.tool.name, call.tool.upstream, call.arguments)
        self._repeats_matter = not call.tool.idempotent or call.tool.dedupe_seconds > 0
        self._abandoned = self._sent = False

    async def answer(self, run: Run) -> Written | InputRequired:
        try:
            if self._repeats_matter:
                self._key = await self._retries.choose_key(
                    self._call, self._fingerprint, self._key, given=self._given is not None
                )
            recorded_as = record_id(self._call.caller, self._key)
            claim = await self._claim(recorded_as)
        except StoreUnavailable:
            return Written(_store_unavailable(), self._given, "")
        except Problem as refusal:
            return Written(refusal, self._key, "")
        if isinstance(claim, Record):
            earlier = outcome_unknown(_SENT_BEFORE) if claim.is_lost() else claim.outcome()
            return Written(earlier, self._key, recorded_as, replay=True)
        outcome = await self._send(run, claim, recorded_as)
        if isinstance(outcome, InputRequired):
            return outcome
        shown = self._given or self._repeats_matter or isinstance(outcome, Problem)
        return Written(outcome, self._key if shown else None, recorded_as)

    def abandon(self) -> None:
        """The client has gone, so the same call with no key will be its retry."""
        self._abandoned = True
        if self._sent:
            self._work.start(self._bind(REMEMBER_SECONDS))

    async def _claim(self, recorded_as: str) -> Claim | Record:
        """The key, or the record of an earlier attempt that is over."""
        deadline = monotonic() + _WAIT_SECONDS
        pause = 0.01
        lost: bytes | None = None
        while True:
            claim = Claim(self._ledger, self._work, recorded_as, self._fingerprint)
            if (sealed := await claim.take(over=lost)) is None:
                return claim
            record = self._ledger.unseal(recorded_as, sealed)
            if record.fingerprint not in ("", self._fingerprint):
                raise _key_reused()
            lost = sealed if record.is_lost() and self._call.tool.upstream_dedupes else None
            if lost:
                continue
            if record.state == "done" or record.is_lost():
                return record
            if monotonic() > deadline:
                raise _in_progress()
            await asyncio.sleep(pause := min(0.25, 2 * pause))

    async def _send(
        self, run: Run, claim: Claim, recorded_as: str
    ) -> Result | Problem | InputRequired:
        self._sent = True
        if self._abandoned:
            self.abandon()
        outcome: Result | Problem
        try:
            outcome = await run(replace(self._call, upstream_key=recorded_as))
        except Problem as problem:
            outcome = problem
        except InputRequired as questions:
            await claim.settle(None)
            return questions
        except BaseException:
            await claim.settle(ended(claim.record, outcome_unknown(_SENT_BEFORE)))
            raise
        record = ended(claim.record, outcome)
        await claim.settle(record)
        if record is not None and record.state == "unknown":
            await self._bind(REMEMBER_SECONDS)
        elif self._call.tool.dedupe_seconds and not self._abandoned:
            await self._bind(0)
        return outcome

    async def _bind(self, seconds: float) -> None:
        if self._repeats_matter:
            seconds = max(seconds, self._call.tool.dedupe_seconds)
            bind = partial(self._retries.bind, self._call, self._fingerprint, self._key, seconds)
            await self._work.ensure(bind)


_SENT_BEFORE = "This write was sent before, and its answer was lost. It was not sent again."


def _store_unavailable() -> Problem:
    return Problem(
        "store_unavailable",
        "The server cannot record writes just now, so nothing was sent. Retry in 5 seconds.",
        retryable=True,
        retryAfter=5,
    )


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
