"""A customer's view of their own grants: a short session, their connected apps, and ending one."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from transom.auth.context import AuthContext
from transom.auth.credentials import digest, random_token
from transom.auth.errors import InvalidCredential
from transom.auth.issuer.grants import Grant, Grants
from transom.auth.issuer.logins import Login
from transom.auth.issuer.logins.records import TokenLogin
from transom.auth.issuer.verifier import GrantVerifier
from transom.store.records import Record

SESSION_SECONDS = 900


class _CustomerSession(Record, frozen=True):
    login: Login


@dataclass(frozen=True, slots=True)
class ConnectedApp:
    """The grants of one account to one client. A client that connects again has several."""

    client_id: str
    name: str
    destination: str
    scopes: tuple[str, ...]
    created: float
    last_used: float | None

    @classmethod
    def of(cls, grants: Sequence[Grant]) -> "ConnectedApp":
        newest = grants[-1]
        return cls(
            newest.client_id,
            newest.client_name or urlsplit(newest.client_id).netloc,
            newest.destination,
            tuple(dict.fromkeys(scope for grant in grants for scope in grant.scopes)),
            grants[0].created,
            max((grant.last_used for grant in grants if grant.last_used), default=None),
        )


class CustomerConnections:
    """What `/connections` does: a customer's session, and the apps that hold their grants."""

    def __init__(self, context: AuthContext, grants: Grants, verifier: GrantVerifier) -> None:
        self._sessions = context.pending("oauth.sessions", _CustomerSession)
        self._grants = grants
        self._verifier = verifier

    async def sign_in(self, login: Login) -> str:
        """Starts a session, and returns its secret. `account` checks the login at each use."""
        secret = random_token()
        login = login.without_secrets() if isinstance(login, TokenLogin) else login
        await self._sessions.put(digest(secret), _CustomerSession(login), SESSION_SECONDS)
        return secret

    async def sign_out(self, secret: str) -> None:
        await self._sessions.delete(digest(secret))

    async def account(self, secret: str) -> str | None:
        """The session's account, or `None` if the session has expired or its key is revoked."""
        session = await self._sessions.get(digest(secret)) if secret else None
        try:
            return await self._verifier.account(session.login) if session else None
        except InvalidCredential:
            return None

    async def apps(self, account: str) -> list[ConnectedApp]:
        by_client: dict[str, list[Grant]] = {}
        for grant in await self._grants.of_account(account):
            by_client.setdefault(grant.client_id, []).append(grant)
        return [ConnectedApp.of(grants) for grants in by_client.values()]

    async def disconnect(self, account: str, client_id: str) -> None:
        for grant in await self._grants.of_account(account, unredeemed=True):
            if grant.client_id == client_id:
                await self._grants.end(grant, "the customer disconnected it")
