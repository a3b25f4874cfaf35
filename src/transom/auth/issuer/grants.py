"""What people have allowed clients. Every code and token points to a grant, and ends with it."""

import logging
import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from transom.auth.credentials import digest
from transom.auth.errors import InvalidCredential
from transom.auth.issuer.client_metadata import OAuthClient
from transom.auth.issuer.logins.records import Login, OwnKeyLogin
from transom.auth.keys import LAST_USE_SECONDS, ApiKey, Keys
from transom.cache import Cache
from transom.store import Keyring, Store, StoreUnavailable
from transom.store.records import LOOKUP_SECONDS, Record, Records

log = logging.getLogger("transom")

SPACE = "oauth.grants"
CODE_SECONDS = 60
IDLE_SECONDS = 30 * 24 * 3600
LONGEST_SECONDS = 90 * 24 * 3600


class Grant(Record, frozen=True):
    """The access that a person gave a client. Stores of format 1 have no field after `ends`."""

    id: str
    client_id: str
    resource: str
    scopes: tuple[str, ...]
    login: Login
    ends: float
    account: str = ""
    """The account of `login` when it was last verified. Empty if that is not yet known."""
    client_name: str = ""
    destination: str = ""
    """The redirect URI that got the code."""
    redeemed: bool = True
    """False until the client has exchanged its code for tokens."""
    last_used: float | None = None
    workspaces: tuple[str, ...] | None = None
    """The ids of those that the person allowed. `None` if they were not asked, and allows all."""
    workspace_names: tuple[str, ...] = ()
    """The name that each of `workspaces` had when the person allowed it."""
    request: str = ""
    """The digest of the authorization request's query, which is the same after Back."""

    @property
    def created(self) -> float:
        return self.ends - LONGEST_SECONDS

    @property
    def key_digest(self) -> str | None:
        """The digest of the transom key that the person signed in with. The grant ends with it."""
        return self.login.digest if isinstance(self.login, OwnKeyLogin) else None


class _IndexEntry(Record, frozen=True):
    """An entry in the index of grants by account."""

    grant: str


class Grants:
    """The stored grants, with an index by account. Commands use it with no server running."""

    def __init__(
        self, store: Store, keyring: Keyring, resource: str | None = None, default_realm: str = ""
    ) -> None:
        """Servers may share a store. With a `resource`, only that server's grants are seen."""
        self._resource = resource
        self._default_prefix = f"{default_realm}/" if default_realm else ""
        self._store = store
        self._records = Records(store, SPACE, Grant, keyring)
        self._index = Records(store, "oauth.account-grants", _IndexEntry)
        self._keys = Keys(store)
        self._just_ended: Cache[bool] = Cache()

    async def create(
        self,
        client: OAuthClient,
        destination: str,
        scopes: Sequence[str],
        login: Login,
        account: str,
        workspaces: tuple[str, ...] | None = None,
        workspace_names: tuple[str, ...] = (),
        request: str = "",
    ) -> Grant:
        assert self._resource
        ends = time.time() + LONGEST_SECONDS
        grant = Grant(secrets.token_hex(16), client.id, self._resource, tuple(scopes), login, ends)
        grant = replace(
            grant,
            account=account,
            client_name=client.name,
            destination=destination,
            redeemed=False,
            workspaces=workspaces,
            workspace_names=workspace_names,
            request=request,
        )
        await self._records.put(grant.id, grant, 2 * CODE_SECONDS)
        await self.add_to_index(grant)
        return grant

    async def find(self, grant_id: str) -> Grant | None:
        grant = await self._records.get(grant_id)
        return grant if grant and self._resource in (None, grant.resource) else None

    async def get(self, grant_id: str) -> Grant:
        if grant := await self.find(grant_id):
            return grant
        raise InvalidCredential("the grant has ended")

    async def extend(self, grant: Grant, seconds: float) -> None:
        """Notes that the client has got tokens, which last for `seconds`."""
        seconds = min(seconds, grant.ends - time.time())
        # This writes only over the record itself, so a grant that has ended stays so.
        if not await self._records.update(grant.id, lambda g: replace(g, redeemed=True), seconds):
            raise InvalidCredential("the grant has ended")

    async def change_login(self, grant: Grant, change: Callable[[Login], Login]) -> None:
        await self._records.update(grant.id, lambda old: replace(old, login=change(old.login)))

    async def set_account(self, grant: Grant, account: str) -> None:
        """Files the grant under the account that its login has now."""
        await self.add_to_index(replace(grant, account=account))
        await self._records.update(grant.id, lambda stored: replace(stored, account=account))
        if account != grant.account:
            await self._index.delete(_index_key(grant.account, grant.id))

    async def note_use(self, grant: Grant) -> None:
        now = time.time()
        if now - (grant.last_used or 0) >= LAST_USE_SECONDS:
            with suppress(StoreUnavailable):  # A store that is full must not stop a read.
                await self._records.update(grant.id, lambda stored: replace(stored, last_used=now))
                # Revoking the key would end this grant, so the key must not look idle.
                if key := await self._key_of(grant):
                    self._keys.note_use(key)

    async def close(self) -> None:
        await self._keys.close()

    async def end(self, grant: Grant, reason: object) -> None:
        if await self._records.delete(grant.id):
            log.info("Ended a grant to the client %s: %s.", grant.client_id, reason)
        self._just_ended.put(grant.id, True, LOOKUP_SECONDS)
        await self._index.delete(_index_key(grant.account, grant.id))

    def has_just_ended(self, grant_id: str) -> bool:
        """Whether this worker ended the grant so recently that a cache may still hold its token."""
        return self._just_ended.get(grant_id) is not None

    async def all(self) -> AsyncIterator[Grant]:
        """Every grant that a client can use now, in no order."""
        # One pass over the keys costs far less than a look-up for each grant.
        digests = {None, *(key.digest for key in await self._keys.all())}
        async for grant in self._records.all():
            is_own = self._resource in (None, grant.resource)
            if is_own and grant.redeemed and grant.key_digest in digests:
                yield grant

    async def of_account(self, account: str, *, unredeemed: bool = False) -> list[Grant]:
        """One account's grants, oldest first, found through the index."""
        # A grant from before the server had regions is filed with no realm until its next use.
        bare = account.removeprefix(self._default_prefix)
        names = {account} if "/" in bare else {account, bare}
        grants = {}
        for name in names:
            async for entry in self._index.all(_index_key(name)):
                grant = await self.find(entry.grant)
                if grant and grant.account in names and (unredeemed or await self.is_active(grant)):
                    grants[grant.id] = grant
        return sorted(grants.values(), key=lambda grant: grant.created)

    async def made_with(self, key_id: str, account: str) -> list[Grant]:
        """The grants that end with a key of `account`, even if the key has already been revoked."""
        grants = await self.of_account(account, unredeemed=True)
        return [g for g in grants if g.redeemed and (g.key_digest or "").startswith(key_id)]

    async def is_active(self, grant: Grant) -> bool:
        """Whether the code was redeemed, and any transom key of the login still exists."""
        return grant.redeemed and not (grant.key_digest and await self._key_of(grant) is None)

    async def add_to_index(self, grant: Grant) -> None:
        key = _index_key(grant.account, grant.id)
        await self._index.put(key, _IndexEntry(grant.id), grant.ends - time.time())

    async def are_readable(self) -> bool:
        """False if the store has grants, and the keyring decrypts none of them."""
        if await anext(self._records.all(), None):
            return True
        return await anext(self._store.scan(SPACE), None) is None

    async def _key_of(self, grant: Grant) -> ApiKey | None:
        return await self._keys.find(grant.key_digest) if grant.key_digest else None


def _index_key(account: str, grant_id: str = "") -> str:
    return f"{digest(account)[:32]}/{grant_id}"
