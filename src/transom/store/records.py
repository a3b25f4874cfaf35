"""Typed JSON records in the store, encrypted if they are given a keyring.

Later releases read these. A new field needs a default, and a change of meaning a new `version`.
"""

import itertools
from collections.abc import AsyncIterator, Callable
from typing import Generic, Literal, NamedTuple, TypeVar

import msgspec

from transom.store.base import Put, Store, StoreUnavailable
from transom.store.keyring import Keyring

LOOKUP_SECONDS = 5
"""How long a worker trusts a record that it has read, which bounds a revocation's delay."""

R = TypeVar("R", bound=msgspec.Struct)


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """The usual base of a record: it has a version, and shows no field in a log."""

    version: Literal[1] = 1

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"


class StoredRecord(NamedTuple, Generic[R]):
    """A record with its exact bytes in the store, which a compare-and-swap needs."""

    key: str
    value: bytes
    record: R | None
    """The decoded record, or `None` if it cannot be decrypted."""


class Records(Generic[R]):
    """The records of one type, in one space of the store."""

    def __init__(
        self,
        store: Store,
        space: str,
        kind: type[R],
        keyring: Keyring | None = None,
        *,
        capacity: int | None = None,
    ) -> None:
        """`capacity` bounds records that anyone can cause. Past it the oldest go, 1% at a time."""
        self._store = store
        self._space = space
        self._decoder = msgspec.json.Decoder(kind)
        self._keyring = keyring
        self._capacity = capacity
        self._puts = itertools.count()

    async def get(self, key: str) -> R | None:
        """The record, or `None` if it is absent or cannot be decrypted."""
        stored = await self.load(key)
        return stored.record if stored else None

    async def put(self, key: str, record: R, ttl: float | None) -> None:
        await self._store.put(self._space, key, self.encode(key, record).value, ttl)
        if self._capacity and next(self._puts) % (self._capacity // 100 or 1) == 0:
            await self._store.trim(self._space, self._capacity)

    async def add(self, key: str, record: R, ttl: float | None) -> bool:
        """Whether the key was free, and now holds `record`."""
        return await self.insert(self.encode(key, record), ttl) is None

    async def update(
        self, key: str, change: Callable[[R], R], ttl: float | None = None
    ) -> R | None:
        """Applies `change` atomically, and returns the record as it was just before."""
        while (stored := await self.load(key)) and (record := stored.record) is not None:
            changed = change(record)
            if changed is record or await self.swap(stored, self.encode(key, changed), ttl):
                return record
        return None

    async def delete(self, key: str) -> bool:
        """Deletes a record, and says whether it existed. Of concurrent deletes, one gets True."""
        return await self._store.delete(self._space, key)

    async def clear(self, prefix: str) -> None:
        await self._store.delete_prefix(self._space, prefix)

    async def items(self, prefix: str = "") -> AsyncIterator[tuple[str, R]]:
        """The records whose keys start with `prefix`, in the order of their keys."""
        async for key, value in self._store.scan(self._space, prefix):
            if (record := self._decode(key, value).record) is not None:
                yield key, record

    def all(self, prefix: str = "") -> AsyncIterator[R]:
        return (record async for _, record in self.items(prefix))

    async def load(self, key: str) -> StoredRecord[R] | None:
        value = await self._store.get(self._space, key)
        return None if value is None else self._decode(key, value)

    async def insert(
        self, new: StoredRecord[R], ttl: float | None, *also: Put
    ) -> StoredRecord[R] | None:
        """Stores `new` and returns `None`, or returns what is already there."""
        value = await self._store.add(self._space, new.key, new.value, ttl, *also)
        return None if value is None else self._decode(new.key, value)

    async def swap(
        self, old: StoredRecord[R], new: StoredRecord[R] | None, ttl: float | None = None
    ) -> bool:
        """Replaces or deletes `old`, if it is still there. With no `ttl`, its expiry stays."""
        if new is None:
            return await self._store.delete(self._space, old.key, old.value)
        if ttl is None:
            return await self._store.rewrite(self._space, old.key, old.value, new.value)
        return await self._store.replace(self._space, old.key, old.value, new.value, ttl)

    def as_put(self, new: StoredRecord[R], ttl: float) -> Put:
        return Put(self._space, new.key, new.value, ttl)

    def encode(self, key: str, record: R) -> StoredRecord[R]:
        plain = msgspec.json.encode(record)
        value = self._keyring.encrypt(self._space, key, plain) if self._keyring else plain
        return StoredRecord(key, value, record)

    def _decode(self, key: str, value: bytes) -> StoredRecord[R]:
        plain = self._keyring.decrypt(self._space, key, value) if self._keyring else value
        try:
            return StoredRecord(key, value, None if plain is None else self._decoder.decode(plain))
        except ValueError:
            message = f"a record in {self._space} is damaged, or is from a later release"
            raise StoreUnavailable(message) from None
