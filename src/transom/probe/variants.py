"""Filters and sorts to read a list with, from the document and from the items already read."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from transom.model import Json, JsonObject, Tool
from transom.paging.names import normalize
from transom.probe.inputs import InputField, optional_fields

_SORT = re.compile(r"(sort|order)(by|ing|field|fields|key|column|on)?")
_DIRECTION = re.compile(r"(asc|desc)(ending)?", re.IGNORECASE)
_NO_FILTER = re.compile(r"sort|order|direction|field|expand|include|embed|format|view|select|meta")
_FILTER_OBJECTS = ("filter", "filters", "where")
_DESCRIBING = ("description", "default", "example", "examples")
_LONGEST_VALUE = 80

Columns = dict[str, Counter[Json]]
"""How often each value occurs, for each field of the items."""


class Variant(NamedTuple):
    """One more argument for a list: a filter or a sort."""

    field: InputField
    value: Json
    is_sort: bool = False
    match: tuple[str, Json] | None = None
    """The field and value that every item should have, where that is known."""

    def admits(self, item: Json) -> bool:
        if self.match is None or not isinstance(item, dict):
            return True
        column, value = self.match
        return str(item.get(column, value)).lower() == str(value).lower()

    def __str__(self) -> str:
        value = [self.value] if self.field.item else self.value
        return f"{'.'.join(self.field.path)} = {json.dumps(value, ensure_ascii=False)}"


def filters(tool: Tool, arguments: JsonObject, items: list[Json]) -> Iterator[Variant]:
    """Yields filters to try on a list, first those that the items can be checked against."""
    columns, splits = _columns(items), _splits(items)
    fields = [f for f in optional_fields(tool, arguments) if not _NO_FILTER.search(f.name.lower())]
    for column, value in splits.items():
        for field in fields:
            is_allowed = not field.choices or value in field.choices
            if normalize(field.name) == normalize(column) and is_allowed:
                yield Variant(field, value, match=(column, value))
    for field in fields:
        if normalize(field.name) in _FILTER_OBJECTS and field.types == {"object"}:
            for column, value in list(splits.items())[:1]:
                yield Variant(field, {column: value}, match=(column, value))
    names = set(map(normalize, columns))
    for field in sorted(fields, key=lambda field: normalize(field.name) not in names):
        others = [value for value in field.choices if value != field.keywords.get("default")]
        yield from (Variant(field, value) for value in others[:2])


def sorts(tool: Tool, arguments: JsonObject, items: list[Json]) -> Iterator[Variant]:
    """Yields sorts to try on a list.

    Sorts on a column with many ties come first, as only ties can make the order unstable.
    """
    columns = _columns(items)
    tied = [name for name, values in columns.items() if len(values) < values.total()]
    # A database may skip a sort in which all values are equal, so such columns come last.
    tied.sort(key=lambda name: (len(columns[name]) == 1, len(columns[name])))
    for field in optional_fields(tool, arguments):
        if not _SORT.fullmatch(normalize(field.name)) or not field.scalar.types <= {"string"}:
            continue
        text = " ".join(str(field.keywords.get(key, "")) for key in _DESCRIBING)
        described = set(re.findall(r"\w+", text))
        if field.choices:
            values = [str(one) for one in field.choices if not _DIRECTION.fullmatch(str(one))]
            values.sort(key=lambda value: _place_among(tied, value))
        elif normalize(field.name) == "order" and {"asc", "desc"} <= described:
            continue
        else:
            names = sorted(tied, key=lambda name: name not in described)[:3] or list(columns)[:1]
            direction = ":asc" if re.search(r"\w:(asc|desc)\b", text) else ""
            values = [name + direction for name in names]
        yield from (Variant(field, value, is_sort=True) for value in values)


def _place_among(columns: list[str], sort: str) -> int:
    """Returns the index of the column that `sort` names, as `-status` or `STATUS_DESC` does.

    If it names no column, the result is `len(columns)`.
    """
    named = normalize(_DIRECTION.sub("", sort)).strip(" :+,")
    return next((n for n, name in enumerate(columns) if normalize(name) == named), len(columns))


def _columns(items: list[Json]) -> Columns:
    columns: Columns = {}
    for item in items:
        for name, value in item.items() if isinstance(item, dict) else ():
            if isinstance(value, str | int | float) and 0 < len(str(value)) <= _LONGEST_VALUE:
                columns.setdefault(name, Counter())[value] += 1
    return columns


def _splits(items: list[Json]) -> JsonObject:
    """Maps each column to a value that several items have, the commonest value first.

    The first item never has that value, so a filter that the API ignores shows on page 1.
    """
    first = items[0] if items and isinstance(items[0], dict) else {}
    found = []
    for name, values in _columns(items).items():
        common = ((count, name, value) for value, count in values.most_common(2) if count > 1)
        found += [one for one in common if name in first and one[2] != first[name]][:1]
    return {name: value for _, name, value in sorted(found, key=lambda one: -one[0])}
