"""A call that a tool makes takes the same path as a client's."""

import asyncio
import threading

import pytest

from support.library import hanging_up
from support.operations import document, parameter, problem_of, server_for
from support.recorder import Reply
from support.running import wait_until
from transom import Context, Page, Problem, Server
from transom.testing import Client


@pytest.fixture
def server():
    return Server("jobs", settings={"server": {"store": ":memory:"}})


def test_a_hang_up_does_not_make_an_inner_write_the_retry_of_its_sibling(server, connect):
    added, hung_up = [], threading.Event()

    @server.tool
    def add(amount: int) -> int:
        added.append(amount)
        hung_up.wait(30)
        return len(added)

    @server.tool
    async def job(context: Context) -> list[int]:
        return [await context.call("add", {"amount": 7}) for _ in range(3)]

    client = connect(server)
    params = {"name": "job", "arguments": {"idempotencyKey": "first"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    with hanging_up(client.url, message, {}):
        wait_until(lambda: added)
    threading.Timer(0.3, hung_up.set).start()

    assert client.call("job", {"idempotencyKey": "first"}).data == [1, 2, 3]
    assert client.call("job", {"idempotencyKey": "second"}).data == [4, 5, 6]
    assert added == [7] * 6


def test_an_unknown_tool_is_a_problem_that_the_caller_can_catch(server):
    @server.tool(effect="read")
    async def careful(context: Context) -> list[str]:
        try:
            return await context.call("carefull")
        except Problem as problem:
            return [problem.code, problem.detail]

    with Client(server) as client:
        code, detail = client.call("careful").data
    assert (code, detail) == ("not_found", "Unknown tool: carefull. Did you mean careful?")


def test_an_inner_call_selects_fields_and_ignores_no_argument(server):
    @server.tool(effect="read", select=["id"])
    def people(context: Context) -> Page[dict]:
        number = int(context.cursor or 1)
        person = {"id": number, "name": f"n{number}", "city": "c"}
        return Page([person], "2" if number == 1 else None)

    @server.tool(effect="read")
    async def ask(arguments: dict, context: Context) -> list:
        return [person async for person in context.items("people", arguments)]

    with Client(server) as client:
        names = client.call("ask", arguments={"selectFields": ["name"]})
        assert names.data == [{"name": "n1"}, {"name": "n2"}]
        assert set(client.call("ask", arguments={}).data[0]) == {"id", "name", "city"}
        cursor = client.call("people").pagination["nextCursor"]
        assert [one["id"] for one in client.call("ask", arguments={"pageCursor": cursor}).data] == [
            2
        ]
        for name in ("pageCursor", "idempotencyKey", "ifMatch"):
            with pytest.raises(Problem, match=name):
                client.call("ask", arguments={name: "x"})


def test_an_inner_answer_is_never_cut(server):
    @server.tool(effect="read")
    def numbers() -> list[int]:
        return list(range(50_000))

    @server.tool(effect="read")
    async def count(context: Context) -> int:
        return len(await context.call("numbers"))

    with Client(server) as client:
        assert client.call("count").data == 50_000


@pytest.mark.parametrize("effect", ["read", "write"])
def test_calls_nest_at_most_32_deep(server, effect):
    levels = []

    @server.tool(effect=effect)
    async def again(context: Context) -> None:
        levels.append(1)
        await context.call("again")

    with Client(server) as client, pytest.raises(Problem) as raised:
        client.call("again")
    assert (raised.value.code, len(levels)) == ("nested_too_deep", 32)


def test_identical_inner_writes_at_once_all_run(server):
    added = []

    @server.tool(dedupe_seconds=60)
    async def add(amount: int) -> None:
        added.append(amount)

    @server.tool
    async def job(context: Context) -> None:
        await asyncio.gather(*(context.call("add", {"amount": 7}) for _ in range(5)))

    with Client(server) as client:
        client.call("job")
    assert added == [7] * 5


def test_items_survives_a_selected_field_that_the_lists_wrapper_also_has(upstream):
    server = server_for(document(parameters=[parameter("starting_after")]), upstream.url)

    @server.tool(effect="read")
    async def read(field: str, context: Context) -> list:
        return [item async for item in context.items("op", {"selectFields": [field]})]

    with Client(server) as client:
        for items in ([], [{"url": "/items/a"}]):
            upstream.reply = Reply({"url": "/items", "has_more": False, "data": items})
            assert client.call("read", field="url").data == items
        problem = problem_of(client, "read", field="has_more")
    assert problem.code == "paging_incomplete"
    assert "selectFields" in problem.detail
