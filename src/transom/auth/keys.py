"""The API keys that transom makes."""

import re
import time
from collections.abc import Sequence

from msgspec import field

from transom.auth.accounts import check_account
from transom.auth.attributes import Attributes, Choices
from transom.auth.credentials import KEY, digest, random_token
from transom.auth.errors import InvalidCredential
from transom.cache import Cache
from transom.config.table import check_scopes
from transom.model import Caller
from transom.problems import SetupError, did_you_mean
from transom.store import Store
from transom.store.records import LOOKUP_SECONDS, Record, Records


class ApiKey(Record, frozen=True):
    """The record of a key that transom made. It has the key's digest, never the key."""

    name: str
    account: str
    scopes: tuple[str, ...]
    digest: str
    created: int
    attributes: Choices = field(default_factory=dict)


class _KeyName(Record, frozen=True):
    """An index entry, from a key's digest to its name."""

    name: str


class Keys:
    """The stored keys. The record under a key's name alone decides whether the key exists."""

    def __init__(self, store: Store, attributes: Attributes | None = None) -> None:
        """A server gives its `attributes`. A command that identifies nobody needs none."""
        self._attributes = attributes
        self._by_name = Records(store, "auth.keys", ApiKey)
        self._names = Records(store, "auth.key-digests", _KeyName)
        self._callers: Cache[Caller] = Cache()

    async def create(
        self,
        name: str,
        scopes: Sequence[str],
        account: str | None = None,
        attributes: Choices | None = None,
    ) -> str:
        """Makes a key and returns it. The key cannot be shown again."""
        account = name if account is None else account
        _check(name, scopes, account)
        secret = random_token(KEY)
        key = ApiKey(
            name,
            account,
            tuple(dict.fromkeys(scopes)),
            digest(secret),
            int(time.time()),
            attributes or {},
        )
        await self._names.put(key.digest, _KeyName(name), None)
        if not await self._by_name.add(name, key, None):
            await self._names.delete(key.digest)
            raise SetupError(f"There is a key named {name}. Revoke it, or choose another name.")
        return secret

    async def all(self) -> list[ApiKey]:
        return sorted([key async for key in self._by_name.all()], key=lambda key: key.name)

    async def revoke(self, name: str) -> None:
        keys = {key.name: key for key in await self.all()}
        if name not in keys:
            hint = did_you_mean(name, keys) or " `transom keys list` shows the names."
            # Someone who passes the key in place of its name must not find it in a log.
            shown = "that" if name.startswith(KEY) else name
            raise SetupError(f"There is no key named {shown}.{hint}")
        await self._by_name.delete(name)
        await self._names.delete(keys[name].digest)
        self._callers.drop(keys[name].digest)

    async def identify(self, key: str) -> Caller:
        hashed = digest(key)
        return await self._callers.load(hashed, self._load, hashed)

    async def find(self, hashed: str) -> ApiKey | None:
        """The key with this digest, as the store says now."""
        entry = await self._names.get(hashed)
        key = await self._by_name.get(entry.name) if entry else None
        return key if key and key.digest == hashed else None

    async def holder(self, hashed: str) -> Caller:
        if (key := await self.find(hashed)) is None:
            raise InvalidCredential("no such key")
        # A name can be used again, and its next holder must not inherit replays or cursors.
        caller_id = f"key:{key.name}:{hashed[:16]}"
        caller = Caller(caller_id, key.account, frozenset(key.scopes), "key", source=hashed)
        return self._attributes.bind(caller, key.attributes) if self._attributes else caller

    async def _load(self, hashed: str) -> tuple[Caller, float]:
        return await self.holder(hashed), LOOKUP_SECONDS


def _check(name: str, scopes: Sequence[str], account: str) -> None:
    if not re.fullmatch(r"\w[\w.@+ -]{0,79}", name):
        raise SetupError("A key's name takes up to 80 letters, digits, spaces and . _ @ + -")
    check_account(account)
    try:
        check_scopes("Scopes", scopes)
    except ValueError as error:
        raise SetupError(f"{error}.") from None
