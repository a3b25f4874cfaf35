"""Runs the calls of one operation."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import urljoin

from msgspec import structs

from transom.answers.client_limits import quoted_bytes, result_bytes
from transom.answers.content import as_block, headers_for_meta, read_content, shown_headers
from transom.answers.failures import too_large
from transom.answers.outcomes import OK, Answer, Outcome, outcome_of
from transom.answers.rate_headers import rate_limit_of, retry_after
from transom.config import Settings
from transom.model import Block, Call, FileAccess, JsonObject, PageInfo, Result, Tool
from transom.model.caller import fill_url
from transom.model.changes import has_mark
from transom.model.operation import Operation, ends_in_variable, may_update
from transom.model.secrets import HIDDEN, refuse_hidden
from transom.openapi.blanks import BlankCheck
from transom.openapi.requests import RequestPlan
from transom.openapi.uploads import open_uploads
from transom.paging.pager import Pager
from transom.problems import Problem
from transom.updates.reading import RecordReader
from transom.updates.updater import RecordUpdater, RequestHeld
from transom.upstream import HttpRequest, HttpResponse, Upstream

_THROTTLING = (403, 429, 503)
_JSON_FIRST = "application/json, */*;q=0.8"
_OF_ONE_REQUEST = re.compile(r"^(content-|if-|range$|prefer$)|digest|idempoten|method-override")
_MASKED_PARAMETER = re.compile(rf"(?<=[?&]){HIDDEN}=?&|[?&]{HIDDEN}=?$")
_FILE_TOO_LARGE = (
    "The content is left out, as it is over this server's limit of {:,} bytes. Ask the API for a "
    "smaller part or a download link, or ask the operator to raise [limits] binary_bytes."
)
_WRITE_TOO_LARGE = (
    "The write succeeded, but its answer is left out, as it is over {:,} bytes. "
    "Read the current state if you need it."
)


class _Prepared(NamedTuple):
    """What the calls of one tool share."""

    plan: RequestPlan
    pager: Pager
    blanks: BlankCheck
    reader: RecordReader | None
    updater: RecordUpdater | None


class OperationRunner:
    """Sends an operation's request, and turns the answer into a result or a problem."""

    def __init__(
        self, operation: Operation, read: Operation | None, upstream: Upstream, settings: Settings
    ) -> None:
        """`read` is the GET that returns the record which `operation` changes, if there is one."""
        self._operation = operation
        self._read = read
        self._upstream = upstream
        self._configured = frozenset(settings.upstream.query)
        self._limits = settings.limits
        self._header_names = shown_headers(operation.answer_headers)
        self._prepared: dict[Tool, _Prepared] = {}

    async def run(self, call: Call) -> Result:
        # Settings shape the tool after its runner is made, and may define several tools on it.
        prepared = self._prepared.get(call.tool) or self._prepare(
            call.tool, _with_fixed_hidden(self._operation, call.tool)
        )
        plan, pager, blanks, _, updater = prepared
        call, note = blanks.check(call)
        if call.dry_run and call.tool.effect != "read":
            raise await self._held(call, prepared)
        update = await updater.complete(call) if updater else None
        arguments = update.arguments if update else call.arguments
        if call.tool.effect != "read":
            refuse_hidden(arguments)
        if call.files:
            arguments = await self._with_uploads(call.files, arguments)
        request = plan.request(call, arguments)
        if update:
            request = structs.replace(request, headers={**request.headers, **update.conditions})
        if call.dry_run:
            call.dry_run.note_read(call, request.url)
        try:
            result = self._result(call, *await pager.fetch(call, request))
        except Problem as problem:
            raise (update.hidden_in(problem) if update else problem) from None
        result = update.added_to(result) if update else result
        return result.with_note(note) if note else result

    async def fetch(self, call: Call, address: str, arguments: JsonObject) -> Result:
        """GETs a path and query that the API itself has named."""
        base_url = self._operation.base_url
        prepared = self._prepared.get(call.tool) or self._prepare(
            call.tool, Operation(method="GET", path="", base_url=base_url)
        )
        url = urljoin(fill_url(base_url, call.caller), "/") + address[1:]
        headers = RequestPlan(self._operation, self._configured).header_fields(arguments)
        headers = {name: text for name, text in headers.items() if not _OF_ONE_REQUEST.search(name)}
        request = HttpRequest(
            "GET", url, headers | {"accept": _JSON_FIRST}, timeout=call.tool.guards.timeout
        )
        return self._result(call, *await prepared.pager.fetch(call, request))

    async def _with_uploads(self, files: FileAccess, arguments: JsonObject) -> JsonObject:
        if not (self._operation.body and "body" in arguments):
            return arguments
        body = await open_uploads(arguments["body"], self._operation.body, files)
        return arguments | {"body": body}

    async def _held(self, call: Call, prepared: _Prepared) -> RequestHeld:
        parameters = {name: value for name, value in call.arguments.items() if name != "body"}
        reader, updater = prepared.reader, prepared.updater
        # An update may put back what is hidden, which only its read shows.
        refuse_hidden(parameters if updater else call.arguments)
        if reader and not (updater or ends_in_variable(self._operation.path)):
            # `DELETE /items?state=old` removes what the GET shows only if that has the filter too.
            reader = reader if len(reader.arguments_for(parameters)) == len(parameters) else None
        # Building the request finds the last mistakes, such as an upload that does not exist.
        arguments = parameters if has_mark(call.arguments.get("body")) else call.arguments
        arguments = await self._with_uploads(call.files, arguments) if call.files else arguments
        return RequestHeld(call, prepared.plan.request(call, arguments).url, reader, updater)

    def _prepare(self, tool: Tool, operation: Operation) -> _Prepared:
        plan, reader, updater = RequestPlan(operation, self._configured), None, None
        if self._read and tool.effect != "read":
            read_plan = RequestPlan(self._read, self._configured)
            reader = RecordReader(operation, tool, self._read, read_plan.request, self._send)
            if may_update(operation.method, operation.path) and tool.input.put_mode != "replace":
                updater = RecordUpdater(operation, tool, reader, plan.request)
        pager = Pager(operation, tool, plan, self._send, self._limits.script_seconds)
        self._prepared[tool] = _Prepared(plan, pager, BlankCheck(operation, tool), reader, updater)
        return self._prepared[tool]

    def _result(
        self,
        call: Call,
        answer: HttpResponse,
        data: object,
        outcome: Outcome,
        page: PageInfo | None,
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
        shown = headers_for_meta(
            headers,
            present,
            call.tool.output.redact,
            result_bytes(limits, call.request_context) // 4,
        )
        rate = rate_limit_of(headers)
        kind, note = outcome.kind, outcome.note or note
        return Result(data, blocks, page, etag, location, rate, shown, note, kind, response=answer)

    async def _send(
        self, call: Call, request: HttpRequest, expected: Collection[int]
    ) -> tuple[Answer, Outcome]:
        """Sends a request, and judges its answer.

        Raises a failure whose status is not `expected`.
        """
        if call.files:
            reads_json = call.tool.output.error_when or self._prepared[call.tool].pager.may_page
            request = structs.replace(request, sink=call.files.sink(needs_json=bool(reads_json)))
        if HIDDEN in request.url:  # The API's link held a credential, which the mask took out.
            request = structs.replace(request, url=_MASKED_PARAMETER.sub("", request.url))
        if call.deadline:
            async with self._upstream.throttle.slots(call):
                http = await self._exchange(call, request)
        else:
            http = await self._exchange(call, request)
        media_type = http.headers.get("content-type", "")
        content = read_content(http.body, media_type) if http.status < 300 else None
        answer = Answer.of(request, http, content)
        if http.status in expected:
            return answer, OK
        if http.too_large and http.status < 300 and not request.is_write:
            sink = call.files and call.files.sink(needs_json=True)
            limit = self._limits.upstream_bytes
            raise too_large(sink.limit(limit) if sink else limit)
        return answer, outcome_of(call, answer, quoted_bytes(self._limits, call.request_context))

    async def _exchange(self, call: Call, request: HttpRequest) -> HttpResponse:
        upstream = self._upstream
        assert not (call.dry_run and request.is_write)
        if call.recheck:
            await call.recheck(call)
        upstream.throttle.check(call)
        call.request_context.before_request()
        http = await upstream.send(request, call.caller, call.request_context, call.reservation)
        if http.status in _THROTTLING and (seconds := retry_after(http.headers)):
            upstream.throttle.hold(call, seconds)
        return http


def _with_fixed_hidden(operation: Operation, tool: Tool) -> Operation:
    """Returns `operation` with each parameter that `tool` lacks, such as a fixed one, hidden."""
    offered = tool.schema().get("properties", ())
    parameters = (replace(p, hidden=p.argument not in offered) for p in operation.parameters)
    return replace(operation, parameters=tuple(parameters))
