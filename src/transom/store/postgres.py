"""The store in PostgreSQL, which several machines can share."""

import asyncio
from contextlib import suppress
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING, Any

from transom.problems import SetupError
from transom.store.interface import StoreUnavailable
from transom.store.schema import READ_VERSION, migration
from transom.store.sql import SqlStore

if TYPE_CHECKING:
    import asyncpg

_CONNECTIONS = 8
_STEP_SECONDS = 3
_QUEUE_SECONDS = 15
_START_SECONDS = 30
_MIGRATION_LOCK = int.from_bytes(b"transom")


class PostgresStore(SqlStore):
    _pool: "asyncpg.Pool | None" = None
    _answers = 0

    async def _connect(self) -> None:
        try:
            import asyncpg
        except ImportError:
            raise SetupError(
                f"The store {self._name} needs the PostgreSQL driver. "
                "Install transom with its postgres extra."
            ) from None
        # The pool replaces a connection that has broken, which is all that a restart needs.
        pool = await asyncpg.create_pool(
            self._location,
            min_size=0,
            max_size=_CONNECTIONS,
            timeout=_STEP_SECONDS,
            command_timeout=_STEP_SECONDS,
            reset=_keep_session,
            server_settings={"application_name": "transom"},
        )
        try:
            await self._migrate(pool)
        except BaseException:
            pool.terminate()
            raise
        self._pool = pool

    async def _migrate(self, pool: "asyncpg.Pool") -> None:
        try:
            async with pool.acquire() as connection, connection.transaction():
                await connection.execute(
                    f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})", timeout=_START_SECONDS
                )
                exists = await connection.fetchval("SELECT to_regclass('transom_format')")
                version = await connection.fetchval(READ_VERSION) if exists else 0
                for sql in migration(version, bytes_type="BYTEA", store=self._name):
                    await connection.execute(sql, timeout=_START_SECONDS)
        except SetupError:
            raise
        except ValueError:
            # The driver's message quotes the part that it could not read, which may be a password.
            raise SetupError(
                "[server] store is not a valid PostgreSQL URL. Write it as "
                "postgresql://user:password@host:5432/database, with the password percent-encoded."
            ) from None
        except Exception as error:
            raise SetupError(
                f"The store {self._name} cannot be opened: {_cause(error)}. Check that PostgreSQL "
                "is running, that the database exists, and that the user may create tables in it."
            ) from None

    async def _disconnect(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            with suppress(TimeoutError, OSError):  # The pool then drops its connections.
                await asyncio.wait_for(pool.close(), _STEP_SECONDS)

    async def _read(self, sql: str, *values: object) -> Any:
        return await self._run(sql, values, wants_rows=True)

    async def _change(self, sql: str, *values: object) -> int:
        status = await self._run(sql, values, wants_rows=False)
        if changed := int(status.rpartition(" ")[2]):
            self._note_change()
        return changed

    async def _change_returning(self, sql: str, *values: object) -> Any:
        rows = await self._run(sql, values, wants_rows=True)
        self._note_change()
        return rows

    async def _run(self, sql: str, values: tuple[object, ...], *, wants_rows: bool) -> Any:
        if (pool := self._pool) is None:
            raise StoreUnavailable("the store is not open")
        try:
            connection = await self._acquire(pool)
            try:
                run = connection.fetch if wants_rows else connection.execute
                outcome = await run(in_dialect(sql), *values)
            finally:
                await pool.release(connection)
        except Exception as error:  # The driver's errors have no common base.
            raise self._unavailable(_cause(error)) from None
        self._answers += 1
        return outcome

    async def _acquire(self, pool: "asyncpg.Pool") -> Any:
        """A burst may queue for longer than an outage does: for as long as the queue moves."""
        deadline = monotonic() + _QUEUE_SECONDS
        while True:
            answers = self._answers
            try:
                return await pool.acquire(timeout=_STEP_SECONDS)
            except TimeoutError:
                if self._answers == answers or monotonic() > deadline:
                    raise


async def _keep_session(_: object) -> None:
    """No statement leaves state behind, so the pool's round trip to clear it is saved."""


def _cause(error: Exception) -> str:
    # Only the first line: PostgreSQL's detail can quote a row.
    return str(error).partition("\n")[0].rstrip(".") or "it does not answer"


@cache
def in_dialect(sql: str) -> str:
    return sql.format(now="date_part('epoch', now())", skip_locked="FOR UPDATE SKIP LOCKED")
