"""Several workers on one socket. One that dies is replaced."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from transom.hosting.reloading import POLL_SECONDS, Reloader
from transom.hosting.worker import run, work
from transom.problems import SetupError
from transom.telemetry.metrics import SHARED_FOLDER

logger = logging.getLogger("transom")


def supervise(
    reloader: Reloader, listener: socket.socket, workers: int, on_ready: Callable[[], None]
) -> None:
    if sys.platform == "win32":
        raise SetupError("--workers needs fork, which Windows lacks. Run several servers instead.")
    with tempfile.TemporaryDirectory(prefix="transom-metrics-") as folder:
        os.environ[SHARED_FOLDER] = folder
        _Supervisor(reloader, listener).run(workers, on_ready)


class _Supervisor:
    def __init__(self, reloader: Reloader, listener: socket.socket) -> None:
        self._reloader = reloader
        self._listener = listener
        self._workers: list[BaseProcess] = []
        self._stopping = False
        self._asked_to_reload = False

    def run(self, count: int, on_ready: Callable[[], None]) -> None:
        signal.signal(signal.SIGTERM, self._stop)
        signal.signal(signal.SIGINT, self._stop)
        signal.signal(signal.SIGHUP, self._ask_to_reload)
        try:
            while len(self._workers) < count and not self._stopping:
                self._start_worker()
            on_ready()
            while not self._stopping:
                wait([worker.sentinel for worker in self._workers], POLL_SECONDS)
                self._reload_if_due()
                self._replace_the_dead(count)
        finally:
            self._listener.close()
            for worker in self._workers:
                worker.terminate()
            for worker in self._workers:
                worker.join()

    def _start_worker(self) -> None:
        """Returns once it serves. What keeps it from starting is raised here."""
        context = multiprocessing.get_context("fork")
        hears, tells = context.Pipe(duplex=False)
        worker = context.Process(target=self._work, args=(tells.send,))
        worker.start()
        tells.close()
        try:
            with hears:
                failure = hears.recv()
        except EOFError:
            failure = "A worker ended as it started. The lines above say why."
        if failure:
            worker.join()
            raise SetupError(failure)
        self._workers.append(worker)

    def _work(self, tell: Callable[[str | None], None]) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group.
        threading.Thread(target=_stop_when_orphaned, args=(os.getppid(),), daemon=True).start()
        self._reloader.watches = False
        try:
            run(work(self._reloader, self._listener, lambda: tell(None)))
        except SetupError as error:
            tell(str(error))

    def _replace_the_dead(self, count: int) -> None:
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
        """The server is made here too, so that a later worker starts with it."""
        reloader = self._reloader
        if self._asked_to_reload or (reloader.watches and reloader.changed()):
            self._asked_to_reload = False
            if server := reloader.remake():
                reloader.server = server
                for worker in self._workers:
                    if worker.pid and worker.is_alive():
                        os.kill(worker.pid, signal.SIGHUP)

    def _stop(self, number: int, _: object) -> None:
        if self._stopping and number == signal.SIGINT:  # A second Ctrl-C does not wait.
            for worker in self._workers:
                worker.kill()
        self._stopping = True

    def _ask_to_reload(self, *_: object) -> None:
        self._asked_to_reload = True


def _stop_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.kill(os.getpid(), signal.SIGTERM)
