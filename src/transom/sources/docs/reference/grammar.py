"""What kind of object stands where in an OpenAPI document, of any version.

A `$ref` in an example is data, and a property may be called `example`, so a walk must know.
"""

from collections.abc import Iterator
from typing import Any

from transom.model import JsonObject

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
ANY = "*"

_CONTENT = {"schema": "schema", "content": "mediaTypes", "examples": "examples", "items": "schema"}
_ENCODED = {"encoding": "encodings", "prefixEncoding": "encoding", "itemEncoding": "encoding"}
_SUBSCHEMAS = (
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contains", "contentSchema"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
)
_SCHEMA_MAPS = (
    *("properties", "patternProperties", "dependentSchemas", "dependencies"),
    *("$defs", "definitions"),
)
_MAPPED = (
    *("operation", "response", "callback", "header", "mediaType"),
    *("example", "encoding", "link", "schema", "securityScheme"),
)

# For each kind, the kinds of its fields. A list holds several of the kind. Other fields are data.
FIELDS: dict[str, dict[str, str]] = {
    "pathItem": dict.fromkeys(METHODS, "operation")
    | {"additionalOperations": "operations", "parameters": "parameter"},
    "operation": {
        "parameters": "parameter",
        "requestBody": "requestBody",
        "responses": "responses",
        "callbacks": "callbacks",
    },
    "callback": {ANY: "pathItem"},
    "parameter": _CONTENT,
    "header": _CONTENT,
    "requestBody": {"content": "mediaTypes"},
    "response": {
        "schema": "schema",
        "content": "mediaTypes",
        "headers": "headers",
        "links": "links",
    },
    "mediaType": {"schema": "schema", "itemSchema": "schema", "examples": "examples", **_ENCODED},
    "encoding": {"headers": "headers", **_ENCODED},
    "schema": dict.fromkeys(_SUBSCHEMAS, "schema") | dict.fromkeys(_SCHEMA_MAPS, "schemas"),
    **{kind: {} for kind in ("example", "link", "securityScheme")},
    **{f"{kind}s": {ANY: kind} for kind in _MAPPED},
}

# Where each version keeps the things that a `$ref` can name.
SWAGGER_SECTIONS: dict[str, tuple[str, ...]] = {
    "schema": ("definitions",),
    "parameter": ("parameters",),
    "response": ("responses",),
}
OPENAPI_SECTIONS: dict[str, tuple[str, ...]] = {
    "requestBody": ("components", "requestBodies"),
    **{
        kind: ("components", f"{kind}s")
        for kind in ("schema", "parameter", "response", "header", "example", "callback")
    },
}


def kind_of(parent: str, field: str) -> str | None:
    fields = FIELDS[parent]
    return fields.get(ANY) or fields.get(field)


def children(kind: str, node: JsonObject) -> Iterator[tuple[str, str, Any, str | int]]:
    """The field and kind of each object directly inside `node`, with its holder and its key."""
    for field, value in node.items():
        if (inner := kind_of(kind, field)) is None:
            continue
        if isinstance(value, dict):
            yield field, inner, node, field
        elif isinstance(value, list):
            places = (index for index, item in enumerate(value) if isinstance(item, dict))
            yield from ((field, inner, value, index) for index in places)
