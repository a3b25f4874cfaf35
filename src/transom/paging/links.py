"""Next-page URLs: finding one in `Link`, and keeping it as a short change to the first URL.

A token never holds a host, so paging stays on the configured upstream whatever a link says.
"""

import re
from collections.abc import Collection
from urllib.parse import unquote, unquote_plus, urljoin, urlsplit

from transom.paging import names
from transom.urls import leaves_its_place, percent_but

CHANGES, WHOLE, ELSEWHERE = "q", "u", "e"
"""A token's first letter. After `q` come the changes to the first page's query, and after `u` a
path and a whole query. `e` is `u` for a path beside the operation's, whose total must match.
"""
PAGE_RELATIONS = frozenset({"next", "prev", "previous", "first", "last"})

# RFC 8288, section 3. A comma or a semicolon may stand inside the brackets and inside quotes.
_LINK = re.compile(r'<([^<>]*+)>((?:[^",<]++|"(?:[^"\\]|\\.)*+"?)*+)')
_ATTRIBUTE = re.compile(r';\s*+([\w*-]++)\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^;]*+))')
_as_url = percent_but("/?:@!$&'()*+,;=[]")
_WORD = re.compile(r"[\w-]+")
_FORMAT = re.compile(r"(\.(json|jsonld|php|aspx)|\(\))/?$")
_TEMPLATE = re.compile(r"\{[?&#/.;][\w,*.%]+\}")
_INDEX = re.compile(r"\[\d*\]$")
_NUMBER = re.compile(r"(?:^q|[?&])([^?&=]+)=(\d+)(?=&|$)")
_REMOVED = "^"  # Never left bare by `_as_url`.

Query = dict[str, list[str]]
"""A query's `name=value` entries, still percent-encoded, by decoded name."""


def relations(header: str) -> dict[str, str]:
    """The first target of each relation type."""
    found: dict[str, str] = {}
    for target, attributes in _LINK.findall(header):
        if 'results="false"' in attributes:  # Sentry links to a next page for ever.
            continue
        kinds = (a or b for name, a, b in _ATTRIBUTE.findall(attributes) if name.lower() == "rel")
        for kind in next(kinds, "").lower().split():
            found.setdefault(kind, target.strip())
    return found


def is_url(text: str) -> bool:
    """Whether `text` is a link. A bare path is not, since base64 may start with a slash."""
    return text.startswith(("http://", "https://", "?")) or ("?" in text and "=" in text)


def token_for(
    link: str,
    *,
    current: str,
    first: str,
    base: str,
    within: str,
    kept: Collection[str],
    paging: Collection[str],
    may_leave: bool,
) -> str | None:
    """The token for `link`, or `None` if it is unreadable or leaves `within` for another list.

    `current` gave the link, `first` is the first page, and `base` the API: all are URLs of the
    configured upstream. No link can change or remove the parameters named in `kept`. `paging`
    names the operation's paging parameters. With `may_leave`, a path beside `within` will do.
    """
    # RFC 6570, section 3.2.1: an expression whose variables have no values expands to nothing.
    link = _TEMPLATE.sub("", link).partition("#")[0]
    try:
        target = urlsplit(urljoin(current, _as_url(link)))
    except ValueError:
        return None
    start = urlsplit(first)
    path = _our_path(target.path, start.path, urlsplit(base).path)
    had = _parsed(start.query)
    # A fixed parameter that the link repeats is kept with its own value, which no token holds.
    wanted = {
        name: had[name] if name in kept else entries
        for name, entries in _parsed(target.query).items()
        if name in had or name not in kept
    }
    unfixed = _written({name: entries for name, entries in wanted.items() if name not in kept})
    if not f"{path}/".startswith(urlsplit(within).path.rstrip("/") + "/"):
        # Only the query of such a link is used, and only if it is plainly about this list.
        if _ends_alike(path, start.path) or not wanted.keys().isdisjoint(paging):
            path = start.path
        elif may_leave and _is_beside(path, start.path) and not leaves_its_place(path):
            return f"{ELSEWHERE}{path}?{unfixed}"
        else:
            return None
    if path != start.path:
        return None if leaves_its_place(path) else f"{WHOLE}{path}?{unfixed}"
    changes = {
        name: entries
        for name, entries in wanted.items()
        if values(entries) != values(had.get(name, []))
    }
    if not changes:  # The link leads to the first page again.
        return None
    for name in had.keys() - wanted.keys():
        changes[name] = [_REMOVED + had[name][0].partition("=")[0]]
    short = CHANGES + _written(dict(sorted(changes.items())))
    return min(short, f"{WHOLE}?{unfixed}", key=len) if wanted.keys().isdisjoint(kept) else short


def target(token: str, first: str) -> tuple[str, Query]:
    """Expands a token of `token_for` to its link: the URL up to the `?`, and the parsed query.

    `first` is the first page's URL, which supplies the host and whatever else the token omits.
    """
    if token[0] == CHANGES:
        url = changed(first, token[1:])
        return url.partition("?")[0], query_of(url)
    start = urlsplit(first)
    path, _, query = token[1:].partition("?")
    return f"{start.scheme}://{start.netloc}{path or start.path}", _parsed(query)


def position(token: str, first: str) -> dict[str, str]:
    """The query values in which the link of `token` differs from `first`, the first page's URL.

    The page size is left out, so `?page=3&limit=50` gives `{"page": "3"}`.
    """
    asked = query_of(first)
    return {
        name: values(entries)[-1]
        for name, entries in target(token, first)[1].items()
        if values(entries) != values(asked.get(name, []))
        if names.normalize(name) not in names.SIZE_PARAMETERS
    }


def counts(name: str, value: str) -> bool:
    """Whether a parameter of a link is a page's number or an offset."""
    return names.normalize(name) in names.COUNTERS and value.isdecimal() and len(value) < 9


def only_counts(token: str, first: str) -> bool:
    """Whether a token's link has the path of the URL `first`, and its `position` is all digits."""
    is_same_path = target(token, first)[0] == first.partition("?")[0]
    return is_same_path and all(value.isdecimal() for value in position(token, first).values())


def counted_on(token: str, pages: int, size: int) -> str | None:
    """A link's token, advanced by `pages` pages of `size` items each.

    Returns `None` unless the token has exactly one page number or offset.
    """
    found = [each for each in _NUMBER.finditer(token) if counts(unquote_plus(each[1]), each[2])]
    if len(found) != 1:
        return None
    [counter] = found
    is_page = names.normalize(unquote_plus(counter[1])) in names.PARAMETERS[names.Role.PAGE]
    value = int(counter[2]) + pages * (1 if is_page else size)
    return f"{token[: counter.start(2)]}{value}{token[counter.end(2) :]}"


def is_other_page(link: str, current: str) -> bool:
    """Whether `link` has the path of `current`, and a query that asks for something else."""
    path, _, query = link.partition("?")
    is_same_list = not path or _ends_alike(path, current.partition("?")[0])
    asked = query_of(current)
    adds = any(
        values(entries) != values(asked.get(name, [])) for name, entries in _parsed(query).items()
    )
    return is_same_list and adds


def query_of(url: str) -> Query:
    return _parsed(url.partition("?")[2])


def unindexed(name: str) -> str:
    """`name` without its brackets. Servers write `ids=1&ids=2` back as `ids[]` or `ids[0]`."""
    return _INDEX.sub("", name)


def changed(url: str, changes: str) -> str:
    """`url` with the entries of `changes` in place of any of the same names."""
    address, _, query = url.partition("?")
    entries = _parsed(query)
    for name, replacing in _parsed(changes).items():
        if replacing[0].startswith(_REMOVED):
            entries.pop(name[1:], None)
        else:
            entries[name] = replacing
    return joined(address, entries)


def _our_path(path: str, ours: str, base: str) -> str:
    """Maps a link's `path` to the upstream's, since behind a proxy it may have another prefix.

    `ours` is the first page's path, and `base` the path of the API's base URL.
    """
    own = ours[len(base) :].rstrip("/")
    if path.rstrip("/") == ours.rstrip("/"):
        return path
    if own and unquote(path).rstrip("/").endswith(unquote(own)):
        return ours
    _, found, below = path.partition(f"{own}/")
    return f"{base}{own}/{below}" if own and found and not path.startswith(ours) else path


def _is_beside(path: str, ours: str) -> bool:
    """Whether `path` is one step below a sibling of `ours`, as `/query/01g` is for `/queryAll`."""
    parent = ours.rstrip("/").rpartition("/")[0]
    return path.startswith(f"{parent}/") and path[len(parent) :].strip("/").count("/") == 1


def _ends_alike(path: str, ours: str) -> bool:
    """Whether two paths end in the same word, as `/tickets.json` and `/tickets` do."""
    last_words = [_WORD.findall(_FORMAT.sub("", unquote(one).lower()))[-1:] for one in (path, ours)]
    return last_words[0] == last_words[1]


def _parsed(query: str) -> Query:
    entries: Query = {}
    for entry in filter(None, query.split("&")):
        entries.setdefault(unquote_plus(entry.partition("=")[0]), []).append(entry)
    return entries


def values(entries: list[str]) -> list[str]:
    return [unquote_plus(entry.partition("=")[2], "latin-1") for entry in entries]


def _written(query: Query) -> str:
    return "&".join(entry for entries in query.values() for entry in entries)


def joined(address: str, query: Query) -> str:
    return f"{address}?{_written(query)}" if query else address
