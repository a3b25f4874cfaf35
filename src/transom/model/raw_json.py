"""Reads parts of valid JSON without decoding the rest."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import msgspec
from msgspec import Raw

from transom.model.values import Json

Members = dict[str, Raw]

NULL = Raw(b"null")

_members = msgspec.json.Decoder(dict[str, Raw]).decode
_items = msgspec.json.Decoder(list[Raw]).decode
_LIST, _OBJECT, _TEXT = b'[{"'
BATCH_BYTES = 128 * 1024
_GUESSES = 24


def is_list(raw: Raw) -> bool:
    return memoryview(raw)[0] == _LIST


def is_object(raw: Raw) -> bool:
    return memoryview(raw)[0] == _OBJECT


def is_text(raw: Raw) -> bool:
    return memoryview(raw)[0] == _TEXT


def members_of(raw: Raw) -> Members:
    return _members(raw) if is_object(raw) else {}


def items_of(raw: Raw) -> list[Raw]:
    return _items(raw) if is_list(raw) else []


def json_list(items: Iterable[Raw]) -> Raw:
    return Raw(b"[%b]" % b",".join(items))


def batches_of(raw: Raw) -> Iterator[list[Raw]]:
    """Yields a list's items in batches of about `BATCH_BYTES`, so that few are held at once.

    A batch ends at a guessed comma. The guess is right exactly if the text before it parses.
    """
    view, start = memoryview(raw), 1
    while len(view) - start > BATCH_BYTES:
        opening = bytes(view[start : start + 64]).lstrip()
        like_first = re.escape(opening[:3] if opening[:1] == b"{" else opening[:1])
        commas = re.compile(rb",(?=\s*%b)" % (like_first if opening[:1] in b'{["' else b""))
        for comma in islice(commas.finditer(view, start + BATCH_BYTES), _GUESSES):
            try:
                batch = _items(b"[" + view[start : comma.start()] + b"]")
            except msgspec.DecodeError:
                continue
            yield batch
            start = comma.end()
            break
        else:
            break
    # What is left is short, or its items are so large or so nested that they are few.
    rest = _items(raw if start == 1 else b"[" + view[start:])
    first = size = 0
    for index, item in enumerate(rest if len(view) - start > BATCH_BYTES else (), 1):
        if (size := size + len(item)) > BATCH_BYTES:
            yield rest[first:index]
            first, size = index, 0
    if first < len(rest):
        yield rest[first:]


def length_of(raw: Raw) -> int:
    """The number of items in a list."""
    return sum(map(len, batches_of(raw)))


def in_parts(raw: Raw) -> list[Raw]:
    """Splits a JSON list into one or more JSON lists of about `BATCH_BYTES` each."""
    return [*map(json_list, batches_of(raw))] or [raw] if len(raw) > BATCH_BYTES else [raw]


def replace_at(raw: Raw, path: Sequence[str], part: Raw) -> Raw:
    """Returns `raw` with the value at `path` replaced by `part`."""
    if not path:
        return part
    if is_list(raw):
        items, index = items_of(raw), int(path[0])
        items[index] = replace_at(items[index], path[1:], part)
        return json_list(items)
    members, key = members_of(raw), path[0]
    return Raw(msgspec.json.encode(members | {key: replace_at(members[key], path[1:], part)}))


def part_at(raw: Raw, path: Iterable[str]) -> Raw | None:
    """Returns the value at `path`, or `None`. A list index may be negative, as in Python."""
    for step in path:
        try:
            raw = items_of(raw)[int(step)] if is_list(raw) else members_of(raw)[step]
        except (LookupError, ValueError):
            return None
    return raw


def value_of(raw: Raw) -> Json:
    """Decodes `raw`, or returns its text if it has too large a number or is nested too deeply."""
    try:
        return msgspec.json.decode(raw)
    except (ValueError, RecursionError):
        return bytes(raw).decode()
