"""The metadata documents, at each address where a client looks for them."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from transom.auth.resource import METADATA_PATH, ProtectedResource


def resource_routes(resource: ProtectedResource) -> list[Route]:
    async def document(_: Request) -> Response:
        return JSONResponse(resource.metadata)

    ends = dict.fromkeys(("", resource.path, resource.prefix + resource.path))
    return [Route(METADATA_PATH + end, document) for end in ends]
