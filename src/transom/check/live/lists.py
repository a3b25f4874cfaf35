"""The lists that a server announces, and what the tools among them cost in context."""

from collections import Counter
from typing import Any

import msgspec

from transom.check.live.findings import Report, Stop, quote
from transom.check.live.peer import Peer, result_of, shaped
from transom.check.live.results import (
    Cacheable,
    ListedPrompt,
    ListedResource,
    ListedTool,
    Page,
    Wire,
)
from transom.check.live.tools import check_tool
from transom.model import Json, JsonObject

_MOST_PAGES = 200
_MANY_TOOLS = 40
_MOST_TOOLS = 128
_LIST_BYTES = 60_000
_TOOL_BYTES = 16_000
_OTHER_LISTS: dict[str, type[Wire]] = {"resources": ListedResource, "prompts": ListedPrompt}


async def check_tools(peer: Peer, instructions: str) -> dict[str, ListedTool]:
    report = peer.report
    entries = await whole_list(peer, "tools")
    size = _size(entries) + len(instructions.encode())
    report.facts |= {"tools": len(entries), "contextBytes": size}
    _check_totals(report, len(entries), size)
    tools = []
    for number, entry in enumerate(entries, 1):
        name = quote(entry.get("name", f"Tool {number}"))
        if (own_size := _size(entry)) > _TOOL_BYTES:
            report.add("tool_size", f"{name} takes {own_size:,} bytes, over {_TOOL_BYTES:,}.")
        try:
            tools.append(shaped(name, entry, ListedTool))
        except Stop as stop:
            report.add(stop.code, stop.detail)
    for tool in tools:
        report.findings += check_tool(tool)
    for name, times in Counter(tool.name for tool in tools).items():
        if times > 1:
            report.add("tool_name_repeated", f"{quote(name)} is listed {times} times.")
    return {tool.name: tool for tool in tools}


async def check_other_lists(peer: Peer, capabilities: JsonObject) -> None:
    for kind, shape in _OTHER_LISTS.items():
        if kind in capabilities:
            entries = await whole_list(peer, kind)
            peer.report.facts[kind] = len(entries)
            for entry in entries:
                shaped(f"An entry of {kind}/list", entry, shape)


async def whole_list(peer: Peer, kind: str) -> list[JsonObject]:
    method = f"{kind}/list"
    entries: list[JsonObject] = []
    cursors: list[str] = []
    while len(cursors) < _MOST_PAGES:
        reply = await peer.request(method, {"cursor": cursors[-1]} if cursors else None)
        cursor = result_of(method, reply, Page).next_cursor
        if peer.is_modern:
            result_of(f"{method} on {peer.revision}", reply, Cacheable)
        listed = reply.message["result"].get(kind)
        entries += shaped(f"{kind} of {method}", listed, list[dict[str, Any]])
        if not cursor:
            return entries
        if cursor in cursors:
            break
        cursors.append(cursor)
    raise Stop("endless_list", f"{method} still had a nextCursor after {len(cursors) + 1} pages.")


def _check_totals(report: Report, tools: int, size: int) -> None:
    if tools > _MANY_TOOLS:
        code = "too_many_tools" if tools > _MOST_TOOLS else "many_tools"
        report.add(code, f"The server lists {tools} tools.")
    elif not tools:
        report.add("no_tools", "The server announces tools, and lists none.")
    if size > _LIST_BYTES:
        report.add(
            "list_size", f"Tools and instructions take {size:,} bytes, over {_LIST_BYTES:,}."
        )


def _size(value: Json) -> int:
    return len(msgspec.json.encode(value))
