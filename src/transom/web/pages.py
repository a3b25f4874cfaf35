"""Every route but the MCP endpoint. This module is imported when one is first asked for."""

from hmac import compare_digest

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from transom.auth import Denied
from transom.problems import Problem, insufficient_scope
from transom.store import StoreUnavailable
from transom.telemetry import metrics
from transom.web import console, description, oauth
from transom.web.asgi import headers_of
from transom.web.origins import is_local
from transom.web.site import Site


def pages(site: Site) -> Starlette:
    own = _OwnRoutes(site)
    routes = [
        Route("/healthz", own.health),
        Route("/readyz", own.readiness),
        Route("/metrics", own.metrics),
        Route("/llms.txt", own.llms_txt),
        *oauth.routes(site.gate),
        *description.routes(site),
        *(console.routes(site) if site.settings.server.console else ()),
    ]
    handlers = {Denied: _denied, Problem: _problem, 404: own.not_found}
    return Starlette(routes=routes, exception_handlers=handlers)


class _OwnRoutes:
    def __init__(self, site: Site) -> None:
        self._site = site

    async def health(self, _: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def readiness(self, _: Request) -> Response:
        try:
            await self._site.store.get("readiness", "probe")
        except StoreUnavailable:
            raise Problem("store_unavailable", "The store does not answer.") from None
        return JSONResponse({"status": "ready"})

    async def metrics(self, request: Request) -> Response:
        """Behind a proxy on this machine anyone looks local, so a public server needs a token."""
        settings, headers = self._site.settings, headers_of(request.scope)
        if token := settings.server.metrics_token:
            given = headers.get("authorization", "").encode("latin-1")
            allowed = compare_digest(given, f"Bearer {token}".encode())
        else:
            is_public = self._site.gate.required or settings.auth.anonymous
            allowed = not is_public and is_local(request.scope, headers)
        if not allowed:
            detail = "Set [server] metrics_token, and send it as Authorization: Bearer."
            raise Denied(Problem("unauthorized", detail), {"WWW-Authenticate": "Bearer"})
        body, media_type = metrics.exposition()
        return Response(body, headers={"Content-Type": media_type})

    async def llms_txt(self, request: Request) -> Response:
        if self._site.llms_txt is None:
            raise HTTPException(404)
        # It tells what the documentation tools tell, and a public catalogue opens no tool.
        caller = await self._site.caller_of(request)
        if caller.kind == "anonymous" and self._site.gate.required:
            raise self._site.gate.challenge()
        if not caller.has_scope("read"):
            raise insufficient_scope("/llms.txt", "read")
        return PlainTextResponse(self._site.llms_txt())

    async def not_found(self, request: Request, _: Exception) -> Response:
        path = f"{request.scope.get('root_path', '')}{self._site.settings.server.path}"
        return _rendered(Problem("not_found", f"Nothing is here. The MCP endpoint is {path}."))


async def _denied(_: Request, error: Exception) -> Response:
    assert isinstance(error, Denied)
    response = _rendered(error.problem)
    response.headers.update(error.headers)
    return response


async def _problem(_: Request, error: Exception) -> Response:
    assert isinstance(error, Problem)
    return _rendered(error)


def _rendered(problem: Problem) -> Response:
    return JSONResponse(problem.as_json(), problem.status, media_type="application/problem+json")
