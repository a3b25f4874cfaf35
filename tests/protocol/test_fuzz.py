"""Whatever is sent, the answer is well formed and is no fault of ours."""

import json
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.client import Client
from support.notes import notes_server
from support.recorder import Recorder
from support.running import hosted

PREFIX = "io.modelcontextprotocol/"
METHODS = """initialize ping server/discover tools/list tools/call resources/list resources/read
resources/templates/list prompts/list prompts/get completion/complete logging/setLevel
notifications/cancelled""".split()  # noqa: SIM905
HEADERS = """mcp-protocol-version mcp-method mcp-name mcp-param-a origin host accept content-type
authorization traceparent tracestate x-forwarded-for access-control-request-headers""".split()  # noqa: SIM905
LIKELY = ["getNote", "createNote", "greet", "notes://a", "2026-07-28", "2025-06-18", "ref/prompt"]
KEYS = """id body text name value type uri idempotencyKey ifMatch pageCursor selectFields
elicitation action content""".split()  # noqa: SIM905

scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
)
texts = st.sampled_from(LIKELY) | st.text(st.characters(), max_size=12)
values = st.recursive(
    scalars | texts,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3)
    ),
    max_leaves=6,
)


def some(*names, **chosen):
    return st.fixed_dictionaries({}, optional=dict.fromkeys(names, values) | chosen)


metas = some(
    "progressToken", "traceparent", "tracestate", f"{PREFIX}logLevel", f"{PREFIX}clientInfo"
)
params = some(
    *("arguments", "uri", "cursor", "ref", "argument", "context", "level", "protocolVersion"),
    *("requestId", "requestState", "inputResponses"),
    name=st.sampled_from(LIKELY[:3]) | values,
)
header_values = st.sampled_from([*LIKELY, "=?base64??=", "http://[", "http://a:b"]) | st.text(
    string.ascii_letters + string.digits + string.punctuation + "\xe9\xff", min_size=1, max_size=20
)


@pytest.fixture(scope="module")
def client():
    with Recorder() as upstream:
        tables = {"store": ":memory:", "trusted_proxies": ["127.0.0.1"]}
        server = notes_server(
            upstream.url, server=tables, auth={"anonymous": True}, limits={"rate": "99999/minute"}
        )

        @server.prompt
        def greet(name: str = "you") -> str:
            return f"Greet {name}"

        @server.resource("notes://{name}")
        def note(name: str) -> str:
            return name

        with hosted(server.app) as origin:
            yield Client(f"{origin}/mcp")


def check(client, body, headers=None):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    sent = {"content-type": "application/json"} | (headers or {})
    sent = {name: value.encode("latin-1") for name, value in sent.items()}
    response = client.http.post(client.url, content=content, headers=sent)
    assert response.status_code in (200, 202, 400, 403, 404, 415), response.text
    assert "problem:internal" not in response.text
    if response.status_code != 202:
        replies = response.json()
        for reply in replies if isinstance(replies, list) else [replies]:
            assert set(reply) in ({"jsonrpc", "id", "result"}, {"jsonrpc", "id", "error"})
            assert reply.get("error", {}).get("code") != -32603


@settings(max_examples=150)
@given(some("jsonrpc", "id", "method", "params", "result") | values)
def test_any_envelope(client, message):
    check(client, message)
    if isinstance(message, dict):
        check(client, [message | {"jsonrpc": "2.0"}] * 2)


@settings(max_examples=400)
@given(st.sampled_from(METHODS) | st.just("tools/call"), params, metas, values)
def test_any_params_in_both_eras(client, method, params, meta, capabilities):
    message = {"jsonrpc": "2.0", "method": method} | ({} if "notif" in method else {"id": 1})
    check(client, message | {"params": params | {"_meta": meta}})
    meta = meta | {f"{PREFIX}protocolVersion": "2026-07-28"}
    meta[f"{PREFIX}clientCapabilities"] = capabilities if isinstance(capabilities, dict) else {}
    headers = {"mcp-protocol-version": "2026-07-28", "mcp-method": method}
    if (name := params.get("name", params.get("uri"))) in LIKELY:
        headers["mcp-name"] = name
    check(client, message | {"params": params | {"_meta": meta}}, headers)


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from(HEADERS), header_values, max_size=4))
def test_any_headers(client, headers):
    call = {"name": "getNote", "arguments": {"id": 1}}
    check(client, {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}, headers)


@settings(max_examples=200)
@given(st.integers(0, 110), st.integers(0, 4), st.binary(max_size=4))
def test_any_damage_to_a_good_message(client, at, removed, inserted):
    good = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"createNote",'
    good += b'"arguments":{"body":{"text":"a"}}}}'
    check(client, good[:at] + inserted + good[at + removed :])
