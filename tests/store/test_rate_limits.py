"""Rate limits, shared by all workers."""

import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.orders import shop_config, shop_server
from support.sockets import eventually
from transom import Caller, Problem
from transom.calls.rate_limit import RateLimiter
from transom.model.caller import PUBLIC, sender_of
from transom.store import make_store
from transom.urls import limit_key


def admitted(answer):
    if not answer.result.get("isError"):
        return True
    assert answer.problem["code"] == "rate_limited"
    return False


def test_two_workers_admit_between_90_and_100_of_a_limit_of_100(
    serve, upstream, store_url, tmp_path
):
    config = shop_config(tmp_path, upstream.url, store_url, rate="100/hour")
    client = serve("--workers", 2, config=config).client
    client.http.headers["Connection"] = "close"  # So that each call may meet either worker.
    with ThreadPoolExecutor(8) as pool:
        count = sum(map(admitted, pool.map(client.call, ["listOrders"] * 160)))
    assert 90 <= count <= 100
    assert len(upstream.requests) == count


@pytest.mark.anyio
async def test_a_worker_that_goes_idle_strands_few_tokens(open_shop, upstream, store_url):
    server = shop_server(upstream.url, store_url, limits={"rate": "100/hour"})
    server.tool(effect="read", name="nothing")(nothing)
    idle, busy = await open_shop(server), await open_shop(server.with_settings({}))
    for first in (1, 4, 8, 17, 50):
        calls = [idle] * first + [busy] * 100
        count = sum([admitted(await shop.call("nothing", Caller(str(first)))) for shop in calls])
        assert 95 <= count <= 100


async def nothing() -> None:
    """Does nothing."""


@pytest.mark.anyio
async def test_each_caller_counts_down_to_a_refusal_that_says_when(open_shop, upstream, store_url):
    shop = await open_shop(upstream.url, store_url, limits={"rate": "3/hour"})
    for caller in (Caller("ann"), Caller("bob")):
        for remaining in (2, 1, 0):
            state = (await shop.call("listOrders", caller)).meta["rateLimit"]
            assert (state["limit"], state["remaining"]) == (3, remaining)
            assert 3500 < state["reset"] <= 3600
        problem = (await shop.order("k", caller)).problem
        assert problem["detail"] == f"Rate limit exceeded: retry in {problem['retryAfter']} seconds"
        assert 3500 < problem["retryAfter"] <= 3600
    assert len(upstream.requests) == 6


@pytest.mark.anyio
async def test_a_tools_own_limit_holds_in_a_burst_and_spares_others(open_shop, upstream, store_url):
    tools = {"override": {"listOrders": {"rate": "5/hour"}}}
    shops = [await open_shop(upstream.url, store_url, tools=tools) for _ in range(2)]
    answers = await asyncio.gather(*(shop.call("listOrders") for shop in shops * 10))
    assert {a.meta["rateLimit"]["limit"] for a in answers if admitted(a)} == {5}
    assert admitted(await shops[0].call("getOrder", id="1"))
    assert Counter(request.path for request in upstream.requests) == {"/orders": 5, "/orders/1": 1}


@pytest.mark.anyio
async def test_a_limit_lifts_when_its_window_ends(open_shop, upstream, store_url):
    shop = await open_shop(upstream.url, store_url, limits={"rate": "1/second"})

    async def is_(wanted):
        return admitted(await shop.call("listOrders")) == wanted

    await eventually(lambda: is_(False))
    await eventually(lambda: is_(True))


def test_each_member_of_a_batch_counts(connect, upstream, store_url):
    client = connect(shop_server(upstream.url, store_url, limits={"rate": "3/hour"}))
    call = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "listOrders"}}
    replies = client.http.post(client.url, json=[call | {"id": n} for n in range(5)]).json()
    assert sum(bool(reply["result"].get("isError")) for reply in replies) == 2
    assert len(upstream.requests) == 3


@pytest.mark.anyio
@pytest.mark.parametrize("address", ["192.0.2.7", "2001:db8::7", "stdio", ""])
async def test_no_id_shares_a_counter_with_an_address(address):
    store = make_store(":memory:")
    await store.open()
    try:
        limiter, key = RateLimiter(store, "1/hour"), limit_key(address)
        ids = {address, key, f"address:{key}", f"signed-in:{key}", "anonymous"}
        callers = [PUBLIC, *map(Caller, ids)]
        for caller in callers:
            await limiter.admit(caller, address)
        for caller in callers:
            with pytest.raises(Problem, match="Rate limit exceeded"):
                await limiter.admit(caller, address)
    finally:
        await store.close()


def test_ids_and_ip_addresses_keep_the_keys_that_released_records_have():
    assert sender_of(PUBLIC, "192.0.2.7") == "192.0.2.7"
    for caller_id in ("42", "key:carol:f90b7e5c", "ann@example.com", "deadbeef"):
        assert sender_of(Caller(caller_id), "192.0.2.7") == caller_id
