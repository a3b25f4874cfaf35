"""Progress and logs over a request's own stream, hanging up, and mirrored arguments."""

import asyncio
import json
import threading
from base64 import b64encode
from typing import Annotated

import pytest

from support.client import CallResult
from support.library import PREFIX, hanging_up, modern
from support.running import wait_until
from transom import Audio, Context, Header, Link

STREAM = {"Accept": "application/json, text/event-stream"}


def events_of(lines):
    return (json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:"))


@pytest.fixture
def talkative(server, connect):
    @server.tool(effect="read")
    async def talk(context: Context) -> str:
        for done in (1, 1, 0, 2):
            await context.progress(done, 2)
        for level in ("debug", "info", "error"):
            await context.log(level, level)
        return "said"

    return connect(server, STREAM)


def heard(response, field):
    assert response.headers["Content-Type"] == "text/event-stream"
    *notifications, reply = events_of(response.text.splitlines())
    assert CallResult(reply["result"]).data == "said"
    return [each["params"][field] for each in notifications if field in each["params"]]


def test_progress_needs_a_token_and_only_rises(talkative):
    asked = talkative.post("tools/call", {"name": "talk", "_meta": {"progressToken": 0}})
    unasked = talkative.post("tools/call", {"name": "talk"})

    assert (heard(asked, "progress"), heard(asked, "progressToken")) == ([1, 2], [0, 0])
    assert heard(unasked, "progress") == []


def test_logs_start_at_the_level_that_the_revision_gives(talkative):
    def post(meta):
        options = modern("tools/call", {"name": "talk"}, meta=meta)
        return talkative.http.post(talkative.url, **options)

    assert heard(talkative.post("tools/call", {"name": "talk"}), "level") == ["info", "error"]
    assert heard(post({f"{PREFIX}logLevel": "warning"}), "level") == ["error"]
    assert post({}).headers["Content-Type"] == "application/json"
    assert post({f"{PREFIX}logLevel": "loud"}).json()["error"]["code"] == -32602


def test_a_client_that_takes_no_stream_gets_json(talkative):
    params = {"name": "talk", "_meta": {"progressToken": 1}}

    response = talkative.post("tools/call", params, headers={"Accept": "application/json"})

    assert CallResult(response.json()["result"]).data == "said"


def test_progress_arrives_while_the_tool_runs(server, connect):
    seen = threading.Event()

    @server.tool
    def work(context: Context) -> bool:
        context.wait(context.progress(1, message="Half"))
        return seen.wait(60)

    client = connect(server, STREAM)
    options = modern("tools/call", {"name": "work"}, meta={"progressToken": "t"})
    with client.http.stream("POST", client.url, **options) as response:
        events = events_of(response.iter_lines())
        assert next(events)["params"] == {"progressToken": "t", "progress": 1, "message": "Half"}
        seen.set()
        assert CallResult(next(events)["result"]).data is True


def test_hanging_up_stops_a_read(server, connect):
    steps = []

    @server.tool(effect="read")
    async def forever():
        steps.append("began")
        try:
            await asyncio.sleep(100)
        except asyncio.CancelledError:
            steps.append("stopped")
            raise

    with hanging_up(connect(server).url, **modern("tools/call", {"name": "forever"})):
        wait_until(lambda: steps)

    assert wait_until(lambda: steps[1:]) == ["stopped"]


@pytest.mark.parametrize(
    ("revision", "kinds"),
    [
        ("2024-11-05", ["text", "text"]),
        ("2025-03-26", ["audio", "text"]),
        ("2025-06-18", ["audio", "resource_link"]),
    ],
)
def test_a_block_that_a_revision_lacks_becomes_text(server, connect, revision, kinds):
    blocks = [Audio(b"RIFF", "audio/wav"), Link("acme://a", "a")]
    server.tool(lambda: blocks, name="play", effect="read")

    result = connect(server, {"MCP-Protocol-Version": revision}).call("play").result

    assert [block["type"] for block in result["content"][1:]] == kinds


@pytest.mark.parametrize(
    ("arguments", "headers", "status"),
    [
        ({}, {}, 200),
        ({"region": "eu", "shard": 7}, {"Region": "eu", "Shard": "7.0"}, 200),
        (
            {"region": "Zürich"},
            {"Region": f"=?base64?{b64encode('Zürich'.encode()).decode()}?="},
            200,
        ),
        ({"region": "eu"}, {}, 400),
        ({"region": "eu"}, {"Region": "EU"}, 400),
        ({}, {"Region": "eu"}, 400),
        ({"shard": 10}, {"Shard": "1_0"}, 400),
        ({"shard": 2**53}, {"Shard": str(2**53 + 1)}, 400),
        ({"region": "eu"}, {"Region": "=?base64?ZXU?="}, 400),
    ],
)
def test_a_mirrored_header_must_repeat_its_argument(server, connect, arguments, headers, status):
    @server.tool(effect="read")
    def where(
        region: Annotated[str | None, Header("Region")] = None,
        shard: Annotated[int, Header("Shard")] = 0,
    ): ...

    client = connect(server, {f"Mcp-Param-{name}": value for name, value in headers.items()})
    options = modern("tools/call", {"name": "where", "arguments": arguments})

    response = client.http.post(client.url, **options)

    assert response.status_code == status
    assert response.json().get("error", {}).get("code") == (None if status == 200 else -32020)
