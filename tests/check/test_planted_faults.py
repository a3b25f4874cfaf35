"""Each rule finds the fault that is planted for it in a faultless mock, and nothing else."""

import pytest

from support.mock_mcp import ISSUER, KEY, MODERN, RESOURCE, error, tool
from support.needs import ROOT
from support.recorder import DROP, Reply
from transom.check import RULES


def answering(answers):
    return lambda mock: mock.answers.update(answers)


def amending(situation, **changes):
    return lambda mock: mock.amend(situation, **changes)


def listing(*tools):
    return amending("tools/list", tools=list(tools))


def taking(schema, name="id", **root):
    return listing(tool(inputSchema={"type": "object", "properties": {name: schema}} | root))


def giving(schema):
    return listing(tool(outputSchema={"type": "object", "properties": {"other": schema}}))


def wrapping(envelope=None, headers=None):
    def plant(mock):
        mock.wrap = lambda message, result: Reply(
            {"jsonrpc": "2.0", "id": message["id"], "result": result}
            | (envelope(message) if envelope else {}),
            headers=headers or {},
        )

    return plant


def negotiating(answer_to_unknown):
    def plant(mock):
        usual = mock.answers["initialize"]
        mock.answers["initialize"] = lambda message: (
            usual if message["params"]["protocolVersion"] > "2024" else answer_to_unknown(usual)
        )

    return plant


def modern_only(mock):
    mock.answers |= {"initialize": error(-32022, 400), "unknown method": error(-32601, 404)}


def keys_only(mock):
    mock.answers["no credential"] = Reply(status=401, headers={"WWW-Authenticate": "Bearer"})
    del mock.answers[RESOURCE]


def many(number):
    return listing(*(tool(f"tool_{index}") for index in range(number)))


PLANTS = [
    ("no_answer", answering({"initialize": DROP})),
    ("redirect", answering({"initialize": Reply(status=308, headers={"Location": "/other"})})),
    ("request_failed", answering({"ping": error(-32601)})),
    ("request_failed", answering({"tools/list": Reply(b"Oops", 500)})),
    ("request_failed", amending("initialize", capabilities={"tools": {}, "prompts": {}})),
    ("content_type", wrapping(headers={"Content-Type": "text/plain"})),
    ("reply_envelope", wrapping(lambda message: {"id": message["id"] or None})),
    ("reply_envelope", wrapping(lambda message: {"jsonrpc": "1.0"})),
    ("result_shape", amending("initialize", serverInfo={"name": "mock"})),
    ("result_shape", amending("server/discover", ttlMs=-1)),
    ("result_shape", amending("tools/list", nextCursor=None)),
    ("result_shape", answering({"tools/list": {"tools": [tool()]}})),
    ("result_shape", listing(tool(), tool("other", inputSchema=None))),
    ("result_shape", amending(RESOURCE, authorization_servers=[])),
    ("result_shape", answering({"tools/call": {"structuredContent": {}}})),
    ("revision_echoed", negotiating(lambda usual: usual | {"protocolVersion": "1999-01-01"})),
    ("revision_refused", negotiating(lambda usual: error(-32602))),
    ("revision_unknown", amending("initialize", protocolVersion="1.0")),
    ("no_handshake", modern_only),
    ("session", wrapping(headers={"Mcp-Session-Id": "s1"})),
    ("notification_status", answering({"notifications/initialized": Reply({})})),
    ("get_status", answering({"GET": Reply(status=404)})),
    ("parse_error", answering({"not json": Reply(b"Traceback", 500)})),
    ("unknown_method", answering({"unknown method": error(-32601, 400)})),
    ("revision_header", answering({"unknown revision": None})),
    ("origin_accepted", answering({"foreign origin": None})),
    ("challenge_status", answering({"no credential": Reply(status=403)})),
    ("challenge_status", answering({"wrong credential": Reply(status=500)})),
    ("challenge_missing", answering({"no credential": Reply(status=401)})),
    ("wrong_key_accepted", answering({"wrong credential": None})),
    ("no_oauth", keys_only),
    ("metadata_missing", answering({RESOURCE: None})),
    ("metadata_missing", answering({ISSUER: None})),
    ("metadata_url", amending(RESOURCE, authorization_servers=["/relative"])),
    ("metadata_url", amending(ISSUER, token_endpoint="token")),
    ("resource_mismatch", lambda mock: mock.amend(RESOURCE, resource=f"{mock.url}/m")),
    ("issuer_mismatch", lambda mock: mock.amend(ISSUER, issuer=f"{mock.url}/")),
    ("no_pkce", amending(ISSUER, code_challenge_methods_supported=["plain"])),
    ("no_registration", amending(ISSUER, registration_endpoint=None)),
    ("endless_list", amending("tools/list", nextCursor="again")),
    ("no_tools", listing()),
    ("tool_name", listing(tool("get note"))),
    ("tool_name_risky", listing(tool("notes.get"))),
    ("tool_name_risky", listing(tool("n" * 60))),
    ("tool_name_repeated", listing(tool(), tool())),
    ("no_description", listing(tool(description=" "))),
    ("no_hints", listing(tool(annotations=None))),
    ("hints_disagree", listing(tool(annotations={"readOnlyHint": True, "destructiveHint": True}))),
    ("schema_root", listing(tool(inputSchema={"properties": {}}))),
    ("schema_root", listing(tool("other", outputSchema={"type": "array"}))),
    ("schema_root_union", taking({}, oneOf=[{"required": ["id"]}])),
    ("schema_no_properties", listing(tool(inputSchema={"type": "object"}))),
    ("schema_invalid", taking({"type": "int"})),
    ("schema_invalid", taking({"type": "string", "required": True})),
    ("argument_name", taking({"type": "string"}, name="filter[status]")),
    ("boolean_schema", taking(True)),
    ("array_without_items", taking({"anyOf": [{"type": "array"}]})),
    ("enum_blank", taking({"enum": ["a", ""]})),
    ("enum_repeats", taking({"enum": ["a", "b", "a"]})),
    ("ref_unresolved", giving({"$ref": "#/$defs/Gone"})),
    ("ref_used", taking({"$ref": "#/$defs/Id"}, **{"$defs": {"Id": {}}})),
    ("pattern_dialect", taking({"type": "string", "pattern": r"^[\p{L}]+$"})),
    ("pattern_dialect", giving({"type": "string", "pattern": r"(?P<year>\d+)"})),
    ("nullable_without_type", giving({"nullable": True})),
    ("keyword_risky", taking({"type": ["string", "null"]})),
    ("keyword_risky", taking({"type": "integer", "enum": [1, 2]})),
    ("output_format", giving({"type": "string", "format": "date"})),
    ("header_mark", taking({"type": "number", "x-mcp-header": "Region"})),
    ("header_mark", taking({"items": {"type": "string", "x-mcp-header": "Region"}})),
    ("too_many_tools", many(129)),
    ("many_tools", many(41)),
    ("list_size", amending("initialize", instructions="x" * 60_000)),
    ("tool_size", listing(tool(description="x" * 16_000))),
    ("call_failed", answering({"tools/call": error(-32602)})),
    ("call_failed", answering({"tools/call": {"content": [], "isError": True}})),
    ("output_mismatch", answering({"tools/call": {"content": []}})),
    ("output_mismatch", amending("tools/call", structuredContent={"text": 7})),
    ("answer_size", amending("tools/call", content=[{"type": "text", "text": "x" * 100_001}])),
]
BY_CREDENTIAL = [("not_signed_in", None), ("credential_refused", "stale")]


def test_a_faultless_server_has_no_finding(mock, check):
    report = check(mock.endpoint, "--strict", "--call", "get_note", '{"id": 1}')
    assert report["findings"] == []
    assert report["passed"]
    assert (report["revisions"], report["signIn"]) == ([MODERN, "2025-11-25"], "oauth")


@pytest.mark.parametrize(("code", "plant"), PLANTS, ids=[code for code, _ in PLANTS])
def test_a_planted_fault_is_found(mock, check, code, plant):
    plant(mock)
    is_about_calls = mock.answers["tools/call"] != {
        "content": [],
        "structuredContent": {"text": "Hello"},
    }
    report = check(mock.endpoint, *["--call", "get_note"] * is_about_calls)
    assert report["codes"] == {code}
    assert report["passed"] == (RULES[code].severity == "warning")


@pytest.mark.parametrize(("code", "key"), BY_CREDENTIAL)
def test_without_a_good_key_sign_in_is_still_checked(mock, check, code, key):
    mock.amend(ISSUER, code_challenge_methods_supported=[])
    assert check(mock.endpoint, key=key)["codes"] == {code, "no_pkce"}


def test_a_local_server_with_no_sign_in_must_refuse_a_foreign_origin(mock, check):
    mock.signs_in = False
    assert check(mock.endpoint, key=None)["codes"] == set()
    mock.answers["foreign origin"] = None
    assert check(mock.endpoint, key=None)["codes"] == {"open_to_rebinding"}


def test_one_fault_does_not_hide_the_others(mock, check):
    mock.answers |= {"GET": DROP, RESOURCE: None}
    mock.amend("tools/list", tools=[tool(inputSchema=None), tool("a b")])
    found = check(mock.endpoint, key=KEY)["codes"]
    assert found == {"no_answer", "metadata_missing", "result_shape", "tool_name"}


def test_every_rule_has_a_planted_fault_and_a_line_in_the_docs():
    tested_apart = {"open_to_rebinding", "not_checked", "not_reviewed"}
    assert {code for code, _ in PLANTS + BY_CREDENTIAL} | tested_apart == RULES.keys()
    page = (ROOT / "docs/reference/checks.md").read_text()
    for code, rule in RULES.items():
        assert f"| `{code}` | {rule.severity} |" in page
