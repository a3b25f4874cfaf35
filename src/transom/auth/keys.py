"""Our own API keys."""

import re
import time
from collections.abc import Sequence
from functools import partial

from transom.auth.cache import Cache
from transom.auth.credentials import KEY, digest, mint
from transom.auth.records import LOOKUP_SECONDS, Record, Records
from transom.auth.refusals import Invalid
from transom.config.auth import check_scopes
from transom.model import Caller
from transom.problems import SetupError, did_you_mean
from transom.store import Store


class Key(Record, frozen=True):
    name: str
    account: str
    scopes: tuple[str, ...]
    digest: str
    created: int


class _Name(Record, frozen=True):
    name: str


class Keys:
    """A key exists while the record under its name does, so making and revoking are atomic."""

    def __init__(self, store: Store) -> None:
        self._by_name = Records(store, "auth.keys", Key)
        self._names = Records(store, "auth.key-digests", _Name)
        self._callers: Cache[Caller] = Cache()

    async def create(self, name: str, scopes: Sequence[str], account: str | None = None) -> str:
        """The new key, which cannot be shown again."""
        account = name if account is None else account
        _check(name, scopes, account)
        secret = mint(KEY)
        key = Key(name, account, tuple(dict.fromkeys(scopes)), digest(secret), int(time.time()))
        await self._names.put(key.digest, _Name(name), None)
        if not await self._by_name.add(name, key, None):
            await self._names.delete(key.digest)
            raise SetupError(f"There is a key named {name}. Revoke it, or choose another name.")
        return secret

    async def all(self) -> list[Key]:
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

    async def identify(self, key: str) -> Caller:
        hashed = digest(key)
        return self._callers.get(hashed) or await self._callers.load(
            hashed, partial(self._load, hashed)
        )

    async def holder(self, hashed: str) -> Caller:
        """Who holds the key with this digest, as the store says now."""
        entry = await self._names.get(hashed)
        key = await self._by_name.get(entry.name) if entry else None
        if key is None or key.digest != hashed:
            raise Invalid("no such key")
        # A name can be used again, and its next holder must not inherit replays or cursors.
        return Caller(f"key:{key.name}:{hashed[:16]}", key.account, frozenset(key.scopes), "key")

    async def _load(self, hashed: str) -> tuple[Caller, float]:
        return await self.holder(hashed), LOOKUP_SECONDS


def _check(name: str, scopes: Sequence[str], account: str) -> None:
    if not re.fullmatch(r"\w[\w.@+ -]{0,79}", name):
        raise SetupError("A key's name takes up to 80 letters, digits, spaces and . _ @ + -")
    if not (account.strip() and account.isprintable() and len(account) <= 256):
        raise SetupError("An account must be one line of text, of up to 256 characters.")
    try:
        check_scopes("Scopes", scopes)
    except ValueError as error:
        raise SetupError(f"{error}.") from None
