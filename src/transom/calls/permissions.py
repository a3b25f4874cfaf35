"""Decides whether a call may run, by its scope, its parent calls and confirmation."""

from transom.config import ToolsSettings
from transom.model import Call, Caller, RequestContext, Tool
from transom.model.values import encode_json
from transom.problems import Problem, insufficient_scope

MAX_DEPTH = 32

_QUESTION_KEY = "transom_confirm"
_LONGEST_VALUE = 200
# Room for every name in `operations`, and for most scripts.
_LONGEST_SCRIPT = 4000
_FORM = {
    "type": "object",
    "properties": {"ok": {"type": "boolean", "title": "Go ahead", "default": True}},
}


class Permissions:
    """Enforces scopes, read-only mode, the rules for inner calls, and `[tools] ask`."""

    def __init__(self, settings: ToolsSettings) -> None:
        self._ask = settings.ask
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

    def confirm(self, call: Call) -> None:
        """With `[tools] ask` on, raises unless the person has confirmed this exact call."""
        if not self._ask:
            return
        tool, parent = call.tool, call.parent
        if parent is not None:
            # To ask now would run the calling tool again from its start.
            if not parent.tool.guards.confirm:
                raise _confirmation_required(tool, f"{parent.tool.name} does not ask for that")
        elif not call.request_context.can_ask("elicitation"):
            raise _confirmation_required(tool, "this client cannot be asked")
        elif not _person_agrees(call):
            raise Problem(
                "declined",
                f"The person did not agree to {tool.name}, so nothing was sent. "
                "Do not call it again unless they ask.",
                retryable=True,
            )


def _check_inner(tool: Tool, parent: Call) -> None:
    if sum(1 for _ in parent.chain()) >= MAX_DEPTH:
        raise Problem(
            "nested_too_deep",
            f"{parent.tool.name} called {tool.name} past the limit of {MAX_DEPTH} nested "
            "calls. A tool is probably calling itself: tell the server's operator.",
        )
    if any(call.tool.guards.calls_as_agent for call in parent.chain()):
        _check_in_script(tool, parent)
    if tool.effect != "read" and parent.tool.effect == "read":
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
    if tool.effect == "read" or not parent.tool.guards.calls_as_agent:
        return
    if parent.tool.effect == "read":
        reason = f"{tool.name} writes, and {parent.tool.name} may only read"
        raise _forbidden(f"{reason}. Use run_write_script")
    if tool.name not in parent.arguments["operations"]:
        raise _forbidden(f"{tool.name} writes, and `operations` does not name it")


def _person_agrees(call: Call) -> bool:
    lines = [f"Run {call.tool.name}?", call.tool.listing.summary]
    longest = _LONGEST_SCRIPT if call.tool.guards.calls_as_agent else _LONGEST_VALUE
    for name, value in call.arguments.items():
        text = encode_json(value).decode()
        lines.append(f"{name}: {text[:longest]}{'…' * (len(text) > longest)}")
    params = {"mode": "form", "message": "\n".join(filter(None, lines)), "requestedSchema": _FORM}
    question = {"method": "elicitation/create", "params": params}
    answer = call.request_context.ask({_QUESTION_KEY: question}, proof=True)[_QUESTION_KEY]
    content = answer.get("content")
    unticked = isinstance(content, dict) and content.get("ok", True) is not True
    return answer.get("action") == "accept" and not unticked


def _forbidden(reason: str) -> Problem:
    return Problem("forbidden", f"{reason}. Nothing was sent.", retryable=True)


def _confirmation_required(tool: Tool, reason: str) -> Problem:
    return Problem(
        "confirmation_required",
        f"{tool.name} runs only once the person agrees, and {reason}. Nothing was sent. "
        "Call it from a client that speaks MCP 2026-07-28 and supports elicitation.",
        retryable=True,
    )
