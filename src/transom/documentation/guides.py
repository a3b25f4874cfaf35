"""Reads a folder of Markdown and MDX guides, once. No later request touches the disk."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from transom.decoding import NotUnicode, decode_file
from transom.documentation.front_matter import Publishing, read_front_matter
from transom.documentation.includes import Includes, UnreadableFile
from transom.documentation.markdown import (
    EXTENSIONS,
    Heading,
    headings,
    is_mdx,
    one_line,
    plain,
    summary_of,
    to_markdown,
)
from transom.model import JsonObject, json_size
from transom.openapi.prose import plain_text, shortened
from transom.problems import SetupError

LARGEST_GUIDE = 4 * 2**20

_OUTSIDE = "it is a link that leads out of the guides folder. Copy it in."

INDEX_NAMES = ("index", "_index", "readme")

# Site generators make no page of a file or folder that starts with `_`. If a guide includes such a
# file, the file is not served as a guide itself.
_PARTIAL = re.compile(r"(?:^|/)_(?!index$)")
_HTML_TITLE = re.compile(r"^[ \t]*<h1\b[^<>]*>(.*?)</h1>", re.MULTILINE | re.DOTALL)
_TITLE_WITHIN = 10_000
_LONGEST_TITLE = 200
_LONGEST_DESCRIPTION = 400


@dataclass(frozen=True, eq=False)
class Guide:
    slug: str
    title: str
    description: str
    content: str

    @cached_property
    def _headings(self) -> list[Heading]:
        return list(headings(self.content))

    def sections(self) -> Iterator[tuple[str, str]]:
        """Yields each heading with the text below it. Text before any heading gets the title."""
        name, start = self.title, 0
        for heading in self._headings:
            if text := self.content[start : heading.start].strip():
                yield name, text
            name, start = heading.text, heading.end
        yield name, self.content[start:].strip()

    def page_end(self, start: int, room: int) -> int:
        """Returns the offset at which a page of at most `room` bytes from `start` ends.

        The page ends before a heading if it can, or else after a paragraph, a line or a word.
        """
        length = room
        while (size := json_size(text := self.content[start : start + length])) > room:
            length = len(text) * room // size
        if (end := start + len(text)) == len(self.content):
            return end
        best = start
        for heading in self._headings:
            if heading.start > end:
                break
            best = heading.start
        if best > start:
            return best
        for separator in ("\n\n", "\n", " "):
            if (place := text.rfind(separator, len(text) // 2)) > 0:
                return start + place + len(separator)
        return end


class GuideFolder(NamedTuple):
    """The result of reading a folder of guides."""

    guides: list[Guide]
    """In order of their paths."""
    warnings: list[str]
    included: set[Path]
    """The files that guides take text from."""


def read_guides(folder: Path) -> GuideFolder:
    if not folder.is_dir():
        fault = "is not a folder" if folder.exists() else "does not exist"
        raise SetupError(
            f"{folder} {fault}. Set --guides or [docs] guides to a folder of Markdown files."
        )
    root = folder.resolve()
    guides: dict[str, Guide] = {}
    warnings: list[str] = []
    publishing = Publishing(root, partial(_read, root=root), warnings)

    def read_included(path: Path) -> str:
        source = _read(path, root)
        if publishing.is_draft(path, read_front_matter(source).settings):
            raise UnreadableFile("it is a draft, or not public. Publish it, or do not include it.")
        return source

    includes = Includes(folder, read_included, LARGEST_GUIDE)
    partials = {}
    for path in _files(folder, root, warnings):
        name = unicodedata.normalize("NFC", path.relative_to(folder).as_posix())
        slug = name.removesuffix(path.suffix)
        slug = name if slug in guides else slug
        try:
            front, body, mistake = read_front_matter(_read(path, root))
        except UnreadableFile as fault:
            warnings.append(f"{_shown(path)} is not served: {fault}")
            continue
        if mistake:
            warnings.append(f"{path} has a fault in {mistake}")
        if publishing.is_listed(path, front):
            body = includes.expand(body, path)
            guides[slug] = _make_guide(slug, front, body, mdx=is_mdx(body, path.suffix))
            if _PARTIAL.search(slug):
                partials[slug] = path.resolve()
    for slug, path in partials.items():
        if path in includes.files:
            del guides[slug]
    if not guides:
        warnings.append(
            f"{folder} has no guides. They are files ending in {', '.join(EXTENSIONS)}."
        )
    return GuideFolder(list(guides.values()), [*warnings, *includes.warnings], includes.files)


def guide_files(folder: Path) -> Iterator[Path]:
    return _files(folder, folder.resolve(), [])


def _files(folder: Path, root: Path, warnings: list[str]) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        warnings.append(f"{_shown(error.filename)} is not served: {error.strerror}.")

    # A symlink to a folder is not followed: its target is either walked anyway, or outside.
    for place, folders, files in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        for path in (Path(place, name) for name in folders):
            if not _is_inside(path, root):
                warnings.append(f"{_shown(path)} is not served: {_OUTSIDE}")
        paths = (Path(place, name) for name in files if name[0] != ".")
        yield from sorted(
            (path for path in paths if path.suffix.lower() in EXTENSIONS),
            key=lambda path: (path.stem.lower() not in INDEX_NAMES, path.name),
        )


def _read(path: Path, root: Path) -> str:
    if _shown(path) != str(path):
        raise UnreadableFile("its name is not UTF-8. Rename it.")
    if not _is_inside(path, root):
        raise UnreadableFile(_OUTSIDE)
    try:
        if path.stat().st_size > LARGEST_GUIDE:
            raise UnreadableFile(f"it is over {LARGEST_GUIDE >> 20} MiB. Split it.")
        if not path.is_file():
            raise UnreadableFile("it is not a regular file.")
        text = decode_file(path.read_bytes(), path.name)
    except OSError as error:
        raise UnreadableFile(f"{error.strerror}.") from None
    except NotUnicode as error:
        raise UnreadableFile(error.reason) from None
    if "\0" in text:
        raise UnreadableFile("it has NUL bytes. Save it as UTF-8 text.")
    return text


def _is_inside(path: Path, root: Path) -> bool:
    return not path.is_symlink() or Path(os.path.realpath(path)).is_relative_to(root)


def _shown(path: Path | str) -> str:
    return str(path).encode(errors="replace").decode()


def _make_guide(slug: str, front: JsonObject, body: str, *, mdx: bool) -> Guide:
    content = to_markdown(body, mdx=mdx) + "\n"
    title = plain_text(_text(front, "title"), _LONGEST_TITLE)
    title = title or shortened(_heading_title(content) or _name_title(slug), _LONGEST_TITLE)
    description = plain_text(
        _text(front, "description", "summary", "excerpt"), _LONGEST_DESCRIPTION
    )
    return Guide(slug, title, description or summary_of(content), content)


def _text(front: JsonObject, *keys: str) -> str:
    values = (front.get(key) for key in keys)
    return next((one_line(str(value)) for value in values if type(value) in (str, int, float)), "")


def _heading_title(content: str) -> str:
    if tagged := _HTML_TITLE.search(content[:1000].partition("```")[0]):
        return plain(tagged[1])
    first = next(headings(content[:_TITLE_WITHIN]), None)
    return first.text if first and (first.level == 1 or not first.start) else ""


def name_in(slug: str) -> str:
    """Returns the file name in `slug` or, for an index file, the name of its folder."""
    path = PurePosixPath(slug)
    return (path.parent.name or "overview") if path.name.lower() in INDEX_NAMES else path.name


def _name_title(slug: str) -> str:
    name = name_in(slug)
    words = one_line(re.sub(r"[_-]", " ", name)) or name
    return words[0].upper() + words[1:]
