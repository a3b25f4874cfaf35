"""What all OAuth endpoints share: reading a request, and turning any failure into an answer."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from transom.auth import client_address
from transom.auth.issuer.forms import MAX_BYTES, Form, OAuthError, too_large
from transom.auth.refusals import RETRY_SECONDS, TooMany, Unavailable
from transom.store import StoreUnavailable
from transom.web.asgi import Receive, Scope, Send, headers_of

log = logging.getLogger("transom")

_ALWAYS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
# No endpoint that other origins may read looks at cookies.
_CORS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Expose-Headers": "WWW-Authenticate, Retry-After",
}


@dataclass(frozen=True, slots=True)
class Endpoint:
    """An ASGI app for one method."""

    method: str
    handle: Callable[[Request], Awaitable[Response]]
    error_page: Callable[[OAuthError], Response] | None = None
    """For an endpoint that people visit. The others answer JSON, to any origin."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._answer(Request(scope, receive))
        except ClientDisconnect:
            return
        response.headers.update(_ALWAYS if self.error_page else _ALWAYS | _CORS)
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        if request.method == "OPTIONS" and not self.error_page:
            # The wildcard does not cover Authorization.
            allowed = {"Methods": self.method, "Headers": "Authorization, *"}
            return Response(None, 204, {f"Access-Control-Allow-{k}": v for k, v in allowed.items()})
        if request.method != self.method:
            wrong = OAuthError("invalid_request", f"This endpoint takes {self.method}.", 405)
            return self._refusal(wrong, {"Allow": self.method})
        try:
            return await self.handle(request)
        except OAuthError as error:
            challenge = {"WWW-Authenticate": 'Basic realm="OAuth clients"'}
            # RFC 6749, section 5.2. Unasked, it would make a browser prompt for a password.
            tried = error.status == 401 and "authorization" in request.headers
            return self._refusal(error, challenge if tried else {})
        except TooMany as limit:
            return self._retry(429, "There were too many requests.", limit.seconds)
        except (Unavailable, StoreUnavailable) as fault:
            log.warning("A sign-in could not go on: %s", fault)
            return self._retry(503, "Sign-in cannot be checked now.", RETRY_SECONDS)

    def _retry(self, status: int, cause: str, seconds: int) -> Response:
        error = OAuthError(
            "temporarily_unavailable", f"{cause} Retry in {seconds} seconds.", status
        )
        return self._refusal(error, {"Retry-After": str(seconds)})

    def _refusal(self, error: OAuthError, headers: Mapping[str, str]) -> Response:
        body = {"error": error.error, "error_description": error.description}
        response = self.error_page(error) if self.error_page else JSONResponse(body, error.status)
        response.headers.update(headers)
        return response


def address_of(request: Request, trusted_proxies: Sequence[str]) -> str:
    peer = request.client.host if request.client else ""
    return client_address(peer, headers_of(request.scope), trusted_proxies)


async def read_body(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_BYTES:
            raise too_large()
    return body


async def read_form(request: Request) -> Form:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != "application/x-www-form-urlencoded":
        raise OAuthError("invalid_request", "Send the body as application/x-www-form-urlencoded.")
    return Form(await read_body(request))
