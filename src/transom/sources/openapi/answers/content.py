"""An answer's body as JSON, text or bytes, by its `Content-Type`."""

import codecs
import re
from contextlib import suppress

import msgspec
from msgspec import Raw

from transom.model import Audio, Block, Contents, Embedded, Image, Json
from transom.sources.openapi.requests.media_types import charset_of, essence, is_json

_check = msgspec.json.Decoder(Raw).decode

_TEXTUAL = re.compile(
    r"^text/|[/+.-](xml|ya?ml|toml|csv|sql|sh|graphql|javascript|ecmascript|markdown|jwt|urlencoded"
    r"|(nd)?json(l|lines|-seq)?|pem-file|diff|patch)$|^message/rfc822$"
)
# Models take no other image, and some clients fail the whole turn when they are given one.
_VIEWABLE = ("image/png", "image/jpeg", "image/gif", "image/webp")
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_ESCAPE = re.compile(rb"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})|\\.")


def read_content(body: bytes, media_type: str) -> Raw | str | bytes | None:
    """JSON, text, the bytes of anything else, or `None` for an empty body."""
    if not body:
        return None
    if not media_type or is_json(media_type):
        if (checked := as_json(body)) is not None:
            return checked
        if not media_type and not _is_plain_utf8(body):
            return body
        text = decode_text(body, media_type)
        return as_json(_without_lone_surrogates(text.encode())) or (text if text.strip() else None)
    if _TEXTUAL.search(essence(media_type)) or (charset_of(media_type) and _is_plain_utf8(body)):
        return decode_text(body, media_type)
    return body


def as_json(body: bytes) -> Raw | None:
    """`body` on one line, as stdio and event streams need, if it is JSON in UTF-8."""
    try:
        if not body.isascii():
            body.decode()  # msgspec does not check the UTF-8 of what it skips.
        checked = _check(body)
        body = body.strip()
        return (
            Raw(msgspec.json.format(body, indent=-1)) if b"\n" in body or b"\r" in body else checked
        )
    except (ValueError, RecursionError):
        return None


def decode_text(body: bytes, media_type: str) -> str:
    marked = (name for mark, name in _BYTE_ORDER_MARKS.items() if body.startswith(mark))
    if charset := next(marked, None) or charset_of(media_type):
        with suppress(LookupError, UnicodeError):
            # Some codecs let half a surrogate pair through, which JSON cannot carry.
            return body.decode(charset, "replace").encode(errors="replace").decode()
    try:
        return body.decode()
    except UnicodeDecodeError:
        return body.decode("utf-8" if is_json(media_type) else "windows-1252", "replace")


def as_block(body: bytes, media_type: str, tool: str, limit: int) -> tuple[Json, tuple[Block, ...]]:
    """The `data` of a binary answer, and the block that holds it, unless it is over `limit`."""
    kind = essence(media_type) or "application/octet-stream"
    data = {"mediaType": kind, "bytes": len(body)}
    if len(body) > limit:
        return data, ()
    if kind in _VIEWABLE:
        return data, (Image(body, kind),)
    if kind.startswith("audio/"):
        return data, (Audio(body, kind),)
    return data, (Embedded(Contents(f"transom://answers/{tool}", kind, blob=body)),)


def _is_plain_utf8(body: bytes) -> bool:
    try:
        return "\0" not in body.decode()
    except UnicodeDecodeError:
        return False


def _without_lone_surrogates(body: bytes) -> bytes:
    """An API that shortens text in UTF-16 leaves half an emoji, which strict parsers refuse."""
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], body)
