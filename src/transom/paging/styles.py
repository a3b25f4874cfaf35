"""The paging styles. Each is a function that says what one answer shows of a next page.

To add a style, write such a function and list it at the end of this file. It returns `None` where
it does not apply. A style need not know the others: `detector.py` weighs them all.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from transom.model import Json, split_pointer
from transom.model.raw_json import part_at, value_of
from transom.paging import links, names
from transom.paging.names import Role
from transom.paging.parameters import whole_number
from transom.paging.response import PageResponse
from transom.paging.tokens import MOST_EMPTY_PAGES, NextPageEvidence, PageToken

_NOTHING: tuple[Json, ...] = (None, "", [], {})


class NextPage(NamedTuple):
    """Whether there is a next page (`None`: in doubt), and its token if it can be asked for."""

    exists: bool | None
    token: PageToken | None = None


END = NextPage(False)
PagingStyle = Callable[[PageResponse], NextPage | None]


def strongest(findings: Iterable[NextPage | None]) -> NextPage | None:
    """The finding that wins: the first with a token, then "more", then doubt, then the end."""
    return max(
        filter(None, findings),
        key=lambda found: (found.token is not None, found.exists is True, found.exists is None),
        default=None,
    )


def configured_next(page: PageResponse, pointer: str) -> NextPage | None:
    """`pagination.next` in the settings. `None` if the answer has nothing there."""
    found = page.body.data and part_at(page.body.data, split_pointer(pointer))
    if not found:
        return None
    value = value_of(found)
    if value in _NOTHING or value is False:
        return END
    if Role.CURSOR in page.parameters:
        return NextPage(True, PageToken(Role.CURSOR, value))
    return _follow(page, value, names.NEXT["next"], page.base_url)


def link_header(page: PageResponse) -> NextPage | None:
    """`Link: <…>; rel="next"` (RFC 8288)."""
    linked = links.relations(page.http.headers.get("link", ""))
    if linked.get("next"):
        return _follow_link(page, linked["next"], page.base_url)
    return None if links.PAGE_RELATIONS.isdisjoint(linked) else END


def next_header(page: PageResponse) -> NextPage | None:
    """`X-Next-Page` and its like, with a URL or a token."""
    headers = page.http.headers
    return strongest(
        _follow(page, headers[name], roles, page.base_url) if headers[name] else END
        for name, roles in names.NEXT_HEADERS.items()
        if name in headers
    )


def next_field(page: PageResponse) -> NextPage | None:
    """`next`, `next_cursor` and their like, with a URL or a token."""
    return strongest(
        _read_next(page, value_of(field), names.NEXT[name])
        for name in names.NEXT
        if (field := page.body.fields.get(name))
    )


def _read_next(page: PageResponse, value: Json, roles: tuple[Role, ...]) -> NextPage | None:
    if isinstance(value, dict):  # `{"href": …}` and its like.
        inner = [value[key] for key in names.INSIDE_NEXT if key in value]
        value = next(filter(None, inner), None) if inner else value
    if value is True:
        return NextPage(True)
    if value in _NOTHING or value is False or value == -1:
        return END
    # 0 is the end in some APIs. In others it is the id of the oldest item.
    if value in (0, "0") and not (page.says_more or page.lacks_items):
        return NextPage(None) if page.total and page.seen < page.total else END
    # A body may hold what the API's users wrote, so its links must stay with this operation.
    return _follow(page, value, roles, page.request.first.url)


def likely_token(page: PageResponse) -> NextPage | None:
    """The next token from an ambiguous field such as `cursor`.

    Unlike `next`, such a field may only echo the request, or be on the last page too.
    """
    body = page.body
    if page.says_more is False or (body.list is None and not page.token):
        return None
    role = next((role for role in names.OPAQUE if role in page.parameters), None)
    unlisted = [name for name in body.fields if names.is_unlisted_next(name)]
    if role is not None:
        values = body.values((*unlisted, *names.MAYBE_NEXT))
    elif Role.OFFSET in page.parameters:
        role, values = Role.OFFSET, [v for v in body.values(["offset"]) if _is_token(page, v)]
    else:
        return NextPage(True) if any(body.values(unlisted)) and not page.is_empty else None
    tokens = [value for value in values if type(value) in (str, int) and value not in ("", 0, "0")]
    for value in tokens:
        if str(value) != str(page.sent(role)):
            # An empty page may be in the middle of a list, but a feed gives new tokens for ever.
            is_endless = page.is_empty and page.before.empty_pages == MOST_EMPTY_PAGES
            return NextPage(True, None if is_endless else PageToken(role, value))
    # A scroll keeps one token to its end.
    return NextPage(None, PageToken(role, tokens[0])) if tokens and page.token else None


def _is_token(page: PageResponse, offset: Json) -> bool:
    """Whether an answer's `offset` names the next page, and not where this one starts."""
    if (number := whole_number(offset)) is None:
        return True
    if page.token:
        return page.token.role is Role.OFFSET and page.token.basis is NextPageEvidence.ANNOUNCED
    is_first = page.sent(Role.OFFSET) is None
    return is_first and number > 1 and bool(page.says_more or isinstance(offset, str))


def last_id(page: PageResponse) -> NextPage | None:
    """`starting_after` takes the last item's id, and `ending_before` the first's."""
    is_backward = page.sent(Role.BEFORE) is not None and page.sent(Role.AFTER) is None
    role = Role.BEFORE if is_backward else Role.AFTER
    if role not in page.parameters or page.says_more is False:
        return None
    is_known_to_page = (
        page.token
        and page.token.role is role
        and page.token.basis is not NextPageEvidence.ANNOUNCED
    )
    may_guess = is_known_to_page or (page.doubts_its_end and page.parameters[role].is_open)
    if not (page.says_more or may_guess):
        return None
    item_id = page.body.first_id if is_backward else page.body.last_id
    return (
        NextPage(page.says_more, PageToken(role, item_id)) if type(item_id) in (str, int) else None
    )


def range_header(page: PageResponse) -> NextPage | None:
    """`Content-Range: 0-24/319` is followed by `Range: 25-49`, unless a parameter does the same."""
    sent = page.sent(Role.RANGE)
    if page.range is None or page.range.end is None or (page.counted_role and not sent):
        return None
    unit = str(sent).rpartition("=")[0] if sent else page.range.unit
    span = f"{page.range.end + 1}-{page.range.end + page.body.count}"
    token = PageToken(Role.RANGE, f"{unit}={span}" if unit else span)
    return NextPage(None, token) if page.body.count else None


def counting(page: PageResponse) -> NextPage | None:
    """A page number or an offset."""
    if (role := page.counted_role) is None:
        return None
    # Where the first page may be 0 or 1, page 1 is asked for next, and shows which.
    number = page.number(role) or 0
    step = 1 if role is Role.PAGE else page.width
    return NextPage(None, PageToken(role, number + step)) if step else None


def _follow(page: PageResponse, value: Json, roles: tuple[Role, ...], within: str) -> NextPage:
    """The next page that an answer's `value` names: a link, which should stay under `within`, or
    a token for the first of `roles` that the operation takes.
    """
    role = next((role for role in roles if role in page.parameters), None)
    if isinstance(value, str) and (links.is_url(value) or (not role and value[0] == "/")):
        return _follow_link(page, value, within)
    return NextPage(True, PageToken(role, value) if role else None)


def _follow_link(page: PageResponse, link: str, within: str) -> NextPage:
    token = links.token_for(
        link,
        current=page.http.url,
        first=page.request.first.url,
        base=page.base_url,
        within=within,
        kept=page.declared.kept(page.request.call),
        paging=[parameter.name for parameter in page.parameters.values()],
        may_leave=page.lacks_items and not page.declared.names_one_thing,
    )
    return NextPage(True, PageToken(Role.LINK, token) if token else None)


ANNOUNCING_STYLES: tuple[PagingStyle, ...] = (link_header, next_header, next_field)
"""Those in which the API itself names the next page, or says that there is none."""
DERIVING_STYLES: tuple[PagingStyle, ...] = (last_id, range_header, counting)
"""Those that work a next page out, where none is announced and the end is not proven."""
