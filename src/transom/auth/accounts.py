"""Accounts that the operator has blocked, whichever way they sign in."""

import time
from collections.abc import Container

from msgspec import Struct, field

from transom.auth.errors import AccountBlocked
from transom.cache import Cache
from transom.model import Caller
from transom.model.caller import account_of
from transom.problems import SetupError
from transom.store import Store, StoreUnavailable
from transom.store.records import LOOKUP_SECONDS, Record, Records

_KEY = "all"


class _BlockedAccounts(Record, frozen=True):
    since: dict[str, int] = field(default_factory=dict)


class Blocklist:
    """The blocked accounts. One record holds them all, and a worker reads it once in 5 seconds."""

    def __init__(self, store: Store, default_realm: str = "") -> None:
        self._default_prefix = f"{default_realm}/" if default_realm else ""
        self._records = Records(store, "auth.blocks", _BlockedAccounts)
        self._cache: Cache[dict[str, int]] = Cache(1)
        self._last_read: dict[str, int] | None = None

    async def check(self, account: str) -> None:
        """Raises `AccountBlocked` if the operator has blocked `account`."""
        if self.is_in(await self.cached(), account):
            raise AccountBlocked

    def is_in(self, blocked: Container[str], account: str) -> bool:
        """A block that names no realm is for the default one, so it outlasts adding regions."""
        return account in blocked or account.removeprefix(self._default_prefix) in blocked

    async def cached(self) -> dict[str, int]:
        return await self._cache.load(_KEY, self._load)

    async def all(self) -> dict[str, int]:
        """Each blocked account, and the Unix time at which it was blocked."""
        return (await self._records.get(_KEY) or _BlockedAccounts()).since

    async def block(self, account: str) -> None:
        check_account(account)
        added = {account: int(time.time())}
        await self._records.add(_KEY, _BlockedAccounts(), None)
        await self._records.update(_KEY, lambda old: _BlockedAccounts(added | old.since))
        self._cache.drop(_KEY)

    async def unblock(self, account: str) -> None:
        def without(old: _BlockedAccounts) -> _BlockedAccounts:
            return _BlockedAccounts({name: at for name, at in old.since.items() if name != account})

        await self._records.update(_KEY, without)
        self._cache.drop(_KEY)

    async def _load(self) -> tuple[dict[str, int], float]:
        started = time.monotonic()
        try:
            self._last_read = await self.all()
        except StoreUnavailable:
            # A vendor's key or an issuer's token needs no store, and its reads outlast an outage.
            if self._last_read is None:
                raise
            return self._last_read, time.monotonic() - started + LOOKUP_SECONDS
        return self._last_read, LOOKUP_SECONDS


class CallerRef(Struct, frozen=True):
    """A storable reference to a caller, for `Authentication.is_active`. It holds no secret."""

    kind: str
    account: str
    source: str
    id: str = ""
    workspaces: tuple[str, ...] = ()
    """The workspaces that the caller must still have."""

    @classmethod
    def of(cls, caller: Caller, workspaces: tuple[str, ...] = ()) -> "CallerRef":
        return cls(caller.kind, account_of(caller), caller.source, caller.id, workspaces)


def check_account(account: str) -> None:
    if not (account.strip() and account.isprintable() and len(account) <= 256):
        raise SetupError("An account must be one line of text, of up to 256 characters.")
