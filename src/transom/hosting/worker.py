"""One process that serves HTTP, swaps servers without dropping a call, and stops cleanly."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import uvicorn

from transom.hosting.connections import Connection
from transom.hosting.listener import BACKLOG
from transom.hosting.reloading import POLL_SECONDS, Reloader, report_failure
from transom.server import Server
from transom.telemetry.logs import flush_log
from transom.telemetry.traces import flush_traces
from transom.web.asgi import Receive, Scope, Send

logger = logging.getLogger("transom")

T = TypeVar("T")

# Longer than a load balancer's usual 60, so that it never sends on a connection as we close it.
_KEEP_ALIVE_SECONDS = 75


def run(main: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run` on the fastest loop, with nothing left unwritten at its end."""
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
    switch = _Switch(reloader)
    http = _Http(
        uvicorn.Config(
            switch,
            interface="asgi3",
            http=Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
    )
    _on_signals(http, switch)
    await switch.current.server.start()
    # What start-up built lives on, so the collector need not look at it again and again.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    chores = [asyncio.create_task(chore) for chore in (switch.reload(), _cut_slow(http, switch))]
    on_ready()
    try:
        await http.serve([listener])
    finally:
        for chore in chores:
            chore.cancel()
        if not http.force_exit:
            await switch.close()


class _Http(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn would raise the signal again before the writes are recorded.


class _Generation:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.requests = 0

    async def retire(self) -> None:
        while self.requests:  # noqa: ASYNC110 (an event would cost every request)
            await asyncio.sleep(0.1)
        await self.server.close()


class _Switch:
    """The ASGI app. A request stays with the server that it began on."""

    def __init__(self, reloader: Reloader) -> None:
        self.current = _Generation(reloader.server)
        self.asked_to_reload = False
        self._reloader = reloader
        self._retiring: set[asyncio.Task[None]] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        generation = self.current
        generation.requests += 1
        try:
            await generation.server.app(scope, receive, send)
        finally:
            generation.requests -= 1

    async def reload(self) -> None:
        reloader = self._reloader
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if self.asked_to_reload or (reloader.watches and reloader.changed()):
                self.asked_to_reload = False
                if server := await asyncio.to_thread(reloader.remake):
                    await self._swap(server)

    async def close(self) -> None:
        await asyncio.gather(self.current.retire(), *self._retiring)

    async def _swap(self, server: Server) -> None:
        try:
            await server.start()
        except Exception as error:
            report_failure(error)
            return
        old, self.current = self.current, _Generation(server)
        self._reloader.server = server
        retiring = asyncio.create_task(old.retire())
        self._retiring.add(retiring)
        retiring.add_done_callback(self._retiring.discard)
        gc.unfreeze()
        for warning in server.warnings:
            logger.warning("%s", warning)
        logger.info("Reloaded: %d operations.", len(server.catalog.operations))


def _on_signals(http: _Http, switch: _Switch) -> None:
    def stop(number: int, _: object) -> None:
        # A second Ctrl-C does not wait.
        http.force_exit = http.should_exit and number == signal.SIGINT
        http.should_exit = True

    def reload(*_: object) -> None:
        switch.asked_to_reload = True

    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, stop)
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, reload)


async def _cut_slow(http: _Http, switch: _Switch) -> None:
    while True:
        seconds = switch.current.server.settings.limits.client_seconds
        await asyncio.sleep(min(1.0, seconds / 4))
        for connection in list(http.server_state.connections):
            if isinstance(connection, Connection):
                connection.cut_if_slow(seconds)
