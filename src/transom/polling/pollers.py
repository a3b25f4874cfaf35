"""Gives a tool its pollers: the tools that read the status of the work that it has started."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import structs

from transom.answers.outcomes import Answer, outcome_of
from transom.config import Poll
from transom.model import Call, Guards, HttpTarget, JsonObject, Output, Result, Tool
from transom.polling.status import (
    ADDRESS,
    RESULT_ADDRESS,
    STATUS_HEADERS,
    argument_path,
    asks_for_result,
    read_start,
    read_status,
)
from transom.problems import did_you_mean
from transom.upstream import HttpRequest, HttpResponse

Redactions = Callable[[], Iterable[tuple[Tool, tuple[str, ...]]]]
"""Returns each operation that has its own `redact` setting, with that setting's paths."""

_PARAMETERS = "parameters"
_ADDRESS_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        ADDRESS: {"type": "string"},
        RESULT_ADDRESS: {"type": "string"},
        _PARAMETERS: {"type": "object"},
    },
}
_ERROR_BYTES = 4096


def with_poll(
    tool: Tool, poll: Poll | None, operation: Tool | None, redactions: Redactions
) -> Tool:
    """Wraps `tool` so that it reports background work as pending, and has a poller for that work.

    `poll` is the tool's `poll` setting, if any, and `operation` the curated tool that it names.
    """
    inherited = _unmapped_arguments(poll, operation) if poll and operation else []
    pollers: dict[tuple[str, ...], Tool] = {}

    async def start(call: Call) -> Result:
        result = _judged(call, await tool.run(call))
        if not (poll or result.outcome not in ("ok", "unclear") or _names_status(call, result)):
            return result
        given = {name: call.arguments[name] for name in inherited if name in call.arguments}
        return read_start(
            call, given if operation else {_PARAMETERS: _fixed_or_required(call)}, result
        )

    def poller(arguments: JsonObject) -> Tool:
        redact = (
            operation.output.redact if operation else _redacted_at(arguments[ADDRESS], redactions)
        )
        if redact not in pollers:
            asks = operation or _address_reader(tool)
            pollers[redact] = _poller(tool, poll or Poll(), asks, redact)
        return pollers[redact]

    return replace(
        tool,
        run=start,
        output=replace(
            tool.output, fields=operation.output.fields if operation else tool.output.fields
        ),
        polling=replace(
            tool.polling,
            poll=poll,
            poller=poller,
            answers_later=tool.polling.answers_later or poll is not None,
        ),
    )


def _poller(starter: Tool, poll: Poll, asks: Tool, redact: tuple[str, ...]) -> Tool:
    async def ask(call: Call) -> Result:
        if call.page_token:  # A later page of the result.
            return await asks.run(call)
        call = call if asks_for_result(call.arguments) else structs.replace(call, poll=poll)
        return read_status(starter.name, poll, call.arguments, _judged(call, await asks.run(call)))

    # The poller takes the starter's scope and redactions, so whoever may start the work may ask
    # about it, and sees no field that the first answer would hide. The poller's arguments come from
    # the API, so they are not validated.
    return replace(
        asks,
        run=ask,
        listing=replace(asks.listing, tags=starter.listing.tags),
        input=replace(asks.input, validate=False),
        output=replace(
            asks.output,
            redact=tuple(dict.fromkeys((*redact, *starter.output.redact))),
            reveal=(*asks.output.reveal, *starter.output.reveal),
        ),
        guards=replace(asks.guards, scope=starter.guards.scope, confirm=False, ask=False),
        polling=replace(asks.polling, poll=poll),
    )


def _judged(call: Call, result: Result) -> Result:
    """Returns `result` with its outcome set. Only a function's result still lacks one."""
    if call.tool.kind == "operation":
        return result
    body = msgspec.json.encode(result.data)
    http = HttpResponse(200, {"content-type": "application/json"}, body, "")
    answer = Answer.of(HttpRequest("GET", ""), http, msgspec.Raw(body))
    kind, note = outcome_of(call, answer, _ERROR_BYTES)
    return structs.replace(result, outcome=kind, note=note or result.note)


def _names_status(call: Call, result: Result) -> bool:
    """Returns True if a write's answer has a header that gives a status URL.

    Azure answers some writes with 200 or 201, and still continues them in the background.
    """
    if call.tool.effect == "read" or result.response is None:
        return False
    return not result.response.headers.keys().isdisjoint(STATUS_HEADERS)


def _address_reader(tool: Tool) -> Tool:
    async def run(call: Call) -> Result:
        assert tool.polling.fetch is not None
        return await tool.polling.fetch(call, call.arguments[ADDRESS], call.arguments[_PARAMETERS])

    return Tool(
        name=f"{tool.name}.poll",
        description="",
        kind="operation",
        effect="read",
        schema=lambda: _ADDRESS_SCHEMA,
        run=run,
        http=HttpTarget(method=tool.http.method, path=tool.http.path, base_url=tool.http.base_url),
        output=Output(error_when=tool.output.error_when, secrets=tool.output.secrets),
        guards=Guards(timeout=tool.guards.timeout),
    )


def _redacted_at(address: str, redactions: Redactions) -> tuple[str, ...]:
    """Returns the `redact` paths of each GET operation whose path matches `address`.

    An operation's `redact` applies even when a poll reads its address.
    """
    path = unquote(address.partition("?")[0]).rstrip("/")
    found: list[str] = []
    for tool, paths in redactions():
        method, template = tool.http.method, tool.http.path
        whole = urlsplit(tool.http.base_url).path + re.split("[?#]", template)[0].rstrip("/")
        pattern = "[^/]+".join(map(re.escape, re.split(r"\{[^{}]*\}", whole)))
        if tool.http.base_url.startswith("{"):  # A caller's choice of address may have any path.
            pattern = ".*" + pattern.removeprefix("[^/]+")
        found += paths if method == "GET" and re.fullmatch(pattern, path, re.IGNORECASE) else ()
    return tuple(found)


def _fixed_or_required(call: Call) -> JsonObject:
    """Returns the call's fixed and required arguments, without the body.

    A poll is likely to need the headers among them, such as a tenant or a version.
    """
    schema = call.tool.schema()
    optional = schema.get("properties", {}).keys() - schema.get("required", ())
    return {name: call.arguments[name] for name in call.arguments.keys() - optional - {"body"}}


def _unmapped_arguments(poll: Poll, operation: Tool) -> list[str]:
    """Returns the operation's required arguments that `poll.arguments` omits, such as a project."""
    mapped = {argument_path(target)[0] for target in poll.arguments}
    return [name for name in operation.schema().get("required", ()) if name not in mapped]


def mistake_in(poll: Poll, tool: Tool, operation: Tool | None) -> str | None:
    """Returns a message if the `poll` setting cannot work for `tool`, or else `None`."""
    if operation is None:
        return (
            None
            if tool.polling.fetch
            else f"{tool.name} is a function, so name an operation to ask."
        )
    if operation.effect != "read":
        return (
            f"{operation.name} counts as a write, and would be sent again and again. If it only "
            f'reads, set effect = "read" under [tools.override.{operation.name}].'
        )
    known = operation.schema().get("properties", {})
    for target in poll.arguments:
        if (name := argument_path(target)[0]) not in known:
            hint = did_you_mean(name, known) or f" It takes: {', '.join(known) or 'none'}."
            return f"{operation.name} has no argument {name}.{hint}"
    for name in _unmapped_arguments(poll, operation):
        if name == "body" or name not in tool.schema().get("properties", ()):
            return (
                f"{operation.name} needs {name}. Say where the first answer has it, as in "
                f'arguments = {{ {name} = "/id" }}.'
            )
    return None
