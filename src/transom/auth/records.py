"""Typed JSON records in the store.

Later releases read these. A new field needs a default, and a change of meaning a new `version`.
"""

import itertools
from collections.abc import AsyncIterator, Callable
from typing import Generic, Literal, TypeVar

import msgspec

from transom.store import Keyring, Store, StoreUnavailable

LOOKUP_SECONDS = 5
"""How long a worker trusts a record that it has read, which bounds a revocation's delay."""


class Record(msgspec.Struct, frozen=True, kw_only=True):
    version: Literal[1] = 1

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"


R = TypeVar("R", bound=Record)


class Records(Generic[R]):
    """One space of the store. With a keyring it is sealed, and what will not open is absent."""

    def __init__(
        self,
        store: Store,
        space: str,
        kind: type[R],
        keyring: Keyring | None = None,
        *,
        capacity: int | None = None,
    ) -> None:
        """`capacity` is for what strangers can `put`. Past it the oldest go, 1% at a time."""
        self._store = store
        self._space = space
        self._decoder = msgspec.json.Decoder(kind)
        self._keyring = keyring
        self._capacity = capacity
        self._puts = itertools.count()

    async def get(self, key: str) -> R | None:
        return self._decode(key, await self._store.get(self._space, key))

    async def put(self, key: str, record: R, ttl: float | None) -> None:
        await self._store.put(self._space, key, self._encode(key, record), ttl)
        if self._capacity and next(self._puts) % (self._capacity // 100 or 1) == 0:
            await self._store.trim(self._space, self._capacity)

    async def add(self, key: str, record: R, ttl: float | None) -> bool:
        """Whether the key was free, and now holds `record`."""
        return await self._store.add(self._space, key, self._encode(key, record), ttl) is None

    async def update(
        self, key: str, change: Callable[[R], R], ttl: float | None = None
    ) -> R | None:
        """Applies `change` atomically, and returns the record as it was just before.

        With no `ttl`, the record keeps its expiry.
        """
        while True:
            stored = await self._store.get(self._space, key)
            if stored is None or (record := self._decode(key, stored)) is None:
                return None
            if (changed := change(record)) is record:
                return record
            swap = (self._space, key, stored, self._encode(key, changed))
            if await (
                self._store.rewrite(*swap) if ttl is None else self._store.replace(*swap, ttl)
            ):
                return record

    async def delete(self, key: str) -> bool:
        """Whether it was there. Of several who delete at once, one is told so."""
        return await self._store.delete(self._space, key)

    async def all(self) -> AsyncIterator[R]:
        async for key, stored in self._store.scan(self._space):
            if (record := self._decode(key, stored)) is not None:
                yield record

    def _encode(self, key: str, record: R) -> bytes:
        plain = msgspec.json.encode(record)
        return self._keyring.seal(self._space, key, plain) if self._keyring else plain

    def _decode(self, key: str, stored: bytes | None) -> R | None:
        if stored is not None and self._keyring:
            stored = self._keyring.open(self._space, key, stored)
        try:
            return None if stored is None else self._decoder.decode(stored)
        except ValueError:
            message = f"a record in {self._space} is damaged, or is from a later release"
            raise StoreUnavailable(message) from None
