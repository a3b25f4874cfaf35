"""A tool's whole input schema, in the few keywords that the console's form reads.

The schema that agents get is cut to fit, and writes recursion as a sentence. This one has every
level: `allOf` is merged, a union is one flat `anyOf`, and each object, array and union is written
once in `$defs`.
"""

from collections.abc import Sequence
from dataclasses import replace

from transom.model import Json, JsonObject
from transom.schema import Shape, ShapeResolver

_KEPT = ("title", "description", "format", "contentEncoding")
_MAX_DEFINITIONS = 5000
_LARGEST_EXACT = 2**53


def form_schema(schema: JsonObject, published: JsonObject) -> JsonObject:
    """Rewrites `schema`, and adds the arguments that only its `published` form has."""
    shapes = ShapeResolver(schema)
    writer = _FormWriter(shapes)
    own = writer.properties(shapes.root)
    return {
        "properties": published["properties"] | own,
        "required": published.get("required", []),
        "additionalProperties": writer.other_properties(shapes.root),
        "$defs": writer.definitions(),
    }


class _FormWriter:
    """Writes shapes as schemas, with a reference in place of each one that has children."""

    def __init__(self, shapes: ShapeResolver) -> None:
        self._shapes = shapes
        self._numbers: dict[tuple[object, ...], int] = {}
        self._referred: list[Shape] = []

    def properties(self, shape: Shape) -> JsonObject:
        return {
            name: self._reference(self._shapes.of(schemas))
            for name, schemas in shape.properties.items()
            if not any(schema is False for schema in schemas)
        }

    def other_properties(self, shape: Shape) -> Json:
        """Returns the schema of unlisted fields, or whether the document invites any."""
        if shape.other_properties:
            return self._reference(self._shapes.of(shape.other_properties))
        keywords = shape.keywords
        return keywords.get("additionalProperties") in (True, {}) or "patternProperties" in keywords

    def definitions(self) -> JsonObject:
        """Writes every shape that was referred to. Writing one may add more to the list."""
        return {str(number): self._contents(shape) for number, shape in enumerate(self._referred)}

    def _reference(self, shape: Shape) -> JsonObject:
        node = {key: shape.keywords[key] for key in _KEPT if key in shape.keywords}
        if len(shape.types) == 1:
            node["type"] = shape.types[0]
        if shape.nullable:
            node["nullable"] = True
        if (default := shape.keywords.get("default")) is not None and _is_exact([default]):
            node["default"] = default
        if shape.values and _is_exact(shape.values):
            labels = [shape.labels.get(repr(value)) for value in shape.values]
            return node | {"enum": shape.values} | ({"enumNames": labels} if any(labels) else {})
        if not (shape.identity or shape.branches):
            return node
        key = (shape.identity or id(shape.branches), shape.types)
        if key not in self._numbers:
            if len(self._referred) == _MAX_DEFINITIONS:
                return node
            self._numbers[key] = len(self._referred)
            self._referred.append(shape)
        return node | {"$ref": f"#/$defs/{self._numbers[key]}"}

    def _contents(self, shape: Shape) -> JsonObject:
        if _offers_choice(shape):
            return {"anyOf": [self._reference(branch) for branch in _leaves(shape)]}
        if shape.types == ("object",):
            return {
                "properties": self.properties(shape),
                "required": shape.required,
                "additionalProperties": self.other_properties(shape),
            }
        if shape.items and "prefixItems" not in shape.keywords:
            return {"items": self._reference(self._shapes.of(shape.items))}
        return {}


def _offers_choice(shape: Shape) -> bool:
    """Returns True for a union, unless its branches only add rules, such as what is required."""
    return any(
        branch.properties
        or branch.other_properties
        or branch.items
        or branch.values
        or branch.branches
        or branch.types not in ((), shape.types)
        for branch in shape.branches
    )


def _leaves(union: Shape) -> list[Shape]:
    """Lists the branches of a union, and of the unions in it, each with the fields they share."""
    seen, queue, leaves = {union.identity}, [union], []
    for holder in queue:
        for branch in holder.branches:
            if not branch.branches:
                leaves.append(_with_shared(holder, branch))
            elif not branch.identity or branch.identity not in seen:
                seen.add(branch.identity)
                queue.append(_with_shared(holder, branch))
    return leaves


def _with_shared(union: Shape, branch: Shape) -> Shape:
    branch = replace(branch, types=branch.types or union.types)
    if "object" not in branch.types or not union.properties:
        return branch
    return replace(
        branch,
        properties={
            name: [*branch.properties.get(name, ()), *union.properties.get(name, ())]
            for name in union.properties | branch.properties
        },
        required=list(dict.fromkeys([*union.required, *branch.required])),
        identity=(*union.identity, *branch.identity),
    )


def _is_exact(values: Sequence[Json]) -> bool:
    """Returns True if each value is a scalar that JavaScript reads without rounding it."""
    return all(
        isinstance(value, str | float) or (isinstance(value, int) and abs(value) < _LARGEST_EXACT)
        for value in values
    )
