"""Turns bytes into text: an API's answer, or a file that a person has saved."""

import json
from contextlib import suppress

from transom.media_types import charset_of, is_json
from transom.problems import SetupError


def decode_answer(body: bytes, media_type: str = "") -> str:
    """The text of an answer, by its byte-order mark, its `charset` or its own declaration."""
    from w3lib.encoding import html_to_unicode, resolve_encoding

    charset = charset_of(media_type)
    if charset and resolve_encoding(charset) in (None, "replacement"):
        # Browsers lack UTF-32 and a few others. Misread, such text would evade `redact`.
        with suppress(LookupError, UnicodeError):
            return body.decode(charset, "replace").encode(errors="replace").decode()
        charset = None
    # Left to guess, w3lib reads "£5" as "Ł5", and one cut byte makes it rule out UTF-8.
    charset = charset or declared_encoding(body, media_type) or _default_charset(body, media_type)
    return html_to_unicode(f"charset={charset}", body)[1]


def declared_encoding(markup: bytes, media_type: str) -> str | None:
    """The codec that XML names in its declaration, or HTML in a `meta` element."""
    from w3lib.encoding import html_body_declared_encoding

    if "html" not in media_type.lower():  # Other text may quote a `meta` element.
        markup = markup[: markup.find(b">") + 1] if markup.startswith(b"<?xml") else b""
    return html_body_declared_encoding(markup)


def _default_charset(body: bytes, media_type: str) -> str:
    """UTF-8, unless most characters beyond ASCII are invalid in that. JSON is always UTF-8."""
    if is_json(media_type) or body.isascii():
        return "utf-8"
    text = body.decode(errors="replace")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return "utf-8" if 2 * text.count("\ufffd") <= beyond_ascii else "windows-1252"


class NotUnicode(SetupError):
    """A file is in a legacy encoding, such as Windows-1252, which its bytes do not identify."""

    def __init__(self, name: str, line: int) -> None:
        self.reason = f"line {line}: this is not UTF-8 text. Save it as UTF-8."
        super().__init__(f"{name}, {self.reason}")


def decode_file(data: bytes, name: str) -> str:
    """The text of the file `name`, in UTF-8, UTF-16 or UTF-32, with `\\n` for every line break."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise NotUnicode(name, data.count(b"\n", 0, error.start) + 1) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
