"""The store as one SQLite file, which the processes of one machine can share."""

import asyncio
import sqlite3
import threading
import time
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from transom.problems import SetupError
from transom.store.base import MOST_COLUMNS, Store, StoreUnavailable
from transom.store.location import IN_MEMORY, make_folder
from transom.store.schema import READ_VERSION, migration

_LOCK_SECONDS = 3
_START_SECONDS = 30
_ANSWER_SECONDS = 8
_GATHERING_TURNS = 4
_WAL_BYTES = 16 * 2**20
_DIALECT = {
    "now": "((julianday('now') - 2440587.5) * 86400)",
    "skip_locked": "",
    "bytes": "BLOB",
    "ordered_text": "TEXT",
    "clustered": "WITHOUT ROWID",
    "json_rows": "json_each(?1)",
    "column": [f"json_extract(value, '$[{number}]')" for number in range(MOST_COLUMNS)],
}


class _Statement(NamedTuple):
    sql: str
    values: tuple[object, ...]
    future: asyncio.Future[Any]


class _Batch(NamedTuple):
    """Statements that share one transaction and one timeout."""

    statements: list[_Statement]
    timeout: asyncio.TimerHandle


class _ConnectionThread:
    """A connection on a thread of its own, so that the event loop never waits for the disk.

    A commit costs more than a whole call, so statements run in batches of one transaction. A batch
    gathers while the one before it is written, and then while each turn of the loop adds to it.
    """

    def __init__(
        self, connection: sqlite3.Connection, begin: str, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._connection = connection
        self._begin = begin
        self._loop = loop
        self._gathering: _Batch | None = None
        self._is_idle = True
        self._batches: SimpleQueue[_Batch | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="transom-store", daemon=True)
        self._thread.start()

    def run(self, sql: str, values: tuple[object, ...]) -> asyncio.Future[Any]:
        """Queues a statement. The future gets its rows or, if it has none, the number changed."""
        if self._gathering is None:
            statements: list[_Statement] = []
            timer = self._loop.call_later(_ANSWER_SECONDS, self._time_out, statements)
            self._gathering = _Batch(statements, timer)
        future = self._loop.create_future()
        self._gathering.statements.append(_Statement(sql, values, future))
        if self._is_idle:
            self._is_idle = False
            self._loop.call_soon(self._gather, 0, _GATHERING_TURNS)
        return future

    async def stop(self) -> None:
        """Waits until the waiting statements are committed."""
        self._submit()
        self._batches.put(None)
        await asyncio.to_thread(self._thread.join, _ANSWER_SECONDS)

    def _gather(self, seen: int, turns: int) -> None:
        if self._gathering is None:
            self._is_idle = True
        elif turns and len(self._gathering.statements) > seen:
            self._loop.call_soon(self._gather, len(self._gathering.statements), turns - 1)
        else:
            self._submit()

    def _submit(self) -> None:
        batch, self._gathering = self._gathering, None
        if batch is not None:
            self._batches.put(batch)

    def _serve(self) -> None:
        while batch := self._batches.get():
            outcomes = self._commit(batch.statements)
            with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
                self._loop.call_soon_threadsafe(self._report, batch, outcomes)
        self._connection.close()

    def _commit(self, statements: list[_Statement]) -> list[Any]:
        execute = self._connection.cursor().execute
        try:
            execute(self._begin)
            outcomes = []
            for sql, values, _ in statements:
                cursor = execute(sql, values)
                outcomes.append(cursor.fetchall() if cursor.description else cursor.rowcount)
            execute("COMMIT")
        except Exception as error:
            with suppress(sqlite3.Error):
                self._connection.rollback()
            return [sqlite3.OperationalError(str(error)) for _ in statements]
        return outcomes

    def _report(self, batch: _Batch, outcomes: list[Any]) -> None:
        batch.timeout.cancel()
        _resolve(batch.statements, outcomes)
        self._loop.call_soon(self._gather, 0, _GATHERING_TURNS)

    def _time_out(self, statements: list[_Statement]) -> None:
        """Fails a batch that took too long. If it was not yet submitted, it is never run."""
        if self._gathering is not None and self._gathering.statements is statements:
            self._gathering = None
        _resolve(
            statements, [sqlite3.OperationalError("the disk does not answer") for _ in statements]
        )


def _resolve(statements: list[_Statement], outcomes: list[Any]) -> None:
    for (_, _, future), outcome in zip(statements, outcomes, strict=True):
        if future.done():
            continue
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            future.set_result(outcome)


class SqliteStore(Store):
    """A `Store` with one thread that writes and one that reads."""

    _writer: _ConnectionThread | None = None
    _reader: _ConnectionThread | None = None
    """A connection of its own, so that a read waits for no lock and no sync."""

    async def _connect(self) -> None:
        if sqlite3.sqlite_version_info < (3, 35):
            raise SetupError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and the store needs 3.35. "
                "Use a newer one, or set [server] store to a postgresql:// URL."
            )
        try:
            await asyncio.to_thread(self._start_threads, asyncio.get_running_loop())
        except (OSError, sqlite3.Error) as error:
            raise SetupError(
                f"The store {self._name} cannot be opened: {error}. "
                "Set --store or [server] store to a file that this user may write."
            ) from None

    def _start_threads(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._location == IN_MEMORY:
            connection = self._new_connection()
            self._migrate(connection)
            self._writer = self._reader = _ConnectionThread(connection, "BEGIN", loop)
        else:
            self._prepare_file()
            self._writer = _ConnectionThread(self._new_connection(), "BEGIN IMMEDIATE", loop)
            self._reader = _ConnectionThread(self._new_connection(), "BEGIN", loop)

    def _prepare_file(self) -> None:
        path = Path(self._location)
        make_folder(path.parent)
        with suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)  # SQLite gives its other files this mode too.
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                with closing(self._new_connection()) as connection:
                    self._migrate(connection)
                    connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                # A change of journal mode does not wait for other workers by itself.
                if "BUSY" not in error.sqlite_errorname or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def _new_connection(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._location, timeout=_LOCK_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
        return connection

    def _migrate(self, connection: sqlite3.Connection) -> None:
        if self._due_migration(connection):
            connection.execute("BEGIN IMMEDIATE")
            # Asked again under the lock, since another worker may have come first.
            for sql in self._due_migration(connection):
                connection.execute(sql)
            connection.execute("COMMIT")

    def _due_migration(self, connection: sqlite3.Connection) -> list[str]:
        exists = connection.execute("PRAGMA table_info(transom_format)").fetchall()
        version = connection.execute(READ_VERSION).fetchall()[0][0] if exists else 0
        return [_in_dialect(sql) for sql in migration(version, self._name)]

    async def _disconnect(self) -> None:
        threads = {self._reader, self._writer}
        self._reader = self._writer = None
        for thread in filter(None, threads):
            await thread.stop()

    def _matching(self, column: str, parameter: str, pattern: str) -> tuple[str, str]:
        return f"{column} GLOB {parameter}", f"*{pattern}*"

    async def read(self, sql: str, *values: object) -> Any:
        return await self._run(self._reader, sql, values)

    async def change(self, sql: str, *values: object) -> Any:
        if outcome := await self._run(self._writer, sql, values):
            self._mark_working()
        return outcome

    change_returning = change

    async def _run(
        self, thread: _ConnectionThread | None, sql: str, values: tuple[object, ...]
    ) -> Any:
        if thread is None:
            raise StoreUnavailable("the store is not open")
        try:
            return await thread.run(_in_dialect(sql), values)
        except sqlite3.Error as error:
            raise self._unavailable(error) from None


@cache
def _in_dialect(sql: str) -> str:
    return sql.replace("$", "?").format_map(_DIALECT)
