"""The consent page: the person allows or denies an app, signs in, and chooses workspaces."""

from functools import cached_property

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from transom.auth.errors import AccountBlocked, InvalidCredential
from transom.auth.issuer import Issuer
from transom.auth.issuer.consent_requests import ConsentRequest, expired
from transom.auth.issuer.consents import Approval
from transom.auth.issuer.form_states import FORM_SECONDS, FormState
from transom.auth.issuer.grants import LONGEST_SECONDS
from transom.auth.issuer.logins import Typed
from transom.auth.issuer.params import FormError, OAuthParams, SignInFailure, as_oauth_error
from transom.auth.issuer.provider_flow import ProviderFlow, ProviderRefusal
from transom.web.context import RouteContext
from transom.web.layout import redirect
from transom.web.oauth.browser import BrowserRoutes, login_cookie, refused_forms, with_error
from transom.web.oauth.endpoint import read_params
from transom.web.oauth.views import SignInPages
from transom.web.sessions import Cookie

_REMEMBERED_GRANTS = 8


class ConsentRoutes(BrowserRoutes):
    path = "/oauth/consent"
    _pages: SignInPages

    def __init__(
        self, context: RouteContext, issuer: Issuer, flow: ProviderFlow | None, pages: SignInPages
    ) -> None:
        super().__init__(context, flow, pages, issuer.resource.prefix + self.path)
        self._issuer = issuer

    @cached_property
    def _browser(self) -> Cookie:
        """A secret that ties each consent request to the browser that opened it."""
        return Cookie(self._context, "consent", FORM_SECONDS)

    @cached_property
    def _grants(self) -> Cookie:
        """The grants that this browser approved last, which a later answer may overrule."""
        return Cookie(self._context, "grants", LONGEST_SECONDS)

    async def authorize(self, request: Request) -> Response:
        browser = self._browser.read_or_create(request)
        token, consent = await self._issuer.requests.begin(
            OAuthParams(request.scope["query_string"]), browser, self._context.address_of(request)
        )
        return self._browser.set(await self._form(request, consent, FormState(token)), browser)

    async def finish_login(
        self, request: Request, flow: ProviderFlow, answer: OAuthParams, token: str
    ) -> Response:
        requests, consents = self._issuer.requests, self._issuer.consents
        state = answer.require("state")
        with requests.returns.on_failure(requests.returns.address_in(token)):
            pending = await flow.find(state, token)
        consent = pending.consent
        assert consent
        form = FormState(token, attributes=pending.chosen, scopes=consent.scopes)
        try:
            with requests.returns.on_failure(consent.return_address):
                login = await flow.finish(state, pending, answer)
                try:
                    remembered = self._remembered(request)
                    approval = await consents.allow_with_login(token, consent, login, remembered)
                except InvalidCredential as reason:
                    raise flow.refusal(reason) from None
                except AccountBlocked as block:
                    return await self._blocked(request, consent, form, block)
                except FormError as error:
                    form = replace(form, fault=error.fault)
                    again = await self._to_form(self._browser.read(request), form)
                    return self._leaving_account(again)
                response = await self._approved(request, approval, form)
        except ProviderRefusal as refusal:
            if refusal.error == "access_denied":
                await consents.deny_at_provider(token, consent, self._remembered(request))
            if refusal.has_reason:
                raise
            return redirect(refusal.return_url)  # A page would have nothing to add.
        self._signed_out.clear(response)
        if browser := self._browser.read(request):  # The choice of workspaces gets its full time.
            self._browser.set(response, browser)
        return login_cookie(self._context, state, FORM_SECONDS).set(response, token)

    async def _show(self, request: Request, query: OAuthParams) -> Response:
        requests, consents = self._issuer.requests, self._issuer.consents
        browser = self._browser.read(request)
        if (form := await self._states.find(browser, query.get("form"))) is None:
            raise expired()
        with requests.returns.on_failure(requests.returns.address_in(form.token)):
            consent = await requests.find(form.token, browser)
            if query.get("connected") and (approval := await consents.earlier_approval(consent)):
                url = approval.url
                return redirect(url) if url else self._pages.connected(consent.client)
            return await self._form(request, consent, form)

    async def _act(self, request: Request) -> Response:
        requests, consents = self._issuer.requests, self._issuer.consents
        browser = self._browser.read(request)
        with refused_forms():
            self._forms.check_origin(request)
        sent = await read_params(request)
        token = sent.require("request")
        with requests.returns.on_failure(requests.returns.address_in(token)):
            consent = await requests.find(token, browser)
        with requests.returns.on_failure(consent.return_address):
            if sent.require("decision") != "allow":
                await self._states.delete(browser, FormState(token).id)
                return redirect(await consents.deny(token, consent, self._remembered(request)))
            scopes, workspaces = tuple(sent.all("scope")), tuple(sent.all("workspace"))
            form = FormState(token, scopes=scopes, workspaces=workspaces)
            typed = await self._typed(browser, token, sent.get)
            try:
                response = await self._allow(request, consent, form, typed)
            except FormError as error:
                response = await self._to_form(browser, with_error(form, typed, error))
            except AccountBlocked as block:
                response = await self._blocked(request, consent, form, block)
        return self._browser.set(response, browser)

    async def _allow(
        self, request: Request, consent: ConsentRequest, form: FormState, typed: Typed
    ) -> Response:
        consents, remembered = self._issuer.consents, self._remembered(request)
        token, ticked = form.token, form.scopes or ()
        if consent.asks_workspaces and not ticked:
            approval = await consents.allow_workspaces(token, consent, form.workspaces, remembered)
        elif self._flow is None:
            address = self._context.address_of(request)
            approval = await consents.allow_with_key(
                token, consent, ticked, typed, address, remembered
            )
        else:
            chosen = await consents.allow_before_login(token, consent, ticked, typed, remembered)
            if (earlier := await consents.earlier_approval(chosen)) is None:
                return await self._to_provider(request, token, chosen, typed)
            approval = earlier
        form = replace(form, user=typed.user, attributes=typed.attributes)
        return await self._approved(request, approval, form)

    async def _approved(self, request: Request, approval: Approval, form: FormState) -> Response:
        consent, url = approval
        # The form is saved even on the way to the client, so that Back shows no earlier error.
        to_form = await self._to_form(self._browser.read(request), form)
        if not consent.grant:
            return to_form
        response = redirect(url or f"{to_form.headers['location']}&connected=1")
        grants = dict.fromkeys([consent.grant, *self._remembered(request)])
        return self._grants.set(response, ".".join([*grants][:_REMEMBERED_GRANTS]))

    async def _blocked(
        self, request: Request, consent: ConsentRequest, form: FormState, block: AccountBlocked
    ) -> Response:
        """Leads to a page with the ways out: back to the app, or on to another account."""
        failure = as_oauth_error(block)
        assert isinstance(failure, SignInFailure)
        to_form = await self._to_form(self._browser.read(request), form)
        failure.retry_url = to_form.headers["location"]
        failure.return_url = self._issuer.requests.returns.url_for(consent.return_address, failure)
        return self._leaving_account(self._to_failure(failure))

    async def _form(self, request: Request, consent: ConsentRequest, form: FormState) -> Response:
        earlier = await self._issuer.consents.grants_for(consent, self._remembered(request))
        if consent.asks_workspaces:
            return self._pages.workspaces(consent, form, bool(earlier))
        return self._pages.consent(consent, form, await self._held(request, consent), bool(earlier))

    async def _held(self, request: Request, consent: ConsentRequest) -> tuple[str, ...]:
        """The scopes of the app's earlier grant, found by cookie since nobody has signed in yet."""
        grants = self._issuer.grants
        for grant_id in self._remembered(request):
            grant = await grants.find(grant_id)
            if grant and grant.client_id == consent.client.id and await grants.is_active(grant):
                return grant.scopes
        return ()

    def _remembered(self, request: Request) -> list[str]:
        ids = self._grants.read(request).split(".")
        return [each for each in ids[:_REMEMBERED_GRANTS] if len(each) == 32]
