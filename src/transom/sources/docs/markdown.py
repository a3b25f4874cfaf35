"""The outline of a Markdown text, and its words without their markup."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from transom.sources.openapi.prose import plain_text

# Each pattern is matched against "\n" + text: one that starts with a literal is found faster.
# A fence may be indented by any amount, as it is inside a list or a component.
FENCED_CODE = (
    r"\n[ \t>]*+(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+)"
    r"(?s:.*?)(?:\n[ \t>]*+(?P=fence)[`~]*+[ \t]*+(?=\n|\Z)|\Z)"
)
_HEADING = re.compile(
    rf"{FENCED_CODE}|\n {{0,3}}(?P<marks>#{{1,6}})[ \t\xa0](?P<marked>[^\n]*)"
    r"|\n(?<![^\n]\n)(?P<underlined>[^\s|>*#-][^\n]*+)\n(?P<line>={2,}+|-{2,}+)[ \t]*+(?=\n|\Z)"
)
_DECORATION = re.compile(r"\{#[^{}]*+\}|`++|-{3,}+")
# Markup, a list, a line that is only a link or a label, a callout, and an underlined heading.
_NOT_PROSE = re.compile(
    r"[#|<>!:~{=+-]|\[(?![\w`][^\]]*\]\()|(?:\*|\d+\.) |[\[*].*[\])*]\Z|\*\*[^*]+:\*\*"
    r"|.*\n[=-]{2,}+(?!\S)"
)
_SUMMARY_LENGTH = 200


class Heading(NamedTuple):
    level: int
    text: str
    start: int
    end: int


def headings(text: str) -> Iterator[Heading]:
    for match in _HEADING.finditer("\n" + text):
        if match["marks"]:
            level, words = len(match["marks"]), re.sub(r"\s#++\s*+$", "", match["marked"])
        elif match["line"]:
            level, words = 1 if "=" in match["line"] else 2, match["underlined"]
        else:
            continue
        yield Heading(level, plain(words), match.start(), match.end() - 1)


def plain(text: str) -> str:
    """On one line, without images, addresses, tags or emphasis."""
    return one_line(plain_text(_DECORATION.sub("", text), len(text)))


def one_line(text: str) -> str:
    return " ".join(text.split())


def summary_of(text: str) -> str:
    """The start of the first paragraph of prose."""
    opening = re.sub(FENCED_CODE, "\n", "\n" + text[: 20 * _SUMMARY_LENGTH])
    for block in re.split(r"\n(?:#+[ \xa0][^\n]*+|[ \t]*+(?=\n))", opening):
        is_indented = block.lstrip("\n").startswith(("    ", "\t"))
        if not (is_indented or _NOT_PROSE.match(block.strip())) and (words := plain(block)):
            return plain_text(words, _SUMMARY_LENGTH)
    return ""
