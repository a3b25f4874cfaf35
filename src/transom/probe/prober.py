"""Goes through the tools that read, and gives each a verdict."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

from msgspec import Struct

from transom.config import Settings
from transom.model import JsonObject, Tool
from transom.openapi.effects import looks_like_a_read
from transom.probe.arguments import ArgumentFinder, Attempt
from transom.probe.comparison import Comparison
from transom.probe.diagnosis import Diagnosis, html_problem, is_html
from transom.probe.inputs import may_page
from transom.probe.limit import CallLimit, ProbeStopped, Reader
from transom.probe.lists import Opener, judge, with_override
from transom.probe.walks import Walker
from transom.problems import Problem

_ATTEMPTS = 6
_ATTEMPTS_IN_A_ROUND = 3


class ToolVerdict(Struct, omit_defaults=True):
    tool: str
    verdict: Literal["ok", "wrong", "unproven"]
    detail: str
    warning: Literal["doubt", "unstable"] | None = None
    """Set for an unproven list that may lose items, if no setting was found to fix it."""


@dataclass
class _Progress:
    """What has been tried with a tool that has no final verdict yet."""

    tried: list[JsonObject] = field(default_factory=list)
    refusal: tuple[Attempt, Problem] | None = None
    has_answered: bool = False


class Prober:
    """Calls each tool that reads against the real API, and collects the results in `verdicts`."""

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
        self._finder = ArgumentFinder(arguments)
        self._diagnosis = Diagnosis()
        self._waiting: dict[Tool, _Progress] = {}
        self.verdicts: dict[str, ToolVerdict] = {}
        """The verdicts by tool name. Each is set at the start, so a probe can stop at any time."""
        self.proven_lists = 0
        for tool in tools:
            if tool.effect == "read":
                self._waiting[tool] = _Progress()
                self._leave_unproven(tool, "The probe stopped before it was read.")
            elif looks_like_a_read(tool):
                detail = 'It counts as a write. If it only reads, set effect = "read".'
                self._leave_unproven(tool, detail)

    async def run(self, on_progress: Callable[[str, int, int], None]) -> None:
        """Probes the tools. Raises `ProbeStopped` if it ends early or the set-up is wrong.

        `on_progress` gets the current tool's name, the number of tools tried, and their total.
        """
        try:
            async with self._open({}) as read:
                await self._in_rounds(read, on_progress)
        except ProbeStopped as stopped:
            if stopped.is_setup or self._diagnosis.has_answers or not self._diagnosis.fault():
                raise
        else:
            for tool, progress in self._waiting.items():
                if not progress.tried:
                    names = ", ".join(field.name for field in self._finder.not_found(tool))
                    self._leave_unproven(tool, f"No value was found for {names}: use --arguments.")
        if fault := self._diagnosis.fault():
            raise ProbeStopped(fault, is_setup=True)

    async def _in_rounds(self, read: Reader, on_progress: Callable[[str, int, int], None]) -> None:
        """Tries the tools in rounds until none has new arguments, as any answer may bring ids."""
        # Tools that need few ids go first, since they give the ids for the rest. Among those, lists
        # that page go first, since they matter the most.
        tools = sorted(
            self._waiting,
            key=lambda t: (len(self._finder.missing(t)), not may_page(t), t.http.path.count("/")),
        )
        started: set[Tool] = set()
        for with_examples in (False, True):  # Real ids are better than the document's examples.
            used = None
            while used != self._limit.used:
                used = self._limit.used
                for tool in tools:
                    for _ in range(_ATTEMPTS_IN_A_ROUND):
                        if not (attempt := self._next_attempt(tool, with_examples)):
                            break
                        on_progress(tool.name, len(started), len(tools))
                        await self._try(read, tool, attempt)
                        started.add(tool)

    def _next_attempt(self, tool: Tool, with_examples: bool) -> Attempt | None:
        progress = self._waiting.get(tool)
        # One attempt is kept for the examples.
        if progress is None or len(progress.tried) >= _ATTEMPTS - (not with_examples):
            return None
        attempts = self._finder.attempts(tool, with_examples=with_examples)
        if progress.refusal:
            attempts = chain(self._finder.after_refusal(tool, *progress.refusal), attempts)
        return next((one for one in attempts if one.arguments not in progress.tried), None)

    async def _try(self, read: Reader, tool: Tool, attempt: Attempt) -> None:
        progress = self._waiting[tool]
        progress.tried.append(attempt.arguments)
        walker = Walker(self._limit, read, tool, attempt.arguments)
        try:
            walk = await walker.in_large_pages()
            if page := html_problem(tool, walk.first):
                raise page
        except Problem as problem:
            self._failed(tool, attempt, problem)
            return
        progress.has_answered = True
        self._diagnosis.worked(tool, walk.first)
        self._finder.learn(tool, attempt.arguments, walk)
        finding = await judge(walker, walk)
        # The comparison is recorded now, since the search for an override may be cut short.
        self._record(tool, finding.comparison)
        found = await with_override(finding, self._settings, self._open)
        self._record(tool, found)
        self.proven_lists += found.outcome == "ok" and found.is_clean
        # Other ids may give a list that is long enough to page, or that has ids for other tools.
        is_short = walk.first.items is not None and len(walk.items) < 1 + may_page(tool)
        if not is_short or found.outcome not in ("ok", "unproven"):
            del self._waiting[tool]

    def _failed(self, tool: Tool, attempt: Attempt, problem: Problem) -> None:
        progress, was_sent = self._waiting[tool], bool(self._limit.requests)
        if was_sent:
            self._diagnosis.failed(tool, problem, attempt.is_guess)
            progress.refusal = progress.refusal or (attempt, problem)
        if not progress.has_answered and (was_sent or not progress.refusal):
            self._leave_unproven(tool, _failure_text(problem, was_sent, attempt.is_guess))
        if problem.status == 401 or problem.code == "upstream_timeout":  # Other ids cannot help.
            del self._waiting[tool]
        if problem.code == "upstream_unreachable" and not self._diagnosis.has_answers:
            raise ProbeStopped(problem.detail, is_setup=True)
        if reason := self._diagnosis.reason_to_stop():
            raise ProbeStopped(reason, is_setup=True)

    def _record(self, tool: Tool, found: Comparison) -> None:
        if found.outcome == "doubt" or found.outcome == "unstable":
            verdict = ToolVerdict(tool.name, "unproven", found.detail, found.outcome)
        else:
            verdict = ToolVerdict(tool.name, found.outcome, found.detail)
        self.verdicts[tool.name] = verdict

    def _leave_unproven(self, tool: Tool, detail: str) -> None:
        self._record(tool, Comparison("unproven", detail))


def _failure_text(problem: Problem, was_sent: bool, is_guess: bool) -> str:
    if not was_sent:
        needs_account = problem.code == "forbidden" and "account" in problem.detail
        return problem.detail + " Give one with --account." * needs_account
    if is_html(problem):
        return "It answers with an HTML page."
    guessed = " with the values that were found: use --arguments" * is_guess
    return f"It gets {problem.code} ({problem.status}){guessed}."
