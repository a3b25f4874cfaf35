"""The way back to an HTTP client during its request: a short event stream, and its hanging up."""

import asyncio
from collections.abc import Callable, Mapping

from transom.protocol import Line
from transom.web.asgi import Receive, Send, encoded

_STREAM_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache",
    "X-Accel-Buffering": "no",
}
_LOOK_EVERY_SECONDS = 0.5


class HttpLine(Line):
    streaming = False
    _done = False
    _hung_up = False
    _cancelled: "asyncio.Task[object] | None" = None
    _watcher: "asyncio.Task[None] | None" = None
    _callbacks: list[Callable[[], None]] | None = None

    def __init__(
        self,
        headers: Mapping[str, str],
        address: str,
        receive: Receive,
        send: Send,
        cors: Mapping[str, str] | None,
        slow_reads: "SlowReads",
    ) -> None:
        self.headers = headers
        self.address = address
        self._receive = receive
        self._send = send
        self._cors = cors
        self._slow_reads = slow_reads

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

    async def end_stream(self, reply: bytes) -> None:
        await self._send({"type": "http.response.body", "body": _event(reply)})

    def on_hang_up(self, callback: Callable[[], None]) -> None:
        if self._hung_up:
            callback()
        elif self._callbacks is not None:
            self._callbacks.append(callback)
        elif not self._done:
            self._callbacks = [callback]
            self._watcher = asyncio.create_task(self._watch())

    def cancel_on_hang_up(self) -> None:
        if task := asyncio.current_task():
            self._slow_reads.add(self, task)

    def watch_for(self, task: "asyncio.Task[object]") -> None:
        self.on_hang_up(lambda: self._cancel(task))

    def cancelled_by_hang_up(self) -> bool:
        """Whether the cancellation was ours alone, and not the server's too."""
        return self._cancelled is not None and self._cancelled.uncancel() == 0

    def stop_watching(self) -> None:
        self._done = True
        self._slow_reads.running.pop(self, None)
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


class SlowReads:
    """Most reads end at once, so one timer finds those whose connection is worth watching."""

    def __init__(self) -> None:
        self.running: dict[HttpLine, asyncio.Task[object]] = {}
        self._is_due = False

    def add(self, line: HttpLine, task: "asyncio.Task[object]") -> None:
        self.running[line] = task
        if not self._is_due:
            self._is_due = True
            task.get_loop().call_later(_LOOK_EVERY_SECONDS, self._watch)

    def _watch(self) -> None:
        running, self.running, self._is_due = self.running, {}, False
        for line, task in running.items():
            line.watch_for(task)


def _event(message: bytes) -> bytes:
    # No event id: it would invite resumption, which needs a session.
    return b"event: message\ndata: %b\n\n" % message
