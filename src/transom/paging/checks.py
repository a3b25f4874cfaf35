"""The five checks that hold for every walk over a list. None of them knows a style of paging.

The detector proposes each next page, and these decide whether the pages are the whole list. A
check that fails gives a *doubt*: a sentence that says what is wrong, and how to mend it.

1. The same question: `same_question`.
2. Each item once: `Walk`.
3. The count: `changed_total`, and `Walk` again.
4. The ends: `Ends`.
5. Nothing unexplained: `unexplained`.
"""

import re
from collections.abc import Awaitable, Callable, Collection, Iterator
from typing import Literal, NamedTuple

from msgspec import Raw, Struct, field

from transom.answers.outcomes import Answer, Outcome, quote
from transom.answers.signs import (
    FAILURE_WORDS,
    SUCCESS,
    Sign,
    Weight,
    is_echo,
    reports_error,
    role_of,
    scalar,
)
from transom.answers.signs import Role as MemberRole
from transom.model import Call, PageFacts
from transom.model.raw_json import value_of
from transom.naming import cached_by_name, words
from transom.paging import links
from transom.paging.fields import PageFields
from transom.paging.identity import FingerprintSet, each_fingerprint
from transom.paging.names import Role, normalize
from transom.paging.parameters import DeclaredPaging
from transom.paging.response import PageResponse
from transom.paging.tokens import NextPageEvidence, PageToken
from transom.problems import Problem

_UNSTABLE = (
    "The API's order is not stable, or the list changed while it was read. Sort on a unique "
    "field, such as the id, or ask for all of it in one page."
)
_MOVED = "Start again to be sure of them all, and read the whole list before you change it."


# 1. The same question


def same_question(
    asked: links.Query, linked: links.Query, positions: Collection[str]
) -> links.Query:
    """The query of a link, with whatever it has lost of the caller's, but for their `positions`."""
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


class Finding(NamedTuple):
    repeats: Collection[int]
    """The places on the page of the items that came before, and are to be dropped."""
    doubt: str | None
    is_stuck: bool
    """The pages have long brought nothing new, so to follow them would never end."""


class Walk(Struct):
    """What the pages of one list have held so far."""

    is_from_start: bool = False
    path: tuple[str, ...] | None = None
    pages: int = 0
    count: int = 0
    """Of the items, without those that were dropped."""
    seen: FingerprintSet = field(default_factory=FingerprintSet)
    equal_items: int = 0
    """Those with no id that equal one of an earlier page."""
    has_twins: bool = False
    """Items of one page were equal, so equal items are no repeats in this list."""
    stale_pages: int = 0
    """How many in a row have held only items that came before."""
    digest: int = 0
    """The same for the same items, in whatever order and pages they came."""
    doubt: str | None = None

    def check(
        self, facts: PageFacts, path: tuple[str, ...] | None, total: int | None, is_last: bool
    ) -> Finding:
        """Takes the next page. A doubt stays for the rest of the walk."""
        if not self.pages:
            self.is_from_start = facts.is_first
        self.pages += 1
        if path is not None and self.count and path != self.path:
            self.doubt = self.doubt or "A later page has another list in place of the first's."
        self.path = self.path if path is None else path
        repeats = self._take(facts)
        if is_stuck := self.stale_pages >= _MOST_STALE_PAGES:
            self.doubt = self.doubt or f"The API keeps giving items that came before. {_UNSTABLE}"
        if is_last and not self.doubt:
            self.doubt = self._final_doubt(total)
        return Finding(repeats, self.doubt, is_stuck)

    @property
    def is_blind(self) -> bool:
        """Whether an item could have come in place of another, with no repeat to show it."""
        return self.has_twins and self.pages > 1

    def _take(self, facts: PageFacts) -> set[int]:
        repeats, before = set(), self.count
        for place, fingerprint in enumerate(each_fingerprint(facts.fingerprints)):
            self.count += 1
            self.digest = (self.digest + int.from_bytes(fingerprint)) % 2**63
            if facts.identity == "none":
                self.has_twins = True
            elif not self.seen.add(fingerprint):
                repeats.add(place)
        is_stale = 0 < len(repeats) == self.count - before and not self.has_twins
        self.stale_pages = self.stale_pages + 1 if is_stale else 0
        if facts.is_inclusive:
            self.count -= len(repeats)
            return repeats
        if repeats and facts.identity == "id":
            self.doubt = self.doubt or (
                f"{len(repeats)} of the items of page {self.pages} came before, so as many others "
                f"may be missing. {_UNSTABLE}"
            )
        self.equal_items += len(repeats)
        return set()

    def _final_doubt(self, total: int | None) -> str | None:
        if self.equal_items and not self.has_twins:
            return (
                f"{self.equal_items} items came on two pages. They have no ids, so they may be "
                f"repeats, and as many others may be missing. {_UNSTABLE}"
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
"""Asks for a page, or for the first, in that size or the caller's. `None` if the API refuses."""

_FAR = 100_000
_NOTHING_LEFT = re.compile(r"\bno\b|\bnot found|zero|empty|\bend\b|\blast\b|done|complete", re.I)


class Ends:
    """Proves by asking where a list starts and stops. `page` is the one that seems to be last."""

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

    async def heeds_positions(self) -> bool:
        """For a page that came again. If the API gives it far beyond too, that is its end."""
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
        """Whether the API leaves items out of pages that it has already cut from the list."""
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
        if self._page.token is None or await self._reread() != "moved":
            return None
        return f"The first page changed while you paged, so items may be missing. {_MOVED}"

    async def _gap(self) -> str | None:
        """An API may cap its pages, and still start each where the size that was asked puts it."""
        page, size = self._page, self._start.size
        is_capped = page.first_was_short and not size % 5 and not page.before.is_filtered
        if not (is_capped and page.is_empty and page.token and page.token.role is Role.PAGE):
            return None
        if (after := await self._ask(page.token, size)) is None or not after.body.count:
            return None
        return (
            f"The API skips items when it is asked for more than {size}. Ask for pages of {size}."
        )

    async def _new_remark(self) -> str | None:
        """An empty page that says what the first did not may be a failure, in words of its own."""
        page = self._page
        if page.token is None or page.body.count or not (remarks := dict(_remarks(page))):
            return None
        first = await self._ask(None, None)
        usual = dict(_remarks(first)) if first else {}
        for path, raw in remarks.items():
            if usual.get(path) != raw:
                said = quote(page.request.call, Sign(Weight.UNCLEAR, path, raw))
                return f"An empty page has {said}, which may show a failure and not the end."
        return None

    async def _reread(self) -> Literal["same", "moved", "filtered"]:
        if self._first_page is None:
            count, smaller = self._start.size, None
            if self._page.first_was_short:  # A cap would give all of them again, and a filter not.
                smaller = await self._ask(None, count)
            again = smaller if smaller and self._start.matches(smaller.body) else None
            again = again or await self._ask(None, None)
            if again is None or not self._start.matches(again.body):
                self._first_page = "moved"
            else:
                self._first_page = "filtered" if smaller and smaller.body.count < count else "same"
        return self._first_page


def _may_have_failed(empty: PageResponse, before: PageResponse) -> bool:
    """Whether a page with no items shows anything but the end."""
    if empty.outcome.kind != "ok" or not (empty.is_empty or empty.is_blank):
        return True
    usual = dict(_remarks(before))
    return any(usual.get(path) != raw for path, raw in _remarks(empty)) or any(
        _shows_loss(path, raw, has_next=False) for path, raw in empty.body.beside()
    )


def _remarks(page: PageResponse) -> Iterator[tuple[tuple[str, ...], Raw]]:
    """The words and error codes beside a list. An id or a time differs on every page."""
    for path, raw in page.body.beside():
        value = scalar(raw)
        if role_of(path[-1]) is MemberRole.CONTEXT or SUCCESS.fullmatch(str(value)):
            continue
        if isinstance(value, str) and re.fullmatch(r"[^\W\d]+|[^\W\d]+\W? .*", value):
            yield from () if _NOTHING_LEFT.search(value) else [(path, raw)]
        elif type(value) is int and 400 <= value < 600 and role_of(path[-1]) is MemberRole.STATUS:
            yield path, raw


# 5. Nothing unexplained

_LEFT_OUT = FAILURE_WORDS | frozenset(
    words(
        "incomplete partial unreachable unavailable omitted skipped dropped missing excluded "
        "withheld timeout timeouts timed timedout terminated aborted degraded sampled"
    )
)
_CUT_SHORT = frozenset(words("truncated truncation capped limited overflow exceeded clipped"))
_WHOLE = frozenset(words("complete completed exhaustive done finished"))
# With one of these, a name is that of a setting or a figure, such as `error_rate`.
_NOT_A_REPORT = frozenset(words("rate ratio percent max ignore allow include on ms seconds url"))
_WARNS = re.compile(rb"truncat|incomplete|partial results|timed out|only the first", re.I)
_DESCRIBES = frozenset(
    words(
        "sort order by direction dir format fields lang language locale status state currency "
        "timezone tz unit query q search filter region time date at version id"
    )
)
_LONGEST_TOKEN = 8000
_NOT_ONWARD = ("first", "prev", "last", "current")
_TOKEN = re.compile(r"(?!\d{4}-\d\d-\d\d)(?=.*\d)\S{2,}|\S{16,}")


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
    """A sign beside the list that nothing accounts for."""
    if outcome.kind == "unclear":
        return "The API's answer may report a failure, so items may be missing."
    reads_signs = call.tool.error_when is not None
    for path, raw in body.beside():
        if reads_signs and _shows_loss(path, raw, has_next):
            meaning = "so items may be missing. Narrow the request, or try again"
        elif not (has_next or is_end_shown) and _may_lead_on(
            path[-1], raw, declared, call, answer, body
        ):
            meaning = (
                "which may lead to more items. Pass it on in the API's own parameter, or have the "
                "server's operator set `pagination`"
            )
        else:
            continue
        if not is_echo(call.arguments, path[-1], raw):
            return f"Beside the list is {quote(call, Sign(Weight.UNCLEAR, path, raw))}, {meaning}."
    return None


@cached_by_name
def _speaks_of(name: str) -> Literal["loss", "cut", "wholeness", "message"] | None:
    parts = set(words(name))
    if not parts.isdisjoint(_NOT_A_REPORT):
        return None
    if role_of(name) is MemberRole.MESSAGE:
        return "message"
    if not parts.isdisjoint(_LEFT_OUT):
        return "loss"
    if not parts.isdisjoint(_CUT_SHORT):
        return "cut"
    return "wholeness" if parts and parts - {"is", "results", "result"} <= _WHOLE else None


def _shows_loss(path: tuple[str, ...], raw: Raw, has_next: bool) -> bool:
    name = path[-1]
    match _speaks_of(name):
        case "loss":
            # A number is a duration, and a search engine skips shards that hold no match.
            is_figure = "timeout" in name.lower() or (name == "skipped" and len(path) > 1)
            return reports_error(raw) and not (is_figure and type(scalar(raw)) in (int, float))
        case "cut":
            return not has_next and reports_error(raw)
        case "wholeness":
            return not has_next and scalar(raw) is False
        case "message":
            return not has_next and bool(_WARNS.search(bytes(raw)[:2000]))
    return False


def _may_lead_on(
    name: str, raw: Raw, declared: DeclaredPaging, call: Call, answer: Answer, body: PageFields
) -> bool:
    """Whether a value could be the way to a next page, for all that the answer shows."""
    value = value_of(raw) if len(raw) < _LONGEST_TOKEN else None
    if type(value) is str and "?" in value and links.is_url(value):
        is_own = role_of(name) is MemberRole.CONTEXT or normalize(name).startswith(_NOT_ONWARD)
        return not is_own and links.is_other_page(value, answer.http.url)
    if not value or type(value) not in (str, int, bool) or _describes(name):
        return False
    if named := declared.others.get(normalize(name)):
        is_unsent = named.given(call.arguments) is None
        return is_unsent and value not in named.stated and value is not True
    takers = [each for each in declared.open_parameters if each.given(call.arguments) is None]
    if not takers:
        return False
    if type(value) is str:
        return bool(_TOKEN.fullmatch(value)) and any(each.is_text for each in takers)
    # A flag or a larger number beside a page of a round size may be `has_more` or a total.
    is_more = body.count and not body.count % 5 and (value is True or value >= body.count)
    return bool(is_more) and not all(each.is_text for each in takers)


@cached_by_name
def _describes(name: str) -> bool:
    """Whether a member says how the list was made or sent, as `sort` and `request_id` do."""
    return role_of(name) is not MemberRole.DATA or not _DESCRIBES.isdisjoint(words(name)[-1:])
