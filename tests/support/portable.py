"""What the strictest clients and model providers ask of a published schema."""

import re

from jsonschema import Draft202012Validator

_REJECTED = {"$ref", "$defs", "definitions", "const", "exclusiveMinimum", "exclusiveMaximum"}
_REJECTED |= {"allOf", "oneOf", "not", "nullable", "discriminator"}


def subschemas(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    inner += [
        schema.get("items"),
        schema.get("additionalProperties"),
        *schema.get("prefixItems", ()),
    ]
    for each in inner:
        if isinstance(each, dict):
            yield from subschemas(each)


def assert_portable(schema):
    Draft202012Validator.check_schema(schema)
    assert schema["type"] == "object"
    assert "anyOf" not in schema
    assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema["properties"])
    for part in subschemas(schema):
        assert not _REJECTED & part.keys(), part
        assert isinstance(part.get("type", ""), str), part
        assert part.get("type") != "array" or "items" in part, part
        assert r"\p{" not in part.get("pattern", ""), part
        if "enum" in part:
            assert {type(value) for value in part["enum"]} == {str}, part
            assert "" not in part["enum"], part
            assert len(set(part["enum"])) == len(part["enum"]), part
