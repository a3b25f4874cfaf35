"""Proposes other `pagination` settings for a list, and formats them as TOML."""

import json
import re
from collections.abc import Iterator

from transom.answers.members import IDS
from transom.config import Settings
from transom.model import InnerResult, Json, JsonObject, Tool, join_pointer
from transom.naming import toml_key, toml_value, words
from transom.paging.links import is_url
from transom.paging.names import FIELDS, NEXT, SIZE_PARAMETERS, normalize
from transom.probe.inputs import input_fields

_TOKEN_LIKE = re.compile("next|cursor|token|after|mark|resume|continu|scroll|more|from|key", re.I)
_COUNT_LIKE = re.compile("page|offset|skip|start|from|^p$|^pg$", re.I)
_ID_LIKE = re.compile("after|since|above|below|before|last|max|min|gt|lt|from", re.I)
_MOST_OF_A_KIND = 4


def other_styles(tool: Tool, first: InnerResult, given: JsonObject) -> Iterator[JsonObject]:
    """Yields `pagination` settings that may suit a list, the likeliest first.

    `first` is the list's first page, read with the arguments `given`.
    """
    leaves = dict(_leaves(first.data, ()))
    lists = {path: value for path, value in leaves.items() if isinstance(value, list)}
    if not any(len(found) > 1 or tool.output.pagination for found in lists.values()):
        return
    path = first.items if len(lists.get(first.items or (), ())) > 1 else None
    if path is None or (tool.output.pagination and tool.output.pagination.items is not None):
        path = max(lists, key=lambda path: len(json.dumps(lists[path])))
    items = {"items": join_pointer(path)} if path else {}
    free = [
        field
        for field in input_fields(tool)
        if field.types <= {"string", "integer", "number"} and "enum" not in field.keywords
        if field.name not in given and normalize(field.name) not in SIZE_PARAMETERS
    ]
    tokens = {at: value for at, value in leaves.items() if type(value) in (str, int) and value}
    for at, value in tokens.items():
        if isinstance(value, str) and is_url(value) and _TOKEN_LIKE.search("/".join(at)):
            yield items | {"next": join_pointer(at)}
    pairs = [
        (_affinity(at, field.name), join_pointer(at), field.name)
        for at, value in tokens.items()
        for field in free
        if not (isinstance(value, str) and (is_url(value) or "integer" in field.types))
    ]
    for affinity, pointer, name in sorted(pairs, reverse=True)[:_MOST_OF_A_KIND]:
        if affinity:
            yield items | {"next": pointer, "parameter": name}
    counters = [field.name for field in free if field.types != {"string"}]
    for name in sorted(counters, key=lambda name: not _COUNT_LIKE.search(name))[:2]:
        yield from (items | {"parameter": name} | start for start in ({}, {"first": 0}))
    last = lists[path][-1:]
    for key in (key for key in IDS if last and isinstance(last[0], dict) and key in last[0]):
        for name in [field.name for field in free if _ID_LIKE.search(field.name)][:2]:
            yield items | {"next": join_pointer((*path, -1, key)), "parameter": name}
    if tool.output.pagination or path != first.items:
        yield items


def settings_path(tool: Tool, settings: Settings) -> tuple[str, str]:
    """Returns the table under `[tools]` (`define` or `override`) and the key that set up `tool`."""
    if tool.name in settings.tools.define:
        return "define", tool.name
    for key, override in settings.tools.override.items():
        if (
            key in (tool.name, tool.http.operation_id, tool.http.route)
            or override.name == tool.name
        ):
            return "override", key
    return "override", tool.name


def as_toml(table: str, key: str, pagination: JsonObject) -> str:
    pairs = ", ".join(f"{name} = {toml_value(value)}" for name, value in pagination.items())
    return f"[tools.{table}.{toml_key(key)}]\npagination = {{ {pairs} }}".replace("{  }", "{}")


def _leaves(value: Json, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Json]]:
    if isinstance(value, dict) and len(path) < 4:
        for key, member in value.items():
            yield from _leaves(member, (*path, key))
    else:
        yield path, value


def _affinity(field: tuple[str, ...], parameter: str) -> int:
    """Scores how likely the answer's `field` is to hold the next value for `parameter`."""
    name = normalize(field[-1])
    if name in FIELDS and name not in NEXT and not _TOKEN_LIKE.search(name):
        return 0  # A total, or this page's own number.
    hints = (_TOKEN_LIKE.search("/".join(field)), _TOKEN_LIKE.search(parameter))
    return 2 * bool(set(words(field[-1])) & set(words(parameter))) + sum(map(bool, hints))
