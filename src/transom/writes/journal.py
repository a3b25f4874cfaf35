"""The stored steps of a resumable job, in the order in which they happened."""

import asyncio
from collections import Counter
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from transom.model import EncodedResult, JsonObject
from transom.model.digests import digest
from transom.model.raw_json import NULL
from transom.model.values import encode_json, exact_number
from transom.problems import Problem, from_json
from transom.store import BlobGone, QuotaExceeded, StoreUnavailable
from transom.store.records import Record, Records
from transom.writes.records import Claim, ClaimLost, JobInfo
from transom.writes.room import JobRoom, JobTooLarge

ANSWERED = ("ok", "accepted", "unclear")
"""The codes of a step that did not fail."""

# A longer answer goes into a blob, so that a resume holds only one such in memory at a time.
_INLINE_BYTES = 32 * 1024
# Entries outlive their job by this much, so that a resume never finds only some of them.
_MARGIN_SECONDS = 600
_STORED_AT_ONCE = 32
_UNREADABLE = "a step of the job cannot be read"


class _StepOutcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """A step's stored answer: a result or a problem."""

    result: EncodedResult | None = None
    problem: JsonObject | None = None


_decode_outcome = msgspec.json.Decoder(_StepOutcome, float_hook=exact_number).decode


class JournalEntry(Record, frozen=True):
    """A write that is about to be sent, or the answer to any step. Later releases read these."""

    step: str
    """A digest of the call's name and arguments, and how many equal calls came before it."""
    number: int
    """The step's position among the job's calls or, in a preview, among their answers."""
    tool: str
    is_write: bool
    code: str = ""
    """One of `ANSWERED`, or a problem's code. Empty if the step has no answer."""
    answer: msgspec.Raw = NULL
    blob: str = ""
    """The id of the blob that holds a long answer."""
    size: int = 0
    is_unsent: bool = False
    """The write was not sent after all. A later run enters it again before sending it."""
    workspace: str = ""
    """The step's workspace, which the caller must still have for the job to go on."""


class StepNamer:
    """Gives each call of one run its `JournalEntry.step`, which is the same in every run."""

    def __init__(self) -> None:
        self._equal_calls: Counter[str] = Counter()

    def next(self, name: str, arguments: JsonObject) -> str:
        call = digest(name, arguments)
        self._equal_calls[call] += 1
        return f"{call} {self._equal_calls[call]}"


class Journal:
    """One job's entries. Every method can raise `StoreUnavailable`."""

    def __init__(
        self, records: Records[JournalEntry], room: JobRoom, job: JobInfo, now: Callable[[], float]
    ) -> None:
        self.most_bytes = room.most_bytes
        self._records = records
        self._room = room
        self._job = job
        self._now = now
        self._lock = asyncio.Lock()
        self._prefix = f"{job.id}/"
        self._count = 0
        self._failure: Exception | None = None
        self._buffered: list[tuple[str, JournalEntry]] = []

    async def load(self) -> list[JournalEntry]:
        entries = []
        async for key, entry in self._records.items(self._prefix):
            if key != self._key(self._count):
                raise StoreUnavailable(_UNREADABLE)
            self._count_in(entry)
            entries.append(entry)
        await self._room.keep_only({entry.blob for entry in entries})
        return entries

    async def outcome_of(self, entry: JournalEntry) -> EncodedResult | Problem:
        try:
            stored = _decode_outcome(
                await self._room.read(entry.blob) if entry.blob else entry.answer
            )
        except BlobGone:
            raise StoreUnavailable(_UNREADABLE) from None
        return stored.result or from_json(stored.problem or {})

    async def append(
        self, claim: Claim, entry: JournalEntry, outcome: EncodedResult | Problem | None = None
    ) -> int:
        """Stores `entry` with its `outcome`, and gives its index.

        Can raise `ClaimLost`, `QuotaExceeded` and `JobTooLarge` too.
        """
        async with self._lock:
            if self._failure:  # That entry may have been stored, so the next number is in doubt.
                raise self._failure
            try:
                await self._store(claim, entry if outcome is None else _answered(entry, outcome))
            except (StoreUnavailable, ClaimLost, QuotaExceeded, JobTooLarge) as failure:
                self._failure = failure
                raise
            return self._count - 1

    async def buffer(self, entry: JournalEntry, outcome: EncodedResult | Problem) -> None:
        """Adds a preview's read, which is stored by `flush`. Calls must come one at a time.

        Nothing resumes a preview, so its entries can share a commit. Raises as `append` does.
        """
        entry = await self._with_room(_answered(entry, outcome))
        self._buffered.append((self._key(self._count), entry))
        self._count_in(entry)
        if len(self._buffered) >= _STORED_AT_ONCE:
            await self.flush()

    async def flush(self) -> None:
        batch, self._buffered, ttl = self._buffered, [], self._ttl()
        await asyncio.gather(*(self._records.put(key, entry, ttl) for key, entry in batch))

    async def forget_answer(self, index: int) -> None:
        """Removes an entry's answer, so that a resume sends its step again."""
        await self._records.update(
            self._key(index), lambda entry: replace(entry, code="", answer=NULL)
        )

    async def wait_for_room(self) -> bool:
        """Lists the job as waiting after `QuotaExceeded`, and says whether room can come free."""
        return await self._room.wait(max(0, self._job.expires - self._now()))

    async def keep(self) -> None:
        """Makes the stored entries last until the job expires, which may be later than it was."""
        ttl, entries = self._ttl(), await self.load()
        for start in range(0, len(entries), _STORED_AT_ONCE):
            batch = enumerate(entries[start : start + _STORED_AT_ONCE], start)
            self._buffered = [(self._key(index), entry) for index, entry in batch]
            await self.flush()
        try:
            await self._room.keep((entry.blob for entry in entries if entry.blob), ttl)
        except BlobGone:
            raise StoreUnavailable(_UNREADABLE) from None

    async def delete(self) -> None:
        await self._records.clear(self._prefix)
        await self._room.release()

    async def _store(self, claim: Claim, entry: JournalEntry) -> None:
        await claim.confirm()  # Room that a stalled worker took would never be given back.
        entry = await self._with_room(entry)
        record = self._records.encode(self._key(self._count), entry)
        try:
            await claim.add(self._records.as_put(record, self._ttl()))
        except ClaimLost:
            if entry.blob:
                await self._room.delete(entry.blob)
            raise
        self._count_in(entry)

    async def _with_room(self, entry: JournalEntry) -> JournalEntry:
        """`entry`, once there is room for it, with a long answer moved to a blob."""
        long_answer = memoryview(entry.answer) if entry.size > _INLINE_BYTES else None
        blob = await self._room.make_for(entry.size, long_answer, self._ttl())
        return replace(entry, answer=NULL, blob=blob) if blob else entry

    def _ttl(self) -> float:
        return max(0, self._job.expires - self._now()) + _MARGIN_SECONDS

    def _key(self, index: int) -> str:
        return f"{self._prefix}{index:09}"

    def _count_in(self, entry: JournalEntry) -> None:
        self._count += 1
        self._room.count(entry.size, bool(entry.blob))


def code_of(outcome: EncodedResult | Problem) -> str:
    return outcome.code if isinstance(outcome, Problem) else outcome.outcome


def _answered(entry: JournalEntry, outcome: EncodedResult | Problem) -> JournalEntry:
    stored = (
        _StepOutcome(problem=outcome.as_json())
        if isinstance(outcome, Problem)
        else _StepOutcome(outcome)
    )
    answer = msgspec.Raw(encode_json(stored))
    return replace(entry, code=code_of(outcome), answer=answer, size=len(answer))
