"""How commands print their results."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import msgspec

from transom.naming import printable

if TYPE_CHECKING:  # `transom tools` should not wait for these imports.
    from transom.check import Report
    from transom.diff import Change
    from transom.probe import ToolVerdict

_MAX_DETAILS = 5
_MAX_REASONS = 10
_VERDICT_LABELS = ("unproven", "ok", "doubt", "unstable", "wrong")
_SIGN_IN = {"none": "none", "key": "a key", "oauth": "OAuth"}


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value).decode()))


def report_text(report: "Report") -> str:
    faults = sum(found.severity == "fault" for found in report.findings)
    totals = f"{_count(faults, 'fault')}, {_count(len(report.findings) - faults, 'warning')}."
    return _paragraphs([*_facts(report)], *_findings(report), [totals], [*_unverifiable(report)])


def changes_text(changes: Sequence["Change"]) -> str:
    if not changes:
        return "Nothing changes for an agent."
    breaking = [found for found in changes if found.breaking]
    others = [found for found in changes if not found.breaking]
    totals = f"{_count(len(breaking), 'breaking change')}, {_count(len(others), 'other')}."
    return _paragraphs([*_changes("Breaking", breaking)], [*_changes("Other", others)], [totals])


def verdicts_text(verdicts: Sequence["ToolVerdict"], proven_lists: int, calls: int) -> str:
    """Returns the report of `transom probe`. Tools of one verdict and reason share a line.

    The wrong ones come last, where they stay in view on a terminal.
    """
    groups: dict[str, dict[str, list[str]]] = {label: {} for label in _VERDICT_LABELS}
    for found in verdicts:
        groups[found.warning or found.verdict].setdefault(found.detail, []).append(found.tool)
    counts = Counter(found.verdict for found in verdicts)
    totals = f"{counts['wrong']} wrong, {counts['ok']} ok, {counts['unproven']} unproven."
    if risky := sum(found.warning is not None for found in verdicts):
        totals += f" Of the unproven, {_count(risky, 'list')} may lose items."
    proven = f"Paging is proven for {_count(proven_lists, 'list')}, in {_count(calls, 'call')}."
    paragraphs = ([*_verdict_lines(label, tools)] for label, tools in groups.items())
    return _paragraphs(*paragraphs, [f"{totals} {proven}"])


def _verdict_lines(label: str, tools_by_reason: dict[str, list[str]]) -> Iterator[str]:
    reasons = sorted(tools_by_reason.items(), key=lambda reason: -len(reason[1]))
    shown = _MAX_REASONS if label == "unproven" else len(reasons)
    for detail, names in reasons[:shown]:
        more = f" and {len(names) - _MAX_DETAILS} more" * (len(names) > _MAX_DETAILS)
        yield f"{label:<8} {', '.join(names[:_MAX_DETAILS])}{more}"
        yield from (f"{'':<9}{line}" for line in detail.split("\n"))
    if others := sum(len(names) for _, names in reasons[shown:]):
        yield f"{label:<8} {_count(others, 'other tool')}, which --json lists."


def _facts(report: "Report") -> Iterator[str]:
    facts = report.facts
    rows = {
        "Server": facts.get("server"),
        "Protocol": ", ".join(facts.get("revisions", ())),
        "Sign-in": _SIGN_IN.get(facts.get("signIn", "")),
        "Offers": ", ".join(
            _count(facts[f"{noun}s"], noun)
            for noun in ("tool", "resource", "prompt")
            if f"{noun}s" in facts
        ),
        "Context": "contextBytes" in facts and f"{facts['contextBytes']:,} bytes",
        "Called": ", ".join(facts.get("called", ())),
    }
    if review := report.review:
        counts = Counter(rule.status for rule in review.rules)
        rows["Review"] = (
            f"{review.directory}'s rules: {counts['passed']} passed, {counts['broken']} broken, "
            f"{counts['unchecked']} not checked"
        )
    return (f"{label:<8} {text}" for label, text in rows.items() if text)


def _unverifiable(report: "Report") -> Iterator[str]:
    if review := report.review:
        yield f"{review.directory} also asks for what a program cannot check:"
        yield from (f"- {line}" for line in review.unverifiable)


def _findings(report: "Report") -> Iterator[list[str]]:
    rules = {rule.code: rule for rule in report.review.rules} if report.review else {}
    ordered = sorted(report.findings, key=lambda found: (found.severity, found.code))
    for code, group in groupby(ordered, lambda found: found.code):
        same = list(group)
        details = [found.detail for found in same[:_MAX_DETAILS]]
        if len(same) > _MAX_DETAILS:
            details.append(f"And {len(same) - _MAX_DETAILS} more, which --json lists.")
        lines = [*details, f"Fix: {same[0].fix}"]
        if rule := rules.get(code):
            source = f"{rule.source.url} ({rule.source.form}, read {rule.source.read})"
            lines = [f"Rule: {rule.rule}", *lines, f"Source: {source}"]
        yield [
            f"{same[0].severity.capitalize():<8} {code}",
            *(f"{'':<9}{line}" for line in lines),
        ]


def _changes(heading: str, changes: Sequence["Change"]) -> Iterator[str]:
    if changes:
        yield heading
    for tool, group in groupby(changes, lambda found: found.tool):
        yield f"  {tool or 'The server'}"
        for found in group:
            yield f"    {found.path}{': ' * bool(found.path)}{found.detail} [{found.kind}]"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _paragraphs(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)
