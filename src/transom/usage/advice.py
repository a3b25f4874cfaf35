"""Suggests the setting that would help with a kind of failure."""

import json
from collections.abc import Mapping

from transom.model import OWN_ARGUMENTS, Tool

_DESCRIBE = "[tools.override.{tool}] description"
_TIMEOUT = "Give the API longer: [tools.override.{tool}] timeout"
_BY_OUTCOME = {
    "unknown_tool": "Agents call a name that is not served. Check [tools] include and exclude",
    "insufficient_scope": "Give callers the scope, or change it: [tools.override.{tool}] scope",
    "rate_limited": "Allow more calls: [limits] rate, or [tools.override.{tool}] rate",
    "overloaded": "Add workers, or raise [limits] in_flight or buffered_bytes",
    "upstream_timeout": _TIMEOUT,
    "outcome_unknown": _TIMEOUT,
    "upstream_unreachable": "Check that the API is up at [upstream] url",
    "upstream_redirect": "Give the API's final address in [upstream] url",
    "upstream_too_large": "Raise [limits] upstream_bytes, or fix a smaller page size",
    "confirmation_required": "No person can be asked: set [server] public_url, and a sign-in",
    "cursor_stale": "Leave more room for snapshots: [limits] stored_bytes",
    "paging_incomplete": "Say how the list pages: [tools.override.{tool}] pagination",
    "script_limit": "Raise [limits] script_seconds, script_calls or script_bytes",
    "store_unavailable": "Check the room and the health of [server] store",
}
_BY_STATUS = {
    "400": f"State the API's rule: {_DESCRIBE}",
    "401": "The API refuses the credential. Check [upstream] headers or oauth",
    "403": 'If no caller may do this, add "{tool}" to [tools] exclude',
    "404": f"Say where its ids come from: {_DESCRIBE}",
    "409": f"Say what state it needs: {_DESCRIBE}",
    "422": f"State the API's rule: {_DESCRIBE}",
    "429": "Stay under the API's own limit: [tools.override.{tool}] rate",
}


def advice(tools: Mapping[str, Tool], name: str, outcome: str, cause: str) -> str:
    """Returns advice on the setting to change for a failure, or "" if no setting helps.

    `tools` are those that are served. The rest are the `tool`, `outcome` and `cause` of a row of
    `UsageReport.failures`. The advice is plain text, and may quote a name that an agent gave.
    """
    tool = tools.get(name)
    if outcome == "invalid_arguments":
        return _for_argument(tool, cause) if tool and tool.kind != "builtin" else ""
    text = _BY_STATUS.get(cause, "") if cause.isdecimal() else _BY_OUTCOME.get(outcome, "")
    if "{tool}" in text and (tool is None or tool.kind == "builtin"):
        return ""
    return text.format(tool=tool.name if tool else "")


def _for_argument(tool: Tool, pointer: str) -> str:
    name = pointer.partition("/")[2].partition("/")[0]
    if not name or name in OWN_ARGUMENTS:
        return ""
    if name not in tool.schema()["properties"]:
        return f"If a client sends it by itself, add {json.dumps(name)} to [tools] ignore_arguments"
    return (
        f"Describe it, or give it a default: [tools.override.{tool.name}] "
        f"arguments.{json.dumps(pointer)}. If the document is too strict: validate = false"
    )
