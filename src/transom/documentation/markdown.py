"""Markdown: its outline, its words without markup, and what site generators add to it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from transom.openapi.prose import plain_text

EXTENSIONS = (".md", ".mdx", ".markdown")
_FRONT_MATTER = re.compile(r"\s*+(---|\+\+\+)[ \t]*+(\n(?s:.*?))??\n\1[ \t]*+(?:\n|\Z)")
SETTING = re.compile(r"^([\w-]++)[ \t]*[:=](.*)", re.MULTILINE)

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

_QUOTED = r""""[^"]{0,500}+"|'[^'\n]{0,500}+'"""
_EXPRESSION = r"\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\}"
# Liquid's block, Hugo's shortcode of the same name, and a link definition that nothing can use.
TEMPLATE_COMMENT = (
    r"\{%-?\s*+comment\b[^{}]{0,500}?%\}(?s:.*?)(?:\{%-?\s*+endcomment\s*+-?%\}|\Z)"
    r"|\{\{[<%]\s*+comment\s*+[>%]\}\}(?s:.*?)(?:\{\{[<%]\s*+/\s*+comment\s*+[>%]\}\}|\Z)"
    r"|\{%-?\s*+#[^{}]{0,2000}?%\}|\n\[(?://|comment)\]:[ \t]*+(?:#|<>)[^\n]*+"
)
_SYNTAX = (
    FENCED_CODE,
    r"``[^\n]{1,500}?``|`[^`\n]++`",
    r"\{%-?\s*+raw\s*+-?%\}(?P<raw>(?s:.*?))(?:\{%-?\s*+endraw\s*+-?%\}|\Z)",
    r"(?:\{\{<|\{%)\s*+highlight\s++\"?(?P<language>[\w+#-]*+)[^{}]{0,500}+\}++"
    r"\n?(?P<code>(?s:.*?))(?:\n?(?:\{\{<\s*+/\s*+|\{%\s*+end)highlight\s*+[>%]\}++|\Z)",
    r"<(?P<comment>!--(?s:.*?))(?:-->|(?P<unclosed>\Z))",
    rf"(?P<template_comment>{TEMPLATE_COMMENT})",
    r"\{\{[<%](?P<hugo>[^{}]{1,2000}?)[>%]\}\}",
    r"\{%-?(?P<liquid>[^{}]{1,2000}?)-?%\}",
)
_MDX_SYNTAX = (
    r"\{(?P<note>/\*[^{}]*?\*/)\}",
    r"\n(?P<module>(?:import\s[^\n'\"]*+['\"]|import\s*\{|export (?:const|default|function) )"
    r"[^\n]*+(?:\n[ \t][^\n]*+\n+(?=\n[ \t})\]])|\n(?:[ \t})\]]|import |export )[^\n]*+)*+)",
    rf"<(?P<component>/?[A-Z][\w.]*+(?:{_QUOTED}|{_EXPRESSION}|[^<>\"'])*+)>",
)
_MARKDOWN = re.compile("|".join(_SYNTAX))
_MDX = re.compile("|".join(_SYNTAX + _MDX_SYNTAX))
_IMPORT = re.compile(rf"{FENCED_CODE}|\n(?P<module>import [\w{{}}*, ]+ from ['\"])")
_RAW_MARK = re.compile(r"\{%-?\s*+(?:end)?raw\s*+-?%\}")
_ATTRIBUTE = re.compile(rf"\b(\w++)=({_QUOTED})")
_CALLOUTS = {"note", "tip", "info", "important", "warning", "caution", "danger"}
_BOXES = {"alert", "admonition", "aside", "callout", "hint", "notice"}
_LAYOUT = {"cardgroup", "cards", "columns", "tabpane", "tabs"}


class Heading(NamedTuple):
    level: int
    text: str
    start: int
    end: int


def split_front_matter(source: str) -> tuple[str, str, str]:
    """The marks around the front matter, the front matter, and the rest."""
    match = _FRONT_MATTER.match(source)
    # Prose between two rules is not front matter.
    if not match or ((match[2] or "").strip() and not SETTING.search(match[2])):
        return "", "", source
    return match[1], match[2] or "", source[match.end() :]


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


def to_markdown(source: str, *, mdx: bool) -> str:
    """A site's source without shortcodes, components and comments. Code is left as it is."""
    text = "\n" + source
    # Docusaurus reads `.md` as MDX too.
    mdx = mdx or any(match["module"] for match in _IMPORT.finditer(text))
    return (_MDX if mdx else _MARKDOWN).sub(_replacement, text).strip("\n")


def _replacement(match: re.Match[str]) -> str:
    match match.lastgroup:
        case "comment" | "template_comment" | "note" | "module":
            return ""
        case "hugo" | "liquid" | "component" as kind:
            return _rendered(match[kind].strip())
        case "raw":
            return match["raw"]
        case "code":
            return f"```{match['language']}\n{_RAW_MARK.sub('', match['code'])}\n```"
    # Jekyll needs these around an example of a template, even in code.
    return _RAW_MARK.sub("", match[0])


def attributes_of(tag: str) -> dict[str, str]:
    return {key.lower(): value[1:-1] for key, value in _ATTRIBUTE.findall(tag)}


def _rendered(tag: str) -> str:
    """What a reader of the site would see in the tag's place, as nearly as can be told."""
    name, _, rest = " ".join(tag.removesuffix("/").split()).partition(" ")
    name, first = name.lower(), rest.partition(" ")[0].strip("\"'")
    attributes = attributes_of(rest)
    label = next(filter(None, map(attributes.get, ("title", "caption", "label", "header"))), "")
    if name in ("ref", "relref", "link") and not attributes:
        return first
    if name in _CALLOUTS | _BOXES:
        style = attributes.get("type") or attributes.get("style") or first
        kind = name if name in _CALLOUTS else style if style in _CALLOUTS else "note"
        return f"**{label or kind.capitalize()}:** "
    if label:
        return f"[{label}]({attributes['href']})" if "href" in attributes else f"**{label}** "
    # An unknown tag's arguments may be all there is: a parameter's name, a file, a video.
    return f"[{name} {rest}]" if rest and name not in _LAYOUT else ""
