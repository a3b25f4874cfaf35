"""What `check` and `diff` print for a person."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from transom.check.diff import Change
from transom.check.live import Finding, Report

_MOST_PLACES = 5
_SIGN_IN = {"none": "none", "key": "a key", "oauth": "OAuth"}


def report_text(report: Report) -> str:
    faults = sum(found.severity == "fault" for found in report.findings)
    totals = f"{_count(faults, 'fault')}, {_count(len(report.findings) - faults, 'warning')}."
    return _paragraphs([*_facts(report)], *_findings(report.findings), [totals])


def changes_text(changes: Sequence[Change]) -> str:
    if not changes:
        return "Nothing changes for an agent."
    breaking = [found for found in changes if found.breaking]
    others = [found for found in changes if not found.breaking]
    totals = f"{_count(len(breaking), 'breaking change')}, {_count(len(others), 'other')}."
    return _paragraphs([*_changes("Breaking", breaking)], [*_changes("Other", others)], [totals])


def _facts(report: Report) -> Iterator[str]:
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
    return (f"{label:<8} {text}" for label, text in rows.items() if text)


def _findings(findings: Sequence[Finding]) -> Iterator[list[str]]:
    ordered = sorted(findings, key=lambda found: (found.severity, found.code))
    for code, group in groupby(ordered, lambda found: found.code):
        alike = list(group)
        details = [found.detail for found in alike[:_MOST_PLACES]]
        if len(alike) > _MOST_PLACES:
            details.append(f"And {len(alike) - _MOST_PLACES} more, which --json lists.")
        lines = [*details, f"Fix: {alike[0].fix}"]
        yield [f"{alike[0].severity.capitalize():<8} {code}", *(f"{'':<9}{line}" for line in lines)]


def _changes(heading: str, changes: Sequence[Change]) -> Iterator[str]:
    if changes:
        yield heading
    for tool, group in groupby(changes, lambda found: found.tool):
        yield f"  {tool or 'The server'}"
        for found in group:
            yield f"    {found.path}{': ' * bool(found.path)}{found.detail} [{found.kind}]"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _paragraphs(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(map(_harmless, lines)) for lines in paragraphs if lines)


def _harmless(line: str) -> str:
    """Text from a server or a document must not move the cursor, or pass for a line of ours."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
