"""What APIs call the parts of paging. Names are compared in the form that `normalize` gives."""

import re
from enum import StrEnum
from itertools import chain

from transom.naming import cached_by_name

LONGEST_TOKEN = 8000

_PUNCTUATION = str.maketrans("", "", "-.$@[]")


@cached_by_name
def normalize(name: str) -> str:
    name = name.lower().replace("_", "")
    return name if name.isalnum() else name.removeprefix("hydra:").translate(_PUNCTUATION)


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def looks_capped(count: int, step: int = 5) -> bool:
    """Whether `count` is a positive multiple of `step`, as an API's page cap nearly always is."""
    return count > 0 and count % step == 0


class Role(StrEnum):
    """The way in which a parameter chooses a page. Tokens hold the letter: never change it."""

    CURSOR = "c"
    AFTER = "a"
    BEFORE = "b"
    PAGE = "p"
    OFFSET = "o"
    RANGE = "r"
    LINK = "l"


# The likeliest name comes first.
PARAMETERS = {
    Role.CURSOR: _words(
        "pagetoken cursor pagecursor startcursor nextcursor nextpagetoken nexttoken "
        "paginationtoken continuationtoken continuation continue marker skiptoken scrollid "
        "bookmark exclusivestartkey next"
    ),
    Role.AFTER: _words("startingafter afterid sinceid startafter pageafter after"),
    Role.BEFORE: _words("endingbefore beforeid pagebefore before"),
    Role.PAGE: _words("page pagenumber pagenum pageno pageindex currentpage paginationpage"),
    Role.OFFSET: _words(
        "offset pageoffset paginationoffset paginationstart resultoffset skip skipcount "
        "startindex startat start from"
    ),
}
COUNTERS = frozenset((*PARAMETERS[Role.PAGE], *PARAMETERS[Role.OFFSET]))
SIZE = _words("limit perpage pagesize pagelimit hitsperpage maxresults")
"""Names for the size of a page, as a parameter or as an answer's field."""
MAYBE_SIZE = _words("maxitems size count top take rows max")
"""Names that may mean a page's size, but also a filter or a bound on the whole list."""
SIZE_PARAMETERS = (
    *SIZE,
    *_words("paginationlimit paginationpagesize resultrecordcount itemsperpage"),
    *MAYBE_SIZE,
)
HOLDS_PARAMETERS = _words("page paging pagination pageable")

OPAQUE = (Role.CURSOR, Role.AFTER)
# Fields that hold the next page's URL or token, and the parameters that may take the token.
NEXT = {
    **dict.fromkeys(
        _words(
            "nexturl nextlink odatanextlink nextpageurl nextpageuri nextpagelink nextrecordsurl"
        ),
        (),
    ),
    **dict.fromkeys(
        _words(
            "nextcursor nextpagetoken nexttoken nextpagecursor nextmarker nextcontinuationtoken "
            "aftercursor cursorafter lastevaluatedkey"
        ),
        OPAQUE,
    ),
    "nextpage": (Role.PAGE, *OPAQUE),
    **dict.fromkeys(_words("nextoffset nextpageoffset nextstart nextpagestart"), (Role.OFFSET,)),
    "next": (*OPAQUE, Role.PAGE, Role.OFFSET),
}
# Fields that may hold the next token, but may also echo the request or be on the last page.
MAYBE_NEXT = _words(
    "endcursor continuationtoken continuation continue cursor after marker pagetoken scrollid "
    "bookmark"
)
# A sync token comes with the last page, and asks for later changes.
_UNLISTED_NEXT = re.compile(r"next(?!sync|delta)\w*(token|cursor|marker|key|batch)")
INSIDE_NEXT = _words("href url uri link starting_after after cursor token page offset")

MORE = _words(
    "hasmore hasnext hasnextpage hasmoreitems hasmoreresults more moreresults istruncated "
    "morerecords moreitemsincollection exceededtransferlimit"
)
NO_MORE = _words("islast islastpage lastpage last endofstream")
TOTAL = _words(
    # A count of what matches comes first: beside one, a total is that of the whole table.
    "filtercount filteredcount recordsfiltered totalfiltered filteredtotal "
    "totalcount totalitems totalelements totalresults totalrecords totalentries totalsize "
    "totalhits numfound odatacount total"
)
COUNTED = _words("count previous")
PAGE_COUNT = _words("totalpages pagecount numpages nbpages pages")
LAST_PAGE = ("lastpage",)
CURRENT = {
    Role.PAGE: _words("page currentpage pagenumber pageindex number"),
    Role.OFFSET: _words("offset startindex startat skip start"),
}

LISTS = _words(
    "data items results records entries content value values resources list hits rows member entry"
)
LINK_LISTS = ("links", "link")
NOT_LISTS = frozenset(
    _words("errors failures warnings unreachable included links link schemas sort facets")
)
# Objects that may hold the list, and those that may hold the fields above.
HOLDS_LIST = _words("data result results response embedded hits messages")
HOLDS_FIELDS = frozenset(
    _words(
        "meta metadata summary responsemetadata pagination paging page pages pageinfo links cursor "
        "cursors listmetadata info resultinfo additionaldata view"
    )
)

TOTAL_HEADERS = _words(
    "x-total-count x-total total-count total-objects total-records x-wp-total "
    "x-pagination-total-count x-pagination-total x-total-items x-total-results"
)
NEXT_HEADERS = {
    "next-page": NEXT["nextpage"],
    "x-next-page": NEXT["nextpage"],
    "next-range": (Role.RANGE,),
    "x-next-cursor": OPAQUE,
    "x-continuation-token": OPAQUE,
    "x-ms-continuation": OPAQUE,
    "x-ms-continuationtoken": OPAQUE,
}

FIELDS = frozenset(
    chain(NEXT, MAYBE_NEXT, MORE, NO_MORE, TOTAL, PAGE_COUNT, *CURRENT.values(), COUNTED)
).union(SIZE)
"""Every field that is ever looked at."""
HEADERS = frozenset({"link", "content-range", *NEXT_HEADERS, *TOTAL_HEADERS})


def is_unlisted_next(name: str) -> bool:
    """Whether a field that `NEXT` lacks still looks like a token, as `nextForwardToken` does."""
    return name.startswith("next") and name not in NEXT and bool(_UNLISTED_NEXT.fullmatch(name))
