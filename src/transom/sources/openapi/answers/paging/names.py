"""What APIs call the parts of paging. Names are compared in the form that `plain` gives."""

from enum import StrEnum
from itertools import chain

_PUNCTUATION = str.maketrans("", "", "-.$@[]")


def plain(name: str) -> str:
    name = name.lower().replace("_", "")
    return name if name.isalnum() else name.translate(_PUNCTUATION)


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


class Role(StrEnum):
    """What a parameter says. The letter stands in tokens, so it never changes."""

    CURSOR = "c"
    AFTER = "a"
    BEFORE = "b"
    PAGE = "p"
    OFFSET = "o"
    SIZE = "s"


# The likeliest name comes first.
PARAMETERS = {
    Role.CURSOR: _words(
        "pagetoken cursor pagecursor startcursor nextcursor nextpagetoken nexttoken "
        "paginationtoken continuationtoken continuation continue marker skiptoken scrollid next"
    ),
    Role.AFTER: _words("startingafter afterid startafter pageafter after"),
    Role.BEFORE: _words("endingbefore beforeid pagebefore before"),
    Role.PAGE: _words("page pagenumber pagenum pageno pageindex currentpage paginationpage"),
    Role.OFFSET: _words("offset pageoffset skip startindex startat start"),
    Role.SIZE: _words("limit perpage pagesize pagelimit size count maxresults top take rows max"),
}

_OPAQUE = (Role.CURSOR, Role.AFTER)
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
            "aftercursor cursorafter"
        ),
        _OPAQUE,
    ),
    "nextpage": (Role.PAGE, *_OPAQUE),
    **dict.fromkeys(_words("nextoffset nextpageoffset nextstart nextpagestart"), (Role.OFFSET,)),
    "next": (*_OPAQUE, Role.PAGE, Role.OFFSET),
}
# These may as well repeat the request, or be there on the last page too.
MAYBE_NEXT = _words(
    "endcursor continuationtoken continuation continue cursor after marker pagetoken scrollid"
)
INSIDE_NEXT = _words("href url uri link starting_after after cursor token page offset")

MORE = _words(
    "hasmore hasnext hasnextpage hasmoreitems hasmoreresults more moreresults istruncated"
)
NO_MORE = _words("islast islastpage lastpage last endofstream")
TOTAL = _words(
    "totalcount totalitems totalelements totalresults totalrecords totalentries totalsize "
    "odatacount total"
)
COUNTED = _words("count previous")
ERRORS = _words("error errors")
PAGE_COUNT = _words("totalpages pagecount numpages pages lastpage")
CURRENT = {
    Role.PAGE: _words("page currentpage pagenumber pageindex number"),
    Role.OFFSET: _words("offset startindex startat skip start"),
}

LISTS = _words("data items results records entries content value values resources list hits rows")
NOT_LISTS = frozenset(_words("errors warnings included links schemas sort facets"))
# Objects that may hold the list, and those that may hold the fields above.
HOLDS_LIST = _words("data result results response embedded hits messages")
HOLDS_FIELDS = frozenset(
    _words(
        "meta metadata responsemetadata pagination paging page pages pageinfo links cursor "
        "cursors info resultinfo additionaldata"
    )
)
IDS = ("id", "uuid", "_id", "Id", "ID")

TOTAL_HEADERS = _words("x-total-count x-total total-count total-objects total-records x-wp-total")
NEXT_HEADERS = {
    "next-page": NEXT["nextpage"],
    "x-next-page": NEXT["nextpage"],
    "x-next-cursor": _OPAQUE,
    "x-ms-continuationtoken": _OPAQUE,
}

FIELDS = frozenset(
    chain(NEXT, MAYBE_NEXT, MORE, NO_MORE, TOTAL, PAGE_COUNT, *CURRENT.values(), COUNTED, ERRORS)
)
"""Every field that is ever looked at."""
HEADERS = frozenset({"link", *NEXT_HEADERS, *TOTAL_HEADERS})
