"""No published `enum` or `const` holds "", and a call may still send it."""

from typing import Literal

import pytest
from jsonschema import Draft202012Validator

from support.documents import query, refusal
from support.operations import document
from support.shop import json_body
from transom import Server
from transom.schema.subschemas import walk
from transom.testing import Client

SIDE = {"type": "string", "enum": ["front", "rear", ""]}
# Each schema, with values that it accepts.
SCHEMAS = [
    (SIDE, ["", "rear"]),
    ({"enum": [""]}, [""]),
    ({"const": ""}, [""]),
    ({"enum": ["", None]}, ["", None]),
    ({"type": ["string", "null"], "enum": ["a", "", None]}, ["", "a", None]),
    ({"enum": ["", 1]}, ["", 1]),
    ({"oneOf": [{"const": "", "description": "Unset"}, {"const": "a"}]}, ["", "a"]),
    ({"anyOf": [{"type": "integer"}, {"type": "string", "enum": [""]}]}, ["", 1]),
    ({"enum": ["", "a", "ab"], "anyOf": [{"maxLength": 1}]}, ["", "a"]),
    ({"type": "array", "items": {"properties": {"side": SIDE}}}, [[{"side": ""}]]),
    ({"type": "object", "additionalProperties": SIDE}, [{"key": ""}]),
]


def assert_offers_blank_in_words(published):
    nodes = [node for _, node in walk(published)]
    assert not [node for node in nodes if "" in node.get("enum", ()) or node.get("const") == ""]
    assert any('""' in node.get("description", "") for node in nodes)


@pytest.mark.parametrize(("schema", "values"), SCHEMAS)
def test_an_operations_body_may_still_hold_it(api, upstream, schema, values):
    body = {"type": "object", "properties": {"side": schema}}
    client = api(document("POST /racks", **json_body(body)))
    published = client.tools()["op"]["inputSchema"]

    assert_offers_blank_in_words(published)
    for value in values:
        Draft202012Validator(published).validate({"body": {"side": value}})
        client.call("op", body={"side": value})
        assert upstream.requests[-1].json == {"side": value}


def test_a_read_sends_it_and_still_refuses_a_value_that_is_not_listed(api, upstream):
    client = api(document(parameters=[query("side", SIDE)]))
    published = client.tools()["op"]["inputSchema"]["properties"]["side"]
    assert published == {"type": "string", "description": 'One of: "front", "rear", "".'}

    client.call("op", side="")
    assert upstream.requests[-1].raw_query == "side="
    assert "front" in refusal(client, "op", side="top")


def test_a_function_still_gets_it():
    server = Server()

    @server.tool(effect="read")
    def turn(side: Literal["front", ""] = "front", only: Literal[""] | None = None) -> list:
        return [side, only]

    with Client(server) as client:
        assert_offers_blank_in_words(client.tools()["turn"]["inputSchema"])
        assert client.call("turn", side="", only="").data == ["", ""]


@pytest.mark.parametrize("schema", [*(each for each, _ in SCHEMAS), {"not": SIDE}])
def test_a_written_schema_accepts_exactly_what_it_did(schema):
    server = Server()
    written = {
        "type": "object",
        "properties": {"side": {"$ref": "#/$defs/a"}},
        "$defs": {"a": schema},
    }

    @server.tool(effect="read", input_schema=written)
    def turn(**arguments: object) -> None: ...

    with Client(server) as client:
        published = client.tools()["turn"]["inputSchema"]
    assert_offers_blank_in_words(published)
    for value in ("", "a", "ab", "rear", "top", None, 1, 2, [{"side": ""}], {"key": "top"}):
        before, after = (Draft202012Validator(each) for each in (written, published))
        assert after.is_valid({"side": value}) == before.is_valid({"side": value}), value
