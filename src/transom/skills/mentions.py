"""Finds the words of a skill that may name a tool. `tools.py` decides which of them do."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from transom.model import Json
from transom.openapi.document import as_list
from transom.skills.markdown import Code


class Form(IntEnum):
    """How a word is written, from the weakest sign that it names a tool to the strongest."""

    IN_CODE = 0
    """Any word of a longer piece of code."""
    SPAN = 1
    """A code span that is the word, perhaps with arguments."""
    CALLED = 2
    """A span that the prose tells the reader to call, or describes as a tool."""
    ALLOWED = 3
    """An entry of `allowed-tools`."""
    CERTAIN = 4
    """The first argument of a script's `call` or `items`, or a name with this server's prefix."""


class Mention(NamedTuple):
    word: str
    form: Form
    line: int | None = None


_NAME = r"[A-Za-z_][A-Za-z0-9_-]*+"
_SPAN = re.compile(rf"({_NAME})(?:\(.*\)| ?\{{.*\}})?")
# A word next to a dot, a slash or a star is a member, or a part of a path or a pattern.
_WORD = re.compile(rf"(?<![\w./-])({_NAME})(?!\.\w|[/*])")
_OPERATION = re.compile(rf"""\boperation["']?\s*[:=]\s*["']({_NAME})["']""")
_SCRIPT_CALL = re.compile(rf"""(?<![\w.])(?:call|items)\(\s*(?:name\s*=\s*)?["']({_NAME})["']""")
_DEFINITION = re.compile(r"\b(?:def|class|function) (\w+)|(?<![\w.])(\w+) = ")
_CALL_BEFORE = re.compile(r"\b(?:call|calling|invoke|tool|operation)$", re.IGNORECASE)
_TOOL_AFTER = re.compile(r"(?:tool|operation)\b", re.IGNORECASE)
_ALLOWED_ENTRY = re.compile(r"([^\s,(]+)(\([^)]*\))?")


def in_allowed_tools(value: Json) -> Iterator[Mention]:
    """Yields each entry but the patterns. A rule such as `Bash(git:*)` is usually a client's."""
    text = " ".join(entry for entry in as_list(value) if isinstance(entry, str))
    for name, rule in _ALLOWED_ENTRY.findall(text):
        if "*" not in name:
            yield Mention(name, Form.IN_CODE if rule else Form.ALLOWED)


def in_code(code: Code) -> Iterator[Mention]:
    if code.kind == "span" and (span := _SPAN.fullmatch(code.text)):
        is_called = _CALL_BEFORE.search(code.before) or _TOOL_AFTER.match(code.after)
        yield Mention(span[1], Form.CALLED if is_called else Form.SPAN, code.line)
    # A script always awaits, which tells its `call` from that of `subprocess`.
    if code.kind == "span" or "await " in code.text:
        yield from _matches(_SCRIPT_CALL, Form.CERTAIN, code)
    # A program in a file may use the API's SDK, whose functions are named like the tools.
    if code.kind != "file":
        yield from _matches(_OPERATION, Form.SPAN, code)
        yield from _matches(_WORD, Form.IN_CODE, code)


def _matches(pattern: re.Pattern[str], form: Form, code: Code) -> Iterator[Mention]:
    line, counted = code.line, 0
    for match in pattern.finditer(code.text):
        line += code.text.count("\n", counted, match.start(1))
        counted = match.start(1)
        yield Mention(match[1], form, line)


def defined_in(code: Code) -> Iterator[str]:
    """Yields the functions, classes and variables that `code` defines, which are no tools."""
    for function, variable in _DEFINITION.findall(code.text):
        yield function or variable
