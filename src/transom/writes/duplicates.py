"""Refuses a blind retry: a call with no key that equals a recent one whose answer was sent.

That answer may have been lost on its way, or the caller may want a second write. Only the caller
knows which.
"""

import re
from contextlib import suppress
from decimal import Decimal
from secrets import token_hex
from typing import Final, NamedTuple

import msgspec

from transom.answers.envelope import meta_of
from transom.answers.failures import bounded
from transom.answers.fields import decoded
from transom.answers.redaction import redact_problem
from transom.answers.segments import split
from transom.answers.text_fields import Withheld
from transom.model import Call, Json, JsonObject, RateLimit, Result, Tool
from transom.model.caller import sender_of
from transom.model.digests import canonical, digest
from transom.problems import Problem, outcome_unknown
from transom.store import Keyring, Put, Store
from transom.store.records import Record, Records
from transom.workspaces import current_workspaces
from transom.writes.keyless import RETRY_WINDOW_SECONDS, window_of
from transom.writes.reach import creates
from transom.writes.records import KeyWatcher, WriteRecord, WriteRecords, record_id

_RECENT: Final = "recent-writes"
_END_OF_TIME_MS = 10**14
_MAX_DIGITS = 30
_NULL_OR_FRACTION = re.compile(rb"null|[0-9][.eE]")
_SHOWN_META = ("location", "pending", "note")


class _RecentCall(Record, frozen=True):
    """Points from a recent call to the record of its idempotency key."""

    key: str
    fingerprint: str


class EarlierWrite(NamedTuple):
    """An earlier write that the present call may duplicate."""

    key: str
    record: WriteRecord


class RecentWrites:
    """Each sender's calls of the last five minutes, by their `likeness_of`.

    Each call with a key adds its own `entry`, so a call that the API refuses hides no earlier one.
    Calls with no key compete for one `lock`, so of two concurrent calls only one is sent.
    """

    def __init__(self, store: Store, keyring: Keyring, writes: WriteRecords) -> None:
        self._keyring = keyring
        self._writes = writes
        self._calls = Records(store, _RECENT, _RecentCall, keyring)

    def lock(self, call: Call, likeness: str, key: str, fingerprint: str) -> Put:
        return self._put(self._slot(call, likeness), call, _RecentCall(key, fingerprint))

    def entry(self, call: Call, likeness: str, key: str, fingerprint: str) -> Put:
        """The record of a call with a key. Its name sorts before those of older entries."""
        age = _END_OF_TIME_MS - int(self._writes.now() * 1000)
        name = f"{self._slot(call, likeness)}/{age}{token_hex(4)}"
        return self._put(name, call, _RecentCall(key, fingerprint))

    async def find(self, call: Call, likeness: str) -> EarlierWrite | None:
        """The newest equal call that may have taken effect. With none, the lock is freed."""
        slot = self._slot(call, likeness)
        async for name, entry in self._calls.items(f"{slot}/"):
            if earlier := await self._if_effective(call, entry):
                return earlier
            await self._calls.delete(name)
        if lock := await self._calls.load(slot):
            if lock.record and (earlier := await self._if_effective(call, lock.record)):
                return earlier
            await self._calls.swap(lock, None)
        return None

    async def _if_effective(self, call: Call, recent: _RecentCall) -> EarlierWrite | None:
        """The write that `recent` points to, if it is recent and may have taken effect."""
        record = await KeyWatcher(self._writes, record_id(call.caller, recent.key)).read()
        if record is None or record.fingerprint != recent.fingerprint:
            return None
        # The replay of an old write adds an entry too.
        is_old = record.at < self._writes.now() - RETRY_WINDOW_SECONDS
        if is_old or record.changed_nothing:
            return None
        # The same script in other workspaces is another write.
        if record.workspaces:
            current = await current_workspaces(call.caller)
            if current.keys().isdisjoint(record.workspaces):
                return None
        return EarlierWrite(recent.key, record)

    def _slot(self, call: Call, likeness: str) -> str:
        """The name that one sender's equal calls share. As a MAC, it hides the arguments."""
        sender = sender_of(call.caller, call.request_context.address)
        return self._keyring.name(_RECENT, canonical((likeness, call.caller.id, sender))).hex()

    def _put(self, name: str, call: Call, recent: _RecentCall) -> Put:
        return self._calls.as_put(self._calls.encode(name, recent), window_of(call.tool))


def fingerprint_of(call: Call, arguments: JsonObject) -> str:
    """A digest of a call's tool, API and arguments. Stored records hold it: never change it."""
    return digest(call.tool.name, call.tool.http.base_url, arguments, call.if_match)


def likeness_of(call: Call, fingerprint: str) -> str:
    """A fingerprint that ignores spelling, such as 1.0 for 1, which a retry may change."""
    tool = call.tool
    if tool.input.sends_json and not _NULL_OR_FRACTION.search(canonical(call.arguments)):
        return fingerprint
    # In JSON a null clears a field, unless the record is new.
    drops_null = not tool.input.sends_json or creates(tool)

    def plain(value: Json) -> Json:
        if isinstance(value, dict):
            members = ((name, plain(member)) for name, member in value.items())
            return {name: member for name, member in members if not is_absent(member)}
        if isinstance(value, list):
            return [plain(item) for item in value]
        if isinstance(value, float | Decimal):
            number = Decimal(str(value))  # The float 1e23 is 99999999999999991611392.
            if number.is_finite() and number.adjusted() < _MAX_DIGITS and number == int(number):
                value = int(number)
        is_as_given = tool.input.sends_json or value is None or isinstance(value, str)
        return value if is_as_given else canonical(value).decode()

    def is_absent(value: Json) -> bool:
        return drops_null if value is None else not tool.input.sends_json and value in ([], {})

    return fingerprint_of(call, plain(call.arguments))


def refuses_blind_retries(tool: Tool) -> bool:
    return tool.retries.dedupe_seconds is None and not tool.retries.idempotent


def changed_nothing(call: Call, outcome: Result | Problem) -> bool:
    """Whether a script ended, or a function refused as with a 4xx, before any write of its own."""
    if call.tool.kind == "operation" or call.request_context.has_written:
        return False
    is_refusal = isinstance(outcome, Problem) and 400 <= outcome.status < 500
    return is_refusal or call.tool.guards.calls_as_agent


async def possible_duplicate(call: Call, earlier: EarlierWrite, answer_bytes: int) -> Problem:
    """The refusal of a blind retry, with the first call's key and answer.

    Anonymous callers may share an address, so they get neither.
    """
    record = earlier.record
    is_running = record.state == "running" or record.is_unanswered
    state = "is still running" if is_running else "may have taken effect"
    extra: JsonObject = {}
    if call.caller.kind == "anonymous":
        advice = "Read the current state to see what it did."
    else:
        advice = "To get its whole answer, repeat the first call with this idempotencyKey."
        extra["idempotencyKey"] = earlier.key
        if not is_running:
            with suppress(Withheld, RecursionError, msgspec.ValidationError):
                extra["firstAnswer"] = await first_answer(call, record, answer_bytes)
                advice = f"Its answer is in `firstAnswer`, cut if it is long. {advice}"
    lately = f"in the last {RETRY_WINDOW_SECONDS // 60} minutes"
    made = "from another address, by you or by someone else" if record.is_anothers(call) else lately
    return Problem(
        "possible_duplicate",
        f"Nothing was sent: the same call was made {made}, and {state}. {advice} "
        "If a second write is meant, a new idempotencyKey sends it.",
        **extra,
    )


async def first_answer(call: Call, record: WriteRecord, limit: int) -> Json:
    """The first call's envelope or problem, redacted and then cut to `limit` bytes.

    Cutting first could remove a name that `redact` looks for.
    """
    paths, turn = call.tool.output.redact, call.reservation.budget.turn
    first = record.outcome() if record.state == "done" else outcome_unknown("It got no answer.")
    if isinstance(first, Problem):
        return bounded(redact_problem(first, paths).as_json(), limit)
    meta = decoded(meta_of(first, RateLimit(remaining=0)))
    shown = {name: meta[name] for name in _SHOWN_META if name in meta}
    answer = await split(first.data, paths, limit, turn)
    # Of a long list or text, the first segment is more than enough.
    start = await answer.with_segment(0) if answer.layout.segments else answer.outline
    await turn(len(start))
    data = bounded(decoded(start), limit)
    return {"data": data} | ({"meta": bounded(shown, limit // 2)} if shown else {})
