"""PHP and Lua write an empty object as `[]`."""

import pytest

from support.client import CallResult
from support.tasks import TASKS, TaskClient
from transom import Context, Form, Server


def server_in(mode):
    server = Server(settings={"server": {"store": ":memory:"}, "tools": {"mode": mode}})

    @server.tool(effect="read")
    def answer() -> int:
        return 42

    @server.tool(resumable=True)
    def rename(context: Context) -> str:
        return context.ask(Form("Which name?", str))

    return server


@pytest.mark.parametrize("method", ["ping", "tools/list", "initialize"])
def test_params_may_be_an_empty_list(connect, method):
    client = connect(server_in("direct"))
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": []}
    assert client.http.post(client.url, json=message).json()["result"] == client.request(method)


@pytest.mark.parametrize(
    ("mode", "name", "arguments"),
    [("direct", "answer", []), ("search", "call_read", {"operation": "answer", "arguments": []})],
)
def test_so_may_arguments_and_capabilities(connect, mode, name, arguments):
    client = TaskClient(connect(server_in(mode)).url, capabilities=[])
    result = client.request("tools/call", name=name, arguments=arguments, inputResponses=[])
    assert CallResult(result).data == 42


def test_an_empty_list_declares_a_capability(connect):
    capabilities = {"elicitation": [], "extensions": {TASKS: []}}
    client = TaskClient(connect(server_in("direct")).url, capabilities=capabilities)
    assert client.call("rename")["resultType"] == "input_required"
    assert client.error("tasks/get", taskId="none")["code"] == -32602


def test_a_list_with_items_is_still_refused(connect):
    client = TaskClient(connect(server_in("direct")).url)
    assert client.error("tools/call", name="answer", arguments=[1])["code"] == -32602
