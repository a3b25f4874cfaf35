"""An operation's request body: the media type to send, its files, and its schema."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from transom.media_types import essence, is_json
from transom.model import Json, JsonObject, join_pointer
from transom.model.files import FILE_SCHEMA
from transom.model.operation import BodyKind, Encoding, RequestBody
from transom.openapi.document import (
    Document,
    DocumentError,
    as_list,
    as_object,
    as_text,
    is_reference,
    is_true,
)
from transom.openapi.parameters import RawParameter, style_of
from transom.openapi.prose import without_html
from transom.openapi.schemas import SchemaConverter, SchemaUsage
from transom.schema.subschemas import COMPOSITION, flatten, with_fields

_FORM = "application/x-www-form-urlencoded"
_MULTIPART = "multipart/form-data"
_PREFERENCE: tuple[BodyKind, ...] = ("json", "form", "multipart", "text", "binary")
_TEXTUAL = ("xml", "yaml", "ndjson", "jsonl", "json-seq", "graphql", "sql", "javascript", "jwt")
_ONE_TYPE = re.compile(r"[^*,/]+/[^*,/]+")
_JSON_PATCH: JsonObject = {
    "type": "array",
    "description": "JSON Patch.",
    "items": {"type": "object", "required": ["op", "path"]},
}


@dataclass(frozen=True)
class BodyContent:
    """One media type of a body."""

    document: Document
    media_type: str
    media: JsonObject
    required: bool = False
    description: str = ""
    given_encodings: Mapping[str, Encoding] = field(default_factory=dict)
    multipart: "BodyContent | None" = None
    """The same body's multipart alternative, if the document offers one."""
    json_patch: "BodyContent | None" = None
    """The same body's JSON Patch alternative (RFC 6902), if the document offers one."""

    @property
    def source(self) -> Json:
        if "schema" not in self.media and "itemSchema" in self.media and self._is_multipart:
            return {"type": "array", "items": self.media["itemSchema"]}
        return self.media.get("schema")

    @cached_property
    def kind(self) -> BodyKind:
        media = essence(self.media_type)
        if media == _FORM or (self._is_multipart and not self._is_binary):
            return "form" if media == _FORM else "multipart"
        if self._is_binary:
            return "binary"
        if is_json(media) or (media in ("*/*", "application/*", "") and self.source):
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
        parts = reversed(list(self.document.flatten(self.source, COMPOSITION)))
        return {name: s for part in parts for name, s in as_object(part.get("properties")).items()}

    @property
    def is_empty(self) -> bool:
        """True for a form that can hold no fields, which some documents give every GET."""
        closed = as_object(self.source).get("additionalProperties") is False
        return self.kind == "form" and closed and not self.fields

    def request_body(self) -> RequestBody:
        return RequestBody(
            kind=self.kind,
            media_type=self.sent_as,
            patch_type=self.json_patch.media_type if self.json_patch else None,
            required=self.required,
            encodings=cache(self.encodings),
            positions=self._positions,
            with_files=cache(lambda: self._upload.request_body() if self._upload else None),
        )

    def encodings(self) -> dict[str, Encoding]:
        declared = as_object(self.media.get("encoding"))
        found = {}
        for name in self.fields | declared:
            source = as_object(declared.get(name))
            has_style = not source.keys().isdisjoint(("style", "explode", "allowReserved"))
            style, explode = style_of(source, "query", is_swagger=False)
            found[name] = Encoding(
                style=style if has_style else None,
                explode=explode,
                allow_reserved=is_true(source.get("allowReserved")),
                media_type=as_text(source.get("contentType")) or None,
                is_file=self.kind == "multipart" and self._holds_files(name),
                is_object=has_style and self.document.describes_object(self.fields.get(name)),
            )
        return found | dict(self.given_encodings)

    def schema(
        self, schemas: SchemaConverter, usage: SchemaUsage, hidden: Sequence[str]
    ) -> JsonObject:
        """Returns the schema of the tool's `body` argument."""
        if self.kind == "binary":
            return _file(self.description, self.media_type)
        if self.kind == "text" and self._merged(self.source).get("type") != "string":
            note = f"The whole body, as {self.sent_as} text.{self._outline()}"
            return {"type": "string", "description": f"{self.description} {note}".strip()}
        schema = schemas.convert(self._with_subtypes(), usage)
        replaced: JsonObject = dict.fromkeys(hidden, False)
        if self.kind == "multipart":
            replaced = self._file_schemas() | replaced
            schema = self._with_file_items(schemas, usage) or schema
        elif self._upload:
            schema = self._with_upload(self._upload, schema, schemas, usage)
        elif self.json_patch and (changes := self._patch_schema(self.json_patch, schemas, usage)):
            schema = {"anyOf": [schema, changes]}
        if replaced:
            schema = with_fields(schema, schemas.resolve, replaced, hidden)
        if self.kind in ("form", "multipart") and not self.fields:
            parts = flatten([schema], schemas.resolve, COMPOSITION)
            schema |= {} if any("type" in part for part in parts) else {"type": "object"}
        return schema | {"description": self.description} if self.description else schema

    def _patch_schema(
        self, patch: "BodyContent", schemas: SchemaConverter, usage: SchemaUsage
    ) -> JsonObject | None:
        """Returns the schema of a JSON Patch to accept beside the body's own schema, if any."""
        if self._merged(self.source).get("type") == "array":
            return None
        if self._merged(patch.source).get("type") == "array":
            return schemas.convert(patch.source, usage)
        # Kubernetes gives each type one open object. ASP.NET offers JSON Patch for any body.
        return None if self.fields else _JSON_PATCH

    @cached_property
    def _upload(self) -> "BodyContent | None":
        """The multipart alternative of a JSON or form body, if it has a file field."""
        if self.multipart and self.kind in ("json", "form"):
            return self.multipart if self._file_fields(self.multipart) else None
        if self.kind != "json" or self.document.is_swagger:
            return None
        # springdoc labels an upload as JSON when its handler names no media type.
        upload = BodyContent(self.document, _MULTIPART, self.media)
        is_labelled = any(_is_binary(upload._file_source(name)) for name in self.fields)
        return upload if is_labelled else None

    def _file_fields(self, upload: "BodyContent") -> JsonObject:
        """Returns the schemas of the file fields of `upload`, by name.

        In 3.1 a multipart field with no schema is a file, but not if this body has that field too.
        """
        return {
            name: schema
            for name, schema in upload._file_schemas().items()
            if name not in self.fields or not _says_nothing(upload._file_source(name))
        }

    def _with_upload(
        self, upload: "BodyContent", own: JsonObject, schemas: SchemaConverter, usage: SchemaUsage
    ) -> JsonObject:
        """Returns the schema `own` with the file fields of `upload` added.

        If the two bodies differ in more than their files, the result is a union of both.
        """
        files = self._file_fields(upload)
        if not self.fields or self.fields.keys() - files != upload.fields.keys() - files:
            return {"anyOf": [own, replace(upload, description="").schema(schemas, usage, ())]}
        for name in files.keys() & self.fields:
            files[name] = {"anyOf": [files[name], schemas.convert(self.fields[name], usage)]}
        is_shared = not files.keys().isdisjoint(self.fields)
        schema: JsonObject = with_fields(own, schemas.resolve, files) if is_shared else own
        added = {name: file for name, file in files.items() if name not in self.fields}
        parts = [*schema.get("allOf", ()), {"properties": added}]
        return schema | {"allOf": parts} if added else schema

    @cached_property
    def _items(self) -> list[Json]:
        """For a multipart array: the schema of each leading item, and then that of the rest."""
        schema = self._merged(self.source)
        if self.kind != "multipart" or not schema.keys() & {"items", "prefixItems"}:
            return []
        leading = as_list(schema.get("prefixItems"))
        rest = [schema.get("items", {})] * (1 + len(as_list(self.media.get("prefixEncoding"))))
        return leading + (rest[len(leading) :] or rest[:1])

    def _positions(self) -> list[Encoding]:
        leading = as_list(self.media.get("prefixEncoding"))
        declared = leading + [self.media.get("itemEncoding")] * (len(self._items) - len(leading))
        return [
            Encoding(
                media_type=as_text(as_object(source).get("contentType")) or None,
                is_file=self._is_file(self._merged(item)),
            )
            for item, source in zip(self._items, declared, strict=False)
        ]

    def _with_file_items(self, schemas: SchemaConverter, usage: SchemaUsage) -> JsonObject | None:
        """The schema of a multipart array in which an item may be a file."""
        is_file = [position.is_file for position in self._positions()]
        if not any(is_file):
            return None
        converted = [
            item if item is False else schemas.convert(item, usage) for item in self._items
        ]
        *leading, rest = (
            {"anyOf": [_file("", ""), item]} if may_be_file and item is not False else item
            for item, may_be_file in zip(converted, is_file, strict=True)
        )
        return {"type": "array", "items": rest} | ({"prefixItems": leading} if leading else {})

    def _outline(self) -> str:
        """Returns a sentence that lists a text body's fields, since its schema cannot."""
        parts = self.document.flatten(self.source)
        required = [name for part in parts for name in as_list(part.get("required"))]
        fields = []
        for name, source in self.fields.items():
            notes = [as_text(self._merged(source).get("type")), "required" * (name in required)]
            fields.append(f"{name} ({', '.join(filter(None, notes)) or 'any'})")
        root = as_text(as_object(self._merged(self.source).get("xml")).get("name"))
        holder = f"<{root}>" if root and "xml" in self.media_type else "It"
        return f" {holder} holds: {', '.join(fields)}." if fields else ""

    @property
    def _is_multipart(self) -> bool:
        return essence(self.media_type).startswith("multipart/")

    @property
    def _is_binary(self) -> bool:
        schema = self._merged(self.source)
        return _is_binary(schema) and schema.get("type") != "object"

    def _merged(self, schema: Json, through: tuple[str, ...] = ("allOf",)) -> JsonObject:
        parts = reversed(list(self.document.flatten(schema, through)))
        return {key: value for part in parts for key, value in part.items()}

    def _is_file(self, schema: JsonObject) -> bool:
        if _is_binary(schema):
            return True
        if "contentMediaType" in schema:
            return "contentEncoding" not in schema and schema.get("type") not in ("object", "array")
        return _says_nothing(schema) and self.document.has_modern_schemas

    def _file_source(self, name: str) -> JsonObject:
        """Returns the schema that says whether a field holds files: its own, or its items'."""
        schema = self._merged(self.fields.get(name), COMPOSITION)
        return self._merged(schema["items"], COMPOSITION) if "items" in schema else schema

    def _holds_files(self, name: str) -> bool:
        return name in self.fields and self._is_file(self._file_source(name))

    def _file_schemas(self) -> JsonObject:
        found: JsonObject = {}
        for name in filter(self._holds_files, self.fields):
            source = self.fields[name]
            description = without_html(as_text(self._merged(source).get("description")))
            many = {"type": "array", "items": _file("", "")}
            many |= {"description": description} if description else {}
            is_list = "items" in self._merged(source, COMPOSITION)
            found[name] = many if is_list else _file(description, "")
        return found

    def _with_subtypes(self) -> Json:
        """Returns the body's schema. A parent with a discriminator gets its subtypes as a union."""
        parent = self.document.try_follow(self.source)
        if "discriminator" not in parent or parent.keys() & {"oneOf", "anyOf"}:
            return self.source
        home = f"#{self.document.schemas_pointer}"
        subtypes = [
            {"$ref": home + join_pointer([name]).replace("%", "%25")}
            for name, schema in self.document.try_follow({"$ref": home}).items()
            for part in as_list(as_object(schema).get("allOf"))
            if is_reference(part) and part["$ref"] == self.source.get("$ref")
        ]
        return {"anyOf": [*subtypes, self.source]} if subtypes else self.source


def _is_binary(schema: JsonObject) -> bool:
    marks = (schema.get("format"), schema.get("contentEncoding"))
    return schema.get("type") == "file" or "binary" in marks


def _says_nothing(schema: JsonObject) -> bool:
    return schema.keys() <= {"description", "title"}


def _file(description: str, media_type: str) -> JsonObject:
    kind = f" ({media_type})" if media_type not in ("", "*/*", "application/octet-stream") else ""
    note = f"A file{kind}: give its content as text or base64."
    return FILE_SCHEMA | {"description": f"{description} {note}".strip()}


def request_body(document: Document, source: Json) -> BodyContent | None:
    """Returns the preferred content of an OpenAPI 3 `requestBody`. Raises `DocumentError`."""
    body = document.follow(source)
    description = without_html(as_text(body.get("description")))
    choices = [
        BodyContent(
            document, name, document.try_follow(media), is_true(body.get("required")), description
        )
        for name, media in as_object(body.get("content")).items()
    ]
    if not choices and is_true(body.get("required")):
        raise DocumentError("it is required, and has no `content`")
    return _preferred(choices)


def swagger_body(
    document: Document,
    parameters: Sequence[RawParameter],
    consumes: Sequence[str],
    warnings: list[str],
) -> BodyContent | None:
    fields = [parameter for parameter in parameters if parameter.place == "formData"]
    for body in (parameter for parameter in parameters if parameter.place == "body"):
        warnings += [f"The form field {f.name} is left out: there is a body too." for f in fields]
        description = without_html(as_text(body.source.get("description")))
        media = {"schema": body.schema}
        choices = [
            BodyContent(document, name, media, body.required, description)
            for name in consumes or ["application/json"]
        ]
        return _preferred(choices)
    return _swagger_form(document, fields, consumes) if fields else None


def _swagger_form(
    document: Document, fields: Sequence[RawParameter], consumes: Sequence[str]
) -> BodyContent:
    schema = {
        "type": "object",
        "properties": {parameter.name: parameter.schema for parameter in fields},
        "required": [parameter.name for parameter in fields if parameter.required],
    }
    media = {"schema": schema}
    as_parts = BodyContent(document, _MULTIPART, media).encodings()
    offered = set(map(essence, consumes))
    has_files = any(encoding.is_file for encoding in as_parts.values())
    is_multipart = has_files or (_MULTIPART in offered and _FORM not in offered)
    lists = {}
    for parameter in fields:
        if parameter.source.get("type") == "array" and not as_parts[parameter.name].is_file:
            style, explode = style_of(parameter.source, "query", is_swagger=True)
            lists[parameter.name] = Encoding(style=style, explode=explode)
    media_type = _MULTIPART if is_multipart else _FORM
    return BodyContent(document, media_type, media, bool(schema["required"]), given_encodings=lists)


def _preferred(choices: Sequence[BodyContent]) -> BodyContent | None:
    def rank(content: BodyContent) -> tuple[int, bool, bool, bool]:
        media = essence(content.media_type)
        is_vague = not _ONE_TYPE.fullmatch(media)
        return (
            _PREFERENCE.index(content.kind),
            media != "application/json",
            _is_patch(content),
            is_vague,
        )

    usable = [choice for choice in choices if choice.media_type.isprintable()]
    best = min(usable, key=rank, default=None)
    if best is None or best.is_empty:
        return None
    if best.kind == "binary" and (binary := [c for c in usable if c.kind == "binary"])[1:]:
        best = replace(best, media_type=", ".join(essence(each.media_type) for each in binary))
    multipart = next((choice for choice in usable if choice.kind == "multipart"), None)
    patch = next((choice for choice in usable if _is_patch(choice) and choice is not best), None)
    return replace(best, multipart=multipart, json_patch=patch if best.kind == "json" else None)


def _is_patch(content: BodyContent) -> bool:
    return essence(content.media_type) == "application/json-patch+json"
