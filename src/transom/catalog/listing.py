"""What a client is told: a tool as `tools/list` shows it, and the default `instructions`."""

from collections.abc import Sequence
from typing import NamedTuple

from transom.model import JsonObject, Tool
from transom.naming import as_title
from transom.schema import PublishedSchema, printed_size, publish, shorten, without_blank_choices
from transom.workspaces import with_workspace_argument

MAX_BYTES = 16_000
LONGEST_TEXT = 2048
"""Claude Code is reported to cut descriptions and instructions here. 2.1.358 shows more."""

_MAX_ANSWER_FIELDS = 100
CUT_NOTE = "\n\nThis schema is shortened; describe_operation opens any part. Send values whole."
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
# The longest introduction, which leaves room within `LONGEST_TEXT` for the rules that follow it.
_LONGEST_ABOUT = 600
_SEARCH = (
    "Find an operation with search_operations, in plain words; if that misses, browse a group. "
    "Run it with the tool that its `via` names. describe_operation gives its whole schema."
)
_BUILTIN_ADVICE = {
    "run_script": "To count, group, filter or join what lists hold, use run_script: one call, and "
    "only its result enters your context. For a single lookup, call the operation itself.",
    "run_write_script": "For more than a few writes, call preview_script, show the person its "
    "summary and url, and then give its plan to run_write_script.",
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
    title = (tool.listing.title or "").strip() or as_title(tool.name)
    definition: JsonObject = {
        "name": tool.name,
        "title": title,
        "description": _with_notes(tool.description, _put_note(tool)),
        "inputSchema": {"properties": _own_arguments(tool, links)},
        "outputSchema": {"type": "object", "properties": _ENVELOPE if envelope else _bare(tool)},
        "annotations": {
            "title": title,  # Anthropic's review, and clients before 2025-06-18, look here.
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
        schema, is_cut = PublishedSchema(without_blank_choices(tool.schema()), is_cut=False)
    else:
        room = MAX_BYTES - printed_size(definition) - printed_size(CUT_NOTE)
        if use := tool.guards.workspace:
            room -= printed_size(with_workspace_argument({}, use))
        schema, is_cut = publish(tool.schema(), room)
    properties = schema.get("properties", {}) | _own_arguments(tool, links)
    definition["inputSchema"] = schema | {"type": "object", "properties": properties}
    if tool.input.requires_if_match:
        definition["inputSchema"]["required"] = [*schema.get("required", ()), "ifMatch"]
    if is_cut:
        definition["description"] = _with_notes(tool.description, _put_note(tool) + CUT_NOTE)
    return ListedTool(definition, is_cut)


def without_added_titles(tool: Tool, definition: JsonObject) -> JsonObject:
    """Returns a tool's entry with no title but its own, and that only once."""
    hints = {key: value for key, value in definition["annotations"].items() if key != "title"}
    kept = {key: value for key, value in definition.items() if key != "title" or tool.listing.title}
    return kept | {"annotations": hints}


def fits_in_description(text: str) -> bool:
    """Whether a client shows all of `text`. JavaScript counts its length in units of UTF-16."""
    return len(text.encode("utf-16-le", "surrogatepass")) <= 2 * LONGEST_TEXT


def _with_notes(description: str, notes: str) -> str:
    """Adds transom's notes to a description: at its end, or first if a client would cut them."""
    if not notes or fits_in_description(description + notes):
        return description + notes
    return f"{notes.strip()}\n\n{description}"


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
