"""Telling a retry that carries no key from a new write with the same arguments."""

import asyncio
from time import time

import msgspec

from transom.calls.digests import digest
from transom.calls.writes.records import Ledger, Record, record_id
from transom.model import Call, Caller

REMEMBER_SECONDS = 300
_BOUND = "bound-writes"
_LATEST = "latest-writes"
_CANCELLED = "cancelled-requests"
# A retry can overtake the news that its first call was given up.
_NEWS_SECONDS = 0.25


class _Note(msgspec.Struct, frozen=True):
    key: str
    message_id: str | int | None
    written: float


_decode = msgspec.json.Decoder(_Note).decode


async def note_cancelled(ledger: Ledger, caller: Caller, message_id: str | int) -> None:
    """Some clients time out by saying so on another connection, and keep the first open."""
    when = repr(time()).encode()
    await ledger.store.put(_CANCELLED, digest(caller.id, message_id), when, REMEMBER_SECONDS)


class Repeats:
    """What the store knows of one caller's calls with one tool and the same arguments.

    A *bound* key is taken by the next such call that has none. The *latest* key is taken only if
    its call was given up in a way that its own worker could not note: it died, or another worker
    heard the cancellation.
    """

    def __init__(self, ledger: Ledger, call: Call, fingerprint: str) -> None:
        self._ledger = ledger
        self._store = ledger.store
        self._call = call
        self._fingerprint = fingerprint
        # Keyed, so that a copy of the store does not let anyone test guesses at the arguments.
        self._slot = ledger.keyring.sign(_LATEST, f"{fingerprint}{call.caller.id}".encode()).hex()

    async def earlier_key(self, fresh: str) -> str | None:
        """The key of the call that this one repeats. If there is none, it goes under `fresh`."""
        earlier = await self._read(_BOUND)
        if earlier is None and (latest := await self._read(_LATEST)):
            earlier = await self._if_given_up(latest)
        if earlier is None and (seconds := self._call.tool.dedupe_seconds):
            first = await self._store.add(_BOUND, self._slot, self._seal(_BOUND, fresh), seconds)
            earlier = self._unseal(_BOUND, first)
        return earlier.key if earlier else None

    async def note_latest(self, key: str) -> None:
        seconds = REMEMBER_SECONDS + (self._call.tool.timeout or 0)
        await self._store.put(_LATEST, self._slot, self._seal(_LATEST, key), seconds)

    async def bind(self, key: str, seconds: float) -> None:
        await self._store.put(_BOUND, self._slot, self._seal(_BOUND, key), seconds)

    async def _if_given_up(self, latest: _Note) -> _Note | None:
        caller = self._call.caller
        recorded_as = record_id(caller, latest.key)
        record = await self._ledger.find(recorded_as)
        if record is None or record.fingerprint not in ("", self._fingerprint):
            return None
        if record.state == "running":
            if self._call.tool.dedupe_seconds:
                return latest
            record = await self._watch(recorded_as, record)
            if bound := await self._read(_BOUND):
                return bound
        if record is None or record.state == "unknown":
            return latest if record else None
        cancelled = await self._store.get(_CANCELLED, digest(caller.id, latest.message_id))
        in_time = cancelled and latest.written <= float(cancelled) <= record.at + _NEWS_SECONDS
        return latest if in_time else None

    async def _watch(self, recorded_as: str, running: Record) -> Record | None:
        """Waits for a sign of life. A client whose server died retries before the claim lapses."""
        while True:
            await asyncio.sleep(_NEWS_SECONDS)
            record = await self._ledger.find(recorded_as)
            if record != running or running.attempt in self._ledger.running_here:
                return record

    async def _read(self, space: str) -> _Note | None:
        return self._unseal(space, await self._store.get(space, self._slot))

    def _seal(self, space: str, key: str) -> bytes:
        note = _Note(key, self._call.exchange.message_id, time())
        return self._ledger.keyring.seal(space, self._slot, msgspec.json.encode(note))

    def _unseal(self, space: str, sealed: bytes | None) -> _Note | None:
        plain = sealed and self._ledger.keyring.open(space, self._slot, sealed)
        return _decode(plain) if plain else None
