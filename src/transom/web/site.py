"""What the routes beside the MCP endpoint may know of the server."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from transom.auth import Gate, client_address
from transom.catalog import Catalog
from transom.config import Settings
from transom.model import Caller, Offer
from transom.store import Store
from transom.web.asgi import headers_of

if TYPE_CHECKING:
    from starlette.requests import Request


@dataclass(frozen=True, slots=True, kw_only=True)
class Site:
    settings: Settings
    name: str
    title: str
    version: str
    catalog: Catalog
    offer: Offer
    gate: Gate
    store: Store
    llms_txt: Callable[[], str] | None

    async def caller_of(self, request: "Request") -> Caller:
        """Someone who may see the catalogue. Anyone else gets `Denied`, which the app renders."""
        headers = headers_of(request.scope)
        peer = request.client.host if request.client else ""
        address = client_address(peer, headers, self.settings.server.trusted_proxies)
        caller = await self.gate.identify(headers, address)
        is_stranger = caller.kind == "anonymous" and self.gate.required
        if is_stranger and not self.settings.auth.public_catalog:
            raise self.gate.challenge()
        return caller
