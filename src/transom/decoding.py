"""Turns bytes into text: an API's answer as a browser would, and a saved file with no guess."""

import json
from contextlib import suppress

from transom.media_types import charset_of, is_json


def decode_answer(body: bytes, media_type: str = "") -> str:
    """The text, by its byte-order mark, its `charset`, its own declaration or w3lib's guess."""
    from w3lib.encoding import html_to_unicode, resolve_encoding

    charset = charset_of(media_type)
    if charset and not resolve_encoding(charset):
        # Browsers lack UTF-32 and EBCDIC. Misread, such text would hide its fields from `redact`.
        with suppress(LookupError, UnicodeError):
            return body.decode(charset, "replace").encode(errors="replace").decode()
    if not charset and (is_json(media_type) or _is_undeclared_utf8(body)):
        charset = "utf-8"
    return html_to_unicode(charset and f"charset={charset}", body)[1]


def declared_encoding(markup: bytes) -> str | None:
    """The codec that XML names in its declaration, or HTML in a `meta` element."""
    from w3lib.encoding import html_body_declared_encoding

    return html_body_declared_encoding(markup) if markup.lstrip().startswith(b"<") else None


def _is_undeclared_utf8(body: bytes) -> bool:
    """True if most characters beyond ASCII are whole. For one cut byte, w3lib rules UTF-8 out."""
    text = body.decode(errors="replace")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return 2 * text.count("\ufffd") <= beyond_ascii and not declared_encoding(body)


class NotUnicode(ValueError):
    """A file is in a legacy encoding, such as Windows-1252, which its bytes do not identify."""


def decode_file(data: bytes) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, with `\\n` for every line break."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise NotUnicode(f"line {line}: this is not UTF-8 text. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
