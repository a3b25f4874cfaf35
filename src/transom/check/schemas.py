"""Finds the parts of a JSON Schema that make a client or a model provider refuse it."""

import re
from collections.abc import Iterator

import jsonschema_rs

from transom.check.findings import quote
from transom.model import Json, JsonObject, join_pointer
from transom.naming import HEADER_NAME
from transom.schema.subschemas import COMPOSITION, Path, local_resolver, walk

SchemaFault = tuple[str, str, str]
"""A rule's code, a pointer into the schema, and what is there."""

_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
# Group 1 matches classes and anchors that JavaScript or Python lacks, inline flags, named and
# atomic groups, and possessive repeats. Other escapes and character classes are matched outside the
# group, so that their contents are skipped.
_FOREIGN_SYNTAX = re.compile(
    r"(\\[pP]\{|\\[AZzh]|\(\?[PaiLmsux>]|[*+?]\+)|\\.|\[(?:\\[^pP]|[^]\\])*\]", re.DOTALL
)


def input_faults(schema: JsonObject) -> Iterator[SchemaFault]:
    yield from _common_faults(schema)
    for keyword in COMPOSITION:
        if keyword in schema:
            yield "schema_root_union", "", f"the root has {keyword}."
    if "properties" not in schema:
        yield "schema_no_properties", "", "the root has no properties."
    for name in _named(schema, "properties"):
        if not _ARGUMENT_NAME.fullmatch(name):
            yield "argument_name", "", f'an argument is named "{quote(name)}".'
    for path, header, is_legal in header_annotations(schema):
        if not is_legal:
            yield "header_mark", join_pointer(path), f"x-mcp-header is {quote(header)}."
    for path, node in walk(schema):
        for code, detail in _provider_faults(node):
            yield code, join_pointer(path), detail


def output_faults(schema: JsonObject) -> Iterator[SchemaFault]:
    """Yields the faults of an `outputSchema`.

    Clients validate answers against it, but no model reads it, so providers' limits do not apply.
    """
    yield from _common_faults(schema)
    for path, node in walk(schema):
        if "format" in node:
            yield "output_format", join_pointer(path), f"format is {quote(node['format'])}."
        if "nullable" in node and "type" not in node:
            yield "nullable_without_type", join_pointer(path), "nullable stands with no type."


def _common_faults(schema: JsonObject) -> Iterator[SchemaFault]:
    if schema.get("type") != "object":
        yield "schema_root", "", f"the root's type is {quote(schema.get('type', 'missing'))}."
    yield from _metaschema_faults(schema)
    for name, inner in _named(schema, "properties").items():
        if isinstance(inner, bool):
            yield "boolean_schema", join_pointer(("properties", name)), f"it is {quote(inner)}."
    nodes = list(walk(schema))
    anchors = {"#", *(f"#{node['$anchor']}" for _, node in nodes if "$anchor" in node)}
    resolve = local_resolver(schema)
    for path, node in nodes:
        ref, pattern = node.get("$ref"), node.get("pattern")
        if isinstance(ref, str) and ref not in anchors and resolve(node) is None:
            yield "ref_unresolved", join_pointer(path), f"{quote(ref)} is not in this schema."
        if isinstance(pattern, str) and any(_FOREIGN_SYNTAX.findall(pattern[:1000])):
            yield "pattern_dialect", join_pointer(path), f"the pattern is {quote(pattern)}"


def _metaschema_faults(schema: JsonObject) -> Iterator[SchemaFault]:
    # A `$schema` other than these drafts is dropped, or the validator would fetch its URL.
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
    if "" in values:
        yield "enum_blank", "the enum holds an empty string."
    if "$ref" in node:
        yield "ref_used", f"it refers to {quote(node['$ref'])}"
    risky = {
        "a list of types": isinstance(kind, list),
        "an enum that is not text": not all(isinstance(value, str) for value in values),
    } | {keyword: keyword in node for keyword in ("const", "exclusiveMinimum", "exclusiveMaximum")}
    if used := [name for name, is_used in risky.items() if is_used]:
        yield "keyword_risky", f"it has {' and '.join(used)}."


def header_annotations(schema: JsonObject) -> Iterator[tuple[Path, Json, bool]]:
    """Where each `x-mcp-header` is, its value, and whether 2026-07-28 allows it."""
    seen = set()
    for path, node in walk(schema):
        if "x-mcp-header" in node:
            name = node["x-mcp-header"]
            is_legal = (
                isinstance(name, str)
                and bool(HEADER_NAME.fullmatch(name))
                and name.lower() not in seen
                and node.get("type") in ("string", "integer", "boolean")
                and set(path[::2]) == {"properties"}
            )
            seen.add(str(name).lower())
            yield path, name, is_legal


def _named(node: JsonObject, keyword: str) -> JsonObject:
    members = node.get(keyword)
    return members if isinstance(members, dict) else {}
