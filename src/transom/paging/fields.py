"""Finds the list in a JSON answer, and the fields beside it that describe other pages."""

from base64 import urlsafe_b64encode
from collections.abc import Iterable
from functools import cached_property
from hashlib import blake2b
from zlib import crc32

from msgspec import Raw

from transom.config import PaginationSettings
from transom.model import Json, split_pointer
from transom.model.raw_json import (
    batches_of,
    is_list,
    is_object,
    items_of,
    members_of,
    part_at,
    replace_at,
    value_of,
)
from transom.paging import names
from transom.paging.names import normalize
from transom.paging.parameters import whole_number

Path = tuple[str, ...]

EMPTY_LIST = Raw(b"[]")
_MOST_MEMBERS = 48
"""An object with more is a record or a map, and no wrapper of a list."""
_CHECKSUM_LENGTH = 4
_SIGNS = frozenset({*names.NEXT, *names.MORE, *names.TOTAL[:-1]})


class PageFields:
    """An answer's list, the keys that lead to it, and its paging fields by normalized name."""

    def __init__(
        self,
        data: Raw | None = None,
        path: Path | None = None,
        the_list: Raw | None = None,
        fields: dict[str, Raw] | None = None,
    ) -> None:
        self.data = data
        self.path = path
        self.list = the_list
        self.fields = fields or {}
        self.chosen_name = ""
        """The list's name, if it was chosen among others, so that later pages keep to it."""

    @cached_property
    def _outline(self) -> tuple[int, Raw | None, Raw | None]:
        """The number of items, the first and the last, found without holding them all."""
        count, first, last = 0, None, None
        for batch in batches_of(self.list or EMPTY_LIST):
            count, first, last = count + len(batch), first or batch[0], batch[-1]
        return count, first, last

    @property
    def count(self) -> int:
        return self._outline[0]

    @property
    def first_id(self) -> Json:
        return _id_of(self._outline[1])

    @property
    def last_id(self) -> Json:
        return _id_of(self._outline[2])

    def values(self, wanted: Iterable[str]) -> "list[Json]":
        return [value_of(self.fields[name]) for name in wanted if name in self.fields]

    def number(self, wanted: Iterable[str]) -> int | None:
        return next((n for n in map(whole_number, self.values(wanted)) if n is not None), None)

    def says_more(self) -> bool | None:
        """What flags such as `has_more` and `last` say. Where they differ, more wins."""
        flags = [value for value in self.values(names.MORE) if isinstance(value, bool)]
        flags += [not value for value in self.values(names.NO_MORE) if isinstance(value, bool)]
        return any(flags) if flags else None

    def may_end_at_zero(self) -> bool:
        """Whether its ids count down, so that a next page of 0 may be the oldest item's."""
        if not any(type(value) is int and not value for value in self.values(names.NEXT)):
            return False
        first, last = self.first_id, self.last_id
        return type(first) is type(last) is int and first >= last > 0

    def is_error(self) -> bool:
        """Some APIs answer an error with 200, and that is no end of the list."""
        return not self.count and any(self.values(names.ERRORS))

    def total(self) -> int | None:
        # `count` is as often that of the page, but not beside `previous`: Django REST framework.
        counted = ("count",) if all(name in self.fields for name in names.COUNTED) else ()
        stated = self.values((*names.TOTAL, *counted))
        numbers = (one.get("value") if isinstance(one, dict) else one for one in stated)
        return next((n for n in map(whole_number, numbers) if n is not None), None)

    def is_blank(self) -> bool:
        """Whether it leaves its list out or gives it as null, and has no message in its place."""
        if self.data is None or self.list is not None:
            return False
        rest = (
            v for k, v in members_of(self.data).items() if normalize(k) not in names.HOLDS_FIELDS
        )
        return all(type(value_of(member)) in (type(None), bool, int) for member in rest)

    @cached_property
    def _ids(self) -> set[bytes] | None:
        """`None` unless each item has an id of its own. Of a long list, only the first count."""
        items = next(batches_of(self.list or EMPTY_LIST), [])
        ids = {repr(found).encode() for found in map(_id_of, items) if found is not None}
        return ids if len(ids) == len(items) else None

    def checksum(self) -> str:
        """Of the ids if there are any, so that an edit to an item does not hide a repeat."""
        return _checksum(b",".join(sorted(self._ids)) if self._ids else self.list)

    def last_checksum(self) -> str:
        return _checksum(self._outline[2]) if self._ids else ""

    def repeats(self, checksum: str) -> bool:
        first_release = f"{crc32(self.list or b''):x}"
        return checksum.startswith(self.checksum()) or checksum == first_release

    def overlaps(self, checksum: str) -> bool:
        """Whether its first item is the one whose `last_checksum` ends `checksum`."""
        return checksum[_CHECKSUM_LENGTH:] == _checksum(self._outline[1])

    def is_like(self, other: "PageFields") -> bool:
        """Whether the two are one page, though an item may have come or gone."""
        if self._ids and other._ids:
            return 2 * len(self._ids & other._ids) > len(self._ids)
        return self.list == other.list

    def adds_to(self, other: "PageFields") -> bool:
        """Whether it has an item that `other` lacks."""
        ours, theirs = (
            {repr(_id_of(item) or bytes(item)) for item in items_of(page.list or EMPTY_LIST)}
            for page in (self, other)
        )
        return not ours <= theirs

    def with_list(self, items: Raw) -> Raw:
        assert self.data is not None
        return replace_at(self.data, self.path or (), items)


def find_page(data: Raw, noun: str, *, expected: bool, sized: bool = False) -> PageFields | None:
    """`None` if `data` is no list and wraps none.

    `noun` is the path's last word. `expected` tells that the operation shows signs of paging, and
    `sized` that it takes a page size.
    """
    if is_list(data):
        return PageFields(data, (), data)
    members = members_of(data)
    is_record = not members.keys().isdisjoint(names.IDS)
    if len(members) > _MOST_MEMBERS or not is_object(data):
        return PageFields(data) if expected and members and not is_record else None
    if is_record and not (expected or sized or "link" in members):
        return None
    path, holder = _find_list(members, noun)
    if path is None:
        return PageFields(data, fields=_fields(members)) if expected and not is_record else None
    fields = _fields(members) if holder is members else _fields(holder) | _fields(members)
    page = PageFields(data, path, holder[path[-1]], fields)
    is_named = normalize(path[-1]) in (noun, *names.LISTS)
    if not is_named and len(_lists(holder)) > 1 and (name := normalize(path[-1])).isalpha():
        page.chosen_name = name
    is_counted = "total" in fields and not fields.keys().isdisjoint(names.SIZE[1:])
    has_signs = is_counted or not _SIGNS.isdisjoint(fields)
    if is_record:  # A search's result may have an id of its own, as a FHIR bundle does.
        is_page = (expected and has_signs) or (is_named and (expected or sized or has_signs))
        return page if is_page else None
    if expected or has_signs:
        return page
    if not (is_named or sized or len(members) == len(holder) == 1):
        return None
    # With no other sign of paging, `total` may be a sum of money.
    if "total" in fields and page.total() != page.count and not sized:
        del page.fields["total"]
    return page


def configured_page(data: Raw, noun: str, setting: PaginationSettings) -> PageFields:
    """As detected, except where the `pagination` setting points."""
    page = find_page(data, noun, expected=True) or PageFields(data)
    if setting.items is not None:
        path = split_pointer(setting.items)
        found = part_at(data, path)
        page.path, page.list = (path, found) if found and is_list(found) else (None, None)
    for pointer, among in ((setting.total, names.TOTAL), (setting.has_more, names.MORE)):
        if pointer is not None and (found := part_at(data, split_pointer(pointer))):
            page.fields = {name: field for name, field in page.fields.items() if name not in among}
            page.fields[among[0]] = found
    return page


def _find_list(
    members: dict[str, Raw], noun: str, depth: int = 1
) -> tuple[Path | None, dict[str, Raw]]:
    """The keys that lead to the list, and the members of the object that holds it."""
    if key := _best_list(members, noun):
        return (key,), members
    for outer, member in members.items():
        if is_object(member) and (
            normalize(outer) in (noun, *names.HOLDS_LIST) or len(members) == 1
        ):
            inner = members_of(member)
            is_wrapper = len(inner) <= _MOST_MEMBERS and inner.keys().isdisjoint(names.IDS)
            if is_wrapper and (key := _best_list(inner, noun)):
                return (outer, key), inner
            if len(members) == len(inner) == 1 and depth:  # As GraphQL nests its answers.
                path, holder = _find_list(inner, noun, depth - 1)
                if path:
                    return (outer, *path), holder
    return None, members


def _lists(members: dict[str, Raw], noun: str = "") -> dict[str, str]:
    """The keys of the lists that may be paged, by normalized name."""
    lists = {normalize(key): key for key, member in members.items() if is_list(member)}
    # A chat API pages its messages. Others keep an empty list of that name beside every answer.
    if "messages" in lists and noun != "messages" and members[lists["messages"]] == EMPTY_LIST:
        del lists["messages"]
    return {name: key for name, key in lists.items() if name == noun or name not in names.NOT_LISTS}


def _best_list(members: dict[str, Raw], noun: str) -> str | None:
    lists = _lists(members, noun)
    for name in (*names.LISTS, noun):
        if name in lists:
            return lists[name]
    if len(lists) < 2:
        return next(iter(lists.values()), None)
    beside = PageFields(fields=_fields(members))
    stated = {beside.total(), beside.number(names.SIZE)}

    def likelihood(key: str) -> tuple[int, ...]:
        """The list that the answer counts, else the one with the most records."""
        one = PageFields(the_list=members[key])
        first = one._outline[1]
        return one.count in stated, bool(first and is_object(first)), one.count, len(members[key])

    return max(lists.values(), key=likelihood)


def _fields(members: dict[str, Raw], depth: int = 2) -> dict[str, Raw]:
    """The paging fields, including those inside `meta`, `links` and the like."""
    inner: dict[str, Raw] = {}
    own: dict[str, Raw] = {}
    for key, member in members.items():
        name = normalize(key)
        if depth and name in names.HOLDS_FIELDS and is_object(member):
            inner |= _fields(members_of(member), depth - 1)
        elif name in names.LINK_LISTS and is_list(member):
            inner |= _linked_fields(member)
        elif name in names.FIELDS or names.is_unlisted_next(name):
            own[name] = member
    return inner | own


def _linked_fields(link_list: Raw) -> dict[str, Raw]:
    """`[{"rel": "next", "href": …}]`, as the field `next`."""
    for link in items_of(link_list)[:_MOST_MEMBERS]:
        members = members_of(link)
        relation = members.get("rel") or members.get("relation")
        if relation and value_of(relation) in ("next", ["next"]):
            return {"next": link}
    return {}


def _id_of(item: Raw | None) -> Json:
    members = members_of(item) if item else {}
    return next((value_of(members[name]) for name in names.IDS if name in members), None)


def _checksum(raw: Raw | bytes | None) -> str:
    return urlsafe_b64encode(blake2b(raw or b"", digest_size=3).digest()).decode()
