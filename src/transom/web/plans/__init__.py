"""`/plans/{id}`: a person sees a plan's changes, and approves or declines them.

With sign-in, `web/oauth/plans.py` serves the page.
"""

from starlette.applications import Starlette
from starlette.routing import Route

from transom.web.asgi import App
from transom.web.context import RouteContext
from transom.web.plans.local import LocalPlans
from transom.writes.plans.records import PAGE_PATH

PATH = PAGE_PATH + "/{id}"
METHODS = ("GET", "POST")


def routes(context: RouteContext) -> list[Route]:
    return [] if context.authentication.required else [_local_route(context)]


def local_app(context: RouteContext) -> App:
    """An app with no other route, for the plans of callers who came by no sign-in."""
    return Starlette(routes=[_local_route(context)])


def _local_route(context: RouteContext) -> Route:
    return Route(PATH, LocalPlans(context).answer, methods=METHODS)
