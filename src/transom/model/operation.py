"""An API operation, in the one form that every version of OpenAPI is converted to.

Fields that are costly to compute are functions, so that start-up does not grow with the schemas.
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
    """True if the field has a `style`, and its schema says that it may be an object."""

    @property
    def sends_keys(self) -> bool:
        """True if an object's keys are sent as form fields of their own."""
        return self.explode and self.style not in (None, "deepObject")


@dataclass(frozen=True, slots=True, kw_only=True)
class Parameter:
    name: str
    """The name that is sent in the HTTP request."""
    place: Place
    argument: str
    """The parameter's key in a call's arguments."""
    hidden: bool = False
    """True if agents cannot give the parameter, so that only a `fixed` setting can supply it."""
    required: bool = False
    style: Style = "form"
    explode: bool = False
    allow_reserved: bool = False
    slash_pattern: str = ""
    """In a path, a value that matches this pattern spans segments, and keeps its slashes."""
    media_type: str | None = None
    """Set for a parameter with `content`, which has no style."""
    encodings: Callable[[], Mapping[str, Encoding]] = dict
    """Gives the encoding of each field, for a `querystring` parameter that is a form."""
    description: str = ""
    schema: Callable[[], JsonObject] = dict
    """JSON Schema 2020-12, with no `$ref` at its root."""
    is_object: Callable[[], bool] = bool
    """Returns True if the schema explicitly allows an object. Allowing any value does not count."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestBody:
    """How the argument `body` is sent. If `kind` is `binary`, the body is one file."""

    kind: BodyKind
    media_type: str
    """The declared media type. Only that of a `binary` body may be a list or hold a wildcard."""
    patch_type: str | None = None
    """The media type for a JSON Patch list, if the operation offers that beside `media_type`."""
    required: bool = False
    encodings: Callable[[], Mapping[str, Encoding]] = dict
    """Gives each field's encoding in a `form` or `multipart` body. The default is `Encoding()`."""
    positions: Callable[[], Sequence[Encoding]] = tuple
    """Gives each item's encoding in a `multipart` array. The last one covers all further items."""
    with_files: Callable[[], "RequestBody | None"] = lambda: None
    """Gives the multipart body to send in place of this one when a file is given, if any."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Operation:
    """One operation of an API, with what is needed to describe it and to build its request."""

    method: str
    """The HTTP method, in upper case."""
    path: str
    """The template, with each variable as `{name}`. It may hold a literal `?query`."""
    fragment: str = ""
    """A `#note` or a `{?a,b}` after the path, which is not sent. Documents add one to give the
    same method and path several operations."""
    base_url: str
    """The API's absolute URL, with no trailing slash. Empty if no document or setting gives one."""
    operation_id: str | None = None
    summary: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    group: str = ""
    """The first tag, else the first path segment that tells operations apart."""
    deprecated: bool = False
    parameters: tuple[Parameter, ...] = ()
    """Includes every `{name}` of the path, but not the `Idempotency-Key` and `If-Match` headers."""
    body: RequestBody | None = None
    idempotency_header: str | None = None
    """The `Idempotency-Key` header as the operation spells it, if it declares one."""
    declares_if_match: bool = False
    requires_if_match: bool = False
    produces: tuple[str, ...] = ()
    """The media types of its successful answers, JSON first."""
    answer_schema: Callable[[], JsonObject] = dict
    """Gives the schema of a successful JSON answer, or `{}` if it is unknown.

    The schema has no `$ref` at its root, and every other `$ref` points into its own `$defs`.
    """
    answer_headers: frozenset[str] = frozenset()
    """The lower-case names of the headers that successful answers declare, except credentials."""
    source: Mapping[str, object] = field(default_factory=dict, repr=False)
    """The operation as the document has it."""
    path_item: Mapping[str, object] = field(default_factory=dict, repr=False)

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}{self.fragment}"


def record_path(route: str) -> str:
    """Returns a route's path without variable names, so that one record's routes compare equal."""
    return _VARIABLE.sub("{}", route.partition(" ")[2]).rstrip("/")


def without_variables(path: str) -> str:
    return _VARIABLE.sub("", path)


def ends_in_variable(path: str) -> bool:
    """Returns True if `path` ends in a variable, as the path of a single record does."""
    return path.rstrip("/").endswith("}")


def may_update(method: str, path: str) -> bool:
    """Returns True for a PUT or PATCH, or a POST to a record's path, by which some APIs update."""
    return method in ("PUT", "PATCH") or (method == "POST" and ends_in_variable(path))
