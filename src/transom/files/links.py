"""Turns an answer into a download link: when `returnLink` asks, or when it is a large binary."""

import mimetypes
from collections.abc import AsyncIterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from transom.answers.content import read_content, starts_as_json
from transom.answers.envelope import not_found_note
from transom.answers.fields import decoded, select
from transom.answers.redaction import in_background, redact_blocks, redact_bytes, text_encoding
from transom.answers.secrets import SecretFields
from transom.answers.segments import split
from transom.auth import CallerRef
from transom.calls.own_arguments import ReservedArguments
from transom.config import Settings
from transom.decoding import declared_encoding
from transom.files import replays
from transom.files.storage import FileStore, name_in, safe_name
from transom.media_types import concrete_type, essence
from transom.model import (
    Audio,
    Block,
    Call,
    Caller,
    Contents,
    Embedded,
    Image,
    JsonObject,
    Link,
    RequestContext,
    Result,
    Tool,
)
from transom.model.files import RETURN_LINK, DownloadSink, FetchAgain, StoredFile
from transom.model.raw_json import BATCH_BYTES, NULL, is_text, members_of, value_of
from transom.model.result import ApiResponse
from transom.problems import Problem, invalid_arguments
from transom.workspaces import workspaces_behind

# Up to this size an answer that will be a link is still read, so that a poll sees its status.
_HELD_BYTES = 1024 * 1024
_SAMPLE_BYTES = 4096
_NOT_ASCII = bytes(range(128, 256))
_NOT_MODIFIED = 304
_ANY_TYPE = "application/octet-stream"


class _Download(NamedTuple):
    """The content that a link will serve, or the problem that kept it from being stored."""

    content: bytes | StoredFile | Problem
    media_type: str
    note: str | None = None
    is_binary: bool = False
    """True if the bytes were not read as data, and so have yet to be redacted."""


class CallFiles:
    """Makes one call's download links and opens its uploads. A tool gets it as `Call.files`."""

    def __init__(
        self,
        store: FileStore,
        settings: Settings,
        tool: Tool,
        caller: Caller,
        request_context: RequestContext,
        own: ReservedArguments,
        secrets: SecretFields,
    ) -> None:
        self._store = store
        self._limits = settings.limits
        self._tool = tool
        self._secrets = secrets
        self._caller = caller
        self._request_context = request_context
        self._base_url = (settings.server.public_url or request_context.base_url or "").rstrip("/")
        self._fields = (own.return_link and own.select_fields) or ()
        self.link_arguments: JsonObject = {}
        if own.return_link:
            self._require_address()
            self.link_arguments = {RETURN_LINK: True, "selectFields": list(self._fields)}

    def sink(self, *, needs_json: bool) -> DownloadSink:
        limits, is_asked = self._limits, bool(self.link_arguments)
        return _Sink(
            self._store,
            self._caller.id,
            min(_HELD_BYTES if is_asked else limits.binary_bytes, limits.upstream_bytes),
            is_asked,
            has_address=bool(self._base_url),
            holds_json=is_asked and bool(needs_json or self._fields or self._tool.polling.poll),
            holds_text=bool(self._tool.output.redact),
            secrets=self._secrets,
        )

    async def create_upload(self, name: str | None, media_type: str | None) -> JsonObject:
        self._require_address()
        if media_type and not concrete_type(media_type):
            raise invalid_arguments(("/mediaType", 'give one type, such as "image/png".'))
        return await self._store.create_upload(self._holder(), name, media_type, self._base_url)

    async def open_upload(self, upload_id: str, pointer: str) -> StoredFile:
        return await self._store.open_upload(self._caller, upload_id, pointer)

    async def without_dead_links(self, result: Result) -> Result:
        return await replays.without_dead_links(self._store, result)

    async def renew_links(self, data: Raw, fetch_again: FetchAgain | None) -> str | None:
        return await replays.renew_links(self._store, self._caller.id, data, fetch_again)

    async def with_link(self, call: Call, result: Result) -> Result:
        """Returns `result`, with a link in place of its content if one is asked for or needed.

        If the link cannot be made, a read raises. A write has already happened, so it gets a note.
        """
        if result.pending or result.outcome == "accepted" or result.is_link or not self._base_url:
            return result
        try:
            if (download := await self._download(call, result)) is not None:
                data, block = await self._link(download, _name_of(call, result, download))
                # A function's other blocks stay beside the link.
                others = redact_blocks(
                    result.blocks[download.is_binary :], self._tool.output.redact
                )
                page = result.page and replace(result.page, items=None)
                linked = replace(
                    result, data=data, blocks=(block, *others), page=page, is_link=True
                )
                result = linked.with_note(download.note)
            blocks = [await self._link_if_large(block) for block in result.blocks]
            return replace(result, blocks=tuple(blocks))
        except Problem as problem:
            if call.tool.effect == "read":
                raise
            note = f"The write succeeded, but its answer is left out. {problem.detail}"
            return replace(result, data=NULL, blocks=(), note=note)

    async def _download(self, call: Call, result: Result) -> _Download | None:
        """Returns the content for the link, or `None` if the result needs no link."""
        is_asked, response = bool(self.link_arguments), result.response
        if response and response.status == _NOT_MODIFIED:
            return None
        if response and not is_asked and self._fits_in_answer(response):
            return None
        file = _file_in(response) if response else _only_block(result)
        if file and (is_asked or not isinstance(file.content, bytes) or self._is_large(file)):
            return file._replace(note=not_found_note(self._fields))
        return await self._data_as_file(call, result) if is_asked else None

    async def _data_as_file(self, call: Call, result: Result) -> _Download:
        """Returns the result's data as a file.

        The file has the API's own bytes, unless paging, `redact` or `selectFields` changed them.
        """
        response, is_shaped = result.response, self._tool.output.redact or self._fields
        data, note = await self._shaped(call, result) if is_shaped else (result.data, None)
        if response and not call.page_token and data == result.data:
            return _Download(response.body, _type_of(response), note)
        if not is_text(data):
            return _Download(bytes(data), "application/json", note)
        media_type = essence(_type_of(response)) if response else "text/plain"
        return _Download(*_encoded(value_of(data), media_type), note)

    async def _shaped(self, call: Call, result: Result) -> tuple[Raw, str | None]:
        """Returns the data after `redact` and `selectFields`, and a note on any missing fields."""
        turn = call.reservation.budget.turn
        data = (await split(result.data, self._tool.output.redact, BATCH_BYTES, turn)).whole()
        if not self._fields:
            return data, None
        await turn(len(data))
        items = result.page.items if result.page else None
        kept, missing = select(decoded(data), self._fields, items)
        return Raw(msgspec.json.encode(kept)), not_found_note(missing)

    def _fits_in_answer(self, response: ApiResponse) -> bool:
        return response.file is None and len(response.body) <= self._limits.binary_bytes

    def _is_large(self, binary: _Download) -> bool:
        return isinstance(binary.content, bytes) and len(binary.content) > self._limits.binary_bytes

    async def _link_if_large(self, block: Block) -> Block:
        binary = _binary_in(block)
        if binary is None or not self._is_large(binary):
            return block
        return (await self._link(binary, _default_name(self._tool, binary.media_type)))[1]

    async def _link(self, download: _Download, name: str) -> tuple[Raw, Link]:
        if isinstance(file := download.content, Problem):
            raise file
        if isinstance(file, bytes):
            if download.is_binary:
                file = await in_background(redact_bytes, file, self._tool.output.redact)
            file = await self._store.save(self._caller.id, file, len(file))
        media_type = concrete_type(download.media_type) or _ANY_TYPE
        named = replace(file, name=name, media_type=media_type)
        link = await self._store.create_link(self._holder(), named, self._base_url)
        data = link | {"mediaType": essence(media_type), "bytes": file.size}
        return Raw(msgspec.json.encode(data)), Link(link["url"], name, essence(media_type))

    def _holder(self) -> CallerRef:
        """The caller, with the workspaces without which a new URL stops working."""
        return CallerRef.of(self._caller, workspaces_behind(self._caller, self._request_context))

    def _require_address(self) -> None:
        if not self._base_url:
            raise Problem(
                "links_unavailable",
                "This server has no address to put in a link, so nothing was sent. Its operator "
                "must serve it over HTTP and, beyond loopback, set [server] public_url.",
                retryable=True,
            )


@dataclass(frozen=True, slots=True)
class _Sink:
    """The `DownloadSink` of one call: decides which bodies are streamed into the file store."""

    store: FileStore
    owner: str
    threshold: int
    is_asked: bool
    has_address: bool
    holds_json: bool
    holds_text: bool
    secrets: SecretFields

    def limit(self, usual: int) -> int:
        return self.store.max_bytes if self.is_asked else usual

    def takes(self, headers: Mapping[str, str], start: bytes) -> bool:
        media_type = headers.get("content-type", "")
        is_binary = _is_binary(media_type, start)
        # `redact` looks into any text, under any media type.
        if self.holds_text and (text_encoding(start) or not is_binary):
            return False
        if self.holds_json and not is_binary and starts_as_json(start):
            return False
        if not is_binary and self.secrets.must_read_whole(start):
            return False
        return self.has_address and (self.is_asked or is_binary)

    async def save(self, pieces: AsyncIterable[bytes], size: int) -> StoredFile | Problem:
        try:
            return await self.store.save(self.owner, self.secrets.watch(pieces), size)
        except Problem as problem:
            return problem


def _is_binary(media_type: str, start: bytes) -> bool:
    """Returns True if a body that begins with `start` would be read as binary."""
    sample = start[:_SAMPLE_BYTES]
    # The sample must not end inside a character.
    return isinstance(read_content(sample.rstrip(_NOT_ASCII) or sample, media_type), bytes)


def _encoded(text: str, media_type: str) -> tuple[bytes, str]:
    """Returns `text` as bytes, and its media type.

    XML keeps the encoding that it declares, since a file on disk has no other label.
    """
    content = text.encode()
    if (encoding := declared_encoding(content, media_type)) and encoding != "utf-8":
        with suppress(LookupError, UnicodeError):
            return text.encode(encoding), media_type
    return content, f"{media_type}; charset=utf-8"


def _type_of(response: ApiResponse) -> str:
    return response.headers.get("content-type", "")


def _file_in(response: ApiResponse) -> _Download | None:
    """Returns the response's body as a download, if it was streamed or is binary."""
    if response.file is not None:
        return _Download(response.file, _type_of(response))
    if isinstance(read_content(response.body, _type_of(response)), bytes):
        return _Download(response.body, _type_of(response), is_binary=True)
    return None


def _binary_in(block: Block) -> _Download | None:
    match block:
        case Image(data, media_type) | Audio(data, media_type):
            return _Download(data, media_type, is_binary=True)
        case Embedded(Contents(blob=bytes(data))):
            return _Download(data, block.contents.mime_type or "", is_binary=True)
    return None


def _only_block(result: Result) -> _Download | None:
    """Returns the first block as a download, if it is binary and `data` only describes it."""
    binary = _binary_in(result.blocks[0]) if result.blocks else None
    return binary if binary and {"mediaType", "bytes"} <= members_of(result.data).keys() else None


def _name_of(call: Call, result: Result, download: _Download) -> str:
    if response := result.response:
        last = safe_name(unquote(urlsplit(response.url).path))
        given = name_in(response.headers.get("content-disposition", ""))
        if name := given or (last if last and "." in last else None):
            return name
    return _default_name(call.tool, download.media_type)


def _default_name(tool: Tool, media_type: str) -> str:
    return tool.name.removesuffix(".poll") + (mimetypes.guess_extension(essence(media_type)) or "")
