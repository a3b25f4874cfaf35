"""The structure of an OpenAPI document of any version, and self-contained copies of its parts."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from hashlib import blake2b
from typing import Any
from urllib.parse import quote, unquote

from transom.model import Json, JsonObject, join_pointer, split_pointer
from transom.openapi.document import (
    METHODS,
    Document,
    DocumentError,
    as_list,
    as_object,
    is_reference,
    version_of,
)
from transom.schema.subschemas import SUBSCHEMA_KEYWORDS

ANY = "*"

_CONTENT = {"schema": "schema", "content": "mediaTypes", "examples": "examples", "items": "schema"}
_ENCODED = {"encoding": "encodings", "prefixEncoding": "encoding", "itemEncoding": "encoding"}
_MAPPED = (
    *("operation", "response", "callback", "header", "mediaType"),
    *("example", "encoding", "link", "schema", "securityScheme"),
)

# A `$ref` in an example is data, and a property may be called `example`, so a walk must know what
# it is in. For each kind of object, the kinds of its fields. A list holds several of the kind.
# Other fields are data.
FIELDS: dict[str, dict[str, str]] = {
    "pathItem": dict.fromkeys(METHODS, "operation")
    | {"additionalOperations": "operations", "parameters": "parameter"},
    "operation": {
        "parameters": "parameter",
        "requestBody": "requestBody",
        "responses": "responses",
        "callbacks": "callbacks",
    },
    "callback": {ANY: "pathItem"},
    "parameter": _CONTENT,
    "header": _CONTENT,
    "requestBody": {"content": "mediaTypes"},
    "response": {
        "schema": "schema",
        "content": "mediaTypes",
        "headers": "headers",
        "links": "links",
    },
    "mediaType": {"schema": "schema", "itemSchema": "schema", "examples": "examples", **_ENCODED},
    "encoding": {"headers": "headers", **_ENCODED},
    "schema": {
        key: "schemas" if holds == "map" else "schema" for key, holds in SUBSCHEMA_KEYWORDS.items()
    },
    **{kind: {} for kind in ("example", "link", "securityScheme")},
    **{f"{kind}s": {ANY: kind} for kind in _MAPPED},
}

# Where each version keeps the things that a `$ref` can name.
SWAGGER_SECTIONS: dict[str, tuple[str, ...]] = {
    "schema": ("definitions",),
    "parameter": ("parameters",),
    "response": ("responses",),
}
OPENAPI_SECTIONS: dict[str, tuple[str, ...]] = {
    "requestBody": ("components", "requestBodies"),
    **{
        kind: ("components", f"{kind}s")
        for kind in ("schema", "parameter", "response", "header", "example", "callback")
    },
}

# These extensions configure a gateway. They may hold internal addresses and fixed values, and teach
# an agent nothing.
_OPERATORS_EXTENSIONS = ("x-transom", "x-amazon-apigateway-", "x-google-", "x-kong-")

_GENERIC_WORDS = {"components", "schemas", "paths", "content", "application", "json"} | {
    name for fields in FIELDS.values() for name in fields if name != ANY
}


def kind_of(parent: str, field: str) -> str | None:
    fields = FIELDS[parent]
    return fields.get(ANY) or fields.get(field)


def children(kind: str, node: JsonObject) -> Iterator[tuple[str, str, Any, str | int]]:
    """Yields (field, kind, container, key) for each object directly inside `node`.

    A kind is what an OpenAPI object is, such as `schema`. The child is `container[key]`.
    """
    for field, value in node.items():
        if (inner := kind_of(kind, field)) is None:
            continue
        if isinstance(value, dict):
            yield field, inner, node, field
        elif isinstance(value, list):
            places = (index for index, item in enumerate(value) if isinstance(item, dict))
            yield from ((field, inner, value, index) for index in places)


@dataclasses.dataclass(frozen=True, slots=True)
class Component:
    """A part of the document that a `$ref` points to, such as a schema or a parameter."""

    kind: str
    place: tuple[str, ...]
    """The keys that lead to the component in a copied document."""
    source: Json = dataclasses.field(compare=False)

    @property
    def name(self) -> str:
        return self.place[-1]

    @property
    def ref(self) -> str:
        return "#" + quote(join_pointer(self.place))


class ComponentCopier:
    """Copies pieces of a document so that each `$ref` in a copy names one whole component."""

    def __init__(self, root: JsonObject) -> None:
        self.document = Document(root, version_of(root, "The document"))
        self._sections = SWAGGER_SECTIONS if self.document.is_swagger else OPENAPI_SECTIONS
        self.by_ref: dict[str, Component] = {}

    def copy(self, kind: str, node: Json, within: tuple[str, ...] = ()) -> Json:
        """Returns a copy of `node`, or `None` if it is a broken or circular reference.

        `within` holds the pointers of the references that are being inlined.
        """
        if isinstance(node, list):
            copies = (self.copy(kind, item, within) for item in node)
            return [copy for copy in copies if copy is not None]
        if not isinstance(node, dict):
            return node
        if is_reference(node) and kind != "schema":
            return self._reference(kind, node, within)
        copied: JsonObject = {}
        for key, value in node.items():
            if (inner := kind_of(kind, key)) is None:
                if is_shown(key, value):
                    copied[key] = value
            elif (copy := self.copy(inner, value, within)) is not None:
                copied[key] = copy
        if kind == "schema":
            self._relink(copied)
        elif kind == "response" and "links" in copied:
            # A link must name an operation of the same document, and most are on other pages.
            copied["x-links"] = copied.pop("links")
        return copied

    def component(self, kind: str, pointer: str, source: Json) -> Component:
        """Registers and returns the component at `pointer`.

        A component with no name of its own gets one that is made from the pointer.
        """
        section, path = self._sections[kind], split_pointer(pointer)
        if path[:-1] != section:
            words = re.findall(r"[A-Za-z][A-Za-z0-9_]*", " ".join(path))
            specific = [word for word in words if word not in _GENERIC_WORDS][-2:]
            mark = blake2b(pointer.encode(errors="replace"), digest_size=4).hexdigest()
            path = (*section, "_".join([*specific, mark]))
        component = Component(kind, path, source)
        return self.by_ref.setdefault(component.ref, component)

    def subtypes(self, parent: Component) -> list[Component]:
        """Returns the named schemas whose `allOf` holds `parent`: its discriminator's choices."""
        return self._subtypes.get(parent.ref, [])

    def _reference(self, kind: str, node: JsonObject, within: tuple[str, ...]) -> Json:
        pointer, target = (
            unquote(node["$ref"][1:]),
            self.document.try_follow({"$ref": node["$ref"]}),
        )
        if not target or pointer in within:
            return {"description": ""} if kind == "response" else None
        beside = {key: value for key, value in node.items() if key != "$ref"}
        if kind not in self._sections:
            return self.copy(kind, target | beside, (*within, pointer))
        notes = {key: beside[key] for key in ("summary", "description") if key in beside}
        return {"$ref": self.component(kind, pointer, target).ref, **notes}

    def _relink(self, schema: JsonObject) -> None:
        schema.pop("$id", None)  # An `$id` would change what `#` means below it.
        if is_reference(schema):
            if ref := self._schema_ref(schema["$ref"]):
                schema["$ref"] = ref
            else:
                del schema["$ref"]
        if mapping := mapping_of(schema):
            named = "#" + self.document.schemas_pointer
            refs = {
                value: self._schema_ref(to if "#" in to else f"{named}/{to}")
                for value, to in mapping.items()
            }
            kept = {value: ref for value, ref in refs.items() if ref}
            schema["discriminator"] = schema["discriminator"] | {"mapping": kept}

    def _schema_ref(self, ref: str) -> str | None:
        try:
            target = self.document.target({"$ref": ref})
        except DocumentError:
            return None
        is_schema = isinstance(target, dict | bool)
        return self.component("schema", unquote(ref[1:]), target).ref if is_schema else None

    @cached_property
    def _subtypes(self) -> dict[str, list[Component]]:
        section = self.document.schemas_pointer
        subtypes = defaultdict(list)
        for name, schema in self.document.try_follow({"$ref": "#" + section}).items():
            for parent in filter(is_reference, as_list(as_object(schema).get("allOf"))):
                subtype = self.component("schema", section + join_pointer([name]), schema)
                subtypes[self._schema_ref(parent["$ref"]) or ""].append(subtype)
        return subtypes


def mapping_of(schema: JsonObject) -> dict[str, str]:
    """Returns a discriminator's mapping, the one place where a reference is a bare string."""
    mapping = as_object(as_object(schema.get("discriminator")).get("mapping"))
    return {value: to for value, to in mapping.items() if isinstance(to, str)}


def is_shown(key: str, value: Json) -> bool:
    """Returns False for an extension that is meant for operators or that holds a `$ref`.

    An extension's meaning is unknown, so its references cannot be made self-contained.
    """
    if not key.startswith("x-"):
        return True
    return not key.startswith(_OPERATORS_EXTENSIONS) and not _refers(value)


def _refers(value: Json) -> bool:
    if isinstance(value, dict):
        return "$ref" in value or any(map(_refers, value.values()))
    return isinstance(value, list) and any(map(_refers, value))
