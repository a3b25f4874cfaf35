"""An operation's request body: the media type to send, its files, and its schema."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from transom.model import Json, JsonObject, join_pointer
from transom.sources.fields import parts_of, with_fields
from transom.sources.keywords import COMPOSITION
from transom.sources.openapi.document import Document, is_reference, is_set, listed, table, text
from transom.sources.openapi.operation import BodyKind, Encoding
from transom.sources.openapi.parameters import Declared, style_of
from transom.sources.openapi.prose import without_html
from transom.sources.openapi.requests.media_types import essence
from transom.sources.openapi.schemas import Needs, Schemas

_FORM = "application/x-www-form-urlencoded"
_MULTIPART = "multipart/form-data"
_PREFERENCE: tuple[BodyKind, ...] = ("json", "form", "multipart", "text", "binary")
_TEXTUAL = ("xml", "yaml", "ndjson", "jsonl", "json-seq", "graphql", "sql", "javascript", "jwt")
# Also `application/x-amz-json-1.1`, a bare `json`, and a list of types given as one.
_NAMES_JSON = re.compile(r"\bjson\b(?![-.](?:seq|lines))")
_ONE_TYPE = re.compile(r"[^*,/]+/[^*,/]+")
_FILE: JsonObject = {
    "type": "object",
    "properties": {
        "filename": {"type": "string"},
        "mediaType": {"type": "string"},
        "text": {"type": "string", "description": "The content, if it is text."},
        "base64": {"type": "string", "description": "The content, if it is not text."},
    },
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Content:
    """One media type of a body."""

    document: Document
    media_type: str
    media: JsonObject
    required: bool = False
    description: str = ""
    given_encodings: Mapping[str, Encoding] = field(default_factory=dict)

    @property
    def source(self) -> Json:
        return self.media.get("schema")

    @cached_property
    def kind(self) -> BodyKind:
        media = essence(self.media_type)
        if media == _FORM or (media.startswith("multipart/") and not self._is_binary):
            return "form" if media == _FORM else "multipart"
        if self._is_binary:
            return "binary"
        if _NAMES_JSON.search(media) or (media in ("*/*", "application/*", "") and self.source):
            return "json"
        schema = self._merged(self.source)
        is_encoded = schema.get("format") in ("byte", "base64") or "contentEncoding" in schema
        is_text = media.startswith("text/") or media.endswith(_TEXTUAL)
        return "text" if is_text or is_encoded else "binary"

    @property
    def sent_as(self) -> str:
        if _ONE_TYPE.fullmatch(essence(self.media_type)) or self.kind == "binary":
            return self.media_type
        return {"json": "application/json", "multipart": _MULTIPART}.get(self.kind, "text/plain")

    @cached_property
    def fields(self) -> JsonObject:
        parts = reversed(list(self.document.parts(self.source, COMPOSITION)))
        return {name: s for part in parts for name, s in table(part.get("properties")).items()}

    @property
    def is_empty(self) -> bool:
        """Some documents give every GET a form that can hold nothing."""
        closed = table(self.source).get("additionalProperties") is False
        return self.kind == "form" and closed and not self.fields

    def encodings(self) -> dict[str, Encoding]:
        declared = table(self.media.get("encoding"))
        found = {}
        for name in self.fields | declared:
            source = table(declared.get(name))
            has_style = not source.keys().isdisjoint(("style", "explode", "allowReserved"))
            style, explode = style_of(source, "query", is_swagger=False)
            found[name] = Encoding(
                style=style if has_style else None,
                explode=explode,
                allow_reserved=is_set(source.get("allowReserved")),
                media_type=text(source.get("contentType")) or None,
                is_file=self.kind == "multipart" and self._file_depth(name) is not None,
            )
        return found | dict(self.given_encodings)

    def schema(self, schemas: Schemas, needs: Needs, hidden: Sequence[str]) -> JsonObject:
        """What the argument `body` must be."""
        if self.kind == "binary":
            return _file(self.description, self.media_type)
        if self.kind == "text" and self._merged(self.source).get("type") != "string":
            note = f"The whole body, as {self.sent_as} text.{self._outline()}"
            return {"type": "string", "description": f"{self.description} {note}".strip()}
        schema = schemas.convert(self._with_subtypes(), needs)
        replaced: JsonObject = dict.fromkeys(hidden, False)
        if self.kind == "multipart":
            replaced = self._file_schemas() | replaced
        if replaced:
            schema = with_fields(schema, schemas.definitions(needs), replaced, hidden)
        if self.kind in ("form", "multipart") and not self.fields:
            parts = parts_of(schema, schemas.definitions(needs))
            schema |= {} if any("type" in part for part in parts) else {"type": "object"}
        return schema | {"description": self.description} if self.description else schema

    def _outline(self) -> str:
        """Text has no schema to show its fields, so they are told in words."""
        parts = self.document.parts(self.source)
        required = [name for part in parts for name in listed(part.get("required"))]
        fields = []
        for name, source in self.fields.items():
            notes = [text(self._merged(source).get("type")), "required" * (name in required)]
            fields.append(f"{name} ({', '.join(filter(None, notes)) or 'any'})")
        root = text(table(self._merged(self.source).get("xml")).get("name"))
        holder = f"<{root}>" if root and "xml" in self.media_type else "It"
        return f" {holder} holds: {', '.join(fields)}." if fields else ""

    @property
    def _is_binary(self) -> bool:
        schema = self._merged(self.source)
        return schema.get("type") == "file" or (
            "binary" in (schema.get("format"), schema.get("contentEncoding"))
            and schema.get("type") != "object"
        )

    def _merged(self, schema: Json, through: tuple[str, ...] = ("allOf",)) -> JsonObject:
        parts = reversed(list(self.document.parts(schema, through)))
        return {key: value for part in parts for key, value in part.items()}

    def _is_file(self, schema: JsonObject) -> bool:
        marks = (schema.get("format"), schema.get("contentEncoding"))
        if schema.get("type") == "file" or "binary" in marks:
            return True
        if "contentMediaType" in schema:
            return "contentEncoding" not in schema and schema.get("type") not in ("object", "array")
        says_nothing = schema.keys() <= {"description", "title"}
        return says_nothing and self.document.has_modern_schemas

    def _file_depth(self, name: str) -> int | None:
        """0 for a field that is a file, and 1 for a list of files."""
        schema = self._merged(self.fields.get(name), COMPOSITION)
        if "items" in schema:
            return 1 if self._is_file(self._merged(schema["items"], COMPOSITION)) else None
        return 0 if name in self.fields and self._is_file(schema) else None

    def _file_schemas(self) -> JsonObject:
        found: JsonObject = {}
        for name, source in self.fields.items():
            if (depth := self._file_depth(name)) is not None:
                description = without_html(text(self._merged(source).get("description")))
                many = {"type": "array", "items": _file("", "")}
                many |= {"description": description} if description else {}
                found[name] = many if depth else _file(description, "")
        return found

    def _with_subtypes(self) -> Json:
        """A parent with a discriminator stands for the schemas that extend it."""
        parent = self.document.peek(self.source)
        if "discriminator" not in parent or parent.keys() & {"oneOf", "anyOf"}:
            return self.source
        home = f"#{self.document.schemas_pointer}"
        subtypes = [
            {"$ref": home + join_pointer([name]).replace("%", "%25")}
            for name, schema in self.document.peek({"$ref": home}).items()
            for part in listed(table(schema).get("allOf"))
            if is_reference(part) and part["$ref"] == self.source.get("$ref")
        ]
        return {"anyOf": [*subtypes, self.source]} if subtypes else self.source


def _file(description: str, media_type: str) -> JsonObject:
    kind = f" ({media_type})" if media_type not in ("", "*/*", "application/octet-stream") else ""
    note = f"A file{kind}: give its content as text or base64."
    return _FILE | {"description": f"{description} {note}".strip()}


def request_body(document: Document, source: Json) -> Content | None:
    """Of OpenAPI 3. Raises `Flaw`."""
    body = document.follow(source)
    description = without_html(text(body.get("description")))
    choices = [
        Content(document, name, document.peek(media), is_set(body.get("required")), description)
        for name, media in table(body.get("content")).items()
    ]
    return _preferred(choices)


def swagger_body(
    document: Document, parameters: Sequence[Declared], consumes: Sequence[str], flaws: list[str]
) -> Content | None:
    fields = [parameter for parameter in parameters if parameter.place == "formData"]
    for body in (parameter for parameter in parameters if parameter.place == "body"):
        flaws += [f"The form field {f.name} is left out: there is a body too." for f in fields]
        description = without_html(text(body.source.get("description")))
        media = {"schema": body.schema}
        choices = [
            Content(document, name, media, body.required, description)
            for name in consumes or ["application/json"]
        ]
        return _preferred(choices)
    return _swagger_form(document, fields, consumes) if fields else None


def _swagger_form(
    document: Document, fields: Sequence[Declared], consumes: Sequence[str]
) -> Content:
    schema = {
        "type": "object",
        "properties": {parameter.name: parameter.schema for parameter in fields},
        "required": [parameter.name for parameter in fields if parameter.required],
    }
    media = {"schema": schema}
    as_parts = Content(document, _MULTIPART, media).encodings()
    offered = set(map(essence, consumes))
    has_files = any(encoding.is_file for encoding in as_parts.values())
    is_multipart = has_files or (_MULTIPART in offered and _FORM not in offered)
    lists = {}
    for parameter in fields:
        if parameter.source.get("type") == "array" and not as_parts[parameter.name].is_file:
            style, explode = style_of(parameter.source, "query", is_swagger=True)
            lists[parameter.name] = Encoding(style=style, explode=explode)
    media_type = _MULTIPART if is_multipart else _FORM
    return Content(document, media_type, media, bool(schema["required"]), given_encodings=lists)


def _preferred(choices: Sequence[Content]) -> Content | None:
    def rank(content: Content) -> tuple[int, bool, bool]:
        media = essence(content.media_type)
        is_vague = not _ONE_TYPE.fullmatch(media)
        return _PREFERENCE.index(content.kind), media != "application/json", is_vague

    usable = [choice for choice in choices if choice.media_type.isprintable()]
    best = min(usable, key=rank, default=None)
    return None if best is None or best.is_empty else best
