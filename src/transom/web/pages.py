"""The list of every route but the MCP endpoint. The first request for one imports this module."""

from collections.abc import Mapping
from hmac import compare_digest

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from transom.auth import AccessDenied
from transom.problems import Problem, insufficient_scope
from transom.protocol.endpoint import PROBLEM_JSON
from transom.store import StoreUnavailable
from transom.telemetry import metrics
from transom.web import admin, console, description, oauth, plans
from transom.web.asgi import headers_of, is_browser, route_path
from transom.web.context import RouteContext
from transom.web.layout import Layout


def pages(context: RouteContext) -> Starlette:
    own = _OperationalRoutes(context)
    routes = [
        Route("/healthz", own.health),
        Route("/readyz", own.readiness),
        Route("/metrics", own.metrics),
        Route("/llms.txt", own.llms_txt),
        *(_well_known(name, text) for name, text in context.settings.server.well_known.items()),
        *admin.routes(context),
        *oauth.routes(context),
        *plans.routes(context),
        *description.routes(context),
        *(console.routes(context) if context.settings.server.console else ()),
        *(route for make in context.more_routes for route in make(context)),
    ]
    handlers = {
        AccessDenied: _refused,
        Problem: _refused,
        ClientDisconnect: _hung_up,
        404: own.not_found,
    }
    return Starlette(routes=routes, exception_handlers=handlers)


def _well_known(name: str, text: str) -> Route:
    # A directory may ask for a new token at any time, so no proxy should keep the old one.
    headers = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"}

    async def answer(_: Request) -> Response:
        return PlainTextResponse(text, headers=headers)

    return Route(f"/.well-known/{name}", answer)


class _OperationalRoutes:
    """The health checks, metrics, `/llms.txt`, and the answer to an unknown path."""

    def __init__(self, context: RouteContext) -> None:
        self._context = context

    async def health(self, _: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def readiness(self, _: Request) -> Response:
        try:
            await self._context.store.check_writable()
        except StoreUnavailable:
            detail = "The store is down, full or read-only, so writes are refused."
            raise Problem("store_unavailable", detail) from None
        return JSONResponse({"status": "ready"})

    async def metrics(self, request: Request) -> Response:
        settings, headers = self._context.settings, headers_of(request.scope)
        if token := settings.server.metrics_token:
            given = headers.get("authorization", "").encode("latin-1")
            allowed = compare_digest(given, f"Bearer {token}".encode())
        else:
            allowed = self._context.is_private(request)
        if not allowed:
            detail = "Set [server] metrics_token, and send it as Authorization: Bearer."
            raise AccessDenied(Problem("unauthorized", detail), {"WWW-Authenticate": "Bearer"})
        body, media_type = metrics.exposition()
        return Response(body, headers={"Content-Type": media_type})

    async def llms_txt(self, request: Request) -> Response:
        if self._context.llms_txt is None:
            raise HTTPException(404)
        # The text is what the documentation tools return, so it needs sign-in as they do.
        caller = await self._context.caller_of(request)
        if self._context.authentication.is_stranger(caller):
            raise self._context.authentication.challenge()
        if not caller.has_scope("read"):
            raise insufficient_scope("/llms.txt", "read")
        return PlainTextResponse(self._context.llms_txt())

    async def not_found(self, request: Request, _: Exception) -> Response:
        settings, prefix = self._context.settings, request.scope.get("root_path", "")
        if not is_browser(request.headers):
            detail = f"Nothing is here. The MCP endpoint is {prefix}{settings.server.path}."
            return _rendered(Problem("not_found", detail))
        layout = Layout(self._context)
        home = (settings.server.public_url or prefix).rstrip("/") + "/"
        console_url = home if settings.server.console else None
        # The router sends a person who opens the MCP endpoint here too.
        if route_path(request.scope).removesuffix("/") not in settings.endpoints:
            return layout.page("not_found.html", 404, console_url=console_url)
        page = layout.page("endpoint.html", 405, console_url=console_url)
        page.headers["Allow"] = "POST"
        return page


async def _refused(_: Request, error: Exception) -> Response:
    if isinstance(error, AccessDenied):
        return _rendered(error.problem, error.headers)
    assert isinstance(error, Problem)
    return _rendered(error)


def _rendered(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse(problem.as_json(), problem.status, headers, PROBLEM_JSON)


async def _hung_up(_: Request, __: Exception) -> Response:
    """Answers a client that has disconnected, only so that the server logs no traceback."""
    return Response(status_code=400)
