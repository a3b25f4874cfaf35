"""How schemas nest: the keywords that hold other schemas, and the ways to walk them.

A walk must know these keywords, since an example may hold a `$ref`, and a property may be
named `items`.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Literal
from urllib.parse import unquote

from transom.model import Json, JsonObject, at_pointer

Path = tuple[str, ...]
Resolver = Callable[[JsonObject], Json]
"""Gives what a schema's `$ref` names, or `None`."""

COMPOSITION = ("allOf", "anyOf", "oneOf")
SUBSCHEMA_KEYWORDS: Mapping[str, Literal["one", "list", "map"]] = {
    **dict.fromkeys(("properties", "patternProperties", "dependentSchemas"), "map"),
    **dict.fromkeys(("$defs", "definitions", "dependencies"), "map"),
    **dict.fromkeys((*COMPOSITION, "prefixItems"), "list"),
    **dict.fromkeys(("items", "additionalItems", "unevaluatedItems", "contains"), "one"),
    **dict.fromkeys(("additionalProperties", "unevaluatedProperties", "propertyNames"), "one"),
    **dict.fromkeys(("not", "if", "then", "else", "contentSchema"), "one"),
}
"""The keywords of every draft that hold schemas, each with the way that it holds them.

Before 2020-12, `items` may be a list too.
"""
NOT_APPLIED = ("$defs", "definitions", "contentSchema", "additionalItems", "dependencies")
"""The keywords whose subschemas JSON Schema 2020-12 does not apply when it validates a value."""


def walk(schema: Json) -> Iterator[tuple[Path, JsonObject]]:
    """The schema and each one within it, outermost first. References are not followed."""
    queue: list[tuple[Path, Json]] = [((), schema)]
    for path, node in queue:
        if not isinstance(node, dict):
            continue
        yield path, node
        for key, value in node.items():
            holds = SUBSCHEMA_KEYWORDS.get(key)
            if holds == "map" and isinstance(value, dict):
                queue += [((*path, key, name), inner) for name, inner in value.items()]
            elif holds and isinstance(value, list):
                queue += [((*path, key, str(index)), inner) for index, inner in enumerate(value)]
            elif holds:
                queue.append(((*path, key), value))


def transform(schema: Json, change: Callable[[JsonObject], JsonObject]) -> Json:
    """Returns a copy of `schema` with `change` applied at every level, innermost first."""
    if isinstance(schema, list):
        return [transform(inner, change) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        holds = SUBSCHEMA_KEYWORDS.get(key)
        if holds == "map" and isinstance(value, dict):
            copy[key] = {name: transform(inner, change) for name, inner in value.items()}
        elif holds:
            copy[key] = transform(value, change)
    return change(copy)


def flatten(
    schemas: Iterable[Json], resolve: Resolver, through: Collection[str] = ("allOf",)
) -> Iterator[JsonObject]:
    """The schemas and all that they include by `$ref` or `through`: once each, outermost first."""
    seen = set()
    queue = list(schemas)
    for part in queue:
        if isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            yield part
            if isinstance(part.get("$ref"), str):
                queue.append(resolve(part))
            for included in filter(None, map(part.get, through)):
                queue += included if isinstance(included, list) else [included]


def local_resolver(root: JsonObject) -> Resolver:
    """Resolves the references that point into `root`, such as `#/$defs/Pet`."""

    def resolve(schema: JsonObject) -> Json:
        ref = schema["$ref"]
        try:
            return at_pointer(root, unquote(ref[1:])) if ref.startswith("#/") else None
        except LookupError:
            return None

    return resolve


def with_fields(
    schema: Json,
    resolve: Resolver,
    replaced: Mapping[str, Json],
    optional: Collection[str] = (),
    above: tuple[str, ...] = (),
) -> Json:
    """Returns a copy of an object's schema with some fields `replaced` or made `optional`.

    A top-level `$ref` is inlined, since its target is shared and must not be changed. `above` holds
    the references that are being inlined, so that a cycle ends.
    """
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key in copy.keys() & COMPOSITION:
        copy[key] = [with_fields(part, resolve, replaced, optional, above) for part in copy[key]]
    if "$ref" in copy and (target := resolve(copy)) is not None:
        ref = copy.pop("$ref")
        if ref not in above:
            target = with_fields(target, resolve, replaced, optional, (*above, ref))
            copy["allOf"] = [target, *copy.get("allOf", ())]
    if "properties" in copy:
        copy["properties"] = {n: replaced.get(n, old) for n, old in copy["properties"].items()}
    if "required" in copy:
        copy["required"] = [name for name in copy["required"] if name not in optional]
    return copy
