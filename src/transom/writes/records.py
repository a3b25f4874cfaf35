"""The record of an idempotency key, and a worker's claim on it. Later releases read these."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from secrets import token_hex
from time import monotonic
from typing import Literal

import msgspec
from msgspec.structs import replace

from transom.model import (
    Block,
    Call,
    Caller,
    JsonObject,
    OutcomeKind,
    PageInfo,
    PendingWork,
    Result,
)
from transom.model.caller import is_public, owner_of
from transom.model.digests import digest
from transom.problems import Problem, from_json
from transom.store import Keyring, Put, Store, StoreUnavailable
from transom.store.records import Records, StoredRecord
from transom.urls import limit_key
from transom.writes.background import BackgroundTasks, StoreChange, succeeds

_RENEW_SECONDS = 1.5
_ALIVE_SECONDS = 3 * _RENEW_SECONDS
# A worker doubts its own claim before any other may take it, as their clocks differ a little.
_TRUSTED_SECONDS = 2 * _RENEW_SECONDS


class ClaimLost(Exception):
    """This worker stalled, and another has taken its key over."""


def record_id(caller: Caller, key: str) -> str:
    """Where a key's record is stored. A key belongs to one caller in one workspace."""
    return digest(owner_of(caller), key)


def _address_of(call: Call) -> str | None:
    return limit_key(call.request_context.address) if call.caller.kind == "anonymous" else None


class _RecordedResult(msgspec.Struct, frozen=True, omit_defaults=True):
    """The fields of a `Result` that are stored for its replay."""

    data: msgspec.Raw
    blocks: tuple[Block, ...] = ()
    page: PageInfo | None = None
    etag: str | None = None
    location: str | None = None
    headers: dict[str, str] | None = None
    note: str | None = None
    pending: PendingWork | None = None
    is_link: bool = False
    outcome: OutcomeKind = "ok"
    kept: tuple[str, ...] = ()


class JobInfo(msgspec.Struct, frozen=True):
    """What every run of one resumable job shares."""

    id: str
    started: float
    expires: float
    upstreams: frozenset[str] = frozenset()
    """A digest of each API's name and address when the job began. Stores of format 2 have none."""
    format: int = 0
    """The version of its journal. Stores of format 2 have none."""


class WriteRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is stored under an idempotency key: the state of its write, and the outcome."""

    state: Literal["running", "done", "unknown"]
    """`unknown` means that the write may have been sent, and nobody will record its answer."""
    fingerprint: str = ""
    """A digest of the tool, the upstream and the arguments."""
    attempt: str = ""
    at: float = 0
    """While the write runs, when its claim lapses unless renewed. After that, when it ended."""
    answer: _RecordedResult | None = None
    problem: JsonObject | None = None
    job: JobInfo | None = None
    """For a resumable tool, `unknown` means that this job can go on."""
    changed_nothing: bool = False
    """The write had no effect. Its key replays the answer, but an equal call with no key runs."""
    address: str | None = None
    """The network address of an anonymous caller. Stores of formats 1 and 2 have none."""
    cancel: bool = False
    """Another call wants the running job to end. Its worker sees this before its next step."""
    workspaces: tuple[str, ...] = ()
    """The workspaces that a script has used. Any other write has its workspace in its id."""

    def is_anothers(self, call: Call) -> bool:
        """Whether `call` comes from the public, and from another address than this write did.

        The address is no part of the record's id, or a retry from a new one would be sent again.
        """
        return is_public(call.caller) and self.address not in (None, _address_of(call))

    @property
    def pending(self) -> PendingWork | None:
        return self.answer.pending if self.answer else None

    @property
    def is_unanswered(self) -> bool:
        """Whether the write's background work is pending, and no call has yet been told so."""
        return self.pending is not None and not self.pending.handle

    def outcome(self) -> Result | Problem:
        if (answer := self.answer) is not None:
            return Result(**msgspec.structs.asdict(answer))
        return from_json(self.problem or {})

    def ended(self, outcome: Result | Problem, at: float) -> "WriteRecord | None":
        """The finished record, or `None` after a retryable problem, which frees the key."""
        done = replace(self, state="done", at=at, answer=None)
        if isinstance(outcome, Result):
            kept: JsonObject = {
                name: getattr(outcome, name) for name in _RecordedResult.__struct_fields__
            }
            kept["data"] = msgspec.Raw(msgspec.json.encode(outcome.data))
            return replace(done, answer=_RecordedResult(**kept))
        if outcome.code == "outcome_unknown":
            return replace(done, state="unknown")
        return None if outcome.retryable else replace(done, problem=outcome.as_json())


class WriteRecords(Records[WriteRecord]):
    """The records of all keys. They are encrypted, since an answer may hold a secret."""

    def __init__(self, store: Store, keyring: Keyring, seconds: float) -> None:
        super().__init__(store, "writes", WriteRecord, keyring)
        self.seconds = seconds
        self.now = store.now
        self.tasks = BackgroundTasks()
        self.running_here: set[str] = set()
        """The attempts that this worker knows to be alive."""

    async def lock(self, lock: Put, *also: Put) -> bool:
        """Takes `lock` if it is free, and says whether it was. `also` is put either way."""
        return await self._store.add(lock.space, lock.key, lock.value, lock.ttl, *also) is None

    async def add_fenced(self, new: Put, fence: StoredRecord[WriteRecord]) -> bool:
        return await self._store.add_fenced(new, self._space, fence.key, fence.value)

    async def ask_to_cancel(self, recorded_as: str) -> None:
        def marked(record: WriteRecord) -> WriteRecord:
            return replace(record, cancel=True) if record.state == "running" else record

        await self.update(recorded_as, marked)

    async def is_taken(self, new: Put) -> bool:
        return await self._store.get(new.space, new.key) is not None

    @contextmanager
    def renewing(self, recorded_as: str) -> Iterator[None]:
        """Renews a record while its call waits for background work, to show that it is alive."""

        def renewed(record: WriteRecord) -> WriteRecord:
            return replace(record, at=self.now()) if record.is_unanswered else record

        async def renew() -> None:
            while True:
                await asyncio.sleep(_RENEW_SECONDS)
                with suppress(StoreUnavailable):
                    await self.update(recorded_as, renewed)

        task = asyncio.create_task(renew())
        try:
            yield
        finally:
            task.cancel()


class KeyWatcher:
    """Polls one key's record, and detects when its claim has lapsed."""

    def __init__(self, records: WriteRecords, record_id: str) -> None:
        self._records = records
        self._id = record_id
        self._unchanged_since = 0.0
        self.stored: StoredRecord[WriteRecord] | None = None
        """The record that was last read, with its stored bytes."""

    async def has_waiter(self, record: WriteRecord) -> bool:
        """Whether a call still waits for the work of `record`, which shows as a renewal."""
        records = self._records
        deadline = monotonic() + min(_ALIVE_SECONDS, record.at + _ALIVE_SECONDS - records.now())
        while monotonic() < deadline:
            await asyncio.sleep(_RENEW_SECONDS / 6)
            if await self.read() != record:
                return True
        return False

    async def read(
        self, reading: Awaitable[StoredRecord[WriteRecord] | None] | None = None
    ) -> WriteRecord | None:
        """The record, as `unknown` if its claim had lapsed when the read began.

        The expiry is compared with the start of the read, since the claim may have been renewed
        while a slow store was answering.
        """
        records, earlier = self._records, self.stored
        began, began_monotonic = records.now(), monotonic()
        self.stored = stored = await (reading or records.load(self._id))
        if stored is None:
            return None
        if earlier is None or earlier.value != stored.value:
            self._unchanged_since = monotonic()
        # A record that cannot be decrypted shows only that something was sent.
        record = stored.record or WriteRecord("unknown")
        if record.state != "running" or record.attempt in records.running_here:
            return record
        # `at` may come from a clock that was ahead, so a claim that is not renewed lapses too.
        stands_still = began_monotonic - self._unchanged_since > _ALIVE_SECONDS
        # The second read is for a write of this worker's that ended while the store was answering.
        if (record.at < began or stands_still) and await records.load(self._id) == stored:
            return replace(record, state="unknown")
        return record


class Claim:
    """One worker's hold on a key, from before the request leaves until its answer is recorded.

    The claim is renewed meanwhile, so that others can tell a slow write from a dead worker.
    """

    def __init__(
        self,
        records: WriteRecords,
        call: Call,
        record_id: str,
        fingerprint: str,
        job: JobInfo | None,
        resumes: bool,
    ) -> None:
        self.job = job
        self.resumes = resumes
        self.keeps_key = resumes
        """An earlier try may have written, or a job has paused, so a retry must find the key."""
        self.on_cancel: Callable[[], None] | None = None
        """Called when the record shows that another call wants the job to end."""
        self._records = records
        alive_until = records.now() + _ALIVE_SECONDS
        self._running = WriteRecord(
            "running", fingerprint, token_hex(8), alive_until, job=job, address=_address_of(call)
        )
        self._stored = records.encode(record_id, self._running)
        self._timer: asyncio.TimerHandle | None = None
        """The timer of the next renewal. It is set for as long as the claim is held."""
        self._trusted_until = monotonic() + _TRUSTED_SECONDS

    async def take(
        self, lost: StoredRecord[WriteRecord] | None, also: Sequence[Put]
    ) -> StoredRecord[WriteRecord] | None:
        """Takes the key and returns `None`, or returns the record in the way.

        `lost` is the record of a lapsed claim, which may be replaced.
        """
        records, ttl = self._records, self._ttl(self._running)
        self.keeps_key |= lost is not None
        with self._released_on_failure():
            replaced = lost and await records.swap(lost, self._stored, ttl)
            other = None if replaced else await records.insert(self._stored, ttl, *also)
        if other is None:
            self._hold()
        return other

    async def take_if_free(self, lock: Put, also: Put) -> bool:
        """Takes a key that nobody has used, in one statement with `lock`, or else neither."""
        claim = self._records.as_put(self._stored, self._ttl(self._running))
        with self._released_on_failure():
            if is_free := await self._records.lock(lock, claim, also):
                self._hold()
            else:
                await self._swap(None)
        return is_free

    async def confirm(self) -> None:
        """Raises `ClaimLost` or `StoreUnavailable` unless the claim is still held.

        The store is asked only after a stall.
        """
        if self._timer is not None and monotonic() > self._trusted_until:
            await self._extend()
        if self._timer is None:
            raise ClaimLost
        if monotonic() > self._trusted_until:
            raise StoreUnavailable("the store is too slow to renew a claim")

    async def add(self, new: Put) -> None:
        """Stores `new` in a statement that fails if the claim is lost. Raises as `confirm`."""
        while self._timer is not None:
            if await self._records.add_fenced(new, self._stored):
                return
            # A renewal changes the fence too.
            if not await self._reload() or await self._records.is_taken(new):
                self._stop_renewing()
        raise ClaimLost

    async def finish(
        self,
        outcome: Result | Problem | None,
        changed_nothing: bool = False,
        clean_up: StoreChange | None = None,
        workspaces: tuple[str, ...] = (),
    ) -> WriteRecord | None:
        """Records the write's `outcome`, runs `clean_up`, and returns the new record, if any.

        An outcome of `None` frees the key, unless `keeps_key` is set.
        """

        async def change() -> None:
            await self._swap(record)
            if clean_up:
                await clean_up()

        record = None if outcome is None else self._running.ended(outcome, self._records.now())
        if record and changed_nothing and not self.resumes:
            record = replace(record, changed_nothing=True)
        record = record or self._released()
        if record and workspaces:
            record = replace(record, workspaces=workspaces)
        self._stop_renewing()
        try:
            await self._records.tasks.apply_or_enqueue(change)
        finally:
            self._records.running_here.discard(self._running.attempt)
        return record

    @contextmanager
    def _released_on_failure(self) -> Iterator[None]:
        try:
            yield
        except StoreUnavailable:
            # The claim may have been stored all the same, and would block the caller's retry.
            self._records.tasks.enqueue(partial(self._swap, self._released()))
            raise

    def _hold(self) -> None:
        self._records.running_here.add(self._running.attempt)
        self._renew_later()

    def _released(self) -> WriteRecord | None:
        return replace(self._running, state="unknown") if self.keeps_key else None

    def _ttl(self, record: WriteRecord) -> float:
        """How long to store `record`. A running write keeps its key past `idempotency_hours`."""
        return self._records.seconds + (_ALIVE_SECONDS if record.state == "running" else 0)

    def _renew_later(self) -> None:
        loop, tasks = asyncio.get_running_loop(), self._records.tasks
        self._timer = loop.call_later(_RENEW_SECONDS, lambda: tasks.start(self._renew()))

    def _stop_renewing(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    async def _renew(self) -> None:
        await succeeds(self._extend())
        if self._timer is not None:
            self._renew_later()

    async def _extend(self) -> None:
        began = monotonic()
        if await self._swap(replace(self._running, at=self._records.now() + _ALIVE_SECONDS)):
            self._trusted_until = max(self._trusted_until, began + _TRUSTED_SECONDS)
        else:
            self._stop_renewing()

    async def _swap(self, record: WriteRecord | None) -> bool:
        """Changes the stored record, but only while it is this attempt's and still running."""
        records = self._records
        new = None if record is None else records.encode(self._stored.key, record)
        while not await records.swap(self._stored, new, self._ttl(record or self._running)):
            if not await self._reload():
                return False
        if new and record and record.state == "running":
            self._stored = new
        return True

    async def _reload(self) -> bool:
        """Whether the stored record is still this attempt's, and running."""
        current = await self._records.load(self._stored.key)
        if current is None or (found := current.record) is None:
            return False
        if is_ours := found.attempt == self._running.attempt and found.state == "running":
            self._stored = current
            if found.cancel and self.on_cancel:
                self.on_cancel()
        return is_ours
