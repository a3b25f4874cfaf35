"""One level of a schema at a time, with its references followed and its `allOf` merged.

Nothing is expanded until it is asked for, so cycles and reference blow-ups cost nothing.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property

from transom.model import Json, JsonObject
from transom.schema.subschemas import flatten, local_resolver

HEADER = "x-mcp-header"

_MAX_UNION_DEPTH = 16
_STRUCTURE = frozenset({"properties", "items", "prefixItems", "additionalProperties", "required"})
_JSON_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    Decimal: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def json_type(value: Json) -> str:
    return _JSON_TYPES.get(type(value), "object")


@dataclass(slots=True, eq=False)
class Shape:
    """One level of a schema, with its `$ref` and `allOf` merged: what a value may be.

    Each child, such as a property, is held as the list of all the schemas that it must satisfy.
    """

    keywords: JsonObject = field(default_factory=dict)
    """The keywords of all the merged schemas. Where they conflict, the outermost schema wins."""
    types: tuple[str, ...] = ()
    """The allowed types other than `null`. Empty if any type is allowed."""
    nullable: bool = False
    values: list[Json] | None = None
    """The only values allowed, without `null`."""
    labels: dict[str, str] = field(default_factory=dict)
    """The label of each allowed value that has one, by the value's `repr`."""
    properties: dict[str, list[Json]] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    other_properties: list[Json] = field(default_factory=list)
    closed: bool = False
    items: list[Json] = field(default_factory=list)
    branches: list["Shape"] = field(default_factory=list)
    identity: tuple[object, ...] = ()
    """A key that is equal for two shapes that have the same children."""

    @property
    def description(self) -> str:
        return str(self.keywords.get("description") or "")

    @property
    def is_null(self) -> bool:
        keywords = self.keywords
        return keywords.get("type") in ("null", ["null"]) or keywords.get("enum") == [None]

    def admits_type_of(self, value: Json) -> bool:
        kind = json_type(value)
        if kind == "null":
            return self.nullable or not self.types
        if kind in ("integer", "number") and {"integer", "number"} & {*self.types}:
            return True
        return kind in self.types or not (self.types or self.is_null)


class ShapeResolver:
    """Resolves the schemas within one root schema to shapes, once each."""

    def __init__(self, schema: JsonObject) -> None:
        self._schema = schema
        self._resolve = local_resolver(schema)
        self._known: dict[tuple[int, ...], Shape] = {}
        self.root = self.of([schema])

    @cached_property
    def has_headers(self) -> bool:
        return HEADER in repr(self._schema)

    def of(self, schemas: Sequence[Json], union_depth: int = 0) -> Shape:
        key = tuple(map(id, schemas))
        if key not in self._known:
            # A union that contains itself finds this empty shape, which ends the recursion.
            self._known[key] = Shape()
            self._known[key] = self._merge(self.flatten(schemas), union_depth)
        return self._known[key]

    def flatten(self, schemas: Iterable[Json]) -> list[JsonObject]:
        """The schemas and all that they include by `$ref` and `allOf`, outermost first."""
        return list(flatten(schemas, self._resolve))

    def _merge(self, parts: list[JsonObject], union_depth: int) -> Shape:
        """Merges `parts` into one shape, including any union with only one non-null branch.

        Of other unions only the first is kept, so a shape may be looser than its schema.
        """
        merged: set[int] = set()
        nullable = False
        while union_depth + len(merged) < _MAX_UNION_DEPTH:
            unions = (part.get(key) for part in parts for key in ("anyOf", "oneOf"))
            union = next((union for union in unions if union and id(union) not in merged), None)
            if union is None:
                break
            options = [self.of([option], union_depth + 1) for option in union]
            non_null = [
                raw for raw, option in zip(union, options, strict=True) if not option.is_null
            ]
            if len(non_null) != 1:
                shape = _with_branches(_combine(parts), options, id(union))
                shape.nullable |= nullable
                return shape
            merged.add(id(union))
            nullable |= len(union) > 1
            parts = self.flatten([*parts, *non_null])
        shape = _split_by_type(_combine(parts))
        shape.nullable |= nullable
        return shape


def _combine(parts: list[JsonObject]) -> Shape:
    shape = Shape()
    for part in parts:
        shape.keywords = part | shape.keywords
        for name, schema in part.get("properties", {}).items():
            shape.properties.setdefault(name, []).append(schema)
        shape.required += part.get("required", ())
        if isinstance(part.get("items"), dict):
            shape.items.append(part["items"])
        if not _STRUCTURE.isdisjoint(part):
            shape.identity += tuple(id(part[key]) for key in part if key in _STRUCTURE)
        _restrict_values(shape, part)
    shape.required = list(dict.fromkeys(shape.required))
    others = shape.keywords.get("additionalProperties")
    if "patternProperties" not in shape.keywords:
        shape.closed = others is False
        shape.other_properties = [others] if others and isinstance(others, dict) else []
    _infer_types(shape, parts)
    return shape


def _restrict_values(shape: Shape, part: JsonObject) -> None:
    if listed := [part["const"]] if "const" in part else part.get("enum"):
        allowed = {repr(value): value for value in listed}
        known = allowed.values() if shape.values is None else shape.values
        shape.values = [value for value in known if repr(value) in allowed]


def _infer_types(shape: Shape, parts: list[JsonObject]) -> None:
    types: list[str] = []
    for declared in (part["type"] for part in parts if "type" in part):
        listed = [declared] if isinstance(declared, str) else declared
        types = [kind for kind in types if kind in listed] or list(listed)
    if not types and shape.values:
        types = list(dict.fromkeys(map(json_type, shape.values)))
    if not types and (shape.properties or shape.other_properties):
        types = ["object"]
    if not types and (shape.items or "prefixItems" in shape.keywords):
        types = ["array"]
    shape.nullable = "null" in types
    shape.types = _distinct(types)
    if shape.values is not None:
        shape.values = [value for value in shape.values if value is not None] or None


def _distinct(types: Iterable[str]) -> tuple[str, ...]:
    found = dict.fromkeys(types)
    covered = ("null", "integer") if "number" in found else ("null",)
    return tuple(kind for kind in found if kind not in covered)


def _split_by_type(shape: Shape) -> Shape:
    """Turns a shape with several types into a union, which more clients read than a type list."""
    if len(shape.types) < 2:
        return shape
    keywords = {key: value for key, value in shape.keywords.items() if key != "description"}
    branches = []
    for kind in shape.types:
        branch = replace(shape, keywords=keywords, types=(kind,), nullable=False)
        branch.identity = (*shape.identity, kind) if kind in ("object", "array") else ()
        if shape.values is not None:
            branch.values = [value for value in shape.values if branch.admits_type_of(value)]
        if branch.values != []:
            branches.append(branch)
    return Shape(shape.keywords, shape.types, shape.nullable, branches=branches)


def _with_branches(shape: Shape, options: list[Shape], identity: int) -> Shape:
    branches: dict[int, Shape] = {}
    for option in options:
        # A union of objects is not flattened, so that it can be written once and referred to.
        is_flat = not (option.properties or any(inner.properties for inner in option.branches))
        for branch in option.branches if option.branches and is_flat else [option]:
            if not branch.is_null:
                branches[id(branch)] = (
                    replace(branch, nullable=False) if branch.nullable else branch
                )
    shape.branches = list(branches.values())
    shape.identity += (identity,)
    if "type" not in shape.keywords:
        shape.nullable = any(option.nullable for option in options)
        stated = [branch.types or shape.types for branch in shape.branches]
        shape.types = _distinct(kind for types in stated for kind in types) if all(stated) else ()
    if len(shape.types) == 1 and shape.branches and all(b.values for b in shape.branches):
        _merge_constants(shape)
    return shape


def _merge_constants(shape: Shape) -> None:
    """Turns a union of constants into `values` and `labels`.

    Documents use such a union to write an enum whose values have names.
    """
    values = {}
    for branch in shape.branches:
        shape.labels |= branch.labels
        for value in branch.values or ():
            values[repr(value)] = value
            label = branch.description if isinstance(value, str) else branch.keywords.get("title")
            if label and len(branch.values or ()) == 1:
                shape.labels[repr(value)] = str(label)
    shape.values = shape.values or list(values.values())
    shape.branches = []
