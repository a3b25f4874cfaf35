"""The OAuth routes: the discovery documents, the built-in issuer, and the pages with a sign-in.

The modules are imported only when they are needed, since they bring jwt and cryptography.
"""

from functools import cache

from starlette.requests import Request
from starlette.routing import Route

from transom.web.asgi import App
from transom.web.context import RouteContext
from transom.web.plans import METHODS, PATH


def routes(context: RouteContext) -> list[Route]:
    found = [_plan_route(context)] if context.authentication.has_login else []
    if context.authentication.resource is None:
        return found
    from transom.web.oauth import json_routes, page_routes

    found += json_routes.resource_routes(context.authentication.resource)
    if issuer := context.authentication.issuer:
        found += json_routes.issuer_routes(issuer)
        found += json_routes.token_routes(context, issuer)
        found += page_routes.routes(context, issuer)
    return found


def _plan_route(context: RouteContext) -> Route:
    @cache
    def endpoint() -> App:
        from transom.web.oauth.plans import plan_endpoint

        return plan_endpoint(context, METHODS)

    async def answer(_: Request) -> App:
        return endpoint()  # Starlette runs it as it would a response.

    return Route(PATH, answer, methods=METHODS)
