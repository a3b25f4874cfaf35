"""A clock that is wrong, or is set back, neither locks a caller out nor hangs a retry."""

import asyncio
import threading
import time

import pytest

from support.recorder import Reply
from support.sockets import eventually
from transom.store import Store, make_store
from transom.writes.records import Claim

pytestmark = pytest.mark.anyio


async def test_a_clock_that_is_set_back_does_not_lengthen_a_window(
    open_shop, upstream, store_url, run_sql, monkeypatch
):
    shops = [await open_shop(upstream.url, store_url, limits={"rate": "1/minute"}) for _ in "ab"]
    assert (await shops[0].call("listOrders")).data == {}
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() - 3600)
    run_sql("UPDATE transom_counters SET expires = expires + 3600")
    for shop in shops:
        assert 0 < (await shop.call("listOrders")).problem["retryAfter"] <= 60
    assert float(run_sql("SELECT max(expires) FROM transom_counters")) < now() + 61


@pytest.mark.parametrize("skew", [-60, 60])
async def test_a_worker_goes_by_the_stores_clock(store_url, monkeypatch, skew):
    now, store = time.time, make_store(store_url)
    monkeypatch.setattr(time, "time", lambda: now() + skew)
    await store.open()
    await store.close()
    assert store.now() == pytest.approx(now(), abs=5)


@pytest.mark.parametrize("key", [None, "k"])
async def test_a_claim_that_is_dated_ahead_lapses_once_it_is_not_renewed(
    open_shop, upstream, tmp_path, monkeypatch, key
):
    release = threading.Event()
    upstream.reply = lambda _: release.wait(60) and Reply()
    monkeypatch.setattr("transom.writes.records._ALIVE_SECONDS", 0.3)
    monkeypatch.setattr(Claim, "_renew_later", lambda _: None)  # As if its worker had died.
    with monkeypatch.context() as ahead:
        ahead.setattr(Store, "now", lambda _: time.time() + 3600)
        dead = await open_shop(upstream.url, str(tmp_path / "store.db"))
        first = asyncio.create_task(dead.order(key))
        await eventually(lambda: upstream.requests)
    other = await open_shop(upstream.url, str(tmp_path / "store.db"))
    again = await asyncio.wait_for(other.order(key), 30)
    release.set()
    await first
    assert (again.problem["code"], len(upstream.requests)) == ("outcome_unknown", 1)
