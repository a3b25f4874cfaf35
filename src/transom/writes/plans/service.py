"""What `preview_script` and a `run_write_script` with a plan do around their script."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from msgspec.structs import replace

from transom.answers.fields import decoded
from transom.config import Limits
from transom.model import Call, Invoke, JsonObject, Result, json_size
from transom.model.changes import Change
from transom.model.tool import Clock, OpenPlan
from transom.problems import Problem, invalid_arguments, script_limit
from transom.store import QuotaExceeded, StoreUnavailable
from transom.workspaces import check_workspaces
from transom.writes.job_run import QUOTA_RETRY_SECONDS, Authorize, paused, paused_for
from transom.writes.jobs import Jobs
from transom.writes.journal import Journal
from transom.writes.plans.checks import plan_stale
from transom.writes.plans.marks import Marks
from transom.writes.plans.preview import Preview
from transom.writes.plans.records import (
    PLAN_SECONDS,
    Plan,
    PlanStore,
    binding_of,
    declined,
    no_such_plan,
)
from transom.writes.plans.run import PlanRun
from transom.writes.plans.summary import first_changes, summary_of
from transom.writes.records import JobInfo
from transom.writes.room import JobTooLarge

_SCRIPT_OUTPUT_BYTES = 400
_SPLIT = (
    "Or split the job there: preview and run the writes so far, and then preview the rest, which "
    "can read what they made."
)


class Plans:
    """Previews scripts, and opens their plans to be run."""

    def __init__(
        self,
        store: PlanStore,
        jobs: Jobs,
        limits: Limits,
        authorize: Authorize,
        asks: Callable[..., object],
    ) -> None:
        """`asks` tells whether a person must approve a plan that has the given writes."""
        self.store = store
        self.authorize = authorize
        self.job_seconds = limits.idempotency_hours * 3600
        self._jobs = jobs
        self._asks = asks

    async def run_tool(self, call: Call) -> Result:
        """Runs a tool that is no operation: as a plan, as a preview, or else as it is."""
        if call.plan:
            return await call.plan.run(call)
        if call.tool.guards.previews:
            return await self._preview(call)
        if call.dry_run and call.tool.kind == "function":
            call.dry_run.note_read(call, "")
        return await call.tool.run(call)

    async def _preview(self, call: Call) -> Result:
        plan = self.store.new(call)
        journal = self.journal_of(plan)
        preview, is_runnable = Preview(call, plan, journal), False
        try:
            with store_failures_as_problems():
                result = await preview.run()
                writes = preview.writes
                changes = [write.change for write in writes]
                plan = replace(
                    plan,
                    summary=summary_of(changes),
                    count=len(changes),
                    asks=bool(changes and self._asks(*preview.tools.values())),
                    incomplete=preview.incomplete,
                    code=call.arguments["code"],
                    operations={name: binding_of(tool) for name, tool in preview.tools.items()},
                    workspaces=call.request_context.workspaces,
                )
                await self.store.add(plan, writes)
                is_runnable = not plan.incomplete
        finally:
            if not is_runnable:
                with suppress(StoreUnavailable):
                    await asyncio.shield(journal.delete())
        listed = first_changes(changes)
        data = {
            "plan": plan.id,
            "summary": plan.summary,
            "count": plan.count,
            "complete": is_runnable,
            "changes": listed,
            "url": await self.store.url(call, plan),
        }
        data |= _short_output(result.data, Marks(plan.id))
        advice = _advice(plan, changes, len(listed))
        return replace(result, data=data, note=advice).with_note(result.note)

    async def open(self, call: Call) -> Call:
        """`call`, with the script of the plan that it names. Raises unless that plan may run."""
        given = call.arguments
        for name in ("code", "operations"):
            if given.get(name):
                raise invalid_arguments((f"/{name}", "a plan has its own. Leave this out."))
        with store_failures_as_problems():
            plan = await self.store.own(call, given["plan"].strip())
        if not (plan and plan.code):  # The approval of one call is for that call alone.
            raise no_such_plan()
        if plan.incomplete:
            raise invalid_arguments(("/plan", f"it is not complete. {plan.incomplete} {_SPLIT}"))
        if given.get("summary", "").split() != plan.summary.split():
            detail = f"the person must see what the plan does, so give exactly: {plan.summary}"
            raise invalid_arguments(("/summary", detail))
        await check_workspaces(call.caller, plan.workspaces)
        call.request_context.workspaces |= plan.workspaces
        # These alone make the write's fingerprint, so that any repeat finds the first call.
        arguments = {"plan": plan.id, "code": plan.code, "operations": sorted(plan.operations)}
        opened = StoredPlan(self, plan, call.invoke)
        return replace(call, arguments=arguments, plan=opened, clock=Clock(plan.created, plan.id))

    def journal_of(self, plan: Plan) -> Journal:
        """The journal that holds the reads of a plan's preview."""
        return self._jobs.journal(plan.caller, JobInfo(plan.id, plan.created, plan.expires))


@dataclass(slots=True)
class StoredPlan(OpenPlan):
    """The plan of one call, as it was when the call came."""

    plans: Plans
    record: Plan
    send: Invoke
    """Makes an inner call that is no step of the job."""

    @property
    def key(self) -> str:
        return f"plan-{self.record.id}"

    @property
    def arguments(self) -> JsonObject:
        return {"plan": self.record.id, "summary": self.record.summary}

    async def run(self, call: Call) -> Result:
        assert call.job
        for name, binding in self.record.operations.items():
            try:
                tool = call.job.authorize(name)
            except Problem as refusal:
                refusal.retryable = True  # The plan may still run at another address, or later.
                raise
            if binding_of(tool) != binding:
                raise plan_stale(
                    f"The server's settings for {name} have changed since the preview."
                )
        try:
            plan = await self._start(call.job.started + self.plans.job_seconds)
            if (writes := await self.plans.store.writes(plan)) is None:
                raise no_such_plan()
            journal = self.plans.journal_of(plan)
            run = PlanRun(call, plan, writes, journal, self.send, self.plans.authorize)
            return await run.run()
        except StoreUnavailable as failure:
            raise paused_for(failure) from None
        except QuotaExceeded as failure:
            raise paused(str(failure), QUOTA_RETRY_SECONDS) from None

    async def end(self, outcome: Result | Problem) -> None:
        store, plan = self.plans.store, self.record
        code = outcome.code if isinstance(outcome, Problem) else "ok"
        answer = outcome.extra if isinstance(outcome, Problem) else decoded(outcome.data)

        def ended(stored: Plan) -> Plan:
            return replace(stored, state="ended", outcome=code, writes=(*answer.get("writes", ()),))

        with suppress(Problem):  # The plan has expired meanwhile.
            if plan.state != "ended":
                await store.update(plan, ended)
                await store.shorten(plan)
        await self.plans.journal_of(plan).delete()

    async def _start(self, expires: float) -> Plan:
        """Marks the plan as started, and makes it last as long as its job can resume."""
        plan = self.record
        if plan.state in ("open", "approved"):
            # The reads come first, so that a plan which has started has them all.
            await self.plans.journal_of(replace(plan, expires=expires)).keep()

            def started(stored: Plan) -> Plan:
                is_ready = stored.state in ("open", "approved")
                return replace(stored, state="started", expires=expires) if is_ready else stored

            before = await self.plans.store.update(plan, started, expires)
            plan = started(before)
        if plan.state == "declined":
            raise declined("this plan")
        if plan.state != "started":
            raise plan_stale("The plan has been run before.")
        return plan


@contextmanager
def store_failures_as_problems() -> Iterator[None]:
    try:
        yield
    except StoreUnavailable:
        detail = (
            "The server cannot use its store just now, so nothing was sent. Retry in 5 seconds."
        )
        raise Problem("store_unavailable", detail, retryable=True, retryAfter=5) from None
    except (QuotaExceeded, JobTooLarge):
        problem = script_limit(
            "stored_bytes",
            "The plan and its reads do not fit in the room that this caller has left, so nothing "
            "was sent. Read less, with selectFields or a filter, or split the work. A plan frees "
            f"its room once it has run, or after {PLAN_SECONDS // 60} minutes.",
        )
        problem.retryable = True
        raise problem from None


def _short_output(data: JsonObject, marks: Marks) -> JsonObject:
    """The script's result and output, where they are short, and the failures that it caught."""
    shown = {name: marks.readable(data[name]) for name in ("result", "output") if data.get(name)}
    short = {name: part for name, part in shown.items() if json_size(part) <= _SCRIPT_OUTPUT_BYTES}
    return short | ({"failed": data["failed"]} if "failed" in data else {})


def _advice(plan: Plan, changes: Sequence[Change], listed: int) -> str:
    if plan.incomplete:
        return f"Nothing was changed, and this plan cannot run. {plan.incomplete} {_SPLIT}"
    if not changes:
        return "The script makes no write, so there is nothing to run."
    sentences = [
        "Nothing was changed. To make exactly these changes, show the person `summary` and `url`, "
        "and give `plan` and `summary` to run_write_script."
    ]
    if listed < len(changes):
        sentences.append(f"`changes` has only the first {listed}.")
    if any(change.reaches_many for change in changes):
        sentences.append(
            "A write that reaches many records shows and checks none of them. To see each, write "
            "one record at a time."
        )
    if unread := sum(change.state == "unreadable" for change in changes):
        sentences.append(
            f"Records that the API did not show, and that are not checked: {unread:,}."
        )
    if missing := sum(change.state == "missing" and not change.fields for change in changes):
        sentences.append(
            f"Records that do not exist now, so that their change may fail: {missing:,}."
        )
    return " ".join(sentences)
