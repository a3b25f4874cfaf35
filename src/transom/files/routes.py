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
from transom.files.storage import DOWNLOADS_PATH, UPLOADS_PATH, FileRecord, FileStore, name_in
from transom.media_types import concrete_type, essence
from transom.model import JsonObject
from transom.model.files import StoredFile
from transom.problems import Problem
from transom.store.blobs import CHUNK_BYTES
from transom.web.asgi import TRANSFERRED_CHUNKS, App, Receive, Scope, Send, is_browser
from transom.web.context import RouteContext
from transom.web.layout import Layout, redirect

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
                await self._refusal(request, problem, "download")(scope, receive, send)

        return respond

    async def upload(self, request: Request) -> Response:
        token = request.path_params["token"]
        if request.method == "PUT":
            return JSONResponse(await self._receive_body(request, token))
        try:
            record = await self._files.find_upload(token)
        except Problem as problem:
            return self._refusal(request, problem, "upload")
        if request.method != "POST":
            return self._page(record, refused=request.query_params.get("refused", ""))
        if is_browser(request.headers):
            return await self._take_form(request, token)
        return JSONResponse(await self._receive_form(request, token))

    async def _take_form(self, request: Request, token: str) -> Response:
        """Redirects to the page, so that a reload or Back shows what stands, and sends nothing."""
        try:
            await self._receive_form(request, token)
        except Problem as problem:
            # To a person, a file that the quota could never hold is too large: waiting is no use.
            never_fits = declared_length(request.headers) > self._files.largest_upload
            code = (
                "file_too_large" if problem.code == "storage_full" and never_fits else problem.code
            )
            return redirect(f"{token}?refused={code}")
        return redirect(token)

    async def _receive_body(self, request: Request, token: str) -> JsonObject:
        headers = request.headers
        if essence(headers.get("content-type", "")) == "multipart/form-data":
            return await self._receive_form(request, token)
        name = name_in(_as_utf8(headers.get("content-disposition", "")))
        body, media_type = _counted(request.stream(), request.scope), headers.get("content-type")
        return await self._files.receive_upload(
            token, body, declared_length(request.headers), name, _stated_type(media_type)
        )

    async def _receive_form(self, request: Request, token: str) -> JsonObject:
        body = _counted(request.stream(), request.scope)
        form = MultipartFileReader(body, request.headers.get("content-type"))
        name, media_type = await form.start()
        at_least = max(0, declared_length(request.headers) - FORM_OVERHEAD_BYTES)
        return await self._files.receive_upload(
            token, form.content(), at_least, name, _stated_type(media_type)
        )

    def _page(self, record: FileRecord, refused: str) -> Response:
        """`refused` is the code of the last try's problem, which the template puts in words."""
        template = "uploaded.html" if record.blob else "upload.html"
        size, limit = _readable_size(record.size), _readable_size(self._files.largest_upload)
        return self._layout.page(
            template, name=record.name, size=size, limit=limit, refused=refused
        )

    def _refusal(self, request: Request, problem: Problem, purpose: str) -> Response:
        if not is_browser(request.headers):
            raise problem
        is_gone = problem.code == "not_found"
        return self._layout.page("bad_link.html", problem.status, is_gone=is_gone, purpose=purpose)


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


def _readable_size(size: int) -> str:
    """Rounds down, so that a file of the stated limit fits."""
    for unit, name in ((2**30, "GB"), (2**20, "MB"), (2**10, "KB")):
        if size >= unit:
            return f"{size * 10 // unit / 10:g} {name}"
    return f"{size} {'byte' if size == 1 else 'bytes'}"
