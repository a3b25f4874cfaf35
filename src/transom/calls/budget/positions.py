"""Positions in a JSON value, and finding one again after the value was fetched anew.

Each step goes one level down: an index in a list, a hash of a key in an object (so that it holds
whichever fields are selected), or an offset in a string.
"""

from hashlib import blake2b
from zlib import crc32

import msgspec

from transom.calls.digests import canonical
from transom.model import Json
from transom.problems import Problem

Position = tuple[int, ...]

MAX_STEPS = 6
ANCHOR_BYTES = 6
_IDENTIFYING_FIELDS = ("id", "uuid", "_id", "Id", "ID", "sha", "digest", "key", "ts", "name")


def key_step(key: str) -> int:
    return crc32(key.encode())


def as_text(value: Json) -> str:
    """What a last step counts in. Below the deepest step, a value is cut as JSON text."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def anchor_of(data: Json, position: Position) -> bytes:
    """A mark of what lies before `position`: the item before it in a list, or the whole text."""
    holder = _holder(data, position)
    if isinstance(holder, str) or len(position) == MAX_STEPS:
        return _mark(holder)
    if isinstance(holder, list) and 0 < position[-1] <= len(holder):
        return _mark(_identities(holder)[position[-1] - 1])
    if isinstance(holder, dict):
        return _mark(next((holder[key] for key in _IDENTIFYING_FIELDS if key in holder), None))
    return bytes(ANCHOR_BYTES)


def relocate(data: Json, position: Position, anchor: bytes) -> Position:
    """`position`, moved if items came or went before it. Raises `cursor_stale` if it is gone."""
    if anchor_of(data, position) == anchor:
        return position
    holder = _holder(data, position)
    if isinstance(holder, list):
        found = [at for at, item in enumerate(_identities(holder)) if _mark(item) == anchor]
        if len(found) == 1:
            return (*position[:-1], found[0] + 1)
    raise stale()


def stale() -> Problem:
    return Problem(
        "cursor_stale",
        "The answer has changed where this cursor stood, or selectFields leaves that part out. "
        "Start again with no pageCursor.",
    )


def _holder(value: Json, position: Position) -> Json:
    for step in position[:-1]:
        if isinstance(value, dict):
            members = [member for key, member in value.items() if key_step(key) == step]
        else:
            members = value[step : step + 1] if isinstance(value, list) else []
        if not members:
            raise stale()
        value = members[0]
    return value


def _identities(items: list[Json]) -> list[Json]:
    """A field that tells the items apart, so that an edit to one does not lose the place."""
    if all(isinstance(item, dict) for item in items):
        for field in _IDENTIFYING_FIELDS:
            values = [item.get(field) for item in items]
            if None not in values and len(set(map(canonical, values))) == len(values):
                return values
    return items


def _mark(value: Json) -> bytes:
    return blake2b(canonical(value), digest_size=ANCHOR_BYTES).digest()
