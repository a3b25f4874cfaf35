"""From a document's paths to operations."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import cast

from transom.model import Json, JsonObject
from transom.sources.openapi.bodies import Content, request_body, swagger_body
from transom.sources.openapi.document import Document, Flaw, is_set, listed, table, text
from transom.sources.openapi.operation import Body, Operation, Parameter, Place
from transom.sources.openapi.parameters import (
    IDEMPOTENCY_HEADERS,
    Declared,
    Hiding,
    argument_names,
    declared_parameters,
    style_of,
)
from transom.sources.openapi.parsing import LimitError
from transom.sources.openapi.prose import plain_text, without_html
from transom.sources.openapi.responses import Responses, responses_of
from transom.sources.openapi.schemas import Schemas
from transom.sources.openapi.servers import Servers

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
# References can repeat one long path item any number of times.
_MAX_PARTS = 600_000
_PARTS_OF_AN_OPERATION = 10
_FRAGMENT = re.compile(r"(?=#|\{[?&])")
_GUARD_HEADERS = {("header", name) for name in (*IDEMPOTENCY_HEADERS, "if-match")}


@dataclass(frozen=True, slots=True)
class Reading:
    """An operation, with the parts of the document that its tool is made from."""

    operation: Operation
    declared: Sequence[Declared]
    """One for each of the operation's parameters."""
    content: Content | None
    responses: Responses
    flaws: Sequence[str]


class Reader:
    def __init__(
        self, document: Document, schemas: Schemas, servers: Servers, hiding: Hiding, name: str
    ) -> None:
        self._document = document
        self._schemas = schemas
        self._servers = servers
        self._hiding = hiding
        self._name = name
        self._room = _MAX_PARTS
        self.warnings: list[str] = []

    def read(self) -> list[Reading]:
        paths = self._document.peek(self._document.root.get("paths"))
        paths = {path: item for path, item in paths.items() if not path.startswith("x-")}
        shared = _shared_segments(list(paths))
        readings = []
        for path, source in paths.items():
            try:
                item = self._document.follow(source)
            except Flaw as flaw:
                self.warnings.append(f"{path} is skipped: {flaw}.")
                continue
            for method, operation in _operations(item):
                try:
                    readings.append(self._operation(method, path, item, operation, shared))
                except Flaw as flaw:
                    self.warnings.append(f"{method} {path} is skipped: {flaw}.")
        return readings

    def _operation(
        self, method: str, path: str, item: JsonObject, source: Json, shared: int
    ) -> Reading:
        if not isinstance(source, dict) or not re.fullmatch(r"[A-Z][A-Z_-]*", method):
            raise Flaw("it is not an operation")
        document = self._document
        source = document.follow(source)
        path, *fragment = _FRAGMENT.split(f"/{path.strip().removeprefix('/')}", maxsplit=1)
        flaws: list[str] = []
        lists = [item.get("parameters"), source.get("parameters")]
        self._room -= _PARTS_OF_AN_OPERATION + sum(len(listed(entries)) for entries in lists)
        if self._room < 0:
            raise LimitError(
                f"{self._name} has too many operations and parameters once its references are "
                "expanded. Split it, or remove paths with an overlay."
            )
        path, everything = declared_parameters(document, path, lists, flaws)
        guards = {p.key[1]: p.name for p in everything if p.key in _GUARD_HEADERS}
        declared = [
            p
            for p in everything
            if p.place not in ("body", "formData") and p.key not in _GUARD_HEADERS
        ]
        names = argument_names(declared, self._hiding)
        content = self._content(source, everything, flaws)
        responses = responses_of(document, method, source)
        tags = tuple(filter(None, map(text, listed(source.get("tags")))))
        says_nothing = not (source.get("summary") or source.get("description"))
        prose = item if says_nothing else source
        operation = Operation(
            method=method,
            path=path,
            fragment="".join(fragment),
            base_url=self._servers.base_url(source, item),
            operation_id=text(source.get("operationId")).strip() or None,
            summary=plain_text(text(prose.get("summary"))),
            description=plain_text(text(prose.get("description"))),
            tags=tags,
            group=tags[0] if tags else _group(path, shared),
            deprecated=is_set(source.get("deprecated")),
            parameters=tuple(map(self._parameter, declared, names)),
            body=_body(content) if content else None,
            idempotency_header=next(filter(None, map(guards.get, IDEMPOTENCY_HEADERS)), None),
            declares_if_match="if-match" in guards,
            produces=responses.produces,
            answer_schema=partial(self._schemas.standalone, responses.schema),
            answer_headers=responses.headers,
            source=source,
            path_item=item,
        )
        return Reading(operation, declared, content, responses, flaws)

    def _parameter(self, declared: Declared, argument: str) -> Parameter:
        source = declared.source
        style, explode = style_of(source, declared.place, self._document.is_swagger)
        media_type, media = declared.content
        return Parameter(
            name=declared.name,
            place=cast(Place, declared.place),
            argument=argument,
            hidden=self._hiding.hides(declared),
            required=declared.required,
            style=style,
            explode=explode,
            allow_reserved=is_set(source.get("allowReserved")),
            media_type=media_type,
            encodings=Content(self._document, media_type, media).encodings if media_type else dict,
            description=without_html(text(source.get("description"))),
            schema=partial(self._schemas.standalone, declared.schema),
        )

    def _content(
        self, source: JsonObject, parameters: Sequence[Declared], flaws: list[str]
    ) -> Content | None:
        if "requestBody" not in source:
            consumes = listed(source.get("consumes", self._document.root.get("consumes")))
            media_types = list(filter(None, map(text, consumes)))
            return swagger_body(self._document, parameters, media_types, flaws)
        try:
            return request_body(self._document, source["requestBody"])
        except Flaw as flaw:
            flaws.append(f"Any JSON is taken as the body: {flaw}.")
            return Content(self._document, "application/json", {})


def _operations(item: JsonObject) -> Iterator[tuple[str, Json]]:
    for key, operation in item.items():
        if key.lower() in _METHODS:
            yield key.upper(), operation
    for method, operation in table(item.get("additionalOperations")).items():
        yield method.upper(), operation


def _body(content: Content) -> Body:
    return Body(
        kind=content.kind,
        media_type=content.sent_as,
        required=content.required,
        encodings=cache(content.encodings),
    )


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
    telling = [s for s in segments[shared:] if not re.fullmatch(r"api|v\d[\w.]*", s)]
    return (telling or segments[-1:])[0]
