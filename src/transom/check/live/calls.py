"""A call that the person asked for, and whether clients can use its answer."""

from collections.abc import Mapping
from contextlib import suppress

import jsonschema_rs
from msgspec import UNSET

from transom.check.live.findings import Stop, quote
from transom.check.live.peer import Peer, header_value, result_of
from transom.check.live.results import Called, ListedTool
from transom.check.live.schemas import header_marks
from transom.model import JsonObject, at_pointer, join_pointer
from transom.problems import did_you_mean

_ANSWER_BYTES = 100_000


async def check_call(
    peer: Peer, tools: Mapping[str, ListedTool], name: str, arguments: JsonObject
) -> None:
    tool = tools.get(name)
    mirrored = _mirrored(tool, arguments) if tool and peer.is_modern else None
    reply = await peer.request("tools/call", {"name": name, "arguments": arguments}, mirrored)
    if not reply.has_result:
        hint = "" if tool else did_you_mean(name, tools)
        raise Stop("call_failed", f"{name} got {reply}{hint * (hint not in str(reply))}")
    result = result_of(name, reply, Called)
    peer.report.facts.setdefault("called", []).append(name)
    text = "".join(block.text for block in result.content)
    if result.is_error:
        peer.report.add("call_failed", f"{name} answered with an error: {quote(text)}")
    if (size := len(text.encode())) > _ANSWER_BYTES:
        peer.report.add("answer_size", f"{name} gave {size:,} bytes, over {_ANSWER_BYTES:,}.")
    if tool and tool.output_schema is not UNSET and (flaw := _flaw(tool.output_schema, result)):
        peer.report.add("output_mismatch", f"{name}: {flaw}.")


def _flaw(schema: JsonObject, result: Called) -> str | None:
    if result.structured_content is UNSET:
        return None if result.is_error else "it has an outputSchema, and sent no structuredContent"
    try:
        validator = jsonschema_rs.validator_for(schema, validate_formats=True, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError):
        return "its outputSchema cannot be compiled"
    for error in validator.iter_errors(result.structured_content):
        return f"structuredContent{join_pointer(error.instance_path)}: {quote(error.message)}"
    return None


def _mirrored(tool: ListedTool, arguments: JsonObject) -> dict[str, str]:
    headers = {}
    for path, name, is_legal in header_marks(tool.input_schema):
        with suppress(LookupError):
            if is_legal and (value := at_pointer(arguments, join_pointer(path[1::2]))) is not None:
                headers[f"Mcp-Param-{name}"] = header_value(value)
    return headers
