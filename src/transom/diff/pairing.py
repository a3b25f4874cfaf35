"""Walks two schemas side by side, pairing each branch of a union with its likeliest successor."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

from transom.model import Json, JsonObject
from transom.schema import Shape, ShapeResolver

_UNION_KEYWORDS = frozenset({"anyOf", "oneOf", "$ref"})
_IGNORED = ("description", "$defs")


@dataclass(frozen=True, slots=True)
class NodePair:
    """The old and the new schema of the value at `path`."""

    path: str
    old: Shape
    new: Shape
    pairs: list[tuple[Shape, Shape]]
    """Each old branch, with the new branch that replaces it."""
    unvisited: list[tuple[Shape, Shape]]
    """The members of `pairs` whose fields have not already been compared at another path."""
    unmatched: list[Shape]
    """The old branches that no new branch replaces."""


class ParsedSchema(NamedTuple):
    """A schema's root, and the shapes within it."""

    shapes: ShapeResolver
    root: Shape

    @classmethod
    def of(cls, schema: JsonObject) -> "ParsedSchema":
        shapes = ShapeResolver(schema)
        return cls(shapes, shapes.root)


def walk_together(
    old_schema: ParsedSchema, new_schema: ParsedSchema, max_depth: float = math.inf
) -> Iterator[NodePair]:
    """Yields the matching nodes of two schemas, breadth first, down to `max_depth` field names.

    Each pair of subschemas is expanded once, so the walk of a recursive schema ends.
    """
    old_shapes, new_shapes = old_schema.shapes, new_schema.shapes
    queue = [("", old_schema.root, new_schema.root)]
    seen: set[object] = set()
    for path, old, new in queue:
        pairs, unmatched = _match_branches(old, new, old_shapes, new_shapes)
        keyed = {tuple(map(_children_key, pair)): pair for pair in pairs}
        unvisited = [pair for key, pair in keyed.items() if key not in seen]
        seen.update(keyed)
        yield NodePair(path, old, new, pairs, unvisited, unmatched)
        if path.count(".") + bool(path) < max_depth:
            for before, after in unvisited:
                for inner, old_parts, new_parts in _children(path, before, after):
                    queue.append((inner, old_shapes.of(old_parts), new_shapes.of(new_parts)))


def field_path(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def fields(branch: Shape) -> list[str]:
    """Returns the names of the branch's properties, except those that a `false` schema forbids."""
    return [name for name, parts in branch.properties.items() if False not in parts]


def type_of(shape: Shape) -> str:
    kinds = [*shape.types, *["null"] * shape.nullable]
    return " or ".join(kinds) if shape.types or shape.is_null else "any value"


def takes_type(old: Shape, new: Shape) -> bool:
    """Whether every type of `old` is one that `new` takes."""
    taken = {*new.types, *["integer"] * ("number" in new.types)}
    return not new.types or (bool(old.types) and taken.issuperset(old.types))


def _children(path: str, old: Shape, new: Shape) -> Iterator[tuple[str, list[Json], list[Json]]]:
    for name in fields(old):
        if name in new.properties:
            yield field_path(path, name), old.properties[name], new.properties[name]
    if old.types == new.types == ("array",):
        yield f"{path}[]", old.items, new.items
    if (old.other_properties or new.other_properties) and not (old.closed or new.closed):
        yield field_path(path, "*"), old.other_properties, new.other_properties


def _children_key(branch: Shape) -> tuple[object, ...]:
    """Returns a key that is equal for two branches whose child schemas are the same objects."""
    held = (*branch.properties.values(), branch.items, branch.other_properties)
    return branch.types, *branch.required, *(id(part) for parts in held for part in parts)


@lru_cache(maxsize=16384)  # The answers of an API share most of their shapes.
def _match_branches(
    old: Shape, new: Shape, old_shapes: ShapeResolver, new_shapes: ShapeResolver
) -> tuple[list[tuple[Shape, Shape]], list[Shape]]:
    """Returns the pairs of an old branch and its new branch, and the old branches with no match."""
    old_branches, new_branches = _branches(old), _branches(new)
    is_union = len(old_branches) + len(new_branches) > 2
    pairs, unmatched = [], []
    for branch in old_branches:
        fitting = [other for other in new_branches if takes_type(branch, other)]
        if is_union:
            fitting = [f for f in fitting if _tags_agree(branch, f, old_shapes, new_shapes)]
        if len(fitting) > 1:
            fitting = [max(fitting, key=partial(_similarity, branch))]
        if fitting:
            pairs.append((branch, fitting[0]))
        else:
            unmatched.append(branch)
    return pairs, unmatched


def _branches(shape: Shape) -> list[Shape]:
    """Returns a union's branches, each merged with the union's own keywords, or else `[shape]`."""
    shared = {key: shape.keywords[key] for key in shape.keywords.keys() - _UNION_KEYWORDS}
    return [
        replace(
            branch,
            keywords=shared | branch.keywords,
            types=branch.types or shape.types,
            properties={
                name: shape.properties.get(name, []) + branch.properties.get(name, [])
                for name in shape.properties | branch.properties
            },
            required=shape.required + branch.required,
            items=shape.items + branch.items,
        )
        for branch in shape.branches
    ] or [shape]


def _tags_agree(
    old: Shape, new: Shape, old_shapes: ShapeResolver, new_shapes: ShapeResolver
) -> bool:
    """Returns True unless `new` refuses the value of one of `old`'s tags.

    As in a tagged union, a tag is a field with a single allowed value.
    """
    for name, parts in old.properties.items():
        if name in new.properties and len(values := old_shapes.of(parts).values or []) == 1:
            allowed = new_shapes.of(new.properties[name]).values
            if allowed and values[0] not in allowed:
                return False
    return True


def _similarity(old: Shape, new: Shape) -> tuple[bool, int]:
    """Scores `new` as a match for `old`: first by the same `$ref`, then by fewest differences."""
    reference = old.keywords.get("$ref")
    is_same = bool(reference) and reference == new.keywords.get("$ref")
    return is_same, -len(_leaves(old) ^ _leaves(new))


def _leaves(branch: Shape) -> set[tuple[str, str]]:
    """Returns each scalar in the branch's schema with its path of keys, ignoring order in lists."""
    leaves = set()
    queue: list[tuple[str, Json]] = [("", branch.keywords), ("/properties", branch.properties)]
    for path, value in queue:
        if isinstance(value, dict):
            queue += [(f"{path}/{key}", value[key]) for key in value if key not in _IGNORED]
        elif isinstance(value, list):
            queue += [(path, item) for item in value]
        else:
            leaves.add((path, repr(value)))
    return leaves
