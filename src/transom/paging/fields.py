"""Finds the list in a JSON answer, and the fields beside it that describe other pages."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice

from msgspec import Raw

from transom.answers.members import (
    FAILURE_WORDS,
    IDS,
    MOST_MEMBERS,
    SUCCESS,
    Kind,
    is_empty,
    is_record,
    kind_of,
    scalar,
)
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
from transom.model.result import Identity
from transom.naming import cached_by_name, words
from transom.paging import names
from transom.paging.identity import (
    CHECKSUM_LENGTH,
    checksum_of,
    id_in,
    keys_of,
    label_of,
    labels_of,
)
from transom.paging.names import looks_capped, normalize
from transom.paging.parameters import whole_number

Path = tuple[str, ...]

EMPTY_LIST = Raw(b"[]")
_NULL = Raw(b"null")
_MOST_COMPARED = 10_000
_LARGEST_BESIDE = 1 << 20
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_NOT_REACHED = FAILURE_WORDS | {"unreachable", "unavailable"}
_SIGNS = frozenset({*names.NEXT, *names.MORE, *names.TOTAL[:-1], "truncated"})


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
        self.constants: Collection[Path] = ()
        """The members beside the list that were seen not to change with the page."""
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
        spelt = (str(value).lower() for value in self.values(names.MORE))
        flags = [_FLAGS[text] for text in spelt if text in _FLAGS]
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
        # Elasticsearch marks a total that is only a lower bound.
        numbers = (
            one.get("value") if isinstance(one, dict) else one
            for one in stated
            if not (isinstance(one, dict) and one.get("relation") == "gte")
        )
        return next((n for n in map(whole_number, numbers) if n is not None), None)

    def is_blank(self, is_later: bool) -> bool:
        """Whether it leaves its list out or gives it as null, and has nothing else in its place."""
        if self.data is None or self.list is not None or not is_object(self.data):
            return self.data == _NULL
        members = members_of(self.data)
        if self.says_more() is False or _is_typed_as_list(members):
            return not any(is_list(raw) and not is_empty(raw) for raw in members.values())
        return all(
            normalize(key) in (*names.HOLDS_FIELDS, *names.NOT_LISTS)
            or _is_known(key)
            or kind_of(key) in (Kind.CONTEXT, Kind.FLAG)
            or is_empty(member)
            or type(value := scalar(member)) is bool
            or (type(value) is int and is_later)
            or bool(SUCCESS.fullmatch(str(value or "")))
            for key, member in members.items()
        )

    @cached_property
    def _identified(self) -> "tuple[Identity, list[bytes]]":
        """As `keys_of`. Of a very long page, only the first items count."""
        return keys_of(next(batches_of(self.list or EMPTY_LIST), []))

    @property
    def _keys(self) -> "list[bytes]":
        return self._identified[1]

    @property
    def has_equal_items(self) -> bool:
        return self._identified[0] == "none"

    @property
    def has_ids(self) -> bool:
        return bool(self._keys) and self._identified[0] == "id"

    def checksum(self) -> str:
        return checksum_of(self._keys)

    def last_checksum(self) -> str:
        if (last := self._outline[2]) is None or self.has_equal_items:
            return ""
        return checksum_of([bytes(last) if self._identified[0] == "content" else label_of(last)])

    def start_checksum(self, count: int) -> str:
        """Of its first `count` items. An edit to one of them does not change it."""
        items = chain.from_iterable(batches_of(self.list or EMPTY_LIST))
        return checksum_of(labels_of([*islice(items, min(count, _MOST_COMPARED))]))

    def items_up_to(self, checksum: str) -> int:
        """How many lead up to and include the one whose `last_checksum` ends `checksum`."""
        last = checksum[CHECKSUM_LENGTH:]
        places = enumerate(self._keys if last and not self.has_equal_items else (), 1)
        return next((place for place, key in places if checksum_of([key]) == last), 0)

    def is_like(self, other: "PageFields") -> bool:
        """Whether the two are one page, though an item may have come or gone."""
        if self.has_ids and other.has_ids:
            return 2 * len({*self._keys} & {*other._keys}) > len(self._keys)
        return self.count == other.count and self.checksum() == other.checksum()

    def shares_items(self, other: "PageFields") -> bool:
        return not {*self._keys}.isdisjoint(other._keys)

    def adds_to(self, other: "PageFields") -> bool:
        """Whether it has an item that `other` lacks."""
        ours, theirs = (items_of(page.list or EMPTY_LIST) for page in (self, other))
        key = label_of if self._identified[0] in ("id", "label") else bytes
        return not {*map(key, ours)} <= {*map(key, theirs)}

    def beside(self) -> Iterator[tuple[Path, Raw]]:
        """The members round the list, and those of the objects there, but for known ones."""
        for prefix, members in self.wrappers:
            for key, member in members.items():
                if (path := (*prefix, key)) == (self.path or ())[: len(path)]:
                    continue
                if _is_known(key):
                    continue
                yield path, member
                if is_object(member) and len(member) < _LARGEST_BESIDE:
                    inner = members_of(member)
                    if len(inner) <= MOST_MEMBERS and not is_record(inner):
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
    # The usual answer is a list under a usual name, with nothing of paging beside it.
    known = [*filter(_has_meaning, members)] if len(members) <= MOST_MEMBERS else []
    if len(known) == 1 and normalize(key := known[0]) in names.LISTS and is_list(members[key]):
        return PageFields(data, (key,), members[key], wrappers=[((), members)])
    return _find_in_wrapper(data, members, noun, expected, sized)


def _find_in_wrapper(
    data: Raw, members: Members, noun: str, expected: bool, sized: bool
) -> PageFields | None:
    has_id = not members.keys().isdisjoint(IDS)
    if len(members) > MOST_MEMBERS or not is_object(data):
        # Go writes an empty list as null.
        return PageFields(data) if expected and (members or data == _NULL) and not has_id else None
    if has_id and not (expected or sized or "link" in members):
        return None
    path, holder = _find_list(members, noun)
    if path is None:
        blank = PageFields(data, fields=_fields(members), wrappers=[((), members)])
        return blank if expected and (not has_id or _is_typed_as_list(members)) else None
    fields = _fields(members) if holder is members else _fields(holder) | _fields(members)
    wrappers = [((), members)] if holder is members else [((), members), (path[:-1], holder)]
    page = PageFields(data, path, holder[path[-1]], fields, wrappers)
    is_named = normalize(path[-1]) in (noun, *names.LISTS)
    if not is_named and len(_lists(holder)) > 1 and (name := normalize(path[-1])).isalpha():
        page.chosen_name = name
    is_counted = "total" in fields and not fields.keys().isdisjoint(names.SIZE[1:])
    has_signs = is_counted or not (_SIGNS.isdisjoint(fields) and _SIGNS.isdisjoint(members))
    if has_id:  # A search's result may have an id of its own, as a FHIR bundle does.
        is_page = (expected and has_signs) or (is_named and (expected or sized or has_signs))
        return page if is_page else None
    if expected or has_signs:
        return page
    if not (is_named or sized or len(members) == len(holder) == 1):
        return None
    # With no other sign of paging, such as a round number of items, `total` may be a sum of money.
    if "total" in fields and page.total() != page.count and not sized:
        is_round = looks_capped(page.count, 10) or looks_capped(page.count, 25)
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
    is_alone = len(members.keys() - {"extensions", "errors"}) == 1
    for outer, member in members.items():
        if is_object(member) and (
            normalize(outer) in (noun, *names.HOLDS_LIST) or (is_alone and outer != "extensions")
        ):
            inner = members_of(member)
            is_wrapper = len(inner) <= MOST_MEMBERS and inner.keys().isdisjoint(IDS)
            if is_wrapper and (key := _best_list(inner, noun)):
                return (outer, key), inner
            if is_alone and len(inner) == 1 and depth:  # As GraphQL nests its answers.
                path, holder = _find_list(inner, noun, depth - 1)
                if path:
                    return (outer, *path), holder
    return None, members


def _lists(members: dict[str, Raw], noun: str = "") -> dict[str, str]:
    """The keys of the lists that may be paged, by normalized name."""
    lists = {normalize(key): key for key, member in members.items() if is_list(member)}
    lists = {name: key for name, key in lists.items() if name == noun or _may_be_items(key, noun)}
    # A chat API pages its messages. Others keep an empty list of that name beside every answer.
    if "messages" in lists and noun != "messages" and members[lists["messages"]] == EMPTY_LIST:
        is_page = len(lists) == 1 and not _SIGNS.isdisjoint(map(normalize, members))
        if not is_page:
            del lists["messages"]
    return lists


def _may_be_items(key: str, noun: str) -> bool:
    """A list of what failed is the items only of an operation that is about failures."""
    return _names_items(key) or (
        normalize(key) not in names.NOT_LISTS and any(word in noun for word in _NOT_REACHED)
    )


@cached_by_name
def _names_items(key: str) -> bool:
    return normalize(key) not in names.NOT_LISTS and _NOT_REACHED.isdisjoint(words(key))


def _is_typed_as_list(members: Members) -> bool:
    """As `"kind": "compute#instanceList"` and `"object": "list"` say."""
    types = (scalar(members[name]) for name in ("kind", "object", "type") if name in members)
    return any(str(each).lower().endswith("list") for each in types)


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
    found = item and id_in(members_of(item))
    return value_of(found) if found else None


@cached_by_name
def _has_meaning(key: str) -> bool:
    """Whether a member may be the list, an id, or a sign of paging, or may hold one."""
    holders = (*names.LISTS, *names.HOLDS_FIELDS, *names.LINK_LISTS)
    return _is_known(key) or key in IDS or normalize(key) in holders


@cached_by_name
def _is_known(key: str) -> bool:
    """Whether the detector reads that member, and so accounts for it."""
    name = normalize(key)
    return name in names.FIELDS or names.is_unlisted_next(name)
