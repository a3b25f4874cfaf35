"""A toolset's `scripts` decides for its address, and all that describes the address agrees."""

import json

import pytest

from support.client import Client
from support.operations import server_for
from support.shop import shop

SCRIPTS = {"run_script", "run_write_script"}


@pytest.mark.parametrize("mode", ["direct", "search"])
@pytest.mark.parametrize("main", [True, False])
@pytest.mark.parametrize("own", [True, False, None])
def test_scripts_are_on_only_where_the_settings_say(connect, upstream, mode, main, own):
    toolsets = {"part": {} if own is None else {"scripts": own}}
    tools = {"mode": mode, "scripts": main}
    at_main = connect(server_for(shop(), upstream.url, tools=tools, toolsets=toolsets))
    console = at_main.http.get(at_main.url.replace("/mcp", "/console/api/catalog")).json()
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    in_part = main if own is None else own

    for address, is_on in {"": main, "part": in_part, "part/read-only": in_part}.items():
        client = Client(f"{at_main.url}/{address}")
        offered = {"run_script"} if "read-only" in address else SCRIPTS
        assert client.tools().keys() & SCRIPTS == (offered if is_on else set())
        assert ("run_script" in client.request("initialize", hello)["instructions"]) == is_on
        assert ("run_script" in json.dumps(console["endpoints"][address])) == is_on
        described = client.call("describe_operation", operation="listOrders").data
        assert ("answerShape" in described) == is_on

        upstream.requests.clear()
        arguments = {"code": 'await call("getOrder", {"id": "7"})'}
        reply = client.post("tools/call", {"name": "run_script", "arguments": arguments}).json()
        assert len(upstream.requests) == is_on
        assert ("Unknown tool: run_script" in json.dumps(reply)) != is_on
    assert any(tool["name"] in SCRIPTS for tool in console["tools"]) == main


def test_a_write_script_is_refused_where_scripts_are_off(connect, upstream):
    toolsets = {"plain": {"scripts": False}}
    at_main = connect(server_for(shop(), upstream.url, tools={"scripts": True}, toolsets=toolsets))
    arguments = {"code": 'await call("deleteOrder", {"id": "7"})', "operations": ["deleteOrder"]}
    params = {"name": "run_write_script", "arguments": arguments | {"idempotencyKey": "k"}}

    assert "Unknown tool" in Client(f"{at_main.url}/plain").post("tools/call", params).text
    assert upstream.requests == []
    at_main.post("tools/call", params)
    assert [request.method for request in upstream.requests] == ["DELETE"]
