"""Puts the configured headers and query on a request, and keeps them out of its answer."""

import re
from urllib.parse import quote, quote_plus, unquote_plus

from msgspec.structs import replace

from transom.config import UpstreamSettings
from transom.model import Caller, fill_caller
from transom.problems import Problem
from transom.upstream.messages import Answer, Request
from transom.version import __version__

# Proxies change the ETag of what they compress, and `If-Match` then never matches.
_DEFAULTS = {"User-Agent": f"transom/{__version__}", "Accept-Encoding": "identity"}
_SECRET_HEADER = re.compile("auth|key|token|secret|cookie|password", re.IGNORECASE)
_SHORTEST_SECRET = 8
_HIDDEN = "hidden"


class Credentials:
    def __init__(self, settings: UpstreamSettings) -> None:
        self._headers = settings.headers
        self._query = settings.query
        # An API repeats its URL in links, and a credential that it dislikes in errors.
        self._in_any_answer = {
            f"{encode(name)}={encode(value)}": f"{encode(name)}={_HIDDEN}"
            for name, value in settings.query.items()
            for encode in (str, quote_plus, _encode)
            if len(value) >= _SHORTEST_SECRET
        }
        secrets = [*settings.query.values()] + [
            value.rpartition(" ")[2]
            for name, value in settings.headers.items()
            if _SECRET_HEADER.search(name)
        ]
        self._in_errors = self._in_any_answer | {
            secret: _HIDDEN for secret in secrets if len(secret) >= _SHORTEST_SECRET
        }

    def headers(self, request: Request, caller: Caller, more: dict[str, str]) -> dict[str, str]:
        """What is configured beats what an agent chose, in any spelling of the name."""
        own = caller.credential
        ours = {
            name: _fill_header(value, caller) if "{caller." in value else value
            for name, value in self._headers.items()
            if own is None or name.lower() in own.keep_headers
        }
        merged: dict[str, tuple[str, str]] = {}
        for layer in (_DEFAULTS, request.headers, ours, more):
            for name, value in layer.items():
                lower = name.lower()
                if lower == "cookie" and lower in merged:
                    merged[lower] = name, _join_cookies(value, merged[lower][1])
                elif lower != "content-type" or lower not in merged:  # The body knows its type.
                    merged[lower] = name, value
        return dict(merged.values())

    def url(self, url: str, caller: Caller) -> str:
        if not self._query or caller.credential is not None:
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

    def conceal(self, answer: Answer, url: str, token: str | None) -> Answer:
        """`answer` as the answer to `url`, without what it repeats of the service credential."""
        hidden = self._in_any_answer
        if answer.status >= 400:
            hidden = self._in_errors
            if token and len(token) >= _SHORTEST_SECRET:
                hidden = hidden | {token: _HIDDEN}
        if not hidden and answer.url == url:
            return answer
        headers, body = answer.headers, answer.body
        for secret, mask in hidden.items():
            headers = {name: value.replace(secret, mask) for name, value in headers.items()}
            body = body.replace(secret.encode(), mask.encode())
        return replace(answer, headers=headers, body=body, url=url)


def _encode(text: str) -> str:
    return quote(text, safe="")


def _fill_header(template: str, caller: Caller) -> str:
    value = fill_caller(template, caller)
    if not value.isprintable():
        raise Problem(
            "forbidden",
            "This account's name has a control character, so it cannot be sent to the API.",
            retryable=True,
        )
    return value


def _join_cookies(ours: str, theirs: str) -> str:
    """Servers differ on which of two cookies of one name counts, so only ours is sent."""
    taken = {cookie.partition("=")[0].strip() for cookie in ours.split(";")}
    cookies = (cookie.strip() for cookie in theirs.split(";"))
    return "; ".join([ours, *(one for one in cookies if one.partition("=")[0] not in taken)])
