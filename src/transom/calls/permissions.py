"""Decides whether a call may run, by its scope and its parent calls."""

from transom.config import ToolsSettings
from transom.model import Call, Caller, RequestContext, Tool
from transom.problems import Problem, insufficient_scope

MAX_DEPTH = 32


class Permissions:
    """Enforces scopes, read-only mode, and the rules for inner calls."""

    def __init__(self, settings: ToolsSettings) -> None:
        self._read_only = settings.read_only

    def check(
        self, tool: Tool, caller: Caller, request_context: RequestContext, parent: Call | None
    ) -> None:
        if not tool.allows(caller):
            raise insufficient_scope(tool.name, tool.needed_scope)
        if tool.effect != "read" and (self._read_only or request_context.read_only):
            raise _forbidden(f"{tool.name} writes, and only reads are allowed here")
        if parent is not None:
            _check_inner(tool, parent)


def _check_inner(tool: Tool, parent: Call) -> None:
    if sum(1 for _ in parent.chain()) >= MAX_DEPTH:
        raise Problem(
            "nested_too_deep",
            f"{parent.tool.name} called {tool.name} past the limit of {MAX_DEPTH} nested "
            "calls. A tool is probably calling itself: tell the server's operator.",
        )
    if any(call.tool.guards.calls_as_agent for call in parent.chain()):
        _check_in_script(tool, parent)
    if tool.effect != "read" and parent.tool.effect == "read" and not _holds_writes(parent):
        raise _forbidden(read_calls_write(parent.tool, tool).removesuffix("."))


def read_calls_write(reader: Tool, writer: Tool) -> str:
    """Returns the message for a read tool that calls a write tool.

    Clients run a read without asking, and repeat it, so a read may not write at any depth.
    """
    return (
        f"{reader.name} is a read, and calls {writer.name}, which writes. The server's operator "
        f'must give {reader.name} effect="write" or, if {writer.name} only reads, set '
        f'effect = "read" under [tools.override.{writer.name}].'
    )


def _check_in_script(tool: Tool, parent: Call) -> None:
    """Raises `forbidden` if a script starts a script, or makes a write that it did not declare.

    At any depth, a script may write only what the person saw when they approved it.
    """
    if tool.guards.calls_as_agent:
        raise _forbidden("A script cannot start another script")
    if tool.effect == "read" or not parent.tool.guards.calls_as_agent or _holds_writes(parent):
        return
    if parent.tool.effect == "read":
        reason = f"{tool.name} writes, and {parent.tool.name} may only read"
        raise _forbidden(f"{reason}. Use preview_script, and then run_write_script")
    if tool.name not in parent.arguments["operations"]:
        raise _forbidden(f"{tool.name} writes, and `operations` does not name it")


def _holds_writes(call: Call) -> bool:
    return call.dry_run is not None and call.tool.guards.calls_as_agent


def _forbidden(reason: str) -> Problem:
    return Problem("forbidden", f"{reason}. Nothing was sent.", retryable=True)
