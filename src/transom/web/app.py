"""The ASGI app: lifespan events, and the router that sends each request to its route."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from transom.auth import Authentication, client_address
from transom.catalog import Catalog
from transom.config import Settings
from transom.model import Branding, Caller, Definitions
from transom.problems import SetupError
from transom.protocol import McpEndpoint
from transom.store import Keyring, Store
from transom.web.asgi import App, Receive, Scope, Send, headers_of, respond, route_path
from transom.web.mcp import McpRoute
from transom.web.origins import OriginGuard, is_local

if TYPE_CHECKING:
    from starlette.requests import Request
    from starlette.routing import Route

# A load balancer probes by address, whatever the server's name is.
_PROBES = frozenset({"/healthz", "/readyz", "/metrics"})
# Any origin may read these, and the sign-in pages check their own forms.
# A browser names its origin when it loads the console's scripts, and only GET is served there.
_FOR_ANY_ORIGIN = ("/.well-known/", "/oauth/", "/connections", "/console/")


class Application:
    """The public ASGI app. `start` may be called often: a host app need not pass on lifespans."""

    def __init__(
        self, start: Callable[[], Awaitable[App]], stop: Callable[[], Awaitable[None]]
    ) -> None:
        self._start = start
        self._stop = stop

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await (await self._start())(scope, receive, send)
        elif scope["type"] == "lifespan":
            await self._lifespan(receive, send)
        else:
            await send({"type": "websocket.close"})

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        try:
            await self._start()
        except SetupError as error:
            await send({"type": "lifespan.startup.failed", "message": str(error)})
            return
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self._stop()
        await send({"type": "lifespan.shutdown.complete"})


def at_root(app: App) -> App:
    """`app`, seeing whole paths wherever it is mounted."""

    async def rooted(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, "root_path": ""}, receive, send)

    return rooted


@dataclass(frozen=True, slots=True, kw_only=True)
class RouteContext:
    """What the routes beside the MCP endpoint may know of the server."""

    settings: Settings
    name: str
    branding: Branding
    catalog: Catalog
    definitions: Definitions
    authentication: Authentication
    store: Store
    keyring: Keyring
    llms_txt: Callable[[], str] | None
    more_routes: Sequence[Callable[["RouteContext"], "Sequence[Route]"]] = ()
    """Makes the routes of features that live outside `web`, such as file links."""

    def is_private(self, request: "Request") -> bool:
        """Whether an operator's page opens with no token.

        Behind a proxy on this machine anyone looks local, so a public server needs the token.
        """
        is_public = self.authentication.required or self.settings.auth.anonymous
        return not is_public and is_local(request.scope, headers_of(request.scope))

    async def caller_of(self, request: "Request") -> Caller:
        """A caller who may see the catalog. Any other gets `AccessDenied`."""
        address = address_of(request, self.settings.server.trusted_proxies)
        caller = await self.authentication.identify(headers_of(request.scope), address)
        if self.authentication.is_stranger(caller) and not self.settings.auth.public_catalog:
            raise self.authentication.challenge()
        return caller


class Router:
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
        if refused is not None:
            await respond(send, refused)
        elif (toolset := self._toolsets.get(path)) is not None:
            await self._mcp(scope, headers, receive, send, toolset)
        else:
            await self._pages(scope, receive, send)

    @cached_property
    def _pages(self) -> App:
        from transom.web.pages import pages

        return pages(self._context)


def address_of(request: "Request", trusted_proxies: Sequence[str]) -> str:
    peer = request.client.host if request.client else ""
    return client_address(peer, headers_of(request.scope), trusted_proxies)
