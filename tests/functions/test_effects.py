"""What a Python tool's effect promises."""

import pytest

from support.operations import problem_of
from transom import Context, Server, SetupError
from transom.testing import Client


@pytest.fixture
def purged():
    return []


@pytest.fixture
def server(purged):
    server = Server()

    @server.tool(effect="delete")
    def purge() -> None:
        purged.append(True)

    return server


def test_a_write_is_destructive_unless_it_says_that_it_only_adds(server):
    @server.tool
    def create_note() -> None: ...

    @server.tool(destructive=False)
    def jot() -> None: ...

    with Client(server) as client:
        tools = client.tools()
    hints = {name: tool["annotations"]["destructiveHint"] for name, tool in tools.items()}
    assert hints == {"purge": True, "create_note": True, "jot": False}


@pytest.mark.parametrize("called", ["report", "outer_read", "outer_write"])
def test_a_read_that_calls_a_write_is_refused_at_any_depth(server, purged, called):
    @server.tool(effect="read")
    async def report(context: Context) -> None:
        await context.call("purge")

    async def outer(context: Context) -> None:
        await context.call("report")

    server.tool(name="outer_read", effect="read")(outer)
    server.tool(name="outer_write", effect="write")(outer)

    with Client(server) as client:
        refusal = problem_of(client, called)
    assert (refusal.code, purged) == ("forbidden", [])
    assert 'give report effect="write"' in refusal.detail


def test_a_read_whose_calls_name_a_write_does_not_start(server):
    @server.tool(effect="read", calls=["purge"])
    def report() -> None: ...

    with pytest.raises(SetupError, match="report is a read, and calls purge"), Client(server):
        pass
