"""Bounds on what a client's connection may cost, which uvicorn does not set."""

from time import monotonic

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from transom.hosting.joining import JoinedWrites

MAX_HEAD_BYTES = 256 * 1024


class Connection(HttpToolsProtocol):
    _head_bytes = 0
    _head_of: object = None
    _wait: object = None
    _wait_began = 0.0

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        if self.scope["method"] == "POST":
            self.cycle.transport = JoinedWrites(self.transport)

    def data_received(self, data: bytes) -> None:
        cycle = self.cycle
        super().data_received(data)
        if self.cycle is cycle and (cycle is None or not cycle.more_body):
            # No request began, and no body was due: these bytes are part of a head.
            self._head_bytes = len(data) + (self._head_bytes if self._head_of is cycle else 0)
            self._head_of = cycle
            if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The headers are over {MAX_HEAD_BYTES} bytes.")

    def cut_if_slow(self, seconds: float) -> None:
        """Called now and then, so that a request needs no timer of its own."""
        waiting_for = self._waiting_for()
        wait = waiting_for and (waiting_for, self.cycle)
        if wait != self._wait:
            self._wait, self._wait_began = wait, monotonic()
        elif wait and monotonic() - self._wait_began >= seconds:
            self.transport.abort()

    def _waiting_for(self) -> str | None:
        if self.transport.get_write_buffer_size():
            return "the client to read"
        if self.cycle is None or self.cycle.response_complete:
            # An idle connection is left to uvicorn's keep-alive timer.
            return None if self.timeout_keep_alive_task else "a request"
        return "the body" if self.cycle.more_body else None
