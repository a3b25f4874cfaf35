"""An ASGI app as the upstream, called with no socket."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from typing import Any
from urllib.parse import unquote, urlsplit

from transom.model import RequestContext
from transom.upstream.messages import (
    HttpRequest,
    HttpResponse,
    StreamedBody,
    TransportError,
    decode_headers,
)
from transom.upstream.streaming import StallTimeout, receive
from transom.urls import origin

logger = logging.getLogger("transom")

IN_PROCESS_URL = "http://localhost"
"""An in-process app's origin if no other is known. Frameworks trust only this host by default."""

_GRACE_SECONDS = 10
# The client address of a caller that has none. It is not 127.0.0.1, which an app may trust.
_NO_ADDRESS = "0.0.0.0"

Event = MutableMapping[str, Any]
App = Callable[..., Awaitable[None]]


class AsgiTransport:
    """A `Transport` that calls an ASGI app in this process."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._running: set[asyncio.Task[None]] = set()

    async def fetch(self, request: HttpRequest, seconds: float, limit: int) -> HttpResponse:
        # The app runs in its own task, since it may go on working after it has answered.
        cycle = (_StreamedCycle if request.sink else _RequestCycle)(request, seconds, limit)
        task = asyncio.create_task(cycle.run(self._app))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            async with cycle.deadline.timeout:
                await cycle.finish()
        except TimeoutError:
            raise TransportError("timeout", "it took too long") from None
        finally:
            cycle.ended.set()
            if cycle.response is None and not request.is_write:
                task.cancel()
        if cycle.response is None:
            raise _unfinished()
        await request.make_room(len(cycle.response.body), seconds)
        return cycle.response

    async def close(self) -> None:
        if self._running:
            await asyncio.wait(self._running, timeout=_GRACE_SECONDS)
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)


class _RequestCycle:
    """The server's side of one ASGI request."""

    def __init__(self, request: HttpRequest, seconds: float, limit: int) -> None:
        self.deadline = StallTimeout(seconds)
        self.response: HttpResponse | None = None
        self.ended = asyncio.Event()
        self._request = request
        self._limit = limit
        self._is_read = False
        body = request.body
        self._chunks = self.deadline.watching(body) if isinstance(body, StreamedBody) else None
        self._start: Event = {}
        self._body = bytearray()

    async def run(self, app: App) -> None:
        try:
            await app(_scope(self._request), self._receive, self._send)
        except _Disconnected:
            pass
        except Exception:
            logger.exception("The upstream app raised an exception.")
            if not self._start:
                self.response = HttpResponse(500, {}, b"", self._request.url)
        finally:
            self.ended.set()

    async def finish(self) -> None:
        """Waits until `response` is set, or the app has ended without one."""
        await self.ended.wait()

    async def _receive(self) -> Event:
        if self._is_read:
            await self.ended.wait()
            return {"type": "http.disconnect"}
        if self._chunks and (chunk := await anext(self._chunks, None)) is not None:
            return {"type": "http.request", "body": chunk, "more_body": True}
        self._is_read = True
        body = b"" if self._chunks else self._request.body or b""
        return {"type": "http.request", "body": body, "more_body": False}

    async def _send(self, message: Event) -> None:
        if self.ended.is_set():
            raise _Disconnected
        if message["type"] == "http.response.start":
            self._start = message
        elif message["type"] == "http.response.body":
            if self._request.method != "HEAD":
                self._body += message.get("body", b"")
            too_large = len(self._body) > self._limit
            if too_large or not message.get("more_body"):
                headers = decode_headers(self._start.get("headers", ()))
                body = b"" if too_large else bytes(self._body)
                status = self._start["status"]
                self.response = HttpResponse(status, headers, body, self._request.url, too_large)
                self.ended.set()


class _StreamedCycle(_RequestCycle):
    """An ASGI request whose response goes to a sink. The app waits while the sink catches up."""

    def __init__(self, request: HttpRequest, seconds: float, limit: int) -> None:
        super().__init__(request, seconds, limit)
        self._seconds = seconds
        self._messages: asyncio.Queue[Event | None] = asyncio.Queue()
        self._room = asyncio.Semaphore(2)

    async def run(self, app: App) -> None:
        try:
            await super().run(app)
        finally:
            self._messages.put_nowait(None)

    async def finish(self) -> None:
        try:
            if start := await self._messages.get():
                headers = decode_headers(start.get("headers", ()))
                head = HttpResponse(start["status"], headers, b"", self._request.url)
                pieces = self.deadline.watching(self._pieces())
                self.response = await receive(
                    self._request, head, pieces, self._seconds, self._limit
                )
        finally:
            self._room.release()

    async def _pieces(self) -> AsyncIterator[bytes]:
        while message := await self._messages.get():
            self._room.release()
            if self._request.method != "HEAD":
                yield bytes(message.get("body", b""))
            if not message.get("more_body"):
                return
        raise _unfinished()

    async def _send(self, message: Event) -> None:
        if self.ended.is_set():
            raise _Disconnected
        if message["type"] == "http.response.start":
            self._start = message
        await self._room.acquire()
        self._messages.put_nowait(message)


def _unfinished() -> TransportError:
    return TransportError("garbled", "it failed before its answer was whole")


class _Disconnected(OSError):
    """Raised when the app sends on a closed connection. ASGI HTTP 2.4 asks for an `OSError`."""


def _scope(request: HttpRequest) -> Event:
    url, inbound = urlsplit(request.url), request.request_context or RequestContext()
    headers = {"host": url.netloc} | {name.lower(): text for name, text in request.headers.items()}
    headers["accept-encoding"] = "identity"
    if request.body is not None:
        headers["content-length"] = str(len(request.body))
    return {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.4"},
        "http_version": "1.1",
        "method": request.method,
        "scheme": url.scheme,
        "path": unquote(url.path) or "/",
        "raw_path": url.path.encode() or b"/",
        "query_string": url.query.encode(),
        "root_path": "",
        "headers": [(name.encode(), text.encode()) for name, text in headers.items()],
        "client": (_NO_ADDRESS if inbound.address in ("", "stdio") else inbound.address, 0),
        "state": dict(inbound.state),
        "server": origin(request.url)[1:],
    }
