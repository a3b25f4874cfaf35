"""A tool's schema, compiled: offline, with patterns that cannot stall the server."""

import logging
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from jsonschema_rs import (
    Draft202012Validator,
    FancyRegexOptions,
    RegexOptions,
    ValidationError,
    Validator,
)

from transom.model import Json, JsonObject, Tool
from transom.sources.fields import parts_of
from transom.sources.keywords import COMPOSITION, LISTED_SCHEMAS, NAMED_SCHEMAS, ONE_SCHEMA

logger = logging.getLogger("transom")

_BACKTRACKING = "x-backtracking-pattern"
_LONGEST_BACKTRACKED = 4096
_NAMED = NAMED_SCHEMAS | {"$defs"}
_SPELLS_JSON: JsonObject = {"type": "string", "pattern": r"^\s*[{\[]"}


class Validation:
    def __init__(self, tool: Tool) -> None:
        is_operation = tool.kind == "operation"
        self.schema: JsonObject = _prepared(tool.schema(), is_operation)
        if is_operation:
            _share_fields(self.schema, self.schema.get("$defs", {}))
        self._parts: dict[int, Validator] = {}
        try:
            whole = compile_schema(self.schema)
        except ValueError as error:
            if not is_operation:
                raise
            reason = str(error).partition("\n")[0]
            logger.warning("%s: only argument names are checked: %s", tool.name, reason)
            self.schema = {
                "properties": {name: {} for name in self.schema["properties"]},
                "required": self.schema.get("required", []),
            }
            whole = compile_schema(self.schema)
        self.is_valid: Callable[[Json], bool] = whole.is_valid
        self._parts[id(self.schema)] = whole

    def accepts(self, part: Json, value: Json) -> bool:
        """Whether `value` satisfies one of the schemas inside `self.schema`."""
        if isinstance(part, bool):
            return part
        if id(part) not in self._parts:
            alone = {"allOf": [part]}
            if "$ref" in repr(part):
                alone["$defs"] = self.schema.get("$defs", {})
            self._parts[id(part)] = compile_schema(alone)
        return self._parts[id(part)].is_valid(value)


def compile_schema(schema: JsonObject) -> Validator:
    return Draft202012Validator(
        schema,
        offline=True,
        validate_formats=False,
        pattern_options=RegexOptions(),
        keywords={_BACKTRACKING: _BacktrackingPattern},
        mask="it",
    )


def _prepared(schema: Json, is_operation: bool) -> Json:
    """A copy that the linear regex engine compiles, and that fails wherever repair could help."""
    if not isinstance(schema, dict):
        return schema
    copy = {
        key: _each_schema(key, value, is_operation)
        for key, value in schema.items()
        if key not in ("$schema", "$id", "examples")
    }
    _tame_patterns(copy)
    if is_operation and "oneOf" in copy:
        # Documents write `oneOf` for branches that overlap, and their servers take such values.
        copy["allOf"] = [*copy.get("allOf", ()), {"anyOf": copy.pop("oneOf")}]
    if ("properties" in copy or "items" in copy) and "type" not in copy:
        # With no type, an object that was sent as a string would pass as a string.
        copy.setdefault("not", _SPELLS_JSON)
    return copy


def _each_schema(keyword: str, value: Json, is_operation: bool) -> Json:
    if keyword in ONE_SCHEMA:
        return _prepared(value, is_operation)
    if keyword in LISTED_SCHEMAS:
        return [_prepared(inner, is_operation) for inner in value]
    if keyword in _NAMED:
        return {name: _prepared(inner, is_operation) for name, inner in value.items()}
    return value


def _share_fields(schema: Json, definitions: JsonObject) -> None:
    """Lets a closed part of an object admit the fields that the object's other parts list.

    Generators write inheritance as an `allOf` whose parts have `additionalProperties: false`.
    By the letter each refuses the other's fields, so that no call could pass.
    """
    if not isinstance(schema, dict):
        return
    if schema.keys() & COMPOSITION or ("$ref" in schema and len(schema) > 1):
        everything = list(parts_of(schema, definitions))
        always = {id(part): part for part in parts_of(schema, definitions, ("allOf",))}
        for part in everything:
            if part.get("additionalProperties") is False:
                # A branch of a union gains nothing from the other branches.
                beside = everything if id(part) in always else always.values()
                names = [name for other in beside for name in other.get("properties", ())]
                own = part.setdefault("properties", {})
                own |= {name: True for name in names if name not in own}
    for inner in _inner_schemas(schema):
        _share_fields(inner, definitions)


def _inner_schemas(schema: JsonObject) -> list[Json]:
    return [
        *(schema[key] for key in schema.keys() & ONE_SCHEMA),
        *(inner for key in schema.keys() & LISTED_SCHEMAS for inner in schema[key]),
        *(inner for key in schema.keys() & _NAMED for inner in schema[key].values()),
    ]


def _tame_patterns(schema: JsonObject) -> None:
    """A pattern that no engine reads is dropped: it must not block every call."""
    if "pattern" in schema and not _matcher(schema["pattern"], linear=True):
        pattern = schema.pop("pattern")
        if _matcher(pattern, linear=False):
            schema[_BACKTRACKING] = pattern
    if not all(_matcher(pattern, linear=True) for pattern in schema.get("patternProperties", ())):
        schema["patternProperties"] = {"": True}


@lru_cache(maxsize=1024)
def _matcher(pattern: str, linear: bool) -> Validator | None:
    options = RegexOptions() if linear else FancyRegexOptions(backtrack_limit=100_000)
    try:
        return Draft202012Validator({"pattern": pattern}, pattern_options=options)
    except ValidationError:
        return None


def matches(pattern: str, text: str) -> bool:
    matcher = _matcher(pattern, linear=True)
    return matcher is not None and matcher.is_valid(text)


class _BacktrackingPattern:
    """Look-around and back-references can take more than linear time, so the text is capped."""

    def __init__(self, parent_schema: JsonObject, value: str, schema_path: Any) -> None:
        self._pattern = value
        self._matcher = _matcher(value, linear=False)

    def validate(self, instance: Json) -> None:
        if not isinstance(instance, str):
            return
        if len(instance) > _LONGEST_BACKTRACKED:
            raise ValueError(f"it is longer than {_LONGEST_BACKTRACKED} characters")
        if self._matcher and not self._matcher.is_valid(instance):
            raise ValueError(f'it does not match "{self._pattern}"')
