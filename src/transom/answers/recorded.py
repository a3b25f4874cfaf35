"""Applies the current `redact` to a stored answer or change, as the setting may have grown."""

from msgspec.structs import replace

from transom.answers.content import headers_for_meta
from transom.answers.redaction import redact, redact_problem, redact_words
from transom.answers.segments import split
from transom.answers.text_fields import Withheld
from transom.buffers import BufferBudget
from transom.model import EncodedResult, Tool
from transom.model.changes import Change
from transom.model.raw_json import NULL
from transom.model.secrets import HIDDEN
from transom.problems import Problem


async def redact_recorded(
    outcome: EncodedResult | Problem, tool: Tool, budget: BufferBudget
) -> EncodedResult | Problem:
    if isinstance(outcome, Problem):
        return redact_problem(outcome, tool.output.redact)
    meta = dict(outcome.meta)
    if headers := meta.pop("headers", None):
        shown = headers_for_meta(headers, headers, tool.output.redact, len(str(headers)))
        meta |= {"headers": shown} if shown else {}
    if note := meta.get("note"):  # It may quote a field.
        meta["note"] = redact_words(note, tool.output.redact)
    try:
        data = (await split(outcome.data, tool.output.redact, 0, budget.turn)).whole()
    except Withheld as withheld:
        if not outcome.is_write:
            return withheld
        data, meta["note"] = NULL, withheld.detail  # A failure would imply no write happened.
    return replace(outcome, data=data, meta=meta)


def redact_change(change: Change, paths: tuple[str, ...]) -> Change:
    """`change` without the values at `paths`. A redacted field that is set keeps its name."""
    if not paths:
        return change
    fields = {}
    for name, pair in change.fields.items():
        before, after = (redact({name: value}, paths, marks=True)[name] for value in pair)
        fields[name] = before, after
    return replace(
        change,
        arguments=redact(change.arguments, paths, marks=True),
        label=redact(change.label, paths),
        fields=fields,
        absent=frozenset(name for name in change.absent if fields[name][0] != HIDDEN),
        record=redact(change.record, paths),
    )
