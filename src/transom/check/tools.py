"""Checks of a server's lists, of each tool's definition, and of the calls that were asked for."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import jsonschema_rs
from msgspec import UNSET

from transom.check.client import CheckClient, header_value, parse_as, result_of
from transom.check.findings import Finding, Report, StageError, finding, quote
from transom.check.results import (
    CacheableResult,
    CallToolResult,
    McpObject,
    PaginatedResult,
    PromptEntry,
    ResourceEntry,
    ToolEntry,
)
from transom.check.schemas import header_annotations, input_faults, output_faults
from transom.model import JsonObject, at_pointer, join_pointer, json_size
from transom.problems import did_you_mean

_MAX_PAGES = 200
_MANY_TOOLS = 40
_MAX_TOOLS = 128
_LIST_BYTES = 60_000
_TOOL_BYTES = 16_000
_OTHER_LISTS: dict[str, type[McpObject]] = {"resources": ResourceEntry, "prompts": PromptEntry}
_LEGAL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_SAFE_NAME = re.compile(r"[A-Za-z0-9_-]{1,59}")
_ANSWER_BYTES = 100_000


async def check_tools(client: CheckClient, instructions: str) -> dict[str, ToolEntry]:
    report = client.report
    entries = await list_all(client, "tools")
    size = json_size(entries) + len(instructions.encode())
    report.facts |= {"tools": len(entries), "contextBytes": size}
    _check_totals(report, len(entries), size)
    tools = []
    for number, entry in enumerate(entries, 1):
        name = quote(entry.get("name", f"Tool {number}"))
        if (own_size := json_size(entry)) > _TOOL_BYTES:
            report.add("tool_size", f"{name} takes {own_size:,} bytes, over {_TOOL_BYTES:,}.")
        try:
            tools.append(parse_as(name, entry, ToolEntry))
        except StageError as failure:
            report.add(failure.code, failure.detail)
    for tool in tools:
        report.findings += check_tool(tool)
    for name, times in Counter(tool.name for tool in tools).items():
        if times > 1:
            report.add("tool_name_repeated", f"{quote(name)} is listed {times} times.")
    return {tool.name: tool for tool in tools}


async def check_other_lists(client: CheckClient, capabilities: JsonObject) -> None:
    for kind, expected in _OTHER_LISTS.items():
        if kind in capabilities:
            entries = await list_all(client, kind)
            client.report.facts[kind] = len(entries)
            for entry in entries:
                parse_as(f"An entry of {kind}/list", entry, expected)


async def list_all(client: CheckClient, kind: str) -> list[JsonObject]:
    method = f"{kind}/list"
    entries: list[JsonObject] = []
    cursors: list[str] = []
    while len(cursors) < _MAX_PAGES:
        reply = await client.request(method, {"cursor": cursors[-1]} if cursors else None)
        cursor = result_of(method, reply, PaginatedResult).next_cursor
        if client.is_modern:
            result_of(f"{method} on {client.revision}", reply, CacheableResult)
        listed = reply.message["result"].get(kind)
        entries += parse_as(f"{kind} of {method}", listed, list[dict[str, Any]])
        if not cursor:
            return entries
        if cursor in cursors:
            break
        cursors.append(cursor)
    raise StageError(
        "endless_list", f"{method} still had a nextCursor after {len(cursors) + 1} pages."
    )


def _check_totals(report: Report, tools: int, size: int) -> None:
    if tools > _MANY_TOOLS:
        code = "too_many_tools" if tools > _MAX_TOOLS else "many_tools"
        report.add(code, f"The server lists {tools} tools.")
    elif not tools:
        report.add("no_tools", "The server announces tools, and lists none.")
    if size > _LIST_BYTES:
        report.add(
            "list_size", f"Tools and instructions take {size:,} bytes, over {_LIST_BYTES:,}."
        )


def check_tool(tool: ToolEntry) -> Iterator[Finding]:
    name, hints = quote(tool.name), tool.annotations
    if not _LEGAL_NAME.fullmatch(tool.name):
        yield finding("tool_name", f'"{name}" is not a legal name.')
    elif not _SAFE_NAME.fullmatch(tool.name):
        yield finding("tool_name_risky", f"{name} is legal, but not every client takes it.")
    if not tool.description.strip():
        yield finding("no_description", f"{name} has no description.")
    if hints.read_only_hint is UNSET and hints.destructive_hint is UNSET:
        yield finding("no_hints", f"{name} does not say whether it reads or writes.")
    elif hints.read_only_hint is True and hints.destructive_hint is True:
        yield finding("hints_disagree", f"{name} is both read-only and destructive.")
    for code, pointer, detail in input_faults(tool.input_schema):
        yield finding(code, f"{name}, inputSchema{quote(pointer)}: {detail}")
    if tool.output_schema is not UNSET:
        for code, pointer, detail in output_faults(tool.output_schema):
            yield finding(code, f"{name}, outputSchema{quote(pointer)}: {detail}")


async def check_call(
    client: CheckClient, tools: Mapping[str, ToolEntry], name: str, arguments: JsonObject
) -> None:
    tool = tools.get(name)
    mirrored = _parameter_headers(tool, arguments) if tool and client.is_modern else None
    reply = await client.request("tools/call", {"name": name, "arguments": arguments}, mirrored)
    if not reply.has_result:
        hint = "" if tool else did_you_mean(name, tools)
        raise StageError("call_failed", f"{name} got {reply}{hint * (hint not in str(reply))}")
    result = result_of(name, reply, CallToolResult)
    client.report.facts.setdefault("called", []).append(name)
    text = "".join(block.text for block in result.content)
    if result.is_error:
        client.report.add("call_failed", f"{name} answered with an error: {quote(text)}")
    if (size := len(text.encode())) > _ANSWER_BYTES:
        client.report.add("answer_size", f"{name} gave {size:,} bytes, over {_ANSWER_BYTES:,}.")
    if tool and tool.output_schema is not UNSET and (why := _mismatch(tool.output_schema, result)):
        client.report.add("output_mismatch", f"{name}: {why}.")


def _mismatch(schema: JsonObject, result: CallToolResult) -> str | None:
    if result.structured_content is UNSET:
        return None if result.is_error else "it has an outputSchema, and sent no structuredContent"
    try:
        validator = jsonschema_rs.validator_for(schema, validate_formats=True, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError):
        return "its outputSchema cannot be compiled"
    for error in validator.iter_errors(result.structured_content):
        return f"structuredContent{join_pointer(error.instance_path)}: {quote(error.message)}"
    return None


def _parameter_headers(tool: ToolEntry, arguments: JsonObject) -> dict[str, str]:
    headers = {}
    for path, name, is_legal in header_annotations(tool.input_schema):
        with suppress(LookupError):
            if is_legal and (value := at_pointer(arguments, join_pointer(path[1::2]))) is not None:
                headers[f"Mcp-Param-{name}"] = header_value(value)
    return headers
