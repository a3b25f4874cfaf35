"""Which values of a write choose its records. A document does not say, so its words decide.

A blank filter often means "all" to an API. So where a write may reach many records, a parameter
counts as a filter unless its name shows that it is none.
"""

import re
from collections.abc import Iterator

from transom.model import Json, Tool, join_pointer
from transom.naming import cached_by_name, words
from transom.problems import Problem, invalid_arguments

Path = tuple[str | int, ...]

_FILTERS = frozenset(
    {"filter", "filters", "where", "query", "q", "selector", "criteria", "conditions"}
)
_OPTIONS = frozenset(
    {"expand", "fields", "sort", "orderby", "ordering", "limit", "pretty", "notify", "dryrun"}
    | {"force", "cascade", "recursive", "wait", "timeout", "async"}
)
_TEXTS = frozenset(
    {"description", "desc", "note", "notes", "comment", "message", "reason", "text", "title"}
    | {"summary", "caption", "bio", "value"}
)
_CREATING = frozenset({"create", "creates", "add", "adds", "new", "insert", "upload", "uploads"})
_MANY = frozenset({"bulk", "batch", "many", "all", "multiple", "mass"})
_CONTAINERS = frozenset({"collection", "table", "index", "bucket", "entity", "model", "type"})
_SELF = ("me", "self", "current")
_SINGULAR = ("ss", "us", "settings", "preferences")
# `/tasks/{id}`, `/tasks({id})`, `/tasks/{id}:close` and `/tasks/{id}/close`, but no `/{id}/tasks`.
_ONE_RECORD = re.compile(r"\{([^{}]+)\}[^/{]*(?:/[^/{]*[^/{s])?$")


class Filters:
    """What one operation that writes is aimed at."""

    def __init__(self, tool: Tool) -> None:
        method, _, target = tool.route.partition(" ")
        path = re.split(r"[?#]", target)[0].rstrip("/")
        last = path.rpartition("/")[2]
        name = words(tool.operation_id or "")
        variable = _ONE_RECORD.search(path)
        self._is_bulk = not _MANY.isdisjoint([*name, *words(last)])
        has_id = bool(variable and _CONTAINERS.isdisjoint(words(variable[1])))
        is_one = (has_id or last in _SELF or last.startswith("@")) and not self._is_bulk
        self.deletes = tool.effect == "delete"
        verbs = [*name[:2], *name[-1:], *words(tool.summary)[:1]]
        self.creates = method == "POST" and not (self.deletes or _CREATING.isdisjoint(verbs))
        is_list = last.endswith("s") and not last.endswith(_SINGULAR)
        self.needs_one = not (is_one or self.creates) and (
            self.deletes or self._is_bulk or (method == "PATCH" and is_list)
        )
        """Whether the write reaches every record if it has no filter."""
        self._is_one = is_one
        self._sets_body = is_one or self.creates or (method == "PUT" and not self._is_bulk)
        self.has_parameter = cached_by_name(self._has_parameter)
        self.has_field = cached_by_name(self._has_field)

    def _has_parameter(self, name: str) -> bool:
        parts = words(name)
        if is_option(name):
            return False
        if _TEXTS.intersection(parts[-1:]):
            return self.needs_one
        if self.deletes or not (self._is_one or self.creates):
            return True
        return names_a_filter(name) or parts in (["id"], ["ids"])

    def _has_field(self, name: str) -> bool:
        """For a field at the top of the body. Most fields of a delete are filters."""
        if self.deletes:
            return self.has_parameter(name)
        parts = words(name)
        is_ids = parts == ["ids"] or (self._is_bulk and parts[-1:] == ["ids"])
        return not self._sets_body and (is_ids or names_a_filter(name))

    def is_in(self, body: Json) -> bool:
        """Whether a body chooses records: by a filter with a value, or by listing them."""
        if not isinstance(body, dict):
            return isinstance(body, list) and not is_blank(body)
        return any(
            (isinstance(value, list) or self.has_field(name)) and not is_blank(value)
            for name, value in body.items()
        )


def names_a_filter(name: str) -> bool:
    return not _FILTERS.isdisjoint(words(name)[-1:])


def is_option(name: str) -> bool:
    """Whether it says how an operation runs or answers, and not on what."""
    return "".join(words(name)) in _OPTIONS


def is_blank(value: Json) -> bool:
    """Whether it holds no value at any depth. Some APIs take a filter as JSON in a string."""
    if isinstance(value, str):
        return value.strip() in ("", "{}", "[]")
    if isinstance(value, list | dict):
        return all(map(is_blank, value.values() if isinstance(value, dict) else value))
    return value is None


def blank_in(value: Json, path: Path, counts_null: bool) -> Path | None:
    """Where a filter is blank. A null member beside others counts only with `counts_null`."""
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
