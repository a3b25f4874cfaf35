"""The check of each record that a plan shows, just before the plan first writes to it."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from transom.model import Call, Job
from transom.model.changes import HeldWrite, WriteHeld
from transom.naming import printable, some_of
from transom.problems import Problem, ends_run
from transom.writes.job_run import paused
from transom.writes.plans.overlap import Place, places_around
from transom.writes.plans.preview import READS_AT_ONCE
from transom.writes.plans.records import PlannedWrite, seen_in

_MOST_NAMED = 10
_ANYWHERE = "", ""
_START_OVER = "Preview what is left to do, and show the person the new plan."


class RecordChecks:
    """Checks each record once, before the first write to it or to anything below its address."""

    def __init__(
        self,
        writes: Sequence[PlannedWrite],
        job: Job,
        dry_run: Call,
    ) -> None:
        """The calls of `dry_run` are no steps of the job."""
        self._job, self._dry_run = job, dry_run
        self._records_of_step: dict[int, list[str]] = {}
        self._steps_of: dict[str, list[int]] = defaultdict(list)
        self._writes_of: dict[str, list[tuple[int, PlannedWrite]]] = defaultdict(list)
        self._records_at: dict[Place, list[str]] = defaultdict(list)
        self._checks: dict[str, asyncio.Task[None] | None] = {}
        self._reading = asyncio.Semaphore(READS_AT_ONCE)
        may_create = any(not write.seen for write in writes)
        for number, write in enumerate(writes, 1):
            if write.seen:
                self._writes_of[write.record_id].append((number, write))
        for record_id, [(_, first), *_] in self._writes_of.items():
            # The plan itself may create a missing record, so that is checked before any write.
            is_early = may_create and first.change.state == "missing"
            self._records_at[_ANYWHERE if is_early else _places_of(first)[0]].append(record_id)

    def note_step(self, step: int, write: PlannedWrite) -> None:
        self._records_of_step[step] = records = self._records_of(write)
        for record_id in records:
            self._steps_of[record_id].append(step)

    async def before_write(self, step: int) -> None:
        """Raises `plan_stale` if a record that the step touches is not as the plan shows it."""
        if (records := self._records_of_step.get(step)) is None:
            raise unplanned_write()
        for record_id in records:
            if record_id not in self._checks:
                # An earlier run checked the record before its write, which has since changed it.
                is_checked = any(map(self._job.may_have_sent, self._steps_of[record_id]))
                check = None if is_checked else asyncio.create_task(self._check(record_id))
                self._checks[record_id] = check
        try:
            for check in filter(None, map(self._checks.get, records)):
                await asyncio.shield(check)
        except Problem as problem:
            raise _as_pause(problem) from None

    def cancel(self) -> None:
        for check in filter(None, self._checks.values()):
            check.cancel()
            check.add_done_callback(lambda done: done.cancelled() or done.exception())

    def _records_of(self, write: PlannedWrite) -> list[str]:
        own, *above = _places_of(write)
        # A query may tell the records at one address apart.
        found = [write.record_id] if write.seen else list(self._records_at.get(own, ()))
        for place in (*above, _ANYWHERE):
            found += self._records_at.get(place, ())
        return found

    async def _check(self, record_id: str) -> None:
        stored = None
        async with self._reading:
            for number, write in self._writes_of[record_id]:
                held = await self._hold(write)
                stored = stored or await held.read()
                if stored.status >= 500:
                    raise paused(f"The record of change {number} cannot be read just now.", 5)
                if (now := seen_in(await held.change(stored))) != write.seen:
                    raise _changed(number, write, now)

    async def _hold(self, write: PlannedWrite) -> HeldWrite:
        arguments = write.in_its_workspace(write.arguments)
        try:
            await self._dry_run.invoke(self._dry_run, 0, write.name, arguments)
        except WriteHeld as held:
            return held.write
        raise plan_stale(f"{write.name} is no longer a write.")


def _places_of(write: PlannedWrite) -> list[Place]:
    return list(places_around(write.change.workspace, write.url))


def unplanned_write() -> Problem:
    return plan_stale("The script went on to a write that the plan does not show. It was not sent.")


def _as_pause(failure: Problem) -> Problem:
    if ends_run(failure) and failure.code != "access_revoked":
        cause = f"The read before a write answered {failure.code}."
        return paused(cause, failure.extra.get("retryAfter", 1))
    return failure


def _changed(number: int, write: PlannedWrite, now: dict[str, str]) -> Problem:
    names = [name for name in write.seen | now if write.seen.get(name) != now.get(name)]
    states = {"found": "exists now", "missing": "no longer exists"}
    if "" in names:
        what, names = states.get(now.get("", ""), "can no longer be read"), []
    else:
        what = f"has another {printable(some_of(names, _MOST_NAMED))[:400]} than the plan shows"
    cause = f"The record of change {number}, {write.change.operation}, {what}. It was not written."
    return plan_stale(cause).extended(change=number, fields=names[:_MOST_NAMED])


def plan_stale(cause: str) -> Problem:
    return Problem("plan_stale", f"{cause} This plan has ended. {_START_OVER}")
