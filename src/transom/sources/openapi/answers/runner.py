"""Runs the calls of one operation."""

from dataclasses import replace

from msgspec import Raw

from transom.config import Settings
from transom.config.settings import ErrorWhen
from transom.model import Call, Result, Tool, split_pointer
from transom.problems import Problem
from transom.sources.openapi.answers.content import as_block, as_json, read_content
from transom.sources.openapi.answers.failures import failed_success, failure, redirect, too_large
from transom.sources.openapi.answers.paging import Pager
from transom.sources.openapi.answers.peeking import part_at, value_of
from transom.sources.openapi.answers.rate_limits import rate_limit_of
from transom.sources.openapi.operation import Operation
from transom.upstream import Answer, Upstream

_EXPLANATION_BYTES = 8192


class Runner:
    def __init__(self, operation: Operation, upstream: Upstream, settings: Settings) -> None:
        self._operation = operation
        self._upstream = upstream
        self._configured = frozenset(settings.upstream.query)
        self._error_when = settings.upstream.error_when
        self._limits = settings.limits
        self._room = min(_EXPLANATION_BYTES, settings.limits.result_bytes // 2)
        self._pager: Pager | None = None

    async def run(self, call: Call) -> Result:
        # Settings shape the tool after its runner is made, so the first call brings the rest.
        if (pager := self._pager) is None:
            operation = _as_shaped(self._operation, call.tool)
            pager = self._pager = Pager(operation, call.tool, self._configured)
        turn = pager.turn(call)
        answer = await self._upstream.send(turn.request, call.caller, call.exchange)
        is_write, headers = turn.request.is_write, answer.headers
        if answer.status >= 300 or answer.too_large:
            self._check_status(call, answer, is_write)
        media_type = headers.get("content-type", "")
        content = read_content(answer.body, media_type) if answer.status < 300 else None
        if self._error_when and _reports_failure(content, self._error_when):
            raise failed_success(answer, self._room)
        if isinstance(content, bytes):
            data, blocks = as_block(content, media_type, call.tool.name, self._limits.binary_bytes)
            page = None
        else:
            (data, page), blocks = pager.read(turn, answer, content), ()
        etag, location = headers.get("etag"), headers.get("location")
        return Result(data, blocks, page, etag, location, rate_limit_of(headers))

    def _check_status(self, call: Call, answer: Answer, is_write: bool) -> None:
        """Raises the problem, unless this is a success that has no data."""
        status = answer.status
        if status == 410 and call.page_token:
            raise Problem(
                "cursor_stale", "The API has let this cursor expire. Start again without it."
            )
        if status >= 400:
            raise failure(answer, is_write=is_write, room=self._room)
        if status >= 300 and status != (303 if is_write else 304):
            raise redirect(status, answer.headers.get("location"), is_write=is_write)
        if answer.too_large and not is_write:
            raise too_large(self._limits.upstream_bytes)


def _as_shaped(operation: Operation, tool: Tool) -> Operation:
    """A parameter that `fixed` took out of the tool's arguments is hidden too."""
    offered = tool.schema().get("properties", ())
    parameters = (replace(p, hidden=p.argument not in offered) for p in operation.parameters)
    return replace(operation, parameters=tuple(parameters))


def _reports_failure(content: object, rule: ErrorWhen) -> bool:
    data = as_json(content.encode()) if isinstance(content, str) else content
    found = part_at(data, split_pointer(rule.pointer)) if isinstance(data, Raw) else None
    if found is None:
        return False
    value = value_of(found)
    # To Python, 0 equals false.
    return bool(value == rule.equals) and isinstance(value, bool) == isinstance(rule.equals, bool)
