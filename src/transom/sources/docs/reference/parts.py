"""The operations and components that a page is put together from, each with its size and links."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from transom.model import Json, JsonObject, join_pointer
from transom.sources.docs.answering import json_bytes
from transom.sources.docs.reference.copying import Component, Copier, mapping_of
from transom.sources.docs.reference.grammar import children
from transom.sources.docs.reference.yaml_text import to_yaml
from transom.sources.openapi.document import table

Place = tuple[str, ...]

# The kinds that a stub can stand in for. Without any other, an operation would not make sense.
_CAN_WAIT = ("schema", "example")
# Anything smaller costs less than a reference to it and a stub for it.
_WORTH_NAMING = 250


@dataclass(frozen=True, slots=True, eq=False)
class Part:
    place: Place
    value: Json
    size: int
    """What it adds to a page, at most."""
    needs: tuple[Component, ...] = ()
    """Those that must be whole beside it."""
    wants: tuple[Component, ...] = ()
    """Those for which a stub will do."""


def size_at(place: Place, value: Json) -> int:
    for key in reversed(place):
        value = {key: value}
    return json_bytes(to_yaml(value))


class Parts:
    """Of one document. A part over `largest` bytes has its inner schemas split off."""

    def __init__(self, document: JsonObject, largest: float = math.inf) -> None:
        self.copier = Copier(document)
        self._largest = largest
        self._whole: dict[Component, Part] = {}
        self._stubs: dict[Component, Part] = {}

    def whole(self, component: Component) -> Part:
        if component not in self._whole:
            value = self.copier.copy(component.kind, component.source)
            self._whole[component] = self._part(component.kind, component.place, value, component)
        return self._whole[component]

    def stub(self, component: Component) -> Part:
        if component not in self._stubs:
            value = _open_schema(component.source) if component.kind == "schema" else {}
            value["x-truncated"] = component.name
            self._stubs[component] = Part(component.place, value, size_at(component.place, value))
        return self._stubs[component]

    def path_item(self, path: str, item: JsonObject) -> Part:
        return self._part("pathItem", ("paths", path), self.copier.copy("pathItem", item))

    def _part(self, kind: str, place: Place, value: Json, own: Component | None = None) -> Part:
        size = size_at(place, value)
        if not isinstance(value, dict):
            return Part(place, value, size)
        if size > self._largest:
            size = self._lighten(kind, place, value, size)
        links = list(self._links(kind, value, bound=False))
        if own and "discriminator" in value and not mapping_of(value):
            links += ((heir, False) for heir in self.copier.heirs(own))
        needs = dict.fromkeys(component for component, is_needed in links if is_needed)
        wants = dict.fromkeys(component for component, _ in links if component not in needs)
        return Part(place, value, size, tuple(needs), tuple(wants))

    def _links(self, kind: str, node: JsonObject, bound: bool) -> Iterator[tuple[Component, bool]]:
        """A member of `allOf` is needed: its fields are the schema's own, and may be required."""
        refs = [node.get("$ref"), *(mapping_of(node).values() if kind == "schema" else ())]
        for ref in refs:
            if isinstance(ref, str) and (component := self.copier.by_ref.get(ref)):
                yield component, bound or component.kind not in _CAN_WAIT
        for field, inner, holder, key in children(kind, node):
            inherits = field == "allOf" or (bound and field in ("anyOf", "oneOf"))
            yield from self._links(inner, holder[key], kind == "schema" and inherits)

    def _lighten(self, kind: str, place: Place, value: JsonObject, size: int) -> int:
        """Names the largest inner schemas and examples, until what is left is small enough."""
        inner = [
            (size_at(path, holder[key]), path, inner_kind, holder, key)
            for path, inner_kind, holder, key in self._outermost(kind, value, place)
        ]
        for saved, path, inner_kind, holder, key in sorted(inner, key=lambda one: -one[0]):
            if size <= self._largest:
                break
            if json_bytes(holder[key]) > _WORTH_NAMING:
                component = self.copier.component(inner_kind, join_pointer(path), holder[key])
                self._whole[component] = self._part(inner_kind, component.place, holder[key])
                holder[key] = {"$ref": component.ref}
                size -= saved - size_at(path, holder[key])
        return size_at(place, value)

    def _outermost(
        self, kind: str, node: JsonObject, path: Place
    ) -> Iterator[tuple[Place, str, Any, str | int]]:
        is_swagger = self.copier.document.is_swagger
        for field, inner, holder, key in children(kind, node):
            below = (*path, field) if holder is node else (*path, field, str(key))
            # Swagger has no references to examples, nor in the `items` of a plain parameter.
            if is_swagger and kind != "schema" and field in ("items", "examples"):
                continue
            if inner in _CAN_WAIT and field != "allOf":
                yield below, inner, holder, key
            else:
                yield from self._outermost(inner, holder[key], below)


def _open_schema(source: Json) -> JsonObject:
    """It keeps the type, so that a `default` beside a reference to it still holds."""
    kind = table(source).get("type", "object")
    return {"type": kind, "items": {}} if kind == "array" else {"type": kind}
