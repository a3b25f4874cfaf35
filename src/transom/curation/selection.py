"""Finds the tools that a setting refers to, by name or by pattern, and attaches their overrides."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from transom.config import Override, ToolsSettings
from transom.model import Tool
from transom.naming import fitted, suffixed, toml_key
from transom.problems import did_you_mean

ErrorHandler = Callable[[str, str], None]
"""Takes the message for a setting that cannot be applied, and the name of its tool if it has one.
If it returns, the setting is skipped."""
FormerNames = Mapping[Tool, Iterable[str]]
"""The names and route that each operation had in an earlier document."""

_PATTERN_HELP = ' Give a name, "tag:NAME", "api:NAME" or "GET /path/*": `transom tools` lists them.'


class Precedence(IntEnum):
    """Which override wins where two set the same key: the one with the higher value."""

    DOCUMENT = 0
    PATTERN = 1
    NAME = 2


class AppliedOverride(NamedTuple):
    """An override that applies to a tool, with its precedence and its source."""

    precedence: Precedence
    where: str
    """Where the override is written, such as `[tools.override.x]`, for error messages."""
    override: Override


@dataclass(eq=False)
class Candidate:
    """A tool before `include` and `exclude` apply, with its name and its overrides."""

    tool: Tool
    name: str
    aliases: set[str]
    """The names by which a setting may refer to it."""
    operation: "Candidate | None" = None
    """For a tool of `[tools.define]`, the candidate that it is made from."""
    overrides: list[AppliedOverride] = field(default_factory=list)
    """The overrides in order of precedence: a later one beats an earlier one."""
    named_by: AppliedOverride | None = None

    @property
    def labels(self) -> list[str]:
        """The strings that a pattern can match: the tool's aliases, tags, route and API."""
        return [*self.aliases, *self._other_labels]

    @property
    def all_overrides(self) -> list[AppliedOverride]:
        """`overrides`, after those that a defined tool inherits from its operation."""
        return [*(self.operation.overrides if self.operation else ()), *self.overrides]

    @property
    def is_internal(self) -> bool:
        return bool(self.stated_internal or self.is_internal_by_default)

    @property
    def stated_internal(self) -> bool | None:
        stated = (each.override.internal for each in reversed(self.overrides))
        return next((value for value in stated if value is not None), None)

    @property
    def is_internal_by_default(self) -> bool:
        return (
            bool(self.tool.source.internal_as)
            and not self.operation
            and self.stated_internal is None
        )

    @cached_property
    def _other_labels(self) -> list[str]:
        tool = self.tool
        tags = [f"tag:{tag.lower()}" for tag in tool.listing.tags or [tool.listing.group] if tag]
        return [
            *tags,
            *filter(None, [tool.http.route, tool.http.api and f"api:{tool.http.api.lower()}"]),
        ]


class Candidates:
    """Every tool with its final name, chosen before filtering so that no filter changes a name."""

    def __init__(
        self,
        tools: Sequence[Tool],
        settings: ToolsSettings,
        on_error: ErrorHandler,
        former_names: FormerNames,
    ) -> None:
        self._length = settings.name_length
        self._on_error = on_error
        self.all = [self._from_source(tool) for tool in tools]
        self._make_names_unique()
        self._by_former_name = {
            name: each for each in self.all for name in former_names.get(each.tool, ())
        }
        for candidate in self.all:
            candidate.aliases.add(candidate.name)

        # Every exact name is looked up before any rename, so that two tools can swap names.
        exact = {key: self._named(key) for key in settings.override}
        for key, candidates in exact.items():
            self._apply(candidates, Precedence.NAME, key, settings.override[key])
        # Defined tools are added all at once, so that none is built on another defined tool and
        # loses the overrides which that tool inherits.
        defined = [self._defined(name, settings) for name in settings.define]
        self.all += filter(None, defined)
        for pattern in settings.internal:
            self._make_internal(pattern)
        for key in (key for key in settings.override if not exact[key]):
            named = self._named(key)
            found = named or self.matching([key], f"[tools.override.{toml_key(key)}]")
            precedence = Precedence.NAME if named else Precedence.PATTERN
            self._apply(found, precedence, key, settings.override[key])
        self._make_names_unique()

    def matching(
        self, patterns: Sequence[str], where: str, among: Sequence[Candidate] | None = None
    ) -> list[Candidate]:
        """Returns the candidates that the patterns match. Reports a pattern that matches none."""
        pool = self.all if among is None else among
        found: set[Candidate] = set()
        for pattern in patterns:
            found.update(_matches(pattern, pool) or self._unmatched(pattern, where, pool))
        return [candidate for candidate in pool if candidate in found]

    def meant_by(self, name: str) -> Candidate | None:
        """The tool that has this name, or had it before it was renamed."""
        return next(iter(self._named(name)), self._by_former_name.get(name))

    def operation(self, name: str, api: str, where: str) -> Candidate | None:
        """Returns the tool that a setting names, preferring `api` where APIs share a route."""
        found = self._named(name) or self._unmatched(name, where, self.all)
        return min(found, key=lambda each: each.tool.http.api != api, default=None)

    def warnings(self) -> list[str]:
        return [
            f"{each.tool.label} is served as {each.name}, since another tool is "
            f"named {each.tool.name} too. Choose a name under [tools.override.{each.name}]."
            for each in self.all
            if not each.named_by and each.name != fitted(each.tool.name, self._length)
        ]

    def _unmatched(self, pattern: str, where: str, pool: Sequence[Candidate]) -> list[Candidate]:
        """Reports a pattern that matches nothing, and returns the tool that had that name, if any.

        The setting then still applies to an operation that was only renamed.
        """
        renamed = self._by_former_name.get(pattern)
        if renamed:
            hint = f" It is now named {renamed.name}: write that."
        elif _matches(pattern, self.all):
            hint = " What it names is internal, or left out by include or exclude under [tools]."
        else:
            labels = {label for candidate in pool for label in candidate.labels}
            hint = did_you_mean(pattern, labels) or _PATTERN_HELP
        self._on_error(
            f'{where}: "{pattern}" matches no operation.{hint}', pattern if renamed else ""
        )
        return [renamed] if renamed else []

    def _named(self, name: str) -> list[Candidate]:
        return [candidate for candidate in self.all if name in candidate.aliases]

    def _from_source(self, tool: Tool) -> Candidate:
        aliases = {tool.name, tool.http.operation_id or "", tool.http.route} - {""}
        candidate = Candidate(tool, fitted(tool.name, self._length), aliases)
        if tool.source.override:
            where = f"x-transom of {tool.http.route},"
            self._add_override(
                candidate, AppliedOverride(Precedence.DOCUMENT, where, tool.source.override)
            )
        return candidate

    def _defined(self, name: str, settings: ToolsSettings) -> Candidate | None:
        definition, where = settings.define[name], f"[tools.define.{name}]"
        key = definition.operation
        if key in settings.define and not self._named(key):
            self._on_error(f"{where} operation: {key} is a defined tool. Name its operation.", name)
            return None
        found = self._named(key) or self._unmatched(key, f"{where} operation", self.all)
        if len(found) > 1:
            names = " and ".join(each.name for each in found)
            self._on_error(f'{where} operation: "{key}" means {names}. Name one of them.', name)
        if not found:
            return None
        applied = AppliedOverride(Precedence.NAME, where, definition)
        short_name = fitted(name, self._length)
        return Candidate(
            found[0].tool, short_name, {name, short_name}, found[0], [applied], applied
        )

    def _make_internal(self, pattern: str) -> None:
        """Marks the tools that `pattern` matches as internal.

        If `*`, a tag or a route matches any operation, functions and defined tools stay public.
        """
        found = self.matching([pattern], "[tools] internal")
        operations = [
            each for each in found if each.tool.source.derived_name and not each.operation
        ]
        applied = AppliedOverride(Precedence.PATTERN, "[tools] internal", Override(internal=True))
        if pattern.strip("* ") and _label_kind(_normalised(pattern)) == "name":
            operations = [each for each in found if not each.operation]
        for candidate in operations or found:
            self._add_override(candidate, applied)

    def _apply(
        self, candidates: list[Candidate], precedence: Precedence, key: str, override: Override
    ) -> None:
        applied = AppliedOverride(precedence, f"[tools.override.{toml_key(key)}]", override)
        for candidate in candidates:
            # A defined tool already has the overrides of its operation.
            if candidate.operation is None or candidate.operation not in candidates:
                self._add_override(candidate, applied)

    def _add_override(self, candidate: Candidate, applied: AppliedOverride) -> None:
        candidate.overrides.append(applied)
        candidate.overrides.sort(key=lambda each: each.precedence)
        name, earlier = applied.override.name, candidate.named_by
        if not name or (earlier and earlier.precedence > applied.precedence):
            return
        if (
            earlier
            and earlier.precedence == applied.precedence
            and fitted(name, self._length) != candidate.name
        ):
            message = (
                f"{earlier.where} and {applied.where} give one tool two names, {candidate.name} "
                f"and {name}. Keep one, or make a second tool under [tools.define.{name}]."
            )
            self._on_error(message, candidate.name)
        candidate.name, candidate.named_by = fitted(name, self._length), applied
        candidate.aliases.add(name)

    def _make_names_unique(self) -> None:
        """Adds a suffix to tools that share a name, except to one that a setting gave that name.

        If another tool kept the name, a call could reach a new operation once the document gains
        one.
        """
        by_name = defaultdict(list)
        for candidate in self.all:
            if candidate.operation is None:
                by_name[candidate.name, candidate.tool.source.derived_name].append(candidate)
        taken = {name for name, _ in by_name}
        for (name, _), group in by_name.items():
            if len(group) == 1:
                continue
            group.sort(key=lambda candidate: (not candidate.named_by, candidate.tool.http.route))
            if group[1].named_by:
                routes = " and ".join(each.tool.label for each in group[:2])
                self._on_error(f"{routes} are both given the name {name}. Give each its own.", name)
            is_chosen = group[0].named_by and not group[1].named_by
            for candidate in group[1:] if is_chosen else group:
                source = _suffix_source(candidate.tool, [other.tool for other in group])
                while (unique := suffixed(name, source, self._length)) in taken:
                    source += "+"
                candidate.name = unique
                taken.add(unique)


def _suffix_source(tool: Tool, others: Sequence[Tool]) -> str:
    """Returns the text from which a suffix is made, to tell the name of `tool` from `others`.

    This is its route. If another has that route too, a fact that differs between their APIs is
    added, such as the API's name or title.
    """
    same_route = [
        other for other in others if other.http.route == tool.http.route and other is not tool
    ]
    for index, fact in enumerate(tool.http.provenance if same_route else ()):
        if all(other.http.provenance[index] != fact for other in same_route):
            return f"{tool.http.route} {fact}"
    return " ".join([tool.http.route, *tool.http.provenance]) if same_route else tool.http.route


def _matches(pattern: str, candidates: Iterable[Candidate]) -> list[Candidate]:
    pattern = _normalised(pattern)
    if "*" not in pattern and "?" not in pattern:
        return [candidate for candidate in candidates if pattern in candidate.labels]
    glob = pattern.replace("[", "[[]")
    kind = _label_kind(glob)
    return [
        candidate
        for candidate in candidates
        if any(
            _label_kind(label) == kind and fnmatchcase(label, glob) for label in candidate.labels
        )
    ]


def _label_kind(label: str) -> str:
    """Returns the kind of a label or pattern: `tag`, `api`, `route` or `name`.

    A pattern matches only its own kind, so `*delete*` matches names, and `* /admin/*` routes.
    """
    return label[:3] if label.startswith(("tag:", "api:")) else "route" if " /" in label else "name"


def _normalised(pattern: str) -> str:
    pattern = pattern.strip()
    if pattern.lower().startswith(("tag:", "api:")):
        return (pattern[:4] + pattern[4:].strip()).lower()
    if route := re.fullmatch(r"(?:([A-Za-z*]+)\s+)?(/.*)", pattern):
        return f"{(route[1] or '*').upper()} {route[2]}"
    return pattern
