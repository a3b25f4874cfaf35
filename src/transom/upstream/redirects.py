"""Where a redirect leads."""

from urllib.parse import quote, urldefrag, urljoin, urlsplit

from msgspec.structs import replace

from transom.upstream.messages import Answer, Request

MOST_REDIRECTS = 5
REDIRECTS = frozenset({301, 302, 303, 307, 308})
_PORTS = {"http": 80, "https": 443}


def redirected(request: Request, answer: Answer) -> Request | None:
    """The request that `answer` asks for next, if it names a plain HTTP address."""
    if answer.status not in REDIRECTS or not (location := answer.headers.get("location")):
        return None
    try:
        url = encoded(urljoin(request.url, location))
        if origin(url)[0] not in _PORTS or urlsplit(location).username is not None:
            return None
    except ValueError:
        return None
    if answer.status == 303 and request.method != "HEAD":
        headers = {k: v for k, v in request.headers.items() if k.lower() != "content-type"}
        return replace(request, method="GET", url=url, headers=headers, body=None)
    return replace(request, url=url)


def encoded(url: str) -> str:
    """`url` without its fragment, and with spaces and accents percent-encoded."""
    return quote(urldefrag(url).url, safe="%/:?@[]!$&'()*+,;=")


def origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or _PORTS.get(parts.scheme)
