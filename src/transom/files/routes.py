"""The URLs of `[files] links`: downloads, uploads by PUT, and the page where a person uploads.

The token in a URL is its only credential, so no URL is ever logged.
"""

import re
from collections.abc import AsyncIterable, AsyncIterator
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from transom.buffers import declared_length
from transom.files.multipart import FORM_OVERHEAD_BYTES, MultipartFileReader
from transom.files.storage import DOWNLOADS_PATH, UPLOADS_PATH, FileStore, name_in
from transom.media_types import concrete_type, essence
from transom.model.files import StoredFile
from transom.problems import Problem
from transom.store.blobs import CHUNK_BYTES
from transom.web.asgi import TRANSFERRED_CHUNKS, App, Receive, Scope, Send
from transom.web.context import RouteContext
from transom.web.layout import Layout

_ANY_TYPE = "application/octet-stream"
# Media types that a browser would run, as a page or as part of one of our pages.
_ACTIVE_TYPE = re.compile(r"html|[/+]xml$|xsl|script|css|wasm|^multipart/")
_DOWNLOAD_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
# Media types that curl and some libraries give any body by default.
_DEFAULT_TYPES = ("application/x-www-form-urlencoded", _ANY_TYPE)


def routes(files: FileStore, context: RouteContext) -> list[Route]:
    own = _FileRoutes(files, Layout(context, "transom.files"))
    return [
        Route(f"{DOWNLOADS_PATH}/{{token}}", own.download),
        Route(f"{UPLOADS_PATH}/{{token}}", own.upload, methods=["GET", "POST", "PUT"]),
    ]


class _FileRoutes:
    def __init__(self, files: FileStore, layout: Layout) -> None:
        self._files = files
        self._layout = layout

    async def download(self, request: Request) -> App:
        """Sends a file. The link counts as in use until the whole response has been sent."""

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
        body = _counted(request.stream(), request.scope)
        form = MultipartFileReader(body, request.headers.get("content-type"))
        name, media_type = await form.start()
        at_least = max(0, declared_length(request.headers) - FORM_OVERHEAD_BYTES)
        return await self._files.receive_upload(
            token, form.content(), at_least, name, _stated_type(media_type)
        )

    def _form(self, wanted: str | None, problem: Problem | None = None) -> Response:
        return self._layout.page(
            "upload.html",
            problem.status if problem else 200,
            wanted=wanted,
            problem=problem,
            limit=_readable_size(self._files.max_bytes),
        )

    def _received(self, name: str | None) -> Response:
        return self._layout.page("uploaded.html", name=name)

    def _refusal(self, request: Request, problem: Problem) -> Response:
        if not _is_browser(request):
            raise problem
        return self._layout.page("bad_link.html", problem.status, problem=problem)


async def _counted(pieces: AsyncIterable[bytes], scope: Scope) -> AsyncIterator[bytes]:
    """Passes `pieces` on and records the progress, which restarts `client_seconds`."""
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
    """A Content-Disposition with an ASCII name and the true name (RFC 6266, section 5)."""
    plain = re.sub(r"[^\w .()+,=@-]", "_", name, flags=re.ASCII)
    encoded = "" if plain == name else f"; filename*=UTF-8''{quote(name, safe='')}"
    return f'attachment; filename="{plain}"{encoded}'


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
