"""The kinds of change. A change is breaking if a call that worked before may now fail."""

import msgspec

# Maps each kind to True if it is breaking. CI scripts may match on a kind, so none is renamed.
KINDS = {
    "setting_broken": True,
    "mode_changed": True,
    "removed_from_toolset": True,
    "tool_removed": True,
    "tool_renamed": True,
    "tool_added": False,
    "tool_deprecated": False,
    "description_changed": False,
    "effect_changed": True,
    "confirmation_changed": True,
    "scope_changed": True,
    "argument_removed": True,
    "required_argument_added": True,
    "argument_now_required": True,
    "argument_added": False,
    "argument_now_optional": False,
    "type_narrowed": True,
    "type_widened": False,
    "values_removed": True,
    "values_added": False,
    "limit_narrowed": True,
    "limit_widened": False,
    "default_changed": False,
    "answer_changed": True,
    "answer_field_removed": True,
    "answer_field_added": False,
}


class Change(msgspec.Struct, frozen=True):
    """One difference, as `transom diff --json` prints it."""

    kind: str
    breaking: bool
    tool: str
    """The tool's name: the old one, if it was renamed. Empty for a change to the whole server."""
    path: str
    """The path to an argument or to a field of the answer, such as `body.lines[].price`."""
    detail: str


def change(kind: str, tool: str, detail: str, path: str = "") -> Change:
    return Change(kind, KINDS[kind], tool, path, detail)
