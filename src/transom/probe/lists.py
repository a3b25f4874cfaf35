"""Checks one list's paging: plain, with a filter, with a sort, and then in other styles."""

from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from transom.config import PaginationSettings, Settings
from transom.model import JsonObject
from transom.probe.comparison import Comparison, compare
from transom.probe.limit import Reader
from transom.probe.overrides import as_toml, other_styles, settings_path
from transom.probe.variants import Variant, filters, sorts
from transom.probe.walks import Walk, Walker
from transom.problems import Problem

Opener = Callable[[JsonObject], AbstractAsyncContextManager[Reader]]
"""Starts a copy of the server, with the given settings overriding the server's own."""

_VARIANTS_TO_TRY = 4
_FAULTS = ("wrong", "unstable", "doubt")


class Finding(NamedTuple):
    """A comparison, with the walker, walk and filter or sort that produced it."""

    comparison: Comparison
    walker: Walker
    walk: Walk
    variant: Variant | None = None


async def judge(walker: Walker, walk: Walk) -> Finding:
    """Checks a list plain, then with filters and sorts, and returns the first fault found.

    If there is no fault, it returns what the plain walk proves.
    """
    tool, arguments = walker.tool, walker.arguments
    found = await compare(walker, walk)
    if tool.output.pagination and walk.first.items is None:
        found = Comparison("doubt", "Its pagination finds no list.")
    if found.outcome == "doubt" and tool.output.pagination:
        found = found._replace(outcome="wrong")
    has_pages = walk.page_count > 1 or (found.outcome == "ok" and found.is_clean)
    if found.outcome in _FAULTS or not has_pages:
        return Finding(found, walker, walk)
    proven = []
    for variants, enough in ((filters, 1), (sorts, 2)):
        for trial in await _trials(walker, variants(tool, arguments, walk.items), enough):
            if trial.comparison.outcome in _FAULTS:
                detail = f"With {trial.variant}: {trial.comparison.detail}"
                return trial._replace(comparison=trial.comparison._replace(detail=detail))
            proven.append(str(trial.variant))
    also = f" The same holds with {', and with '.join(proven)}." if proven else ""
    is_ok = found.outcome == "ok"
    return Finding(found._replace(detail=found.detail + also * is_ok), walker, walk)


async def _trials(plain: Walker, variants: Iterator[Variant], enough: int) -> list[Finding]:
    """Compares page sizes under each variant, until one shows a fault or `enough` have passed.

    A variant is skipped if the API refuses or ignores it, or if it leaves too few items to page.
    """
    trials: list[Finding] = []
    for variant in islice(variants, _VARIANTS_TO_TRY):
        walker = replace(plain, arguments=variant.field.put(plain.arguments, variant.value))
        try:
            walk = await walker.in_large_pages()
        except Problem:
            continue
        if len(walk.items) < 2 or not variant.admits(walk.items[0]):
            continue
        found = await compare(walker, walk, variant)
        if found.outcome != "unproven":
            trials.append(Finding(found, walker, walk, variant))
        if found.outcome in _FAULTS or len(trials) == enough:
            break
    return trials


async def with_override(finding: Finding, settings: Settings, open_server: Opener) -> Comparison:
    """Tries other `pagination` settings on a list, and returns the final comparison.

    If a setting does better, the outcome is `wrong`, and the detail gives that setting as TOML.
    """
    found, walker, walk, variant = finding
    tool, is_wrong = walker.tool, found.outcome == "wrong"
    is_proven = found.is_clean and (found.outcome == "ok" or not tool.output.pagination)
    has_no_list = found.outcome == "ok" and walk.first.items is None
    if (
        is_proven
        or has_no_list
        or found.outcome == "unstable"
        or not (tool.kind == "operation" and walk.first.data)
    ):
        return found
    table, key = settings_path(tool, settings)
    for pagination in other_styles(tool, walk.first, walker.arguments):
        # Every key is given, since tables are merged and the old values must be cleared.
        whole = dict.fromkeys(PaginationSettings.__struct_fields__) | pagination
        async with open_server({"tools": {table: {key: {"pagination": whole}}}}) as read:
            styled, other = replace(walker, read=read), Comparison("wrong", "")
            with suppress(Problem):
                other = await compare(styled, await styled.in_large_pages(), variant)
        is_proof = other.outcome == "ok" and found.outcome in _FAULTS
        is_better = other.items > found.items or (
            other.items == found.items and (is_proof or is_wrong)
        )
        if other.is_clean and is_better:
            is_fault = found.outcome in _FAULTS
            fault = found.detail if is_fault else f"It gives {found.items} items, or fewer."
            fix = f"This gives {other.items}, each once:\n{as_toml(table, key, pagination)}"
            return Comparison("wrong", f"{fault} {fix}")
    if is_wrong:
        return found._replace(detail=f"{found.detail} No other style that was tried works.")
    return found
