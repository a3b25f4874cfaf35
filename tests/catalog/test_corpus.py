"""What is published for real documents."""

import json
from functools import cache

import pytest

from support.corpus import NAMES, entry_of, manifest
from support.operations import AS_DOCUMENTED
from support.portable import assert_portable
from support.running import hosted
from support.sdks import official_client
from support.shop import server_of
from transom.model import ANONYMOUS

OVER_FORTY = NAMES[:8]


def served(name, mode):
    return server_of(entry_of(name), mode=mode, **AS_DOCUMENTED)


@cache
def direct(name):
    return served(name, "direct")


def definitions(name):
    return json.loads(direct(name).catalog.listing(ANONYMOUS))


@pytest.mark.parametrize("name", NAMES)
def test_the_strictest_client_lists_every_operation(name):
    with hosted(direct(name).app) as origin:  # noqa: SIM117
        with official_client("typescript-1.26.0", f"{origin}/mcp") as client:
            tools = client.tools()
    assert len(tools.keys() - {"describe_operation", "wait_for_result"}) == int(
        manifest(name)["operations"]
    )


@pytest.mark.parametrize("name", NAMES)
def test_every_definition_is_portable_and_within_16_kb(name):
    for definition in definitions(name):
        assert_portable(definition["inputSchema"])
        assert_portable(definition["outputSchema"])
        assert len(json.dumps(definition, ensure_ascii=False).encode()) <= 16_000


def merged(schema, root):
    """One level of a checked schema, with `$ref` and `allOf` taken in."""
    parts = [*schema.get("allOf", ())]
    if "$ref" in schema:
        parts.append(root["$defs"][schema["$ref"].rpartition("/")[2]])
    whole = dict(schema)
    for part in (merged(part, root) for part in parts):
        fields = part.get("properties", {}) | whole.get("properties", {})
        required = [*whole.get("required", ()), *part.get("required", ())]
        whole = part | whole | {"properties": fields, "required": required}
    return whole


def types_of(schema):
    if "type" in schema:
        return {schema["type"]} if isinstance(schema["type"], str) else set(schema["type"])
    return {kind for branch in schema.get("anyOf", ()) for kind in types_of(branch)}


def assert_keeps_fields(shown, checked, root):
    assert set(shown.get("required", ())) == set(checked.get("required", ()))
    for name, schema in checked.get("properties", {}).items():
        if schema is not False:
            field, source = shown["properties"][name], merged(schema, root)
            assert field.get("description", "").startswith(source.get("description", "")), name
            if "type" in source:
                assert types_of(field) - {"null"} == types_of(source) - {"null"}, name


@pytest.mark.parametrize("name", NAMES)
def test_every_parameter_and_body_field_keeps_its_name_type_and_description(name):
    catalog = direct(name).catalog
    for tool in catalog.operations.values():
        checked, shown = tool.schema(), catalog.definition(tool)["inputSchema"]
        assert_keeps_fields(shown, checked, checked)
        body = merged(checked["properties"].get("body", {}), checked)
        if body.get("properties"):
            published = shown["properties"]["body"]
            form = published if "properties" in published else published["anyOf"][0]
            assert_keeps_fields(form, body, checked)


def test_qdrants_whole_list_is_under_300_kb():
    assert len(direct("qdrant").catalog.listing(ANONYMOUS)) < 300_000


@pytest.mark.parametrize("name", NAMES)
def test_depth_is_cut_only_in_tools_that_are_nearly_full(name):
    for text in map(json.dumps, definitions(name)):
        # An enum of every country or currency is cut whole, which may leave room.
        assert "[cut: /" not in text or len(text) > 11_000 or '"describe_operation"' in text


@pytest.mark.parametrize("name", OVER_FORTY)
def test_a_large_api_is_listed_in_6_kb(name, connect):
    assert len(connect(served(name, "auto")).post("tools/list").content) <= 6000
