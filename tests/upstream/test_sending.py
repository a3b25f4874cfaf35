"""What the HTTP client does by itself, and what it never does."""

import asyncio
import gzip
import subprocess
import sys

import pytest

from support.orders import shop_server
from support.recorder import DROP, Recorder, Reply
from support.sockets import answer_ok, raw_upstream

pytestmark = pytest.mark.anyio

WRITES = {
    "createOrder": {"body": {}},
    "replaceOrder": {"id": "1", "body": {}},
    "changeOrder": {"id": "1", "body": {}},
    "deleteOrder": {"id": "1"},
    "revokeSession": {},
}


async def test_a_cookie_that_the_api_sets_is_never_sent_back(open_shop, upstream):
    upstream.reply = Reply(headers={"Set-Cookie": "session=of-the-first-caller; Path=/"})
    # By name, since aiohttp's own jar ignores cookies from an IP address.
    shop = await open_shop(upstream.url.replace("127.0.0.1", "localhost"))
    for key in ("first", "second"):
        await shop.call("listOrders")
        await shop.order(key)
    assert [request.headers["cookie"] for request in upstream.requests] == [None] * 4


async def test_300_slow_calls_reach_the_api_at_once(open_shop):
    everyone = asyncio.Barrier(300)

    async def answer(writer):
        await everyone.wait()
        await answer_ok(writer)

    async with raw_upstream(answer) as url:
        shop = await open_shop(url)
        answers = await asyncio.gather(*(shop.call("listOrders") for _ in range(300)))
    assert [answer.data for answer in answers] == [{}] * 300


@pytest.mark.parametrize("tool", WRITES)
async def test_a_write_is_not_sent_again_when_a_kept_connection_drops(open_shop, upstream, tool):
    shop = await open_shop(upstream.url)
    assert (await shop.call(tool, **WRITES[tool])).data == {}
    upstream.reply = DROP
    again = await shop.call(tool, **WRITES[tool], idempotencyKey="second")
    assert again.problem["code"] == "outcome_unknown"
    assert len(upstream.requests) == 2


async def test_a_read_is_tried_again_after_a_dropped_connection(open_shop, upstream):
    replies = [DROP, DROP, Reply({"id": 1})]
    upstream.reply = lambda _: replies.pop(0)
    shop = await open_shop(upstream.url)
    assert (await shop.call("getOrder", id="1")).data == {"id": 1}


async def test_a_read_is_tried_three_times_and_no_more(open_shop, upstream):
    upstream.reply = DROP
    shop = await open_shop(upstream.url)
    assert (await shop.call("listOrders")).problem["code"] == "upstream_unreachable"
    assert len(upstream.requests) == 3


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
async def test_a_read_follows_a_redirect_within_the_origin(open_shop, upstream, status):
    moved = Reply(status=status, headers={"Location": "../archive/a b?x=%2F&key=old#top"})
    upstream.reply = lambda request: moved if request.path == "/orders/1" else Reply({"id": 1})
    settings = {"headers": {"Authorization": "Bearer ours"}, "query": {"key": "k"}}
    shop = await open_shop(upstream.url, upstream=settings)
    assert (await shop.call("getOrder", id="1")).data == {"id": 1}
    second = upstream.requests[1]
    assert (second.path, second.raw_query) == ("/archive/a%20b", "x=%2F&key=k")
    assert second.headers["authorization"] == "Bearer ours"


async def test_a_read_does_not_follow_a_redirect_to_another_origin(open_shop, upstream):
    with Recorder() as elsewhere:
        upstream.reply = Reply(status=302, headers={"Location": f"{elsewhere.url}/signed?t=1"})
        problem = (await (await open_shop(upstream.url)).call("listOrders")).problem
    assert problem["code"] == "upstream_redirect"
    assert problem["location"] == f"{elsewhere.url}/signed?t=1"
    assert elsewhere.requests == []


@pytest.mark.parametrize("location", ["/orders", "http://[", "http://127.0.0.1:port/", "ftp:x", ""])
async def test_an_endless_or_broken_redirect_is_a_problem(open_shop, upstream, location):
    upstream.reply = Reply(status=302, headers={"Location": location})
    shop = await open_shop(upstream.url)
    assert (await shop.call("listOrders")).problem["code"] == "upstream_redirect"
    assert len(upstream.requests) == (6 if location == "/orders" else 1)


@pytest.mark.parametrize("tool", WRITES)
async def test_a_write_follows_no_redirect(open_shop, upstream, tool):
    upstream.reply = Reply(status=307, headers={"Location": "/moved"})
    shop = await open_shop(upstream.url)
    assert (await shop.call(tool, **WRITES[tool])).problem["code"] == "upstream_redirect"
    assert len(upstream.requests) == 1


async def test_a_request_with_no_body_names_no_content_type(open_shop, upstream):
    await (await open_shop(upstream.url)).call("createOrder")
    assert upstream.requests[0].headers["content-type"] is None


async def test_compression_is_not_asked_for_but_is_understood(open_shop, upstream):
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    upstream.reply = Reply(gzip.compress(b'{"id": 1}'), headers=headers)
    assert (await (await open_shop(upstream.url)).call("getOrder", id="1")).data == {"id": 1}
    assert upstream.requests[0].headers["accept-encoding"] == "identity"


async def test_long_headers_and_ones_that_are_not_utf8_are_read(open_shop, upstream):
    upstream.reply = Reply(headers={"Content-Security-Policy": "x" * 20000, "ETag": '"\xff"'})
    answer = await (await open_shop(upstream.url)).call("getOrder", id="1")
    assert answer.meta["etag"] == '"\ufffd"'


def test_a_closed_server_works_again_on_another_event_loop(upstream):
    server = shop_server(upstream.url)

    async def call():
        async with server.lifespan():
            return (await server.call("listOrders"))["structuredContent"]["data"]

    assert [asyncio.run(call()), asyncio.run(call())] == [{}, {}]


def test_a_server_starts_without_importing_the_http_client():
    script = """
import asyncio, sys, transom
server = transom.Server(settings={"server": {"store": ":memory:"}})
paths = {"/a": {"get": {"responses": {}}}}
server.add_openapi({"openapi": "3.1.0", "paths": paths}, upstream="http://127.0.0.1")
asyncio.run(server.start())
print("aiohttp" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr
