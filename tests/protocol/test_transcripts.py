"""Whole conversations, byte for byte but for key order, on each revision."""

import json

import pytest

from support.notes import notes_server
from support.recorder import Reply

LEGACY = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
INFO = {"name": "notes", "title": "Notes", "version": "1.2"}
ABOUT = {"capabilities": {"tools": {"listChanged": False}}, "instructions": "Keep notes."}
SETTINGS = {"server": {"instructions": "Keep notes."}, "tools": {"include": ["getNote"]}}
CALL = {"name": "getNote", "arguments": {"id": 7}}
TOOL = {
    "name": "getNote",
    "title": "Get a note",
    "description": "Get a note",
    "inputSchema": {
        "type": "object",
        "properties": {
            "id": {"type": "integer"},
            "pageCursor": {"type": "string", "description": "The last nextCursor."},
            "selectFields": {
                "type": "array",
                "items": {"type": "string"},
                "description": "Dotted paths to keep.",
            },
        },
        "required": ["id"],
    },
    "outputSchema": {
        "type": "object",
        "properties": {"data": {}, "pagination": {"type": "object"}, "meta": {"type": "object"}},
    },
    "annotations": {
        "title": "Get a note",
        "readOnlyHint": True,
        "destructiveHint": False,
        "idempotentHint": True,
        "openWorldHint": True,
    },
}
ANSWER = '{"meta":{"rateLimit":{"limit":9,"remaining":1,"reset":5}},"data":{"text":"Hi"}}'
CALLED = {"content": [{"type": "text", "text": ANSWER}], "structuredContent": json.loads(ANSWER)}


@pytest.fixture
def client(connect, upstream):
    limits = {"RateLimit-Limit": 9, "RateLimit-Remaining": 1, "RateLimit-Reset": 5}
    upstream.reply = Reply(b'{"text":"Hi"}', headers=limits | {"Content-Type": "application/json"})
    return connect(notes_server(upstream.url, **SETTINGS))


def exchange(client, message, headers):
    response = client.http.post(client.url, json={"jsonrpc": "2.0", **message}, headers=headers)
    assert "mcp-session-id" not in response.headers
    if not response.content:
        return response.status_code, None
    assert response.headers["content-type"] == "application/json"
    reply = response.json()
    assert (reply.pop("jsonrpc"), reply.pop("id")) == ("2.0", message["id"])
    if "error" in reply:
        return response.status_code, reply["error"]["code"]
    return response.status_code, reply["result"]


@pytest.mark.parametrize("revision", LEGACY)
def test_a_conversation_with_a_handshake(client, revision):
    hello = {"protocolVersion": revision, "capabilities": {}, "clientInfo": INFO}
    welcome = {"protocolVersion": revision, "serverInfo": INFO, **ABOUT}
    opened = exchange(client, {"id": 0, "method": "initialize", "params": hello}, {})
    assert opened == (200, welcome)

    headers = {"MCP-Protocol-Version": revision} if revision >= "2025-06-18" else {}
    for message, expected in [
        ({"method": "notifications/initialized"}, (202, None)),
        ({"id": 1, "method": "ping"}, (200, {})),
        ({"id": "two", "method": "tools/list"}, (200, {"tools": [TOOL]})),
        ({"id": 3, "method": "tools/call", "params": CALL}, (200, CALLED)),
        ({"id": 4, "method": "tools/call", "params": {"name": "nope"}}, (200, -32602)),
        ({"id": 5, "method": "resources/list"}, (200, -32601)),
        ({"id": 6, "method": "prompts/list"}, (200, -32601)),
        ({"id": 7, "method": "server/discover"}, (200, -32601)),
        ({"id": 8, "method": "tools/list", "params": {"cursor": "x"}}, (200, -32602)),
        ({"id": None, "method": "ping"}, (200, {})),
    ]:
        assert exchange(client, message, headers) == expected, message


def test_a_conversation_on_2026_07_28(client):
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    complete = {"resultType": "complete", "_meta": {"io.modelcontextprotocol/serverInfo": INFO}}
    cached = complete | {"ttlMs": 60000, "cacheScope": "public"}
    versions = {"supportedVersions": ["2026-07-28", *reversed(LEGACY)]}
    extensions = {"extensions": {"io.modelcontextprotocol/tasks": {}}}
    about = ABOUT | {"capabilities": ABOUT["capabilities"] | extensions}
    for method, params, expected in [
        ("server/discover", {}, (200, versions | about | cached)),
        ("tools/list", {}, (200, {"tools": [TOOL]} | cached)),
        ("tools/call", CALL, (200, CALLED | complete)),
        ("tools/call", {"name": "nope"}, (200, -32602)),
        ("initialize", {}, (404, -32601)),
        ("ping", {}, (404, -32601)),
        ("resources/list", {}, (404, -32601)),
        ("subscriptions/listen", {}, (404, -32601)),
    ]:
        headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": method}
        headers |= {"Mcp-Name": params["name"]} if "name" in params else {}
        message = {"id": 0, "method": method, "params": params | {"_meta": meta}}
        assert exchange(client, message, headers) == expected, method


@pytest.mark.parametrize("asked", ["2026-07-28", "1999-01-01", 7, None])
def test_an_unknown_revision_is_answered_with_the_newest_that_has_a_handshake(client, asked):
    assert client.request("initialize", {"protocolVersion": asked})["protocolVersion"] == LEGACY[-1]


def test_revisions_and_path_are_settings(connect, upstream):
    server = {"revisions": ["2025-03-26", "2025-06-18"], "path": "/api/v1/mcp"}
    client = connect(notes_server(upstream.url, server=server))
    assert client.url.endswith("/api/v1/mcp")
    welcome = client.request("initialize", {"protocolVersion": "2025-11-25"})
    assert welcome["protocolVersion"] == "2025-06-18"
    refused = client.post("ping", headers={"MCP-Protocol-Version": "2025-11-25"}).json()["error"]
    assert refused["data"] == {"supported": ["2025-06-18", "2025-03-26"], "requested": "2025-11-25"}
    elsewhere = client.http.post(client.url.replace("/api/v1", ""), json={})
    assert elsewhere.status_code == 404
    assert "/api/v1/mcp" in elsewhere.json()["detail"]


def test_a_failed_call_is_a_problem_with_http_200(client, upstream):
    response = client.post("tools/call", {"name": "getNote", "arguments": {"id": "seven"}})
    result = response.json()["result"]
    assert (response.status_code, set(result)) == (200, {"content", "isError"})
    problem = json.loads(result["content"][0]["text"])
    assert {"type", "title", "detail"} < set(problem)
    assert (problem["code"], problem["status"]) == ("invalid_arguments", 400)
    assert [error["pointer"] for error in problem["errors"]] == ["/id"]
    assert upstream.requests == []


def test_a_delete_says_that_it_destroys_and_needs_the_person(connect, upstream):
    tools = connect(notes_server(upstream.url)).tools()
    assert tools["deleteNote"]["_meta"] == {"anthropic/requiresUserInteraction": True}
    assert tools["deleteNote"]["annotations"]["destructiveHint"]
    assert "_meta" not in tools["createNote"]
    assert not any(
        tools["createNote"]["annotations"][f"{h}Hint"] for h in ("readOnly", "idempotent")
    )
