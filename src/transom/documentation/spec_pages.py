"""Packs operations and their components into pages of a bounded size."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from transom.documentation.components import Component, ComponentCopier, children, mapping_of
from transom.documentation.yaml_text import to_yaml
from transom.model import Json, JsonObject, join_pointer, json_size
from transom.openapi.document import as_object

KeyPath = tuple[str, ...]

# The kinds that a stub can stand in for. An operation makes no sense without the other kinds.
_STUBBED_KINDS = ("schema", "example")
# A schema of fewer bytes costs less inline than as a reference and a stub.
_SMALLEST_EXTRACTED = 250


@dataclass(frozen=True, slots=True, eq=False)
class SpecPart:
    """An operation or a component, with its size and the components that it refers to."""

    place: KeyPath
    value: Json
    size: int
    """The most bytes that the part adds to a page."""
    needs: tuple[Component, ...] = ()
    """The components that must be on the same page in full."""
    wants: tuple[Component, ...] = ()
    """The components that may be stubs: placeholders that are marked `x-truncated`."""


def size_at(place: KeyPath, value: Json) -> int:
    for key in reversed(place):
        value = {key: value}
    return json_size(to_yaml(value))


class SpecParts:
    """Makes and caches the parts of one document.

    A part over `largest` bytes has its inner schemas split off as components.
    """

    def __init__(self, document: JsonObject, largest: float = math.inf) -> None:
        self.copier = ComponentCopier(document)
        self._largest = largest
        self._whole: dict[Component, SpecPart] = {}
        self._stubs: dict[Component, SpecPart] = {}

    def whole(self, component: Component) -> SpecPart:
        if component not in self._whole:
            value = self.copier.copy(component.kind, component.source)
            self._whole[component] = self._part(component.kind, component.place, value, component)
        return self._whole[component]

    def stub(self, component: Component) -> SpecPart:
        if component not in self._stubs:
            value = _open_schema(component.source) if component.kind == "schema" else {}
            value["x-truncated"] = component.name
            self._stubs[component] = SpecPart(
                component.place, value, size_at(component.place, value)
            )
        return self._stubs[component]

    def path_item(self, path: str, item: JsonObject) -> SpecPart:
        return self._part("pathItem", ("paths", path), self.copier.copy("pathItem", item))

    def _part(
        self, kind: str, place: KeyPath, value: Json, own: Component | None = None
    ) -> SpecPart:
        size = size_at(place, value)
        if not isinstance(value, dict):
            return SpecPart(place, value, size)
        if size > self._largest:
            size = self._extract_schemas(kind, place, value, size)
        links = list(self._links(kind, value, bound=False))
        if own and "discriminator" in value and not mapping_of(value):
            links += ((subtype, False) for subtype in self.copier.subtypes(own))
        needs = dict.fromkeys(component for component, is_needed in links if is_needed)
        wants = dict.fromkeys(component for component, _ in links if component not in needs)
        return SpecPart(place, value, size, tuple(needs), tuple(wants))

    def _links(self, kind: str, node: JsonObject, bound: bool) -> Iterator[tuple[Component, bool]]:
        """Yields each component that `node` refers to, and True if a stub of it would not do.

        `bound` means that `node` is a member of an `allOf`, or a branch of a union that is one.
        """
        refs = [node.get("$ref"), *(mapping_of(node).values() if kind == "schema" else ())]
        for ref in refs:
            if isinstance(ref, str) and (component := self.copier.by_ref.get(ref)):
                yield component, bound or component.kind not in _STUBBED_KINDS
        for field, inner, holder, key in children(kind, node):
            # A member of `allOf` is needed: its fields are the schema's own, and may be required.
            inherits = field == "allOf" or (bound and field in ("anyOf", "oneOf"))
            yield from self._links(inner, holder[key], kind == "schema" and inherits)

    def _extract_schemas(self, kind: str, place: KeyPath, value: JsonObject, size: int) -> int:
        """Turns the largest inner schemas and examples into components, until `value` fits.

        Changes `value` in place, and returns its new size.
        """
        inner = [
            (size_at(path, holder[key]), path, inner_kind, holder, key)
            for path, inner_kind, holder, key in self._outermost(kind, value, place)
        ]
        for saved, path, inner_kind, holder, key in sorted(inner, key=lambda one: -one[0]):
            if size <= self._largest:
                break
            if json_size(holder[key]) > _SMALLEST_EXTRACTED:
                component = self.copier.component(inner_kind, join_pointer(path), holder[key])
                self._whole[component] = self._part(inner_kind, component.place, holder[key])
                holder[key] = {"$ref": component.ref}
                size -= saved - size_at(path, holder[key])
        return size_at(place, value)

    def _outermost(
        self, kind: str, node: JsonObject, path: KeyPath
    ) -> Iterator[tuple[KeyPath, str, Any, str | int]]:
        is_swagger = self.copier.document.is_swagger
        for field, inner, holder, key in children(kind, node):
            below = (*path, field) if holder is node else (*path, field, str(key))
            # Swagger has no references to examples, nor in the `items` of a plain parameter.
            if is_swagger and kind != "schema" and field in ("items", "examples"):
                continue
            if inner in _STUBBED_KINDS and field != "allOf":
                yield below, inner, holder, key
            else:
                yield from self._outermost(inner, holder[key], below)


def _open_schema(source: Json) -> JsonObject:
    """Returns a stub with only the schema's type, so that a `default` beside a `$ref` is valid."""
    kind = as_object(source).get("type", "object")
    return {"type": kind, "items": {}} if kind == "array" else {"type": kind}


class SpecPage:
    """A page that is being filled. Each `$ref` on it always has a target, in full or as a stub."""

    def __init__(self, parts: SpecParts, room: float) -> None:
        self._parts = parts
        self._room = room
        self._whole: dict[SpecPart, None] = {}
        self._stubs: dict[Component, SpecPart] = {}
        self._opened: set[Component] = set()

    def add(self, part: SpecPart | Component, depth: float, *, force: bool = False) -> bool:
        """Adds `part`, its schemas down to `depth`, and stubs for the deeper ones.

        Returns False and adds nothing if they do not all fit, unless `force` is set.
        """
        room = self._room
        whole: list[SpecPart] = []
        opened: set[Component] = set()
        below: list[Component] = []
        queue = deque([(part, 0)])
        while queue and (force or room >= 0):
            one, level = queue.popleft()
            if isinstance(one, Component):
                if level > depth:
                    below.append(one)
                if level > depth or one in opened:
                    continue
                opened.add(one)
                room += self._stubs[one].size if one in self._stubs else 0
            piece = self._parts.whole(one) if isinstance(one, Component) else one
            if piece not in self._whole:
                whole.append(piece)
                room -= piece.size
            queue.extendleft((needed, level) for needed in reversed(piece.needs))
            queue.extend((wanted, level + 1) for wanted in piece.wants)
        stubs = self._new_stubs(one for one in below if one not in opened)
        room -= sum(stub.size for stub in stubs.values())
        if room < 0 and not force:
            return False
        self._room = room
        self._whole |= dict.fromkeys(whole)
        self._opened |= opened
        self._stubs = {one: stub for one, stub in self._stubs.items() if one not in opened} | stubs
        return True

    def fill(self) -> None:
        """Replaces as many stubs as fit with their whole components, the shallowest first."""
        tried: set[Component] = set()
        while waiting := [one for one in self._stubs if one not in tried]:
            tried.update(waiting)
            for component in waiting:
                self.add(component, 0)

    def write_into(self, document: JsonObject) -> None:
        for part in (*self._whole, *self._stubs.values()):
            holder = document
            for key in part.place[:-1]:
                holder = holder.setdefault(key, {})
            holder[part.place[-1]] = _joined(holder.get(part.place[-1]), part)

    def _new_stubs(self, components: Iterable[Component]) -> dict[Component, SpecPart]:
        fresh = (one for one in components if one not in self._opened and one not in self._stubs)
        return {one: self._parts.stub(one) for one in fresh}


def _joined(earlier: JsonObject | None, part: SpecPart) -> object:
    """Returns the part's value merged into `earlier`, as operations on a path share its item."""
    if earlier is None:
        return part.value
    more = earlier.get("additionalOperations", {}) | part.value.get("additionalOperations", {})
    return earlier | part.value | ({"additionalOperations": more} if more else {})
