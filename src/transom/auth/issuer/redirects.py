"""Which redirect URIs a client may have, and when two are the same."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

MAX_URIS = 10

_MAX_LENGTH = 2000
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
# Stricter than any browser, so that the host shown to the person is the one that gets the code:
# no userinfo, backslash, wildcard, fragment or text outside ASCII.
_URI = re.compile(
    r"(?P<scheme>[A-Za-z][A-Za-z0-9+.-]*):"
    r"(?://(?P<host>[\w.-]+|\[[0-9A-Fa-f:]+\])(?::(?P<port>\d{1,5}))?(?![^/?])|(?=/[^/]))"
    r"(?P<rest>[\w.~!$&'()+,;=:@%/?-]*)",
    re.ASCII,
)


class RedirectUri(NamedTuple):
    """A parsed redirect URI. `rest` is its path and query."""

    scheme: str
    host: str
    port: str
    rest: str

    @property
    def is_loopback(self) -> bool:
        return self.host in _LOOPBACK

    @property
    def is_web(self) -> bool:
        return self.scheme in ("http", "https")


def parse(uri: str) -> RedirectUri | None:
    match = _URI.fullmatch(uri) if len(uri) <= _MAX_LENGTH else None
    if match is None or int(match["port"] or 0) > 65535:
        return None
    rest = "/" + match["rest"].removeprefix("/")
    return RedirectUri(
        match["scheme"].lower(), (match["host"] or "").lower(), match["port"] or "", rest
    )


def usable(uris: Iterable[object], app_schemes: Collection[str]) -> tuple[str, ...]:
    kept = (uri for uri in uris if isinstance(uri, str) and _is_usable(parse(uri), app_schemes))
    return tuple(dict.fromkeys(kept))[:MAX_URIS]


def is_registered(uri: str, registered: Iterable[str]) -> bool:
    wanted = _comparable(uri)
    return wanted is not None and any(wanted == _comparable(known) for known in registered)


def _is_usable(redirect: RedirectUri | None, app_schemes: Collection[str]) -> bool:
    if redirect is None:
        return False
    if redirect.scheme == "https":
        return bool(redirect.host)
    return redirect.is_loopback if redirect.scheme == "http" else redirect.scheme in app_schemes


def _comparable(uri: str) -> RedirectUri | None:
    """`uri` without a loopback port, since a native app takes any (RFC 8252, section 7.3)."""
    redirect = parse(uri)
    if redirect and redirect.scheme == "http" and redirect.is_loopback:
        return redirect._replace(port="")
    return redirect
