"""Applies a tool's argument rules to the values that make a call a delete."""

from dataclasses import replace

from msgspec import UNSET

from transom.curation.rules import ArgumentRules, FieldRule
from transom.model import Json, Tool
from transom.model.deleting import ANY, DeletingField


def with_published_deleting(tool: Tool, deleting: DeletingField, rules: ArgumentRules) -> Tool:
    """Returns `tool` with the values that make a call delete under the names that an agent sees.

    `deleting` holds them under the operation's own names. If a value that no agent can change
    deletes, the tool becomes a delete.
    """
    moved: dict[str, DeletingField] = {}
    settled: list[DeletingField] = []

    def in_place(
        field: DeletingField, rule: FieldRule, preset: Json, is_open: bool
    ) -> DeletingField | None:
        """Returns the part of `field` that an agent can still give at its original path.

        Renamed parts go to `moved`, and those that no agent can give to `settled`. `preset` comes
        from the parent's fixed or default value. `is_open` means that an agent can give the parent.
        """
        if rule.has_value:
            preset = rule.default if rule.fixed is UNSET else rule.fixed
        if rule.is_list:
            return in_place(field, rule.fields["0"], None, is_open=False)
        is_open = bool(rule.name) or (is_open and not rule.is_reserved)
        fields = dict(field.fields)
        for name, inner_rule in rule.fields.items():
            inherited = preset.get(name) if isinstance(preset, dict) else None
            inner = fields.pop(name, None) or field.fields.get(ANY)
            if inner and (left := in_place(inner, inner_rule, inherited, is_open)):
                fields[name] = left
        if preset is None:
            preset = {} if rule.is_always_sent and not field.values else field.default
        shaped = DeletingField(field.values, preset, fields)
        if not is_open:
            settled.append(shaped)
        elif rule.name:
            moved[rule.name] = shaped
        elif shaped.values or fields:
            return shaped
        return None

    root = in_place(deleting, rules.root, {}, is_open=not rules.is_defined)
    if any(field.deletes(None) for field in settled):
        source = replace(tool.source, set_by={**tool.source.set_by, "deleting": "fixed"})
        return replace(tool.as_delete(), source=source)
    fields = (root.fields if root else {}) | moved
    published = DeletingField(fields=fields) if fields else None
    return replace(tool, guards=replace(tool.guards, deleting=lambda: published))
