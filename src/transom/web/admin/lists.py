"""Filtering and paging in memory, for the records that are encrypted in the store."""

from dataclasses import dataclass
from typing import TypeVar

from transom.naming import printable
from transom.usage.reports import Page

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class CountedPage(Page[T]):
    first: int
    """The number of the page's first row in the whole list, from 1."""
    total: int


def matches(wanted: str, value: str) -> bool:
    """Whether `value`, as a page shows it, has `wanted` as a part, in any case."""
    return not wanted or wanted.casefold() in printable(value).casefold()


def page_of(rows: list[T], limit: int, after: str) -> CountedPage[T]:
    """A page of `rows`. If the list has shrunk and no longer reaches `after`, it is the last."""
    asked = int(after) if after.isdecimal() else 0
    start = min(asked, max(len(rows) - 1, 0) // limit * limit)
    end = start + limit
    return CountedPage(rows[start:end], str(end) if end < len(rows) else "", start + 1, len(rows))
