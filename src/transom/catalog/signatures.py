"""A tool's arguments in a line or two: enough for a simple call straight from a search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from transom.catalog.schemas import Shape, Shapes

_LONGEST_ENUM = 60
_MAX_OPTIONAL = 60
_MAX_FORMS = 3
_SHORTEST_MENTION = 4


class _Field(NamedTuple):
    name: str
    kind: str
    required: bool
    forms: tuple[tuple["_Field", ...], ...]
    """Its fields or those of its items, for each branch of a union. Empty where not opened."""


@dataclass(frozen=True, slots=True)
class Signature:
    """It keeps no schema alive, so one for each of thousands of operations is cheap."""

    arguments: tuple[_Field, ...]

    @classmethod
    def of(cls, shapes: Shapes) -> "Signature":
        return cls(_fields(shapes, shapes.root, depth=2))

    def brief(self, room: int, asked: Sequence[str] = ()) -> dict[str, str]:
        """Every required argument, and optional ones in about `room` characters.

        Those whose names hold one of the words `asked` get the room first.
        """
        asked = [word for word in asked if len(word) >= _SHORTEST_MENTION]
        shown = _fitting(self.arguments, room, asked)
        brief = {f.name: _kind(f, room, asked) + "?" * (not f.required) for f in shown}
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
            forms = _forms(shapes, inner, depth - 1) if opens else ()
            fields.append(_Field(name, _type_name(shapes, inner), required, forms))
    return tuple(fields)


def _forms(shapes: Shapes, shape: Shape, depth: int) -> tuple[tuple[_Field, ...], ...]:
    shape = shapes.of(shape.items) if shape.types == ("array",) else shape
    forms = shape.branches if shape.branches and not shape.properties else [shape]
    if len(forms) > _MAX_FORMS or not all(form.properties for form in forms):
        return ()
    return tuple(_fields(shapes, form, depth) for form in forms)


def _type_name(shapes: Shapes, shape: Shape) -> str:
    if shape.values and len(listed := "|".join(map(str, shape.values))) <= _LONGEST_ENUM:
        return listed
    if shape.types == ("array",):
        item_types = shapes.of(shape.items).types
        return f"{item_types[0]}[]" if len(item_types) == 1 else "array"
    return "|".join(shape.types) or "any"


def _fitting(fields: tuple[_Field, ...], room: int, asked: Sequence[str]) -> list[_Field]:
    optional = [field for field in fields if not (field.required or field.forms)]
    mentioned = [
        field for word in asked if room for field in optional if word in field.name.lower()
    ]
    fitting = set()
    for field in (*mentioned, *optional):
        if field.name not in fitting:
            if (room := room - len(field.name) - len(field.kind) - 4) < 0:
                break
            fitting.add(field.name)
    return [field for field in fields if field.required or field.forms or field.name in fitting]


def _kind(field: _Field, room: int, asked: Sequence[str]) -> str:
    """A type, or an object's fields as TypeScript writes them, with `string` left unsaid."""
    if not field.forms:
        return field.kind
    forms = [_form(form, room // len(field.forms), asked) for form in field.forms]
    return " | ".join(dict.fromkeys(form + "[]" * field.kind.endswith("[]") for form in forms))


def _form(fields: tuple[_Field, ...], room: int, asked: Sequence[str]) -> str:
    shown = _fitting(fields, room, asked)
    parts = [
        field.name
        + "?" * (not field.required)
        + ("" if field.kind == "string" else f": {_kind(field, room // 2, asked)}")
        for field in shown
    ]
    return "{" + ", ".join(parts + ["…"] * (len(shown) < len(fields))) + "}"
