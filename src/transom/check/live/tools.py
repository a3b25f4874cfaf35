"""One tool's definition, against the limits of known clients."""

import re
from collections.abc import Iterator

from msgspec import UNSET

from transom.check.live.findings import Finding, finding, quote
from transom.check.live.results import ListedTool
from transom.check.live.schemas import input_faults, output_faults

_LEGAL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_SAFE_NAME = re.compile(r"[A-Za-z0-9_-]{1,59}")


def check_tool(tool: ListedTool) -> Iterator[Finding]:
    name, hints = quote(tool.name), tool.annotations
    if not _LEGAL_NAME.fullmatch(tool.name):
        yield finding("tool_name", f'"{name}" is not a legal name.')
    elif not _SAFE_NAME.fullmatch(tool.name):
        yield finding("tool_name_risky", f"{name} is legal, but not every client takes it.")
    if not tool.description.strip():
        yield finding("no_description", f"{name} has no description.")
    if hints.read_only_hint is UNSET and hints.destructive_hint is UNSET:
        yield finding("no_hints", f"{name} does not say whether it reads or writes.")
    elif hints.read_only_hint is True and hints.destructive_hint is True:
        yield finding("hints_disagree", f"{name} is both read-only and destructive.")
    for code, pointer, detail in input_faults(tool.input_schema):
        yield finding(code, f"{name}, inputSchema{quote(pointer)}: {detail}")
    if tool.output_schema is not UNSET:
        for code, pointer, detail in output_faults(tool.output_schema):
            yield finding(code, f"{name}, outputSchema{quote(pointer)}: {detail}")
