"""Origins, escaping, loopback addresses and well-known URLs, which both sides of the server use."""

import re
from collections.abc import Callable
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import quote, unquote, urlsplit

HTTP_PORTS = {"http": 80, "https": 443}

_LONE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_SLASHES = re.compile(r"[/\\]")


def origin(url: str) -> tuple[str, str | None, int | None]:
    """The scheme, host and port (RFC 6454). Raises `ValueError` for a malformed host or port."""
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or HTTP_PORTS.get(parts.scheme)


def percent_but(safe: str) -> Callable[[str], str]:
    """Lets `safe` and every `%XX` through, as `allowReserved` does."""
    return lambda text: quote(_LONE_PERCENT.sub("%25", text), safe=f"{safe}%")


def leaves_its_place(segment: str) -> bool:
    """Whether a part of a path is empty, or steps to another path."""
    # Servlet containers drop what follows a semicolon before they resolve dots.
    parts = _SLASHES.split(unquote(segment))
    return not any(parts) or any(part.partition(";")[0] in (".", "..") for part in parts)


@lru_cache(maxsize=256)
def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False


def issuer_metadata_urls(issuer: str) -> list[str]:
    """Where RFC 8414 and OpenID Connect put an issuer's metadata, in the order that MCP tries."""
    parts = urlsplit(issuer)
    root, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
    return [
        f"{root}/.well-known/oauth-authorization-server{path}",
        f"{root}/.well-known/openid-configuration{path}",
        f"{root}{path}/.well-known/openid-configuration",
    ]
