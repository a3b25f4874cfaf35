"""From an authorization request, through the person's decision, back to the client.

People click twice, go back and reload. So a request keeps its answer, and a repeat gets that again.
Back loads the same query as a new request, whose answer then overrules the earlier one.
"""

import re
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from hmac import compare_digest
from typing import NamedTuple

from msgspec.structs import replace

from transom.auth.context import AuthContext
from transom.auth.credentials import digest, stable_id
from transom.auth.errors import AuthUnavailable, InvalidCredential
from transom.auth.issuer.client_metadata import OAuthClient
from transom.auth.issuer.clients import ClientRegistry
from transom.auth.issuer.fetching import FetchError
from transom.auth.issuer.form_states import FORM_SECONDS
from transom.auth.issuer.grants import Grant, Grants
from transom.auth.issuer.key_prompt import KeyPrompt, guess_id
from transom.auth.issuer.logins import Login, Logins, Typed
from transom.auth.issuer.params import (
    SCOPES,
    FormError,
    OAuthError,
    OAuthParams,
    SignInFailure,
    form_outage,
)
from transom.auth.issuer.returning import ClientRedirects, ReturnAddress
from transom.auth.issuer.tokens import TokenService
from transom.auth.locks import StoreLocks
from transom.auth.resource import ProtectedResource
from transom.auth.workspaces import Workspaces
from transom.config.placeholders import WORKSPACE
from transom.model import Caller
from transom.model.caller import account_of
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


class Approval(NamedTuple):
    """A request that was allowed.

    With no `url`, the client already has its tokens. With no grant either, the person has yet to
    choose workspaces.
    """

    consent: ConsentRequest
    url: str | None


class ConsentFlow:
    """Stores authorization requests and their answers.

    A `token` names one request's form. `remembered` is the ids of the browser's latest grants.
    """

    def __init__(
        self,
        context: AuthContext,
        resource: ProtectedResource,
        clients: ClientRegistry,
        grants: Grants,
        tokens: TokenService,
        key_prompt: KeyPrompt,
        logins: Logins,
        workspaces: Workspaces | None,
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
        self._workspaces = workspaces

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
            await self._save(token, consent)
        return token, consent

    async def find(self, token: str, browser: str) -> ConsentRequest:
        if (consent := await self._requests.get(digest(token))) is None:
            raise expired()
        if not compare_digest(digest(browser), consent.browser):
            raise other_browser()
        return consent

    async def grants_for(self, consent: ConsentRequest, remembered: Sequence[str]) -> list[Grant]:
        """The grants that this browser has made for the same request, as before Back."""
        ids = dict.fromkeys(filter(None, [consent.grant, *remembered]))
        return [
            grant
            for grant in [await self._grants.find(each) for each in ids]
            if grant and (grant.id == consent.grant or "" != grant.request == consent.query)
        ]

    async def deny(self, token: str, consent: ConsentRequest, remembered: Sequence[str]) -> str:
        """Records a Deny, and returns the client's URL. A Deny after an Allow ends the grant."""
        async with self._locked(token, consent) as current:
            for grant in await self.grants_for(current, remembered):
                await self._grants.end(grant, "the person denied it after all")
            await self._save(token, replace(current, denied=True, person=None))
        return self.returns.url(consent.return_address, error="access_denied")

    async def allow_with_key(
        self,
        token: str,
        consent: ConsentRequest,
        ticked: Sequence[str],
        typed: Typed,
        address: str,
        remembered: Sequence[str],
    ) -> Approval:
        """Approves with a key or a password."""
        async with self._locked(token, consent) as current:
            current, chosen = await self._answered(token, current, ticked, typed, remembered)
            if earlier := await self.earlier_approval(current):
                return earlier
            if current.asks_workspaces:
                return Approval(current, None)
            login, holder = await self._key_prompt.log_in(token, typed, address)
            return await self._logged_in(token, current, chosen, login, holder, remembered)

    async def allow_before_login(
        self,
        token: str,
        consent: ConsentRequest,
        ticked: Sequence[str],
        typed: Typed,
        remembered: Sequence[str],
    ) -> ConsentRequest:
        """Records an Allow before the provider's login. The result has only the chosen scopes."""
        async with self._locked(token, consent) as current:
            current, chosen = await self._answered(token, current, ticked, typed, remembered)
            await self._save(token, current)
        return replace(current, scopes=chosen)

    async def allow_with_login(
        self, token: str, consent: ConsentRequest, login: Login, remembered: Sequence[str]
    ) -> Approval:
        """Approves after a login at the provider. `consent` is from `allow_before_login`."""
        async with self._locked(token, consent) as current:
            if current.answer != consent.answer:
                raise FormError("You changed your answer after that login began. Allow it again.")
            if earlier := await self.earlier_approval(current):
                return earlier
            holder = await self._logins.method_of(login).holder(login)
            await self._context.blocklist.check(account_of(holder))
            return await self._logged_in(token, current, consent.scopes, login, holder, remembered)

    async def allow_workspaces(
        self, token: str, consent: ConsentRequest, ticked: Sequence[str], remembered: Sequence[str]
    ) -> Approval:
        async with self._locked(token, consent) as current:
            _check_not_denied(current)
            if (person := current.person) is None:
                raise FormError("Sign in before you choose workspaces.")
            if not {*ticked} <= person.workspaces.keys():
                raise FormError("Choose only among the workspaces on this page.")
            if not (chosen := tuple(each for each in person.workspaces if each in ticked)):
                raise FormError("Tick at least one workspace, or choose Deny.")
            if (login := person.login) is None:
                if (grant := await self._grants.find(current.grant)) is None:
                    raise _gone()
                if grant.workspaces == chosen and (same := await self.earlier_approval(current)):
                    return same
                login = grant.login
                await self._grants.end(grant, "the person chose other workspaces")
            return await self._approve(token, current, person, login, chosen, remembered)

    async def earlier_approval(self, consent: ConsentRequest) -> Approval | None:
        """The answer to a repeated Allow, or `None` if the request has no grant yet."""
        _check_not_denied(consent)
        if not consent.grant:
            return None
        grant = await self._grants.find(consent.grant)
        if grant and grant.redeemed:
            return Approval(consent, None)
        if grant and await self._tokens.resend_code(consent.code):
            return Approval(consent, self.returns.url(consent.return_address, code=consent.code))
        raise _gone()

    async def _answered(
        self,
        token: str,
        consent: ConsentRequest,
        ticked: Sequence[str],
        typed: Typed,
        remembered: Sequence[str],
    ) -> tuple[ConsentRequest, tuple[str, ...]]:
        """The request after an Allow, and the chosen scopes. A changed answer opens it again."""
        _check_not_denied(consent)
        chosen = _chosen_scopes(consent, ticked)
        # Like a Deny, less access needs no login, so it holds even if the person leaves now.
        await self._end_wider(consent, remembered, chosen, None)
        answer = stable_id("answer", typed.user, *typed.attributes.values(), *chosen)
        guess = guess_id(token, typed) if typed.key or typed.password else consent.guess
        if (answer, guess) != (consent.answer, consent.guess):
            consent = replace(consent, answer=answer, guess=guess, grant="", code="", person=None)
        return consent, chosen

    async def _logged_in(
        self,
        token: str,
        consent: ConsentRequest,
        chosen: Sequence[str],
        login: Login,
        holder: Caller,
        remembered: Sequence[str],
    ) -> Approval:
        """Approves, unless the person has several workspaces to choose from."""
        if not (scopes := self._context.scopes.common(chosen, holder.scopes or ())):
            detail = "That sign-in has none of the access that is ticked. Change one or the other."
            raise FormError(detail, field=SCOPES)
        theirs = await self._workspaces_of(holder)
        person = SignedIn(account_of(holder), tuple(scopes), theirs, login)
        if (consent := replace(consent, person=person)).asks_workspaces:
            await self._save(token, consent)
            return Approval(consent, None)
        return await self._approve(token, consent, person, login, (*theirs,) or None, remembered)

    async def _workspaces_of(self, holder: Caller) -> dict[str, str]:
        if self._workspaces is None:
            return {}
        try:
            listed = await self._workspaces.of(holder)
        except (AuthUnavailable, InvalidCredential) as cause:
            outage = AuthUnavailable(str(cause))
            raise form_outage(outage, "We could not list your workspaces just now.") from None
        only = holder.attributes.get(WORKSPACE)
        if not (theirs := {id: name for id, name in listed.items() if only in (None, id)}):
            detail = "That account has no workspace to allow. Join one, or use another account."
            raise FormError(detail)
        return theirs

    async def _approve(
        self,
        token: str,
        consent: ConsentRequest,
        person: SignedIn,
        login: Login,
        workspaces: tuple[str, ...] | None,
        remembered: Sequence[str],
    ) -> Approval:
        # The client may never redeem a second code, so this cannot wait until it does.
        await self._end_wider(consent, remembered, person.scopes, workspaces)
        await self._clients.keep(consent.client)
        grant = await self._grants.create(
            consent.client,
            consent.redirect_uri,
            person.scopes,
            login,
            person.account,
            workspaces=workspaces,
            workspace_names=tuple(person.workspaces[each] for each in workspaces or ()),
            request=consent.query,
        )
        code = await self._tokens.new_code(grant, consent.challenge)
        consent = replace(consent, grant=grant.id, code=code, person=replace(person, login=None))
        await self._save(token, consent)
        return Approval(consent, self.returns.url(consent.return_address, code=code))

    async def _end_wider(
        self,
        consent: ConsentRequest,
        remembered: Sequence[str],
        scopes: Sequence[str],
        workspaces: Collection[str] | None,
    ) -> None:
        for grant in await self.grants_for(consent, remembered):
            if self._tokens.allows_more(grant, scopes, workspaces):
                await self._grants.end(grant, "the person went back and allowed less")

    async def _save(self, token: str, consent: ConsentRequest) -> None:
        await self._requests.put(digest(token), consent, FORM_SECONDS)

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


def _chosen_scopes(consent: ConsentRequest, ticked: Sequence[str]) -> tuple[str, ...]:
    if not (scopes := tuple(scope for scope in consent.scopes if scope in ticked)):
        raise FormError("Tick at least one kind of access, or choose Deny.", field=SCOPES)
    return scopes


def _check_not_denied(consent: ConsentRequest) -> None:
    if consent.denied:
        raise SignInFailure("access_denied", "You chose Deny, so the app got no access.")


def _gone() -> SignInFailure:
    detail = "You allowed the app, but it did not connect in time, or was disconnected since."
    return SignInFailure("access_denied", detail)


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
