"""Finds the offsets of Markdown's blocks and code in the source, with markdown-it-py."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline

# The marks around code are lone surrogates, which no decoded text has.
BLOCK_MARK, _INLINE_MARK, _END_MARK = "\ud800", "\ud801", "\ud802"
MARKED_CODE = (
    f"{BLOCK_MARK}(?P<block>[^{_END_MARK}]*+){_END_MARK}|{_INLINE_MARK}[^{_END_MARK}]*+{_END_MARK}"
)
"""A pattern for the code that `mark_code` has marked."""
MAY_HAVE_CODE_BLOCK = re.compile(r"```|~~~|^>?(?: {4}| *+\t)", re.MULTILINE)

_LINE_BREAK = re.compile(r"\r\n?|\n|\Z")
_ADMONITION = re.compile(r"(?:!!!|\?\?\?\+?|===[+!]?) ++[\w\"]")


class Block(NamedTuple):
    """A paragraph, heading, table row or block of code, with its offsets in the source."""

    tag: str
    """`p`, `tr`, `code`, or `h1` to `h6`."""
    is_nested: bool
    text: str
    start: int
    end: int


def blocks(source: str, *, mdx: bool = False) -> Iterator[Block]:
    """Yields each paragraph, heading, table row and block of code. Its offsets span whole lines."""
    breaks = list(_LINE_BREAK.finditer(source))
    # A heading that is pasted from a page may have a no-break space.
    tokens = _parser(mdx).parse(source.replace("#\xa0", "# "))
    for at, token in enumerate(tokens):
        has_words = token.type in ("paragraph_open", "heading_open")
        if token.map and (has_words or token.type in ("code_block", "fence", "tr_open")):
            first, after = token.map
            start, end = breaks[first - 1].end() if first else 0, breaks[after - 1].start()
            text = source[start:end] if token.tag == "tr" else tokens[at + has_words].content
            yield Block(token.tag, token.level > 0, text, start, end)


def mark_code(source: str, *, mdx: bool = False) -> str:
    """`source` with marks around its code, so that a pattern can pass over it."""
    pieces, done = [], 0
    for mark, start, end in _code_in(source, mdx):
        pieces += [source[done:start], mark, source[start:end], _END_MARK]
        done = end
    return "".join([*pieces, source[done:]])


def unmarked(text: str) -> str:
    return text.replace(BLOCK_MARK, "").replace(_INLINE_MARK, "").replace(_END_MARK, "")


def _code_in(source: str, mdx: bool) -> Iterator[tuple[str, int, int]]:
    parser = _parser(mdx)
    for block in blocks(source, mdx=mdx):
        if block.tag == "code":
            yield BLOCK_MARK, block.start, block.end
        elif "`" in block.text:
            spans: list[tuple[int, int]] = []
            parser.inline.parse(source[block.start : block.end], parser, {"spans": spans}, [])
            yield from ((_INLINE_MARK, block.start + a, block.start + b) for a, b in spans)


@cache
def _parser(mdx: bool) -> "MarkdownIt":
    """Returns a parser of blocks, whose inline pass runs separately and finds only code."""
    from markdown_it import MarkdownIt, rules_block, rules_inline

    def inline_code(state: "StateInline", silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        matched = rules_inline.backtick(state, silent)
        if len(state.tokens) > count:
            state.env["spans"].append((start, state.pos))
        return matched

    def html_comment(state: "StateBlock", line: int, end: int, silent: bool) -> bool:
        """Parses a comment, but no other HTML block: a site reads the Markdown inside those."""
        is_comment = state.src.startswith("<!--", state.bMarks[line] + state.tShift[line])
        return is_comment and rules_block.html_block(state, line, end, silent)

    parser = MarkdownIt("zero", {"html": True}).disable("inline")
    parser.enable(["fence", "blockquote", "hr", "list", "heading", "lheading", "table"])
    # MDX has no indented code.
    parser.enable([] if mdx else ["code"])
    parser.block.ruler.before("heading", "comment", html_comment, {"alt": ["paragraph"]})
    parser.block.ruler.before("heading", "admonition", _admonition, {"alt": ["paragraph"]})
    parser.inline.ruler.push("code", inline_code)
    # The first use compiles the rules, which two threads must not do at once.
    parser.parse("x")
    parser.inline.parse("x", parser, {}, [])
    return parser


def _admonition(state: "StateBlock", line: int, end: int, silent: bool) -> bool:
    """Parses MkDocs' `!!! note` and `=== "Tab"`, whose indented content is Markdown, not code."""
    start = state.bMarks[line] + state.tShift[line]
    if state.is_code_block(line) or not _ADMONITION.match(state.src, start):
        return False
    if not silent:
        state.push("admonition_open", "div", 1)
        state.line, state.blkIndent = line + 1, state.blkIndent + 4
        state.md.block.tokenize(state, line + 1, end)
        state.blkIndent -= 4
        state.push("admonition_close", "div", -1)
    return True
