"""Predicts the tokens of later pages, so that `items` can ask for several at once.

A prediction decides nothing. Its answer is used only if the page before then names that very
token, and otherwise the page is asked for again in its turn.
"""

from dataclasses import dataclass
from math import ceil

from transom.model import EncodedResult
from transom.model.result import PageChoice
from transom.paging import links
from transom.paging.names import Role
from transom.paging.parameters import whole_number
from transom.paging.response import PageResponse
from transom.paging.tokens import PageToken
from transom.problems import Problem

PAGES_AT_ONCE = 8

# One slow page must not hold up the others, so more may wait for their turn than are in flight.
_MOST_AHEAD = 2 * PAGES_AT_ONCE
_MOST_BYTES_AHEAD = 16 * 1024 * 1024
_MOST_MISSES = 2


@dataclass(eq=False, slots=True)
class PageCall:
    """One call of a walk. Whoever sends it sets its `outcome`."""

    cursor: PageChoice | None
    is_sent: bool = False
    outcome: EncodedResult | Problem | None = None


def next_but_one(page: PageResponse, token: PageToken) -> str:
    """The likely token of the page that follows the page of `token`, or "" if unknown."""
    if not page.is_round or page.body.count != page.start.size or page.before.is_filtered:
        return ""
    if token.role is Role.LINK and not links.only_counts(token.value, page.request.first.url):
        return ""
    # Page 1 is then most often the first again, so that the pager goes on to page 2.
    may_be_first = page.token is None and token[:2] == (Role.PAGE, 1)
    if may_be_first and page.number(Role.PAGE) is None and page.parameters[Role.PAGE].first != 0:
        token = token._replace(value=2)
    following = _later(token, 1)
    return following.encode() if following else ""


def _later(token: PageToken, pages: int) -> PageToken | None:
    """`token`, advanced by `pages` full pages. It has no checksum of the page before."""
    before, value = token.progress, token.value
    size = before.start.size
    if token.role is Role.LINK:
        value = links.counted_on(value, pages, size)
    elif token.role in (Role.PAGE, Role.OFFSET) and (number := whole_number(value)) is not None:
        value = type(value)(number + pages * (1 if token.role is Role.PAGE else size))
    else:
        value = None
    items = before.items + pages * size
    progress = before._replace(items=items, pages=before.pages + pages, checksum="")
    return None if value is None else token._replace(value=value, progress=progress)


class ReadAhead:
    """The calls for the pages after the next, in one reading of a list."""

    def __init__(self) -> None:
        self._calls: dict[int, PageCall] = {}
        """The calls made ahead, keyed by the number of pages before each."""
        self._base: PageToken | None = None
        self._size: int | None = None
        self._left: int | None = None
        """How many pages there are from `_base` on, if a total says."""
        self._window = self._misses = 0

    @property
    def sent(self) -> int:
        return len(self._calls)

    @property
    def is_idle(self) -> bool:
        return all(call.outcome is not None for call in self._calls.values())

    def follow(self, page: EncodedResult, size: int | None) -> None:
        """Predicts anew from `page`, which has passed its checks."""
        facts, total = page.facts, page.pagination.get("total")
        self._base = PageToken.decode(facts.next_but_one) if facts.next_but_one else None
        if self._base is None:
            return
        self._size, before = size, self._base.progress
        self._left = None if total is None else ceil((total - before.items) / before.start.size)
        # With no total, the pages asked past the end are never more than those that were read.
        most = min(before.pages - 2, PAGES_AT_ONCE - 1) if self._left is None else _MOST_AHEAD
        self._window = min(most, _MOST_BYTES_AHEAD // (facts.list_bytes or 1))

    def due(self, room: int, calls_left: float) -> list[PageCall]:
        """Returns up to `room` new calls for predicted pages.

        There are none if the rest of the list, plus wrong predictions, could exceed `calls_left`.
        """
        left = self._left
        needed = _MOST_AHEAD if left is None else left - self.sent
        if self._base is None or self._misses >= _MOST_MISSES or needed + _MOST_AHEAD > calls_left:
            return []
        steps = list(range(self._window if left is None else min(self._window, left)))
        if left is not None and 0 < left <= self._window * 3 // 2:
            # The last page takes longest, as it proves the end.
            steps = [left - 1, *steps[: left - 1]]
        first = self._base.progress.pages
        new = [step for step in steps if first + step not in self._calls][:room]
        self._calls |= {first + step: self._call_at(step) for step in new}
        return [self._calls[first + step] for step in new]

    def last_page(self) -> PageCall | None:
        """A call for the last page, as a sample outside the walk. `None` if it is unknown."""
        left = self._left or 0
        return self._call_at(left - 1) if self._base and left > 0 else None

    def claim(self, token: str) -> PageCall | None:
        """The call that was made ahead for the page that `token` names."""
        if not self._calls:
            return None
        named = PageToken.decode(token)
        call, same = self._calls.pop(named.progress.pages, None), _later(named, 0)
        if call is None or (same and call.cursor == self._choice(same)):
            return call
        self._calls.clear()
        self.miss()
        return None

    def miss(self) -> None:
        self._misses += 1

    def _call_at(self, step: int) -> PageCall:
        token = self._base and _later(self._base, step)
        assert token is not None
        return PageCall(self._choice(token))

    def _choice(self, token: PageToken) -> PageChoice:
        return PageChoice(token.encode(), self._size, is_ahead=True)
