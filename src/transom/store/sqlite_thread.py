"""An SQLite connection on a thread of its own, so that the event loop never waits for the disk."""

import asyncio
import sqlite3
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NamedTuple

_GROUP_LIMIT = 512
_PATIENCE_SECONDS = 8


class _Job(NamedTuple):
    sql: str
    values: tuple[object, ...]
    future: asyncio.Future[Any]


class SqliteThread:
    """Runs what is waiting as one group: one transaction, one sync, one wake-up of the loop."""

    def __init__(self, connection: sqlite3.Connection, begin: str) -> None:
        self._connection = connection
        self._begin = begin
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="transom-store", daemon=True)
        self._thread.start()

    async def run(self, sql: str, values: tuple[object, ...]) -> Any:
        """The statement's rows or, if it is of a kind that has none, how many it changed."""
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._jobs.put(_Job(sql, values, future))
        timer = loop.call_later(_PATIENCE_SECONDS, _give_up, future)
        try:
            return await future
        finally:
            timer.cancel()

    def stop(self) -> None:
        """Blocks until the waiting statements are committed."""
        self._jobs.put(None)
        self._thread.join(_PATIENCE_SECONDS)

    def _serve(self) -> None:
        while True:
            taken = [self._jobs.get()]
            while len(taken) < _GROUP_LIMIT and not self._jobs.empty():
                taken.append(self._jobs.get())
            if group := [job for job in taken if job and not _was_refused(job.future)]:
                _report(group, self._commit(group))
            if None in taken:
                self._connection.close()
                return

    def _commit(self, group: list[_Job]) -> list[Any]:
        execute = self._connection.cursor().execute
        try:
            execute(self._begin)
            outcomes = []
            for sql, values, _ in group:
                cursor = execute(sql, values)
                outcomes.append(cursor.fetchall() if cursor.description else cursor.rowcount)
            execute("COMMIT")
        except Exception as error:
            with suppress(sqlite3.Error):
                self._connection.rollback()
            return [sqlite3.OperationalError(str(error)) for _ in group]
        return outcomes


def _give_up(future: asyncio.Future[Any]) -> None:
    _settle([(future, sqlite3.OperationalError("the disk does not answer"))])


def _was_refused(future: asyncio.Future[Any]) -> bool:
    """Its caller was told that it failed. One that was only cancelled is still carried out."""
    return future.done() and not future.cancelled()


def _report(group: list[_Job], outcomes: list[Any]) -> None:
    by_loop: dict[asyncio.AbstractEventLoop, list[tuple[asyncio.Future[Any], Any]]] = {}
    for job, outcome in zip(group, outcomes, strict=True):
        by_loop.setdefault(job.future.get_loop(), []).append((job.future, outcome))
    for loop, finished in by_loop.items():
        with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            loop.call_soon_threadsafe(_settle, finished)


def _settle(finished: list[tuple[asyncio.Future[Any], Any]]) -> None:
    for future, outcome in finished:
        if future.done():
            continue
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
