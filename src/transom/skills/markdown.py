"""The links and the code in a skill's Markdown, and whether each link stays in its folder."""

import posixpath
import re
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from transom.problems import did_you_mean
from transom.skills.findings import Findings
from transom.skills.folder import SkillFolder

_HTML_LINK = re.compile(r"""<(?:a|img)\b[^<>]*?\s(?:href|src)=["']([^"'<>]+)""", re.IGNORECASE)
# A scheme has two letters or more, which tells it from a drive of Windows.
_URL = re.compile(r"(?!file:)[a-z][a-z0-9+.-]+:|//", re.IGNORECASE)
_ABSOLUTE = re.compile(r"~?/|[a-z]+:", re.IGNORECASE)


class Code(NamedTuple):
    """A piece of a skill's code. A span has the prose on each side of it."""

    text: str
    line: int
    kind: Literal["span", "block", "file"]
    before: str = ""
    after: str = ""


class Link(NamedTuple):
    target: str
    line: int


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return True  # The default takes a `file:` link for plain text.


def code_and_links(source: str) -> Iterator[Code | Link]:
    # With HTML off, the Markdown inside a tag such as `<example>` is read, as a model reads it.
    for block in _Parser("commonmark", {"html": False}).enable("table").parse(source):
        line = block.map[0] + 1 if block.map else 1
        if block.type in ("fence", "code_block"):
            yield Code(block.content, line + (block.type == "fence"), "block")
        elif block.children:
            yield from _inline(block.children, line)


def _inline(tokens: list[Token], line: int) -> Iterator[Code | Link]:
    for at, token in enumerate(tokens):
        if token.type in ("softbreak", "hardbreak"):
            line += 1
        elif token.type == "code_inline":
            before, after = _prose(tokens[max(at - 2, 0) : at]), _prose(tokens[at + 1 : at + 3])
            yield Code(token.content, line, "span", before, after)
        elif token.type == "text":
            yield from (Link(target, line) for target in _HTML_LINK.findall(token.content))
        elif target := token.attrs.get("href") or token.attrs.get("src"):
            yield Link(str(target), line)


def _prose(tokens: list[Token]) -> str:
    return " ".join(token.content for token in tokens).strip()


def check_link(link: Link, name: str, skill: SkillFolder, findings: Findings) -> None:
    """Notes a link of the file `name` that leaves its skill, or that names no served file."""
    written = unquote(re.split(r"[#?]", link.target)[0])
    if not written or _URL.match(written):
        return
    target = unicodedata.normalize("NFC", written).replace("\\", "/")
    path = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))
    if _ABSOLUTE.match(target) or path.partition("/")[0] == "..":
        fix = "Copy the file in, or link to a URL."
        text = f"the link {written} leads out of the skill's folder. {fix}"
        findings.fault(skill.path / name, text, link.line)
    # SEP-2640 resolves a link from the skill's root, and an editor from the file. Either will do.
    elif not (_exists(path, skill) or _exists(posixpath.normpath(target), skill)):
        text = f"the link {written} names no file that is served.{did_you_mean(path, skill.files)}"
        findings.warn(skill.path / name, text, link.line)


def _exists(path: str, skill: SkillFolder) -> bool:
    return path == "." or any(f"{name}/".startswith(f"{path}/") for name in skill.files)
