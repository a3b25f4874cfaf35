"""Copies the keys of `[tools.override]` and `[tools.define]` onto a tool."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from transom.config import Override, error_rules
from transom.curation.selection import AppliedOverride, Candidate
from transom.model import Tool

# For each part of `Tool`, the keys of an override that replace its field of the same name.
_REPLACED = {
    "listing": ("title", "destructive", "open_world"),
    "input": ("validate",),
    "output": ("select", "pagination"),
    "guards": ("scope", "confirm", "ask", "rate", "timeout"),
    "retries": ("dedupe_seconds",),
}


def last_stated(overrides: Sequence[Override], key: str) -> Any:
    """The value that the last override to set `key` gives it, or `None`."""
    values = (getattr(override, key) for override in reversed(overrides))
    return next((value for value in values if value is not None), None)


def overridden(tool: Tool, overrides: Sequence[Override], redact: Sequence[str]) -> Tool:
    """Returns `tool` with its overrides applied, and `redact` as its full list of redacted paths.

    Some keys imply others: `effect = "delete"` turns on `confirm`, unless that is set too.
    """
    changes = {
        part: {key: value for key in keys if (value := last_stated(overrides, key)) is not None}
        for part, keys in _REPLACED.items()
    }
    guards, output = changes["guards"], changes["output"]
    output["redact"] = tuple(dict.fromkeys(redact))
    output["reveal"] = (*tool.output.reveal, *(path for each in overrides for path in each.reveal))
    if (error_when := last_stated(overrides, "error_when")) is not None:
        output["error_when"] = error_rules(error_when)
    if last_stated(overrides, "replace"):
        changes["input"]["put_mode"] = "replace"
    if (description := last_stated(overrides, "description")) is not None:
        changes["listing"]["summary"] = description.strip().partition("\n")[0][:200]
    if "confirm" in guards:
        guards["confirms_deletes"] = guards["confirm"]
    if effect := last_stated(overrides, "effect"):
        guards["deleting"] = lambda: None
        was_asked_for = tool.guards.confirm and tool.effect != "delete"
        guards.setdefault("confirm", effect == "delete" or was_asked_for)
    return replace(
        tool,
        description=tool.description if description is None else description,
        effect=effect or tool.effect,
        **{part: replace(getattr(tool, part), **fields) for part, fields in changes.items()},
    )


def with_hint_origins(tool: Tool, applied: Sequence[AppliedOverride]) -> Tool:
    """Returns `tool` with a note of the override that decided each of its hints."""
    set_by = {
        key: each.where
        for each in applied
        for key in ("effect", "destructive", "open_world")
        if getattr(each.override, key) is not None
    }
    return replace(tool, source=replace(tool.source, set_by=set_by)) if set_by else tool


def as_defined(tool: Tool, candidate: Candidate, operation_name: str) -> Tool:
    """Adapts `tool` for `[tools.define]`, dropping its operation's id and derived title."""
    own = [each.override for each in candidate.overrides]
    # A tool with its own rate needs its own counter, even if it has its operation's name.
    counter = f"{candidate.name}/own" if last_stated(own, "rate") else operation_name
    return replace(
        tool,
        http=replace(tool.http, operation_id=None),
        source=replace(tool.source, derived_name=False),
        listing=replace(
            tool.listing, title=last_stated(own, "title") or None, prefers_listing=True
        ),
        guards=replace(tool.guards, rate_counter=counter),
    )
