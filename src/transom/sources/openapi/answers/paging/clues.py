"""What a JSON answer shows of its list: where it is, and the fields that tell of other pages."""

from collections.abc import Iterable
from functools import cached_property

from msgspec import Raw

from transom.config import Pagination
from transom.model import Json, split_pointer
from transom.sources.openapi.answers.paging import names
from transom.sources.openapi.answers.paging.names import plain
from transom.sources.openapi.answers.paging.slots import whole_number
from transom.sources.openapi.answers.peeking import (
    is_list,
    is_object,
    items_of,
    members_of,
    part_at,
    value_of,
)

Path = tuple[str, ...]

EMPTY_LIST = Raw(b"[]")
_MOST_MEMBERS = 48
"""An object with more is a record or a map, and no wrapper of a list."""
_SIGNS = frozenset({*names.NEXT, *names.MORE, *names.TOTAL[:-1]})


class Clues:
    def __init__(self, path: Path | None, the_list: Raw | None, fields: dict[str, Raw]) -> None:
        self.path = path
        self.list = the_list
        self.fields = fields
        """Those that may tell of paging, by plain name."""

    @cached_property
    def items(self) -> list[Raw]:
        return [] if self.list is None else items_of(self.list)

    def values(self, wanted: Iterable[str]) -> list[Json]:
        return [value_of(self.fields[name]) for name in wanted if name in self.fields]

    def number(self, wanted: Iterable[str]) -> int | None:
        return next((n for n in map(whole_number, self.values(wanted)) if n is not None), None)

    def says_more(self) -> bool | None:
        for wanted, meaning in ((names.MORE, True), (names.NO_MORE, False)):
            for value in self.values(wanted):
                if isinstance(value, bool):
                    return value == meaning
        return None

    def is_error(self) -> bool:
        """Some APIs answer an error with 200, and that is no end of the list."""
        return self.list is None and any(self.values(names.ERRORS))

    def total(self) -> int | None:
        # `count` is as often that of the page, but not beside `previous`: Django REST framework.
        counted = ("count",) if all(name in self.fields for name in names.COUNTED) else ()
        return self.number((*names.TOTAL, *counted))

    def id_at(self, index: int) -> Json:
        members = members_of(self.items[index]) if self.items else {}
        return next((value_of(members[name]) for name in names.IDS if name in members), None)


def find_clues(data: Raw, noun: str, *, expected: bool) -> Clues | None:
    """`None` if `data` is no list and wraps none.

    `noun` is the path's last word, and `expected` tells that the operation shows signs of paging.
    """
    if is_list(data):
        return Clues((), data, {})
    members = members_of(data)
    is_record = not members.keys().isdisjoint(names.IDS)
    if (is_record and not expected) or len(members) > _MOST_MEMBERS:
        return None
    if not members and not is_object(data):
        return None
    path, holder = _find_list(members, noun)
    if path is None:
        return Clues(None, None, _fields(members)) if expected and not is_record else None
    fields = _fields(members) if holder is members else _fields(holder) | _fields(members)
    clues = Clues(path, holder[path[-1]], fields)
    if (expected and not is_record) or not _SIGNS.isdisjoint(fields):
        return clues
    is_named = plain(path[-1]) in (noun, *names.LISTS) or len(members) == len(holder) == 1
    if is_record or not is_named:
        return None
    # With no other sign of paging, `total` may be a sum of money.
    if "total" in fields and clues.total() != len(clues.items):
        del fields["total"]
    return clues


def set_clues(data: Raw, noun: str, setting: Pagination) -> Clues:
    """As found, but for what `pagination` points at."""
    clues = find_clues(data, noun, expected=True) or Clues(None, None, {})
    if setting.items is not None:
        path = split_pointer(setting.items)
        found = part_at(data, path)
        clues.path, clues.list = (path, found) if found and is_list(found) else (None, None)
    for pointer, among in ((setting.total, names.TOTAL), (setting.has_more, names.MORE)):
        if pointer is not None and (found := part_at(data, split_pointer(pointer))):
            clues.fields[among[0]] = found
    return clues


def _find_list(members: dict[str, Raw], noun: str) -> tuple[Path | None, dict[str, Raw]]:
    """The keys that lead to the list, and the members of the object that holds it."""
    if key := _best_list(members, noun):
        return (key,), members
    for outer, member in members.items():
        if is_object(member) and (plain(outer) in (noun, *names.HOLDS_LIST) or len(members) == 1):
            inner = members_of(member)
            is_wrapper = len(inner) <= _MOST_MEMBERS and inner.keys().isdisjoint(names.IDS)
            if is_wrapper and (key := _best_list(inner, noun)):
                return (outer, key), inner
    return None, members


def _best_list(members: dict[str, Raw], noun: str) -> str | None:
    lists = {plain(key): key for key, member in members.items() if is_list(member)}
    for name in (*names.LISTS, noun):
        if name in lists:
            return lists[name]
    # A chat API pages its messages. Others keep an empty list of that name beside every answer.
    if "messages" in lists and members[lists["messages"]] == EMPTY_LIST:
        del lists["messages"]
    others = [key for name, key in lists.items() if name not in names.NOT_LISTS]
    return max(others, key=lambda key: len(members[key]), default=None)


def _fields(members: dict[str, Raw], depth: int = 2) -> dict[str, Raw]:
    """The telling members, over those of any `meta`, `links` or the like among them."""
    inner: dict[str, Raw] = {}
    own: dict[str, Raw] = {}
    for key, member in members.items():
        name = plain(key)
        if depth and name in names.HOLDS_FIELDS and is_object(member):
            inner |= _fields(members_of(member), depth - 1)
        elif name in names.FIELDS:
            own[name] = member
    return inner | own
