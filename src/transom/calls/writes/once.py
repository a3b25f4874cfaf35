"""Runs a write, or answers with what happened the first time."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from secrets import token_hex
from time import monotonic, time

from msgspec import Struct
from msgspec.structs import replace

from transom.calls.digests import digest
from transom.calls.writes.background import Background, stored
from transom.calls.writes.claim import Claim
from transom.calls.writes.records import SPACE, Ledger, Record, ended, record_id
from transom.calls.writes.retries import REMEMBER_SECONDS, Repeats, note_cancelled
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
        self._work = Background()
        self._run = run

    async def run_once(self, call: Call, key: str | None) -> Written:
        """The write has a task of its own, so that nothing the client does can cut it short."""
        write = _Write(self._ledger, self._work, call, key)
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
        await stored(note_cancelled(self._ledger, caller, message_id))

    async def finish(self) -> None:
        await self._work.finish()


class _Write:
    def __init__(self, ledger: Ledger, work: Background, call: Call, given: str | None) -> None:
        tool = call.tool
        self._ledger = ledger
        self._work = work
        self._call = call
        self._given = given
        self._key = given or token_hex(12)
        self._fingerprint = digest(tool.name, tool.upstream, call.arguments, call.if_match)
        repeats_matter = not tool.idempotent or tool.dedupe_seconds > 0
        self._repeats = Repeats(ledger, call, self._fingerprint) if repeats_matter else None
        self._abandoned = self._sent = False

    async def answer(self, run: Run) -> Written | InputRequired:
        try:
            is_retry = await self._adopt_earlier_key()
            recorded_as = record_id(self._call.caller, self._key)
            claim = await (self._claim if is_retry else self._note_and_claim)(recorded_as)
        except StoreUnavailable:
            return Written(_store_unavailable(), self._given, "")
        except Problem as refusal:
            return Written(refusal, self._key, "")
        if isinstance(claim, Record):
            earlier = claim.outcome() if claim.state == "done" else outcome_unknown(_SENT_BEFORE)
            return Written(earlier, self._key, recorded_as, replay=True)
        outcome = await self._send(run, claim, recorded_as)
        if isinstance(outcome, InputRequired):
            return outcome
        shown = self._given or self._repeats or isinstance(outcome, Problem)
        return Written(outcome, self._key if shown else None, recorded_as)

    def abandon(self) -> None:
        """The client has gone, so the same call with no key will be its retry."""
        self._abandoned = True
        if self._sent:
            self._work.start(self._bind(REMEMBER_SECONDS))

    async def _adopt_earlier_key(self) -> bool:
        if self._given or self._repeats is None:
            return False
        earlier = await self._repeats.earlier_key(self._key)
        self._key = earlier or self._key
        return earlier is not None

    async def _note_and_claim(self, recorded_as: str) -> Claim | Record:
        """Both at once, so that they wait for the disk together."""
        if self._repeats is None:
            return await self._claim(recorded_as)
        noting = self._work.start(stored(self._repeats.note_latest(self._key)))
        claim = await self._claim(recorded_as)
        if isinstance(claim, Claim) and not await noting:
            await claim.settle(None)
            raise StoreUnavailable
        return claim

    async def _claim(self, recorded_as: str) -> Claim | Record:
        """The key, or the record of an earlier attempt that is over."""
        deadline = monotonic() + _WAIT_SECONDS
        pause = 0.01
        asked = 0.0
        sealed: bytes | None = None
        while True:
            if sealed is not None:
                record = self._ledger.judge(recorded_as, sealed, asked)
                if record.fingerprint not in ("", self._fingerprint):
                    raise _key_reused()
                if record.state == "running":
                    if monotonic() > deadline:
                        raise _in_progress()
                    await asyncio.sleep(pause := min(0.25, 2 * pause))
                    asked = time()
                    sealed = await self._ledger.store.get(SPACE, recorded_as)
                    continue
                if record.state == "done" or not self._call.tool.upstream_dedupes:
                    return record
            asked = time()
            claim = Claim(self._ledger, self._work, recorded_as, self._fingerprint)
            if (sealed := await claim.take(over=sealed)) is None:
                return claim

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
        if self._repeats is not None:
            seconds = max(seconds, self._call.tool.dedupe_seconds)
            await self._work.ensure(partial(self._repeats.bind, self._key, seconds))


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
