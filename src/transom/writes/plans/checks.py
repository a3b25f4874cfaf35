"""The check of each record that a plan shows, just before the plan first writes to it."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from transom.answers.members import IDS, names_an_id
from transom.model import Call, Job
from transom.model.changes import Change, HeldWrite, WriteHeld
from transom.naming import printable, singular, some_of, words
from transom.problems import Problem, ends_run
from transom.writes.job_run import paused
from transom.writes.plans.overlap import Place, places_around
from transom.writes.plans.preview import READS_AT_ONCE
from transom.writes.plans.records import PlannedWrite, seen_in

_MOST_NAMED = 10
_EARLY = "early"
"""The key of the one check, before any write, of all the records that are `_checked_early`."""
_NEW_STATES = {"found": "exists now", "missing": "no longer exists"}
_START_OVER = "Preview what is left to do, and show the person the new plan."


class RecordChecks:
    """Checks each record once, before the first write to it or to anything below its address."""

    def __init__(self, writes: Sequence[PlannedWrite], job: Job, dry_run: Call) -> None:
        """The calls of `dry_run` are no steps of the job."""
        self._job, self._dry_run = job, dry_run
        self._early = _checked_early(writes)
        self._writes_of: dict[str, list[tuple[int, PlannedWrite]]] = defaultdict(list)
        self._records_at: dict[Place, list[str]] = defaultdict(list)
        for number, write in enumerate(writes, 1):
            if write.change.is_checked:
                if write.record_key not in self._writes_of:
                    self._records_at[_places_of(write)[0]].append(write.record_key)
                self._writes_of[write.record_key].append((number, write))
        self._keys_of_step: dict[int, list[str]] = {}
        self._steps_of: dict[str, list[int]] = defaultdict(list)
        self._checks: dict[str, asyncio.Future[Any] | None] = {}
        """The check of each record, or `None` if an earlier run has made it."""
        self._reading = asyncio.Semaphore(READS_AT_ONCE)

    def note_step(self, step: int, write: PlannedWrite) -> None:
        self._keys_of_step[step] = keys = [_EARLY, *self._records_touched_by(write)]
        for key in keys:
            self._steps_of[key].append(step)

    async def before_write(self, step: int) -> None:
        """Raises `plan_stale` if a record that the step touches is not as the plan shows it."""
        if (keys := self._keys_of_step.get(step)) is None:
            raise unplanned_write()
        for key in keys:
            if key not in self._checks:
                self._checks[key] = self._start(key)
        try:
            for check in filter(None, map(self._checks.get, keys)):
                await asyncio.shield(check)
        except Problem as problem:
            raise _as_pause(problem) from None

    def cancel(self) -> None:
        for check in filter(None, self._checks.values()):
            check.cancel()
            check.add_done_callback(lambda done: done.cancelled() or done.exception())

    def _start(self, key: str) -> "asyncio.Future[Any] | None":
        # An earlier run checked the record before its write, which has since changed it.
        if any(map(self._job.may_have_sent, self._steps_of[key])):
            return None
        if key != _EARLY:
            return asyncio.create_task(self._check(key))
        early = {each: asyncio.create_task(self._check(each)) for each in self._early}
        self._checks |= early
        return asyncio.gather(*early.values())

    def _records_touched_by(self, write: PlannedWrite) -> list[str]:
        own, *above = _places_of(write)
        # A query may tell the records at one address apart.
        found = [write.record_key] if write.change.is_checked else [*self._records_at.get(own, ())]
        for place in above:
            found += self._records_at.get(place, ())
        return [key for key in found if key not in self._early]

    async def _check(self, record_key: str) -> None:
        stored = None
        async with self._reading:
            for number, write in self._writes_of[record_key]:
                held = await self._hold(write)
                stored = stored or await held.read()
                if stored.status >= 500:
                    raise paused(f"The record of change {number} cannot be read just now.", 5)
                now = await held.change(stored)
                if (now.state, seen_in(now)) != (write.change.state, write.seen):
                    raise _changed(number, write, now)

    async def _hold(self, write: PlannedWrite) -> HeldWrite:
        arguments = write.in_its_workspace(write.arguments)
        try:
            await self._dry_run.invoke(self._dry_run, 0, write.name, arguments)
        except WriteHeld as held:
            return held.write
        raise plan_stale(f"{write.name} is no longer a write.")


def _checked_early(writes: Sequence[PlannedWrite]) -> set[str]:
    """The records that the plan's own writes may alter, and so are checked before any of those.

    A missing record may be created. One that an earlier change refers to may count its members,
    as a milestone counts its issues, and a delete shows that count.
    """
    early, referring = set(), defaultdict[str, set[str]](set)
    may_create = not all(write.change.is_checked for write in writes)
    for write in writes:
        change = write.change
        if change.state == "missing" and (may_create or not change.fields):
            early.add(write.record_key)
        nouns = {singular(word) for word in words(write.url)}
        for own_id in (str(value) for name, value in (change.record or {}).items() if name in IDS):
            if any(names_an_id(name) or singular(name) in nouns for name in referring[own_id]):
                early.add(write.record_key)
        for name, value in _references_in(change):
            referring[value].add(name)
    return early


def _references_in(change: Change) -> Iterator[tuple[str, str]]:
    """Each value of a change that may be another record's id, with its field's name."""
    values = [(name, value) for name, pair in change.fields.items() for value in pair]
    for name, value in (*values, *(change.record or {}).items()):
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                yield from ((f"{name}_id", str(item[key])) for key in IDS if key in item)
            elif name not in IDS:
                yield name, str(item)


def _places_of(write: PlannedWrite) -> list[Place]:
    return list(places_around(write.change.workspace, write.url))


def unplanned_write() -> Problem:
    return plan_stale("The script went on to a write that the plan does not show. It was not sent.")


def _as_pause(failure: Problem) -> Problem:
    if ends_run(failure) and failure.code != "access_revoked":
        cause = f"The read before a write answered {failure.code}."
        return paused(cause, failure.extra.get("retryAfter", 1))
    return failure


def _changed(number: int, write: PlannedWrite, now: Change) -> Problem:
    names, seen = [], seen_in(now)
    if now.state == write.change.state:
        names = [name for name in write.seen | seen if write.seen.get(name) != seen.get(name)]
        what = f"has another {printable(some_of(names, _MOST_NAMED))[:400]} than the plan shows"
    else:
        what = _NEW_STATES.get(now.state, "can no longer be read")
    cause = f"The record of change {number}, {write.change.operation}, {what}. It was not written."
    return plan_stale(cause).extended(change=number, fields=names[:_MOST_NAMED])


def plan_stale(cause: str) -> Problem:
    return Problem("plan_stale", f"{cause} This plan has ended. {_START_OVER}")
