"""A customer's view of their own grants: a short session, their connected apps, and ending one."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from urllib.parse import urlsplit

from transom.auth.context import AuthContext
from transom.auth.credentials import digest, random_token, stable_id
from transom.auth.errors import InvalidCredential
from transom.auth.issuer.grants import Grant, Grants
from transom.auth.issuer.logins import Login, Logins
from transom.auth.issuer.logins.records import OwnKeyLogin, TokenLogin, chosen_in
from transom.auth.issuer.verifier import GrantVerifier
from transom.store.records import Record

SESSION_SECONDS = 900


class _CustomerSession(Record, frozen=True):
    login: Login
    resource: str = ""
    """The server that made the session. Servers may share a store, and a host's cookies."""


@dataclass(frozen=True, slots=True)
class Customer:
    """Who is signed in. The same account under other chosen attributes is another person."""

    account: str
    attributes: tuple[str, ...]

    @property
    def id(self) -> str:
        """Names the customer in a form, so that a stale page cannot act for another."""
        return stable_id("customer", self.account, *self.attributes)


@dataclass(frozen=True, slots=True)
class ConnectedApp:
    """The grants of one account to one client. A client that connects again has several."""

    client_id: str
    name: str
    destination: str
    scopes: tuple[str, ...]
    created: float
    last_used: float | None
    grants: tuple[str, ...]
    workspaces: tuple[str, ...] | None
    """Their names, or `None` if a grant is not limited to some."""

    @classmethod
    def of(cls, grants: Sequence[Grant]) -> "ConnectedApp":
        newest = grants[-1]
        names = {
            id: name
            for grant in grants
            for id, name in zip_longest(grant.workspaces or (), grant.workspace_names)
        }
        is_limited = all(grant.workspaces is not None for grant in grants)
        return cls(
            newest.client_id,
            newest.client_name or urlsplit(newest.client_id).netloc,
            newest.destination,
            tuple(dict.fromkeys(scope for grant in grants for scope in grant.scopes)),
            grants[0].created,
            max((grant.last_used for grant in grants if grant.last_used), default=None),
            tuple(grant.id for grant in grants),
            tuple(name or id for id, name in names.items()) if is_limited else None,
        )


class CustomerConnections:
    """What `/connections` does: a customer's session, and the apps that hold their grants."""

    def __init__(
        self,
        context: AuthContext,
        resource: str,
        grants: Grants,
        verifier: GrantVerifier,
        logins: Logins,
    ) -> None:
        self._sessions = context.pending("oauth.sessions", _CustomerSession)
        self._attributes = context.attributes
        self._resource = resource
        self._grants = grants
        self._verifier = verifier
        self._logins = logins

    async def sign_in(self, login: Login) -> str:
        """Starts a session, and returns its secret. `customer` checks the login at each use."""
        await self._verifier.account(login)
        secret = random_token()
        login = login.without_secrets() if isinstance(login, TokenLogin) else login
        session = _CustomerSession(login, self._resource)
        await self._sessions.put(digest(secret), session, SESSION_SECONDS)
        return secret

    async def sign_out(self, secret: str) -> None:
        await self._sessions.delete(digest(secret))

    async def customer(self, secret: str) -> Customer | None:
        """Who has the session, or `None` if it has expired or its key is revoked."""
        session = await self._sessions.get(digest(secret)) if secret else None
        if session is None or session.resource != self._resource:
            return None
        try:
            account = await self._verifier.account(session.login)
            return Customer(account, await self._chosen(session.login))
        except InvalidCredential:
            return None

    async def apps(self, customer: Customer) -> list[ConnectedApp]:
        by_client: dict[str, list[Grant]] = {}
        for grant in await self._grants_of(customer):
            by_client.setdefault(grant.client_id, []).append(grant)
        return [ConnectedApp.of(grants) for grants in by_client.values()]

    async def disconnect(self, customer: Customer, client_id: str, shown: Collection[str]) -> bool:
        """Ends the app's grants whose ids were `shown`. False if the app still has another."""
        grants = [each for each in await self._grants_of(customer) if each.client_id == client_id]
        for grant in grants:
            if grant.id in shown:
                await self._grants.end(grant, "the customer disconnected it")
        return all(grant.id in shown for grant in grants)

    async def _grants_of(self, customer: Customer) -> list[Grant]:
        grants = []
        for grant in await self._grants.of_account(customer.account):
            # A login whose choice the settings no longer have gives no access.
            with suppress(InvalidCredential):
                if await self._chosen(grant.login) == customer.attributes:
                    grants.append(grant)
        return grants

    async def _chosen(self, login: Login) -> tuple[str, ...]:
        """The login's value of each attribute that the form asks for."""
        if not self._logins.asked:
            return ()
        if isinstance(login, OwnKeyLogin):  # The operator chose for the key.
            values = (await self._logins.method_of(login).holder(login)).attributes
        else:
            values = self._attributes.values(chosen_in(login))
        return tuple(values.get(name, "") for name in self._logins.asked)
