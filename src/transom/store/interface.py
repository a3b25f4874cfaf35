"""The one interface that both stores offer: records that expire, and counters."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import NamedTuple


class StoreUnavailable(Exception):
    """The store is down, full or too slow. A change may or may not have been made."""


class Lease(NamedTuple):
    granted: int
    used: int
    """By all workers in this window, `granted` included."""
    ends: float
    """When the window ends, in Unix time."""


class Store(ABC):
    """Records are bytes under a `space` and a `key`. One that has expired counts as absent.

    A key is any text of up to 2,000 bytes. `ttl` is in seconds, and `None` keeps the record for
    good. Each method is atomic, has reached the disk when it returns, and raises
    `StoreUnavailable` within seconds on any fault.
    """

    @abstractmethod
    async def open(self) -> None:
        """Creates or migrates the store. Raises `SetupError` if that cannot be done."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def get(self, space: str, key: str) -> bytes | None: ...

    @abstractmethod
    async def put(self, space: str, key: str, value: bytes, ttl: float | None) -> None: ...

    @abstractmethod
    async def add(self, space: str, key: str, value: bytes, ttl: float | None) -> bytes | None:
        """Stores `value` and returns `None`, or returns the record that is already there."""

    @abstractmethod
    async def replace(
        self, space: str, key: str, expected: bytes, value: bytes, ttl: float | None
    ) -> bool:
        """Stores `value` only if the record is still `expected`."""

    @abstractmethod
    async def rewrite(self, space: str, key: str, expected: bytes, value: bytes) -> bool:
        """As `replace`, but the record keeps its expiry."""

    @abstractmethod
    async def delete(self, space: str, key: str, expected: bytes | None = None) -> bool:
        """Whether a record was removed. With `expected`, only that value is."""

    @abstractmethod
    async def spaces(self) -> list[str]: ...

    @abstractmethod
    def scan(self, space: str) -> AsyncIterator[tuple[str, bytes]]: ...

    @abstractmethod
    async def trim(self, space: str, keep: int) -> None:
        """Removes all but the `keep` records that expire last."""

    @abstractmethod
    async def lease(self, counter: str, wanted: int, limit: int, seconds: float) -> Lease:
        """Takes up to `wanted` of the `limit` tokens of a window, which opens at its first use."""

    @abstractmethod
    async def sweep(self) -> int:
        """Frees what has expired, and returns how much. An open store does this by itself."""
