"""The OAuth routes: the discovery documents, and the endpoints and pages of the built-in issuer."""

from starlette.routing import Route

from transom.web.context import RouteContext


def routes(context: RouteContext) -> list[Route]:
    if context.authentication.resource is None:
        return []
    # These are imported only when OAuth is on, since they bring jwt and cryptography.
    from transom.web.oauth import json_routes, page_routes

    found = json_routes.resource_routes(context.authentication.resource)
    if issuer := context.authentication.issuer:
        found += json_routes.issuer_routes(issuer)
        found += json_routes.token_routes(context, issuer)
        found += page_routes.routes(context, issuer)
    return found
