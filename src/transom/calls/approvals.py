"""`ask`: a call runs only once the person has seen its change, and has agreed to it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from transom.calls.holding import WriteHolder
from transom.catalog import Catalog
from transom.config import Ask
from transom.model import Call, Json, JsonObject, Result, RunTool, Tool
from transom.model.changes import Change
from transom.model.digests import digest
from transom.problems import Problem, invalid_arguments
from transom.store import StoreUnavailable
from transom.writes.duplicates import fingerprint_of
from transom.writes.plans.records import (
    Plan,
    PlannedWrite,
    PlanStore,
    State,
    binding_of,
    declined,
    seen_in,
)
from transom.writes.plans.service import StoredPlan, store_failures_as_problems
from transom.writes.plans.summary import short_value, summary_of

NOT_APPROVED = ("approval_required", "confirmation_required", "declined")

_LONGEST_VALUE = 200
_MOST_LINES = 50
_THEN_REPEAT = "When they say that they have approved, repeat this call exactly."
_OUTDATING: dict[State, State] = {"open": "outdated", "approved": "outdated"}
_FORM = {
    "type": "object",
    "properties": {"ok": {"type": "boolean", "title": "Go ahead", "default": True}},
}


class Approvals:
    """Asks the person through their client or, where that cannot be, on the plan's page."""

    def __init__(self, ask: Ask, catalog: Catalog, holder: WriteHolder, plans: PlanStore) -> None:
        """`ask` is `[tools] ask`."""
        self._ask = ask
        self._catalog = catalog
        self._holder = holder
        self._plans = plans

    def for_tool(self, tool: Tool) -> Ask:
        own = tool.guards.ask
        return (self._ask if tool.guards.confirm else False) if own is None else own

    def in_script(self, *writes: Tool) -> Ask:
        """How the person is asked about a script with these writes: in the strictest way of any."""
        ways = [self._ask, *map(self.for_tool, writes)]
        return "page" if "page" in ways else any(ways)

    async def run_approved(self, call: Call, run: RunTool) -> Result:
        """Runs `call` if the person agrees to it, or has agreed. Raises otherwise."""
        if (used := await self._approve(call)) is None:
            return await run(call)
        try:
            result = await run(call)
        except BaseException as failure:
            await self._end(used, *_after_failure(call, failure))
            raise
        await self._end(used, "ended", "accepted" if result.pending else result.outcome)
        return result

    async def _approve(self, call: Call) -> Plan | None:
        """Returns the approval that the call uses up, if the person gave one on the page."""
        if call.parent:
            self._check_inner(call.tool, call.parent)
        elif not call.task:  # The person was asked at the task's first call.
            with store_failures_as_problems():
                if call.tool.guards.calls_as_agent:
                    await self._approve_script(call)
                elif way := self.for_tool(call.tool):
                    return await self._approve_call(call, way)
        return None

    def _check_inner(self, tool: Tool, parent: Call) -> None:
        # To ask now would run the calling tool again from its start.
        is_of_job = parent.tool.guards.calls_as_agent and tool.effect != "read"
        if self.for_tool(tool) and not (is_of_job or self.for_tool(parent.tool)):
            advice = "Call it directly, or tell the server's operator."
            raise _cannot_ask(tool, f"{parent.tool.name} does not ask for that", advice)

    async def _approve_script(self, call: Call) -> None:
        if not (way := self.in_script(*self._named(call, call.arguments.get("operations", ())))):
            return
        if not isinstance(call.plan, StoredPlan):
            raise invalid_arguments(
                (
                    "/plan",
                    "the person must see these changes first. Give the code to preview_script, "
                    "and then only its `plan` and `summary` to this tool.",
                )
            )
        plan = call.plan.record
        if plan.state != "open" or not plan.count:  # Its start refuses a plan that was declined.
            return
        url = await self._plans.url(call, plan)
        if asks_client := _asks_client(call, way):
            lines = ["Make these changes?", plan.summary, f"See each one at {url}" * bool(url)]
            if _client_agrees(call, "this plan", lines, plan.id):
                return
        if not plan.asks:  # `ask` was turned on after the preview.
            await self._plans.update(plan, partial(replace, asks=True))
        raise _left_to_page(call.tool, plan, url, asks_client)

    async def _approve_call(self, call: Call, way: Ask) -> Plan | None:
        tool, held = call.tool, await self._holder.hold(call)
        change = await held.change(await held.read())
        shown = digest(change.state, seen_in(change), binding_of(tool))
        fingerprint = fingerprint_of(call, call.arguments)
        plan = await self._take_decision(call, fingerprint, shown)
        if plan and plan.state == "approved":
            return plan
        asks_client = _asks_client(call, way)
        if asks_client and _client_agrees(call, tool.name, _lines_of(tool, change), shown):
            if plan:  # Its page must not approve the call a second time.
                await self._plans.move(plan, _OUTDATING)
            return None
        is_new = plan is None
        plan = plan or replace(
            self._plans.new(call, summary_of([change]), 1), asks=True, shown=shown
        )
        if (url := await self._plans.url(call, plan)) and is_new:
            await self._plans.add(plan, [PlannedWrite(change)])
            await self._plans.set_latest(call, fingerprint, plan)
        raise _left_to_page(tool, plan, url, asks_client)

    async def _take_decision(self, call: Call, fingerprint: str, shown: str) -> Plan | None:
        """The call's open or approved plan, as it was. An approved one is used up by this.

        Raises `declined`. A plan that showed something else than `shown` ends as outdated.
        """
        if (plan := await self._plans.latest_for(call, fingerprint)) is None:
            return None
        is_current = plan.shown == shown
        plan = await self._plans.move(plan, {"approved": "started"} if is_current else _OUTDATING)
        if plan.state == "declined":
            raise declined(call.tool.name)
        return plan if is_current and plan.state in ("open", "approved") else None

    async def _end(self, plan: Plan, state: State, outcome: str) -> None:
        with suppress(StoreUnavailable, Problem):  # The approval then stays used.
            await self._plans.update(plan, partial(replace, state=state, outcome=outcome))

    def _named(self, call: Call, names: Iterable[str]) -> Iterable[Tool]:
        operations = self._catalog.at(call.request_context.toolset).operations
        return [operations[name] for name in names if name in operations]


def _after_failure(call: Call, failure: BaseException) -> tuple[State, str]:
    """The state and the outcome of an approval whose call has raised `failure`."""
    if not isinstance(failure, Problem):
        return (
            ("ended", "outcome_unknown") if call.request_context.has_written else ("approved", "")
        )
    if not failure.retryable:
        return "ended", failure.code
    # A call that has changed nothing keeps its approval. A job goes on by its key, and needs none.
    has_begun = call.tool.retries.resumable and (
        failure.code == "job_paused" or call.request_context.has_written
    )
    return "started" if has_begun else "approved", ""


def _asks_client(call: Call, way: Ask) -> bool:
    return way != "page" and call.request_context.can_ask("elicitation")


def _client_agrees(call: Call, what: str, lines: Iterable[str], shown: str) -> bool:
    """False if the question was closed with no answer. Raises `InputRequired`, or `declined`.

    An answer counts only for what was `shown`.
    """
    key = f"transom_confirm-{shown[:16]}"
    params = {"mode": "form", "message": "\n".join(filter(None, lines)), "requestedSchema": _FORM}
    question = {"method": "elicitation/create", "params": params}
    answer = call.request_context.ask({key: question}, proof=True)[key]
    content = answer.get("content")
    unticked = isinstance(content, dict) and content.get("ok", True) is not True
    if answer.get("action") not in ("accept", "cancel") or unticked:
        raise declined(what)
    return answer.get("action") == "accept"


def _lines_of(tool: Tool, change: Change) -> list[str]:
    def line(name: str, *values: object) -> str:
        shown = " → ".join(short_value(value, _LONGEST_VALUE) for value in values)
        return f"{short_value(name)}: {shown}"

    def section(heading: str, lines: list[str]) -> list[str]:
        more = [f"and {len(lines) - _MOST_LINES} more"] * (len(lines) > _MOST_LINES)
        return [heading, *lines[:_MOST_LINES], *more] if lines else []

    arguments = change.arguments | ({"workspace": change.workspace} if change.workspace else {})
    record = {
        name: value for name, value in (change.record or {}).items() if value not in (None, "")
    }
    return [
        f"Run {tool.name}?",
        tool.listing.summary,
        *section("", [line(name, value) for name, value in _flat(arguments, "")]),
        *section("It changes:", [line(name, *pair) for name, pair in change.changed.items()]),
        *section("It deletes:", [line(*each) for each in (change.label | record).items()]),
        "This one call may reach many records." * change.reaches_many,
        "The record does not exist now." * (change.state == "missing"),
        "The record could not be read." * (change.state == "unreadable"),
    ]


def _flat(members: JsonObject, prefix: str) -> Iterator[tuple[str, Json]]:
    """Each value by its dotted name, so that a long one cannot push another out of sight."""
    for name, value in members.items():
        if value and isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _left_to_page(tool: Tool, plan: Plan, url: str | None, was_asked: bool) -> Problem:
    """The refusal of a call that no client has agreed to, with the page where a person can."""
    if was_asked:
        refusal = declined(tool.name)
        if url:  # With nobody at it, a client such as `codex exec` closes every question.
            refusal.detail = (
                "Nothing was sent: the question was closed with no answer. If the person did not "
                f"see it, give them this link, and do not open it yourself: {url} {_THEN_REPEAT}"
            )
        return refusal.extended(url=url) if url else refusal
    if url is None:
        advice = (
            "Use a client that speaks MCP 2026-07-28 and supports elicitation, or have the "
            "server's operator set [server] public_url and a sign-in that a person can use."
        )
        return _cannot_ask(tool, "the server has no page that they could open", advice)
    return Problem(
        "approval_required",
        f"Nothing was sent: {tool.name} runs only once the person approves it. Give them this "
        f"link, and do not open it yourself: {url} {_THEN_REPEAT}",
        retryable=True,
        url=url,
        summary=plan.summary,
    )


def _cannot_ask(tool: Tool, reason: str, advice: str) -> Problem:
    return Problem(
        "confirmation_required",
        f"{tool.name} runs only once the person agrees, and {reason}. Nothing was sent. {advice}",
        retryable=True,
    )
