import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from support.documents import ref
from support.portable import assert_portable
from support.shop import server_of, taking
from transom import Problem
from transom.testing import Client

TEXT = {"type": "string"}
NULL = {"type": "null"}


def record(**properties):
    return {"type": "object", "properties": properties}


def published(schema, schemas=None):
    catalog = server_of(taking(record(it=schema), schemas), mode="direct").catalog
    definition = catalog.definition(catalog.tools["send"])
    assert len(json.dumps(definition)) <= 16_000
    assert_portable(definition["inputSchema"])
    return definition["inputSchema"]["properties"]["body"]["properties"]["it"]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"type": ["string", "null"]}, {"anyOf": [TEXT, NULL]}),
        ({"type": ["string", "integer"]}, {"anyOf": [TEXT, {"type": "integer"}]}),
        ({"const": "a"}, TEXT | {"enum": ["a"]}),
        ({"enum": ["a", "b", "a"]}, TEXT | {"enum": ["a", "b"]}),
        (
            {"enum": [1, 3]},
            {"type": "integer", "minimum": 1, "maximum": 3, "description": "One of: 1, 3."},
        ),
        ({"type": "integer", "exclusiveMinimum": 0}, {"type": "integer", "minimum": 1}),
        (
            {"type": "number", "exclusiveMaximum": 1},
            {"type": "number", "maximum": 1, "description": "Less than 1."},
        ),
        (TEXT | {"pattern": r"\p{L}"}, TEXT),
        (TEXT | {"pattern": "^[a-z]+$"}, TEXT | {"pattern": "^[a-z]+$"}),
        ({"allOf": [record(a=TEXT), record(b=TEXT)]}, record(a=TEXT, b=TEXT)),
        ({"oneOf": [record(a=TEXT), TEXT]}, {"anyOf": [record(a=TEXT), TEXT]}),
        (record(type=TEXT, const=TEXT), record(type=TEXT, const=TEXT)),
    ],
)
def test_a_schema_is_published_in_keywords_that_every_client_reads(written, shown):
    assert published(written) == shown


def test_a_cycle_points_back_at_itself():
    shown = published(ref("Tree"), {"Tree": record(name=TEXT, left=ref("Tree"))})
    assert shown == record(name=TEXT, left={"type": "object", "description": "Same as /body/it."})


def tree(depth):
    """It has 2 ** depth leaves, and no part of it is shared."""
    if depth == 0:
        return record(leaf={"type": "integer"})
    return record(a=tree(depth - 1), b=tree(depth - 1))


def test_a_schema_is_cut_only_as_far_as_it_must_be():
    assert published(tree(6)) == tree(6)
    cut = json.dumps(published(tree(8)))
    assert "[cut:" in cut
    assert len(cut) > 14_000


def test_a_part_that_is_used_again_and_again_is_written_once():
    levels = {f"L{n}": record(a=ref(f"L{n + 1}"), b=ref(f"L{n + 1}")) for n in range(20)}
    shown = published(ref("L0"), levels | {"L20": tree(0)})
    assert shown["properties"]["b"] == {"type": "object", "description": "Same as /body/it/a."}
    assert "leaf" in json.dumps(shown)


def test_long_descriptions_give_way_before_any_field_does():
    fields = {f"f{n}": TEXT | {"description": "It says a lot. " * 40} for n in range(100)}
    catalog = server_of(taking(record(**fields) | {"required": ["f99"]}), mode="direct").catalog
    definition = catalog.definition(catalog.tools["send"])
    body = definition["inputSchema"]["properties"]["body"]
    assert (list(body["properties"]), body["required"]) == (list(fields), ["f99"])
    assert all(field["description"].endswith("a lot.") for field in body["properties"].values())
    assert len(json.dumps(definition)) <= 16_000


@pytest.mark.parametrize(
    "huge",
    [
        {"enum": [f"zone-{n}" for n in range(5000)]},
        record(**{f"f{n}": TEXT for n in range(5000)}),
        {"anyOf": [record(**{f"f{n}": TEXT}) for n in range(2000)]},
        TEXT | {"description": "Ünï " * 50_000},
    ],
    ids=["enum", "fields", "branches", "description"],
)
def test_one_huge_part_still_fits(huge):
    assert published(huge)["type"] in ("string", "object")


def test_describe_is_listed_where_a_schema_is_cut_and_opens_it(upstream):
    server = server_of(taking(tree(8)), upstream.url, mode="direct")
    with Client(server) as client:
        tools = client.tools()
        assert list(tools) == ["send", "describe_operation"]
        pointer = re.search(r"\[cut: (/\S+)]", json.dumps(tools["send"]["inputSchema"]))[1]
        opened = client.call("describe_operation", operation="send", pointer=pointer).data
        assert "leaf" in json.dumps(opened["schema"])
        with pytest.raises(Problem, match=r"/body has no c\. It has: a, b"):
            client.call("describe_operation", operation="send", pointer="/body/c")

        body = {"leaf": 1}
        for _ in range(8):
            body = {"b": body}
        client.call("send", body=body)
    assert upstream.requests[0].json == body


_LEAVES = st.sampled_from(
    [
        *({"type": kind} for kind in ("string", "integer", "number", "object", "array", "null")),
        {},
        {"type": ["integer", "string", "null"]},
        {"enum": ["x", 1, None]},
        {"const": "x"},
        {"type": "number", "exclusiveMinimum": 0},
        {"required": ["a"]},
        ref("Loop"),
    ]
)
_SCHEMAS = st.recursive(
    _LEAVES,
    lambda inner: (
        st.builds(lambda a, b: record(a=a, b=b), inner, inner)
        | st.builds(lambda items: {"type": "array", "items": items}, inner)
        | st.builds(lambda each: {"type": "object", "additionalProperties": each}, inner)
        | st.builds(
            lambda key, parts: {key: parts},
            st.sampled_from(["allOf", "anyOf", "oneOf"]),
            st.lists(inner, min_size=1, max_size=3),
        )
    ),
    max_leaves=6,
)
_LOOP = {"Loop": record(a=ref("Loop"))}
_ATOMS = [None, "x", "y", 0, 1, 0.5, [], {}]
_SAMPLES = [*_ATOMS, *([atom] for atom in _ATOMS), *({"a": atom} for atom in _ATOMS)]


@settings(max_examples=120)
@given(_SCHEMAS)
def test_what_is_published_is_portable_and_admits_all_that_the_document_does(schema):
    written = Draft202012Validator({"allOf": [schema], "components": {"schemas": _LOOP}})
    shown = Draft202012Validator(published(schema, _LOOP))
    assert [v for v in _SAMPLES if written.is_valid(v) and not shown.is_valid(v)] == []
