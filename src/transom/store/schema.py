"""The store's format. Both databases hold the same tables."""

from transom.problems import SetupError

# Entry N brings version N to N + 1. A released entry is never changed.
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
)
FORMAT_VERSION = len(_MIGRATIONS)
READ_VERSION = "SELECT version FROM transom_format"


def migration(version: int, *, bytes_type: str, store: str) -> list[str]:
    """The statements that bring a store at `version` up to date, to run in one transaction."""
    if version > FORMAT_VERSION:
        raise SetupError(
            f"The store {store} has format {version}, from a newer transom; this release reads "
            f"up to {FORMAT_VERSION}. It was left as it is. Upgrade transom, or use another store."
        )
    statements = [sql.format(bytes=bytes_type) for step in _MIGRATIONS[version:] for sql in step]
    return statements and [*statements, f"UPDATE transom_format SET version = {FORMAT_VERSION}"]
