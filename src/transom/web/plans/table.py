"""The table of a plan's changes: each change as a row, deletes first, with search and paging."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from transom.answers.recorded import redact_change
from transom.config.placeholders import WORKSPACE
from transom.model import Json, JsonObject
from transom.model.changes import MARK, Change
from transom.model.values import encode_json
from transom.web.context import RouteContext
from transom.web.plans.values import Part, ShownValue, Speller, field_name
from transom.writes.plans.records import Plan, PlannedWrite

PAGE_ROWS = 50

_FIRST_FIELDS = 4
_NOTES = {
    "missing": "This record did not exist when we looked.",
    "unreadable": "We could not read this record, so we cannot show what it holds.",
}
_REACHES_MANY = "This may affect many records, and we cannot show which."
_STORED = Speller({})

_NOT_SHOWN = ShownValue((Part("not shown", is_ours=True),))


class Line(NamedTuple):
    """One field. A side is `None` where there is no value to show."""

    name: str
    before: ShownValue | None
    after: ShownValue | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    number: int
    title: str
    deletes: bool
    label: ShownValue | None
    is_label_of_parent: bool
    target: list[tuple[str, ShownValue]]
    """The arguments that say which record is meant."""
    note: str
    lines: list[Line]
    folded: dict[str, list[tuple[str, ShownValue]]]
    """What else there is to see, under each heading."""

    @property
    def text(self) -> str:
        """All that the row shows, to be searched."""
        pairs = [*self.target, *(pair for each in self.folded.values() for pair in each)]
        pairs += [(name, side) for name, *sides in self.lines for side in sides if side]
        label = self.label.text if self.label else ""
        return " ".join([self.title, label, self.note, *(f"{n} {v.text}" for n, v in pairs)])


class TablePage(NamedTuple):
    rows: list[Row]
    number: int
    last: int
    """The number of the last page."""
    start: int
    """The place of the first row among those that match, from 1."""
    matches: int


class ChangeTable:
    def __init__(self, context: RouteContext, plan: Plan, writes: Sequence[PlannedWrite]) -> None:
        self._tools = context.catalog.reachable
        self._redacted_by_all = context.settings.tools.redact
        self._plan_id = plan.id
        self._numbered = sorted(
            enumerate(writes, 1), key=lambda each: each[1].change.effect != "delete"
        )
        changes = [write.change for _, write in self._numbered]
        self.titles = {change.operation: change.title for change in changes}
        self.kinds = Counter((change.title, change.effect == "delete") for change in changes)
        """How many changes have each title, and whether those delete."""
        self.reaching_many = sum(change.reaches_many for change in changes)
        self.only_reads = {change.effect for change in changes} == {"read"}
        self._labelled = {
            (write.change.workspace, _path_of(write)): write
            for write in writes
            if write.url and write.change.label
        }

    def page(self, search: str, number: int) -> TablePage:
        """Page `number` of the rows that have every word of `search`, or the nearest page."""
        found = self._numbered
        if words := search.casefold().split():
            texts = ((each, self._row(*each).text.casefold()) for each in found)
            found = [each for each, text in texts if all(word in text for word in words)]
        last = max(1, ceil(len(found) / PAGE_ROWS))
        number = min(max(number, 1), last)
        start = (number - 1) * PAGE_ROWS
        rows = [self._row(*each) for each in found[start : start + PAGE_ROWS]]
        return TablePage(rows, number, last, start + 1, len(found))

    def _row(self, number: int, write: PlannedWrite) -> Row:
        change, sent = self._redacted(write), Speller(self._marks_in(write))
        deletes, target = change.effect == "delete", dict(change.arguments)
        body = _members(target.pop("body")) if "body" in target else {}
        if not (body or deletes or change.label or change.fields):
            body, target = target, {}  # A function's arguments are all that it is known to do.
        target |= {WORKSPACE: change.workspace} if change.workspace else {}
        note = _REACHES_MANY if change.reaches_many else _NOTES.get(change.state, "")
        folded = {"Everything that is sent": _pairs(body, sent)}
        if change.record:
            record = _pairs(_telling_first(change.record, change), _STORED)
            lines = [Line(name, value, None) for name, value in record[:_FIRST_FIELDS]]
            folded["The rest of the record"] = record[_FIRST_FIELDS:]
        elif change.fields:
            changed = change.changed.items()
            lines = [
                Line(
                    field_name(name),
                    _NOT_SHOWN if name in change.absent else _STORED(old),
                    sent(new),
                )
                for name, (old, new) in changed
            ]
            if body == {name: new for name, (_, new) in changed}:
                folded.clear()
            note = note or "The record already has the values that are sent." * (not lines)
        else:
            lines = [Line(name, None, value) for name, value in folded.popitem()[1]]
        if deletes and not (change.record or note):
            note = "We cannot show what this deletes."
        label = change.label or self._label_of_parent(write)
        return Row(
            number=number,
            title=change.title,
            deletes=deletes,
            label=_STORED(next(iter(label.values()))) if label else None,
            is_label_of_parent=not change.label,
            target=_pairs(target, sent),
            note=note,
            lines=lines,
            folded={heading: pairs for heading, pairs in folded.items() if pairs},
        )

    def _redacted(self, write: PlannedWrite) -> Change:
        """The change under today's `redact`."""
        change = write.change
        tools = filter(None, map(self._tools.get, (change.operation, change.reader)))
        own = (path for tool in tools for path in tool.output.redact)
        return redact_change(change, tuple(dict.fromkeys((*self._redacted_by_all, *own))))

    def _marks_in(self, write: PlannedWrite) -> dict[str, str]:
        """The words for each id that the write takes from an earlier change."""
        return {
            f"<{mark['field']} from change {mark['change']}>": (
                f"the {field_name(mark['field'].rpartition('.')[2])} from change {mark['change']}"
            )
            for mark in MARK.finditer(encode_json(write.arguments).decode())
            if self._plan_id.startswith(mark["plan"])
        }

    def _label_of_parent(self, write: PlannedWrite) -> dict[str, str]:
        path = _path_of(write)
        while path := path.rpartition("/")[0]:
            if parent := self._labelled.get((write.change.workspace, path)):
                return self._redacted(parent).label
        return {}


def _path_of(write: PlannedWrite) -> str:
    return write.url.partition("?")[0].rstrip("/")


def _members(body: Json) -> JsonObject:
    return body if isinstance(body, dict) else {"content": body}


def _pairs(members: JsonObject, spell: Speller) -> list[tuple[str, ShownValue]]:
    return [(field_name(name), spell(value)) for name, value in members.items()]


def _telling_first(record: JsonObject, change: Change) -> JsonObject:
    """`record` with its label first, and last what is empty, nested or among the arguments."""

    def rank(name: str) -> tuple[bool, ...]:
        value = record[name]
        is_minor = not value or isinstance(value, dict | list) or name in change.arguments
        return name not in change.label, is_minor

    return {name: record[name] for name in sorted(record, key=rank)}
