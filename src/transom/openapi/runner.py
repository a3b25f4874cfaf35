"""Runs the calls of one operation."""

import re
from collections.abc import Collection
from dataclasses import replace
from urllib.parse import urljoin

from msgspec import Raw, structs

from transom.answers.content import as_block, as_json, headers_for_meta, read_content, shown_headers
from transom.answers.failures import failed_success, failure, redirect, too_large
from transom.answers.rate_headers import rate_limit_of
from transom.config import Settings
from transom.config.settings import ErrorWhen
from transom.model import Block, Call, JsonObject, PageInfo, Result, Tool, split_pointer
from transom.model.operation import Operation
from transom.model.raw_json import part_at, value_of
from transom.openapi.requests import RequestPlan
from transom.openapi.uploads import open_uploads
from transom.paging import Pager
from transom.problems import Problem
from transom.upstream import HttpRequest, HttpResponse, Upstream

_MAX_ERROR_BYTES = 8192
_JSON_FIRST = "application/json, */*;q=0.8"
_OF_ONE_REQUEST = re.compile(r"^(content-|if-|range$|prefer$)|digest|idempoten|method-override")
_FILE_TOO_LARGE = (
    "The content is left out, as it is over this server's limit of {:,} bytes. Ask the API for a "
    "smaller part or a download link, or ask the operator to raise [limits] binary_bytes."
)
_WRITE_TOO_LARGE = (
    "The write succeeded, but its answer is left out, as it is over {:,} bytes. "
    "Read the current state if you need it."
)


class OperationRunner:
    """Sends an operation's request, and turns the answer into a result or a problem."""

    def __init__(self, operation: Operation, upstream: Upstream, settings: Settings) -> None:
        self._operation = operation
        self._upstream = upstream
        self._configured = frozenset(settings.upstream.query)
        self._error_when = settings.upstream.error_when
        self._limits = settings.limits
        self._error_bytes = min(_MAX_ERROR_BYTES, settings.limits.result_bytes // 2)
        self._header_names = shown_headers(operation.answer_headers)
        body = operation.body
        self._takes_files = body and (body.kind in ("binary", "multipart") or body.with_files())
        self._pagers: dict[Tool, Pager] = {}

    async def run(self, call: Call) -> Result:
        # Settings shape the tool after its runner is made, and may define several tools on it.
        if (pager := self._pagers.get(call.tool)) is None:
            operation = _with_fixed_hidden(self._operation, call.tool)
            plan = RequestPlan(operation, self._configured)
            pager = self._pagers[call.tool] = Pager(operation, call.tool, plan, self._send)
        if call.files and self._takes_files and "body" in call.arguments:
            body = await open_uploads(call.arguments["body"], call.files, ("body",))
            call = structs.replace(call, arguments=call.arguments | {"body": body})
        return self._result(call, *await pager.fetch(call))

    async def fetch(self, call: Call, address: str, arguments: JsonObject) -> Result:
        """GETs a path and query that the API itself has named."""
        url = urljoin(self._operation.base_url, "/") + address[1:]
        headers = RequestPlan(self._operation, self._configured).header_fields(arguments)
        headers = {name: text for name, text in headers.items() if not _OF_ONE_REQUEST.search(name)}
        request = HttpRequest(
            "GET", url, headers | {"accept": _JSON_FIRST}, timeout=call.tool.timeout
        )
        return self._result(call, *await self._send(call, request, ()), None)

    def _result(
        self, call: Call, answer: HttpResponse, data: object, page: PageInfo | None
    ) -> Result:
        headers, limits = answer.headers, self._limits
        note = _WRITE_TOO_LARGE.format(limits.upstream_bytes) if answer.too_large else None
        blocks: tuple[Block, ...] = ()
        if isinstance(data, bytes):
            media_type = headers.get("content-type", "")
            data, blocks = as_block(data, media_type, call.tool.name, limits.binary_bytes)
            note = None if blocks else _FILE_TOO_LARGE.format(limits.binary_bytes)
        etag, location = headers.get("etag"), headers.get("location")
        present = [name for name in self._header_names if name in headers]
        shown = headers_for_meta(headers, present, call.tool.redact, limits.result_bytes // 4)
        rate = rate_limit_of(headers)
        return Result(data, blocks, page, etag, location, rate, shown, note, response=answer)

    async def _send(
        self, call: Call, request: HttpRequest, expected: Collection[int]
    ) -> tuple[HttpResponse, object]:
        """The answer and its content. A failure is raised, unless its status is `expected`."""
        if call.files:
            pager = self._pagers.get(call.tool)
            reads_json = self._error_when or (pager and pager.may_page)
            request = structs.replace(request, sink=call.files.sink(needs_json=bool(reads_json)))
        call.request_context.before_request()
        answer = await self._upstream.send(
            request, call.caller, call.request_context, call.reservation
        )
        if (answer.status >= 300 or answer.too_large) and answer.status not in expected:
            self._check_status(call, answer, request.is_write)
        media_type = answer.headers.get("content-type", "")
        content = read_content(answer.body, media_type) if answer.status < 300 else None
        if self._error_when and _reports_failure(content, self._error_when):
            raise failed_success(answer, self._error_bytes)
        return answer, content

    def _check_status(self, call: Call, answer: HttpResponse, is_write: bool) -> None:
        """Raises the problem, unless this is a success that has no data."""
        status = answer.status
        if status == 410 and call.page_token:
            raise Problem(
                "cursor_stale", "The API has let this cursor expire. Start again without it."
            )
        if status >= 400:
            raise failure(answer, is_write=is_write, limit=self._error_bytes)
        if status >= 300 and status != (303 if is_write else 304):
            raise redirect(status, answer.headers.get("location"), is_write=is_write)
        if answer.too_large and not is_write:
            sink = call.files and call.files.sink(needs_json=True)
            limit = self._limits.upstream_bytes
            raise too_large(sink.limit(limit) if sink else limit)


def _with_fixed_hidden(operation: Operation, tool: Tool) -> Operation:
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
