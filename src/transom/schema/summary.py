"""A schema as a compact type in TypeScript's notation, for an agent that writes code."""

import json
from collections.abc import Collection

from transom.model import JsonObject
from transom.schema.shapes import Shape, ShapeResolver

_MAX_DEPTH = 4
_MAX_BRANCHES = 4
_LONGEST_ENUM = 160
_MAX_FIELDS = 80


def summarize(schema: JsonObject, room: int, hidden: Collection[str] = ()) -> str:
    """Writes `schema` as a TypeScript type, with as many levels as fit in about `room` characters.

    The fields named in `hidden` are left out.
    """
    shapes = ShapeResolver(schema)
    fitting = _type_of(shapes, shapes.root, 1, hidden)
    for depth in range(2, _MAX_DEPTH + 1):
        deeper = _type_of(shapes, shapes.root, depth, hidden)
        if len(deeper) > room or deeper == fitting:
            break
        fitting = deeper
    return fitting


def _type_of(shapes: ShapeResolver, shape: Shape, depth: int, hidden: Collection[str]) -> str:
    """Writes `shape` as a TypeScript type, expanding `depth` levels of objects."""
    listed = "|".join(json.dumps(value, ensure_ascii=False) for value in shape.values or ())
    if listed and len(listed) <= _LONGEST_ENUM:
        text = listed
    elif shape.branches and not shape.properties and depth:
        branches = shape.branches[:_MAX_BRANCHES]
        forms = [_type_of(shapes, branch, depth - 1, hidden) for branch in branches]
        text = "|".join(dict.fromkeys(forms + ["…"] * (len(branches) < len(shape.branches))))
    elif shape.items and (item := shapes.of(shape.items)) is not shape:
        inner = _type_of(shapes, item, depth - bool(item.items), hidden) if depth >= 0 else "any"
        text = f"({inner})[]" if "|" in inner and not inner.endswith("}") else f"{inner}[]"
    elif shape.properties:
        text = _object(shapes, shape, depth, hidden) if depth > 0 else "{…}"
    else:
        text = "|".join(shape.types) or "any"
    return f"{text}|null" if shape.nullable and text != "any" else text


def _object(shapes: ShapeResolver, shape: Shape, depth: int, hidden: Collection[str]) -> str:
    names = [name for name in shape.properties if name not in hidden]
    fields = [
        f"{name}: {_type_of(shapes, shapes.of(shape.properties[name]), depth - 1, hidden)}"
        for name in names[:_MAX_FIELDS]
    ]
    return "{" + ", ".join(fields + ["…"] * (len(names) > _MAX_FIELDS)) + "}"
