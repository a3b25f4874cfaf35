"""Splits a docstring into its description and what it says of each argument."""

import re
from inspect import cleandoc
from typing import NamedTuple

# docstring-parser gets only these sections: from a whole docstring, it drops the prose after them.
_HEADING = r"(?:Args|Arguments|(?:Other )?Parameters|Params|Keyword Arg(?:ument)?s|Attributes)"
_SECTION = re.compile(
    rf"^{_HEADING}:\n(?P<google>(?:[ \t]+.*\n|\n)+)"
    rf"|^{_HEADING}\n-{{3,}}\n(?P<numpy>(?:(?!.+\n-{{3,}}\n).*\n)+)"
    r"|^(?P<sphinx>:(?:param|parameter|arg|argument|key|keyword|ivar|r?type)\b.*\n(?:[ \t]+.*\n)*)",
    re.MULTILINE | re.IGNORECASE,
)
# An argument's type is taken out first, as the parser splits one that holds a colon or a space.
_TYPE = re.compile(
    r"^(?:([ \t]+\*{0,2}\w+) \(.*?\)(?=:\s)|(:param )[^:\n]+ (?=\w+:))", re.MULTILINE
)


class Docstring(NamedTuple):
    description: str
    arguments: dict[str, str]


def parse_docstring(docstring: str | None) -> Docstring:
    """Reads the Google, NumPy and Sphinx styles. Other sections stay in the description."""
    arguments: dict[str, str] = {}

    def take(section: re.Match[str]) -> str:
        from docstring_parser import parse

        heading = "Parameters:\n" if section["google"] else "Parameters\n----------\n"
        entries = section["sphinx"] or heading + (section["google"] or section["numpy"])
        parsed = parse("\n" + _TYPE.sub(r"\1\2", entries))
        for entry in parsed.meta:
            if words := " ".join((entry.description or "").split()):
                for name in re.findall(r"\w+", getattr(entry, "arg_name", entry.args[-1])):
                    arguments.setdefault(name, words)
        return section[0] if parsed.description else ""  # The parser could not read it.

    text = "".join(f"{line.rstrip()}\n" for line in cleandoc(docstring or "").splitlines())
    return Docstring(_SECTION.sub(take, text).strip(), arguments)
