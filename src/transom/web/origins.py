"""Who may reach the server at all: checks on the host, the origin and the way a request came."""

from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import quote, urlsplit

from transom.config import Settings
from transom.protocol import McpResponse
from transom.urls import is_loopback, origin
from transom.web.asgi import Scope, refusal, route_path

_FORWARDING = frozenset(
    {"forwarded", "via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip"}
    | {f"x-forwarded-{part}" for part in ("for", "host", "port", "prefix", "proto", "server")}
)


class OriginGuard:
    """Checks `Host` and `Origin`. Each check returns a refusal, or `None` to allow the request."""

    def __init__(self, settings: Settings, *, signs_in: bool) -> None:
        server = settings.server
        self._local_only = not signs_in and not settings.auth.anonymous
        self._public_url = (server.public_url or "").rstrip("/")
        self._canonical = _origin(self._public_url) if server.canonical_host else None
        self._any_origin = "*" in server.allowed_origins
        self._origins = {_origin(url) for url in (*server.allowed_origins, self._public_url)}
        self._origins.discard(None)

    def check_host(self, scope: Scope, headers: Mapping[str, str]) -> McpResponse | None:
        if (
            self._canonical
            and _origin(f"{self._canonical[0]}://{headers.get('host')}") != self._canonical
        ):
            query = quote(scope["query_string"], safe="%&=+")
            url = f"{self._public_url}{quote(route_path(scope))}{'?' * bool(query)}{query}"
            return refusal(308, f"This server's address is {url}", {"Location": url})
        if self._local_only and not is_local(scope, headers):
            return refusal(
                403,
                "This server has no sign-in, so it answers only its own machine, and this request "
                "came through a tunnel, a proxy or another host name, or as HTTP/1.0, which "
                "proxies speak. Set up [auth], or set [auth] anonymous = true to let anyone "
                "use it.",
            )
        return None

    def check_origin(self, headers: Mapping[str, str]) -> McpResponse | None:
        """Refuses an unlisted origin, even one equal to `Host`: DNS rebinding controls both."""
        if (named := headers.get("origin")) is None or self._any_origin:
            return None
        parsed = _origin(named)
        on_loopback = parsed and is_loopback(parsed[1]) and _names_loopback(headers.get("host", ""))
        if on_loopback or parsed in self._origins:
            return None
        return refusal(403, "This Origin is not allowed. Add it to [server] allowed_origins.")


def is_local(scope: Scope, headers: Mapping[str, str]) -> bool:
    """Whether a request came straight from this machine.

    A proxy that adds no header and speaks HTTP/1.1 cannot be detected.
    """
    peer = scope.get("client")
    return (
        _names_loopback(headers.get("host", "localhost"))
        and _FORWARDING.isdisjoint(headers)
        # A bare `proxy_pass` of nginx sends a loopback `Host`, and shows only by its version.
        and scope.get("http_version") != "1.0"
        and (not peer or is_loopback(peer[0]))
    )


def cors_headers(origin: str) -> dict[str, str]:
    return {
        "Access-Control-Allow-Origin": origin,
        "Access-Control-Expose-Headers": "WWW-Authenticate, Retry-After",
        "Vary": "Origin",
    }


def preflight(headers: Mapping[str, str], key_header: str | None) -> McpResponse:
    # Each tool may name `Mcp-Param-*` headers of its own, so what is asked for is allowed.
    names = ["Authorization", "Content-Type", "MCP-Protocol-Version", "Mcp-Method", "Mcp-Name"]
    names += filter(None, [key_header, headers.get("access-control-request-headers")])
    allowed = {
        "Access-Control-Allow-Methods": "POST",
        "Access-Control-Allow-Headers": ", ".join(names),
        "Access-Control-Max-Age": "600",
    }
    return McpResponse(204, headers=allowed)


def _origin(url: str) -> tuple[str, str, int | None] | None:
    """The origin of a URL, or `None` if the URL is malformed or names a user."""
    try:
        scheme, host, port = origin(url)
    except ValueError:
        return None
    return (scheme, host, port) if host and not urlsplit(url).username else None


@lru_cache(maxsize=256)
def _names_loopback(host: str) -> bool:
    parsed = _origin(f"http://{host}")
    return parsed is not None and is_loopback(parsed[1])
