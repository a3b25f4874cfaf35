"""What a body's schema takes, and where a stored record has it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from transom.answers.members import IDS, WRAPPERS
from transom.answers.secret_names import is_api_mask, secrecy_of
from transom.model import Json, JsonObject
from transom.model.secrets import Secrecy
from transom.naming import singular, words
from transom.schema import Shape, ShapeResolver

_VERSION = re.compile(
    r"(?:(?:lock|row|resource|record|entity|object|doc|sync)_)?(?:version|revision|rev)(?:_id)?"
    r"|(?:odata_)?e_?tag|sha|sync_token|seq_no|primary_term|concurrency_(?:token|stamp)"
    r"|(?:last_)?(?:modified|updated?)(?:_(?:at|on|time|date))?|date_(?:modified|updated)"
)
_RELEASE = re.compile(r"v?\d+\.\d")
_HYPERMEDIA = ("_links", "_embedded", "@odata.context")


class Misfit(Exception):
    """A stored value cannot be written as the body takes it."""


@dataclass(frozen=True, slots=True)
class ObjectForm:
    """The fields of one object in a body."""

    listed: dict[str, Shape]
    others: Shape | None
    """That of any field that is not listed, if the object is meant to have such fields."""
    required: Collection[str]
    is_record: bool
    """It is neither a map nor another type."""
    is_closed: bool

    def writable(self, name: str) -> Shape | None:
        shape = self.listed.get(name, self.others)
        return None if not shape or "readOnly" in shape.keywords or name in _HYPERMEDIA else shape


class BodyForms:
    """Reads the schema of one write's body."""

    def __init__(self, arguments_schema: JsonObject) -> None:
        self._shapes = ShapeResolver(arguments_schema)
        self.any = self._shapes.of(())
        self.body = self._shapes.of(self._shapes.root.properties.get("body", ()))

    def of(self, shape: Shape, given: JsonObject, stored: JsonObject | None = None) -> ObjectForm:
        """Of a union, the form that `given` is likeliest to have, and then that of `stored`."""
        listed = {name: self._shapes.of(schemas) for name, schemas in shape.properties.items()}
        is_open = shape.keywords.get("additionalProperties") in (True, {})
        is_map = bool(shape.other_properties or "patternProperties" in shape.keywords)
        forms = [self.of(each, given, stored) for each in shape.branches if each.admits_type_of({})]
        if not forms:
            has_others = is_open or is_map or not (listed or shape.closed)
            others = self._shapes.of(shape.other_properties) if has_others else None
            is_record = shape.admits_type_of({}) and bool(listed or not is_map)
            return ObjectForm(listed, others, shape.required, is_record, shape.closed)
        form = max(forms, key=lambda form: _likelihood(form, given, stored or {}))
        others = self.any if is_open else None if listed else form.others
        required = [*shape.required, *form.required]
        is_record, is_closed = bool(listed) or form.is_record, shape.closed or form.is_closed
        return ObjectForm(form.listed | listed, others, required, is_record, is_closed)

    def opened(self, form: ObjectForm) -> ObjectForm:
        """For an object within a record. It is stored whole, with fields that no document lists."""
        return form if form.others or form.is_closed else replace(form, others=self.any)

    def items(self, shape: Shape) -> Shape:
        in_branches = [item for branch in shape.branches for item in branch.items]
        return self._shapes.of(shape.items or in_branches[:1])

    def fitted(self, shape: Shape, value: Json, name: str) -> Json:
        """A stored value as the body takes it, without its read-only fields. Raises `Misfit`."""
        if value is None:
            return value
        is_masked = isinstance(value, str) and _is_masked_by_api(name, value)
        if is_masked or not shape.admits_type_of(value) or value not in (shape.values or [value]):
            raise Misfit
        if isinstance(value, list):
            return [self.fitted(self.items(shape), item, name) for item in value]
        if not isinstance(value, dict):
            return value
        form = self.of(shape, value)
        is_other_shape = value and not form.others and form.listed.keys().isdisjoint(value)
        form = self.opened(form)
        fitted = {
            key: self.fitted(inner, member, key)
            for key, member in value.items()
            if (inner := form.writable(key)) and (member is not None or inner.admits_type_of(None))
        }
        if is_other_shape or not fitted.keys() >= set(form.required):
            raise Misfit
        return fitted

    def without_clearing_nulls(self, shape: Shape, value: Json) -> Json:
        """Where the API takes no `null`, a PUT clears an optional field by leaving it out."""
        if not isinstance(value, dict):
            return value
        form, kept = self.of(shape, value), {}
        for name, member in value.items():
            inner = form.listed.get(name, self.any)
            if member is not None or inner.admits_type_of(None) or name in form.required:
                kept[name] = self.without_clearing_nulls(inner, member)
        return kept


def is_version(name: str, value: Json = None) -> bool:
    """Whether a field tells which state of the record was read. A package's 1.2.0 is data."""
    is_release = isinstance(value, str) and _RELEASE.match(value)
    return bool(_VERSION.fullmatch("_".join(words(name)))) and not is_release


def record_in(answer: Json, names: Collection[str]) -> JsonObject | None:
    """The object in `answer` that has most of these fields. An outer one wins a tie."""
    holders = [answer] if isinstance(answer, dict) else []
    for holder in holders:
        inner = [name for name in holder if isinstance(holder[name], dict) and name not in names]
        is_envelope = len(inner) == 1 and holder.keys().isdisjoint(IDS)
        holders += [holder[name] for name in inner if is_envelope or name in WRAPPERS]
    best = max(holders, key=lambda holder: len(holder.keys() & names), default={})
    return best if best.keys() & names else None


def has_in_other_form(stored: JsonObject, name: str, form: ObjectForm) -> bool:
    """Whether a record has a field under another name, as `owner: {id}` is `owner_id`."""
    names: list[str] = []
    for key, value in stored.items():
        if key not in form.listed and value not in (None, "", [], {}):
            names.append(key)
            if isinstance(value, dict):
                names += [f"{key} {inner}" for inner in value]
                # An object with an id is another record, whose fields are its own.
                names += value if value.keys().isdisjoint(IDS) else ()
    return _stem(name) in map(_stem, names)


def _stem(name: str) -> str:
    parts = words(name)
    if len(parts) > 1 and parts[-1] in ("id", "ids", "uuid"):
        parts.pop()
    return "".join([*map(singular, parts), *filter(str.isdecimal, name)]) or name


def _likelihood(form: ObjectForm, given: JsonObject, stored: JsonObject) -> tuple[int, int, int]:
    values = stored | given
    wrong_tags = sum(
        values[name] not in (shape.values or [values[name]])
        for name, shape in form.listed.items()
        if name in values
    )
    return len(form.listed.keys() & given), -wrong_tags, len(form.listed.keys() & stored)


def _is_masked_by_api(name: str, text: str) -> bool:
    return is_api_mask(text) and (secrecy_of(name) >= Secrecy.OPAQUE or not text.strip("*•"))
