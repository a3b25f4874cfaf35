"""Compares a write's body with the stored record, to say what each field is before and after."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from transom.answers.members import IDS, WRAPPERS
from transom.model import Json, JsonObject, Tool, at_pointer, join_pointer
from transom.model.operation import without_variables
from transom.model.secrets import HIDDEN
from transom.model.values import Path, is_json_patch
from transom.naming import singular, words
from transom.schema import Shape
from transom.updates.forms import BodyForms
from transom.updates.json_patch import patched, paths_changed_by
from transom.updates.records import (
    is_other_record,
    is_version,
    record_in,
    refers_by_id,
    twin_of,
    unwrapped,
)

WHOLE = "content"
"""The name under which a value is shown that is no record, such as a list."""

_LABELS = ("title", "subject", "login", "username", "name", "display_name", "email", "slug", "key")
_LONGEST_LABEL = 200
# These differ from one read to the next, though nobody has changed the record.
_VOLATILE_NAME = re.compile(
    r"last_(seen|access(ed)?|used|active|activity|viewed|ping|heartbeat)(_\w+)?|views?(_count)?"
    r"|uptime(_\w+)?|expires_in|now|(server|current)_time|took|request_id|trace_id"
)
_SIGNED_LINK = re.compile(r"(?i)https?://\S*[?&][\w-]*(sig|signature|expires|token)=")


class Field(NamedTuple):
    """One field that a write sets."""

    path: Path
    before: Json
    after: Json
    is_shown: bool = True
    """False if the record has no such field, so that nothing is known of `before`."""


class RecordDifferences:
    """Works out what the calls of one operation do to their record."""

    def __init__(self, tool: Tool) -> None:
        self._forms = BodyForms(tool.schema())
        self._method = tool.http.method
        self._erases = self._method == "PUT" and tool.input.put_mode != "merge"
        last_name = without_variables(tool.http.path).rstrip("/").rpartition("/")[2]
        self._noun = [singular(word) for word in words(last_name)]

    def without_passwords(self, arguments: JsonObject) -> JsonObject:
        """Hides each argument that the schema marks as a password, or as never read back."""
        hidden: JsonObject = self._hidden(self._forms.arguments, arguments)
        return hidden

    def fields(self, body: Json, answer: Json, fixed: Collection[str]) -> dict[str, Field]:
        """Each field that `body` sets or erases, by its dotted name.

        `answer` is the read's, or `None` for a new record. Both are as the caller may see them. A
        field whose pointer is `fixed` is the vendor's own, and left out unless the record has it.
        """
        if self._method == "PATCH" and body and is_json_patch(body):
            found = list(_patched_fields(body, _record(answer, ())))
        elif isinstance(body, dict):
            found = self._set_fields(body, answer)
        else:
            is_whole = self._method == "PUT" and body is not None
            found = [Field((), _like(answer, body), body, answer is not None)] * is_whole
        found = [field for field in found if field.is_shown or not _is_within(field.path, fixed)]
        if self._method == "POST" and not any(field.is_shown for field in found):
            return {}  # It is an action, whose body is no part of the record.
        names = [self._name(field.path) for field in found]
        uses = Counter(names)
        return {
            name if uses[name] == 1 else join_pointer(field.path): field
            for name, field in zip(names, found, strict=True)
        }

    def _set_fields(self, body: JsonObject, answer: Json) -> list[Field]:
        lists = [name for name, value in body.items() if isinstance(value, list)]
        if isinstance(answer, list) and len(lists) == 1:  # As in `PUT /labels {"labels": […]}`.
            answer = {lists[0]: answer}
        wrapped = [body[name] for name in body if self._wraps(name, body[name])]
        stored = record_in(answer, body.keys()) or _record(answer, wrapped[0] if wrapped else ())
        found = list(self._leaves(body, stored, ()))
        return found + list(self._erased(body, stored)) if self._erases else found

    def _leaves(self, given: JsonObject, stored: JsonObject, path: Path) -> Iterator[Field]:
        for name, after in given.items():
            own = name if name in stored else twin_of(name, stored)
            before = stored.get(own or name)
            match after, before:
                case dict(), dict() if after and is_other_record(after, before) is False:
                    yield from self._leaves(after, before, (*path, name))
                case _ if own is None and not path and self._wraps(name, after):
                    yield from self._leaves(after, stored, (name,))
                case _:
                    before = _ids_of(before) if refers_by_id(name) else _like(before, after)
                    yield Field((*path, name), before, after, own is not None)

    def _erased(self, body: JsonObject, stored: JsonObject) -> Iterator[Field]:
        """The fields that a PUT loses if its body is sent as given."""
        form, path = self._forms.of(self._forms.body, body), tuple[str, ...]()
        if name := next((name for name in body if self._wraps(name, body[name])), None):
            body, stored, path = body[name], stored.get(name, stored), (name,)
            form = self._forms.of(form.listed.get(name, self._forms.any), body)
        for name, value in stored.items() if isinstance(stored, dict) else ():
            is_lost = name not in (*body, *IDS) and value not in (None, "", [], {})
            if is_lost and form.writable(name) and not is_version(name, value):
                yield Field((*path, name), _brief(value), None)

    def _wraps(self, name: str, value: Json) -> bool:
        """Whether a body's field holds the record itself, as `user` does in `PUT /users/7`."""
        return bool(value) and isinstance(value, dict) and self._is_wrapper(name)

    def _is_wrapper(self, name: str | int) -> bool:
        return name in WRAPPERS or (bool(self._noun) and words(str(name)) == self._noun)

    def _name(self, path: Path) -> str:
        steps = [step for step in path[:-1] if not self._is_wrapper(step)]
        return ".".join(map(str, (*steps, *path[-1:]))) or WHOLE

    def _hidden(self, shape: Shape, value: Json) -> Json:
        if value and ("writeOnly" in shape.keywords or shape.keywords.get("format") == "password"):
            return HIDDEN if isinstance(value, str) else value
        if isinstance(value, list):
            return [self._hidden(self._forms.items(shape), item) for item in value]
        if not isinstance(value, dict):
            return value
        listed = self._forms.of(shape, value).listed
        return {
            name: self._hidden(listed[name], member) if name in listed else member
            for name, member in value.items()
        }


def removed_record(answer: Json) -> JsonObject:
    """What a delete removes, as it is shown.

    Another record within it has only its id and name, since the rest changes with that record.
    """
    record = (unwrapped(answer) or answer) if isinstance(answer, dict) else {WHOLE: answer}
    steady: JsonObject = _steady({name: _brief(value) for name, value in record.items()})
    return steady


def label_of(answer: Json) -> dict[str, str]:
    """The field by which a person knows the record in `answer`, if it has one."""
    record = record_in(answer, _LABELS) or {}
    return {name: record[name][:_LONGEST_LABEL]} if (name := _label_name(record)) else {}


def _record(answer: Json, names: Collection[str]) -> JsonObject:
    if not isinstance(answer, dict):
        return {}
    return record_in(answer, names) or unwrapped(answer) or {}


def _patched_fields(steps: list[JsonObject], stored: JsonObject) -> Iterator[Field]:
    """The fields that a JSON Patch changes. There are none if it does not fit the record."""
    with suppress(LookupError):
        changed = patched(stored, steps)
        for path in paths_changed_by(steps, stored):
            is_shown, after = _at(stored, path, HIDDEN) is not HIDDEN, _at(changed, path, None)
            yield Field(path, _at(stored, path, None), after, is_shown)


def _at(value: Json, path: Path, default: Json) -> Json:
    with suppress(LookupError):
        return at_pointer(value, join_pointer(path))
    return default


def _is_within(path: Path, pointers: Collection[str]) -> bool:
    whole = "body", *path
    return any(join_pointer(whole[:end]) in pointers for end in range(1, len(whole) + 1))


def _like(before: Json, after: Json) -> Json:
    """`before` in the form of `after`: a stored `{"id": 3, …}` is 3 beside a given 4."""
    if isinstance(before, list) and isinstance(after, list) and after:
        members = {name: None for item in after if isinstance(item, dict) for name in item}
        return [_like(item, members or after[0]) for item in before]
    if not isinstance(before, dict) or not (id_name := _id_name(before)):
        return before if isinstance(after, dict) else _brief(before)
    if isinstance(after, dict):
        return _brief(before) | {name: _brief(before[name]) for name in after if name in before}
    if isinstance(after, str) and after != HIDDEN and not isinstance(before[id_name], str):
        return before[_label_name(before) or id_name]
    return before[id_name] if isinstance(after, str | int) else _brief(before)


def _ids_of(value: Json) -> Json:
    if isinstance(value, list):
        return [_ids_of(item) for item in value]
    return value[name] if isinstance(value, dict) and (name := _id_name(value)) else value


def _brief(value: Json) -> Json:
    """`value`, with only the id and the name of each record in it."""
    if isinstance(value, list):
        return [_brief(item) for item in value]
    if not isinstance(value, dict):
        return value
    if id_name := _id_name(value):
        return {name: value[name] for name in (id_name, _label_name(value)) if name}
    return {name: _brief(member) for name, member in value.items()}


def _steady(value: Json) -> Json:
    """`value` without what differs at each read: some fields, and the query of a signed link."""
    if isinstance(value, list):
        return [_steady(item) for item in value]
    if isinstance(value, dict):
        names = (name for name in value if not _VOLATILE_NAME.fullmatch("_".join(words(name))))
        return {name: _steady(value[name]) for name in names}
    is_signed = isinstance(value, str) and _SIGNED_LINK.match(value)
    return value.partition("?")[0] if is_signed else value


def _id_name(record: JsonObject) -> str:
    return next((name for name in IDS if record.get(name) is not None), "")


def _label_name(record: JsonObject) -> str:
    return next((name for name in _LABELS if record.get(name) and type(record[name]) is str), "")
