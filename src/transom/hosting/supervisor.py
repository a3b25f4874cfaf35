"""Runs several worker processes on one socket, and replaces any that dies."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from transom.hosting.reloading import POLL_SECONDS, Reloader, report_failure
from transom.hosting.worker import run, work
from transom.problems import SetupError
from transom.server import Server
from transom.store.location import IN_MEMORY
from transom.telemetry.metrics import SHARED_FOLDER

logger = logging.getLogger("transom")

ChildMain = Callable[[Callable[[], None]], Coroutine[Any, Any, None]]
"""What a child process runs. It calls its argument once it has started."""


@contextmanager
def shared_metrics() -> Iterator[None]:
    """Sets up a temporary folder through which the workers share their metrics.

    Enter it before a user's module is imported, as that module may import prometheus-client.
    """
    with tempfile.TemporaryDirectory(prefix="transom-metrics-") as folder:
        os.environ[SHARED_FOLDER] = folder
        yield


def supervise(
    reloader: Reloader, listener: socket.socket, workers: int, on_ready: Callable[[], None]
) -> None:
    if sys.platform == "win32":
        raise SetupError("--workers needs fork, which Windows lacks. Run several servers instead.")
    if reloader.server.store_location == IN_MEMORY:
        raise SetupError("Workers cannot share a store in memory. Give --store a file.")
    _Supervisor(reloader, listener).run(workers, on_ready)


class _Supervisor:
    def __init__(self, reloader: Reloader, listener: socket.socket) -> None:
        self._reloader = reloader
        self._listener = listener
        self._workers: list[BaseProcess] = []
        self._stopping = False

    def run(self, count: int, on_ready: Callable[[], None]) -> None:
        signal.signal(signal.SIGTERM, self._stop)
        signal.signal(signal.SIGINT, self._stop)
        try:
            while len(self._workers) < count and not self._stopping:
                self._start_worker()
            on_ready()
            while not self._stopping:
                wait([worker.sentinel for worker in self._workers], POLL_SECONDS)
                self._reload_if_due()
                self._replace_dead_workers(count)
        finally:
            self._listener.close()
            for worker in self._workers:
                worker.terminate()
            for worker in self._workers:
                worker.join()

    def _start_worker(self) -> None:
        self._workers.append(_fork(self._work))

    async def _work(self, on_ready: Callable[[], None]) -> None:
        self._reloader.watches = False
        await work(self._reloader, self._listener, on_ready)

    def _replace_dead_workers(self, count: int) -> None:
        for worker in [worker for worker in self._workers if not worker.is_alive()]:
            self._workers.remove(worker)
            if not self._stopping:
                logger.error("Worker %d ended with code %s.", worker.pid, worker.exitcode)
        if len(self._workers) < count and not self._stopping:
            try:
                self._start_worker()
                logger.info("Worker %d started.", self._workers[-1].pid)
            except SetupError as error:
                logger.error("A worker could not start. %s", error)
                time.sleep(1)

    def _reload_if_due(self) -> None:
        """If a reload is due, builds and test-starts the new server, then signals the workers.

        The supervisor builds the server too, so that a worker that is forked later starts with it.
        """
        if not (self._reloader.is_due() and (server := self._reloader.rebuild())):
            return
        try:
            # The trial runs in a child, as an open store does not survive a fork.
            _fork(partial(_trial_start, server)).join()
        except SetupError as error:
            report_failure(error)
            return
        self._reloader.adopt(server)
        for worker in self._workers:
            if worker.pid and worker.is_alive():
                os.kill(worker.pid, signal.SIGHUP)

    def _stop(self, number: int, _: object) -> None:
        if self._stopping and number == signal.SIGINT:  # A second Ctrl-C does not wait.
            for worker in self._workers:
                worker.kill()
        self._stopping = True


def _fork(main: ChildMain) -> BaseProcess:
    """Forks a child to run `main`. Returns once it is ready, or raises `SetupError`."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=_run_in_child, args=(main, os.getpid(), writer.send))
    child.start()
    writer.close()
    try:
        with reader:
            failure = reader.recv()
    except EOFError:
        failure = "A worker ended as it started. The lines above say why."
    if failure:
        child.join()
        raise SetupError(failure)
    return child


def _run_in_child(main: ChildMain, parent: int, report: Callable[[str | None], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_stop_when_orphaned, args=(parent,), daemon=True).start()
    try:
        run(main(lambda: report(None)))
    except SetupError as error:
        report(str(error))


async def _trial_start(server: Server, on_ready: Callable[[], None]) -> None:
    async with server.lifespan():
        on_ready()


def _stop_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)
