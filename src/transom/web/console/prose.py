"""Markdown as a tree of plain values, from which the page builds elements. No HTML is made.

A node is a string, or `{"tag", "children"}` with `href` on a link and `start` on a numbered list.
"""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from transom.model import Json, JsonObject

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MAX_DEPTH = 40


def parse_prose(markdown: str) -> list[Json]:
    root = _element("")
    open_elements = [root]
    for token in _flatten(_parser().parse(markdown)):
        # Emphasis nests without limit. Past a depth, further elements become siblings.
        siblings = open_elements[min(len(open_elements), _MAX_DEPTH) - 1]["children"]
        if token.nesting > 0:
            attributes = {key: token.attrs[key] for key in ("href", "start") if key in token.attrs}
            open_elements.append(_element(token.tag) | attributes)
            siblings.append(open_elements[-1])
        elif token.nesting < 0:
            open_elements.pop()
        else:
            siblings.append(_leaf(token))
    return list(root["children"])


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def _flatten(tokens: Iterable["Token"]) -> Iterable["Token"]:
    for token in tokens:
        if token.type == "inline":
            yield from token.children or ()
        elif not token.hidden:
            yield token


def _leaf(token: "Token") -> Json:
    match token.type:
        case "fence" | "code_block":
            return _element("pre", _element("code", token.content.rstrip("\n")))
        case "code_inline":
            return _element("code", token.content)
        case "image":
            # The page loads nothing from elsewhere, so an image is told by its description.
            return _element("small", f"Image: {token.content}" if token.content else "Image")
        case "hr" | "hardbreak":
            return _element(token.tag)
        case "softbreak":
            return "\n"
    return token.content


def _element(tag: str, *children: Json) -> JsonObject:
    return {"tag": tag, "children": list(children)}
