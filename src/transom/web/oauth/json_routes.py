"""The routes that OAuth clients call: the metadata documents, registration, tokens, revocation.

Paths are below the app's mount point. Those that end in the prefix are what RFC 8414 and RFC 9728
put at the host's root, and are reached through `Server.discovery_app` or a proxy.
"""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from transom.auth.issuer import Issuer
from transom.auth.issuer.params import OAuthParams
from transom.auth.resource import METADATA_PATH, ProtectedResource
from transom.model import JsonObject
from transom.web.context import RouteContext
from transom.web.oauth.endpoint import OAuthEndpoint, read_oauth_body, read_params


def resource_routes(resource: ProtectedResource) -> list[Route]:
    paths = {"": resource.path}
    paths |= {start + path: path for start in ("", resource.prefix) for path in resource.paths}
    return [
        _document(METADATA_PATH + end, resource.metadata_at(path)) for end, path in paths.items()
    ]


def issuer_routes(issuer: Issuer) -> list[Route]:
    prefix = issuer.resource.prefix
    path = "/.well-known/oauth-authorization-server"
    found = [_document(path + end, issuer.metadata) for end in {"", prefix}]
    if prefix:
        # Of the places that MCP clients try, only this one is under the prefix. They refuse a
        # document there without these fields, though no ID token is ever issued.
        required = {
            "jwks_uri": f"{issuer.resource.base}/oauth/jwks",
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": [],
        }
        found.append(_document("/.well-known/openid-configuration", issuer.metadata | required))
        found.append(_document("/oauth/jwks", {"keys": []}))
    return found


def _document(path: str, document: JsonObject) -> Route:
    async def answer(_: Request) -> Response:
        return JSONResponse(document)

    return Route(path, OAuthEndpoint(["GET"], answer))


def token_routes(context: RouteContext, issuer: Issuer) -> list[Route]:
    async def register(request: Request) -> Response:
        body, address = await read_oauth_body(request), context.address_of(request)
        return JSONResponse(await issuer.clients.register(body, address), 201)

    async def token(request: Request) -> Response:
        return JSONResponse(await issuer.token(*await from_client(request)))

    async def revoke(request: Request) -> Response:
        await issuer.revoke(*await from_client(request))
        return JSONResponse({})

    async def from_client(request: Request) -> tuple[OAuthParams, str, str]:
        authorization = request.headers.get("authorization", "")
        return await read_params(request), authorization, context.address_of(request)

    return [
        Route("/oauth/register", OAuthEndpoint(["POST"], register)),
        Route("/oauth/token", OAuthEndpoint(["POST"], token)),
        Route("/oauth/revoke", OAuthEndpoint(["POST"], revoke)),
    ]
