"""Weighs the signs in one answer, and proposes a next page or an end for `checks` to decide on."""

from transom.answers.outcomes import Answer, Outcome
from transom.model import Call, PageFacts, PageInfo
from transom.paging import ahead, checks, names, styles
from transom.paging.fields import EMPTY_LIST, PageFields
from transom.paging.names import LONGEST_TOKEN, Role, looks_capped
from transom.paging.parameters import DeclaredPaging
from transom.paging.response import PageResponse
from transom.paging.styles import END, NextPage, strongest
from transom.paging.tokens import MOST_EMPTY_PAGES, NextPageEvidence, PageToken

_LONGEST_QUOTED = 200
_EARLIER_DOUBT = "An earlier page has left a doubt, so items may be missing: see its note."
_NO_LIST = "A later page has something else in place of the list, so items may be missing."
_PLAIN, _DOUBTED = PageFacts(), PageFacts(is_doubted=True)


def detect(page: PageResponse) -> PageInfo:
    """The `PageInfo` of `page`: its next token, its total, and any doubt."""
    has_more, token = _next_page(page)
    doubt = _doubt(page, has_more, token)
    if token and doubt:
        token = token._replace(progress=token.progress._replace(is_doubted=True))
    cursor = token.encode() if token and page.declared.is_read else ""
    path, total, facts = page.body.path, _total(page), _facts(page, token, doubt)
    if 0 < len(cursor) <= LONGEST_TOKEN:
        return PageInfo(path, cursor, True, total, doubt, bool(doubt), facts)
    if has_more is False or (doubt and not has_more):
        return PageInfo(path, None, None if doubt else False, total, doubt, bool(doubt), facts)
    incomplete = has_more or _may_be_cut_off(page, token)
    notes = [doubt] if doubt else []
    if incomplete or page.token or _can_page(page):
        notes += [_what_is_unknown(page, has_more), _how_to_go_on(page, token)]
    return PageInfo(path, None, has_more, total, " ".join(notes) or None, incomplete, facts)


def detect_unpaged(
    declared: DeclaredPaging,
    call: Call,
    answer: Answer,
    outcome: Outcome,
    body: PageFields,
) -> PageInfo:
    """The `PageInfo` of a list whose document and answer have no sign of paging.

    It gives no token or total, only any doubt, and is much faster than `detect`.
    """
    is_end = body.list == EMPTY_LIST or declared.promises_next
    doubt = None
    if declared.is_read:
        doubt = checks.unexplained(declared, call, answer, outcome, body)
    has_more = False if is_end and not doubt else None
    return PageInfo(
        body.path, None, has_more, None, doubt, bool(doubt), _DOUBTED if doubt else _PLAIN
    )


def _doubt(page: PageResponse, has_more: bool | None, token: PageToken | None) -> str | None:
    if page.before.items and page.token and page.body.list is None:
        is_promised = page.token.basis is not NextPageEvidence.GUESSED and page.http.status == 200
        if not page.is_blank or (is_promised and page.content is None):
            return _NO_LIST
    doubt = page.doubt or checks.changed_total(page)
    if not doubt and (page.declared.is_read or page.declared.can_page):
        # The document's promise alone does not show the end.
        has_signs = (
            page.token or page.body.fields or page.total is not None or "link" in page.http.headers
        )
        is_end_shown = has_more is False and bool(has_signs)
        doubt = checks.unexplained(
            page.declared,
            page.request.call,
            page.answer,
            page.outcome,
            page.body,
            has_next=bool(has_more),
            is_end_shown=is_end_shown or token is not None,
        )
    return doubt or (_EARLIER_DOUBT if page.before.is_doubted else None)


def _total(page: PageResponse) -> int | None:
    """The list's total, or `None` once that is shown to count something other than the items."""
    is_passed = page.total is not None and page.before.is_exact and page.seen > page.total
    return (
        None
        if page.before.is_filtered or (is_passed and not page.is_inclusive and not page.is_repeat)
        else page.total
    )


def _facts(page: PageResponse, token: PageToken | None, doubt: str | None) -> PageFacts:
    is_first = page.token is None and page.is_from_start
    is_walked = page.request.call.page_choice is not None and page.declared.is_read
    return PageFacts(
        is_first=is_first and not any(page.body.values(["previous"])),
        is_blank=page.is_blank,
        is_doubted=doubt is not None,
        is_guess=token is not None and token.basis is NextPageEvidence.GUESSED,
        is_counted=page.is_counted,
        is_inclusive=page.is_inclusive,
        can_narrow=token is not None and token.role in (Role.OFFSET, *names.OPAQUE),
        next_but_one=ahead.next_but_one(page, token) if token and is_walked else "",
    )


def _next_page(page: PageResponse) -> NextPage:
    if page.is_repeat:
        was_promised = page.token is not None and page.token.basis is not NextPageEvidence.GUESSED
        if page.says_more is False and not was_promised:
            return END
        return NextPage(was_promised or page.says_more or None)
    if _holds_everything(page):
        return END
    announced = _announced(page)
    if announced and announced.token:
        return _announced_page(page, announced.token)
    shows_more = bool(announced and announced.exists) or _shows_more(page)
    if not shows_more and _shows_end(page, announced):
        return END
    derived = strongest(style(page) for style in styles.DERIVING_STYLES)
    has_new_items = page.body.count and not page.is_stale
    if derived and derived.token and (has_new_items or _goes_on_after_empty_page(page)):
        basis = NextPageEvidence.COUNTED if shows_more else NextPageEvidence.GUESSED
        return NextPage(shows_more or None, page.continued(derived.token, basis))
    return NextPage(shows_more or None)


def _goes_on_after_empty_page(page: PageResponse) -> bool:
    if page.body.list is None and not page.is_blank:
        return False
    if page.before.is_filtered or page.is_stale:
        return page.before.empty_pages < MOST_EMPTY_PAGES
    return bool(page.says_more or _pages_left(page))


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
    if is_same and not page.body.count:  # To follow it would never end.
        return NextPage(_shows_more(page) or None)
    if is_same or page.says_more is False:
        return NextPage(None, page.continued(token, NextPageEvidence.GUESSED))
    return NextPage(True, page.continued(token, NextPageEvidence.ANNOUNCED))


def _shows_more(page: PageResponse) -> bool:
    return bool(page.says_more or page.lacks_items or _pages_left(page))


def _shows_end(page: PageResponse, announced: NextPage | None) -> bool:
    if page.says_more is False or announced is END:
        return True
    if page.before.is_filtered:  # An empty page proves nothing there.
        return (page.is_empty or page.is_stale) and page.is_covered
    if page.is_empty or (page.is_blank and (page.total == 0 or not page.answer.members)):
        return True
    if _reached_total(page) or (_pages_left(page) is False and not page.doubts_its_end):
        return True
    if announced:
        return False
    if page.token and page.token.basis is NextPageEvidence.ANNOUNCED:
        return True  # An API that announced this page would have announced another.
    # The document's promise counts only where the answer gives no reason to look further.
    would_count = page.counted_role and (
        page.doubts_its_end or page.token or page.is_full or page.total is not None
    )
    return page.body.data is not None and page.declared.promises_next and not would_count


def _reached_total(page: PageResponse) -> bool:
    """True if the items read equal the total. If there are more, the field was not a total."""
    if page.body.list is None or page.seen != page.total or page.total_changed:
        return False
    may_count_page = page.total == page.body.count == page.body.number(["total"])
    return not (may_count_page and page.counted_role and page.is_full)


def _pages_left(page: PageResponse) -> bool | None:
    """Whether more pages follow, by a stated number of pages. `None` if none shows it."""
    by_number = page.counted_role is Role.PAGE
    if not by_number and (page.token or page.before.items):
        return None
    if (count := page.body.number(names.PAGE_COUNT)) is not None:
        if page.before.pages + 1 < count:
            return page.before.is_exact or None
        return None if page.total_changed else False
    last = page.body.number(names.LAST_PAGE)
    if last and last > 1 and page.token is None and page.body.number(names.CURRENT[Role.PAGE]) == 1:
        return True
    return (
        False if by_number and last is not None and (page.number(Role.PAGE) or 0) >= last else None
    )


def _holds_everything(page: PageResponse) -> bool:
    """Whether a first page is the whole list. Some APIs give it whole and still link on."""
    if not page.total or page.token or page.says_more:
        return False
    if page.http.headers.keys().isdisjoint(names.TOTAL_HEADERS):
        return False  # A body's `total` may count this page alone.
    return page.total == page.body.count and not page.is_full


def _can_page(page: PageResponse) -> bool:
    """Whether the operation may be paged: it takes a position, or a size that is unknown."""
    declared = page.declared
    return declared.can_page or (bool(declared.sizes) and page.size is None)


def _may_be_cut_off(page: PageResponse, token: PageToken | None) -> bool:
    count, declared = page.body.count, page.declared
    if page.is_repeat:
        if page.is_inclusive:  # A whole page of items has the value that the next would start at.
            return count >= page.start.size > 1
        # Only after the first page can a repeat mean an ignored parameter.
        return (page.before.pages == 1 or page.body.has_equal_items) and page.may_be_full
    if page.is_full or page.before.is_filtered or (page.http.status == 206 and not page.range):
        return True
    if token is not None:  # A write's next page is never tried.
        return page.size is None or looks_capped(count, 10)
    after = page.parameters.get(Role.AFTER)
    if after and after.is_open and page.is_round and not (page.body.has_ids or page.token):
        return True  # It may take an item's id, under a name that is not known.
    # A round number of items looks like the API's cap.
    has_unused_offset = Role.OFFSET in page.parameters and not declared.positions
    is_round = looks_capped(count, 10 if has_unused_offset else 50)
    return bool(is_round and declared.sizes and not declared.positions)


def _what_is_unknown(page: PageResponse, has_more: bool | None) -> str:
    if page.is_repeat:
        return "The API gave the page before again: the list has ended, or it was not paged."
    if page.before.is_filtered:
        return "The API leaves items out of its pages, so an empty page does not show the end."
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
        # A token may be a field of the answer, and `redact` does not reach a note.
        may_quote = token and (type(token.value) is int or not page.request.call.tool.output.redact)
        if token and may_quote and parameter and len(str(token.value)) <= _LONGEST_QUOTED:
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
