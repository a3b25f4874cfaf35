"""The MCP endpoint over HTTP: one POST, one answer, as JSON or as a short event stream."""

import asyncio
from collections.abc import Callable, Mapping

from transom.auth import client_address
from transom.config import Settings
from transom.protocol import Endpoint, Line, Response
from transom.web.asgi import Receive, Scope, Send, encoded, refusal, respond
from transom.web.origins import cors_headers, preflight

_STREAM_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache",
    "X-Accel-Buffering": "no",
}
# Most reads end sooner, and are spared the cost of watching their connection.
_WATCH_AFTER_SECONDS = 0.5


class McpRoute:
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self._endpoint = endpoint
        self._request_bytes = settings.limits.request_bytes
        self._proxies = settings.server.trusted_proxies
        self._key_header = settings.auth.key_header

    async def __call__(
        self, scope: Scope, headers: Mapping[str, str], receive: Receive, send: Send
    ) -> None:
        cors = cors_headers(headers["origin"]) if "origin" in headers else None
        body = self._check(scope["method"], headers) or await self._read(receive)
        if not isinstance(body, bytes):
            if body is not None:
                await respond(send, body, cors)
            return
        peer = scope.get("client")
        address = client_address(peer[0] if peer else "", headers, self._proxies)
        line = HttpLine(headers, address, receive, send, cors)
        line.state = scope.get("state", line.state)
        try:
            response = await self._endpoint.answer(body, line)
        except asyncio.CancelledError:
            if not line.cancelled_by_hang_up():
                raise
            return
        finally:
            line.stop_watching()
        if line.streaming:
            await send({"type": "http.response.body", "body": _event(response.body)})
        else:
            await respond(send, response, cors)

    def _check(self, method: str, headers: Mapping[str, str]) -> Response | None:
        if method != "POST":
            if method == "OPTIONS" and "access-control-request-method" in headers:
                return preflight(headers, self._key_header)
            text = "This MCP server is stateless: it takes POST alone, and has no stream to open."
            return refusal(405, text, {"Allow": "POST"})
        media_type = headers.get("content-type", "")
        if media_type != "application/json" and not _is_json(media_type):
            return refusal(415, "Send the message with Content-Type: application/json.")
        length = headers.get("content-length", "")
        if length.isdecimal() and (len(length) > 18 or int(length) > self._request_bytes):
            return self._too_large()
        return None

    async def _read(self, receive: Receive) -> bytes | Response | None:
        """The body, a refusal, or `None` if the client has gone."""
        chunks: list[bytes] = []
        size = 0
        while (event := await receive())["type"] == "http.request":
            chunks.append(event.get("body", b""))
            if (size := size + len(chunks[-1])) > self._request_bytes:
                return self._too_large()
            if not event.get("more_body"):
                return b"".join(chunks)
        return None

    def _too_large(self) -> Response:
        return refusal(413, f"The request is over the limit of {self._request_bytes} bytes.")


class HttpLine(Line):
    streaming = False
    _done = False
    _hung_up = False
    _cancelled: "asyncio.Task[object] | None" = None
    _watcher: "asyncio.Task[None] | asyncio.TimerHandle | None" = None
    _callbacks: list[Callable[[], None]] | None = None

    def __init__(
        self,
        headers: Mapping[str, str],
        address: str,
        receive: Receive,
        send: Send,
        cors: Mapping[str, str] | None,
    ) -> None:
        self.headers = headers
        self.address = address
        self._receive = receive
        self._send = send
        self._cors = cors

    async def notify(self, message: bytes) -> None:
        """The stream starts with the first notification, so earlier refusals keep their status."""
        if self._done or self._hung_up or "text/event-stream" not in self.headers.get("accept", ""):
            return
        try:
            if not self.streaming:
                self.streaming = True
                headers = encoded({**_STREAM_HEADERS, **(self._cors or {})})
                await self._send({"type": "http.response.start", "status": 200, "headers": headers})
            body = _event(message)
            await self._send({"type": "http.response.body", "body": body, "more_body": True})
        except OSError:  # ASGI 2.4: the client has gone. A write must not fail for that.
            self._hang_up()

    def on_hang_up(self, callback: Callable[[], None]) -> None:
        if self._hung_up:
            callback()
        elif self._callbacks is not None:
            self._callbacks.append(callback)
        elif not self._done:
            self._callbacks = [callback]
            self._watcher = asyncio.create_task(self._watch())

    def cancel_on_hang_up(self) -> None:
        task = asyncio.current_task()
        if task is not None and self._watcher is None:
            self._watcher = task.get_loop().call_later(
                _WATCH_AFTER_SECONDS, self.on_hang_up, lambda: self._cancel(task)
            )

    def cancelled_by_hang_up(self) -> bool:
        """Whether the cancellation was ours alone, and not the server's too."""
        return self._cancelled is not None and self._cancelled.uncancel() == 0

    def stop_watching(self) -> None:
        self._done = True
        if self._watcher is not None:
            self._watcher.cancel()

    async def _watch(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._hang_up()

    def _hang_up(self) -> None:
        self._hung_up = True
        for callback in self._callbacks or ():
            callback()
        self._callbacks = None

    def _cancel(self, task: "asyncio.Task[object]") -> None:
        self._cancelled = task
        task.cancel()


def _event(message: bytes) -> bytes:
    # No event id: it would invite resumption, which needs a session.
    return b"event: message\ndata: %b\n\n" % message


def _is_json(media_type: str) -> bool:
    return media_type.partition(";")[0].strip().lower() == "application/json"
