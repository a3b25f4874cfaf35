"""The person's answer to an authorization request, and the grant that it makes or ends.

People click twice, go back and reload. So a request keeps its answer, and a repeat gets that again.
Back loads the same query as a new request, whose answer then overrules the earlier one.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from transom.auth.context import AuthContext
from transom.auth.credentials import stable_id
from transom.auth.errors import AuthUnavailable, InvalidCredential
from transom.auth.issuer.clients import ClientRegistry
from transom.auth.issuer.consent_requests import ConsentRequest, ConsentRequests, SignedIn
from transom.auth.issuer.grants import Grant, Grants
from transom.auth.issuer.key_prompt import KeyPrompt, guess_id
from transom.auth.issuer.logins import Login, Logins, Typed
from transom.auth.issuer.params import (
    SCOPES,
    FormError,
    SignInFailure,
    form_outage,
)
from transom.auth.issuer.tokens import TokenService
from transom.auth.workspaces import Workspaces
from transom.config.placeholders import WORKSPACE
from transom.model import Caller
from transom.model.caller import account_of


class Approval(NamedTuple):
    """A request that was allowed.

    With no `url`, the client already has its tokens. With no grant either, the person has yet to
    choose workspaces.
    """

    consent: ConsentRequest
    url: str | None


class ConsentFlow:
    """Takes the answers to authorization requests.

    A `token` names one request's form. `remembered` is the ids of the browser's latest grants.
    """

    def __init__(
        self,
        context: AuthContext,
        requests: ConsentRequests,
        clients: ClientRegistry,
        grants: Grants,
        tokens: TokenService,
        key_prompt: KeyPrompt,
        logins: Logins,
        workspaces: Workspaces | None,
    ) -> None:
        self._requests = requests
        self._context = context
        self._clients = clients
        self._grants = grants
        self._tokens = tokens
        self._key_prompt = key_prompt
        self._logins = logins
        self._workspaces = workspaces

    async def grants_for(self, consent: ConsentRequest, remembered: Sequence[str]) -> list[Grant]:
        """The grants that this browser has made for the same request, as before Back."""
        ids = dict.fromkeys(filter(None, [consent.grant, *remembered]))
        found = filter(None, [await self._grants.find(each) for each in ids])
        # A grant or a request from a store of format 2 has no digest, and matches no other.
        return [
            grant
            for grant in found
            if grant.id == consent.grant or (grant.request and grant.request == consent.query)
        ]

    async def deny(self, token: str, consent: ConsentRequest, remembered: Sequence[str]) -> str:
        """Records a Deny, and returns the client's URL. A Deny after an Allow ends the grant."""
        async with self._requests.locked(token, consent) as current:
            await self._withdraw(current, remembered)
            await self._requests.save(token, replace(current, denied=True, person=None))
        return self._requests.returns.url(consent.return_address, error="access_denied")

    async def deny_at_provider(
        self, token: str, consent: ConsentRequest, remembered: Sequence[str]
    ) -> None:
        """Ends what the request has granted. It stays open, since another login may succeed."""
        async with self._requests.locked(token, consent) as current:
            await self._withdraw(current, remembered)
            await self._requests.save(token, replace(current, grant="", code="", person=None))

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
        async with self._requests.locked(token, consent) as current:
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
        async with self._requests.locked(token, consent) as current:
            current, chosen = await self._answered(token, current, ticked, typed, remembered)
            await self._requests.save(token, current)
        return replace(current, scopes=chosen)

    async def allow_with_login(
        self, token: str, consent: ConsentRequest, login: Login, remembered: Sequence[str]
    ) -> Approval:
        """Approves after a login at the provider. `consent` is from `allow_before_login`."""
        async with self._requests.locked(token, consent) as current:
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
        async with self._requests.locked(token, consent) as current:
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
            return Approval(
                consent, self._requests.returns.url(consent.return_address, code=consent.code)
            )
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
            await self._requests.save(token, consent)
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
        await self._requests.save(token, consent)
        return Approval(consent, self._requests.returns.url(consent.return_address, code=code))

    async def _withdraw(self, consent: ConsentRequest, remembered: Sequence[str]) -> None:
        for grant in await self.grants_for(consent, remembered):
            await self._grants.end(grant, "the person denied it after all")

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
