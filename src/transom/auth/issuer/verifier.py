"""Checking that the login behind a grant still stands, and renewing a provider's token for it."""

from contextlib import suppress

from transom.auth.accounts import account_of
from transom.auth.context import AuthContext
from transom.auth.errors import InvalidCredential
from transom.auth.issuer.grants import Grant, Grants
from transom.auth.issuer.locks import StoreLocks
from transom.auth.issuer.logins import KeyLogins, Login, OidcClient, ProviderLogin
from transom.model import Caller
from transom.store import StoreUnavailable


class GrantVerifier:
    """Finds a grant's holder, by checking its key or its login at the provider."""

    def __init__(
        self, context: AuthContext, grants: Grants, keys: KeyLogins, oidc: OidcClient | None
    ) -> None:
        self._blocklist = context.blocklist
        self._renewals = StoreLocks(context.store, "oauth.renewals")
        self._grants = grants
        self._keys = keys
        self._oidc = oidc

    async def holder(self, grant: Grant) -> Caller:
        """The person behind the grant, as their login stands now."""
        holder = await self._holder(grant)
        if (account := account_of(holder)) != grant.account:
            with suppress(StoreUnavailable):  # The next use tries again.
                await self._grants.set_account(grant, account)
        await self._blocklist.check(account)
        return holder

    async def account(self, login: Login) -> str:
        """The account that `login` has now. Raises `InvalidCredential` or `AccountBlocked`."""
        if not isinstance(login, ProviderLogin):
            account = account_of(await self._keys.holder(login))
        elif self._oidc and login.issuer == self._oidc.settings.url:
            account = login.subject
        else:  # Servers with different providers may share a store.
            raise InvalidCredential("the login was made at another provider")
        await self._blocklist.check(account)
        return account

    async def _holder(self, grant: Grant) -> Caller:
        login = grant.login
        if not isinstance(login, ProviderLogin):
            return await self._keys.holder(login)
        if self._oidc is None:
            raise InvalidCredential("login through the provider is off")
        self._oidc.check(login)
        if self._oidc.needs_renewal(login):
            login = await self._renew(self._oidc, grant, login)
        return self._oidc.holder(login)

    async def _renew(self, oidc: OidcClient, grant: Grant, due: ProviderLogin) -> ProviderLogin:
        """Renews the provider's tokens, under a lock.

        A provider may treat a second use of a refresh token as theft.
        """
        async with self._renewals.hold(grant.id):
            stored = (await self._grants.get(grant.id)).login
            if isinstance(stored, ProviderLogin) and stored != due:
                return stored
            try:
                login = await oidc.renewed(due)
            except InvalidCredential as reason:
                await self._grants.end(grant, reason)
                raise
            await self._grants.set_login(grant, login)
            return login
