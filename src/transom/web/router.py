"""Sends each HTTP request to the MCP endpoint or to the other routes."""

from functools import cached_property

from transom.protocol import McpEndpoint
from transom.web.asgi import App, Receive, Scope, Send, headers_of, is_browser, respond, route_path
from transom.web.context import RouteContext
from transom.web.mcp import McpRoute
from transom.web.origins import OriginGuard

# These paths skip the host check, since a load balancer probes by IP address.
_PROBES = frozenset({"/healthz", "/readyz", "/metrics"})
# These paths skip the origin check. Discovery is public, and pages check their own forms.
# A browser names its origin when it loads the console's scripts, and only GET is served there.
# An upload's URL is its only credential, and some browsers and proxies make a form's origin null.
_FOR_ANY_ORIGIN = ("/.well-known/", "/oauth/", "/connections", "/plans/", "/console/", "/uploads/")


class Router:
    """The ASGI app of a started server. It checks the host and origin, and then routes."""

    def __init__(self, context: RouteContext, endpoint: McpEndpoint) -> None:
        self._context = context
        self._origin_guard = OriginGuard(context.settings, signs_in=context.authentication.required)
        self._mcp = McpRoute(endpoint, context.settings)
        endpoints = context.settings.endpoints
        self._toolsets = endpoints | {f"{path}/": name for path, name in endpoints.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = headers_of(scope), route_path(scope)
        refused = None if path in _PROBES else self._origin_guard.check_host(scope, headers)
        if refused is None and "origin" in headers and not path.startswith(_FOR_ANY_ORIGIN):
            refused = self._origin_guard.check_origin(headers)
        toolset = self._toolsets.get(path)
        if refused is not None:
            await respond(send, refused)
        elif toolset is None or (scope["method"] == "GET" and is_browser(headers)):
            await self._pages(scope, receive, send)
        else:
            await self._mcp(scope, headers, receive, send, toolset)

    @cached_property
    def _pages(self) -> App:
        from transom.web.pages import pages  # Starlette would slow the start.

        return pages(self._context)
