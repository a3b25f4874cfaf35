"""A tool with `poll`: its answer says what to wait for, and a second tool polls its status."""

from collections.abc import Callable
from dataclasses import replace

from transom.config import Poll
from transom.model import Call, JsonObject, Result, Tool
from transom.polling.status import ADDRESS, argument_path, read_start, read_status
from transom.problems import did_you_mean

_PARAMETERS = "parameters"
_ADDRESS_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {ADDRESS: {"type": "string"}, _PARAMETERS: {"type": "object"}},
}


def with_poll(
    tool: Tool, poll: Poll, operation: Tool | None, where: str, on_error: Callable[[str, str], None]
) -> Tool:
    """`operation` is the tool that `poll.operation` names, as the settings have shaped it."""
    asks = operation or _address_reader(tool)
    inherited = _unmapped_arguments(poll, operation) if operation else []
    if mistake := _mistake(tool, poll, operation, inherited):
        on_error(f"{where} poll: {mistake}", tool.name)
        return tool

    async def start(call: Call) -> Result:
        given = {name: call.arguments[name] for name in inherited if name in call.arguments}
        if operation is None:
            given = {_PARAMETERS: _fixed_or_required(call)}
        return read_start(call.tool, poll, given, await tool.run(call))

    async def ask(call: Call) -> Result:
        return read_status(tool.name, poll, call.arguments, await asks.run(call))

    poller = replace(
        asks,
        run=ask,
        poll=poll,
        # Whoever may start the work may ask about it, and sees no more than of its first answer.
        scope=tool.scope,
        tags=tool.tags,
        confirm=False,
        redact=tuple(dict.fromkeys((*asks.redact, *tool.redact))),
        validate=False,  # Its arguments are the API's own words.
    )
    return replace(tool, run=start, poll=poll, poller=poller, answer_fields=asks.answer_fields)


def _address_reader(tool: Tool) -> Tool:
    async def run(call: Call) -> Result:
        assert tool.fetch is not None
        return await tool.fetch(call, call.arguments[ADDRESS], call.arguments[_PARAMETERS])

    return Tool(
        name=f"{tool.name}.poll",
        description="",
        effect="read",
        schema=lambda: _ADDRESS_SCHEMA,
        run=run,
        route=tool.route,
        upstream=tool.upstream,
        timeout=tool.timeout,
    )


def _fixed_or_required(call: Call) -> JsonObject:
    """A header among them, such as a tenant or a version, is likely to be needed by a poll too."""
    schema = call.tool.schema()
    optional = schema.get("properties", {}).keys() - schema.get("required", ())
    return {name: call.arguments[name] for name in call.arguments.keys() - optional - {"body"}}


def _unmapped_arguments(poll: Poll, operation: Tool) -> list[str]:
    """Those that the operation requires beside the work's id, such as its project."""
    mapped = {argument_path(target)[0] for target in poll.arguments}
    return [name for name in operation.schema().get("required", ()) if name not in mapped]


def _mistake(tool: Tool, poll: Poll, operation: Tool | None, inherited: list[str]) -> str | None:
    if operation is None:
        return None if tool.fetch else f"{tool.name} is a function, so name an operation to ask."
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
    for name in inherited:
        if name == "body" or name not in tool.schema().get("properties", ()):
            return (
                f"{operation.name} needs {name}. Say where the first answer has it, as in "
                f'arguments = {{ {name} = "/id" }}.'
            )
    return None
