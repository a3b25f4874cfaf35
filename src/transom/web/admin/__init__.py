"""`/admin`: the operator's page, with usage, keys and grants. This module guards it."""

from hmac import compare_digest
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from transom.problems import Problem, SetupError
from transom.store import StoreUnavailable
from transom.store.counters import RateCounter
from transom.urls import limit_key
from transom.web.admin.view import usage_values
from transom.web.context import RouteContext
from transom.web.layout import Layout, redirect
from transom.web.sessions import PasswordSession

_SESSION_SECONDS = 8 * 3600
_GUESSES_A_MINUTE = 10


def routes(context: RouteContext) -> list[Route]:
    return [Route("/admin", _AdminRoute(context).answer, methods=["GET", "POST"])]


class _AdminRoute:
    def __init__(self, context: RouteContext) -> None:
        self._context = context
        self._token = context.settings.server.admin_token or ""
        self._layout = Layout(context)
        self._session = PasswordSession(context, "admin", _SESSION_SECONDS, self._token)
        self._guesses = RateCounter(context.store, "admin:", _GUESSES_A_MINUTE, 60, refundable=True)

    async def answer(self, request: Request) -> Response:
        try:
            return await self._answer(request)
        except Problem as problem:
            return self._refusal(request, problem)
        except StoreUnavailable:
            detail = "The store does not answer. Try again in a moment."
            return self._refusal(request, Problem("store_unavailable", detail))

    async def _answer(self, request: Request) -> Response:
        if not (self._token or self._context.is_private(request)):
            raise Problem(
                "unauthorized", "This page is closed. Set [server] admin_token to open it."
            )
        form = await self._layout.forms.read(request) if request.method == "POST" else {}
        # The URL is relative, since a host app may have mounted the server under a path.
        back = redirect(f"admin?{urlencode(dict(request.query_params))}".rstrip("?"))
        if form.get("action") == "sign-in" and self._token:
            await self._check_token(request, form.get("token", ""))
            return await self._session.start(request, back)
        await self._authenticate(request)
        if form.get("action") == "sign-out":
            return await self._session.end(request, back)
        if form:
            await self._revoke(form)
            return back
        values = await usage_values(self._context, request.query_params)
        return self._layout.form_page(request, "admin/usage.html", **values)

    async def _authenticate(self, request: Request) -> None:
        if not self._token or await self._session.is_active(request):
            return
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Problem("unauthorized", "")
        await self._check_token(request, token.encode("latin-1").decode(errors="replace"))

    async def _check_token(self, request: Request, given: str) -> None:
        """Refuses a wrong token. A guess is counted first, so parallel guesses gain nothing."""
        sender = limit_key(self._context.address_of(request))
        await self._guesses.take(sender)
        if not compare_digest(given.strip().encode(), self._token.strip().encode()):
            raise Problem("unauthorized", "That is not the admin token.")
        await self._guesses.refund(sender)

    async def _revoke(self, form: dict[str, str]) -> None:
        keys, issuer = self._context.authentication.keys, self._context.authentication.issuer
        if keys and "key" in form:
            try:
                await keys.revoke(form["key"])
            except SetupError:
                raise Problem("not_found", "That key has already ended.") from None
        elif issuer and (grant := await issuer.grants.find(form.get("grant", "")[:64])):
            await issuer.grants.end(grant, "the operator revoked it")
        else:
            raise Problem("not_found", "That grant has already ended.")

    def _refusal(self, request: Request, problem: Problem) -> Response:
        response = self._layout.form_page(
            request,
            "admin/refusal.html",
            problem.status,
            problem=problem,
            offers_sign_in=self._token and problem.status in (401, 429),
        )
        if problem.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        if "retryAfter" in problem.extra:
            response.headers["Retry-After"] = str(problem.extra["retryAfter"])
        return response
