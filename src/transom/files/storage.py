"""The records behind download links and uploads, and their bytes.

A URL holds a random token and the store only its digest, so a copy of the store reveals no URL.
"""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from email.message import Message
from email.utils import collapse_rfc2231_value
from functools import partial
from hashlib import sha256
from secrets import token_urlsafe
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from transom.auth import CallerRef
from transom.auth.errors import AuthUnavailable, outage
from transom.config import FilesSettings
from transom.model import Caller, JsonObject
from transom.model.digests import digest
from transom.model.files import UPLOAD_PREFIX, StoredFile
from transom.problems import Problem, invalid_arguments
from transom.store import Keyring, Store, StoreUnavailable
from transom.store.blobs import LEASE_SECONDS, Blob, BlobGone, Blobs, QuotaExceeded
from transom.store.records import Record, Records

DOWNLOADS_PATH = "/files"
UPLOADS_PATH = "/uploads"
MAX_TRANSFERS = 32
"""The most concurrent uploads and downloads for one caller, in one worker."""
ROOM_WAITS = 8
"""How often an upload that finds no room looks again before it is refused."""

_ROOM_WAIT_SECONDS = 0.25
_TOKEN_BYTES = 24
# The prefix tells transom's URLs from an API's, anywhere in a recorded answer.
_TOKEN_PREFIX = "tsf_"
_URL = re.compile(rf"({DOWNLOADS_PATH}|{UPLOADS_PATH})/({_TOKEN_PREFIX}[\w-]{{32}})".encode())
_LONGEST_NAME = 200


class FileRecord(Record, frozen=True):
    """The stored record of a download link or an upload."""

    owner: str
    caller: CallerRef
    name: str | None
    media_type: str | None
    blob: str | None = None
    """The id of the file's bytes. `None` for an upload until all of its bytes have arrived."""
    size: int = 0
    fingerprint: str = ""
    """The SHA-256 of an upload's bytes, which tells the same file sent again from another."""


class FileUrl(NamedTuple):
    """A download link or an upload's address."""

    path: str
    token: str


def urls_in(text: bytes | Raw) -> set[FileUrl]:
    return {FileUrl(path.decode(), token.decode()) for path, token in _URL.findall(text)}


class FileStore:
    """Stores files with their download links and upload URLs.

    Every failure is raised as a `Problem`, which promises that nothing was kept.
    """

    def __init__(
        self,
        settings: FilesSettings,
        store: Store,
        keyring: Keyring,
        blobs: Blobs,
        is_active: Callable[[CallerRef], Awaitable[bool]],
    ) -> None:
        self.max_bytes = settings.max_bytes
        self.largest_upload = min(settings.max_bytes, blobs.caller_bytes)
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
        """Stores a file, which soon expires unless it gets a URL. `size` is as declared, or 0."""
        self._check_size(size)
        data = content if isinstance(content, bytes) else self._within_limit(content)
        with _as_problems():
            return self._file(await self._blobs.write(owner, data, 2 * LEASE_SECONDS, size=size))

    async def create_link(self, caller: CallerRef, file: StoredFile, base_url: str) -> JsonObject:
        token = _new_token()
        record = FileRecord(caller.id, caller, file.name, file.media_type, file.id)
        with _as_problems():
            blob = await self._blobs.keep(Blob(file.id, caller.id, file.size), self._seconds)
            await self._links.put(digest(token), record, self._seconds)
        return {"url": f"{base_url}{DOWNLOADS_PATH}/{token}", "expires": _as_text(blob.expires)}

    @asynccontextmanager
    async def open_link(self, token: str) -> AsyncIterator[StoredFile]:
        with _as_problems():
            record = await self._if_active(await self._links.get(digest(token)))
            if (blob := await self._blob_of(record)) is None:
                raise _gone()
        with self._transfer(record.owner):
            async with self._blobs.in_use(blob):
                yield self._file(blob, record)

    async def create_upload(
        self, caller: CallerRef, name: str | None, media_type: str | None, base_url: str
    ) -> JsonObject:
        token = _new_token()
        record = FileRecord(caller.id, caller, safe_name(name), media_type)
        expires = _as_text(self._now() + self._seconds)
        with _as_problems():
            await self._uploads.put(_upload_id(token), record, self._seconds)
        url = f"{base_url}{UPLOADS_PATH}/{token}"
        return {"upload": _upload_id(token), "url": url, "expires": expires}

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
    ) -> JsonObject:
        """Stores an upload's file, and returns the receipt.

        An id always means the same bytes: sending them again succeeds, and others are a `conflict`.
        """
        key, sent = _upload_id(token), _Fingerprinted(content)
        record = await self.find_upload(token)
        with _as_problems(), self._transfer(record.owner):
            waits_left = ROOM_WAITS if size <= self.largest_upload else 0
            while not record.blob:
                try:
                    record = await self._save_upload(key, record, sent, size, name, media_type)
                except Problem as problem:
                    if problem.code != "storage_full" or sent.has_begun or not waits_left:
                        raise
                    # In a double click, the first send holds room until it is cut off or lands.
                    waits_left -= 1
                    await asyncio.sleep(_ROOM_WAIT_SECONDS)
                    record = await self.find_upload(token)
            if not sent.has_begun:
                await self._discard(sent, size)
        if record.fingerprint != sent.fingerprint:
            raise _already_filled()
        return {"upload": key, "bytes": record.size}

    async def open_upload(self, caller: Caller, upload_id: str, pointer: str) -> StoredFile:
        with _as_problems():
            record = await self._uploads.get(upload_id)
            if record and record.owner == caller.id:
                made_in = record.caller.workspaces
                if made_in and caller.workspace and caller.workspace not in made_in:
                    detail = "this upload is of another workspace. Call create_upload for this one."
                    raise invalid_arguments((pointer, detail))
                if not record.blob:
                    detail = "no file has come yet. Send it to the url that create_upload gave."
                    raise invalid_arguments((pointer, detail))
                if blob := await self._blob_of(record):
                    return self._file(blob, record)
        detail = "this upload has expired, or is not this caller's. Call create_upload again."
        raise invalid_arguments((pointer, detail))

    async def works(self, url: FileUrl) -> bool:
        records, key = self._record_of(url)
        with _as_problems():
            record = await records.get(key)
            return record is not None and await self._is_active(record.caller)

    async def renew(self, url: FileUrl, owner: str, like: FileUrl | None = None) -> bool:
        """Returns True if `url` works, and renews it for `[files] seconds` if it is `owner`'s.

        If `url` has expired, it is restored to point at the same file as `like`.
        """
        records, key = self._record_of(url)
        with _as_problems():
            record = await records.get(key)
            if record is None and like and (record := await records.get(self._record_of(like)[1])):
                await records.add(key, record, self._seconds)
            if record is None or not await self._is_active(record.caller):
                return False
            if record.owner != owner:
                return True
            if blob := await self._blob_of(record):
                await self._blobs.keep(blob, self._seconds)
            elif record.blob:
                return False
            # `update` stores a copy anew, which renews it.
            return await records.update(key, replace, self._seconds) is not None

    def _record_of(self, url: FileUrl) -> tuple[Records[FileRecord], str]:
        if url.path == UPLOADS_PATH:
            return self._uploads, _upload_id(url.token)
        return self._links, digest(url.token)

    async def _save_upload(
        self,
        key: str,
        record: FileRecord,
        sent: "_Fingerprinted",
        size: int,
        name: str | None,
        media_type: str | None,
    ) -> FileRecord:
        """Returns the record of the upload's first file. `sent` is kept only if it is that."""
        file = await self.save(record.owner, sent, size)
        filled = replace(
            record,
            name=safe_name(name) or record.name,
            media_type=media_type or record.media_type,
            blob=file.id,
            size=file.size,
            fingerprint=sent.fingerprint,
        )
        first = None
        try:
            await self._blobs.keep(Blob(file.id, filled.owner, file.size), self._seconds)
            first = await self._fill(key, filled)
            return first
        finally:
            if first is not filled:
                with suppress(StoreUnavailable):
                    await self._blobs.delete(filled.owner, file.id)

    async def _fill(self, key: str, filled: FileRecord) -> FileRecord:
        """Records an upload's file unless it has one, and returns the record that then stands.

        A slow transfer may outlast the record, which is then made again to last as long as the
        file.
        """
        uploads, seconds = self._uploads, self._seconds
        before = await uploads.update(key, lambda found: found if found.blob else filled, seconds)
        if before:
            return before if before.blob else filled
        if await uploads.add(key, filled, seconds):
            return filled
        return await self._if_active(await uploads.get(key))

    async def _discard(self, content: AsyncIterable[bytes], size: int) -> None:
        """Reads a second file to its end. One that is too large or broken is not the first."""
        try:
            self._check_size(size)
            async for _ in self._within_limit(content):
                pass
        except Problem:
            raise _already_filled() from None

    @contextmanager
    def _transfer(self, owner: str) -> Iterator[None]:
        """Counts one transfer in progress, or raises `overloaded` if `owner` has too many.

        A transfer holds a chunk or two in memory and needs no credential, so the number is bounded.
        """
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

    async def _blob_of(self, record: FileRecord) -> Blob | None:
        return await self._blobs.open(record.owner, record.blob) if record.blob else None

    def _file(self, blob: Blob, record: FileRecord | None = None) -> StoredFile:
        file = StoredFile(blob.id, blob.size, partial(self._blobs.read, blob))
        if record is None:
            return file
        return replace(
            file, name=record.name, media_type=record.media_type, fingerprint=record.fingerprint
        )

    async def _within_limit(self, pieces: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        size = 0
        async for piece in pieces:
            self._check_size(size := size + len(piece))
            yield piece

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            detail = f"The file is over this server's limit of {self.max_bytes:,} bytes"
            raise Problem("file_too_large", f"{detail} ([files] max_bytes).", retryable=True)


class _Fingerprinted:
    """Passes a stream on, and keeps the SHA-256 of what has passed."""

    def __init__(self, pieces: AsyncIterable[bytes]) -> None:
        self._pieces = pieces
        self._hash = sha256()
        self.has_begun = False

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self.has_begun = True
        async for piece in self._pieces:
            self._hash.update(piece)
            yield piece

    @property
    def fingerprint(self) -> str:
        return self._hash.hexdigest()


def safe_name(name: str | None) -> str | None:
    """Returns a file name without folders or unprintable characters, or `None` if none is left.

    A long name loses its start, so that it keeps its suffix.
    """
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


def _as_text(moment: float) -> str:
    """Formats a Unix time as RFC 3339, rounded down so that a URL works until the stated time."""
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _new_token() -> str:
    return _TOKEN_PREFIX + token_urlsafe(_TOKEN_BYTES)


def _upload_id(token: str) -> str:
    """Derives an upload's id from its token. The id hides the URL, so a transcript may hold it."""
    return UPLOAD_PREFIX + digest(token)[:20]


@contextmanager
def _as_problems() -> Iterator[None]:
    try:
        yield
    except QuotaExceeded as error:
        detail = f"{error} Room comes back as earlier files expire, within minutes."
        raise Problem("storage_full", detail, retryable=True) from None
    except (StoreUnavailable, BlobGone):
        detail = "The server cannot reach its files just now. Retry in 5 seconds."
        raise Problem("store_unavailable", detail, retryable=True, retryAfter=5) from None
    except AuthUnavailable as error:
        raise outage("auth_unavailable", error) from None


def _gone() -> Problem:
    return Problem(
        "not_found", "This link has expired or been ended, or is mistyped. Get a new one."
    )


def _already_filled() -> Problem:
    return Problem("conflict", "This link has already taken a different file. Get a new link.")
