"""Turns bytes into text: an API's answer, or a file that a person has saved."""

import json

from transom.media_types import charset_of, is_json


def decode_answer(body: bytes, media_type: str = "") -> str:
    """The text, by its byte-order mark, its `charset`, its own declaration or w3lib's guess."""
    from w3lib.encoding import html_to_unicode

    if not charset_of(media_type) and (is_json(media_type) or _is_mostly_utf8(body)):
        media_type = "text/plain; charset=utf-8"
    return html_to_unicode(media_type, body)[1]


def _is_mostly_utf8(body: bytes) -> bool:
    """True if most characters beyond ASCII are whole. One cut byte would mislead w3lib's guess."""
    text = body.decode(errors="replace")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return 2 * text.count("\ufffd") <= beyond_ascii and not declared_encoding(body)


def declared_encoding(markup: bytes) -> str | None:
    """The codec that XML names in its declaration, or HTML in a `meta` element."""
    from w3lib.encoding import html_body_declared_encoding

    return html_body_declared_encoding(markup) if markup.lstrip().startswith(b"<") else None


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
