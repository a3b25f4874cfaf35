"""Fetches the page that a token names, and asks again where one answer leaves a doubt."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from typing import NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from transom.model import Call, Json, PageInfo, Tool
from transom.model.operation import Operation
from transom.model.raw_json import items_of, json_list
from transom.paging import links
from transom.paging.detector import detect
from transom.paging.fields import EMPTY_LIST, PageFields, configured_page, find_page
from transom.paging.names import CURRENT, HEADERS, NEXT_HEADERS, Role
from transom.paging.parameters import DeclaredPaging, RequestBuilder
from transom.paging.response import PageRequest, PageResponse
from transom.paging.tokens import NextPageEvidence, PageToken
from transom.problems import Problem
from transom.upstream import HttpRequest, HttpResponse

Send = Callable[[Call, HttpRequest, Collection[int]], Awaitable[tuple[HttpResponse, object]]]
"""Gives the answer and its content. Raises the problem of a failure whose status is not listed."""

_PAST_THE_END = (404, 416)
_REFUSED = (400, 422)
_WRONG_METHOD = (404, 405)
_NO_PAGE_AFTER_FULL = (
    "The page before was full, and the API has no page after it, so the list has most likely ended."
)


class FetchedPage(NamedTuple):
    http: HttpResponse
    content: object
    page: PageInfo | None = None
    """Its place in a list, if it has one."""


class Pager:
    def __init__(self, operation: Operation, tool: Tool, plan: RequestBuilder, send: Send) -> None:
        self._plan = plan
        self._declared = DeclaredPaging(operation, tool, plan)
        self._send = send
        self.may_page = self._declared.has_signs

    async def fetch(self, call: Call) -> FetchedPage:
        first = self._plan.request(call, call.arguments)
        if call.page_token:
            return await self._fetch_later(call, first, PageToken.decode(call.page_token))
        http, content = await self._send(call, first, ())
        if (body := self._find_list(http, content)) is None:
            return FetchedPage(http, content)
        declared = self._declared
        if not (body.fields or declared.has_signs) and HEADERS.isdisjoint(http.headers):
            is_end = body.list == EMPTY_LIST or declared.promises_next
            return FetchedPage(http, content, PageInfo(body.path, None, False if is_end else None))
        page = PageResponse(declared, PageRequest(call, first.url), http, body)
        info = await self._place(page, first)
        # A read that takes an offset may page through a map, which needs the note too.
        is_page = (
            body.list or info.has_more is not None or (declared.is_read and declared.positions)
        )
        return FetchedPage(http, content, info if is_page else None)

    async def _fetch_later(self, call: Call, first: HttpRequest, token: PageToken) -> FetchedPage:
        page, content = await self._get_later(call, first, token)
        if page.http.status >= 400:
            return await self._past_the_end(page, first)
        body = page.body
        if page.is_repeat:
            return FetchedPage(page.http, body.with_list(EMPTY_LIST), detect(page))
        if body.list and body.overlaps(page.before.checksum):  # Its offsets count from 1.
            content = body.with_list(json_list(items_of(body.list)[1:]))
            page.before = page.before._replace(items=page.before.items - 1)
        return FetchedPage(page.http, content, await self._place(page, first))

    async def _place(self, page: PageResponse, first: HttpRequest) -> PageInfo:
        """Where the only sign of the end is one that often misleads, looks at the page after."""
        info = detect(page)
        if info.has_more is not False or not (page.body.count and self._declared.is_read):
            return info
        # A total may be capped, stale, or count this page alone. A next of 0 may be an id.
        if by_total := page.seen == page.total:
            page.total = None
        elif page.total is None and page.says_more is None and page.body.may_end_at_zero():
            page.says_more = True
        else:
            return info
        if not (doubted := detect(page)).next:
            return info
        token = PageToken.decode(doubted.next)
        if token.basis is not NextPageEvidence.ANNOUNCED and not (by_total and page.looks_full):
            return info
        try:
            after, _ = await self._get_later(page.request.call, first, token)
        except Problem as problem:
            return info if problem.status in (*_PAST_THE_END, *_REFUSED) else doubted
        if by_total:
            return doubted if after.http.status < 400 and after.body.adds_to(page.body) else info
        return doubted if after.body.first_id == 0 and not detect(after).next else info

    async def _get_later(
        self, call: Call, first: HttpRequest, token: PageToken
    ) -> tuple[PageResponse, object]:
        page, content = await self._get(call, first, token)
        for other in self._alternatives(token):
            if page.http.status >= 400 or not await self._is_first_again(page, first):
                break
            page, content = await self._get(call, first, other)
        return page, content

    async def _get(
        self, call: Call, first: HttpRequest, token: PageToken | None
    ) -> tuple[PageResponse, object]:
        *likelier, last = self._requests(call, first, token) if token else [first]
        may_not_exist = self._signs_of_no_page(token) if token else ()
        for request in likelier:
            http, content = await self._send(call, request, _WRONG_METHOD)
            if http.status not in _WRONG_METHOD:
                break
        else:
            http, content = await self._send(call, last, may_not_exist)
        body = (
            self._find_list(http, content, True, token.progress.list_name if token else "")
            or PageFields()
        )
        return PageResponse(
            self._declared, PageRequest(call, first.url, token), http, body
        ), content

    def _signs_of_no_page(self, token: PageToken) -> Collection[int]:
        if token.basis is not NextPageEvidence.GUESSED:
            return ()
        # An `offset` that is text and refuses a number takes tokens, and the API gave none.
        takes_tokens = (
            token.role is Role.OFFSET
            and token.progress.pages == 1
            and token.is_counted_by(self._declared.counted_roles)
            and self._declared.parameters[Role.OFFSET].is_text
        )
        return _PAST_THE_END + _REFUSED if takes_tokens else _PAST_THE_END

    def _requests(self, call: Call, first: HttpRequest, token: PageToken) -> list[HttpRequest]:
        """The ways to ask for the page, the likeliest first."""
        if token.role is Role.LINK:
            url = links.follow(token.value, first.url, self._declared.kept(call))
            return _link_requests(first, url)
        if (parameter := self._declared.parameters.get(token.role)) is None:
            raise Problem("cursor_stale", "Paging has changed. Start again with no pageCursor.")
        name, value = parameter.name, token.value
        if token.role is Role.RANGE:
            return [replace(first, headers={**first.headers, "range": value})]
        if parameter.location == "query":
            return [replace(first, url=links.changed(first.url, self._plan.query(name, value)))]
        return [self._plan.request(call, parameter.put(call.arguments, value))]

    def _alternatives(self, token: PageToken) -> Iterator[PageToken]:
        """What else may give the second page, should `token` give the first again."""
        before, roles = token.progress, self._declared.counted_roles
        if not token.is_counted_by(roles) or before.pages != 1:
            return
        if token.value == 1:
            yield token._replace(value=2)
        if before.is_exact:  # The API may declare two styles, and heed only one.
            others = ((Role.PAGE, 1), (Role.PAGE, 2), (Role.OFFSET, before.items))
            for role, value in others:
                if role in roles and role is not token.role:
                    yield token._replace(role=role, value=value)

    async def _is_first_again(self, page: PageResponse, first: HttpRequest) -> bool:
        if page.is_repeat:
            return True
        if page.counted_role is not Role.PAGE or page.sent(Role.PAGE) != 1 or not page.body.count:
            return False
        # An API that numbers its answers has numbered the first too, and so left no doubt.
        is_numbered = page.body.number(CURRENT[Role.PAGE]) is not None
        if is_numbered or self._declared.parameters[Role.PAGE].first is not None:
            return False
        # Page 1 is the second page, or else the first, changed since it was read.
        fresh, _ = await self._get(page.request.call, first, None)
        return fresh.body.is_like(page.body)

    async def _past_the_end(self, missing: PageResponse, first: HttpRequest) -> FetchedPage:
        """A guessed page was not found. That is the end, if the list itself is still there."""
        call, token, before = missing.request.call, missing.token, missing.before
        assert token is not None
        start, _ = await self._get(call, first, None)
        size = start.body.count
        was_full = size and not before.items % size and (before.pages > 1 or start.is_full)
        if was_full and token.is_counted_by(self._declared.counted_roles):
            step = 1 if token.role is Role.PAGE else size
            beyond, _ = await self._get(call, first, token._replace(value=token.value + step))
            if beyond.body.count:  # Only the one page failed, so its failure stands.
                return await self._fetch_later(
                    call, first, token._replace(basis=NextPageEvidence.COUNTED)
                )
        path = start.body.path or ()
        data: Json = []
        for key in reversed(path):
            data = {key: data}
        is_proven = not was_full or missing.http.status == 416
        note = None if is_proven else _NO_PAGE_AFTER_FULL
        info = PageInfo(path, None, False if is_proven else None, start.total, note)
        return FetchedPage(missing.http, Raw(msgspec.json.encode(data)), info)

    def _find_list(
        self, http: HttpResponse, content: object, is_later: bool = False, name: str = ""
    ) -> PageFields | None:
        declared, noun = self._declared, name or self._declared.noun
        is_paged = is_later or _links_pages(http.headers)
        if not isinstance(content, Raw):
            # A page of CSV may link to the next, and an empty body may end a list.
            return PageFields() if is_paged and not isinstance(content, bytes) else None
        if declared.setting:
            return configured_page(content, noun, declared.setting)
        expected = is_paged or bool(declared.positions)
        found = find_page(content, noun, expected=expected, sized=bool(declared.sizes))
        return found or (PageFields(content) if is_paged else None)


def _link_requests(first: HttpRequest, url: str) -> list[HttpRequest]:
    """A search by POST may link to itself, with the same body, or to a URL that takes GET."""
    same = replace(first, url=url)
    if first.method == "GET":
        return [same]
    headers = {name: value for name, value in first.headers.items() if name != "content-type"}
    get = replace(same, method="GET", headers=headers, body=None)
    is_same_path = url.partition("?")[0] == first.url.partition("?")[0]
    return [same, get] if is_same_path else [get, same]


def _links_pages(headers: Mapping[str, str]) -> bool:
    if "link" in headers and not links.PAGE_RELATIONS.isdisjoint(links.relations(headers["link"])):
        return True
    return not headers.keys().isdisjoint(NEXT_HEADERS)
