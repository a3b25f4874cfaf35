"""The MCP endpoint over HTTP: one POST, one answer, as JSON or as a short event stream."""

import asyncio
import re
from collections.abc import Callable, Mapping

from transom.auth import client_address
from transom.buffers import SMALL_BYTES, declared_length
from transom.config import Settings
from transom.media_types import essence
from transom.protocol import ClientChannel, McpEndpoint, McpResponse
from transom.web.asgi import (
    CONNECTION,
    DirectConnection,
    Receive,
    Scope,
    Send,
    encoded,
    refusal,
    respond,
    send_body,
)
from transom.web.origins import cors_headers, is_local, preflight

_STREAM_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache",
    "X-Accel-Buffering": "no",
}
_WATCH_AFTER_SECONDS = 0.5
_HOST = re.compile(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:[0-9]{1,5})?", re.ASCII)


class McpRoute:
    """Passes an HTTP request to the `McpEndpoint`, and sends its answer."""

    def __init__(self, endpoint: McpEndpoint, settings: Settings) -> None:
        self._endpoint = endpoint
        self._proxies = settings.server.trusted_proxies
        self._key_header = settings.auth.key_header
        self._links_to_host = settings.files.links and not settings.server.public_url
        self._disconnects = DisconnectWatcher()

    async def __call__(
        self, scope: Scope, headers: Mapping[str, str], receive: Receive, send: Send, toolset: str
    ) -> None:
        cors = cors_headers(headers["origin"]) if "origin" in headers else None
        if refused := self._check(scope["method"], headers):
            await respond(send, refused, cors)
            return
        peer = scope.get("client")
        address = client_address(peer[0] if peer else "", headers, self._proxies)
        channel = HttpChannel(scope, headers, address, receive, send, cors, self._disconnects)
        if "app" in scope:  # Mounted in a host app, which has accepted this Host.
            channel.origin = _requested_origin(scope, headers)
        if self._links_to_host:
            channel.base_url = _local_url(scope, headers)
        channel.toolset = toolset
        channel.connection = direct = scope.get(CONNECTION)
        channel.state = scope.get("state", channel.state)
        try:
            response = await self._endpoint.answer(channel)
            channel.stop_watching()
            is_plain = response.status == 200 and not (cors or response.headers)
            if channel.streaming:
                await channel.end_stream(response.body)
            elif not (direct and is_plain and direct.send_json(send, response.body)):
                await respond(send, response, cors)
        except asyncio.CancelledError:
            if not channel.cancelled_by_hang_up():
                raise
        except _BodyAborted:
            pass
        finally:
            channel.close()

    def _check(self, method: str, headers: Mapping[str, str]) -> McpResponse | None:
        if method != "POST":
            if method == "OPTIONS" and "access-control-request-method" in headers:
                return preflight(headers, self._key_header)
            text = "This MCP server is stateless: it takes POST alone, and has no stream to open."
            return refusal(405, text, {"Allow": "POST"})
        media_type = headers.get("content-type", "")
        if media_type != "application/json" and essence(media_type) != "application/json":
            return refusal(415, "Send the message with Content-Type: application/json.")
        return None


def _requested_origin(scope: Scope, headers: Mapping[str, str]) -> str | None:
    host = headers.get("host", "")
    return f"{scope.get('scheme', 'http')}://{host}" if _HOST.fullmatch(host) else None


def _local_url(scope: Scope, headers: Mapping[str, str]) -> str | None:
    """The server's URL, if the request came straight from this machine."""
    origin = _requested_origin(scope, headers) if is_local(scope, headers) else None
    return origin and origin + scope.get("root_path", "")


class _BodyAborted(Exception):
    """The client went away before its request was whole."""


class HttpChannel(ClientChannel):
    """Reads an HTTP client's request, streams notifications to it, and notices when it goes."""

    streaming = False
    connection: DirectConnection | None = None
    _done = False
    _hung_up = False
    _cancelled: "asyncio.Task[object] | None" = None
    _watcher: "asyncio.Task[None] | None" = None
    _callbacks: list[Callable[[], None]] | None = None

    def __init__(
        self,
        scope: Scope,
        headers: Mapping[str, str],
        address: str,
        receive: Receive,
        send: Send,
        cors: Mapping[str, str] | None,
        watcher: "DisconnectWatcher",
    ) -> None:
        self.headers = headers
        self.address = address
        self._scope = scope
        self._receive = receive
        self._send = send
        self._cors = cors
        self._disconnects = watcher

    async def pages_url(self) -> str | None:
        return _local_url(self._scope, self.headers)

    async def read_body(self, limit: int) -> bytes | None:
        declared = declared_length(self.headers)
        chunks: list[bytes] = []
        size = 0
        while (needed := max(size, declared)) <= limit:
            if needed > SMALL_BYTES and self.reservation:
                await self.reservation.hold("request", needed)
            if (event := await self._receive())["type"] != "http.request":
                raise _BodyAborted
            chunks.append(event.get("body", b""))
            size += len(chunks[-1])
            if size <= limit and not event.get("more_body"):
                return b"".join(chunks)
        return None

    async def notify(self, message: bytes) -> None:
        """Sends a notification. Only the first opens the stream and fixes the status at 200."""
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

    async def end_stream(self, reply: bytes) -> None:
        await send_body(self._send, _event(reply))

    def on_hang_up(self, callback: Callable[[], None]) -> None:
        if self._hung_up:
            callback()
        elif self._callbacks is not None:
            self._callbacks.append(callback)
        elif not self._done:
            self._callbacks = [callback]
            if self.connection:
                self.connection.watch(self._hang_up)
            else:
                self._watcher = asyncio.create_task(self._watch())

    def cancel_on_hang_up(self) -> None:
        if task := asyncio.current_task():
            self._disconnects.add(self, task)

    def watch_for(self, task: "asyncio.Task[object]") -> None:
        self.on_hang_up(lambda: self._cancel(task))

    def cancelled_by_hang_up(self) -> bool:
        """Whether only the client's disconnect cancelled the task, and not a shutdown too."""
        return self._cancelled is not None and self._cancelled.uncancel() == 0

    def stop_watching(self) -> None:
        self._done = True
        self._disconnects.running.pop(self, None)
        if self._watcher is not None:
            self._watcher.cancel()
        elif self._callbacks and self.connection:
            self.connection.watch(None)
        # Both form a cycle with this channel, which would keep its arguments until a collection.
        self._watcher = self._callbacks = None

    def close(self) -> None:
        if not self._done:
            self.stop_watching()
        if self.reservation:
            self.reservation.release()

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


class DisconnectWatcher:
    """Cancels a slow read whose client disconnects. Most reads are fast, so all share one timer."""

    def __init__(self) -> None:
        self.running: dict[HttpChannel, asyncio.Task[object]] = {}
        self._is_due = False

    def add(self, channel: HttpChannel, task: "asyncio.Task[object]") -> None:
        self.running[channel] = task
        if not self._is_due:
            self._is_due = True
            task.get_loop().call_later(_WATCH_AFTER_SECONDS, self._watch)

    def _watch(self) -> None:
        running, self.running, self._is_due = self.running, {}, False
        for channel, task in running.items():
            channel.watch_for(task)


def _event(message: bytes) -> bytes:
    # No event id: it would invite resumption, which needs a session.
    return b"event: message\ndata: %b\n\n" % message
