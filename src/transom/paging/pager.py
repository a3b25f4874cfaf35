"""Fetches the page that a token names, and whatever else its checks need to ask for."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from transom.answers.outcomes import OK, Answer, Outcome
from transom.model import Call, Json, PageFacts, PageInfo, Tool
from transom.model.operation import Operation
from transom.model.raw_json import NULL, items_of, json_list
from transom.model.result import PageChoice, PageSize
from transom.paging import links
from transom.paging.checks import Ends
from transom.paging.detector import detect, detect_unpaged
from transom.paging.fields import EMPTY_LIST, PageFields
from transom.paging.finding import configured_page, find_page
from transom.paging.names import CURRENT, HEADERS, NEXT_HEADERS, Role
from transom.paging.parameters import DeclaredPaging, RequestBuilder, whole_number
from transom.paging.requests import REFUSED, PageRequestBuilder
from transom.paging.response import PageRequest, PageResponse
from transom.paging.sizes import SizeSearch
from transom.paging.tokens import NextPageEvidence, PageToken
from transom.problems import Problem
from transom.upstream import HttpRequest, HttpResponse
from transom.upstream.retries import with_retries

SendRequest = Callable[[Call, HttpRequest, Collection[int]], Awaitable[tuple[Answer, Outcome]]]
"""Sends one request. A failure raises its problem, unless its status is among those given."""

_PAST_THE_END = (404, 416)
_NO_SUCH_PAGE = _PAST_THE_END + REFUSED
_NO_PAGE_AFTER_FULL = (
    "The page before was full, and the API has no page after it, so the list has most likely ended."
)
_SAME_PAGE_AGAIN = (
    "The API gave the page before again in the middle of the list, so as many items may be "
    "missing. Sort on a unique field, such as the id."
)
_EQUAL_FIRST_PAGES = (
    "The first pages are equal and their items have no ids, so nothing shows whether pages count "
    "from 0 or 1. Ask for the id too, or for one larger page."
)
_NEVER_SHOWS_MORE = (
    "The API does not show a next page even where there is one, so there may be more items. Use "
    "its own parameters, or have the server's operator set `pagination`."
)
_OTHER_LIST = "The API's link to the next page leads to another list, so it was not followed."
_PROVISIONAL = PageInfo(None, facts=PageFacts(is_provisional=True))


class FetchedPage(NamedTuple):
    """The API's response for one page, with its content and its outcome."""

    http: HttpResponse
    content: object
    outcome: Outcome
    page: PageInfo | None = None
    """The answer's place in a list, if it has one."""


class Pager:
    """Fetches the pages of one operation, and works out where each stands in its list."""

    def __init__(
        self,
        operation: Operation,
        tool: Tool,
        plan: RequestBuilder,
        send: SendRequest,
        script_seconds: float,
    ) -> None:
        self._script_seconds = script_seconds
        self._declared = DeclaredPaging(operation, tool, plan)
        self._requests = PageRequestBuilder(self._declared, plan)
        self._send_once = send
        self.may_page = self._declared.has_signs

    async def fetch(self, call: Call, first: HttpRequest) -> FetchedPage:
        """Fetches the page that `call` asks for. `first` is the request of its arguments alone."""
        choice = call.page_choice or PageChoice()
        if not call.page_token:
            return await self._fetch_first(call, first, choice)
        token = PageToken.decode(call.page_token)
        if choice.size:
            call, first = self._requests.sized(call, choice.size)
        fetch = self._fetch_ahead if choice.is_ahead else self._fetch_later
        return await fetch(call, first, token)

    async def _fetch_first(self, call: Call, first: HttpRequest, choice: PageChoice) -> FetchedPage:
        parameter = self._declared.adjustable_size(call) if call.page_choice else None
        if parameter is None:
            return await self._as_first(call, first, *await self._send(call, first, ()))

        async def get(size: int | None, seconds: float | None = None) -> PageResponse:
            sized = self._requests.sized(call, size) if size else (call, first)
            return await self._get(*sized, None, trial_seconds=seconds)

        given = parameter.given(call.arguments)
        if choice.up_to and given is None:
            search = SizeSearch(
                self._declared, parameter, get, self._has_items_after, self._script_seconds
            )
            page, size = await search.first_page(choice.up_to)
        else:
            page = await get(choice.size)
            size = PageSize(choice.size or whole_number(given), parameter.maximum)
        fetched = await self._as_first(*page.request[:2], page.answer, page.outcome)
        info = fetched.page
        return fetched._replace(page=info and replace(info, facts=replace(info.facts, size=size)))

    async def _as_first(
        self, call: Call, first: HttpRequest, answer: Answer, outcome: Outcome
    ) -> FetchedPage:
        http, content, declared = answer.http, answer.content, self._declared
        if outcome.kind in ("accepted", "running") or (body := self._find_list(answer)) is None:
            return FetchedPage(http, content, outcome)
        is_plain = http.status != 206 and HEADERS.isdisjoint(http.headers)
        if is_plain and not (body.fields or declared.has_signs):
            return FetchedPage(
                http, content, outcome, detect_unpaged(declared, call, answer, outcome, body)
            )
        request = PageRequest(call, first)
        info = await self._locate(PageResponse(declared, request, answer, outcome, body))
        # A read that takes an offset may page through a map, which needs the note too.
        is_page = (
            body.list or info.has_more is not None or (declared.is_read and declared.positions)
        )
        return FetchedPage(http, content, outcome, info if is_page else None)

    async def _fetch_ahead(self, call: Call, first: HttpRequest, token: PageToken) -> FetchedPage:
        """Fetches a predicted page, and keeps it if it is full with a next, or last by its total.

        Any other is marked to be fetched again in order, or a change of the list could go unseen.
        """
        page = await self._get(call, first, token, _NO_SUCH_PAGE)
        if page.http.status < 400 and page.outcome.kind == "ok" and page.body.count:
            if page.seen == page.stated_total == page.before.total:
                return FetchedPage(page.http, page.content, page.outcome, await self._locate(page))
            if page.body.count == page.start.size and (info := detect(page)).next:
                return FetchedPage(page.http, page.content, page.outcome, info)
        return FetchedPage(page.http, NULL, OK, _PROVISIONAL)

    async def _fetch_later(self, call: Call, first: HttpRequest, token: PageToken) -> FetchedPage:
        page = await self._get_later(call, first, token)
        if page.http.status >= 400:
            return await self._past_the_end(page)
        if page.outcome.kind == "accepted":
            raise Problem("operation_pending", "The API is still making this page. Ask again soon.")
        body, content = page.body, page.content
        if known := await self._overlap(page):
            assert body.list is not None
            content = body.with_list(json_list(items_of(body.list)[known:]))
            page.overlap, page.is_repeat = known, False
        elif (
            page.is_repeat
            and page.counted_role
            and await self._ends(page).is_repeat_in_the_middle()
        ):
            page.is_repeat = False
            page.doubt = page.doubt or (_SAME_PAGE_AGAIN if body.has_ids else None)
        if page.is_repeat:
            content = body.with_list(EMPTY_LIST)
        return FetchedPage(page.http, content, page.outcome, await self._locate(page))

    async def _overlap(self, page: PageResponse) -> int:
        """How many of the page's first items came before, if the offset explains the overlap."""
        if page.counted_role is not Role.OFFSET:
            return 0
        before, ends = page.before, self._ends(page)
        if not (known := page.body.items_up_to(before.checksum)):
            return 0
        may_count_from_one = known == before.pages == 1 and page.given(Role.OFFSET) is None
        if may_count_from_one and await ends.counts_from_one():
            return known
        if await ends.is_filtered_after_slicing():
            page.mark_filtered()
            return known
        # An API that gives its last page for any offset past the end may cut it otherwise.
        page.is_repeat |= known == page.body.count
        return 0

    async def _locate(self, page: PageResponse) -> PageInfo:
        """What the detector says of `page`, with any end that it proposes put to the checks."""
        info, ends = detect(page), self._ends(page)
        if info.next or not self._declared.is_read:
            return info
        if page.body.count and not page.is_repeat:
            if_not_ended = detect(page.doubting_its_end())
            if if_not_ended.next and await ends.has_items_at(PageToken.decode(if_not_ended.next)):
                return if_not_ended
            if page.token is None and not page.counted_role:
                info = await self._check_only_page(page, info, if_not_ended)
        may_be_gap = page.is_empty and page.counted_role and page.total != page.seen
        if may_be_gap and page.says_more is None and await ends.is_filtered_after_slicing():
            page.mark_filtered()
            info = detect(page)
        if info.next or info.incomplete:
            return info
        page.doubt = await ends.doubt()
        return detect(page) if page.doubt else info

    async def _check_only_page(
        self, page: PageResponse, info: PageInfo, if_not_ended: PageInfo
    ) -> PageInfo:
        """Checks a list that seems to be one page, by asking for a smaller page.

        The smaller page shows how the API tells of more items, and what its total counts.
        """
        declared, count = self._declared, page.body.count
        rests_on_total = info.has_more is False and if_not_ended.incomplete
        is_open = info.has_more is None and (
            info.incomplete or (page.is_round and declared.positions)
        )
        if not ((rests_on_total or is_open) and declared.sizes and page.is_from_start):
            return info
        smaller = await self._ask(page.request, None, count - 1 or 2)
        if smaller is None or (smaller.body.count >= count > 1):
            return info
        page.body.constants = {
            path for path, raw in smaller.body.beside() if (path, raw) in page.body.beside()
        }
        if rests_on_total:
            if_not_ended = detect(page.doubting_its_end())
            is_sound = smaller.total == page.total and not if_not_ended.facts.is_doubted
            return info if is_sound else if_not_ended
        if (
            smaller.body.count == count
            or detect(smaller).has_more
            or await self._has_items_after(smaller)
        ):
            page.says_more = False
        elif page.is_round and declared.positions and not detect(page).incomplete:
            page.doubt = _NEVER_SHOWS_MORE
        return detect(page)

    async def _has_items_after(self, page: PageResponse) -> bool:
        guess = detect(page.doubting_its_end()).next
        return guess is not None and await self._ends(page).has_items_at(PageToken.decode(guess))

    def _ends(self, page: PageResponse) -> Ends:
        return Ends(page, partial(self._ask, page.request))

    async def _ask(
        self, asked: PageRequest, token: PageToken | None, size: int | None
    ) -> PageResponse | None:
        call, first = asked.call, asked.first
        if size is not None:
            call, first = self._requests.sized(call, size)
        if token and token.value and not asked.token:  # It may be the second page, or the first.
            page = await self._get_later(call, first, token, _NO_SUCH_PAGE)
        else:
            page = await self._get(call, first, token, _NO_SUCH_PAGE)
        return page if page.http.status < 400 else None

    async def _get_later(
        self, call: Call, first: HttpRequest, token: PageToken, expected: Collection[int] = ()
    ) -> PageResponse:
        get = partial(self._get, call, first, expected=expected)
        page = await get(token)
        if not token.is_counted_by(self._declared.counted_roles) or token.progress.pages != 1:
            return page
        if token.value == 1 and await self._is_first_again(page):
            again, page = page, await get(token._replace(value=2))
            is_vouched = page.before.total is not None or page.parameters[token.role].first == 1
            may_be_equal = again.body.has_equal_items or (page.is_repeat and not again.body.has_ids)
            if may_be_equal and again.may_be_full and not is_vouched:
                page.doubt = _EQUAL_FIRST_PAGES
        for other in self._other_styles(token) if page.is_repeat else ():
            if not await self._is_first_again(tried := await get(other)):
                return tried
        return page

    async def _get(
        self,
        call: Call,
        first: HttpRequest,
        token: PageToken | None,
        expected: Collection[int] = (),
        trial_seconds: float | None = None,
    ) -> PageResponse:
        ways = self._requests.for_page(call, first, token) if token else [(first, ())]
        *likelier, (last, _) = ways
        was_refused = False
        for request, refusals in likelier:
            answer, outcome = await self._send(call, request, refusals)
            if answer.http.status not in refusals:
                break
            was_refused |= answer.http.status in REFUSED
        else:
            answer, outcome = await self._send(
                call, last, expected or self._signs_of_no_page(token), trial_seconds
            )
        body = self._find_list(answer, True, token.progress.list_name if token else "")
        page = PageResponse(
            self._declared, PageRequest(call, first, token), answer, outcome, body or PageFields()
        )
        if was_refused:
            page.before = page.before._replace(follows_as_given=True)
        is_elsewhere = token and token.role is Role.LINK and token.value[0] == links.ELSEWHERE
        if is_elsewhere and page.stated_total != page.before.total:
            raise Problem("paging_incomplete", _OTHER_LIST)
        return page

    async def _send(
        self,
        call: Call,
        request: HttpRequest,
        expected: Collection[int],
        trial_seconds: float | None = None,
    ) -> tuple[Answer, Outcome]:
        """Sends one request. In a script, it waits out the API's refusal of a read.

        One page can take several requests. If all were repeated, a tight rate would never let the
        last through. `trial_seconds` is for a size on trial, for which a 503 may mean too large.
        """
        if not (trial_seconds or (call.deadline and self._declared.is_read)):
            return await self._send_once(call, request, expected)

        async def send() -> tuple[Answer, Outcome]:
            async with asyncio.timeout(trial_seconds):
                return await self._send_once(call, request, expected)

        # An `overloaded` call must first give back its buffers, so the pipeline waits for that.
        not_waited = ("overloaded", "upstream_error") if trial_seconds else ("overloaded",)
        return await with_retries(send, lambda each: each.code not in not_waited, call.deadline)

    def _signs_of_no_page(self, token: PageToken | None) -> Collection[int]:
        if token is None or token.basis is not NextPageEvidence.GUESSED:
            return ()
        # An `offset` that is text and refuses a number takes tokens, and the API gave none.
        takes_tokens = (
            token.role is Role.OFFSET
            and token.progress.pages == 1
            and token.is_counted_by(self._declared.counted_roles)
            and self._declared.parameters[Role.OFFSET].is_text
        )
        return _NO_SUCH_PAGE if takes_tokens else _PAST_THE_END

    def _other_styles(self, token: PageToken) -> Iterator[PageToken]:
        """Tokens for the same page in the other styles, since an API may heed only one."""
        before = token.progress
        for role, value in ((Role.PAGE, 1), (Role.PAGE, 2), (Role.OFFSET, before.items)):
            if before.is_exact and role in self._declared.counted_roles and role is not token.role:
                yield token._replace(role=role, value=value)

    async def _is_first_again(self, page: PageResponse) -> bool:
        if page.is_repeat or (page.start.matches(page.body) and page.start.size == page.body.count):
            return not await self._only_shares_labels(page)
        if page.counted_role is not Role.PAGE or page.sent(Role.PAGE) != 1 or not page.body.count:
            return False
        # An API that numbers its answers has numbered the first too, and so left no doubt.
        if page.body.number(CURRENT[Role.PAGE]) is not None or page.given(Role.PAGE) is not None:
            return False
        if self._declared.parameters[Role.PAGE].first == 0:
            return False
        # Page 1 is the second page, or else the first, changed since it was read.
        fresh = await self._get(page.request.call, page.request.first, None)
        return fresh.body.is_like(page.body)

    async def _only_shares_labels(self, page: PageResponse) -> bool:
        """Whether a page that has the first page's labels, as each day's rows may, is another.

        If the first page differs at each reading, as with signed URLs, the answer is False.
        """
        if not page.body.has_labels:
            return False
        get_first = partial(self._get, page.request.call, page.request.first, None)
        first = (await get_first()).body.list
        return first != page.body.list and first == (await get_first()).body.list

    async def _past_the_end(self, missing: PageResponse) -> FetchedPage:
        """Handles a guessed page that was not found: the end, if the list itself is still there."""
        (call, first, token), before = missing.request, missing.before
        assert token is not None
        start = await self._get(call, first, None)
        size = start.body.count
        was_full = size and not before.items % size and (before.pages > 1 or start.is_full)
        is_counted = token.is_counted_by(self._declared.counted_roles)
        if is_counted and (was_full or start.is_round):
            step = 1 if token.role is Role.PAGE else size
            beyond = await self._get(call, first, token._replace(value=token.value + step))
            if beyond.body.count:  # Only the one page failed, so its failure stands.
                promised = token._replace(basis=NextPageEvidence.COUNTED)
                return await self._fetch_later(call, first, promised)
        data: Json = []
        for key in reversed(start.body.path or ()):
            data = {key: data}
        content = Raw(msgspec.json.encode(data))
        body = PageFields(content, start.body.path or (), EMPTY_LIST)
        page = PageResponse(self._declared, missing.request, missing.answer, missing.outcome, body)
        page.says_more, page.total = False, before.total
        info = await self._locate(page)
        if was_full and missing.http.status != 416 and not info.incomplete:
            info = replace(info, has_more=None, note=_NO_PAGE_AFTER_FULL)
        return FetchedPage(missing.http, content, missing.outcome, info)

    def _find_list(
        self, answer: Answer, is_later: bool = False, name: str = ""
    ) -> PageFields | None:
        declared, noun, content = self._declared, name or self._declared.noun, answer.content
        is_paged = is_later or _links_pages(answer.http.headers)
        if not isinstance(content, Raw):
            # A page of CSV may link to the next, and an empty body may end a list.
            return PageFields() if is_paged and not isinstance(content, bytes) else None
        if declared.setting:
            return configured_page(content, answer.members, noun, declared.setting)
        expected = is_paged or bool(declared.positions)
        found = find_page(
            content, answer.members, noun, expected=expected, sized=bool(declared.sizes)
        )
        return found or (PageFields(content) if is_paged else None)


def _links_pages(headers: Mapping[str, str]) -> bool:
    if "link" in headers and not links.PAGE_RELATIONS.isdisjoint(links.relations(headers["link"])):
        return True
    return not headers.keys().isdisjoint(NEXT_HEADERS)
