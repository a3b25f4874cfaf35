"""Reads a list again in smaller pages, and checks that the same items come back."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Literal, NamedTuple

from transom.probe.inputs import may_page, page_argument, size_argument
from transom.probe.variants import Variant
from transom.probe.walks import Walk, Walker
from transom.problems import Problem

_IGNORED_SIZE = "The API ignores the page size."
_UNSTABLE = (
    "Its order is not stable, so pages repeat some items and miss others. No setting mends this: "
    "sort on a unique field, or have the API break ties with one."
)


class Comparison(NamedTuple):
    """What reading one list in two page sizes showed about its paging."""

    outcome: Literal["ok", "wrong", "unstable", "doubt", "unproven"]
    """`doubt` becomes `wrong` if `pagination` is set or another style wins, or else `unproven`."""
    detail: str
    items: int = 0
    """The largest number of items that either walk gave."""
    is_clean: bool = False
    """True if every page was read, to a proven end, even with no second walk to compare."""


async def compare(walker: Walker, large: Walk, variant: Variant | None = None) -> Comparison:
    """Compares `large`, a walk in large pages, with a new walk of the list in smaller pages.

    `variant` is the filter or sort that `walker` sends, if any.
    """
    if large.first.items is None:
        if note := large.first.outcome == "unclear" and large.first.meta.get("note"):
            return Comparison("unproven", f"The server notes: {note}")
        return Comparison("ok", "It answers, with no list.")
    found = await _in_two_sizes(walker, large, variant)
    page = page_argument(walker.tool)
    if found.detail == _IGNORED_SIZE and page and not page.is_in(walker.arguments):
        # Some APIs page only when the request gives a page number.
        first = page.keywords.get("default", 1)
        named = replace(walker, arguments=page.put(walker.arguments, first))
        other = await _in_two_sizes(named, large, variant)
        if other.outcome in ("doubt", "unstable"):
            return other._replace(detail=f"With {Variant(page, first)}: {other.detail}")
        # Without a page number the whole list came, so a wrong guess at that number is no fault.
        return other if other.outcome == "ok" else found
    return found


async def _in_two_sizes(walker: Walker, large: Walk, variant: Variant | None) -> Comparison:
    count, argument = len(large.items), size_argument(walker.tool)
    size = argument and max(argument.least, min(-(-count // 3), len(large.pages[0]) // 2))
    if not size or size >= len(large.pages[0]):
        return _lost_filter(variant, large) or _fault_in(large) or _judge_one_walk(walker, large)
    try:
        small = await walker.in_pages_of(size)
    except Problem as problem:
        return _fault_in(large) or Comparison(
            "unproven", f"A page of {size} gets {problem.code}.", count
        )
    if lost := _lost_filter(variant, small) or _lost_filter(variant, large):
        return lost
    found = _compared(walker, large, small, size, is_sorted=bool(variant and variant.is_sort))
    if found.outcome in ("wrong", "unstable") and await _has_changed(walker, large, small):
        return Comparison("unproven", "The list changes while it is read.", count)
    return found


def _compared(walker: Walker, large: Walk, small: Walk, size: int, is_sorted: bool) -> Comparison:
    in_large, in_small = large.identities, small.identities
    most = max(len(set(in_large)), len(set(in_small)))
    # If a walk stopped before the end of the list, only the first items can be compared.
    shared = min((len(w.items) for w in (large, small) if not w.is_finished), default=None)
    agree = Counter(in_large[:shared]) == Counter(in_small[:shared])
    missed = len(set(in_large[:shared]) ^ set(in_small[:shared]))
    is_as_long = len(in_large[:shared]) == len(in_small[:shared])
    # A wrong paging style changes the length of a list that is read whole. In a list that is read
    # in part, it only shifts the items, which shows by the second page.
    two_pages = sum(map(len, large.pages[:2]))
    starts_alike = large.page_count > 2 and in_large[:two_pages] == in_small[:two_pages]
    is_shuffled = is_as_long and (shared is None or starts_alike or missed <= most // 10)
    # A sort is tried only on a list that pages well without it, so the order is to blame.
    if missed and (is_shuffled or (is_sorted and not (small.problem or large.problem))):
        detail = f"{missed} of {most} items came only in pages of {size}, or only in larger ones."
        return Comparison("unstable", f"{detail} {_UNSTABLE}", most)
    fault = _fault_in(small, agree) or _fault_in(large, agree)
    if fault and not (fault.outcome == "doubt" and small.page_count > 1 and not agree):
        return fault._replace(items=most)
    if not agree:
        detail = f"Pages of {size} gave {len(in_small)} items, and larger ones {len(in_large)}"
        note = f" {fault.detail}" if fault else ""
        return Comparison("wrong", f"{detail}: {missed} came only one way.{note}", most)
    if small.page_count < 2:
        # A round number of items, with no sign of the end, may be the API's cap.
        is_clean = bool(most % 10) or large.last.pagination.get("hasMore") is False
        return Comparison("unproven", _IGNORED_SIZE, most, is_clean)
    # The API ignored the size, so the two walks agreeing proves nothing.
    if len(small.pages[0]) > size:
        return _judge_one_walk(walker, large)
    extent = f"All {len(in_large)}" if shared is None else f"The first {shared}"
    detail = f"{extent} items came once, in pages of {size} and in larger ones."
    return Comparison("ok", detail, most, is_clean=True)


async def _has_changed(walker: Walker, large: Walk, small: Walk) -> bool:
    """Returns True if a third walk shows that items were added or deleted in the meantime.

    Such a change would otherwise look like a fault of paging.
    """
    with suppress(Problem):
        again = await walker.in_large_pages()
        sizes = {(len(w.items), w.first.pagination.get("total")) for w in (large, again)}
        is_new = not set(again.identities) <= {*large.identities, *small.identities}
        # An unstable order may also bring new items, but the walk then repeats other items.
        return len(sizes) > 1 or (is_new and len(set(again.identities)) == len(again.items))
    return False


def _lost_filter(variant: Variant | None, walk: Walk) -> Comparison | None:
    if variant is None or not walk.pages[0] or not all(map(variant.admits, walk.pages[0])):
        return None
    kept = {
        key for key, item in zip(walk.identities, walk.items, strict=True) if variant.admits(item)
    }
    if strays := sum(not variant.admits(item) for item in walk.items):
        detail = f"The filter is lost after page 1: {strays} later items do not match it."
        return Comparison("wrong", detail, len(kept))
    return None


def _fault_in(walk: Walk, is_confirmed: bool = False) -> Comparison | None:
    """Returns the fault or doubt that one walk shows by itself, or `None`.

    `is_confirmed` means that another page size gave the same items.
    """
    pagination = walk.last.pagination
    if walk.problem:
        outcome: Literal["wrong", "doubt"] = "doubt" if walk.problem.status >= 500 else "wrong"
        detail = f"Page {len(walk.pages) + 1} gets {walk.problem.code} ({walk.problem.status})."
    elif walk.is_finished and pagination.get("hasMore"):
        outcome = "wrong"
        detail = f"After {len(walk.items)} items the API has more, and there is no cursor."
        detail += f" The server notes: {walk.doubt}" if walk.doubt else ""
    elif walk.doubt:
        outcome, detail = "doubt", f"The server notes: {walk.doubt}"
    elif walk.is_finished and "note" in pagination and not is_confirmed:
        if pagination.get("hasMore") is False:
            return None
        outcome, detail = "doubt", "Nothing shows a next page, or the end."
    else:
        return None
    return Comparison(outcome, detail, len(set(walk.identities)))


def _judge_one_walk(walker: Walker, walk: Walk) -> Comparison:
    """Judges a list from one walk, which showed no fault, when smaller pages cannot be read."""
    count, is_clean = len(walk.items), walk.last.pagination.get("hasMore") is not None
    if walk.page_count < 2:
        # A round number of items may be the API's cap.
        if not may_page(walker.tool) and (count % 10 or not count):
            return Comparison("ok", "It answers with a list, and takes no page.", count)
        few = "Too few items to page." if count < 2 else "One page, and no page size to vary."
        return Comparison("unproven", few, count, is_clean)
    if walk.is_finished and "total" in walk.first.pagination:
        return Comparison("ok", f"All {count} items came once, as the total says.", count, True)
    return Comparison("unproven", "It pages, with no size or total to compare.", count, is_clean)
