"""From a result to the part of it that the agent asked for and has room for."""

import msgspec

from transom.calls.budget.cursors import Cursors, Place
from transom.calls.budget.cutting import Piece, cut
from transom.calls.budget.positions import Position, anchor_of, relocate
from transom.calls.envelope import Envelope, Meta, Pagination, Truncated
from transom.calls.fields import decoded, redact, select
from transom.model import Call, Json, Page, Result, at_pointer, join_pointer

_encode = msgspec.json.Encoder().encode
_SHRINK_TRIES = 4
_LEAST_ROOM = 32


class Budget:
    def __init__(self, result_bytes: int, cursors: Cursors) -> None:
        self._bytes = result_bytes
        self._cursors = cursors

    def fit(
        self, call: Call, result: Result, place: Place, fields: tuple[str, ...], meta: Meta
    ) -> tuple[Envelope, bytes]:
        """The envelope, and its encoding. An answer that needs no change is never decoded."""
        data, page = result.data, result.page
        pagination = None if page is None else self._next_page(call, page)
        if not (fields or place.position or call.tool.redact):
            envelope = Envelope(data=data, pagination=pagination, meta=meta)
            if len(encoded := _encode(envelope)) <= self._bytes:
                return envelope, encoded
        items = page.items if page is not None else None
        try:
            return self._fit(call, decoded(data), items, pagination, place, fields, meta)
        except (RecursionError, msgspec.ValidationError):
            # Nested too deep, or with a number too long, to be taken apart: it goes as text.
            return self._fit(call, _encode(data).decode(), None, pagination, place, (), meta)

    def _fit(
        self,
        call: Call,
        data: Json,
        items: tuple[str, ...] | None,
        pagination: Pagination | None,
        place: Place,
        fields: tuple[str, ...],
        meta: Meta,
    ) -> tuple[Envelope, bytes]:
        whole = redact(data, call.tool.redact)
        start = relocate(whole, place.position, place.anchor) if place.anchor else place.position
        if isinstance(whole, list) and items is None:
            items = ()
        if start and pagination is None:  # The last piece must say that it is the last.
            pagination = Pagination(False)
        wanted, meta.fields_not_found = select(whole, fields, items)
        inside_item = len(start) > len(items or ()) + 1
        room = self._bytes - len(_encode(Envelope(data=0, pagination=pagination, meta=meta)))
        for _ in range(_SHRINK_TRIES):
            piece = cut(wanted, start, max(room, _LEAST_ROOM), once=items or ())
            envelope = Envelope(data=piece.value, pagination=pagination, meta=meta)
            meta.truncated = None
            if piece.rest is not None:
                self._mark_cut(envelope, call, place, whole, piece, None if inside_item else items)
            if (excess := len(encoded := _encode(envelope)) - self._bytes) <= 0:
                break
            room = len(_encode(piece.value)) - excess - 8
        return envelope, encoded

    def _next_page(self, call: Call, page: Page) -> Pagination:
        # The rest of a write's answer comes from its record, never from a new send.
        if page.next is None or call.tool.effect != "read":
            return Pagination(page.has_more, None, page.total)
        has_more = True if page.has_more is None else page.has_more
        return Pagination(has_more, self._cursors.issue(call, Place(page.next)), page.total)

    def _mark_cut(
        self,
        envelope: Envelope,
        call: Call,
        place: Place,
        whole: Json,
        piece: Piece,
        items: tuple[str, ...] | None,
    ) -> None:
        """Says what was cut. `items` is the list whose every item must come just once, if any."""

        def cursor_at(position: Position) -> str:
            anchor = anchor_of(whole, position) if call.tool.effect == "read" else b""
            return self._cursors.issue(call, Place(place.token, position, anchor))

        assert piece.rest is not None
        total = envelope.pagination.total if envelope.pagination else None
        where = join_pointer(piece.path)
        following = piece.rest
        if items is not None and piece.path[: len(items)] == items and piece.path[len(items) :]:
            index = piece.rest[len(items)]
            following = (*piece.rest[: len(items)], index + 1)
            envelope.meta.truncated = Truncated(where, _ITEM_CUT, cursor_at(piece.rest))
            if index + 1 == len(at_pointer(whole, join_pointer(items))):
                envelope.pagination = envelope.pagination or Pagination(False)
                return
        else:
            envelope.meta.truncated = Truncated(where, _CUT)
        envelope.pagination = Pagination(True, cursor_at(following), total)


_CUT = "Cut to fit. For the rest, call again with pageCursor set to nextCursor."
_ITEM_CUT = "This item was cut to fit. For its rest, call again with pageCursor set to itemCursor."
