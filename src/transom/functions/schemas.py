"""The input schema of a function: its shared `$defs`, and its arguments that are also headers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from transom.functions.docstrings import parse_docstring
from transom.model import Json, JsonObject
from transom.naming import HEADER_NAME
from transom.problems import SetupError
from transom.schema.shapes import HEADER
from transom.schema.subschemas import transform, walk

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_PREFIX = "#/$defs/"
_TYPE_NAMES = {str: "string", int: "integer", bool: "boolean"}


@dataclass(frozen=True, slots=True)
class Header:
    """`Annotated[str, Header("Region")]` has clients send the value as `Mcp-Param-Region` too."""

    name: str


class SharedSchemas:
    """The `$defs` that several schemas share."""

    def __init__(self) -> None:
        self._schemas: dict[str, JsonObject] = {}

    def add_definitions(self, schema: JsonObject) -> JsonObject:
        """Moves the `$defs` of `schema` here, and returns the rest of it."""
        schema = transform(schema, _tidy)
        own = schema.pop("$defs", {})
        suffix = ""
        if any(self._schemas.get(name, part) != part for name, part in own.items()):
            suffix = f"_{len(self._schemas)}"

        def repoint(part: JsonObject) -> JsonObject:
            return part | {"$ref": part["$ref"] + suffix} if "$ref" in part else part

        for name, part in own.items():
            self._schemas[name + suffix] = transform(part, repoint)
            self._schemas[name + suffix].pop("title", None)
        rest: JsonObject = transform(schema, repoint)
        return rest

    def resolve(self, schema: JsonObject) -> JsonObject:
        """`schema` with a `$ref` at its top replaced by what it names."""
        rest = dict(schema)
        if "$ref" not in rest:
            return rest
        return self._schemas[rest.pop("$ref").removeprefix(_PREFIX)] | rest

    def attach(self, schema: JsonObject) -> JsonObject:
        return schema | {"$defs": dict(self._schemas)} if self._schemas else schema

    def validator(self, schema: JsonObject) -> "Validator":
        return offline_validator(self.attach(schema))


def offline_validator(schema: JsonObject) -> "Validator":
    """Returns a validator for `schema` that fetches nothing.

    Raises `ValueError` for a schema that is invalid, or that refers to another document.
    """
    import jsonschema_rs

    return jsonschema_rs.validator_for(schema, offline=True)


def closed(schema: JsonObject) -> Json:
    """Returns `schema` with unknown fields forbidden, so that a typo is not silently dropped."""
    return transform(
        schema,
        lambda part: part | {"additionalProperties": False} if "properties" in part else part,
    )


def _tidy(schema: JsonObject) -> JsonObject:
    schema.pop("discriminator", None)
    kinds = {_TYPE_NAMES.get(type(choice)) for choice in schema.get("enum", ())}
    if len(kinds) == 1 and None not in kinds:
        schema.setdefault("type", kinds.pop())
    if fields := schema.get("properties"):
        docstring = parse_docstring(schema.pop("description", None))
        if docstring.description:
            schema["description"] = docstring.description
        for name, field in fields.items():
            if name in docstring.arguments:
                field.setdefault("description", docstring.arguments[name])
            # pydantic titles each field with its own name, which tells a model nothing.
            if field.get("title") == name.replace("_", " ").title():
                del field["title"]
    return schema


def check_mirrored(schema: JsonObject) -> None:
    """Checks each use of `Header`. Clients silently drop a tool that breaks one of these rules."""
    marked = list(_marked_properties(schema))
    names = [str(field[HEADER]).lower() for field in marked]
    for field in marked:
        name = field[HEADER]
        if not isinstance(name, str) or not HEADER_NAME.fullmatch(name):
            raise SetupError(f"the header name {name!r} may hold only letters, digits and hyphens.")
        if field.get("type") not in ("string", "integer", "boolean"):
            raise SetupError(f"the header {name} must be on a string, an integer or a boolean.")
        if names.count(name.lower()) > 1:
            raise SetupError(f"the header {name} is on two arguments. Rename one.")
    for _, part in walk(schema):
        if HEADER in part and part not in marked:
            raise SetupError(f"move the header {part[HEADER]} to one of the schema's properties.")


def _marked_properties(schema: JsonObject) -> Iterator[JsonObject]:
    for field in schema.get("properties", {}).values():
        if isinstance(field, dict):
            if HEADER in field:
                yield field
            yield from _marked_properties(field)
