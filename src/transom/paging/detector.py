"""Weighs the signs in one answer: a next page, a proven end, or a note on what is unknown."""

from transom.model import PageInfo
from transom.paging import names, styles
from transom.paging.names import Role
from transom.paging.response import PageResponse
from transom.paging.styles import END, NextPage, strongest
from transom.paging.tokens import NextPageEvidence, PageToken

_LONGEST_TOKEN = 8000
_LONGEST_QUOTED = 200


def detect(page: PageResponse) -> PageInfo:
    """Where `page` stands in its list."""
    has_more, token = _next_page(page)
    cursor = token.encode() if token and page.declared.is_read else ""
    path, total = page.body.path, page.total
    notes = []
    if page.total_changed:
        notes.append(
            f"The total changed from {page.before.total} to {total} while you paged, so items "
            "may be missing or repeated. Start again to be sure of them all."
        )
    if 0 < len(cursor) <= _LONGEST_TOKEN:
        return PageInfo(path, cursor, True, total, " ".join(notes) or None)
    if has_more is False:
        return PageInfo(path, None, False, total, " ".join(notes) or None)
    incomplete = has_more or page.body.is_error() or _may_be_cut_off(page, token)
    if incomplete or page.token or _can_page(page):
        notes += [_what_is_unknown(page, has_more), _how_to_go_on(page, token)]
    return PageInfo(path, None, has_more, total, " ".join(notes) or None, incomplete)


def _next_page(page: PageResponse) -> NextPage:
    if page.body.is_error():
        return NextPage(None)
    if page.is_repeat:
        was_promised = page.token is not None and page.token.basis is not NextPageEvidence.GUESSED
        return (
            END if page.says_more is False and not was_promised else NextPage(was_promised or None)
        )
    if _holds_everything(page):
        return END
    announced = _announced(page)
    if announced and announced.token:
        return _announced_page(page, announced.token)
    shows_more = bool(announced and announced.exists) or _shows_more(page)
    if not shows_more and _shows_end(page, announced):
        return END
    derived = strongest(style(page) for style in styles.DERIVING_STYLES)
    # After an empty page, only the API's own word is a reason to go on.
    if derived and derived.token and (page.body.count or page.says_more or _pages_left(page)):
        basis = NextPageEvidence.COUNTED if shows_more else NextPageEvidence.GUESSED
        return NextPage(shows_more or None, page.continued(derived.token, basis))
    return NextPage(shows_more or None)


def _announced(page: PageResponse) -> NextPage | None:
    pointer = page.declared.setting.next if page.declared.setting else None
    if pointer is not None and (configured := styles.configured_next(page, pointer)):
        return configured
    found = strongest(style(page) for style in styles.ANNOUNCING_STYLES)
    if pointer is None:
        return found or styles.likely_token(page)
    # A pointer that finds nothing is the end, unless it misses what the answer plainly shows.
    return NextPage(True) if found and found.exists and page.body.count else END


def _announced_page(page: PageResponse, token: PageToken) -> NextPage:
    is_same = page.token is not None and (page.token.role, page.token.value) == token[:2]
    if page.says_more is False and (is_same or not page.body.count):
        return END
    if is_same:  # To follow it would never end.
        return NextPage(_shows_more(page) or None)
    if page.says_more is False:
        return NextPage(None, page.continued(token, NextPageEvidence.GUESSED))
    return NextPage(True, page.continued(token, NextPageEvidence.ANNOUNCED))


def _shows_more(page: PageResponse) -> bool:
    return bool(page.says_more or page.lacks_items or _pages_left(page))


def _shows_end(page: PageResponse, announced: NextPage | None) -> bool:
    if page.says_more is False or announced is END or page.is_empty:
        return True
    if _reached_total(page) or _pages_left(page) is False:
        return True
    if announced:
        return False
    if page.token and page.token.basis is NextPageEvidence.ANNOUNCED:
        return True  # An API that announced this page would have announced another.
    # The document's promise counts only where the answer gives no reason to look further.
    would_count = page.counted_role and (page.token or page.is_full or page.total is not None)
    return page.body.data is not None and page.declared.promises_next and not would_count


def _reached_total(page: PageResponse) -> bool:
    """More items than the total show that it is no total, so only the same number counts."""
    if page.body.list is None or page.seen != page.total or page.total_changed:
        return False
    may_count_page = page.total == page.body.count == page.body.number(["total"])
    return not (may_count_page and page.counted_role and page.is_full)


def _pages_left(page: PageResponse) -> bool | None:
    """What a stated number of pages shows, if anything."""
    by_number = page.counted_role is Role.PAGE
    if not by_number and (page.token or page.before.items):
        return None
    if (count := page.body.number(names.PAGE_COUNT)) is not None:
        if page.before.pages + 1 < count:
            return page.before.is_exact or None
        return None if page.total_changed else False
    last = page.body.number(names.LAST_PAGE)
    return (
        False if by_number and last is not None and (page.number(Role.PAGE) or 0) >= last else None
    )


def _holds_everything(page: PageResponse) -> bool:
    """Asked for no page, some APIs give a list whole, and still link to a second page."""
    if not page.total or page.token or page.says_more:
        return False
    if page.http.headers.keys().isdisjoint(names.TOTAL_HEADERS):
        return False  # A body's `total` may count this page alone.
    return page.total == page.body.count and not page.is_full


def _can_page(page: PageResponse) -> bool:
    """An operation that takes only a size counts too, unless its page fell short of that."""
    declared = page.declared
    return declared.can_page or (bool(declared.sizes) and page.size is None)


def _may_be_cut_off(page: PageResponse, token: PageToken | None) -> bool:
    if page.is_repeat:  # Only after the first page can a repeat mean an ignored parameter.
        return page.before.pages == 1 and page.is_full
    # A write's next page is never tried, and a round number of items looks like the API's cap.
    return page.is_full or (token is not None and (page.size is None or page.body.count % 10 == 0))


def _what_is_unknown(page: PageResponse, has_more: bool | None) -> str:
    if page.body.is_error():
        return "The API answered with an error in place of a page."
    if page.is_repeat:
        return "The API gave the page before again: the list has ended, or it was not paged."
    if page.lacks_items:
        return f"The API counts {page.total} items, and has given {page.seen}."
    if has_more:
        return "There are more items."
    if page.is_full:
        return "This page is full, so there may be more items."
    return "The API does not show whether there are more items."


def _how_to_go_on(page: PageResponse, token: PageToken | None) -> str:
    if not page.declared.is_read:
        how = "ask for the next page with the API's own parameters"
        parameter = token and page.parameters.get(token.role)
        if token and parameter and len(str(token.value)) <= _LONGEST_QUOTED:
            how = f"for the next page, the API takes {parameter.label} = {token.value}"
            if token.role is Role.PAGE and page.number(Role.PAGE) is None:
                how += " (or 2, if that is this page)"
        return (
            f"This tool counts as a write, so it gives no cursor: {how}. If it only reads, the "
            'server\'s operator can set effect = "read".'
        )
    own = [p.label for p in (*page.declared.positions, *page.declared.sizes[:1])]
    change = f", or use the API's own {' and '.join(own)}" if own else ""
    return f"For any others, narrow the request{change}."
