"""Converts a document's schemas, of any version, to valid JSON Schema 2020-12.

An invalid part of a schema is left out, with a warning. Each schema is converted when it is first
needed, and is shared by all of the document's tools.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from transom.model import Json, JsonObject
from transom.naming import suffixed
from transom.openapi.document import (
    UNRESOLVED,
    Document,
    DocumentError,
    as_list,
    as_object,
    as_text,
    is_reference,
    is_true,
)
from transom.openapi.prose import without_html
from transom.schema.subschemas import COMPOSITION, NOT_APPLIED, SUBSCHEMA_KEYWORDS

_SAME_VALUE = (*COMPOSITION, "not", "if", "then", "else")
_MAX_CHECKS = 20_000
"""The most schemas that one value may have to be checked against."""
_MAX_CHAIN = 64
_MAX_WARNINGS = 5
_NONE: frozenset[str] = frozenset()
# The keys that are kept beside a `$ref` before OpenAPI 3.1, where all siblings should be ignored.
# These keys refuse no value, and authors count on them.
_BESIDE_AN_OLD_REFERENCE = frozenset(
    {"$ref", UNRESOLVED, "description", "readOnly", "nullable", "x-nullable"}
)
_ANNOTATIONS = frozenset({"title", "description", "default", "deprecated", "readOnly", "writeOnly"})

_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int, float),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
_NUMERIC = frozenset({"integer", "number"})
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?")
_LOWER_CASE_WORD = re.compile(r" [a-z]")
_REGEX_LITERAL = re.compile(r"/\^.*/[a-z]*|/.*\$/[a-z]*", re.DOTALL)


def _is_number(value: Json) -> bool:
    return type(value) in (int, float) and abs(value) < 1e308


def _is_count(value: Json) -> bool:
    return _is_number(value) and 0 <= value < 2**63 and value == int(value)


def _is_text(value: Json) -> bool:
    return isinstance(value, str)


_PLAIN_KEYWORDS: dict[str, Callable[[Json], bool]] = {
    **dict.fromkeys(("title", "format", "contentEncoding", "contentMediaType"), _is_text),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _is_number),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), _is_count),
    **dict.fromkeys(("minProperties", "maxProperties", "minContains", "maxContains"), _is_count),
    **dict.fromkeys(("uniqueItems", "deprecated"), lambda value: value is True),
    **dict.fromkeys(("readOnly", "writeOnly"), lambda value: value is True),
    **dict.fromkeys(("const", "default"), lambda value: True),
    "multipleOf": lambda value: _is_number(value) and value > 0,
    # `/^a+$/i` is a regex literal, as in JavaScript. As a pattern, it would refuse every value.
    "pattern": lambda value: _is_text(value) and not _REGEX_LITERAL.fullmatch(value),
    "dependentRequired": lambda value: (
        isinstance(value, dict) and all(names == _names(names) for names in value.values())
    ),
}


@dataclass(slots=True)
class SchemaUsage:
    """The definitions that some converted schemas refer to, and the warnings that they gave."""

    names: dict[str, None] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class SchemaConverter:
    """Converts one document's schemas, and keeps the named ones for the tools' `$defs`."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._sources: dict[str, tuple[Json, frozenset[str]]] = {}
        self._converted: dict[str, tuple[Json, SchemaUsage]] = {}
        self._warnings_by_name: dict[str, list[str]] = {}
        self._checks: dict[int, int] = {}

    def convert(
        self, schema: Json, usage: SchemaUsage, read_only: frozenset[str] = _NONE
    ) -> JsonObject:
        """Converts `schema`, and records its references and warnings in `usage`.

        `read_only` names the fields that another part of the same object marks `readOnly`.
        """
        if not isinstance(schema, dict):
            return {"not": {}} if schema is False else {}
        if is_reference(schema) and not self._document.has_modern_schemas:
            schema = {key: schema[key] for key in schema if key in _BESIDE_AN_OLD_REFERENCE}
        if not schema.keys().isdisjoint(("required", *COMPOSITION)):
            read_only |= self._read_only(schema)
        converted = _plain_keywords(schema, usage.warnings)
        converted |= self._inner(schema, usage, read_only)
        if is_reference(schema):
            converted |= self._reference(schema, usage, read_only)
        if "type" in converted and not schema.keys().isdisjoint(("$ref", *COMPOSITION)):
            parts = self._document.flatten(schema, COMPOSITION)
            converted["type"] = _widened_type(converted["type"], parts)
        if "discriminator" in schema and converted.get("additionalProperties") is False:
            del converted["additionalProperties"]  # Its subtypes bring fields of their own.
        if read_only and "required" in converted:
            converted["required"] = [n for n in converted["required"] if n not in read_only]
        notes = ["Read-only." * ("readOnly" in converted), _discriminator_note(schema)]
        if any(notes):
            converted["description"] = " ".join(
                filter(None, [converted.get("description"), *notes])
            )
        return _or_null(converted) if _is_nullable(schema) else converted

    def definitions(self, usage: SchemaUsage) -> JsonObject:
        """Returns the `$defs` that `usage` refers to, directly or through other definitions."""
        found: JsonObject = {}
        queue = list(usage.names)
        for name in queue:
            if name not in found:
                found[name], inner = self._definition(name)
                queue += inner.names
        return found

    def resolve(self, converted: JsonObject) -> Json:
        """What the `$ref` of a converted schema names."""
        return self._definition(converted["$ref"].removeprefix("#/$defs/"))[0]

    def warnings(self, usage: SchemaUsage) -> list[str]:
        """Returns the first few warnings of `usage` and of the definitions that it leads to.

        Every tool asks at start-up, so each definition is visited once, however many tools share
        it.
        """
        users = defaultdict(list)
        pending: list[tuple[str, str]] = []
        queue = list(usage.names)
        for name in queue:
            if name not in self._warnings_by_name:
                self._warnings_by_name[name] = []
                inner = self._definition(name)[1]
                pending += [(name, error) for error in inner.warnings]
                for used in inner.names:
                    users[used].append(name)
                    pending += [(name, error) for error in self._warnings_by_name.get(used, ())]
                    queue.append(used)
        for name, error in pending:
            if (
                len(self._warnings_by_name[name]) < _MAX_WARNINGS
                and error not in self._warnings_by_name[name]
            ):
                self._warnings_by_name[name].append(error)
                pending += [(user, error) for user in users[name]]
        reached = [error for name in usage.names for error in self._warnings_by_name[name]]
        return list(dict.fromkeys(usage.warnings + reached))[:_MAX_WARNINGS]

    def standalone(self, schema: Json) -> JsonObject:
        """Converts `schema` to one that has its own `$defs`, and no `$ref` at its root."""
        usage = SchemaUsage()
        converted = self.convert(self._document.try_follow(schema), usage)
        definitions = self.definitions(usage)
        return converted | {"$defs": definitions} if definitions else converted

    def _definition(self, name: str) -> tuple[Json, SchemaUsage]:
        if name not in self._converted:
            source, read_only = self._sources[name]
            usage = SchemaUsage()
            self._converted[name] = self.convert(source, usage, read_only), usage
        return self._converted[name]

    def _inner(
        self, schema: JsonObject, usage: SchemaUsage, read_only: frozenset[str]
    ) -> JsonObject:
        inner: JsonObject = {}
        for key, value in schema.items():
            if key == "items" and isinstance(value, list):
                key = "prefixItems"
            holds = None if key in NOT_APPLIED else SUBSCHEMA_KEYWORDS.get(key)
            if holds == "map" and isinstance(value, dict):
                inner[key] = {name: self._child(item, usage) for name, item in value.items()}
            elif holds == "one" and isinstance(value, dict | bool):
                warnings = len(usage.warnings)
                inner[key] = self._child(value, usage)
                if key == "not" and (len(usage.warnings) > warnings or not inner[key]):
                    del inner[key]  # Loosening what is forbidden would forbid everything.
            elif holds == "list" and value:
                shared = read_only if key in COMPOSITION else _NONE
                inner[key] = [self._branch(key, item, usage, shared) for item in as_list(value)]
        return inner

    def _child(self, schema: Json, usage: SchemaUsage) -> Json:
        return schema if isinstance(schema, bool) else self.convert(schema, usage)

    def _branch(
        self, key: str, schema: Json, usage: SchemaUsage, read_only: frozenset[str]
    ) -> Json:
        # Generators write 3.0's missing null type as a branch that is only `nullable`.
        if key in ("anyOf", "oneOf") and as_object(schema).keys() - _ANNOTATIONS == {"nullable"}:
            return {"type": "null"} if _is_nullable(schema) else {}
        return self.convert(schema, usage, read_only)

    def _reference(
        self, holder: JsonObject, usage: SchemaUsage, read_only: frozenset[str]
    ) -> JsonObject:
        ref = holder["$ref"]
        try:
            self._document.follow(holder)
            target = self._document.target(holder)
            if self._count_checks(target, 0) > _MAX_CHECKS:
                raise DocumentError(f"{ref} combines too many schemas to be checked")
        except DocumentError as error:
            usage.warnings.append(str(error))
            return {}
        if read_only:
            parts = self._document.flatten(target, COMPOSITION)
            required = {str(name) for part in parts for name in as_list(part.get("required"))}
            read_only = (read_only & required) - self._read_only(target)
        name = ref.removeprefix(f"#{self._document.schemas_pointer}/")
        if read_only or not re.fullmatch(r"[A-Za-z0-9._-]+", name):
            stem = re.sub(r"[^A-Za-z0-9._-]+", "_", name.rpartition("/")[2])
            name = suffixed(stem, f"{ref} {sorted(read_only)}")
        self._sources[name] = target, read_only
        usage.names[name] = None
        return {"$ref": f"#/$defs/{name}"}

    def _read_only(self, schema: Json) -> frozenset[str]:
        parts = self._document.flatten
        return frozenset(
            name
            for part in parts(schema)
            for name, inner in as_object(part.get("properties")).items()
            if isinstance(inner, dict)
            and not inner.keys().isdisjoint(("readOnly", "$ref", "allOf"))
            and any(is_true(piece.get("readOnly")) for piece in parts(inner))
        )

    def _count_checks(self, schema: Json, depth: int) -> int:
        """Counts the schemas that one value is checked against under `schema`.

        With references, the count can grow exponentially with the document's size.
        """
        if not isinstance(schema, dict):
            return 1
        if depth > _MAX_CHAIN:
            return _MAX_CHECKS
        if id(schema) not in self._checks:
            self._checks[id(schema)] = 1  # A schema that includes itself gets this count.
            inner = [item for key in _SAME_VALUE for item in as_list(schema.get(key))]
            if is_reference(schema) and self._document.try_follow(schema):
                inner.append(self._document.target(schema))
            self._checks[id(schema)] += sum(self._count_checks(item, depth + 1) for item in inner)
        return self._checks[id(schema)]


def _plain_keywords(schema: JsonObject, warnings: list[str]) -> JsonObject:
    """The keywords of `schema` that hold no other schema."""
    plain = (
        (key, _unquoted(key, value)) for key, value in schema.items() if key in _PLAIN_KEYWORDS
    )
    kept = {key: value for key, value in plain if _PLAIN_KEYWORDS[key](value)}
    if "type" in schema and (types := _types(schema["type"], warnings)):
        kept["type"] = types if len(types) > 1 else types[0]
    # Kubernetes calls such a field a string, though `80` and `"80"` mean different things there.
    if kept.get("format") == "int-or-string" and "string" in as_list(kept.get("type")):
        kept["type"] = list(dict.fromkeys(["integer", *as_list(kept["type"])]))
    # Generators for Protocol Buffers put a field's comment in `title`. Others put its name there.
    comment = kept["title"] if _LOWER_CASE_WORD.search(kept.get("title", "")) else ""
    if description := without_html(as_text(schema.get("description")) or comment):
        kept["description"] = description
    if "required" in schema and (required := _names(schema["required"])):
        kept["required"] = required
    if "enum" in schema and (values := _choices(schema["enum"], kept, warnings)):
        kept["enum"] = values
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if schema.get(exclusive) is True and bound in kept:
            kept[exclusive] = kept.pop(bound)
    return kept


def _is_nullable(schema: JsonObject) -> bool:
    return is_true(schema.get("nullable")) or is_true(schema.get("x-nullable"))


def _or_null(schema: JsonObject) -> JsonObject:
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "not", "const"}:
        outer = {key: value for key, value in schema.items() if key in _ANNOTATIONS}
        inner = {key: value for key, value in schema.items() if key not in _ANNOTATIONS}
        return outer | {"anyOf": [inner, {"type": "null"}]}
    if "type" in schema:
        schema["type"] = list(dict.fromkeys([*as_list(schema["type"]), "null"]))
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema


def _widened_type(declared: Json, parts: Iterable[JsonObject]) -> Json:
    """Returns the type `declared`, with the types of any of `parts` that it would exclude.

    Generators write `type: object` beside a union of strings and numbers, which no value fits.
    """
    own = as_list(declared)
    admitted = {*own, *_NUMERIC} if _NUMERIC.intersection(own) else {*own}
    stated = (_types(part.get("type"), []) for part in parts)
    missing = [kind for kinds in stated if admitted.isdisjoint(kinds) for kind in kinds]
    return list(dict.fromkeys(own + missing)) if missing else declared


def _discriminator_note(schema: JsonObject) -> str:
    """Returns a sentence for the model about the discriminator, which validators ignore."""
    discriminator = as_object(schema.get("discriminator"))
    values = list(as_object(discriminator.get("mapping")))
    if not values or not (name := as_text(discriminator.get("propertyName"))):
        return ""
    return f"`{name}` says which shape this is: {', '.join(values[:40])}."


def _unquoted(key: str, value: Json) -> Json:
    """Returns a bound such as `"10"` as a number, since some generators write it as text."""
    is_bound = isinstance(value, str) and key.startswith(("min", "max", "exclusive", "multiple"))
    return json.loads(value) if is_bound and _NUMBER.fullmatch(value) else value


def _names(value: Json) -> list[str]:
    names = map(as_text, value) if isinstance(value, list) else ()
    return list(dict.fromkeys(filter(None, names)))


def _types(declared: Json, warnings: list[str]) -> list[str]:
    types = [
        "null" if kind is None else as_text(kind).strip().lower() for kind in as_list(declared)
    ]
    types = ["string" if kind == "file" else kind for kind in types]
    if unknown := [kind for kind in types if kind not in _PYTHON_TYPES]:
        warnings.append(f'"{unknown[0][:40]}" is not a JSON Schema type')
        return []
    return list(dict.fromkeys(types))


def _choices(enum: Json, kept: JsonObject, warnings: list[str]) -> list[Json]:
    values = enum if isinstance(enum, list) else []
    types = as_list(kept.get("type"))
    if "string" in types and {*types} <= {"string", "null"}:
        # YAML reads the unquoted choices 1 and true as a number and a boolean.
        values = [json.dumps(v) if isinstance(v, int | float) else v for v in values]
    fitting = {python for kind in types for python in _PYTHON_TYPES[kind]}
    if values and types and fitting.isdisjoint(map(type, values)):
        warnings.append(f"no value of an enum is of its type, {' or '.join(types)}")
        return []
    return list({_identity(value): value for value in values}.values())


def _identity(value: Json) -> object:
    if isinstance(value, dict | list | bool):
        return (json.dumps(value, sort_keys=True),)
    return value
