"""Completes the body of a write from the stored record."""

from collections.abc import Iterator

from transom.answers.members import IDS, WRAPPERS
from transom.answers.redaction import redact
from transom.model import Json, JsonObject
from transom.model.secrets import HIDDEN
from transom.model.values import encode_json
from transom.schema import Shape
from transom.updates.forms import (
    BodyForms,
    Misfit,
    ObjectForm,
    has_in_other_form,
    is_version,
    record_in,
)

Path = tuple[str | int, ...]

ANY_FIELD = "*"


class RecordMerge:
    """One write's body, beside the record that it changes.

    With `keeps_omitted`, each field that the body lacks is kept. In any case, so is what the agent
    could not see within the values that it gives: hidden secrets and redacted fields.
    """

    def __init__(
        self, forms: BodyForms, redacted: tuple[str, ...], *, keeps_omitted: bool, is_patch: bool
    ) -> None:
        self._forms = forms
        self._redacted = redacted
        self._keeps_omitted = keeps_omitted
        self._is_patch = is_patch
        self.kept: list[Path] = []
        self.lost: list[Path] = []
        """The stored fields that can be neither kept nor left out."""
        self.write_only: list[Path] = []
        """The fields that the body lacks, and that the API never shows."""

    def at_risk(self, shape: Shape, given: Json, path: Path = ()) -> Iterator[Path]:
        """What the body might erase. If there is nothing, the record need not be read."""
        if isinstance(given, str) and HIDDEN in given:
            yield path
        elif isinstance(given, list):
            for index, item in enumerate(given):
                yield from self.at_risk(self._forms.items(shape), item, (*path, index))
        elif isinstance(given, dict):
            form = self._forms.of(shape, given)
            for name, value in given.items():
                inner = form.writable(name) or self._forms.any
                yield from self.at_risk(inner, value, (*path, name))
            for name in form.listed:
                # Only its value shows whether a `version` is data.
                is_kept = self._is_kept(form, (*path, name), "1.0" if name == "version" else None)
                if is_kept and name not in given and form.writable(name):
                    yield (*path, name)
            if form.others and self._replaces(path) and (self._redacted or self._fills(form, path)):
                yield (*path, ANY_FIELD)

    def merge(self, given: Json, answer: Json, declared: dict[str, Shape]) -> Json:
        """The body to send. `answer` is the read's, and `declared` its documented fields."""
        shape = self._forms.body
        if not isinstance(given, dict):
            lists = (
                [each for each in answer.values() if isinstance(each, list)]
                if isinstance(answer, dict)
                else []
            )
            return self._value(shape, given, lists[0] if len(lists) == 1 else answer, ())
        # A body may have a wrapper that the answer lacks, as in `{"user": {…}}`.
        listed = self._forms.of(shape, given).listed
        wrapper = next(iter(listed), "")
        is_wrapped = len(listed) == 1 and isinstance(given.get(wrapper), dict)
        if is_wrapped and wrapper not in declared and record_in(answer, [wrapper]) is None:
            inner = self._record(listed[wrapper], given[wrapper], answer, declared, (wrapper,))
            return given | {wrapper: inner}
        return self._record(shape, given, answer, declared, ())

    def _record(
        self, shape: Shape, given: JsonObject, answer: Json, declared: dict[str, Shape], path: Path
    ) -> JsonObject:
        form = self._forms.of(shape, given)
        stored = record_in(answer, {*form.listed, *given})
        if stored is None and isinstance(answer, dict) and not (form.listed or declared):
            # Nothing describes the record, and the body has only new fields.
            inner = [answer[name] for name in WRAPPERS if isinstance(answer.get(name), dict)]
            stored = inner[0] if inner and "id" not in answer else answer
        if stored is None:
            self.lost += self.at_risk(shape, given, path) if answer else ()
            return given
        declared = declared if stored is answer else {}
        read_only = {name for name in declared if "readOnly" in declared[name].keywords}
        stored = {
            name: stored[name] for name in stored if name in form.listed or name not in read_only
        }
        # A documented field that the answer leaves out is not set.
        unset = [
            name
            for name in declared
            if name not in stored and "writeOnly" not in declared[name].keywords
        ]
        return self._object(shape, given, stored, path, unset)

    def _value(self, shape: Shape, given: Json, stored: Json, path: Path) -> Json:
        if isinstance(given, dict) and isinstance(stored, dict):
            return self._object(shape, given, stored, path, [])
        if isinstance(given, list) and isinstance(stored, list):
            return self._list(shape, given, stored, path)
        if isinstance(given, str) and HIDDEN in given:
            shown = self._visible(stored, path)
            is_marked = isinstance(shown, str) and shown != stored  # JSON with a redacted field.
            if given == shown if is_marked else _was_shown_as(stored, given):
                self.kept.append(path)
                return stored
        return given

    def _object(
        self, shape: Shape, given: JsonObject, stored: JsonObject, path: Path, unset: list[str]
    ) -> JsonObject:
        form = self._forms.of(shape, given, stored)
        merged = {
            name: self._value(
                form.writable(name) or self._forms.any, value, stored.get(name), (*path, name)
            )
            for name, value in given.items()
        }
        if not form.listed and path and path[-1] not in WRAPPERS and _changes_type(given, stored):
            return merged  # The stored fields are those of another kind of thing.
        # An object with an id is a record, whose unlisted fields are the API's own.
        if path and stored.keys().isdisjoint(IDS) and not _changes_type(given, stored):
            form = self._forms.opened(form)
        for name in dict.fromkeys([*stored, *form.listed]):
            inner, place, value = form.writable(name), (*path, name), stored.get(name)
            if name in given or name in unset or not (inner and self._is_kept(form, place, value)):
                continue
            if name not in stored:
                if has_in_other_form(stored, name, form):
                    self.lost.append(place)
                elif "writeOnly" in inner.keywords:
                    self.write_only.append(place)
            elif name in form.required:
                self.lost.append(place)
            elif value is not None or inner.admits_type_of(None):
                try:
                    merged[name] = self._forms.fitted(inner, value, name)
                    self.kept.append(place)
                except Misfit:
                    self.lost.append(place)
        return merged

    def _list(self, shape: Shape, given: list[Json], stored: list[Json], path: Path) -> list[Json]:
        """A list is replaced, but each item keeps what the agent could not see in it."""
        if not any(self.at_risk(shape, given, path)):
            return given
        key = next((name for name in (*IDS, "key", "name") if _tells_apart(name, stored)), None)
        by_key = {encode_json(item[key]): index for index, item in enumerate(stored) if key}
        unmatched = {index: self._visible(item, path) for index, item in enumerate(stored)}
        merged, has_new = [], False
        for position, item in enumerate(given):
            if isinstance(item, dict) and key in item:
                index = by_key.get(encode_json(item[key]))
            else:
                is_same = len(given) >= len(stored) and _was_shown_as(unmatched.get(position), item)
                index = position if is_same and position in unmatched else None
            if index is None:
                has_new = True
            else:
                unmatched.pop(index, None)
                item = self._value(self._forms.items(shape), item, stored[index], (*path, position))
            merged.append(item)
        # A new item beside one that is gone may be that one, edited.
        if has_new and any(visible != stored[index] for index, visible in unmatched.items()):
            self.lost.append(path)
        return merged

    def _replaces(self, path: Path) -> bool:
        """Whether the object at `path` replaces the stored one. A PATCH's own fields do not."""
        return not self._is_patch or any(step not in WRAPPERS for step in path)

    def _fills(self, form: ObjectForm, path: Path) -> bool:
        """Whether every field that this object lacks is kept. A list's item is given whole."""
        return self._keeps_omitted and form.is_record and int not in map(type, path)

    def _is_kept(self, form: ObjectForm, place: Path, value: Json) -> bool:
        """A version is not: it shows that the caller has seen the record, which we would fake."""
        if self._fills(form, place[:-1]):
            return not is_version(str(place[-1]), value)
        is_redacted = self._redacted and self._visible(True, place) is None
        return bool(is_redacted) and self._replaces(place[:-1])

    def _visible(self, value: Json, path: Path) -> Json:
        """What is left of the value at `path` once it is redacted."""
        keys = [step for step in path if isinstance(step, str)]
        for key in reversed(keys):
            value = {key: value}
        value = redact([value], self._redacted)[0]
        for key in keys:
            value = value.get(key) if value else None
        return value


def _changes_type(given: JsonObject, stored: JsonObject) -> bool:
    return any(given[tag] != stored[tag] for tag in given.keys() & stored & {"type", "kind"})


def _tells_apart(name: str, items: list[Json]) -> bool:
    values = {encode_json(item[name]) for item in items if isinstance(item, dict) and name in item}
    return len(values) == len(items)


def _was_shown_as(stored: Json, given: Json) -> bool:
    """Whether `given` is `stored` with its secrets hidden, and no other change."""
    if isinstance(given, dict) and isinstance(stored, dict):
        return given.keys() == stored.keys() and all(
            _was_shown_as(stored[k], given[k]) for k in given
        )
    if isinstance(given, list) and isinstance(stored, list):
        return len(given) == len(stored) and all(map(_was_shown_as, stored, given))
    if not (isinstance(given, str) and HIDDEN in given):
        return bool(given == stored)
    if given == HIDDEN or not isinstance(stored, str):
        return given == HIDDEN and stored is not None
    before, _, after = given.partition(HIDDEN)
    secret = stored[len(before) : len(stored) - len(after)]
    is_key = secret.startswith("-----") and secret.endswith("-----") and secret.count("-----") == 4
    # With more than one secret between them, an edit there would go unseen.
    is_one_secret = is_key or secret.split() == [secret]
    return stored.startswith(before) and stored.endswith(after) and is_one_secret
