"""An SQLite connection on a thread of its own, so that the event loop never waits for the disk."""

import asyncio
import sqlite3
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NamedTuple

_GATHERING_TURNS = 4
_PATIENCE_SECONDS = 8


class _Job(NamedTuple):
    sql: str
    values: tuple[object, ...]
    future: asyncio.Future[Any]


class _Group(NamedTuple):
    jobs: list[_Job]
    patience: asyncio.TimerHandle


class SqliteThread:
    """Runs statements in groups: one transaction, one sync and one wake-up of the loop for each.

    A commit costs more than a whole call, so a group gathers while the one before it is written,
    and then for as long as each turn of the loop adds to it.
    """

    def __init__(
        self, connection: sqlite3.Connection, begin: str, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._connection = connection
        self._begin = begin
        self._loop = loop
        self._gathering: _Group | None = None
        self._is_idle = True
        self._groups: SimpleQueue[_Group | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="transom-store", daemon=True)
        self._thread.start()

    def run(self, sql: str, values: tuple[object, ...]) -> asyncio.Future[Any]:
        """The statement's rows or, if it is of a kind that has none, how many it changed."""
        if self._gathering is None:
            jobs: list[_Job] = []
            timer = self._loop.call_later(_PATIENCE_SECONDS, self._give_up, jobs)
            self._gathering = _Group(jobs, timer)
        future = self._loop.create_future()
        self._gathering.jobs.append(_Job(sql, values, future))
        if self._is_idle:
            self._is_idle = False
            self._loop.call_soon(self._gather, 0, _GATHERING_TURNS)
        return future

    async def stop(self) -> None:
        """Waits until the waiting statements are committed."""
        self._hand_over()
        self._groups.put(None)
        await asyncio.to_thread(self._thread.join, _PATIENCE_SECONDS)

    def _gather(self, seen: int, turns: int) -> None:
        if self._gathering is None:
            self._is_idle = True
        elif turns and len(self._gathering.jobs) > seen:
            self._loop.call_soon(self._gather, len(self._gathering.jobs), turns - 1)
        else:
            self._hand_over()

    def _hand_over(self) -> None:
        group, self._gathering = self._gathering, None
        if group is not None:
            self._groups.put(group)

    def _serve(self) -> None:
        while group := self._groups.get():
            outcomes = self._commit(group.jobs)
            with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
                self._loop.call_soon_threadsafe(self._report, group, outcomes)
        self._connection.close()

    def _commit(self, jobs: list[_Job]) -> list[Any]:
        execute = self._connection.cursor().execute
        try:
            execute(self._begin)
            outcomes = []
            for sql, values, _ in jobs:
                cursor = execute(sql, values)
                outcomes.append(cursor.fetchall() if cursor.description else cursor.rowcount)
            execute("COMMIT")
        except Exception as error:
            with suppress(sqlite3.Error):
                self._connection.rollback()
            return [sqlite3.OperationalError(str(error)) for _ in jobs]
        return outcomes

    def _report(self, group: _Group, outcomes: list[Any]) -> None:
        group.patience.cancel()
        _settle(group.jobs, outcomes)
        self._loop.call_soon(self._gather, 0, _GATHERING_TURNS)

    def _give_up(self, jobs: list[_Job]) -> None:
        """Their callers are told that they failed, so those not yet begun are never run."""
        if self._gathering is not None and self._gathering.jobs is jobs:
            self._gathering = None
        _settle(jobs, [sqlite3.OperationalError("the disk does not answer") for _ in jobs])


def _settle(jobs: list[_Job], outcomes: list[Any]) -> None:
    for (_, _, future), outcome in zip(jobs, outcomes, strict=True):
        if future.done():
            continue
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)
