"""The front matter of a guide, and whether its site would publish it."""

import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from transom.documentation.includes import UnreadableFile
from transom.documentation.markdown import EXTENSIONS, SETTING, split_front_matter
from transom.model import Json, JsonObject
from transom.openapi.document import as_list, as_object
from transom.openapi.parsing import parse
from transom.problems import SetupError

_DRAFT = ("draft", "private", "internal")
# A snippet often has one of these flags, to keep it from being a page of its own.
_UNLISTED = ("hidden", "unlisted")
_DRAFTS_FOLDER = "_drafts"


class FrontMatter(NamedTuple):
    """A guide's front matter, the text after it, and the parse error if there was one."""

    settings: JsonObject
    body: str
    mistake: str = ""


def read_front_matter(source: str) -> FrontMatter:
    """Parses a guide's front matter, and splits it from the body.

    Invalid front matter is read line by line, so that a typo does not publish a draft.
    """
    marks, text, body = split_front_matter(source)
    try:
        return FrontMatter(_parse(marks, text), body)
    except SetupError as fault:
        lines = SETTING.findall(text)
        salvaged = {key.lower(): v.partition(" #")[0].strip(" \t\"'>|-") for key, v in lines}
        return FrontMatter(salvaged, body, str(fault))


def _parse(marks: str, text: str) -> JsonObject:
    """Parses YAML, or TOML if `marks` is `+++`. Raises `SetupError`."""
    try:
        value = tomllib.loads(text) if marks == "+++" else parse(text.encode(), "its front matter")
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SetupError(f"its front matter: not valid TOML ({error}). Fix it there.") from None
    return {key.lower(): item for key, item in as_object(value).items()}


class Publishing:
    """Decides which files of a guides folder are public, as a site generator would."""

    def __init__(self, root: Path, read: Callable[[Path], str], warnings: list[str]) -> None:
        self._root = root
        self._read = read
        self._warnings = warnings
        self._cascade = cache(self._read_cascade)

    def is_listed(self, path: Path, own: JsonObject) -> bool:
        settings = self._cascade(path.resolve().parent) | own
        return not (self.is_draft(path, own) or any(_is_on(settings.get(k)) for k in _UNLISTED))

    def is_draft(self, path: Path, own: JsonObject) -> bool:
        """Returns True if the file is not public, so that no guide may even include its text.

        `own` is the file's own front matter.
        """
        folder = path.resolve().parent
        settings = self._cascade(folder) | own
        return (
            _DRAFTS_FOLDER in folder.relative_to(self._root).parts
            or any(_is_on(settings.get(key)) for key in _DRAFT)
            or str(settings.get("published")).lower() in ("false", "no", "off", "0")
        )

    def _read_cascade(self, folder: Path) -> JsonObject:
        """Returns what Hugo's `cascade` sets for the files of `folder`. The nearest one wins."""
        settings = {} if folder == self._root else self._cascade(folder.parent)
        for index, entry in self._cascade_entries(folder):
            if entry.keys().isdisjoint(("target", "_target")):
                settings = settings | entry
            elif _is_on(entry.get("draft")):
                settings = settings | {"draft": True}
                self._warnings.append(
                    f"{index} makes some pages below it drafts, and transom cannot tell which, "
                    "so it serves none. Give the others `draft: false`."
                )
        return settings

    def _cascade_entries(self, folder: Path) -> Iterator[tuple[Path, JsonObject]]:
        for index in (folder / f"_index{extension}" for extension in EXTENSIONS):
            with suppress(UnreadableFile):
                cascade = read_front_matter(self._read(index)).settings.get("cascade")
                yield from ((index, as_object(entry)) for entry in as_list(cascade) or [cascade])


def _is_on(value: Json) -> bool:
    """Returns True if YAML 1.1 and the site generators would read `value` as true."""
    return str(value).lower() in ("true", "yes", "on", "1")
