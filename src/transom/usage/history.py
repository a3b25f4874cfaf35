"""Stores a caller's last few actions of one kind, so that other workers can read them."""

import asyncio
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

import msgspec

from transom.store import Keyring, Store, StoreUnavailable
from transom.store.records import Records

_ENTRIES = 16
_MAX_WAITING = 1000
_MAX_KEYS = 20_000


class _Timed(Protocol):
    @property
    def at(self) -> float: ...


T = TypeVar("T", bound=_Timed)


class _Entries(msgspec.Struct, Generic[T], frozen=True):
    entries: list[T]


class RecentHistory(Generic[T]):
    """The latest entries for each key, shared between workers through the store.

    Entries are saved in the background, one key at a time, and dropped if the store fails.
    """

    def __init__(
        self, store: Store, keyring: Keyring, name: str, kind: type[T], ttl: float
    ) -> None:
        entries = _Entries[kind]  # type: ignore[valid-type]
        self._records = Records(store, f"usage.{name}", entries, keyring, capacity=_MAX_KEYS)
        self._keyring = keyring
        self._ttl = ttl
        self._waiting: dict[str, list[T]] = {}
        self._task: asyncio.Task[None] | None = None

    def add(self, key: str, entry: T) -> None:
        if len(self._waiting) < _MAX_WAITING:
            self._waiting[key] = [*self._waiting.get(key, ()), entry][-_ENTRIES:]
            if self._task is None or self._task.done():
                self._task = asyncio.create_task(self._save())

    async def of(self, key: str) -> list[T]:
        """Returns the stored entries for `key`, the oldest first."""
        record = await self._records.get(self._stored_key(key))
        return record.entries if record else []

    async def flush(self) -> None:
        if self._task is not None:
            await asyncio.wait([self._task])

    def close(self) -> None:
        if self._task is not None:
            self._task.cancel()

    async def _save(self) -> None:
        while self._waiting:
            key = next(iter(self._waiting))
            with suppress(StoreUnavailable):
                await self._append(self._stored_key(key), self._waiting.pop(key))

    async def _append(self, key: str, new: list[T]) -> None:
        def extended(old: _Entries[T]) -> _Entries[T]:
            return _Entries(sorted(old.entries + new, key=lambda entry: entry.at)[-_ENTRIES:])

        if not await self._records.update(key, extended, self._ttl):
            await self._records.put(key, _Entries(new), self._ttl)

    def _stored_key(self, key: str) -> str:
        """Returns a MAC of `key` to store in its place, since a key can hold an IP address."""
        return self._keyring.name("usage", key.encode(errors="replace")).hex()
