"""References across files and URLs, their bounds, and documents made at random."""

import json
import os
import re

import jsonschema_rs
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.documents import body, document, loaded, query, ref, refusal, taking, tools_of
from support.recorder import Recorder, Reply
from transom import SetupError

FILES = {
    "openapi.json": document(
        {
            "/nodes": {"$ref": "paths/all%20nodes.json"},
            "/nodes/{id}": {"get": {"$ref": "paths/one.json#/~1nodes~1%7Bid%7D"}},
        },
        components={
            "schemas": {"Tree": {"$ref": "schemas/node.json"}},
            "parameters": {"value": {"$ref": "paths/one.json#/id"}},
        },
    ),
    "paths/all nodes.json": {
        "post": {"operationId": "add", "requestBody": body({"$ref": "../schemas/node.json"})}
    },
    "paths/one.json": {
        "id": {"name": "id", "in": "path", "schema": {"type": "integer"}},
        "/nodes/{id}": {
            "operationId": "get",
            "parameters": [{"$ref": "../openapi.json#/components/parameters/value"}],
        },
    },
    "schemas/node.json": {
        "type": "object",
        "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}, "leaf": {"$ref": "leaf"}},
        "example": {"$ref": "this is data"},
    },
    "schemas/leaf": {"type": "object", "properties": {"node": {"$ref": "node.json"}}},
}


def serve_files(received):
    return Reply(FILES[received.path[1:].replace("%20", " ")])


@pytest.mark.parametrize("by_url", [False, True])
def test_references_are_relative_to_the_file_that_holds_them(agent, upstream, write, by_url):
    paths = {name: write(name, content) for name, content in FILES.items()}
    with Recorder(serve_files) as host:
        spec = f"{host.url}/openapi.json" if by_url else paths["openapi.json"]
        api = loaded(spec).apis[0]
        assert len(host.requests) == by_url * len(FILES)
        client = agent(spec)
    assert sorted(api.files) == ([] if by_url else sorted(paths.values()))
    assert list(api.document["components"]["schemas"]) == ["Tree", "leaf"]
    refs = set(re.findall(r'"\$ref": "([^"]+)"', json.dumps(api.document)))
    assert {found for found in refs if not found.startswith("#/components/")} == {"this is data"}
    assert "/body/leaf/node/kids" in refusal(client, "add", body={"leaf": {"node": {"kids": 1}}})
    refusal(client, "get", id="seven")
    client.call("get", id=7)
    assert [request.path for request in upstream.requests] == ["/nodes/7"]


def test_a_document_by_url_reaches_no_other_origin_and_no_file(write):
    local = write("secret.json", {"enum": ["secret"]})
    with Recorder(Reply({"enum": ["secret"]})) as other, Recorder() as host:
        targets = [other.url, other.url.removeprefix("http:"), local.as_uri(), "/moved"]
        spec = taking({"allOf": [{"$ref": target} for target in targets]})
        moved = Reply(status=302, headers={"location": other.url})
        host.reply = lambda received: moved if received.path == "/moved" else Reply(spec)
        tool = tools_of(f"{host.url}/openapi.json")["add"]
    assert other.requests == []
    assert tool.schema()["properties"]["body"] == {"allOf": [{}] * 4}
    assert len(tool.source.warnings()) == 4


def test_a_document_on_disk_fetches_nothing_and_reads_only_plain_files(write, upstream, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    write("broken.yaml", "password: [hunter2\nuser: me")
    targets = [upstream.url, "pipe", "missing.json", "broken.yaml"]
    spec = write("a.json", taking({"allOf": [{"$ref": target} for target in targets]}))
    warnings = tools_of(spec)["add"].source.warnings()
    assert upstream.requests == []
    assert "local files only" in warnings[0]
    assert "broken.yaml, line 2, column 5" in warnings[3]
    assert "user" not in warnings[3].replace(str(tmp_path), "")


def test_a_dictionary_reads_no_file(write):
    spec = taking({"$ref": str(write("other.json", {"type": "string"}))})
    assert "cannot refer to other files" in tools_of(spec)["add"].source.warnings()[0]


@pytest.mark.parametrize(
    ("schema", "schemas"),
    [
        ({"$ref": "#count"}, {"N": {"$anchor": "count", "type": "integer"}}),
        ({"$ref": "urn:yard:n"}, {"N": {"$id": "urn:yard:n", "type": "integer"}}),
        (ref("N"), {"N": {"$ref": "#/$defs/own", "$defs": {"own": {"type": "integer"}}}}),
        (ref("A/items"), {"A": ref("B"), "B": {"items": {"type": "integer"}}}),
        (ref("List«a b»"), {"List«a b»": {"type": "integer"}}),
    ],
)
def test_anchors_ids_and_odd_pointers_are_followed(agent, schema, schemas):
    client = agent(taking(schema, "3.1.0", **schemas))
    client.call("add", body=1)
    refusal(client, "add", body="one")


@pytest.mark.parametrize(("version", "applies"), [("3.0.3", False), ("3.1.0", True)])
def test_keywords_beside_a_reference_apply_from_3_1(version, applies):
    spec = taking(ref("N") | {"maximum": 5}, version, N={"type": "integer"})
    assert jsonschema_rs.is_valid(tools_of(spec)["add"].schema(), {"body": 9}) != applies


def test_a_flaw_is_reported_for_every_tool_that_reaches_it():
    schemas = {"A": {"items": ref("B")}, "B": {"items": ref("A"), "type": "lst"}, "C": {}}
    paths = {f"/{name}": {"get": {"parameters": [query("q", ref(name))]}} for name in "BCA"}
    tools = tools_of(document(paths, components={"schemas": schemas}))
    assert [len(tool.source.warnings()) for tool in tools.values()] == [1, 0, 1]


KEYWORDS = """
    type properties items required enum allOf oneOf anyOf not nullable readOnly format pattern
    minimum exclusiveMinimum additionalProperties discriminator mapping default description $id
    name in schema style explode content application/json multipart/form-data encoding examples
    parameters requestBody responses 200 headers get post servers url tags consumes $ref
"""
KEYS = st.sampled_from(KEYWORDS.split())
REFS = st.builds(
    "".join,
    st.tuples(
        st.sampled_from(["", "", "", "other.json", "openapi.json", "no.json", "http://[", "\0"]),
        st.sampled_from(["#/x/a", "#/x/b", "#/x/a/items", "#/x", "#", "#a", "#/%", "#/paths/~1a"]),
    ),
).map(lambda target: {"$ref": target})
WORDS = st.sampled_from(["", "a", "string", "object", "array", "query", "path", "body", "formData"])
VALUES = st.recursive(
    REFS | WORDS | st.sampled_from([None, True, False, 0, -1, 1.5, 10**400]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=10,
)


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.lists(VALUES, min_size=4, max_size=4), st.sampled_from(["2.0", "3.0.3", "3.2.0"]), WORDS)
def test_any_tangle_of_references_gives_valid_tools(write, values, version, place):
    a, b, c, d = values
    operation = {
        "parameters": [a, query("q", {"$ref": "#/x/a"}), {"name": "p", "in": place, "schema": b}],
        "responses": {"200": c},
    }
    paths = {
        "/a": {"get": operation, "put": c, "post": {"requestBody": body(d, "multipart/form-data")}},
        "/b": {"post": {"requestBody": body({"$ref": "other.json#/x/a"})}, "servers": a},
        "/c": d,
    }
    write("other.json", {"x": {"a": c, "b": d}})
    try:
        server = loaded(write("openapi.json", document(paths, version, x={"a": a, "b": b})))
    except SetupError as error:
        assert "nested" in str(error) or "too large" in str(error)
        return
    assert len(server.definitions.tools) >= 3
    for tool, operation in zip(server.definitions.tools, server.apis[0].operations, strict=True):
        jsonschema_rs.Draft202012Validator(tool.schema(), offline=True).is_valid({"q": {}})
        jsonschema_rs.meta.validate(server.catalog.definition(tool)["inputSchema"])
        json.dumps([tool.source.warnings(), tool.listing.examples(), tool.output.fields()])
        json.dumps(operation.answer_schema())
