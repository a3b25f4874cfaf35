"""An upstream's error body, made small. JSON keeps its shape, so that `redact` can find fields."""

import re
from contextlib import suppress
from itertools import islice

import msgspec

from transom.model import Json
from transom.sources.openapi.answers.content import as_json, read_content

_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.IGNORECASE | re.DOTALL)
_LONGEST_PAGE = 200_000
_CUT = "…"


def explanation(body: bytes, media_type: str, room: int) -> Json:
    """`None` if the body is empty or binary."""
    content = read_content(body, media_type)
    if isinstance(content, bytes):
        content = read_content(body, "")
    if isinstance(content, str):  # Errors often come under the wrong media type.
        content = as_json(content.encode()) or content
    if isinstance(content, msgspec.Raw):
        with suppress(ValueError, RecursionError):
            return _bounded(msgspec.json.decode(content), room)
        content = bytes(content).decode()
    if not isinstance(content, str):
        return None
    if len(content) > room and "html" in media_type.lower():
        content = " ".join(_MARKUP.sub(" ", content[:_LONGEST_PAGE]).split())
    return _bounded(content, room)


def _bounded(value: Json, room: int) -> Json:
    scale = room
    while len(msgspec.json.encode(kept := _pruned(value, scale, 16))) > room and scale:
        scale //= 2
    return kept


def _pruned(value: Json, scale: int, depth: int) -> Json:
    """Strings and lists give way first, as an object's few members say the most."""
    if isinstance(value, str):
        return value if len(value) <= scale else value[:scale] + _CUT
    if not isinstance(value, list | dict) or not value:
        return value
    if not (depth := min(depth, scale // 4)):
        return _CUT
    if isinstance(value, dict):
        members = islice(value.items(), scale)
        return {key: _pruned(member, scale, depth - 1) for key, member in members}
    items = [_pruned(item, scale, depth - 1) for item in value[: 1 + scale // 32]]
    return items if len(items) == len(value) else [*items, _CUT]
