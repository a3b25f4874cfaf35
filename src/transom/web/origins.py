"""Who may reach the server at all: checks on the host, the origin and the way a request came."""

from collections.abc import Mapping
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import quote, urlsplit

from transom.config import Settings
from transom.protocol import Response
from transom.web.asgi import Scope, own_path, refusal

_FORWARDING = frozenset({"forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"})
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Doorway:
    def __init__(self, settings: Settings, *, signs_in: bool) -> None:
        server = settings.server
        self._local_only = not signs_in and not settings.auth.anonymous
        self._public_url = (server.public_url or "").rstrip("/")
        self._canonical = _origin(self._public_url) if server.canonical_host else None
        self._any_origin = "*" in server.allowed_origins
        self._origins = {_origin(url) for url in (*server.allowed_origins, self._public_url)}
        self._origins.discard(None)

    def check_host(self, scope: Scope, headers: Mapping[str, str]) -> Response | None:
        if (
            self._canonical
            and _origin(f"{self._canonical[0]}://{headers.get('host')}") != self._canonical
        ):
            query = quote(scope["query_string"], safe="%&=+")
            url = f"{self._public_url}{quote(own_path(scope))}{'?' * bool(query)}{query}"
            return refusal(308, f"This server's address is {url}", {"Location": url})
        if self._local_only and not is_local(scope, headers):
            return refusal(
                403,
                "This server has no sign-in, so it answers only its own machine, and this request "
                "came through a tunnel, a proxy or another host name. Set up [auth], or set "
                "[auth] anonymous = true to let anyone use it.",
            )
        return None

    def check_origin(self, headers: Mapping[str, str]) -> Response | None:
        """An origin that equals `Host` proves nothing: a DNS-rebinding page controls both."""
        if (named := headers.get("origin")) is None or self._any_origin:
            return None
        origin = _origin(named)
        on_loopback = (
            origin and _is_loopback(origin[1]) and _names_loopback(headers.get("host", ""))
        )
        if on_loopback or origin in self._origins:
            return None
        return refusal(403, "This Origin is not allowed. Add it to [server] allowed_origins.")


def is_local(scope: Scope, headers: Mapping[str, str]) -> bool:
    peer = scope.get("client")
    return (
        _names_loopback(headers.get("host", "localhost"))
        and _FORWARDING.isdisjoint(headers)
        and (not peer or _is_loopback(peer[0]))
    )


def cors_headers(origin: str) -> dict[str, str]:
    return {
        "Access-Control-Allow-Origin": origin,
        "Access-Control-Expose-Headers": "WWW-Authenticate, Retry-After",
        "Vary": "Origin",
    }


def preflight(headers: Mapping[str, str], key_header: str | None) -> Response:
    # Each tool may name `Mcp-Param-*` headers of its own, so what is asked for is allowed.
    names = ["Authorization", "Content-Type", "MCP-Protocol-Version", "Mcp-Method", "Mcp-Name"]
    names += filter(None, [key_header, headers.get("access-control-request-headers")])
    allowed = {
        "Access-Control-Allow-Methods": "POST",
        "Access-Control-Allow-Headers": ", ".join(names),
        "Access-Control-Max-Age": "600",
    }
    return Response(204, headers=allowed)


def _origin(url: str) -> tuple[str, str, int | None] | None:
    try:
        parts = urlsplit(url)
        port = parts.port or _DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return None
    return (parts.scheme, parts.hostname, port) if parts.hostname and not parts.username else None


@lru_cache(maxsize=256)
def _names_loopback(host: str) -> bool:
    origin = _origin(f"http://{host}")
    return origin is not None and _is_loopback(origin[1])


@lru_cache(maxsize=256)
def _is_loopback(name: str) -> bool:
    try:
        return name == "localhost" or ip_address(name.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False
