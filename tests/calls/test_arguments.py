import asyncio
import json
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.recorder import Recorder, Reply
from support.shop import document, server_of, taking
from transom import Problem
from transom.testing import AsyncClient, Client

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
NODE = {"$ref": "#/components/schemas/Node"}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


CAT = record(["kind", "lives"], kind={"const": "cat"}, lives=WHOLE)
DOG = record(["kind", "tricks"], kind={"const": "dog"}, tricks={"type": "array", "items": TEXT})
BLANK = {"type": "string", "enum": [""]}
ADDRESS = {"anyOf": [record(city=TEXT), BLANK]}
TREE = {"Node": {"anyOf": [record(["a"], a=NODE), record(b=NODE, a=NODE), WHOLE]}}


@pytest.fixture(scope="module")
def recorder():
    with Recorder() as recorder:
        yield recorder


@pytest.fixture
def outcome(recorder):
    """Sends `value` as a body field. Returns what arrived, or the errors by pointer."""

    def send(schema, value, schemas=None):
        recorder.requests.clear()
        with Client(server_of(taking(record(it=schema), schemas), recorder.url)) as client:
            try:
                client.call("send", body={"it": value})
            except Problem as problem:
                assert (problem.code, recorder.requests) == ("invalid_arguments", [])
                errors = problem.extra["errors"]
                return {e["pointer"].removeprefix("/body"): e["detail"] for e in errors}
        return recorder.requests[0].json["it"]

    return send


@pytest.mark.parametrize(
    ("schema", "text", "arrives"),
    [
        (WHOLE, "25", 25),
        (WHOLE, "123456789012345678901234567890", 123456789012345678901234567890),
        ({"type": "number"}, "2.5", 2.5),
        ({"type": "boolean"}, "false", False),
        ({"type": ["integer", "null"]}, "null", None),
        ({"enum": [1, 2]}, "2", 2),
        ({"type": "array", "items": WHOLE}, '[4, "5"]', [4, 5]),
        (record(a=record(b=WHOLE)), json.dumps({"a": json.dumps({"b": "1"})}), {"a": {"b": 1}}),
        ({"properties": {"a": WHOLE}}, '{"a": 1}', {"a": 1}),
        ({"additionalProperties": WHOLE, "type": "object"}, {"x": "1"}, {"x": 1}),
        ({"oneOf": [CAT, DOG]}, '{"kind": "cat", "lives": "9"}', {"kind": "cat", "lives": 9}),
        ({"anyOf": [WHOLE, {"enum": [""], "type": "string"}]}, "3", 3),
        (NODE, '{"a": {"a": "1"}}', {"a": {"a": 1}}),
        (TEXT, "007", "007"),
        (TEXT, '{"a": 1}', '{"a": 1}'),
        ({"type": ["string", "integer"]}, "7", "7"),
        ({}, "true", "true"),
    ],
)
def test_a_string_is_decoded_only_where_the_schema_leaves_no_doubt(outcome, schema, text, arrives):
    assert repr(outcome(schema, text, TREE)) == repr(arrives)


@pytest.mark.parametrize(
    ("schema", "value", "pointer", "detail"),
    [
        (WHOLE, "seven", "/it", "expected integer, not string."),
        (WHOLE, True, "/it", "expected integer, not boolean."),
        (WHOLE, 1.5, "/it", "expected a whole number."),
        ({"type": ["integer", "null"]}, 1.5, "/it", "expected a whole number."),
        (WHOLE, None, "/it", "expected integer, not null."),
        (TEXT, 1.1, "/it", "expected string, not number."),
        (WHOLE | {"maximum": 5}, "6", "/it", "it is greater than the maximum of 5."),
        (TEXT | {"pattern": "^a"}, "b", "/it", 'it does not match "^a".'),
        (TEXT | {"pattern": "^(?!a)"}, "a", "/it", 'it does not match "^(?!a)".'),
        ({"enum": ["open"]}, "Open", "/it", 'expected one of "open". Did you mean open?'),
        ({"enum": [0, 1]}, 2, "/it", "expected one of 0, 1."),
        (record(["a"], a=TEXT), {}, "/it/a", "it is required. Add it."),
        (record(a=TEXT), "{'a': 1}", "/it", "expected object, not text that is invalid JSON."),
        ({"type": "array", "items": TEXT}, ["a", True], "/it/1", "expected string, not boolean."),
        ({"oneOf": [CAT, DOG]}, {"kind": "dog"}, "/it/tricks", "it is required. Add it."),
        (
            {"oneOf": [CAT, DOG]},
            {"kind": "cot", "lives": 9},
            "/it/kind",
            'expected one of "cat", "dog". Did you mean cat?',
        ),
        (
            record(size=WHOLE) | {"additionalProperties": False},
            {"sise": 1},
            "/it/sise",
            "unknown field. Did you mean size?",
        ),
        (record(**{"a/b": WHOLE}), {"a/b": []}, "/it/a~1b", "expected integer, not array."),
        (ADDRESS, "Main Street", "/it", 'expected object or "", not this string.'),
        (ADDRESS, 5, "/it", 'expected object or "", not integer.'),
        (ADDRESS, '{"city":', "/it", 'expected object or "", not text that is invalid JSON.'),
        (ADDRESS, {"city": []}, "/it/city", "expected string, not array."),
        (
            {"anyOf": [{"enum": ["now"]}, WHOLE]},
            "Now",
            "/it",
            'expected integer or "now", not this string. Did you mean now?',
        ),
        ({"anyOf": [BLANK, TEXT | {"pattern": "^a"}]}, "b", "/it", 'it does not match "^a".'),
        (
            {"anyOf": [{"items": TEXT}, {"items": record(["a"], a=TEXT)}]},
            [{}],
            "/it/0/a",
            "it is required. Add it.",
        ),
    ],
)
def test_a_mistake_is_named_where_it_stands(outcome, schema, value, pointer, detail):
    assert outcome(schema, value) == {pointer: detail}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (record(a=TEXT), {"unlisted": 1}),
        ({"oneOf": [record(a=TEXT), record(b=TEXT)]}, {"a": "fits both"}),
        (TEXT | {"format": "email"}, "not an address"),
        (TEXT | {"pattern": "(unclosed"}, "anything"),
        (TEXT | {"pattern": r"^\p{L}+$"}, "Ünï"),
    ],
)
def test_what_a_document_says_loosely_does_not_block_a_call(outcome, schema, value):
    assert outcome(schema, value) == value


def test_many_mistakes_give_ten_short_errors_that_repeat_no_value(outcome):
    errors = outcome({"type": "array", "items": TEXT | {"maxLength": 3}}, ["secret" * 99] * 5000)
    assert errors == {f"/it/{n}": "it is longer than 3 characters." for n in range(10)}


def test_a_long_list_of_strings_is_decoded_to_its_end(outcome):
    assert outcome({"type": "array", "items": WHOLE}, ["1"] * 20_000) == [1] * 20_000


def test_looking_for_a_mistake_has_an_end(outcome):
    errors = outcome({"type": "array", "items": WHOLE}, [1] * 100_000 + [[]])
    assert errors[""].startswith("something past the first 100,000 values")


def test_a_mistake_deep_in_a_recursive_union_is_found(outcome):
    value = "leaf"
    for _ in range(100):
        value = {"a": value}
    assert list(outcome(NODE, value, TREE)) == ["/it" + "/a" * 100]


def test_deep_in_a_tagged_union_only_the_mistake_is_reported(outcome):
    pets = {"oneOf": [record(["kind"], pal=NODE, kind={"const": "pair"}), CAT, DOG]}
    sound = {"kind": "pair", "pal": {"kind": "dog", "tricks": ["sit"]}}
    value = {"kind": "pair", "pal": sound}
    broken = {"kind": "cat", "lives": "nine"}
    for _ in range(20):
        value, broken = ({"kind": "pair", "pal": each} for each in (value, broken))
    errors = outcome(record(good=NODE, bad=NODE), {"good": value, "bad": broken}, {"Node": pets})
    assert list(errors) == ["/it/bad" + "/pal" * 20 + "/lives"]


def test_a_string_cannot_smuggle_in_too_many_values(outcome):
    errors = outcome({"type": "array"}, "[" + "[]," * 150_000 + "[]]")
    assert errors == {"/it": "expected array, not text that is too large to decode."}


def test_a_string_cannot_smuggle_in_deep_nesting(outcome):
    assert list(outcome({"type": "array"}, "[" * 500 + "]" * 500)) == ["/it"]


@pytest.mark.parametrize("pattern", ["^(a+)+$", r"^(?=a)(a+)+\1$"])
@pytest.mark.parametrize("length", [60, 100_000])
def test_a_pattern_that_could_backtrack_for_ever_gives_an_answer(outcome, pattern, length):
    assert list(outcome(TEXT | {"pattern": pattern}, "a" * length + "!")) == ["/it"]


@pytest.fixture(scope="module")
def client(recorder):
    limit = {"name": "limit", "in": "query", "schema": WHOLE}
    spec = taking(record(title=TEXT, pet={"oneOf": [CAT, DOG]}, a=NODE), TREE, parameters=[limit])
    spec["paths"] |= document({"GET /out": {"operationId": "read"}})["paths"]
    with Client(server_of(spec, recorder.url)) as client:
        yield client


@pytest.mark.parametrize(
    ("tool", "arguments", "detail"),
    [
        ("send", {"limt": 1}, "unknown argument. Did you mean limit?"),
        ("send", {"title": "x"}, "unknown argument. It belongs inside `body`."),
        ("send", {"idempotency_key": "k"}, "unknown argument. Did you mean idempotencyKey?"),
        ("send", {"zzz": 1}, "unknown argument. The arguments are: limit, body."),
        ("read", {"zzz": 1}, "unknown argument. This tool takes none."),
        ("read", {"ifMatch": "v1"}, "read only reads, so leave ifMatch out."),
        ("send", {"idempotencyKey": "k" * 256}, "give one line of text, of at most 255"),
        ("send", {"ifMatch": "a\r\nb: c"}, "give one line of text"),
        ("read", {"selectFields": [1]}, "give up to 200 dotted paths"),
    ],
)
def test_an_argument_that_does_not_belong_is_refused(client, tool, arguments, detail):
    with pytest.raises(Problem) as raised:
        client.call(tool, **arguments)
    (error,) = raised.value.extra["errors"]
    assert error["pointer"] == f"/{next(iter(arguments))}"
    assert error["detail"].startswith(detail)


def test_null_leaves_an_optional_argument_out(client, recorder):
    client.call("send", body={}, limit=None, idempotencyKey=None, selectFields=None, pageCursor="")
    assert recorder.requests[-1].query == []


_SCALARS = st.none() | st.booleans() | st.integers() | st.sampled_from(["cat", "dog", "1", "", "{"])
_NAMES = st.sampled_from(["title", "pet", "kind", "lives", "tricks", "a", "b"])
_VALUES = st.recursive(
    _SCALARS,
    lambda inner: st.lists(inner) | st.dictionaries(_NAMES, inner) | inner.map(json.dumps),
    max_leaves=8,
)


@settings(max_examples=150)
@given(st.dictionaries(_NAMES, _VALUES) | _VALUES)
def test_any_body_is_sent_or_refused_with_a_place(client, body):
    try:
        client.call("send", body=body, idempotencyKey=uuid4().hex)
    except Problem as problem:
        assert problem.code == "invalid_arguments"
        assert all(error["pointer"].startswith("/body") for error in problem.extra["errors"])


@pytest.mark.parametrize(
    ("schema", "value", "arrives"),
    [
        (TEXT, 42, "42"),
        (TEXT, 812345678901234567, "812345678901234567"),
        ({"type": "array", "items": {"type": ["string", "null"]}}, [7, None], ["7", None]),
        ({"enum": ["1", "2"]}, 2, "2"),
        ({"type": ["string", "integer"]}, 7, 7),
    ],
)
def test_an_integer_becomes_text_where_only_text_is_allowed(outcome, schema, value, arrives):
    assert repr(outcome(schema, value)) == repr(arrives)


@pytest.mark.parametrize("mode", ["direct", "search"])
def test_arguments_that_a_client_adds_are_dropped_unless_the_tool_has_them(recorder, mode):
    spec = taking({}, parameters=[{"name": "trace", "in": "query", "schema": TEXT}])
    server = server_of(spec, recorder.url, mode=mode, ignore_arguments=["trace", "turn"])

    def send(**arguments):
        if mode == "direct":
            return client.call("send", body={}, idempotencyKey="k", **arguments)
        inner = {"body": {}, "idempotencyKey": "k", **arguments}
        return client.call("call_write", operation="send", arguments=inner, turn=0)

    with Client(server) as client:
        send(trace="t", turn=1)
        assert send(trace="t", turn=2).meta["idempotentReplay"]
        assert send(trace="t", toolCallId="c").meta["idempotentReplay"]
        with pytest.raises(Problem, match="unknown argument"):
            send(stauts="open")
    assert recorder.requests[-1].query == [("trace", "t")]


@pytest.mark.parametrize("pattern", [r"^\<[a-z]+\>$", r"^(?!b)[\<][a-z]+\>$"])
def test_an_escaped_bracket_in_a_pattern_is_a_bracket(outcome, pattern):
    assert outcome(TEXT | {"pattern": pattern}, "<a>") == "<a>"
    assert list(outcome(TEXT | {"pattern": pattern}, "a")) == ["/it"]


def test_a_mistake_is_found_below_a_long_chain_of_objects(outcome):
    chain = {"Node": record(next={"anyOf": [NODE, {"type": "null"}]}, n=WHOLE, tags={})}

    def nested(leaf):
        for _ in range(100):
            leaf = {"tags": ["x"], "n": 1, "next": leaf}
        return leaf

    assert list(outcome(NODE, nested({"n": "x"}), chain)) == ["/it" + "/next" * 100 + "/n"]
    assert outcome(NODE, nested({"n": "7"}), chain) == nested({"n": 7})


def test_other_calls_are_answered_while_slow_patterns_are_checked(recorder):
    slow = {"type": "array", "items": TEXT | {"pattern": "(?=.*x)b|!$"}}
    spec = taking(slow)
    spec["paths"] |= document({"GET /out": {"operationId": "read"}})["paths"]
    texts = [f"{n:a>4000}!" for n in range(20)]

    async def both():
        async with AsyncClient(server_of(spec, recorder.url)) as client:
            await client.call("read")
            recorder.requests.clear()
            sending = asyncio.create_task(client.call("send", body=texts))
            await asyncio.sleep(0)
            await client.call("read")
            await sending
            with pytest.raises(Problem, match="/body/20"):
                await client.call("send", body=[*texts, "no"])

    asyncio.run(both())
    assert [request.path for request in recorder.requests] == ["/out", "/in"]


@pytest.mark.parametrize(
    "text",
    ['["lines[].id", "a b"]', "lines[].id, c", "['lines[].id', 'c']", "[lines[].id,c]"],
)
def test_select_fields_as_text_reads_as_the_same_list(api, upstream, text):
    upstream.reply = Reply({"lines": [{"id": 1, "n": 2}], "id": 3, "a b": 4, "c": 5})
    second = {"a b": 4} if "a b" in text else {"c": 5}
    assert api().call("op", selectFields=text).data == {"lines": [{"id": 1}], **second}
