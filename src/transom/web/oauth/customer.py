"""A page that only a signed-in customer sees: signing in and out, and the session of all such."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property

from starlette.requests import Request
from starlette.responses import Response

from transom.auth.credentials import random_token
from transom.auth.errors import AccountBlocked, AuthUnavailable, InvalidCredential
from transom.auth.issuer.form_states import FormState
from transom.auth.issuer.logins import Login
from transom.auth.issuer.params import (
    FAILURES,
    FormError,
    FormFault,
    OAuthParams,
    SignInFailure,
    as_oauth_error,
)
from transom.auth.issuer.provider_flow import ProviderFlow
from transom.auth.issuer.sessions import SESSION_SECONDS, Customer
from transom.web.layout import redirect
from transom.web.oauth.browser import BrowserRoutes, refused_forms, with_error
from transom.web.sessions import Cookie


class CustomerRoutes(BrowserRoutes):
    """Each of the page's forms names the customer in `account`, and acts for no other."""

    name: str
    """What a link to the page calls it."""
    sign_in_template: str
    login_prefix: str
    """Starts the cookie of a login at the provider, so that the callback finds this page."""
    actions: Collection[str]
    """The values of `action` that `_take` handles."""

    @cached_property
    def _session(self) -> Cookie:
        """The secret of a customer's session, whose record is in the store."""
        return Cookie(self._context, "session", SESSION_SECONDS)

    async def finish_login(
        self, request: Request, flow: ProviderFlow, answer: OAuthParams, cookie: str
    ) -> Response:
        state = answer.require("state")
        with self._leading_back():
            login = await flow.finish(state, await flow.find(state, cookie), answer)
            try:
                return self._signed_out.clear(
                    await self._signed_in(login, redirect(self._location))
                )
            except InvalidCredential as reason:
                raise flow.refusal(reason) from None
            except AccountBlocked as block:
                return await self._blocked(request, block)

    @abstractmethod
    async def _page_for(self, request: Request, customer: Customer, form: FormState) -> Response:
        """The page. `form` has the outcome of the customer's last action."""

    @abstractmethod
    async def _take(
        self, request: Request, customer: Customer | None, sent: Mapping[str, str]
    ) -> Response:
        """Answers a form with one of `actions`. `customer` is `None` if the session has ended."""

    async def _show(self, request: Request, query: OAuthParams) -> Response:
        browser = self._forms.browser(request)
        with self._leading_back():
            form = await self._states.find(browser, query.get("form")) or FormState(random_token())
            try:
                customer = await self._sessions.customer(self._session.read(request))
            except AccountBlocked as block:
                await self._sessions.sign_out(self._session.read(request))
                return self._leaving_account(self._sign_in_page(request, _blocked_form(block)))
            if customer or form.notice:
                # An outcome is shown once: after a reload it may no longer be true.
                await self._states.delete(browser, form.id)
            if customer is None:
                return self._sign_in_page(request, form)
            return await self._page_for(request, customer, form)

    def _sign_in_page(self, request: Request, form: FormState) -> Response:
        return self._pages.sign_in(request, self.sign_in_template, self._location, form)

    async def _act(self, request: Request) -> Response:
        with self._leading_back():
            with refused_forms():
                sent = await self._forms.read(request)
            try:
                if (action := sent.get("action")) in self.actions:
                    customer = await self._sessions.customer(self._session.read(request))
                    return await self._take(request, customer, sent)
                return await (self._sign_out if action == "sign-out" else self._sign_in)(
                    request, sent
                )
            except AccountBlocked as block:
                return await self._blocked(request, block)

    async def _sign_in(self, request: Request, sent: Mapping[str, str]) -> Response:
        address, browser = self._context.address_of(request), self._forms.browser(request)
        await self._sessions.limits.count("authorizations", address)
        token = sent.get("request", "")
        typed = await self._typed(browser, token, lambda name: sent.get(name, ""))
        try:
            if self._flow:
                cookie = self.login_prefix + random_token()
                return await self._to_provider(request, cookie, None, typed)
            login, _ = await self._sessions.key_prompt.log_in(token, typed, address)
            # A kept key stays for a double click, until the page is shown.
            kept = FormState(token, "" if sent.get("key") else typed.key)
            return await self._signed_in(login, await self._to_form(browser, kept))
        except InvalidCredential:
            return await self._refuse(request, "That sign-in has just ended. Sign in again.", 403)
        except FormError as error:
            return await self._to_form(browser, with_error(FormState(token), typed, error))

    async def _signed_in(self, login: Login, response: Response) -> Response:
        session = await self._sessions.sign_in(login)
        return self._session.set(response, session)

    async def _sign_out(self, request: Request, sent: Mapping[str, str]) -> Response:
        session = self._session.read(request)
        # Nobody is kept signed in because their account cannot be checked.
        with suppress(AuthUnavailable):
            customer = await self._sessions.customer(session)
            if customer and sent.get("account") != customer.id:
                detail = "That page was for another account, so you were not signed out."
                return await self._refuse(request, detail)
        await self._sessions.sign_out(session)
        notice = "You are signed out of this page. Your apps stay connected."
        if self._flow and not self._flow.can_start_afresh:
            notice += f" You may still be signed in at {self._flow.host}: sign out there too."
        return self._leaving_account(self._session.clear(await self._report(request, notice)))

    async def _blocked(self, request: Request, block: AccountBlocked) -> Response:
        await self._sessions.sign_out(self._session.read(request))
        response = await self._to_form(self._forms.browser(request), _blocked_form(block))
        return self._leaving_account(response)

    async def _report(self, request: Request, notice: str) -> Response:
        form = FormState(random_token(), notice=notice)
        return await self._to_form(self._forms.browser(request), form)

    async def _refuse(self, request: Request, message: str, status: int = 409) -> Response:
        form = FormState(random_token(), fault=FormFault(message, status))
        return await self._to_form(self._forms.browser(request), form)

    @contextmanager
    def _leading_back(self) -> Iterator[None]:
        """Gives the error page of any failure a link back to this page."""
        try:
            yield
        except FAILURES as cause:
            error = as_oauth_error(cause)
            error.return_url, error.return_name = self._pages.origin + self._location, self.name
            if isinstance(error, SignInFailure):
                error.heading = error.heading or "That did not work"
            raise error from None


def _blocked_form(block: AccountBlocked) -> FormState:
    error = as_oauth_error(block)
    return FormState(
        random_token(), fault=FormFault(error.description, error.status, is_block=True)
    )
