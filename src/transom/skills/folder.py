"""Reads the files of a folder of skills, once and within limits. No request touches the disk."""

import os
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from transom.decoding import NotUnicode, decode_file
from transom.documentation.markdown import EXTENSIONS
from transom.naming import word_set
from transom.skills.findings import Findings

MAIN_FILE = "SKILL.md"
INSTRUCTIONS = (*EXTENSIONS, ".py")
"""The suffixes of the files that may name tools. They are served as UTF-8, however saved."""

# SEP-2640, "Limits": what every client must accept of one skill.
_SKILL_FILES, _SKILL_BYTES = 512, 16 * 2**20
# Every worker holds all skills in memory, and lists them in one page.
_ALL_FILES, _ALL_BYTES = 5000, 64 * 2**20
# What Claude Code is reported to take.
_CLIENT_SKILLS, _CLIENT_FILE_BYTES, _CLIENT_SKILL_BYTES = 100, 100_000, 400_000

# Hidden files, and what systems, editors and package managers leave behind.
_IGNORED = word_set(".* *~ ~$* #*# thumbs.db desktop.ini __macosx __pycache__ node_modules")


class SkillFolder(NamedTuple):
    path: Path
    files: dict[str, bytes]
    """The bytes to serve, by each file's path inside the folder."""

    @property
    def name(self) -> str:
        return _as_text(self.path.name)


def read_skills(root: Path, findings: Findings) -> list[SkillFolder]:
    """Returns each skill whose `SKILL.md` could be read. Sizes are checked before any is read."""
    if not root.is_dir():
        state = "this is not a folder" if os.path.lexists(root) else "this does not exist"
        findings.fault(root, f"{state}. Set [docs] skills to a folder of skills.")
        return []
    try:
        sizes = _measure_all(root, findings)
        folders = [_read(folder, paths, findings) for folder, paths in sizes.items()]
    except OSError as error:
        findings.fault(Path(error.filename or root), f"this cannot be read. {error.strerror}.")
        return []
    if len(folders) > _CLIENT_SKILLS:
        advice = f"Claude Code is reported to load only {_CLIENT_SKILLS}."
        findings.warn(root, f"there are {len(folders)} skills, and {advice}")
    if not folders and not findings.faults:
        findings.warn(root, f"there is no skill here. Each is a folder with a {MAIN_FILE}.")
    return [folder for folder in folders if MAIN_FILE in folder.files]


def skill_paths(root: Path) -> list[Path]:
    """The files to watch for a reload."""
    paths: list[Path] = []
    with suppress(OSError):  # The reload reports it.
        for folder in filter(Path.is_dir, _children(root)):
            paths += islice(_walk(folder), _SKILL_FILES + 1)
    return paths


def _measure_all(root: Path, findings: Findings) -> dict[Path, dict[Path, int]]:
    """Returns the size of each file of each skill that may be read."""
    if (root / MAIN_FILE).exists():
        findings.fault(root, "this is one skill. Set [docs] skills to a folder that holds it.")
        return {}
    skills, count, total = {}, 0, 0
    for folder in _children(root):
        if folder.is_symlink() and not (folder.exists() and _inside(folder, root)):
            findings.fault(folder, "this link leads to nothing inside [docs] skills. Copy it in.")
        elif folder.is_dir() and (sizes := _measure(folder, findings)):
            skills[folder] = sizes
            count, total = count + len(sizes), total + sum(sizes.values())
        if count > _ALL_FILES or total > _ALL_BYTES:
            limit = f"{_ALL_FILES:,} files or {_ALL_BYTES >> 20} MiB"
            findings.fault(root, f"the skills have over {limit} in all. Remove some.")
            return {}
    return skills


def _measure(folder: Path, findings: Findings) -> dict[Path, int]:
    """Returns the size of each file of one skill, or nothing if the skill cannot be served."""
    paths = list(islice(_walk(folder), _SKILL_FILES + 1))
    if len(paths) > _SKILL_FILES:
        findings.fault(folder, f"a skill may have at most {_SKILL_FILES} files. Remove some.")
        return {}
    if paths and folder / MAIN_FILE not in paths:
        findings.fault(folder, f"there is no {MAIN_FILE}. {_missing_main_fix(folder, paths)}")
        return {}
    sizes = {}
    for path in paths:
        if reason := _why_unservable(path, folder):
            findings.fault(path, reason)
        else:
            sizes[path] = path.stat().st_size
    if sum(sizes.values()) > _SKILL_BYTES:
        largest = max(sizes, key=sizes.__getitem__).relative_to(folder)
        fix = f"Its largest file is {largest}."
        findings.fault(folder, f"a skill may have at most {_SKILL_BYTES >> 20} MiB. {fix}")
        return {}
    return sizes


def _missing_main_fix(folder: Path, paths: list[Path]) -> str:
    for path in paths:
        if path.name.lower().startswith(("skill.", "skills.")):
            if path.parent == folder:
                return f"Rename {path.name} to exactly that."
            return f"Move {path.parent} up, since each skill is directly in [docs] skills."
    return "Add one, or move this folder out of [docs] skills."


def _why_unservable(path: Path, folder: Path) -> str:
    if not is_utf8(os.fsencode(path.relative_to(folder.parent))):
        return "this name is not UTF-8. Rename it."
    if not path.exists():
        return "this link leads to nothing. Remove it."
    if not (target := _inside(path, folder)):
        return "this link leads out of the skill's folder. Copy the file in."
    if any(map(_is_ignored, target.parts)):
        return "this link leads to a hidden file, which is never served. Remove it."
    if not path.is_file():
        return "this is neither a file nor a link to a file. Put a copy in its place, or remove it."
    return ""


def _read(folder: Path, sizes: dict[Path, int], findings: Findings) -> SkillFolder:
    files: dict[str, bytes] = {}
    for path in sizes:
        name = _as_text(path.relative_to(folder).as_posix())
        if name in files:
            findings.fault(path, "another file's name looks the same. Rename one.")
        elif (data := _content(path, findings)) is not None:
            files[name] = data
            if len(data) > _CLIENT_FILE_BYTES:
                findings.warn(path, _over_client_limit("a file", _CLIENT_FILE_BYTES))
    if sum(map(len, files.values())) > _CLIENT_SKILL_BYTES:
        findings.warn(folder, _over_client_limit("a skill", _CLIENT_SKILL_BYTES))
    return SkillFolder(folder, files)


def _content(path: Path, findings: Findings) -> bytes | None:
    data = path.read_bytes()
    if not path.name.lower().endswith(INSTRUCTIONS):
        return data
    try:
        text = decode_file(data, path.name)
    except NotUnicode as error:
        findings.faults.append(f"{path}, {error.reason}")
        return None
    if "\0" in text:
        findings.fault(path, "this has NUL bytes. Save it as UTF-8 text.")
        return None
    return text.encode()


def _over_client_limit(what: str, limit: int) -> str:
    return f"Claude Code is reported to take at most {limit // 1000} KB for {what}. Shorten it."


def _walk(folder: Path) -> Iterator[Path]:
    """Yields all that is not a real folder. A link to a folder is not followed, as it may loop."""
    for path in _children(folder):
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        else:
            yield path


def _children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not _is_ignored(path.name))


def _as_text(file_name: str) -> str:
    """Returns a file's name as it would be typed, whatever the locale and the file system."""
    return unicodedata.normalize("NFC", os.fsencode(file_name).decode())


def _is_ignored(name: str) -> bool:
    return any(fnmatchcase(name.lower(), pattern) for pattern in _IGNORED)


def _inside(path: Path, folder: Path) -> Path | None:
    """Returns where `path` really is within `folder`, or `None` if a link takes it outside."""
    target, base = path.resolve(), folder.resolve()
    return target.relative_to(base) if target.is_relative_to(base) else None


def is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data
