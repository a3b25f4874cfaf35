"""Paging, filters and measures of the reports, on each store."""

import math
import random
import time
from collections import Counter

import pytest

from support.orders import Shop, shop_server
from support.recorder import Reply
from transom import Context
from transom.problems import Problem
from transom.store import Store
from transom.usage.latency import bucket_of
from transom.usage.reports import Measures, UsageReport, WriteFilter
from transom.usage.tables import LoggedWrite, UsageBatch, hour_of

pytestmark = pytest.mark.anyio
on_sqlite = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
MONTH = 30 * 86400


def write(at, request="r", number=1, **texts):
    texts = dict.fromkeys(("caller", "account", "client", "tool", "outcome", "cause"), "") | texts
    return LoggedWrite(float(at), request, number, **texts)


async def save(store, writes=()):
    batch = UsageBatch(hour_of(time.time()))
    batch.writes += writes
    await batch.save(store)


async def every_row(read, size):
    page = await read(size)
    rows = page.rows
    while page.next:
        page = await read(size, page.next)
        assert page.rows
        rows += page.rows
    return rows


async def test_pages_of_writes_miss_and_repeat_none_at_equal_times_or_across_formats(
    store, run_sql
):
    now = int(time.time()) - 10
    times = [now + 0.25, now - 86399, now - 86400, now - 9 * 86400]
    writes = [write(at, request, number) for at in times for request in "ac" for number in (1, 2)]
    await save(store, [*writes, write(now - MONTH)])
    run_sql(f"INSERT INTO transom_write_log VALUES ({times[2]}, 'b', '', '', '', '', '', '')")
    expected = sorted([*writes, write(times[2], "b", 0)], reverse=True)

    report = UsageReport(store, MONTH)
    for size in (1, 3, 17):
        assert await every_row(report.writes, size) == expected
    first = await report.writes(3)
    await save(store, [write(now + 1)])
    assert (await report.writes(3, first.next)).rows == expected[3:6]
    for read in (report.writes, report.failures):
        with pytest.raises(Problem, match="not a page"):
            await read(3, "1; --")


async def test_a_write_of_format_2_is_found_by_its_keys_name_or_id(store, run_sql):
    for number, caller in enumerate(("key:Billing bot:0123456789abcdef", "key:bot", "billing")):
        row = f"{time.time()}, 'r{number}', '{caller}', '', '', '', '', ''"
        run_sql(f"INSERT INTO transom_write_log VALUES ({row})")
    for text, found in {"ling B": 1, "BOT": 1, "01234567": 1, "456789": 0, "key": 0}.items():
        page = await UsageReport(store, MONTH).writes(9, only=WriteFilter(credential=text))
        assert [row.credential_name for row in page.rows] == ["Billing bot"] * found


async def test_a_filter_is_any_part_in_any_case_and_has_no_wildcard(store):
    names = ["Acme", "100%", "a_b", "axb", "a!b", r"a\b", "ZOË", "zoe", "Иван", "ΟΔΥΣΣΕΥΣ", "東京"]
    names += [rf"é{sign}z" for sign in "*?[]^\\-.$(%_x"]
    now = time.time()
    await save(store, [write(now - n, account=name, record=name) for n, name in enumerate(names)])
    report = UsageReport(store, MONTH)

    async def found(**only):
        return [row.account for row in (await report.writes(99, only=WriteFilter(**only))).rows]

    for text in (" cME ", "0%", "a_b", "!", "a\\", "zoë", "иВА", "σευς", "京", *names[11:]):
        expected = [name for name in names if text.strip().casefold() in name.casefold()]
        assert len(expected) == 1
        assert await found(account=text) == expected, text
    assert await found(account="a", record="ME") == ["Acme"]
    for text in ("\0", "\ud800", "' OR ''='", "é" * 9999):
        assert await found(account=text) == []


async def test_a_filter_in_quotes_matches_that_very_value_in_every_report(store):
    names, now = ["42", "142", "420", "ann", "Ann", '"ann"', "é", "É"], time.time()
    batch = UsageBatch(hour_of(now))
    for n, name in enumerate(names):
        batch.writes.append(write(now - n, account=name, credential_name=name))
        batch.count("account", hour_of(now), name, calls=1)
        batch.count("failure", hour_of(now), name, "conflict", "409", calls=1)
    await batch.save(store)
    report = UsageReport(store, MONTH)

    for name in names:
        typed = f' "{name}" '
        for only in (WriteFilter(account=typed), WriteFilter(credential=typed)):
            assert [row.account for row in (await report.writes(9, only=only)).rows] == [name]
        ranked = await report.ranking("account", 9, name=typed)
        assert [row["account"] for row in ranked.rows] == [name]
        assert [row["tool"] for row in (await report.failures(9, tool=typed)).rows] == [name]


async def test_counts_come_in_pages_and_a_failures_filter_keeps_to_its_field(store):
    hour = hour_of(time.time())
    batch = UsageBatch(hour)
    for number in range(7):
        batch.count("account", hour, f"Ünit {number}", calls=1 + number // 3)
    batch.count("failure", hour, "findNotes", "conflict", "409", calls=3)
    batch.count("failure", hour, "getOrder", "not_found", "404", calls=2)
    batch.count("failure", hour, "", "unknown_tool", "notify", calls=1)
    await batch.save(store)
    report = UsageReport(store, MONTH)

    rows = await every_row(lambda *page: report.ranking("account", *page, name="ün"), 2)
    assert [row["account"][-1] for row in rows] == list("6345012")
    for only, causes in (({"tool": "NOT"}, ["409"]), ({"outcome": "NOT"}, ["404"])):
        assert [row["cause"] for row in (await report.failures(9, **only)).rows] == causes


async def test_latency_is_within_12_percent_and_old_counts_do_not_skew_it(store):
    chance, hour = random.Random(1), hour_of(time.time())
    calls = {f"tool {n}": [chance.lognormvariate(n - 6, 1) for _ in range(400)] for n in range(9)}
    for age in (0, 1, 50, 200):
        batch = UsageBatch(hour)
        batch.count("tool", hour - age, "old", calls=5)
        for tool, seconds in calls.items():
            part = seconds[(0, 1, 50, 200).index(age) :: 4]
            batch.count("tool", hour - age, tool, calls=9999)  # Most are from before format 3.
            batch.measure(hour - age, tool, Counter(map(bucket_of, part)), [10] * len(part))
        await batch.save(store)
        await batch.save(store)

    def near(seconds, share):
        true = sorted(seconds)[math.ceil(len(seconds) * share) - 1]
        return pytest.approx(true * 1000, rel=0.12)

    report = UsageReport(store, MONTH)
    *rows, old = (await report.ranking("tool", 99)).rows
    assert old == {"tool": "old", "calls": 20, "failures": 0} | Measures()._asdict()
    for row, seconds in zip(rows, calls.values(), strict=True):
        assert (row["median_ms"], row["p95_ms"]) == (near(seconds, 0.5), near(seconds, 0.95))
        assert (row["bytes_read"], row["bytes_per_answer"]) == (4000, 10)
    every = [each for seconds in calls.values() for each in seconds]
    assert await report.measures() == (near(every, 0.5), near(every, 0.95), 36_000, 10)


@on_sqlite
async def test_only_a_call_that_ran_is_timed_and_only_a_clients_answer_is_read(
    upstream, store, store_url
):
    upstream.reply = Reply({"text": "é" * 1000, "n": 1})
    shop = Shop(shop_server(upstream.url, store_url))

    @shop.server.tool(effect="read")
    async def summary(context: Context) -> int:
        return len(await context.call("listOrders") and "abc")

    async with shop.server.lifespan():
        calls = [("getOrder", {"id": "1"}), ("getOrder", {"id": "1", "selectFields": ["n"]})]
        calls += [("deleteOrder", {}), ("summary", {})]
        sent = Counter()
        for tool, arguments in calls:
            answer = await shop.call(tool, **arguments)
            sent[tool] += len(answer.result["content"][0]["text"].encode())

    rows = (await UsageReport(store, MONTH).ranking("tool", 9)).rows
    assert {row["tool"]: row["bytes_read"] for row in rows} == {**sent, "listOrders": None}
    assert [row["tool"] for row in rows if row["median_ms"] is None] == ["deleteOrder"]


@on_sqlite
async def test_busy_searches_neither_hide_nor_crowd_out_those_that_found_nothing(
    upstream, store, store_url, monkeypatch
):
    now = time.time()
    monkeypatch.setattr(Store, "now", lambda _: now)  # Each new hour brings new room.
    tables = {"tools": {"mode": "search"}, "usage": {"searches": True}}
    shop = Shop(shop_server(upstream.url, store_url, **tables))
    missing = ["giraffe", "koala", "penguin", "walrus", "zebra"]
    async with shop.server.lifespan():
        for query in [*(f"orders {n}" for n in (*range(16), *range(201))), *missing]:
            await shop.call("search_operations", query=query)

    first = (await UsageReport(store, MONTH).searches(15)).rows
    assert [row["search"] for row in first[:5]] == missing
    assert [row["calls"] for row in first[5:]] == [2] * 10
