"""MCP over standard input and output, one JSON message a line."""

import asyncio
import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import BinaryIO

from transom.model import ANONYMOUS
from transom.protocol.batches import answer_batch, sort_batch
from transom.protocol.exchange import Line
from transom.protocol.jsonrpc import TRANSPORT_ERROR, Message, MessageId, RpcError, parse
from transom.protocol.methods import Methods
from transom.protocol.revisions import VERSION


@contextmanager
def protected_stdout() -> Iterator[BinaryIO]:
    """Yields the real standard output, while all else that is printed goes to standard error."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "wb") as real:
        os.dup2(2, 1)
        try:
            yield real
        finally:
            sys.stdout.flush()
            os.dup2(real.fileno(), 1)


class Stdio(Line):
    """Whoever starts the process holds its credentials, so there is no sign-in."""

    address = "stdio"

    def __init__(self, methods: Methods, output: BinaryIO, request_bytes: int) -> None:
        self._methods = methods
        self._output = output
        self._request_bytes = request_bytes
        self._writer = ThreadPoolExecutor(1)
        self._settled: str | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._running: dict[MessageId, asyncio.Task[None]] = {}

    async def run(self) -> None:
        """Serves until the input ends, and then answers what is still running."""
        loop = asyncio.get_running_loop()
        ended = asyncio.Event()
        threading.Thread(target=self._read, args=(loop, ended), daemon=True).start()
        await ended.wait()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def notify(self, message: bytes) -> None:
        await asyncio.shield(asyncio.wrap_future(self._writer.submit(self._write, message)))

    def _write(self, message: bytes) -> None:
        with suppress(BrokenPipeError):
            self._output.write(message + b"\n")
            self._output.flush()

    def _read(self, loop: asyncio.AbstractEventLoop, ended: asyncio.Event) -> None:
        # Not sys.stdin: a thread that waits on it holds a lock that shutdown needs.
        with os.fdopen(os.dup(0), "rb") as source, suppress(RuntimeError):
            while line := source.readline(self._request_bytes + 1):
                tail = line
                while len(tail) > self._request_bytes and not tail.endswith(b"\n"):
                    tail = source.readline(self._request_bytes + 1)
                if line.strip():
                    loop.call_soon_threadsafe(self._start, line)
            loop.call_soon_threadsafe(ended.set)

    def _start(self, line: bytes) -> None:
        task = asyncio.create_task(self._take(line))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _take(self, line: bytes) -> None:
        id: MessageId = None
        try:
            if len(line) > self._request_bytes:
                text = f"The message is over the limit of {self._request_bytes} bytes."
                raise RpcError(TRANSPORT_ERROR, text)
            message = parse(line)
            if isinstance(message, list):
                revision = sort_batch(self._methods.served, message, self._settled)
                reply = await answer_batch(self._methods, message, revision, ANONYMOUS, self)
            else:
                id = message.id
                reply = await self._answer(message)
        except RpcError as error:
            reply = error.reply(id)
        if reply:
            await self.notify(reply)

    async def _answer(self, message: Message) -> bytes:
        if not message.wants_reply:
            cancelled = message.params.get("requestId")
            is_id = message.method == "notifications/cancelled" and isinstance(cancelled, str | int)
            if is_id and cancelled in self._running:
                self._running[cancelled].cancel()
            return b""
        revision = self._methods.served.sort(message, message.meta.get(VERSION, self._settled))
        if message.method == "initialize" and revision.handshake:
            self._settled = revision.name
        if task := asyncio.current_task():
            self._running[message.id] = task
        try:
            return (await self._methods.answer(message, revision, ANONYMOUS, self))[1]
        finally:
            self._running.pop(message.id, None)
