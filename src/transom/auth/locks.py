"""Locks that hold across workers."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from transom.auth.errors import TIMEOUT_SECONDS, AuthUnavailable
from transom.store import Store
from transom.store.records import Record, Records

# Longer than discovery, a request and the store together can take.
_HOLD_SECONDS = 6 * TIMEOUT_SECONDS
_POLL_SECONDS = 0.1


class StoreLocks:
    """Named locks in the store. Each is a record that expires, so a dead worker frees it."""

    def __init__(self, store: Store, space: str) -> None:
        self._records = Records(store, space, Record)

    @asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[None]:
        """Holds the lock `name`. It waits for the lock as long as a provider's request may take."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not await self._records.add(name, Record(), _HOLD_SECONDS):
            if time.monotonic() > deadline:
                raise AuthUnavailable("another request is still at work on the same sign-in")
            await asyncio.sleep(_POLL_SECONDS)
        try:
            yield
        finally:
            await self._records.delete(name)
