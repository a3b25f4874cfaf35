"""Reads the operations under a document's `paths`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, cast

from transom.media_types import is_json
from transom.model import Json, JsonObject
from transom.model.operation import Operation, Parameter, Place
from transom.openapi.bodies import BodyContent, request_body, swagger_body
from transom.openapi.document import (
    METHODS,
    Document,
    DocumentError,
    as_list,
    as_object,
    as_text,
    is_true,
)
from transom.openapi.parameters import (
    IDEMPOTENCY_HEADERS,
    Flaws,
    HiddenParameters,
    RawParameter,
    argument_names,
    declared_parameters,
    style_of,
)
from transom.openapi.parsing import DocumentLimitError
from transom.openapi.prose import plain_text, without_html
from transom.openapi.schemas import SchemaConverter
from transom.openapi.servers import ServerUrls
from transom.problems import SetupError

# A limit on operations and parameters, since references can repeat a path item without end.
_MAX_PARTS = 600_000
_PARTS_OF_AN_OPERATION = 10
_FRAGMENT = re.compile(r"(?=#|\{[?&])")
_MANAGED_HEADERS = {("header", name) for name in (*IDEMPOTENCY_HEADERS, "if-match")}


@dataclass(frozen=True, slots=True)
class SuccessResponses:
    """What a document says of an operation's successful answers."""

    produces: tuple[str, ...]
    schema: Json
    """The schema of the first JSON media type, as the document has it."""
    schemas: Sequence[Json]
    """The schemas of every success status and media type."""
    headers: frozenset[str]
    kind: Literal["json", "other", "nothing"]


@dataclass(frozen=True, slots=True)
class ParsedOperation:
    """An operation, with the parts of the document that its tool is made from."""

    operation: Operation
    declared: Sequence[RawParameter]
    """The document's own form of each of `operation.parameters`, in the same order."""
    content: BodyContent | None
    responses: SuccessResponses
    flaws: Flaws


class OperationParser:
    """Parses the operations of any OpenAPI version. It skips a broken one, with a warning."""

    def __init__(
        self,
        document: Document,
        schemas: SchemaConverter,
        servers: ServerUrls,
        hidden: HiddenParameters,
        name: str,
    ) -> None:
        self._document = document
        self._schemas = schemas
        self._servers = servers
        self._hidden = hidden
        self._secret_headers = hidden.headers
        self._name = name
        self._remaining = _MAX_PARTS
        self.warnings: list[str] = []

    def read(self) -> list[ParsedOperation]:
        _refuse_extension(self._document.root, self._name)
        for tag in map(as_object, as_list(self._document.root.get("tags"))):
            _refuse_extension(tag, f"{self._name}, the tag {as_text(tag.get('name'))}")
        # Azure keeps the operations that differ only by their query under `x-ms-paths`.
        sections = [self._document.root.get(key) for key in ("paths", "x-ms-paths")]
        items = [
            item for section in sections for item in self._document.try_follow(section).items()
        ]
        paths = [(path, item) for path, item in items if not path.startswith("x-")]
        shared = _shared_segments([path for path, _ in paths])
        parsed_operations = []
        for path, source in paths:
            try:
                item = self._document.follow(source)
            except DocumentError as error:
                self.warnings.append(f"{path} is skipped: {error}.")
                continue
            _refuse_extension(item, f"{self._name}, the path {path}")
            for method, operation in _operations(item):
                try:
                    parsed_operations.append(self._operation(method, path, item, operation, shared))
                except DocumentError as error:
                    self.warnings.append(f"{method} {path} is skipped: {error}.")
        return parsed_operations

    def _operation(
        self, method: str, path: str, item: JsonObject, source: Json, shared: int
    ) -> ParsedOperation:
        if not isinstance(source, dict) or not re.fullmatch(r"[A-Z][A-Z_-]*", method):
            raise DocumentError("it is not an operation")
        document = self._document
        source = document.follow(source)
        path, *fragment = _FRAGMENT.split(f"/{path.strip().removeprefix('/')}", maxsplit=1)
        flaws = Flaws()
        lists = [item.get("parameters"), source.get("parameters")]
        self._remaining -= _PARTS_OF_AN_OPERATION + sum(len(as_list(entries)) for entries in lists)
        if self._remaining < 0:
            raise DocumentLimitError(
                f"{self._name} has too many operations and parameters once its references are "
                "expanded. Split it, or remove paths with an overlay."
            )
        path, everything = declared_parameters(document, path, lists, flaws)
        for each in everything:
            _refuse_extension(each.source, f"{self._name}, the parameter {each.name} of {path}")
        managed = {p.key[1]: p for p in everything if p.key in _MANAGED_HEADERS}
        declared = [
            p
            for p in everything
            if p.place not in ("body", "formData") and p.key not in _MANAGED_HEADERS
        ]
        if_match = managed.get("if-match")
        names = argument_names(declared, self._hidden)
        content = self._content(source, everything, flaws.unread)
        responses = _success_responses(document, method, source)
        tags = tuple(filter(None, map(as_text, as_list(source.get("tags")))))
        says_nothing = not (source.get("summary") or source.get("description"))
        prose = item if says_nothing else source
        operation = Operation(
            method=method,
            path=path,
            fragment="".join(fragment),
            base_url=self._servers.base_url(source, item),
            operation_id=as_text(source.get("operationId")).strip() or None,
            summary=plain_text(as_text(prose.get("summary"))),
            description=plain_text(as_text(prose.get("description"))),
            tags=tags,
            group=tags[0] if tags else _group(path, shared),
            deprecated=is_true(source.get("deprecated")),
            parameters=tuple(map(self._parameter, declared, names)),
            body=content.request_body() if content else None,
            idempotency_header=next(
                (managed[h].name for h in IDEMPOTENCY_HEADERS if h in managed), None
            ),
            declares_if_match=if_match is not None,
            requires_if_match=bool(
                if_match and if_match.required and not self._hidden.includes(if_match)
            ),
            produces=responses.produces,
            answer_schema=partial(self._schemas.standalone, responses.schema),
            answer_headers=responses.headers - self._secret_headers,
            source=source,
            path_item=item,
        )
        return ParsedOperation(operation, declared, content, responses, flaws)

    def _parameter(self, declared: RawParameter, argument: str) -> Parameter:
        source = declared.source
        style, explode = style_of(source, declared.place, self._document.is_swagger)
        media_type, media = declared.content
        return Parameter(
            name=declared.name,
            place=cast(Place, declared.place),
            argument=argument,
            hidden=self._hidden.includes(declared),
            required=declared.required,
            style=style,
            explode=explode,
            allow_reserved=is_true(source.get("allowReserved")),
            slash_pattern=declared.slash_pattern(self._document),
            media_type=media_type,
            encodings=BodyContent(self._document, media_type, media).encodings
            if media_type
            else dict,
            description=without_html(as_text(source.get("description"))),
            schema=partial(self._schemas.standalone, declared.schema),
            is_object=partial(self._document.describes_object, declared.schema),
        )

    def _content(
        self, source: JsonObject, parameters: Sequence[RawParameter], unread: list[str]
    ) -> BodyContent | None:
        if "requestBody" not in source:
            consumes = as_list(source.get("consumes", self._document.root.get("consumes")))
            media_types = list(filter(None, map(as_text, consumes)))
            return swagger_body(self._document, parameters, media_types, unread)
        try:
            content = request_body(self._document, source["requestBody"])
        except DocumentError as error:
            unread.append(f"The body cannot be read: {error}.")
            return BodyContent(self._document, "application/json", {})
        unread += (
            f"The form field {each.name} is left out: there is a body too."
            for each in parameters
            if each.place == "formData" and not (content and each.name in content.fields)
        )
        return content


def _refuse_extension(holder: JsonObject, where: str) -> None:
    """Raises `SetupError` for `x-transom` outside an operation.

    It may hold a restriction, which would otherwise be ignored.
    """
    if "x-transom" in holder:
        raise SetupError(
            f"{where}: x-transom works only on an operation. Move it to each operation that it "
            "is meant for, or use [tools.override] with a pattern."
        )


def _operations(item: JsonObject) -> Iterator[tuple[str, Json]]:
    for key, operation in item.items():
        if key.lower() in METHODS:
            yield key.upper(), operation
    for method, operation in as_object(item.get("additionalOperations")).items():
        yield method.upper(), operation


def _segments(path: str) -> list[str]:
    return [
        segment for segment in path.partition("?")[0].split("/") if segment and "{" not in segment
    ]


def _shared_segments(paths: Sequence[str]) -> int:
    """How many segments all paths begin with, such as the two of `/api/v1`."""
    columns = zip(*filter(None, map(_segments, paths)), strict=False)
    shared = 0
    while len(set(next(columns, ()))) == 1:
        shared += 1
    return shared


def _group(path: str, shared: int) -> str:
    segments = _segments(path) or ["root"]
    distinctive = [s for s in segments[shared:] if not re.fullmatch(r"api|v\d[\w.]*", s)]
    return (distinctive or segments[-1:])[0]


def _success_responses(document: Document, method: str, operation: JsonObject) -> SuccessResponses:
    declared = document.try_follow(operation.get("responses"))
    statuses = sorted(status for status in declared if status.startswith("2"))
    responses = [document.try_follow(declared.get(status)) for status in statuses or ["default"]]
    schemas: JsonObject = {}
    every = []
    for response in responses:
        if document.is_swagger:
            names = as_list(operation.get("produces", document.root.get("produces")))
            content = {as_text(name): response for name in names or ["*/*"]}
        else:
            content = as_object(response.get("content"))
        for name, media in content.items():
            every.append(document.try_follow(media).get("schema"))
            schemas[name] = schemas.get(name) or every[-1]
    produces = sorted(filter(str.isprintable, schemas), key=lambda name: not is_json(name))
    as_json = [name for name in produces if is_json(name) or name == "*/*"]
    # Many documents leave out the content of an answer that has one.
    is_empty = method == "HEAD" or (bool(statuses) and {*statuses} <= {"204", "205"})
    return SuccessResponses(
        produces=tuple(name for name in produces if name not in ("", "*/*")),
        schema=schemas[as_json[0]] if as_json else None,
        schemas=list(filter(None, every)),
        headers=frozenset(name.lower() for r in responses for name in as_object(r.get("headers"))),
        kind="nothing" if is_empty else "json" if as_json or not produces else "other",
    )
