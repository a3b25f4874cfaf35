"""Writes a schema out with no references, level by level, for as long as there is room."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from transom.model import Json, JsonObject, join_pointer, split_pointer
from transom.problems import did_you_mean
from transom.schema.portable import annotations, choices, constraints, shorten
from transom.schema.shapes import HEADER, Shape, ShapeResolver
from transom.schema.subschemas import Path

_UNLIMITED = 1 << 30
# The description lengths to try in turn, until every argument and each of its fields fits.
_DESCRIPTION_LIMITS = (_UNLIMITED, 600, 400, 300, 220, 160, 110, 70, 40, 0)
# Where a schema is too large to write whole, deep fields are left to their names and types.
_DESCRIPTION_LIMIT_BY_LEVEL = (_UNLIMITED, _UNLIMITED, _UNLIMITED, 160, 0)
# Each level of a schema is up to four levels of JSON, and parsers such as serde_json stop at 128.
_MAX_DEPTH = 24
_UNCUT_ENUM_BYTES = 400
_REPEATED_BYTES = 120
"""A part up to this size is repeated, as a "Same as" note would save nothing."""
_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


class PublishedSchema(NamedTuple):
    """A schema as agents are shown it."""

    schema: JsonObject
    is_cut: bool
    """True if the schema was shortened: a part is left out, or refers to an earlier copy."""


def printed_size(value: Json) -> int:
    """Returns the bytes of `value` as most clients print JSON, with a space after `,` and `:`."""
    return len(_encode(value).encode(errors="replace"))


def publish(schema: JsonObject, max_bytes: int, pointer: str = "") -> PublishedSchema:
    """The part of `schema` at `pointer`, in about `max_bytes` bytes. Raises `LookupError`."""
    shapes = ShapeResolver(schema)
    shape, path = _locate(shapes, split_pointer(pointer))
    # A `[cut: …]` mark can be longer than the schema that replaces it, so the size may pass the
    # limit for a while.
    whole = _SchemaWriter(shapes, max_bytes * 2, _UNLIMITED, compact=False)
    written = whole.write(shape, path)
    if not whole.is_cut and whole.size <= max_bytes:
        return PublishedSchema(written, is_cut=False)
    for limit in _DESCRIPTION_LIMITS:
        writer = _SchemaWriter(shapes, max_bytes, limit, compact=True)
        written = writer.write(shape, path)
        if writer.size <= max_bytes and not writer.hides_fields:
            break
    return PublishedSchema(written, is_cut=True)


@dataclass(slots=True)
class _Placeholder:
    """A schema's place in the output. It holds only the type until it is expanded."""

    shape: Shape
    path: Path
    level: int
    """The number of objects that enclose this place."""
    above: dict[tuple[object, ...], "_Placeholder"]
    """The placeholders that enclose this one, by the `identity` of their shapes."""
    may_be_null: bool = True
    node: JsonObject = field(default_factory=dict)


class _SchemaWriter:
    """One attempt to write a schema within `max_bytes`.

    If `compact`, it shortens descriptions and writes a repeated part only once.
    """

    def __init__(
        self, shapes: ShapeResolver, max_bytes: int, description_limit: int, compact: bool
    ) -> None:
        self._shapes = shapes
        self._max_bytes = max_bytes
        self._description_limit = description_limit
        self._compact = compact
        self._written: dict[tuple[object, ...], _Placeholder] = {}
        self.size = 0
        self.is_cut = False
        self.hides_fields = False

    def write(self, shape: Shape, path: Path) -> JsonObject:
        root = _Placeholder(shape, path, 0, {})
        self.size = printed_size(root.node)
        order = count()
        queue = [(0, next(order), root)]
        while queue and (self._compact or not self.is_cut):
            place = heappop(queue)[2]
            for child in self._expand(place, force=place is root):
                heappush(queue, (child.level, next(order), child))
        return root.node

    def _expand(self, place: _Placeholder, force: bool) -> list[_Placeholder]:
        """Writes out `place` if it fits, and returns its children that are still to expand."""
        identity = place.shape.identity
        earlier = place.above.get(identity, self._written.get(identity))
        children: list[_Placeholder] = []
        if earlier is None:
            node = self._node(place, self._children_of(place, children))
        else:
            mark = f"Same as {join_pointer(earlier.path) or 'the arguments'}."
            node = self._node(place, None, mark)
            if place.level > 2 and place.shape.description == earlier.shape.description:
                node["description"] = mark
        size = printed_size(node)
        growth = size - printed_size(place.node)
        fits = growth <= 0 or self.size + growth <= self._max_bytes
        too_deep = len(place.above) >= _MAX_DEPTH
        if not force and (too_deep or not (fits or _has_header_mark(self._shapes, place.shape))):
            self.is_cut = True
            self.hides_fields |= place.level <= 1 and not place.shape.values
            return []
        self.size += growth
        place.node.clear()
        place.node.update(node)
        if self._compact and identity and earlier is None and size > _REPEATED_BYTES:
            self._written[identity] = place
        return children

    def _children_of(self, place: _Placeholder, children: list[_Placeholder]) -> JsonObject:
        shape = place.shape
        above = place.above | {shape.identity or (id(place),): place}

        def outline(step: str, inner: Shape, is_field: bool = False) -> JsonObject:
            child = _Placeholder(inner, (*place.path, step), place.level + is_field, above)
            # An optional top-level argument is not shown as nullable. Leaving it out means the same
            # as null, and its type stays simple.
            child.may_be_null = bool(place.path) or step in shape.required
            if _has_depth(inner):
                children.append(child)
                child.node = self._node(child, None, f"[cut: {join_pointer(child.path)}]")
            else:
                child.node = self._node(child, {})
            return child.node

        inside: JsonObject = {}
        if shape.types in (("object",), ()):
            fields = _fields(self._shapes, shape)
            if fields or not place.path:
                inside["properties"] = {name: outline(name, s, True) for name, s in fields.items()}
            if shape.required:
                inside["required"] = shape.required
            if shape.other_properties:
                others = self._shapes.of(shape.other_properties)
                inside["additionalProperties"] = outline("additionalProperties", others, True)
            elif shape.closed and place.path:
                inside["additionalProperties"] = False
        if shape.types == ("array",):
            if prefix := shape.keywords.get("prefixItems"):
                inside["prefixItems"] = [
                    outline(str(index), self._shapes.of([item]))
                    for index, item in enumerate(prefix)
                ]
            inside["items"] = outline("items", self._shapes.of(shape.items))
        if shape.branches and place.path:
            inside["anyOf"] = [outline(str(index), b) for index, b in enumerate(shape.branches)]
        return inside

    def _node(self, place: _Placeholder, inside: JsonObject | None, mark: str = "") -> JsonObject:
        """Returns the schema to write at `place`, with `inside` holding its children's keywords.

        If `inside` is `None`, the children and enum values are left out. `mark` ends the
        description.
        """
        shape = place.shape
        bounds, notes = constraints(shape)
        node = _typed(shape.types) | bounds
        if inside is not None:
            listed, explained = choices(shape)
            node |= listed | inside
            notes += explained
        if HEADER in shape.keywords:
            node[HEADER] = shape.keywords[HEADER]
        elif shape.nullable and place.may_be_null:
            node = _or_null(node) if shape.types else {"type": "null"} if shape.is_null else node
        limit = self._description_limit
        if self._compact:
            limit = min(limit, *_DESCRIPTION_LIMIT_BY_LEVEL[: place.level + 1])
        text = shorten(shape.description, limit) if place.path else ""
        if text[-1:].isalnum() and (notes or mark):
            text += "."
        if description := " ".join(filter(None, [text, *notes, mark])):
            node["description"] = description
        return node | annotations(shape)


def _has_header_mark(shapes: ShapeResolver, shape: Shape) -> bool:
    """Returns True if `shape`, or a field at any depth in it, has `x-mcp-header`.

    Such a part is never cut, since a client sends the header only if it sees the keyword.
    """
    if not shapes.has_headers:
        return False
    seen, queue = {id(shape)}, [shape]
    for holder in queue:
        fresh = [inner for inner in _fields(shapes, holder).values() if id(inner) not in seen]
        seen.update(map(id, fresh))
        queue += fresh
    return any(HEADER in inner.keywords for inner in queue)


def _typed(types: tuple[str, ...]) -> JsonObject:
    if len(types) > 1:
        return {"anyOf": [_typed((kind,)) for kind in types]}
    if types == ("array",):
        return {"type": "array", "items": {}}
    return {"type": types[0]} if types else {}


def _or_null(node: JsonObject) -> JsonObject:
    branches = node["anyOf"] if node.keys() == {"anyOf"} else [node]
    return {"anyOf": [*branches, {"type": "null"}]}


def _has_depth(shape: Shape) -> bool:
    if shape.values:
        return printed_size(choices(shape)) > _UNCUT_ENUM_BYTES
    return bool(shape.identity or shape.branches)


def _fields(shapes: ShapeResolver, shape: Shape) -> dict[str, Shape]:
    """Returns the shapes of the properties, except those that a `false` schema forbids."""
    return {
        name: shapes.of(schemas)
        for name, schemas in shape.properties.items()
        if not any(schema is False for schema in schemas)
    }


def _steps(shapes: ShapeResolver, shape: Shape) -> Iterator[tuple[Path, Shape]]:
    """Yields each step that a pointer can take from `shape`, with the shape that it leads to.

    A pointer to a field of a union's branch need not name the branch.
    """
    for name, inner in _fields(shapes, shape).items():
        yield (name,), inner
    for index, item in enumerate(shape.keywords.get("prefixItems", ())):
        yield (str(index),), shapes.of([item])
    if shape.items:
        yield ("items",), shapes.of(shape.items)
    if shape.other_properties:
        yield ("additionalProperties",), shapes.of(shape.other_properties)
    for index, branch in enumerate(shape.branches):
        yield (str(index),), branch
    for index, branch in enumerate(shape.branches):
        for name, inner in _fields(shapes, branch).items():
            yield (str(index), name), inner


def _locate(shapes: ShapeResolver, steps: Path) -> tuple[Shape, Path]:
    """Returns the shape and the path that a pointer leads to. Raises `LookupError`.

    The pointer may come from a `[cut: …]` mark, or be a JSON pointer into the tool's definition.
    """
    shape = shapes.root
    path: Path = ()
    for step in steps:
        ways = list(_steps(shapes, shape))
        if way := next((way for way in ways if way[0][-1] == step), None):
            path, shape = path + way[0], way[1]
        elif step not in ("", "0", "inputSchema", "properties", "anyOf", "prefixItems"):
            names = list(dict.fromkeys(way[0][-1] for way in ways))
            hint = did_you_mean(step, names) or f" It has: {', '.join(names[:40]) or 'no parts'}."
            raise LookupError(f"{join_pointer(path) or 'the schema'} has no {step[:64]}.{hint}")
    return shape, path
