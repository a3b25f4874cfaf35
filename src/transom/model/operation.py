"""The one form that every version of a document is brought to.

What is costly to work out is a function, so that start-up does not grow with the schemas.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from transom.model import JsonObject

Place = Literal["path", "query", "header", "cookie", "querystring"]
# Swagger's collectionFormat is a style too: `tsv` is `tabDelimited`, and `multi` is an exploded
# `form`. There the delimited styles also occur in paths and headers, where no name is written.
Style = Literal[
    "simple",
    "label",
    "matrix",
    "form",
    "spaceDelimited",
    "pipeDelimited",
    "tabDelimited",
    "deepObject",
    "cookie",
]
BodyKind = Literal["json", "form", "multipart", "text", "binary"]

_VARIABLE = re.compile(r"\{[^{}]*\}")


@dataclass(frozen=True, slots=True, kw_only=True)
class Encoding:
    """How one field of a form or multipart body is written."""

    style: Style | None = None
    """`None` where the document gives none: arrays repeat, and objects are JSON."""
    explode: bool = True
    allow_reserved: bool = False
    media_type: str | None = None
    """The declared `contentType`, which may be a list or hold a wildcard."""
    is_file: bool = False
    """The value is a file, or a list of files."""
    is_object: bool = False
    """For a field with a `style`: its schema says that it may be an object."""

    @property
    def sends_keys(self) -> bool:
        """An object's keys become fields of their own."""
        return self.explode and self.style not in (None, "deepObject")


@dataclass(frozen=True, slots=True, kw_only=True)
class Parameter:
    name: str
    """As it is sent."""
    place: Place
    argument: str
    """Its key among a call's arguments."""
    hidden: bool = False
    """No agent can give it, so it is among the arguments only where `fixed` puts it there."""
    required: bool = False
    style: Style = "form"
    explode: bool = False
    allow_reserved: bool = False
    slash_pattern: str = ""
    """In a path, a value that matches this pattern spans segments, and keeps its slashes."""
    media_type: str | None = None
    """Set for a parameter with `content`, which has no style."""
    encodings: Callable[[], Mapping[str, Encoding]] = dict
    """For a `querystring` that is a form."""
    description: str = ""
    schema: Callable[[], JsonObject] = dict
    """JSON Schema 2020-12, with no `$ref` at its root."""
    is_object: Callable[[], bool] = bool
    """Whether its schema says that it may be an object. One that allows anything does not."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestBody:
    """The argument `body`. Where `kind` is `binary`, it is one file."""

    kind: BodyKind
    media_type: str
    """As declared. Only that of a `binary` body may be a list or hold a wildcard."""
    patch_type: str | None = None
    """The media type for a list of JSON Patch operations, if that is offered beside it."""
    required: bool = False
    encodings: Callable[[], Mapping[str, Encoding]] = dict
    """By field, for `form` and `multipart`. A field that is not here has `Encoding()`."""
    positions: Callable[[], Sequence[Encoding]] = tuple
    """For a `multipart` body that is an array: by item, and the last is for all further items."""
    with_files: Callable[[], "RequestBody | None"] = lambda: None
    """The multipart body to send in place of this one when a file is given."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Operation:
    method: str
    """In capitals."""
    path: str
    """The template, with each variable as `{name}`. It may hold a literal `?query`."""
    fragment: str = ""
    """A `#note` or a `{?a,b}` after the path, which is not sent. Documents add one to give the
    same method and path several operations."""
    base_url: str
    """Absolute, with no trailing slash. Empty if neither document nor settings give one."""
    operation_id: str | None = None
    summary: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    group: str = ""
    """The first tag, else the first path segment that tells operations apart."""
    deprecated: bool = False
    parameters: tuple[Parameter, ...] = ()
    """Every `{name}` of the path is among them. The two headers below are not."""
    body: RequestBody | None = None
    idempotency_header: str | None = None
    """The `Idempotency-Key` header as the operation spells it, if it declares one."""
    declares_if_match: bool = False
    requires_if_match: bool = False
    produces: tuple[str, ...] = ()
    """The media types of its successful answers, JSON first."""
    answer_schema: Callable[[], JsonObject] = dict
    """Of a successful JSON answer, and empty if unknown. It has no `$ref` at its root, and every
    other points into its own `$defs`."""
    answer_headers: frozenset[str] = frozenset()
    """The headers that its successful answers declare, in lower case, but for credentials."""
    source: Mapping[str, object] = field(default_factory=dict, repr=False)
    """The operation as the document has it."""
    path_item: Mapping[str, object] = field(default_factory=dict, repr=False)

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}{self.fragment}"


def record_path(route: str) -> str:
    """The same for the routes of one record, whatever their methods and variables are called."""
    return _VARIABLE.sub("{}", route.partition(" ")[2]).rstrip("/")


def without_variables(path: str) -> str:
    return _VARIABLE.sub("", path)


def ends_in_variable(path: str) -> bool:
    """As the path of one record does."""
    return path.rstrip("/").endswith("}")


def may_update(method: str, path: str) -> bool:
    """Some APIs change a record by a POST to its address."""
    return method in ("PUT", "PATCH") or (method == "POST" and ends_in_variable(path))
