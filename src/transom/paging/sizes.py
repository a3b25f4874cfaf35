"""Finds the largest page that an API honours, by asking for the first page of a list."""

from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Protocol

from transom.model.result import PageSize
from transom.paging import names
from transom.paging.detector import detect
from transom.paging.parameters import DeclaredPaging, PagingParameter, whole_number
from transom.paging.response import PageResponse
from transom.problems import Problem

LARGE_PAGE = 1000
"""What is asked for where the document gives no maximum."""

_USUAL_SIZES = (LARGE_PAGE, 500, 200, 100, 50)
_SMALLEST_CAP = 20
# A few large pages that time out must leave a script the time to read small ones.
_SHARE_OF_TIME = 1 / 6
_OF_THE_API = ("upstream_", "not_found", "forbidden", "conflict", "cursor_stale")


def is_of_the_api(problem: Problem) -> bool:
    """Whether the API itself failed on the page. A rate limit, for one, says nothing of it."""
    return problem.code.startswith(_OF_THE_API)


def may_be_too_large(problem: Problem) -> bool:
    """True for the API's 413 or 5xx, after which a smaller page is worth trying."""
    return is_of_the_api(problem) and problem.status in (413, *range(500, 600))


class GetFirstPage(Protocol):
    async def __call__(self, size: int | None, seconds: float | None = None) -> PageResponse:
        """Fetches the first page in `size`. Raises `TimeoutError` after `seconds`."""


class SizeSearch:
    """One search for the largest page size. `get` and `has_items_after` send its requests."""

    def __init__(
        self,
        declared: DeclaredPaging,
        parameter: PagingParameter,
        get: GetFirstPage,
        has_items_after: Callable[[PageResponse], Awaitable[bool]],
        script_seconds: float,
    ) -> None:
        self._parameter = parameter
        self._get = get
        self._has_items_after = has_items_after
        self._seconds = script_seconds * _SHARE_OF_TIME
        self._default = parameter.default
        self._largest = parameter.maximum
        self._is_ambiguous = (
            len(declared.sizes) > 1 or names.normalize(parameter.name) in names.MAYBE_SIZE
        )
        self._sizes: list[int] = []
        """The sizes that are left to try, the largest first."""

    async def first_page(self, up_to: int) -> tuple[PageResponse, PageSize]:
        """The first page in the largest size that works, up to `up_to`, and that size.

        Unless the document gives a clear maximum, the API's default size is fetched first, to
        compare.
        """
        maximum = self._parameter.maximum
        top = min(maximum or LARGE_PAGE, up_to)
        choices = {*filter(None, map(whole_number, self._parameter.stated[1:]))}
        self._sizes = sorted((n for n in choices or {top, *_USUAL_SIZES} if n <= top), reverse=True)
        is_plain = top == maximum and top > (self._default or 0) and not self._is_ambiguous
        if is_plain and (found := await self._try_next()):
            return found
        began = monotonic()
        usual = await self._get(None)
        # An API that is slow in any size must not seem to time out.
        self._seconds = max(self._seconds, 3 * (monotonic() - began))
        self._default = count = usual.body.count
        if not _may_go_on(usual):
            return usual, PageSize(None, self._largest)
        while self._sizes and self._sizes[0] > count:
            if found := await self._try_next():
                if found[0].body.count > count:
                    return found
                break
        return usual, PageSize(None, count or self._largest)

    async def _try_next(self) -> tuple[PageResponse, PageSize] | None:
        size = self._sizes.pop(0)
        try:
            page = await self._get(size, self._seconds)
            if found := await self._honoured(page, size):
                return found
            self._sizes.clear()
        except (Problem, TimeoutError) as failure:
            if isinstance(failure, TimeoutError) or may_be_too_large(failure):
                # Such a failure may be slow to come, so the next step down is longer.
                self._sizes = [smaller for smaller in self._sizes if smaller <= size // 4]
            elif not is_of_the_api(failure) or "retryAfter" in failure.extra:
                raise
        self._largest = self._sizes[0] if self._sizes else self._largest
        return None

    async def _honoured(
        self, page: PageResponse, size: int
    ) -> tuple[PageResponse, PageSize] | None:
        """Checks `page`, asked for in `size`, and returns the page and the size to use.

        A capped page is fetched again at the cap, since the API may still count pages, or tell its
        end, by the size that was asked. `None` if the size may bound the whole list.
        """
        count, info = page.body.count, detect(page)
        is_whole = count == page.total and not info.next
        if count == size and self._is_ambiguous and not (info.next or is_whole):
            return None
        if count < size and not is_whole and self._may_be_cap(count, _shows_more(page)):
            capped = await self._get(count)
            if capped.body.count == count:
                if _shows_more(capped) or await self._has_items_after(capped):
                    return capped, PageSize(count, count, is_chosen=True)
                if _shows_more(page):
                    return None
        return page, PageSize(size, self._largest, is_chosen=True)

    def _may_be_cap(self, count: int, shows_more: bool) -> bool:
        is_round = names.looks_capped(count) or count.bit_count() == 1
        return count >= (self._default or _SMALLEST_CAP) and (shows_more or is_round)


def _shows_more(page: PageResponse) -> bool:
    info = detect(page)
    return bool(info.has_more) and not info.facts.is_guess


def _may_go_on(page: PageResponse) -> bool:
    return _shows_more(page) or (page.may_be_full and bool(detect(page).next))
