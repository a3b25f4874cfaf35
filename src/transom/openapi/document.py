"""A whole document: its version, and what its local references lead to."""

import re
from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote

from transom.model import Json, JsonObject, at_pointer, join_pointer, split_pointer
from transom.problems import SetupError
from transom.schema.subschemas import COMPOSITION, flatten

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
UNRESOLVED = "x-unresolved"
"""The key, beside a `$ref` that could not be made local, that holds the error message."""

_MAX_HOPS = 64
_MAX_PARTS = 1000


class DocumentError(Exception):
    """A mistake in one part of a document, which does not stop the rest from being served."""


def as_object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_text(value: Json) -> str:
    return str(value) if isinstance(value, str | int | float) else ""


def is_true(value: Json) -> bool:
    """Returns True for `true`, and for the strings "true" and "yes" in any case.

    Documents written for YAML 1.1 say `yes`, and some put `true` in quotes.
    """
    return value is True or (isinstance(value, str) and value.lower() in ("true", "yes"))


def version_of(root: Json, name: str) -> tuple[int, int]:
    """Returns the document's major and minor OpenAPI version.

    Raises `SetupError`, saying what the file is, if it is no OpenAPI document.
    """
    top = as_object(root)
    stated = as_text(top.get("openapi", top.get("swagger"))).strip()
    if match := re.match(r"v?([23])(?:\.(\d{1,3})|$)", stated):
        return int(match[1]), int(match[2] or 0)
    if stated or "swaggerVersion" in top:
        stated = stated or as_text(top["swaggerVersion"])
        raise SetupError(
            f"{name} states version {stated[:20]}. Convert it to Swagger 2.0 or OpenAPI 3.x."
        )
    collection = as_object(top.get("collection")) or top
    if "_postman_id" in as_object(collection.get("info")) or {"info", "item"} <= collection.keys():
        what = "a Postman collection. Convert it to OpenAPI first, as postman-to-openapi does"
    elif "overlay" in top:
        what = "an OpenAPI Overlay. List it under [api] overlays, and give the document it changes"
    elif "asyncapi" in top:
        what = "an AsyncAPI document. Give the OpenAPI document of a REST API"
    elif isinstance(root, list):
        what = "a list, or several YAML documents parted by `---`. Give one OpenAPI document"
    elif root is None:
        what = "empty. Give an OpenAPI document"
    else:
        what = 'not an OpenAPI document: it has no `openapi: 3.1.0` or `swagger: "2.0"` at the top'
    raise SetupError(f"{name} is {what}.")


class Document:
    """A whole OpenAPI document whose references are all local, and the way to follow them."""

    def __init__(self, root: JsonObject, version: tuple[int, int]) -> None:
        self.root = root
        self.is_swagger = version < (3, 0)
        self.has_modern_schemas = version >= (3, 1)
        self.schemas_pointer = "/definitions" if self.is_swagger else "/components/schemas"
        self._targets: dict[str, Json] = {}

    def target(self, holder: JsonObject) -> Json:
        """What the `$ref` of `holder` names, perhaps another reference. Raises `DocumentError`."""
        ref = holder["$ref"]
        if UNRESOLVED in holder:
            raise DocumentError(as_text(holder[UNRESOLVED]))
        if ref not in self._targets:
            self._targets[ref] = self._find(ref)
        return self._targets[ref]

    def follow(self, value: Json) -> JsonObject:
        """Follows `$ref`s to an object, and merges their sibling keys. Raises `DocumentError`."""
        beside: JsonObject = {}
        for _ in range(_MAX_HOPS):
            if not is_reference(value):
                return as_object(value) | beside if beside else as_object(value)
            beside = {key: item for key, item in value.items() if key != "$ref"} | beside
            holder, value = value, self.target(value)
        raise DocumentError(f"the reference {holder['$ref']} goes round in a circle")

    def try_follow(self, value: Json) -> JsonObject:
        """As `follow`, with an empty object for a broken reference."""
        try:
            return self.follow(value)
        except DocumentError:
            return {}

    def flatten(self, schema: Json, through: tuple[str, ...] = ("allOf",)) -> Iterator[JsonObject]:
        """A schema and those that it includes by reference or by the keywords `through`."""
        return islice(flatten([schema], self._target_or_none, through), _MAX_PARTS)

    def describes_object(self, schema: Json) -> bool:
        """Returns True if a schema explicitly describes an object. `{}` only allows one."""
        return any(
            "object" in (as_text(kind).strip().lower() for kind in as_list(part["type"]))
            if "type" in part
            else part.keys() & {"properties", "additionalProperties", "patternProperties"}
            for part in self.flatten(schema, COMPOSITION)
        )

    def _target_or_none(self, holder: JsonObject) -> Json:
        try:
            return self.target(holder)
        except DocumentError:
            return None

    def _find(self, ref: str) -> Json:
        if not ref.startswith("#/"):
            raise DocumentError(f"the reference {ref} leads nowhere")
        value: Json = self.root
        hops = 0
        steps = list(reversed(split_pointer(unquote(ref[1:]))))
        try:
            while steps:
                if is_reference(value) and steps[-1] not in value and hops < _MAX_HOPS:
                    # A pointer may lead through another reference.
                    steps += reversed(split_pointer(unquote(value["$ref"][1:])))
                    value, hops = self.root, hops + 1
                else:
                    value = at_pointer(value, join_pointer([steps.pop()]))
        except LookupError:
            raise DocumentError(f"the reference {ref} leads nowhere") from None
        return value


def is_reference(value: Json) -> bool:
    return isinstance(value, dict) and isinstance(value.get("$ref"), str)
