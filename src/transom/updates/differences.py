"""Compares a write's body with the stored record, to say what each field is before and after."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from transom.answers.members import IDS, WRAPPERS
from transom.model import Json, JsonObject, Tool, at_pointer, join_pointer, split_pointer
from transom.model.secrets import HIDDEN
from transom.model.values import Path, is_json_patch
from transom.naming import words
from transom.schema import Shape
from transom.updates.forms import BodyForms
from transom.updates.records import is_other_record, is_version, record_in, unwrapped

Fields = dict[str, tuple[Json, Json]]

_LABELS = ("title", "subject", "login", "username", "name", "display_name", "email", "slug", "key")
_LONGEST_LABEL = 200
# These differ from one read to the next, though nobody has changed the record.
_VOLATILE_NAME = re.compile(
    r"last_(seen|access(ed)?|used|active|activity|viewed|ping|heartbeat)(_\w+)?|views?(_count)?"
    r"|uptime(_\w+)?|ttl|age|expires_in|now|(server|current)_time|took|request_id|trace_id"
)
_SIGNED_LINK = re.compile(r"(?i)https?://\S*[?&][\w-]*(sig|signature|expires|token)=")


class RecordDifferences:
    """Works out what the calls of one operation do to their record."""

    def __init__(self, tool: Tool) -> None:
        self._forms = BodyForms(tool.schema())
        self._erases = tool.http.method == "PUT" and tool.input.put_mode != "merge"
        self._may_be_action = tool.http.method == "POST"

    def without_passwords(self, arguments: JsonObject) -> JsonObject:
        """Hides each argument that the schema marks as a password, or as never read back."""
        hidden: JsonObject = self._hidden(self._forms.arguments, arguments)
        return hidden

    def fields(self, body: Json, shown: Json, answer: Json, unlisted: Collection[str]) -> Fields:
        """Each field that `body` sets or erases, by its dotted name, with both its values.

        `shown` is `body` as the caller may see it, and `answer` is the read's, or `None` for a new
        record. A field whose pointer is `unlisted` comes from the settings, so it is left out
        unless the record shows it.
        """
        if body and is_json_patch(body):
            return dict(_patched(body, shown, _record(answer, ())))
        if not isinstance(body, dict):
            return {}
        path: Path = ()
        while name := _wrapper_in(body, answer):
            path, body = (*path, name), body[name]
        if self._may_be_action and record_in(answer, body.keys()) is None:
            return {}
        stored, found = _record(answer, body.keys()), {}
        for inner, before in _leaves(body, stored, ()):
            whole = ("body", *path, *inner)
            is_fixed = any(join_pointer(whole[: n + 1]) in unlisted for n in range(len(whole)))
            if not is_fixed or _at(stored, inner, HIDDEN) != HIDDEN:
                after = _at(shown, whole[1:], HIDDEN)
                found[_name(inner)] = (_like(before, after) if after != HIDDEN else HIDDEN, after)
        return found | (self._erased(body, path, stored) if self._erases else {})

    def _erased(self, body: JsonObject, path: Path, stored: JsonObject) -> Fields:
        """The fields that a PUT loses if its body is sent as given."""
        shape = self._forms.body
        for name in path:
            shape = self._forms.of(shape, {}).listed.get(str(name), self._forms.any)
        form = self._forms.of(shape, body, stored)
        return {
            name: (_brief(value), None)
            for name, value in stored.items()
            if name not in (*body, *IDS) and value not in (None, "", [], {})
            if form.writable(name) and not is_version(name, value)
        }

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


def removed_record(answer: Json) -> JsonObject | None:
    """The record in `answer`, as a delete shows it, or `None` if the answer is no one record.

    Another record within it has only its id and name, since the rest changes with that record.
    """
    if not isinstance(answer, dict) or (record := unwrapped(answer)) is None:
        return None
    return {
        name: _brief(value)
        for name, value in record.items()
        if not _VOLATILE_NAME.fullmatch("_".join(words(name)))
        if not (isinstance(value, str) and _SIGNED_LINK.match(value))
    }


def label_of(answer: Json) -> dict[str, str]:
    """The field by which a person knows the record in `answer`, if it has one."""
    record = record_in(answer, _LABELS) or {}
    return {name: record[name][:_LONGEST_LABEL]} if (name := _label_name(record)) else {}


def _record(answer: Json, names: Collection[str]) -> JsonObject:
    if not isinstance(answer, dict):
        return {}
    return record_in(answer, names) or unwrapped(answer) or {}


def _wrapper_in(body: JsonObject, answer: Json) -> str | None:
    """The only field of `body`, if it wraps the record, as in `{"user": {…}}`."""
    if len(body) != 1 or not isinstance(inner := body[name := next(iter(body))], dict):
        return None
    is_field = len(record_in(answer, [name]) or ()) > 1
    return name if not is_field and (name in WRAPPERS or record_in(answer, inner.keys())) else None


def _leaves(given: JsonObject, stored: JsonObject, path: Path) -> Iterator[tuple[Path, Json]]:
    """The path of each value in `given`, with the stored value there."""
    for name, value in given.items():
        before = stored.get(name)
        match value, before:
            case dict(), dict() if value and is_other_record(value, before) is False:
                yield from _leaves(value, before, (*path, name))
            case _:
                yield (*path, name), before


def _patched(
    steps: list[JsonObject], shown: Json, stored: JsonObject
) -> Iterator[tuple[str, tuple[Json, Json]]]:
    """The fields that the steps of a JSON Patch (RFC 6902) change."""
    for index, step in enumerate(steps):
        path, source = (split_pointer(str(step.get(key, ""))) for key in ("path", "from"))
        if step["op"] == "test":
            continue
        if step["op"] == "move":
            yield _name(source), (_brief(_at(stored, source, None)), None)
        if step["op"] in ("move", "copy"):
            after = _brief(_at(stored, source, None))
        else:
            after = None if step["op"] == "remove" else _at(shown, (index, "value"), HIDDEN)
        # At a list's index, these insert, and replace nothing.
        inserts = step["op"] not in ("replace", "remove") and isinstance(
            _at(stored, path[:-1], None), list
        )
        name = _name(path) + f" (step {index + 1})" * inserts
        yield name, (None if inserts else _like(_at(stored, path, None), after), after)


def _at(value: Json, path: Path, default: Json) -> Json:
    with suppress(LookupError):
        return at_pointer(value, join_pointer(path))
    return default


def _name(path: Path) -> str:
    steps = [step for step in path[:-1] if step not in WRAPPERS]
    return ".".join(map(str, (*steps, *path[-1:])))


def _like(before: Json, after: Json) -> Json:
    """`before` in the form of `after`: a stored `{"id": 3, …}` is 3 beside a given 4."""
    if isinstance(before, list) and isinstance(after, list) and after:
        return [_like(item, after[0]) for item in before]
    if not isinstance(before, dict) or not (id_name := _id_name(before)):
        return before if isinstance(after, dict) else _brief(before)
    if isinstance(after, dict):
        return _brief(before) | {name: _brief(before[name]) for name in after if name in before}
    if isinstance(after, str) and not isinstance(before[id_name], str):
        return before[_label_name(before) or id_name]
    return before[id_name] if isinstance(after, str | int) else _brief(before)


def _brief(value: Json) -> Json:
    """`value`, with only the id and the name of each record in it."""
    if isinstance(value, list):
        return [_brief(item) for item in value]
    if not isinstance(value, dict):
        return value
    if id_name := _id_name(value):
        return {name: value[name] for name in (id_name, _label_name(value)) if name}
    return {name: _brief(member) for name, member in value.items()}


def _id_name(record: JsonObject) -> str:
    return next((name for name in IDS if record.get(name) is not None), "")


def _label_name(record: JsonObject) -> str:
    return next((name for name in _LABELS if record.get(name) and type(record[name]) is str), "")
