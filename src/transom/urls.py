"""Origins, escaping, loopback addresses and well-known URLs, for the server and its client."""

import re
from collections.abc import Callable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from urllib.parse import quote, unquote, urlsplit

Origin = tuple[str, str | None, int | None]

HTTP_PORTS = {"http": 80, "https": 443}

_LONE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_SLASHES = re.compile(r"[/\\]")


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def origin(url: str) -> Origin:
    """The scheme, host and port (RFC 6454). Raises `ValueError` for a malformed host or port."""
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or HTTP_PORTS.get(parts.scheme)


def origin_or_none(url: str) -> Origin | None:
    try:
        return origin(url)
    except ValueError:
        return None


def percent_but(safe: str) -> Callable[[str], str]:
    """A percent-encoder that leaves `safe` and every `%XX` as they are, as `allowReserved` does."""
    return lambda text: quote(_LONE_PERCENT.sub("%25", text), safe=f"{safe}%")


def leaves_its_place(segment: str) -> bool:
    """Whether a path segment is empty or has `.` or `..`, and so would name another path."""
    # Servlet containers drop what follows a semicolon before they resolve dots.
    parts = _SLASHES.split(unquote(segment))
    return not any(parts) or any(part.partition(";")[0] in (".", "..") for part in parts)


@lru_cache(maxsize=256)
def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False


def is_below_localhost(host: str) -> bool:
    return host.lower().removesuffix(".").endswith(".localhost")


def parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address


@lru_cache(maxsize=4096)
def limit_key(address: str) -> str:
    """The key that an address is limited by: itself or, for IPv6, the /64 that a customer holds."""
    parsed = parse_address(address)
    if isinstance(parsed, IPv6Address):
        return str(IPv6Network((int(parsed), 64), strict=False))
    return str(parsed or address)


def issuer_metadata_urls(issuer: str) -> list[str]:
    """Where RFC 8414 and OpenID Connect put an issuer's metadata, in the order that MCP tries."""
    parts = urlsplit(issuer)
    root, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
    return [
        f"{root}/.well-known/oauth-authorization-server{path}",
        f"{root}/.well-known/openid-configuration{path}",
        f"{root}{path}/.well-known/openid-configuration",
    ]
