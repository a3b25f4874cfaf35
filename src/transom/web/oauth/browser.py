"""The routes that a person's browser visits: consent, the provider's callback, connected apps."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from transom.auth.credentials import digest, random_token
from transom.auth.issuer import Issuer
from transom.auth.issuer.connections import SESSION_SECONDS
from transom.auth.issuer.consents import Approval, ConsentRequest, chosen_scopes
from transom.auth.issuer.grants import LONGEST_SECONDS
from transom.auth.issuer.key_prompt import FORM_SECONDS
from transom.auth.issuer.logins import Login, Typed
from transom.auth.issuer.params import (
    FAILURES,
    FormError,
    OAuthError,
    OAuthParams,
    SignInFailure,
    as_oauth_error,
)
from transom.auth.issuer.provider_flow import ProviderFlow, ProviderRefusal
from transom.problems import Problem
from transom.web.context import RouteContext
from transom.web.layout import Layout, redirect
from transom.web.oauth.endpoint import OAuthEndpoint, read_params
from transom.web.oauth.views import FormState, SignInPages
from transom.web.sessions import Cookie, FormGuard

_REMEMBERED_GRANTS = 8
# A login's cookie outlasts the login, since it also holds the way back to the client.
_LOGIN_COOKIE_SECONDS = 24 * 3600
_FOR_CONNECTIONS = "connections."


def routes(context: RouteContext, issuer: Issuer) -> list[Route]:
    layout = Layout(context)
    pages = SignInPages(layout, issuer)
    connections = _ConnectionsRoutes(context, issuer, layout.forms, pages)
    consent = _ConsentRoutes(context, issuer, layout.forms, pages)

    async def callback(request: Request) -> Response:
        if (flow := issuer.provider_flow) is None:
            raise OAuthError("invalid_request", "This server has no login to come back from.", 404)
        answer = OAuthParams(request.scope["query_string"])
        cookie = _login_cookie(context, answer.require("state")).read(request)
        owner = connections if cookie.startswith(_FOR_CONNECTIONS) else consent
        return await owner.finish_login(request, flow, answer, cookie)

    return [
        Route("/oauth/authorize", OAuthEndpoint(["GET"], consent.authorize, pages.error)),
        Route("/oauth/consent", OAuthEndpoint(["POST"], consent.decide, pages.error)),
        Route("/oauth/callback", OAuthEndpoint(["GET"], callback, pages.error)),
        Route("/connections", OAuthEndpoint(["GET", "POST"], connections.answer, pages.error)),
    ]


class _BrowserRoutes:
    """What the consent and connections pages share: cookies, and sign-in by key or provider."""

    def __init__(
        self, context: RouteContext, issuer: Issuer, forms: FormGuard, pages: SignInPages
    ) -> None:
        self._context = context
        self._issuer = issuer
        self._forms = forms
        self._pages = pages
        # A secret that ties each consent request to the browser that opened it.
        self._consent_cookie = Cookie(context, "consent", FORM_SECONDS)
        # The grants that this browser approved last, so that a later consent can say what is new.
        self._grants_cookie = Cookie(context, "grants", LONGEST_SECONDS)
        # The secret of a customer's session at `/connections`, whose record the issuer keeps.
        self._session_cookie = Cookie(context, "session", SESSION_SECONDS)

    async def _to_provider(
        self, flow: ProviderFlow, cookie: str, consent: ConsentRequest | None, typed: Typed
    ) -> Response:
        state, url = await flow.start(cookie, consent, typed.attributes)
        return _login_cookie(self._context, state).set(redirect(url), cookie)

    def _typed(self, read: Callable[[str], str]) -> Typed:
        attributes = {name: read(name) for name in self._issuer.logins.asked}
        return Typed(read("key"), read("user").strip(), read("password"), attributes)

    def _form_after(self, error: FormError, token: str, typed_key: str) -> FormState:
        kept = self._issuer.key_prompt.kept(token, typed_key) if error.keeps_key else ""
        return FormState(token, kept, error)


class _ConsentRoutes(_BrowserRoutes):
    async def authorize(self, request: Request) -> Response:
        browser = self._consent_cookie.read_or_create(request)
        token, consent = await self._issuer.consents.begin(
            OAuthParams(request.scope["query_string"]), browser, self._context.address_of(request)
        )
        page = self._pages.consent(consent, FormState(token), await self._held(request, consent))
        return self._consent_cookie.set(page, browser)

    async def decide(self, request: Request) -> Response:
        consents = self._issuer.consents
        with _refused_forms():
            self._forms.check_origin(request)
        form = await read_params(request)
        token = form.require("request")
        with consents.returns.on_failure(consents.returns.address_in(token)):
            consent = await consents.find(token, self._consent_cookie.read(request))
        with consents.returns.on_failure(consent.return_address):
            if form.require("decision") != "allow":
                return redirect(await consents.deny(token, consent))
            ticked, typed = form.all("scope"), self._typed(form.get)
            try:
                return await self._allow(request, token, consent, ticked, typed)
            except FormError as error:
                state = self._form_after(error, token, typed.key)
                return self._pages.consent(
                    consent, state, await self._held(request, consent), ticked
                )

    async def finish_login(
        self, request: Request, flow: ProviderFlow, answer: OAuthParams, token: str
    ) -> Response:
        consents, state = self._issuer.consents, answer.require("state")
        with consents.returns.on_failure(consents.returns.address_in(token)):
            pending = await flow.find(state, token)
        assert pending.consent
        try:
            with consents.returns.on_failure(pending.consent.return_address):
                login = await flow.finish(state, pending, answer)
                approval = await consents.allow_with_login(token, pending.consent, login)
        except ProviderRefusal as refusal:
            if refusal.has_reason:
                raise
            return redirect(refusal.return_url)  # A page would have nothing to add.
        response = self._approved(request, approval)
        return _login_cookie(self._context, state, FORM_SECONDS).set(response, token)

    async def _allow(
        self,
        request: Request,
        token: str,
        consent: ConsentRequest,
        ticked: Sequence[str],
        typed: Typed,
    ) -> Response:
        consents = self._issuer.consents
        if (flow := self._issuer.provider_flow) is None:
            address = self._context.address_of(request)
            approval = await consents.allow_with_key(token, consent, ticked, typed, address)
            return self._approved(request, approval)
        if earlier := await consents.earlier_approval(consent):
            return self._approved(request, earlier)
        chosen = replace(consent, scopes=chosen_scopes(consent, ticked))
        return await self._to_provider(flow, token, chosen, typed)

    def _approved(self, request: Request, approval: Approval) -> Response:
        consent, url = approval
        response = redirect(url) if url else self._pages.connected(consent.client)
        grants = dict.fromkeys([consent.grant, *self._remembered_grants(request)])
        remembered = ".".join([*grants][:_REMEMBERED_GRANTS])
        return self._grants_cookie.set(response, remembered)

    async def _held(self, request: Request, consent: ConsentRequest) -> tuple[str, ...]:
        """The scopes of the app's earlier grant, found by cookie since nobody has signed in yet."""
        grants = self._issuer.grants
        for grant_id in self._remembered_grants(request):
            grant = await grants.find(grant_id)
            if grant and grant.client_id == consent.client.id and await grants.is_active(grant):
                return grant.scopes
        return ()

    def _remembered_grants(self, request: Request) -> list[str]:
        ids = self._grants_cookie.read(request).split(".")
        return [each for each in ids[:_REMEMBERED_GRANTS] if len(each) == 32]


class _ConnectionsRoutes(_BrowserRoutes):
    async def answer(self, request: Request) -> Response:
        with self._leading_back():
            handle = self._show if request.method == "GET" else self._act
            return await handle(request)

    async def finish_login(
        self, _: Request, flow: ProviderFlow, answer: OAuthParams, cookie: str
    ) -> Response:
        state = answer.require("state")
        with self._leading_back():
            return await self._signed_in(
                await flow.finish(state, await flow.find(state, cookie), answer)
            )

    async def _show(self, request: Request, notice: str = "") -> Response:
        connections = self._issuer.connections
        account = await connections.account(self._session_cookie.read(request))
        if account is None:
            return self._pages.sign_in(request, FormState(random_token()))
        return self._pages.apps(request, account, await connections.apps(account), notice)

    async def _act(self, request: Request) -> Response:
        with _refused_forms():
            form = await self._forms.read(request)
        connections = self._issuer.connections
        session = self._session_cookie.read(request)
        if form.get("action") == "sign-out":
            await connections.sign_out(session)
            return self._session_cookie.clear(redirect(self._pages.connections_url))
        if form.get("action") != "disconnect":
            return await self._sign_in(
                request, form.get("request", ""), self._typed(lambda name: form.get(name, ""))
            )
        if (account := await connections.account(session)) is None:
            error = FormError(
                "You were signed out, so the app is still connected. Sign in again.", 403
            )
            return self._pages.sign_in(request, FormState(random_token(), error=error))
        await connections.disconnect(account, form.get("client", ""))
        return await self._show(request, "That app no longer has access to this account.")

    async def _sign_in(self, request: Request, token: str, typed: Typed) -> Response:
        address = self._context.address_of(request)
        await self._issuer.limits.count("authorizations", address)
        try:
            if flow := self._issuer.provider_flow:
                return await self._to_provider(flow, _FOR_CONNECTIONS + random_token(), None, typed)
            login, _ = await self._issuer.key_prompt.log_in(token, typed, address)
        except FormError as error:
            return self._pages.sign_in(request, self._form_after(error, token, typed.key))
        return await self._signed_in(login)

    async def _signed_in(self, login: Login) -> Response:
        session = await self._issuer.connections.sign_in(login)
        return self._session_cookie.set(redirect(self._pages.connections_url), session)

    @contextmanager
    def _leading_back(self) -> Iterator[None]:
        """Gives the error page of any failure a link back to `/connections`."""
        try:
            yield
        except FAILURES as cause:
            error = as_oauth_error(cause)
            error.return_url = self._pages.connections_url
            if isinstance(error, SignInFailure):
                error.heading = error.heading or "That did not work"
            raise error from None


@contextmanager
def _refused_forms() -> Iterator[None]:
    """Turns the `Problem` of a refused form into an error page."""
    try:
        yield
    except Problem as problem:
        raise SignInFailure("invalid_request", problem.detail, problem.status) from None


def _login_cookie(
    context: RouteContext, state: str, seconds: int = _LOGIN_COOKIE_SECONDS
) -> Cookie:
    """The cookie that ties one login at the provider to this browser."""
    return Cookie(context, f"login-{digest(state)[:12]}", seconds)
