"""Reads the guides folder, once. No later request touches the disk."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from transom.problems import SetupError
from transom.sources.docs.guides.guide import (
    INDEX_NAMES,
    Guide,
    is_published,
    make_guide,
    parse_front_matter,
    salvage_front_matter,
    split_front_matter,
)

EXTENSIONS = (".md", ".mdx", ".markdown")
LARGEST_GUIDE = 4 * 2**20

_OUTSIDE = "it is a link that leads out of the guides folder. Copy it in."


class _Unreadable(Exception):
    """Why a file is not served, and what to do about it."""


def read_guides(folder: Path) -> tuple[list[Guide], list[str]]:
    """The guides in order of their paths, and a warning for each file with a fault."""
    if not folder.is_dir():
        fault = "is not a folder" if folder.exists() else "does not exist"
        raise SetupError(
            f"{folder} {fault}. Set --guides or [docs] guides to a folder of Markdown files."
        )
    root = folder.resolve()
    guides: dict[str, Guide] = {}
    warnings: list[str] = []
    for path in _files(folder, root, warnings):
        name = unicodedata.normalize("NFC", path.relative_to(folder).as_posix())
        slug = name.removesuffix(path.suffix)
        slug = name if slug in guides else slug
        try:
            marks, matter, body = split_front_matter(_read(path, root))
        except _Unreadable as fault:
            warnings.append(f"{_shown(path)} is not served: {fault}")
            continue
        try:
            front = parse_front_matter(marks, matter)
        except SetupError as fault:
            front = salvage_front_matter(matter)
            warnings.append(f"{path} has a fault in {fault}")
        if is_published(front):
            guides[slug] = make_guide(slug, front, body, mdx=path.suffix.lower() == ".mdx")
    if not guides:
        warnings.append(
            f"{folder} has no guides. They are files ending in {', '.join(EXTENSIONS)}."
        )
    return list(guides.values()), warnings


def guide_files(folder: Path) -> Iterator[Path]:
    return _files(folder, folder.resolve(), [])


def _files(folder: Path, root: Path, warnings: list[str]) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        warnings.append(f"{_shown(error.filename)} is not served: {error.strerror}.")

    # A link to a folder is not followed: what it leads to is either here already, or outside.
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
        raise _Unreadable("its name is not UTF-8. Rename it.")
    if not _is_inside(path, root):
        raise _Unreadable(_OUTSIDE)
    try:
        if path.stat().st_size > LARGEST_GUIDE:
            raise _Unreadable(f"it is over {LARGEST_GUIDE >> 20} MiB. Split it.")
        if not path.is_file():
            raise _Unreadable("it is not a regular file.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise _Unreadable(f"{error.strerror}.") from None
    except UnicodeDecodeError:
        raise _Unreadable("it is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise _Unreadable("it has NUL bytes, as UTF-16 does. Save it as UTF-8 text.")
    return text


def _is_inside(path: Path, root: Path) -> bool:
    return not path.is_symlink() or Path(os.path.realpath(path)).is_relative_to(root)


def _shown(path: Path | str) -> str:
    return str(path).encode(errors="replace").decode()
