"""Puts the configured headers and query on a request."""

from collections.abc import Callable, Sequence
from urllib.parse import quote, unquote_plus

from msgspec.structs import replace

from transom.config import UpstreamSettings
from transom.config.placeholders import placeholders_in
from transom.model import Caller, Credential, fill_caller
from transom.problems import Problem
from transom.upstream.messages import HttpRequest
from transom.version import __version__

# Proxies change the ETag of what they compress, and `If-Match` then never matches.
_DEFAULTS = {"User-Agent": f"transom/{__version__}", "Accept-Encoding": "identity"}


class ServiceCredentials:
    """The headers and query parameters that `[upstream]` adds to each request."""

    def __init__(self, settings: UpstreamSettings) -> None:
        self._settings = settings
        self._headers = settings.headers
        self._query = settings.query
        self._parts: dict[tuple[object, ...], ServiceCredentials] = {}

    def kept_with(self, own: Credential, caller: Caller) -> "ServiceCredentials":
        """Returns the configured values that are still sent with the caller's credential `own`."""
        kind = (bool(caller.id), *own.keep_headers, None, *own.headers)
        if (part := self._parts.get(kind)) is None:
            kept, in_doubt = self._settings.beside_own(own.keep_headers, own.headers)
            # Start-up refuses this case, unless an authenticator made the credential.
            if in_doubt and caller.id:
                advice = in_doubt_advice(in_doubt, "the caller's Credential", "[upstream]")
                detail = (
                    f"Nothing was sent, as the server's operator has a choice to make. {advice}"
                )
                raise Problem("forbidden", detail, retryable=True)
            part = self._parts[kind] = self._only(lambda name, _: name in kept)
        return part

    def without(self, unknown: frozenset[str]) -> "ServiceCredentials":
        """Returns the values that need none of the `{caller.NAME}` in `unknown`."""
        return self._only(lambda _, value: unknown.isdisjoint(placeholders_in(value)))

    def _only(self, keeps: Callable[[str, str], bool]) -> "ServiceCredentials":
        headers, query = (
            {name: value for name, value in values.items() if keeps(name, value)}
            for values in (self._headers, self._query)
        )
        return ServiceCredentials(replace(self._settings, headers=headers, query=query))

    def headers(self, request: HttpRequest, caller: Caller, more: dict[str, str]) -> dict[str, str]:
        """Merges the default headers, the request's, the configured ones and `more`.

        Later ones win, whatever the case of the name, so an agent cannot replace a configured one.
        """
        ours = {
            name: _fill_header(value, caller) if "{caller." in value else value
            for name, value in self._headers.items()
        }
        plain = {**_DEFAULTS, **request.headers, **ours, **more}
        given = len(_DEFAULTS) + len(request.headers) + len(ours) + len(more)
        if len(set(map(str.lower, plain))) == given:  # No name is there twice, as is usual.
            return plain
        merged: dict[str, tuple[str, str]] = {}
        for layer in (_DEFAULTS, request.headers, ours, more):
            for name, value in layer.items():
                lower = name.lower()
                if lower == "cookie" and lower in merged:
                    merged[lower] = name, _join_cookies(value, merged[lower][1])
                elif lower != "content-type" or lower not in merged:  # The body's own type wins.
                    merged[lower] = name, value
        return dict(merged.values())

    def url(self, url: str, caller: Caller) -> str:
        if not self._query:
            return url
        address, _, query = url.partition("?")
        pairs = [
            pair
            for pair in query.split("&")
            if pair and unquote_plus(pair.partition("=")[0]) not in self._query
        ]
        for name, value in self._query.items():
            pairs.append(f"{_encode(name)}={_encode(fill_caller(value, caller))}")
        return f"{address}?{'&'.join(pairs)}"


def in_doubt_advice(names: Sequence[str], sign_in: str, table: str) -> str:
    return (
        f"Callers bring their own credential, and it is not clear whether to send "
        f"{', '.join(names)} of {table} with it. List what every call needs, such as a tenant or "
        f"an environment, in keep_headers of {sign_in}. List what belongs to the service "
        f"credential in service_only of {table}."
    )


def _encode(text: str) -> str:
    return quote(text, safe="")


def _fill_header(template: str, caller: Caller) -> str:
    value = fill_caller(template, caller)
    if not value.isprintable():
        raise Problem(
            "forbidden",
            "This account or workspace has a control character in its name, so nothing was sent.",
            retryable=True,
        )
    return value


def _join_cookies(ours: str, theirs: str) -> str:
    """Joins two `Cookie` headers, without those of `theirs` whose name `ours` has too.

    Servers differ on which of two cookies of one name counts.
    """
    taken = {cookie.partition("=")[0].strip() for cookie in ours.split(";")}
    cookies = (cookie.strip() for cookie in theirs.split(";"))
    return "; ".join([ours, *(one for one in cookies if one.partition("=")[0] not in taken)])
