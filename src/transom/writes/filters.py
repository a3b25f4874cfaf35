"""Which values of a write choose its records. A document does not say, so its words decide.

A blank filter often means "all" to an API. So where a write may reach many records, a parameter
counts as a filter unless its name shows that it is none.
"""

import re
from collections.abc import Collection, Iterator
from functools import cached_property

from transom.model import Json, JsonObject, Tool, join_pointer
from transom.model.values import parse_stringified
from transom.naming import cached_by_name, singular, word_set, words
from transom.problems import Problem, invalid_arguments
from transom.schema import Shape, ShapeResolver

Path = tuple[str | int, ...]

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
_HEADER = re.compile(r"[xX]-|[A-Z]\w*-")
_PLUMBING = word_set(
    """request correlation trace span idempotency version accept content language locale
    forwarded auth authorization token signature csrf xsrf api is if"""
)
_CREATING = word_set("create creates add adds new insert upload uploads")
_UPDATING = word_set("update updates set sets edit modify replace put patch save assign configure")
_EMPTYING = word_set("purge clear flush empty prune truncate clean cleanup invalidate evict")
_ON_THE_RECORD = word_set("delete remove destroy cancel revoke force hard soft permanent")
_MANY = word_set("bulk batch many multiple mass")
_CONTAINERS = word_set("collection table index bucket entity model type")
_SELF = word_set("me self current")
_SETTINGS = word_set("settings preferences prefs config configuration profile")
# `/tasks/{id}`, `/tasks({id})`, `/tasks/{id}:close` and `/tasks/{id}/close`, but no `/{id}/tasks`.
_ONE_RECORD = re.compile(r"\{([^{}]+)\}[^/{]*(?:/[^/{]*[^/{s])?$")
_NO_ITEMS = re.compile(r"[\s,\u200b\ufeff]*|null")


def creates(tool: Tool) -> bool:
    name = words(tool.operation_id or "")
    verbs = [*name[:2], *name[-1:], *words(tool.summary)[:1]]
    is_post = tool.route.startswith("POST ") and tool.effect != "delete"
    return is_post and not _CREATING.isdisjoint(verbs)


class Filters:
    """What one operation that writes is aimed at."""

    def __init__(self, tool: Tool) -> None:
        self._tool = tool
        method, _, target = tool.route.partition(" ")
        path = re.split(r"[?#]", target)[0].rstrip("/")
        parent, last = ["", *path.split("/")][-2:]
        name, ending = words(tool.operation_id or ""), words(re.sub(r"\{[^{}]*\}", "", last))
        said = words(tool.summary)[:1] if tool.summary != tool.route else []
        says_update = not (_UPDATING | _CREATING).isdisjoint([*name, *ending, *said])
        self.deletes, self.creates = tool.effect == "delete", creates(tool)
        self._empties = not _EMPTYING.isdisjoint([*name, *ending])
        self._replaces = method == "PUT"
        self._updates = says_update or method in ("PUT", "PATCH")

        # How many records it reaches.
        is_list, names_many = _is_plural(last), any(map(_is_plural, name[-1:]))
        # In `updateScanAllSchedule`, "all" is a part of one thing's name.
        says_all = "all" in (*name[-1:], *ending) or (
            "all" in name and (names_many or self.deletes)
        )
        self._is_bulk = says_all or not _MANY.isdisjoint([*name, *ending])
        self._is_many = self._is_bulk or is_list or names_many
        collections = [word for word in words(path) if _is_plural(word)]
        self._subjects = {singular(word) for word in (*collections[-1:], *name[-1:])}
        variable = _ONE_RECORD.search(path)
        has_id = bool(variable and _CONTAINERS.isdisjoint(words(variable[1])))
        is_settings = last in _SETTINGS and not (self.deletes or _is_plural(parent))
        is_own = last in _SELF or last.startswith("@") or is_settings
        self._is_one = (has_id or is_own) and not self._is_bulk
        """Its path names one record, which an action or a part may follow."""
        self._is_record = self._is_one and (is_own or not ending)
        # A part of a record, such as `/zones/{id}/cache`, may itself hold many.
        is_part = not self._is_record and (
            self._empties
            or (method == "DELETE" and _ON_THE_RECORD.isdisjoint(ending))
            or (method == "PATCH" and says_update)
        )
        self.needs_one = (is_part or not self._is_one) and (
            self.deletes or (self._is_bulk and not self.creates) or method == "PATCH"
        )
        """Whether the write may reach every record if it has no filter."""
        self._surely_needs_one = self.needs_one and (
            self._is_many or (self.deletes and not self._is_one)
        )

        # What its body is for.
        is_put = self._replaces and (says_update or "{" in path or not self._is_many)
        self._sets_body = self.creates or (
            not self._is_bulk and (self._is_record or is_put or (self._is_one and self._updates))
        )
        """Its body is what a record is to hold, whatever the fields are called."""
        # `POST /issues` adds to a list, and `POST /archive-issues` acts on one.
        posts_to_list = is_list and not (len(ending) > 1 and ending[0] in name[:1])
        self._mostly_sets_body = not self._is_bulk and (
            method != "POST" or posts_to_list or (says_update and not self._is_many)
        )
        self.has_parameter = cached_by_name(self._has_parameter)
        self.has_field = cached_by_name(self._has_field)

    def _has_parameter(self, name: str) -> bool:
        if is_option(name):
            return False
        if _is_text(name):
            return self._surely_needs_one
        if self.deletes or not (self._is_one or self.creates):
            return True
        is_ids = not self.creates and _ends_in(name, _IDS) and not self._updates
        return self.needs_one or is_ids or names_a_filter(name) or words(name) in (["id"], ["ids"])

    def _has_field(self, name: str) -> bool:
        """For a field at the top of the body. Most fields of a delete are filters."""
        if self.deletes:
            return self.has_parameter(name)
        if self._sets_body or self._mostly_sets_body:
            return not self._sets_body and self._chooses(name)
        if self._is_bulk:
            return not (is_option(name) or _is_text(name))
        return _selects(name) or (_ends_in(name, _ID) and not self._is_one)

    def _chooses(self, name: str) -> bool:
        """Whether it is a filter beyond doubt: `where` or `task_ids`, but not `saved_filters`."""
        return _selects(name) and self._subjects.issuperset(map(singular, words(name)[:-1]))

    def may_be_a_value(self, name: str, is_field: bool) -> bool:
        """Whether this filter is none in a call that `is_aimed`."""
        if self.deletes or not is_field:
            return _is_text(name)
        return not (self._chooses(name) if self._updates else _selects(name))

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
        if self._is_many:
            return not self.deletes and self._chooses(name)
        is_required = name in self._shapes.root.required or name in self._body_shape.required
        return is_required and _ends_in(name, _REFERENCES | self._subjects)

    def _is_subjects_id(self, name: str) -> bool:
        """What is emptied holds many records, which its own id does not tell apart."""
        is_id = _ends_in(name, _ID | _IDS) and self._subjects.issuperset(words(name)[:-1])
        return is_id and not self._empties

    def _in_body(self, body: JsonObject) -> list[str]:
        """The fields that surely choose records. In `{ids, state}`, an update may set `state`."""
        names = [name for name in body if self.has_field(name)]
        if self.deletes:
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
        if not self.needs_one or self.is_in(arguments.get("body")):
            return []
        given = [
            name
            for name in arguments
            if (self.deletes if name == "body" else self.has_parameter(name))
            and f"{{{name}}}" not in self._tool.route
            and not _is_plumbing(name)
        ]
        valued = [name for name in given if not is_blank(arguments[name])]
        # A header may only name the account, so its value stands in for no other filter.
        if not all(map(_HEADER.match, valued)):
            return []
        nulls = [n for n in given if arguments[n] is None and not (valued and _HEADER.match(n))]
        return self._likely_filters(nulls, self._shapes.root)

    def blank_in_body(self, body: JsonObject) -> list[str]:
        """The filters of a body that chooses no records."""
        return self._likely_filters(self._in_body(body), self._body_shape)

    def _likely_filters(self, names: list[str], holder: Shape) -> list[str]:
        """The likeliest first. Where the write may well be of one thing, a flag is an option."""
        if not self._surely_needs_one:
            shapes = {name: self._shapes.of(holder.properties.get(name, ())) for name in names}
            names = [name for name in names if shapes[name].types != ("boolean",)]
        return sorted(names, key=_selects, reverse=True)

    def may_vanish(self, path: Path, value: Json) -> bool:
        """Whether an empty value that a form or query cannot carry means the same as none."""
        replaces = self._replaces and path[0] == "body"
        if replaces and self._is_record:
            return True
        if any(_selects(str(step)) for step in path):
            return False
        # What sends or runs something may take a missing list for "all".
        is_new = self.creates and not (self._tool.destructive and isinstance(value, list))
        return is_new or (replaces and not self._is_many)

    def must_be_listed(self, path: Path, listed: Collection[str], given: JsonObject) -> bool:
        """Whether an unknown field of the object at `path` may be a filter that the API ignores."""
        steps = [step for step in path if isinstance(step, str)]
        has = self.has_field if steps[:1] == ["body"] else self.has_parameter
        if any(names_a_filter(step) and has(step) for step in steps):
            return True
        if not self.needs_one or len(steps) < len(path):  # A list holds records.
            return False
        if any(self._is_subjects_id(name) and not is_blank(given.get(name)) for name in listed):
            return False
        if self.deletes:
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
    """Whether it is about the request, as a trace's header or an update's mask is."""
    parts = words(name)
    return parts[-1:] == ["mask"] or bool(_HEADER.match(name) and _PLUMBING.intersection(parts))


def _ends_in(name: str, endings: frozenset[str]) -> bool:
    return not endings.isdisjoint(words(name)[-1:])


def _is_plural(word: str) -> bool:
    return singular(word) != word and word not in _SETTINGS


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
