"""Stops a tool that is still making calls when its caller loses access."""

from collections.abc import Awaitable, Callable
from time import monotonic

from transom.auth import CallerRef
from transom.cache import Cache
from transom.model import Caller
from transom.problems import Problem
from transom.store import StoreUnavailable

_TRUSTED_SECONDS = 2


class RevocationCheck:
    """Raises `access_revoked` for a caller who has lost access. A pass is cached for 2 seconds."""

    def __init__(self, is_active: Callable[[CallerRef], Awaitable[bool]]) -> None:
        self._is_active = is_active
        self._known: Cache[bool] = Cache()

    async def check(self, caller: Caller) -> None:
        if caller.kind == "anonymous":
            return
        if not await self._known.load(f"{caller.source} {caller.id}", self._load, caller):
            raise Problem(
                "access_revoked",
                "The credential was revoked, or its account was blocked, while this was running. "
                "Nothing more was sent.",
                retryable=True,
            )

    async def _load(self, caller: Caller) -> tuple[bool, float]:
        began = monotonic()
        try:
            is_active = await self._is_active(CallerRef.of(caller))
        except StoreUnavailable:  # Reads outlast an outage, and a write needs the store anyway.
            return True, monotonic() - began + _TRUSTED_SECONDS
        return is_active, _TRUSTED_SECONDS if is_active else 0
