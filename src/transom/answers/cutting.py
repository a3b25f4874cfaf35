"""Taking from a JSON value as much as fits, as a value of the same shape."""

from typing import NamedTuple

import msgspec

from transom.answers.cursors import MAX_STEPS, Position, cursor_stale, key_step
from transom.model import Json, JsonObject, json_size

Keys = tuple[str, ...]

_encode = msgspec.json.Encoder().encode


class Fragment(NamedTuple):
    """The part of a value that one response holds."""

    value: Json
    rest: Position | None = None
    """Where the next part starts, or `None` after the last."""
    path: tuple[str | int, ...] = ()
    """The path to the list, object or string that was cut."""


def cut(value: Json, start: Position, room: int, depth: int = 1, once: Keys = ()) -> Fragment:
    """The part from `start` that fits in `room` bytes, or the least part if nothing fits.

    `once` is the path to a list that must not be repeated in several parts.
    """
    if not start and (
        not isinstance(value, str | list | dict) or json_size(value) <= room or not value
    ):
        return Fragment(value)
    if isinstance(value, str) or depth == MAX_STEPS:
        text = value if isinstance(value, str) else _encode(value).decode()
        return _cut_text(text, start[0] if start else 0, room)
    if isinstance(value, list):
        return _cut_list(value, start or (0,), room, depth)
    if isinstance(value, dict):
        return _cut_object(value, start, room, depth, once)
    raise cursor_stale()


def _cut_text(text: str, offset: int, room: int) -> Fragment:
    length = max(1, room - 2)
    while (size := json_size(part := text[offset : offset + length])) > room and length > 1:
        length = max(1, min(len(part) - 1, len(part) * room // size))
    end = offset + len(part)
    return Fragment(part, (end,) if end < len(text) else None)


def _cut_list(items: list[Json], start: Position, room: int, depth: int) -> Fragment:
    first = start[0]
    if first >= len(items):
        return Fragment([])
    part = cut(items[first], start[1:], room - 2, depth + 1)
    if part.rest is not None:
        return Fragment([part.value], (first, *part.rest), (first, *part.path))
    taken = [part.value]
    room -= json_size(taken)
    for index in range(first + 1, len(items)):
        if (room := room - json_size(items[index]) - 1) < 0:
            return Fragment(taken, (index,))
        taken.append(items[index])
    return Fragment(taken)


def _cut_object(
    members: JsonObject, start: Position, room: int, depth: int, once: Keys
) -> Fragment:
    """Cuts an object. Small members, such as a file's name, are repeated in every part."""
    sizes = {key: json_size(key) + json_size(member) + 2 for key, member in members.items()}
    resumed = next((key for key in members if key_step(key) == start[0]), None) if start else None
    if start and resumed is None:
        raise cursor_stale()
    small = {key for key, size in sizes.items() if size <= room // 4} - {resumed, *once[:1]}
    if sum(sizes[key] for key in small) > room // 2 or len(small) == len(members):
        small = set()
    large = [key for key in members if key not in small]
    first, *later = large[large.index(resumed) :] if resumed is not None else large

    room -= sum(sizes[key] for key in small) + json_size(first) + 3
    part = cut(members[first], start[1:], room, depth + 1, once[1:] if first in once[:1] else ())
    taken = {key: members[key] for key in small} | {first: part.value}
    rest: Position | None = None
    path: tuple[str | int, ...] = ()
    if part.rest is not None:
        rest, path = (key_step(first), *part.rest), (first, *part.path)
    else:
        room -= json_size(part.value)
        for key in later:
            if (room := room - sizes[key]) < 0:
                rest = (key_step(key),)
                break
            taken[key] = members[key]
    return Fragment({key: taken[key] for key in members if key in taken}, rest, path)
