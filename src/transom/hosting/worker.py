"""One process that serves HTTP, swaps servers without dropping a call, and stops cleanly."""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import uvicorn

from transom.hosting.connections import Connection
from transom.hosting.listener import BACKLOG
from transom.hosting.reloading import POLL_SECONDS, Reloader, report_failure
from transom.hosting.signals import on_stop
from transom.server import Server
from transom.store import describe_location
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
    on_stop(http.stop)
    await switch.current.server.start()
    # What start-up built lives on, so the collector need not look at it again and again.
    gc.freeze()
    # Collections are rare, so many must be full ones: closed connections are old garbage.
    gc.set_threshold(20_000, 1, 1)
    chores = [asyncio.create_task(chore) for chore in (switch.reload(), _cut_slow(http, switch))]
    on_ready()
    try:
        await http.serve([listener])
    finally:
        for chore in chores:
            chore.cancel()
        await switch.close()


async def work_on_stdio(server: Server) -> None:
    """Serves until the input ends. A signal ends it sooner, once its writes are recorded."""
    serving = asyncio.create_task(server.run_stdio())
    on_stop(lambda: serving.get_loop().call_soon_threadsafe(serving.cancel))
    with suppress(asyncio.CancelledError):
        await serving


class _Http(uvicorn.Server):
    def stop(self) -> None:
        self.should_exit = True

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
            if reloader.is_due() and (server := await asyncio.to_thread(reloader.remake)):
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
        for warning in (*server.warnings, *_losses(old.server, server)):
            logger.warning("%s", warning)
        logger.info("Reloaded: %d operations.", len(server.catalog.operations))


def _losses(old: Server, new: Server) -> Iterator[str]:
    """A store can move unasked: with no settings file, it follows the upstream's URL."""
    was, now = (describe_location(server.store_location) for server in (old, new))
    if was != now:
        yield f"The store is now {now}. Keys, grants and records of writes stay behind in {was}."
    before, after = (server.settings.server.secrets for server in (old, new))
    if before != after and not (before and before[0] in after):
        yield "The secret has changed. What the old one sealed opens only while that is listed too."


async def _cut_slow(http: _Http, switch: _Switch) -> None:
    while True:
        seconds = switch.current.server.settings.limits.client_seconds
        await asyncio.sleep(min(1.0, seconds / 4))
        for connection in list(http.server_state.connections):
            if isinstance(connection, Connection):
                connection.cut_if_slow(seconds)
