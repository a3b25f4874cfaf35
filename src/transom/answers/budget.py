"""Applies `redact`, `selectFields` and `result_bytes` to a result."""

from secrets import token_bytes
from typing import NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from transom.answers.blocks import fit_blocks, text_of, text_size
from transom.answers.cursors import SNAPSHOT_BYTES, Cursor, Cursors, Position, cursor_stale
from transom.answers.cutting import Fragment, cut
from transom.answers.envelope import Envelope, Meta, PaginationMeta, Truncated, meta_of
from transom.answers.fields import decoded, select
from transom.answers.redaction import redact_blocks
from transom.answers.segments import Keys, SegmentedAnswer, split
from transom.answers.snapshots import Snapshots
from transom.answers.text_fields import Withheld
from transom.model import Call, Json, PageInfo, RateLimit, Result, at_pointer, join_pointer
from transom.model.raw_json import NULL, part_at
from transom.store import BlobGone, StoreUnavailable

_encode = msgspec.json.Encoder().encode
_SHRINK_TRIES = 4
_LEAST_ROOM = 32
# Text blocks leave this much for `pagination`, `meta` and the note on a block that is left out.
_ENVELOPE_ROOM = 400
_CUT = "Cut to fit. For the rest, call again with pageCursor set to nextCursor."
_ITEM_CUT = "This item was cut to fit. For its rest, call again with pageCursor set to itemCursor."
_WRITES_NEXT_PAGE = "There are more items, but a tool that writes is not run again for them."


class FittedResponse(NamedTuple):
    """A result, with the envelope that holds as much of it as the budget allows."""

    result: Result
    envelope: Envelope
    body: bytes
    """`envelope`, encoded."""
    is_write: bool


class _Window(NamedTuple):
    """The selected fields of an answer, with enough of its bulk to fill one response."""

    value: Json
    fields_not_found: list[str] | None
    skipped: int = 0
    """How many items or characters of the bulk come before the window."""


class Budget:
    """Fits results into `result_bytes`, and gives a cursor for the rest of a cut one."""

    def __init__(
        self, result_bytes: int, binary_bytes: int, cursors: Cursors, snapshots: Snapshots
    ) -> None:
        self._bytes = result_bytes
        self._binary_bytes = binary_bytes
        self._cursors = cursors
        self._snapshots = snapshots

    async def fit(
        self, call: Call, result: Result, cursor: Cursor, fields: tuple[str, ...], meta: Meta
    ) -> FittedResponse:
        """The part of a fresh result that starts at `cursor`. The rest is kept as a snapshot."""
        try:
            if result.blocks:
                return await self._fit_with_blocks(call, result, cursor, fields, meta)
            return await self._fit_fresh(call, result, cursor, fields, meta)
        except Withheld as withheld:
            if call.tool.effect == "read":
                raise
            # The write has happened, which a failure would deny.
            meta.add_note(withheld.detail)
            meta.text = None
            result = replace(result, data=NULL, blocks=(), page=None)
            return await self._fit_fresh(call, result, cursor, (), meta)

    async def _fit_with_blocks(
        self, call: Call, result: Result, cursor: Cursor, fields: tuple[str, ...], meta: Meta
    ) -> FittedResponse:
        """Text blocks share the budget with the data, which keeps up to half of it."""
        blocks = redact_blocks(result.blocks, () if result.is_link else call.tool.output.redact)
        budget = self
        if not call.parent:
            for_data = min(len(result.data) + _ENVELOPE_ROOM, self._bytes // 2)
            blocks = fit_blocks(blocks, self._binary_bytes, self._bytes - for_data)
            if call.request_context.hides_text_blocks:
                meta.text = tuple(filter(None, map(text_of, blocks))) or None
                blocks = tuple(block for block in blocks if text_of(block) is None)
            left = self._bytes - sum(map(text_size, blocks))
            budget = Budget(left, self._binary_bytes, self._cursors, self._snapshots)
        return await budget._fit_fresh(call, replace(result, blocks=blocks), cursor, fields, meta)

    async def _fit_fresh(
        self, call: Call, result: Result, cursor: Cursor, fields: tuple[str, ...], meta: Meta
    ) -> FittedResponse:
        data: Raw = result.data
        redact, fields = ((), ()) if result.is_link else (call.tool.output.redact, fields)
        if not (fields or cursor.position or redact) and len(data) <= self._bytes:
            pagination = self._next_page(call, result.page) if result.page else None
            envelope = Envelope(data=data, pagination=pagination, meta=meta)
            if len(body := _encode(envelope)) <= self._bytes:
                return FittedResponse(result, envelope, body, call.tool.effect != "read")
        is_read = call.tool.effect == "read"  # A write's answer is in its record already.
        cursor = replace(cursor, snapshot=token_bytes(SNAPSHOT_BYTES) if is_read else b"")

        async def fit_as(data: Raw, result: Result, fields: tuple[str, ...]) -> FittedResponse:
            if call.parent and not cursor.position:
                answer = await split(data, redact, 0, call.reservation.budget.turn)
                return await self._whole(call, result, answer, fields, meta)
            answer = await split(data, redact, self._bytes, call.reservation.budget.turn)
            fitted = await self._fit(call, result, answer, cursor, fields, meta)
            if cursor.checksum and answer.checksum_before(cursor.position) != cursor.checksum:
                raise cursor_stale()
            if meta.truncated and is_read:
                await self._snapshots.save(call, cursor.snapshot, result, answer)
            return fitted

        try:
            return await fit_as(data, result, fields)
        except (RecursionError, msgspec.ValidationError):
            # Nested too deep, or with a number too long, to be taken apart: it goes as text.
            result = replace(result, page=result.page and replace(result.page, items=None))
            return await fit_as(Raw(_encode(bytes(data).decode())), result, ())

    async def resume(
        self, call: Call, cursor: Cursor, fields: tuple[str, ...], rate: RateLimit
    ) -> FittedResponse | None:
        """The next part of an answer that was cut, or `None` if it has to be fetched again."""
        try:
            result, answer = await self._snapshots.open(call, cursor.snapshot)
            return await self._fit(call, result, answer, cursor, fields, meta_of(result, rate))
        except (BlobGone, StoreUnavailable):
            return None

    async def _fit(
        self,
        call: Call,
        result: Result,
        answer: SegmentedAnswer,
        cursor: Cursor,
        fields: tuple[str, ...],
        meta: Meta,
    ) -> FittedResponse:
        page, start = result.page, cursor.position
        items = page.items if page else None
        window = await self._window(call, answer, start, fields, items)
        if isinstance(window.value, list) and items is None:
            items = ()
        meta.fields_not_found = window.fields_not_found
        # The last part of an answer must say that it is the last.
        last = self._next_page(call, page) if page else PaginationMeta(False) if start else None
        is_inside_item = len(start) > len(items or ()) + 1

        def cursor_at(position: Position) -> str:
            position = _moved(answer, position, window.skipped)
            checksum = answer.checksum_before(position) if cursor.snapshot else b""
            return self._cursors.issue(call, replace(cursor, position=position, checksum=checksum))

        room = self._bytes - len(_encode(Envelope(data=0, pagination=last, meta=meta)))
        start = _moved(answer, start, -window.skipped)
        for _ in range(_SHRINK_TRIES):
            part = cut(window.value, start, max(room, _LEAST_ROOM), once=items or ())
            envelope = Envelope(data=part.value, pagination=last, meta=meta)
            meta.truncated = None
            if part.rest is not None:
                pointer = _pointer(answer, part, window.skipped)
                following = part.rest if is_inside_item else _following(window.value, part, items)
                meta.truncated = (
                    Truncated(pointer, _CUT)
                    if following == part.rest
                    else Truncated(pointer, _ITEM_CUT, cursor_at(part.rest))
                )
                envelope.pagination = _pagination(last, cursor_at(following) if following else None)
            if (excess := len(body := _encode(envelope)) - self._bytes) <= 0:
                break
            room = len(_encode(part.value)) - excess - 8
        return FittedResponse(result, envelope, body, call.tool.effect != "read")

    async def _whole(
        self, call: Call, result: Result, answer: SegmentedAnswer, fields: Keys, meta: Meta
    ) -> FittedResponse:
        """All of an answer, for code. Only one segment is decoded at a time."""
        page = result.page
        if fields:
            answer, meta.fields_not_found = await _selected(
                call, answer, fields, page.items if page else None
            )
        pagination = self._next_page(call, page) if page else None
        envelope = Envelope(data=answer.whole(), pagination=pagination, meta=meta)
        return FittedResponse(result, envelope, _encode(envelope), call.tool.effect != "read")

    async def _window(
        self,
        call: Call,
        answer: SegmentedAnswer,
        start: Position,
        fields: tuple[str, ...],
        items: Keys | None,
    ) -> _Window:
        path, segments = answer.layout.path, answer.layout.segments
        if not segments:
            await call.reservation.budget.turn(len(answer.outline))
            return _Window(*select(decoded(answer.outline), fields, items))
        index = answer.index_in_bulk(start) or 0
        first = answer.segment_at(index)
        bulk, size, not_found = None, 0, list(fields)
        for number in range(first, len(segments)):
            raw = await answer.with_segment(number)
            if bulk is not None:
                await call.reservation.budget.turn(len(raw))
            value, missing = select(decoded(raw), fields, items)
            not_found = [field for field in not_found if field in (missing or ())]
            try:
                part = at_pointer(value, join_pointer(path))
            except LookupError:  # The selected fields leave the bulk out.
                return _Window(value, missing)
            bulk = part if bulk is None else bulk + part
            # The item at `index` may be nearly all read, so only those after it count.
            size += len(_encode(part[max(0, index + 1 - segments[number].start) :])) - 2
            if size > self._bytes:
                break
        return _Window(_with(value, path, bulk), not_found or None, segments[first].start)

    def _next_page(self, call: Call, page: PageInfo) -> PaginationMeta:
        if page.next is None:
            return PaginationMeta(page.has_more, None, page.total, page.note)
        if call.tool.effect != "read" and not call.tool.is_page_of_work(page.next):
            return PaginationMeta(page.has_more, None, page.total, _WRITES_NEXT_PAGE)
        has_more = True if page.has_more is None else page.has_more
        cursor = self._cursors.issue(call, Cursor(page.next))
        return PaginationMeta(has_more, cursor, page.total, page.note)


async def _selected(
    call: Call, answer: SegmentedAnswer, fields: Keys, items: Keys | None
) -> tuple[SegmentedAnswer, list[str] | None]:
    """Returns `answer` with only `fields`, and those of them that no loaded segment has.

    `items` is the path to the list whose items have the fields, if there is one.
    """
    kept, not_found = SegmentedAnswer(answer.outline, answer.layout), list(fields)
    for number in answer.loaded or [None]:
        raw = answer.outline if number is None else await answer.with_segment(number)
        await call.reservation.budget.turn(len(raw))
        value, missing = select(decoded(raw), fields, items)
        kept.outline = Raw(_encode(value))
        if number is None or (part := part_at(kept.outline, answer.layout.path)) is None:
            return kept, missing
        kept.loaded[number] = part
        not_found = [field for field in not_found if field in (missing or ())]
    return kept, not_found or None


def _following(value: Json, part: Fragment, items: Keys | None) -> Position | None:
    """The position for `nextCursor`. It skips the rest of a cut item, so each item comes once."""
    assert part.rest is not None
    if items is None or part.path[: len(items)] != items or not part.path[len(items) :]:
        return part.rest
    index = part.rest[len(items)] + 1
    is_last = index == len(at_pointer(value, join_pointer(items)))
    return None if is_last else (*part.rest[: len(items)], index)


def _pagination(last: PaginationMeta | None, cursor: str | None) -> PaginationMeta:
    """The `pagination` of a cut part: `cursor` if more parts follow, or else `last`.

    `last` is what the answer's final part says, such as the cursor for the API's next page.
    """
    if not cursor:
        return last or PaginationMeta(False)
    if last is None:
        return PaginationMeta(True, cursor)
    note = last.note and f"Follow nextCursor to the end of this answer first. {last.note}"
    return PaginationMeta(True, cursor, last.total, note)


def _moved(answer: SegmentedAnswer, position: Position, by: int) -> Position:
    """`position`, moved `by` places in the bulk, as between a window and the whole answer."""
    if (index := answer.index_in_bulk(position)) is None:
        return position
    depth = len(answer.layout.path)
    return (*position[:depth], index + by, *position[depth + 1 :])


def _pointer(answer: SegmentedAnswer, part: Fragment, skipped: int) -> str:
    path, depth = list(part.path), len(answer.layout.path)
    if skipped and part.path[:depth] == answer.layout.path and path[depth:]:
        path[depth] = int(path[depth]) + skipped
    return join_pointer(path)


def _with(value: Json, path: Keys, part: Json) -> Json:
    return value | {path[0]: _with(value[path[0]], path[1:], part)} if path else part
