"""Reads a whole list from the vendor's API, for sign-in, which has no document to page by."""

from collections.abc import Iterator
from itertools import chain
from urllib.parse import quote

from msgspec import Raw

from transom.auth.credentials import json_of
from transom.auth.errors import AuthUnavailable
from transom.config import PaginationSettings
from transom.model import Json, at_pointer
from transom.model.raw_json import members_of
from transom.model.values import encode_json
from transom.paging import links, names
from transom.paging.fields import PageFields
from transom.paging.finding import configured_page
from transom.paging.parameters import whole_number
from transom.upstream import HttpResponse

# The parameter that takes a next page's token, by the normalized name of its field or header.
_PARAMETERS = {
    "nextpage": "page",
    "xnextpage": "page",
    "nextpagetoken": "pageToken",
    "nexttoken": "nextToken",
    "nextmarker": "marker",
    "nextoffset": "offset",
    "nextstart": "start",
    "endcursor": "after",
    "pagetoken": "pageToken",
    "continuationtoken": "continuationToken",
    **{name: name for name in ("after", "bookmark", "continuation", "continue", "marker")},
}
_NO_TOKEN: tuple[Json, ...] = (None, "", False, -1, [], {})


class ListPage:
    """One page of a list: its items, and what it shows of a next page."""

    def __init__(self, answer: HttpResponse, pointer: str | None, what: str) -> None:
        """`pointer` leads to the items. `what` names the list in `AuthUnavailable`."""
        self._headers, self._what = answer.headers, what
        data = json_of(answer.body) if 200 <= answer.status < 300 else None
        items = _items_in(data, pointer)
        if items is None:
            raise AuthUnavailable(f"{what} answered {answer.status}, with no list")
        self.items = items
        self._body = PageFields()
        if isinstance(data, dict):
            raw = Raw(encode_json(data))
            self._body = configured_page(
                raw, members_of(raw), "", PaginationSettings(items=pointer)
            )

    def next_url(self, url: str, first: str, base: str, seen: int) -> str | None:
        """The URL of the page after this one, which came from `url`, or `None` at the end.

        `first` is the first page's URL, `base` the API's, and `seen` the count of items so far.
        The result always has the origin of `first`. If the API does not say how to ask, it is a
        guess, so its page must be checked for new items.
        """
        says_more, total = self._body.says_more(), self._total()
        announced = [*self._announced(url)]
        if says_more is False or (seen == total and self._has_total_header):
            return None
        for name, value in announced:
            if isinstance(value, str) and (name == "link" or links.is_url(value)):
                return self._followed(value, url, first, base)
            if type(value) in (str, int) and value not in _NO_TOKEN:
                return _with(url, _PARAMETERS.get(name, "cursor"), value)
        is_short = bool(says_more) or (total is not None and seen < total) or self._has_pages(url)
        if is_short or any(value not in _NO_TOKEN for _, value in announced):
            return self._counted_on(url, seen)
        shows_end = announced or total is not None
        return self._counted_on(url, seen) if self._is_full(url) and not shows_end else None

    def _announced(self, url: str) -> Iterator[tuple[str, Json]]:
        """Each header and field that names a next page, with its value. A blank is the end."""
        relations = links.relations(self._headers.get("link", ""))
        if not links.PAGE_RELATIONS.isdisjoint(relations):
            yield "link", relations.get("next") or None
        for name in names.NEXT_HEADERS:
            if name in self._headers:
                yield names.normalize(name), self._headers[name]
        fields = self._body.fields
        # A field such as `cursor` may only echo the request, or come with an empty last page too.
        sent = [
            value for entries in links.query_of(url).values() for value in links.values(entries)
        ]
        doubtful = [
            name
            for name in names.MAYBE_NEXT
            if name in fields and self.items and str(self._body.values([name])[0]) not in sent
        ]
        for name in chain(names.NEXT, filter(names.is_unlisted_next, fields), doubtful):
            for value in self._body.values([name]):
                if isinstance(value, dict):
                    inner = [value[key] for key in names.INSIDE_NEXT if key in value]
                    value = next(filter(None, inner), None) if inner else value
                yield name, value

    def _followed(self, link: str, url: str, first: str, base: str) -> str:
        token = links.token_for(
            link,
            current=url,
            first=first,
            base=base,
            within=first.partition("?")[0],
            kept=(),
            paging=(),
            may_leave=False,
        )
        if token is None:
            raise AuthUnavailable(f"{self._what} has a next page that is no part of it")
        return links.joined(*links.target(token, first))

    def _counted_on(self, url: str, seen: int) -> str:
        if not self.items:
            raise AuthUnavailable(f"{self._what} has an empty page, and shows that there is more")
        if "offset" in links.query_of(url) or "offset" in self._body.fields:
            return _with(url, "offset", seen)
        return _with(url, "page", _page_of(url) + 1)

    @property
    def _has_total_header(self) -> bool:
        """A body's `total` may count only its own page, while a header's counts the list."""
        return not self._headers.keys().isdisjoint(names.TOTAL_HEADERS)

    def _total(self) -> int | None:
        stated = (self._headers[name] for name in names.TOTAL_HEADERS if name in self._headers)
        return whole_number(next(stated)) if self._has_total_header else self._body.total()

    def _has_pages(self, url: str) -> bool:
        return _page_of(url) < (self._body.number((*names.PAGE_COUNT, *names.LAST_PAGE)) or 0)

    def _is_full(self, url: str) -> bool:
        asked = (
            links.values(entries)[-1]
            for name, entries in links.query_of(url).items()
            if names.normalize(name) in names.SIZE
        )
        sizes = map(whole_number, (*self._body.values(names.SIZE), *asked))
        return len(self.items) == next(filter(None, sizes), None)


def _items_in(data: Json, pointer: str | None) -> list[Json] | None:
    try:
        data = at_pointer(data, pointer or "")
    except LookupError:
        return None
    found = [data]
    if isinstance(data, dict):
        found = [data[key] for key in data if names.normalize(key) not in names.NOT_LISTS]
    lists = [each for each in found if isinstance(each, list)]
    return lists[0] if len(lists) == 1 else None


def _page_of(url: str) -> int:
    number = whole_number(links.values(links.query_of(url).get("page", ["page=1"]))[-1])
    return 1 if number is None else number


def _with(url: str, parameter: str, value: Json) -> str:
    return links.changed(url, f"{parameter}={quote(str(value), safe='')}")
