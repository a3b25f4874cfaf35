"""Encodes content blocks and tool results in the form that the client's revision can read."""

import msgspec

from transom.calls import ToolResponse
from transom.model import Audio, Block, Contents, Embedded, Image, JsonObject, Link, Text
from transom.protocol.jsonrpc import without_nulls
from transom.protocol.revisions import Revision


def tool_result(reply: ToolResponse, revision: Revision) -> JsonObject:
    content = [{"type": "text", "text": reply.body.decode()}]
    if reply.outcome != "ok":
        # No structuredContent: TypeScript 1.x checks it against outputSchema even on errors.
        return {"content": content, "isError": True}
    if reply.blocks:
        content += [block_of(block, revision) for block in reply.blocks]
    result = {"content": content, "structuredContent": msgspec.Raw(reply.body)}
    return result if reply.meta is None else result | {"_meta": reply.meta}


def block_of(block: Block, revision: Revision) -> JsonObject:
    """Returns `block` as JSON. A kind of block that `revision` lacks is sent as text."""
    match block:
        case Text():
            return {"type": "text", "text": block.text}
        case Image():
            return {"type": "image", "data": block.data, "mimeType": block.mime_type}
        case Audio() if revision.audio:
            return {"type": "audio", "data": block.data, "mimeType": block.mime_type}
        case Audio():
            text = f"Audio ({block.mime_type}, {len(block.data)} bytes) needs a newer MCP revision."
            return {"type": "text", "text": text}
        case Embedded():
            return {"type": "resource", "resource": contents_of(block.contents)}
        case Link() if revision.resource_links:
            return without_nulls(
                type="resource_link", uri=block.uri, name=block.name, mimeType=block.mime_type
            )
        case Link():
            return {"type": "text", "text": f"{block.name}: {block.uri}"}


def contents_of(contents: Contents) -> JsonObject:
    return without_nulls(
        uri=contents.uri, mimeType=contents.mime_type, text=contents.text, blob=contents.blob
    )
