"""Applies `[tools]`: which tools are served, under which names, and with which guards.

A tool that is left out here reaches no later stage, so nothing can call it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from transom.config import Override, ToolsSettings
from transom.model import Tool
from transom.problems import SetupError, did_you_mean
from transom.sources.fixing import with_fixed
from transom.sources.naming import fitted, suffixed

_REPLACED = ("description", "effect", "scope", "confirm", "dedupe_seconds", "select", "rate")


@dataclass(slots=True)
class _Entry:
    tool: Tool
    name: str
    aliases: set[str]
    """All that a setting may call it."""
    overrides: list[tuple[str, Override]]
    """Each with the place to name in a message. A later one beats an earlier."""
    renamed: bool = False


def shape(tools: Sequence[Tool], settings: ToolsSettings) -> tuple[list[Tool], list[str]]:
    """The tools to serve, and warnings. Raises `SetupError`."""
    entries, warnings = _named(tools, settings)
    shaped = [_shaped(entry, settings) for entry in _filtered(entries, settings)]
    if settings.read_only:
        shaped = [tool for tool in shaped if tool.effect == "read"]
    _refuse_shared_names(shaped)
    if tools and not shaped:
        warnings.append("[tools] include, exclude and read_only together leave no operation.")
    return shaped, [*warnings, *_hiding_warnings(tools, shaped, settings)]


def selected(tools: Sequence[Tool], settings: ToolsSettings) -> list[Tool]:
    """Those of `tools` that `include` and `exclude` leave, unchanged."""
    return [entry.tool for entry in _filtered(_named(tools, settings)[0], settings)]


def _named(tools: Sequence[Tool], settings: ToolsSettings) -> tuple[list[_Entry], list[str]]:
    """Names are settled before any filter, so that a filter changes none."""
    length = settings.name_length
    entries = []
    for tool in tools:
        aliases = {tool.name, tool.operation_id or "", tool.route} - {""}
        entry = _Entry(tool, fitted(tool.name, length), aliases, [])
        if tool.override:
            _add_override(entry, f"x-transom of {tool.route or tool.name},", tool.override, length)
        entries.append(entry)
    _separate(entries, length)
    by_alias = defaultdict(list)
    for entry in entries:
        entry.aliases.add(entry.name)
        for alias in entry.aliases:
            by_alias[alias].append(entry)
    for key, override in settings.override.items():
        where = f"[tools.override.{key}]"
        if key not in by_alias:
            hint = did_you_mean(key, by_alias) or " `transom tools` lists the names."
            raise SetupError(f"{where}: there is no such operation.{hint}")
        for entry in by_alias[key]:
            _add_override(entry, where, override, length)
    _separate(entries, length)
    warnings = [
        f"{entry.tool.route or entry.tool.name} is served as {entry.name}, since another tool is "
        f"named {entry.tool.name} too. Choose a name under [tools.override.{entry.name}]."
        for entry in entries
        if not entry.renamed and entry.name != fitted(entry.tool.name, length)
    ]
    return entries, warnings


def _add_override(entry: _Entry, where: str, override: Override, length: int) -> None:
    entry.overrides.append((where, override))
    if override.name:
        entry.name, entry.renamed = fitted(override.name, length), True
        entry.aliases.add(override.name)


def _separate(entries: Iterable[_Entry], length: int) -> None:
    """Of operations with one name, only one with a better claim than all the others keeps it."""
    by_name = defaultdict(list)
    for entry in entries:
        by_name[entry.name, entry.tool.kind].append(entry)
    taken = {name for name, _ in by_name}
    for (name, _), rivals in by_name.items():
        if len(rivals) == 1:
            continue
        rivals.sort(key=lambda entry: (_claim(entry), entry.tool.route))
        if rivals[1].renamed:
            routes = " and ".join(entry.tool.route or entry.tool.name for entry in rivals[:2])
            raise SetupError(f"{routes} are both given the name {name}. Give each its own.")
        for entry in rivals[_claim(rivals[0]) != _claim(rivals[1]) :]:
            identity = entry.tool.route
            while (unique := suffixed(name, identity, length)) in taken:
                identity += "+"
            entry.name = unique
            taken.add(unique)


def _claim(entry: _Entry) -> tuple[bool, bool]:
    """The least is the best: a name that was chosen, then an id as it was written."""
    return not entry.renamed, entry.tool.operation_id != entry.name


def _refuse_shared_names(tools: Sequence[Tool]) -> None:
    """A function's name is its author's choice, and the operation's may be called from it."""
    routes = {tool.name: tool.route for tool in tools if tool.kind == "operation"}
    for tool in tools:
        if tool.kind != "operation" and (route := routes.get(tool.name)):
            raise SetupError(
                f"The function {tool.name} has the name of the operation {route}. Rename one, "
                f'or leave the operation out with exclude = ["{route}"] under [tools].'
            )


def _filtered(entries: list[_Entry], settings: ToolsSettings) -> list[_Entry]:
    included = _matching(entries, settings.include, "include")
    excluded = _matching(entries, settings.exclude, "exclude")
    return [
        entry
        for index, entry in enumerate(entries)
        if (index in included or not settings.include) and index not in excluded
    ]


def _matching(entries: list[_Entry], patterns: Sequence[str], key: str) -> set[int]:
    found: set[int] = set()
    labels = [_labels(entry) for entry in entries] if patterns else []
    for pattern in patterns:
        glob = _normal(pattern).replace("[", "[[]")
        kind = _kind(glob)
        matches = {
            index
            for index, own in enumerate(labels)
            if any(_kind(label) == kind and fnmatchcase(label, glob) for label in own)
        }
        if not matches:
            hint = did_you_mean(pattern, {label for own in labels for label in own}) or (
                ' Give a name, "tag:NAME" or "GET /path/*": `transom tools` lists them.'
            )
            raise SetupError(f'[tools] {key}: "{pattern}" matches no operation.{hint}')
        found |= matches
    return found


def _labels(entry: _Entry) -> list[str]:
    tool = entry.tool
    return [*entry.aliases, *(f"tag:{tag.lower()}" for tag in tool.tags or [tool.group] if tag)]


def _kind(label: str) -> str:
    """So that `*delete*` is about names, and `* /admin/*` about paths."""
    return "tag" if label.startswith("tag:") else "route" if " /" in label else "name"


def _normal(pattern: str) -> str:
    pattern = pattern.strip()
    if pattern.lower().startswith("tag:"):
        return f"tag:{pattern[4:].strip().lower()}"
    if route := re.fullmatch(r"(?:([A-Za-z*]+)\s+)?(/.*)", pattern):
        return f"{(route[1] or '*').upper()} {route[2]}"
    return pattern


def _shaped(entry: _Entry, settings: ToolsSettings) -> Tool:
    tool = entry.tool
    if not (entry.overrides or settings.redact or entry.name != tool.name):
        return tool
    changes: dict[str, Any] = {}
    fixed: dict[str, Any] = {}
    redact = [*tool.redact, *settings.redact]
    for _, override in entry.overrides:
        values = {key: getattr(override, key) for key in (*_REPLACED, "timeout", "pagination")}
        changes |= {key: value for key, value in values.items() if value is not None}
        redact += override.redact
        fixed |= override.fixed
    if "description" in changes:
        changes["summary"] = changes["description"].strip().partition("\n")[0][:200]
        changes["title"] = None if tool.kind == "operation" else tool.title
    if "effect" in changes:
        was_asked_for = tool.confirm and tool.effect != "delete"
        changes.setdefault("confirm", changes["effect"] == "delete" or was_asked_for)
    tool = replace(tool, name=entry.name, redact=tuple(dict.fromkeys(redact)), **changes)
    places = [where for where, override in entry.overrides if override.fixed]
    return with_fixed(tool, fixed, places[-1]) if fixed else tool


def _hiding_warnings(
    tools: Sequence[Tool], shaped: Sequence[Tool], settings: ToolsSettings
) -> list[str]:
    hidden = {name.lower() for tool in tools for name in tool.hidden.values()}
    unused = [
        f"[tools] hide: no operation has a parameter {name}."
        for name in settings.hide
        if name.lower() not in hidden
    ]
    return unused + [
        f"{tool.name} cannot be called: {name} is hidden, and its path needs it. "
        f'Set fixed = {{ {argument} = "…" }} under [tools.override.{tool.name}].'
        for tool in shaped
        for argument, name in tool.hidden.items()
        if f"{{{name}}}" in tool.route and not argument.startswith("body.")
    ]
