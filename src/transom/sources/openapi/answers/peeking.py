"""Looking at parts of valid JSON without building all of it."""

from collections.abc import Iterable

import msgspec
from msgspec import Raw

from transom.model import Json

_members = msgspec.json.Decoder(dict[str, Raw]).decode
_items = msgspec.json.Decoder(list[Raw]).decode
_LIST, _OBJECT = b"[{"


def is_list(raw: Raw) -> bool:
    return memoryview(raw)[0] == _LIST


def is_object(raw: Raw) -> bool:
    return memoryview(raw)[0] == _OBJECT


def members_of(raw: Raw) -> dict[str, Raw]:
    return _members(raw) if is_object(raw) else {}


def items_of(raw: Raw) -> list[Raw]:
    return _items(raw) if is_list(raw) else []


def part_at(raw: Raw, path: Iterable[str]) -> Raw | None:
    """An index may be negative, so that `-1` is a list's last item."""
    for step in path:
        try:
            raw = items_of(raw)[int(step)] if is_list(raw) else members_of(raw)[step]
        except (LookupError, ValueError):
            return None
    return raw


def value_of(raw: Raw) -> Json:
    """A number that Python cannot hold is given as its text."""
    try:
        return msgspec.json.decode(raw)
    except (ValueError, RecursionError):
        return bytes(raw).decode()
