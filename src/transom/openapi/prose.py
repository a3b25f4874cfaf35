"""A document's descriptions as plain text that a model can use."""

import html
import re
from collections.abc import Callable

from transom.openapi.commonmark import MARKED_CODE, MAY_HAVE_CODE_BLOCK, mark_code, unmarked

_LONGEST_DESCRIPTION = 1200
_LONGEST_SUMMARY = 200
# Only tags that HTML has: `<token>` and `List<Pet>` are text.
_BLOCK = re.compile(r"</?(?:p|br|div|ul|ol|h[1-6]|table|tr|pre|details|summary)(?:\s[^<>]*)?/?>")
_INLINE = re.compile(
    r"</?(?:a|b|i|em|strong|span|img|sup|sub|small|tt|td|th|thead|tbody|li)(?:\s[^<>]*)?/?>"
)
_CODE = re.compile(r"</?code>")
_ENTITY = re.compile(r"&(?:\w{2,8}|#\w{2,7});")
_IMAGE = re.compile(r"!\[[^\[\]]*\]\([^()]*\)")
_LINK = re.compile(r"(?<![\w\]])\[([^\[\]]+)\]\([^()\s]*\)")
_HEADING_MARKS = re.compile(r"^#{1,6} +", re.MULTILINE)
# Only around whole words. CommonMark would also find bold text in `2**32 or 2**16`.
_BOLD = re.compile(r"\*\*(?<![\w*/]\*\*)(?![\s/,.)])([^*]{1,500}+)(?<![\s/])\*\*(?![\w*])")
_MAY_HAVE_MARKUP_IN_CODE = re.compile(r"`[^`<&*\[]*+[<&*\[][^`]*+`")
_SET_ASIDE = re.compile("\ud803(\\d+)\ud803")
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\U000e0000-\U000e007f]")


def without_html(text: str) -> str:
    text = text.strip()
    return _outside_code(_without_tags, text).strip() if "<" in text or "&" in text else text


def plain_text(text: str, limit: int = _LONGEST_DESCRIPTION) -> str:
    """The text without markup and blank lines, within `limit`. Code stays as it was written."""
    text = _outside_code(_without_markup, text[: limit * 8].strip())
    return shortened(_INVISIBLE.sub("", text), limit)


def _outside_code(change: Callable[[str], str], text: str) -> str:
    """Applies `change` to all of `text` but its Markdown code."""
    # Most text has no code, and need not be parsed.
    if not (MAY_HAVE_CODE_BLOCK.search(text) or _MAY_HAVE_MARKUP_IN_CODE.search(text)):
        return change(text)
    code: list[str] = []

    def set_aside(found: re.Match[str]) -> str:
        code.append(unmarked(found[0]))
        return f"\ud803{len(code) - 1}\ud803"

    changed = change(re.sub(MARKED_CODE, set_aside, mark_code(text)))
    return _SET_ASIDE.sub(lambda number: code[int(number[1])], changed)


def _without_tags(text: str) -> str:
    if "<" in text:
        text = _BLOCK.sub("\n", text.replace("<li>", "\n- "))
        text = _CODE.sub("`", _INLINE.sub("", text.replace("</td>", " ")))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _without_markup(text: str) -> str:
    text = _LINK.sub(r"\1", _IMAGE.sub("", _INVISIBLE.sub("", _without_tags(text))))
    text = _BOLD.sub(r"\1", _HEADING_MARKS.sub("", text.strip()))
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))


def shortened(text: str, limit: int) -> str:
    """`text`, cut at a sentence or a word if it is over `limit`."""
    if len(text) <= limit:
        return text
    head = text[: limit - 1]
    end = max(head.rfind(". "), head.rfind(".\n"))
    return head[: end + 1] if end > limit // 2 else (head.rpartition(" ")[0] or head) + "…"


def summarise(summary: str, description: str) -> str:
    """One line from plain text: the summary, or else the description's first sentence."""
    line = summary or re.split(r"(?<=[.!?])\s", description, maxsplit=1)[0]
    return shortened(" ".join(line.split()), _LONGEST_SUMMARY)


def describe(summary: str, description: str, route: str, deprecated: bool) -> str:
    if description.lower().startswith(summary.lower().rstrip(".")):
        summary = ""
    text = "\n".join(filter(None, [summary, description])) or route
    says_so = text.lower().startswith("deprecated")
    return f"Deprecated. {text}" if deprecated and not says_so else text
