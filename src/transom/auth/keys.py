"""The API keys that transom makes."""

import asyncio
import re
import time
from collections.abc import Sequence

from msgspec import field
from msgspec.structs import replace

from transom.auth.accounts import check_account
from transom.auth.attributes import Attributes, Choices
from transom.auth.credentials import KEY, digest, random_token
from transom.auth.errors import InvalidCredential
from transom.cache import Cache
from transom.config.table import check_scopes
from transom.model import Caller
from transom.problems import SetupError, did_you_mean
from transom.store import Store, StoreUnavailable
from transom.store.records import LOOKUP_SECONDS, Record, Records

LAST_USE_SECONDS = 60
"""The precision of a key's or grant's `last_used`, and so the least time between two writes."""
_ID_LENGTH = 16
_CLOSE_SECONDS = 1


class ApiKey(Record, frozen=True):
    """The record of a key that transom made. It has the key's digest, never the key."""

    name: str
    account: str
    scopes: tuple[str, ...]
    digest: str
    created: int
    attributes: Choices = field(default_factory=dict)
    last_used: float | None = None
    """When the key last signed in or made a call, itself or through a grant that it made."""

    @property
    def id(self) -> str:
        """Tells this key from an earlier or later one of the same name. It is no secret."""
        return self.digest[:_ID_LENGTH]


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
        self._unsaved_uses: dict[str, tuple[ApiKey, float]] = {}
        self._saving: asyncio.Task[None] | None = None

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

    async def require(self, name: str) -> ApiKey:
        """The key that has this name now. Raises `SetupError` if there is none."""
        if (key := await self.named(name)) is None:
            names = [each.name for each in await self.all()]
            hint = did_you_mean(name, names) or " `transom keys list` shows the names."
            # Someone who passes the key in place of its name must not find it in a log.
            shown = "that" if name.startswith(KEY) else name
            raise SetupError(f"There is no key named {shown}.{hint}")
        return key

    async def end(self, key: ApiKey) -> None:
        """Ends this very key, and never a later one of the same name."""
        while stored := await self._by_name.load(key.name):
            is_same = stored.record and stored.record.digest == key.digest
            if not is_same or await self._by_name.swap(stored, None):
                break
        await self._names.delete(key.digest)
        self._callers.drop(key.digest)

    async def identify(self, key: str) -> Caller:
        hashed = digest(key)
        return await self._callers.load(hashed, self._load, hashed)

    async def find(self, hashed: str) -> ApiKey | None:
        """The key with this digest, as the store says now."""
        entry = await self._names.get(hashed)
        key = await self.named(entry.name) if entry else None
        return key if key and key.digest == hashed else None

    async def named(self, name: str) -> ApiKey | None:
        return await self._by_name.get(name)

    async def with_id(self, key_id: str) -> ApiKey | None:
        if len(key_id) == _ID_LENGTH:
            async for hashed, _ in self._names.items(key_id):
                return await self.find(hashed)
        return None

    async def holder(self, hashed: str, *, is_use: bool = False) -> Caller:
        """The key's caller. With `is_use`, the key's last use is saved in the background."""
        if (key := await self.find(hashed)) is None:
            raise InvalidCredential("no such key")
        # A name can be used again, and its next holder must not inherit replays or cursors.
        caller_id = f"key:{key.name}:{key.id}"
        caller = Caller(caller_id, key.account, frozenset(key.scopes), "key", source=hashed)
        if is_use:
            self.note_use(key)
        return self._attributes.bind(caller, key.attributes) if self._attributes else caller

    def note_use(self, key: ApiKey) -> None:
        """Saves the key's last use in the background, so that no call waits for the disk."""
        now = time.time()
        if now - (key.last_used or 0) >= LAST_USE_SECONDS:
            self._unsaved_uses[key.digest] = key, now
            if self._saving is None or self._saving.done():
                self._saving = asyncio.create_task(self._save_uses())

    async def close(self) -> None:
        """Waits a moment for the last uses to be saved."""
        if self._saving:
            await asyncio.wait([self._saving], timeout=_CLOSE_SECONDS)
            self._saving.cancel()

    async def _load(self, hashed: str) -> tuple[Caller, float]:
        return await self.holder(hashed, is_use=True), LOOKUP_SECONDS

    async def _save_uses(self) -> None:
        """Saves one use at a time, so that many keys at once cannot crowd out a call's writes."""
        try:
            while self._unsaved_uses:
                await self._save_use(*self._unsaved_uses.pop(next(iter(self._unsaved_uses))))
        except StoreUnavailable:
            self._unsaved_uses.clear()  # Each key's next use tries again.

    async def _save_use(self, key: ApiKey, at: float) -> None:
        def used(stored: ApiKey) -> ApiKey:
            is_news = stored.digest == key.digest and at > (stored.last_used or 0)
            return replace(stored, last_used=at) if is_news else stored

        # This writes only over the record itself, so a key that was revoked stays so.
        await self._by_name.update(key.name, used)


def _check(name: str, scopes: Sequence[str], account: str) -> None:
    if not re.fullmatch(r"\w[\w.@+ -]{0,79}", name):
        raise SetupError("A key's name takes up to 80 letters, digits, spaces and . _ @ + -")
    check_account(account)
    try:
        check_scopes("Scopes", scopes)
    except ValueError as error:
        raise SetupError(f"{error}.") from None
