"""Limits one worker's load on an API: it honours `Retry-After`, and caps scripts' concurrency."""

import asyncio
from math import ceil
from time import monotonic
from weakref import WeakValueDictionary

from transom.cache import Cache
from transom.config import UpstreamSettings
from transom.config.placeholders import IDENTITY
from transom.model import Call
from transom.model.caller import sender_of
from transom.model.digests import digest
from transom.problems import rate_limited

# One operation's quota for the day should not close the whole API until tomorrow.
_LONGEST_HOLD_SECONDS = 300


class Throttle:
    """Tracks each credential's `Retry-After`, and each caller's concurrent script requests."""

    def __init__(self, settings: UpstreamSettings, caller_credential: bool) -> None:
        self._concurrency = settings.concurrency
        self._caller_credential = caller_credential
        self._placeholders = settings.placeholders
        self._slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._held_until: Cache[float] = Cache()
        self._last_hold_ends = 0.0

    def slots(self, call: Call) -> asyncio.Semaphore:
        """Returns the semaphore that limits the requests of all this caller's scripts and jobs."""
        who = sender_of(call.caller, call.request_context.address)
        return self._slots.setdefault(who, asyncio.Semaphore(self._concurrency))

    def check(self, call: Call) -> None:
        """Raises `rate_limited` while the API has asked this call's credential to wait."""
        if (now := monotonic()) < self._last_hold_ends and (
            until := self._held_until.get(self._credential_of(call))
        ):
            raise rate_limited(ceil(until - now))

    def hold(self, call: Call, seconds: float) -> None:
        seconds, credential = min(seconds, _LONGEST_HOLD_SECONDS), self._credential_of(call)
        if (until := monotonic() + seconds) > (self._held_until.get(credential) or 0):
            self._held_until.put(credential, until, seconds)
            self._last_hold_ends = max(self._last_hold_ends, until)

    def _credential_of(self, call: Call) -> str:
        """Returns the key under which this call's `Retry-After` is kept.

        An API may limit each caller, region or workspace separately, even with one credential.
        """
        caller = call.caller
        attributes = dict(caller.attributes)
        if self._caller_credential and caller.credential:
            return digest(dict(caller.credential.headers), attributes)
        sent = self._placeholders | call.tool.guards.placeholders
        who = "" if sent.isdisjoint(IDENTITY) else caller.id
        return digest(who, {name: value for name, value in attributes.items() if name in sent})
