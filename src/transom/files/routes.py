"""The URLs of `[files] links`: downloads, uploads by PUT, and the page where a person uploads.

The token in a URL is its only credential, so no URL is ever logged.
"""

import re
from collections.abc import AsyncIterable, AsyncIterator
from urllib.parse import quote

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from transom.buffers import declared_length
from transom.files.storage import DOWNLOADS_PATH, UPLOADS_PATH, FileStore, name_in
from transom.media_types import concrete_type, essence
from transom.model.files import StoredFile
from transom.problems import Problem
from transom.store.blobs import CHUNK_BYTES
from transom.web.app import RouteContext
from transom.web.asgi import TRANSFERRED_CHUNKS, App, Receive, Scope, Send
from transom.web.layout import Html, Layout, html

_ANY_TYPE = "application/octet-stream"
# What a browser would run, as a page or as part of one of ours.
_ACTIVE_TYPE = re.compile(r"html|[/+]xml$|xsl|script|css|wasm|^multipart/")
_DOWNLOAD_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
# What curl and some libraries label any body with.
_DEFAULT_TYPES = ("application/x-www-form-urlencoded", _ANY_TYPE)
_FORM_OVERHEAD_BYTES = 64 * 1024
_STYLE = """
#file { width: 100%; margin-top: .35rem; padding: 1.2rem .8rem; font: inherit;
  border: 1px dashed var(--field); border-radius: 8px; }
"""
_FORM = """\
<h1>Upload a file</h1>
<p>Your assistant asked for {wanted}, to use with {vendor}.</p>
{fault}
<form class="spaced" method="post" enctype="multipart/form-data">
<label for="file">File, of up to {limit}</label>
<input id="file" name="file" type="file" required>
<div class="buttons"><button class="primary">Upload</button></div>
</form>
<p class="quiet spaced">This link takes one file, and works for a few minutes.</p>"""
_RECEIVED = """\
<h1>Uploaded</h1>
<p class="done" role="status"><bdi>{name}</bdi> has arrived.</p>
<p class="spaced">You can close this page, and tell your assistant to go on.</p>"""


def routes(files: FileStore, context: RouteContext) -> list[Route]:
    own = _FileRoutes(files, Layout(context.branding, context.settings.server.public_url))
    return [
        Route(f"{DOWNLOADS_PATH}/{{token}}", own.download),
        Route(f"{UPLOADS_PATH}/{{token}}", own.upload, methods=["GET", "POST", "PUT"]),
    ]


class _FileRoutes:
    def __init__(self, files: FileStore, layout: Layout) -> None:
        self._files = files
        self._layout = layout

    async def download(self, request: Request) -> App:
        """The link stays open, and counted, until the whole response has been sent."""

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            try:
                async with self._files.open_link(request.path_params["token"]) as file:
                    await _download(request, file)(scope, receive, send)
            except Problem as problem:
                await self._refusal(request, problem)(scope, receive, send)

        return respond

    async def upload(self, request: Request) -> Response:
        token = request.path_params["token"]
        try:
            if request.method == "PUT":
                return _receipt(await self._receive_body(request, token))
            record = await self._files.find_upload(token)
            if request.method != "POST":
                return self._received(record.name) if record.blob else self._form(record.name)
            try:
                file = await self._receive_form(request, token)
            except Problem as problem:
                if problem.code == "conflict" or not _is_browser(request):
                    raise
                return self._form(record.name, problem)
            return self._received(file.name) if _is_browser(request) else _receipt(file)
        except Problem as problem:
            return self._refusal(request, problem)

    async def _receive_body(self, request: Request, token: str) -> StoredFile:
        headers = request.headers
        if essence(headers.get("content-type", "")) == "multipart/form-data":
            return await self._receive_form(request, token)
        name = name_in(_as_utf8(headers.get("content-disposition", "")))
        body, media_type = _counted(request.stream(), request.scope), headers.get("content-type")
        return await self._files.receive_upload(
            token, body, declared_length(request.headers), name, _stated_type(media_type)
        )

    async def _receive_form(self, request: Request, token: str) -> StoredFile:
        form = _MultipartFileReader(request)
        name, media_type = await form.start()
        at_least = max(0, declared_length(request.headers) - _FORM_OVERHEAD_BYTES)
        return await self._files.receive_upload(token, form.content(), at_least, name, media_type)

    def _form(self, wanted: str | None, problem: Problem | None = None) -> Response:
        fault = problem and html('<p class="fault" role="alert">{text}</p>', text=problem.detail)
        content = html(
            _FORM,
            wanted=html("<strong><bdi>{name}</bdi></strong>", name=wanted) if wanted else "a file",
            vendor=self._layout.branding.title,
            fault=fault or Html(),
            limit=_readable_size(self._files.max_bytes),
        )
        status = problem.status if problem else 200
        return self._layout.page("Upload a file", content, status, style=_STYLE)

    def _received(self, name: str | None) -> Response:
        return self._layout.page("Uploaded", html(_RECEIVED, name=name or "The file"))

    def _refusal(self, request: Request, problem: Problem) -> Response:
        if not _is_browser(request):
            raise problem
        content = html("<h1>This link cannot be used</h1><p>{text}</p>", text=problem.detail)
        return self._layout.page("This link cannot be used", content, problem.status)


class _MultipartFileReader:
    """The one file of a `multipart/form-data` body, read as it arrives."""

    def __init__(self, request: Request) -> None:
        self._body = _counted(request.stream(), request.scope)
        self._field = self._value = b""
        self._headers: dict[bytes, bytes] = {}
        self._file_headers: dict[bytes, bytes] | None = None
        self._pieces: list[bytes] = []
        self._is_in_file = self._has_ended = False
        self._other_bytes = 0
        _, options = parse_options_header(request.headers.get("content-type"))
        if not 0 < len(boundary := options.get(b"boundary", b"")) <= 70:  # RFC 2046, 5.1.1
            raise _bad_form("Send the file's bytes with PUT, or POST it as multipart/form-data.")
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header_field,
                "on_header_value": self._on_header_value,
                "on_header_end": self._on_header_end,
                "on_headers_finished": self._on_headers_finished,
                "on_part_data": self._on_part_data,
                "on_end": self._on_end,
            },
        )

    async def start(self) -> tuple[str | None, str | None]:
        """Reads up to the file, and gives its name and media type."""
        while self._file_headers is None:
            if self._has_ended:
                raise _bad_form("No file was chosen.")
            await self._read()
        media_type = self._file_headers.get(b"content-type", b"").decode("latin-1")
        return _part_name(self._file_headers), _stated_type(media_type)

    async def content(self) -> AsyncIterator[bytes]:
        while self._pieces or not self._has_ended:
            if not self._pieces:
                await self._read()
            pieces, self._pieces = self._pieces, []
            yield b"".join(pieces)

    async def _read(self) -> None:
        if (data := await anext(self._body, None)) is None:
            raise _bad_form("The upload was cut off. Send it again.")
        try:
            self._parser.write(data)
        except FormParserError:
            raise _bad_form("The form is not valid multipart/form-data.") from None
        self._other_bytes += len(data) - sum(map(len, self._pieces))
        if self._other_bytes > _FORM_OVERHEAD_BYTES:
            raise _bad_form("The form holds too much beside its file.")

    def _on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._field += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._value += data[start:end]

    def _on_header_end(self) -> None:
        self._headers[self._field.lower()] = self._value
        self._field = self._value = b""

    def _on_headers_finished(self) -> None:
        headers, self._headers = self._headers, {}
        self._is_in_file = bool(_part_name(headers))
        if self._is_in_file:
            if self._file_headers is not None:
                raise _bad_form("This link takes one file, and the form has several.")
            self._file_headers = headers

    def _on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._is_in_file:
            self._pieces.append(data[start:end])

    def _on_end(self) -> None:
        self._has_ended = True


async def _counted(pieces: AsyncIterable[bytes], scope: Scope) -> AsyncIterator[bytes]:
    """Tells the connection that the transfer moves, so that `client_seconds` starts again."""
    size = 0
    async for piece in pieces:
        size += len(piece)
        scope[TRANSFERRED_CHUNKS] = size // CHUNK_BYTES
        yield piece


def _download(request: Request, file: StoredFile) -> Response:
    media_type = file.media_type or _ANY_TYPE
    headers = _DOWNLOAD_HEADERS | {
        "Content-Type": _ANY_TYPE if _ACTIVE_TYPE.search(essence(media_type)) else media_type,
        "Content-Disposition": _attachment(file.name or "download"),
        "Content-Length": str(file.size),
    }
    if request.method == "HEAD":
        return Response(headers=headers)
    return StreamingResponse(_counted(file.read(), request.scope), headers=headers)


def _attachment(name: str) -> str:
    """RFC 6266, section 5: a plain name for old clients, and the true one."""
    plain = re.sub(r"[^\w .()+,=@-]", "_", name, flags=re.ASCII)
    encoded = "" if plain == name else f"; filename*=UTF-8''{quote(name, safe='')}"
    return f'attachment; filename="{plain}"{encoded}'


def _part_name(headers: dict[bytes, bytes]) -> str:
    disposition = headers.get(b"content-disposition", b"")
    if b"filename*=" in disposition:  # RFC 7578 forbids it in a form, yet .NET sends it.
        return name_in(disposition.decode(errors="replace")) or ""
    _, options = parse_options_header(disposition)
    # Browsers escape a quotation mark so (HTML, "multipart/form-data encoding algorithm").
    return options.get(b"filename", b"").decode(errors="replace").replace("%22", '"')


def _as_utf8(header: str) -> str:
    return header.encode("latin-1").decode(errors="replace")


def _stated_type(media_type: str | None) -> str | None:
    return None if essence(media_type or "") in _DEFAULT_TYPES else concrete_type(media_type)


def _is_browser(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _receipt(file: StoredFile) -> Response:
    return JSONResponse({"upload": file.id, "bytes": file.size})


def _readable_size(size: int) -> str:
    return f"{size // 2**20} MB" if size >= 2**20 else f"{size:,} bytes"


def _bad_form(detail: str) -> Problem:
    return Problem("invalid_request", detail)
