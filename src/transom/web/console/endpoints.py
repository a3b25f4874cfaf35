"""The console's routes. Calls are not among them: the page sends those to the MCP endpoint."""

from collections.abc import Awaitable, Callable

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from transom.model import Json
from transom.web.console.assets import SAFETY_HEADERS, asset
from transom.web.console.view import View
from transom.web.site import Site

_HEADERS = SAFETY_HEADERS | {"Cache-Control": "no-store"}


def routes(site: Site) -> list[Route]:
    view = View(site)

    async def server(request: Request) -> Json:
        return view.server()

    async def catalog(request: Request) -> Json:
        return view.catalog(await site.caller_of(request))

    async def sizes(request: Request) -> Json:
        return await view.sizes(await site.caller_of(request), request.query_params.getlist("name"))

    async def tool(request: Request) -> Json:
        return view.tool(await site.caller_of(request), request.query_params.get("name", ""))

    async def guide(request: Request) -> Json:
        return await view.guide(await site.caller_of(request), request.query_params.get("slug", ""))

    return [
        Route("/", asset),
        Route("/console/{file}", asset),
        *(_json_route(answer) for answer in (server, catalog, sizes, tool, guide)),
    ]


def _json_route(answer: Callable[[Request], Awaitable[Json]]) -> Route:
    async def endpoint(request: Request) -> Response:
        body = msgspec.json.encode(await answer(request))
        return Response(body, headers=_HEADERS, media_type="application/json")

    return Route(f"/console/api/{answer.__name__}", endpoint)
