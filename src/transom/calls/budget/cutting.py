"""Taking from a JSON value as much as fits, as a value of the same shape."""

from typing import NamedTuple

import msgspec

from transom.calls.budget.positions import MAX_STEPS, Position, as_text, key_step, stale
from transom.model import Json, JsonObject

Keys = tuple[str, ...]

_encode = msgspec.json.Encoder().encode


class Piece(NamedTuple):
    value: Json
    rest: Position | None = None
    """Where the next piece starts, or `None` after the last."""
    path: tuple[str | int, ...] = ()
    """To the list, object or string that was cut."""


def cut(value: Json, start: Position, room: int, depth: int = 1, once: Keys = ()) -> Piece:
    """The piece from `start` that fits in `room` bytes. It always gets further, fit or not.

    `once` leads to a list that no two pieces may repeat.
    """
    if not start and (
        not isinstance(value, str | list | dict) or _size(value) <= room or not value
    ):
        return Piece(value)
    if isinstance(value, str) or depth == MAX_STEPS:
        return _cut_text(as_text(value), start[0] if start else 0, room)
    if isinstance(value, list):
        return _cut_list(value, start or (0,), room, depth)
    if isinstance(value, dict):
        return _cut_object(value, start, room, depth, once)
    raise stale()


def _cut_text(text: str, offset: int, room: int) -> Piece:
    length = max(1, room - 2)
    while (size := _size(part := text[offset : offset + length])) > room and length > 1:
        length = max(1, min(len(part) - 1, len(part) * room // size))
    end = offset + len(part)
    return Piece(part, (end,) if end < len(text) else None)


def _cut_list(items: list[Json], start: Position, room: int, depth: int) -> Piece:
    first = start[0]
    if first >= len(items):
        return Piece([])
    piece = cut(items[first], start[1:], room - 2, depth + 1)
    if piece.rest is not None:
        return Piece([piece.value], (first, *piece.rest), (first, *piece.path))
    taken = [piece.value]
    room -= _size(taken)
    for index in range(first + 1, len(items)):
        if (room := room - _size(items[index]) - 1) < 0:
            return Piece(taken, (index,))
        taken.append(items[index])
    return Piece(taken)


def _cut_object(members: JsonObject, start: Position, room: int, depth: int, once: Keys) -> Piece:
    """Small members, such as a file's name and hash, come with every piece of the large ones."""
    sizes = {key: _size(key) + _size(member) + 2 for key, member in members.items()}
    resumed = next((key for key in members if key_step(key) == start[0]), None) if start else None
    if start and resumed is None:
        raise stale()
    small = {key for key, size in sizes.items() if size <= room // 4} - {resumed, *once[:1]}
    if sum(sizes[key] for key in small) > room // 2 or len(small) == len(members):
        small = set()
    large = [key for key in members if key not in small]
    first, *later = large[large.index(resumed) :] if resumed is not None else large

    room -= sum(sizes[key] for key in small) + _size(first) + 3
    piece = cut(members[first], start[1:], room, depth + 1, once[1:] if first in once[:1] else ())
    taken = {key: members[key] for key in small} | {first: piece.value}
    rest: Position | None = None
    path: tuple[str | int, ...] = ()
    if piece.rest is not None:
        rest, path = (key_step(first), *piece.rest), (first, *piece.path)
    else:
        room -= _size(piece.value)
        for key in later:
            if (room := room - sizes[key]) < 0:
                rest = (key_step(key),)
                break
            taken[key] = members[key]
    return Piece({key: taken[key] for key in members if key in taken}, rest, path)


def _size(value: Json) -> int:
    return len(_encode(value))
