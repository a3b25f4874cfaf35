"""One guide: its front matter, its text and its sections."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from transom.model import JsonObject
from transom.problems import SetupError
from transom.sources.docs.answering import json_bytes
from transom.sources.docs.guides.shortcodes import to_markdown
from transom.sources.docs.markdown import headings, one_line, plain, summary_of
from transom.sources.openapi.document import is_set, table
from transom.sources.openapi.parsing import parse
from transom.sources.openapi.prose import plain_text

INDEX_NAMES = ("index", "_index", "readme")

_FRONT_MATTER = re.compile(r"\s*+(---|\+\+\+)[ \t]*+(\n(?s:.*?))??\n\1[ \t]*+(?:\n|\Z)")
_SETTING = re.compile(r"^([\w-]++)[ \t]*[:=](.*)", re.MULTILINE)
_HTML_TITLE = re.compile(r"^[ \t]*<h1\b[^<>]*>(.*?)</h1>", re.MULTILINE | re.DOTALL)
_UNPUBLISHED = ("draft", "hidden", "unlisted")
_LONGEST_TITLE = 200
_LONGEST_DESCRIPTION = 400


@dataclass(frozen=True, slots=True, eq=False)
class Guide:
    slug: str
    title: str
    description: str
    content: str

    def sections(self) -> Iterator[tuple[str, str]]:
        """Each heading, with the text up to the next. What comes first is under the title."""
        name, start = self.title, 0
        for heading in headings(self.content):
            if text := self.content[start : heading.start].strip():
                yield name, text
            name, start = heading.text, heading.end
        yield name, self.content[start:].strip()

    def page_end(self, start: int, room: int) -> int:
        """Where a page that fits ends: before a heading, or else after a paragraph or a line."""
        length = room
        while (size := json_bytes(text := self.content[start : start + length])) > room:
            length = len(text) * room // size
        if (end := start + len(text)) == len(self.content):
            return end
        best = start
        for heading in headings(self.content):
            if heading.start > end:
                break
            best = heading.start
        if best > start:
            return best
        for separator in ("\n\n", "\n", " "):
            if (place := text.rfind(separator, len(text) // 2)) > 0:
                return start + place + len(separator)
        return end


def split_front_matter(source: str) -> tuple[str, str, str]:
    """The marks around the front matter, the front matter, and the rest."""
    match = _FRONT_MATTER.match(source)
    # Prose between two rules is not front matter.
    if not match or ((match[2] or "").strip() and not _SETTING.search(match[2])):
        return "", "", source
    return match[1], match[2] or "", source[match.end() :]


def parse_front_matter(marks: str, text: str) -> JsonObject:
    """YAML, or TOML between `+++`. Raises `SetupError`."""
    try:
        value = tomllib.loads(text) if marks == "+++" else parse(text.encode(), "its front matter")
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SetupError(f"its front matter: not valid TOML ({error}). Fix it there.") from None
    return {key.lower(): item for key, item in table(value).items()}


def salvage_front_matter(text: str) -> JsonObject:
    """Each line as text, so that a slip in one does not publish a draft."""
    lines = _SETTING.findall(text)
    return {key.lower(): value.partition(" #")[0].strip(" \t\"'>|-") for key, value in lines}


def is_published(front: JsonObject) -> bool:
    is_withheld = any(is_set(front.get(key)) for key in _UNPUBLISHED)
    return not is_withheld and str(front.get("published")).lower() not in ("false", "no")


def make_guide(slug: str, front: JsonObject, body: str, *, mdx: bool) -> Guide:
    content = to_markdown(body, mdx=mdx) + "\n"
    title = _text(front, "title") or _heading_title(content) or _name_title(slug)
    description = _text(front, "description", "summary", "excerpt") or summary_of(content)
    return Guide(
        slug,
        plain_text(title, _LONGEST_TITLE),
        plain_text(description, _LONGEST_DESCRIPTION),
        content,
    )


def _text(front: JsonObject, *keys: str) -> str:
    values = (front.get(key) for key in keys)
    return next((one_line(str(value)) for value in values if type(value) in (str, int, float)), "")


def _heading_title(content: str) -> str:
    if tagged := _HTML_TITLE.search(content[:1000].partition("```")[0]):
        return plain(tagged[1])
    first = next(headings(content), None)
    return first.text if first and (first.level == 1 or not first.start) else ""


def name_in(slug: str) -> str:
    """The file's name or, for an index, its folder's."""
    path = PurePosixPath(slug)
    return (path.parent.name or "overview") if path.name.lower() in INDEX_NAMES else path.name


def _name_title(slug: str) -> str:
    name = name_in(slug)
    words = one_line(re.sub(r"[_-]", " ", name)) or name
    return words[0].upper() + words[1:]
