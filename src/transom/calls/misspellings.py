"""Refuses unknown fields that are clearly mistakes, or that would widen a write if ignored.

Such a field differs from a declared one only in case or punctuation, or is among a write's filters.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from transom.model import Json, JsonObject, join_pointer
from transom.problems import did_you_mean, invalid_arguments
from transom.schema.subschemas import COMPOSITION, flatten, local_resolver
from transom.slicing import checkpoint
from transom.writes.filters import Filters

_NOT_A_LETTER = re.compile(r"[\W_]+")
_SAME_VALUE = (*COMPOSITION, "then", "else")
_CONTAINERS = (list, dict)
_LONGEST_NAME = 200
_MAX_ERRORS = 10
_MAX_NAMED = 30


def spelling(name: str) -> str:
    """Normalizes a name, so that `ownerId`, `OWNER_ID` and `owner id` compare equal.

    Some servers read such names as one.
    """
    return _NOT_A_LETTER.sub("", unicodedata.normalize("NFKC", name).upper().casefold()) or name


@dataclass(slots=True)
class _Level:
    """The fields, items and map values that one value's schemas declare, across all branches."""

    fields: dict[str, list[Json]] = field(default_factory=dict)
    items: list[Json] = field(default_factory=list)
    map_values: list[Json] = field(default_factory=list)
    by_spelling: dict[str, str] = field(default_factory=dict)
    is_open: bool = False
    """True if a schema explicitly allows other fields, with any value."""


class SpellingCheck:
    """Finds misspelt fields in one tool's arguments, as deep as its schema describes them."""

    def __init__(self, schema: JsonObject, filters: Filters | None) -> None:
        self._filters = filters
        self._resolve = local_resolver(schema)
        self._levels: dict[tuple[int, ...], _Level] = {}
        self._root = self._level([schema])

    def check(self, arguments: JsonObject) -> None:
        """Raises `invalid_arguments` for a misspelt field, or for an unknown filter of a write."""
        if errors := list(islice(self._errors(self._root, arguments, ()), _MAX_ERRORS)):
            raise invalid_arguments(*errors)

    def _errors(
        self, level: _Level, value: Json, path: tuple[str | int, ...]
    ) -> Iterator[tuple[str, str]]:
        checkpoint()
        if isinstance(value, list):
            inner = self._level(level.items)
            is_described = inner.fields or inner.items or inner.map_values
            for index, item in enumerate(value if is_described else ()):
                if type(item) in _CONTAINERS:
                    yield from self._errors(inner, item, (*path, index))
            return
        is_closed: bool | None = None
        for name, member in value.items():
            schemas = level.fields.get(name) or level.map_values
            if not schemas:
                if listed := _meant(level, name, value):
                    yield join_pointer([*path, name]), f"unknown field. Did you mean {listed}?"
                    continue
                if is_closed is None:
                    is_closed = self._is_closed(level, value, path)
                if is_closed:
                    yield join_pointer([*path, name[:80]]), _unknown_filter(level, name[:80])
            elif type(member) in _CONTAINERS:
                yield from self._errors(self._level(schemas), member, (*path, name))

    def _is_closed(self, level: _Level, value: JsonObject, path: tuple[str | int, ...]) -> bool:
        if not (self._filters and path and level.by_spelling) or level.is_open:
            return False
        return self._filters.must_be_listed(path, level.fields, value)

    def _level(self, schemas: Sequence[Json]) -> _Level:
        if (level := self._levels.get(key := tuple(map(id, schemas)))) is None:
            level = _Level()
            for part in flatten(schemas, self._resolve, _SAME_VALUE):
                for name, schema in part.get("properties", {}).items():
                    level.fields.setdefault(name, []).append(schema)
                    if schema is not False:
                        level.by_spelling.setdefault(spelling(name), name)
                level.items += filter(None, [*part.get("prefixItems", ()), part.get("items")])
                mapped = [*part.get("patternProperties", {}).values()]
                mapped.append(part.get("additionalProperties"))
                level.is_open |= True in mapped or {} in mapped
                level.map_values += [each for each in mapped if each and each is not True]
            self._levels[key] = level
        return level


def _unknown_filter(level: _Level, name: str) -> str:
    listed = list(level.by_spelling.values())
    named = ", ".join(listed[:_MAX_NAMED]) + ", …" * (len(listed) > _MAX_NAMED)
    hint = did_you_mean(name, listed) or f" The fields are: {named}."
    return f"unknown field. If the API ignored it, this call could reach more than you mean.{hint}"


def _meant(level: _Level, name: str, given: JsonObject) -> str | None:
    """Returns the declared field that `name` is a misspelling of, if any."""
    if not level.by_spelling or len(name) > _LONGEST_NAME:
        return None
    checkpoint()
    listed = level.by_spelling.get(spelling(name))
    # Records have `_id` beside `id`, and `@type` beside `type`.
    return None if listed in given and name[1:] == listed else listed
