"""Creates tasks, and moves one on whenever its client asks about it.

A task is a stored call. A *run* makes that call again through the pipeline, which resumes a job by
its key and background work by its handle. Any worker can do so, and a lease lets one at a time.
"""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from secrets import token_hex, token_urlsafe

from msgspec import Raw
from msgspec.structs import replace

from transom.calls import Pipeline, ToolResponse
from transom.catalog import Catalog, UnknownTool
from transom.config import Limits
from transom.config.placeholders import WORKSPACE
from transom.model import Caller, InputRequired, JsonObject, RequestContext
from transom.model.caller import keeper_of
from transom.model.digests import digest
from transom.model.tasks import ResumedTask
from transom.model.tool import CANCEL_JOB
from transom.model.values import decode_json, encode_json
from transom.problems import Problem, insufficient_scope
from transom.store import Keyring, Store, StoreUnavailable
from transom.store.records import Records
from transom.tasks import transitions
from transom.tasks.records import Task, TaskCall
from transom.workspaces import check_workspaces
from transom.writes.background import BackgroundTasks, succeeds

_RENEW_SECONDS = 1.5
_LEASE_SECONDS = 3 * _RENEW_SECONDS
# How long a request waits for the run that it starts. A longer run goes on after the answer.
_WAIT_SECONDS = 1
_READ_FIRST = "If its call wrote, read the current state before you write again."


class Tasks:
    """The tasks of all callers. A method raises a `Problem` if its task cannot be used."""

    def __init__(
        self, catalog: Catalog, pipeline: Pipeline, store: Store, keyring: Keyring, limits: Limits
    ) -> None:
        self._catalog = catalog
        self._pipeline = pipeline
        self._now = store.now
        self._tasks = Records(store, "tasks", Task, keyring)
        self._calls = Records(store, "task-calls", TaskCall, keyring)
        self._seconds = limits.idempotency_hours * 3600
        self._runs = BackgroundTasks()
        self.finish = self._runs.finish

    async def create(
        self,
        caller: Caller,
        context: RequestContext,
        name: str,
        arguments: JsonObject,
        answers: dict[str, JsonObject],
        response: ToolResponse,
    ) -> Task | None:
        """Stores a task for a call whose `response` is unfinished.

        Returns `None` if the response should be sent as it is. It says how to go on without a task.
        """
        unfinished = response.unfinished
        if not (unfinished and (unfinished.handle or response.outcome == "job_paused")):
            return None
        tool, arguments = self._catalog.at(context.toolset).find(caller, name, arguments)
        is_resumable = unfinished.handle or (tool.retries.resumable and unfinished.key)
        # A later page of a write's answer comes from its record, which no run would change.
        if not is_resumable or arguments.get("pageCursor"):
            return None
        if unfinished.key:
            arguments = arguments | {"idempotencyKey": unfinished.key}
        if tool.guards.workspace in ("required", "optional") and context.workspaces:
            # A caller with one workspace names none, and may have more by the next run.
            arguments = arguments | {WORKSPACE: min(context.workspaces)}
        now = self._now()
        task = Task(
            id=token_urlsafe(18),
            tool=tool.name,
            is_read=tool.effect == "read",
            starter=unfinished.starter,
            handle=unfinished.handle,
            created=now,
            updated=now,
            seconds=self._seconds,
            answers=answers,
            workspaces=context.workspaces,
        )
        task, key = transitions.waiting(task, unfinished, now), _key(caller, context, task.id)
        call = self._calls.encode(key, TaskCall(Raw(encode_json(arguments))))
        storing = self._tasks.insert(
            self._tasks.encode(key, task), self._seconds, self._calls.as_put(call, self._seconds)
        )
        return task if await succeeds(storing) else None

    async def get(self, caller: Caller, context: RequestContext, task_id: str) -> Task:
        """Returns the task, after a run if one is due and takes less than a second."""
        with _store_as_problem():
            task = await self._open(caller, context, task_id)
            if task.answer:
                return replace(task, answer=task.answer.without(self._redact_of(task)))
            return await self._start_run(caller, context, task, self._if_due)

    async def answer(
        self,
        caller: Caller,
        context: RequestContext,
        task_id: str,
        responses: Mapping[str, JsonObject],
    ) -> None:
        with _store_as_problem():
            await self._open(caller, context, task_id)
            await self._tasks.update(
                _key(caller, context, task_id),
                lambda task: transitions.answered(task, responses, self._now()),
            )

    async def cancel(self, caller: Caller, context: RequestContext, task_id: str) -> None:
        """Ends a job, or stops waiting for the API. Work that has just ended keeps its answer."""
        with _store_as_problem():
            task = await self._open(caller, context, task_id)
            await self._start_run(caller, context, task, self._cancelling)

    async def _open(self, caller: Caller, context: RequestContext, task_id: str) -> Task:
        """Returns the task, if the caller may still call its tool."""
        task = await self._tasks.get(_key(caller, context, task_id))
        # `idempotency_hours` may have been lowered, and no task may outlast its write's record.
        if task is None or task.created + self._seconds < self._now():
            await self._pipeline.count_request(caller, context.address)
            raise _not_found()
        try:
            tool, _ = self._catalog.at(context.toolset).find(caller, task.tool, {})
        except UnknownTool:
            detail = f"The tool of this task, {task.tool}, is no longer served. {_READ_FIRST}"
            raise Problem("not_found", detail) from None
        if not tool.allows(caller):
            raise insufficient_scope(tool.name, tool.needed_scope)
        await check_workspaces(caller, task.workspaces)
        if (tool.effect == "read") != task.is_read and not task.has_ended:
            detail = f"The effect of {task.tool} has been changed, so this task cannot go on."
            raise Problem("not_found", f"{detail} {_READ_FIRST}")
        return task

    def _redact_of(self, task: Task) -> tuple[str, ...]:
        tools = filter(None, map(self._catalog.reachable.get, (task.tool, task.starter)))
        return tuple(path for tool in tools for path in tool.output.redact)

    def _if_due(self, task: Task) -> Task | None:
        return task if task.status == "working" and task.due <= self._now() else None

    def _cancelling(self, task: Task) -> Task | None:
        """A first cancel does not wait for the lease, since it must stop the run that has it."""
        if task.has_ended or task.is_cancelling:
            return self._if_due(task)
        return replace(task, status="working", questions={}, is_cancelling=True)

    async def _start_run(
        self,
        caller: Caller,
        context: RequestContext,
        task: Task,
        prepare: Callable[[Task], Task | None],
    ) -> Task:
        """Takes the lease and starts a run, unless `prepare` gives `None` for the stored task."""
        if prepare(task) is None:
            return task
        key, run = _key(caller, context, task.id), token_hex(8)

        def leased(stored: Task) -> Task:
            ready = prepare(stored)
            return replace(ready, run=run, due=self._now() + _LEASE_SECONDS) if ready else stored

        task = await self._change(key, leased)
        if task.run != run:
            return task
        running = self._runs.start(self._run(caller, context, task))
        await asyncio.wait([running], timeout=_WAIT_SECONDS)
        return running.result() if running.done() else task

    async def _run(self, caller: Caller, context: RequestContext, task: Task) -> Task:
        """Makes the task's call, renews the lease meanwhile, and stores the outcome."""
        key = _key(caller, context, task.id)

        async def while_leased(change: Callable[[Task], Task]) -> Task:
            return await self._change(
                key, lambda stored: change(stored) if stored.run == task.run else stored
            )

        def renewed(stored: Task) -> Task:
            return replace(stored, due=self._now() + _LEASE_SECONDS)

        def ended(outcome: ToolResponse | InputRequired, now: float, stored: Task) -> Task:
            stored = replace(stored, workspaces=stored.workspaces | own.workspaces)
            return transitions.after_run(stored, outcome, self._redact_of(task), now)

        own = context.for_task(
            ResumedTask(handle=task.handle, has_written=bool(task.writes), answers=task.answers)
        )
        call = asyncio.create_task(self._call(caller, own, task))
        while not (await asyncio.wait([call], timeout=_RENEW_SECONDS))[0]:
            with suppress(StoreUnavailable, Problem):
                await while_leased(renewed)
        # If the outcome is not stored, the lease lapses, and the next run finds it again.
        with suppress(StoreUnavailable, Problem):
            outcome, now = call.result(), self._now()
            return await while_leased(partial(ended, outcome, now))
        return task

    async def _call(
        self, caller: Caller, context: RequestContext, task: Task
    ) -> ToolResponse | InputRequired:
        if (call := await self._calls.get(_key(caller, context, task.id))) is None:
            raise _not_found()
        arguments = decode_json(bytes(call.arguments))
        if task.is_cancelling and not task.handle:
            arguments = arguments | {CANCEL_JOB: True}
        try:
            return await self._pipeline.call(caller, task.tool, arguments, context)
        except InputRequired as questions:
            return questions

    async def _change(self, key: str, change: Callable[[Task], Task]) -> Task:
        """Applies `change` to the stored task, and returns the task as it then is."""
        changed: list[Task] = []

        def noted(task: Task) -> Task:
            changed.append(change(task))
            return changed[-1]

        if await self._tasks.update(key, noted) is None:
            raise _not_found()
        return changed[-1]


def _key(caller: Caller, context: RequestContext, task_id: str) -> str:
    """Where a task is stored. As with a write's record, the public is told apart by address."""
    return digest(keeper_of(caller, context.address), context.toolset, task_id)


def _not_found() -> Problem:
    detail = "This caller has no such task at this address: it is another's, or it has expired."
    return Problem("not_found", f"{detail} {_READ_FIRST}")


@contextmanager
def _store_as_problem() -> Iterator[None]:
    try:
        yield
    except StoreUnavailable:
        detail = "The server cannot read this task just now. Ask again in 5 seconds."
        raise Problem("store_unavailable", detail, retryAfter=5) from None
