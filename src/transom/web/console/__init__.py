"""The console at `/`: a static page with a strict Content-Security-Policy, and its JSON routes.

The page sends tool calls to the MCP endpoint.
"""

from collections.abc import Awaitable, Callable
from functools import cache
from hashlib import sha256
from pathlib import Path

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from transom.model import Json
from transom.web.console.view import ConsoleView
from transom.web.context import RouteContext

# The console's own files, and the stylesheet and icon that it shares with the other pages.
_FOLDERS = (Path(__file__).parent / "static", Path(__file__).parent.parent / "static")
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy to make trusted HTML, the browser refuses to parse any string as markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)


def routes(site: RouteContext) -> list[Route]:
    view = ConsoleView(site)
    images = " ".join(dict.fromkeys(["img-src 'self'", "data:", site.branding.icon_source]))
    headers = {
        "Content-Security-Policy": "; ".join((*_POLICY, images)),
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }

    async def asset(request: Request) -> Response:
        return _asset(request, headers)

    async def server(request: Request) -> Json:
        return view.server()

    async def catalog(request: Request) -> Json:
        return view.catalog(await site.caller_of(request))

    async def sizes(request: Request) -> Json:
        return await view.sizes(await site.caller_of(request), request.query_params.getlist("name"))

    async def search(request: Request) -> Json:
        query, effect = (request.query_params.get(name, "") for name in ("query", "effect"))
        return await view.search(await site.caller_of(request), query, effect)

    async def tool(request: Request) -> Json:
        return view.tool(await site.caller_of(request), request.query_params.get("name", ""))

    async def guide(request: Request) -> Json:
        return await view.guide(await site.caller_of(request), request.query_params.get("slug", ""))

    return [
        Route("/", asset),
        Route("/console/{file}", asset),
        *(_json_route(answer, headers) for answer in (server, catalog, sizes, search, tool, guide)),
    ]


def _json_route(answer: Callable[[Request], Awaitable[Json]], headers: dict[str, str]) -> Route:
    async def endpoint(request: Request) -> Response:
        body = msgspec.json.encode(await answer(request))
        return Response(
            body, headers=headers | {"Cache-Control": "no-store"}, media_type="application/json"
        )

    return Route(f"/console/api/{answer.__name__}", endpoint)


def _asset(request: Request, headers: dict[str, str]) -> Response:
    name = request.path_params.get("file", "index.html")
    if name not in _files():
        raise HTTPException(404)
    body, etag = _files()[name]
    headers = headers | {"ETag": etag, "Cache-Control": "no-cache"}
    if request.headers.get("if-none-match") == etag:
        return Response(status_code=304, headers=headers)
    return Response(body, media_type=_MEDIA_TYPES[Path(name).suffix], headers=headers)


@cache
def _files() -> dict[str, tuple[bytes, str]]:
    """The body and ETag of each file. A request only picks from these: it never names a path."""
    paths = [path for folder in _FOLDERS for path in folder.iterdir()]
    bodies = {path.name: path.read_bytes() for path in paths if path.suffix in _MEDIA_TYPES}
    return {name: (body, f'"{sha256(body).hexdigest()[:20]}"') for name, body in bodies.items()}
