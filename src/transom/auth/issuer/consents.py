"""From an authorization request, through the person's decision, back to the client.

People click twice, go back and reload. So a request keeps its answer, and a repeat gets that again.
"""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from hmac import compare_digest
from typing import NamedTuple

from msgspec.structs import replace

from transom.auth.context import AuthContext
from transom.auth.credentials import digest
from transom.auth.issuer.client_metadata import OAuthClient
from transom.auth.issuer.clients import ClientRegistry
from transom.auth.issuer.fetching import FetchError
from transom.auth.issuer.grants import Grants
from transom.auth.issuer.key_prompt import FORM_SECONDS, KeyPrompt
from transom.auth.issuer.logins import Login, Logins, Typed
from transom.auth.issuer.params import FormError, OAuthError, OAuthParams, SignInFailure
from transom.auth.issuer.returning import ClientRedirects, ReturnAddress
from transom.auth.issuer.tokens import TokenService
from transom.auth.locks import StoreLocks
from transom.auth.resource import ProtectedResource
from transom.model.caller import account_of
from transom.store.records import Record

_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")


class ConsentRequest(Record, frozen=True):
    """An authorization request that awaits the person's decision. The form cannot change it."""

    client: OAuthClient
    redirect_uri: str
    state: str
    challenge: str
    scopes: tuple[str, ...]
    browser: str
    """The digest of a cookie: only that browser may answer."""
    denied: bool = False
    grant: str = ""
    code: str = ""
    """The authorization code. It is set with `grant`, once the person has allowed the request."""

    @property
    def return_address(self) -> ReturnAddress:
        return ReturnAddress(self.redirect_uri, self.state)


class Approval(NamedTuple):
    """A request that was allowed. With no `url`, the client already has its tokens."""

    consent: ConsentRequest
    url: str | None


class ConsentFlow:
    """Stores authorization requests and their answers. A `token` names one request's form."""

    def __init__(
        self,
        context: AuthContext,
        resource: ProtectedResource,
        clients: ClientRegistry,
        grants: Grants,
        tokens: TokenService,
        key_prompt: KeyPrompt,
        logins: Logins,
    ) -> None:
        self.returns = ClientRedirects(resource.base, context.keyring)
        self._requests = context.pending("oauth.consents", ConsentRequest)
        self._locks = StoreLocks(context.store, "oauth.consent-locks")
        self._context = context
        self._resource = resource
        self._clients = clients
        self._grants = grants
        self._tokens = tokens
        self._key_prompt = key_prompt
        self._logins = logins

    async def begin(
        self, query: OAuthParams, browser: str, address: str
    ) -> tuple[str, ConsentRequest]:
        """Validates and stores an authorization request. Returns it with its form's token."""
        await self._context.limits.count("authorizations", address)
        client = await self._client(query.require("client_id"), address)
        to = ReturnAddress(query.require("redirect_uri"), query.get("state"))
        if not self._clients.allows_redirect(client, to.redirect_uri):
            raise OAuthError("invalid_request", "redirect_uri is not one that the app registered.")
        with self.returns.on_failure(to):
            challenge = _challenge(query)
            check_resource(self._resource, query)
            scopes = self._offered(query)
            consent = ConsentRequest(client, *to, challenge, scopes, digest(browser))
            token = self.returns.new_token(to)
            await self._requests.put(digest(token), consent, FORM_SECONDS)
        return token, consent

    async def find(self, token: str, browser: str) -> ConsentRequest:
        if (consent := await self._requests.get(digest(token))) is None:
            raise expired()
        if not compare_digest(digest(browser), consent.browser):
            raise other_browser()
        return consent

    async def deny(self, token: str, consent: ConsentRequest) -> str:
        """Records a Deny, and returns the client's URL. A Deny after an Allow ends the grant."""
        async with self._locked(token, consent) as current:
            if current.grant and (grant := await self._grants.find(current.grant)):
                await self._grants.end(grant, "the person denied it after all")
            await self._requests.put(digest(token), replace(current, denied=True), FORM_SECONDS)
        return self.returns.url(consent.return_address, error="access_denied")

    async def allow_with_key(
        self, token: str, consent: ConsentRequest, ticked: Sequence[str], typed: Typed, address: str
    ) -> Approval:
        async with self._locked(token, consent) as current:
            if earlier := await self.earlier_approval(current):
                return earlier
            chosen = chosen_scopes(current, ticked)
            login, holder = await self._key_prompt.log_in(token, typed, address)
            if not (scopes := self._context.scopes.common(chosen, holder.scopes or ())):
                raise FormError("That key has none of the access that is ticked. Use another key.")
            return await self._approve(token, current, scopes, login, account_of(holder))

    async def allow_with_login(self, token: str, consent: ConsentRequest, login: Login) -> Approval:
        """Approves after a login at the provider. `consent` has only the chosen scopes."""
        holder = await self._logins.method_of(login).holder(login)
        await self._context.blocklist.check(account := account_of(holder))
        scopes = self._context.scopes.common(consent.scopes, holder.scopes or ())
        async with self._locked(token, consent) as current:
            earlier = await self.earlier_approval(current)
            return earlier or await self._approve(token, current, scopes, login, account)

    async def earlier_approval(self, consent: ConsentRequest) -> Approval | None:
        """The answer to a repeated Allow, or `None` if the request has not been answered yet."""
        if consent.denied:
            raise SignInFailure("access_denied", "You chose Deny, so the app got no access.")
        if not consent.grant:
            return None
        grant = await self._grants.find(consent.grant)
        if grant and grant.redeemed:
            return Approval(consent, None)
        if grant and await self._tokens.resend_code(consent.code):
            return Approval(consent, self.returns.url(consent.return_address, code=consent.code))
        detail = "You allowed the app, but it did not connect in time, or was disconnected since."
        raise SignInFailure("access_denied", detail)

    async def _approve(
        self, token: str, consent: ConsentRequest, scopes: Sequence[str], login: Login, account: str
    ) -> Approval:
        await self._clients.keep(consent.client)
        grant = await self._grants.create(
            consent.client, consent.redirect_uri, scopes, login, account
        )
        code = await self._tokens.new_code(grant, consent.challenge)
        consent = replace(consent, grant=grant.id, code=code)
        await self._requests.put(digest(token), consent, FORM_SECONDS)
        return Approval(consent, self.returns.url(consent.return_address, code=code))

    @asynccontextmanager
    async def _locked(self, token: str, consent: ConsentRequest) -> AsyncIterator[ConsentRequest]:
        """Locks a request and yields its current state. A second click waits for the first."""
        async with self._locks.hold(digest(token)):
            yield await self._requests.get(digest(token)) or consent

    def _offered(self, query: OAuthParams) -> tuple[str, ...]:
        """The requested scopes, less those that the address cannot use or no login can give."""
        scopes = self._context.scopes
        asked = scopes.known(query.get("scope")) or scopes.advertised
        if self._resource.only_reads(query.all("resource")):
            asked = scopes.for_reading(asked)
        if (most := self._logins.scopes) is not None:
            asked = scopes.common(asked, most)
        if not asked:
            raise OAuthError("invalid_scope", "None of the access that it asks for is given here.")
        return asked

    async def _client(self, client_id: str, address: str) -> OAuthClient:
        try:
            client = await self._clients.find(client_id, address)
        except FetchError:
            detail = "The app's metadata document could not be fetched, or is not valid."
            raise OAuthError("invalid_client", detail) from None
        if client is None:
            detail = "The app is not registered here. Remove this server from it, and add it again."
            raise OAuthError("invalid_client", detail)
        return client


def chosen_scopes(consent: ConsentRequest, ticked: Sequence[str]) -> tuple[str, ...]:
    if not (scopes := tuple(scope for scope in consent.scopes if scope in ticked)):
        raise FormError("Tick at least one kind of access, or choose Deny.")
    return scopes


def check_resource(resource: ProtectedResource, form: OAuthParams) -> None:
    if not all(map(resource.accepts_indicator, form.all("resource"))):
        raise OAuthError("invalid_target", f"The only resource here is {resource.url}.")


def expired() -> SignInFailure:
    """The failure for an expired sign-in. Its record is gone, so its outcome is unknown."""
    detail = (
        f"A sign-in stays open for {FORM_SECONDS // 60} minutes, and this one has expired. "
        "If you had already finished it, there is nothing more to do."
    )
    return SignInFailure("access_denied", detail, heading="This page has expired")


def other_browser() -> SignInFailure:
    detail = "This sign-in began in another browser, or your browser blocks this site's cookies."
    return SignInFailure("access_denied", detail)


def _challenge(query: OAuthParams) -> str:
    if query.require("response_type") != "code":
        raise OAuthError("unsupported_response_type", "response_type must be code.")
    challenge = query.require("code_challenge")
    if query.get("code_challenge_method") != "S256" or not _CHALLENGE.fullmatch(challenge):
        raise OAuthError("invalid_request", "PKCE is required, with code_challenge_method S256.")
    return challenge
