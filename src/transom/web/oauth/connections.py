"""`/connections`: a customer signs in, sees their apps, and disconnects one.

Each button's form names the customer and the grants that its page showed, and acts on no others.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property

from starlette.requests import Request
from starlette.responses import Response

from transom.auth.credentials import random_token
from transom.auth.errors import AccountBlocked, AuthUnavailable, InvalidCredential
from transom.auth.issuer.connections import SESSION_SECONDS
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
from transom.web.layout import redirect
from transom.web.oauth.browser import BrowserRoutes, refused_forms, with_error
from transom.web.sessions import Cookie

FOR_CONNECTIONS = "connections."
"""Starts the cookie of a login at the provider that is for this page."""


class ConnectionsRoutes(BrowserRoutes):
    path = "/connections"

    @cached_property
    def _session(self) -> Cookie:
        """The secret of a customer's session, whose record the issuer keeps."""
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

    async def _show(self, request: Request, query: OAuthParams) -> Response:
        connections, browser = self._issuer.connections, self._forms.browser(request)
        with self._leading_back():
            form = await self._states.find(browser, query.get("form")) or FormState(random_token())
            try:
                customer = await connections.customer(self._session.read(request))
            except AccountBlocked as block:
                await connections.sign_out(self._session.read(request))
                return self._leaving_account(self._pages.sign_in(request, _blocked_form(block)))
            if customer or form.notice:
                # An outcome is shown once: after a reload it may no longer be true.
                await self._states.delete(browser, form.id)
            if customer is None:
                return self._pages.sign_in(request, form)
            return self._pages.apps(request, customer, await connections.apps(customer), form)

    async def _act(self, request: Request) -> Response:
        with self._leading_back():
            with refused_forms():
                sent = await self._forms.read(request)
            actions = {"disconnect": self._disconnect, "sign-out": self._sign_out}
            try:
                return await actions.get(sent.get("action", ""), self._sign_in)(request, sent)
            except AccountBlocked as block:
                return await self._blocked(request, block)

    async def _sign_in(self, request: Request, sent: Mapping[str, str]) -> Response:
        address, browser = self._context.address_of(request), self._forms.browser(request)
        await self._issuer.limits.count("authorizations", address)
        token = sent.get("request", "")
        typed = await self._typed(browser, token, lambda name: sent.get(name, ""))
        try:
            if self._flow:
                cookie = FOR_CONNECTIONS + random_token()
                return await self._to_provider(request, cookie, None, typed)
            login, _ = await self._issuer.key_prompt.log_in(token, typed, address)
            # A kept key stays for a double click, until the list is shown.
            kept = FormState(token, "" if sent.get("key") else typed.key)
            return await self._signed_in(login, await self._to_form(browser, kept))
        except InvalidCredential:
            return await self._refuse(request, "That sign-in has just ended. Sign in again.", 403)
        except FormError as error:
            return await self._to_form(browser, with_error(FormState(token), typed, error))

    async def _signed_in(self, login: Login, response: Response) -> Response:
        session = await self._issuer.connections.sign_in(login)
        return self._session.set(response, session)

    async def _disconnect(self, request: Request, sent: Mapping[str, str]) -> Response:
        connections, name = self._issuer.connections, sent.get("name") or "That app"
        if (customer := await connections.customer(self._session.read(request))) is None:
            detail = (
                "You were signed out, so any app that had access is still connected. Sign in again."
            )
            return await self._refuse(request, detail, 403)
        if sent.get("account") != customer.id:
            detail = f"That page was for another account, so {name} was not disconnected."
            return await self._refuse(request, detail)
        shown = sent.get("grants", "").split()
        if not await connections.disconnect(customer, sent.get("client", ""), shown):
            detail = f"{name} has connected again since that page was loaded, and still has access."
            return await self._refuse(request, detail)
        return await self._report(request, f"{name} no longer has access to this account.")

    async def _sign_out(self, request: Request, sent: Mapping[str, str]) -> Response:
        connections, session = self._issuer.connections, self._session.read(request)
        # Nobody is kept signed in because their account cannot be checked.
        with suppress(AuthUnavailable):
            customer = await connections.customer(session)
            if customer and sent.get("account") != customer.id:
                detail = "That page was for another account, so you were not signed out."
                return await self._refuse(request, detail)
        await connections.sign_out(session)
        notice = "You are signed out of this page. Your apps stay connected."
        if self._flow and not self._flow.can_start_afresh:
            notice += f" You may still be signed in at {self._flow.host}: sign out there too."
        return self._leaving_account(self._session.clear(await self._report(request, notice)))

    async def _blocked(self, request: Request, block: AccountBlocked) -> Response:
        await self._issuer.connections.sign_out(self._session.read(request))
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
        """Gives the error page of any failure a link back to `/connections`."""
        try:
            yield
        except FAILURES as cause:
            error = as_oauth_error(cause)
            error.return_url = self._pages.connections_url
            if isinstance(error, SignInFailure):
                error.heading = error.heading or "That did not work"
            raise error from None


def _blocked_form(block: AccountBlocked) -> FormState:
    error = as_oauth_error(block)
    return FormState(
        random_token(), fault=FormFault(error.description, error.status, is_block=True)
    )
