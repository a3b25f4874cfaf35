"""The argument `body` as bytes, in the operation's media type."""

from collections.abc import Iterator, Mapping
from secrets import token_hex
from urllib.parse import quote

import msgspec

from transom.model import Json, JsonObject, join_pointer
from transom.problems import invalid_arguments
from transom.sources.openapi.operation import Body, Encoding
from transom.sources.openapi.requests.files import File, read_file, single
from transom.sources.openapi.requests.media_types import charset_of, essence, is_json
from transom.sources.openapi.requests.styles import (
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

_PLAIN = Encoding()
# As browsers write a part's name and filename (HTML, "multipart/form-data encoding algorithm").
_IN_QUOTES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A", "\\": "\\\\"})


class BodyWriter:
    def __init__(self, body: Body) -> None:
        self._kind = body.kind
        self._media_type = body.media_type
        self._encodings = body.encodings()

    def write(self, value: Json) -> tuple[str, bytes]:
        """The `Content-Type` and the content."""
        match self._kind:
            case "json":
                return self._media_type, msgspec.json.encode(value)
            case "text":
                return self._media_type, self._in_charset(text_of(value))
            case "binary":
                file = read_file(value, self._media_type, "/body")
                return single(self._media_type) or file.media_type, file.content
            case "form":
                written = form_pairs(self._fields(value), self._encodings)
                return self._media_type, "&".join(map("=".join, written)).encode()
            case "multipart":
                return self._multipart(self._fields(value))

    def _fields(self, value: Json) -> JsonObject:
        if not isinstance(value, dict):
            raise invalid_arguments(("/body", "give an object, with one member for each field."))
        # An exploded object's keys become fields of their own, and could stand in for a fixed one.
        for name, encoding in self._encodings.items():
            explodes = encoding.explode and encoding.style not in (None, "deepObject")
            if explodes and isinstance(value.get(name), dict):
                others = {field.casefold() for field in value if field != name}
                for key in value[name]:
                    if is_taken(key, others):
                        pointer = join_pointer(["body", name, key])
                        raise invalid_arguments((pointer, "the body has this field already."))
        return value

    def _in_charset(self, text: str) -> bytes:
        charset = charset_of(self._media_type) or "utf-8"
        try:
            return text.encode(charset)
        except (LookupError, UnicodeError):
            raise invalid_arguments(("/body", f"this cannot be written in {charset}.")) from None

    def _multipart(self, fields: JsonObject) -> tuple[str, bytes]:
        boundary = token_hex(16)
        pieces: list[bytes] = []
        for field, value in fields.items():
            for name, part in _parts(field, value, self._encodings.get(field, _PLAIN)):
                pieces += (
                    f"--{boundary}\r\n{_headers(name, part)}\r\n".encode(),
                    part.content,
                    b"\r\n",
                )
        pieces.append(f"--{boundary}--\r\n".encode())
        return f"{essence(self._media_type)}; boundary={boundary}", b"".join(pieces)


def form_pairs(fields: JsonObject, encodings: Mapping[str, Encoding]) -> list[Pair]:
    written: list[Pair] = []
    for name, value in fields.items():
        if value is None:
            continue
        encoding = encodings.get(name, _PLAIN)
        escape = RESERVED_IN_QUERY if encoding.allow_reserved else percent
        if encoding.style:
            written += pairs(name, value, encoding.style, encoding.explode, escape)
        elif encoding.is_file:
            files = _files(name, value, encoding)
            written += [(percent(name), quote(file.content, safe="")) for file in files]
        elif is_json(encoding.media_type or ""):
            written.append((percent(name), escape(json_text(value))))
        else:
            written += pairs(name, each(value), "form", True, escape)
    return written


def _files(name: str, value: Json, encoding: Encoding) -> Iterator[File]:
    for index, item in enumerate(each(value)):
        pointer = join_pointer(["body", name, index] if item is not value else ["body", name])
        yield read_file(item, encoding.media_type, pointer)


def _parts(name: str, value: Json, encoding: Encoding) -> Iterator[tuple[str, File]]:
    if value is None:
        return
    if encoding.is_file:
        # Many servers take a part with no filename for a plain field.
        for file in _files(name, value, encoding):
            yield name, file._replace(name=file.name or name)
    elif encoding.style:
        for key, text in pairs(name, value, encoding.style, encoding.explode, verbatim):
            yield key, File(None, "", text.encode())
    else:
        for item in each(value):
            if item is not None:
                nested = "application/json" if isinstance(item, list | dict) else ""
                media_type = single(encoding.media_type) or nested
                text = json_text(item) if is_json(media_type) else text_of(item)
                yield name, File(None, media_type, text.encode())


def _headers(name: str, part: File) -> str:
    lines = f'Content-Disposition: form-data; name="{name.translate(_IN_QUOTES)}"'
    if part.name:
        lines += f'; filename="{part.name.translate(_IN_QUOTES)}"'
    if part.media_type:
        lines += f"\r\nContent-Type: {part.media_type}"
    return f"{lines}\r\n"
