"""Markdown: its outline, its words without markup, and what site generators add to it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from transom.openapi.commonmark import MARKED_CODE, blocks, mark_code, unmarked
from transom.openapi.prose import plain_text, shortened

EXTENSIONS = (".md", ".mdx", ".markdown")
_FRONT_MATTER = re.compile(r"\s*+(---|\+\+\+)[ \t]*+(\n(?s:.*?))??\n\1[ \t]*+(?:\n|\Z)")
SETTING = re.compile(r"^([\w-]++)[ \t]*[:=](.*)", re.MULTILINE)

_ANCHOR = re.compile(r"\{#[^{}]*+\}")
_DECORATION = re.compile(r"`++|-{3,}+")
# A table, a tag, a directive, and a line that is only a link or a label.
_NOT_PROSE = re.compile(r"[|<!:{=+]|\[(?![\w`][^\]]*\]\()|[\[*].*[\])*]\Z|\*\*[^*]+:\*\*")
_ONE_PLAIN_LINE = re.compile(r"[^\W\d_].*")
_SUMMARY_LENGTH = 200

_QUOTED = r""""[^"]{0,500}+"|'[^'\n]{0,500}+'"""
_EXPRESSION = r"\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\}"
# Liquid's block, Hugo's shortcode of the same name, and a link definition that nothing can use.
TEMPLATE_COMMENT = (
    r"\{%-?\s*+comment\b[^{}]{0,500}?%\}(?s:.*?)(?:\{%-?\s*+endcomment\s*+-?%\}|\Z)"
    r"|\{\{[<%]\s*+comment\s*+[>%]\}\}(?s:.*?)(?:\{\{[<%]\s*+/\s*+comment\s*+[>%]\}\}|\Z)"
    r"|\{%-?\s*+#[^{}]{0,2000}?%\}|\n\[(?://|comment)\]:[ \t]*+(?:#|<>)[^\n]*+"
)
# Each pattern is matched against "\n" + text: one that starts with a literal is found faster.
_SYNTAX = (
    MARKED_CODE,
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
_IMPORT = re.compile(r"^import [\w{}*, ]+ from ['\"]", re.MULTILINE)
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
    """Returns the delimiter (`---` or `+++`), the front matter, and the rest of `source`."""
    match = _FRONT_MATTER.match(source)
    # Prose between two horizontal rules is not front matter.
    if not match or ((match[2] or "").strip() and not SETTING.search(match[2])):
        return "", "", source
    return match[1], match[2] or "", source[match.end() :]


def headings(text: str) -> Iterator[Heading]:
    for block in blocks(text):
        if block.tag.startswith("h") and not block.is_nested:
            yield Heading(int(block.tag[1]), plain(block.text), block.start, block.end)


def plain(text: str) -> str:
    """Returns `text` on one line, without images, link targets, tags or emphasis."""
    return one_line(_DECORATION.sub("", plain_text(_ANCHOR.sub("", text), len(text))))


def one_line(text: str) -> str:
    return " ".join(text.split())


def summary_of(text: str) -> str:
    """The start of the first paragraph of prose."""
    opening = text[: 20 * _SUMMARY_LENGTH]
    if _ONE_PLAIN_LINE.fullmatch(opening):  # Most summaries are, and need no parser.
        return shortened(plain(opening), _SUMMARY_LENGTH)
    for block in blocks(opening):
        is_prose = block.tag == "p" and not (block.is_nested or _NOT_PROSE.match(block.text))
        if is_prose and (words := plain(block.text)):
            return shortened(words, _SUMMARY_LENGTH)
    return ""


def is_mdx(source: str, suffix: str) -> bool:
    """True for `.mdx`, and for a file with an import, as Docusaurus reads `.md` as MDX too."""
    return suffix.lower() == ".mdx" or bool(
        _IMPORT.search(source) and _IMPORT.search(re.sub(MARKED_CODE, "", mark_code(source)))
    )


def to_markdown(source: str, *, mdx: bool) -> str:
    """Returns a site's source as plain Markdown, without shortcodes, components and comments.

    Code is left as it is.
    """
    text, syntax = "\n" + source, _MDX if mdx else _MARKDOWN
    if syntax.search(text):
        text = unmarked(syntax.sub(_replacement, mark_code(text, mdx=mdx)))
    return text.strip("\n")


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
    # Jekyll needs `raw` tags around an example of a template, even in code, so remove them there.
    return _RAW_MARK.sub("", match[0])


def attributes_of(tag: str) -> dict[str, str]:
    return {key.lower(): value[1:-1] for key, value in _ATTRIBUTE.findall(tag)}


def _rendered(tag: str) -> str:
    """Returns Markdown close to what the site would show for a shortcode or component."""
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
