"""While the store is down or full, writes are refused unsent. The server recovers by itself."""

import asyncio
import re
import resource
import sqlite3
import threading
import time
from contextlib import closing, contextmanager
from functools import partial
from urllib.parse import urlsplit

import pytest

from support.orders import shop_config, shop_server
from support.recorder import Reply
from support.running import wait_until
from support.sockets import eventually, raw_server, relay
from transom.store import Store, StoreUnavailable, make_store


def assert_refused(answer):
    problem = answer.problem
    assert (problem["code"], problem["status"]) == ("store_unavailable", 503)
    assert problem["retryAfter"] > 0


def assert_not_ready(client, origin):
    assert client.http.get(f"{origin}/readyz").json()["status"] == 503
    metrics = client.http.get(f"{origin}/metrics").text
    assert re.search(r"^transom_store_failures_total [1-9]", metrics, re.MULTILINE)


async def when_it_works(shop, key):
    async def attempt():
        answer = await shop.order(key)
        return None if answer.result.get("isError") else answer

    return await eventually(attempt)


@pytest.fixture
def outage(store_url, run_sql, request):
    """A context in which the store fails: PostgreSQL is stopped, and SQLite loses a table."""

    @contextmanager
    def lasting():
        if "://" in store_url:
            postgres = request.getfixturevalue("postgres")
            begin, end = postgres.stop, postgres.start
        else:
            begin = partial(run_sql, "ALTER TABLE transom_records RENAME TO away")
            end = partial(run_sql, "ALTER TABLE away RENAME TO transom_records")
        begin()
        try:
            yield
        finally:
            end()

    return lasting


@pytest.mark.anyio
async def test_an_outage_refuses_writes_spares_reads_and_heals(
    open_shop, upstream, store_url, outage, caplog
):
    shop = await open_shop(upstream.url, store_url)
    await asyncio.gather(*(shop.order(f"before {number}") for number in range(10)))
    with outage():
        for key in ("during", None, "before 1"):
            assert_refused(await shop.order(key))
        assert_refused(await shop.call("deleteOrder", id="1"))
        assert len(upstream.requests) == 10
        for _ in range(30):
            assert (await shop.call("listOrders")).data == {}
    assert (await shop.order("during")).data == {}
    assert (await shop.order("before 1")).meta["idempotentReplay"]
    assert len(upstream.requests) == 41
    assert "is unavailable" in caplog.text
    assert "works again" in caplog.text


@pytest.mark.anyio
async def test_an_answer_that_comes_in_an_outage_is_given_and_recorded_later(
    open_shop, upstream, store_url, outage
):
    shop, down = await open_shop(upstream.url, store_url), outage()
    upstream.reply = lambda _: down.__enter__() or Reply({"id": 1}, 201)
    try:
        assert (await shop.order("k")).data == {"id": 1}
    finally:
        down.__exit__(None, None, None)
    again = await when_it_works(shop, "k")
    assert (again.data, again.meta["idempotentReplay"]) == ({"id": 1}, True)
    assert len(upstream.requests) == 1


@pytest.mark.anyio
async def test_a_claim_that_was_stored_unbeknown_does_not_block_the_retry(
    open_shop, upstream, store_url, monkeypatch
):
    add = Store.add

    async def add_and_lose_the_reply(*arguments):
        await add(*arguments)
        raise StoreUnavailable

    shop = await open_shop(upstream.url, store_url)
    with monkeypatch.context() as patch:
        patch.setattr(Store, "add", add_and_lose_the_reply)
        for key in "abc":
            assert_refused(await shop.order(key))
    assert [(await shop.order(key)).data for key in "abc"] == [{}] * 3
    assert len(upstream.requests) == 3


@pytest.mark.anyio
async def test_a_worker_never_takes_its_own_running_write_for_dead(
    open_shop, upstream, store_url, monkeypatch
):
    monkeypatch.setattr("transom.writes.records._ALIVE_SECONDS", -1)  # No renewal in time.
    upstream.reply = lambda _: time.sleep(0.2) or Reply()
    shop = await open_shop(upstream.url, store_url)
    first = asyncio.create_task(shop.order("k"))
    await eventually(lambda: upstream.requests)
    assert (await shop.order("k")).meta["idempotentReplay"]
    assert (await first).data == {}


@pytest.mark.anyio
async def test_a_write_that_ends_during_a_slow_read_is_not_taken_for_dead(
    open_shop, upstream, store_url, monkeypatch
):
    was_read = threading.Event()

    async def add_and_answer_late(*arguments, add=Store.add):
        in_the_way = await add(*arguments)
        was_read.set()
        await first
        return in_the_way

    monkeypatch.setattr("transom.writes.records._ALIVE_SECONDS", -1)
    upstream.reply = lambda _: was_read.wait(30) and Reply()
    shop = await open_shop(upstream.url, store_url)
    first = asyncio.create_task(shop.order("k"))
    await eventually(lambda: upstream.requests)
    monkeypatch.setattr(Store, "add", add_and_answer_late)
    assert (await shop.order("k")).meta["idempotentReplay"]
    assert len(upstream.requests) == 1


@pytest.mark.anyio
async def test_limits_hold_for_each_worker_while_postgresql_is_down(open_shop, upstream, postgres):
    shop = await open_shop(upstream.url, postgres.new_database(), limits={"rate": "20/hour"})
    postgres.stop()
    try:
        for _ in range(25):
            last = await shop.call("listOrders")
    finally:
        postgres.start()
    assert (len(upstream.requests), last.problem["code"]) == (20, "rate_limited")


@pytest.mark.anyio
async def test_a_postgresql_that_stops_answering_does_not_hang_a_write(
    open_shop, upstream, postgres, monkeypatch
):
    monkeypatch.setattr("transom.store.postgres._STEP_SECONDS", 1)
    url, flowing = postgres.new_database(), asyncio.Event()
    port = urlsplit(url).port
    flowing.set()
    async with raw_server(lambda *ends: relay(*ends, port, flowing)) as relayed:
        shop = await open_shop(upstream.url, url.replace(str(port), str(relayed)))
        await shop.order("before")
        flowing.clear()
        assert_refused(await shop.order("k"))
        assert len(upstream.requests) == 1
        flowing.set()
        await when_it_works(shop, "after")
        await shop.server.close()


@pytest.mark.anyio
async def test_a_burst_queues_for_a_postgresql_that_is_only_busy(postgres, monkeypatch):
    url = postgres.new_database()
    store = make_store(url)
    await store.open()
    # In an open store this shortens the wait for a connection, but not a statement's time.
    monkeypatch.setattr("transom.store.postgres._STEP_SECONDS", 1)
    postgres.sql(
        url,
        """CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN PERFORM pg_sleep(0.05); RETURN NEW; END';
           CREATE TRIGGER slow BEFORE INSERT ON transom_records
               FOR EACH ROW EXECUTE FUNCTION dawdle()""",
    )
    try:
        added = await asyncio.gather(*(store.add("s", str(n), b"", 60) for n in range(200)))
    finally:
        await store.close()
    assert added == [None] * 200


@pytest.mark.anyio
async def test_an_sqlite_file_that_is_kept_locked_does_not_hang_a_write(
    open_shop, upstream, tmp_path, monkeypatch
):
    monkeypatch.setattr("transom.store.sqlite._LOCK_SECONDS", 0.2)
    shop = await open_shop(upstream.url, str(tmp_path / "store.db"))
    await shop.call("listOrders")
    with closing(sqlite3.connect(tmp_path / "store.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert_refused(await shop.call("deleteOrder", id="1", idempotencyKey="k"))
    assert (await shop.call("deleteOrder", id="1", idempotencyKey="k")).data == {}
    assert len(upstream.requests) == 2


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_refuses_writes_until_there_is_room(serve, upstream, tmp_path):
    server = serve(config=shop_config(tmp_path, upstream.url, "store.db"))

    def order(key):
        return server.client.call("createOrder", body={}, idempotencyKey=key)

    order("before")
    full = (tmp_path / "store.db-wal").stat().st_size
    room = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (full, room[1]))
    assert_refused(order("k"))
    assert len(upstream.requests) == 1
    assert_not_ready(server.client, server.origin)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, room)
    wait_until(lambda: not order("k").result.get("isError"))
    assert server.client.http.get(f"{server.origin}/readyz").status_code == 200
    assert order("before").meta["idempotentReplay"]
    assert len(upstream.requests) == 2


def test_a_read_only_postgresql_is_not_ready_and_is_left_once_there_is_a_primary(
    connect, upstream, postgres
):
    url = postgres.new_database()
    role = url.rpartition("%3D")[2]
    postgres.sql(url, f"CREATE ROLE {role} LOGIN SUPERUSER")
    client = connect(shop_server(upstream.url, url.replace("//test@", f"//{role}@")))
    origin = client.url.removesuffix("/mcp")
    postgres.sql(
        url,
        f"""ALTER ROLE {role} SET default_transaction_read_only = on;
            SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity
            WHERE usename = '{role}'""",
    )
    assert client.call("listOrders").data == {}
    assert_not_ready(client, origin)
    postgres.sql(url, f"ALTER ROLE {role} RESET ALL")  # Only a new connection sees this.
    wait_until(lambda: client.http.get(f"{origin}/readyz").status_code == 200)
    wait_until(lambda: not client.call("createOrder", body={}).result.get("isError"))
