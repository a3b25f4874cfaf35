"""How the arguments that a tool takes have changed."""

from collections.abc import Iterator

from transom.catalog.schemas import Shape
from transom.check.diff.changes import Change, change, listed, shown
from transom.check.diff.forms import Place, Side, field_path, fields, places, takes_type, type_of
from transom.model import Json, JsonObject

Difference = tuple[str, str]
"""A kind, and a sentence."""

_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_OTHER_LIMITS = ("pattern", "format", "multipleOf", "uniqueItems")


def argument_changes(tool: str, old: JsonObject, new: JsonObject) -> list[Change]:
    if old == new:
        return []
    changes = []
    for place in places(Side.of(old), Side.of(new)):
        differences = list(_type_differences(place))
        for before, after in place.pairs:
            differences += _value_differences(before, after)
            differences += _limit_differences(before, after) if place.path else ()
        for before, after in place.opened:
            for name, kind, detail in _field_differences(before, after):
                changes.append(change(kind, tool, detail, field_path(place.path, name)))
        changes += [change(kind, tool, detail, place.path) for kind, detail in differences]
    return list(dict.fromkeys(changes))  # The forms of a union may share a change.


def _type_differences(place: Place) -> Iterator[Difference]:
    old, new = type_of(place.old), type_of(place.new)
    moved = f"It took {old}, and now takes {new}."
    if not takes_type(place.old, place.new) or (
        _takes_null(place.old) and not _takes_null(place.new)
    ):
        yield "type_narrowed", moved
    elif place.lost:
        yield "type_narrowed", f"It no longer takes {len(place.lost)} of its forms."
    elif set(old.split(" or ")) != set(new.split(" or ")):
        yield "type_widened", moved
    elif len(place.new.branches) > len(place.pairs):
        yield "type_widened", "It takes more forms than it did."


def _takes_null(shape: Shape) -> bool:
    return shape.nullable or not shape.types


def _value_differences(old: Shape, new: Shape) -> Iterator[Difference]:
    if old.values is None and new.values is not None:
        yield "values_removed", f"It now takes only {listed(new.values)}."
    elif old.values is not None and new.values is None:
        yield "values_added", "It is no longer limited to a list of values."
    elif old.values and new.values:
        if removed := _missing(old.values, new.values):
            yield "values_removed", f"It no longer takes {listed(removed)}."
        if added := _missing(new.values, old.values):
            yield "values_added", f"It now also takes {listed(added)}."
    before, after = old.keywords.get("default"), new.keywords.get("default")
    if before != after:
        yield "default_changed", f"Its default was {shown(before)}, and is now {shown(after)}."


def _missing(values: list[Json], among: list[Json]) -> list[Json]:
    known = set(map(repr, among))
    return [value for value in values if repr(value) not in known]


def _limit_differences(old: Shape, new: Shape) -> Iterator[Difference]:
    for keyword in (*_LOWER_BOUNDS, *_UPPER_BOUNDS, *_OTHER_LIMITS):
        before, after = _limit(old, keyword), _limit(new, keyword)
        if before != after:
            kind = "limit_narrowed" if _is_tighter(keyword, before, after) else "limit_widened"
            yield kind, f"Its {keyword} was {shown(before)}, and is now {shown(after)}."
    if old.closed != new.closed:
        refuses = "now refuses" if new.closed else "now takes"
        kind = "limit_narrowed" if new.closed else "limit_widened"
        yield kind, f"It {refuses} fields that it does not name."


def _limit(shape: Shape, keyword: str) -> Json:
    """`None` also for a limit that bars nothing."""
    value = shape.keywords.get(keyword)
    bars_nothing = (
        keyword in ("minLength", "minItems", "minProperties", "uniqueItems") and not value
    )
    return None if bars_nothing else value


def _is_tighter(keyword: str, before: Json, after: Json) -> bool:
    if before is None or after is None:
        return before is None
    if keyword in _LOWER_BOUNDS:
        return bool(after > before)
    if keyword in _UPPER_BOUNDS:
        return bool(after < before)
    if keyword == "multipleOf":
        return bool(before % after)
    # One pattern cannot be shown to hold another, so any other change is taken as breaking.
    return (before, after) not in (("int32", "int64"), ("float", "double"))


def _field_differences(old: Shape, new: Shape) -> Iterator[tuple[str, str, str]]:
    before = dict.fromkeys([*fields(old), *old.required])
    after = dict.fromkeys([*fields(new), *new.required])
    for name in before | after:
        was_required, is_required = name in old.required, name in new.required
        if name not in after:
            if new.types:
                yield name, "argument_removed", "The argument is gone."
        elif name not in before and is_required:
            yield name, "required_argument_added", "A new argument, which is required."
        elif name not in before:
            yield name, "argument_added", "A new argument, which is optional."
        elif is_required and not was_required:
            yield name, "argument_now_required", "It was optional, and is now required."
        elif was_required and not is_required:
            yield name, "argument_now_optional", "It was required, and is now optional."
