"""Telling a client's retry that carries no key from a new write with the same arguments."""

import asyncio
from typing import Final, NamedTuple

import msgspec

from transom.model import Call, Caller, Tool
from transom.model.digests import digest
from transom.store import Keyring, Put, Store
from transom.store.records import Records
from transom.writes.records import KeyWatcher, WriteRecord, WriteRecords, record_id

RETRY_WINDOW_SECONDS = 300
_LATEST: Final = "latest-writes"
_CANCELLED = "cancelled-requests"
# A retry can arrive this long before the hang-up or cancellation of its first call is stored.
_LAG_SECONDS = 0.25


class _EarlierCall(msgspec.Struct, frozen=True):
    key: str
    message_id: str | int | None
    written: float


class Match(NamedTuple):
    """What is known of the earlier calls that equal a call with no key."""

    key: str | None
    """The key of the call that this one is known to retry."""
    is_repeat: bool
    """An equal call was made lately, whatever became of it."""


def window_of(tool: Tool) -> float:
    """For how many seconds from its start a call is remembered, so that its retry is matched."""
    return RETRY_WINDOW_SECONDS + (tool.guards.timeout or 0)


class RetryMatcher:
    """Finds the key of the call that a call with no key repeats.

    Calls with the same caller, tool and arguments share a `slot`. A key that is *bound* to the slot
    goes to the next such call. The *latest* key does only if its call was given up in a way that
    its own worker could not record: the worker died, or another one got the cancellation.
    """

    def __init__(self, store: Store, keyring: Keyring, writes: WriteRecords) -> None:
        self._store = store
        self._keyring = keyring
        self._writes = writes
        self._bound = Records(store, "bound-writes", _EarlierCall, keyring)
        self._latest = Records(store, _LATEST, _EarlierCall, keyring)

    def slot(self, caller: Caller, fingerprint: str) -> str:
        """The name that one caller's equal calls share. As a MAC, it hides the arguments."""
        return self._keyring.name(_LATEST, f"{fingerprint}{caller.id}".encode()).hex()

    async def match(self, slot: str, call: Call, fingerprint: str, new: str) -> Match:
        """Finds the call that `call` retries. `new` is the key that it takes if there is none."""
        earlier, latest = await self._bound.get(slot), None
        if earlier and not call.tool.retries.dedupe_seconds:
            # A call that the API refused leaves no record, and so nothing to replay.
            is_recorded = await self._writes.load(record_id(call.caller, earlier.key))
            earlier = earlier if is_recorded else None
        if earlier is None and (latest := await self._latest.get(slot)):
            earlier = await self._if_given_up(slot, call, fingerprint, latest)
        if earlier is None and (seconds := call.tool.retries.dedupe_seconds):
            first = await self._bound.insert(
                self._bound.encode(slot, self._entry(call, new)), seconds
            )
            earlier = first.record if first else None
        return Match(earlier.key if earlier else None, bool(earlier or latest))

    def as_latest(self, slot: str, call: Call, key: str) -> Put:
        """The change that makes this call the slot's latest, to be made together with its claim."""
        entry = self._latest.encode(slot, self._entry(call, key))
        return self._latest.as_put(entry, window_of(call.tool))

    async def bind(self, slot: str, call: Call, key: str, seconds: float) -> None:
        await self._bound.put(slot, self._entry(call, key), seconds)

    async def record_cancellation(self, caller: Caller, message_id: str | int) -> None:
        """Stores that a client has cancelled a request.

        Some clients cancel on another connection when they time out, and keep the first open.
        """
        when = repr(self._store.now()).encode()
        await self._store.put(_CANCELLED, digest(caller.id, message_id), when, RETRY_WINDOW_SECONDS)

    async def _if_given_up(
        self, slot: str, call: Call, fingerprint: str, latest: _EarlierCall
    ) -> _EarlierCall | None:
        watcher = KeyWatcher(self._writes, record_id(call.caller, latest.key))
        record = await watcher.read()
        if record is None or record.fingerprint not in ("", fingerprint):
            return None
        # A write that outlasts its first binding is bound again only after its end is recorded.
        seconds = call.tool.retries.dedupe_seconds
        if seconds and (record.state == "running" or self._store.now() < record.at + seconds):
            return latest
        if record.state == "running":
            record = await self._wait_for_change(watcher, record)
            if bound := await self._bound.get(slot):
                return bound
        if record is None or record.state == "unknown":
            return latest if record else None
        if record.is_unanswered:
            if seconds or not await watcher.has_waiter(record):
                return latest
            if bound := await self._bound.get(slot):
                return bound
            record = await watcher.read() or record
        cancelled = await self._store.get(_CANCELLED, digest(call.caller.id, latest.message_id))
        in_time = cancelled and latest.written <= float(cancelled) <= record.at + _LAG_SECONDS
        return latest if in_time else None

    async def _wait_for_change(
        self, watcher: KeyWatcher, running: WriteRecord
    ) -> WriteRecord | None:
        """Waits until the claim ends, lapses or is renewed: a retry can come before it lapses."""
        while True:
            await asyncio.sleep(_LAG_SECONDS)
            record = await watcher.read()
            if record != running or running.attempt in self._writes.running_here:
                return record

    def _entry(self, call: Call, key: str) -> _EarlierCall:
        return _EarlierCall(key, call.request_context.message_id, self._store.now())
