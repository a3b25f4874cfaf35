"""The records behind download links and uploads, and their bytes.

A URL holds a random token, and the store only its digest, so a copy of the store opens nothing.
"""

import re
from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from email.message import Message
from email.utils import collapse_rfc2231_value
from functools import partial
from secrets import token_urlsafe

from msgspec.structs import replace

from transom.auth import CallerRef
from transom.config import FilesSettings
from transom.model import Caller, JsonObject
from transom.model.digests import digest
from transom.model.files import UPLOAD_PREFIX, StoredFile
from transom.problems import Problem, invalid_arguments
from transom.store import Keyring, Store, StoreUnavailable
from transom.store.blobs import Blob, Blobs, QuotaExceeded
from transom.store.records import Record, Records

DOWNLOADS_PATH = "/files"
UPLOADS_PATH = "/uploads"
MAX_TRANSFERS = 32
"""For one caller, in one worker."""

_TOKEN_BYTES = 24
_LONGEST_NAME = 200


class FileRecord(Record, frozen=True):
    """What a URL leads to."""

    owner: str
    caller: CallerRef
    name: str | None
    media_type: str | None
    blob: str | None = None
    """An upload has none until all of its bytes have come."""


class FileStore:
    """Every method raises a `Problem`, which promises that nothing was kept."""

    def __init__(
        self,
        settings: FilesSettings,
        store: Store,
        keyring: Keyring,
        blobs: Blobs,
        is_active: Callable[[CallerRef], Awaitable[bool]],
    ) -> None:
        self.max_bytes = settings.max_bytes
        self._seconds = settings.seconds
        self._now = store.now
        self._blobs = blobs
        self._is_active = is_active
        self._transfers: Counter[str] = Counter()
        self._links = Records(store, "links", FileRecord, keyring)
        self._uploads = Records(store, "uploads", FileRecord, keyring)

    async def save(
        self, owner: str, content: bytes | AsyncIterable[bytes], size: int
    ) -> StoredFile:
        """`size` is what a stream is said to hold, or 0."""
        self._check_size(size)
        data = content if isinstance(content, bytes) else self._within_limit(content)
        with _as_problems():
            return self._file(await self._blobs.write(owner, data, self._seconds, size=size))

    async def create_link(self, caller: Caller, file: StoredFile, base_url: str) -> JsonObject:
        token = token_urlsafe(_TOKEN_BYTES)
        record = FileRecord(caller.id, CallerRef.of(caller), file.name, file.media_type, file.id)
        with _as_problems():
            await self._links.put(digest(token), record, self._seconds)
        return {"url": f"{base_url}{DOWNLOADS_PATH}/{token}", "expires": self._expiry()}

    @asynccontextmanager
    async def open_link(self, token: str) -> AsyncIterator[StoredFile]:
        with _as_problems():
            record = await self._if_active(await self._links.get(digest(token)))
            if (file := await self._open(record)) is None:
                raise _gone()
        with self._transfer(record.owner):
            yield file

    async def create_upload(
        self, caller: Caller, name: str | None, media_type: str | None, base_url: str
    ) -> JsonObject:
        token = token_urlsafe(_TOKEN_BYTES)
        record = FileRecord(caller.id, CallerRef.of(caller), safe_name(name), media_type)
        with _as_problems():
            await self._uploads.put(_upload_id(token), record, self._seconds)
        url = f"{base_url}{UPLOADS_PATH}/{token}"
        return {"upload": _upload_id(token), "url": url, "expires": self._expiry()}

    async def find_upload(self, token: str) -> FileRecord:
        with _as_problems():
            return await self._if_active(await self._uploads.get(_upload_id(token)))

    async def receive_upload(
        self,
        token: str,
        content: AsyncIterable[bytes],
        size: int,
        name: str | None,
        media_type: str | None,
    ) -> StoredFile:
        """An upload is filled once, so that its id always stands for the same bytes."""
        key = _upload_id(token)
        with _as_problems():
            stored = await self._uploads.load(key)
            record = await self._if_active(stored.record if stored else None)
            assert stored is not None
            if record.blob:
                raise _already_filled()
            with self._transfer(record.owner):
                file = await self.save(record.owner, content, size)
            name, media_type = safe_name(name) or record.name, media_type or record.media_type
            filled = replace(record, name=name, media_type=media_type, blob=file.id)
            try:
                if await self._open(filled) is None:
                    raise _gone()
                # A slow transfer may outlast the record, which then lives as long as its bytes.
                new = self._uploads.encode(key, filled)
                is_ours = await self._uploads.swap(stored, new, self._seconds)
                if not is_ours and await self._uploads.insert(new, self._seconds):
                    raise _already_filled()
            except BaseException:
                with suppress(StoreUnavailable):
                    await self._blobs.delete(record.owner, file.id)
                raise
        return replace(file, id=key, name=name, media_type=media_type)

    async def open_upload(self, caller: Caller, upload_id: str, pointer: str) -> StoredFile:
        with _as_problems():
            record = await self._uploads.get(upload_id)
            if record and record.owner == caller.id:
                if not record.blob:
                    detail = "no file has come yet. Send it to the url that create_upload gave."
                    raise invalid_arguments((pointer, detail))
                if file := await self._open(record):
                    return file
        detail = "this upload has expired, or is not this caller's. Call create_upload again."
        raise invalid_arguments((pointer, detail))

    @contextmanager
    def _transfer(self, owner: str) -> Iterator[None]:
        """Each holds a chunk or two, and needs no credential, so their number is bounded."""
        if self._transfers[owner] >= MAX_TRANSFERS:
            detail = "Too many of this caller's files are on their way. Retry in 2 seconds."
            raise Problem("overloaded", detail, retryable=True, retryAfter=2)
        self._transfers[owner] += 1
        try:
            yield
        finally:
            self._transfers -= Counter([owner])

    async def _if_active(self, record: FileRecord | None) -> FileRecord:
        if record is None or not await self._is_active(record.caller):
            raise _gone()
        return record

    async def _open(self, record: FileRecord) -> StoredFile | None:
        blob = await self._blobs.open(record.owner, record.blob) if record.blob else None
        if blob is None:
            return None
        return replace(self._file(blob), name=record.name, media_type=record.media_type)

    def _file(self, blob: Blob) -> StoredFile:
        return StoredFile(blob.id, blob.size, partial(self._blobs.read, blob))

    async def _within_limit(self, pieces: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        size = 0
        async for piece in pieces:
            self._check_size(size := size + len(piece))
            yield piece

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            detail = f"The file is over this server's limit of {self.max_bytes:,} bytes"
            raise Problem("file_too_large", f"{detail} ([files] max_bytes).", retryable=True)

    def _expiry(self) -> str:
        moment = datetime.fromtimestamp(self._now() + self._seconds, UTC)
        return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def safe_name(name: str | None) -> str | None:
    """One printable line with no folder in it. A long one loses its start, and keeps its suffix."""
    printable = "".join(filter(str.isprintable, re.split(r"[/\\]", name or "")[-1])).strip()
    return printable[-_LONGEST_NAME:] if printable.strip(".") else None


def name_in(disposition: str) -> str | None:
    """The file name in a `Content-Disposition` header (RFC 6266)."""
    message = Message()
    message["content-disposition"] = disposition
    # Section 4.3: `filename*` wins. The parser gives its value as a tuple, with the charset.
    for key, value in message.get_params([], "content-disposition"):
        if key == "filename" and isinstance(value, tuple):
            with suppress(ValueError):  # Some charsets cannot decode with replacement.
                if name := safe_name(collapse_rfc2231_value(value)):
                    return name
    return safe_name(message.get_filename())


def _upload_id(token: str) -> str:
    """An id cannot be turned back into the URL, so it is harmless in a transcript or a script."""
    return UPLOAD_PREFIX + digest(token)[:20]


@contextmanager
def _as_problems() -> Iterator[None]:
    try:
        yield
    except QuotaExceeded as error:
        detail = f"{error} Room comes back as earlier files expire, within minutes."
        raise Problem("storage_full", detail, retryable=True) from None
    except StoreUnavailable:
        detail = "The server cannot reach its files just now. Retry in 5 seconds."
        raise Problem("store_unavailable", detail, retryable=True, retryAfter=5) from None


def _gone() -> Problem:
    return Problem(
        "not_found", "This link has expired or been ended, or is mistyped. Get a new one."
    )


def _already_filled() -> Problem:
    return Problem("conflict", "This link has already taken its file. Get a new one for another.")
