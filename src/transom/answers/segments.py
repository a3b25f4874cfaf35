"""A long answer in segments, so that giving one part of it costs no more than that part.

Most long answers are one list or one text, perhaps in a small wrapper. That bulk is split without
being decoded, and only the segments that a response needs are ever read.
"""

from bisect import bisect_right
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import NamedTuple
from zlib import crc32

import msgspec
from msgspec import Raw

from transom.answers.cursors import CHECKSUM_BYTES, MAX_STEPS, Position, key_step
from transom.answers.redaction import in_background, redact_raw
from transom.model.raw_json import (
    BATCH_BYTES,
    batches_of,
    is_list,
    is_object,
    is_text,
    items_of,
    json_list,
    members_of,
    part_at,
    replace_at,
    value_of,
)

Keys = tuple[str, ...]
Pause = Callable[[int], Awaitable[None]]
"""Awaited before work on so many bytes, to let other calls run."""

_LARGEST_WRAPPER = 4 * BATCH_BYTES
_SEGMENTS_A_TURN = 8
# A short member of a small object, such as `took_ms`, may differ in every answer.
_SHORT_MEMBER = 256
_FEW_MEMBERS = 48


class Segment(NamedTuple):
    """Describes one run of the bulk's items or characters."""

    start: int
    """The index of its first item or character."""
    checksum: int
    """The CRC-32 of the items or characters in all earlier segments, from which a cursor's
    checksum can be computed without loading them."""
    size: int


class SegmentLayout(msgspec.Struct):
    """Where an answer's bulk is, and how it is split."""

    path: Keys = ()
    """The path to the bulk: the answer's largest list or string."""
    segments: list[Segment] = []
    """Empty if the answer is not split."""
    checksum: int = 0
    """A checksum of the whole bulk."""


class SegmentedAnswer:
    """An answer as an outline and the segments of its bulk, which may be loaded on demand."""

    def __init__(
        self,
        outline: Raw,
        layout: SegmentLayout,
        load: Callable[[int], Awaitable[Raw]] | None = None,
    ) -> None:
        """`load` fetches a segment that is not in memory."""
        self.outline = outline
        """The answer, with its bulk left out."""
        self.layout = layout
        self.loaded: dict[int, Raw] = {}
        self._load = load

    async def with_segment(self, number: int) -> Raw:
        """The answer, as if that segment were all of its bulk."""
        if number not in self.loaded and self._load:
            self.loaded[number] = await self._load(number)
        return replace_at(self.outline, self.layout.path, self.loaded[number])

    def whole(self) -> Raw:
        """The answer in one piece. Every segment must be in memory."""
        if not (segments := [memoryview(each) for each in self.loaded.values()]):
            return self.outline
        inner = (b"," if is_list(self.loaded[0]) else b"").join(each[1:-1] for each in segments)
        bulk = b"".join([segments[0][:1], inner, segments[0][-1:]])
        return replace_at(self.outline, self.layout.path, Raw(bulk))

    def index_in_bulk(self, position: Position) -> int | None:
        """The index in the bulk that `position` points to, or `None` if it lies outside."""
        depth = len(self.layout.path)
        is_inside = position[:depth] == tuple(map(key_step, self.layout.path))
        return position[depth] if self.layout.segments and is_inside and position[depth:] else None

    def segment_at(self, index: int) -> int:
        return bisect_right(self.layout.segments, index, key=lambda segment: segment.start) - 1

    def checksum_before(self, position: Position) -> bytes:
        """A checksum of all that precedes `position`, whose segment must be in memory."""
        raw: Raw | None = self.outline
        index = self.index_in_bulk(position)
        levels = [self.layout.checksum if index is None else 0]
        for depth, step in enumerate(position):
            before = 0
            if index is not None and depth == len(self.layout.path):
                number = self.segment_at(index)
                start, before, _ = self.layout.segments[number]
                raw, step = self.loaded[number], step - start
            if raw is not None:
                checksum, raw = _step_into(raw, step, before, depth, depth == len(position) - 1)
                levels.append(checksum)
        return crc32(repr(levels).encode()).to_bytes(CHECKSUM_BYTES)


async def split(data: Raw, redact: tuple[str, ...], limit: int, pause: Pause) -> SegmentedAnswer:
    """`data` without the fields to `redact`. It is split only if it is over `limit` bytes."""
    await pause(len(data))
    if is_text(data):  # A row or an element may run across segments.
        data, redact = await in_background(redact_raw, data, redact), ()
    path, bulk = _find_bulk(data) if len(data) > max(limit, BATCH_BYTES) else ((), None)
    if bulk is None:
        return SegmentedAnswer(redact_raw(data, redact), SegmentLayout())
    outline = redact_raw(replace_at(data, path, Raw(b"[]")), redact)
    answer = SegmentedAnswer(outline, layout := SegmentLayout(path))
    if part_at(outline, path) is None:  # The bulk itself is redacted.
        return answer
    if redact and is_text(bulk):  # It may hold JSON, which runs across segments.
        bulk = await in_background(partial(redact_raw, keys=path), bulk, redact)
    start = 0
    for number, (segment, length) in enumerate(_segments_of(bulk)):
        if is_list(segment):
            segment = redact_raw(segment, redact, path)
        answer.loaded[number] = segment
        layout.segments.append(Segment(start, layout.checksum, len(segment)))
        layout.checksum, start = _checksum(segment, layout.checksum), start + length
        if number % _SEGMENTS_A_TURN == 0:
            await pause(_SEGMENTS_A_TURN * BATCH_BYTES)
    return answer


def _find_bulk(raw: Raw) -> tuple[Keys, Raw | None]:
    path: Keys = ()
    size = len(raw)
    while is_object(raw) and len(path) < MAX_STEPS - 2 and (members := members_of(raw)):
        key = max(members, key=lambda key: len(members[key]))
        path, raw = (*path, key), members[key]
    is_bulk = (is_list(raw) or is_text(raw)) and len(raw) > max(
        BATCH_BYTES, size - _LARGEST_WRAPPER
    )
    return path, raw if is_bulk else None


def _segments_of(bulk: Raw) -> Iterator[tuple[Raw, int]]:
    """Splits `bulk` into JSON values of its own type, each with its length."""
    if is_list(bulk):
        yield from ((json_list(batch), len(batch)) for batch in batches_of(bulk))
        return
    text = value_of(bulk)
    for start in range(0, len(text), BATCH_BYTES):
        part = text[start : start + BATCH_BYTES]
        yield Raw(msgspec.json.encode(part)), len(part)


def _checksum(segment: Raw, before: int) -> int:
    """Extends the checksum `before` by a segment. The result is the same for any split."""
    if is_text(segment):
        return crc32(value_of(segment).encode(), before)
    return crc32(b",", crc32(memoryview(segment)[1:-1], before)) if len(segment) > 2 else before


def _step_into(
    raw: Raw, step: int, before: int, depth: int, is_last: bool
) -> tuple[int, Raw | None]:
    """Returns a checksum of what precedes `step` in `raw`, and the value at `step`, if any.

    `step` is an index or a key's hash. `before` is the checksum of the earlier segments.
    """
    if is_text(raw):
        return crc32(value_of(raw)[:step].encode(), before), None
    if depth == MAX_STEPS - 1:  # It is cut as JSON text.
        return crc32(raw), None
    if is_list(raw):
        items = items_of(raw)
        return _checksum(json_list(items[:step]), before), next(iter(items[step : step + 1]), None)
    members, checksum = members_of(raw), 0
    for key, member in members.items():
        if key_step(key) == step:
            return checksum, member
        # A sum, since the order of the members that were read does not matter.
        if len(member) > _SHORT_MEMBER or len(members) > _FEW_MEMBERS:
            checksum += crc32(member, key_step(key))
        elif is_last:
            checksum += key_step(key)
    return -1, None
