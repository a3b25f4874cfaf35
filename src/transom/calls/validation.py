"""Compiles a tool's schema into validators that fetch nothing and cannot stall on a pattern."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from jsonschema_rs import Draft202012Validator, RegexOptions, Validator

from transom.model import Json, JsonObject, Tool
from transom.schema.patterns import for_engine, matcher
from transom.schema.subschemas import COMPOSITION, flatten, local_resolver, transform, walk
from transom.slicing import checkpoint

logger = logging.getLogger("transom")

_BACKTRACKING = "x-backtracking-pattern"
_LONGEST_BACKTRACKED = 4096
_JSON_IN_A_STRING: JsonObject = {"type": "string", "pattern": r"^\s*[{\[]"}
# The keywords that `ArgumentRepairer` follows, or writes its own error messages for.
_WALKED = frozenset(
    {"$ref", "$defs", *COMPOSITION, "type", "enum", "const", "required", "description"}
    | {"properties", "patternProperties", "additionalProperties", "items", "prefixItems"}
    | {"unevaluatedItems", "unevaluatedProperties"}
)

backtracked: ContextVar[dict[tuple[str, str], bool]] = ContextVar("backtracked")
"""One call's match results, by pattern and text. Diagnosis repeats each match at every level."""


class CompiledSchema:
    """Validates against a tool's whole schema, or against one of the schemas within it."""

    def __init__(self, tool: Tool) -> None:
        lenient = tool.input.lenient_schema
        self.schema: JsonObject = transform(tool.schema(), lambda part: _prepare(part, lenient))
        if lenient:
            _share_fields(self.schema)
        if tool.input.put_mode == "merge" and tool.input.has_body:
            _admit_clearing(self.schema)
        self._parts: dict[int, Validator] = {}
        self._own_keywords: dict[int, Validator | None] = {}
        try:
            whole = _compile(self.schema)
        except ValueError as error:
            if not lenient:
                raise
            reason = str(error).partition("\n")[0]
            logger.warning("%s: only argument names are checked: %s", tool.name, reason)
            self.schema = {
                "properties": {name: {} for name in self.schema["properties"]},
                "required": self.schema.get("required", []),
            }
            whole = _compile(self.schema)
        self.is_valid: Callable[[Json], bool] = whole.is_valid
        """Validates against the whole schema in linear time. If `may_backtrack`, use `accepts`."""
        self._parts[id(self.schema)] = whole
        self.may_backtrack = any(_BACKTRACKING in part for _, part in walk(self.schema))

    def accepts(self, part: Json, value: Json) -> bool:
        """Returns True if `value` fits `part`, a subschema of `self.schema`. Calls `checkpoint`."""
        if isinstance(part, bool):
            return part
        if id(part) not in self._parts:
            self._parts[id(part)] = self._compile_alone({"allOf": [part]})
        is_valid = self._parts[id(part)].is_valid(value)
        checkpoint()  # The validator would report an interruption as a failed match.
        return is_valid

    def own_error(self, part: JsonObject, value: Json) -> str | None:
        """Returns the first error, if any, from the bounds, patterns or conditions of `part`."""
        if id(part) not in self._own_keywords:
            own = {key: inner for key, inner in part.items() if key not in _WALKED}
            self._own_keywords[id(part)] = self._compile_alone(own) if own else None
        try:
            if validator := self._own_keywords[id(part)]:
                validator.validate(value)
        except ValueError as error:
            checkpoint()
            return str(error).partition("\n")[0] + "."
        return None

    def _compile_alone(self, schema: JsonObject) -> Validator:
        needs_definitions = any("$ref" in part for _, part in walk(schema))
        definitions = {"$defs": self.schema.get("$defs", {})} if needs_definitions else {}
        return _compile(schema | definitions)


def _compile(schema: JsonObject) -> Validator:
    return Draft202012Validator(
        schema,
        offline=True,
        validate_formats=False,
        pattern_options=RegexOptions(),
        keywords={_BACKTRACKING: _BacktrackingPattern},
        mask="it",
    )


def _prepare(schema: JsonObject, lenient: bool) -> JsonObject:
    """Adapts one schema in place, to suit the linear regex engine and reject repairable values."""
    for key in ("$schema", "$id", "examples"):
        schema.pop(key, None)
    _make_patterns_safe(schema)
    if lenient and "oneOf" in schema:
        # Documents write `oneOf` for branches that overlap, and their servers take such values.
        schema["allOf"] = [*schema.get("allOf", ()), {"anyOf": schema.pop("oneOf")}]
    if ("properties" in schema or "items" in schema) and "type" not in schema:
        # With no type, an object that was sent as a string would pass as a string.
        schema.setdefault("not", _JSON_IN_A_STRING)
    return schema


def _share_fields(root: JsonObject) -> None:
    """Lets each closed subschema of an object accept the fields that its other subschemas list.

    Generators write inheritance as an `allOf` whose parts have `additionalProperties: false`. Read
    strictly, each part refuses the others' fields, so that no call could pass.
    """
    resolve = local_resolver(root)
    for _, schema in walk(root):
        if not (schema.keys() & COMPOSITION or ("$ref" in schema and len(schema) > 1)):
            continue
        everything = list(flatten([schema], resolve, COMPOSITION))
        always = {id(part): part for part in flatten([schema], resolve)}
        for part in everything:
            if part.get("additionalProperties") is False:
                # A branch of a union gains nothing from the other branches.
                beside = everything if id(part) in always else always.values()
                names = [name for other in beside for name in other.get("properties", ())]
                own = part.setdefault("properties", {})
                own |= {name: True for name in names if name not in own}


def _admit_clearing(root: JsonObject) -> None:
    """Makes nested optional fields nullable, since `null` clears a field in a merged PUT."""
    for path, schema in list(walk(root)):
        required, fields = schema.get("required", ()), schema.get("properties", {})
        for name, inner in fields.items() if path else ():
            if inner and inner is not True and name not in required:
                fields[name] = {"anyOf": [inner, {"type": "null"}]}


def _make_patterns_safe(schema: JsonObject) -> None:
    """Adapts a schema's regexes in place for the validator, which matches in linear time.

    A `pattern` with look-around or back-references is left to `_BacktrackingPattern`. One that
    does not compile at all is dropped, so that it does not block every call.
    """
    if "pattern" in schema and not matcher(schema["pattern"]):
        pattern = schema.pop("pattern")
        if matcher(pattern, linear=False):
            schema[_BACKTRACKING] = pattern
    if not all(matcher(pattern) for pattern in schema.get("patternProperties", ())):
        schema["patternProperties"] = {"": True}
    if "pattern" in schema:
        schema["pattern"] = for_engine(schema["pattern"])
    if patterned := schema.get("patternProperties"):
        schema["patternProperties"] = {for_engine(key): patterned[key] for key in patterned}


class _BacktrackingPattern:
    """The validator keyword for a pattern with look-around or back-references.

    Such a pattern can take more than linear time, so the length of the text is capped.
    """

    def __init__(self, parent_schema: JsonObject, value: str, schema_path: Any) -> None:
        self._pattern = value
        self._matcher = matcher(value, linear=False)

    def validate(self, instance: Json) -> None:
        if not isinstance(instance, str):
            return
        if len(instance) > _LONGEST_BACKTRACKED:
            raise ValueError(f"it is longer than {_LONGEST_BACKTRACKED} characters")
        checkpoint()
        known, key = backtracked.get(), (self._pattern, instance)
        if key not in known:
            known[key] = not self._matcher or self._matcher.is_valid(instance)
        if not known[key]:
            raise ValueError(f'it does not match "{self._pattern}"')
