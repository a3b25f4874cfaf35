"""Says what would help with a kind of failure.

A refusal is better than a wrong result, so no advice makes a refused call pass as something else.
None suggests a default, `validate = false`, a fixed page size, a wider `include` or `scope`, or
ignoring an argument that may mean something.
"""

from collections.abc import Mapping

from transom.answers.paths import folded
from transom.config.placeholders import WORKSPACE
from transom.model import OWN_ARGUMENTS, Tool, split_pointer
from transom.model.tool import CANCEL_JOB
from transom.naming import toml_key, toml_value
from transom.problems import nearest
from transom.schema import ShapeResolver
from transom.usage.tables import OTHER

# The setting replaces the description, whose present text agents still need.
_DESCRIPTION = "in {override} description, after the present text."
_BY_OUTCOME = {
    "insufficient_scope": "Callers lack the scope {scope}. Give it only to those who should have "
    "it, since it may allow other tools too.",
    "rate_limited": "See first whether one account is looping. If the calls are wanted, raise "
    "[limits] rate, or the tool's own rate.",
    "overloaded": "Add workers or, if there is memory to spare, raise [limits] in_flight or "
    "buffered_bytes.",
    "upstream_timeout": "If the API is only slow, give it longer: {override} timeout.",
    "outcome_unknown": "Each of these writes may have happened, so look in the API before you "
    "repeat one.",
    "upstream_unreachable": "Check that the API is up at [upstream] url.",
    "upstream_redirect": "If the API has moved, change [upstream] url. The credential is sent "
    "there, so use only an address that is the API's own.",
    "upstream_too_large": "If there is memory to spare, raise [limits] upstream_bytes.",
    "confirmation_required": "No person can be asked. Set [server] public_url, and a sign-in.",
    "cursor_stale": "If this happens soon after a first page, leave more room for snapshots: "
    "[limits] stored_bytes.",
    "paging_incomplete": "Run `transom probe` to see how the list pages. If transom has it wrong, "
    "give the API's own rule in {override} pagination, and probe again.",
    "script_limit": "If the scripts are sound, raise [limits] script_seconds, script_calls or "
    "script_bytes.",
    "store_unavailable": "Check the room and the health of [server] store.",
}
_BY_STATUS = {
    "400": f"State the API's rule {_DESCRIPTION}",
    "401": "The API refuses the credential that it was sent. Callers who bring their own must "
    "sign in again. If it is the server's, renew it under [upstream].",
    "403": 'If no caller may do this, add "{tool}" to [tools] exclude.',
    "404": f"Say where its ids come from {_DESCRIPTION}",
    "409": f"Say what state it needs {_DESCRIPTION}",
    "422": f"State the API's rule {_DESCRIPTION}",
    "429": "This is the API's own limit. Slow each caller down with {override} rate.",
}
# Other spellings of what clients add to every call.
_ADDED_BY_CLIENTS = ("toolcallid", "tooluseid", "waitforprevious")
# transom's own arguments, and what stands for a name that was not kept.
_NOT_ADVISED = OWN_ARGUMENTS | {CANCEL_JOB, WORKSPACE, "*", ""}


def advice(tools: Mapping[str, Tool], name: str, outcome: str, cause: str) -> str:
    """Returns a sentence or two on what would help with a failure, or "" if nothing is known to.

    `tools` are those that are served. The rest are the `tool`, `outcome` and `cause` of a row of
    `UsageReport.failures`. The advice is plain text, and may quote a name that an agent gave.
    """
    if outcome == "unknown_tool":
        return _for_unknown_tool(tools, cause)
    tool = tools.get(name)
    tool = tool if tool and tool.kind != "builtin" else None  # Settings do not shape a built-in.
    if outcome == "invalid_arguments" and not cause.isdecimal():
        return _for_argument(tool, cause) if tool and cause.startswith("/") else ""
    # No status may hide that a write could have happened.
    by_status = "" if outcome == "outcome_unknown" else _BY_STATUS.get(cause)
    text = by_status or _BY_OUTCOME.get(outcome, "")
    if tool is None:
        return "" if "{" in text else text
    return text.format(tool=tool.name, override=_override(tool), scope=tool.needed_scope)


def _for_unknown_tool(tools: Mapping[str, Tool], name: str) -> str:
    if name in ("", OTHER):
        return ""
    if name in tools:
        return "The tool exists, but was not served at the time, at that address or in that way."
    if near := nearest(name, tools, 1):
        return (
            f"No tool has this name. The nearest is {near[0]}. If agents mean that one, name it in "
            "[server] instructions."
        )
    return "No tool has this name, or one like it. Say in [server] instructions what to use."


def _for_argument(tool: Tool, pointer: str) -> str:
    first, *rest = steps = split_pointer(pointer)
    shapes = ShapeResolver(tool.schema())
    known = shapes.root.properties
    if first not in known:
        in_body = first in shapes.of(known.get("body", ())).properties
        return "" if first in _NOT_ADVISED else _for_unknown_argument(tool, first, in_body)
    shape = shapes.root
    for step in steps[:-1]:
        shape = shapes.of(shape.properties.get(step) or shape.other_properties or shape.items)
    is_unknown = rest and steps[-1] not in shape.properties
    if is_unknown and (near := nearest(steps[-1], shape.properties, 1)):
        return _for_typo(tool, steps[-1], near[0])
    return f"Say what {toml_value('.'.join(steps))} takes, with an example, {_describe(tool)}"


def _for_unknown_argument(tool: Tool, name: str, is_in_body: bool) -> str:
    if is_in_body:
        return f"{toml_value(name)} belongs inside body. Show an example {_describe(tool)}"
    if near := nearest(name, [*tool.schema()["properties"], *OWN_ARGUMENTS], 1):
        return _for_typo(tool, name, near[0])
    if folded(name) in _ADDED_BY_CLIENTS:
        return (
            "Some clients add this to every call. Only if it means nothing to the API, not even as "
            f"a filter, add {toml_value(name)} to [tools] ignore_arguments."
        )
    return (
        f"The tool has no argument {toml_value(name)}. Agents may want a filter or a field that it "
        f"lacks, so the refusal is right. Say what to do instead {_describe(tool)}"
    )


def _for_typo(tool: Tool, name: str, near: str) -> str:
    return (
        f"There is no {toml_value(name)}, and the nearest name is {toml_value(near)}. If this goes "
        f"on, show an example {_describe(tool)}"
    )


def _describe(tool: Tool) -> str:
    return _DESCRIPTION.format(override=_override(tool))


def _override(tool: Tool) -> str:
    return f"[tools.override.{toml_key(tool.name)}]"
