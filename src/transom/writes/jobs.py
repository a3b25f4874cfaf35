"""Resumable jobs, from their first run to the removal of their journal."""

from collections.abc import Mapping
from functools import cached_property, partial
from secrets import token_urlsafe

from transom.model import Call, Result, RunTool, Tool
from transom.model.caller import in_workspace
from transom.model.digests import digest
from transom.problems import Problem, outcome_unknown
from transom.store import Blobs, Keyring, Store
from transom.store.records import Records
from transom.writes.job_run import Authorize, JobRun, ReportBug, key_of_step
from transom.writes.journal import Journal, JournalEntry
from transom.writes.records import Claim, JobInfo, WriteRecords, record_id
from transom.writes.room import JobRoom


class Jobs:
    """Runs resumable tools, each under the claim on its key."""

    def __init__(
        self,
        store: Store,
        keyring: Keyring,
        blobs: Blobs,
        tools: Mapping[str, Tool],
        authorize: Authorize,
        report_bug: ReportBug,
    ) -> None:
        self._now = store.now
        self._entries = Records(store, "job-steps", JournalEntry, keyring)
        self._room_of = partial(JobRoom, store, keyring, blobs)
        self._tools = tools
        self._authorize = authorize
        self._report_bug = report_bug

    def new(self, seconds: float) -> JobInfo:
        now = self._now()
        return JobInfo(token_urlsafe(12), now, now + seconds, self._upstreams, format=1)

    async def run(self, call: Call, claim: Claim, run_tool: RunTool, *, cancel: bool) -> Result:
        """Starts, resumes or cancels a job. A problem of its run lists the job's `writes`."""
        job = claim.job
        assert job is not None
        task = call.task
        if job.expires < self._now() or (task and task.has_written and not claim.resumes):
            raise outcome_unknown("This job's record has expired, so it cannot go on.")
        run = JobRun(
            call, claim, self.journal(call.caller.id, job), self._authorize, self._report_bug
        )
        # A task's job may have freed its key. Ending it all the same keeps it from starting over.
        if cancel and not (claim.resumes or task):
            raise _nothing_to_cancel()
        if cancel:
            run.cancel()
        elif job.upstreams - self._upstreams and self._upstreams - job.upstreams:
            run.stop(_moved())  # An API that was only added, or only removed, does no harm.
        claim.on_cancel = run.cancel
        for outer in call.chain():
            if outer.job:
                outer.job.on_cancel(run.cancel)
        return await run.run(run_tool)

    def journal(self, owner: str, job: JobInfo) -> Journal:
        return Journal(self._entries, self._room_of(owner, job.id), job, self._now)

    async def clean_up(
        self, call: Call, job: JobInfo, records: WriteRecords, recorded_as: str
    ) -> None:
        """Deletes a job's journal, once the store shows that the job has ended.

        A job that could still resume without its journal would repeat its writes.
        """
        if stored := await records.load(recorded_as):
            record = stored.record
            if record is None or (
                record.state != "done" and record.job and record.job.id == job.id
            ):
                return
            if record.problem and record.problem.get("code") == "job_cancelled":
                await self._delete_inner_jobs(call, job, records)
            if call.plan and record.state == "done":
                await call.plan.end(record.outcome())
        await self.journal(call.caller.id, job).delete()

    async def _delete_inner_jobs(self, call: Call, job: JobInfo, records: WriteRecords) -> None:
        """Frees the room of the paused jobs that `job` called, since only it could resume them."""
        unanswered: dict[str, str] = {}
        async for entry in self._entries.all(f"{job.id}/"):
            if entry.code:
                unanswered.pop(entry.step, None)
            elif entry.is_write:
                unanswered[entry.step] = entry.workspace
        for step, workspace in unanswered.items():
            caller = in_workspace(call.caller, workspace)
            inner = await records.get(record_id(caller, key_of_step(job.id, step)))
            if inner and inner.job and inner.state == "unknown":
                await self._delete_inner_jobs(call, inner.job, records)
                await self.journal(call.caller.id, inner.job).delete()

    @cached_property
    def _upstreams(self) -> frozenset[str]:
        addresses = {
            (tool.http.api, tool.http.base_url)
            for tool in self._tools.values()
            if tool.http.base_url
        }
        return frozenset(digest(*address) for address in addresses)


def _nothing_to_cancel() -> Problem:
    detail = "This caller has no job with this idempotencyKey, so nothing was cancelled."
    return Problem("not_found", detail, retryable=True, writes=[])


def _moved() -> Problem:
    return Problem(
        "job_diverged",
        "The address of an API has changed since the job began, so the ids that it has read may "
        "mean other records now. Nothing new was sent. Repeat the call with cancelJob, read the "
        "current state, and do what is left with a new idempotencyKey.",
        retryable=True,
    )
