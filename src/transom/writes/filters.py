"""Finds the values of a write that choose its records. No document says, so names decide.

A blank filter often means "all" to an API. So where a write may reach many records, a parameter
counts as a filter unless its name shows that it is none.
"""

import re
from collections.abc import Collection, Iterator
from functools import cached_property

from transom.model import Json, JsonObject, Tool, join_pointer
from transom.model.values import Path, parse_stringified
from transom.naming import cached_by_name, singular, word_set, words
from transom.problems import Problem, invalid_arguments
from transom.schema import Shape, ShapeResolver
from transom.writes.reach import Reach

_FILTERS = word_set("filter filters where query q selector criteria conditions")
_ID, _IDS = word_set("id uuid"), word_set("ids uuids")
_REFERENCES = _ID | word_set("number reference ref code key")
_OPTIONS = word_set(
    """expand fields sort orderby ordering limit pretty notify dryrun force cascade recursive wait
    timeout async"""
)
_TEXTS = word_set(
    """description desc note notes comment message reason feedback memo text title summary caption
    bio value"""
)
# A batch with none of these does nothing.
_CHANGES = word_set("actions operations ops changes updates edits patches commands requests")
_HEADER = re.compile(r"[xX]-|[A-Z]\w*-")
_PLUMBING = word_set(
    """request correlation trace span idempotency version accept content language locale
    forwarded auth authorization token signature csrf xsrf api is if"""
)
_NO_ITEMS = re.compile(r"[\s,\u200b\ufeff]*|null")


class Filters:
    """Says which arguments of one write are filters: values that choose the records it acts on."""

    def __init__(self, tool: Tool) -> None:
        self._tool = tool
        self.reach = Reach(tool)
        self.has_parameter = cached_by_name(self._has_parameter)
        self.has_field = cached_by_name(self._has_field)

    def _has_parameter(self, name: str) -> bool:
        if is_option(name):
            return False
        if _is_text(name):
            return self.reach.surely_needs_filter
        if self.reach.deletes or not (self.reach.is_one or self.reach.creates):
            return True
        is_ids = not self.reach.creates and _ends_in(name, _IDS) and not self.reach.updates
        return (
            self.reach.needs_filter
            or is_ids
            or names_a_filter(name)
            or words(name) in (["id"], ["ids"])
        )

    def _has_field(self, name: str) -> bool:
        """Whether a top-level field of the body is a filter. Most fields of a delete are."""
        if self.reach.deletes:
            return self.has_parameter(name)
        if self.reach.sets_body or self.reach.mostly_sets_body:
            return not self.reach.sets_body and self._chooses(name)
        if self.reach.is_bulk:
            return not (is_option(name) or _is_text(name) or _ends_in(name, _CHANGES))
        return _selects(name) or (_ends_in(name, _ID) and not self.reach.is_one)

    def _chooses(self, name: str) -> bool:
        """Whether `name` is surely a filter: `where` or `task_ids`, but not `saved_filters`."""
        return _selects(name) and self.reach.subjects.issuperset(map(singular, words(name)[:-1]))

    def may_be_a_value(self, name: str, is_field: bool) -> bool:
        """Whether the filter `name` may be mere data, as `reason` is, once ids name the records.

        `is_field` is true for a field of the body, and false for a parameter.
        """
        if self.reach.deletes or not is_field:
            return _is_text(name)
        return not (self._chooses(name) if self.reach.updates else _selects(name))

    def is_aimed(self, given: JsonObject) -> bool:
        """Whether these parameters and body fields name the records, as an `order_id` does."""
        return any(
            self._identifies(name) or (isinstance(value, list) and isinstance(value[0], dict))
            for name, value in given.items()
            if not is_blank(value)
        )

    def _identifies(self, name: str) -> bool:
        if self._is_subjects_id(name):
            return True
        if self.reach.is_many:
            return not self.reach.deletes and self._chooses(name)
        is_required = name in self._shapes.root.required or name in self._body_shape.required
        return is_required and _ends_in(name, _REFERENCES | self.reach.subjects)

    def _is_subjects_id(self, name: str) -> bool:
        """Whether `name` is the id of what the write acts on.

        The id of a thing that is emptied does not count, since that thing holds many records.
        """
        is_id = _ends_in(name, _ID | _IDS) and self.reach.subjects.issuperset(words(name)[:-1])
        return is_id and not self.reach.empties

    def _in_body(self, body: JsonObject) -> list[str]:
        """The fields that surely choose records. In `{ids, state}`, an update may set `state`."""
        names = [name for name in body if self.has_field(name)]
        if self.reach.deletes:
            return names
        # Where an object holds the changes, the fields beside it are filters.
        changes = {n for n, value in body.items() if isinstance(value, dict) and not _selects(n)}
        return [name for name in names if (name not in changes if changes else _selects(name))]

    def is_in(self, body: Json) -> bool:
        """Whether a body chooses records: by a filter with a value, or by listing them."""
        if not isinstance(body, dict):
            return isinstance(body, list) and not is_blank(body)
        lists = [name for name, value in body.items() if isinstance(value, list)]
        return not all(is_blank(body[name]) for name in (*lists, *self._in_body(body)))

    def lost_to_null(self, arguments: JsonObject) -> list[str]:
        """The filters that are null, if the write could reach every record without them."""
        if not self.reach.needs_filter or self.is_in(arguments.get("body")):
            return []
        given = [
            name
            for name in arguments
            if (self.reach.deletes if name == "body" else self.has_parameter(name))
            and f"{{{name}}}" not in self._tool.http.route
            and not _is_plumbing(name)
        ]
        valued = [name for name in given if not is_blank(arguments[name])]
        # A header may only name the account, so its value stands in for no other filter.
        if not all(map(_HEADER.match, valued)):
            return []
        nulls = [n for n in given if arguments[n] is None and not (valued and _HEADER.match(n))]
        return self._likely_filters(nulls, self._shapes.root)

    def blank_in_body(self, body: JsonObject) -> list[str]:
        """The blank filters of a body that chooses no records, the likeliest first."""
        return self._likely_filters(self._in_body(body), self._body_shape)

    def _likely_filters(self, names: list[str], holder: Shape) -> list[str]:
        """`names`, the likeliest filter first. Flags count only if a filter is surely needed."""
        if not self.reach.surely_needs_filter:
            shapes = {name: self._shapes.of(holder.properties.get(name, ())) for name in names}
            names = [name for name in names if shapes[name].types != ("boolean",)]
        return sorted(names, key=_selects, reverse=True)

    def may_vanish(self, path: Path, value: Json) -> bool:
        """Whether leaving out an empty `value`, which a form or query cannot carry, means the same.

        It does in a PUT of one record and in most creates. A lost filter would widen the write.
        """
        replaces = self.reach.replaces and path[0] == "body"
        if replaces and self.reach.is_record:
            return True
        if any(_selects(str(step)) for step in path):
            return False
        # What sends or runs something may take a missing list for "all".
        is_new = self.reach.creates and not (
            self._tool.listing.destructive and isinstance(value, list)
        )
        return is_new or (replaces and not self.reach.is_many)

    def must_be_listed(self, path: Path, listed: Collection[str], given: JsonObject) -> bool:
        """Whether the object at `path` must refuse unknown fields, as one may be a misspelt filter.

        The API might ignore that filter. `listed` is the schema's fields, and `given` the object.
        """
        steps = [step for step in path if isinstance(step, str)]
        has = self.has_field if steps[:1] == ["body"] else self.has_parameter
        if any(names_a_filter(step) and has(step) for step in steps):
            return True
        if not self.reach.needs_filter or len(steps) < len(path):  # A list holds records.
            return False
        if any(self._is_subjects_id(name) and not is_blank(given.get(name)) for name in listed):
            return False
        if self.reach.deletes:
            return any(map(self.has_parameter, listed))
        return path == ("body",) and any(_selects(name) and has(name) for name in listed)

    @cached_property
    def _shapes(self) -> ShapeResolver:
        return ShapeResolver(self._tool.schema())

    @cached_property
    def _body_shape(self) -> Shape:
        return self._shapes.of(self._shapes.root.properties.get("body", ()))


def names_a_filter(name: str) -> bool:
    return _ends_in(name, _FILTERS)


def _selects(name: str) -> bool:
    return _ends_in(name, _FILTERS | _IDS)


def _is_text(name: str) -> bool:
    return _ends_in(name, _TEXTS)


def _is_plumbing(name: str) -> bool:
    """Whether `name` is about the request itself, as a trace header or an update mask is."""
    parts = words(name)
    return parts[-1:] == ["mask"] or bool(_HEADER.match(name) and _PLUMBING.intersection(parts))


def _ends_in(name: str, endings: frozenset[str]) -> bool:
    return not endings.isdisjoint(words(name)[-1:])


def is_option(name: str) -> bool:
    """Whether `name` says how an operation runs or answers, and not what it acts on."""
    return "".join(words(name)) in _OPTIONS


def is_blank(value: Json) -> bool:
    """Whether `value` is empty at every depth. Some APIs take a filter as JSON in a string."""
    if isinstance(value, str):
        return value.strip() in ("", "{}", "[]")
    if isinstance(value, list | dict):
        return all(map(is_blank, value.values() if isinstance(value, dict) else value))
    return value is None


def blank_in(value: Json, path: Path, counts_null: bool) -> Path | None:
    """The path of a filter's blank part, if any. A null member counts only with `counts_null`."""
    if isinstance(value, str):
        if _selects(str(path[-1])) and _NO_ITEMS.fullmatch(value):
            return path
        if isinstance(parsed := parse_stringified(value), list | dict):
            return path if blank_in(parsed, path, counts_null) else None
    members = _blank_members(value, path, counts_null) if isinstance(value, list | dict) else None
    return (members and next(members, None)) or (path if is_blank(value) else None)


def _blank_members(value: Json, path: Path, counts_null: bool) -> Iterator[Path]:
    is_object = isinstance(value, dict)
    for key, member in value.items() if is_object else enumerate(value):
        if member and isinstance(member, list | dict):
            yield from _blank_members(member, (*path, key), counts_null)
        elif is_blank(member) and (member is not None or counts_null or not is_object):
            yield (*path, key)


def inner_filters(value: Json, path: Path) -> Iterator[tuple[Path, Json]]:
    """The filters at any depth of a body, as those of each change in a batch."""
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(member, dict) and key in ("filter", "where"):
            yield (*path, key), member
        elif isinstance(member, list | dict):
            yield from inner_filters(member, (*path, key))


def blank_filter(path: Path) -> Problem:
    return invalid_arguments(
        (
            join_pointer(step if isinstance(step, int) else step[:80] for step in path),
            "it is blank or empty, and without it this call could reach more than you mean. "
            "Give it a value. Only if no such limit is meant, leave it out.",
        )
    )
