"""Finds the list in a JSON answer, and the fields beside it that describe other pages."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice

from msgspec import Raw

from transom.answers.signs import IDS, MOST_MEMBERS, SUCCESS, is_empty, is_record, role_of, scalar
from transom.answers.signs import Role as MemberRole
from transom.config import PaginationSettings
from transom.model import Json, split_pointer
from transom.model.raw_json import (
    Members,
    batches_of,
    is_list,
    is_object,
    items_of,
    members_of,
    part_at,
    replace_at,
    value_of,
)
from transom.naming import cached_by_name
from transom.paging import names
from transom.paging.identity import CHECKSUM_LENGTH, checksum_of, id_of, label_of
from transom.paging.names import normalize
from transom.paging.parameters import whole_number

Path = tuple[str, ...]

EMPTY_LIST = Raw(b"[]")
_NULL = Raw(b"null")
_MOST_COMPARED = 10_000
_SMALL_OBJECT = 4096
_SIGNS = frozenset({*names.NEXT, *names.MORE, *names.TOTAL[:-1]})


class PageFields:
    """An answer's list, the keys that lead to it, and its paging fields by normalized name."""

    def __init__(
        self,
        data: Raw | None = None,
        path: Path | None = None,
        the_list: Raw | None = None,
        fields: dict[str, Raw] | None = None,
        wrappers: Sequence[tuple[Path, Members]] = (),
    ) -> None:
        self.data = data
        self.path = path
        self.list = the_list
        self.fields = fields or {}
        self.wrappers = wrappers
        """The objects round the list, each with its path."""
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

    def first_item_has(self, text: str) -> bool:
        first = self._outline[1]
        return first is not None and any(
            str(scalar(raw)) == text for raw in members_of(first).values()
        )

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

    def total(self) -> int | None:
        # `count` is as often that of the page, but not beside `previous`: Django REST framework.
        counted = ("count",) if all(name in self.fields for name in names.COUNTED) else ()
        stated = self.values((*names.TOTAL, *counted))
        numbers = (one.get("value") if isinstance(one, dict) else one for one in stated)
        return next((n for n in map(whole_number, numbers) if n is not None), None)

    def is_blank(self, is_later: bool) -> bool:
        """Whether it leaves its list out or gives it as null, and has nothing else in its place."""
        if self.data is None or self.list is not None or not is_object(self.data):
            return self.data == _NULL
        return all(
            normalize(key) in (*names.HOLDS_FIELDS, *names.NOT_LISTS)
            or _is_known(key)
            or role_of(key) in (MemberRole.CONTEXT, MemberRole.FLAG)
            or is_empty(member)
            or type(value := scalar(member)) is bool
            or (type(value) is int and is_later)
            or bool(SUCCESS.fullmatch(str(value or "")))
            for key, member in members_of(self.data).items()
        )

    @cached_property
    def _first_items(self) -> "list[Raw]":
        """All of them, unless the page is very long."""
        return next(batches_of(self.list or EMPTY_LIST), [])

    @cached_property
    def _keys(self) -> "list[bytes]":
        """The id of each item, so that an edit does not hide a repeat, or else its content."""
        return [bytes(id_of(item) or item) for item in self._first_items]

    @cached_property
    def has_twins(self) -> bool:
        """Whether two of its items cannot be told apart."""
        return len(set(self._keys)) < len(self._keys)

    @cached_property
    def has_ids(self) -> bool:
        return bool(self._keys) and not self.has_twins and all(map(id_of, self._first_items))

    def checksum(self) -> str:
        return checksum_of(self._keys)

    def last_checksum(self) -> str:
        last = self._outline[2]
        return checksum_of([bytes(id_of(last) or last)]) if last and not self.has_twins else ""

    def start_checksum(self, count: int) -> str:
        """Of its first `count` items. An edit to one of them does not change it."""
        first = islice(chain.from_iterable(batches_of(self.list or EMPTY_LIST)), count)
        return checksum_of([label_of(item) for item in islice(first, _MOST_COMPARED)])

    def items_up_to(self, checksum: str) -> int:
        """How many lead up to and include the one whose `last_checksum` ends `checksum`."""
        last = checksum[CHECKSUM_LENGTH:]
        places = enumerate(self._keys if last and not self.has_twins else (), 1)
        return next((place for place, key in places if checksum_of([key]) == last), 0)

    def is_like(self, other: "PageFields") -> bool:
        """Whether the two are one page, though an item may have come or gone."""
        if self.has_ids and other.has_ids:
            return 2 * len({*self._keys} & {*other._keys}) > len(self._keys)
        return self.count == other.count and self.start_checksum(
            self.count
        ) == other.start_checksum(self.count)

    def shares_items(self, other: "PageFields") -> bool:
        return not {*self._keys}.isdisjoint(other._keys)

    def adds_to(self, other: "PageFields") -> bool:
        """Whether it has an item that `other` lacks."""
        ours, theirs = (
            {bytes(id_of(item) or item) for item in items_of(page.list or EMPTY_LIST)}
            for page in (self, other)
        )
        return not ours <= theirs

    def beside(self) -> Iterator[tuple[Path, Raw]]:
        """The members round the list, and those of small objects there, but for known ones."""
        for prefix, members in self.wrappers:
            for key, member in members.items():
                if (path := (*prefix, key)) == (self.path or ())[: len(path)]:
                    continue
                if _is_known(key):
                    continue
                yield path, member
                if is_object(member) and len(member) < _SMALL_OBJECT:
                    inner = members_of(member)
                    if not is_record(inner):
                        yield from (((*path, k), v) for k, v in inner.items() if not _is_known(k))

    def with_list(self, items: Raw) -> Raw:
        assert self.data is not None
        return replace_at(self.data, self.path or (), items)


def find_page(
    data: Raw, members: Members, noun: str, *, expected: bool, sized: bool = False
) -> PageFields | None:
    """`None` if `data` is no list and wraps none.

    `noun` is the path's last word. `expected` tells that the operation shows signs of paging, and
    `sized` that it takes a page size.
    """
    if is_list(data):
        return PageFields(data, (), data)
    has_id = not members.keys().isdisjoint(IDS)
    if len(members) > MOST_MEMBERS or not is_object(data):
        # Go writes an empty list as null.
        return PageFields(data) if expected and (members or data == _NULL) and not has_id else None
    if has_id and not (expected or sized or "link" in members):
        return None
    path, holder = _find_list(members, noun)
    if path is None:
        blank = PageFields(data, fields=_fields(members), wrappers=[((), members)])
        return blank if expected and not has_id else None
    fields = _fields(members) if holder is members else _fields(holder) | _fields(members)
    wrappers = [((), members)] if holder is members else [((), members), (path[:-1], holder)]
    page = PageFields(data, path, holder[path[-1]], fields, wrappers)
    is_named = normalize(path[-1]) in (noun, *names.LISTS)
    if not is_named and len(_lists(holder)) > 1 and (name := normalize(path[-1])).isalpha():
        page.chosen_name = name
    is_counted = "total" in fields and not fields.keys().isdisjoint(names.SIZE[1:])
    has_signs = is_counted or not _SIGNS.isdisjoint(fields)
    if has_id:  # A search's result may have an id of its own, as a FHIR bundle does.
        is_page = (expected and has_signs) or (is_named and (expected or sized or has_signs))
        return page if is_page else None
    if expected or has_signs:
        return page
    if not (is_named or sized or len(members) == len(holder) == 1):
        return None
    # With no other sign of paging, such as a round number of items, `total` may be a sum of money.
    if "total" in fields and page.total() != page.count and not sized:
        is_round = page.count and not (page.count % 10 and page.count % 25)
        if not is_round:
            del page.fields["total"]
    return page


def configured_page(
    data: Raw, members: Members, noun: str, setting: PaginationSettings
) -> PageFields:
    """As detected, except where the `pagination` setting points."""
    page = find_page(data, members, noun, expected=True) or PageFields(data)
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
            is_wrapper = len(inner) <= MOST_MEMBERS and inner.keys().isdisjoint(IDS)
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
    lists = {
        name: key for name, key in lists.items() if name == noun or name not in names.NOT_LISTS
    }
    if "messages" in lists and noun != "messages" and members[lists["messages"]] == EMPTY_LIST:
        is_page = len(lists) == 1 and not _SIGNS.isdisjoint(map(normalize, members))
        if not is_page:
            del lists["messages"]
    return lists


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
        elif _is_known(key):
            own[name] = member
    return inner | own


def _linked_fields(link_list: Raw) -> dict[str, Raw]:
    """`[{"rel": "next", "href": …}]`, as the field `next`."""
    for link in items_of(link_list)[:MOST_MEMBERS]:
        members = members_of(link)
        relation = members.get("rel") or members.get("relation")
        if relation and value_of(relation) in ("next", ["next"]):
            return {"next": link}
    return {}


def _id_of(item: Raw | None) -> Json:
    found = item and id_of(item)
    return value_of(found) if found else None


@cached_by_name
def _is_known(key: str) -> bool:
    """Whether the detector reads that member, and so accounts for it."""
    name = normalize(key)
    return name in names.FIELDS or names.is_unlisted_next(name)
