"""Tells from their addresses whether a read would show what a held write changes."""

from collections.abc import Iterator
from urllib.parse import parse_qsl, urlsplit

from transom.model import Call
from transom.model.digests import canonical
from transom.model.operation import ends_in_variable

Place = tuple[str, str]
"""A workspace, and a URL with no query."""


class HeldPlaces:
    """The places that a preview's held writes would change."""

    def __init__(self) -> None:
        self._changed: dict[Place, list[tuple[int, dict[str, str]]]] = {}
        """The number and the query of each write whose change would show at a place."""
        self._deleted: dict[Place, int] = {}
        self._collections: dict[Place, int] = {}
        self._values: list[tuple[int, set[bytes], bool]] = []
        """Each write's number, its arguments' values, and whether it is an operation."""

    def add(self, number: int, call: Call, url: str) -> None:
        tool = call.tool
        self._values.append((number, _values_of(call), bool(url)))
        if not url:
            return
        own, *above = places_around(call.caller.workspace, url)
        names_record = ends_in_variable(tool.http.path)
        shown_at = [own, *above[:1]]
        if tool.listing.destructive and not names_record:
            # An action such as `/invoices/7/void` changes the invoice, and so the list of invoices.
            shown_at += above[1:2]
        query = dict(parse_qsl(urlsplit(url).query))
        for place in shown_at:
            self._changed.setdefault(place, []).append((number, query if place == own else {}))
        if tool.http.method == "DELETE" and not query:
            self._deleted.setdefault(own, number)
        self._collections.setdefault(above[0] if names_record and above else own, number)

    def change_behind(self, call: Call, url: str) -> int | None:
        """The number of a held change that the read `call` would show, if there is one.

        Nothing says what a function reads or writes. So where one takes part, a read overlaps a
        write if it has no argument that the write lacks.
        """
        values = _values_of(call)
        for number, written, is_operation in self._values:
            if not (url and is_operation) and values <= written:
                return number
        if not url:
            return None
        own, *above = places_around(call.caller.workspace, url)
        query = dict(parse_qsl(urlsplit(url).query))
        for number, written_query in self._changed.get(own, ()):
            # `?id=5` and `?id=6` are two records at one path.
            if not written_query or not query.keys() >= written_query.keys():
                return number
            if written_query.items() <= query.items():
                return number
        if above and not ends_in_variable(call.tool.http.path) and above[0] in self._collections:
            return self._collections[above[0]]  # Such as `/issues/search`.
        return next((self._deleted[place] for place in above if place in self._deleted), None)


def places_around(workspace: str, url: str) -> Iterator[Place]:
    """The place of `url`, and then each place above it."""
    _, host, path, *_ = urlsplit(url)
    path = path.rstrip("/").removesuffix(".json")
    while True:
        yield workspace, host + path
        if not path:
            return
        path = path.rpartition("/")[0]


def _values_of(call: Call) -> set[bytes]:
    return {canonical(value) for value in call.arguments.values()}
