"""`search_operations` and `describe_operation`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, repeat

from transom.catalog.dispatch import how_to_run, operation_named
from transom.catalog.listing import MAX_BYTES
from transom.config.placeholders import WORKSPACE
from transom.model import Call, Caller, JsonObject, Listing, PageInfo, Result, SearchLog, Tool
from transom.problems import did_you_mean, insufficient_scope, invalid_arguments
from transom.schema import publish, shorten
from transom.search import LONGEST_QUERY, OperationSearch
from transom.search.text import stems
from transom.workspaces import has_several

SEARCH = "search_operations"
DESCRIBE = "describe_operation"

_MAX_ASKED = 8
_DEFAULT_HITS = 10
_DEFAULT_BROWSED = 50
_GROUP_NAME_BYTES = 1500
_LONGEST_SUMMARY = 120
# An agent nearly always takes one of the first hits, so those show more optional arguments.
_OPTIONAL_ROOM = (320, 160, 160, 60, 60)
_SEARCH_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        "query": {"type": "string", "description": "What you want to do, in plain words."},
        "group": {"type": "string", "description": "Look in one group. Alone, lists it."},
        "limit": {"type": "integer", "minimum": 1, "default": _DEFAULT_HITS},
    },
}
_DESCRIBE_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        "operation": {"type": "string", "description": "Its name."},
        "pointer": {"type": "string", "description": "A part to open, as in [cut: /body/a]."},
    },
    "required": ["operation"],
}


class _UnscopedTool(Tool):
    """A tool that needs no scope, since it shows each caller only the tools that they may call."""

    __slots__ = ()

    def allows(self, caller: Caller) -> bool:
        return True


def search_tool(operations: Sequence[Tool], search: OperationSearch) -> Tool:
    served = set(operations)  # The index may be shared with a wider toolset.

    async def run(call: Call) -> Result:
        query = call.arguments.get("query", "").strip()[:LONGEST_QUERY]
        group = _group_named(call.arguments.get("group", "").strip(), operations, call.caller)

        def allowed(tool: Tool) -> bool:
            return tool in served and tool.allows(call.caller)

        def wanted(tool: Tool) -> bool:
            return (not group or tool.listing.group == group) and allowed(tool)

        limit = int(call.arguments.get("limit", _DEFAULT_HITS if query else _DEFAULT_BROWSED))
        limit = min(limit, len(operations))
        if query:
            found = await search.find(query, wanted, limit)
            rooms, asked = chain(_OPTIONAL_ROOM, repeat(0)), stems(query)[:_MAX_ASKED]
            hits = [hit(tool, call.caller, allowed, next(rooms), asked) for tool in found]
            return Result(hits, usage=SearchLog(query, tuple(tool.name for tool in found)))
        await search.indexed()
        members = list(filter(wanted, operations))
        start = int(call.page_token or 0)
        has_more = start + limit < len(members)
        return Result(
            [hit(tool, call.caller, allowed) for tool in members[start : start + limit]],
            page=PageInfo((), str(start + limit) if has_more else None, has_more, len(members)),
        )

    def hit(
        tool: Tool,
        caller: Caller,
        allowed: Callable[[Tool], bool],
        room: int = 0,
        asked: Sequence[str] = (),
    ) -> JsonObject:
        summary = shorten(tool.listing.summary or tool.description, _LONGEST_SUMMARY)
        needs, arguments = search.needs(tool, allowed), search.arguments(tool, room, asked)
        if tool.guards.workspace == "required" and has_several(caller):
            arguments = {WORKSPACE: "string"} | arguments
        return {
            "name": tool.name,
            "summary": f"Deprecated. {summary}" if tool.listing.deprecated else summary,
            **how_to_run(tool),
            "group": tool.listing.group,
            "arguments": arguments,
        } | ({"needs": needs} if needs else {})

    return _UnscopedTool(
        name=SEARCH,
        description="Find API operations, best first. Each hit has the tool to run it with "
        "(via), its main arguments, where ? marks an optional one, and the operations that find "
        "the ids it needs.",
        effect="read",
        kind="builtin",
        listing=Listing(title="Find an operation", open_world=False),
        schema=lambda: _SEARCH_SCHEMA,
        run=run,
    )


def with_group_names(tool: Tool, operations: Sequence[Tool]) -> Tool:
    """Returns the search tool with as many group names as fit in its description.

    The largest groups are chosen first.
    """
    groups = _groups(operations)
    named, room = [], _GROUP_NAME_BYTES
    for group in groups:
        if (room := room - len(group.encode()) - 2) >= 0:
            named.append(group)
    if not named:
        return tool
    rest = f", and {len(groups) - len(named)} more" if len(named) < len(groups) else ""
    return replace(
        tool, description=f"{tool.description} Groups: {', '.join(sorted(named))}{rest}."
    )


def describe_tool(
    operations: Mapping[str, Tool], define: Callable[[Tool, Caller], JsonObject]
) -> Tool:
    async def run(call: Call) -> Result:
        tool = operation_named(call.arguments["operation"], operations, call.caller)
        if not tool.allows(call.caller):
            raise insufficient_scope(tool.name, tool.needed_scope)
        if pointer := call.arguments.get("pointer", "").strip("#/ "):
            return Result(_part(tool, f"/{pointer}"))
        described = define(tool, call.caller) | how_to_run(tool)
        described["examples"] = list(tool.listing.examples())
        if fields := tool.output.fields():
            described["answerFields"] = list(fields)
        return Result(described)

    return _UnscopedTool(
        name=DESCRIBE,
        description="Get an operation's whole definition, with examples.",
        effect="read",
        kind="builtin",
        listing=Listing(title="Describe an operation", open_world=False),
        schema=lambda: _DESCRIBE_SCHEMA,
        run=run,
    )


def _part(tool: Tool, pointer: str) -> JsonObject:
    try:
        schema = publish(tool.schema(), MAX_BYTES, pointer).schema
    except LookupError as error:
        raise invalid_arguments(("/pointer", str(error))) from None
    return {"name": tool.name, "pointer": pointer, "schema": schema}


def _groups(operations: Sequence[Tool]) -> list[str]:
    return [
        group
        for group, _ in Counter(tool.listing.group for tool in operations).most_common()
        if group
    ]


def _group_named(name: str, operations: Sequence[Tool], caller: Caller) -> str:
    if not name:
        return ""
    groups = _groups([tool for tool in operations if tool.allows(caller)])
    if name in groups:
        return name
    for group in groups:
        if group.casefold() == name.casefold():
            return group
    hint = did_you_mean(name, groups, 3) or f" The groups are: {', '.join(groups[:300])}."
    raise invalid_arguments(("/group", f"there is no group {name[:80]}.{hint}"))
