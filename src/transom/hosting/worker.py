"""One process that serves HTTP, swaps servers without dropping a call, and stops cleanly."""

import asyncio
import ctypes
import gc
import logging
import platform
import signal
import socket
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from transom.hosting.connections import BACKLOG, BoundedHttpProtocol
from transom.hosting.reloading import POLL_SECONDS, Reloader, report_failure
from transom.server import Server
from transom.server.embedded import EmbeddedServer
from transom.telemetry.logs import flush_log
from transom.telemetry.traces import flush_traces
from transom.web.asgi import Receive, Scope, Send

logger = logging.getLogger("transom")

T = TypeVar("T")

_LARGE_BLOCK_BYTES = 4 * 1024 * 1024


def run(main: Coroutine[Any, Any, T]) -> T:
    """Runs `main` on uvloop where there is one, and then flushes the log and the traces."""
    try:
        if sys.platform == "win32":
            return asyncio.run(main)
        import uvloop

        return uvloop.run(main)
    finally:
        flush_log()
        flush_traces()


async def work(reloader: Reloader, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Serves until SIGINT or SIGTERM, then finishes the calls in flight."""
    app = _ReloadingApp(reloader)
    http = EmbeddedServer(app, http=BoundedHttpProtocol, backlog=BACKLOG)
    on_stop(http.stop)
    await app.current.server.start()
    # The objects made at start-up stay, so the garbage collector can skip them.
    gc.freeze()
    # Collect rarely but often in full, since closed connections are in the oldest generation.
    gc.set_threshold(20_000, 1, 1)
    _return_large_blocks()
    tasks = [asyncio.create_task(task) for task in (app.reload(), _abort_slow_clients(http, app))]
    on_ready()
    try:
        await http.serve([listener])
    finally:
        for task in tasks:
            task.cancel()
        await app.close()


async def work_on_stdio(server: Server) -> None:
    """Serves until the input ends. A signal ends it sooner, once its writes are recorded."""
    serving = asyncio.create_task(server.run_stdio())
    on_stop(lambda: serving.get_loop().call_soon_threadsafe(serving.cancel))
    with suppress(asyncio.CancelledError):
        await serving


class _ActiveServer:
    """A server, and the count of its requests in flight."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.requests = 0

    async def drain(self) -> None:
        while self.requests:  # noqa: ASYNC110 (an event would cost every request)
            await asyncio.sleep(0.1)
        await self.server.close()


class _ReloadingApp:
    """The ASGI app. A request stays with the server that it began on."""

    def __init__(self, reloader: Reloader) -> None:
        self.current = _ActiveServer(reloader.server)
        self._reloader = reloader
        self._draining: set[asyncio.Task[None]] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        active = self.current
        active.requests += 1
        try:
            await active.server.app(scope, receive, send)
        finally:
            active.requests -= 1

    async def reload(self) -> None:
        reloader = self._reloader
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if reloader.is_due() and (server := await asyncio.to_thread(reloader.rebuild)):
                await self._swap(server)

    async def close(self) -> None:
        await asyncio.gather(self.current.drain(), *self._draining)

    async def _swap(self, server: Server) -> None:
        try:
            await server.start()
        except Exception as error:
            report_failure(error)
            return
        old, self.current = self.current, _ActiveServer(server)
        self._reloader.adopt(server)
        draining = asyncio.create_task(old.drain())
        self._draining.add(draining)
        draining.add_done_callback(self._draining.discard)
        # A server has reference cycles, so without a collection it would outlive many reloads.
        draining.add_done_callback(lambda _: gc.collect())
        gc.unfreeze()
        for warning in server.warnings:
            logger.warning("%s", warning)
        logger.info("Reloaded: %d operations.", len(server.catalog.operations))


async def _abort_slow_clients(http: EmbeddedServer, app: _ReloadingApp) -> None:
    while True:
        seconds = app.current.server.settings.limits.client_seconds
        await asyncio.sleep(min(1.0, seconds / 4))
        for connection in list(http.server_state.connections):
            if isinstance(connection, BoundedHttpProtocol):
                connection.abort_if_slow(seconds)


def on_stop(stop: Callable[[], object]) -> None:
    """Calls `stop` at the first SIGINT or SIGTERM. After that, Ctrl-C ends the process at once."""
    # SIGINT is ignored in a worker, and in a shell script's background job.
    handles_ctrl_c = signal.getsignal(signal.SIGINT) != signal.SIG_IGN

    def handle(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if handles_ctrl_c:
            # An orderly exit would wait for each thread that a blocking tool holds.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        stop()

    signal.signal(signal.SIGTERM, handle)
    if handles_ctrl_c:
        signal.signal(signal.SIGINT, handle)


def _return_large_blocks() -> None:
    """Makes glibc return large freed blocks to the system. It would keep any of up to 32 MB."""
    if platform.libc_ver()[0] == "glibc":
        mmap_threshold, trim_threshold = -3, -1  # From malloc.h.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, _LARGE_BLOCK_BYTES)
        mallopt(trim_threshold, 2 * _LARGE_BLOCK_BYTES)
