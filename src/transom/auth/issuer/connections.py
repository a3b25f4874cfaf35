"""A customer's view of their own grants: their connected apps, and ending one."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from urllib.parse import urlsplit

from transom.auth.credentials import stable_id
from transom.auth.errors import InvalidCredential
from transom.auth.issuer.grants import Grant, Grants
from transom.auth.issuer.sessions import Customer, CustomerSessions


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

    def reference(self, customer: Customer) -> str:
        """Names the app in a URL. For another customer it names nothing."""
        return stable_id("app", customer.id, self.client_id)


class CustomerConnections:
    """What `/connections` does with the apps that hold a customer's grants."""

    def __init__(self, grants: Grants, sessions: CustomerSessions) -> None:
        self._grants = grants
        self._sessions = sessions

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
                if await self._sessions.chosen(grant.login) == customer.chosen:
                    grants.append(grant)
        return grants
