"""What a route may know of the server. Importing this module does not load Starlette."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from transom.auth import Authentication, client_address
from transom.catalog import Catalog
from transom.config import Settings
from transom.model import Branding, Caller, Definitions
from transom.store import Keyring, Store
from transom.web.asgi import headers_of
from transom.web.origins import is_local
from transom.writes.plans import PlanStore

if TYPE_CHECKING:
    from starlette.requests import Request
    from starlette.routing import Route


@dataclass(frozen=True, slots=True, kw_only=True)
class RouteContext:
    """The parts of a running server that every route but the MCP endpoint is given."""

    settings: Settings
    name: str
    branding: Branding
    catalog: Catalog
    definitions: Definitions
    authentication: Authentication
    store: Store
    keyring: Keyring
    plans: PlanStore
    llms_txt: Callable[[], str] | None
    more_routes: Sequence[Callable[["RouteContext"], "Sequence[Route]"]] = ()
    """Makes the routes of features that live outside `web`, such as file links."""

    def address_of(self, request: "Request") -> str:
        """The client's address, read through any trusted proxies."""
        peer = request.client.host if request.client else ""
        return client_address(peer, headers_of(request.scope), self.settings.server.trusted_proxies)

    def is_private(self, request: "Request") -> bool:
        """Whether an operator's page opens with no token: for a local request, with no sign-in or
        `anonymous` set. Any other server may be behind a local proxy, where everyone looks local.
        """
        is_public = self.authentication.required or self.settings.auth.anonymous
        return not is_public and is_local(request.scope, headers_of(request.scope))

    async def caller_of(self, request: "Request") -> Caller:
        """The request's caller. Raises `AccessDenied` unless the caller may see the catalog."""
        headers, address = headers_of(request.scope), self.address_of(request)
        caller = await self.authentication.identify(headers, address)
        if self.authentication.is_stranger(caller) and not self.settings.auth.public_catalog:
            raise self.authentication.challenge()
        return caller
