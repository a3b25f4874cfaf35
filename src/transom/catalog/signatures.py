"""A tool's arguments in a line or two: enough for a simple call straight from a search."""

from dataclasses import dataclass
from typing import NamedTuple

from transom.catalog.schemas import Shape, Shapes

_LONGEST_ENUM = 60
_MAX_OPTIONAL = 40


class _Field(NamedTuple):
    name: str
    kind: str
    required: bool
    fields: tuple["_Field", ...] = ()


@dataclass(frozen=True, slots=True)
class Signature:
    """It keeps no schema alive, so one for each of thousands of operations is cheap."""

    arguments: tuple[_Field, ...]

    @classmethod
    def of(cls, shapes: Shapes) -> "Signature":
        return cls(_fields(shapes, shapes.root, depth=2))

    def brief(self, room: int) -> dict[str, str]:
        """Every required argument, and optional ones in about `room` characters."""
        shown = _fitting(self.arguments, room)
        brief = {field.name: _kind(field, room) + "?" * (not field.required) for field in shown}
        if len(shown) < len(self.arguments):
            brief["…"] = "more"
        return brief


def _fields(shapes: Shapes, shape: Shape, depth: int) -> tuple[_Field, ...]:
    fields = []
    for position, (name, schemas) in enumerate(shape.properties.items()):
        required = name in shape.required
        if required or name == "body" or position < _MAX_OPTIONAL:
            inner = shapes.of(schemas)
            opens = depth > 0 and (required or name == "body")
            children = _fields(shapes, inner, depth - 1) if opens else ()
            fields.append(_Field(name, _type_name(shapes, inner), required, children))
    return tuple(fields)


def _type_name(shapes: Shapes, shape: Shape) -> str:
    if shape.values and len(listed := "|".join(map(str, shape.values))) <= _LONGEST_ENUM:
        return listed
    if shape.types == ("array",):
        item_types = shapes.of(shape.items).types
        return f"{item_types[0]}[]" if len(item_types) == 1 else "array"
    return "|".join(shape.types) or "any"


def _fitting(fields: tuple[_Field, ...], room: int) -> list[_Field]:
    shown = []
    for field in fields:
        is_needed = field.required or bool(field.fields)
        room -= 0 if is_needed else len(field.name) + len(field.kind) + 4
        if is_needed or room >= 0:
            shown.append(field)
    return shown


def _kind(field: _Field, room: int) -> str:
    """A type, or an object's fields as TypeScript writes them, with `string` left unsaid."""
    if not field.fields:
        return field.kind
    shown = _fitting(field.fields, room)
    parts = [
        inner.name
        + "?" * (not inner.required)
        + ("" if inner.kind == "string" else f": {_kind(inner, room // 2)}")
        for inner in shown
    ]
    return "{" + ", ".join(parts + ["…"] * (len(shown) < len(field.fields))) + "}"
