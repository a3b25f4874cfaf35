"""Telling a retry that carries no key from a new write with the same arguments."""

import asyncio
from time import time

import msgspec

from transom.calls.digests import digest
from transom.calls.writes.records import Ledger, record_id
from transom.model import Call, Caller

REMEMBER_SECONDS = 300
_LATEST = "latest-writes"
_CANCELLED = "cancelled-requests"
# A retry can overtake the news that its first call was given up.
_NEWS_SECONDS = 0.25


class Latest(msgspec.Struct, frozen=True):
    """The last call of one caller with one tool and arguments."""

    key: str
    message_id: str | int | None
    started: float
    binds_until: float
    """Until then, a call with no key takes this one's."""


_decode = msgspec.json.Decoder(Latest).decode


class Retries:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._store = ledger.store

    async def choose_key(self, call: Call, fingerprint: str, key: str, *, given: bool) -> str:
        """Notes the call under `key`, or returns the key of the call that it repeats."""
        slot = self._slot(call, fingerprint)
        mine, seconds = self._entry(call, slot, key, call.tool.dedupe_seconds)
        while (sealed := await self._store.add(_LATEST, slot, mine, seconds)) is not None:
            if (earlier := self._unseal(slot, sealed)) is not None:
                if earlier.binds_until > time():
                    return key if given else earlier.key
                if not given and await self._was_given_up(call, earlier, slot):
                    return earlier.key
            replaced = await self._store.replace(_LATEST, slot, sealed, mine, seconds)
            if replaced or not call.tool.dedupe_seconds:
                break
        return key

    async def bind(self, call: Call, fingerprint: str, key: str, seconds: float) -> None:
        """For `seconds`, the same call with no key is a retry of this one."""
        slot = self._slot(call, fingerprint)
        await self._store.put(_LATEST, slot, *self._entry(call, slot, key, seconds))

    async def note_cancelled(self, caller: Caller, message_id: str | int) -> None:
        """Some clients time out by saying so on another connection, and keep the first open."""
        when = repr(time()).encode()
        await self._store.put(_CANCELLED, digest(caller.id, message_id), when, REMEMBER_SECONDS)

    async def _was_given_up(self, call: Call, earlier: Latest, slot: str) -> bool:
        record = await self._ledger.find(record_id(call.caller, earlier.key))
        if record is None or record.is_lost():
            return record is not None
        if record.state == "running":
            await asyncio.sleep(_NEWS_SECONDS)
            now = self._unseal(slot, await self._store.get(_LATEST, slot))
            if now is not None and now.key == earlier.key and now.binds_until > time():
                return True
        cancelled = await self._store.get(_CANCELLED, digest(call.caller.id, earlier.message_id))
        return cancelled is not None and (
            earlier.started <= float(cancelled) <= record.at + _NEWS_SECONDS
        )

    def _unseal(self, slot: str, sealed: bytes | None) -> Latest | None:
        plain = sealed and self._ledger.keyring.open(_LATEST, slot, sealed)
        return _decode(plain) if plain else None

    def _slot(self, call: Call, fingerprint: str) -> str:
        # Keyed, so that a copy of the store does not let anyone test guesses at the arguments.
        return self._ledger.keyring.sign(_LATEST, f"{fingerprint}{call.caller.id}".encode()).hex()

    def _entry(self, call: Call, slot: str, key: str, binds: float) -> tuple[bytes, float]:
        now = time()
        latest = Latest(key, call.exchange.message_id, now, now + binds if binds else 0)
        sealed = self._ledger.keyring.seal(_LATEST, slot, msgspec.json.encode(latest))
        return sealed, max(binds, REMEMBER_SECONDS + (call.tool.timeout or 0))
