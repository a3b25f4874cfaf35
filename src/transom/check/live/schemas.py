"""What in a JSON Schema makes a client or a model provider refuse it."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

import jsonschema_rs

from transom.check.live.findings import quote
from transom.model import Json, JsonObject, at_pointer, join_pointer

Fault = tuple[str, str, str]
"""A rule's code, a pointer into the schema, and what is there."""
Path = tuple[str, ...]

_UNIONS = ("oneOf", "anyOf", "allOf")
_HOLD_NAMED = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_HOLD_LISTED = (*_UNIONS, "prefixItems", "items")
_HOLD_ONE = (
    "items",
    "additionalProperties",
    "propertyNames",
    "contains",
    "not",
    "if",
    "then",
    "else",
)
_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
# Classes and anchors that JavaScript or Python lacks, inline flags, named and atomic groups, and
# possessive repeats. Escapes and character classes are matched too, so that they are passed over.
_FOREIGN_SYNTAX = re.compile(
    r"(\\[pP]\{|\\[AZzh]|\(\?[PaiLmsux>]|[*+?]\+)|\\.|\[(?:\\[^pP]|[^]\\])*\]", re.DOTALL
)


def input_faults(schema: JsonObject) -> Iterator[Fault]:
    yield from _faults_of_any(schema)
    for keyword in _UNIONS:
        if keyword in schema:
            yield "schema_root_union", "", f"the root has {keyword}."
    if "properties" not in schema:
        yield "schema_no_properties", "", "the root has no properties."
    for name in _named(schema, "properties"):
        if not _ARGUMENT_NAME.fullmatch(name):
            yield "argument_name", "", f'an argument is named "{quote(name)}".'
    for path, header, is_legal in header_marks(schema):
        if not is_legal:
            yield "header_mark", join_pointer(path), f"x-mcp-header is {quote(header)}."
    for path, node in _nodes(schema):
        for code, detail in _provider_faults(node):
            yield code, join_pointer(path), detail


def output_faults(schema: JsonObject) -> Iterator[Fault]:
    """Clients compile this schema and hold answers to it, but no model reads it."""
    yield from _faults_of_any(schema)
    for path, node in _nodes(schema):
        if "format" in node:
            yield "output_format", join_pointer(path), f"format is {quote(node['format'])}."
        if "nullable" in node and "type" not in node:
            yield "nullable_without_type", join_pointer(path), "nullable stands with no type."


def _faults_of_any(schema: JsonObject) -> Iterator[Fault]:
    if schema.get("type") != "object":
        yield "schema_root", "", f"the root's type is {quote(schema.get('type', 'missing'))}."
    yield from _grammar_faults(schema)
    for name, inner in _named(schema, "properties").items():
        if isinstance(inner, bool):
            yield "boolean_schema", join_pointer(("properties", name)), f"it is {quote(inner)}."
    nodes = list(_nodes(schema))
    anchors = {f"#{node['$anchor']}" for _, node in nodes if "$anchor" in node}
    for path, node in nodes:
        ref, pattern = node.get("$ref"), node.get("pattern")
        if isinstance(ref, str) and ref not in anchors and not _resolves(schema, ref):
            yield "ref_unresolved", join_pointer(path), f"{quote(ref)} is not in this schema."
        if isinstance(pattern, str) and any(_FOREIGN_SYNTAX.findall(pattern[:1000])):
            yield "pattern_dialect", join_pointer(path), f"the pattern is {quote(pattern)}"


def _grammar_faults(schema: JsonObject) -> Iterator[Fault]:
    # Another `$schema` would be fetched from wherever it points.
    is_draft = re.fullmatch(
        r"http://json-schema\.org/draft-0[467]/schema#?", str(schema.get("$schema"))
    )
    known = {key: value for key, value in schema.items() if is_draft or key != "$schema"}
    try:
        jsonschema_rs.meta.validate(known)
    except jsonschema_rs.ValidationError as error:
        yield "schema_invalid", join_pointer(error.instance_path), f"{quote(error.message)}."
    except ValueError as error:
        yield "schema_invalid", "", f"{quote(str(error))}."


def _provider_faults(node: JsonObject) -> Iterator[tuple[str, str]]:
    kind, values = node.get("type"), node.get("enum")
    values = values if isinstance(values, list) else []
    if "array" in (kind if isinstance(kind, list) else [kind]) and "items" not in node:
        yield "array_without_items", "the array has no items."
    if len(set(map(repr, values))) < len(values):
        yield "enum_repeats", "the enum repeats a value."
    if "$ref" in node:
        yield "ref_used", f"it refers to {quote(node['$ref'])}"
    risky = {
        "a list of types": isinstance(kind, list),
        "an enum that is not text": not all(isinstance(value, str) for value in values),
    } | {keyword: keyword in node for keyword in ("const", "exclusiveMinimum", "exclusiveMaximum")}
    if used := [name for name, is_used in risky.items() if is_used]:
        yield "keyword_risky", f"it has {' and '.join(used)}."


def header_marks(schema: JsonObject) -> Iterator[tuple[Path, Json, bool]]:
    """Where each `x-mcp-header` is, its value, and whether 2026-07-28 allows it."""
    seen = set()
    for path, node in _nodes(schema):
        if "x-mcp-header" in node:
            name = node["x-mcp-header"]
            is_legal = (
                isinstance(name, str)
                and bool(_HEADER_NAME.fullmatch(name))
                and name.lower() not in seen
                and node.get("type") in ("string", "integer", "boolean")
                and set(path[::2]) == {"properties"}
            )
            seen.add(str(name).lower())
            yield path, name, is_legal


def _nodes(schema: JsonObject) -> Iterator[tuple[Path, JsonObject]]:
    """Each schema within, outermost first. An example or a property's name is not a keyword."""
    queue: list[tuple[Path, Json]] = [((), schema)]
    for path, node in queue:
        if isinstance(node, dict):
            yield path, node
            for key in _HOLD_NAMED:
                queue += [((*path, key, name), inner) for name, inner in _named(node, key).items()]
            for key in _HOLD_LISTED:
                if isinstance(node.get(key), list):
                    queue += [((*path, key, str(n)), inner) for n, inner in enumerate(node[key])]
            queue += [((*path, key), node[key]) for key in _HOLD_ONE if key in node]


def _named(node: JsonObject, keyword: str) -> JsonObject:
    members = node.get(keyword)
    return members if isinstance(members, dict) else {}


def _resolves(schema: JsonObject, ref: str) -> bool:
    if ref != "#" and not ref.startswith("#/"):
        return False
    try:
        at_pointer(schema, unquote(ref[1:]))
    except LookupError:
        return False
    return True
