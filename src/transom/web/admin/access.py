"""Keys and grants as one list, and revoking one of them.

Each is named by an id that is never used again, so an old page cannot end a newer one.
"""

import logging
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from transom.auth.account_names import AccountNames
from transom.auth.accounts import Blocklist
from transom.auth.keys import ApiKey
from transom.store import StoreUnavailable
from transom.store.records import Record, Records
from transom.usage.filters import Filter
from transom.web.context import RouteContext

if TYPE_CHECKING:
    from transom.auth.issuer.grants import Grant

log = logging.getLogger("transom")

_REMEMBERED_SECONDS = 24 * 3600


class Access(Record, frozen=True):
    """A key or a grant, as the operator sees it. It holds no secret."""

    kind: Literal["key", "grant"]
    id: str
    name: str
    """The key's name, or that of the grant's app."""
    account: str
    scopes: tuple[str, ...]
    created: float
    last_used: float | None


class AccessList:
    """The keys and grants that work at this server."""

    def __init__(self, context: RouteContext) -> None:
        authentication = context.authentication
        self._keys = authentication.keys
        self._grants = authentication.issuer.grants if authentication.issuer else None
        self._names = AccountNames(context.settings)
        self._blocklist = Blocklist(context.store)
        self._revoked = Records(context.store, "admin.revoked", Access, context.keyring)
        self.kinds = [kind for kind, on in (("key", self._keys), ("grant", self._grants)) if on]

    async def matching(self, account: str, credential: str, kind: str) -> list[Access]:
        """Lists them by account. `credential` matches a name, or the start of an id."""
        found: list[Access] = []
        if self._keys and kind != "grant":
            found += map(self._of_key, await self._keys.all())
        if self._grants and kind != "key":
            found += [self._of_grant(grant) async for grant in self._grants.all()]
        by_account, by_name = Filter.parse(account), Filter.parse(credential)
        start = by_name.start_of_id
        found = [
            each
            for each in found
            if by_account.matches(each.account)
            and (by_name.matches(each.name) or (start and each.id.startswith(start)))
        ]
        return sorted(found, key=lambda each: (each.account.casefold(), each.created, each.id))

    async def find(self, access_id: str) -> Access | None:
        if self._keys and (key := await self._keys.with_id(access_id)):
            return self._of_key(key)
        grant = await self._grants.find(access_id) if self._grants else None
        is_active = self._grants and grant and await self._grants.is_active(grant)
        return self._of_grant(grant) if grant and is_active else None

    async def find_revoked(self, access_id: str) -> Access | None:
        """What was lately revoked here. That may have failed, so ask `find` first."""
        return await self._revoked.get(access_id)

    async def revoke(self, access_id: str) -> None:
        """Ends the key or grant, if it still works."""
        if (access := await self.find(access_id)) is None:
            return
        # This comes first, since the answer to a second click may be read before the first ends.
        with suppress(StoreUnavailable):  # A store that is full must not stop a revocation.
            await self._revoked.put(access_id, access, _REMEMBERED_SECONDS)
        if self._keys and (key := await self._keys.with_id(access_id)):
            await self._keys.end(key)
            log.info("Ended the key %s (%s): the operator revoked it.", key.name, key.id)
        elif self._grants and (grant := await self._grants.find(access_id)):
            await self._grants.end(grant, "the operator revoked it")

    async def ending_with(self, access: Access) -> list[Access]:
        """The grants that were made with a key, and so end with it."""
        if access.kind != "key" or not self._grants:
            return []
        return list(map(self._of_grant, await self._grants.made_with(access.id, access.account)))

    async def blocked_accounts(self) -> set[str]:
        """The accounts whose keys and grants are listed, and yet refused."""
        return set(map(self._names.full, await self._blocklist.all()))

    async def namesakes(self, access: Access) -> list[Access]:
        """What works under the same name: a newer key, or the app's other grants."""
        if access.kind == "grant":
            others = [self._of_grant(grant) for grant in await self._grants_of(access.account)]
        else:
            key = await self._keys.named(access.name) if self._keys else None
            others = [self._of_key(key)] if key else []
        return [each for each in others if each.name == access.name and each.id != access.id]

    async def _grants_of(self, account: str) -> "list[Grant]":
        return await self._grants.of_account(account) if self._grants and account else []

    def _of_key(self, key: ApiKey) -> Access:
        account = self._names.of_key(key)
        return Access("key", key.id, key.name, account, key.scopes, key.created, key.last_used)

    def _of_grant(self, grant: "Grant") -> Access:
        name, account = grant.client_name or grant.client_id, self._names.full(grant.account)
        return Access(
            "grant", grant.id, name, account, grant.scopes, grant.created, grant.last_used
        )
