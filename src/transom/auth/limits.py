"""Limits for each address, on what costs us something before anyone is signed in."""

import logging
import math
import time
from typing import Literal

from transom.auth.addresses import subscriber
from transom.auth.cache import Cache
from transom.auth.refusals import Invalid, TooMany
from transom.config.auth import AuthLimits
from transom.store import Store

log = logging.getLogger("transom")

Limited = Literal["registrations", "authorizations", "failures", "checks", "refreshes"]

_WINDOW_SECONDS = 60
_KNOWN_SECONDS = 24 * 3600


class AddressLimits:
    def __init__(self, limits: AuthLimits, store: Store) -> None:
        self._limits = limits
        self._store = store
        self._spent_until: Cache[float] = Cache()
        self._known_good: Cache[bool] = Cache()

    async def count(self, what: Limited, address: str) -> None:
        """Raises `TooMany` once the address has had its share of this minute, on all workers."""
        counter = f"auth.{what}:{subscriber(address)}"
        ends = self._spent_until.get(counter)
        if ends is None:
            limit = getattr(self._limits, what)
            lease = await self._store.lease(counter, 1, limit, _WINDOW_SECONDS)
            if lease.granted:
                return
            ends = lease.ends
            self._spent_until.put(counter, ends, ends - time.time())
        raise TooMany(max(1, math.ceil(ends - time.time())))

    async def count_failure(self, address: str, reason: Invalid) -> None:
        await self.count("failures", address)
        log.info("Refused a credential from %s: %s.", address, reason)

    async def count_check(self, fingerprint: str, address: str) -> None:
        """Counts a question to the vendor about a credential, unless it was good the last time.

        Hosted clients share addresses, and one who guesses must not lock the others out.
        """
        if not self._known_good.get(fingerprint):
            await self.count("checks", address)

    def note_verdict(self, fingerprint: str, good: bool) -> None:
        if good:
            self._known_good.put(fingerprint, True, _KNOWN_SECONDS)
        else:
            self._known_good.drop(fingerprint)
