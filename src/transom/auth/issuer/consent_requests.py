"""Authorization requests: checked, and stored until the person answers them."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from hmac import compare_digest

from msgspec.structs import replace

from transom.auth.context import AuthContext
from transom.auth.credentials import digest
from transom.auth.issuer.client_metadata import OAuthClient
from transom.auth.issuer.clients import ClientRegistry
from transom.auth.issuer.fetching import FetchError
from transom.auth.issuer.form_states import FORM_SECONDS
from transom.auth.issuer.logins import Login, Logins
from transom.auth.issuer.params import (
    OAuthError,
    OAuthParams,
    SignInFailure,
)
from transom.auth.issuer.returning import ClientRedirects, ReturnAddress
from transom.auth.locks import StoreLocks
from transom.auth.resource import ProtectedResource
from transom.store.records import Record

_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")


class SignedIn(Record, frozen=True):
    """A person who has logged in, and what they can allow."""

    account: str
    scopes: tuple[str, ...]
    workspaces: dict[str, str]
    """The name of each, by its id. Empty on a server without workspaces."""
    login: Login | None
    """`None` once a grant has taken it, since only one may renew its tokens."""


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
    query: str = ""
    """The digest of the request's query."""
    answer: str = ""
    """A fingerprint of what was ticked and chosen, which tells a repeat from a change of mind."""
    guess: str = ""
    """The same for the key or password. A repeat may lack it, if the form had kept the key."""
    person: SignedIn | None = None

    @property
    def asks_workspaces(self) -> bool:
        return self.person is not None and len(self.person.workspaces) > 1

    @property
    def return_address(self) -> ReturnAddress:
        return ReturnAddress(self.redirect_uri, self.state)


class ConsentRequests:
    """The stored requests. A `token` names one request's form."""

    def __init__(
        self,
        context: AuthContext,
        resource: ProtectedResource,
        clients: ClientRegistry,
        logins: Logins,
    ) -> None:
        self.returns = ClientRedirects(resource.base, context.keyring)
        self._requests = context.pending("oauth.consents", ConsentRequest)
        self._locks = StoreLocks(context.store, "oauth.consent-locks")
        self._context = context
        self._resource = resource
        self._clients = clients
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
            consent = replace(consent, query=digest(query.encoded.decode()))
            token = self.returns.new_token(to)
            await self.save(token, consent)
        return token, consent

    async def find(self, token: str, browser: str) -> ConsentRequest:
        if (consent := await self._requests.get(digest(token))) is None:
            raise expired()
        if not compare_digest(digest(browser), consent.browser):
            raise other_browser()
        return consent

    async def save(self, token: str, consent: ConsentRequest) -> None:
        await self._requests.put(digest(token), consent, FORM_SECONDS)

    @asynccontextmanager
    async def locked(self, token: str, consent: ConsentRequest) -> AsyncIterator[ConsentRequest]:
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
