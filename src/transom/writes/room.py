"""A job's share of `[limits] stored_bytes`."""

from collections.abc import Container, Iterable
from secrets import token_urlsafe

from transom.store import BlobGone, Blobs, Keyring, QuotaExceeded, Store
from transom.store.records import Record, Records

# The store counts no reservation as less.
_BASE_BYTES = 1024
_ENTRY_BYTES = 256
_FIRST_RESERVATION = 16 * 1024


class JobTooLarge(Exception):
    """The job's entries alone are more than one caller may store."""


class _WaitingJob(Record, frozen=True):
    """A job that has paused for want of room."""

    owner: str
    held: int
    wanted: int


class _JobBlob(Record, frozen=True):
    """Names a blob before it is written, so that it is found though its entry was never stored."""

    id: str


class JobRoom:
    """Counts a journal's entries, and holds its long answers. Can raise `StoreUnavailable`."""

    def __init__(
        self, store: Store, keyring: Keyring, blobs: Blobs, owner: str, job_id: str
    ) -> None:
        self.most_bytes = blobs.caller_bytes
        self._blobs = blobs
        self._waiting = Records(store, "jobs-without-room", _WaitingJob, keyring)
        self._written = Records(store, "job-blobs", _JobBlob, keyring)
        self._owner = owner
        self._job_id = job_id
        self._inline = _BASE_BYTES
        self._in_blobs = self._wanted = 0
        self._reserved: int | None = None
        """The bytes that this run has reserved for the entries."""

    def count(self, size: int, in_blob: bool) -> None:
        """Adds a saved step to the job's size. `in_blob` says that its answer is kept apart."""
        self._inline += _ENTRY_BYTES + (0 if in_blob else size)
        self._in_blobs += size if in_blob else 0

    async def make_for(self, size: int, blob: memoryview | None, ttl: float) -> str:
        """Makes room for one more entry, and gives the id under which `blob` is stored.

        Raises `JobTooLarge` or `QuotaExceeded`.
        """
        self._wanted = _ENTRY_BYTES + size
        if self._inline + self._in_blobs + self._wanted > self.most_bytes:
            raise JobTooLarge
        inline = self._inline + (_ENTRY_BYTES if blob else self._wanted)
        was_waiting = self._reserved is None and self._inline > _BASE_BYTES
        try:
            # Extra room is reserved, since each reservation costs two statements.
            if inline > (self._reserved or 0):
                await self._reserve(max(_FIRST_RESERVATION, inline * 3 // 2), ttl)
            blob_id = await self._write(blob, ttl)
        except QuotaExceeded:
            await self._reserve(inline, ttl)
            blob_id = await self._write(blob, ttl)
        if was_waiting:
            await self._waiting.delete(self._job_id)
        return blob_id

    async def wait(self, ttl: float) -> bool:
        """Lists the job as waiting for room. False if waiting jobs hold all of it: a deadlock."""
        # Each job leaves the list before it reads it, so of two that ask at once only one fails.
        await self._waiting.delete(self._job_id)
        this = _WaitingJob(self._owner, self._inline + self._in_blobs, self._wanted)
        everyones = [this, *[job async for job in self._waiting.all()]]
        owners = [job for job in everyones if job.owner == self._owner]
        if _is_deadlock(owners, self.most_bytes) or _is_deadlock(
            everyones, self._blobs.total_bytes
        ):
            return False
        await self._waiting.put(self._job_id, this, ttl)
        return True

    async def read(self, blob_id: str) -> bytes:
        """The bytes of one of the job's blobs. Can raise `BlobGone`."""
        return await self._blobs.read_whole(self._owner, blob_id)

    async def delete(self, blob_id: str) -> None:
        await self._blobs.delete(self._owner, blob_id)

    async def list_blob(self, blob_id: str, ttl: float) -> None:
        """Records that a blob belongs to this job, so that `keep_only` and `release` find it."""
        await self._written.put(f"{self._job_id}/{blob_id}", _JobBlob(blob_id), ttl)

    async def keep(self, blob_ids: Iterable[str], ttl: float) -> None:
        """Makes the job's room and these blobs last for `ttl` seconds. Can raise `BlobGone`."""
        await self._reserve(self._inline, ttl)
        for blob_id in blob_ids:
            if (blob := await self._blobs.open(self._owner, blob_id)) is None:
                raise BlobGone
            await self.list_blob(blob_id, ttl)
            await self._blobs.keep(blob, ttl)

    async def keep_only(self, blob_ids: Container[str]) -> None:
        async for key, blob in self._written.items(f"{self._job_id}/"):
            if blob.id not in blob_ids:
                await self.delete(blob.id)
                await self._written.delete(key)

    async def release(self) -> None:
        await self.keep_only(())
        await self._waiting.delete(self._job_id)
        await self._blobs.release(self._owner, self._job_id)

    async def _reserve(self, size: int, ttl: float) -> None:
        await self._blobs.reserve(self._owner, self._job_id, size, ttl)
        self._reserved = size

    async def _write(self, blob: memoryview | None, ttl: float) -> str:
        if not blob:
            return ""
        name = token_urlsafe(12)
        await self.list_blob(name, ttl)
        return (await self._blobs.write(self._owner, blob, ttl, name=name)).id


def _is_deadlock(jobs: list[_WaitingJob], limit: int) -> bool:
    return sum(job.held for job in jobs) + min(job.wanted for job in jobs) > limit
