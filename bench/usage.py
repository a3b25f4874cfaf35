"""What usage costs a call, and how long its reports take after ten million calls."""

import asyncio
import random
import sqlite3
import tempfile
import time
from collections import Counter
from contextlib import closing
from statistics import median

from bench import instructions
from bench.load import ECHO, WRITE, get
from bench.processes import TOOLS
from bench.tables import print_table
from support.stores import Postgres
from transom.store import make_store
from transom.usage.latency import bucket_of
from transom.usage.reports import UsageReport, WriteFilter
from transom.usage.tables import MEASURES, LoggedWrite, UsageBatch, hour_of

CALLS, HOURS = 10_000_000, 30 * 24
CALLS_PER_WRITE = 10
# How many keys each dimension has, and the share of all calls that it counts.
DIMENSIONS = {
    "tool": (500, 1),
    "account": (10_000, 1),
    "client": (20, 1),
    "failure": (2000, 0.05),
    "search": (20_000, 0.02),
}
PAGE = 50
RARE = "Zoë Ångström"
"""An account with one write, made 30 days ago."""


def _writes(**only: str):
    return lambda report: report.writes(PAGE, only=WriteFilter(**only))


async def _last_page_of_writes(report: UsageReport):
    return await report.writes(PAGE, f"{report.since + 2 * 86400}_0_0")


async def _overview(report: UsageReport):
    """Everything that the first page of `/admin` reads."""
    for read in (report.by_hour, report.notices, report.measures):
        await read()
    for by in ("tool", "account", "client"):
        await report.ranking(by, PAGE)
    return await report.writes(PAGE)


# Each report, with the rows that it must give.
REPORTS = {
    "The whole overview": (_overview, PAGE),
    "By tool, with latency and bytes": (lambda report: report.ranking("tool", 10_000), 500),
    "By account, all of them": (lambda report: report.ranking("account", 10_000), None),
    "By account, page 100": (lambda report: report.ranking("account", PAGE, "4950"), PAGE),
    "By account, filtered": (lambda report: report.ranking("account", PAGE, "", "NT 77"), PAGE),
    "By client": (lambda report: report.ranking("client", PAGE), 20),
    "Failures, all of them": (lambda report: report.failures(10_000), None),
    "Failures, filtered, page 2": (
        lambda report: report.failures(PAGE, str(PAGE), "URE 1", "found"),
        PAGE,
    ),
    "Searches, all of them": (lambda report: report.searches(10_000), None),
    "Searches, filtered, page 2": (lambda report: report.searches(PAGE, str(PAGE), "CH 1"), PAGE),
    "The latest 10,000 writes": (lambda report: report.writes(10_000), 10_000),
    "A page of writes from 28 days ago": (_last_page_of_writes, PAGE),
    "A rare account's writes": (_writes(account="zo"), 1),
    "The same, by `ÅNGSTRÖM`": (_writes(account="ÅNGSTRÖM"), 1),
    "The writes of one record": (_writes(record="ord_oldest"), 1),
    "Writes by a tool that has none": (_writes(tool="refund"), 0),
    "Writes by a key or grant that has none": (_writes(credential="abcdef123"), 0),
    "Writes by four filters, where only the last excludes any": (
        _writes(account="count", tool="tool", client="client", outcome="nothing"),
        0,
    ),
}
# The hours of the last day are copied to 29 more, and each day's totals are then made again.
_DAYS = "WITH RECURSIVE days(n) AS (SELECT 29 UNION ALL SELECT n - 1 FROM days WHERE n > 1)"
_COPY_TO_EARLIER_DAYS = f"""
    {_DAYS} INSERT INTO transom_usage
    SELECT dimension, hours, first_hour - 24 * n, key, calls, failures, followed
    FROM days CROSS JOIN transom_usage WHERE dimension <> 'batch' AND hours = 1;
    DELETE FROM transom_usage WHERE hours = 24;
    INSERT INTO transom_usage
    SELECT dimension, 24, first_hour / 24 * 24, key, sum(calls), sum(failures), sum(followed)
    FROM transom_usage WHERE dimension <> 'batch' GROUP BY 1, 3, 4 ORDER BY 3;
    {_DAYS} INSERT INTO transom_tool_usage
    SELECT hours, first_hour - 24 * n, tool, {", ".join(MEASURES)}
    FROM days CROSS JOIN transom_tool_usage WHERE hours = 1;
    DELETE FROM transom_tool_usage WHERE hours <> 1;
    INSERT INTO transom_tool_usage
    SELECT 24, first_hour / 24 * 24, tool, {", ".join(f"sum({name})" for name in MEASURES)}
    FROM transom_tool_usage GROUP BY 2, 3 ORDER BY 2;
    {_DAYS} INSERT INTO transom_writes
    SELECT at - 86400 * n, {", ".join(LoggedWrite._fields[1:])}
    FROM days CROSS JOIN transom_writes WHERE account <> '{RARE}' ORDER BY 1;"""


def cost(api_url: str) -> None:
    costs, workloads = [], (ECHO, get(1), WRITE)
    for days in (0, 30):
        with instructions.counted_server(api_url, settings=f"usage.days = {days}") as server:
            costs.append([instructions.per_call(server, work, 1000) for work in workloads])
    print_table(
        ["Instructions per call, thousands", "Usage off", "Usage on", "Added"],
        (
            [work.title, f"{off / 1000:,.0f}", f"{on / 1000:,.0f}", f"{on / off - 1:.1%}"]
            for work, off, on in zip(workloads, *costs, strict=True)
        ),
    )


def reports() -> None:
    with tempfile.TemporaryDirectory(dir=TOOLS) as folder, Postgres() as postgres:
        file, url = f"{folder}/store.db", postgres.new_database()
        asyncio.run(_fill_last_day([file, url]))
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript(_COPY_TO_EARLIER_DAYS)
        # As autovacuum would have done over 30 days. Left to itself, it runs during the reports.
        postgres.sql(url, f"{_COPY_TO_EARLIER_DAYS} VACUUM ANALYZE; CHECKPOINT;")
        columns = [asyncio.run(_time_reports(location)) for location in (file, url)]
    head = ["Report, ms: median (slowest)", "SQLite", "PostgreSQL"]
    print_table(head, zip(REPORTS, *columns, strict=True))


async def _time_reports(location: str) -> list[str]:
    store, cells = make_store(location), []
    await store.open()
    for title, (read, rows) in REPORTS.items():
        times = []
        for _ in range(7):  # PostgreSQL may change its plan at the sixth.
            began = time.perf_counter()
            page = await read(UsageReport(store, HOURS * 3600))
            times.append((time.perf_counter() - began) * 1000)
            assert page.rows if rows is None else len(page.rows) == rows, title
        cells.append(f"{median(times):,.0f} ({max(times):,.0f})")
    await store.close()
    return cells


async def _fill_last_day(locations: list[str]) -> None:
    """An hour at a time, as a worker saves it. Keys follow Zipf's law, and latency is lognormal."""
    chance, now, per_hour = random.Random(1), hour_of(time.time()), CALLS // HOURS
    pools = {by: _zipf_pool(chance, by, keys) for by, (keys, _) in DIMENSIONS.items()}

    def drawn(by: str, count: int) -> list[str]:
        start = chance.randrange(len(pools[by]) - count)
        return pools[by][start : start + count]

    def write(at: float, account: str, tool: str, record: str) -> LoggedWrite:
        request, key = (f"{chance.getrandbits(64):016x}" for _ in range(2))
        who = (f"key:{account}:{key}", account, "client 0")
        return LoggedWrite(at, request, 1, *who, tool, "ok", "", "key", account, key, record)

    stores = list(map(make_store, locations))
    await asyncio.gather(*(store.open() for store in stores))
    for hour in range(now - 23, now + 1):
        batch = UsageBatch(hour)
        for by, (_, share) in DIMENSIONS.items():
            for key, calls in Counter(drawn(by, int(per_hour * share))).items():
                batch.count(by, hour, key, *("not_found", "404") * (by == "failure"), calls=calls)
                if by == "tool":
                    seconds = (chance.lognormvariate(-2.3, 0.8) for _ in range(calls))
                    batch.measure(hour, key, Counter(map(bucket_of, seconds)), [2000] * calls)
        count = per_hour // CALLS_PER_WRITE
        for second, who in enumerate(
            zip(drawn("account", count), drawn("tool", count), strict=True)
        ):
            batch.writes.append(
                write(hour * 3600 + second, *who, f"ord_{chance.getrandbits(56):x}")
            )
        if hour == now:
            batch.writes.append(write((now - HOURS + 2) * 3600, RARE, "tool 0", "ord_oldest"))
        await asyncio.gather(*map(batch.save, stores))
    await asyncio.gather(*(store.close() for store in stores))


def _zipf_pool(chance: random.Random, by: str, keys: int) -> list[str]:
    names = [f"{by} {number}" for number in range(keys)]
    return chance.choices(names, [1 / (rank + 1) for rank in range(keys)], k=1_000_000)
