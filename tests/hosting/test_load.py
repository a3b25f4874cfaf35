"""Bursts. Their speed is the benchmark's to measure; here no call may wait for another."""

import asyncio
import resource

import aiohttp
import pytest

from support.notes import notes_server, write_document
from support.running import wait_until
from transom import Caller


@pytest.fixture
def many_files():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))


def test_a_thousand_calls_are_at_the_upstream_at_once(
    serve, upstream, release, tmp_path, many_files
):
    config = 'limits.rate = "9999/minute"\nupstream.timeout = 200'
    running = serve(write_document(tmp_path, upstream.url), config=config)
    params = {"name": "getNote", "arguments": {"id": 0}}

    async def call(http):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        async with http.post(running.url, json=message) as response:
            return (await response.json())["result"]["structuredContent"]["data"]

    async def burst():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
            calls = asyncio.gather(*(call(http) for _ in range(1000)))
            await asyncio.to_thread(wait_until, lambda: len(upstream.requests) == 1000)
            release.set()
            return await calls

    assert asyncio.run(burst()) == [{"path": "/notes/0"}] * 1000


def test_past_in_flight_a_call_is_refused_while_the_others_wait(
    connect, upstream, release, background
):
    client = connect(notes_server(upstream.url, limits={"in_flight": 5}))
    held = [background(client.call, "getNote", id=0) for _ in range(5)]
    wait_until(lambda: len(upstream.requests) == 5)
    problem = client.call("getNote", id=1).problem
    assert (problem["code"], problem["retryAfter"], len(upstream.requests)) == ("overloaded", 1, 5)
    release.set()
    assert [call.result().data for call in held] == [{"path": "/notes/0"}] * 5
    assert client.call("getNote", id=1).data == {"path": "/notes/1"}


def test_one_callers_flood_leaves_room_for_another(connect, upstream, release, background):
    server = notes_server(upstream.url, limits={"in_flight": 20})

    @server.authenticator
    async def by_name(headers):
        return Caller(headers["x-name"])

    client = connect(server, {"X-Name": "flood"})
    flood = [background(client.call, "getNote", id=0) for _ in range(25)]
    wait_until(lambda: len(upstream.requests) + sum(call.done() for call in flood) == 25)
    assert {call.result().problem["code"] for call in flood if call.done()} == {"overloaded"}
    params = {"name": "getNote", "arguments": {"id": 1}}
    other = client.post("tools/call", params, headers={"X-Name": "other"}).json()["result"]
    assert other["structuredContent"]["data"] == {"path": "/notes/1"}
    release.set()


def test_a_wrong_name_counts_against_the_rate_limit(connect, upstream):
    tables = {"limits": {"rate": "3/hour"}, "tools": {"mode": "search"}}
    client = connect(notes_server(upstream.url, **tables))
    assert client.post("tools/call", {"name": "nope"}).json()["error"]["code"] == -32602
    assert client.call("call_read", operation="nope").problem["code"] != "rate_limited"
    assert client.call("call_read", operation="getNote", arguments={"id": 1}).data == {}
    assert client.call("nope").problem["code"] == "rate_limited"
