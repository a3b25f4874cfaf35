"""Sends each HTTP request through the checks that it needs, to its route."""

from functools import cached_property

from transom.protocol import Endpoint
from transom.web.asgi import App, Receive, Scope, Send, headers_of, own_path, respond
from transom.web.mcp import McpRoute
from transom.web.origins import Doorway
from transom.web.site import Site

# A load balancer probes by address, whatever the server's name is.
_PROBES = frozenset({"/healthz", "/readyz", "/metrics"})
# Any origin may read these, and the consent form checks its own.
# A browser names its origin when it loads the console's scripts, and only GET is served there.
_FOR_ANY_ORIGIN = ("/.well-known/", "/oauth/", "/console/")


class Router:
    def __init__(self, site: Site, endpoint: Endpoint) -> None:
        self._site = site
        self._doorway = Doorway(site.settings, signs_in=site.gate.required)
        self._mcp = McpRoute(endpoint, site.settings)
        path = site.settings.server.path.rstrip("/")
        self._mcp_paths = (path, f"{path}/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = headers_of(scope), own_path(scope)
        refused = None if path in _PROBES else self._doorway.check_host(scope, headers)
        if refused is None and "origin" in headers and not path.startswith(_FOR_ANY_ORIGIN):
            refused = self._doorway.check_origin(headers)
        if refused is not None:
            await respond(send, refused)
        elif path in self._mcp_paths:
            await self._mcp(scope, headers, receive, send)
        else:
            await self._pages(scope, receive, send)

    @cached_property
    def _pages(self) -> App:
        from transom.web.pages import pages

        return pages(self._site)
