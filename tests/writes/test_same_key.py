"""What the same idempotency key gets, for each way in which the first call can end."""

import asyncio

import pytest

from support.orders import shop_server
from support.recorder import DROP, Recorder, Reply
from support.running import free_port
from support.sockets import answer_ok, eventually, raw_upstream
from transom import Caller, Problem

pytestmark = pytest.mark.anyio


@pytest.fixture
async def shop(open_shop, upstream, store_url):
    return await open_shop(upstream.url, store_url)


async def test_a_success_is_replayed_whole(shop, upstream):
    upstream.reply = Reply({"id": 1, "sku": "A1"}, 201, {"ETag": '"v1"', "Location": "/orders/1"})
    first = await shop.order("k", body={"a": 1, "b": 2}, selectFields=["id"])
    again = await shop.order("k", body={"b": 2, "a": 1})
    assert (first.data, again.data) == ({"id": 1}, {"id": 1, "sku": "A1"})
    assert "idempotentReplay" not in first.meta
    assert again.meta["idempotentReplay"] is True
    for name in ("idempotencyKey", "etag", "location"):
        assert again.meta[name] == first.meta[name]
    assert len(upstream.requests) == 1


async def test_a_303_or_an_answer_too_large_is_a_success_with_no_data(
    open_shop, upstream, store_url
):
    shop = await open_shop(upstream.url, store_url, limits={"upstream_bytes": 100})
    replies = {"moved": Reply(status=303, headers={"Location": "/a"}), "large": Reply("x" * 200)}
    for key, upstream.reply in replies.items():
        first, again = await shop.order(key), await shop.order(key)
        assert (first.data, again.data, again.meta["idempotentReplay"]) == (None, None, True)
    assert len(upstream.requests) == 2


async def test_a_server_error_is_replayed(shop, upstream):
    for status in (500, 501, 503):
        upstream.reply = Reply({"error": "half done"}, status)
        first, again = await shop.order(str(status)), await shop.order(str(status))
        assert (first.problem["status"], first.problem["idempotencyKey"]) == (status, str(status))
        assert again.problem == first.problem | {"idempotentReplay": True}
    assert len(upstream.requests) == 3


async def test_a_refusal_leaves_the_key_free_even_for_other_arguments(shop, upstream):
    statuses = [400, 401, 403, 404, 409, 412, 422, 429]
    for status in statuses:
        upstream.reply = Reply(status=status)
        problem = (await shop.order("k", body={"try": status})).problem
        assert (problem["status"], "idempotentReplay" in problem) == (status, False)
    upstream.reply = Reply({"id": 1})
    assert (await shop.order("k")).data == {"id": 1}
    assert len(upstream.requests) == len(statuses) + 1


async def test_a_write_that_was_never_sent_runs(open_shop, store_url):
    port = free_port()
    shop = await open_shop(f"http://127.0.0.1:{port}", store_url)
    assert (await shop.order("k", body=7)).problem["code"] == "invalid_arguments"
    assert (await shop.order("k")).problem["code"] == "upstream_unreachable"
    async with raw_upstream(answer_ok, port=port):
        assert "idempotentReplay" not in (await shop.order("k")).meta


async def test_a_write_with_no_answer_is_not_sent_again(shop, upstream):
    replies = {"dropped": DROP, "502": Reply(status=502), "504": Reply(status=504)}
    for key, upstream.reply in replies.items():
        for _ in range(2):
            problem = (await shop.order(key)).problem
            assert (problem["code"], problem["idempotencyKey"]) == ("outcome_unknown", key)
            assert "read the current state" in problem["detail"]
    assert len(upstream.requests) == 3


async def test_an_api_that_takes_keys_gets_the_write_again(shop, upstream):
    async def pay(caller):
        return await shop.call("createPayment", Caller(caller), body={}, idempotencyKey="k")

    upstream.reply = DROP
    assert (await pay("ann")).problem["code"] == "outcome_unknown"
    upstream.reply = Reply({"id": 1})
    assert [(await pay(caller)).data for caller in ("ann", "ann", "bob")] == [{"id": 1}] * 3
    first, again, bobs = (request.headers["idempotency-key"] for request in upstream.requests)
    assert first == again != bobs


@pytest.mark.parametrize("status", [401, 409, 429])
async def test_a_refused_second_try_does_not_hide_the_first(shop, upstream, status):
    for upstream.reply in (DROP, Reply({}, status)):
        problem = (await shop.call("createPayment", body={"amount": 5})).problem
    assert "An earlier try of this write may have taken effect" in problem["detail"]
    upstream.reply = Reply({"id": 1})
    assert (await shop.call("createPayment", body={"amount": 5})).data == {"id": 1}
    keys = [request.headers["idempotency-key"] for request in upstream.requests]
    assert keys == [keys[0]] * 3


async def test_a_slow_write_is_in_progress_and_never_taken_for_dead(
    open_shop, store_url, monkeypatch
):
    monkeypatch.setattr("transom.writes.records._RENEW_SECONDS", 0.1)
    monkeypatch.setattr("transom.writes.records._ALIVE_SECONDS", 3)
    monkeypatch.setattr("transom.writes.once._WAIT_SECONDS", 3.3)
    arrivals, allowed = [], asyncio.Event()

    async def slow(writer):
        arrivals.append(writer)
        await allowed.wait()
        await answer_ok(writer)

    async with raw_upstream(slow) as url:
        one, other = await open_shop(url, store_url), await open_shop(url, store_url)
        first = asyncio.create_task(one.order("k"))
        await eventually(lambda: arrivals)
        problem = (await other.order("k")).problem
        assert (problem["code"], problem["retryAfter"]) == ("idempotency_in_progress", 2)
        asyncio.get_running_loop().call_later(0.1, allowed.set)
        assert (await other.order("k")).meta["idempotentReplay"]
        assert ((await first).data, len(arrivals)) == ({}, 1)


async def test_a_python_tool_that_started_is_replayed_unless_it_says_retryable(
    open_shop, upstream, store_url
):
    server, runs = shop_server(upstream.url, store_url), []

    @server.tool
    def charge(ending: str) -> int:
        runs.append(ending)
        if ending == "crash":
            raise RuntimeError
        if ending != "return":
            raise Problem("card_declined", "No.", retryable=ending == "retryable", card=4)
        return len(runs)

    shop = await open_shop(server)
    answers = {
        ending: [await shop.call("charge", ending=ending, idempotencyKey=ending) for _ in range(2)]
        for ending in ("return", "crash", "problem", "retryable")
    }
    assert runs == ["return", "crash", "problem", "retryable", "retryable"]
    assert [answer.data for answer in answers["return"]] == [1, 1]
    for first, again in (answers["crash"], answers["problem"]):
        assert again.problem == first.problem | {"idempotentReplay": True}


async def test_a_key_is_bound_to_its_tool_arguments_and_upstream(
    open_shop, shop, upstream, store_url
):
    await shop.order("k")
    with Recorder() as staging:
        other = await open_shop(staging.url, store_url)
        refusals = [
            await shop.order("k", body={"sku": "B2"}),
            await shop.order("k", ifMatch='"v1"'),
            await shop.call("createPayment", body={"sku": "A1"}, idempotencyKey="k"),
            await other.order("k"),
        ]
    assert {answer.problem["code"] for answer in refusals} == {"idempotency_key_reused"}
    assert (len(upstream.requests), staging.requests) == (1, [])
    assert (await shop.order("k")).meta["idempotentReplay"]


async def test_a_key_belongs_to_one_caller(shop, upstream):
    upstream.reply = lambda _: Reply(len(upstream.requests))
    callers = [Caller("ann"), Caller("bob")] * 2
    assert [(await shop.order("k", caller)).data for caller in callers] == [1, 2, 1, 2]


async def test_a_call_through_call_write_is_the_same_call(open_shop, upstream, store_url):
    shop = await open_shop(upstream.url, store_url, tools={"mode": "search"})
    await shop.order("k")
    arguments = {"body": {"sku": "A1"}, "idempotencyKey": "k"}
    again = await shop.call("call_write", operation="createOrder", arguments=arguments)
    assert again.meta["idempotentReplay"]
    assert len(upstream.requests) == 1


async def test_the_key_is_stored_before_the_request_leaves(shop, upstream, run_sql):
    count = "SELECT count(*) FROM transom_records WHERE space = 'writes'"
    upstream.reply = lambda _: Reply(run_sql(count))
    assert (await shop.order("k")).data == "1"


async def test_the_store_holds_no_key_argument_or_answer_in_the_clear(shop, upstream, run_sql):
    upstream.reply = Reply({"token": "shown once"})
    await shop.order("the agent's key", body={"password": "open sesame"})
    await shop.order(None, body={"password": "open sesame", "again": True})
    stored = run_sql("SELECT key, value FROM transom_records")
    assert stored.count("\n") >= 2
    for secret in ("shown once", "agent's key", "open sesame"):
        assert secret not in stored
        assert secret.encode().hex() not in stored


async def test_a_record_that_no_secret_opens_is_not_sent_again(
    open_shop, shop, upstream, store_url
):
    await shop.order("k")
    old, new = shop.server.settings.server.secret, "n" * 32
    rotated = await open_shop(upstream.url, store_url, server={"secret": [new, old]})
    assert (await rotated.order("k")).meta["idempotentReplay"]
    forgetful = await open_shop(upstream.url, store_url, server={"secret": new})
    assert (await forgetful.order("k")).problem["code"] == "outcome_unknown"
    assert len(upstream.requests) == 1


async def test_a_key_is_forgotten_after_idempotency_hours(open_shop, upstream, store_url):
    shop = await open_shop(upstream.url, store_url, limits={"idempotency_hours": 0.2 / 3600})
    await shop.order("k")

    async def ran_again():
        return "idempotentReplay" not in (await shop.order("k")).meta

    await eventually(ran_again)
    assert len(upstream.requests) == 2
