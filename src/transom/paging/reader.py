"""`items`: reads a list to its end, and gives the whole of it or raises `paging_incomplete`."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from msgspec.structs import replace

from transom.model import InnerResult, Json, JsonObject
from transom.paging import names
from transom.paging.checks import Walk
from transom.paging.parameters import PagingParameter, whole_number
from transom.problems import Problem

CallTool = Callable[[str, JsonObject], Awaitable[InnerResult]]

_LARGE_PAGE = 1000
_DIFFER = (
    "Its items have no ids, and two readings of it differ. Sort on a unique field, or ask for "
    "the id too."
)
# The problems of a page that are the API's. Others, such as a rate limit, keep their own code.
_OF_THE_API = ("upstream_", "not_found", "forbidden", "conflict", "cursor_stale")


class NotAList(TypeError):
    """`items` was asked of a tool whose answer holds no list."""


class Batch(NamedTuple):
    items: list[Json]
    replaces: bool = False
    """The walk has begun again, so the items of earlier batches are void."""


class ListReader:
    """One list, a call at a time. After a doubt it may read the list once more, in larger pages."""

    def __init__(
        self,
        send: CallTool,
        on_note: Callable[[str], None],
        name: str,
        arguments: JsonObject,
        *,
        partial: bool,
        can_replace: bool,
    ) -> None:
        """`can_replace` tells that no item is used before the last has come."""
        self._send = send
        self._on_note = on_note
        self._name = name
        self._arguments = arguments
        self._partial = partial
        self._can_replace = can_replace
        self._walk = Walk()
        self._cursors: set[str | None] = set()
        self._cursor: str | None = None
        self._larger: JsonObject | None = None
        self._first_try: Walk | None = None
        self._has_given = False
        self.is_done = False

    async def next(self) -> Batch:
        """Makes one call. Raises the problem of the first page, or `paging_incomplete`."""
        paged = {"pageCursor": self._cursor} if self._cursor else {}
        try:
            result = await self._send(self._name, self._arguments | paged)
        except Problem as problem:
            return self._after_failure(problem)
        if self._first_try is None and not self._walk.pages:
            self._larger = _with_larger_page(self._arguments, result)
        if result.pagination.get("nextCursor", "") in self._cursors:
            raise self._incomplete("It gives the same cursor again, so it would never end.")
        result = checked(self._walk, result)
        items = self._items_in(result)
        self._cursor = result.pagination.get("nextCursor")
        self._cursors.add(self._cursor)
        self.is_done = self._cursor is None
        note = result.pagination.get("note")
        if result.incomplete or (self.is_done and result.pagination.get("hasMore")):
            self._walk.doubt = self._walk.doubt or note or "It gives no way to a next page."
        if self._walk.doubt and self._partial:
            self._accept_part(self._walk.doubt)
        elif note and not self._walk.doubt:
            self._on_note(note)
        if self._partial:
            return Batch(items)
        return self._second_try(items, result) if self._first_try else self._first(items, result)

    def _first(self, items: list[Json], result: InnerResult) -> Batch:
        walk = self._walk
        may_repeat = not result.is_write and "pageCursor" not in self._arguments
        if walk.doubt:
            can_mend = self._larger or walk.pages > 1
            if not (may_repeat and can_mend and (self._can_replace or not self._has_given)):
                raise self._incomplete(walk.doubt)
            self._begin_again()
            return Batch([])
        if self.is_done and walk.hides_repeats and may_repeat and self._larger:
            self._begin_again()
        self._has_given |= bool(items)
        return Batch(items)

    def _second_try(self, items: list[Json], result: InnerResult) -> Batch:
        walk, first = self._walk, self._first_try
        assert first is not None
        only_compares = self._has_given and not self._can_replace
        if walk.doubt:
            raise self._incomplete(first.doubt or walk.doubt)
        if self.is_done and not _confirms(walk, first, result, only_compares):
            raise self._incomplete(first.doubt or _DIFFER)
        return Batch([]) if only_compares else Batch(items, replaces=walk.pages == 1)

    def _begin_again(self) -> None:
        self._first_try, self._walk = self._walk, Walk()
        self._arguments = self._larger or self._arguments
        self._cursor, self._cursors, self.is_done = None, set(), False

    def _after_failure(self, problem: Problem) -> Batch:
        first = self._first_try
        is_size_refused = first and not self._walk.pages and problem.status in (400, 422)
        if first and is_size_refused:
            if first.doubt:
                raise self._incomplete(first.doubt) from None
            self.is_done = True
            return Batch([])
        if not (self._walk.pages and problem.code.startswith(_OF_THE_API)):
            raise problem
        why = f"Page {self._walk.pages + 1} gave {problem.code}: {problem.detail}"
        if not self._partial:
            raise self._incomplete(why).extended(**problem.extra) from None
        self.is_done = True
        self._accept_part(why)
        return Batch([])

    def _items_in(self, result: InnerResult) -> list[Json]:
        found = result.data
        if result.items is None:
            # A later page with no list is the end, or else it has left a doubt.
            if found in (None, {}) or result.facts.is_blank or self._walk.path is not None:
                return []
            raise NotAList(f"{self._name} does not answer a list: use Context.call")
        for key in result.items:
            if key not in found:
                why = "selectFields or redact leaves its list out. Select fields of the items."
                raise Problem("paging_incomplete", f"{self._name} was not read to its end. {why}")
            found = found[key]
        return list(found)

    def _incomplete(self, why: str) -> Problem:
        return Problem(
            "paging_incomplete",
            f"{self._name} was not read to its end. {why} To accept a part, pass partial=True.",
        )

    def _accept_part(self, why: str) -> None:
        self._on_note(f"Only a part of the list may have been read. {why}")


def _confirms(second: Walk, first: Walk, last: InnerResult, must_agree: bool) -> bool:
    """Whether a second walk that met no doubt is the whole list, in view of the first."""
    if (must_agree or second.hides_repeats) and second.digest != first.digest:
        return False
    if second.count == last.pagination.get("total"):
        return True
    if first.doubt and second.pages == 1 and last.pagination.get("hasMore") is not False:
        # One page with no sign of its end may be as large as the API allows.
        return second.count > first.count and not any(
            names.looks_capped(second.count, step) for step in (10, 25)
        )
    return second.count >= first.count


def checked(walk: Walk, result: InnerResult) -> InnerResult:
    """`result` after the checks of its walk: without known repeats, and with any doubt."""
    pagination = result.pagination
    is_last = "nextCursor" not in pagination
    found = walk.check(result.facts, result.items, pagination.get("total"), is_last)
    if found.repeats and (items := listed(result)):
        # The journal of a job has stored the page by now, and nothing else holds it.
        items[:] = [item for place, item in enumerate(items) if place not in found.repeats]
    if found.is_stuck:
        pagination = {"hasMore": None, "note": found.doubt}
    elif found.doubt and not result.incomplete:
        pagination = pagination | {
            "note": found.doubt,
            "hasMore": pagination.get("hasMore") or None,
        }
    return replace(result, pagination=pagination, incomplete=True) if found.doubt else result


def listed(result: InnerResult) -> list[Json]:
    """The list in its data, which is empty if there is none."""
    found = result.data if result.items is not None else None
    for key in result.items or ():
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, list) else []


def holds_as_many_as_asked(arguments: JsonObject, result: InnerResult) -> bool:
    count = len(listed(result))
    holders = [arguments, *(value for value in arguments.values() if isinstance(value, dict))]
    return any(
        names.normalize(name) in names.SIZE_PARAMETERS and whole_number(value) == count
        for holder in holders
        for name, value in holder.items()
    )


def _with_larger_page(arguments: JsonObject, first: InnerResult) -> JsonObject | None:
    facts = first.facts
    if not facts.size_path:
        return None
    size = PagingParameter("", "", facts.size_path)
    wanted = max(_LARGE_PAGE, first.pagination.get("total", 0) + 1)
    wanted = min(wanted, facts.largest_size or wanted)
    is_larger = wanted > (whole_number(size.given(arguments)) or len(listed(first)))
    return size.put(arguments, wanted) if is_larger else None
