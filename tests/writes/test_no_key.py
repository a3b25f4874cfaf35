"""Telling a retry that has no key from a new write."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.library import hanging_up
from support.orders import shop_server
from support.recorder import DROP, Reply
from support.running import wait_until
from support.sockets import eventually
from transom import Caller
from transom.writes.keyless import RetryMatcher

ORDER = {"name": "createOrder", "arguments": {"body": {"sku": "A1"}}}


@pytest.fixture
def held(upstream):
    """The API answers each write with its number, the first only once this event is set."""
    release = threading.Event()

    def reply(request):
        number = next(n for n, seen in enumerate(upstream.requests, 1) if seen is request)
        if number == 1:
            release.wait(60)
        return Reply(number, 201)

    upstream.reply = reply
    yield release
    release.set()


@pytest.mark.anyio
async def test_with_dedupe_seconds_0_equal_calls_are_separate_writes_each_with_a_key(
    open_shop, upstream, store_url
):
    shop = await open_shop(upstream.url, store_url, tools=deduped(0))
    answers = [await shop.order(), *await asyncio.gather(*(shop.order() for _ in range(5)))]
    keys = {answer.meta["idempotencyKey"] for answer in answers}
    assert len(keys) == len(upstream.requests) == 6
    assert (await shop.order(keys.pop())).meta["idempotentReplay"]
    assert "idempotencyKey" in (await shop.call("changeOrder", id="1", body={})).meta
    assert "idempotencyKey" not in (await shop.call("replaceOrder", id="1", body={})).meta


@pytest.mark.anyio
@pytest.mark.parametrize("first_key", [None, "given"])
async def test_after_an_unknown_outcome_only_a_new_key_sends_it(
    open_shop, upstream, store_url, first_key
):
    shop = await open_shop(upstream.url, store_url)
    upstream.reply = DROP
    first = (await shop.order(first_key)).problem
    upstream.reply = Reply()
    again = (await shop.order()).problem
    assert (again["code"], again["idempotencyKey"]) == ("outcome_unknown", first["idempotencyKey"])
    assert "A new idempotencyKey sends it anyway" in again["detail"]
    assert len(upstream.requests) == 1
    others = [shop.order("new"), shop.order(None, Caller("bob")), shop.order(body={"sku": "B2"})]
    assert [(await call).data for call in others] == [{}] * 3
    assert len(upstream.requests) == 4


@pytest.mark.anyio
async def test_a_put_with_no_key_is_simply_sent_again(open_shop, upstream, store_url):
    shop = await open_shop(upstream.url, store_url)
    upstream.reply = DROP
    assert (await shop.call("replaceOrder", id="1", body={})).problem["code"] == "outcome_unknown"
    upstream.reply = Reply()
    assert (await shop.call("replaceOrder", id="1", body={})).data == {}


def test_a_client_that_timed_out_gets_the_first_answer_from_any_server(
    connect, upstream, store_url, held
):
    one, other = (connect(shop_server(upstream.url, store_url)) for _ in range(2))
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": ORDER}
    with hanging_up(one.url, message, {}):
        wait_until(lambda: upstream.requests)
    threading.Timer(0.3, held.set).start()
    for client in (other, one):
        again = client.call(ORDER["name"], ORDER["arguments"])
        assert (again.data, again.meta["idempotentReplay"]) == (1, True)
    assert len(upstream.requests) == 1


def test_a_cancellation_counts_as_hanging_up(connect, upstream, store_url, held):
    one, other = (connect(shop_server(upstream.url, store_url)) for _ in range(2))
    with ThreadPoolExecutor() as pool:
        pool.submit(one.post, "tools/call", ORDER)
        wait_until(lambda: upstream.requests)
        notice = {"method": "notifications/cancelled", "params": {"requestId": 1}}
        assert other.http.post(other.url, json={"jsonrpc": "2.0", **notice}).status_code == 202
        held.set()
    again = other.call(ORDER["name"], ORDER["arguments"])
    assert (again.data, again.meta["idempotentReplay"]) == (1, True)


@pytest.mark.anyio
async def test_with_dedupe_seconds_0_a_call_equal_to_one_that_lives_on_another_server_is_new(
    open_shop, upstream, store_url, held, monkeypatch
):
    monkeypatch.setattr("transom.writes.records._RENEW_SECONDS", 0.1)
    one, other = [await open_shop(upstream.url, store_url, tools=deduped(0)) for _ in range(2)]
    first = asyncio.create_task(one.order())
    await eventually(lambda: upstream.requests)
    assert (await other.order()).data == 2
    held.set()
    assert (await first).data == 1


@pytest.mark.anyio
async def test_closing_waits_for_an_abandoned_write_and_records_it(
    open_shop, upstream, store_url, held
):
    shop = await open_shop(upstream.url, store_url)
    first = asyncio.create_task(shop.order())
    await eventually(lambda: upstream.requests)
    first.cancel()
    asyncio.get_running_loop().call_later(0.1, held.set)
    await shop.server.close()
    again = await (await open_shop(upstream.url, store_url)).order()
    assert (again.data, again.meta["idempotentReplay"]) == (1, True)


def deduped(seconds):
    return {"override": {"createOrder": {"dedupe_seconds": seconds}}}


@pytest.mark.anyio
async def test_within_dedupe_seconds_a_repeat_is_a_replay(open_shop, upstream, store_url):
    shops = [await open_shop(upstream.url, store_url, tools=deduped(600)) for _ in range(2)]
    upstream.reply = Reply(status=422)
    assert (await shops[0].order()).problem["status"] == 422
    upstream.reply = lambda _: Reply(len(upstream.requests))
    for body, number in (({"sku": "A1"}, 2), ({"sku": "B2"}, 3)):
        answers = await asyncio.gather(*(shop.order(body=body) for shop in shops * 5))
        assert [answer.data for answer in answers] == [number] * 10
        assert sum("idempotentReplay" in answer.meta for answer in answers) == 9
    assert (await shops[0].order("a key of its own")).data == 4


@pytest.mark.anyio
async def test_dedupe_lasts_while_the_write_runs_and_then_ends(
    open_shop, upstream, store_url, held, monkeypatch
):
    async def match_and_release(*arguments, match=RetryMatcher.match):
        found = await match(*arguments)
        held.set()
        return found

    shop = await open_shop(upstream.url, store_url, tools=deduped(0.1))
    first = asyncio.create_task(shop.order())
    await eventually(lambda: upstream.requests)
    await asyncio.sleep(0.15)
    monkeypatch.setattr(RetryMatcher, "match", match_and_release)
    assert [(await shop.order()).data, (await first).data] == [1, 1]

    async def ran_again():
        return (await shop.order()).data == 2

    await eventually(ran_again)


@pytest.mark.anyio
async def test_dedupe_has_no_gap_as_a_long_write_ends(
    open_shop, upstream, store_url, run_sql, held, monkeypatch
):
    repeats = []

    async def repeat_and_bind(*arguments, bind=RetryMatcher.bind):
        monkeypatch.setattr(RetryMatcher, "bind", bind)
        repeats.append(await shop.order())
        await bind(*arguments)

    shop = await open_shop(upstream.url, store_url, tools=deduped(60))
    first = asyncio.create_task(shop.order())
    await eventually(lambda: upstream.requests)
    # The write outlasts the window that began with it.
    await asyncio.to_thread(run_sql, "DELETE FROM transom_records WHERE space = 'bound-writes'")
    monkeypatch.setattr(RetryMatcher, "bind", repeat_and_bind)
    held.set()
    assert [(await first).data, repeats[0].data, len(upstream.requests)] == [1, 1, 1]
