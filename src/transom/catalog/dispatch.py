"""`call_read`, `call_write` and `call_destructive`: the tools that run any operation.

There are three so that each has accurate annotations, and a client can approve all reads at once.
"""

from collections.abc import Mapping
from typing import NoReturn

from transom.config import Effect
from transom.config.placeholders import WORKSPACE
from transom.model import (
    OWN_ARGUMENTS,
    Call,
    Caller,
    Guards,
    Json,
    JsonObject,
    Listing,
    Tool,
    join_pointer,
)
from transom.model.values import object_if_empty, parse_stringified
from transom.problems import Problem, did_you_mean, invalid_arguments

DESTRUCTIVE = "call_destructive"

_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        "operation": {"type": "string", "description": "A name from search_operations."},
        "arguments": {"type": "object", "description": "The operation's arguments."},
    },
    "required": ["operation"],
}
_NOT_GIVEN: tuple[Json, ...] = (None, "", [])


async def _never_run(call: Call) -> NoReturn:
    raise AssertionError(f"{call.tool.name} is replaced by its operation before anything runs")


def _dispatch_tool(name: str, effect: Effect, title: str, description: str) -> Tool:
    return Tool(
        name=name,
        description=description,
        kind="builtin",
        effect=effect,
        schema=lambda: _SCHEMA,
        run=_never_run,
        listing=Listing(title=title),
        guards=Guards(confirm=effect == "delete"),
    )


DISPATCH_TOOLS = {
    tool.name: tool
    for tool in (
        _dispatch_tool("call_read", "read", "Read data", "Run an operation that only reads."),
        _dispatch_tool(
            "call_write",
            "write",
            "Create or change data",
            "Run an operation that creates or changes something.",
        ),
        _dispatch_tool(
            DESTRUCTIVE,
            "delete",
            "Delete data, or act with approval",
            "Run an operation that deletes, or needs confirming.",
        ),
    )
}


def via(tool: Tool) -> str:
    """The name of the dispatch tool that runs `tool`."""
    if tool.guards.confirm or tool.effect == "delete":
        return DESTRUCTIVE
    return "call_read" if tool.effect == "read" else "call_write"


def how_to_run(tool: Tool) -> JsonObject:
    """Returns the tool's dispatch tool as `via`, and any values that need `call_destructive`."""
    values = tool.deleting_values if via(tool) != DESTRUCTIVE else {}
    return {"via": via(tool)} | (
        {"deletes": {"with": values, "via": DESTRUCTIVE}} if values else {}
    )


def check_dispatcher(dispatcher: str, operation: Tool, runs_as: Tool) -> None:
    """Raises `invalid_arguments` if `dispatcher` is the wrong dispatch tool for this call.

    `runs_as` is `operation`, or its copy as a delete if this call's arguments delete. If some
    arguments make an operation delete, `call_destructive` may run any call of it.
    """
    if dispatcher != via(runs_as) and not (
        dispatcher == DESTRUCTIVE and operation.guards.deleting()
    ):
        cause = " with these arguments, which delete" * (runs_as is not operation)
        detail = f"{dispatcher} cannot run {operation.name}{cause}. Use {via(runs_as)}."
        raise invalid_arguments(("/operation", detail))


def operation_named(name: str, operations: Mapping[str, Tool], caller: Caller) -> Tool:
    if name not in operations:
        allowed = (tool.name for tool in operations.values() if tool.allows(caller))
        hint = did_you_mean(name, allowed, 3) or " Give a name exactly as it was shown."
        raise invalid_arguments(("/operation", f"there is no operation {name[:80]}.{hint}"))
    return operations[name]


def unwrap(
    given: JsonObject, operations: Mapping[str, Tool], caller: Caller
) -> tuple[Tool, JsonObject]:
    """Returns the operation that a dispatch tool's call names, and that operation's arguments.

    transom's own arguments, such as `pageCursor`, may be given beside `arguments` or inside it.
    """
    if not isinstance(given.get("operation"), str):
        raise invalid_arguments(("/operation", "give a name that search_operations found."))
    tool = operation_named(given["operation"], operations, caller)
    arguments = _as_object(given.get("arguments"))
    for name in given.keys() - _SCHEMA["properties"].keys():
        if name not in OWN_ARGUMENTS and not (name == WORKSPACE and tool.guards.workspace):
            raise _misplaced(name)
        if arguments.get(name) in _NOT_GIVEN:
            arguments = arguments | {name: given[name]}
        elif given[name] not in (*_NOT_GIVEN, arguments[name]):
            raise invalid_arguments((f"/{name}", "it is also inside `arguments`. Give it once."))
    return tool, arguments


def _as_object(arguments: Json) -> JsonObject:
    if isinstance(arguments, str):
        arguments = parse_stringified(arguments or "{}")
    arguments = object_if_empty(arguments)
    if arguments is not None and not isinstance(arguments, dict):
        raise invalid_arguments(("/arguments", "expected an object of the operation's arguments."))
    return arguments or {}


def _misplaced(name: str) -> Problem:
    hint = did_you_mean(name, [*_SCHEMA["properties"], *OWN_ARGUMENTS])
    detail = f"unknown argument. An operation's arguments go inside `arguments`.{hint}"
    return invalid_arguments((join_pointer([name[:80]]), detail))
