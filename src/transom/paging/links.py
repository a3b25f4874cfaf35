"""Next-page URLs: finding one in `Link`, and keeping it as a short change to the first URL.

A token never holds a host, so paging stays on the configured upstream whatever a link says.
"""

import re
from collections.abc import Collection
from urllib.parse import unquote, unquote_plus, urljoin, urlsplit

from transom.urls import leaves_its_place, percent_but

CHANGES, WHOLE = "q", "u"
"""A token's first letter: changes to the first query, or a path and a whole query."""
PAGE_RELATIONS = frozenset({"next", "prev", "previous", "first", "last"})

# RFC 8288, section 3. A comma or a semicolon may stand inside the brackets and inside quotes.
_LINK = re.compile(r'<([^<>]*+)>((?:[^",<]++|"(?:[^"\\]|\\.)*+"?)*+)')
_ATTRIBUTE = re.compile(r';\s*+([\w*-]++)\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^;]*+))')
_as_url = percent_but("/?:@!$&'()*+,;=[]")
_WORD = re.compile(r"[\w-]+")
_FORMAT = re.compile(r"(\.(json|jsonld|php|aspx)|\(\))/?$")
_REMOVED = "^"  # Never left bare by `_as_url`.

Query = dict[str, list[str]]
"""Entries as they were written, by decoded name."""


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
    """A token in base64 may start with a slash too, so a bare path is not enough."""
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
) -> str | None:
    """`None` if `link` cannot be read, or leads to something else outside `within`.

    `current` gave the link, `first` is the first page, and `base` the API: all are URLs of the
    configured upstream. No link can change or remove the parameters named in `kept`. `paging`
    names the operation's paging parameters.
    """
    try:
        target = urlsplit(urljoin(current, _as_url(link.partition("#")[0])))
    except ValueError:
        return None
    start = urlsplit(first)
    path = _our_path(target.path, start.path, urlsplit(base).path)
    wanted = {name: entries for name, entries in _parsed(target.query).items() if name not in kept}
    if not f"{path}/".startswith(urlsplit(within).path.rstrip("/") + "/"):
        # Only the query of such a link is used, and only if it is plainly about this list.
        if not _ends_alike(path, start.path) and wanted.keys().isdisjoint(paging):
            return None
        path = start.path
    if path != start.path:
        return None if leaves_its_place(path) else f"{WHOLE}{path}?{_written(wanted)}"
    had = {name: entries for name, entries in _parsed(start.query).items() if name not in kept}
    changes = {
        name: entries
        for name, entries in wanted.items()
        if _values(entries) != _values(had.get(name, []))
    }
    for name in had.keys() - wanted.keys():
        changes[name] = [_REMOVED + had[name][0].partition("=")[0]]
    short, whole = CHANGES + _written(dict(sorted(changes.items()))), f"{WHOLE}?{_written(wanted)}"
    return min(short, whole, key=len)


def follow(token: str, first: str, kept: Collection[str]) -> str:
    if token[0] == CHANGES:
        return changed(first, token[1:])
    start = urlsplit(first)
    path, _, query = token[1:].partition("?")
    ours = {name: entries for name, entries in _parsed(start.query).items() if name in kept}
    return _joined(f"{start.scheme}://{start.netloc}{path or start.path}", ours | _parsed(query))


def changed(url: str, changes: str) -> str:
    """`url` with the entries of `changes` in place of any of the same names."""
    address, _, query = url.partition("?")
    entries = _parsed(query)
    for name, replacing in _parsed(changes).items():
        if replacing[0].startswith(_REMOVED):
            entries.pop(name[1:], None)
        else:
            entries[name] = replacing
    return _joined(address, entries)


def _our_path(path: str, ours: str, base: str) -> str:
    """Behind a proxy, a link may have another prefix before the operation's own path."""
    own = ours[len(base) :].rstrip("/")
    if path.rstrip("/") == ours.rstrip("/"):
        return path
    if own and unquote(path).rstrip("/").endswith(unquote(own)):
        return ours
    _, found, below = path.partition(f"{own}/")
    return f"{base}{own}/{below}" if own and found and not path.startswith(ours) else path


def _ends_alike(path: str, ours: str) -> bool:
    """`/tickets.json` and `/tickets` end in the same word, as do `/chats('c')` and `/chats/c`."""
    last_words = [_WORD.findall(_FORMAT.sub("", unquote(one).lower()))[-1:] for one in (path, ours)]
    return last_words[0] == last_words[1]


def _parsed(query: str) -> Query:
    entries: Query = {}
    for entry in filter(None, query.split("&")):
        entries.setdefault(unquote_plus(entry.partition("=")[0]), []).append(entry)
    return entries


def _values(entries: list[str]) -> list[str]:
    return [unquote_plus(entry.partition("=")[2], "latin-1") for entry in entries]


def _written(query: Query) -> str:
    return "&".join(entry for entries in query.values() for entry in entries)


def _joined(address: str, query: Query) -> str:
    return f"{address}?{_written(query)}" if query else address
