"""Checking that the login behind a grant still stands."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from msgspec.structs import replace

from transom.auth.attributes import Choices
from transom.auth.context import AuthContext
from transom.auth.errors import InvalidAttribute, InvalidCredential, RenewalRefused
from transom.auth.issuer.grants import Grant, Grants
from transom.auth.issuer.logins import Login, Logins
from transom.auth.issuer.logins.method import LoginMethod
from transom.auth.issuer.logins.records import TokenLogin, chosen_in
from transom.model import Caller
from transom.model.caller import account_of
from transom.store import StoreUnavailable


class GrantVerifier:
    """Finds a grant's holder through its login, whose tokens it renews when they are due."""

    def __init__(self, context: AuthContext, grants: Grants, logins: Logins) -> None:
        self._blocklist = context.blocklist
        self._attributes = context.attributes
        self._renewals = context.renewals
        self._grants = grants
        self._logins = logins

    async def holder(self, grant: Grant) -> Caller:
        """The person behind the grant, as their login stands now."""
        method = self._logins.method_of(grant.login)
        try:
            login = await self._with_every_choice(grant) if method.needs_choices else grant.login
            if isinstance(login, TokenLogin):
                source = _GrantTokens(self._grants, grant, method, login.chosen)
                holder = await self._renewals.holder(source, login)
            else:
                holder = await method.holder(login)
        except RenewalRefused as reason:  # Also of a key's token, which is stored apart.
            await self._grants.end(grant, reason)
            raise
        except InvalidAttribute as reason:  # The settings have changed, and a new sign-in helps.
            raise InvalidCredential(str(reason)) from None
        if (account := account_of(holder)) != grant.account:
            with suppress(StoreUnavailable):  # The next use tries again.
                await self._grants.set_account(grant, account)
        await self._blocklist.check(account)
        return holder

    async def _with_every_choice(self, grant: Grant) -> Login:
        """The grant's login, with the default of each attribute that was added after it.

        That is stored, so that a later change of the default cannot move the login elsewhere.
        """
        login = grant.login
        if self._attributes.asked.keys() <= chosen_in(login).keys():
            return login
        chosen = self._attributes.choose(chosen_in(login))
        with suppress(StoreUnavailable):  # The next use tries again.
            await self._grants.change_login(grant, partial(replace, chosen=chosen))
        return replace(login, chosen=chosen)


@dataclass(frozen=True, slots=True)
class _GrantTokens:
    """The `TokenSource` of a grant, which holds the tokens in its login."""

    grants: Grants
    grant: Grant
    method: LoginMethod[Any]
    chosen: Choices

    @property
    def name(self) -> str:
        return self.grant.id

    async def load(self) -> Any:
        return replace((await self.grants.get(self.grant.id)).login, chosen=self.chosen)

    async def save(self, tokens: Any) -> None:
        await self.grants.change_login(self.grant, lambda _: tokens)

    async def end(self, reason: InvalidCredential) -> None:
        await self.grants.end(self.grant, reason)

    async def holder(self, tokens: Any) -> Caller:
        return await self.method.holder(tokens)

    async def renewed(self, tokens: Any) -> Any:
        return await self.method.renewed(tokens)
