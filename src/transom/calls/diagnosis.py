"""Walks arguments that failed: decodes what was sent as a string, and says what is still wrong.

The validator's own report has every error of every branch, which can grow exponentially with
nesting. This follows only the likeliest branch of a union, and stops at ten errors.
"""

import json
from collections.abc import Iterator, Sequence

from transom.calls.validation import Validation, compile_schema, matches
from transom.catalog.schemas import Shape, Shapes, json_type, shorten
from transom.catalog.stringified import decode_text
from transom.model import Json, JsonObject, join_pointer
from transom.problems import did_you_mean

Path = tuple[str | int, ...]

_MAX_ERRORS = 10
_MAX_STEPS = 100_000
_MAX_CHOICES = 20
_LONGEST_DETAIL = 400
_TOO_LARGE = (
    f"something past the first {_MAX_STEPS:,} values does not fit the inputSchema. "
    "Send fewer at once to learn what."
)
_WALKED = frozenset(
    {"$ref", "$defs", "allOf", "anyOf", "oneOf", "type", "enum", "const", "required"}
    | {"properties", "patternProperties", "additionalProperties", "items", "prefixItems"}
    | {"unevaluatedItems", "unevaluatedProperties"}
)


class Diagnosis:
    def __init__(self, validation: Validation, shapes: Shapes) -> None:
        self._validation = validation
        self._shapes = shapes
        self._steps = 0
        self.errors: list[tuple[str, str]] = []

    def repair(self, arguments: JsonObject) -> JsonObject:
        """The arguments with strings decoded. If they are still invalid, `errors` says why."""
        repaired: JsonObject = self._visit([self._validation.schema], arguments, ())
        if not self.errors:
            self._report((), _TOO_LARGE if self._is_done else "they do not fit the inputSchema.")
        return repaired

    def _visit(self, schemas: Sequence[Json], value: Json, path: Path) -> Json:
        self._steps += 1
        if all(self._validation.accepts(schema, value) for schema in schemas):
            return value
        shape = self._shapes.of(schemas)
        if isinstance(value, str) and (decoded := decode_text(value)) is not value:
            if shape.admits_type_of(decoded):
                return self._visit(schemas, decoded, path)
        elif isinstance(value, str) and value.lstrip()[:1] in ("{", "[") and _holds_json(shape):
            self._report(path, f"expected {_either(shape.types)}, not text that is invalid JSON.")
            return value
        if any(schema is False for schema in schemas):
            self._report(path, "it is not allowed here. Leave it out.")
        elif not shape.admits_type_of(value):
            self._report(path, f"expected {_either(shape.types)}, not {json_type(value)}.")
        else:
            value = self._look_inside(schemas, shape, value, path)
        return value

    def _look_inside(self, schemas: Sequence[Json], shape: Shape, value: Json, path: Path) -> Json:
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
        is_unexplained = len(self.errors) == known_errors and not self._is_done
        if is_unexplained and not all(self._validation.accepts(s, value) for s in schemas):
            self._report(path, "it does not fit exactly one of the forms that its schema allows.")
        return value

    def _parts(self, schemas: Sequence[Json], value: Json) -> list[JsonObject]:
        """All that `value` must satisfy, with the likeliest branch of each union that it fails."""
        parts = self._shapes.parts(schemas)
        seen = set(map(id, parts))
        for part in parts:
            for union in filter(None, (part.get("anyOf"), part.get("oneOf"))):
                if not any(self._validation.accepts(branch, value) for branch in union):
                    best = max(union, key=lambda b: self._likelihood(self._shapes.of([b]), value))
                    fresh = [inner for inner in self._shapes.parts([best]) if id(inner) not in seen]
                    seen.update(map(id, fresh))
                    parts += fresh
        return parts

    def _likelihood(self, shape: Shape, value: Json) -> tuple[int, ...]:
        """The right type counts most, then a tag that matches, then fields that it knows."""
        if shape.branches and not shape.properties:
            return max(self._likelihood(branch, value) for branch in shape.branches)
        if not isinstance(value, dict):
            return (shape.admits_type_of(value), 0, 0, 0)
        shared = [name for name in shape.properties if name in value]
        tags = {name: self._shapes.of(shape.properties[name]).values for name in shared}
        tag_score = sum(1 if value[name] in tag else -1 for name, tag in tags.items() if tag)
        missing = sum(name not in value for name in shape.required)
        return (shape.admits_type_of(value), tag_score, len(shared), -missing)

    def _unknown_tag(self, shape: Shape, value: JsonObject) -> tuple[str, list[Json]] | None:
        """A field that picks the branch of a union but picks none, and the values that would."""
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
        repaired = dict(value)
        for name, item in value.items():
            if self._is_done:
                break
            schemas = [schema for part in parts for schema in _schemas_of_field(part, name)]
            if name not in known and any(schema is False for schema in schemas):
                hint = did_you_mean(name, known) or " Leave it out."
                self._report((*path, name), f"unknown field.{hint}")
            else:
                repaired[name] = self._visit(schemas, item, (*path, name))
        return repaired

    def _visit_array(self, parts: list[JsonObject], value: list[Json], path: Path) -> list[Json]:
        repaired = list(value)
        for index, item in enumerate(value):
            if self._is_done:
                break
            schemas = [schema for part in parts for schema in _schemas_of_item(part, index)]
            repaired[index] = self._visit(schemas, item, (*path, index))
        return repaired

    def _own_errors(self, part: JsonObject, shape: Shape, value: Json) -> Iterator[str]:
        """What one schema finds wrong with the value itself, its children aside."""
        allowed = [part["const"]] if "const" in part else part.get("enum")
        if allowed and value not in allowed:
            yield _choose_from(shape.values or allowed, value)
        is_fraction = isinstance(value, float) and not value.is_integer()
        if is_fraction and "integer" in shape.types:
            yield "expected a whole number."
        rest = {key: inner for key, inner in part.items() if key not in _WALKED}
        if rest.keys() - {"description"} and not self._validation.accepts(part, value):
            if "$ref" in repr(rest):
                rest["$defs"] = self._validation.schema.get("$defs", {})
            try:
                compile_schema(rest).validate(value)
            except ValueError as error:
                yield str(error).partition("\n")[0] + "."

    @property
    def _is_done(self) -> bool:
        return len(self.errors) >= _MAX_ERRORS or self._steps >= _MAX_STEPS

    def _report(self, path: Path, detail: str) -> None:
        steps = (step if isinstance(step, int) else step[:80] for step in path)
        error = (join_pointer(steps), shorten(detail, _LONGEST_DETAIL))
        if len(self.errors) < _MAX_ERRORS and error not in self.errors:
            self.errors.append(error)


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
    return "string" not in shape.types and bool({"object", "array"} & {*shape.types})


def _either(types: Sequence[str]) -> str:
    return " or ".join(types) or "null"


def _choose_from(allowed: list[Json], value: Json) -> str:
    listed = ", ".join(json.dumps(item, ensure_ascii=False) for item in allowed[:_MAX_CHOICES])
    more = f" or {len(allowed) - _MAX_CHOICES} more" if len(allowed) > _MAX_CHOICES else ""
    words = [item for item in allowed if isinstance(item, str)]
    hint = did_you_mean(value, words) if isinstance(value, str) else ""
    return f"expected one of {listed}{more}.{hint}"
