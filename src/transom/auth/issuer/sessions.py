"""A customer's sign-in to our own pages, and the short session that it starts."""

from collections.abc import Mapping
from dataclasses import dataclass

from transom.auth.context import AuthContext
from transom.auth.credentials import digest, random_token, stable_id
from transom.auth.errors import InvalidCredential
from transom.auth.issuer.form_states import FormStates
from transom.auth.issuer.key_prompt import KeyPrompt
from transom.auth.issuer.logins import Login, Logins
from transom.auth.issuer.logins.records import OwnKeyLogin, TokenLogin, chosen_in
from transom.auth.issuer.provider_flow import ProviderFlow
from transom.model.caller import account_of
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
    chosen: tuple[str, ...]
    """The value of each attribute that the form asks for."""
    attributes: Mapping[str, str]
    """Every attribute that the login is known to have, whoever chose it."""

    @property
    def id(self) -> str:
        """Names the customer in a form, so that a stale page cannot act for another."""
        return stable_id("customer", self.account, *self.chosen)

    def is_holder_of(self, account: str, attributes: Mapping[str, str]) -> bool:
        """Whether a caller with this account and these attributes is the same customer."""
        return account == self.account and self.attributes.items() <= attributes.items()


class CustomerSessions:
    """Signs a person in to a page. With a key, that needs no other part of the issuer."""

    def __init__(self, context: AuthContext, resource: str, logins: Logins) -> None:
        """`resource` is the server's URL."""
        self.logins = logins
        self.limits = context.limits
        self.key_prompt = KeyPrompt(context, logins)
        self.form_states = FormStates(context)
        self._sessions = context.pending("oauth.sessions", _CustomerSession)
        self._context = context
        self._resource = resource

    def provider_flow(self, title: str) -> ProviderFlow | None:
        """The trip to the login of the vendor named `title`, if people log in there."""
        method = self.logins.redirect
        return ProviderFlow(self._context, method, title) if method else None

    async def sign_in(self, login: Login) -> str:
        """Starts a session, and returns its secret. `customer` checks the login at each use."""
        await self._holder(login)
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
            account, attributes = await self._holder(session.login)
            return Customer(account, await self.chosen(session.login), attributes)
        except InvalidCredential:
            return None

    async def chosen(self, login: Login) -> tuple[str, ...]:
        """The login's value of each attribute that the form asks for."""
        if not self.logins.asked:
            return ()
        if isinstance(login, OwnKeyLogin):  # The operator chose for the key.
            values = (await self.logins.method_of(login).holder(login)).attributes
        else:
            values = self._context.attributes.values(chosen_in(login))
        return tuple(values.get(name, "") for name in self.logins.asked)

    async def _holder(self, login: Login) -> tuple[str, Mapping[str, str]]:
        """The login's account and attributes. Raises `InvalidCredential` or `AccountBlocked`."""
        method = self.logins.method_of(login)
        attributes: Mapping[str, str]
        if isinstance(login, TokenLogin):  # A session keeps no token with which to ask the API.
            account = await method.account(login)
            values = self._context.attributes.values(login.choices)
            attributes = {name: values[name] for name in values if name in login.choices}
        else:
            holder = await method.holder(login)
            account, attributes = account_of(holder), holder.attributes
        await self._context.blocklist.check(account)
        return account, attributes
