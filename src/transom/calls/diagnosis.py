"""Repairs invalid arguments that were sent as the wrong type, and reports what is still wrong.

The validator's own report has every error of every branch, which can grow exponentially with
nesting. This module follows only the likeliest branch of a union, and stops at ten errors.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice

from transom.calls.validation import CompiledSchema
from transom.model import Json, JsonObject, join_pointer
from transom.model.values import Path, is_too_large_to_parse, parse_stringified
from transom.problems import did_you_mean
from transom.schema import Shape, ShapeResolver, json_type, shorten
from transom.schema.patterns import matches
from transom.slicing import checkpoint

_MAX_ERRORS = 10
_MAX_STEPS = 100_000
_MAX_CHOICES = 20
_LONGEST_DETAIL = 400
_TOO_LARGE = (
    f"something past the first {_MAX_STEPS:,} values does not fit the inputSchema. "
    "Send fewer at once to learn what."
)
_ALWAYS_CHECKED_DEPTH = 8


class ArgumentRepairer:
    """One walk of a call's invalid arguments, which repairs what it can and collects errors."""

    def __init__(self, compiled: CompiledSchema, shapes: ShapeResolver, trusts_types: bool) -> None:
        self._trusts_types = trusts_types
        self._compiled = compiled
        self._shapes = shapes
        self._steps = 0
        self.errors: list[tuple[str, str]] = []

    def repair(self, arguments: JsonObject) -> JsonObject:
        """Returns the arguments with types repaired. If they stay invalid, `errors` says why."""
        repaired: JsonObject = self._visit([self._compiled.schema], arguments, ())
        if not self.errors:
            self._report((), _TOO_LARGE if self._is_done else "they do not fit the inputSchema.")
        return repaired

    def _visit(
        self, schemas: Sequence[Json], value: Json, path: Path, suspect: bool = False
    ) -> Json:
        """Returns `value` repaired to fit `schemas`, and reports the errors that remain.

        A `suspect` value is descended into without being validated first, because validating at
        every level would cost depth times size.
        """
        self._steps += 1
        checkpoint()
        if suspect and False not in schemas:
            shape = self._shapes.of(schemas)
            has_bad_tag = isinstance(value, dict) and self._unknown_tag(shape, value)
            if shape.admits_type_of(value) and not has_bad_tag:
                return self._visit_contents(schemas, shape, value, path, is_invalid=False)
        if all(self._compiled.accepts(schema, value) for schema in schemas):
            return value
        shape = self._shapes.of(schemas)
        if isinstance(value, str) and (decoded := parse_stringified(value)) is not value:
            if shape.admits_type_of(decoded):
                return self._visit(schemas, decoded, path)
        elif isinstance(value, str) and value.lstrip()[:1] in ("{", "[") and _holds_json(shape):
            what = "too large to decode" if is_too_large_to_parse(value) else "invalid JSON"
            self._report(path, f"expected {_expected(shape)}, not text that is {what}.")
            return value
        # A float is not turned into text: parsing has already changed the version 1.10 to 1.1.
        wants_text = "string" in shape.types and not shape.admits_type_of(value)
        if wants_text and type(value) in (int, Decimal) and self._trusts_types:
            text = f"{Decimal(value):f}"
            if not _misses_constants(shape, text):
                return self._visit(schemas, text, path)
        if any(schema is False for schema in schemas):
            self._report(path, "it is not allowed here. Leave it out.")
        elif not shape.admits_type_of(value):
            self._report(path, f"expected {_expected(shape)}, not {json_type(value)}.")
        elif _misses_constants(shape, value):
            hint = _nearest_choice(_constants(shape), value)
            self._report(path, f"expected {_expected(shape)}, not this {json_type(value)}.{hint}")
        else:
            value = self._visit_contents(schemas, shape, value, path, is_invalid=True)
        return value

    def _visit_contents(
        self, schemas: Sequence[Json], shape: Shape, value: Json, path: Path, is_invalid: bool
    ) -> Json:
        known_errors = len(self.errors)
        parts = self._parts(schemas, value)
        if isinstance(value, dict) and (tag := self._unknown_tag(shape, value)):
            self._report((*path, tag[0]), _choose_from(tag[1], value[tag[0]]))
            return value
        if isinstance(value, dict):
            value = self._visit_object(parts, value, path)
        elif isinstance(value, list):
            value = self._visit_array(parts, value, path)
        for part in parts:
            for detail in self._own_errors(part, shape, value):
                self._report(path, detail)
        is_unexplained = is_invalid and len(self.errors) == known_errors and not self._is_done
        if is_unexplained and not all(self._compiled.accepts(s, value) for s in schemas):
            self._report(path, "it does not fit exactly one of the forms that its schema allows.")
        return value

    def _parts(self, schemas: Sequence[Json], value: Json) -> list[JsonObject]:
        """Lists the schemas that `value` must fit, with the likeliest branch of a failed union."""
        parts = self._shapes.flatten(schemas)
        seen = set(map(id, parts))
        for part in parts:
            for union in filter(None, (part.get("anyOf"), part.get("oneOf"))):
                best = max(union, key=lambda b: self._likelihood(self._shapes.of([b]), value))
                others = (b for b in union if b is not best and self._may_accept(b, value))
                if not any(self._compiled.accepts(b, value) for b in others):
                    fresh = [
                        inner for inner in self._shapes.flatten([best]) if id(inner) not in seen
                    ]
                    seen.update(map(id, fresh))
                    parts += fresh
        return parts

    def _may_accept(self, branch: Json, value: Json) -> bool:
        """Returns False if a missing field or a scalar field of `value` rules out `branch`.

        This is cheaper than the validator, which may read all the nested values first.
        """
        if not isinstance(value, dict):
            return True
        return all(name in value for name in self._shapes.of([branch]).required) and all(
            self._compiled.accepts(schema, value[name])
            for part in self._shapes.flatten([branch])
            for name, schema in part.get("properties", {}).items()
            if name in value and not isinstance(value[name], dict | list)
        )

    def _likelihood(self, shape: Shape, value: Json) -> tuple[int, ...]:
        """Scores `shape` as a match for `value`: by type, then tags or items, then fields."""
        if shape.branches and not shape.properties:
            return max(self._likelihood(branch, value) for branch in shape.branches)
        if isinstance(value, list):
            fits_items = not value or self._shapes.of(shape.items).admits_type_of(value[0])
            return (shape.admits_type_of(value), fits_items, 0, 0)
        if not isinstance(value, dict):
            is_meant = shape.values and (
                value in shape.values or _nearest_choice(shape.values, value)
            )
            return (shape.admits_type_of(value), 1 if is_meant else -bool(shape.values), 0, 0)
        shared = [name for name in shape.properties if name in value]
        tags = {name: self._shapes.of(shape.properties[name]).values for name in shared}
        tag_score = sum(1 if value[name] in tag else -1 for name, tag in tags.items() if tag)
        missing = sum(name not in value for name in shape.required)
        return (shape.admits_type_of(value), tag_score, len(shared), -missing)

    def _unknown_tag(self, shape: Shape, value: JsonObject) -> tuple[str, list[Json]] | None:
        """Finds a discriminator field whose value matches no branch, with its allowed values."""
        forms = [branch.properties for branch in shape.branches if branch.properties]
        for name in (name for form in forms[:1] for name in form if name in value):
            tags = [self._shapes.of(form.get(name, ())).values for form in forms]
            allowed = {repr(tag): tag for each in tags for tag in each or ()}
            given = value[name]
            spellings = {repr(given), given if isinstance(given, str) else ""}
            if all(tags) and given is not None and spellings.isdisjoint(allowed):
                return name, list(allowed.values())
        return None

    def _visit_object(self, parts: list[JsonObject], value: JsonObject, path: Path) -> JsonObject:
        known = [name for part in parts for name in part.get("properties", ())]
        for name in (name for part in parts for name in part.get("required", ())):
            if name not in value:
                self._report((*path, name), "it is required. Add it.")
        repaired, suspect = dict(value), _suspect(value.items(), path)
        for name, item in value.items():
            if self._is_done:
                break
            schemas = [schema for part in parts for schema in _schemas_of_field(part, name)]
            if name not in known and any(schema is False for schema in schemas):
                hint = did_you_mean(name, known) or " Leave it out."
                self._report((*path, name), f"unknown field.{hint}")
            else:
                repaired[name] = self._visit(schemas, item, (*path, name), name == suspect)
        return repaired

    def _visit_array(self, parts: list[JsonObject], value: list[Json], path: Path) -> list[Json]:
        repaired, suspect = list(value), _suspect(enumerate(value), path)
        for index, item in enumerate(value):
            if self._is_done:
                break
            schemas = [schema for part in parts for schema in _schemas_of_item(part, index)]
            repaired[index] = self._visit(schemas, item, (*path, index), index == suspect)
        return repaired

    def _own_errors(self, part: JsonObject, shape: Shape, value: Json) -> Iterator[str]:
        """Yields the errors that the schema `part` finds in `value` itself, not in its children."""
        allowed = [part["const"]] if "const" in part else part.get("enum")
        if allowed and value not in allowed:
            yield _choose_from(shape.values or allowed, value)
        is_fraction = isinstance(value, Decimal) and value != value.to_integral()
        is_fraction |= isinstance(value, float) and not value.is_integer()
        if is_fraction and "integer" in shape.types:
            yield "expected a whole number."
        if error := self._compiled.own_error(part, value):
            yield error

    @property
    def _is_done(self) -> bool:
        return len(self.errors) >= _MAX_ERRORS or self._steps >= _MAX_STEPS

    def _report(self, path: Path, detail: str) -> None:
        steps = (step if isinstance(step, int) else step[:80] for step in path)
        error = (join_pointer(steps), shorten(detail, _LONGEST_DETAIL))
        if len(self.errors) < _MAX_ERRORS and error not in self.errors:
            self.errors.append(error)


def _suspect(members: Iterable[tuple[str | int, Json]], path: Path) -> str | int | None:
    """Returns the key of the only member with nested containers, the likely place of the error.

    Returns `None` if there are none or several, or if `path` is under `_ALWAYS_CHECKED_DEPTH` long.
    """
    if len(path) < _ALWAYS_CHECKED_DEPTH:
        return None
    deeper = list(islice((key for key, member in members if _holds_containers(member)), 2))
    return deeper[0] if len(deeper) == 1 else None


def _holds_containers(value: Json) -> bool:
    checkpoint()
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return not {dict, list}.isdisjoint(map(type, inner))


def _schemas_of_field(part: JsonObject, name: str) -> list[Json]:
    patterned = part.get("patternProperties", {})
    schemas = [schema for pattern, schema in patterned.items() if matches(pattern, name)]
    if name in part.get("properties", ()):
        schemas.append(part["properties"][name])
    if not schemas and "additionalProperties" in part:
        schemas.append(part["additionalProperties"])
    return schemas


def _schemas_of_item(part: JsonObject, index: int) -> list[Json]:
    if index < len(part.get("prefixItems", ())):
        return [part["prefixItems"][index]]
    return [part["items"]] if "items" in part else []


def _holds_json(shape: Shape) -> bool:
    types = _open_types(shape)
    return "string" not in types and bool({"object", "array"} & {*types})


def _constants(shape: Shape) -> list[Json]:
    """Lists the values that a union's branches name, such as the `""` that clears an object."""
    return [value for branch in shape.branches for value in branch.values or ()]


def _open_types(shape: Shape) -> list[str]:
    """Lists the types of `shape`, without those of which a union allows only its constants."""
    unlisted = [branch.types or shape.types for branch in shape.branches if not branch.values]
    if not unlisted:
        return list(shape.types)
    return [kind for kind in shape.types if any(kind in types for types in unlisted)]


def _misses_constants(shape: Shape, value: Json) -> bool:
    """Returns True if a union allows `value`'s type only for some constants, and it is none."""
    others = Shape(types=tuple(_open_types(shape)), nullable=shape.nullable)
    return not others.admits_type_of(value) and value not in _constants(shape)


def _expected(shape: Shape) -> str:
    """Names what a value may be: `integer or string`, or with constants `object or ""`."""
    types = _open_types(shape)
    constants = [_listed(_constants(shape))] if len(types) < len(shape.types) else []
    return " or ".join(filter(None, [*types, *constants])) or "null"


def _choose_from(allowed: list[Json], value: Json) -> str:
    return f"expected one of {_listed(allowed)}.{_nearest_choice(allowed, value)}"


def _listed(allowed: list[Json]) -> str:
    listed = ", ".join(json.dumps(item, ensure_ascii=False) for item in allowed[:_MAX_CHOICES])
    more = f" or {len(allowed) - _MAX_CHOICES} more" if len(allowed) > _MAX_CHOICES else ""
    return listed + more


def _nearest_choice(allowed: list[Json], value: Json) -> str:
    words = [item for item in allowed if item and isinstance(item, str)]
    return did_you_mean(value, words) if isinstance(value, str) else ""
