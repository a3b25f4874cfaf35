"""A tool as `tools/list` shows it."""

from typing import NamedTuple

from transom.catalog.schemas import Published, printed_size, publish
from transom.model import JsonObject, Tool

MAX_BYTES = 16_000

_MAX_ANSWER_FIELDS = 100
_CUT_NOTE = "\n\nThis schema is shortened; describe_operation opens any part. Send values whole."
_OWN_ARGUMENTS: dict[str, JsonObject] = {
    "idempotencyKey": {"type": "string", "description": "Unique; reuse it to retry safely."},
    "ifMatch": {"type": "string", "description": "meta.etag of an earlier read."},
    "pageCursor": {"type": "string", "description": "The last nextCursor."},
    "selectFields": {
        "type": "array",
        "items": {"type": "string"},
        "description": "Dotted paths to keep.",
    },
}
_ENVELOPE: JsonObject = {"data": {}, "pagination": {"type": "object"}, "meta": {"type": "object"}}


class Definition(NamedTuple):
    json: JsonObject
    is_cut: bool


def define(tool: Tool, envelope: bool) -> Definition:
    definition: JsonObject = {"name": tool.name}
    if tool.title:
        definition["title"] = tool.title
    definition |= {
        "description": tool.description,
        "inputSchema": {"properties": _own_arguments(tool)},
        "outputSchema": {"type": "object", "properties": _ENVELOPE if envelope else _bare(tool)},
        "annotations": {
            "readOnlyHint": tool.effect == "read",
            "destructiveHint": tool.effect == "delete",
            "idempotentHint": tool.effect == "read" or tool.idempotent,
            "openWorldHint": tool.open_world,
        },
    }
    if tool.confirm:
        definition["_meta"] = {"anthropic/requiresUserInteraction": True}
    if tool.publish_verbatim:
        schema, is_cut = Published(tool.schema(), is_cut=False)
    else:
        room = MAX_BYTES - printed_size(definition) - printed_size(_CUT_NOTE)
        schema, is_cut = publish(tool.schema(), room)
    properties = schema.get("properties", {}) | _own_arguments(tool)
    definition["inputSchema"] = schema | {"type": "object", "properties": properties}
    if is_cut:
        definition["description"] += _CUT_NOTE
    return Definition(definition, is_cut)


def _own_arguments(tool: Tool) -> JsonObject:
    is_write = tool.effect != "read"
    applies = {
        "idempotencyKey": is_write,
        "ifMatch": is_write and tool.shows_etags,
        "pageCursor": tool.answers != "nothing",
        "selectFields": tool.answers == "json",
    }
    return {name: schema for name, schema in _OWN_ARGUMENTS.items() if applies[name]}


def _bare(tool: Tool) -> JsonObject:
    """Names without types: answers break their documents, and clients throw on a mismatch."""
    return {name: {} for name in tool.answer_fields()[:_MAX_ANSWER_FIELDS] or ("result",)}
