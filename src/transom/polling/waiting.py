"""Waiting for an API's background work, and `wait_for_result`, which resumes on any worker.

Polls are made only by a call that is waiting, so nothing here outlives a request.
"""

import asyncio
from base64 import urlsafe_b64encode
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from time import monotonic, time
from typing import Final

from msgspec import field
from msgspec.structs import replace

from transom.answers.envelope import PendingMeta
from transom.answers.failures import bounded
from transom.config import Limits, Poll
from transom.model import Call, Definitions, JsonObject, Listing, PendingWork, Result, Tool
from transom.model.caller import owner_of
from transom.model.digests import canonical, digest
from transom.model.raw_json import NULL
from transom.model.result import WORK_PAGE
from transom.model.values import encode_json
from transom.polling.status import accepted, asks_for_result
from transom.problems import Problem, insufficient_scope, invalid_arguments
from transom.store import Keyring, Store, StoreUnavailable
from transom.store.records import Record, Records
from transom.writes import IdempotentWrites

WAIT_FOR_RESULT = "wait_for_result"

_HANDLES: Final = "handles"
_DEFAULT_POLL = Poll()
_FIRST_DELAY = 0.05
_LONGEST_DELAY = 2
# How long a poll that is under way may run past the end of the wait.
_GRACE_SECONDS = 1
_LONGEST_QUOTE = 600
_ENDS = ("operation_failed", "partial_failure")
_GONE = "The API now answers 404 where its status was, as it may once a thing is deleted."
_PASSING = ("upstream_unreachable", "upstream_timeout", "rate_limited", "overloaded")
_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {"handle": {"type": "string", "description": "From meta.pending."}},
    "required": ["handle"],
}

SendPoll = Callable[[Call, int, Tool, JsonObject], Awaitable[Result]]
"""Makes an inner call of a poll tool. Takes the parent, the step, the tool and its arguments."""


def wait_definitions(tools: Sequence[Tool]) -> Definitions:
    """Defines `wait_for_result`, if any tool can be polled.

    To save a model's context, it is listed only if some tool is expected to answer later.
    """
    starters = [tool for tool in tools if tool.polling.poller]
    if expected := [tool for tool in starters if tool.polling.answers_later]:
        return Definitions(tools=[_wait_tool(expected)])
    return Definitions(internal=[_wait_tool(starters)] if starters else [])


def _wait_tool(starters: Sequence[Tool]) -> Tool:
    async def run(call: Call) -> Result:
        return Result(pending=PendingWork("", {}, handle=call.arguments["handle"]))

    return Tool(
        name=WAIT_FOR_RESULT,
        description=(
            "Wait for work that an earlier call left running, and get its result. "
            "Call it again for as long as the answer has meta.pending."
        ),
        kind="builtin",
        effect="read",
        serves=tuple(starters),
        schema=lambda: _SCHEMA,
        run=run,
        listing=Listing(title="Wait for a result", on_demand=True),
    )


class _HandleRecord(Record, frozen=True):
    """What is stored under a handle, so that any worker can resume the wait."""

    work: PendingWork
    upstream: str
    write: str
    """The id of the idempotency record of the write that started the work. Empty for a read."""
    link_arguments: JsonObject = field(default_factory=dict)
    """The last call's arguments for a link, such as `returnLink`. A later wait reuses them."""
    workspace: str = ""
    """The workspace of the work, in which alone the handle can be used."""


class Waiter:
    """Polls pending work for a call, and stores a handle with which a later call can resume."""

    def __init__(
        self,
        tools: Mapping[str, Tool],
        store: Store,
        keyring: Keyring,
        limits: Limits,
        writes: IdempotentWrites,
        send_poll: SendPoll,
    ) -> None:
        self._tools = tools
        self._keyring = keyring
        self._handles = Records(store, _HANDLES, _HandleRecord, keyring)
        self._handle_seconds = limits.idempotency_hours * 3600
        self._writes = writes
        self._send_poll = send_poll

    async def resume_read(self, call: Call) -> Result | None:
        """Resumes the work that a read started earlier, or returns `None` if there is none.

        This applies to a task, to a later page of the result, and to a job's step that was left
        pending. Running the read again would start the work again.
        """
        if call.task or call.tool.is_page_of_work(call.page_token):
            handle = call.task.handle if call.task else str(call.page_token).removeprefix(WORK_PAGE)
            return await self.wait(call, Result(NULL, pending=PendingWork("", {}, handle=handle)))
        job = call.parent and call.parent.job
        if not (job and job.resumes and call.tool.polling.poller):
            return None
        record = await self._find(call, self._handle_for(call, call.tool.name, _step_key(call)))
        if record is None:
            return None
        return await self.wait(call, Result(NULL, pending=record.work), resumes=True)

    async def wait(
        self, call: Call, started: Result, write: str = "", resumes: bool = False
    ) -> Result:
        """Polls the work that `started` reports. Returns its final answer, or raises a `Problem`.

        If time runs out, a client gets the latest answer with `pending` set, and an inner call
        raises `operation_pending`. `write` is the id of the idempotency record to update with the
        outcome.
        """
        work, starter = started.pending, call.tool
        assert work is not None
        if starter.polling.poll and not starter.polling.poller:  # This call is itself a poll.
            return started
        link = call.files.link_arguments if call.files else {}
        if not work.tool:  # Only the work's handle is known.
            starter, record = await self._open(call, work.handle)
            work, write, resumes = record.work, record.write, True
            link = link or record.link_arguments
        if not work.handle:
            identity = write or _step_key(call) or work.arguments
            work = replace(work, handle=self._handle_for(call, work.tool, identity))
        if not (starter.polling.answers_later or starter.effect == "read" or call.parent):
            work = replace(work, advice="repeat this call with its idempotencyKey, to wait on.")
        # A job may be killed while it waits, so the handle is stored first.
        if _step_key(call) and not (write or resumes):
            await self._keep(call, _HandleRecord(work, starter.http.base_url, write, link))
        wait = _Wait(call, starter, replace(started, pending=work), link, self._send_poll)
        with self._writes.awaited(write):
            failure = await wait.run(resumes)
        result = wait.latest
        if failure and failure.code in _ENDS:
            await self._writes.amend(write, failure)
            raise failure
        if result.pending is None:
            if result.page and result.page.next:
                result = await self._with_next_page(call, starter, wait.work, result)
            # A link expires, so a replay asks the API for the file again.
            kept = replace(started, pending=work) if result.is_link else result
            await self._writes.amend(write, kept)
            return result
        if not wait.is_abandoned:
            await self._keep(
                call, _HandleRecord(result.pending, starter.http.base_url, write, link)
            )
            await self._writes.amend(write, result)
        if failure:
            raise _poll_failed(failure, work.handle)
        if call.parent is not None:
            meta = PendingMeta.of(result.pending)
            detail = f"{starter.name} was started. {meta.note}"
            raise Problem(
                "operation_pending", detail, handle=meta.handle, retryAfter=meta.retry_after
            )
        return result

    async def _with_next_page(
        self, call: Call, starter: Tool, work: PendingWork, result: Result
    ) -> Result:
        """Replaces the result's next-page cursor with a stored handle.

        A caller cannot call the poller, so the poller's own cursor would be of no use.
        """
        assert result.page is not None
        arguments = work.arguments | {"pageCursor": result.page.next}
        handle = self._handle_for(call, work.tool, arguments)
        rest = PendingWork(work.tool, arguments, handle=handle)
        await self._keep(call, _HandleRecord(rest, starter.http.base_url, ""))
        return replace(result, page=replace(result.page, next=WORK_PAGE + handle))

    def _handle_for(self, call: Call, tool: str, identity: str | JsonObject) -> str:
        """Derives a handle from the caller and the work, so that a replay gives the same handle."""
        named = canonical((owner_of(call.caller), tool, identity))
        return f"op_{urlsafe_b64encode(self._keyring.name(_HANDLES, named)[:15]).decode()}"

    async def _keep(self, call: Call, record: _HandleRecord) -> None:
        record = replace(record, workspace=call.caller.workspace)
        try:
            await self._handles.put(
                digest(call.caller.id, record.work.handle), record, self._handle_seconds
            )
        except StoreUnavailable:
            raise _store_unavailable() from None

    async def _find(self, call: Call, handle: str) -> _HandleRecord | None:
        try:
            return await self._handles.get(digest(call.caller.id, handle))
        except StoreUnavailable:
            raise _store_unavailable() from None

    async def _open(self, call: Call, handle: str) -> tuple[Tool, _HandleRecord]:
        record = await self._find(call, handle.strip())
        starter = self._tools.get(record.work.tool) if record else None
        if not (
            record
            and starter
            and starter.polling.poller
            and starter.http.base_url == record.upstream
        ):
            detail = (
                "this handle was not given to this caller, or has expired. Copy it exactly from "
                "meta.pending, or else read the current state."
            )
            raise invalid_arguments(("/handle", detail))
        if record.workspace not in ("", call.caller.workspace):
            detail = "this handle is of another workspace. Give that of the call which returned it."
            raise invalid_arguments(("/workspace", detail))
        if not starter.allows(call.caller):
            raise insufficient_scope(starter.name, starter.needed_scope)
        return starter, record


class _Wait:
    """One call's polls, with back-off, until the work ends or the call's time does."""

    def __init__(
        self, call: Call, starter: Tool, started: Result, link: JsonObject, send_poll: SendPoll
    ) -> None:
        assert starter.polling.poller and started.pending
        self.latest = started
        self.work = started.pending
        self._call = call
        self._poller_for = starter.polling.poller
        self._deletes = starter.http.method == "DELETE" or starter.effect == "delete"
        self._link_arguments = link if call.files else {}
        self._send_poll = send_poll
        # The client of a task does the waiting, so each of its questions makes one poll.
        seconds = 0 if call.task else (starter.polling.poll or _DEFAULT_POLL).seconds
        self._deadline = monotonic() + seconds
        self._hung_up = asyncio.Event()
        # An inner call ignores a hang-up, since its parent may be a write, which must finish.
        if call.parent is None:
            call.request_context.on_hang_up(self._hung_up.set)

    @property
    def is_abandoned(self) -> bool:
        return self._hung_up.is_set()

    async def run(self, resumes: bool) -> Problem | None:
        """Polls until the wait ends, and returns the problem that ended it early, if any.

        The last answer is left in `latest`. If it `resumes` an earlier wait, its first poll has no
        back-off and is not cut short.
        """
        delay = 0 if resumes else _FIRST_DELAY
        for step in count(1):
            if not await self._sleep(delay):
                break
            delay = min(2 * delay or _FIRST_DELAY, _LONGEST_DELAY)
            # The final poll may bring a large result, so a resumed wait does not cut its first poll
            # short.
            is_patient = resumes and step == 1
            limit = None if is_patient else self._deadline + _GRACE_SECONDS - monotonic()
            try:
                async with asyncio.timeout(limit):
                    await self._poll(step)
            except TimeoutError:
                self._note("The API was slow to answer the last poll.")
            except Problem as problem:
                if problem.code == "not_found" and self._deletes:
                    self.latest = accepted(self.latest, _GONE)
                elif _is_transient(problem):
                    self._note(_failure_note(problem), problem)
                else:
                    return problem
            if self.latest.pending is None or monotonic() >= self._deadline:
                break
            message = f"Waiting for {self.work.tool}. {self.work.state}"
            await self._call.request_context.pulse(message.strip())
        return None

    async def _sleep(self, delay: float) -> bool:
        """Sleeps until the next poll is due, and returns True if that poll should be sent.

        No poll is sent after a hang-up, or if the API's `Retry-After` runs past the deadline.
        """
        left, asked = max(0, self._deadline - monotonic()), self.work.due - time()
        with suppress(TimeoutError):
            async with asyncio.timeout(min(max(delay, asked), left)):
                await self._hung_up.wait()
        return asked <= left and not self.is_abandoned

    async def _poll(self, step: int) -> None:
        arguments = self.work.arguments | self._link_arguments
        poller = self._poller_for(self.work.arguments)
        result = await self._send_poll(self._call, step, poller, arguments)
        self.latest = replace(result, etag=None)
        if work := result.pending:
            had_ended = asks_for_result(self.work.arguments)
            self._update(
                replace(self.work, arguments=work.arguments, due=work.due, state=work.state)
            )
            if asks_for_result(work.arguments) and not had_ended:
                await self._poll(step)

    def _note(self, state: str, problem: Problem | None = None) -> None:
        seconds = problem.extra.get("retryAfter", 0) if problem else 0
        self._update(replace(self.work, state=state, due=seconds and time() + seconds))

    def _update(self, work: PendingWork) -> None:
        self.work, self.latest = work, replace(self.latest, pending=work)


def _step_key(call: Call) -> str:
    """Returns the key of an inner call, the same in every run of its job, or "" outside a job."""
    return call.parent.job.step_key(call.step) if call.parent and call.parent.job else ""


def _failure_note(problem: Problem) -> str:
    """Describes a failed poll, quoting the API, since some APIs report failed work with a 5xx."""
    note = f"The last poll failed with {problem.code}."
    if said := problem.extra.get("upstream"):
        note += f" The API said: {encode_json(bounded(said, _LONGEST_QUOTE)).decode()}"
    return note


def _is_transient(problem: Problem) -> bool:
    is_outage = problem.status >= 500 or problem.status == 408
    return problem.code in _PASSING or (problem.code == "upstream_error" and is_outage)


def _poll_failed(cause: Problem, handle: str) -> Problem:
    reason = cause.detail
    if cause.code != "poll_failed":
        reason = f"The poll gave {cause.code}: {reason}"
    return Problem(
        "poll_failed",
        "The work was started, but its outcome could not be read. Do not start it again: "
        f"{WAIT_FOR_RESULT} with this handle asks once more. {reason}",
        **cause.extra,
    ).extended(handle=handle)


def _store_unavailable() -> Problem:
    return Problem(
        "store_unavailable",
        "The work was started, but the server cannot keep or find its handle just now. Repeat this "
        "very call in 5 seconds, a write with the same idempotencyKey, to go on waiting.",
        retryAfter=5,
    )
