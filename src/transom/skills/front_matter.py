"""A skill's front matter, held to the Agent Skills specification.

A client parses the YAML again, and refuses the skill if it gets other values than those listed
(SEP-2640, "Frontmatter Verification"). So what a guide gets away with is a fault here.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from transom.documentation.markdown import split_front_matter
from transom.model import Json, JsonObject
from transom.openapi.parsing import parse
from transom.openapi.yaml_parser import PLACE
from transom.problems import SetupError, did_you_mean, invisible_character
from transom.skills.findings import Findings

_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_LONGEST = {"name": 64, "description": 1024, "compatibility": 500}
_REQUIRED = ("name", "description")
_DATE_OR_FLAG = re.compile(r"\d{4}-\d\d?-\d\d?([Tt ]\d.*)?|(?i:yes|no|on|off)")
_UNQUOTED_COLON = re.compile(r"^([\w-]+): +[^\s\"'|>\[{#].*:(?: |$)", re.MULTILINE)


class MainFile(NamedTuple):
    """A parsed `SKILL.md`."""

    front_matter: JsonObject
    body: str
    """The text after the front matter, with blank lines in its place so that numbers hold."""
    served: str
    """The whole text, with the delimiters in the one form that every client finds."""


def read_main_file(source: str, path: Path, findings: Findings) -> MainFile:
    """Parses `source`, and notes its faults. The front matter is empty if it cannot be read."""
    marks, text, rest = split_front_matter(source)
    body = "\n" * source.count("\n", 0, len(source) - len(rest)) + rest
    if marks != "---":
        fix = invisible_character(source.partition("\n")[0], "Line 1") or (
            "Begin with a line of ---, then name: and description: in YAML, then another ---."
        )
        findings.fault(path, f"there is no YAML front matter. {fix}")
        return MainFile({}, body, source)
    try:
        values = _parse("\n" * source.count("\n", 0, source.index(marks)) + text, path)
    except SetupError as error:
        findings.faults.append(str(error))
        return MainFile({}, body, source)
    for fault in _field_faults(values, path.parent.name):
        findings.fault(path, fault)
    _check_spellings(values, text, path, findings)
    return MainFile(values, body, f"---{text}\n---\n{rest}")


def _parse(text: str, path: Path) -> JsonObject:
    """Parses YAML within the limits of `parse`, but with none of its repairs."""
    try:
        values = parse(text.encode(), str(path))
    except SetupError as error:
        if colon := _UNQUOTED_COLON.search(text):
            fix = f"The {colon[1]} has a colon, so put it in quotes."
            raise SetupError(str(error).replace("Fix it there.", fix)) from None
        raise
    import yaml_rs  # Only after `parse`, which imports it on a safe thread.

    policy = yaml_rs.DuplicateKeyPolicy.Error
    try:
        strict = yaml_rs.loads(text, parse_datetime=False, duplicate_key_policy=policy)
    except ValueError as error:
        place, reason = PLACE.search(str(error)), str(error).rpartition("\n")[2]
        where = f"{path}, {place[0]}" if place else path
        raise SetupError(f"{where}: not valid YAML ({reason[:200]}). Fix it there.") from None
    if not isinstance(values, dict):
        raise SetupError(f"{path}: the front matter has no fields. Write name: and description:.")
    if strict != values:
        raise SetupError(
            f"{path}: JSON cannot hold this front matter as it is written. Use no << in it, and "
            "put quotes around .inf, .nan, and any key that is not a word."
        )
    return values


def _field_faults(values: JsonObject, folder_name: str) -> Iterator[str]:
    for field, longest in _LONGEST.items():
        value = values.get(field)
        if field not in values:
            if field in _REQUIRED:
                hint = any(did_you_mean(key, [field]) for key in values.keys() - _LONGEST.keys())
                fix = "Check how it is spelt, in lower case." if hint else "Add one."
                yield f"the front matter has no {field}. {fix}"
        elif value is None or not str(value).strip():
            yield f"the {field} is empty. Write one."
        elif not isinstance(value, str):
            yield f"the {field} must be text. Put it in quotes."
        elif len(value) > longest:
            yield f"the {field} has {len(value):,} characters. Shorten it to {longest:,}."
        elif field == "name" and not _NAME.fullmatch(value):
            yield f'the name "{value}" may have only a-z, 0-9 and single hyphens between them.'
        elif field == "name" and value != folder_name:
            yield f"the name is {value}, but the folder is {folder_name}. Make them the same."
    if not isinstance(values.get("metadata") or {}, dict):
        yield "metadata must be a mapping. Write each key: value on an indented line below it."
    allowed = values.get("allowed-tools") or []
    if not all(isinstance(e, str) for e in (allowed if isinstance(allowed, list) else [allowed])):
        yield "allowed-tools must be names, with spaces between them."


def _check_spellings(values: JsonObject, text: str, path: Path, findings: Findings) -> None:
    """Notes each unquoted value that YAML's readers take in different ways, or that changes."""
    for key, value in _leaves("", values):
        if isinstance(value, str):
            if _DATE_OR_FLAG.fullmatch(value) and _is_unquoted(value, text):
                findings.warn(
                    path,
                    f"{key} is served as the text {value}, but a client with YAML 1.1 reads a "
                    "date or a boolean, and may refuse the skill. Put it in quotes.",
                )
        elif type(value) in (int, float) and (
            abs(value) > 2**53 or not _is_unquoted(str(value), text)
        ):
            findings.fault(path, f"{key} would be served as the number {value}. Put it in quotes.")


def _is_unquoted(value: str, text: str) -> bool:
    return bool(re.search(rf"[:\[,-]\s*{re.escape(value)}[ \t]*(?:$|[,\]}}#])", text, re.MULTILINE))


def _leaves(key: str, value: Json) -> Iterator[tuple[str, Json]]:
    """Yields each scalar in `value`, with the nearest key above it."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(name, inner)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(key, item)
    else:
        yield key, value
