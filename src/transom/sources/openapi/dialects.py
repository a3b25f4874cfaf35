"""One schema of any version, as valid JSON Schema 2020-12. What is wrong in it is left out."""

import json
import re
from collections.abc import Callable, Iterable

from transom.model import Json, JsonObject
from transom.sources.openapi.document import is_set, listed, table, text
from transom.sources.openapi.prose import without_html

ANNOTATIONS = frozenset({"title", "description", "default", "deprecated", "readOnly"})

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
    **dict.fromkeys(("uniqueItems", "deprecated", "readOnly"), lambda value: value is True),
    **dict.fromkeys(("const", "default"), lambda value: True),
    "multipleOf": lambda value: _is_number(value) and value > 0,
    # `/^a+$/i` is how a language writes a pattern. Read as one, it would refuse every value.
    "pattern": lambda value: _is_text(value) and not _REGEX_LITERAL.fullmatch(value),
    "dependentRequired": lambda value: (
        isinstance(value, dict) and all(names == _names(names) for names in value.values())
    ),
}


def own_keywords(schema: JsonObject, flaws: list[str]) -> JsonObject:
    """The keywords of `schema` that hold no other schema."""
    plain = (
        (key, _unquoted(key, value)) for key, value in schema.items() if key in _PLAIN_KEYWORDS
    )
    kept = {key: value for key, value in plain if _PLAIN_KEYWORDS[key](value)}
    if "type" in schema and (types := _types(schema["type"], flaws)):
        kept["type"] = types if len(types) > 1 else types[0]
    # Generators for Protocol Buffers put a field's comment in `title`. Others put its name there.
    comment = kept["title"] if _LOWER_CASE_WORD.search(kept.get("title", "")) else ""
    if description := without_html(text(schema.get("description")) or comment):
        kept["description"] = description
    if "required" in schema and (required := _names(schema["required"])):
        kept["required"] = required
    if "enum" in schema and (values := _choices(schema["enum"], kept, flaws)):
        kept["enum"] = values
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if schema.get(exclusive) is True and bound in kept:
            kept[exclusive] = kept.pop(bound)
    return kept


def is_nullable(schema: JsonObject) -> bool:
    return is_set(schema.get("nullable")) or is_set(schema.get("x-nullable"))


def or_null(schema: JsonObject) -> JsonObject:
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "not", "const"}:
        outer = {key: value for key, value in schema.items() if key in ANNOTATIONS}
        inner = {key: value for key, value in schema.items() if key not in ANNOTATIONS}
        return outer | {"anyOf": [inner, {"type": "null"}]}
    if "type" in schema:
        schema["type"] = list(dict.fromkeys([*listed(schema["type"]), "null"]))
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema


def admitting(declared: Json, parts: Iterable[JsonObject]) -> Json:
    """The type `declared`, widened so that it shuts out none of the parts beside it.

    Generators write `type: object` beside a union of strings and numbers, which no value fits.
    """
    own = listed(declared)
    admitted = {*own, *_NUMERIC} if _NUMERIC.intersection(own) else {*own}
    stated = (_types(part.get("type"), []) for part in parts)
    missing = [kind for kinds in stated if admitted.isdisjoint(kinds) for kind in kinds]
    return list(dict.fromkeys(own + missing)) if missing else declared


def discriminator_note(schema: JsonObject) -> str:
    """Validators ignore a discriminator, so the model is told of it in words."""
    discriminator = table(schema.get("discriminator"))
    values = list(table(discriminator.get("mapping")))
    if not values or not (name := text(discriminator.get("propertyName"))):
        return ""
    return f"`{name}` says which shape this is: {', '.join(values[:40])}."


def _unquoted(key: str, value: Json) -> Json:
    """Some generators write a bound as text."""
    is_bound = isinstance(value, str) and key.startswith(("min", "max", "exclusive", "multiple"))
    return json.loads(value) if is_bound and _NUMBER.fullmatch(value) else value


def _names(value: Json) -> list[str]:
    names = map(text, value) if isinstance(value, list) else ()
    return list(dict.fromkeys(filter(None, names)))


def _types(declared: Json, flaws: list[str]) -> list[str]:
    types = ["null" if kind is None else text(kind).strip().lower() for kind in listed(declared)]
    types = ["string" if kind == "file" else kind for kind in types]
    if unknown := [kind for kind in types if kind not in _PYTHON_TYPES]:
        flaws.append(f'"{unknown[0][:40]}" is not a JSON Schema type')
        return []
    return list(dict.fromkeys(types))


def _choices(enum: Json, kept: JsonObject, flaws: list[str]) -> list[Json]:
    values = enum if isinstance(enum, list) else []
    types = listed(kept.get("type"))
    if "string" in types and {*types} <= {"string", "null"}:
        # YAML reads the unquoted choices 1 and true as a number and a boolean.
        values = [json.dumps(v) if isinstance(v, int | float) else v for v in values]
    fitting = {python for kind in types for python in _PYTHON_TYPES[kind]}
    if values and types and fitting.isdisjoint(map(type, values)):
        flaws.append(f"no value of an enum is of its type, {' or '.join(types)}")
        return []
    return list({_identity(value): value for value in values}.values())


def _identity(value: Json) -> object:
    if isinstance(value, dict | list | bool):
        return (json.dumps(value, sort_keys=True),)
    return value
