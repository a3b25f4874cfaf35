"""Joins the schemas of a function's parameters into one that is plain to read."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from transom.model import Json, JsonObject
from transom.sources.python.docstrings import parse_docstring

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_PREFIX = "#/$defs/"
_HOLD_SCHEMAS = (
    *("items", "prefixItems", "contains", "additionalProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)
_HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs")
_TYPE_NAMES = {str: "string", int: "integer", bool: "boolean"}


class Definitions:
    """The `$defs` that several schemas share."""

    def __init__(self) -> None:
        self._schemas: dict[str, JsonObject] = {}

    def absorb(self, schema: JsonObject) -> JsonObject:
        """Takes over the `$defs` of `schema`, and returns the rest."""
        schema = rewrite(schema, _tidy)
        own = schema.pop("$defs", {})
        suffix = ""
        if any(self._schemas.get(name, part) != part for name, part in own.items()):
            suffix = f"_{len(self._schemas)}"

        def repoint(part: JsonObject) -> JsonObject:
            return part | {"$ref": part["$ref"] + suffix} if "$ref" in part else part

        for name, part in own.items():
            self._schemas[name + suffix] = rewrite(_untitled(part), repoint)
        rest: JsonObject = rewrite(schema, repoint)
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
    """Raises `ValueError` for a schema that is invalid, or that refers to another document."""
    import jsonschema_rs

    return jsonschema_rs.validator_for(schema, offline=True)


def rewrite(schema: Json, change: Callable[[JsonObject], JsonObject]) -> Json:
    """A copy with `change` applied to each schema within, from the inside out."""
    if isinstance(schema, list):
        return [rewrite(part, change) for part in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword in _HOLD_SCHEMAS:
            copy[keyword] = rewrite(value, change)
        elif keyword in _HOLD_NAMED_SCHEMAS:
            copy[keyword] = {name: rewrite(part, change) for name, part in value.items()}
    return change(copy)


def closed(schema: JsonObject) -> Json:
    """Refuses unknown fields, since a misspelt one would otherwise be dropped in silence."""
    return rewrite(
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


def _untitled(schema: JsonObject) -> JsonObject:
    return {keyword: value for keyword, value in schema.items() if keyword != "title"}
