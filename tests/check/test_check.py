"""How `transom check` behaves: what it sends, what it reads, and what it prints."""

import json
import ssl
import threading

import pytest
import trustme
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.mock_mcp import ISSUER, KEY, RESOURCE, MockMcp, error, tool
from support.recorder import Reply
from support.running import hosted, run_transom
from transom.check.sign_in import is_safe_to_follow


def test_no_tool_is_called_unless_it_is_named(mock, check):
    check(mock.endpoint)
    assert "tools/list" in mock.methods
    assert "tools/call" not in mock.methods

    check(mock.endpoint, "--call", "get_note", '{"id": 7}')
    calls = [request.json["params"] for request in mock.requests if b"tools/call" in request.body]
    assert calls == [{"name": "get_note", "arguments": {"id": 7}}]


def test_a_call_that_could_not_be_made_is_a_fault(mock, check):
    report = check(mock.endpoint, "--call", "get_note", key=None)
    assert (report["codes"], report["passed"]) == ({"not_signed_in", "call_failed"}, False)


def test_the_credential_goes_to_the_endpoint_alone(mock, check, upstream):
    upstream.reply = Reply(mock.answers[ISSUER] | {"issuer": upstream.url})
    mock.amend(RESOURCE, authorization_servers=[upstream.url])
    assert check(mock.endpoint)["codes"] == set()

    mock.answers["initialize"] = Reply(status=307, headers={"Location": upstream.url})
    assert check(mock.endpoint)["codes"] == {"redirect"}

    assert [request.path for request in upstream.requests] == [ISSUER]
    everything = mock.requests + upstream.requests
    assert {request.path for request in everything if KEY in str(request.headers)} == {"/mcp"}


@pytest.mark.parametrize(
    ("endpoint", "url", "is_safe"),
    [
        ("https://mcp.acme.example/mcp", "https://id.acme.example", True),
        ("https://mcp.acme.example/mcp", "http://id.acme.example", False),
        ("https://mcp.acme.example/mcp", "https://localhost:8000", False),
        ("http://localhost:8000/mcp", "http://127.0.0.1:8000", True),
        ("http://localhost:8000/mcp", "https://[", False),
    ],
)
def test_sign_in_is_followed_only_where_a_client_should_go(endpoint, url, is_safe):
    assert is_safe_to_follow(endpoint, url) == is_safe


def test_a_schema_never_makes_the_check_fetch_anything(mock, check, upstream):
    schema = {
        "$schema": upstream.url,
        "type": "object",
        "properties": {"a": {"$ref": upstream.url}},
    }
    mock.amend("tools/list", tools=[tool(outputSchema=schema)])
    assert "ref_unresolved" in check(mock.endpoint, "--call", "get_note")["codes"]
    assert upstream.requests == []


def test_what_only_looks_like_a_fault_is_not_one(mock, check):
    properties = {
        "const": {"type": "string", "pattern": r"^\\A[*+]+\++(?<name>a)$"},
        "format": {"type": "object", "default": {"type": "array", "$ref": "gone"}},
    }
    schema = {"type": "object", "properties": properties}
    draft_7 = schema | {"$schema": "http://json-schema.org/draft-07/schema#"}
    mock.amend("tools/list", tools=[tool(inputSchema=draft_7, outputSchema=schema)])
    assert check(mock.endpoint)["findings"] == []


def test_a_public_catalogue_has_its_sign_in_checked_too(mock, check):
    mock.answers["no credential"] = None
    mock.amend(ISSUER, registration_endpoint=None)
    report = check(mock.endpoint, key=None)
    assert (report["codes"], report["tools"]) == ({"no_registration"}, 1)


def test_every_page_of_tools_is_read(mock, check):
    first = mock.answers["tools/list"]
    mock.answers["tools/list"] = lambda message: (
        first | ({"tools": [tool("a b")]} if "cursor" in message["params"] else {"nextCursor": "2"})
    )
    report = check(mock.endpoint)
    assert (report["tools"], report["codes"]) == (2, {"tool_name"})


def test_answers_may_come_as_event_streams(mock, check):
    def stream(message, result):
        reply = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}, indent=1)
        lines = [": hello", "", 'data: {"method":"notifications/message"}', "", "event: message"]
        lines += [f"data: {line}" for line in reply.splitlines()]
        body = "\r\n".join([*lines, "", ""]).encode()
        return Reply(body, headers={"Content-Type": "text/event-stream"})

    mock.wrap = stream
    assert check(mock.endpoint, "--call", "get_note")["findings"] == []


def test_a_modern_call_repeats_its_marked_arguments_as_headers(mock, check):
    mock.answers |= {"initialize": error(-32022, 400)}
    region = {"type": "string", "x-mcp-header": "Region"}
    mock.amend(
        "tools/list", tools=[tool(inputSchema={"type": "object", "properties": {"r": region}})]
    )
    check(mock.endpoint, "--call", "get_note", '{"r": "Zürich"}')
    [call] = [request for request in mock.requests if b"tools/call" in request.body]
    assert call.headers["Mcp-Name"] == "get_note"
    assert call.headers["Mcp-Param-Region"] == "=?base64?WsO8cmljaA==?="


def test_a_server_of_the_official_sdk_with_sessions_passes(check):
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("notes", version="1.0")

    @server.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    with hosted(server.streamable_http_app()) as origin:
        report = check(f"{origin}/mcp", "--call", "add", '{"a": 1, "b": 2}', key=None)
        rules = check(f"{origin}/mcp", "--for", "anthropic", key=None)["review"]["rules"]
    assert [rule["code"] for rule in rules if rule["status"] == "broken"] == [
        "tool_title",
        "effect_hint",
    ]
    assert report["passed"], report
    assert report["called"] == ["add"]
    assert {"session", "no_hints"} <= report["codes"]


def test_a_silent_server_runs_out_the_timeout(upstream, check):
    release = threading.Event()
    upstream.reply = lambda request: release.wait(60) and Reply()
    report = check(upstream.url, "--timeout", "0.05")
    release.set()
    assert [finding["detail"] for finding in report["findings"]] == ["POST took over 0.05 s."]


def test_a_private_authority_is_trusted_through_the_environment(check, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    mock = MockMcp(signs_in=False)
    mock.socket = tls.wrap_socket(mock.socket, server_side=True)
    url = mock.endpoint.replace("http:", "https:")
    with mock, authority.cert_pem.tempfile() as file:
        assert "SSL_CERT_FILE" in check(url)["findings"][0]["detail"]
        assert run_transom("check", url, cwd=tmp_path, env={"SSL_CERT_FILE": file}).returncode == 0


def test_a_web_page_is_told_from_an_endpoint(upstream, check):
    upstream.reply = Reply(b"<h1>Hello</h1>", headers={"Content-Type": "text/html"})
    [finding] = check(upstream.url)["findings"]
    assert "text/html" in finding["detail"]
    assert "/mcp" in finding["detail"]


def test_the_report_groups_findings_and_gives_a_fix(mock, transom):
    tools = [tool(f"tool_{number}", description=None) for number in range(7)]
    mock.amend("tools/list", tools=[*tools, tool("a\x1b[2J\nb")])
    status, printed = transom("check", mock.endpoint, "--header", f"authorization: Bearer {KEY}")
    assert status == 1
    assert printed.index("Fault    tool_name") < printed.index("Warning  no_description")
    assert r'"a\x1b[2J\nb" is not a legal name.' in printed
    assert "And 2 more" in printed
    assert printed.count("Fix: ") == 2
    assert printed.endswith("1 fault, 7 warnings.\n")
    assert KEY not in printed


def test_strict_fails_on_a_warning(mock, check):
    mock.amend("tools/list", tools=[tool(description=None)])
    assert check(mock.endpoint)["passed"]
    assert not check(mock.endpoint, "--strict")["passed"]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["localhost/mcp"], "whole URL"),
        (["{url}x/mcp"], "whole URL"),
        (["http://me:secret@{host}/mcp"], "--header"),
        (["{url}", "--header", "Bearer secret"], "colon"),
        (["{url}", "--header", "X-Key: secret\nmore"], "one line"),
        (["{url}", "--call", "get_note", "[1]"], "JSON object"),
        (["{url}", "--call", "get_note", "{{", "}}"], "quotes"),
        (["{url}", "--timeout", "nan"], "seconds"),
    ],
)
def test_a_mistake_in_the_command_sends_nothing(mock, transom, words, advice):
    places = {"url": mock.url, "host": mock.url.removeprefix("http://")}
    status, message = transom("check", *(word.format(**places) for word in words))
    assert (status, mock.requests) == (2, [])
    assert advice in message
    assert "secret" not in message


WORDS = [
    "type",
    "properties",
    "items",
    "enum",
    "$ref",
    "$schema",
    "anyOf",
    "pattern",
    "x-mcp-header",
]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from([*WORDS, "array", "#/a", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=12,
)


def test_no_answer_of_a_server_ends_in_a_traceback(check):
    with MockMcp() as mock:
        usual = dict(mock.answers)

        @settings(max_examples=40, suppress_health_check=list(HealthCheck))
        @given(st.sampled_from(sorted(usual)), ANY_JSON, ANY_JSON)
        def run(situation, value, schema):
            junk = Reply({"result": value, "error": value}) if situation[0] != "/" else value
            odd = {"properties": schema, "items": value}
            mock.answers = (
                usual | {"initialize": error(-32022, 400)} if value is None else dict(usual)
            )
            mock.amend("tools/list", tools=[tool(inputSchema=odd, outputSchema=odd)])
            mock.answers[situation] = junk
            assert not check(mock.endpoint, "--call", "get_note")["passed"] or "tools" in situation

        run()
