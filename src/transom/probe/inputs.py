"""A tool's arguments, as a flat list of the fields that the probe can fill."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from transom.model import Json, JsonObject, Tool
from transom.paging.names import PARAMETERS, SIZE_PARAMETERS, Role, normalize
from transom.schema.subschemas import COMPOSITION, flatten, local_resolver

_PAGING = frozenset(SIZE_PARAMETERS).union(*PARAMETERS.values())


class InputField(NamedTuple):
    """An argument of a tool, or a field of one that is an object."""

    path: tuple[str, ...]
    keywords: JsonObject
    """The keywords of the field's schema, and of every schema that it includes."""
    types: frozenset[str]
    is_required: bool
    item: "InputField | None" = None
    """Describes its items, if it is an array."""

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def least(self) -> int:
        return max(1, int(self.keywords.get("minimum", 1)))

    @property
    def most(self) -> int:
        return int(self.keywords.get("maximum", 2**31))

    @property
    def is_for_paging(self) -> bool:
        return normalize(self.name) in _PAGING

    @property
    def scalar(self) -> "InputField":
        """The field that describes a single value: an array's item, or else this field."""
        return self.item or self

    @property
    def choices(self) -> list[Json]:
        keywords = self.scalar.keywords
        values = [keywords["const"]] if "const" in keywords else keywords.get("enum", ())
        return [value for value in values if value not in (None, "")]

    def is_in(self, arguments: JsonObject) -> bool:
        holder = arguments if len(self.path) == 1 else arguments.get(self.path[0])
        return isinstance(holder, dict) and self.name in holder

    def put(self, arguments: JsonObject, value: Json) -> JsonObject:
        if type(value) in (int, float) and self.scalar.types == {"string"}:
            value = str(value)
        if self.item and not isinstance(value, list):
            value = [value]
        if len(self.path) > 1:
            value = (arguments.get(self.path[0]) or {}) | {self.name: value}
        return arguments | {self.path[0]: value}


@lru_cache(maxsize=4096)
def input_fields(tool: Tool) -> tuple[InputField, ...]:
    root = tool.schema()

    def described(schema: Json, path: tuple[str, ...], is_required: bool) -> InputField:
        parts = list(flatten([schema], local_resolver(root), COMPOSITION))
        keywords = {key: value for part in reversed(parts) for key, value in part.items()}
        kinds = (part.get("type", []) for part in parts)
        types = {t for kind in kinds for t in ([kind] if isinstance(kind, str) else kind)}
        return InputField(path, keywords, frozenset(types - {"null"}), is_required)

    def fields_of(schema: Json, path: tuple[str, ...]) -> Iterator[InputField]:
        for holder in flatten([schema], local_resolver(root), COMPOSITION):
            for name, inner in holder.get("properties", {}).items():
                field = described(inner, (*path, name), name in holder.get("required", ()))
                if field.types == {"array"}:
                    item = described(field.keywords.get("items", {}), field.path, False)
                    field = field._replace(item=item)
                yield field
                if not path:
                    yield from fields_of(inner, (name,))

    return tuple(fields_of(root, ()))


def optional_fields(tool: Tool, arguments: JsonObject) -> list[InputField]:
    """The fields that could be added to `arguments`, other than those for paging."""
    return [
        field
        for field in input_fields(tool)
        if not (field.is_required or field.is_for_paging or field.is_in(arguments))
    ]


def size_argument(tool: Tool) -> InputField | None:
    return _first_named(tool, SIZE_PARAMETERS)


def page_argument(tool: Tool) -> InputField | None:
    return _first_named(tool, PARAMETERS[Role.PAGE])


def may_page(tool: Tool) -> bool:
    return tool.output.pagination is not None or any(
        field.is_for_paging for field in input_fields(tool)
    )


def _first_named(tool: Tool, names: tuple[str, ...]) -> InputField | None:
    fields = [
        one
        for one in input_fields(tool)
        if one.types & {"integer", "number", "string"} or not one.types
    ]
    return next((f for name in names for f in fields if normalize(f.name) == name), None)
