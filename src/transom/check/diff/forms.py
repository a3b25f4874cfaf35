"""Walks two schemas side by side, pairing each form of a union with its likeliest successor."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

from transom.catalog.schemas import Shape, Shapes
from transom.model import Json, JsonObject

_OF_THE_UNION = frozenset({"anyOf", "oneOf", "$ref"})
_NOT_MARKS = ("description", "$defs")


@dataclass(frozen=True, slots=True)
class Place:
    path: str
    old: Shape
    new: Shape
    pairs: list[tuple[Shape, Shape]]
    """Each form that the value could take, with the one that now stands for it."""
    opened: list[tuple[Shape, Shape]]
    """The pairs whose fields have not been met at another place."""
    lost: list[Shape]


class Side(NamedTuple):
    shapes: Shapes
    root: Shape

    @classmethod
    def of(cls, schema: JsonObject) -> "Side":
        shapes = Shapes(schema)
        return cls(shapes, shapes.root)


def places(old_side: Side, new_side: Side, deepest: float = math.inf) -> Iterator[Place]:
    """Shallowest first, to `deepest` names. A part used twice is opened once, so cycles end."""
    old_shapes, new_shapes = old_side.shapes, new_side.shapes
    queue = [("", old_side.root, new_side.root)]
    seen: set[object] = set()
    for path, old, new in queue:
        pairs, lost = _pair(old, new, old_shapes, new_shapes)
        keyed = {(_inside(before), _inside(after)): (before, after) for before, after in pairs}
        opened = [pair for key, pair in keyed.items() if key not in seen]
        seen.update(keyed)
        yield Place(path, old, new, pairs, opened, lost)
        if path.count(".") + bool(path) < deepest:
            for before, after in opened:
                for inner, old_parts, new_parts in _children(path, before, after):
                    queue.append((inner, old_shapes.of(old_parts), new_shapes.of(new_parts)))


def field_path(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def fields(form: Shape) -> list[str]:
    """The schema `false` forbids a field."""
    return [name for name, parts in form.properties.items() if False not in parts]


def type_of(shape: Shape) -> str:
    kinds = [*shape.types, *["null"] * shape.nullable]
    return " or ".join(kinds) if shape.types or shape.is_null else "any value"


def takes_type(old: Shape, new: Shape) -> bool:
    """Whether every type of `old` is one that `new` takes."""
    taken = {*new.types, *["integer"] * ("number" in new.types)}
    return not new.types or (bool(old.types) and taken.issuperset(old.types))


def _children(path: str, old: Shape, new: Shape) -> Iterator[tuple[str, list[Json], list[Json]]]:
    for name in fields(old):
        if name in new.properties:
            yield field_path(path, name), old.properties[name], new.properties[name]
    if old.types == new.types == ("array",):
        yield f"{path}[]", old.items, new.items
    if (old.other_properties or new.other_properties) and not (old.closed or new.closed):
        yield field_path(path, "*"), old.other_properties, new.other_properties


def _inside(form: Shape) -> tuple[object, ...]:
    """Equal for two forms that hold the very same schemas."""
    held = (*form.properties.values(), form.items, form.other_properties)
    return form.types, *form.required, *(id(part) for parts in held for part in parts)


@lru_cache(maxsize=16384)  # The answers of an API share most of their shapes.
def _pair(
    old: Shape, new: Shape, old_shapes: Shapes, new_shapes: Shapes
) -> tuple[list[tuple[Shape, Shape]], list[Shape]]:
    """The old forms that have a successor, with it, and those that have none."""
    old_forms, new_forms = _forms(old), _forms(new)
    is_union = len(old_forms) + len(new_forms) > 2
    pairs, lost = [], []
    for form in old_forms:
        fitting = [other for other in new_forms if takes_type(form, other)]
        if is_union:
            fitting = [f for f in fitting if _has_same_tags(form, f, old_shapes, new_shapes)]
        if len(fitting) > 1:
            fitting = [max(fitting, key=partial(_likeness, form))]
        if fitting:
            pairs.append((form, fitting[0]))
        else:
            lost.append(form)
    return pairs, lost


def _forms(shape: Shape) -> list[Shape]:
    """The branches of a union, each with what they all share."""
    shared = {key: shape.keywords[key] for key in shape.keywords.keys() - _OF_THE_UNION}
    return [
        replace(
            branch,
            keywords=shared | branch.keywords,
            types=branch.types or shape.types,
            properties={
                name: shape.properties.get(name, []) + branch.properties.get(name, [])
                for name in shape.properties | branch.properties
            },
            required=shape.required + branch.required,
            items=shape.items + branch.items,
        )
        for branch in shape.branches
    ] or [shape]


def _has_same_tags(old: Shape, new: Shape, old_shapes: Shapes, new_shapes: Shapes) -> bool:
    """A tag is a field with one possible value, by which the forms of a union are told apart."""
    for name, parts in old.properties.items():
        if name in new.properties and len(values := old_shapes.of(parts).values or []) == 1:
            allowed = new_shapes.of(new.properties[name]).values
            if allowed and values[0] not in allowed:
                return False
    return True


def _likeness(old: Shape, new: Shape) -> tuple[bool, int]:
    """The form that refers to the same schema wins, and then the one that differs least."""
    reference = old.keywords.get("$ref")
    is_same = bool(reference) and reference == new.keywords.get("$ref")
    return is_same, -len(_marks(old) ^ _marks(new))


def _marks(form: Shape) -> set[tuple[str, str]]:
    """Each value in the form's schema with the keys that lead to it, whatever their order."""
    marks = set()
    queue: list[tuple[str, Json]] = [("", form.keywords), ("/properties", form.properties)]
    for path, value in queue:
        if isinstance(value, dict):
            queue += [(f"{path}/{key}", value[key]) for key in value if key not in _NOT_MARKS]
        elif isinstance(value, list):
            queue += [(path, item) for item in value]
        else:
            marks.add((path, repr(value)))
    return marks
