"""Goes through the tools that read, and gives each a verdict."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, suppress
from typing import Literal

from msgspec import Struct

from transom.config import PaginationSettings, Settings
from transom.model import JsonObject, Tool
from transom.openapi.effects import looks_like_a_read
from transom.probe.arguments import ArgumentFinder, size_argument
from transom.probe.overrides import as_toml, other_styles, settings_path
from transom.probe.walks import (
    CallLimit,
    Comparison,
    PagingChecker,
    ProbeStopped,
    Reader,
    Walk,
)
from transom.problems import Problem

Opener = Callable[[JsonObject], AbstractAsyncContextManager[Reader]]
"""Starts a copy of the server, with these settings laid over its own."""

_ATTEMPTS = 3
_REFUSALS_TO_STOP = 3
_REFUSED = "The API refuses the credential. Check the headers under [upstream], or --header."


class ToolVerdict(Struct):
    tool: str
    verdict: Literal["ok", "wrong", "unproven"]
    detail: str


class Prober:
    def __init__(
        self,
        tools: Iterable[Tool],
        settings: Settings,
        open_server: Opener,
        limit: CallLimit,
        arguments: dict[str, JsonObject],
    ) -> None:
        self._settings = settings
        self._open = open_server
        self._limit = limit
        self._arguments = ArgumentFinder(arguments)
        self._reads: list[Tool] = []
        self._statuses: Counter[int] = Counter()
        self.verdicts: dict[str, ToolVerdict] = {}
        """Complete at every moment, so that a probe can stop at any."""
        self.proven_lists = 0
        for tool in tools:
            if tool.effect == "read":
                self._reads.append(tool)
                self._record(tool, "unproven", "The probe stopped before it was read.")
            elif looks_like_a_read(tool):
                detail = 'It counts as a write. If it only reads, set effect = "read".'
                self._record(tool, "unproven", detail)

    async def run(self, on_progress: Callable[[str, int, int], None]) -> None:
        """Raises `ProbeStopped`. `on_progress` gets a tool, and how many are done, of how many."""
        finder = self._arguments
        # Paged lists come first, in case the limit is reached.
        waiting = sorted(self._reads, key=lambda t: (not _may_page(t), len(finder.missing(t))))
        async with self._open({}) as read:
            while waiting:
                # Real ids are better than examples, and any list that is read may bring more.
                for find in (finder.from_lists, finder.from_examples):
                    if tool := next(filter(find, waiting), None):
                        break
                else:
                    break
                on_progress(tool.name, len(self._reads) - len(waiting), len(self._reads))
                waiting.remove(tool)
                await self._probe(read, tool, find(tool))
        for tool in waiting:
            names = ", ".join(field.name for field in finder.not_found(tool))
            self._record(tool, "unproven", f"No value was found for {names}: use --arguments.")
        if self._statuses[401] + self._statuses[403] > self._statuses[200]:
            raise ProbeStopped(_REFUSED, is_setup=True)

    async def _probe(self, read: Reader, tool: Tool, attempts: list[JsonObject]) -> None:
        """Tries sets of arguments until one gives a list that is long enough to page."""
        best: tuple[PagingChecker, JsonObject, Walk] | None = None
        for arguments in attempts[: _ATTEMPTS if _may_page(tool) else 1]:
            reader = PagingChecker(self._limit, read, tool, arguments)
            try:
                walk = await reader.walk_large()
            except Problem as problem:
                self._failed(tool, problem)
                continue
            self._statuses[200] += 1
            self._arguments.learn(tool, arguments, walk.items)
            best = reader, arguments, walk
            if len(walk.items) > 1 or walk.first.items is None:
                break
        if best is None:
            return
        reader, arguments, walk = best
        found = await reader.compare(walk)
        if tool.pagination and walk.first.items is None:
            found = Comparison("doubt", "Its pagination finds no list.")
        is_wrong = found.outcome == "wrong" or (found.outcome == "doubt" and bool(tool.pagination))
        verdict: Literal["ok", "unproven"] = "ok" if found.outcome == "ok" else "unproven"
        self._record(tool, "wrong" if is_wrong else verdict, found.detail)
        self.proven_lists += found.outcome == "ok" and found.is_clean
        is_settled = found.outcome == "ok" or (found.is_clean and not tool.pagination)
        if tool.route and walk.first.data and not is_settled:
            await self._find_override(tool, arguments, walk, found, is_wrong)

    async def _find_override(
        self, tool: Tool, arguments: JsonObject, walk: Walk, found: Comparison, is_wrong: bool
    ) -> None:
        table, key = settings_path(tool, self._settings)
        for pagination in other_styles(tool, walk.first, arguments):
            # Each key is given, since tables are merged and the old ones must go.
            whole = dict.fromkeys(PaginationSettings.__struct_fields__) | pagination
            async with self._open({"tools": {table: {key: {"pagination": whole}}}}) as read:
                reader = PagingChecker(self._limit, read, tool, arguments)
                other = Comparison("wrong", "")
                with suppress(Problem):
                    other = await reader.compare(await reader.walk_large())
            is_proof = other.outcome == "ok" and found.outcome != "unproven"
            is_better = other.items > found.items or (
                other.items == found.items and (is_proof or is_wrong)
            )
            if other.is_clean and is_better:
                fault = found.detail if is_wrong else f"It gives {found.items} items, or fewer."
                fix = f"This gives {other.items}, each once:\n{as_toml(table, key, pagination)}"
                self._record(tool, "wrong", f"{fault} {fix}")
                return
        if is_wrong:
            self._record(tool, "wrong", f"{found.detail} No other style that was tried works.")

    def _failed(self, tool: Tool, problem: Problem) -> None:
        statuses = self._statuses
        is_ours = not self._limit.requests
        statuses[problem.status] += not is_ours
        detail = problem.detail if is_ours else f"It gets {problem.code} ({problem.status})."
        if is_ours and problem.code == "forbidden" and "account" in detail:
            detail += " Give one with --account."
        self._record(tool, "unproven", detail)
        if problem.code == "upstream_unreachable" and not statuses[200]:
            raise ProbeStopped(problem.detail, is_setup=True)
        if statuses[401] >= max(_REFUSALS_TO_STOP, statuses[200] + 1):
            raise ProbeStopped(_REFUSED, is_setup=True)

    def _record(self, tool: Tool, verdict: Literal["ok", "wrong", "unproven"], detail: str) -> None:
        self.verdicts[tool.name] = ToolVerdict(tool.name, verdict, detail)


def _may_page(tool: Tool) -> bool:
    return tool.pagination is not None or size_argument(tool) is not None
