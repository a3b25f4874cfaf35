"""`/admin`: the operator's page, with usage, keys and grants. This module guards it."""

import time
from hmac import compare_digest
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from transom.problems import Problem, SetupError
from transom.store import StoreUnavailable
from transom.store.counters import RateCounter
from transom.urls import limit_key
from transom.web.admin.view import STYLE, AdminView
from transom.web.app import RouteContext, address_of
from transom.web.layout import Html, Layout, html, redirect

_COOKIE = "transom-admin"
_SESSION_SECONDS = 8 * 3600
_GUESSES_A_MINUTE = 10
_SIGN_IN = """\
<h1>Admin</h1>
{fault}
<form method="post" class="spaced">{guard}
<label for="key">Admin token</label>
<input id="key" name="token" type="password" autocomplete="current-password" required autofocus>
<p class="quiet">The value of <code>[server] admin_token</code>.</p>
<div class="buttons"><button class="primary" name="action" value="sign-in">Sign in</button></div>
</form>"""


def routes(context: RouteContext) -> list[Route]:
    return [Route("/admin", _AdminRoute(context).answer, methods=["GET", "POST"])]


class _AdminRoute:
    def __init__(self, context: RouteContext) -> None:
        self._context = context
        self._token = context.settings.server.admin_token
        self._layout = Layout(context.branding, context.settings.server.public_url)
        self._guesses = RateCounter(context.store, "admin:", _GUESSES_A_MINUTE, 60, refundable=True)

    async def answer(self, request: Request) -> Response:
        try:
            response = await self._answer(request)
        except Problem as problem:
            response = self._refusal(request, problem)
        except StoreUnavailable:
            detail = "The store does not answer. Try again in a moment."
            response = self._refusal(request, Problem("store_unavailable", detail))
        return self._layout.with_form_cookie(request, response)

    async def _answer(self, request: Request) -> Response:
        if not (self._token or self._context.is_private(request)):
            raise Problem(
                "unauthorized", "This page is closed. Set [server] admin_token to open it."
            )
        form = await self._layout.read_form(request) if request.method == "POST" else {}
        # Relative, since a host app may have mounted the server under a path.
        back = redirect(f"admin?{urlencode(dict(request.query_params))}".rstrip("?"))
        if form.get("action") == "sign-in" and self._token:
            await self._check_token(request, form.get("token", ""))
            session = self._session(int(time.time()) + _SESSION_SECONDS)
            return self._layout.set_cookie(back, _COOKIE, session, _SESSION_SECONDS)
        await self._authenticate(request)
        if form.get("action") == "sign-out":
            return self._layout.set_cookie(back, _COOKIE, "", 0)
        if form:
            await self._revoke(form)
            return back
        view = AdminView(self._context, request.query_params, self._layout.form_field(request))
        return self._layout.page("Admin", await view.render(), style=STYLE)

    async def _authenticate(self, request: Request) -> None:
        if not self._token or self._has_session(request):
            return
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Problem("unauthorized", "")
        await self._check_token(request, token.encode("latin-1").decode(errors="replace"))

    async def _check_token(self, request: Request, given: str) -> None:
        """A try is counted before it is checked, so that many at once gain nothing."""
        sender = limit_key(address_of(request, self._context.settings.server.trusted_proxies))
        await self._guesses.take(sender)
        if not compare_digest(given.strip().encode(), str(self._token).strip().encode()):
            raise Problem("unauthorized", "That is not the admin token.")
        await self._guesses.refund(sender)

    def _session(self, expires: int) -> str:
        """The token is in the signature, so that changing it signs everyone out."""
        signature = self._context.keyring.sign("admin", f"{expires} {self._token}".encode())
        return f"{expires}.{signature.hex()}"

    def _has_session(self, request: Request) -> bool:
        session = self._layout.cookie(request, _COOKIE)
        expires = session[:12].partition(".")[0]
        is_live = expires.isdecimal() and int(expires) > time.time()
        return is_live and compare_digest(session, self._session(int(expires)))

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
        fault = Html()
        if problem.detail:
            fault = html('<p class="fault" role="alert">{detail}</p>', detail=problem.detail)
        if self._token and problem.status in (401, 429):
            content = html(_SIGN_IN, fault=fault, guard=self._layout.form_field(request))
        else:
            content = html('<h1>Admin</h1>{fault}<p><a href="admin">Back</a></p>', fault=fault)
        response = self._layout.page("Admin", content, problem.status)
        if problem.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        if "retryAfter" in problem.extra:
            response.headers["Retry-After"] = str(problem.extra["retryAfter"])
        return response
