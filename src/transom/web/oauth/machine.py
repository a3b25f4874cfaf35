"""The endpoints that a client calls by itself."""

from collections.abc import Sequence

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from transom.auth.issuer import Issuer
from transom.auth.issuer.forms import Form
from transom.web.oauth.endpoint import Endpoint, address_of, read_body, read_form


def routes(issuer: Issuer, trusted_proxies: Sequence[str]) -> list[Route]:
    async def register(request: Request) -> Response:
        address = address_of(request, trusted_proxies)
        return JSONResponse(await issuer.clients.register(await read_body(request), address), 201)

    async def token(request: Request) -> Response:
        return JSONResponse(await issuer.token(*await from_client(request)))

    async def revoke(request: Request) -> Response:
        await issuer.revoke(*await from_client(request))
        return JSONResponse({})

    async def from_client(request: Request) -> tuple[Form, str, str]:
        authorization = request.headers.get("authorization", "")
        return await read_form(request), authorization, address_of(request, trusted_proxies)

    return [
        Route("/oauth/register", Endpoint("POST", register)),
        Route("/oauth/token", Endpoint("POST", token)),
        Route("/oauth/revoke", Endpoint("POST", revoke)),
    ]
