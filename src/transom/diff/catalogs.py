"""Finds the tools that were added, removed or changed between two versions of a server."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from transom.catalog import Catalog
from transom.diff.changes import Change, change
from transom.diff.pairing import ParsedSchema
from transom.diff.schemas import answer_changes, answers_of, argument_changes
from transom.model import Caller, Definitions, JsonObject, Tool
from transom.openapi import Api

Tools = Mapping[str, Tool]

_ANSWERS = {"json": "JSON", "other": "text or a file", "nothing": "nothing"}


@dataclass(frozen=True)
class ServerSnapshot:
    """What a server serves, before or after the change."""

    catalog: Catalog
    definitions: Definitions
    apis: Sequence[Api]
    signs_in: bool
    errors: Mapping[str, str]
    """Maps the error message of each setting that could not be applied to its tool's name."""

    @cached_property
    def tools(self) -> Tools:
        """The tools by name, without the search and dispatch tools, which depend on the mode."""
        documentation = {
            tool.name: tool for tool in self.definitions.tools if tool.kind == "builtin"
        }
        return {**self.catalog.operations, **documentation}

    def answer(self, tool: Tool) -> ParsedSchema:
        names: JsonObject = {name: {} for name in tool.output.fields()}
        return self._answers.get((tool.http.api, tool.http.route)) or ParsedSchema.of(
            {"properties": names}
        )

    @cached_property
    def _answers(self) -> dict[tuple[str, str], ParsedSchema]:
        return answers_of(self.apis)


def compare(old: ServerSnapshot, new: ServerSnapshot) -> list[Change]:
    """Returns the changes from `old` to `new`, the breaking ones first."""
    changes = [
        change("setting_broken", tool, f"The server would not start. {message}")
        for message, tool in new.errors.items()
        if message not in old.errors
    ]
    successors = _successors(old.tools, new.tools)
    changes += _toolset_changes(old, new, successors)
    for name, tool in old.tools.items():
        if name in successors:
            changes += _tool_changes(tool, new.tools[successors[name]], new.signs_in)
            changes += _schema_changes(old, tool, new, new.tools[successors[name]])
        else:
            changes.append(change("tool_removed", name, "The tool is gone."))
    for name in new.tools.keys() - successors.values():
        detail = f"A new tool, whose effect is {new.tools[name].effect}."
        changes.append(change("tool_added", name, detail))
    changes += _internal_changes(old, new)
    return sorted(changes, key=lambda found: (not found.breaking, found.tool))


def former_names(apis: Sequence[Api], earlier: Sequence[Api]) -> dict[Tool, set[str]]:
    """Maps each tool of `apis` to the name, operation id and route that it had in `earlier`."""
    before, after = ({t.name: t for api in each for t in api.tools} for each in (earlier, apis))
    return {
        after[new]: {old, before[old].http.operation_id or old, before[old].http.route}
        for old, new in _successors(before, after).items()
    }


def _schema_changes(old: ServerSnapshot, was: Tool, new: ServerSnapshot, now: Tool) -> list[Change]:
    changes = argument_changes(was.name, was.schema(), now.schema())
    if was.output.kind == now.output.kind:
        changes += answer_changes(was.name, old.answer(was), new.answer(now))
    return changes


def _internal_changes(old: ServerSnapshot, new: ServerSnapshot) -> Iterator[Change]:
    """Yields the schema changes of internal tools that functions call, which no agent sees."""
    before = {tool.name: tool for tool in old.definitions.internal}
    functions = new.catalog.reachable.values()
    for tool in new.definitions.internal:
        callers = ", ".join(each.name for each in functions if tool.name in each.source.calls)
        if callers and tool.name in before:
            for found in _schema_changes(old, before[tool.name], new, tool):
                yield replace(found, detail=f"{found.detail} This affects {callers}.")


def _toolset_changes(
    old: ServerSnapshot, new: ServerSnapshot, successors: Mapping[str, str]
) -> Iterator[Change]:
    for name in old.definitions.toolsets:
        if name not in new.definitions.toolsets:
            yield change("removed_from_toolset", "", f"The toolset {name} is gone.")
            continue
        was, now = old.catalog.at(name), new.catalog.at(name)
        if was.mode != now.mode:
            subject = f"The mode of the toolset {name}" if name else "The mode"
            detail = f"{subject} was {was.mode}, and is now {now.mode}, so other tools are listed."
            yield change("mode_changed", "", detail)
        for tool in was.operations:
            if tool in successors and successors[tool] not in now.operations:
                yield change("removed_from_toolset", tool, f"It has left the toolset {name}.")


def _successors(before: Tools, after: Tools) -> dict[str, str]:
    """Maps each old tool's name to its new name, matching by name, operation id and then route.

    The name comes first, since an agent goes on calling a name that still exists.
    """
    successors = {name: name for name in before if name in after}
    for identify in (_operation_id, _route):
        taken = set(successors.values())
        newcomers = {identify(tool): name for name, tool in after.items() if name not in taken}
        for name, tool in before.items():
            if name not in successors and identify(tool) and identify(tool) in newcomers:
                successors[name] = newcomers.pop(identify(tool))
    return successors


def _operation_id(tool: Tool) -> str:
    return tool.http.operation_id or ""


def _route(tool: Tool) -> str:
    return tool.http.route and tool.http.api + re.sub(r"\{[^{}]*\}", "{}", tool.http.route)


def _tool_changes(old: Tool, new: Tool, signs_in: bool) -> Iterator[Change]:
    name = old.name
    if new.name != name:
        yield change("tool_renamed", name, f"It is now named {new.name}.")
    if new.effect != old.effect:
        detail = f"Its effect was {old.effect}, and is now {new.effect}."
        yield change("effect_changed", name, detail)
    elif new.guards.may_ask != old.guards.may_ask:
        asks = "now asks" if new.guards.may_ask else "no longer asks"
        yield change("confirmation_changed", name, f"It {asks} the person before it runs.")
    # Without sign-in, every caller has every scope.
    if signs_in and not new.allows(Caller("", scopes=frozenset({old.needed_scope}))):
        detail = f"It needed the scope {old.needed_scope}, and now needs {new.needed_scope}."
        yield change("scope_changed", name, detail)
    if old.output.kind not in (new.output.kind, "nothing"):
        detail = (
            f"It answered {_ANSWERS[old.output.kind]}, and now answers {_ANSWERS[new.output.kind]}."
        )
        yield change("answer_changed", name, detail)
    if new.listing.deprecated and not old.listing.deprecated:
        yield change("tool_deprecated", name, "It is now deprecated.")
    elif new.description != old.description:
        yield change("description_changed", name, "Its description has changed.")
