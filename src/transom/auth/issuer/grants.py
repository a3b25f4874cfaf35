"""What a person has allowed a client. Every code and token points to a grant, and ends with it."""

import asyncio
import logging
import secrets
import time
from collections.abc import Sequence

from msgspec.structs import replace

from transom.auth.issuer.logins import KeyLogins, Login, ProviderLogin
from transom.auth.issuer.oidc import Oidc
from transom.auth.provider import TIMEOUT_SECONDS
from transom.auth.records import Record, Records
from transom.auth.refusals import Invalid, Unavailable
from transom.model import Caller
from transom.store import Keyring, Store

log = logging.getLogger("transom")

IDLE_SECONDS = 30 * 24 * 3600
LONGEST_SECONDS = 90 * 24 * 3600

# Longer than discovery, the request and the store together can take.
_LEASE_SECONDS = 6 * TIMEOUT_SECONDS
_POLL_SECONDS = 0.1


class Grant(Record, frozen=True):
    id: str
    client_id: str
    resource: str
    scopes: tuple[str, ...]
    login: Login
    ends: float


class Grants:
    def __init__(
        self, store: Store, keyring: Keyring, resource: str, keys: KeyLogins, oidc: Oidc | None
    ) -> None:
        self._records = Records(store, "oauth.grants", Grant, keyring)
        self._leases = Records(store, "oauth.renewals", Record)
        self._resource = resource
        self._keys = keys
        self._oidc = oidc

    async def create(
        self, client_id: str, scopes: Sequence[str], login: Login, seconds: float
    ) -> Grant:
        ends = time.time() + LONGEST_SECONDS
        grant = Grant(secrets.token_hex(16), client_id, self._resource, tuple(scopes), login, ends)
        await self._records.put(grant.id, grant, seconds)
        return grant

    async def get(self, grant_id: str) -> Grant:
        grant = await self._records.get(grant_id)
        # Servers with different addresses may share a store.
        if grant is None or grant.resource != self._resource:
            raise Invalid("the grant has ended")
        return grant

    async def extend(self, grant: Grant, seconds: float) -> None:
        seconds = min(seconds, grant.ends - time.time())
        # A copy is written only over the record itself, so a grant that has ended stays so.
        if await self._records.update(grant.id, replace, seconds) is None:
            raise Invalid("the grant has ended")

    async def end(self, grant: Grant, reason: object) -> None:
        if await self._records.delete(grant.id):
            log.info("Ended a grant to the client %s: %s.", grant.client_id, reason)

    async def holder(self, grant: Grant) -> Caller:
        """The person behind the grant, as their login stands now."""
        login = grant.login
        if not isinstance(login, ProviderLogin):
            return await self._keys.holder(login)
        if self._oidc is None:
            raise Invalid("login through the provider is off")
        self._oidc.check(login)
        if self._oidc.is_due(login):
            login = await self._renew(self._oidc, grant, login)
        return self._oidc.holder(login)

    async def _renew(self, oidc: Oidc, grant: Grant, due: ProviderLogin) -> ProviderLogin:
        """One worker asks, since a provider may take a second use of a refresh token for theft."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not await self._leases.add(grant.id, Record(), _LEASE_SECONDS):
            await asyncio.sleep(_POLL_SECONDS)
            if renewed := await self._renewed_meanwhile(grant):
                return renewed
            if time.monotonic() > deadline:
                raise Unavailable("another worker is still renewing the provider's token")
        try:
            if renewed := await self._renewed_meanwhile(grant):
                return renewed
            login = await oidc.renewed(due)
            await self._records.update(grant.id, lambda stored: replace(stored, login=login))
            return login
        except Invalid as reason:
            await self.end(grant, reason)
            raise
        finally:
            await self._leases.delete(grant.id)

    async def _renewed_meanwhile(self, grant: Grant) -> ProviderLogin | None:
        login = (await self.get(grant.id)).login
        return login if isinstance(login, ProviderLogin) and login != grant.login else None
