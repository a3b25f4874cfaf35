"""Writes a tool's arguments in a line or two, enough to call it from a search result."""

from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from transom.schema import Shape, ShapeResolver
from transom.search.text import stems

_LONGEST_ENUM = 60
_LONGEST_DESCRIPTION = 100
_MAX_VALUES = 40
_MAX_OPTIONAL = 60
_MAX_FORMS = 3
_MAX_FIELDS = 400
_MAX_MENTIONS = 4
_ALWAYS_OPEN_DEPTH = 2
_MENTIONED_ROOM = 80
_SHORTEST_SUBSTRING = 4


@dataclass(slots=True, eq=False)
class Argument:
    """An argument, or a field at any depth within one."""

    name: str
    kind: str
    required: bool
    values: tuple[str, ...]
    """The enum values of the argument, or of its items."""
    words: frozenset[str]
    """The stems of its name and values."""
    parent: "Argument | None"
    description: str
    """The start of the description, kept only for a required argument."""
    forms: tuple[tuple["Argument", ...], ...] = ()
    """The fields of the argument or of its items: one tuple for each branch of a union."""

    @property
    def path(self) -> tuple["Argument", ...]:
        return (*self.parent.path, self) if self.parent else (self,)

    @property
    def is_always_needed(self) -> bool:
        return self.required and all(one.required or one.is_wrapper for one in self.path)

    @property
    def is_wrapper(self) -> bool:
        """True for the body or its only field, as `data`. Documents often leave it optional."""
        if self.parent is None:
            return self.name == "body"
        return (
            self.parent.parent is None
            and self.parent.forms == ((self,),)
            and self.parent.is_wrapper
        )


class Signature:
    """A tool's argument names and types. It keeps no schema alive, so thousands are cheap."""

    def __init__(self, shapes: ShapeResolver) -> None:
        self.fields: list[Argument] = []
        """The arguments and their fields at every depth, the shallowest first."""
        waiting: deque[tuple[Argument, Shape, tuple[object, ...]]] = deque()

        def fields_of(
            shape: Shape, parent: Argument | None, above: tuple[object, ...]
        ) -> Iterator[Argument]:
            for position, (name, schemas) in enumerate(shape.properties.items()):
                if False in schemas:  # The field is fixed or hidden.
                    continue
                if (
                    (required := name in shape.required)
                    or name == "body"
                    or position < _MAX_OPTIONAL
                ):
                    inner = shapes.of(schemas)
                    item = shapes.of(inner.items) if inner.types == ("array",) else inner
                    about = inner.description[:_LONGEST_DESCRIPTION] if required else ""
                    kind = _type_name(inner, item)
                    values = _values(item)
                    words = _words_of((name, *values))
                    field = Argument(name, kind, required, values, words, parent, about)
                    self.fields.append(field)
                    if item.properties or item.branches:
                        waiting.append((field, item, above))
                    yield field

        self.arguments = tuple(fields_of(shapes.root, None, ()))
        while waiting:
            field, shape, above = waiting.popleft()
            is_cycle = shape.identity in above
            if _is_always_open(field) or not (is_cycle or len(self.fields) > _MAX_FIELDS):
                within = (*above, shape.identity)
                field.forms = tuple(tuple(fields_of(f, field, within)) for f in _forms(shape))

    def brief(
        self, room: int, asked: Sequence[str] = (), named: Collection[str] = ()
    ) -> dict[str, str]:
        """Returns each argument's type by name, for a search result.

        It has the required arguments, those that the query mentions, and as many others as fit in
        `room` characters. `asked` are the query's stems, and `named` the stems that only name the
        operation.
        """
        # In "list running runs", the second `run` is a state.
        others = list(Counter(asked) - Counter(set(named)))
        writer = _SignatureWriter(others, set(self._mentioned(others, set(asked))))
        shown = writer.fitting(self.arguments, room)
        brief = {one.name: writer.kind(one, room) + "?" * (not one.required) for one in shown}
        if len(shown) < len(self.arguments):
            brief["…"] = "more"
        return brief

    def _mentioned(self, words: Sequence[str], asked: set[str]) -> Iterator[Argument]:
        """For each of `words`, picks the field with that word whose path best matches `asked`."""

        def fit(field: Argument) -> tuple[int, bool, int]:
            path = field.path
            said = {word for one in path for word in one.words}
            return len(said & asked), all(one.required for one in path[1:]), -len(path)

        having = ([one for one in self.fields if word in one.words] for word in words)
        return islice((max(fields, key=fit) for fields in having if fields), _MAX_MENTIONS)


class _SignatureWriter:
    """Writes types as TypeScript does, but omits the type of a `string` field."""

    def __init__(self, asked: Sequence[str], mentioned: set[Argument]) -> None:
        self._asked = asked
        self._mentioned = mentioned
        self._on_path = {one for field in mentioned for one in field.path}

    def fitting(self, fields: Sequence[Argument], room: int) -> list[Argument]:
        shown = {
            one for one in fields if one.required or self._is_open(one) or one in self._on_path
        }
        optional = [one for one in fields if one not in shown]
        long_words = (word for word in self._asked if room and len(word) >= _SHORTEST_SUBSTRING)
        similar = [one for word in long_words for one in optional if word in one.name.lower()]
        for field in dict.fromkeys((*similar, *optional)):
            if (room := room - len(field.name) - len(field.kind) - 4) < 0:
                break
            shown.add(field)
        return [one for one in fields if one in shown]

    def kind(self, field: Argument, room: int) -> str:
        brackets = "[]" * field.kind.endswith("[]")
        if field in self._mentioned and field.values:
            choices = self._choices(field.values)
            return f"({choices})[]" if brackets else choices
        if not self._is_open(field):
            return field.kind
        forms = [form for form in field.forms if self._on_path.intersection(form)]
        is_partial = len(field.forms) > _MAX_FORMS
        forms = (forms if is_partial and forms else list(field.forms))[:_MAX_FORMS]
        if field in self._mentioned:
            room = max(room, _MENTIONED_ROOM)
        elif not _is_always_open(field):
            room = 0
        written = [self._form(form, room // len(forms)) + brackets for form in forms]
        return " | ".join(dict.fromkeys(written + ["…"] * is_partial))

    def _is_open(self, field: Argument) -> bool:
        if field in self._on_path:
            return bool(field.forms)
        return 0 < len(field.forms) <= _MAX_FORMS and _is_always_open(field)

    def _form(self, fields: Sequence[Argument], room: int) -> str:
        shown = self.fitting(fields, room)
        kinds = (self.kind(field, room // 2) for field in shown)
        parts = [
            field.name + "?" * (not field.required) + ("" if kind == "string" else f": {kind}")
            for field, kind in zip(shown, kinds, strict=True)
        ]
        return "{" + ", ".join(parts + ["…"] * (len(shown) < len(fields))) + "}"

    def _choices(self, values: Sequence[str]) -> str:
        if len(listed := "|".join(values)) <= _LONGEST_ENUM:
            return listed
        said = [value for value in values if not _words_of((value,)).isdisjoint(self._asked)]
        return "|".join([*(said or values)[:_MAX_MENTIONS], "…"])


@lru_cache(maxsize=8192)
def _words_of(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(stems(" ".join(names)))


def _is_always_open(field: Argument) -> bool:
    path = field.path
    depth = len(path) - sum(one.is_wrapper and not one.required for one in path[1:])
    return depth <= _ALWAYS_OPEN_DEPTH and all(one.required or one.is_wrapper for one in path)


def _forms(shape: Shape) -> list[Shape]:
    forms = shape.branches if shape.branches and not shape.properties else [shape]
    # Beside an object, a form-encoded API may take an empty string, which clears the field.
    forms = [form for form in forms if form.values != [""]]
    return forms if all(form.properties for form in forms) else []


def _values(shape: Shape) -> tuple[str, ...]:
    return tuple(map(str, (shape.values or ())[:_MAX_VALUES]))


def _type_name(shape: Shape, item: Shape) -> str:
    if shape.values and len(listed := "|".join(map(str, shape.values))) <= _LONGEST_ENUM:
        return listed
    if shape.types == ("array",):
        return f"{item.types[0]}[]" if len(item.types) == 1 else "array"
    return "|".join(shape.types) or "any"
