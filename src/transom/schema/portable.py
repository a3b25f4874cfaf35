"""Rewrites a shape's own keywords in the subset of JSON Schema that model providers accept.

One keyword that a provider rejects fails every tool of the request. So type lists, `const`, enums
that are not text or that hold an empty string, and exclusive bounds are put another way, in words
if need be.
"""

import json
import math
import re
from functools import lru_cache

from transom.model import Json, JsonObject
from transom.schema.shapes import Shape
from transom.schema.subschemas import transform

_KEYWORDS_BY_TYPE = {
    "string": ("format", "minLength", "maxLength", "contentEncoding", "contentMediaType"),
    "integer": ("format", "minimum", "maximum", "multipleOf"),
    "number": ("format", "minimum", "maximum", "multipleOf"),
    "array": ("minItems", "maxItems", "uniqueItems"),
    "object": ("minProperties", "maxProperties"),
}
_MACHINE_FORMAT = re.compile(r"u?int\d*|float|double")
# Matches syntax that only some regex dialects have, or that dialects read differently.
_DIALECT = re.compile(r"\\[pPAZzh]|\(\?(?![:=!]|<[=!])|[*+?}]\+|\[\[|--|&&|\|\||~~")
_LONGEST_CONSTANT = 200
_LONGEST_LABEL = 100
_BLANK: JsonObject = {"type": "string", "maxLength": 0}


def shorten(text: str, limit: int) -> str:
    """Cuts `text` to at most `limit` characters, after a sentence or else a word if possible."""
    if len(text) <= limit:
        return text
    head = " ".join(text[: limit * 2].split())[:limit]
    sentence_end = head.rfind(". ")
    if sentence_end > limit // 3:
        return head[: sentence_end + 1]
    return head and (head[:-1].rpartition(" ")[0] or head[:-1]) + "…"


def constraints(shape: Shape) -> tuple[JsonObject, list[str]]:
    """Returns the shape's portable limits, such as `maxLength`, and sentences for its description.

    An exclusive bound becomes an inclusive one. If that lets in the bound itself, a sentence such
    as "More than 0." says so. Other limits that are not portable are dropped.
    """
    kind = shape.types[0] if len(shape.types) == 1 else ""
    source = shape.keywords
    kept = {key: source[key] for key in _KEYWORDS_BY_TYPE.get(kind, ()) if key in source}
    if _MACHINE_FORMAT.fullmatch(str(kept.get("format"))):
        del kept["format"]
    if kind == "string" and "pattern" in source and _is_portable(source["pattern"]):
        kept["pattern"] = source["pattern"]
    notes = _include_bounds(source, kind, kept) if kind in ("integer", "number") else []
    return kept, notes


def annotations(shape: Shape) -> JsonObject:
    kept = {key: shape.keywords[key] for key in ("deprecated",) if shape.keywords.get(key)}
    default = shape.keywords.get("default")
    fits = default is not None and shape.admits_type_of(default)
    if fits and len(str(default)) <= _LONGEST_CONSTANT:
        kept["default"] = default
    return kept


def choices(shape: Shape) -> tuple[JsonObject, list[str]]:
    """Returns portable keywords for a shape's allowed values, and sentences for its description.

    Strings become an `enum`, and numbers a `minimum` and `maximum`. "One of: 1, 5." lists the
    values unless an `enum` has them and they have no labels.
    """
    values = shape.values
    if not values:
        return {}, []
    listed = ", ".join(_labelled(value, shape) for value in values)
    notes = [f"One of: {listed}." if len(values) > 1 else f"Always {listed}."]
    # Gemini refuses an enum that holds "". An enum of the other values would forbid "" itself.
    if "" in values:
        return {"maxLength": 0} if values == [""] else {}, notes
    if all(isinstance(value, str) for value in values):
        return {"enum": values}, notes if shape.labels else []
    if all(type(value) in (int, float) for value in values):
        return {"minimum": min(values), "maximum": max(values)}, notes
    return {}, notes


def without_blank_choices(schema: JsonObject) -> JsonObject:
    """Returns a schema that accepts the same values, with no "" in any `enum` or `const`."""
    rewritten: JsonObject = transform(schema, _without_blank_choice)
    return rewritten


def _without_blank_choice(node: JsonObject) -> JsonObject:
    for keyword in ("enum", "const"):
        values = node.get("enum", ()) if keyword == "enum" else [node.get("const")]
        if "" not in values:
            continue
        others = [value for value in values if value != ""]
        typed = {"type": "string"} if all(isinstance(value, str) for value in others) else {}
        same: JsonObject = {"anyOf": [typed | {"enum": others}, _BLANK]} if others else _BLANK
        node = {key: value for key, value in node.items() if key != keyword}
        if any(node.get(key, value) != value for key, value in same.items()):
            same = {"allOf": [*node.get("allOf", ()), same]}
        note = 'May be "".' if others else 'Always "".'
        node |= same | {"description": f"{node.get('description', '')} {note}".lstrip()}
    return node


def _labelled(value: Json, shape: Shape) -> str:
    label = shorten(shape.labels.get(repr(value), ""), _LONGEST_LABEL)
    return json.dumps(value, ensure_ascii=False) + (f" ({label})" if label else "")


def _include_bounds(source: JsonObject, kind: str, kept: JsonObject) -> list[str]:
    notes = []
    if (low := source.get("exclusiveMinimum")) is not None:
        least = math.floor(low) + 1 if kind == "integer" else low
        kept["minimum"] = max(least, kept.get("minimum", least))
        notes += [f"More than {low}."] if kept["minimum"] == low else []
    if (high := source.get("exclusiveMaximum")) is not None:
        most = math.ceil(high) - 1 if kind == "integer" else high
        kept["maximum"] = min(most, kept.get("maximum", most))
        notes += [f"Less than {high}."] if kept["maximum"] == high else []
    return notes


@lru_cache(maxsize=1024)
def _is_portable(pattern: str) -> bool:
    if len(pattern) > _LONGEST_CONSTANT or _DIALECT.search(pattern):
        return False
    try:
        re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return True
