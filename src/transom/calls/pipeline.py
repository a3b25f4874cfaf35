"""The pipeline that every call goes through, whether a client or a tool makes it."""

import sys
from collections.abc import Awaitable, Callable
from functools import cache, partial
from time import perf_counter
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from transom.answers.big_integers import QuotedIntegers, may_have_big_integer
from transom.answers.blocks import size_of_blocks
from transom.answers.budget import Budget, FittedResponse
from transom.answers.client_limits import result_bytes
from transom.answers.cursors import Cursor, Cursors
from transom.answers.envelope import Meta, ToolResponse, bare, failure, meta_of
from transom.answers.long_problems import fit_problem
from transom.answers.redaction import redact_problem
from transom.answers.snapshots import Snapshots
from transom.auth import Authentication
from transom.buffers import Reservation
from transom.calls.admission import Admission
from transom.calls.approvals import NOT_APPROVED, Approvals
from transom.calls.arguments import ArgumentChecker, note_of_blanks
from transom.calls.holding import WriteHolder
from transom.calls.masking import Masking
from transom.calls.own_arguments import MAX_KEY, ReservedArguments, names_plan, split_arguments
from transom.calls.permissions import Permissions
from transom.calls.rate_limit import RateLimiter
from transom.calls.revocation import RevocationCheck
from transom.calls.unfinished import interruption, pending_work
from transom.catalog import Catalog, UnknownTool
from transom.config import Settings
from transom.migrations import MigratingJobs, migrate_cursor
from transom.model import (
    Call,
    Caller,
    CallLog,
    EncodedResult,
    FileAccess,
    InnerAnswer,
    InnerResult,
    InputRequired,
    JsonObject,
    Observer,
    PageInfo,
    Prompt,
    RateLimit,
    RequestContext,
    Resource,
    Result,
    Tool,
)
from transom.model.changes import WriteHeld
from transom.model.values import encode_json, has_long_number
from transom.naming import printable
from transom.paging.cursor_walks import CursorWalks
from transom.polling.waiting import Waiter
from transom.problems import Problem, insufficient_scope
from transom.slicing import SlicedRunner
from transom.store import Blobs, Keyring, Store
from transom.upstream import SecretMask
from transom.upstream.retries import deadline_of, with_retries
from transom.upstream.trace import current_trace
from transom.usage.record_ids import RecordIdFinder
from transom.workspaces import (
    bind_workspace,
    check_workspaces,
    choose_workspace,
    without_workspace,
)
from transom.writes import IdempotentWrites
from transom.writes.plans import Plans, PlanStore

T = TypeVar("T")
R = TypeVar("R", bound=InnerResult)

_encode = msgspec.json.Encoder().encode
_decode_inner = msgspec.json.Decoder(InnerResult).decode
_decode_but_data = msgspec.json.Decoder(EncodedResult).decode
_START = Cursor()
_UNCOUNTED = RateLimit(remaining=0)


class Pipeline:
    """Runs calls: the guards, the tool, and the shaping of its answer. `_execute` has the steps."""

    def __init__(
        self,
        catalog: Catalog,
        settings: Settings,
        store: Store,
        keyring: Keyring,
        observe: Observer,
        mask: SecretMask,
        authentication: Authentication,
        blobs: Blobs,
        plans: PlanStore,
        files_of: Callable[..., FileAccess] | None,
    ) -> None:
        self._catalog = catalog
        self._settings = settings
        self._observe = observe
        self.masking = Masking(mask)
        self._checkers: dict[Tool, ArgumentChecker] = {}
        self._record_finder = cache(partial(RecordIdFinder, mask=mask))
        self._slices = SlicedRunner()
        self._integers = QuotedIntegers() if settings.tools.big_integers == "string" else None
        self.admission = Admission(settings.limits.in_flight, settings.limits.buffered_bytes)
        self._permissions = Permissions(settings.tools)
        self._cursors, snapshots = Cursors(keyring), Snapshots(blobs)
        self._budget_of = cache(
            lambda size: Budget(size, settings.limits.binary_bytes, self._cursors, snapshots)
        )
        self._limiter = RateLimiter(store, settings.limits.rate)
        self._revocation = RevocationCheck(authentication.is_active)
        self._attributes = authentication.attributes
        jobs = MigratingJobs(
            store, keyring, blobs, catalog.reachable, self._authorize_step, self.masking.internal
        )
        self.writes = IdempotentWrites(store, keyring, settings.limits, jobs)
        self._holder = WriteHolder(catalog, self.masking, self._limiter, self.admission)
        self._approvals = Approvals(settings.tools.ask, catalog, self._holder, plans)
        self._plans = Plans(
            plans, jobs, settings.limits, self._authorize_step, self._approvals.in_script
        )
        self._waiter = Waiter(
            catalog.reachable, store, keyring, settings.limits, self.writes, self._poll
        )
        self._walks = CursorWalks(store, keyring)
        self._files_of = files_of

    async def call(
        self, caller: Caller, name: str, arguments: JsonObject, request_context: RequestContext
    ) -> ToolResponse:
        """Runs a client's call, and returns the response for its success or failure.

        Raises `UnknownTool` or `InputRequired`.
        """
        log, record = CallLog(request_context, caller), self._observe(request_context)
        try:
            response = await self._respond(log, name, arguments)
            if not (request_context.task and response.unfinished):  # That run is not sent.
                log.bytes_sent = len(response.body)
                log.bytes_sent += size_of_blocks(response.blocks) if response.blocks else 0
            return response
        finally:
            record(log)

    async def _respond(self, log: CallLog, name: str, arguments: JsonObject) -> ToolResponse:
        caller, request_context = log.caller, log.request_context
        try:
            fitted = await self._execute_and_note(log, name, arguments, None, 0)
        except Problem as problem:
            response = replace(failure(problem), unfinished=interruption(problem))
            if self._integers and (quoted := await self._integers.quote(response.body, caller.id)):
                response = replace(response, body=quoted)
            return fit_problem(response, result_bytes(self._settings.limits, request_context))
        result, envelope, body, _ = fitted
        if self._settings.tools.envelope:
            response = ToolResponse(
                body, "ok", result.blocks, None, envelope.meta.idempotent_replay
            )
        else:
            response = bare(envelope, result.blocks, request_context.hides_text_blocks)
        return replace(response, unfinished=pending_work(fitted)) if result.pending else response

    async def call_for_data(
        self, caller: Caller, name: str, arguments: JsonObject, request_context: RequestContext
    ) -> InnerResult:
        """Runs a call for code such as the probe. Returns decoded data, or raises `Problem`."""
        fitted = await self._execute_and_log(caller, name, arguments, request_context)
        return _as_values(fitted, _decode_inner)

    async def serve(
        self,
        target: Resource | Prompt,
        caller: Caller,
        request_context: RequestContext,
        produce: Callable[[], Awaitable[T]],
    ) -> T:
        """Runs `produce` for a resource or prompt, after admission, scope and rate limit checks."""
        reservation = self.admission.enter(caller, request_context.address, slot=True)
        try:
            if not caller.has_scope(target.scope):
                raise insufficient_scope(target.name, target.scope)
            await self._limiter.admit(caller, request_context.address)
            return self.masking.credentials.result(await produce(), caller)
        except Problem as problem:
            raise self.masking.credentials.problem(problem, caller) from None
        finally:
            self.admission.leave(reservation, slot=True)

    async def count_request(self, caller: Caller, address: str) -> None:
        """Counts a request that calls no tool against the rate limit, or raises `rate_limited`."""
        await self._limiter.admit(caller, address)

    async def note_cancelled(self, caller: Caller, address: str, message_id: str | int) -> None:
        """Records that a client cancelled a request, so that a retry of its write is recognized."""
        await self.count_request(caller, address)
        await self.writes.note_cancelled(caller, message_id)

    async def _call_inner(
        self, parent: Call, step: int, name: str, arguments: JsonObject
    ) -> InnerAnswer:
        """Runs a call that a tool makes, with retries. Every failure is raised as a `Problem`."""

        def changed_nothing(problem: Problem) -> bool:
            if problem.retryable:
                return True
            tool, _ = self._authorize_step(parent, name, arguments)
            return tool.effect == "read"

        caller, request_context = parent.caller, parent.request_context
        send = partial(
            self._execute_and_log, caller, name, arguments, request_context, parent, step
        )
        try:
            fitted = await with_retries(send, changed_nothing, parent.deadline)
        except UnknownTool as unknown:
            raise Problem("not_found", str(unknown)) from None
        result = _as_values(fitted, _decode_but_data)
        return InnerAnswer(result, parent.reservation.for_answer(len(fitted.body)))

    async def _poll(self, parent: Call, step: int, poller: Tool, arguments: JsonObject) -> Result:
        result, envelope, *_ = await self._execute_and_log(
            parent.caller, poller, arguments, parent.request_context, parent, step
        )
        page = result.page
        if page and envelope.pagination:  # The next poll takes a cursor, and not the API's token.
            page = replace(page, next=envelope.pagination.next_cursor)
        return replace(result, data=msgspec.Raw(_encode(envelope.data)), page=page)

    async def _execute(
        self,
        log: CallLog,
        target: str | Tool,
        arguments: JsonObject,
        parent: Call | None,
        step: int,
    ) -> FittedResponse:
        """Runs every step of a call, in order. Each step returns a value or raises a `Problem`."""
        caller, context = log.caller, log.request_context
        tool, arguments = await self._find(target, arguments, log, parent)
        log.tool = tool.name
        # An inner call runs in its parent's slot.
        reservation = self.admission.enter(caller, context.address, slot=parent is None)
        try:
            # The guards.
            self._permissions.check(tool, caller, context, parent)
            is_held = bool(parent and parent.dry_run and tool.effect != "read")
            if is_held:
                rate = _UNCOUNTED  # Only the read of its record counts.
            elif context.task and parent is None:
                rate = await self._limiter.count(caller, context.address)
            else:
                rate = await self._limiter.admit(caller, context.address, tool)
            own, unchecked = split_arguments(tool, arguments, parent, links=bool(self._files_of))
            workspace = (
                await choose_workspace(tool, caller, arguments, parent)
                if tool.guards.workspace
                else ""
            )
            given = await self._checker(tool).check(unchecked, caller, self._slices, parent)
            call = self._make_call(tool, given, own, log, reservation, parent, step)
            call = await bind_workspace(call, workspace) if tool.guards.workspace else call
            call = self._with_files(call, own)
            cursor = self._open_cursor(call, own)
            if is_held:
                raise WriteHeld(await self._holder.hold(call))
            call = await self._plans.open(call) if names_plan(tool, given) else call

            # The size limit and the default fields spare a model's context. Code needs neither.
            limits = self._settings.limits
            budget = self._budget_of(sys.maxsize if parent else result_bytes(limits, context))
            fields = own.select_fields or (() if parent else tool.output.select)
            if cursor.snapshot and (rest := await budget.resume(call, cursor, fields, rate)):
                return rest

            # The tool, once the person has agreed if it asks.
            log.ran = True
            if tool.effect == "read" or tool.is_page_of_work(cursor.token):
                result, meta = await self._read(call, cursor, rate)
            else:
                log.wrote = not (cursor.token or call.task)
                result, meta, cursor = await self._write(call, cursor, rate, own, log)

            # The answer. `fit` redacts it, selects its fields and cuts it to size.
            if given is not unchecked and (note := note_of_blanks(unchecked, given)):
                meta.add_note(note)
            if self._integers and not parent and may_have_big_integer(result.data):
                result = await self._integers.quote_result(result, caller.id)
            return await budget.fit(call, result, cursor, fields, meta)
        except Problem as problem:
            raise _for_caller(problem, tool, arguments) from None
        finally:
            self.admission.leave(reservation, slot=parent is None)

    async def _execute_and_log(
        self,
        caller: Caller,
        target: str | Tool,
        arguments: JsonObject,
        request_context: RequestContext,
        parent: Call | None = None,
        step: int = 0,
    ) -> FittedResponse:
        """Runs a call whose answer goes to code, and records its log line, metric and span."""
        record = self._observe(request_context)
        log = CallLog(request_context, caller, parent.tool.name if parent else "")
        try:
            return await self._execute_and_note(log, target, arguments, parent, step)
        finally:
            record(log)

    async def _execute_and_note(
        self,
        log: CallLog,
        target: str | Tool,
        arguments: JsonObject,
        parent: Call | None,
        step: int,
    ) -> FittedResponse:
        """Runs `_execute`, and notes in `log` how it ended. A bug becomes `internal`."""
        began, caller, request_context = perf_counter(), log.caller, log.request_context
        try:
            if caller.realm is None:  # No sign-in has made this caller, as on stdio.
                log.caller = self._attributes.bind_unchecked(caller)
            fitted = await self._execute(log, target, arguments, parent, step)
        except UnknownTool:
            log.outcome = "unknown_tool"
            raise
        except InputRequired:
            log.outcome, log.wrote = "input_required", False
            raise
        except WriteHeld:
            log.outcome = "held"
            raise
        except Problem as problem:
            log.outcome, log.cause = problem.code, _cause_of(problem)
            if log.cause.startswith("/") and (tool := self._catalog.reachable.get(log.tool)):
                log.cause = self._checker(tool).without_map_keys(log.cause)
            log.replay = "idempotentReplay" in problem.extra
            log.wrote &= problem.code not in NOT_APPROVED
            raise
        except Exception:
            log.outcome = "internal"
            raise self.masking.internal(caller, request_context) from None
        else:
            log.outcome, log.usage = "ok", fitted.result.usage
            log.replay = fitted.envelope.meta.idempotent_replay
            return fitted
        finally:
            log.seconds = perf_counter() - began

    async def _find(
        self, target: str | Tool, arguments: JsonObject, log: CallLog, parent: Call | None
    ) -> tuple[Tool, JsonObject]:
        if isinstance(target, Tool):  # A poller is in no catalog, so it has no name to look up.
            return target, arguments
        catalog = self._catalog.for_call(log.request_context, parent)
        if not catalog.knows(target, arguments):
            log.unknown_name = catalog.name_called(target, arguments)
            # An unknown name is rate limited too, since finding similar names is costly.
            await self._limiter.admit(log.caller, log.request_context.address)
        return catalog.find(log.caller, target, arguments)

    def _make_call(
        self,
        tool: Tool,
        arguments: JsonObject,
        own: ReservedArguments,
        log: CallLog,
        reservation: Reservation,
        parent: Call | None,
        step: int,
    ) -> Call:
        return Call(
            tool,
            log.caller,
            arguments,
            log.request_context,
            self._call_inner,
            reservation,
            page_choice=own.page_choice,
            if_match=own.if_match,
            parent=parent,
            step=step,
            deadline=deadline_of(tool, parent, self._settings.limits.script_seconds),
            recheck=self._recheck if parent else None,
            dry_run=parent.dry_run if parent else None,
        )

    def _with_files(self, call: Call, own: ReservedArguments) -> Call:
        if not self._files_of:
            return call
        tool, secrets = call.tool, self.masking.secret_fields(call.tool)
        files = self._files_of(tool, call.caller, call.request_context, own, secrets)
        return replace(call, files=files)

    def _open_cursor(self, call: Call, own: ReservedArguments) -> Cursor:
        """Returns where the answer starts: at `pageCursor`, the page `items` chose, or the top."""
        if own.page_cursor:
            return migrate_cursor(call, self._cursors.open(call, own.page_cursor))
        token = own.page_choice and own.page_choice.token
        return Cursor(token) if token else _START

    def _authorize_step(
        self, parent: Call, name: str, arguments: JsonObject
    ) -> tuple[Tool, JsonObject]:
        """Finds a step's tool and arguments, as `Catalog.find` does. Raises if it is forbidden."""
        caller, request_context = parent.caller, parent.request_context
        catalog = self._catalog.for_call(request_context, parent)
        try:
            tool, arguments = catalog.find(caller, name, arguments)
        except UnknownTool as unknown:
            raise Problem("not_found", str(unknown)) from None
        self._permissions.check(tool, caller, request_context, parent)
        return tool, arguments

    async def _recheck(self, call: Call) -> None:
        """Checks the caller's access and the job's claim again, since a tool may run for long."""
        await self._revocation.check(call.caller)
        if call.caller.workspace:
            await check_workspaces(call.caller, [call.caller.workspace])
        for outer in call.chain():
            if outer.job:
                await outer.job.confirm()

    def _checker(self, tool: Tool) -> ArgumentChecker:
        if (checker := self._checkers.get(tool)) is None:
            checker = self._checkers[tool] = ArgumentChecker(tool, self._settings.tools)
        return checker

    async def _read(self, call: Call, cursor: Cursor, rate: RateLimit) -> tuple[Result, Meta]:
        """Runs a read, waits for its background work, and checks its place in a list."""
        if call.parent is None:  # An inner read may be part of a write, which must finish.
            call.request_context.cancel_if_abandoned()
        if cursor is not _START:
            call = replace(call, page_token=cursor.token)
        may_resume = call.page_token or call.parent or call.task
        if not (may_resume and (result := await self._waiter.resume_read(call))):
            if cursor is _START and call.tool.guards.may_ask:
                result = await self._approvals.run_approved(call, self._run)
            else:
                result = await self._run(call)
            if result.pending:
                result = await self._waiter.wait(call, result)
        if result.page and (result.page.next or call.page_token or call.parent):
            result = await self._walks.check(call, result, self._run)
        return result, meta_of(result, rate)

    async def _write(
        self, call: Call, cursor: Cursor, rate: RateLimit, own: ReservedArguments, log: CallLog
    ) -> tuple[Result, Meta, Cursor]:
        """Runs a write once for its key, and waits for its background work."""
        task, key = call.task, call.plan.key if call.plan else own.idempotency_key
        if cursor.token:  # The rest of a cut answer comes from the record that the cursor names.
            written = await self.writes.recall(cursor.token)
        elif task and task.handle:
            written = await self.writes.recall_by_key(call, key or "")
        else:
            approve = self._approvals.run_approved if call.tool.guards.may_ask else None
            written = await self.writes.run_once(self._run, call, key, own.cancel_job, approve)
            if self._settings.usage.days and not written.replay:
                log.record = self._record_finder(call.tool).find(call, written.outcome)
        if written.workspaces:  # A script's record is found in any workspace.
            await check_workspaces(call.caller, written.workspaces)
            call.request_context.workspaces |= {*written.workspaces}
        # To the agent, the answer of a task is the first that its call gets.
        is_replay = written.replay and not task
        call.request_context.has_written = True
        result = written.outcome
        if isinstance(result, Result) and result.pending and not cursor.token:
            try:
                ended = await self._waiter.wait(call, result, written.record_id, written.replay)
                result = replace(ended, kept=result.kept)
            except Problem as problem:
                result = problem
        if isinstance(result, Problem):
            marks = {"idempotencyKey": written.key, "idempotentReplay": is_replay}
            raise result.extended(**{name: mark for name, mark in marks.items() if mark})
        if written.replay and call.files:
            result = await call.files.without_dead_links(result)
        meta = meta_of(result, rate)
        meta.idempotency_key = own.idempotency_key or written.key
        meta.idempotent_replay = is_replay
        return result, meta, replace(cursor, token=written.record_id)

    async def _run(self, call: Call) -> Result:
        """Runs the tool, and hides secrets. A write's record stores this result."""
        masking = self.masking
        try:
            result = masking.hide_credentials(call, await self._run_tool(call))
            if (secrets := masking.secrets_in(call, result)) is not None:
                result = await secrets.hide(call, result)
            if call.files:
                result = await call.files.with_link(call, result)
        except Exception as error:
            raise masking.as_problem(call, error) from None
        return replace(result, response=None) if result.response else result

    async def _run_tool(self, call: Call) -> Result:
        """Calls the tool itself, and encodes its data as JSON."""
        if call.tool.guards.workspace:
            call = replace(call, arguments=without_workspace(call.arguments))
        if self._integers and not call.parent and self._checker(call.tool).is_ambiguous:
            call = await self._with_integers(call, self._integers)
        if call.recheck and call.tool.kind != "operation":  # An operation rechecks each request.
            await call.recheck(call)
        if call.tool.kind == "operation":
            result = await call.tool.run(call)
        else:
            result = await self._plans.run_tool(call)
        if type(result.data) is msgspec.Raw:
            return result
        return replace(result, data=msgspec.Raw(_encode(result.data)))

    async def _with_integers(self, call: Call, integers: QuotedIntegers) -> Call:
        """Turns integers that an answer quoted back into numbers.

        This runs after the idempotency key is claimed, so that a retry has the same fingerprint on
        every worker.
        """
        if not has_long_number(encode_json(call.arguments)):
            return call
        was_quoted = partial(integers.has, call.caller.id)
        restore = partial(self._checker(call.tool).with_integers, call.arguments, was_quoted)
        return replace(call, arguments=await self._slices.run(restore, call.caller.id))


def _cause_of(problem: Problem) -> str:
    """Returns a failure's cause for the log: a bad argument's pointer, or the API's status.

    Neither reveals an argument's value.
    """
    match problem.code, problem.extra.get("errors"):
        case "invalid_arguments", [{"pointer": str(pointer)}, *_]:
            return printable(pointer[:200])
    status = trace.upstream_status if (trace := current_trace.get()) else None
    if problem.code == "upstream_error":  # A replay has no request of its own.
        return str(status or problem.status)
    return str(status) if status and status >= 300 else ""


def _for_caller(problem: Problem, tool: Tool, arguments: JsonObject) -> Problem:
    """Returns `problem` with the idempotency key for a retry, and without redacted fields."""
    key = arguments.get("idempotencyKey")
    if tool.effect != "read" and key and isinstance(key, str) and len(key) <= MAX_KEY:
        problem = problem.extended(idempotencyKey=key)
    return redact_problem(problem, tool.output.redact)


def _as_values(fitted: FittedResponse, decode: Callable[[bytes], R]) -> R:
    result, page = fitted.result, fitted.result.page or PageInfo(items=None)
    return replace(
        decode(fitted.body),
        items=page.items,
        incomplete=page.incomplete,
        facts=page.facts,
        outcome=result.outcome,
        is_write=fitted.is_write,
        next_token=page.next,
    )
