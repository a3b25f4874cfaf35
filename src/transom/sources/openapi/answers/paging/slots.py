"""The parameters through which an operation is told which page to give."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from transom.config import Pagination
from transom.model import Json, JsonObject, at_pointer
from transom.sources.openapi.answers.paging.names import PARAMETERS, Role, plain
from transom.sources.openapi.operation import Operation

_FROM_ZERO = re.compile(r"\b(zero|0)[ -](based|indexed)|start\w* (at|from|with) (0|zero)\b", re.I)
_COUNTS_ITEMS = re.compile("offset|skip|start|from")


class Slot(NamedTuple):
    name: str
    place: str
    """A parameter's place, or `field` for one field of an argument, such as the body."""
    argument: str
    first: int | None = None
    """Where counting starts, if the document says."""
    is_text: bool = False
    counts: bool = True
    """If not, it is given only what an answer announces."""

    def given(self, arguments: JsonObject) -> Json:
        value = arguments.get(self.argument)
        if self.place == "field":
            return value.get(self.name) if isinstance(value, dict) else None
        return value


Slots = dict[Role, Slot]


def slots_of(operation: Operation, schema: JsonObject, setting: Pagination | None) -> Slots:
    """`schema` is that of the tool's arguments."""
    candidates = list(_candidates(operation, schema, setting))
    by_name = {_known_as(slot): slot for slot in reversed(candidates)}
    # `start` is more often a time.
    if (start := by_name.get("start")) and start.first is None:
        by_name["start"] = start._replace(counts=False)
        if start.is_text:
            del by_name["start"]
    # As on Airtable, an `offset` that the answer gives as text is the next page's token.
    if (offset := by_name.get("offset")) and offset.is_text and _answers_with(operation, offset):
        by_name["offset"] = offset._replace(counts=False)
    slots = {
        role: by_name[name]
        for role, names in PARAMETERS.items()
        for name in reversed(names)
        if name in by_name
    }
    if setting is None or (name := setting.parameter) is None:
        return slots
    named = (slot for slot in candidates if name in (slot.name, slot.argument))
    chosen = next(named, Slot(name, "query", name))
    size = slots.get(Role.SIZE, Slot("", "query", ""))
    return {Role.CURSOR if setting.next else _role_of(chosen): chosen, Role.SIZE: size}


def _candidates(
    operation: Operation, schema: JsonObject, setting: Pagination | None
) -> Iterator[Slot]:
    objects = ["body"]
    for p in operation.parameters:
        if p.place == "query" and "properties" in p.schema():  # As Spring's `pageable`.
            objects.append(p.argument)
        elif p.place == "query" or (setting and p.name == setting.parameter):
            yield _slot(p.name, p.place, p.argument, p.schema(), p.description)
    for argument in objects:
        for name, field in _fields(schema.get("properties", {}).get(argument), schema).items():
            yield _slot(name, "field", argument, field, "")


def _answers_with(operation: Operation, slot: Slot) -> bool:
    field = operation.answer_schema().get("properties", {}).get(slot.name)
    return isinstance(field, dict) and field.get("type") == "string"


def _known_as(slot: Slot) -> str:
    """JSON:API's `page[number]` may be declared as the field `number` of an object `page`."""
    return plain(slot.argument + slot.name if slot.argument == "page" != slot.name else slot.name)


def _role_of(slot: Slot) -> Role:
    name = plain(slot.name)
    for role, names in PARAMETERS.items():
        if name in names and role is not Role.SIZE:
            return role
    if slot.is_text:
        return Role.CURSOR
    return Role.OFFSET if _COUNTS_ITEMS.search(name) else Role.PAGE


def _slot(name: str, place: str, argument: str, schema: Json, description: str) -> Slot:
    schema = schema if isinstance(schema, dict) else {}
    stated = (whole_number(schema.get(key)) for key in ("default", "minimum"))
    first = next((number for number in stated if number in (0, 1)), None)
    if first is None and _FROM_ZERO.search(f"{description} {schema.get('description', '')}"):
        first = 0
    return Slot(name, place, argument, first, schema.get("type") == "string")


def whole_number(value: Json) -> int | None:
    """A count, which an API may also write as text."""
    if isinstance(value, str) and value.isascii() and value.isdecimal() and len(value) < 19:
        return int(value)
    return value if type(value) is int and 0 <= value < 10**18 else None


def _fields(schema: Json, root: JsonObject, depth: int = 4) -> JsonObject:
    if not isinstance(schema, dict) or not depth:
        return {}
    parts = [part for key in ("allOf", "anyOf") for part in schema.get(key, ())]
    if "$ref" in schema:
        with suppress(LookupError):
            parts.append(at_pointer(root, unquote(schema["$ref"])))
    fields: JsonObject = {}
    for part in parts:
        fields |= _fields(part, root, depth - 1)
    return fields | dict(schema.get("properties", {}))
