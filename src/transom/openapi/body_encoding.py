"""Encodes the argument `body` as bytes, in the operation's media type."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping
from secrets import token_hex
from typing import NamedTuple

from transom.media_types import charset_of, concrete_type, essence, file_type, is_json
from transom.model import Json, JsonObject, join_pointer
from transom.model.files import FILE_MEMBERS, StoredFile
from transom.model.operation import Encoding, RequestBody
from transom.model.values import encode_json, is_json_patch
from transom.openapi.styles import (
    NOT_AN_OBJECT,
    RESERVED_IN_QUERY,
    Pair,
    each,
    is_taken,
    json_text,
    pairs,
    percent,
    text_of,
    verbatim,
)
from transom.problems import invalid_arguments
from transom.upstream.messages import StreamedBody, body_of

# The exact name in XML's declaration. w3lib would widen ISO-8859-1, which an API reads strictly.
_XML_ENCODING = re.compile(r"""<\?xml\s[^>]{0,99}?encoding\s*=\s*["'](?!(?i:utf))([\w.-]{1,40})""")
_PLAIN = Encoding()
# As browsers write a part's name and filename (HTML, "multipart/form-data encoding algorithm").
_IN_QUOTES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A", "\\": "\\\\"})


class UploadedFile(NamedTuple):
    """A file that an agent gave as `{"filename", "mediaType", "text", "base64" or "upload"}`."""

    name: str | None
    media_type: str
    content: bytes | StoredFile


Part = tuple[str, UploadedFile]
"""A part of a multipart body: its name, which only the parts of a form have, and its content."""


class BodyWriter:
    """Encodes the bodies of one operation."""

    def __init__(self, body: RequestBody) -> None:
        self._kind = body.kind
        self._media_type = body.media_type
        self._patch_type = body.patch_type
        self._encodings = body.encodings()
        self._positions = body.positions()
        upload = body.with_files()
        self._upload = upload and BodyWriter(upload)

    def write(self, value: Json) -> tuple[str, bytes | StreamedBody]:
        """Returns the `Content-Type` and the encoded body."""
        if self._upload and self._upload.has_file(value):
            return self._upload.write(value)
        match self._kind:
            case "json" if self._patch_type and is_json_patch(value):
                return self._patch_type, encode_json(value)
            case "json":
                return self._media_type, encode_json(value)
            case "text":
                return self._media_type, self._in_charset(text_of(value))
            case "binary":
                file = _read_file(value, self._media_type, "/body")
                return concrete_type(self._media_type) or file.media_type, body_of([file.content])
            case "form":
                written = form_pairs(self._fields(value), self._encodings)
                return self._media_type, "&".join(map("=".join, written)).encode()
            case "multipart" if self._positions and isinstance(value, list):
                return self._multipart(self._parts_by_position(value))
            case "multipart":
                return self._multipart(self._parts_by_name(self._fields(value)))

    def has_file(self, value: Json) -> bool:
        return isinstance(value, dict) and any(
            _is_file(item)
            for name, encoding in self._encodings.items()
            if encoding.is_file
            for item in each(value.get(name))
        )

    def _fields(self, value: Json) -> JsonObject:
        if not isinstance(value, dict):
            raise invalid_arguments(("/body", "give an object, with one member for each field."))
        check_exploded_fields(value, self._encodings, "body")
        return value

    def _in_charset(self, text: str) -> bytes:
        declared = _XML_ENCODING.match(text)
        charset = charset_of(self._media_type) or (declared[1] if declared else "utf-8")
        try:
            return text.encode(charset)
        except (LookupError, UnicodeError):
            raise invalid_arguments(("/body", f"this cannot be written in {charset}.")) from None

    def _parts_by_name(self, fields: JsonObject) -> Iterator[Part]:
        for name, value in fields.items():
            yield from _parts(name, value, self._encodings.get(name, _PLAIN))

    def _parts_by_position(self, items: list[Json]) -> Iterator[Part]:
        """Yields one part for each item (OpenAPI 3.2, "Encoding By Position")."""
        is_form = essence(self._media_type) == "multipart/form-data"
        for index, item in enumerate(items):
            encoding = self._positions[min(index, len(self._positions) - 1)]
            name, may_be_file = "file" if is_form else "", encoding.is_file
            # A form's parts need names, so there an item is an object of one name and its value.
            if is_form and isinstance(item, dict) and len(item) == 1 and not _is_file(item):
                [(name, item)], may_be_file = item.items(), True
            if may_be_file and _is_file(item):
                file = _read_file(item, encoding.media_type, f"/body/{index}")
                yield name, file._replace(name=file.name or name)
            else:
                yield name, _value_part(item, encoding)

    def _multipart(self, parts: Iterable[Part]) -> tuple[str, bytes | StreamedBody]:
        boundary = token_hex(16)
        pieces: list[bytes | StoredFile] = []
        for name, part in parts:
            pieces += (
                f"--{boundary}\r\n{_headers(name, part)}\r\n".encode(),
                part.content,
                b"\r\n",
            )
        pieces.append(f"--{boundary}--\r\n".encode())
        return f"{essence(self._media_type)}; boundary={boundary}", body_of(pieces)


def check_exploded_fields(
    form: JsonObject, encodings: Mapping[str, Encoding], argument: str
) -> None:
    """Raises `invalid_arguments` if a key of an exploded object clashes with another field.

    The keys are sent as fields of their own, so one could replace a fixed field.
    """
    for name, encoding in encodings.items():
        if encoding.sends_keys and isinstance(form.get(name), dict):
            if not encoding.is_object:
                raise invalid_arguments((join_pointer([argument, name]), NOT_AN_OBJECT))
            others = {field.casefold() for field in form if field != name}
            for key in form[name]:
                if is_taken(key, others):
                    pointer = join_pointer([argument, name, key])
                    raise invalid_arguments((pointer, f"the {argument} has this field already."))


def form_pairs(fields: JsonObject, encodings: Mapping[str, Encoding]) -> list[Pair]:
    written: list[Pair] = []
    for name, value in fields.items():
        if value is None:
            continue
        encoding = encodings.get(name, _PLAIN)
        escape = RESERVED_IN_QUERY if encoding.allow_reserved else percent
        if encoding.style:
            written += pairs(name, value, encoding.style, encoding.explode, escape)
        elif is_json(encoding.media_type or ""):
            written.append((percent(name), escape(json_text(value))))
        else:
            written += pairs(name, each(value), "form", True, escape)
    return written


def _files(name: str, value: Json, encoding: Encoding) -> Iterator[UploadedFile]:
    for index, item in enumerate(each(value)):
        pointer = join_pointer(["body", name, index] if item is not value else ["body", name])
        yield _read_file(item, encoding.media_type, pointer)


def _parts(name: str, value: Json, encoding: Encoding) -> Iterator[Part]:
    if value is None:
        return
    if encoding.is_file:
        # Many servers take a part with no filename for a plain field.
        for file in _files(name, value, encoding):
            yield name, file._replace(name=file.name or name)
    elif encoding.style:
        for key, text in pairs(name, value, encoding.style, encoding.explode, verbatim):
            yield key, UploadedFile(None, "", text.encode())
    else:
        yield from ((name, _value_part(item, encoding)) for item in each(value) if item is not None)


def _value_part(value: Json, encoding: Encoding) -> UploadedFile:
    nested = "application/json" if isinstance(value, list | dict) else ""
    media_type = concrete_type(encoding.media_type) or nested
    text = json_text(value) if is_json(media_type) else text_of(value)
    return UploadedFile(None, media_type, text.encode())


def _headers(name: str, part: UploadedFile) -> str:
    disposition = f'form-data; name="{name.translate(_IN_QUOTES)}"' if name else "attachment"
    if part.name:
        disposition += f'; filename="{part.name.translate(_IN_QUOTES)}"'
    lines = f"Content-Disposition: {disposition}\r\n" if name or part.name else ""
    return lines + (f"Content-Type: {part.media_type}\r\n" if part.media_type else "")


def _is_file(value: Json) -> bool:
    return isinstance(value, dict) and bool(value) and value.keys() <= FILE_MEMBERS


def _read_file(value: Json, declared: str | None, pointer: str) -> UploadedFile:
    """Reads a file argument. `declared` is the document's media type, list of types or wildcard."""
    given = value if isinstance(value, dict) else {}
    text, encoded = given.get("text"), given.get("base64")
    if upload := given.get("upload"):
        if text or encoded or not isinstance(upload, StoredFile):
            detail = "give the `upload` from create_upload, with no text or base64."
            raise invalid_arguments((pointer, detail))
        stated = given.get("mediaType") or upload.media_type
        described = {"filename": given.get("filename") or upload.name, "mediaType": stated}
        return _read_file(described | {"text": ""}, declared, pointer)._replace(content=upload)
    # A model in strict mode fills in both, and leaves one of them null or empty.
    if (text and encoded) or not (isinstance(text, str) or isinstance(encoded, str)):
        raise invalid_arguments((pointer, 'a file needs exactly one of "text" and "base64".'))
    content = _from_base64(str(encoded), pointer) if encoded else str(text or "").encode()
    name = str(given.get("filename") or "") or None
    media_type = given.get("mediaType") or file_type(name, declared, is_text=bool(text))
    if not concrete_type(str(media_type)):
        raise invalid_arguments((f"{pointer}/mediaType", 'give one type, such as "image/png".'))
    return UploadedFile(name, media_type, content)


def _from_base64(text: str, pointer: str) -> bytes:
    """Decodes standard or URL-safe base64, with or without line breaks and padding."""
    compact = "".join(text.split()).rstrip("=")
    try:
        return b64decode(compact + "=" * (-len(compact) % 4), altchars=b"-_", validate=True)
    except ValueError:
        detail = 'this is not base64. Give plain text as "text" instead.'
        raise invalid_arguments((f"{pointer}/base64", detail)) from None
