"""The store's format. Both databases hold the same tables."""

from transom.problems import SetupError

_LATENCY_BUCKETS = ", ".join(f"bucket_{number} BIGINT" for number in range(64))
# Entry N brings version N to N + 1. A released entry is never changed. Each only adds
# tables, so it takes no time however large the store is, and a running older worker can go on.
_MIGRATIONS = (
    (
        "CREATE TABLE transom_format (version INTEGER NOT NULL)",
        "INSERT INTO transom_format VALUES (0)",
        """CREATE TABLE transom_records (
            space TEXT NOT NULL,
            key {bytes} NOT NULL,
            expires DOUBLE PRECISION NOT NULL,
            value {bytes} NOT NULL,
            PRIMARY KEY (space, key)
        )""",
        "CREATE INDEX transom_records_expires ON transom_records (expires)",
        """CREATE TABLE transom_counters (
            key {bytes} PRIMARY KEY,
            expires DOUBLE PRECISION NOT NULL,
            asked BIGINT NOT NULL
        )""",
    ),
    (
        """CREATE TABLE transom_reservations (
            owner {bytes} NOT NULL,
            name {bytes} NOT NULL,
            size BIGINT NOT NULL,
            expires DOUBLE PRECISION NOT NULL,
            PRIMARY KEY (owner, name)
        ) {clustered}""",
        """CREATE TABLE transom_chunks (
            blob TEXT NOT NULL,
            number INTEGER NOT NULL,
            expires DOUBLE PRECISION NOT NULL,
            value {bytes} NOT NULL,
            PRIMARY KEY (blob, number)
        )""",
        "CREATE INDEX transom_chunks_expires ON transom_chunks (expires)",
        """CREATE TABLE transom_usage (
            dimension TEXT NOT NULL,
            hours INTEGER NOT NULL,
            first_hour INTEGER NOT NULL,
            key {ordered_text} NOT NULL,
            calls BIGINT NOT NULL,
            failures BIGINT NOT NULL,
            followed BIGINT NOT NULL,
            PRIMARY KEY (dimension, hours, first_hour, key)
        ) {clustered}""",
        """CREATE TABLE transom_write_log (
            at DOUBLE PRECISION NOT NULL,
            request TEXT NOT NULL,
            caller TEXT NOT NULL,
            account TEXT NOT NULL,
            client TEXT NOT NULL,
            tool TEXT NOT NULL,
            outcome TEXT NOT NULL,
            cause TEXT NOT NULL,
            PRIMARY KEY (at, request)
        ) {clustered}""",
    ),
    (
        """CREATE TABLE transom_writes (
            at DOUBLE PRECISION NOT NULL,
            request TEXT NOT NULL,
            number BIGINT NOT NULL,
            caller TEXT NOT NULL,
            account TEXT NOT NULL,
            client TEXT NOT NULL,
            tool TEXT NOT NULL,
            outcome TEXT NOT NULL,
            cause TEXT NOT NULL,
            credential TEXT NOT NULL,
            credential_name TEXT NOT NULL,
            credential_id TEXT NOT NULL,
            record TEXT NOT NULL,
            PRIMARY KEY (at, request, number)
        ) {clustered}""",
        f"""CREATE TABLE transom_tool_usage (
            hours INTEGER NOT NULL,
            first_hour INTEGER NOT NULL,
            tool {{ordered_text}} NOT NULL,
            answers BIGINT,
            bytes BIGINT,
            {_LATENCY_BUCKETS},
            PRIMARY KEY (hours, first_hour, tool)
        ) {{clustered}}""",
    ),
)
FORMAT_VERSION = len(_MIGRATIONS)
READ_VERSION = "SELECT version FROM transom_format"


def migration(version: int, store: str) -> list[str]:
    """The statements that bring a store at `version` up to date, to run in one transaction."""
    if version > FORMAT_VERSION:
        raise SetupError(
            f"The store {store} has format {version}, from a newer transom; this release reads "
            f"up to {FORMAT_VERSION}. It was left as it is. Upgrade transom, or use another store."
        )
    statements = [sql for step in _MIGRATIONS[version:] for sql in step]
    return statements and [*statements, f"UPDATE transom_format SET version = {FORMAT_VERSION}"]
