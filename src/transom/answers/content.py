"""Reads an answer: its body as JSON, text or bytes, and the headers that a caller may see."""

import re
from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Raw

from transom.answers.paths import folded
from transom.answers.rate_headers import is_in_rate_limit
from transom.decoding import decode_answer
from transom.media_types import charset_of, essence, is_json
from transom.model import Audio, Block, Contents, Embedded, Image, Json

_check = msgspec.json.Decoder(Raw).decode

_LF, _CR = b"\n\r"
_TEXTUAL = re.compile(
    r"^text/|[/+.-](xml|ya?ml|toml|csv|sql|sh|graphql|javascript|ecmascript|markdown|jwt|urlencoded"
    r"|(nd)?json(l|lines|-seq)?|pem-file|diff|patch)$|^message/rfc822$"
)
# Models accept no other image type, and some clients fail the whole turn when given one.
_VIEWABLE = ("image/png", "image/jpeg", "image/gif", "image/webp")
_ALWAYS_SHOWN = ("operation-location", "odata-entityid", "retry-after")
# OpenAPI says to ignore a declared `Content-Type`.
_IN_META = ("etag", "location", "content-type")
_CREDENTIAL = re.compile(
    r"cookie|auth(?!or\b|or[^i])|secret|passw|credential|(?:api|access|private)[-_]?key|session"
    r"|jwt|[cx]srf|^(?!.*(?:page|next|prev|continuation|cursor|sync|rate)).*token"
)
_JSON_START = re.compile(r"\s*([{[]|\Z)")
_ESCAPE = re.compile(rb"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})|\\.")


def read_content(body: bytes, media_type: str) -> Raw | str | bytes | None:
    """Returns the body as raw JSON, as text, or else as bytes. An empty body gives `None`."""
    if not body:
        return None
    may_be_json = not media_type or is_json(media_type)
    if may_be_json and (checked := as_json(body)) is not None:
        return checked
    is_labelled_text = is_json(media_type) or _TEXTUAL.search(essence(media_type))
    if not (is_labelled_text or ((may_be_json or charset_of(media_type)) and _is_plain_utf8(body))):
        return body
    text = decode_answer(body, media_type)
    if may_be_json:
        return as_json(_without_lone_surrogates(text.encode())) or (text if text.strip() else None)
    return text


def as_json(body: bytes) -> Raw | None:
    """Returns `body` on one line, as stdio and event streams need, or `None` if not UTF-8 JSON."""
    try:
        if not body.isascii():
            body.decode()  # msgspec does not check the UTF-8 of what it skips.
        checked = _check(body)
        body = body.strip()
        return Raw(msgspec.json.format(body, indent=-1)) if _LF in body or _CR in body else checked
    except (ValueError, RecursionError):
        return None


def starts_as_json(body: bytes) -> bool:
    """Returns True if `body` may be a JSON object or array, in any encoding."""
    return bool(_JSON_START.match(decode_answer(body[:4096])))


def shown_headers(declared: Iterable[str]) -> tuple[str, ...]:
    """Returns the header names that `meta.headers` may show, the most needed first."""
    names = dict.fromkeys((*_ALWAYS_SHOWN, *sorted(declared)))
    return tuple(name for name in names if name not in _IN_META and not _CREDENTIAL.search(name))


def headers_for_meta(
    headers: Mapping[str, str], names: Iterable[str], redacted: Iterable[str], max_bytes: int
) -> dict[str, str] | None:
    """Returns the headers in `names` that fit in `max_bytes`, but no redacted or rate-limit one."""
    kept = {}
    for name in names:
        size = len(name) + len(headers[name])
        is_left_out = folded(name) in map(folded, redacted) or is_in_rate_limit(name, headers)
        if size <= max_bytes and not is_left_out:
            kept[name] = headers[name]
            max_bytes -= size
    return kept or None


def as_block(body: bytes, media_type: str, tool: str, limit: int) -> tuple[Json, tuple[Block, ...]]:
    """Returns a binary answer's `data` (type and size), and its block unless it is over `limit`."""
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
    """Replaces each escaped lone surrogate in JSON with U+FFFD.

    An API that shortens text in UTF-16 leaves half an emoji, which strict parsers refuse.
    """
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], body)
