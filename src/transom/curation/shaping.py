"""Applies `[tools]` and `[toolsets]`: which tools are served, where, and with which guards.

A tool that is left out here reaches no later stage, so nothing can call it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NoReturn

from transom.calls.permissions import read_calls_write
from transom.config import Poll, Settings, ToolsetSettings
from transom.curation.overrides import as_defined, last_stated, overridden, with_hint_origins
from transom.curation.redact_paths import redact_mistakes
from transom.curation.selection import (
    AppliedOverride,
    Candidate,
    Candidates,
    ErrorHandler,
    FormerNames,
    Precedence,
)
from transom.model import Tool, Toolset
from transom.model.operation import may_update, record_path
from transom.polling.pollers import mistake_in, with_poll
from transom.problems import SetupError, did_you_mean
from transom.workspaces import WorkspaceRules


def raise_setup_error(message: str, tool: str) -> NoReturn:
    raise SetupError(message)


class Curation:
    """Applies the settings to the sources' tools, to make the served tools and the toolsets."""

    def __init__(
        self,
        tools: Sequence[Tool],
        settings: Settings,
        on_error: ErrorHandler,
        former_names: FormerNames,
        workspaces: WorkspaceRules | None = None,
    ) -> None:
        self._settings = settings.tools
        self._on_error = on_error
        self._polled: dict[Candidate, Tool] = {}
        self._candidates = Candidates(tools, settings.tools, on_error, former_names)
        self.warnings = self._candidates.warnings()

        kept = self._filtered()
        self._public = [candidate for candidate in kept if not candidate.is_internal]
        shaped = {candidate: self._shaped(candidate) for candidate in kept}
        self._served = {
            candidate: tool
            for candidate, tool in shaped.items()
            if tool.effect == "read" or not settings.tools.read_only
        }
        self._drop_incomplete_writes()
        self._unbound = self._hold_to_workspaces(workspaces, shaped) if workspaces else set()
        """The operations that are left out because they could reach any workspace."""
        self._refuse_shared_names()
        self.tools = [tool for each, tool in self._served.items() if not each.is_internal]
        self.internal = [tool for each, tool in self._served.items() if each.is_internal]
        self.made_internal = [
            tool for each, tool in self._served.items() if each.is_internal_by_default
        ]
        """The tools of `internal` that are internal by default, and not because of a setting."""
        # An API reference makes no calls, so a server that has only the reference may show the
        # operations that issue a credential.
        is_reference = not settings.serves_tools
        self.documented = [
            each.tool
            for each in kept
            if each.operation is None and each not in self._unbound
            if not each.is_internal
            or (
                is_reference
                and each.is_internal_by_default
                and each.tool.source.internal_as == "credential"
            )
        ]
        """The tools, as their sources made them, whose operations the API reference may show."""
        main = self._main_toolset(settings)
        self.toolsets = {"": main} | {
            name: self._toolset(name, table, main) for name, table in settings.toolsets.items()
        }
        is_explained = self._unbound or any(tool.source.unread for tool in shaped.values())
        if tools and not self.tools and not is_explained:
            self.warnings.append(
                "[tools] include, exclude, internal and read_only together leave no operation."
            )
        for mistake in _hiding_mistakes(tools, self.tools, settings.tools.hide):
            on_error(*mistake)
        for mistake in redact_mistakes(shaped.values(), settings.tools.redact):
            on_error(*mistake)

    def check_calls(self, available: Mapping[str, Tool]) -> None:
        """Reports a function whose `calls` names an unavailable tool, or a write from a read."""
        for tool in self._served.values():
            for name in tool.source.calls:
                if name not in available:
                    reason = self._why_unavailable(name, available)
                    self._on_error(f"The tool {tool.name} calls {name}, {reason}", tool.name)
                elif tool.effect == "read" and available[name].effect != "read":
                    self._on_error(read_calls_write(tool, available[name]), tool.name)

    def _drop_incomplete_writes(self) -> None:
        """Stops serving each write that has an input which the document does not say how to send.

        An agent that is told that such a tool takes no filter would call it with none.
        """
        for candidate, tool in list(self._served.items()):
            if tool.source.unread and (tool.effect != "read" or tool.guards.deleting()):
                del self._served[candidate]
                self.warnings.append(
                    f"{tool.name} ({tool.http.route}) is not served, as it could write more than "
                    f"is meant. {tool.source.unread[0]} Correct the document, or mend it with an "
                    "overlay."
                )

    def _hold_to_workspaces(
        self, rules: WorkspaceRules, shaped: Mapping[Candidate, Tool]
    ) -> set[Candidate]:
        """Gives the served tools `workspace`. Drops and returns those that could reach any."""
        unbound, names = set(), []
        for candidate, tool in shaped.items():
            held = rules.applied_to(tool, [each.override for each in candidate.all_overrides])
            if held is None:
                unbound.add(candidate)
            if candidate not in self._served:
                continue
            if (held or not candidate.is_internal) and (mistake := rules.mistake_in(tool)):
                self._on_error(mistake, tool.name)
            if held:
                self._served[candidate] = held
            else:
                del self._served[candidate]
                names += [] if candidate.is_internal else [tool.name]
        if names:
            self.warnings.insert(0, rules.warning_for(names))
        return unbound

    def _why_unavailable(self, name: str, available: Collection[str]) -> str:
        meant = self._candidates.meant_by(name)
        if meant is None:
            hint = did_you_mean(name, available) or " Correct the function and its calls=."
            return f"and there is no such tool.{hint}"
        if meant in self._served:
            return f"which is now named {meant.name}. Use that name in the function and its calls=."
        if meant in self._unbound:
            return f"which could reach any workspace. {WorkspaceRules.HOW_TO_SERVE}"
        if meant.tool.source.unread:
            return f"which is not served. {meant.tool.source.unread[0]} Mend that with an overlay."
        return (
            "which [tools] include, exclude or read_only leaves out. "
            f'To keep it from agents alone, set internal = ["{name}"] there.'
        )

    def _filtered(self) -> list[Candidate]:
        settings, everything = self._settings, self._candidates.all
        included = set(self._candidates.matching(settings.include, "[tools] include"))
        excluded = set(self._candidates.matching(settings.exclude, "[tools] exclude"))
        kept = []
        for candidate in everything:
            operation, where = candidate.operation, f"[tools.define.{candidate.name}]"
            is_included = (
                candidate in included or operation in included or candidate.stated_internal
            )
            if candidate not in excluded and (is_included or not settings.include):
                kept.append(candidate)
                if operation and operation in excluded:
                    message = (
                        f"{where} operation: [tools] exclude leaves out {operation.name}. "
                        "To keep it from agents alone, move it to internal."
                    )
                    self._on_error(message, candidate.name)
            elif operation and candidate.name not in settings.exclude:
                self.warnings.append(f"{where} is not served: include or exclude leaves it out.")
        return kept

    def _shaped(self, candidate: Candidate, *, is_polled: bool = False) -> Tool:
        tool, operation = candidate.tool, candidate.operation
        applied = candidate.all_overrides
        overrides = [each.override for each in applied]
        is_renamed = candidate.name != tool.name
        redact = [*tool.output.redact, *self._settings.redact, *self._redacted_by_read(tool)]
        if not (overrides or redact or is_renamed):
            return tool if is_polled else self._with_poll(tool, candidate, [])
        redact += (path for override in overrides for path in override.redact)
        tool = overridden(replace(tool, name=candidate.name), overrides, redact)
        tool = with_hint_origins(tool, applied)
        if last_stated(overrides, "effect") == "read":
            self._check_made_read(candidate)
        if operation:
            tool = as_defined(tool, candidate, operation.name)
        elif tool.source.derived_name and (
            last_stated(overrides, "description") is not None or candidate.named_by
        ):
            # The derived title was made from what has now changed.
            tool = replace(
                tool, listing=replace(tool.listing, title=last_stated(overrides, "title"))
            )
        if not is_polled:
            tool = self._with_poll(tool, candidate, applied)
        has_rules = any(each.fixed or each.arguments for each in overrides)
        if has_rules or operation or not tool.input.validate:
            from transom.curation.arguments import with_argument_rules

            tool, twins = with_argument_rules(tool, candidate, self._on_error)
            for twin in () if candidate.is_internal or is_polled else twins:
                self._on_error(twin, tool.name)
        return tool

    def _check_made_read(self, candidate: Candidate) -> None:
        """Reports a pattern that sets `effect = "read"` on a delete, a PUT or a PATCH.

        A pattern for POSTs that read, such as `search_*`, may also match `search_delete`.
        """
        tool = candidate.tool
        stated = [each for each in candidate.overrides if each.override.effect]
        surely_writes = tool.effect == "delete" or tool.http.method in ("PUT", "PATCH")
        if surely_writes and stated and stated[-1].precedence is Precedence.PATTERN:
            self._on_error(
                f"{stated[-1].where} would make a read of {tool.label}. Narrow the "
                f"pattern, or set its effect under [tools.override.{candidate.name}].",
                candidate.name,
            )

    def _with_poll(self, tool: Tool, candidate: Candidate, applied: list[AppliedOverride]) -> Tool:
        """Returns `tool` with polling, which every operation gets unless `poll = false`."""
        stated = [each for each in applied if each.override.poll is not None]
        by_default = (
            with_poll(tool, None, None, self._redactions) if tool.kind == "operation" else tool
        )
        if not stated:
            return by_default
        precedence, where, override = stated[-1]
        if not (poll := Poll() if override.poll is True else override.poll):
            return replace(tool, polling=replace(tool.polling, answers_later=False))
        # A pattern may also match functions, and the very operation that is polled.
        is_pattern = precedence is Precedence.PATTERN
        if is_pattern and tool.kind != "operation":
            return tool
        operation = None
        if poll.operation:
            asked = self._candidates.operation(
                poll.operation, tool.http.api, f"{where} poll.operation"
            )
            if asked is None or (is_pattern and asked.tool is candidate.tool):
                return by_default
            if asked not in self._polled:
                self._polled[asked] = self._shaped(asked, is_polled=True)
            operation = self._polled[asked]
        if mistake := mistake_in(poll, tool, operation):
            self._on_error(f"{where} poll: {mistake}", tool.name)
            return by_default
        return with_poll(tool, poll, operation, self._redactions)

    def _redactions(self) -> Iterator[tuple[Tool, tuple[str, ...]]]:
        for candidate in self._candidates.all:
            if candidate.operation is None:
                for each in candidate.overrides:
                    if each.override.redact:
                        yield candidate.tool, each.override.redact

    def _redacted_by_read(self, tool: Tool) -> list[str]:
        """Returns the `redact` paths of the GET of the record that `tool` updates.

        An update must neither erase nor show the fields that the GET redacts.
        """
        method, path = tool.http.method, tool.http.path
        if not may_update(method, path):
            return []
        return self._redacted_reads.get((tool.http.api, record_path(tool.http.route)), [])

    @cached_property
    def _redacted_reads(self) -> dict[tuple[str, str], list[str]]:
        found: dict[tuple[str, str], list[str]] = defaultdict(list)
        for tool, paths in self._redactions():
            if tool.http.method == "GET":
                found[tool.http.api, record_path(tool.http.route)] += paths
        return found

    def _refuse_shared_names(self) -> None:
        """Reports a function or defined tool that has the name of another served tool.

        A name that an author chose gets no suffix, and the operation may be called by its own name.
        """
        by_name: dict[str, Candidate] = {}
        for candidate in self._served:
            name, other = candidate.name, by_name.setdefault(candidate.name, candidate)
            # A defined tool may take the name of an internal operation, and then stands for it.
            if other is candidate or (candidate.operation and other.is_internal):
                continue
            if candidate.operation:
                message = (
                    f"[tools.define.{name}]: {other.tool.http.route or 'a function'} has that "
                    "name. Choose another, or make that one internal."
                )
            else:
                route = other.tool.http.route or candidate.tool.http.route
                message = (
                    f"The function {name} has the name of the operation {route}. Rename one, "
                    f'or leave the operation out with exclude = ["{route}"] under [tools].'
                )
            self._on_error(message, name)

    def _main_toolset(self, settings: Settings) -> Toolset:
        tools, served = settings.tools, [each for each in self._public if each in self._served]
        return Toolset(
            names=frozenset(each.name for each in served),
            read_only=tools.read_only,
            mode=tools.mode,
            pinned=self._pinned(tools.pinned if settings.serves_tools else (), "[tools]", served),
            instructions=settings.server.instructions,
            scripts=tools.scripts,
        )

    def _toolset(self, name: str, table: ToolsetSettings, main: Toolset) -> Toolset:
        where, matching = f"[toolsets.{name}]", self._candidates.matching
        included = matching(table.include, f"{where} include", self._public)
        excluded = set(matching(table.exclude, f"{where} exclude"))
        members = [
            each for each in (included if table.include else self._public) if each not in excluded
        ]
        tools = [self._served[each] for each in members if each in self._served]
        if not any(tool.effect == "read" or not table.read_only for tool in tools):
            self.warnings.append(f"{where} has no tools: its filters together leave none.")
        return Toolset(
            names=frozenset(tool.name for tool in tools),
            read_only=table.read_only or main.read_only,
            mode=table.mode or main.mode,
            pinned=main.pinned
            if table.pinned is None
            else self._pinned(table.pinned, where, members),
            instructions=table.instructions or main.instructions,
            scripts=main.scripts if table.scripts is None else table.scripts,
        )

    def _pinned(self, names: Sequence[str], where: str, among: list[Candidate]) -> tuple[str, ...]:
        known = {alias: each.name for each in among for alias in each.aliases}
        known |= {each.name: each.name for each in among}
        for name in names:
            if name not in known:
                hint = did_you_mean(name, known) or " `transom tools` lists the names."
                self._on_error(f"{where} pinned: no tool that is served is named {name}.{hint}", "")
        return tuple(known[name] for name in names if name in known)


def _hiding_mistakes(
    tools: Sequence[Tool], served: Iterable[Tool], hide: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Yields a message and a tool's name (or "") for each mistake in `[tools] hide`."""
    hidden = {name.lower() for tool in tools for name in tool.input.hidden.values()}
    for name in hide:
        if name.lower() not in (*hidden, "if-match"):
            known = {each for tool in tools for each in tool.schema().get("properties", ())}
            hint = did_you_mean(name, known) or (
                f' For a field of a JSON body, set arguments."/body/{name}" = {{ hide = true }} '
                "in an override."
            )
            yield f"[tools] hide: no operation has a parameter {name}.{hint}", ""
    for tool in served:
        for argument in tool.source.unfilled:
            if argument in tool.input.hidden:
                message = (
                    f"[tools] hide: {tool.name} requires {tool.input.hidden[argument]}, and "
                    f'nothing fills it. Set fixed = {{ "{argument}" = "…" }} under '
                    f"[tools.override.{tool.name}], or leave the tool out with exclude."
                )
                yield message, tool.name
