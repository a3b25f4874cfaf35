"""Restores the document's own spelling of a string's `enum` values, which YAML read as numbers.

Unquoted, `[01, 1.10, 1_000]` parses as 1, 1.1 and 1000, and the parsers keep no source text. So the
few documents that have such a list are parsed again, with their numbers made into text.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

from transom.model import Json, JsonObject
from transom.model.values import Path

MARK = "\ue000"
"""A private-use character that is put before a YAML scalar, so that it parses as text."""


def restore_spellings(root: Json, parse_as_text: Callable[[], Json]) -> None:
    """Restores, in place, the strings that YAML read as numbers, such as `1.10` in an `enum`.

    `parse_as_text` parses the document again, with numbers as text.
    """
    found = list(_with_unquoted_choices(root))
    if not found:
        return
    try:
        spelt_root = parse_as_text()
    except ValueError:  # As for a number with a tag, such as `!!int 1`.
        return
    for path, schema in found:
        with suppress(LookupError, TypeError):
            spelt = _at(spelt_root, path)
            for key in schema.keys() & {"enum", "const", "default", "example"}:
                schema[key] = _as_spelt(schema[key], spelt[key])


def _with_unquoted_choices(root: Json) -> Iterator[tuple[Path, JsonObject]]:
    """Each schema of a string, and each server variable, that has a value which is no string."""
    stack: list[tuple[Path, Json]] = [((), root)] if isinstance(root, dict | list) else []
    while stack:
        path, node = stack.pop()
        members = node.items() if type(node) is dict else enumerate(node)
        stack += [((*path, key), item) for key, item in members if type(item) in (dict, list)]
        if type(node) is dict and ("enum" in node or "const" in node or "default" in node):
            is_text = node.get("type") in ("string", ["string", "null"], ["null", "string"])
            if (is_text or path[-2:-1] == ("variables",)) and _has_unquoted(node):
                yield path, node


def _has_unquoted(schema: JsonObject) -> bool:
    choices = schema["enum"] if isinstance(schema.get("enum"), list) else []
    # `NULL` is a word, unless the schema expects a null.
    expects_null = "nullable" in schema or "x-nullable" in schema or schema.get("type") != "string"
    values = (*choices, schema.get("const"), schema.get("default"))
    return any(isinstance(v, int | float) for v in values) or (None in choices and not expects_null)


def _at(value: Json, path: Path) -> Json:
    for step in path:
        if isinstance(value, dict) and step not in value:
            value = {key.replace(MARK, ""): item for key, item in value.items()}
        value = value[step]
    return value


def _as_spelt(value: Json, spelt: Json) -> Json:
    if isinstance(value, list) and isinstance(spelt, list) and len(value) == len(spelt):
        return list(map(_as_spelt, value, spelt))
    is_scalar = value is None or isinstance(value, int | float)
    return spelt.replace(MARK, "") if is_scalar and isinstance(spelt, str) else value
