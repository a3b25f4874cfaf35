"""How usage is stored: the rows of each table, and saving and deleting them.

Counts are kept for one dimension at a time, by the hour and again by the day. A report thus reads
about one row for each key and day, however many calls there were.
"""

from collections import Counter, defaultdict
from secrets import token_hex
from typing import Literal, NamedTuple, get_args

import msgspec

from transom.store import Store
from transom.usage.latency import BUCKETS

Dimension = Literal["all", "tool", "account", "client", "failure", "search", "notice", "batch"]

# The keys of the dimension `notice`.
DROPPED = "dropped"
FOUND_NOTHING = "found nothing"

ASKING = ("input_required", "approval_required")
"""The outcomes of a call that waits for a person."""
OTHER = "(other)"
"""Stands for a caller's text that is not kept: there were too many, or it may be a secret."""
SEPARATOR = "\t"
"""Joins the parts of a key, which are printable."""
MEASURES = ("answers", "bytes", *(f"bucket_{number}" for number in range(BUCKETS)))
"""The columns of `transom_tool_usage` after its key. One that has counted nothing is NULL."""

_KEY = "dimension, hours, first_hour, key"
_TOOL_KEY = "hours, first_hour, tool"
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
_MEASURED = ", ".join(f"CAST({{column[{3 + n}]}} AS BIGINT)" for n in range(len(MEASURES)))
_ADDED = ", ".join(
    f"{name} = coalesce(found.{name} + excluded.{name}, found.{name}, excluded.{name})"
    for name in MEASURES
)
# Here the row of a batch has 0 hours, and the batch's id as its tool.
_ADD_MEASURES = f"""
    INSERT INTO transom_tool_usage AS found
    SELECT CAST({{column[0]}} AS INTEGER), CAST({{column[1]}} AS INTEGER), {{column[2]}},
        {_MEASURED}
    FROM {{json_rows}}
    WHERE NOT EXISTS (SELECT 1 FROM transom_tool_usage WHERE ({_TOOL_KEY}) = (0, $2, $3))
    ON CONFLICT ({_TOOL_KEY}) DO UPDATE SET {_ADDED}"""
_ADD_WRITES = """
    INSERT INTO transom_writes
    SELECT CAST({column[0]} AS DOUBLE PRECISION), {column[1]}, CAST({column[2]} AS BIGINT),
        {column[3]}, {column[4]}, {column[5]}, {column[6]}, {column[7]}, {column[8]}, {column[9]},
        {column[10]}, {column[11]}, {column[12]}
    FROM {json_rows} WHERE true ON CONFLICT DO NOTHING"""


class LoggedWrite(NamedTuple):
    """One row of the write log. Each text is printable and bounded, and "" where it is unknown."""

    at: float
    request: str
    """The `request` of the call's log line. The writes of one script share it."""
    number: int
    """Orders the writes of one request that ended at the same time."""
    caller: str
    account: str
    client: str
    tool: str
    outcome: str
    cause: str
    credential: str = ""
    """What the caller signed in with: `key`, `grant`, the vendor's own `API key`, or an external
    issuer's `token`. Empty for an anonymous caller, and for one of a custom authenticator."""
    credential_name: str = ""
    """A key's name, or the app that holds a grant or a token, as it was at the time."""
    credential_id: str = ""
    """Tells two of one name apart: the `id` of the `ApiKey` or the `Grant`."""
    record: str = ""
    """The id of the record that the write made or changed, or may have changed."""


class UsageBatch:
    """The counts and writes that one worker saves together. Saving a batch twice adds it once."""

    def __init__(self, hour: int) -> None:
        self.writes: list[LoggedWrite] = []
        self._hour = hour
        self._id = token_hex(8)
        self._counts: dict[tuple[Dimension, int, int, str], list[int]] = defaultdict(
            lambda: [0] * 3
        )
        self._measures: dict[tuple[int, int, str], Counter[str]] = defaultdict(Counter)

    def count(
        self,
        dimension: Dimension,
        hour: int,
        *key: str,
        calls: int = 0,
        failures: int = 0,
        followed: int = 0,
    ) -> None:
        for hours, first_hour in _periods_of(hour):
            counts = self._counts[dimension, hours, first_hour, SEPARATOR.join(key)]
            counts[0] += calls
            counts[1] += failures
            counts[2] += followed

    def measure(self, hour: int, tool: str, buckets: Counter[int], sizes: list[int]) -> None:
        """Adds a tool's calls by latency bucket, and the bytes of each answer that was sent."""
        added = {f"bucket_{bucket}": calls for bucket, calls in buckets.items()}
        added |= {"answers": len(sizes), "bytes": sum(sizes)}
        for hours, first_hour in _periods_of(hour):
            self._measures[hours, first_hour, tool].update(added)

    async def save(self, store: Store) -> None:
        # Every worker writes the rows in the same order, or PostgreSQL's row locks could deadlock.
        counts = [(*key, *counts) for key, counts in sorted(self._counts.items())]
        counts.append(("batch", 1, self._hour, self._id, 0, 0, 0))
        await store.change(_ADD_COUNTS, _as_json(counts), self._hour, self._id)
        if self._measures:
            measures = [
                (*key, *(self._measures[key][name] or None for name in MEASURES))
                for key in sorted(self._measures)
            ]
            measures.append((0, self._hour, self._id))
            await store.change(_ADD_MEASURES, _as_json(measures), self._hour, self._id)
        if self.writes:
            await store.change(_ADD_WRITES, _as_json(self.writes))


async def delete_older(store: Store, days: int) -> None:
    now = store.now()
    oldest, dimensions = now - days * 86400, get_args(Dimension)
    old = f"hours IN (1, 24) AND first_hour <= $1 AND (first_hour + hours <= $1 OR {days} = 0)"
    # Naming every dimension and period lets the primary key find the rows.
    old_counts = f"dimension IN {dimensions} AND {old}"
    await store.delete_where("transom_usage", _KEY, old_counts, hour_of(oldest))
    await store.delete_where("transom_tool_usage", _TOOL_KEY, old, hour_of(oldest))
    batches = "dimension = 'batch' AND hours = 1 AND first_hour < $1"
    await store.delete_where("transom_usage", _KEY, batches, hour_of(now) - 1)
    batches = "hours = 0 AND first_hour < $1"
    await store.delete_where("transom_tool_usage", _TOOL_KEY, batches, hour_of(now) - 1)
    await store.delete_where("transom_writes", "at, request, number", "at < $1", oldest)
    await store.delete_where("transom_write_log", "at, request", "at < $1", oldest)


def hour_of(unix_time: float) -> int:
    return int(unix_time // 3600)


def is_failure(outcome: str) -> bool:
    return outcome != "ok" and outcome not in ASKING


def _periods_of(hour: int) -> list[tuple[int, int]]:
    """The length and the first hour of each period in which `hour` is counted."""
    return [(hours, hour - hour % hours) for hours in (1, 24)]


def _as_json(rows: object) -> str:
    return msgspec.json.encode(rows).decode()
