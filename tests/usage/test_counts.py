"""What is recorded of calls, as `transom usage` reports it."""

import asyncio
import json
import re
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from support.client import Client
from support.orders import Shop, shop_config, shop_server
from support.recorder import Reply
from support.running import hosted, wait_until
from support.sign_in import bearer
from support.sockets import eventually
from support.vendor import HostedServer
from transom import Caller
from transom.cli import main
from transom.store import Store, StoreUnavailable, make_store
from transom.usage.tables import UsageBatch, hour_of

PRIVATE = "4111-private-value"
on_sqlite = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)


def counts(rows, key):
    return {row[key]: (row["calls"], row["failures"]) for row in rows}


def introduced(client, name):
    info = {"name": name, "version": "1"}
    client.request(
        "initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info}
    )
    return client


@contextmanager
def until_shared(run_sql, history):
    """Waits for what the block adds to a history, which a worker stores in the background."""
    size = f"SELECT sum(length(value)) FROM transom_records WHERE space = 'usage.{history}'"
    before = run_sql(size)
    yield
    wait_until(lambda: run_sql(size) != before)


@contextmanager
def two_workers(upstream, store_url, **tables):
    with ExitStack() as stack:
        servers = (shop_server(upstream.url, store_url, **tables) for _ in range(2))
        yield [Client(stack.enter_context(hosted(server.app)) + "/mcp") for server in servers]


def run_calls(upstream, store_url, calls, **tables):
    async def run():
        server = shop_server(upstream.url, store_url, **tables)
        async with server.lifespan():
            await calls(Shop(server))

    asyncio.run(run())


def test_a_known_mix_on_two_workers_gives_exact_counts_and_keeps_no_value(
    serve, upstream, store_url, run_sql, tmp_path, report, request
):
    upstream.reply = lambda sent: Reply({"echo": PRIVATE}, 404 if "missing" in sent.path else 200)
    config = shop_config(tmp_path, upstream.url, store_url) + "auth.keys = true"
    server = serve("--workers", 2, config=config)
    keys = HostedServer(shop_server(upstream.url, store_url), server.origin)
    any_worker = {"Connection": "close"}
    with until_shared(run_sql, "clients"):
        ann = introduced(Client(server.url, bearer(keys.new_key("ann")) | any_worker), "Claude")
    bob = Client(server.url, bearer(keys.new_key("bob")) | any_worker | {"User-Agent": "curl/8.5"})
    for _ in range(12):
        ann.call("listOrders", q=PRIVATE)
    for _ in range(3):
        ann.call("getOrder", id=f"missing-{PRIVATE}")
    for _ in range(2):
        bob.call("createOrder", body=PRIVATE)
        bob.call("createOrder", body={"card": PRIVATE}, idempotencyKey=PRIVATE)
    ann.call("deleteOrder", id="missing")
    bob.post("tools/call", {"name": PRIVATE})
    server.stop()

    assert counts(report("tool"), "tool") == {
        "listOrders": (12, 0),
        "getOrder": (3, 3),
        "createOrder": (4, 2),
        "deleteOrder": (1, 1),
        "": (1, 1),
    }
    assert counts(report("account"), "account") == {"ann": (16, 4), "bob": (5, 3)}
    assert counts(report("client"), "client") == {"Claude": (16, 4), "curl": (5, 3)}
    assert [tuple(row.values()) for row in report("failure")] == [
        ("getOrder", "not_found", "404", 3),
        ("createOrder", "invalid_arguments", "/body", 2),
        ("", "unknown_tool", "(other)", 1),
        ("deleteOrder", "not_found", "404", 1),
    ]
    assert [(w["account"], w["client"], w["tool"], w["outcome"]) for w in report("write")] == [
        ("ann", "Claude", "deleteOrder", "not_found"),
        ("bob", "curl", "createOrder", "ok"),
    ]
    assert len(report("write", "--account", "bob")) == 1
    assert report("write", "--account", "bo") == report("write", "--account", "Bob") == []
    assert re.search(r"TOOL +CALLS +FAILURES .*\nlistOrders +12 +0 ", report("tool", table=True))

    lines = [json.loads(line) for line in server.log.splitlines() if '"outcome"' in line]
    [refused, _] = [line for line in lines if line["outcome"] == "invalid_arguments"]
    assert (refused["cause"], refused["client_name"]) == ("/body", "curl")
    if "://" in store_url:
        stored = request.getfixturevalue("postgres").run("pg_dump", store_url).encode()
    else:
        stored = b"".join(path.read_bytes() for path in tmp_path.glob(f"{Path(store_url).name}*"))
    assert b"listOrders" in stored
    assert PRIVATE.encode() not in stored
    assert PRIVATE.encode().hex().encode() not in stored


@on_sqlite
def test_a_client_is_known_by_the_name_that_it_last_gave_to_any_worker(
    upstream, store_url, run_sql, report
):
    with two_workers(upstream, store_url) as (one, other):
        for name, calls in (("Cursor", 2), ("Zed", 1)):
            with until_shared(run_sql, "clients"):
                introduced(one, name)
            for _ in range(calls):
                other.call("listOrders")
        meta = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": {"name": "\x1b[2J\0Modern", "version": "1"},
        }
        headers = {
            "MCP-Protocol-Version": "2026-07-28",
            "Mcp-Method": "tools/call",
            "Mcp-Name": "listOrders",
        }
        other.post("tools/call", {"name": "listOrders", "_meta": meta}, headers=headers)
        wait_until(lambda: sum(row["calls"] for row in report("client")) == 4)
    named = counts(report("client"), "client")
    assert named == {"Cursor": (2, 0), "Zed": (1, 0), r"\x1b[2J\x00Modern": (1, 0)}


@on_sqlite
def test_searches_are_kept_with_whether_a_hit_was_then_called_on_any_worker(
    upstream, store_url, run_sql, report
):
    tables = {"tools": {"mode": "search"}, "usage": {"searches": True}}
    with two_workers(upstream, store_url, **tables) as (one, other):
        for query in ("list  orders", "zebra", "zebra"):
            with until_shared(run_sql, "searches"):
                one.call("search_operations", query=query)
        for _ in range(2):
            other.call("call_read", operation="listOrders")
        one.call("search_operations", query="orders")
        wait_until(lambda: sum(row["calls"] for row in report("tool")) == 6)
    assert [tuple(row.values()) for row in report("search")] == [
        ("zebra", 2, 2, 0),
        ("orders", 1, 0, 0),
        ("list orders", 1, 0, 1),
    ]


@on_sqlite
def test_words_and_feedback_are_off_by_default_and_days_0_keeps_nothing(
    upstream, store_url, report, caplog
):
    async def calls(shop):
        await shop.call("search_operations", query="zebra")
        assert "send_feedback" not in shop.server.catalog.tools

    caplog.set_level("INFO")
    run_calls(upstream, store_url, calls, tools={"mode": "search"})
    assert "ok (found nothing)" in caplog.text
    assert (len(report("tool")), report("search")) == (1, [])
    assert "searches = true" in report("search", table=True)
    run_calls(upstream, store_url, calls, tools={"mode": "search"}, usage={"days": 0})
    assert report("tool") == []


@on_sqlite
def test_a_reader_can_send_feedback_which_stays_text(upstream, store_url, report):
    async def calls(shop):
        reader = Caller("r", "ann", frozenset({"read"}))
        sent = await shop.call("send_feedback", reader, message="No\n\x1b[31mrefunds", tool="pay")
        assert sent.data == {"received": True}
        too_long = await shop.call("send_feedback", reader, message="x" * 2001)
        assert too_long.problem["code"] == "invalid_arguments"

    run_calls(upstream, store_url, calls, usage={"feedback": True})
    [note] = report("feedback")
    assert (note["account"], note["tool"], note["message"]) == ("ann", "pay", "No\n\x1b[31mrefunds")
    assert r"No\n\x1b[31mrefunds" in report("feedback", table=True)
    assert report("write") == []
    assert report("feedback", "--words", "REFUND", "--account", "ann") == [note]
    assert report("feedback", "--tool", "p_y") == report("feedback", "--after", "1") == []


@on_sqlite
def test_invented_names_take_bounded_room_and_leave_some_for_others(
    upstream, store_url, report, monkeypatch
):
    now = time.time()
    monkeypatch.setattr(Store, "now", lambda _: now)  # Each new hour brings new room.
    with two_workers(upstream, store_url, limits={"rate": "9999/hour"}) as (client, _):
        for number in range(120):
            client.http.headers["User-Agent"] = f"agent{number}" + "x" * 500
            client.call("listOrders", {f"argument{number}": 1})
            client.post("tools/call", {"name": f"tool{number}"})
    clients, failures = report("client"), report("failure")
    assert (len(clients), len(failures)) == (25 + 1, 50 + 1 + 25 + 1)
    assert max(len(row["client"]) for row in clients) == 64
    assert sum(row["calls"] for row in clients) == sum(row["calls"] for row in failures) == 240


def test_an_outage_counts_no_call_twice_and_says_how_many_it_dropped(
    upstream, store_url, report, monkeypatch
):
    save, failures, is_over = UsageBatch.save, [], asyncio.Event()

    async def save_and_lose_the_reply(batch, store):
        await save(batch, store)
        if not is_over.is_set():
            failures.append(batch)
            raise StoreUnavailable

    async def calls(shop):
        await shop.order()
        await eventually(lambda: failures)
        for _ in range(8):
            assert (await shop.call("listOrders")).data == {}
        await eventually(lambda: len(failures) >= 2)
        is_over.set()

    monkeypatch.setattr(UsageBatch, "save", save_and_lose_the_reply)
    monkeypatch.setattr("transom.usage.recorder._FLUSH_SECONDS", 0.01)
    monkeypatch.setattr("transom.usage.recorder._MAX_WAITING", 5)
    run_calls(upstream, store_url, calls)
    assert counts(report("tool"), "tool") == {"createOrder": (1, 0), "listOrders": (5, 0)}
    assert len(report("write")) == 1
    assert "3 calls are missing" in report("tool", table=True)


def test_a_report_covers_its_period_and_old_rows_are_deleted(
    upstream, store_url, report, monkeypatch
):
    now = time.time()
    monkeypatch.setattr(Store, "now", lambda _: now)

    async def fill():
        store, batch = make_store(store_url), UsageBatch(hour_of(now))
        for age in range(24 * 10):
            batch.count("tool", hour_of(now) - age, "old", calls=1)
        await store.open()
        await batch.save(store)
        await store.close()

    def calls_since(age):
        return counts(report("tool", "--since", age), "tool")["old"][0]

    asyncio.run(fill())
    assert [calls_since(age) for age in ("1h", "30H", "3d", "2w")] == [2, 31, 73, 240]
    run_calls(upstream, store_url, lambda shop: shop.call("listOrders"), usage={"days": 3})
    assert (calls_since("3d"), calls_since("2w")) == (73, 73 + hour_of(now) % 24)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--since", "7"], "as in --since 7d"),
        (["--by", "colour"], "invalid choice"),
        (["--account", "ann"], "Add --by write"),
        (["--after", "x"], "what the page before printed"),
        (["--limit", "0"], "number of rows"),
    ],
)
def test_a_wrong_flag_is_explained(flags, message, capsys):
    assert main(["usage", "--store", ":memory:", *flags]) == 2
    assert message in capsys.readouterr().err


@on_sqlite
def test_a_key_of_a_map_is_data_and_is_not_kept(upstream, store_url, report):
    server = shop_server(upstream.url, store_url)

    @server.tool()
    def assign(teams: list[dict[str, int]] | None) -> None: ...

    async def run():
        async with server.lifespan():
            await server.call("assign", {"teams": [{PRIVATE: "boss"}]})

    asyncio.run(run())
    assert [row["cause"] for row in report("failure")] == ["/teams/0/*"]
