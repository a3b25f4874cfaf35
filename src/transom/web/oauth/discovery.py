"""The metadata documents, at each address where a client looks for them.

Paths are below the app's mount point. Those that end in the prefix are what RFC 8414 and RFC 9728
put at the host's root, and are reached through `Server.discovery_app` or a proxy.
"""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from transom.auth.issuer import Issuer
from transom.auth.resource import METADATA_PATH, ProtectedResource
from transom.model import JsonObject
from transom.web.oauth.endpoint import Endpoint


def resource_routes(resource: ProtectedResource) -> list[Route]:
    ends = {"", resource.path, resource.prefix + resource.path}
    return [_document(METADATA_PATH + end, resource.metadata) for end in ends]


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

    return Route(path, Endpoint("GET", answer))
