"""Which tools there are, which of them a caller sees, and which one a call means."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import msgspec

from transom.catalog.definitions import MAX_BYTES, Definition, define
from transom.catalog.dispatch import DOORS, unwrap, via
from transom.catalog.finding import DESCRIBE, SEARCH, describe_tool, naming_groups, search_tool
from transom.catalog.instructions import default_instructions
from transom.catalog.schemas import printed_size
from transom.catalog.search import Search
from transom.config import Mode, Settings
from transom.model import Caller, JsonObject, Offer, Tool
from transom.problems import SetupError, did_you_mean, invalid_arguments

_DIRECT_TOOLS = 40
_DIRECT_BYTES = 60_000
_CACHED_LISTINGS = 32


class UnknownTool(Exception):
    """No tool has the name. The message gives the nearest ones that the caller can see."""


class Catalog:
    """Here an operation is any tool but transom's own, so a Python function is one too."""

    def __init__(self, offer: Offer, settings: Settings, about: str = "") -> None:
        self._settings = settings.tools
        self._definitions: dict[Tool, Definition] = {}
        self._listings: dict[frozenset[str] | None, bytes] = {}
        self._builtin = [tool for tool in offer.tools if tool.kind == "builtin"]
        self.warnings: list[str] = []

        offered = [tool for tool in offer.tools if tool.kind != "builtin"]
        self.mode = self._choose_mode(offered)
        self.operations: Mapping[str, Tool] = self._named([] if self.mode == "docs" else offered)
        operations = list(self.operations.values())
        self._searches = self.mode == "search" and bool(operations)
        self._search = Search(operations, self._settings) if self._searches else None
        self._pinned = self._choose_pinned(operations)

        own = [describe_tool(self.operations, self.definition)] if operations else []
        if self._search:
            own += [search_tool(operations, self._search), *DOORS.values()]
        self.tools: Mapping[str, Tool] = {
            tool.name: tool for tool in (*operations, *self._builtin, *own)
        }
        self._own_names = [tool.name for tool in (*self._builtin, *own)]
        self.instructions = settings.server.instructions or default_instructions(
            about, [*operations, *self._builtin], self._searches, self._settings.envelope
        )

    def knows(self, name: str, arguments: JsonObject) -> bool:
        if self._searches and name in DOORS:
            return isinstance(inner := arguments.get("operation"), str) and inner in self.operations
        return name in self.tools

    def find(self, caller: Caller, name: str, arguments: JsonObject) -> tuple[Tool, JsonObject]:
        """The tool that will run. Whether the caller may run it is the pipeline's to check."""
        tool = self.tools.get(name)
        if tool is None:
            names = (tool.name for tool in self._callable(caller))
            hint = did_you_mean(name, names, 3)
            hint = hint or (f" Find one with {SEARCH}." if self._searches else "")
            raise UnknownTool(f"Unknown tool: {name[:128]}.{hint}")
        if self._searches and name in DOORS:
            if (inner := arguments.get("operation")) in self._own_names:
                detail = f"{inner} is a tool of its own. Call it directly."
                raise invalid_arguments(("/operation", detail))
            return unwrap(name, arguments, self.operations, caller)
        return tool, arguments

    def listing(self, caller: Caller) -> bytes:
        """The JSON array of `tools/list`."""
        encoded = self._listings.get(caller.scopes)
        if encoded is None:
            encoded = msgspec.json.encode(list(map(self.definition, self._listed(caller))))
            if len(self._listings) >= _CACHED_LISTINGS:
                del self._listings[next(iter(self._listings))]
            self._listings[caller.scopes] = encoded
        return encoded

    def visible(self, caller: Caller) -> Sequence[Tool]:
        """All that the caller may call, listed or not."""
        tools = self._listed(caller)
        listed = {tool.name for tool in tools}
        return tools + [tool for tool in self._allowed(caller) if tool.name not in listed]

    def definition(self, tool: Tool) -> JsonObject:
        return self._defined(tool).json

    def warnings_of(self, tool: Tool) -> list[str]:
        warnings = list(tool.warnings())
        definition, is_cut = self._defined(tool)
        if is_cut:
            warnings.append(f"Its schema is shortened to fit in 16 KB; {DESCRIBE} opens the rest.")
        if printed_size(definition) > MAX_BYTES:
            warnings.append("Its definition is over 16 KB. Hide arguments or shorten its text.")
        return warnings

    def warm(self) -> None:
        """Starts indexing on the running loop. A search that comes first finishes it."""
        if self._search:
            self._search.start()

    def _defined(self, tool: Tool) -> Definition:
        definition = self._definitions.get(tool) or define(tool, self._settings.envelope)
        if tool.name != SEARCH:  # Its description is made anew for each set of scopes.
            self._definitions[tool] = definition
        return definition

    def _allowed(self, caller: Caller) -> list[Tool]:
        return [tool for tool in self.operations.values() if tool.allows(caller)]

    def _callable(self, caller: Caller) -> Iterable[Tool]:
        tools = (tool for tool in self.tools.values() if tool.allows(caller))
        return (tool for tool in tools if self._searches or tool.name != DESCRIBE)

    def _listed(self, caller: Caller) -> list[Tool]:
        allowed = self._allowed(caller)
        builtin = [tool for tool in self._builtin if tool.allows(caller)]
        if not self._searches:
            is_cut = any(self._defined(tool).is_cut for tool in allowed)
            return allowed + ([self.tools[DESCRIBE]] if is_cut else []) + builtin
        needed = set(map(via, allowed))
        doors = [
            door
            for door in DOORS.values()
            if door.name in needed or (door.allows(caller) and not self._settings.read_only)
        ]
        finding = [naming_groups(self.tools[SEARCH], allowed), self.tools[DESCRIBE]]
        pinned = [tool for tool in self._pinned if tool.allows(caller)]
        return (finding + doors if allowed else []) + pinned + builtin

    def _choose_mode(self, operations: Sequence[Tool]) -> Mode:
        if self._settings.mode != "auto":
            return self._settings.mode
        return "direct" if self._are_few(operations) else "search"

    def _are_few(self, tools: Sequence[Tool]) -> bool:
        return (
            len(tools) <= _DIRECT_TOOLS
            and len(msgspec.json.encode(list(map(self.definition, tools)))) <= _DIRECT_BYTES
        )

    def _named(self, operations: Sequence[Tool]) -> dict[str, Tool]:
        """By name. One that has the name of one of transom's own tools gives way."""
        reserved = {DESCRIBE, *(tool.name for tool in self._builtin)}
        if self.mode == "search":
            reserved |= {SEARCH, *DOORS}
        taken = reserved | {tool.name for tool in operations}
        named = {}
        for tool in operations:
            name = tool.name
            if name in reserved:
                while name in taken:
                    name += "_"
                self.warnings.append(
                    f"{tool.name} is the name of one of transom's own tools, so yours is {name}. "
                    f"Choose another with `name` under [tools.override.{tool.name}]."
                )
            named[name] = tool if name == tool.name else replace(tool, name=name)
        return named

    def _choose_pinned(self, operations: Sequence[Tool]) -> list[Tool]:
        """What search mode lists by name: `pinned`, and Python tools while they are few."""
        if self.mode == "docs":
            return []
        known = {key: tool for tool in operations for key in (tool.operation_id, tool.route) if key}
        known |= self.operations
        for name in self._settings.pinned:
            if name not in known:
                hint = did_you_mean(name, known) or " `transom tools` lists the names."
                raise SetupError(f"[tools] pinned: no tool that is served is named {name}.{hint}")
        pinned = [known[name] for name in self._settings.pinned]
        functions = [tool for tool in operations if tool.kind == "function"]
        if self._searches and self._are_few(functions):
            pinned += functions
        return list(dict.fromkeys(pinned))
