"""Which tools came, went or changed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from transom.catalog import Catalog
from transom.check.diff.answers import answer_changes, answer_of_function, answers_of
from transom.check.diff.arguments import argument_changes
from transom.check.diff.changes import Change, change
from transom.check.diff.forms import Side
from transom.model import Caller, Offer, Tool
from transom.sources.openapi import Api

Tools = Mapping[str, Tool]

_ANSWERS = {"json": "JSON", "other": "text or a file", "nothing": "nothing"}


@dataclass(frozen=True)
class Release:
    """What one version of a server offers."""

    catalog: Catalog
    offer: Offer
    apis: Sequence[Api]
    signs_in: bool

    @cached_property
    def tools(self) -> Tools:
        """Without those that only lead to operations: they come and go with the mode."""
        documentation = {tool.name: tool for tool in self.offer.tools if tool.kind == "builtin"}
        return {**self.catalog.operations, **documentation}

    def answer(self, tool: Tool) -> Side:
        return self._answers.get(tool.route) or answer_of_function(tool)

    @cached_property
    def _answers(self) -> dict[str, Side]:
        return answers_of(self.apis)


def compare(old: Release, new: Release) -> list[Change]:
    """Breaking changes come first."""
    changes = []
    if (was := old.catalog.mode) != (now := new.catalog.mode):
        detail = f"The mode was {was}, and is now {now}, so other tools are listed."
        changes.append(change("mode_changed", "", detail))
    successors = _successors(old.tools, new.tools)
    for name, tool in old.tools.items():
        if name not in successors:
            changes.append(change("tool_removed", name, "The tool is gone."))
            continue
        heir = new.tools[successors[name]]
        changes += _tool_changes(tool, heir, new.signs_in)
        changes += argument_changes(name, tool.schema(), heir.schema())
        if tool.answers == heir.answers:
            changes += answer_changes(name, old.answer(tool), new.answer(heir))
    for name in new.tools.keys() - successors.values():
        detail = f"A new tool, whose effect is {new.tools[name].effect}."
        changes.append(change("tool_added", name, detail))
    return sorted(changes, key=lambda found: (not found.breaking, found.tool))


def _successors(before: Tools, after: Tools) -> dict[str, str]:
    """The new name of each old tool. A name that stays is what an agent goes on calling."""
    successors = {name: name for name in before if name in after}
    for identify in (_operation_id, _route):
        taken = set(successors.values())
        newcomers = {identify(tool): name for name, tool in after.items() if name not in taken}
        for name, tool in before.items():
            if name not in successors and identify(tool) and identify(tool) in newcomers:
                successors[name] = newcomers.pop(identify(tool))
    return successors


def _operation_id(tool: Tool) -> str:
    return tool.operation_id or ""


def _route(tool: Tool) -> str:
    return re.sub(r"\{[^{}]*\}", "{}", tool.route)


def _tool_changes(old: Tool, new: Tool, signs_in: bool) -> Iterator[Change]:
    name = old.name
    if new.name != name:
        yield change("tool_renamed", name, f"It is now named {new.name}.")
    if new.effect != old.effect:
        yield change(
            "effect_changed", name, f"Its effect was {old.effect}, and is now {new.effect}."
        )
    elif new.confirm != old.confirm:
        asks = "now asks" if new.confirm else "no longer asks"
        yield change("confirmation_changed", name, f"It {asks} the person before it runs.")
    # Without sign-in, every caller has every scope.
    if signs_in and not new.allows(Caller("", scopes=frozenset({old.needed_scope}))):
        detail = f"It needed the scope {old.needed_scope}, and now needs {new.needed_scope}."
        yield change("scope_changed", name, detail)
    if old.answers not in (new.answers, "nothing"):
        detail = f"It answered {_ANSWERS[old.answers]}, and now answers {_ANSWERS[new.answers]}."
        yield change("answer_changed", name, detail)
    if new.deprecated and not old.deprecated:
        yield change("tool_deprecated", name, "It is now deprecated.")
    elif new.description != old.description:
        yield change("description_changed", name, "Its description has changed.")
