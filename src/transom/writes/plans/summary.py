"""Puts changes into a few words: a plan's summary, and the changes of a preview's answer."""

import re
from collections import defaultdict
from collections.abc import Sequence

from transom.answers.failures import bounded
from transom.model import Json, JsonObject, json_size
from transom.model.changes import Change
from transom.model.secrets import HIDDEN
from transom.model.values import encode_json
from transom.naming import printable, some_of

_MOST_FIELDS = 3
_LONGEST_VALUE = 40
_MOST_LISTED = 5
_LISTED_BYTES = 1800
_PLAIN_WORD = re.compile(r"[\w.@/+:-]+")


def summary_of(changes: Sequence[Change]) -> str:
    """One line with the count and the fields of each operation. Deletes come first."""
    groups: dict[tuple[bool, str], list[Change]] = defaultdict(list)
    for change in sorted(changes, key=lambda change: change.effect != "delete"):
        groups[change.effect == "delete", change.operation].append(change)
    parts = []
    for (deletes, operation), group in groups.items():
        what = "deletes" if deletes and "delete" not in operation.lower() else _fields_of(group)
        if any(change.reaches_many for change in group):
            what = f"may {'delete' if deletes else 'change'} many records"
        parts.append(f"{len(group)} × {operation}" + f": {what}" * bool(what))
    return "; ".join(parts) or "No changes"


def first_changes(changes: Sequence[Change]) -> list[JsonObject]:
    """As many of the first changes as fit a short answer. Only a long one is cut."""
    listed: list[JsonObject] = []
    for change in changes[:_MOST_LISTED]:
        entry: JsonObject = {"operation": change.operation, "arguments": change.arguments}
        entry |= {"workspace": change.workspace} if change.workspace else {}
        if change.record is not None:
            entry["record"] = change.record
        elif change.fields:
            entry["fields"] = {name: list(pair) for name, pair in change.changed.items()}
        if json_size(entry) > _LISTED_BYTES:
            entry = {name: bounded(part, _LISTED_BYTES // 3) for name, part in entry.items()}
        if listed and json_size([*listed, entry]) > _LISTED_BYTES:
            break
        listed.append(entry)
    return listed


def short_value(value: Json, longest: int = _LONGEST_VALUE) -> str:
    """A value on one line. Text is quoted unless it is one word, so it cannot pose as our words."""
    text = encode_json(value).decode()
    if isinstance(value, str) and _PLAIN_WORD.fullmatch(value):
        text = value
    text = " ".join(printable(text).split())
    return text if len(text) <= longest else text[:longest] + "…" + '"' * (text[0] == '"')


def _fields_of(group: Sequence[Change]) -> str:
    setting: dict[str, list[Change]] = defaultdict(list)
    for change in group:
        for name in change.changed:
            setting[name].append(change)
    return some_of([_field(name, each, len(group)) for name, each in setting.items()], _MOST_FIELDS)


def _field(name: str, changes: Sequence[Change], count: int) -> str:
    """A field's name, with each of its two values if all of `changes` agree on that."""
    pairs = [change.fields[name] for change in changes]
    befores, afters = ({encode_json(value) for value in side} for side in zip(*pairs, strict=True))
    before, after = pairs[0]
    words = short_value(name)
    if len(afters) == 1 and after != HIDDEN:
        is_known = len(befores) == 1 and not any(name in change.absent for change in changes)
        words += f" {short_value(before)}" * is_known + f" → {short_value(after)}"
    return words if len(changes) == count else f"{words} (in {len(changes)})"
