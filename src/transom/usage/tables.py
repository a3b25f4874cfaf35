"""How usage is stored, and the reports that are read from it.

Counts are kept for one dimension at a time, by the hour and again by the day. A report thus reads
about one row for each key and day, however many calls there were.
"""

import re
from collections import defaultdict
from secrets import token_hex
from typing import Literal, NamedTuple, get_args

import msgspec

from transom.model import JsonObject
from transom.store import Store

Dimension = Literal["all", "tool", "account", "client", "failure", "search", "notice", "batch"]

# The keys of the dimension `notice`.
DROPPED = "dropped"
FOUND_NOTHING = "found nothing"

_SEPARATOR = "\t"
_KEY = "dimension, hours, first_hour, key"
# Each batch adds a row with its own id, so a batch can be sent again and not be counted twice.
_ADD_COUNTS = f"""
    INSERT INTO transom_usage AS found
    SELECT {{column[0]}}, CAST({{column[1]}} AS INTEGER), CAST({{column[2]}} AS INTEGER),
        {{column[3]}}, CAST({{column[4]}} AS BIGINT), CAST({{column[5]}} AS BIGINT),
        CAST({{column[6]}} AS BIGINT)
    FROM {{json_rows}}
    WHERE NOT EXISTS (SELECT 1 FROM transom_usage WHERE ({_KEY}) = ('batch', 1, $2, $3))
    ON CONFLICT ({_KEY}) DO UPDATE SET
        calls = found.calls + excluded.calls,
        failures = found.failures + excluded.failures,
        followed = found.followed + excluded.followed"""
_ADD_WRITES = """
    INSERT INTO transom_write_log
    SELECT CAST({column[0]} AS DOUBLE PRECISION), {column[1]}, {column[2]}, {column[3]},
        {column[4]}, {column[5]}, {column[6]}, {column[7]}
    FROM {json_rows} WHERE true ON CONFLICT DO NOTHING"""
_ROWS = "SELECT key, calls, failures, followed FROM transom_usage WHERE dimension = $1"
_TOTALS = f"""
    SELECT key, sum(calls) AS total, sum(failures), sum(followed) FROM (
        {_ROWS} AND hours = 1 AND first_hour >= $2 AND first_hour < $3
        UNION ALL {_ROWS} AND hours = 24 AND first_hour >= $3) AS periods
    GROUP BY key ORDER BY {{order}} total DESC, key LIMIT $4"""
_BY_HOUR = """
    SELECT first_hour, calls, failures FROM transom_usage
    WHERE dimension = 'all' AND hours = 1 AND first_hour >= $1"""
# The write log has no index by account. On SQLite, one would add about 42% to the log's size, and
# 16 microseconds to each write.
_WRITES = """
    SELECT * FROM transom_write_log WHERE at >= $1 AND $2 IN ('', account) AND $3 IN ('', tool)
    ORDER BY at DESC LIMIT $4"""


class LoggedWrite(NamedTuple):
    """One row of the write log: who made a write, with which tool, and how it ended."""

    at: float
    request: str
    caller: str
    account: str
    client: str
    tool: str
    outcome: str
    cause: str


class UsageBatch:
    """The counts and writes that one worker saves together. Saving a batch twice adds it once."""

    def __init__(self, hour: int) -> None:
        self.writes: list[LoggedWrite] = []
        self._hour = hour
        self._id = token_hex(8)
        self._counts: dict[tuple[Dimension, int, int, str], list[int]] = defaultdict(
            lambda: [0] * 3
        )

    def count(
        self,
        dimension: Dimension,
        hour: int,
        *key: str,
        calls: int = 0,
        failures: int = 0,
        followed: int = 0,
    ) -> None:
        for hours in (1, 24):
            counts = self._counts[dimension, hours, hour - hour % hours, _SEPARATOR.join(key)]
            counts[0] += calls
            counts[1] += failures
            counts[2] += followed

    async def save(self, store: Store) -> None:
        # Every worker writes the rows in the same order, or PostgreSQL's row locks could deadlock.
        rows = [(*key, *counts) for key, counts in sorted(self._counts.items())]
        rows.append(("batch", 1, self._hour, self._id, 0, 0, 0))
        await store.change(_ADD_COUNTS, msgspec.json.encode(rows).decode(), self._hour, self._id)
        if self.writes:
            await store.change(_ADD_WRITES, msgspec.json.encode(self.writes).decode())


async def delete_older(store: Store, days: int) -> None:
    now = store.now()
    oldest, dimensions = now - days * 86400, get_args(Dimension)
    # Naming every dimension and period lets the primary key find the rows.
    periods = f"dimension IN {dimensions} AND hours IN (1, 24) AND first_hour <= $1"
    old = f"{periods} AND (first_hour + hours <= $1 OR {days} = 0)"
    await store.delete_where("transom_usage", _KEY, old, hour_of(oldest))
    batches = "dimension = 'batch' AND hours = 1 AND first_hour < $1"
    await store.delete_where("transom_usage", _KEY, batches, hour_of(now) - 1)
    await store.delete_where("transom_write_log", "at, request", "at < $1", oldest)


def hour_of(unix_time: float) -> int:
    return int(unix_time // 3600)


def parse_period(text: str) -> int | None:
    """Returns the seconds in a period such as `90m`, `12h`, `7d` or `4w`, or `None` if invalid."""
    match = re.fullmatch(r"\s*([0-9]{1,6})\s*([mhdw])\s*", text.lower())
    return (
        int(match[1]) * {"m": 60, "h": 3600, "d": 86400, "w": 604800}[match[2]] if match else None
    )


def is_failure(outcome: str) -> bool:
    return outcome not in ("ok", "input_required", "approval_required")


class UsageReport:
    """Reads the usage of the last `seconds`. For counts, the start is rounded down to the hour."""

    def __init__(self, store: Store, seconds: float) -> None:
        self._store = store
        self.since = max(0, store.now() - seconds)

    async def totals(
        self, by: Dimension, limit: int, *, unanswered_first: bool = False
    ) -> list[JsonObject]:
        """Returns the totals for each key of the dimension `by`, the most calls first.

        A search fails if it finds nothing. `unanswered_first` sorts by the number of searches after
        which no hit was called.
        """
        hour = hour_of(self.since)
        sql = _TOTALS.replace("{order}", "sum(calls - followed) DESC," if unanswered_first else "")
        rows = await self._store.read(sql, by, hour, hour + -hour % 24, limit)
        return [_row(by, key, *map(int, counts)) for key, *counts in rows]

    async def notices(self) -> dict[str, int]:
        return {row["notice"]: row["calls"] for row in await self.totals("notice", 10)}

    async def by_hour(self) -> dict[int, tuple[int, int]]:
        """The numbers of calls and of failures in each hour that had any, by hours since 1970."""
        rows = await self._store.read(_BY_HOUR, hour_of(self.since))
        return {hour: (calls, failures) for hour, calls, failures in rows}

    async def writes(self, limit: int, account: str = "", tool: str = "") -> list[LoggedWrite]:
        """Returns the logged writes, the newest first. An empty `account` or `tool` matches any."""
        rows = await self._store.read(_WRITES, self.since, account, tool, limit)
        return [LoggedWrite(*row) for row in rows]


def _row(by: Dimension, key: str, calls: int, failures: int, followed: int) -> JsonObject:
    if by == "failure":
        tool, outcome, cause = key.split(_SEPARATOR)
        return {"tool": tool, "outcome": outcome, "cause": cause, "calls": calls}
    row: JsonObject = {by: key, "calls": calls, "failures": failures}
    return row | {"followed": followed} if by == "search" else row
