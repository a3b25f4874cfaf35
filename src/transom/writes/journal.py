"""The stored steps of a resumable job, in the order in which they happened."""

import asyncio

import msgspec

from transom.model import InnerResult, JsonObject
from transom.model.values import encode_json, exact_number
from transom.problems import Problem, from_json
from transom.store import BlobGone, Blobs, QuotaExceeded, Store, StoreUnavailable
from transom.store.records import Record, Records
from transom.writes.records import JobInfo

ANSWERED = ("ok", "accepted", "unclear")
"""The codes of a step that did not fail."""

# A longer answer goes into a blob, so that a resume holds only one such in memory at a time.
_INLINE_BYTES = 32 * 1024
_ENTRY_BYTES = 256
_FIRST_RESERVATION = 16 * 1024
# Entries outlive their job by this much, so that a resume never finds only some of them.
_MARGIN_SECONDS = 600


class _StepOutcome(msgspec.Struct, frozen=True, omit_defaults=True):
    result: InnerResult | None = None
    problem: JsonObject | None = None


_decode_outcome = msgspec.json.Decoder(_StepOutcome, float_hook=exact_number).decode


class JournalEntry(Record, frozen=True):
    """A write that is about to be sent, or the answer to any step. Later releases read these."""

    step: str
    """A digest of the call's name and arguments, and how many equal calls came before it."""
    number: int
    """Its place among the job's calls."""
    tool: str
    is_write: bool
    code: str = ""
    """One of `ANSWERED`, or a problem's code. Empty if the write is only about to be sent."""
    answer: msgspec.Raw = msgspec.Raw(b"null")
    blob: str = ""
    """The id of the blob that holds a long answer."""
    size: int = 0


class JournalFull(Exception):
    """The job's entries alone are more than one caller may store."""


class Journal:
    """One job's entries. Every method can raise `StoreUnavailable`."""

    def __init__(
        self,
        store: Store,
        records: Records[JournalEntry],
        blobs: Blobs,
        owner: str,
        job: JobInfo,
    ) -> None:
        self._now = store.now
        self._records = records
        self._blobs = blobs
        self._owner = owner
        self._job = job
        self._lock = asyncio.Lock()
        self._prefix = f"{job.id}/"
        self._count = self._inline_bytes = self._total_bytes = self._reserved = 0
        self._failure: Exception | None = None

    async def load(self) -> list[JournalEntry]:
        entries = []
        async for key, entry in self._records.items(self._prefix):
            if key != self._next_key():
                raise StoreUnavailable("a step of the job cannot be read")
            self._count_in(entry)
            entries.append(entry)
        return entries

    async def outcome_of(self, entry: JournalEntry) -> InnerResult | Problem:
        encoded: bytes | msgspec.Raw = entry.answer
        if entry.blob:
            try:
                if (blob := await self._blobs.open(self._owner, entry.blob)) is None:
                    raise BlobGone
                encoded = b"".join([chunk async for chunk in self._blobs.read(blob)])
            except BlobGone:
                raise StoreUnavailable("a step of the job cannot be read") from None
        stored = _decode_outcome(encoded)
        return stored.result or from_json(stored.problem or {})

    async def append(self, entry: JournalEntry, outcome: InnerResult | Problem | None) -> None:
        """Stores `entry` with its `outcome`. Can raise `QuotaExceeded` and `JournalFull` too."""
        async with self._lock:
            if self._failure:  # That entry may have been stored, so the next number is in doubt.
                raise self._failure
            try:
                await self._store(entry if outcome is None else _answered(entry, outcome))
            except (StoreUnavailable, QuotaExceeded, JournalFull) as failure:
                self._failure = failure
                raise

    async def delete(self) -> None:
        async for entry in self._records.all(self._prefix):
            if entry.blob:
                await self._blobs.delete(self._owner, entry.blob)
        await self._records.clear(self._prefix)
        await self._blobs.release(self._owner, self._job.id)

    async def _store(self, entry: JournalEntry) -> None:
        ttl = max(0, self._job.expires - self._now()) + _MARGIN_SECONDS
        if self._total_bytes + entry.size + _ENTRY_BYTES > self._blobs.caller_bytes:
            raise JournalFull
        if entry.size > _INLINE_BYTES:
            blob = await self._blobs.write(self._owner, memoryview(entry.answer), ttl)
            entry = msgspec.structs.replace(entry, answer=msgspec.Raw(b"null"), blob=blob.id)
        key = self._next_key()
        self._count_in(entry)
        if self._inline_bytes > self._reserved:
            wanted = max(_FIRST_RESERVATION, self._inline_bytes * 3 // 2)
            left = self._blobs.caller_bytes - (self._total_bytes - self._inline_bytes)
            self._reserved = min(wanted, left)
            await self._blobs.reserve(self._owner, self._job.id, self._reserved, ttl)
        # Only one worker can add a number, which stops a worker that stalled and lost its claim.
        if not await self._records.add(key, entry, ttl):
            raise StoreUnavailable("another worker has taken the job over")

    def _next_key(self) -> str:
        return f"{self._prefix}{self._count:09}"

    def _count_in(self, entry: JournalEntry) -> None:
        self._count += 1
        self._total_bytes += _ENTRY_BYTES + entry.size
        self._inline_bytes += _ENTRY_BYTES + (0 if entry.blob else entry.size)


def _answered(entry: JournalEntry, outcome: InnerResult | Problem) -> JournalEntry:
    if isinstance(outcome, Problem):
        code, stored = outcome.code, _StepOutcome(problem=outcome.as_json())
    else:
        code, stored = outcome.outcome, _StepOutcome(outcome)
    answer = msgspec.Raw(encode_json(stored))
    return msgspec.structs.replace(entry, code=code, answer=answer, size=len(answer))
