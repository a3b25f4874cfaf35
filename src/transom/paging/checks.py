"""The five checks that hold for every walk over a list. They know no API's names for anything.

The detector proposes each next page, and these decide whether the pages are the whole list. A
check that fails gives a *doubt*: a sentence that says what is wrong, and how to mend it.

1. The same question: `same_question`.
2. Each item once: `Walk`.
3. The count: `changed_total`, and `Walk` again.
4. The ends: `Ends`.
5. Nothing unexplained: `unexplained`.
"""

from collections.abc import Awaitable, Callable, Collection
from typing import Literal, NamedTuple, get_args

from msgspec import Struct, field

from transom.answers.members import is_echo
from transom.answers.outcomes import Answer, Outcome, quote
from transom.model import Call, PageFacts
from transom.model.result import Identity
from transom.paging import beside, links
from transom.paging.fields import PageFields
from transom.paging.identity import FingerprintSet, as_numbers
from transom.paging.names import Role, looks_capped
from transom.paging.parameters import DeclaredPaging
from transom.paging.response import PageResponse
from transom.paging.tokens import NextPageEvidence, PageToken
from transom.problems import Problem, ends_run

_UNSTABLE = (
    "The API's order is not stable, or the list changed while it was read. Sort on a unique "
    "field, such as the id, or ask for all of it in one page."
)
_MOVED = "Start again to be sure of them all, and read the whole list before you change it."
FIRST_PAGE_CHANGED = f"The first page changed while you paged, so items may be missing. {_MOVED}"


# 1. The same question


def same_question(
    asked: links.Query, linked: links.Query, positions: Collection[str]
) -> links.Query:
    """The query `linked` of a next link, with the parameters of `asked` that it lost put back.

    `asked` is the first page's query. `positions`, such as `page`, only choose a page and stay out.
    """
    spelt = {links.unindexed(name) for name in linked if name not in asked}
    query = dict(linked)
    for name, entries in asked.items():
        given = {*links.values(linked.get(name, []))} - {""}
        is_lost = given < {*links.values(entries)} and links.unindexed(name) not in spelt
        if is_lost and name not in positions:
            query[name] = entries
    return query


# 2. Each item once, and 3. The count

_MOST_STALE_PAGES = 10
_MOST_EMPTY_PAGES = 500  # A scan with a narrow filter may give many in a row.


class Finding(NamedTuple):
    """What the checks of a `Walk` found on one page."""

    repeats: Collection[int]
    """The places on the page of the items that came before, and are to be dropped."""
    doubt: str | None
    is_stuck: bool
    """Many pages in a row had nothing new, so the walk would never end."""


class Walk(Struct):
    """What the pages of one list have held so far."""

    is_from_start: bool = False
    path: tuple[str, ...] | None = None
    pages: int = 0
    count: int = 0
    """The number of items, without those that were dropped."""
    identity: Identity = "id"
    """What tells the items apart on the page where that is weakest: id, label, content or none."""
    seen: FingerprintSet = field(default_factory=FingerprintSet)
    possible_repeats: int = 0
    """The number of items with no id that equal an item of an earlier page."""
    stale_pages: int = 0
    """How many pages in a row have held only items that came before."""
    empty_pages: int = 0
    digest: int = 0
    """A digest of the items, which is the same in any order and any page size."""
    doubt: str | None = None

    def check(
        self, facts: PageFacts, path: tuple[str, ...] | None, total: int | None, is_last: bool
    ) -> Finding:
        """Checks the next page. A doubt stays for the rest of the walk."""
        if not self.pages:
            self.is_from_start = facts.is_first
        self.pages += 1
        if path is not None and self.count and path != self.path:
            self.doubt = self.doubt or "A later page has another list in place of the first's."
        self.path = self.path if path is None else path
        has_items = bool(facts.fingerprints or facts.only_counted)
        self.empty_pages = 0 if has_items or path is None else self.empty_pages + 1
        repeats = self._take(facts) if has_items else set()
        is_stuck = self.stale_pages >= _MOST_STALE_PAGES or self.empty_pages >= _MOST_EMPTY_PAGES
        if is_stuck:
            self.doubt = self.doubt or "The API keeps giving pages with nothing new on them."
        if is_last and not self.doubt:
            self.doubt = self._final_doubt(total)
        return Finding(repeats, self.doubt, is_stuck)

    @property
    def hides_repeats(self) -> bool:
        """Whether a repeat could go unseen: items came on several pages, and some are identical."""
        return self.identity == "none" and self.pages - self.empty_pages > 1

    def _take(self, facts: PageFacts) -> set[int]:
        order = get_args(Identity)
        if order.index(facts.identity) > order.index(self.identity):
            self.identity, self.possible_repeats = facts.identity, 0
        numbers = as_numbers(facts.fingerprints)
        self.count += (count := len(numbers) + facts.only_counted)
        self.digest = (self.digest + (facts.content_sum or sum(numbers))) % 2**63
        is_comparable = facts.identity == self.identity != "none"
        repeats = self.seen.add(facts.fingerprints) if is_comparable else set()
        self.stale_pages = self.stale_pages + 1 if len(repeats) == count else 0
        if facts.is_inclusive:
            self.count -= len(repeats)
            return repeats
        if repeats and self.identity == "id":
            self.doubt = self.doubt or (
                f"{len(repeats)} of the items of page {self.pages} came before, so as many others "
                f"may be missing. {_UNSTABLE}"
            )
        self.possible_repeats += len(repeats)
        return set()

    def _final_doubt(self, total: int | None) -> str | None:
        if self.possible_repeats:
            return (
                f"{self.possible_repeats} items came on two pages. They have no ids, so they may "
                f"be repeats, and as many others may be missing. {_UNSTABLE}"
            )
        if self.is_from_start and self.count and total is not None and self.count < total:
            return f"The API counts {total} items, and has given {self.count}."
        return None


def changed_total(page: PageResponse) -> str | None:
    if not page.total_changed:
        return None
    return (
        f"The total changed from {page.before.total} to {page.total} while you paged, so items "
        f"may be missing or repeated. {_MOVED}"
    )


# 4. The ends

Ask = Callable[[PageToken | None, int | None], Awaitable[PageResponse | None]]
"""Fetches a token's page, or the first, in an optional size. `None` if the API refuses."""

_FAR = 100_000
_USUAL_SIZE = 20


class Ends:
    """Checks a list's start and end with extra requests. `page` is the one that seems last."""

    def __init__(self, page: PageResponse, ask: Ask) -> None:
        self._page = page
        self._ask = ask
        self._start = page.start
        self._first_page: Literal["same", "moved", "filtered"] | None = None

    async def has_items_at(self, token: PageToken) -> bool:
        """Whether the list may go on where a total, or the document, says that it has ended."""
        # Some APIs fail past their end. So a failure counts if it may pass, or after a full page.
        try:
            after = await self._ask(token, None)
        except Problem as problem:
            is_lasting = problem.code == "upstream_error" and problem.status < 503
            return self._page.is_round or not is_lasting
        if after is None or self._start.matches(after.body):
            return False
        if not after.body.count:
            return self._page.is_round and _may_have_failed(after, self._page)
        if token.basis is NextPageEvidence.GUESSED and not self._page.counted_role:
            # The parameter may be no position at all, such as a time or a time zone.
            return after.body.has_ids and not after.body.shares_items(self._page.body)
        is_other_total = after.stated_total != self._page.stated_total
        return after.body.adds_to(self._page.body) or (
            is_other_total and token.basis is NextPageEvidence.ANNOUNCED
        )

    async def is_repeat_in_the_middle(self) -> bool:
        """Whether a repeated page lies in mid-list. A last page is repeated far beyond it too."""
        token = self._page.token
        assert token is not None
        far = await self._ask(token._replace(value=token.value + _FAR), None)
        return far is None or far.body.checksum() != self._page.body.checksum()

    async def counts_from_one(self) -> bool:
        """Whether the offset 1 is that of the first item."""
        assert self._page.token is not None
        second = await self._ask(self._page.token._replace(value=1), None)
        return second is not None and self._start.matches(second.body)

    async def is_filtered_after_slicing(self) -> bool:
        """Whether the API filters each page after slicing it, so that a short page is no end.

        The sign is that a short first page of n items has fewer still when n are asked for.
        """
        if self._page.before.is_filtered:
            return True
        return self._page.first_was_short and await self._reread() == "filtered"

    async def doubt(self) -> str | None:
        page = self._page
        try:
            if doubt := await self._new_remark():
                return doubt
            if not page.is_counted or (page.total is not None and page.total == page.seen):
                return None
            return await self._earlier_page() or await self._moved() or await self._gap()
        except Problem as problem:
            if page.request.call.deadline and ends_run(problem):
                raise
            return f"The ends of the list could not be checked, as the API gave {problem.code}."

    async def _earlier_page(self) -> str | None:
        if (zero := self._page.position_before_start) is None:
            return None
        try:
            earlier = await self._ask(zero, None)
        except Problem as problem:
            if problem.code != "upstream_error":  # Some APIs crash on a negative offset.
                raise
            return None
        if earlier is None or not earlier.body.count:
            return None
        if self._start.matches(earlier.body):
            self._first_page = self._first_page or (None if self._page.first_was_short else "same")
            return None
        if not earlier.body.adds_to(self._page.body) or earlier.is_repeat:  # It wraps round.
            return None
        name = self._page.parameters[zero.role].label
        return (
            f"The API has other items at {name} = 0, before the first that was read. Start there."
        )

    async def _moved(self) -> str | None:
        if not (self._page.token and self._start.size) or await self._reread() != "moved":
            return None
        return FIRST_PAGE_CHANGED

    async def _gap(self) -> str | None:
        """Probes around an empty page, and gives a doubt if counting has skipped items."""
        page, size, role = self._page, self._start.size, self._page.counted_role
        if not page.is_empty or page.says_more is False or page.before.is_filtered:
            return None
        if role is None:  # The API's own link has counted the page.
            return await self._skipping(page.token)
        here = page.token or PageToken(role, page.number(role) or 1, NextPageEvidence.GUESSED)
        step = 1 if role is Role.PAGE else max(size, page.size or 0) or _USUAL_SIZE
        if await self._has_items(here._replace(value=here.value + step)):
            return "The API has items after an empty page, so some may be missing."
        if not looks_capped(size):
            return None
        if role is Role.PAGE:
            return await self._skipping(here)
        if role is Role.OFFSET and here.value == size:
            first, second = [await self._ask(at, None) for at in (None, here._replace(value=1))]
            if first and second and second.body.adds_to(first.body):
                return "The API's offset counts pages, and not items. Pass it yourself."
        return None

    async def _skipping(self, empty: PageToken | None) -> str | None:
        """A doubt if the API caps its pages, yet spaces them by the size that was asked for."""
        size = self._start.size
        is_capped = self._page.first_was_short and looks_capped(size)
        if empty and is_capped and await self._has_items(empty, size):
            return f"The API skips items in pages of over {size}. Ask for pages of {size}."
        return None

    async def _has_items(self, token: PageToken, size: int | None = None) -> bool:
        found = await self._ask(token, size)
        return found is not None and bool(found.body.count) and not self._start.matches(found.body)

    async def _new_remark(self) -> str | None:
        """A doubt if an empty page has a message that the first lacks, which may be a failure."""
        page = self._page
        if (
            page.token is None
            or page.body.count
            or not (remarks := dict(beside.remarks(page.body)))
        ):
            return None
        first = await self._ask(None, None)
        usual = dict(beside.remarks(first.body)) if first else {}
        for path, raw in remarks.items():
            if usual.get(path) != raw:
                said = quote(page.request.call, path, raw)
                return f"An empty page has {said}, which may show a failure and not the end."
        return None

    async def _reread(self) -> Literal["same", "moved", "filtered"]:
        if self._first_page is None:
            count, smaller = self._start.size, None
            # Asked for just that many, an API that filters its slices gives fewer.
            if self._page.first_was_short:
                smaller = await self._ask(None, count)
            again = smaller if smaller and self._start.matches(smaller.body) else None
            again = again or await self._ask(None, None)
            if again is None or not self._start.matches(again.body):
                self._first_page = "moved"
            else:
                self._first_page = "filtered" if smaller and smaller.body.count < count else "same"
        return self._first_page


def _may_have_failed(empty: PageResponse, before: PageResponse) -> bool:
    """Whether a page with no items may be a failure, and not the list's end.

    The signs are an outcome other than `ok`, a lost list, an error, or a message `before` lacks.
    """
    if empty.outcome.kind != "ok" or not (empty.is_empty or empty.is_blank):
        return True
    usual = dict(beside.remarks(before.body))
    return any(usual.get(path) != raw for path, raw in beside.remarks(empty.body)) or any(
        beside.shows_loss(path, raw, has_next=False) for path, raw in empty.body.beside()
    )


# 5. Nothing unexplained

_MAY_BE_MISSING = "so items may be missing. Narrow the request, or try again."
_MAY_LEAD_ON = (
    "which may lead to more items. Pass it on in the API's own parameter, or have the server's "
    "operator set `pagination`."
)


def unexplained(
    declared: DeclaredPaging,
    call: Call,
    answer: Answer,
    outcome: Outcome,
    body: PageFields,
    *,
    has_next: bool = False,
    is_end_shown: bool = False,
) -> str | None:
    """Returns a doubt if a member beside the list, or a header, suggests missing items.

    A hint of more pages counts only if no next page was found, and the API has not shown the end.
    """
    if outcome.kind == "unclear":
        return "The API's answer may report a failure, so items may be missing."
    is_open, arguments = not (has_next or is_end_shown), call.arguments
    for path, raw in body.beside():
        if beside.shows_loss(path, raw, has_next) and call.tool.output.error_when is not None:
            meaning = _MAY_BE_MISSING
        elif is_open and beside.may_lead_on(path, raw, body, declared, arguments, answer.http.url):
            meaning = _MAY_LEAD_ON
        else:
            continue
        if not is_echo(arguments, path[-1], raw):
            return f"Beside the list is {quote(call, path, raw)}, {meaning}"
    if (
        is_open
        and declared.has_signs
        and (name := beside.header_that_may_lead_on(answer.http.headers))
    ):
        return f"The answer has the header {name}, {_MAY_LEAD_ON}"
    return None
