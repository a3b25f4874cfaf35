"""Finds the list in a JSON answer, among whatever else the answer holds."""

from msgspec import Raw

from transom.answers.members import (
    FAILURE_WORDS,
    IDS,
    MOST_MEMBERS,
)
from transom.config import PaginationSettings
from transom.model import split_pointer
from transom.model.raw_json import (
    NULL,
    Members,
    is_list,
    is_object,
    items_of,
    members_of,
    part_at,
    value_of,
)
from transom.naming import cached_by_name, words
from transom.paging import names
from transom.paging.fields import EMPTY_LIST, PageFields, Path, is_known, is_typed_as_list
from transom.paging.names import looks_capped, normalize

_NOT_REACHED = FAILURE_WORDS | {"unreachable", "unavailable"}
_SIGNS = frozenset({*names.NEXT, *names.MORE, *names.TOTAL[:-1], "truncated"})


def find_page(
    data: Raw, members: Members, noun: str, *, expected: bool, sized: bool = False
) -> PageFields | None:
    """The list in `data` and its paging fields, or `None` if it is no list and wraps none.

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
        return PageFields(data) if expected and (members or data == NULL) and not has_id else None
    if has_id and not (expected or sized or "link" in members):
        return None
    path, holder = _find_list(members, noun)
    if path is None:
        blank = PageFields(data, fields=_fields(members), wrappers=[((), members)])
        return blank if expected and (not has_id or is_typed_as_list(members)) else None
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
    """As `find_page`, except that the pointers of the `pagination` setting win."""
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
    """Whether the list `key` may be the items. A list of failures is only if `noun` says so."""
    return _names_items(key) or (
        normalize(key) not in names.NOT_LISTS and any(word in noun for word in _NOT_REACHED)
    )


@cached_by_name
def _names_items(key: str) -> bool:
    return normalize(key) not in names.NOT_LISTS and _NOT_REACHED.isdisjoint(words(key))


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
        """Ranks a list: first the one that the answer counts, then the one with most records."""
        one = PageFields(the_list=members[key])
        first = one.outline[1]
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
        elif is_known(key):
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


@cached_by_name
def _has_meaning(key: str) -> bool:
    """Whether a member may be the list, an id, or a sign of paging, or may hold one."""
    holders = (*names.LISTS, *names.HOLDS_FIELDS, *names.LINK_LISTS)
    return is_known(key) or key in IDS or normalize(key) in holders
