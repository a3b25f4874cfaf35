"""The admin pages and their addresses, which hold a page's period, filters and place in a list.

Every link is relative, since a host app or a proxy may serve the pages under a path.
"""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from transom.naming import printable
from transom.usage.filters import LONGEST_FILTER

_LONGEST_TRAIL = 2000
_TRAIL_PAGES = 10
_TRAIL_SEPARATOR = "~"
_SIGNED_OUT = "signed-out"


class AdminPage(NamedTuple):
    path: str
    title: str
    filters: tuple[str, ...]
    cursors: tuple[str, ...] = ("after",)
    """For each of the page's lists, the parameter that says where it starts."""


_ACCESS_FILTERS = ("account", "credential", "kind")
PAGES = {
    "overview": AdminPage(
        "/admin", "Overview", ("account", "tool", "client"), ("tools", "accounts", "clients")
    ),
    "failures": AdminPage("/admin/failures", "Failures", ("tool", "outcome")),
    "writes": AdminPage(
        "/admin/writes", "Writes", ("account", "credential", "client", "tool", "record", "outcome")
    ),
    "searches": AdminPage("/admin/searches", "Searches", ("words",)),
    "feedback": AdminPage("/admin/feedback", "Feedback", ("account", "tool", "words")),
    "access": AdminPage("/admin/access", "Access", _ACCESS_FILTERS),
    # This page keeps the list's filters and place, for the way back.
    "revoke": AdminPage("/admin/revoke", "Revoke", (*_ACCESS_FILTERS, "id")),
}


class Links:
    """What one request's address says, and the links that lead on from it."""

    def __init__(self, page: str, query: Mapping[str, str]) -> None:
        self.page = page
        self.follows_sign_out = _SIGNED_OUT in query
        self._up = "../" * (PAGES[page].path.count("/") - 1)
        self._values = {
            name: printable(query.get(name, "").strip()[:LONGEST_FILTER])
            for name in ("since", *PAGES[page].filters)
        } | {name: query.get(name, "")[-_LONGEST_TRAIL:] for name in PAGES[page].cursors}

    def get(self, name: str) -> str:
        return self._values[name]

    @property
    def filters(self) -> dict[str, str]:
        return {name: self._values[name] for name in PAGES[self.page].filters}

    @property
    def is_filtered(self) -> bool:
        return any(self.filters.values())

    @property
    def here(self) -> str:
        return self.in_place(self.page)

    @property
    def start(self) -> str:
        """The overview, with nothing of this address."""
        return self._url("overview", {})

    @property
    def signed_out(self) -> str:
        """Where Sign out leads."""
        return f"{self.start}?{_SIGNED_OUT}"

    @property
    def console(self) -> str:
        return self._up or "./"

    def only(self, page: str, **filters: str) -> str:
        """The start of `page`, with this period and only the given filters."""
        return self._url(page, {"since": self.get("since"), **filters})

    def to(self, page: str, **changes: str) -> str:
        """The start of `page`, with this period and those of these filters that it has."""
        return self.only(page, **self.filters | changes)

    def in_place(self, page: str, **changes: str) -> str:
        """As `to`, and at the same place in each list."""
        return self._url(page, self._values | changes)

    def after(self, cursor: str = "after") -> str:
        """Where a list starts. The address has a trail of such places, which Previous follows."""
        return self.get(cursor).rpartition(_TRAIL_SEPARATOR)[2]

    def pager(self, cursor: str, following: str) -> dict[str, str]:
        """The links below a list, by their labels. `following` is where its next page starts."""
        trail = [place for place in self.get(cursor).split(_TRAIL_SEPARATOR) if place]
        trails: dict[str, list[str]] = {}
        if trail:
            trails["First page"] = []
        if trail[:-1]:
            trails["Previous"] = trail[:-1]
        if following:
            trails["Next"] = [*trail, following][-_TRAIL_PAGES:]
        return {
            label: self.in_place(self.page, **{cursor: _TRAIL_SEPARATOR.join(places)})
            for label, places in trails.items()
        }

    def _url(self, page: str, values: Mapping[str, str]) -> str:
        path, _, filters, cursors = PAGES[page]
        kept = {name: values[name] for name in ("since", *filters, *cursors) if values.get(name)}
        return f"{self._up}{path[1:]}?{urlencode(kept)}".removesuffix("?")
