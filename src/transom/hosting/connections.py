"""The listening socket, and the limits on a client's connection that uvicorn does not set."""

import errno
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from transom.problems import SetupError
from transom.web.asgi import CONNECTION, SLICE_BYTES, TRANSFERRED_CHUNKS, Send

BACKLOG = 4096
MAX_HEAD_BYTES = 256 * 1024
# A load balancer usually waits 60 seconds. Waiting longer keeps it from using a closing connection.
KEEP_ALIVE_SECONDS = 75

_JSON_HEAD = (
    b"HTTP/1.1 200 OK\r\ndate: %b\r\ncontent-length: %d\r\ncontent-type: application/json\r\n\r\n"
)


class BoundedHttpProtocol(HttpToolsProtocol):
    """One client's connection. It uses uvicorn's internals, so pyproject.toml pins uvicorn."""

    _head_bytes = 0
    _head_of: object = None
    _wait: object = None
    _wait_began = 0.0
    _is_idle = False
    _on_lost: Callable[[], None] | None = None

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self.scope[CONNECTION] = self  # type: ignore[literal-required]

    def data_received(self, data: bytes) -> None:
        cycle = self.cycle
        self._is_idle = False
        self._parse(data)
        if self.cycle is cycle and (cycle is None or not cycle.more_body):
            # No request began, and no body was due: these bytes are part of a head.
            self._head_bytes = len(data) + (self._head_bytes if self._head_of is cycle else 0)
            self._head_of = cycle
            if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The headers are over {MAX_HEAD_BYTES} bytes.")

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        on_lost, self._on_lost = self._on_lost, None
        if on_lost:
            on_lost()

    def watch(self, on_lost: Callable[[], None] | None) -> None:
        if on_lost and self.transport.is_closing():
            on_lost()
        else:
            self._on_lost = on_lost
            self.flow.resume_reading()  # A disconnect is noticed only while the socket is read.

    def send_json(self, send: Send, body: bytes) -> bool:
        """Writes a plain 200 in one system call, where uvicorn would make two.

        This saves about 8% of the CPU of a 1 KB read. Most of that is the kernel's.
        """
        cycle = self.cycle
        is_ours = getattr(send, "__self__", None) is cycle  # Else middleware must see it.
        is_ready = cycle.keep_alive and not (self.flow.write_paused or cycle.disconnected)
        if not (is_ours and is_ready and cycle.default_headers) or len(body) > SLICE_BYTES:
            return False
        [(_, date)] = cycle.default_headers
        self.transport.writelines((_JSON_HEAD % (date, len(body)), body))
        cycle.response_started = cycle.response_complete = True
        self.on_response_complete()
        return True

    def on_response_complete(self) -> None:
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            # uvicorn would start a timer. `abort_if_slow` closes idle connections without one.
            self._is_idle = not self.cycle.more_body
            self.cycle.body = bytearray()  # Frees a refused request's unread body.
            self.flow.resume_reading()

    def _should_upgrade(self) -> bool:
        return True  # So that uvicorn leaves a request with `Upgrade` to `_parse`.

    def _parse(self, data: bytes) -> None:
        """Parses `data`, and ignores an offer such as Java's `Upgrade: h2c` (RFC 9110, 7.8).

        The parser stops before such a request's body, so a new parser reads it without the offer.
        """
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserError:
                return self.send_400_response("Invalid HTTP request received.")
            except httptools.HttpParserUpgrade as upgrade:
                method, version = self.parser.get_method(), self.parser.get_http_version()
                if method == b"CONNECT":
                    return self.send_400_response("This is not a proxy.")
                lines = [b"%b %b HTTP/%b" % (method, self.url, version.encode())]
                lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
                data = b"\r\n".join([*lines, b"", data[upgrade.args[0] :]])
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn's.

    def abort_if_slow(self, seconds: float) -> None:
        """Closes a stalled or idle connection. The worker polls this, so requests need no timer."""
        waiting_for = self._waiting_for()
        progress = self.cycle and self.cycle.scope.get(TRANSFERRED_CHUNKS)
        wait = waiting_for and (waiting_for, self.cycle, progress)
        if wait != self._wait:
            self._wait, self._wait_began = wait, monotonic()
        elif waiting_for == "another request":
            if monotonic() - self._wait_began >= KEEP_ALIVE_SECONDS:
                self.transport.close()
        elif wait and monotonic() - self._wait_began >= seconds:
            self.transport.abort()

    def _waiting_for(self) -> str | None:
        if self.transport.get_write_buffer_size():
            return "the client to read"
        if self.cycle is None or self.cycle.response_complete:
            return "another request" if self._is_idle else "a request"
        # While the server waits for room for a body, the delay is not the client's.
        is_held_back = self.flow.read_paused or self.cycle.waiting_for_100_continue
        return "the body" if self.cycle.more_body and not is_held_back else None


def listen(host: str, port: int) -> socket.socket:
    _allow_many_connections()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, UnicodeError, TypeError) as error:
        raise SetupError(_explain(error, host, port)) from None


def _explain(error: Exception, host: str, port: int) -> str:
    code = getattr(error, "errno", None)
    if code == errno.EADDRINUSE:
        return (
            f"Port {port} is in use on {host}. Stop what holds it, or choose another with --port."
        )
    if code == errno.EACCES:
        return f"This user may not listen on port {port}. Choose one above 1023 with --port."
    return f"--host {host} is not an address of this machine. Use 127.0.0.1, or 0.0.0.0 for all."


def _allow_many_connections() -> None:
    """Raises the limit on open files, usually 1,024, since each call holds two sockets."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 65536 if hard == resource.RLIM_INFINITY else min(hard, 65536)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
