"""From a type hint to a JSON Schema, and from JSON to a value of that type."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, is_dataclass
from datetime import datetime, time
from pathlib import PurePath
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec

from transom.functions.schemas import SharedSchemas, closed
from transom.model import Json, JsonObject, join_pointer
from transom.schema.subschemas import transform

_PYDANTIC_PACKAGES = ("pydantic", "pydantic_core", "annotated_types")
_TIME_FORMATS = {datetime: "date-time", time: "time"}


class Mismatch(Exception):
    """A value does not fit its hint. Each of `args` is a JSON pointer and what is wrong there."""


@dataclass(frozen=True, slots=True)
class Converter:
    """The schema of a type hint, and the function that makes its value from JSON."""

    schema: JsonObject
    convert: Callable[[Json], Any]
    """Converts JSON to the hinted type, or raises `Mismatch`."""


def converter_for(hint: Any, definitions: SharedSchemas) -> Converter:
    """Returns the `Converter` for `hint`. Raises `TypeError` if the type has no form in JSON."""
    if any(is_pydantic(part) for part in walk_hint(hint)):
        return _pydantic_converter(hint, definitions)
    try:
        return _msgspec_converter(hint, definitions)
    except TypeError:
        # msgspec refuses a union whose members look alike in JSON, such as two dataclasses.
        if len(members := union_members(hint)) == 1:
            raise
        return _union_converter(
            [converter_for(member, definitions) for member in members], definitions
        )


def unannotated(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) is Annotated else hint


def union_members(hint: Any) -> tuple[Any, ...]:
    """The members of a union, or the hint alone."""
    hint = unannotated(hint)
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def metadata_of(hint: Any) -> list[Any]:
    """Returns the `Annotated` metadata of a hint, and that of `X` in `X | None`."""
    members = [member for member in union_members(hint) if member is not NoneType]
    holders = [hint, *members] if len(members) == 1 else [hint]
    return [item for holder in holders for item in getattr(holder, "__metadata__", ())]


def description_in(hint: Any) -> JsonObject:
    """The `description` keyword, from the text or `Doc` in `Annotated[int, "In cents."]`."""
    texts = [getattr(item, "documentation", item) for item in metadata_of(hint)]
    return next(({"description": text} for text in texts if isinstance(text, str)), {})


def without_none(hint: Any) -> Any:
    members = union_members(hint)
    if NoneType not in members or len(members) == 1:
        return hint
    rest: Any = Union[tuple(member for member in members if member is not NoneType)]  # noqa: UP007
    return rest if hint is unannotated(hint) else Annotated[(rest, *hint.__metadata__)]


def walk_hint(hint: Any, seen: set[type] | None = None) -> Iterator[Any]:
    """Every type and annotation within a hint, down through the fields of records."""
    seen = set() if seen is None else seen
    head = get_origin(hint) or hint
    yield head
    inner = () if head is Literal else get_args(hint)
    if _is_record(head) and head not in seen:
        seen.add(head)
        inner += tuple(get_type_hints(head, include_extras=True).values())
    elif type(head).__name__ == "TypeAliasType" and head not in seen:
        seen.add(head)
        inner += (head.__value__,)
    for part in inner:
        yield from walk_hint(part, seen)


def is_pydantic(part: Any) -> bool:
    kind = part if isinstance(part, type) else type(part)
    return "pydantic" in sys.modules and (
        any(base.__module__.partition(".")[0] in _PYDANTIC_PACKAGES for base in kind.__mro__)
        or hasattr(kind, "__get_pydantic_core_schema__")
        or hasattr(kind, "__pydantic_fields__")
    )


def _is_record(kind: Any) -> bool:
    if not isinstance(kind, type):
        return False
    return is_dataclass(kind) or issubclass(kind, msgspec.Struct | dict | tuple)


def _msgspec_converter(hint: Any, definitions: SharedSchemas) -> Converter:
    def convert(value: Json) -> Any:
        try:
            # Not strict, since JSON Schema counts 1.0 as an integer.
            return msgspec.convert(value, hint, strict=False, dec_hook=_build_custom)
        except msgspec.ValidationError as error:
            detail, _, place = str(error).partition(" - at `$")
            steps = place.rstrip("`").replace("[", ".").replace("]", "").split(".")
            raise Mismatch((join_pointer(filter(None, steps)), detail)) from None

    schema = _with_time_format(msgspec.json.schema(hint, schema_hook=_describe_custom), hint)
    for record in filter(_is_record, walk_hint(hint)):
        fields = schema.get("$defs", {}).get(record.__name__, {}).get("properties", {})
        for name, field_hint in _field_hints(record).items():
            if name in fields:
                field = _with_time_format(fields[name], field_hint)
                fields[name] = field | description_in(field_hint)
    return Converter(definitions.add_definitions(closed(schema)), convert)


def _field_hints(record: type) -> dict[str, Any]:
    """Returns the type hints of a record's fields, by each field's name in JSON."""
    if issubclass(record, msgspec.Struct):
        return {field.encode_name: field.type for field in msgspec.structs.fields(record)}
    return {
        name: get_args(hint)[0] if get_origin(hint) in (Required, NotRequired) else hint
        for name, hint in get_type_hints(record, include_extras=True).items()
    }


def _with_time_format(schema: JsonObject, hint: Any) -> JsonObject:
    """Adds `format` to the strings in the schema of a `datetime` or `time` hint.

    Without it, msgspec describes a time that needs no zone as any text, which tells a model
    nothing.
    """
    own_parts = list(walk_hint(hint, set(filter(_is_record, walk_hint(hint)))))
    formats = [name for kind, name in _TIME_FORMATS.items() if kind in own_parts]
    if len(formats) != 1 or str in own_parts:
        return schema

    def add_format(part: JsonObject) -> JsonObject:
        return {"format": formats[0]} | part if part.get("type") == "string" else part

    records = {key: schema[key] for key in schema.keys() & {"$defs"}}
    formatted: JsonObject = transform(schema, add_format) | records
    return formatted


def _describe_custom(kind: type) -> JsonObject:
    if kind is object:
        return {"type": ["object", "array", "string", "number", "boolean", "null"]}
    if isinstance(kind, type) and issubclass(kind, PurePath):
        return {"type": "string"}
    raise TypeError(f"{getattr(kind, '__name__', kind)} has no form in JSON")


def _build_custom(kind: type, value: Json) -> Any:
    return value if kind is object else kind(value)


def _pydantic_converter(hint: Any, definitions: SharedSchemas) -> Converter:
    import pydantic

    try:
        adapter = pydantic.TypeAdapter(hint)
        schema = adapter.json_schema()
    except pydantic.PydanticUserError as error:
        raise TypeError(error.message.partition("\n")[0].partition(". ")[0]) from None

    def convert(value: Json) -> Any:
        try:
            # As JSON, so that a strict model still takes a date written as text.
            return adapter.validate_json(msgspec.json.encode(value))
        except pydantic.ValidationError as error:
            faults = [(join_pointer(fault["loc"]), fault["msg"]) for fault in error.errors()]
            raise Mismatch(*faults) from None

    return Converter(definitions.add_definitions(schema), convert)


def _union_converter(converters: list[Converter], definitions: SharedSchemas) -> Converter:
    """Returns a converter that uses the first member of a union whose schema fits the value.

    Just trying each conversion could pick the wrong member, and drop the extra fields.
    """
    choices = [(definitions.validator(converter.schema), converter) for converter in converters]

    def convert(value: Json) -> Any:
        faults: list[tuple[str, str]] = []
        for validator, converter in choices:
            try:
                if validator.is_valid(value):
                    return converter.convert(value)
            except Mismatch as mismatch:
                faults += mismatch.args
        raise Mismatch(*faults or [("", "it fits none of the allowed types")])

    return Converter({"anyOf": [converter.schema for converter in converters]}, convert)
