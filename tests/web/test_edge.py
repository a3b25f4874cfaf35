"""Each check of the HTTP edge, in the order in which they are made."""

import base64
import json

import pytest

from support.client import Client
from support.notes import notes_server
from support.running import hosted

VERSION = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
PING = {"jsonrpc": "2.0", "id": 5, "method": "ping"}
NOWHERE = "http://127.0.0.1:9"


@pytest.fixture(scope="module")
def client():
    server = {"allowed_origins": ["https://app.example"], "store": ":memory:"}
    with hosted(
        notes_server(NOWHERE, server=server, limits={"request_bytes": 20_000}).app
    ) as origin:
        yield Client(f"{origin}/mcp")


def send(client, body, **headers):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items() if value}
    return client.http.post(
        client.url, content=content, headers={"content-type": "application/json"} | headers
    )


def refusal(response):
    reply = response.json()
    return response.status_code, reply["error"]["code"], reply["id"]


def modern(client, method="tools/list", params=None, meta=None, **headers):
    meta = {VERSION: "2026-07-28", CAPABILITIES: {}} if meta is None else meta
    message = PING | {"method": method, "params": (params or {}) | {"_meta": meta}}
    sent = {"mcp_protocol_version": "2026-07-28", "mcp_method": method} | headers
    return send(client, message, **sent)


def test_another_host_is_sent_to_the_canonical_one(connect):
    server = {"public_url": "https://mcp.example", "canonical_host": True}
    client = connect(notes_server(NOWHERE, server=server, auth={"anonymous": True}))
    moved = send(client, PING, host="old.example")
    assert refusal(moved) == (308, -32000, None)
    assert moved.headers["location"] == "https://mcp.example/mcp"
    assert send(client, PING, host="MCP.example:443").status_code == 200
    assert client.http.get(client.url.replace("/mcp", "/healthz")).status_code == 200


@pytest.mark.parametrize(
    ("origin", "status"),
    [
        ("https://app.example", 200),
        ("http://localhost:6274", 200),
        ("http://[::1]:6274", 200),
        ("https://other.example", 403),
        ("http://app.example", 403),
        ("http://localhost.other.example", 403),
        ("null", 403),
    ],
)
def test_an_origin_must_be_allowed(client, origin, status):
    response = send(client, PING, origin=origin)
    assert response.status_code == status
    assert response.headers.get("access-control-allow-origin") == (
        origin if status == 200 else None
    )


def test_an_origin_is_not_allowed_for_being_the_host(connect):
    client = connect(notes_server(NOWHERE, auth={"anonymous": True}))
    rebound = send(client, PING, host="other.example", origin="http://other.example")
    assert refusal(rebound) == (403, -32000, None)


@pytest.mark.parametrize(
    "header", [{"host": "tunnel.example"}, {"x_forwarded_for": "192.0.2.1"}, {"forwarded": "for=x"}]
)
def test_with_no_sign_in_a_tunnel_or_proxy_is_refused(client, header):
    response = send(client, PING, **header)
    assert response.status_code == 403
    assert "anonymous = true" in response.text


def test_a_preflight_allows_what_clients_send(client):
    asked = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
    response = client.http.options(client.url, headers=asked)
    assert response.status_code == 204
    allowed = response.headers["access-control-allow-headers"].split(", ")
    assert {"Authorization", "Content-Type", "MCP-Protocol-Version", "Mcp-Name"} < set(allowed)
    assert "WWW-Authenticate" in response.headers["access-control-expose-headers"]


@pytest.mark.parametrize("method", ["GET", "DELETE", "PUT", "OPTIONS"])
def test_only_post_is_taken(client, method):
    response = client.http.request(method, client.url)
    assert refusal(response) == (405, -32000, None)
    assert response.headers["allow"] == "POST"


def test_the_body_must_be_json_and_within_the_limit(client):
    assert refusal(send(client, PING, content_type="text/plain")) == (415, -32000, None)
    assert send(client, PING, content_type="Application/JSON; charset=utf-8").status_code == 200
    large = json.dumps(PING | {"params": {"pad": "x" * 20_000}}).encode()
    assert refusal(send(client, large)) == (413, -32000, None)
    json_type = {"content-type": "application/json"}
    chunked = client.http.post(client.url, content=iter([large]), headers=json_type)
    assert refusal(chunked) == (413, -32000, None)


@pytest.mark.parametrize("body", [b"", b"{", b'{"a": "\xff"}', b"NaN", '"é"'.encode("utf-16")])
def test_what_is_not_utf8_json_is_a_parse_error(client, body):
    assert refusal(send(client, body)) == (400, -32700, None)


@pytest.mark.parametrize(
    ("body", "id"),
    [
        (PING | {"jsonrpc": "1.0"}, 5),
        (PING | {"method": 1}, 5),
        (PING | {"params": [1]}, 5),
        (PING | {"id": 1.5}, None),
        (PING | {"id": True}, None),
        ("ping", None),
        ([], None),
        ([PING] * 21, None),
        ([PING | {"method": "initialize"}], None),
        ([PING | {"params": {"_meta": {VERSION: "2026-07-28"}}}], None),
    ],
)
def test_a_bad_envelope_is_an_invalid_request(client, body, id):
    assert refusal(send(client, body)) == (400, -32600, id)


@pytest.mark.parametrize(("depth", "status"), [(128, 200), (129, 400), (9000, 400)])
def test_nesting_is_limited(client, depth, status):
    nested = "[" * (depth - 2) + "]" * (depth - 2)
    body = '{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":' + nested + "}}"
    assert send(client, body.encode()).status_code == status


def test_an_unsupported_revision_header_lists_the_supported(client):
    response = send(client, PING, mcp_protocol_version="2020-01-01")
    assert refusal(response) == (400, -32022, 5)
    assert len(response.json()["error"]["data"]["supported"]) == 5


@pytest.mark.parametrize("meta", [{}, {VERSION: "2026-07-28"}, {CAPABILITIES: {}}])
def test_a_modern_request_describes_itself(client, meta):
    assert refusal(modern(client, meta=meta)) == (400, -32602, 5)


@pytest.mark.parametrize("header", [None, "2025-11-25"])
def test_the_revision_header_repeats_the_body(client, header):
    assert refusal(modern(client, mcp_protocol_version=header)) == (400, -32020, 5)


@pytest.mark.parametrize("asked", ["2030-01-01", "2025-11-25"])
def test_a_modern_request_names_a_modern_revision(client, asked):
    response = modern(client, meta={VERSION: asked, CAPABILITIES: {}}, mcp_protocol_version=asked)
    assert refusal(response) == (400, -32022, 5)
    assert response.json()["error"]["data"]["requested"] == asked


def test_method_and_name_headers_repeat_the_body(client):
    call = ("tools/call", {"name": "getNote"})
    for headers in ({"mcp_method": None}, {"mcp_method": "Tools/List"}):
        assert refusal(modern(client, **headers)) == (400, -32020, 5)
    for name in (None, "createNote", "=?base64?Z2V0Tm90ZQ?="):
        assert refusal(modern(client, *call, mcp_name=name)) == (400, -32020, 5)
    encoded = f"=?base64?{base64.b64encode(b'getNote').decode()}?="
    assert "result" in modern(client, *call, mcp_name=encoded).json()


@pytest.mark.parametrize(
    "body",
    [
        {"jsonrpc": "2.0", "method": "notifications/anything"},
        {"jsonrpc": "2.0", "id": 1, "result": {}},
        [{"jsonrpc": "2.0", "method": "notifications/initialized"}],
    ],
)
def test_what_wants_no_reply_gets_202(client, body):
    response = send(client, body)
    assert (response.status_code, response.content) == (202, b"")


def test_an_unknown_method_is_200_with_a_handshake_and_404_without(client):
    assert refusal(send(client, PING | {"method": "nope"})) == (200, -32601, 5)
    assert refusal(modern(client, "nope")) == (404, -32601, 5)


def test_a_batch_runs_in_order(connect, upstream):
    client = connect(notes_server(upstream.url))
    batch = [
        PING
        | {"id": n, "method": "tools/call", "params": {"name": "getNote", "arguments": {"id": n}}}
        for n in range(19)
    ]
    replies = send(client, [{"jsonrpc": "2.0", "method": "notifications/x"}, *batch]).json()
    assert [reply["id"] for reply in replies] == list(range(19))
    assert [request.path for request in upstream.requests] == [f"/notes/{n}" for n in range(19)]


def test_a_session_is_neither_given_nor_needed(client):
    response = send(client, PING, mcp_session_id="old", last_event_id="3", accept="text/html")
    assert response.json()["result"] == {}
    assert "mcp-session-id" not in response.headers


def test_null_params_are_absent_params(client):
    assert send(client, PING | {"method": "tools/list", "params": None}).json()["result"]["tools"]
