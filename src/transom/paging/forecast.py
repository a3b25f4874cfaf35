"""Refuses a list that cannot fit its reader's limits, as soon as its total shows that.

A list that would have fitted must not be refused, so each estimate is the least that is likely.
"""

from collections.abc import Callable
from math import ceil, inf
from typing import NamedTuple

from msgspec import Raw

from transom.model import EncodedResult, Job, Json, JsonObject, json_size
from transom.model.raw_json import batches_of, value_of
from transom.paging.ahead import PageCall, ReadAhead
from transom.paging.fields import EMPTY_LIST
from transom.paging.names import looks_capped
from transom.problems import script_limit

_RECORDED = "A job records every page, so pass selectFields or a filter."


class ListTooLong(Exception):
    """A list cannot fit its reader's limits. Like any other limit, this ends a script."""

    def __init__(self, name: str, total: int, limit: str, why: str) -> None:
        self.problem = script_limit(limit, f"{name} has {total:,} items, which {why}")


class ByteLimit(NamedTuple):
    """A limit on the bytes of a whole list. `way_round` advises how to stay within it."""

    name: str
    most: int
    size_of: Callable[[Json], int]
    """Gives the least number of bytes that one item counts for."""
    way_round: str


class ListLimits:
    """The limits on a list that a Python tool reads: only a job's. A script has more."""

    def __init__(self, job: Job | None) -> None:
        self.bytes = (
            [ByteLimit("stored_bytes", job.most_bytes, json_size, _RECORDED)] if job else []
        )

    @property
    def calls_left(self) -> float:
        return inf

    def check_calls(self, name: str, total: int, calls: int, rate: JsonObject) -> None:
        """Raises `ListTooLong` if tool `name` cannot make the `calls` left to read `total` items.

        `rate` is the latest page's `rateLimit`. Only the subclass for scripts checks anything.
        """


class Forecast:
    """Judges one reading of a list, once its pages show how many items each will hold."""

    def __init__(self, name: str, limits: ListLimits) -> None:
        self._name = name
        self._limits = limits
        self._items: list[Json] = []
        self._total = self._last_count = 0
        self.sample: PageCall | None = None
        """A call for the last page, made if a list of items like the first would not fit."""

    def see(
        self,
        page: EncodedResult,
        items: Raw,
        count: int,
        read: int,
        asked: int | None,
        ahead: ReadAhead,
    ) -> None:
        """Raises `ListTooLong` if a full page shows that the list cannot fit.

        `page` has `count` items of the `asked`, and `read` counts all the items so far.
        """
        total = page.pagination.get("total")
        is_full = count == asked if asked else bool(page.facts.next_but_one)
        is_capped = count == self._last_count and looks_capped(count)
        self._last_count = count
        if self._total or not (total and count and (is_full or is_capped)):
            return
        self._total = total
        calls = ceil((total - read) / count) - ahead.sent
        self._limits.check_calls(self._name, total, calls, page.meta["rateLimit"])
        if self._limits.bytes and self._passed_by(samples := _first_of(items)):
            self._items, self.sample = samples, ahead.last_page()
            if self.sample is None:
                self.settle(EMPTY_LIST)

    def settle(self, last_page: Raw) -> None:
        """Raises `ListTooLong` if the smallest sampled items still would not fit.

        With no last page as a sample, only the names of the fields count, and not their values.
        """
        items, self._items, self.sample = self._items, [], None
        last_items = _first_of(last_page)
        samples = items + last_items if last_items else [_emptied(item) for item in items]
        if limit := self._passed_by(samples):
            needed = self._total * min(map(limit.size_of, samples))
            why = f"need at least {needed:,} bytes, of {limit.most:,}. {limit.way_round}"
            raise ListTooLong(self._name, self._total, limit.name, why)

    def _passed_by(self, samples: list[Json]) -> ByteLimit | None:
        """A limit that the list would pass if its items were as small as any of these."""
        for limit in self._limits.bytes:
            if all(self._total * limit.size_of(item) > limit.most for item in samples):
                return limit
        return None


def _first_of(items: Raw) -> list[Json]:
    return [value_of(item) for item in next(batches_of(items), ())]


def _emptied(item: Json) -> Json:
    return dict.fromkeys(item, 0) if isinstance(item, dict) else 0
