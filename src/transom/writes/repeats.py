"""Stops a person's write that repeats one of their account's, until they have been told so.

A person retries in ways that no idempotency key follows: from a new tab, with another API key, or
by running a corrected script. So a request with a `RepeatCheck`, as the console sends, has each
write compared with those that earlier such requests made, for as long as keys are kept.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from transom.answers.client_limits import quoted_bytes
from transom.answers.text_fields import Withheld
from transom.config import Limits
from transom.model import Call, FileAccess, Json, JsonObject, Tool
from transom.model.caller import account_of, is_public, keeper_of
from transom.model.context import RepeatCheck
from transom.model.digests import canonical, digest
from transom.model.files import UPLOAD_PREFIX
from transom.problems import Problem
from transom.store import Keyring, Store
from transom.store.records import Record, Records
from transom.writes.duplicates import fingerprint_of, first_answer, likeness_of
from transom.writes.records import KeyWatcher, WriteRecord, WriteRecords

_UNITS = (("hour", 3600), ("minute", 60), ("second", 1))


class _SentWrite(msgspec.Struct, frozen=True):
    """Points to the record of one write. Its *origin* is the client's call: itself, or a script."""

    at: float
    keeper: str
    record_id: str
    origin_id: str
    """The id of the origin's record."""
    origin_fingerprint: str
    has_steps: bool
    """The origin is a script or a function, which may fail between two of its writes."""
    resume: JsonObject | None
    """If the origin is a job, the arguments that resume it or replay its answer."""


class _AlikeWrites(Record, frozen=True):
    writes: tuple[_SentWrite, ...]
    """The newest first."""


class _Earlier(NamedTuple):
    write: _SentWrite
    record: WriteRecord


class _Rule(NamedTuple):
    """One way to find an earlier write: by a `likeness` that both have."""

    likeness: str
    event: str
    """How a sentence about the earlier write begins."""
    only_halfway: bool = False
    """The earlier write counts only if its origin did part of its work, and no more."""


class RepeatGuard:
    """Records the writes of requests that have a `RepeatCheck`, and refuses their repeats."""

    def __init__(
        self, store: Store, keyring: Keyring, records: WriteRecords, limits: Limits
    ) -> None:
        self._alike = Records(store, "alike-writes", _AlikeWrites, keyring)
        self._store = store
        self._keyring = keyring
        self._records = records
        self._limits = limits

    async def admit(self, call: Call, check: RepeatCheck) -> None:
        """Records a write whose key is claimed, or raises a retryable `possible_duplicate`.

        A script is checked write by write, since its edited code may still hold the same writes.
        """
        *_, origin = call.chain()
        is_own = call is origin or (call.parent is origin and call.is_from_script)
        if not is_own or call.tool.guards.calls_as_agent or _is_harmless_to_repeat(call.tool):
            return
        write = self._describe(call, origin)
        for rule in await _rules_for(call, origin):
            for name in self._names(call, check, rule.likeness):
                if earlier := await self._enter(name, write, check.known_until, rule):
                    raise await self._refusal(call, write, earlier, rule.event)

    def _describe(self, call: Call, origin: Call) -> _SentWrite:
        assert call.upstream_key
        assert origin.upstream_key
        if origin.plan:  # Each preview of one script is a new plan.
            resume, fingerprint = origin.plan.arguments, digest(origin.arguments["code"])
        else:
            resume = {"idempotencyKey": origin.key}
            fingerprint = fingerprint_of(origin, origin.arguments)
        return _SentWrite(
            at=self._store.now(),
            keeper=keeper_of(call.caller, call.request_context.address),
            record_id=call.upstream_key,
            origin_id=origin.upstream_key,
            origin_fingerprint=fingerprint,
            has_steps=origin.tool.kind != "operation",
            resume=resume if origin.tool.retries.resumable else None,
        )

    def _names(self, call: Call, check: RepeatCheck, likeness: str) -> Iterable[str]:
        """The names under which alike writes are found. As MACs, they hide the arguments."""
        caller = call.caller
        owners = [("account", account_of(caller))]
        if not caller.account:  # The browser is then the only link between one person's keys.
            keeper = keeper_of(caller, call.request_context.address)
            owners = [("caller", keeper), ("browser", check.browser)]
        for owner in owners:
            message = canonical((owner, caller.realm, caller.workspace, likeness))
            yield self._keyring.name("recent-writes", message).hex()

    async def _enter(
        self, name: str, write: _SentWrite, known_until: float, rule: _Rule
    ) -> _Earlier | None:
        """Adds `write` under `name`, or returns the write in its way. Of two at once, one loses."""
        while True:
            stored = await self._alike.load(name)
            listed = stored.record.writes if stored and stored.record else ()
            found = await self._effective(w for w in listed if w.record_id != write.record_id)
            for earlier in found:
                if earlier.write.origin_id == write.origin_id or earlier.write.at <= known_until:
                    continue
                if repeated := await self._halfway(earlier.write) if rule.only_halfway else earlier:
                    return repeated
            # One ended write stands for a script's later ones, which then share no hot record.
            last = found[-1] if found else None
            if last and last.write.origin_id == write.origin_id and last.record.state != "running":
                return None
            new = self._alike.encode(name, _AlikeWrites((write, *(each.write for each in found))))
            if stored:
                if await self._alike.swap(stored, new, self._records.seconds):
                    return None
            elif await self._alike.insert(new, self._records.seconds) is None:
                return None

    async def _effective(self, writes: Iterable[_SentWrite]) -> list[_Earlier]:
        """The writes that may have taken effect, down to the newest that has ended.

        A running write may yet be refused, so it cannot stand for the ones before it.
        """
        found = []
        for write in writes:
            record = await KeyWatcher(self._records, write.record_id).read()
            if record and not record.changed_nothing:
                found.append(_Earlier(write, record))
                if record.state != "running":
                    break
        return found

    async def _halfway(self, write: _SentWrite) -> _Earlier | None:
        """`write` with the record of its origin, if that may have done only part of its work."""
        record = await KeyWatcher(self._records, write.origin_id).read()
        if record is None or record.answer:
            return None
        is_partial = record.problem and record.problem["code"] == "partial_failure"
        return _Earlier(write, record) if write.has_steps or is_partial else None

    async def _refusal(
        self, call: Call, write: _SentWrite, earlier: _Earlier, event: str
    ) -> Problem:
        """The problem for a person. Only the earlier write's own caller gets its answer or key."""
        first, now = earlier.write, self._store.now()
        is_same_caller = first.keeper == write.keeper
        stopped = f"The script stopped before a call of {call.tool.name}."
        by = ""
        if not (is_same_caller or call.caller.kind == "anonymous"):
            by = " with another key" + (" or other attributes" if call.caller.attributes else "")
        detail = (
            f"{stopped if call.parent else 'Nothing was sent.'} {event} {_ago(now - first.at)}{by}"
            f", and {_outcome_of(earlier.record)}."
        )
        extra: JsonObject = {"knownUntil": max(now, first.at)}
        if is_same_caller and not is_public(call.caller):
            extra |= await self._way_back(call, write, earlier)
        return Problem("possible_duplicate", detail, retryable=True, **extra)

    async def _way_back(self, call: Call, write: _SentWrite, earlier: _Earlier) -> JsonObject:
        """`firstRun`, the arguments that lead back to an earlier job, or else `firstAnswer`."""
        first, record = earlier
        if first.resume and first.origin_fingerprint == write.origin_fingerprint:
            return {"firstRun": first.resume}
        if record.state == "done" and not (call.parent or record.job or record.workspaces):
            room = quoted_bytes(self._limits, call.request_context)
            with suppress(Withheld, RecursionError, msgspec.ValidationError):
                return {"firstAnswer": await first_answer(call, record, room)}
        return {}


def is_repeat(problem: Problem) -> bool:
    """Whether `RepeatGuard` raised the problem, which then waits for the person's decision."""
    return problem.code == "possible_duplicate" and "knownUntil" in problem.extra


async def _rules_for(call: Call, origin: Call) -> list[_Rule]:
    """The ways in which an earlier write may have done what `call` does, the surest first."""
    rules = [_Rule(await _likeness_of(call), "The same call was made")]
    if call.tool.retries.dedupe_seconds == 0:
        return rules
    if call is not origin:  # A script may make new arguments on each run, as from the time.
        likeness = digest(origin.arguments["code"].split(), call.tool.name)
        rules.append(_Rule(likeness, "An earlier run of this script called it"))
    # Whoever corrects a batch that stopped halfway may leave its done parts in.
    event = f"An earlier call or script used {call.tool.name}"
    return [*rules, _Rule(call.tool.name, event, only_halfway=True)]


def _is_harmless_to_repeat(tool: Tool) -> bool:
    retries = tool.retries
    return retries.idempotent or (retries.looks_like_read and retries.dedupe_seconds == 0)


async def _likeness_of(call: Call) -> str:
    if call.files:
        call = replace(call, arguments=await _with_contents(call.arguments, call.files))
    return likeness_of(call, fingerprint_of(call, call.arguments))


async def _with_contents(value: Json, files: FileAccess) -> Json:
    """`value` with a hash of each upload in place of its id, which differs at every upload."""
    if isinstance(value, list):
        return [await _with_contents(item, files) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(upload := value.get("upload"), str) and upload.startswith(UPLOAD_PREFIX):
        try:
            file = await files.open_upload(upload, "")
        except Problem as problem:
            if problem.code != "invalid_arguments":
                raise
            return value  # The tool reports a missing upload, at its own pointer.
        return value | {"upload": file.fingerprint or upload}
    return {name: await _with_contents(member, files) for name, member in value.items()}


def _outcome_of(record: WriteRecord) -> str:
    if record.state == "running" or record.pending:
        return "has not been seen to finish"
    if record.state == "unknown":
        return "did not end with an answer, so it may have taken effect"
    if record.problem:
        return f"failed with {record.problem['code']}, but may have taken effect"
    return "succeeded" if record.answer and record.answer.outcome == "ok" else "was answered"


def _ago(seconds: float) -> str:
    for unit, length in _UNITS:
        if seconds >= 2 * length:
            return f"{int(seconds / length)} {unit}s ago"
    return "just now"
