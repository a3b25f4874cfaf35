"""The OAuth routes: the discovery documents, and the endpoints of the built-in issuer."""

from starlette.routing import Route

from transom.auth import Gate
from transom.web.oauth.discovery import resource_routes


def routes(gate: Gate) -> list[Route]:
    if gate.resource is None:
        return []
    return resource_routes(gate.resource)
