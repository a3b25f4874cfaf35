"""A number reaches the API with every digit, and comes back to any client with every digit."""

import json
from decimal import Decimal

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.documents import refusal
from support.operations import document, parameter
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
SPEC["paths"]["/in"]["post"]["x-transom"] = {"dedupe_seconds": 0}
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
    server = server_of(SPEC, recorder.url)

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


def test_a_big_integer_is_found_wherever_it_stands_and_however_it_is_spaced(quoting, recorder):
    for padding in [*range(8), *range(8150, 8200, 3)]:
        text = f'{{"a":"{"x" * padding}", "b": \t{2**53 + 1} ,"c":"x, {BIG}, y","d":0e-{BIG}}}'
        recorder.reply = Reply(text.encode(), headers={"content-type": "application/json"})
        data = quoting.call("send", body={}).data
        assert (data["b"], data["c"], data["d"]) == (str(2**53 + 1), f"x, {BIG}, y", 0)


EITHER = {"type": ["string", "integer"]}
PLACES = taking(
    {"properties": {"id": WHOLE, "name": TEXT, "either": EITHER}},
    parameters=[{"name": "q", "in": "query", "schema": WHOLE}],
)


def test_an_integer_that_an_answer_had_goes_back_as_one_unless_text_is_wanted(api, upstream):
    client = api(PLACES)
    upstream.reply = Reply({"id": BIG})
    given = client.call("send", body={}).data["id"]
    client.call("send", q=given, body=dict.fromkeys(["id", "name", "either", "more"], given))
    sent = upstream.requests[-1]
    assert sent.query == [("q", str(BIG))]
    assert sent.json == {"id": BIG, "name": str(BIG), "either": BIG, "more": BIG}


def test_digits_that_were_always_text_stay_text_where_text_is_allowed(api, upstream):
    client = api(PLACES)
    upstream.reply = Reply({"id": str(BIG)})
    given = client.call("send", body={}).data["id"]
    client.call("send", body={"id": given, "either": given, "more": [given]})
    assert upstream.requests[-1].json == {"id": BIG, "either": given, "more": [given]}


def test_digits_are_an_integer_where_the_only_text_allowed_is_a_uuid(api, upstream):
    point = {"anyOf": [WHOLE, TEXT | {"format": "uuid"}]}
    api(taking({"type": "array", "items": point})).call("send", body=[str(BIG)])
    assert upstream.requests[-1].json == [BIG]


def test_a_retry_is_replayed_though_its_first_answer_had_its_digits_as_a_number(api, upstream):
    client = api(PLACES)
    upstream.reply = Reply({"id": BIG})
    for _ in range(2):
        client.call("send", body={"more": str(BIG)}, idempotencyKey="k")
    assert len(upstream.requests) == 1


@pytest.mark.parametrize("field", ["id", "name", "more"])
def test_a_write_refuses_an_integer_that_javascript_has_rounded(api, upstream, field):
    client, rounded = api(PLACES), 812345678901234600
    assert "send it as a string" in refusal(client, "send", body={field: rounded})
    for exact in (BIG, 10**18, 2**60, str(rounded)):
        client.call("send", body={field: exact})
        assert str(upstream.requests[-1].json[field]) == str(exact)


def test_with_numbers_asked_for_nothing_is_quoted_or_doubted(api, upstream):
    upstream.reply = Reply({"id": BIG})
    client = api(PLACES, tools={"big_integers": "number"})
    assert client.call("send", body={"id": 812345678901234600}).data == {"id": BIG}


@pytest.mark.parametrize("number", ["0.0000008", "-0.000012", "1" + "0" * 22, "19.99"])
def test_a_number_is_written_in_plain_digits_outside_json(api, upstream, number):
    places = [parameter(place, place, NUMBER) for place in ("path", "query", "header")]
    form = {"content": {"application/x-www-form-urlencoded": {"schema": {"type": "object"}}}}
    client = api(document("POST /{path}", parameters=places, requestBody=form))
    value = float(number)
    client.call("op", path=value, query=value, header=value, body={"n": value})
    [sent] = upstream.requests
    written = [sent.path[1:], sent.query[0][1], sent.headers["header"], sent.body.decode()[2:]]
    assert written == [number] * 4


def test_an_int_or_string_keeps_the_type_that_it_was_given(api, upstream):
    port = TEXT | {"format": "int-or-string"}
    api(taking({"type": "array", "items": port})).call("send", body=[80, "80", "25%"])
    assert upstream.requests[-1].json == [80, "80", "25%"]


def test_a_python_tool_still_reads_integers(quoting, recorder):
    recorder.reply = Reply({"id": BIG})
    assert quoting.call("inner_kind").data == "int"
