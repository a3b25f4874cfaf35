"""An answer's list, and the fields beside it that describe other pages."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice

from msgspec import Raw

from transom.answers.members import (
    MOST_MEMBERS,
    SUCCESS,
    Kind,
    is_empty,
    is_record,
    kind_of,
    scalar,
)
from transom.model import Json
from transom.model.raw_json import (
    NULL,
    Members,
    batches_of,
    is_list,
    is_object,
    items_of,
    members_of,
    replace_at,
    value_of,
)
from transom.model.result import Identity
from transom.naming import cached_by_name
from transom.paging import names
from transom.paging.identity import (
    CHECKSUM_LENGTH,
    checksum_of,
    id_in,
    keys_of,
    label_of,
)
from transom.paging.names import normalize
from transom.paging.parameters import whole_number

Path = tuple[str, ...]

EMPTY_LIST = Raw(b"[]")
_MOST_COMPARED = 10_000
_LARGEST_BESIDE = 1 << 20
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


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
    def outline(self) -> tuple[int, Raw | None, Raw | None]:
        """The number of items, the first and the last, found without holding them all."""
        count, first, last = 0, None, None
        for batch in batches_of(self.list or EMPTY_LIST):
            count, first, last = count + len(batch), first or batch[0], batch[-1]
        return count, first, last

    @property
    def count(self) -> int:
        return self.outline[0]

    @property
    def first_id(self) -> Json:
        return _id_of(self.outline[1])

    @property
    def last_id(self) -> Json:
        return _id_of(self.outline[2])

    def first_item_has(self, text: str) -> bool:
        first = self.outline[1]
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
        """Whether the items' ids count down, so that a `next` of 0 may be the oldest item's id."""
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
        """Whether the answer omits its list or gives null, with nothing else in its place.

        `is_later` marks a page after the first, where an unknown integer does not count as content.
        """
        if self.data is None or self.list is not None or not is_object(self.data):
            return self.data == NULL
        members = members_of(self.data)
        if self.says_more() is False or is_typed_as_list(members):
            return not any(is_list(raw) and not is_empty(raw) for raw in members.values())
        return all(
            normalize(key) in (*names.HOLDS_FIELDS, *names.NOT_LISTS)
            or is_known(key)
            or kind_of(key) in (Kind.CONTEXT, Kind.FLAG)
            or is_empty(member)
            or type(value := scalar(member)) is bool
            or (type(value) is int and is_later)
            or bool(SUCCESS.fullmatch(str(value or "")))
            for key, member in members.items()
        )

    @cached_property
    def _identified(self) -> "tuple[Identity, list[bytes]]":
        """The result of `keys_of` for the items. Of a very long page, only the first count."""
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

    @property
    def has_labels(self) -> bool:
        return self._identified[0] == "label"

    def checksum(self) -> str:
        return checksum_of(self._keys)

    def last_checksum(self) -> str:
        if (last := self.outline[2]) is None or self.has_equal_items:
            return ""
        return checksum_of([bytes(last) if self._identified[0] == "content" else label_of(last)])

    def start_checksum(self, count: int) -> str:
        """A checksum of the first `count` items. If they have ids or names, edits keep it."""
        items = chain.from_iterable(batches_of(self.list or EMPTY_LIST))
        return checksum_of(keys_of([*islice(items, min(count, _MOST_COMPARED))])[1])

    def items_up_to(self, checksum: str) -> int:
        """How many of this page's first items came before: those up to the last of the page before.

        `checksum` is a `Progress.checksum`, whose end identifies that item. 0 if it is not here.
        """
        last = checksum[CHECKSUM_LENGTH:]
        places = enumerate(self._keys if last and not self.has_equal_items else (), 1)
        return next((place for place, key in places if checksum_of([key]) == last), 0)

    def is_like(self, other: "PageFields") -> bool:
        """Whether `other` has over half of this page's ids or, without ids, the same items."""
        if self.has_ids and other.has_ids:
            return 2 * len({*self._keys} & {*other._keys}) > len(self._keys)
        return self.count == other.count and self.checksum() == other.checksum()

    def shares_items(self, other: "PageFields") -> bool:
        return not {*self._keys}.isdisjoint(other._keys)

    def adds_to(self, other: "PageFields") -> bool:
        """Whether this page has an item that `other` lacks."""
        ours, theirs = (items_of(page.list or EMPTY_LIST) for page in (self, other))
        key = label_of if self._identified[0] in ("id", "label") else bytes
        return not {*map(key, ours)} <= {*map(key, theirs)}

    def beside(self) -> Iterator[tuple[Path, Raw]]:
        """The unknown members around the list, and those of the objects among them."""
        for prefix, members in self.wrappers:
            for key, member in members.items():
                if (path := (*prefix, key)) == (self.path or ())[: len(path)]:
                    continue
                if is_known(key):
                    continue
                yield path, member
                if is_object(member) and len(member) < _LARGEST_BESIDE:
                    inner = members_of(member)
                    if len(inner) <= MOST_MEMBERS and not is_record(inner):
                        yield from (((*path, k), v) for k, v in inner.items() if not is_known(k))

    def with_list(self, items: Raw) -> Raw:
        assert self.data is not None
        return replace_at(self.data, self.path or (), items)


def is_typed_as_list(members: Members) -> bool:
    """Whether an object calls itself a list, as `"object": "list"` does."""
    types = (scalar(members[name]) for name in ("kind", "object", "type") if name in members)
    return any(str(each).lower().endswith("list") for each in types)


def _id_of(item: Raw | None) -> Json:
    found = item and id_in(members_of(item))
    return value_of(found) if found else None


@cached_by_name
def is_known(key: str) -> bool:
    """Whether the detector reads that member, and so accounts for it."""
    name = normalize(key)
    return name in names.FIELDS or names.is_unlisted_next(name)
