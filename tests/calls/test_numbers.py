"""A number reaches the API with every digit, and comes back to any client with every digit."""

import json
from decimal import Decimal

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.recorder import Recorder, Reply
from support.running import hosted
from support.shop import server_of, taking
from transom import Context, Problem
from transom.model.digests import digest
from transom.model.values import decode_json
from transom.testing import Client

NUMBER, WHOLE, TEXT = {"type": "number"}, {"type": "integer"}, {"type": "string"}
BODY = {"type": "object", "properties": {"n": NUMBER, "id": WHOLE, "name": TEXT}}
SPEC = taking(BODY, parameters=[{"name": "q", "in": "query", "schema": NUMBER}])
BIG = 812345678901234567


@pytest.fixture(scope="module")
def recorder():
    with Recorder() as recorder:
        yield recorder


@pytest.fixture(scope="module")
def post(recorder):
    """Calls a tool over HTTP, with its arguments written exactly so."""
    server = server_of(SPEC, recorder.url)

    @server.tool
    def kinds(values: list) -> list[str]:
        return [type(value).__name__ for value in values]

    with hosted(server.app) as origin, httpx.Client(trust_env=False) as http:

        def call(arguments, tool="send"):
            params = f'{{"name": "{tool}", "arguments": {arguments}}}'
            message = f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}'
            headers = {"Content-Type": "application/json", "MCP-Protocol-Version": "2025-11-25"}
            return http.post(f"{origin}/mcp", content=message, headers=headers).json()

        yield call


@pytest.mark.parametrize(
    "number",
    ["1234567890123456.78", "1.000000000000000001", "1e23", "-9007199254740993.0", "0.1", "1E-7"],
)
def test_a_number_arrives_with_its_value_in_a_body_and_a_query(post, recorder, number):
    post(f'{{"q": {number}, "body": {{"n": {number}, "list": [{number}]}}}}')
    post(f'{{"q": "{number}", "body": "{{\\"n\\": {number}, \\"list\\": [{number}]}}"}}')
    for request in recorder.requests[-2:]:
        body = json.loads(request.body, parse_float=Decimal)
        assert body == {"n": Decimal(number), "list": [Decimal(number)]}
        assert Decimal(request.query[0][1]) == Decimal(number)


def test_a_fraction_that_a_float_would_lose_is_no_integer(post):
    reply = post('{"body": {"id": 1.000000000000000001}}')
    assert "expected a whole number" in reply["result"]["content"][0]["text"]


@pytest.mark.parametrize("number", ["1e400", "1e-400", "0." + "1" * 2000])
def test_a_number_out_of_range_is_refused(post, number):
    assert "out of range" in post(f'{{"body": {{"n": {number}}}}}')["error"]["message"]


def test_a_key_is_not_reused_for_a_number_that_differs_in_its_last_digit(post):
    call = '{"idempotencyKey": "k", "body": {"n": 1.00000000000000000%d}}'
    assert not post(call % 1)["result"].get("isError")
    assert post(call % 1)["result"]["structuredContent"]["meta"]["idempotentReplay"]
    assert post(call % 2)["result"]["isError"]


def test_ordinary_numbers_have_the_fingerprint_that_released_records_hold():
    text = f"[1.50, 1e23, 0.30000000000000004, -0.0, 0e-999, 25.0, {BIG}]"
    assert digest(decode_json(text.encode())) == digest(json.loads(text))


def test_a_python_tool_gets_floats(post):
    reply = post('{"values": [1.000000000000000001, 2]}', "kinds")
    assert reply["result"]["structuredContent"]["data"] == ["float", "int"]


@pytest.fixture(scope="module")
def quoting(recorder):
    server = server_of(SPEC, recorder.url, big_integers="string")

    @server.tool
    async def inner_kind(context: Context) -> str:
        return type((await context.call("send", {"body": {}}))["id"]).__name__

    with Client(server) as client:
        yield client


def quoted(value):
    if isinstance(value, list):
        return list(map(quoted, value))
    if isinstance(value, dict):
        return {key: quoted(item) for key, item in value.items()}
    return str(value) if type(value) is int and abs(value) > 2**53 else value


_EDGES = st.sampled_from([2**53, 2**53 + 1, -(2**53) - 1, 10**30, 1234567890123456.8, 1e-300])
_TEXTS = st.sampled_from([str(BIG), f'\\" {BIG} "', "\\", "é"])
_VALUES = st.recursive(
    _EDGES | _TEXTS | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner) | st.dictionaries(_TEXTS, inner),
    max_leaves=8,
)


@settings(max_examples=60)
@given(_VALUES)
def test_only_integers_that_javascript_would_round_become_strings(quoting, recorder, value):
    recorder.reply = Reply(json.dumps(value).encode(), headers={"content-type": "application/json"})
    assert quoting.call("send", body={}).data == quoted(value)


def test_a_long_answer_is_quoted_to_its_end(quoting, recorder):
    recorder.reply = Reply({"small": [1, 2.5, "x"] * 3000, "id": BIG})
    assert quoting.call("send", body={}, selectFields=["id"]).data == {"id": str(BIG)}


def test_a_failure_is_quoted_too(quoting, recorder):
    recorder.reply = Reply({"existing": BIG}, 409)
    with pytest.raises(Problem) as raised:
        quoting.call("send", body={})
    assert raised.value.extra["upstream"] == {"existing": str(BIG)}


def test_such_a_string_goes_back_as_an_integer_unless_the_schema_wants_text(quoting, recorder):
    recorder.reply = Reply()
    quoting.call("send", body={"id": str(BIG), "name": str(BIG), "more": [str(BIG), "42"]})
    assert recorder.requests[-1].json == {"id": BIG, "name": str(BIG), "more": [BIG, "42"]}


def test_a_python_tool_still_reads_integers(quoting, recorder):
    recorder.reply = Reply({"id": BIG})
    assert quoting.call("inner_kind").data == "int"
