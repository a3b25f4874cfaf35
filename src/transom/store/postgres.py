"""The store in PostgreSQL, which several machines can share."""

import asyncio
import os
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode

from transom.problems import SetupError
from transom.store.base import MOST_COLUMNS, Store, StoreUnavailable
from transom.store.schema import READ_VERSION, migration

if TYPE_CHECKING:
    import asyncpg

_CONNECTIONS = 8
_STEP_SECONDS = 3
_QUEUE_SECONDS = 15
_START_SECONDS = 30
_MIGRATION_LOCK = int.from_bytes(b"transom")
_READ_ONLY = "25006"
_DIALECT = {
    "now": "date_part('epoch', now())",
    "skip_locked": "FOR UPDATE SKIP LOCKED",
    "bytes": "BYTEA",
    "ordered_text": 'TEXT COLLATE "C"',
    "clustered": "",
    "json_rows": "jsonb_array_elements(CAST(CAST($1 AS TEXT) AS jsonb))",
    "column": [f"(value ->> {number})" for number in range(MOST_COLUMNS)],
}
# Hosts hand out URLs with options for other drivers, which this one would send on as settings of
# the server. Every statement here has a timeout, so none of them is needed.
_OTHER_DRIVERS_OPTIONS = re.compile(
    r"keepalives\w*|tcp_user_timeout|channel_binding|gssencmode|sslsni|sslcompression"
    r"|load_balance_hosts|fallback_application_name|uselibpqcompat|pgbouncer|connection_limit"
    r"|(connect|pool|socket)_timeout|pool_\w+|(prepared_)?statement_cache_size|supa|workaround"
)
_RESPELLED_OPTIONS = {
    ("ssl", "true"): {"sslmode": "require"},
    ("ssl", "require"): {"sslmode": "require"},
    ("ssl", "false"): {"sslmode": "disable"},
    ("sslmode", "no-verify"): {"sslmode": "require"},
    ("schema", "public"): {},
}


class PostgresStore(Store):
    """A `Store` on a pool of asyncpg connections."""

    _ESCAPE = "\\"
    _LOWERED = 'lower({} COLLATE "C")'  # ILIKE would lower the pattern again for each row.
    _pool: "asyncpg.Pool | None" = None
    _answers = 0
    _behind_pooler = False
    _connect_seconds: float = _STEP_SECONDS

    async def _connect(self) -> None:
        try:
            import asyncpg
        except ImportError:
            raise SetupError(
                f"The store {self._name} needs the PostgreSQL driver. "
                "Install transom with its postgres extra."
            ) from None
        try:
            url, self._connect_seconds = _driver_url(self._location)
            # The pool replaces a connection that has broken, which is all that a restart needs.
            self._pool = pool = await asyncpg.create_pool(
                url,
                min_size=0,
                max_size=_CONNECTIONS,
                connect=self._new_connection,
                reset=_keep_session,
                command_timeout=_STEP_SECONDS,
            )
            # In a transaction, a lost connection shows as its rollback's `InterfaceError`.
            lost = asyncpg.PostgresConnectionError, asyncpg.AdminShutdownError
            for tries_left in (2, 1, 0):  # A pooler may hand out a connection that has just ended.
                try:
                    return await _migrate(pool, self._name)
                except (*lost, asyncpg.InterfaceError):
                    if not tries_left:
                        raise
        except BaseException as error:
            if self._pool is not None:
                self._pool.terminate()
                self._pool = None
            if isinstance(error, SetupError) or not isinstance(error, Exception):
                raise
            raise SetupError(_explain(error, self._name)) from None

    async def _new_connection(self, *url: Any, **options: Any) -> "asyncpg.Connection":
        """Keeps prepared statements only on a connection that has a server process to itself.

        The driver names them by counting, the same in every worker. Behind a pooler, a name may
        thus run another worker's statement: "insert or replace" in place of "insert if absent".
        """
        import asyncpg

        options["timeout"] = self._connect_seconds
        if pooled := self._behind_pooler:
            options["statement_cache_size"] = 0
        connection: asyncpg.Connection = await asyncpg.connect(*url, **options)
        # A pooler greets each client with a made-up process id. This query prepares nothing.
        is_direct = f"SELECT WHERE pg_backend_pid() = {connection.get_server_pid()}"
        try:
            if pooled or await connection.execute(is_direct) == "SELECT 1":
                return connection
        except BaseException:
            connection.terminate()
            raise
        connection.terminate()
        self._behind_pooler = True
        return await self._new_connection(*url, **options)

    async def _disconnect(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            with suppress(TimeoutError, OSError):  # The pool then drops its connections.
                await asyncio.wait_for(pool.close(), _STEP_SECONDS)

    def _matching(self, column: str, parameter: str, pattern: str) -> tuple[str, str]:
        return f"{column} ~ {parameter}", pattern

    async def read(self, sql: str, *values: object) -> Any:
        return await self._run(sql, values, wants_rows=True)

    async def change(self, sql: str, *values: object) -> int:
        status = await self._run(sql, values, wants_rows=False)
        if changed := int(status.rpartition(" ")[2]):
            self._mark_working()
        return changed

    async def change_returning(self, sql: str, *values: object) -> Any:
        rows = await self._run(sql, values, wants_rows=True)
        self._mark_working()
        return rows

    async def _run(self, sql: str, values: tuple[object, ...], *, wants_rows: bool) -> Any:
        if (pool := self._pool) is None:
            raise StoreUnavailable("the store is not open")
        try:
            connection = await self._acquire(pool)
            try:
                run = connection.fetch if wants_rows else connection.execute
                outcome = await run(in_dialect(sql), *values)
            except BaseException as error:
                # A connection that was cancelled in mid-exchange would hold one of a pooler's.
                # A read-only connection would stay on the old primary after a failover.
                if not isinstance(error, Exception) or getattr(error, "sqlstate", "") == _READ_ONLY:
                    with suppress(Exception):  # The pool may have dropped it already.
                        connection.terminate()
                raise
            finally:
                await pool.release(connection)
        except Exception as error:  # The driver's errors have no common base.
            raise self._unavailable(_cause(error)) from None
        self._answers += 1
        return outcome

    async def _acquire(self, pool: "asyncpg.Pool") -> Any:
        """Takes a connection. In a burst it keeps waiting, for as long as the queue moves."""
        deadline = monotonic() + _QUEUE_SECONDS
        while True:
            answers = self._answers
            try:
                return await pool.acquire(timeout=_STEP_SECONDS)
            except TimeoutError:
                if self._answers == answers or monotonic() > deadline:
                    raise


async def _migrate(pool: "asyncpg.Pool", name: str) -> None:
    async with pool.acquire() as connection, connection.transaction():
        lock = f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
        await connection.execute(lock, timeout=_START_SECONDS)
        exists = await connection.fetchval("SELECT to_regclass('transom_format')")
        version = await connection.fetchval(READ_VERSION) if exists else 0
        for sql in migration(version, name):
            await connection.execute(in_dialect(sql), timeout=_START_SECONDS)


def _driver_url(location: str) -> tuple[str, float]:
    """The URL with only the options that the driver knows, and the seconds to connect in."""
    address, _, query = location.partition("?")
    given = dict(parse_qsl(query))
    options = {"application_name": "transom"}
    for name, value in given.items():
        if not _OTHER_DRIVERS_OPTIONS.fullmatch(name):
            options |= _RESPELLED_OPTIONS.get((name, value), {name: value})
    if options.get("sslrootcert") == "system":
        paths = ssl.get_default_verify_paths()
        options |= {"sslrootcert": paths.cafile or paths.openssl_cafile, "sslmode": "verify-full"}
    if given.get("channel_binding") == "require":
        options["sslmode"] = _checking_mode(options)
    seconds = given.get("connect_timeout", "")
    connect_seconds = max(_STEP_SECONDS, int(seconds) if seconds.isdecimal() else 0)
    return f"{address}?{urlencode(options)}", connect_seconds


def _checking_mode(options: Mapping[str, str]) -> str:
    """Returns an `sslmode` that checks the database's certificate, or raises `SetupError`.

    It stands in for `channel_binding=require`, which asyncpg lacks.
    """
    mode = options.get("sslmode") or os.environ.get("PGSSLMODE")
    if mode in ("verify-ca", "verify-full"):
        return mode
    if mode != "disable" and (options.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")):
        return "verify-ca"  # What `require` means beside a root certificate.
    raise SetupError(
        "[server] store: the driver has no channel_binding, so nothing would prove who the "
        "database is. To check its certificate, add sslrootcert=system to the URL, or "
        "sslmode=verify-full and sslrootcert=FILE. Or else remove channel_binding=require."
    )


def _explain(error: Exception, name: str) -> str:
    """Why the store cannot be opened, and what to do."""
    cause, state = _cause(error), getattr(error, "sqlstate", None) or ""
    if re.search(r"unrecognized configuration parameter|unsupported startup parameter", cause):
        advice = "Remove that option from the URL in [server] store."
    elif re.search(r"\b(ssl|tls)|certificate", cause, re.IGNORECASE):
        advice = (
            "Check sslmode in the URL, and sslrootcert: a file with the database's root "
            "certificate, or `system` for this machine's."
        )
    elif isinstance(error, ValueError):
        # The driver's message quotes the part that it could not read, which may be a password.
        return (
            "[server] store is not a valid PostgreSQL URL. Write it as "
            "postgresql://user:password@host:5432/database, with the password percent-encoded."
        )
    elif state.startswith("28") or "authentication failed" in cause:
        advice = "Check the user and the password in the URL, which must be percent-encoded."
    elif state == _READ_ONLY:
        advice = "Give the URL of the primary, not of a replica."
    else:
        advice = (
            "Check that PostgreSQL is running, that the database exists, and that the user may "
            "create tables in it."
        )
    return f"The store {name} cannot be opened: {cause}. {advice}"


async def _keep_session(_: object) -> None:
    """Replaces the pool's reset of a connection with nothing: no statement leaves state behind."""


def _cause(error: Exception) -> str:
    # Only the first line: PostgreSQL's detail can quote a row.
    return str(error).partition("\n")[0].rstrip(".") or "it does not answer"


@cache
def in_dialect(sql: str) -> str:
    return sql.format_map(_DIALECT)
