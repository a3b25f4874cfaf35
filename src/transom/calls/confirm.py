"""Asking the person before a `confirm` tool runs."""

import msgspec

from transom.model import Exchange, JsonObject, Tool
from transom.problems import Problem

_KEY = "transom_confirm"
_LONGEST_VALUE = 200
_FORM = {
    "type": "object",
    "properties": {"ok": {"type": "boolean", "title": "Go ahead", "default": True}},
}


def confirm(tool: Tool, arguments: JsonObject, exchange: Exchange) -> None:
    """Returns only if the person has said yes to this very call."""
    if not exchange.can_ask("elicitation"):
        raise confirmation_required(tool, "this client cannot be asked")
    params = {"mode": "form", "message": _question(tool, arguments), "requestedSchema": _FORM}
    answer = exchange.ask({_KEY: {"method": "elicitation/create", "params": params}}, proof=True)
    content = answer[_KEY].get("content")
    unticked = isinstance(content, dict) and content.get("ok", True) is not True
    if answer[_KEY].get("action") != "accept" or unticked:
        raise Problem(
            "declined",
            f"The person did not agree to {tool.name}, so nothing was sent. "
            "Do not call it again unless they ask.",
            retryable=True,
        )


def confirmation_required(tool: Tool, reason: str) -> Problem:
    return Problem(
        "confirmation_required",
        f"{tool.name} runs only once the person agrees, and {reason}. Nothing was sent. "
        "Call it from a client that speaks MCP 2026-07-28 and supports elicitation.",
        retryable=True,
    )


def _question(tool: Tool, arguments: JsonObject) -> str:
    lines = [f"Run {tool.name}?", tool.summary]
    for name, value in arguments.items():
        text = msgspec.json.encode(value).decode()
        lines.append(f"{name}: {text[:_LONGEST_VALUE]}{'…' * (len(text) > _LONGEST_VALUE)}")
    return "\n".join(filter(None, lines))
