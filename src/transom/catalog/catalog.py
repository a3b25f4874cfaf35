"""Which tools there are, which of them a caller sees, and which one a call means."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, cached_property

import msgspec

from transom.catalog.dispatch import DESTRUCTIVE, DISPATCH_TOOLS, check_dispatcher, unwrap, via
from transom.catalog.finding import DESCRIBE, SEARCH, describe_tool, search_tool, with_group_names
from transom.catalog.listing import (
    LONGEST_TEXT,
    MAX_BYTES,
    ListedTool,
    default_instructions,
    fits_in_description,
    list_entry,
    without_added_titles,
)
from transom.catalog.reach import with_reach
from transom.config import READ_ONLY_ADDRESS, Mode, ToolsSettings
from transom.model import (
    ANONYMOUS,
    Call,
    Caller,
    Definitions,
    JsonObject,
    RequestContext,
    Tool,
    Toolset,
    json_size,
)
from transom.problems import did_you_mean, invalid_arguments
from transom.schema import printed_size
from transom.schema.summary import summarize
from transom.search import OperationSearch
from transom.workspaces import LIST_WORKSPACES, has_several, standing_for, with_workspace_argument

# Cursor passes no more than 40 tools on to the model.
_MAX_LISTED = 40
_MAX_LISTED_BYTES = 60_000
_ANSWER_SHAPE_ROOM = 2500
_CACHED_LISTINGS = 32
_TOO_LONG = f"is over {LONGEST_TEXT:,} characters, and a client may cut the rest. Shorten it."


class UnknownTool(Exception):
    """No tool has the requested name. The message suggests similar ones that the caller sees."""


class Catalog:
    """The tools that are served at one address. Here, an operation is any tool not built in."""

    def __init__(
        self,
        definitions: Definitions,
        settings: ToolsSettings,
        title: str,
        about: str,
        toolset: Toolset | None = None,
        main: "Catalog | None" = None,
    ) -> None:
        """Makes the catalog of `toolset`, or else the main one. Others share the caches of `main`.

        `title` is the server's. `about` is the API's description, with which the default
        instructions begin.
        """
        self._source, self._settings = definitions, settings
        self._ignored = settings.ignored_arguments
        self._title, self._about = title, about
        self._toolset = toolset = toolset or definitions.toolsets[""]
        self._main = main or self
        self._definitions: dict[Tool, ListedTool] = main._definitions if main else {}
        self._as_delete: Callable[[Tool], Tool] = main._as_delete if main else cache(Tool.as_delete)
        self._listings: dict[tuple[frozenset[str] | None, bool], bytes] = {}
        self._by_address = {"": self}
        self.read_only = toolset.read_only
        self.warnings = [] if main else _long_instructions(definitions.toolsets)

        served = [tool for tool in definitions.tools if toolset.holds(tool)]
        # A built-in tool that supports operations is dropped along with them.
        if toolset.mode == "docs":
            served = [tool for tool in served if tool.kind == "builtin" and not tool.serves]
        self._builtin = [tool for tool in served if tool.kind == "builtin"]
        self._scripts = any(tool.guards.calls_as_agent for tool in self._builtin)
        offered = [tool for tool in served if tool.kind != "builtin"]
        self.mode = self._choose_mode(offered)
        self.operations: Mapping[str, Tool] = self._without_reserved_names(offered)
        operations = list(self.operations.values())
        self._searches = self.mode == "search" and bool(operations)

        self._builtin = [with_reach(tool, operations, title) for tool in self._builtin]
        own = [describe_tool(self.operations, self._description)] if operations else []
        if self._searches:
            own.append(search_tool(operations, self.search))
            for tool in DISPATCH_TOOLS.values():
                # `call_destructive` may also run any write whose arguments can delete.
                reads = tool.effect == "read"
                runs = (
                    each
                    for each in operations
                    if (each.effect == "read") == reads or each.guards.confirm
                )
                own.append(with_reach(standing_for(tool, runs), operations, title))
        self.tools: Mapping[str, Tool] = {
            tool.name: tool for tool in (*operations, *self._builtin, *own)
        }
        every = () if self.mode == "docs" else (*definitions.tools, *definitions.internal)
        self._by_name = {tool.name: tool for tool in every if tool.listing.on_demand} | {
            **self.tools
        }
        self._own_names = [tool.name for tool in (*self._builtin, *own)]
        self._pinned = self._choose_pinned(operations) if self._searches else []
        self.instructions = toolset.instructions or default_instructions(
            about, [*operations, *self._builtin], self._searches, settings.envelope
        )

    def at(self, address: str) -> "Catalog":
        """Returns the catalog at `address` below the endpoint, such as `support/read-only`."""
        if (catalog := self._by_address.get(address)) is None:
            name = (
                address.removesuffix(READ_ONLY_ADDRESS)
                if address.rpartition("/")[2] == READ_ONLY_ADDRESS
                else address
            )
            toolset = self._source.toolsets[name.rstrip("/")]
            toolset = toolset if name == address else replace(toolset, read_only=True)
            catalog = Catalog(self._source, self._settings, self._title, self._about, toolset, self)
            self._by_address[address] = catalog
        return catalog

    def for_call(self, request_context: RequestContext, parent: Call | None) -> "Catalog":
        """Returns the catalog in which to look up a call's tool.

        An agent and its scripts reach only their address's tools. The vendor's own code also
        reaches internal tools.
        """
        if parent is None or parent.tool.guards.calls_as_agent:
            return self.at(request_context.toolset)
        return self._with_internal

    @property
    def reachable(self) -> Mapping[str, Tool]:
        """Every tool that the vendor's own tools can call, the internal ones included."""
        return self._with_internal._by_name

    @cached_property
    def search(self) -> OperationSearch:
        """A search index of at least `operations`. It is built when started or first used."""
        operations = list(self.operations.values())
        if self._main is not self and set(self._main.operations.values()).issuperset(operations):
            return self._main.search
        return OperationSearch(operations, self._settings)

    @cached_property
    def _with_internal(self) -> "Catalog":
        catalog = copy(self)
        others = list(self._source.internal)
        if self.mode == "docs" and any(s.mode != "docs" for s in self._source.toolsets.values()):
            others += self._source.tools  # A toolset serves what the main address does not.
        catalog._by_name = {tool.name: tool for tool in others} | self._by_name
        return catalog

    def knows(self, name: str, arguments: JsonObject) -> bool:
        if self._searches and name in DISPATCH_TOOLS:
            return self.name_called(name, arguments) in self.operations
        return name in self._by_name

    def name_called(self, name: str, arguments: JsonObject) -> str:
        """Returns `name`, or the operation that a dispatch tool is given. "" if it has none."""
        if self._searches and name in DISPATCH_TOOLS:
            return inner if isinstance(inner := arguments.get("operation"), str) else ""
        return name

    def find(self, caller: Caller, name: str, arguments: JsonObject) -> tuple[Tool, JsonObject]:
        """Returns the tool to run and its arguments, unwrapping a call of a dispatch tool.

        The pipeline, not this method, checks whether the caller may run the tool.
        """
        tool = self._by_name.get(name)
        if tool is None:
            names = (tool.name for tool in self._callable(caller))
            hint = did_you_mean(name, names, 3)
            hint = hint or (f" Find one with {SEARCH}." if self._searches else "")
            raise UnknownTool(f"Unknown tool: {name[:128]}.{hint}")
        if self._searches and name in DISPATCH_TOOLS:
            if (inner := arguments.get("operation")) in self._own_names:
                detail = f"{inner} is a tool of its own. Call it directly."
                raise invalid_arguments(("/operation", detail))
            given = {key: value for key, value in arguments.items() if key not in self._ignored}
            tool, arguments = unwrap(given, self.operations, caller)
            runs_as = self._runs_as(tool, arguments)
            # If the caller may not run the tool at all, the pipeline reports that instead.
            if self._may_run(runs_as, caller):
                check_dispatcher(name, tool, runs_as)
            return runs_as, arguments
        return self._runs_as(tool, arguments), arguments

    def listed(self, caller: Caller) -> list[Tool]:
        """The tools of `tools/list`."""
        allowed = self._allowed(caller)
        builtin = [tool for tool in self._builtin if tool.allows(caller)]
        if not has_several(caller):
            builtin = [tool for tool in builtin if tool.name != LIST_WORKSPACES]
        if not self._searches:
            return allowed + ([self.tools[DESCRIBE]] if self._describes(allowed) else []) + builtin
        needed = set(map(via, allowed))
        needed |= {name for name, tool in DISPATCH_TOOLS.items() if self._may_run(tool, caller)}
        if DESTRUCTIVE not in needed and any(
            self._may_run(self._as_delete(tool), caller) and tool.guards.deleting()
            for tool in allowed
        ):
            needed.add(DESTRUCTIVE)
        dispatchers = [self.tools[name] for name in DISPATCH_TOOLS if name in needed]
        finding = [with_group_names(self.tools[SEARCH], allowed), self.tools[DESCRIBE]]
        pinned = [tool for tool in self._pinned if tool.allows(caller)]
        return (finding + dispatchers if allowed else []) + pinned + builtin

    def listing(self, caller: Caller) -> bytes:
        """The JSON array of `tools/list`."""
        key = caller.scopes, has_several(caller)
        encoded = self._listings.get(key)
        if encoded is None:
            encoded = msgspec.json.encode(
                [self.definition(tool, caller) for tool in self.listed(caller)]
            )
            if len(self._listings) >= _CACHED_LISTINGS:
                del self._listings[next(iter(self._listings))]
            self._listings[key] = encoded
        return encoded

    def visible(self, caller: Caller) -> Sequence[Tool]:
        """Returns every tool that the caller may call, whether or not `tools/list` shows it."""
        tools = self.listed(caller)
        listed = {tool.name for tool in tools}
        return tools + [tool for tool in self._allowed(caller) if tool.name not in listed]

    def definition(self, tool: Tool, caller: Caller = ANONYMOUS) -> JsonObject:
        """The tool's entry in `tools/list`. It takes `workspace` if `caller` has several."""
        definition = self._entry(tool).json
        if (use := tool.guards.workspace) and has_several(caller):
            return definition | {
                "inputSchema": with_workspace_argument(definition["inputSchema"], use)
            }
        return definition

    def warnings_of(self, tool: Tool) -> list[str]:
        warnings = list(tool.source.warnings())
        definition, is_cut = self._entry(tool)
        if is_cut:
            warnings.append(f"Its schema is shortened to fit in 16 KB; {DESCRIBE} opens the rest.")
        if printed_size(definition) > MAX_BYTES:
            warnings.append("Its definition is over 16 KB. Hide arguments or shorten its text.")
        if not fits_in_description(definition["description"]):
            warnings.append(f"Its description {_TOO_LONG}")
        return warnings

    def warm(self) -> None:
        """Starts building the search index on the running loop. An early search finishes it."""
        if self._searches:
            self.search.start()

    def _runs_as(self, tool: Tool, arguments: JsonObject) -> Tool:
        """Returns `tool`, or a copy whose effect is `delete` if an argument has a deleting value.

        An example is `action: "delete"`. The guards then treat the call as a delete.
        """
        deleting = tool.guards.deleting()
        return self._as_delete(tool) if deleting and deleting.deletes(arguments) else tool

    def _may_run(self, tool: Tool, caller: Caller) -> bool:
        return tool.allows(caller) and (tool.effect == "read" or not self.read_only)

    def _entry(self, tool: Tool) -> ListedTool:
        definition = self._definitions.get(tool) or list_entry(
            tool, self._settings.envelope, self._source.links
        )
        if tool.name != SEARCH:  # The search tool's description differs for each set of scopes.
            self._definitions[tool] = definition
        return definition

    def _allowed(self, caller: Caller) -> list[Tool]:
        return [tool for tool in self.operations.values() if tool.allows(caller)]

    def _callable(self, caller: Caller) -> Iterable[Tool]:
        tools = (tool for tool in self.tools.values() if tool.allows(caller))
        return (tool for tool in tools if self._searches or self._scripts or tool.name != DESCRIBE)

    def _description(self, tool: Tool, caller: Caller) -> JsonObject:
        """Returns the definition for `describe_operation`, with `answerShape` for scripts."""
        if not (self._scripts and tool.output.kind == "json"):
            return self.definition(tool, caller)
        redacted = {path.rpartition(".")[2] for path in tool.output.redact}
        shape = summarize(tool.output.schema(), _ANSWER_SHAPE_ROOM, redacted)
        return self.definition(tool, caller) | {"answerShape": shape}

    def _describes(self, listed: Sequence[Tool]) -> bool:
        """Whether direct mode lists describe_operation too: for scripts, or a shortened schema."""
        return any(self._scripts or self._entry(tool).is_cut for tool in listed)

    def _choose_mode(self, operations: Sequence[Tool]) -> Mode:
        if self._toolset.mode != "auto":
            return self._toolset.mode
        others = len(self._builtin)
        if len(operations) + others == _MAX_LISTED:  # describe_operation may be one too many.
            others += self._describes(operations)
        return "direct" if self._fit_in_list(operations, others) else "search"

    def _fit_in_list(self, tools: Sequence[Tool], others: int) -> bool:
        """Whether `tools` fit the byte limit of `tools/list` and, with `others` more, its count."""
        if len(tools) + others > _MAX_LISTED:
            return False
        # The limit protects a model's context, and the titles that transom adds are for people.
        entries = [without_added_titles(tool, self.definition(tool)) for tool in tools]
        return json_size(entries) <= _MAX_LISTED_BYTES

    def _without_reserved_names(self, operations: Sequence[Tool]) -> dict[str, Tool]:
        """Returns the operations by name, renaming any that is named like a built-in tool."""
        reserved = {DESCRIBE, *(tool.name for tool in self._builtin)}
        if self.mode == "search":
            reserved |= {SEARCH, *DISPATCH_TOOLS}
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
        """Returns the operations that `tools/list` shows even in search mode.

        These are the `pinned` ones, plus the functions and `[tools.define]` tools if all those fit.
        """
        pinned = [self.operations[name] for name in self._toolset.pinned if name in self.operations]
        own = [tool for tool in operations if tool.listing.prefers_listing and tool not in pinned]
        if self._fit_in_list(own, len(self._own_names) + len(pinned)):
            pinned += own
        return list(dict.fromkeys(pinned))


def _long_instructions(toolsets: Mapping[str, Toolset]) -> list[str]:
    """Returns a warning for each `instructions` setting that a client would cut."""
    tables: dict[str, str] = {}
    for name, toolset in toolsets.items():  # A toolset may inherit the server's text.
        tables.setdefault(toolset.instructions or "", f"toolsets.{name}" if name else "server")
    too_long = (table for text, table in tables.items() if not fits_in_description(text))
    return [f"[{table}] instructions {_TOO_LONG}" for table in too_long]
