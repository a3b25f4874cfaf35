"""MCP over standard input and output, one JSON message a line."""

import asyncio
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout, suppress
from typing import NamedTuple

from transom.model import ANONYMOUS
from transom.protocol.context import ClientChannel
from transom.protocol.jsonrpc import TRANSPORT_ERROR, MessageId, RpcError, RpcMessage, parse
from transom.protocol.methods import MethodDispatcher
from transom.protocol.revisions import VERSION


class StandardStreams(NamedTuple):
    """File descriptors of the process's real standard input and output."""

    input: int
    output: int


PagesUrl = Callable[[], Awaitable[str | None]]
"""Gives the address at which a person on this machine reaches the server's pages."""

_protected: list[StandardStreams] = []


@contextmanager
def protected_streams() -> Iterator[StandardStreams]:
    """Reserves the real standard input and output for the protocol.

    Calls may be nested. Other code in the process, and in its children, prints to standard error
    and reads nothing.
    """
    if _protected:
        yield _protected[0]
        return
    real = StandardStreams(os.dup(0), os.dup(1))
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    # No flush before this: what was printed earlier and is still buffered is diverted too.
    os.dup2(2, 1)
    sys.stdout.flush()
    _protected.append(real)
    try:
        with redirect_stdout(sys.stderr):
            yield real
    finally:
        _protected.clear()
        sys.stdout.flush()
        for number, saved in enumerate(real):
            os.dup2(saved, number)
            os.close(saved)


async def serve_stdio(methods: MethodDispatcher, request_bytes: int, pages_url: PagesUrl) -> None:
    """Serves until standard input ends, and then waits for the requests that are still running."""
    with protected_streams() as streams:
        await _StdioChannel(methods, streams, request_bytes, pages_url).run()


class _StdioChannel(ClientChannel):
    """The stdio transport. It has no sign-in, as whoever starts the process has its credentials."""

    address = "stdio"

    def __init__(
        self,
        methods: MethodDispatcher,
        streams: StandardStreams,
        request_bytes: int,
        pages_url: PagesUrl,
    ) -> None:
        self._methods = methods
        self._streams = streams
        self._request_bytes = request_bytes
        self._pages_url = pages_url
        # A client that is slow to read blocks this thread, not the calls.
        self._writer = ThreadPoolExecutor(1)
        self._negotiated: str | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._running: dict[MessageId, asyncio.Task[None]] = {}

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        ended = asyncio.Event()
        threading.Thread(target=self._read, args=(loop, ended), daemon=True).start()
        try:
            await ended.wait()
            if self._tasks:
                await asyncio.wait(self._tasks)
        finally:
            self._writer.shutdown(wait=False, cancel_futures=True)

    async def pages_url(self) -> str | None:
        return await self._pages_url()

    async def notify(self, message: bytes) -> None:
        with suppress(RuntimeError):  # Serving has ended, and a write runs on without its client.
            await asyncio.shield(asyncio.wrap_future(self._writer.submit(self._write, message)))

    def _write(self, message: bytes) -> None:
        with suppress(OSError), open(self._streams.output, "wb", closefd=False) as output:
            output.write(message + b"\n")

    def _read(self, loop: asyncio.AbstractEventLoop, ended: asyncio.Event) -> None:
        longest = self._request_bytes + len(b"\r\n")
        with os.fdopen(os.dup(self._streams.input), "rb") as source, suppress(RuntimeError):
            while line := source.readline(longest):
                tail = line
                while len(tail) == longest and not tail.endswith(b"\n"):
                    tail = source.readline(longest)
                if len(line) == longest or line.strip():
                    loop.call_soon_threadsafe(self._start, line.rstrip(b"\r\n"))
            loop.call_soon_threadsafe(ended.set)

    def _start(self, line: bytes) -> None:
        task = asyncio.create_task(self._handle_line(line))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _handle_line(self, line: bytes) -> None:
        id: MessageId = None
        try:
            if len(line) > self._request_bytes:
                text = f"The message is over the limit of {self._request_bytes} bytes."
                raise RpcError(TRANSPORT_ERROR, text)
            message = parse(line)
            if isinstance(message, list):
                revision = self._methods.revisions.select_for_batch(message, self._negotiated)
                reply = await self._methods.answer_batch(message, revision, ANONYMOUS, self)
            else:
                id = message.id
                reply = await self._answer(message)
        except RpcError as error:
            reply = error.reply(id)
        if reply:
            await self.notify(reply)

    async def _answer(self, message: RpcMessage) -> bytes:
        if not message.wants_reply:
            cancelled = message.params.get("requestId")
            is_id = message.method == "notifications/cancelled" and isinstance(cancelled, str | int)
            if is_id and cancelled in self._running:
                self._running[cancelled].cancel()
            return b""
        revision = self._methods.revisions.select(
            message, message.meta.get(VERSION, self._negotiated)
        )
        if message.method == "initialize" and revision.handshake:
            self._negotiated = revision.name
        if task := asyncio.current_task():
            self._running[message.id] = task
        try:
            return (await self._methods.answer(message, revision, ANONYMOUS, self))[1]
        finally:
            self._running.pop(message.id, None)
