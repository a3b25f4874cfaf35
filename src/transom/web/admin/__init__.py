"""`/admin`: the operator's pages, with usage, keys and grants. This module guards them."""

from functools import partial
from hmac import compare_digest

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from transom.problems import Problem
from transom.store import StoreUnavailable
from transom.store.counters import RateCounter
from transom.urls import limit_key
from transom.web.admin.access import AccessList
from transom.web.admin.links import PAGES, Links
from transom.web.admin.views import Views
from transom.web.context import RouteContext
from transom.web.layout import Layout, redirect
from transom.web.sessions import PasswordSession

_SESSION_SECONDS = 8 * 3600
_GUESSES_A_MINUTE = 10


def routes(context: RouteContext) -> list[Route]:
    admin = _AdminRoutes(context)
    return [
        Route(page.path, partial(admin.answer, name), methods=["GET", "POST"])
        for name, page in PAGES.items()
    ]


class _AdminRoutes:
    def __init__(self, context: RouteContext) -> None:
        self._context = context
        self._token = context.settings.server.admin_token or ""
        self._layout = Layout(context)
        self._session = PasswordSession(context, "admin", _SESSION_SECONDS, self._token)
        self._guesses = RateCounter(context.store, "admin:", _GUESSES_A_MINUTE, 60, refundable=True)
        self._access = AccessList(context)
        self._views = Views(context, self._access)

    async def answer(self, page: str, request: Request) -> Response:
        links = Links(page, request.query_params)
        try:
            return await self._answer(request, links)
        except Problem as problem:
            return self._refusal(request, links, problem)
        except StoreUnavailable:
            detail = "The store does not answer. Try again in a moment."
            if request.method == "POST":
                detail = f"That may not have been done. {detail}"
            return self._refusal(request, links, Problem("store_unavailable", detail))

    async def _answer(self, request: Request, links: Links) -> Response:
        if not (self._token or self._context.is_private(request)):
            raise Problem(
                "unauthorized", "This page is closed. Set [server] admin_token to open it."
            )
        if request.method == "POST":
            return await self._act(request, links)
        has_session = await self._authenticate(request)
        values = await self._views.values(links)
        values |= {"has_session": has_session, "endpoint": self._endpoint(request)}
        return self._layout.form_page(request, "admin/page.html", **values)

    def _endpoint(self, request: Request) -> str:
        """The URL that a client connects to."""
        server, scope = self._context.settings.server, request.scope
        own = f"{scope['scheme']}://{request.headers.get('host', '')}{scope.get('root_path', '')}"
        return (server.public_url or own).rstrip("/") + server.path

    async def _act(self, request: Request, links: Links) -> Response:
        """Takes a form, and redirects to its page, so that Back and reload send nothing again."""
        form = await self._layout.forms.read(request)
        action = form.get("action")
        if action == "sign-in" and self._token:
            await self._check_token(request, form.get("token", ""))
            return await self._session.start(request, redirect(links.here))
        if action == "sign-out":
            return await self._session.end(request, redirect(links.signed_out))
        await self._authenticate(request, "You were signed out, so nothing was changed.")
        if (action, links.page) != ("revoke", "revoke"):
            raise Problem("invalid_request", "The form is out of date. Nothing was changed.")
        await self._access.revoke(links.get("id"))
        return redirect(links.here)

    async def _authenticate(self, request: Request, if_signed_out: str = "") -> bool:
        """Refuses anyone but the operator. True if they have a session, which they can end."""
        if not self._token:
            return False
        if await self._session.is_active(request):
            return True
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Problem("unauthorized", if_signed_out)
        await self._check_token(request, token.encode("latin-1").decode(errors="replace"))
        return False

    async def _check_token(self, request: Request, given: str) -> None:
        """Refuses a wrong token. A guess is counted first, so parallel guesses gain nothing."""
        sender = limit_key(self._context.address_of(request))
        await self._guesses.take(sender)
        if not compare_digest(given.strip().encode(), self._token.strip().encode()):
            raise Problem("unauthorized", "That is not the admin token.")
        await self._guesses.refund(sender)

    def _refusal(self, request: Request, links: Links, problem: Problem) -> Response:
        response = self._layout.form_page(
            request,
            "admin/refusal.html",
            problem.status,
            problem=problem,
            offers_sign_in=self._token and problem.status in (401, 429),
            has_signed_out=links.follows_sign_out,
            back=links.start if problem.status in (400, 404) else links.here,
        )
        if problem.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        if "retryAfter" in problem.extra:
            response.headers["Retry-After"] = str(problem.extra["retryAfter"])
        return response
