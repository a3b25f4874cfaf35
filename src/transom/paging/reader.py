"""`items`: reads a list to its end, and gives the whole of it or raises `paging_incomplete`."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from transom.model import EncodedResult, JsonObject
from transom.model.raw_json import (
    NULL,
    is_list,
    items_of,
    json_list,
    length_of,
    part_at,
    replace_at,
)
from transom.model.result import PageChoice, PageSize
from transom.paging import names
from transom.paging.ahead import PageCall, ReadAhead
from transom.paging.checks import Walk
from transom.paging.fields import EMPTY_LIST
from transom.paging.forecast import Forecast, ListLimits
from transom.paging.identity import as_numbers
from transom.paging.parameters import whole_number
from transom.paging.sizes import LARGE_PAGE, is_of_the_api, may_be_too_large
from transom.problems import Problem

_LARGEST_PAGE = 10_000
_STEP_DOWN = 10
_EMPTY_ANSWERS = (NULL, Raw(b"{}"))
_DIFFER = (
    "Its items have no ids, and two readings of it differ. Sort on a unique field, or ask for "
    "the id too."
)


class NotAList(TypeError):
    """`items` was asked of a tool whose answer holds no list."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} does not answer a list: use Context.call")
        self.name = name


class Batch(NamedTuple):
    """The items that a `ListReader` hands over from one page."""

    items: Raw = EMPTY_LIST
    """A JSON list."""
    replaces: bool = False
    """The walk has begun again, so the items of earlier batches are void."""


class ListRequest(NamedTuple):
    """One use of `items`: the tool, its arguments, and whether part of the list will do."""

    name: str
    arguments: JsonObject
    partial: bool
    can_replace: bool
    """Whether batches may be replaced, since no item is used before the last has come."""


class ListReader:
    """Reads one list: it says which calls to make, and checks their answers in list order.

    The reader does no I/O, so its calls follow from the answers and their order, which a job
    records. After a doubt or a failure, it may read the list again in pages of another size.
    """

    def __init__(
        self,
        request: ListRequest,
        limits: ListLimits,
        on_page: Callable[[EncodedResult], None],
        on_note: Callable[[str], None],
    ) -> None:
        """`on_page` is called with each page that is used, and `on_note` with each warning."""
        self._name, self._arguments, self._partial, self._can_replace = request
        self._limits = limits
        self._on_page = on_page
        self._on_note = on_note
        self._may_repeat = self._arguments.get("pageCursor") in (None, "")
        self._first_try: Walk | None = None
        self._has_given = False
        self._begin(PageChoice(up_to=_LARGEST_PAGE) if self._may_repeat else None)

    def _begin(self, first: PageChoice | None) -> None:
        self._walk, self._ahead = Walk(), ReadAhead()
        self._forecast = Forecast(self._name, self._limits)
        self._next = PageCall(first)
        self._choice = PageChoice(size=first.size if first else None)
        """The choice that asks for the next page in order, and not ahead."""
        self._size: PageSize | None = None
        self._first_count = 0
        self._last = EncodedResult(NULL, {})
        """The latest page, without its data."""
        self._tokens: set[str] = set()
        self._must_be_alone = self.is_done = False

    def calls(self, room: int) -> list[PageCall]:
        """Up to `room` calls that are to be sent now."""
        if self.is_done or not room:
            return []
        in_turn = self._forecast.sample or self._next
        if self._must_be_alone and not self._ahead.is_idle:
            return []
        calls = [] if in_turn.is_sent else [in_turn]
        if not (self._forecast.sample or self._must_be_alone):
            calls += self._ahead.due(room - len(calls), self._limits.calls_left)
        for call in calls:
            call.is_sent = True
        return calls

    def arguments_of(self, call: PageCall) -> JsonObject:
        return self._arguments | {"pageCursor": call.cursor} if call.cursor else self._arguments

    def take(self) -> Batch | None:
        """The next page, if it has come.

        Raises the problem of the first page, `paging_incomplete`, `NotAList` or `ListTooLong`.
        """
        if sample := self._forecast.sample:
            if (last := sample.outcome) is None:
                return None
            self._forecast.settle(EMPTY_LIST if isinstance(last, Problem) else listed(last))
        if (outcome := self._next.outcome) is None:
            return None
        is_ahead = (cursor := self._next.cursor) is not None and cursor.is_ahead
        had_company = is_ahead or (self._ahead.sent > 0 and not self._must_be_alone)
        # An API may fail a request because others are open, so the page is asked for again alone.
        self._must_be_alone = had_company and isinstance(outcome, Problem)
        if self._must_be_alone or (is_ahead and not self._counts_out_of_turn(outcome)):
            self._ahead.miss()
            self._next = PageCall(self._choice)
            return None
        try:
            if isinstance(outcome, Problem):
                raise outcome
            self._on_page(outcome)
        except Problem as problem:
            return self._after_failure(problem)
        return self._after_page(outcome)

    def _counts_out_of_turn(self, outcome: EncodedResult | Problem) -> bool:
        """Whether a page that was fetched ahead can be used.

        A page that overlaps the one before cannot, since only a fetch in order can explain that.
        """
        if isinstance(outcome, Problem) or outcome.facts.is_provisional:
            return False
        facts, before = outcome.facts, self._last.facts
        shared = {*as_numbers(facts.fingerprints)} & {*as_numbers(before.fingerprints)}
        return facts.identity == before.identity and not shared

    def _after_page(self, result: EncodedResult) -> Batch:
        walk = self._walk
        if (token := result.next_token) in self._tokens:
            raise self._incomplete("It gives the same cursor again, so it would never end.")
        self._tokens.add(token or "")
        result = checked(walk, result)
        items = self._items_in(result)
        count = length_of(items)
        if walk.pages == 1:
            self._size, self._first_count = result.facts.size, count
            self._may_repeat &= not result.is_write
        self._last = replace(result, data=NULL)
        self.is_done = "nextCursor" not in result.pagination
        note = result.pagination.get("note")
        if result.incomplete or (self.is_done and result.pagination.get("hasMore")):
            walk.doubt = walk.doubt or note or "It gives no way to a next page."
        if walk.doubt and not self._partial:
            return self._after_doubt(walk.doubt)
        if walk.doubt:
            self._accept_part(walk.doubt)
        elif note:
            self._on_note(note)
        batch = Batch(items, replaces=walk.pages == 1)
        if not self.is_done:
            self._go_on(result, items, count)
        if first := self._first_try:
            only_compares = self._has_given and not self._can_replace
            if self.is_done and not _confirms(walk, first, result, only_compares):
                raise self._incomplete(first.doubt or _DIFFER)
            return Batch() if only_compares else batch
        if self.is_done and walk.hides_repeats and self._size and not self._partial:
            size = self._size.asked or self._first_count
            self._read_again(PageChoice(size=self._larger() or size * 3 // 4 or 1))
        self._has_given |= count > 0
        return batch

    def _go_on(self, page: EncodedResult, items: Raw, count: int) -> None:
        assert page.next_token is not None
        size = self._size or PageSize()
        asked = size.asked if size.is_chosen else self._choice.size
        self._choice = replace(self._choice, token=page.next_token, size=asked)
        self._next = self._ahead.claim(page.next_token) or PageCall(self._choice)
        self._ahead.follow(page, asked)
        # With `partial`, a list may well end long before its total.
        if self._walk.is_from_start and not self._partial:
            self._forecast.see(page, items, count, self._walk.count, size.asked, self._ahead)

    def _after_doubt(self, doubt: str) -> Batch:
        walk, size = self._walk, self._size
        if self._first_try or not self._can_begin_again:
            raise self._incomplete((self._first_try and self._first_try.doubt) or doubt)
        if larger := self._larger():
            self._read_again(PageChoice(size=larger))
        elif size and size.is_chosen and walk.count <= self._first_count:
            self._read_again(None)  # The large page itself may be the cause.
        elif walk.pages > 1:
            self._read_again(PageChoice(size=self._choice.size))
        else:
            raise self._incomplete(doubt)
        return Batch()

    def _after_failure(self, problem: Problem) -> Batch:
        walk, first, size = self._walk, self._first_try, self._size
        if not (is_of_the_api(problem) and (walk.pages or first or self._has_given)):
            raise problem
        if first and not walk.pages and (first.doubt or problem.status in (400, 422)):
            if first.doubt:
                raise self._incomplete(first.doubt) from None
            self.is_done = True  # The API takes no other size to compare with.
            return Batch()
        why = f"Page {walk.pages + 1} gave {problem.code}: {problem.detail}"
        is_too_large = may_be_too_large(problem)
        # An API that bounds the offset plus the size refuses the request itself.
        if (
            size
            and size.is_chosen
            and size.asked
            and (is_too_large or problem.status in (400, 422))
        ):
            smaller = (self._choice.narrowed or size.asked) // _STEP_DOWN
            if is_too_large and self._can_begin_again:
                self._begin(PageChoice(up_to=smaller))
                return Batch()
            if self._last.facts.can_narrow and smaller >= _STEP_DOWN:
                self._choice = replace(self._choice, narrowed=smaller)
                self._next = PageCall(self._choice)
                return Batch()
            if is_too_large:
                why += f" It was asked for {size.asked:,} items, and a smaller limit may mend that."
        if not self._partial:
            raise self._incomplete(why).extended(**problem.extra) from None
        self.is_done = True
        self._accept_part(why)
        return Batch()

    @property
    def _can_begin_again(self) -> bool:
        return self._may_repeat and (self._can_replace or not self._has_given)

    def _larger(self) -> int | None:
        """A size above the present one, in which the whole list may be one page."""
        if self._size is None:
            return None
        wanted: int = max(LARGE_PAGE, self._last.pagination.get("total", 0) + 1)
        wanted = min(wanted, self._size.largest or wanted)
        return wanted if wanted > (self._size.asked or self._first_count) else None

    def _read_again(self, first: PageChoice | None) -> None:
        self._first_try = self._walk
        self._begin(first)

    def _items_in(self, result: EncodedResult) -> Raw:
        if result.items is None:
            # A later page with no list is the end, or else it has left a doubt.
            is_empty = result.data in _EMPTY_ANSWERS or result.facts.is_blank
            if is_empty or self._walk.path is not None:
                return EMPTY_LIST
            raise NotAList(self._name)
        if (found := part_at(result.data, result.items)) is None or not is_list(found):
            why = "selectFields or redact leaves its list out. Select fields of the items."
            raise Problem("paging_incomplete", f"{self._name} was not read to its end. {why}")
        return found

    def _incomplete(self, why: str) -> Problem:
        return Problem(
            "paging_incomplete",
            f"{self._name} was not read to its end. {why} To accept a part, pass partial=True.",
        )

    def _accept_part(self, why: str) -> None:
        self._on_note(f"Only a part of the list may have been read. {why}")


def _confirms(second: Walk, first: Walk, last: EncodedResult, must_agree: bool) -> bool:
    """Whether `second`, a walk with no doubt that ended at page `last`, is the whole list.

    It must match the total, or be no shorter than `first`. `must_agree` demands the same items.
    """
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


def checked(walk: Walk, result: EncodedResult) -> EncodedResult:
    """`result` after the checks of its walk: without known repeats, and with any doubt."""
    pagination = result.pagination
    is_last = "nextCursor" not in pagination
    found = walk.check(result.facts, result.items, pagination.get("total"), is_last)
    if found.repeats and (items := items_of(listed(result))):
        kept = json_list(item for place, item in enumerate(items) if place not in found.repeats)
        result = replace(result, data=replace_at(result.data, result.items or (), kept))
    if found.is_stuck:
        pagination = {"hasMore": None, "note": found.doubt}
    elif found.doubt and not result.incomplete:
        pagination = pagination | {
            "note": found.doubt,
            "hasMore": pagination.get("hasMore") or None,
        }
    return replace(result, pagination=pagination, incomplete=True) if found.doubt else result


def listed(result: EncodedResult) -> Raw:
    """The list in the data of `result`, or an empty list if there is none."""
    found = None if result.items is None else part_at(result.data, result.items)
    return found if found is not None and is_list(found) else EMPTY_LIST


def holds_as_many_as_asked(arguments: JsonObject, result: EncodedResult) -> bool:
    holders = [arguments, *(value for value in arguments.values() if isinstance(value, dict))]
    sizes = [
        whole_number(value)
        for holder in holders
        for name, value in holder.items()
        if names.normalize(name) in names.SIZE_PARAMETERS
    ]
    return bool(sizes) and length_of(listed(result)) in sizes
