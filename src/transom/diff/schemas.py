"""Finds the changes in a tool's arguments, and in its answers as the documents describe them."""

from collections.abc import Iterator, Sequence

import msgspec

from transom.diff import pairing
from transom.diff.changes import Change, change
from transom.diff.pairing import NodePair, ParsedSchema, field_path, fields, type_of
from transom.model import Json, JsonObject
from transom.openapi import Api
from transom.schema import Shape, ShapeResolver

Difference = tuple[str, str]
"""A kind of change from `KINDS`, and a sentence that describes the change."""

_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_OTHER_LIMITS = ("pattern", "format", "multipleOf", "uniqueItems")
# In a large API every object leads to every other. Without a limit on depth, each change would show
# in every answer.
_MAX_ANSWER_DEPTH = 3
_MAX_LISTED = 8


def argument_changes(tool: str, old: JsonObject, new: JsonObject) -> list[Change]:
    if old == new:
        return []
    changes = []
    for node in pairing.walk_together(ParsedSchema.of(old), ParsedSchema.of(new)):
        differences = list(_type_differences(node))
        for before, after in node.pairs:
            differences += _value_differences(before, after)
            differences += _limit_differences(before, after) if node.path else ()
        for before, after in node.unvisited:
            for name, kind, detail in _field_differences(before, after):
                changes.append(change(kind, tool, detail, field_path(node.path, name)))
        changes += [change(kind, tool, detail, node.path) for kind, detail in differences]
    return list(dict.fromkeys(changes))  # The branches of a union may share a change.


def _type_differences(node: NodePair) -> Iterator[Difference]:
    old, new = type_of(node.old), type_of(node.new)
    moved = f"It took {old}, and now takes {new}."
    if not pairing.takes_type(node.old, node.new) or (
        _takes_null(node.old) and not _takes_null(node.new)
    ):
        yield "type_narrowed", moved
    elif node.unmatched:
        yield "type_narrowed", f"It no longer takes {len(node.unmatched)} of its forms."
    elif set(old.split(" or ")) != set(new.split(" or ")):
        yield "type_widened", moved
    elif len(node.new.branches) > len(node.pairs):
        yield "type_widened", "It takes more forms than it did."


def _takes_null(shape: Shape) -> bool:
    return shape.nullable or not shape.types


def _value_differences(old: Shape, new: Shape) -> Iterator[Difference]:
    if old.values is None and new.values is not None:
        yield "values_removed", f"It now takes only {_listed(new.values)}."
    elif old.values is not None and new.values is None:
        yield "values_added", "It is no longer limited to a list of values."
    elif old.values and new.values:
        if removed := _missing(old.values, new.values):
            yield "values_removed", f"It no longer takes {_listed(removed)}."
        if added := _missing(new.values, old.values):
            yield "values_added", f"It now also takes {_listed(added)}."
    before, after = old.keywords.get("default"), new.keywords.get("default")
    if before != after:
        yield "default_changed", _sentence("default", before, after)


def _sentence(keyword: str, before: Json, after: Json) -> str:
    return f"Its {keyword} was {_listed([before])}, and is now {_listed([after])}."


def _listed(values: list[Json]) -> str:
    texts = ["none" if value is None else msgspec.json.encode(value).decode() for value in values]
    more = f" and {len(texts) - _MAX_LISTED} more" if len(texts) > _MAX_LISTED else ""
    return ", ".join(texts[:_MAX_LISTED]) + more


def _missing(values: list[Json], among: list[Json]) -> list[Json]:
    known = set(map(repr, among))
    return [value for value in values if repr(value) not in known]


def _limit_differences(old: Shape, new: Shape) -> Iterator[Difference]:
    for keyword in (*_LOWER_BOUNDS, *_UPPER_BOUNDS, *_OTHER_LIMITS):
        before, after = _limit(old, keyword), _limit(new, keyword)
        if before != after:
            kind = "limit_narrowed" if _is_tighter(keyword, before, after) else "limit_widened"
            yield kind, _sentence(keyword, before, after)
    if old.closed != new.closed:
        refuses = "now refuses" if new.closed else "now takes"
        kind = "limit_narrowed" if new.closed else "limit_widened"
        yield kind, f"It {refuses} fields that it does not name."


def _limit(shape: Shape, keyword: str) -> Json:
    """Returns the value of a limit keyword, or `None` if it is absent or every value meets it."""
    value = shape.keywords.get(keyword)
    is_count = keyword in ("minLength", "minItems", "minProperties", "uniqueItems")
    return None if is_count and not value else value


def _is_tighter(keyword: str, before: Json, after: Json) -> bool:
    if before is None or after is None:
        return before is None
    if keyword in _LOWER_BOUNDS:
        return bool(after > before)
    if keyword in _UPPER_BOUNDS:
        return bool(after < before)
    if keyword == "multipleOf":
        return bool(before % after)
    # We cannot prove that a new pattern or format accepts all that the old one did, so any other
    # change counts as breaking.
    return (before, after) not in (("int32", "int64"), ("float", "double"))


def _field_differences(old: Shape, new: Shape) -> Iterator[tuple[str, str, str]]:
    before = dict.fromkeys([*fields(old), *old.required])
    after = dict.fromkeys([*fields(new), *new.required])
    for name in before | after:
        was_required, is_required = name in old.required, name in new.required
        if name not in after:
            if new.types:
                yield name, "argument_removed", "The argument is gone."
        elif name not in before and is_required:
            yield name, "required_argument_added", "A new argument, which is required."
        elif name not in before:
            yield name, "argument_added", "A new argument, which is optional."
        elif is_required and not was_required:
            yield name, "argument_now_required", "It was optional, and is now required."
        elif was_required and not is_required:
            yield name, "argument_now_optional", "It was required, and is now optional."


def answers_of(apis: Sequence[Api]) -> dict[tuple[str, str], ParsedSchema]:
    """Returns each operation's answer schema, by API name and route.

    One document's answers share a resolver, so a schema that they share is resolved once.
    """
    answers = {}
    for api in apis:
        schemas = {operation.route: operation.answer_schema() for operation in api.operations}
        definitions: JsonObject = {}
        for schema in schemas.values():
            definitions |= schema.get("$defs", {})
        # The resolver caches shapes by the `id` of their schemas, so it must keep those alive.
        shapes = ShapeResolver({"$defs": definitions, "answers": schemas})
        for tool in api.tools:
            answers[tool.http.api, tool.http.route] = ParsedSchema(
                shapes, shapes.of([schemas[tool.http.route]])
            )
    return answers


def answer_changes(tool: str, old: ParsedSchema, new: ParsedSchema) -> list[Change]:
    nodes = pairing.walk_together(old, new, _MAX_ANSWER_DEPTH)
    return list(dict.fromkeys(each for node in nodes for each in _answer_node_changes(tool, node)))


def _answer_node_changes(tool: str, node: NodePair) -> Iterator[Change]:
    old, new = node.old, node.new
    is_newly_null = new.nullable and not old.nullable
    if old.types and new.types and (is_newly_null or not pairing.takes_type(new, old)):
        detail = f"In the answer it was {type_of(old)}, and is now {type_of(new)}."
        yield change("answer_changed", tool, detail, node.path)
    for before, after in node.unvisited:
        had, has = fields(before), fields(after)
        for name in dict.fromkeys(had + has):
            path = field_path(node.path, name)
            if name not in has and after.types:
                yield change("answer_field_removed", tool, "The answer no longer has it.", path)
            elif name not in had:
                yield change("answer_field_added", tool, "The answer now has it.", path)
