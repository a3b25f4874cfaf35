"""The store as one SQLite file, which the processes of one machine can share."""

import asyncio
import sqlite3
import time
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

from transom.problems import SetupError
from transom.store.interface import StoreUnavailable
from transom.store.location import IN_MEMORY, make_folder
from transom.store.schema import READ_VERSION, migration
from transom.store.sql import SqlStore
from transom.store.sqlite_thread import SqliteThread

_LOCK_SECONDS = 3
_START_SECONDS = 30
_WAL_BYTES = 16 * 2**20


class SqliteStore(SqlStore):
    _writer: SqliteThread | None = None
    _reader: SqliteThread | None = None
    """Apart from the writer, so that a read waits for no lock and no sync."""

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
            self._writer = self._reader = SqliteThread(connection, "BEGIN", loop)
        else:
            self._prepare_file()
            self._writer = SqliteThread(self._new_connection(), "BEGIN IMMEDIATE", loop)
            self._reader = SqliteThread(self._new_connection(), "BEGIN", loop)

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
        return migration(version, bytes_type="BLOB", store=self._name)

    async def _disconnect(self) -> None:
        threads = {self._reader, self._writer}
        self._reader = self._writer = None
        for thread in filter(None, threads):
            await thread.stop()

    async def _read(self, sql: str, *values: object) -> Any:
        return await self._run(self._reader, sql, values)

    async def _change(self, sql: str, *values: object) -> Any:
        if outcome := await self._run(self._writer, sql, values):
            self._note_change()
        return outcome

    _change_returning = _change

    async def _run(self, thread: SqliteThread | None, sql: str, values: tuple[object, ...]) -> Any:
        if thread is None:
            raise StoreUnavailable("the store is not open")
        try:
            return await thread.run(_in_dialect(sql), values)
        except sqlite3.Error as error:
            raise self._unavailable(error) from None


@cache
def _in_dialect(sql: str) -> str:
    now = "((julianday('now') - 2440587.5) * 86400)"
    return sql.format(now=now, skip_locked="").replace("$", "?")
