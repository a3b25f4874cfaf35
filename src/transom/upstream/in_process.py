"""An ASGI app as the upstream, called with no socket."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any
from urllib.parse import unquote, urlsplit

from transom.upstream.messages import Answer, NoAnswer, Request, decode_headers

log = logging.getLogger("transom")

IN_PROCESS_URL = "http://localhost"
"""The one host name that frameworks trust without being told to."""

_GRACE_SECONDS = 10

Message = MutableMapping[str, Any]
App = Callable[..., Awaitable[None]]


class InProcess:
    def __init__(self, app: App) -> None:
        self._app = app
        self._running: set[asyncio.Task[None]] = set()

    async def fetch(self, request: Request, seconds: float, limit: int) -> Answer:
        # A task of its own, as an app may work on after it has answered.
        conversation = _Conversation(request, limit)
        task = asyncio.create_task(conversation.hold(self._app))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            async with asyncio.timeout(seconds):
                await conversation.ended.wait()
        except TimeoutError:
            raise NoAnswer("timeout", "it took too long") from None
        finally:
            conversation.ended.set()
            if conversation.answer is None and not request.is_write:
                task.cancel()
        if conversation.answer is None:
            raise NoAnswer("garbled", "it failed before its answer was whole")
        return conversation.answer

    async def close(self) -> None:
        if self._running:
            await asyncio.wait(self._running, timeout=_GRACE_SECONDS)
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)


class _Conversation:
    """The server's side of one ASGI request."""

    def __init__(self, request: Request, limit: int) -> None:
        self.answer: Answer | None = None
        self.ended = asyncio.Event()
        self._request = request
        self._limit = limit
        self._is_read = False
        self._start: Message = {}
        self._body = bytearray()

    async def hold(self, app: App) -> None:
        try:
            await app(_scope(self._request), self._receive, self._send)
        except _HungUp:
            pass
        except Exception:
            log.exception("The upstream app raised an exception.")
            if not self._start:
                self.answer = Answer(500, {}, b"", self._request.url)
        finally:
            self.ended.set()

    async def _receive(self) -> Message:
        if self._is_read:
            await self.ended.wait()
            return {"type": "http.disconnect"}
        self._is_read = True
        return {"type": "http.request", "body": self._request.body or b"", "more_body": False}

    async def _send(self, message: Message) -> None:
        if self.ended.is_set():
            raise _HungUp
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
                self.answer = Answer(status, headers, body, self._request.url, too_large)
                self.ended.set()


class _HungUp(OSError):
    """ASGI HTTP 2.4: sending on a closed connection raises an `OSError`."""


def _scope(request: Request) -> Message:
    url = urlsplit(request.url)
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
        # No client address: an app that trusts 127.0.0.1 must not trust every caller.
        "client": None,
        "state": dict(request.state or ()),
        "server": (url.hostname, url.port or 80),
    }
