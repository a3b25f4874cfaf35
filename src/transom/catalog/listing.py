"""What a client is told: a tool as `tools/list` shows it, and the default `instructions`."""

from collections.abc import Sequence
from typing import NamedTuple

from transom.model import JsonObject, Tool
from transom.schema import PublishedSchema, printed_size, publish, shorten

MAX_BYTES = 16_000

_MAX_ANSWER_FIELDS = 100
_CUT_NOTE = "\n\nThis schema is shortened; describe_operation opens any part. Send values whole."
_REPLACES = "\nThe body replaces what is stored, so anything that it leaves out may be erased."
_PUT_NOTES: dict[str | None, str] = {
    "merge": "\nFields that you leave out keep their values. In the body, null clears one.",
    "whole": _REPLACES,
    "replace": _REPLACES,
}
_OWN_ARGUMENTS: dict[str, JsonObject] = {
    "idempotencyKey": {"type": "string", "description": "Unique; reuse it to retry safely."},
    "ifMatch": {"type": "string", "description": "meta.etag of an earlier read."},
    "pageCursor": {"type": "string", "description": "The last nextCursor."},
    "selectFields": {
        "type": "array",
        "items": {"type": "string"},
        "description": "Dotted paths to keep.",
    },
    "returnLink": {"type": "boolean", "description": "Give a download URL, not the content."},
    "cancelJob": {"type": "boolean", "description": "Repeat a paused call with this to end it."},
}
# The built-in tools that pass on an answer from the API.
_RELAYS = ("call_read", "wait_for_result")
_ENVELOPE: JsonObject = {"data": {}, "pagination": {"type": "object"}, "meta": {"type": "object"}}
# The longest introduction. Some clients cut instructions at 2 KB, and the rules come after it.
_LONGEST_ABOUT = 600
_SEARCH = (
    "Find an operation with search_operations, in plain words; if that misses, browse a group. "
    "Run it with the tool that its `via` names. describe_operation gives its whole schema."
)
_BUILTIN_ADVICE = {
    "run_script": "To count, group, filter or join what lists hold, use run_script: one call, and "
    "only its result enters your context. For a single lookup, call the operation itself.",
    "run_write_script": "For more than a few writes, use run_write_script.",
    "search_docs": "search_docs finds sections of the guides, and get_guide reads a guide.",
    "list_api_groups": "list_api_groups and get_api_spec give the reference of the REST API.",
}
_ANSWERS = (
    "The answer is in `data`; selectFields keeps only the fields you need. "
    "While pagination.hasMore is true, repeat the call with pageCursor set to "
    "pagination.nextCursor."
)
_BARE_ANSWERS = (
    "selectFields keeps only the fields you need. When an answer gives a cursor, "
    "repeat the call with it as pageCursor to get the rest."
)
_WRITES = (
    "Give each write a new idempotencyKey, and the same key when you retry: it then runs once. "
    "After outcome_unknown, read the current state before writing again."
)
_FAILURES = "A failure's `detail` says what to do next. Wait `retryAfter` seconds if it has one."


class ListedTool(NamedTuple):
    """A tool's entry in `tools/list`, and whether its schema was shortened to fit."""

    json: JsonObject
    is_cut: bool


def list_entry(tool: Tool, envelope: bool, links: bool) -> ListedTool:
    # A client approves a tool and not a call, so the hints describe its most destructive call.
    worst = tool.as_delete() if tool.guards.deleting() else tool
    definition: JsonObject = {"name": tool.name}
    if tool.listing.title:
        definition["title"] = tool.listing.title
    definition |= {
        "description": tool.description + _put_note(tool),
        "inputSchema": {"properties": _own_arguments(tool, links)},
        "outputSchema": {"type": "object", "properties": _ENVELOPE if envelope else _bare(tool)},
        "annotations": {
            "readOnlyHint": worst.effect == "read",
            "destructiveHint": worst.effect == "delete"
            or (worst.effect == "write" and worst.listing.destructive),
            "idempotentHint": worst.effect == "read" or tool.retries.idempotent,
            "openWorldHint": tool.listing.open_world,
        },
    }
    if worst.guards.confirm:
        definition["_meta"] = {"anthropic/requiresUserInteraction": True}
    if tool.listing.publish_verbatim:
        schema, is_cut = PublishedSchema(tool.schema(), is_cut=False)
    else:
        room = MAX_BYTES - printed_size(definition) - printed_size(_CUT_NOTE)
        schema, is_cut = publish(tool.schema(), room)
    properties = schema.get("properties", {}) | _own_arguments(tool, links)
    definition["inputSchema"] = schema | {"type": "object", "properties": properties}
    if tool.input.requires_if_match:
        definition["inputSchema"]["required"] = [*schema.get("required", ()), "ifMatch"]
    if is_cut:
        definition["description"] += _CUT_NOTE
    return ListedTool(definition, is_cut)


def _own_arguments(tool: Tool, links: bool) -> JsonObject:
    is_write = tool.effect != "read"
    applies = {
        "idempotencyKey": is_write,
        "ifMatch": (is_write and tool.listing.shows_etags) or tool.input.requires_if_match,
        "pageCursor": tool.output.kind != "nothing" or tool.polling.answers_later,
        "selectFields": tool.output.kind == "json" or tool.polling.answers_later,
        "returnLink": links and tool.may_link and (tool.kind != "builtin" or tool.name in _RELAYS),
        "cancelJob": tool.retries.resumable,
    }
    return {name: schema for name, schema in _OWN_ARGUMENTS.items() if applies[name]}


def _bare(tool: Tool) -> JsonObject:
    """Returns the `outputSchema` properties for an answer with no envelope: names with no types.

    Real answers often break their documents, and clients throw on a mismatch.
    """
    return {name: {} for name in tool.output.fields()[:_MAX_ANSWER_FIELDS] or ("result",)}


def default_instructions(about: str, tools: Sequence[Tool], searches: bool, envelope: bool) -> str:
    builtin = {tool.name for tool in tools if tool.kind == "builtin"}
    lines = [
        shorten(about, _LONGEST_ABOUT),
        _SEARCH if searches else "",
        " ".join(line for name, line in _BUILTIN_ADVICE.items() if name in builtin),
        _ANSWERS if envelope else _BARE_ANSWERS,
        _WRITES if any(tool.effect != "read" for tool in tools) else "",
        _FAILURES,
    ]
    return "\n".join(filter(None, lines))


def _put_note(tool: Tool) -> str:
    return _PUT_NOTES.get(tool.input.put_mode, "") if tool.http.method == "PUT" else ""
