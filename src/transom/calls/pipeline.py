"""One call, through every guard, in the one order that they have."""

import logging
from time import perf_counter

import msgspec
from msgspec.structs import replace

from transom.calls.admission import Admission
from transom.calls.arguments import ArgumentChecker
from transom.calls.blocks import fit_blocks
from transom.calls.budget import Budget, Cursors, Place
from transom.calls.confirm import confirm, confirmation_required
from transom.calls.envelope import Meta, Reply, bare, failure
from transom.calls.fields import decoded, redact, redact_problem
from transom.calls.own_arguments import MAX_KEY, OwnArguments, split_arguments
from transom.calls.rate_limit import RateLimiter, tighter
from transom.calls.writes import Writes, Written
from transom.catalog import Catalog, UnknownTool
from transom.config import Settings
from transom.model import (
    Call,
    Caller,
    CallLog,
    Exchange,
    InputRequired,
    JsonObject,
    Observer,
    RateLimit,
    Result,
    Tool,
)
from transom.problems import Problem, insufficient_scope
from transom.store import Keyring, Store

logger = logging.getLogger("transom")

_encode = msgspec.json.Encoder().encode
_START = Place()


class Pipeline:
    def __init__(
        self,
        catalog: Catalog,
        settings: Settings,
        store: Store,
        keyring: Keyring,
        observe: Observer,
    ) -> None:
        self._catalog = catalog
        self._settings = settings.tools
        self._limits = settings.limits
        self._observe = observe
        self._checkers: dict[Tool, ArgumentChecker] = {}
        self._admission = Admission(settings.limits.in_flight)
        self._cursors = Cursors(keyring)
        self._budget = Budget(settings.limits.result_bytes, self._cursors)
        self.limiter = RateLimiter(store, settings.limits.rate)
        self.writes = Writes(store, keyring, settings.limits.idempotency_hours, _run)

    async def call(
        self, caller: Caller, name: str, arguments: JsonObject, exchange: Exchange
    ) -> Reply:
        """Raises `UnknownTool` or `InputRequired`. Any other failure is in the reply."""
        began, record = perf_counter(), self._observe(exchange)
        tool, outcome, replay = None, "cancelled", False
        try:
            try:
                if not self._catalog.knows(name, arguments):
                    # A wrong name counts too, since finding the nearest ones is work.
                    await self.limiter.admit(caller, exchange.address)
                tool, arguments = self._catalog.find(caller, name, arguments)
                reply = await self._answer(tool, caller, arguments, exchange)
            except Problem as problem:
                reply = failure(_as_shown(problem, tool, arguments))
            except UnknownTool:
                outcome = "unknown_tool"
                raise
            except Exception:
                reply = failure(_internal(exchange))
            outcome, replay = reply.outcome, reply.replay
        except InputRequired:
            outcome = "input_required"
            raise
        finally:
            name = "" if tool is None else tool.name
            record(CallLog(exchange, caller, name, outcome, perf_counter() - began, replay))
        return reply

    async def _answer(
        self, tool: Tool, caller: Caller, arguments: JsonObject, exchange: Exchange
    ) -> Reply:
        self._admission.enter(caller)
        try:
            call, own, rate = await self._check(tool, caller, arguments, exchange)
            place = self._cursors.open(call, own.page_cursor) if own.page_cursor else _START
            if tool.confirm and self._settings.ask and place is _START:
                confirm(tool, call.arguments, exchange)
            if tool.effect == "read":
                exchange.cancel_if_abandoned()
                result = await _run(
                    call if place is _START else replace(call, page_token=place.token)
                )
                meta = Meta(tighter(rate, result.rate_limit), result.etag, result.location)
            else:
                written = await (
                    self.writes.recall(place.token)
                    if place.token
                    else self.writes.run_once(call, own.idempotency_key)
                )
                result, place = _result_of(written), replace(place, token=written.record_id)
                rate = tighter(rate, result.rate_limit)
                key = written.key or own.idempotency_key
                meta = Meta(rate, result.etag, result.location, key, written.replay)
        finally:
            self._admission.leave(caller)
        fields = own.select_fields or tool.select
        envelope, body = self._budget.fit(call, result, place, fields, meta)
        blocks = result.blocks and fit_blocks(result.blocks, self._limits)
        if self._settings.envelope:
            return Reply(body, "ok", blocks, None, meta.idempotent_replay)
        return bare(envelope, blocks)

    async def _check(
        self, tool: Tool, caller: Caller, arguments: JsonObject, exchange: Exchange
    ) -> tuple[Call, OwnArguments, RateLimit]:
        """Scope, rate limit and validation."""
        if not tool.allows(caller):
            raise insufficient_scope(tool.name, tool.needed_scope)
        rate = await self.limiter.admit(caller, exchange.address, tool)
        own, arguments = split_arguments(tool, arguments)
        if (checker := self._checkers.get(tool)) is None:
            checker = self._checkers[tool] = ArgumentChecker(tool)
        call = Call(
            tool, caller, checker.check(arguments), exchange, self._invoke, None, own.if_match
        )
        return call, own, rate

    async def _invoke(
        self, parent: Call, name: str, arguments: JsonObject, page_token: str | None = None
    ) -> Result:
        tool = None
        try:
            tool, arguments = self._catalog.find(parent.caller, name, arguments)
            call, own, _ = await self._check(tool, parent.caller, arguments, parent.exchange)
            # To ask now would run the calling tool again from its start.
            if tool.confirm and self._settings.ask and not parent.tool.confirm:
                raise confirmation_required(tool, f"{parent.tool.name} does not ask for that")
            if tool.effect == "read":
                result = await _run(replace(call, page_token=page_token))
            else:
                written = await self.writes.run_once(call, own.idempotency_key)
                call.exchange.has_written = True
                result = _result_of(written)
        except Problem as problem:
            # The key, the replay and the promise that nothing changed are the inner call's alone.
            inner = redact_problem(problem, tool.redact if tool else ()).extended()
            inner.retryable = False
            inner.extra.pop("idempotencyKey", None)
            inner.extra.pop("idempotentReplay", None)
            raise inner from None
        data = redact(decoded(result.data), tool.redact)
        return replace(result, data=msgspec.json.decode(_encode(data)))


async def _run(call: Call) -> Result:
    """Runs the tool. What comes out, result or problem, is known to encode."""
    try:
        try:
            result = await call.tool.run(call)
        except Problem as problem:
            _encode(problem.extra)
            raise
        if type(result.data) is msgspec.Raw:
            return result
        return replace(result, data=msgspec.Raw(_encode(result.data)))
    except Problem:
        raise
    except Exception:
        raise _internal(call.exchange) from None


def _result_of(written: Written) -> Result:
    if isinstance(written.outcome, Result):
        return written.outcome
    marks = {"idempotencyKey": written.key, "idempotentReplay": written.replay}
    raise written.outcome.extended(**{name: mark for name, mark in marks.items() if mark})


def _as_shown(problem: Problem, tool: Tool | None, arguments: JsonObject) -> Problem:
    if tool is None:
        return problem
    key = arguments.get("idempotencyKey")
    if tool.effect != "read" and key and isinstance(key, str) and len(key) <= MAX_KEY:
        problem = problem.extended(idempotencyKey=key)
    return redact_problem(problem, tool.redact)


def _internal(exchange: Exchange) -> Problem:
    logger.exception("Unexpected failure in request %s", exchange.request_id)
    return Problem(
        "internal",
        f"The server failed unexpectedly. Report request {exchange.request_id} to its operator.",
        requestId=exchange.request_id,
    )
