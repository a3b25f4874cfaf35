"""What all OAuth endpoints share: reading a request, and turning any failure into an answer."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from transom.auth.issuer.params import (
    FAILURES,
    OAuthError,
    OAuthParams,
    SignInFailure,
    as_oauth_error,
    too_large,
)
from transom.media_types import essence
from transom.problems import Problem
from transom.web.asgi import Receive, Scope, Send
from transom.web.forms import read_body

_ALWAYS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
# No endpoint that other origins may read looks at cookies.
_CORS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Expose-Headers": "WWW-Authenticate, Retry-After",
}


@dataclass(frozen=True, slots=True)
class OAuthEndpoint:
    """The ASGI app for one OAuth path. It checks the method, and renders any failure."""

    methods: Sequence[str]
    handle: Callable[[Request], Awaitable[Response]]
    error_page: Callable[[OAuthError], Response] | None = None
    """Renders errors for people. An endpoint without it answers in JSON, to any origin."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._answer(Request(scope, receive))
        except ClientDisconnect:
            return
        response.headers.update(_ALWAYS if self.error_page else _ALWAYS | _CORS)
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        methods = ", ".join(self.methods)
        if request.method == "OPTIONS" and not self.error_page:
            # The wildcard does not cover Authorization.
            allowed = {"Methods": methods, "Headers": "Authorization, *"}
            return Response(None, 204, {f"Access-Control-Allow-{k}": v for k, v in allowed.items()})
        if request.method not in self.methods:
            detail = f"This address takes {methods}, so it cannot be opened in this way."
            return self._refusal(SignInFailure("invalid_request", detail, 405), {"Allow": methods})
        try:
            return await self.handle(request)
        except FAILURES as cause:
            error = as_oauth_error(cause)
            headers = {"Retry-After": str(error.retry_after)} if error.retry_after else {}
            # RFC 6749, section 5.2. Sent unasked, the header makes a browser ask for a password.
            if error.status == 401 and "authorization" in request.headers:
                headers["WWW-Authenticate"] = 'Basic realm="OAuth clients"'
            return self._refusal(error, headers)

    def _refusal(self, error: OAuthError, headers: Mapping[str, str]) -> Response:
        body = {"error": error.error, "error_description": error.description}
        response = self.error_page(error) if self.error_page else JSONResponse(body, error.status)
        response.headers.update(headers)
        return response


async def read_oauth_body(request: Request) -> bytes:
    """`read_body`, with its refusal as an `OAuthError`."""
    try:
        return await read_body(request)
    except Problem:
        raise too_large() from None


async def read_params(request: Request) -> OAuthParams:
    media_type = essence(request.headers.get("content-type", ""))
    if media_type != "application/x-www-form-urlencoded":
        raise OAuthError("invalid_request", "Send the body as application/x-www-form-urlencoded.")
    return OAuthParams(await read_oauth_body(request))
