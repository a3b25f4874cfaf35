"""Completes the body of a write from the stored record."""

from collections.abc import Iterator
from contextlib import suppress

from transom.answers.members import IDS, WRAPPERS
from transom.answers.redaction import redact
from transom.model import Json, JsonObject, at_pointer, join_pointer
from transom.model.secrets import HIDDEN
from transom.model.values import Path, encode_json
from transom.schema import Shape
from transom.updates.forms import BodyForms, Misfit, ObjectForm, is_secret_field
from transom.updates.records import (
    has_in_other_form,
    is_other_record,
    is_version,
    may_be_version,
    outdated_twins,
    record_in,
    refers_by_id,
    unwrapped,
)

ANY_FIELD = "*"


class RecordMerge:
    """Merges one write's body with the stored record that it changes.

    With `keeps_omitted`, each field that the body lacks is kept. Hidden secrets and redacted fields
    inside the given values are always kept, since the agent could not see them.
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
        """The stored fields that the write would erase, and that cannot safely be sent back."""
        self.not_shown: list[Path] = []
        """The fields that the body lacks, and whose values the stored record does not show."""

    def at_risk(self, shape: Shape, given: Json, path: Path = ()) -> Iterator[Path]:
        """Yields the paths that `given` might erase. If there are none, no read is needed."""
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
                # Only the stored value shows whether a `version` field is ordinary data, so "1.0"
                # stands in for one that is.
                is_kept = self._is_kept(form, (*path, name), "1.0")
                if is_kept and name not in given and form.writable(name):
                    yield (*path, name)
            if form.others and self._replaces(path) and (self._redacted or self._fills(form, path)):
                yield (*path, ANY_FIELD)

    def merge(self, given: Json, answer: Json, declared: dict[str, Shape]) -> Json:
        """Returns the body to send: `given`, completed from the record in `answer`.

        `answer` is the body of the GET, and `declared` holds that GET's documented fields.
        """
        shape = self._forms.body
        if not isinstance(given, dict):
            lists = (
                [each for each in answer.values() if isinstance(each, list)]
                if isinstance(answer, dict)
                else []
            )
            return self._value(shape, given, lists[0] if len(lists) == 1 else answer, ())
        # A body may have a wrapper that the answer lacks, as in `{"user": {…}, "notify": true}`.
        listed = self._forms.of(shape, given).listed
        for name, value in given.items():
            if name in listed and name not in declared and self._wraps(name, value, listed, answer):
                return given | {name: self._record(listed[name], value, answer, declared, (name,))}
        return self._record(shape, given, answer, declared, ())

    def check_replacement(self, given: Json, answer: Json, path: Path) -> None:
        """Adds to `lost` the fields that a JSON Patch step would erase by setting `path`.

        Nothing is merged into a patch, since one step may move what a later step names.
        """
        with suppress(LookupError):
            record = record_in(answer, list(map(str, path[:1]))) if path else answer
            self._value(self._forms.any, given, at_pointer(record, join_pointer(path)), path)
        self.lost, self.kept = self.lost + self.kept, []

    def _wraps(self, name: str, value: Json, listed: dict[str, Shape], answer: Json) -> bool:
        """Returns True if the body's field `name` wraps a record that the answer gives unwrapped.

        That is so if it is the body's only field, or if its fields match more of the answer's.
        """
        if not isinstance(value, dict) or record_in(answer, [name]) is not None:
            return False
        inner = {*self._forms.of(listed[name], value).listed, *value}
        outer_count, inner_count = (
            len((record_in(answer, names) or {}).keys() & names) for names in (listed, inner)
        )
        return len(listed) == 1 or inner_count > outer_count

    def _record(
        self, shape: Shape, given: JsonObject, answer: Json, declared: dict[str, Shape], path: Path
    ) -> JsonObject:
        form = self._forms.of(shape, given)
        stored = record_in(answer, {*form.listed, *given})
        if stored is None and isinstance(answer, dict) and not (form.listed or declared):
            # No schema describes the record, and the body has only new fields.
            stored = unwrapped(answer)
        if stored is None:
            self.lost += self.at_risk(shape, given, path) if answer else ()
            return given
        declared = declared if stored is answer else {}
        skipped = {
            name
            for name, field in declared.items()
            # A documented field that the answer leaves out is not set.
            if (name not in stored and "writeOnly" not in field.keywords)
            or ("readOnly" in field.keywords and name not in form.listed)
        }
        return self._object(shape, given, stored, path, skipped)

    def _value(self, shape: Shape, given: Json, stored: Json, path: Path) -> Json:
        if isinstance(given, dict) and isinstance(stored, dict):
            return self._object(shape, given, stored, path, set())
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
        self, shape: Shape, given: JsonObject, stored: JsonObject, path: Path, skipped: set[str]
    ) -> JsonObject:
        form = self._forms.of(shape, given, stored)
        is_inner = bool(path) and path[-1] not in WRAPPERS
        if is_inner and not form.listed and self._fills(form, path) and not given:
            return given  # An empty object is how a caller clears a map.
        merged = {
            name: self._member(form, value, stored, (*path, name)) for name, value in given.items()
        }
        if is_inner and not form.listed and _changes_type(given, stored):
            return merged  # The stored fields are those of another kind of thing.
        # An object with an id is a record, whose unlisted fields are the API's own.
        if path and stored.keys().isdisjoint(IDS) and not _changes_type(given, stored):
            is_same_form = self._forms.of(shape, stored).listed.keys() == form.listed.keys()
            form = self._forms.opened(form) if is_same_form else form
        skipped = skipped | given.keys() | outdated_twins(given, stored)
        for name in dict.fromkeys([*stored, *form.listed]):
            place = (*path, name)
            if name not in skipped and self._is_kept(form, place, stored.get(name)):
                merged |= self._kept_field(form, stored, name, place)
        return merged

    def _member(self, form: ObjectForm, given: Json, holder: JsonObject, path: Path) -> Json:
        """Merges `given`, the field at `path`, with its value in `holder`, the stored parent.

        `form` is the parent's schema. Within a record, an object with an id is a reference. If
        the caller has pointed it at a different record, nothing of the old one is kept.
        """
        name = str(path[-1])
        shape, stored = form.writable(name) or self._forms.any, holder.get(name)
        is_other: bool | None = False
        is_in_record = name not in WRAPPERS and not holder.keys().isdisjoint(IDS)
        if is_in_record and isinstance(given, dict) and isinstance(stored, dict):
            is_other = is_other_record(given, stored)
        if is_other:
            return given
        before = len(self.kept)
        merged = self._value(shape, given, stored, path)
        if is_other is None and not merged.keys().isdisjoint(set(IDS) - given.keys()):
            self.lost += self.kept[before:]
        return merged

    def _kept_field(
        self, form: ObjectForm, stored: JsonObject, name: str, place: Path
    ) -> JsonObject:
        """Returns `{name: stored value}` to add to the body, or `{}` if the field is not sent."""
        value = stored.get(name)
        if not (shape := form.writable(name)):
            return {}
        # An API may show a secret as a blank, and sending that blank would clear the secret.
        if name not in stored or (value in (None, "") and is_secret_field(shape, name)):
            if has_in_other_form(stored, name, form.listed):
                self.lost.append(place)
            # Other fields that no record shows are mostly options, such as a commit message.
            elif "writeOnly" in shape.keywords or (name not in stored and refers_by_id(name)):
                self.not_shown.append(place)
        elif name in form.required or may_be_version(name, value):
            self.lost.append(place)
        elif value is not None or shape.admits_type_of(None):
            try:
                field = {name: self._forms.fitted(shape, value, name)}
            except Misfit:
                self.lost.append(place)
            else:
                self.kept.append(place)
                return field
        return {}

    def _list(self, shape: Shape, given: list[Json], stored: list[Json], path: Path) -> list[Json]:
        """Returns the given list, with each item's hidden and redacted values restored."""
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
        # A new item may be an edit of a missing one, whose redacted fields would then be lost.
        if has_new and any(visible != stored[index] for index, visible in unmatched.items()):
            self.lost.append(path)
        return merged

    def _replaces(self, path: Path) -> bool:
        """Returns True if the object at `path` is replaced whole, unlike a PATCH's top level."""
        return not self._is_patch or any(step not in WRAPPERS for step in path)

    def _fills(self, form: ObjectForm, path: Path) -> bool:
        """Returns True if all of this object's omitted fields are kept: never in a list's item."""
        return self._keeps_omitted and form.is_record and int not in map(type, path)

    def _is_kept(self, form: ObjectForm, place: Path, value: Json) -> bool:
        """Returns True if the stored field at `place` should be kept when the body omits it."""
        if self._fills(form, place[:-1]):
            # A version field proves that the caller has seen the record, so we must not supply it.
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
