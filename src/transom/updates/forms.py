"""Reads a request body's schema: which fields can be written, and which stored values fit."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from transom.answers.secret_names import secrecy_of
from transom.model import Json, JsonObject
from transom.model.secrets import Secrecy
from transom.model.values import Path
from transom.schema import Shape, ShapeResolver
from transom.updates.records import is_masked_by_api

_HYPERMEDIA = ("_links", "_embedded", "@odata.context")


class Misfit(Exception):
    """A stored value cannot be sent back: it is masked, or does not fit the body's schema."""


@dataclass(frozen=True, slots=True)
class ObjectForm:
    """The fields of one object in a body."""

    listed: dict[str, Shape]
    others: Shape | None
    """The shape of any field that is not listed, or `None` if no such field is expected."""
    required: Collection[str]
    is_record: bool
    """True for an object with fixed fields, as opposed to a map or a value of another type."""
    is_closed: bool

    def writable(self, name: str) -> Shape | None:
        shape = self.listed.get(name, self.others)
        return None if not shape or "readOnly" in shape.keywords or name in _HYPERMEDIA else shape


class BodyForms:
    """Reads the schema of one write's body."""

    def __init__(self, arguments_schema: JsonObject) -> None:
        self._shapes = ShapeResolver(arguments_schema)
        self.any = self._shapes.of(())
        self.arguments = self._shapes.root
        self.body = self._shapes.of(self._shapes.root.properties.get("body", ()))

    def of(self, shape: Shape, given: JsonObject, stored: JsonObject | None = None) -> ObjectForm:
        """Returns the fields of an object with this shape.

        For a union, it picks the branch that best matches `given`, and `stored` breaks a tie.
        """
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
        """Returns `form` allowing unlisted fields too, unless its schema forbids them.

        An object nested in a record is stored whole, including fields that no document lists.
        """
        return form if form.others or form.is_closed else replace(form, others=self.any)

    def items(self, shape: Shape) -> Shape:
        in_branches = [item for branch in shape.branches for item in branch.items]
        return self._shapes.of(shape.items or in_branches[:1])

    def fitted(self, shape: Shape, value: Json, name: str) -> Json:
        """Returns a stored value without its read-only fields, ready to send. Raises `Misfit`."""
        if value is None:
            return value
        is_masked = isinstance(value, str) and is_masked_by_api(value, is_secret_field(shape, name))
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

    def without_clearing_nulls(
        self, shape: Shape, value: Json, cleared: list[Path], path: Path = ()
    ) -> Json:
        """Returns `value` without the `null`s in optional fields that the API takes no `null` for.

        A PUT clears such a field by leaving it out. The path of each is added to `cleared`.
        """
        if not isinstance(value, dict):
            return value
        form, kept = self.of(shape, value), {}
        for name, member in value.items():
            inner = form.listed.get(name, self.any)
            if member is not None or inner.admits_type_of(None) or name in form.required:
                kept[name] = self.without_clearing_nulls(inner, member, cleared, (*path, name))
            else:
                cleared.append((*path, name))
        return kept


def is_secret_field(shape: Shape, name: str) -> bool:
    is_declared = "writeOnly" in shape.keywords or shape.keywords.get("format") == "password"
    return is_declared or secrecy_of(name) >= Secrecy.OPAQUE


def _likelihood(form: ObjectForm, given: JsonObject, stored: JsonObject) -> tuple[int, int, int]:
    values = stored | given
    wrong_tags = sum(
        values[name] not in (shape.values or [values[name]])
        for name, shape in form.listed.items()
        if name in values
    )
    return len(form.listed.keys() & given), -wrong_tags, len(form.listed.keys() & stored)
