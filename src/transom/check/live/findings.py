"""What a check has found."""

from dataclasses import dataclass, field

import msgspec

from transom.check.live.rules import RULES, Severity
from transom.model import Json

_LONGEST_QUOTE = 200


class Finding(msgspec.Struct, frozen=True):
    severity: Severity
    code: str
    detail: str
    fix: str


def finding(code: str, detail: str) -> Finding:
    rule = RULES[code]
    return Finding(rule.severity, code, detail, rule.fix)


def quote(value: Json) -> str:
    """Something that the server sent, short enough to stand in a sentence."""
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"


@dataclass(slots=True)
class Report:
    facts: dict[str, Json] = field(default_factory=dict)
    """What the server is, as far as the check got."""
    findings: list[Finding] = field(default_factory=list)

    def add(self, code: str, detail: str) -> None:
        if (found := finding(code, detail)) not in self.findings:
            self.findings.append(found)


class Stop(Exception):
    """A finding after which the rest of a stage would tell nothing."""

    def __init__(self, code: str, detail: str) -> None:
        self.code = code
        self.detail = detail
