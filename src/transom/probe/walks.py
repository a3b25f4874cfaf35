"""Reads one list in large pages and in small ones, and compares what comes."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from transom.model import InnerResult, Json, JsonObject, RequestContext, Tool
from transom.model.digests import canonical
from transom.paging.names import IDS
from transom.probe.arguments import size_argument
from transom.problems import Problem

Reader = Callable[[str, JsonObject, RequestContext], Awaitable[InnerResult]]
"""Calls a tool by the one path that every call takes. Raises its `Problem`."""

_LARGE_PAGE = 100
_LARGE_PAGES = 5
_SMALL_PAGES = 12


class ProbeStopped(Exception):
    """The probe may not or cannot go on. The message says why."""

    def __init__(self, reason: str, *, is_setup: bool = False) -> None:
        super().__init__(reason)
        self.is_setup = is_setup


class CallLimit(RequestContext):
    """The context of every call of a probe. It forbids writes, and counts what is sent."""

    request_id = "probe"
    read_only = True

    def __init__(self, most: int) -> None:
        self.most = most
        self.used = 0
        self.requests = 0
        """Those of the latest call."""
        self._stop: ProbeStopped | None = None

    async def call(self, read: Reader, name: str, arguments: JsonObject) -> InnerResult:
        self.requests = 0
        try:
            self._count()
            return await read(name, arguments, self)
        except Problem as problem:
            if problem.status == 429 or (problem.status == 403 and "retryAfter" in problem.extra):
                self._stop = self._stop or ProbeStopped(f"{name} met a rate limit (429).")
            raise
        finally:
            if self._stop:  # Even if a Python tool caught the problem.
                raise self._stop

    def before_request(self) -> None:
        """A call counts once, and once more for each further request that it makes."""
        self.requests += 1
        if self.requests > 1:
            self._count()

    def _count(self) -> None:
        if self.used == self.most:
            self._stop = ProbeStopped(f"It reached its limit of {self.most} calls (--calls).")
            raise Problem("rate_limited", str(self._stop))
        self.used += 1


@dataclass
class Walk:
    """What following `nextCursor` gave."""

    first: InnerResult
    last: InnerResult
    pages: list[list[Json]] = field(default_factory=list)
    problem: Problem | None = None

    @property
    def items(self) -> list[Json]:
        return [item for page in self.pages for item in page]

    @property
    def identities(self) -> list[bytes]:
        return list(map(_identity, self.items))

    @property
    def is_finished(self) -> bool:
        return "nextCursor" not in self.last.pagination

    @property
    def page_count(self) -> int:
        return sum(map(bool, self.pages))

    @property
    def repeats(self) -> int:
        """Items that came on two pages. Those of a list with twins on one page do not count."""
        if any(len(set(map(_identity, page))) < len(page) for page in self.pages):
            return 0
        objects = [_identity(item) for item in self.items if isinstance(item, dict)]
        return len(objects) - len(set(objects))


class Comparison(NamedTuple):
    outcome: Literal["ok", "wrong", "doubt", "unproven"]
    """`doubt` is wrong if another style does better, and else unproven."""
    detail: str
    items: int = 0
    """The most that were seen."""
    is_clean: bool = False
    """Every page came, to a proven end, though there may have been nothing to compare with."""


class PagingChecker:
    def __init__(self, limit: CallLimit, read: Reader, tool: Tool, arguments: JsonObject) -> None:
        self._limit = limit
        self._read = read
        self._tool = tool
        self._arguments = arguments
        self._size = size_argument(tool)

    async def walk_large(self) -> Walk:
        """Raises the problem of its first call."""
        if self._size is not None:
            try:
                return await self._walk(min(_LARGE_PAGE, self._size.most), _LARGE_PAGES)
            except Problem as problem:
                if problem.status not in (400, 422):
                    raise
        return await self._walk(None, _LARGE_PAGES)

    async def compare(self, large: Walk) -> Comparison:
        count = len(large.items)
        if large.first.items is None:
            return Comparison("ok", "It answers, with no list.")
        size = self._size and max(self._size.least, min(-(-count // 3), len(large.pages[0]) // 2))
        if not size or size >= len(large.pages[0]):
            return _fault_in(large) or _alone(large)
        try:
            small = await self._walk(size, _SMALL_PAGES)
        except Problem as problem:
            return Comparison("unproven", f"A page of {size} gets {problem.code}.", count)
        found = _compared(large, small, size)
        if found.outcome == "wrong" and (await self.walk_large()).identities != large.identities:
            return Comparison("unproven", "The list changes while it is read.", count)
        return found

    async def _walk(self, size: int | None, most_pages: int) -> Walk:
        arguments = self._arguments | {"selectFields": ["*"]}
        if self._size and size:
            arguments = self._size.put(arguments, size)
        result = await self._limit.call(self._read, self._tool.name, arguments)
        walk = Walk(result, result, [_items_in(result)])
        while result.items is not None and not walk.is_finished and len(walk.pages) < most_pages:
            following = arguments | {"pageCursor": result.pagination["nextCursor"]}
            try:
                result = walk.last = await self._limit.call(self._read, self._tool.name, following)
            except Problem as problem:
                walk.problem = problem
                break
            walk.pages.append(_items_in(result))
        return walk


def _compared(large: Walk, small: Walk, size: int) -> Comparison:
    in_large, in_small = large.identities, small.identities
    most = max(len(set(in_large)), len(set(in_small)))
    # Of a walk that was not taken to its end, only the start can be compared.
    shared = min((len(w.items) for w in (large, small) if not w.is_finished), default=None)
    agree = Counter(in_large[:shared]) == Counter(in_small[:shared])
    missed = len(set(in_large[:shared]) ^ set(in_small[:shared]))
    is_as_long = len(in_large[:shared]) == len(in_small[:shared])
    moved = max(missed, large.repeats, small.repeats)
    adds_up = all(len(w.items) == w.first.pagination.get("total") for w in (large, small))
    if is_as_long and moved and (adds_up or moved <= most // 10):
        # As when an API sorts by a time that several items share.
        return Comparison("doubt", "Items move between pages: its order is not stable.", most)
    fault = _fault_in(small, agree) or _fault_in(large, agree)
    if fault and not (fault.outcome == "doubt" and small.page_count > 1 and not agree):
        return fault._replace(items=most)
    if not agree:
        detail = f"Pages of {size} gave {len(in_small)} items, and larger ones {len(in_large)}"
        return Comparison("wrong", f"{detail}: {missed} came only one way.", most)
    if small.page_count < 2:
        # A round number of items, with no sign of the end, may be the API's cap.
        is_clean = bool(most % 10) or large.last.pagination.get("hasMore") is False
        return Comparison("unproven", "The API ignores the page size.", most, is_clean)
    if len(small.pages[0]) > size:  # The two walks were the same, so their agreeing proves nothing.
        return _alone(large)
    extent = f"All {len(in_large)}" if shared is None else f"The first {shared}"
    detail = f"{extent} items came once, in pages of {size} and in larger ones."
    return Comparison("ok", detail, most, is_clean=True)


def _fault_in(walk: Walk, is_confirmed: bool = False) -> Comparison | None:
    """`is_confirmed` tells that another page size gave the same items."""
    count, pagination = len(walk.items), walk.last.pagination
    total = walk.first.pagination.get("total")
    if walk.problem:
        outcome: Literal["wrong", "doubt"] = "doubt" if walk.problem.status >= 500 else "wrong"
        detail = f"Page {len(walk.pages) + 1} gets {walk.problem.code} ({walk.problem.status})."
    elif walk.repeats:
        outcome, detail = "wrong", f"{walk.repeats} items came twice."
    elif walk.is_finished and total not in (None, count):
        outcome = "doubt" if is_confirmed or count > total else "wrong"
        detail = f"The total is {total}, and {count} items came."
    elif walk.is_finished and pagination.get("hasMore"):
        outcome, detail = "wrong", f"After {count} items the API has more, and there is no cursor."
    elif walk.is_finished and (walk.last.incomplete or "note" in pagination) and not is_confirmed:
        outcome, detail = "doubt", "Nothing shows a next page, or the end."
    else:
        return None
    return Comparison(outcome, detail, len(set(walk.identities)))


def _alone(walk: Walk) -> Comparison:
    """For a list that cannot be read in smaller pages."""
    count, is_clean = len(walk.items), walk.last.pagination.get("hasMore") is not None
    if walk.page_count < 2:
        few = "Too few items to page." if count < 2 else "One page, and no page size to vary."
        return Comparison("unproven", few, count, is_clean)
    if walk.is_finished and "total" in walk.first.pagination:
        return Comparison("ok", f"All {count} items came once, as the total says.", count, True)
    return Comparison("unproven", "It pages, with no size or total to compare.", count, is_clean)


def _items_in(result: InnerResult) -> list[Json]:
    found = result.data if result.items is not None else []
    for key in result.items or ():
        found = found.get(key, []) if isinstance(found, dict) else []
    return found if isinstance(found, list) else []


def _identity(item: Json) -> bytes:
    ids = (item[name] for name in IDS if name in item) if isinstance(item, dict) else iter(())
    return canonical(next(ids, item))
