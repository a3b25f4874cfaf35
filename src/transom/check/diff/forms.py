"""Walks two schemas side by side, pairing each form of a union with its likeliest successor."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from transom.catalog.schemas import Shape, Shapes
from transom.model import Json, JsonObject


@dataclass(frozen=True, slots=True)
class Place:
    path: str
    old: Shape
    new: Shape
    pairs: list[tuple[Shape, Shape]]
    """Each form that the value could take, with the one that now stands for it."""
    lost: list[Shape]
    gained: list[Shape]


def places(
    old_schema: JsonObject, new_schema: JsonObject, deepest: float = math.inf
) -> Iterator[Place]:
    """Shallowest first, to `deepest` names. A part used twice is met once, so cycles end."""
    if old_schema == new_schema:
        return
    old_shapes, new_shapes = Shapes(old_schema), Shapes(new_schema)
    queue = [("", old_shapes.root, new_shapes.root)]
    seen = set()
    for path, old, new in queue:
        if (id(old), id(new)) in seen:
            continue
        seen.add((id(old), id(new)))
        place = _pair(path, old, new, old_shapes, new_shapes)
        yield place
        if path.count(".") + bool(path) >= deepest:
            continue
        for before, after in place.pairs:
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


def _pair(path: str, old: Shape, new: Shape, old_shapes: Shapes, new_shapes: Shapes) -> Place:
    old_forms, new_forms = _forms(old), _forms(new)
    is_union = len(old_forms) + len(new_forms) > 2
    candidates = [(form, _tags(form, new_shapes) if is_union else {}) for form in new_forms]
    pairs, lost = [], []
    for form in old_forms:
        tags = _tags(form, old_shapes) if is_union else {}
        fitting = [
            candidate
            for candidate, its_tags in candidates
            if takes_type(form, candidate)
            and all(its_tags.get(name, value) == value for name, value in tags.items())
        ]
        if fitting:
            pairs.append((form, max(fitting, key=lambda other: _likeness(form, other))))
        else:
            lost.append(form)
    kept = {id(after) for _, after in pairs}
    return Place(path, old, new, pairs, lost, [form for form in new_forms if id(form) not in kept])


def _forms(shape: Shape) -> list[Shape]:
    """The branches of a union, each with what they all share."""
    return [
        replace(
            branch,
            keywords=shape.keywords | branch.keywords,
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


def _tags(form: Shape, shapes: Shapes) -> dict[str, Json]:
    """The fields with one possible value, by which the forms of a union are told apart."""
    values = {name: shapes.of(parts).values for name, parts in form.properties.items()}
    return {name: allowed[0] for name, allowed in values.items() if allowed and len(allowed) == 1}


def _likeness(old: Shape, new: Shape) -> tuple[bool, int]:
    """An equal form wins, and then the one with the fewest differences in names and values."""

    def marks(form: Shape) -> set[tuple[str, str]]:
        return {
            *(("type", kind) for kind in form.types),
            *(("field", name) for name in form.properties),
            *(("required", name) for name in form.required),
            *(("value", repr(value)) for value in form.values or ()),
            *((key, str(form.keywords.get(key))) for key in ("title", "format", "pattern")),
        }

    is_equal = (old.keywords, old.properties) == (new.keywords, new.properties)
    return is_equal, -len(marks(old) ^ marks(new))
