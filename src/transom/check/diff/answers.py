"""How what a tool answers has changed, as far as the documents say."""

from collections.abc import Iterator

from transom.check.diff.changes import Change, change
from transom.check.diff.forms import Place, field_path, fields, places, takes_type, type_of
from transom.model import JsonObject

# In a large API every object leads to every other, so each change would show in each answer.
_DEEPEST_FIELD = 3


def answer_changes(tool: str, old: JsonObject, new: JsonObject) -> list[Change]:
    found = (each for place in places(old, new, _DEEPEST_FIELD) for each in _at(tool, place))
    return list(dict.fromkeys(found))


def _at(tool: str, place: Place) -> Iterator[Change]:
    old, new = place.old, place.new
    is_newly_null = new.nullable and not old.nullable
    if old.types and new.types and (is_newly_null or not takes_type(new, old)):
        detail = f"In the answer it was {type_of(old)}, and is now {type_of(new)}."
        yield change("answer_changed", tool, detail, place.path)
    for before, after in place.pairs:
        had, has = fields(before), fields(after)
        for name in dict.fromkeys(had + has):
            path = field_path(place.path, name)
            if name not in has and after.types:
                yield change("answer_field_removed", tool, "The answer no longer has it.", path)
            elif name not in had:
                yield change("answer_field_added", tool, "The answer now has it.", path)
