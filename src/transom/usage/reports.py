"""The reports that `transom usage` and `/admin` read.

A list comes a `Page` at a time. Its filters are given as they were typed, for `Filter.parse`.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeVar

from transom.model import JsonObject
from transom.problems import Problem
from transom.store import Keyring, Store
from transom.store.base import Rows
from transom.usage.feedback import FeedbackRecord, FeedbackRecords
from transom.usage.filters import Filter
from transom.usage.latency import percentile
from transom.usage.tables import MEASURES, SEPARATOR, Dimension, LoggedWrite, hour_of

T = TypeVar("T")

_ALL_ROWS = 2**62
_DAY = 86400
# Hours up to the first midnight, and whole days from then on.
_IN_PERIOD = """(
    {rows} hours = 1 AND first_hour >= $1 AND first_hour < $2
    UNION ALL {rows} hours = 24 AND first_hour >= $2) AS periods"""
_COUNTS = _IN_PERIOD.format(
    rows="SELECT key, calls, failures, followed FROM transom_usage WHERE dimension = $3 AND"
)
# The LIMIT makes both databases filter each total, and not each of the rows that it sums.
_TOTALS = f"""
    SELECT * FROM (
        SELECT key, sum(calls) AS calls, sum(failures) AS failures, sum(followed) AS followed
        FROM {_COUNTS} GROUP BY key LIMIT {_ALL_ROWS}) AS totals"""
_MOST_CALLS = "calls DESC"
_LEAST_HELP = "failures DESC, calls - followed DESC, calls DESC"
_MEASURES_BY_TOOL = f"""
    SELECT tool, {", ".join(f"sum({name})" for name in MEASURES)}
    FROM {_IN_PERIOD.format(rows="SELECT * FROM transom_tool_usage WHERE")} GROUP BY tool"""
_BY_HOUR = """
    SELECT first_hour, calls, failures FROM transom_usage
    WHERE dimension = 'all' AND hours = 1 AND first_hour >= $1"""

# The log of format 2 is read where it is, so that a migration copies nothing, and a worker of that
# format can still add to it. It names a key only in the caller's id, `key:NAME:ID`.
_IF_KEY = f"CASE WHEN caller LIKE 'key:%:{'_' * 16}' THEN {{}} ELSE '' END"
_FORMAT_2_WRITES = f"""(
    SELECT at, request, 0 AS number, caller, account, client, tool, outcome, cause,
        {_IF_KEY.format("'key'")} AS credential,
        {_IF_KEY.format("substr(caller, 5, length(caller) - 21)")} AS credential_name,
        {_IF_KEY.format("substr(caller, length(caller) - 15)")} AS credential_id, '' AS record
    FROM transom_write_log)"""
_WRITES_SPAN = " UNION ALL ".join(
    f"SELECT (SELECT min(at) FROM {table}), (SELECT max(at) FROM {table})"
    for table in ("transom_writes", "transom_write_log")
)
_NEWEST_FIRST = "ORDER BY at DESC, request DESC, number DESC LIMIT $5"
_WRITE_CURSOR = re.compile(r"(\d{1,12}\.\d{1,20})_([\w-]{1,64})_(\d{1,18})", re.ASCII)


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    rows: list[T]
    next: str
    """The `after` that gives the next page, or "" if this is the last. It is safe in a URL."""


class WriteFilter(NamedTuple):
    """Chooses the writes that match every field."""

    account: str = ""
    tool: str = ""
    credential: str = ""
    """Matches `credential_name`, or the first six or more characters of `credential_id`."""
    record: str = ""
    client: str = ""
    outcome: str = ""


class Measures(NamedTuple):
    """How long calls took, and what agents read. A figure is `None` if nothing was measured."""

    median_ms: float | None = None
    p95_ms: float | None = None
    bytes_read: int | None = None
    """The size of all the answers that were sent to clients."""
    bytes_per_answer: int | None = None


class UsageReport:
    """Reads the usage of the last `seconds`. For counts, the start is rounded down to the hour.

    `limit` is the size of a page. An `after` that no page gave raises `invalid_request`.
    """

    def __init__(self, store: Store, seconds: float) -> None:
        self._store = store
        self.since = max(0, store.now() - seconds)
        hour = hour_of(self.since)
        self._period = (hour, hour + -hour % 24)
        self._by_tool: dict[str, list[int]] | None = None

    async def ranking(
        self, by: Literal["tool", "account", "client"], limit: int, after: str = "", name: str = ""
    ) -> Page[JsonObject]:
        """Lists `{by: name, "calls", "failures"}`, the most calls first.

        A tool's row also has the fields of `Measures`. The tool "" stands for all unknown ones.
        """
        page = await self._totals(by, _MOST_CALLS, limit, after, name)
        rows: list[JsonObject] = []
        for key, calls, failures, _ in page.rows:
            rows.append({by: key, "calls": calls, "failures": failures})
            if by == "tool":
                rows[-1] |= _measures((await self._measures_by_tool()).get(key, ()))._asdict()
        return Page(rows, page.next)

    async def failures(
        self, limit: int, after: str = "", tool: str = "", outcome: str = ""
    ) -> Page[JsonObject]:
        """Lists `{"tool", "outcome", "cause", "calls"}`, the most calls first.

        The `tool` of an `unknown_tool` is "", and its `cause` is the name that was called.
        """
        # The three names are stored as one key, so they are filtered here.
        totals = await self._totals("failure", _MOST_CALLS, _ALL_ROWS)
        names = ("tool", "outcome", "cause", "calls")
        rows: list[JsonObject] = [
            dict(zip(names, (*key.split(SEPARATOR), calls), strict=True))
            for key, calls, *_ in totals.rows
        ]
        by_tool, by_outcome = Filter.parse(tool), Filter.parse(outcome)
        found = [r for r in rows if by_tool.matches(r["tool"]) and by_outcome.matches(r["outcome"])]
        return _page_of_all(found, limit, after)

    async def searches(self, limit: int, after: str = "", words: str = "") -> Page[JsonObject]:
        """Lists `{"search", "calls", "failures", "followed"}`. A failure found nothing.

        Every search that found nothing comes first, and then those whose hits were least called.
        """
        page = await self._totals("search", _LEAST_HELP, limit, after, words)
        names = ("search", "calls", "failures", "followed")
        return Page([dict(zip(names, row, strict=True)) for row in page.rows], page.next)

    async def feedback(
        self,
        keyring: Keyring,
        limit: int,
        after: str = "",
        account: str = "",
        tool: str = "",
        words: str = "",
    ) -> Page[FeedbackRecord]:
        """Lists feedback, the newest first. It is encrypted, so the store cannot filter it."""
        by_account, by_tool, by_words = map(Filter.parse, (account, tool, words))
        found = [
            sent
            for sent in await FeedbackRecords(self._store, keyring).since(self.since)
            if by_account.matches(sent.account)
            and by_tool.matches(sent.tool)
            and by_words.matches(sent.message)
        ]
        return _page_of_all(found, limit, after)

    async def measures(self) -> Measures:
        """The `Measures` of all tools together."""
        by_tool = await self._measures_by_tool()
        return _measures([sum(column) for column in zip(*by_tool.values(), strict=True)])

    async def notices(self) -> dict[str, int]:
        """The counts of `DROPPED` and `FOUND_NOTHING`, where they are not 0."""
        page = await self._totals("notice", _MOST_CALLS, _ALL_ROWS)
        return {key: calls for key, calls, *_ in page.rows}

    async def by_hour(self) -> dict[int, tuple[int, int]]:
        """The numbers of calls and of failures in each hour that had any, by hours since 1970."""
        rows = await self._store.read(_BY_HOUR, hour_of(self.since))
        return {hour: (calls, failures) for hour, calls, failures in rows}

    async def writes(
        self, limit: int, after: str = "", only: WriteFilter | None = None
    ) -> Page[LoggedWrite]:
        """Lists the logged writes, the newest first. Newer writes do not shift the later pages."""
        times = [at for row in await self._store.read(_WRITES_SPAN) for at in row if at is not None]
        oldest = max(self.since, min(times, default=self.since))
        before = (max(times, default=0) + 1.0, "", 0)
        before = min(before, _position(after)) if after else before
        sql, patterns = self._writes_query(only or WriteFilter())
        found: list[LoggedWrite] = []
        # No index serves a loose filter. A day at a time, a long log keeps within the store's
        # timeout, and does not hold up the reads that sign callers in.
        while len(found) <= limit and before > (oldest, "", 0):
            start, wanted = max(oldest, before[0] - _DAY), limit + 1 - len(found)
            rows = await self._store.read(sql, start, *before, wanted, *patterns)
            found += [LoggedWrite(*row) for row in rows]
            before = (start, "", 0)
        return _page(found, limit, lambda last: f"{last.at!r}_{last.request}_{last.number}")

    def _writes_query(self, only: WriteFilter) -> tuple[str, list[str]]:
        """Returns the statement that reads both logs, and the values of its filters."""
        conditions = ["at >= $1 AND at <= $2 AND (at, request, number) < ($2, $3, $4)"]
        values: list[str] = []
        in_caller = "true"
        for field, typed in only._asdict().items():
            if not (wanted := Filter.parse(typed)).text:
                continue
            parameter, is_credential = f"${6 + len(values)}", field == "credential"
            column = "credential_name" if is_credential else field
            condition, value = wanted.sql(self._store, column, parameter)
            values.append(value)
            if is_credential:
                # In format 2, this spares most rows the work of taking their caller apart.
                in_caller, value = self._store.contains(
                    "caller", f"${6 + len(values)}", wanted.text
                )
                values.append(value)
                if wanted.start_of_id:
                    condition = f"({condition} OR credential_id LIKE ${6 + len(values)})"
                    values.append(f"{wanted.start_of_id}%")
            conditions.append(condition)
        where = " AND ".join(conditions)
        logs = {"transom_writes": where, _FORMAT_2_WRITES: f"{in_caller} AND {where}"}
        both = " UNION ALL ".join(
            f"SELECT * FROM (SELECT * FROM {log} AS log WHERE {rows} {_NEWEST_FIRST}) AS newest"
            for log, rows in logs.items()
        )
        return f"{both} {_NEWEST_FIRST}", values

    async def _totals(
        self, by: Dimension, order: str, limit: int, after: str = "", typed: str = ""
    ) -> Page[tuple[str, int, int, int]]:
        """Sums the calls, failures and followed searches of each key that passes a filter."""
        skipped = rows_before(after)
        condition, pattern = Filter.parse(typed).sql(self._store, "key", "$4")
        sql = f"{_TOTALS} WHERE {condition} ORDER BY {order}, key LIMIT $5 OFFSET $6"
        rows = await self._store.read(sql, *self._period, by, pattern, limit + 1, skipped)
        totals = [(key, int(a), int(b), int(c)) for key, a, b, c in rows]
        return _page(totals, limit, lambda _: str(skipped + limit))

    async def _measures_by_tool(self) -> dict[str, list[int]]:
        if self._by_tool is None:
            rows: Rows = await self._store.read(_MEASURES_BY_TOOL, *self._period)
            self._by_tool = {tool: [int(each or 0) for each in sums] for tool, *sums in rows}
        return self._by_tool


def parse_period(text: str) -> int | None:
    """Returns the seconds in a period such as `90m`, `12h`, `7d` or `4w`, or `None` if invalid."""
    match = re.fullmatch(r"\s*([0-9]{1,6})\s*([mhdw])\s*", text.lower())
    return (
        int(match[1]) * {"m": 60, "h": 3600, "d": 86400, "w": 604800}[match[2]] if match else None
    )


def _measures(sums: Sequence[int]) -> Measures:
    """Makes the figures from the sums of the columns `MEASURES`."""
    if not sums:
        return Measures()
    answers, size, *buckets = sums
    read = (size, round(size / answers)) if answers else (None, None)
    return Measures(percentile(buckets, 50), percentile(buckets, 95), *read)


def _page(rows: list[T], limit: int, cursor_after: Callable[[T], str]) -> Page[T]:
    """Makes a page of `rows`, which has one more than `limit` if another page follows."""
    return Page(rows[:limit], cursor_after(rows[limit - 1]) if len(rows) > limit else "")


def _page_of_all(rows: list[T], limit: int, after: str) -> Page[T]:
    skipped = rows_before(after)
    return _page(rows[skipped:], limit, lambda _: str(skipped + limit))


def rows_before(cursor: str) -> int:
    if not re.fullmatch(r"[0-9]{0,9}", cursor):
        raise _unknown_page()
    return int(cursor or 0)


def _position(cursor: str) -> tuple[float, str, int]:
    if not (match := _WRITE_CURSOR.fullmatch(cursor)):
        raise _unknown_page()
    return float(match[1]), match[2], int(match[3])


def _unknown_page() -> Problem:
    return Problem("invalid_request", "That is not a page of this list. Start at its first page.")
