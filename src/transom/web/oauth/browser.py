"""The endpoints that a person's browser visits."""

import re
from collections.abc import Sequence

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from transom.auth.credentials import digest, mint
from transom.auth.issuer import Issuer
from transom.auth.issuer.consents import CONSENT_SECONDS, AskAgain, Consent
from transom.auth.issuer.forms import Form, OAuthError
from transom.web.oauth.endpoint import Endpoint, address_of, read_form
from transom.web.oauth.views import Views

_BROWSER_COOKIE = "transom-consent"
_MINTED = re.compile(r"[A-Za-z0-9_-]{43}")


def routes(issuer: Issuer, trusted_proxies: Sequence[str]) -> list[Route]:
    views = Views(issuer.resource, issuer.detour.provider_url if issuer.detour else None)
    visits = _Visits(issuer, views, trusted_proxies)
    return [
        Route("/oauth/authorize", Endpoint("GET", visits.authorize, views.error)),
        Route("/oauth/consent", Endpoint("POST", visits.consent, views.error)),
        Route("/oauth/callback", Endpoint("GET", visits.callback, views.error)),
    ]


class _Visits:
    def __init__(self, issuer: Issuer, views: Views, trusted_proxies: Sequence[str]) -> None:
        self._consents = issuer.consents
        self._detour = issuer.detour
        self._origin = issuer.resource.origin
        self._views = views
        self._proxies = trusted_proxies
        self._secure = self._origin.startswith("https:")
        self._cookie_prefix = "__Host-" if self._secure else ""

    async def authorize(self, request: Request) -> Response:
        # The cookie is kept, so that a second tab does not spoil the first.
        browser = self._cookie(request, _BROWSER_COOKIE) or mint()
        token, consent = await self._consents.begin(
            Form(request.scope["query_string"]), browser, address_of(request, self._proxies)
        )
        page = self._views.consent(token, consent, consent.scopes)
        return self._with_cookie(page, _BROWSER_COOKIE, browser)

    async def consent(self, request: Request) -> Response:
        if request.headers.get("origin", self._origin) != self._origin:
            raise OAuthError("invalid_request", "The form was sent from another site.", 403)
        form = await read_form(request)
        token = form.require("request")
        consent = await self._consents.find(token, self._cookie(request, _BROWSER_COOKIE))
        if form.require("decision") != "allow":
            await self._consents.close(token)
            return _redirect(self._consents.refuse(consent))
        chosen = self._consents.chosen(consent, form)
        try:
            return await self._allow(request, token, chosen, form.get("key").strip())
        except AskAgain as fault:
            return self._views.consent(token, consent, chosen.scopes, str(fault))

    async def callback(self, request: Request) -> Response:
        if self._detour is None:
            raise OAuthError("invalid_request", "This server has no login to come back from.", 404)
        answer = Form(request.scope["query_string"])
        name = _login_cookie(answer.require("state"))
        url = await self._detour.come_back(answer, self._cookie(request, name))
        return self._with_cookie(_redirect(url), name, "")

    async def _allow(self, request: Request, token: str, consent: Consent, key: str) -> Response:
        if not consent.scopes:
            raise AskAgain("Tick at least one kind of access, or choose Deny.")
        if self._detour is None:
            address = address_of(request, self._proxies)
            return _redirect(await self._consents.allow_with_key(token, consent, key, address))
        state, cookie = mint(), mint()
        url = await self._detour.leave(token, consent, state, cookie)
        return self._with_cookie(_redirect(url), _login_cookie(state), cookie)

    def _cookie(self, request: Request, name: str) -> str:
        value = request.cookies.get(self._cookie_prefix + name, "")
        return value if _MINTED.fullmatch(value) else ""

    def _with_cookie(self, response: Response, name: str, value: str) -> Response:
        response.set_cookie(
            self._cookie_prefix + name,
            value,
            max_age=CONSENT_SECONDS if value else 0,
            secure=self._secure,
            httponly=True,
            samesite="lax",
        )
        return response


def _login_cookie(state: str) -> str:
    return f"transom-login-{digest(state)[:12]}"


def _redirect(url: str) -> Response:
    return Response(None, 303, {"Location": url, "Referrer-Policy": "same-origin"})
