"""`selectFields`: keeping the fields that dotted paths name."""

import msgspec

from transom.answers.members import IDS, MOST_MEMBERS, Kind, kind_of
from transom.answers.paths import PathTree, steps
from transom.model import Json, JsonObject

# A decimal stays as the upstream wrote it: a float would round 0.12345678901234567890.
_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
_MOST_NAMED = 10
_BESIDE_A_RECORD = ("meta", "metadata", "links", "_links", "response_metadata", "extensions")


def decoded(data: Json) -> Json:
    """`data` as plain lists, objects and scalars."""
    return _decode(data if isinstance(data, msgspec.Raw) else msgspec.json.encode(data))


def select(
    data: Json, paths: tuple[str, ...], items: tuple[str, ...] | None
) -> tuple[Json, list[str] | None]:
    """Returns `data` with only the fields in `paths`, and up to ten paths that matched nothing.

    `items` leads to the list inside a wrapper. Paths then apply to each item, and the wrapper is
    kept, unless a path names one of the wrapper's own fields. A single wrapped record is treated
    alike.
    """
    if not paths or "*" in paths or data is None:
        return data, None
    if not isinstance(data, list | dict):
        return data, list(paths[:_MOST_NAMED])
    from_root = dict(zip(paths, paths, strict=True))
    wrapper: list[str] = []
    if isinstance(data, dict) and (items := _wrapped(data, paths) if items is None else items):
        listed = _value_at(data, items)
        of_wrapper = _heads([data]) - _heads(listed if isinstance(listed, list) else [listed])
        if isinstance(listed, dict):  # As in `data.id`, even if the record has a `data` too.
            of_wrapper |= {items[0]}
        for path in paths:
            if steps(path)[0] not in of_wrapper:
                from_root[path] = ".".join((*items, path))
        if all(path != full for path, full in from_root.items()):
            wrapper = [key for key in data if key != items[0]]
        elif listed == []:  # With no item to look at, a path may be an item's.
            wrapper = [".".join(items)]
    tree = PathTree([*from_root.values(), *wrapper])
    kept = _keep(data, tree)
    missing = [path for path, full in from_root.items() if not tree.has_met(full)]
    return kept, missing[:_MOST_NAMED] or None


def _value_at(value: Json, keys: tuple[str, ...]) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _wrapped(data: JsonObject, paths: tuple[str, ...]) -> tuple[str, ...]:
    """The keys that lead to the one record in an envelope, as in `{"data": {…}, "meta": {…}}`."""
    if not data.keys().isdisjoint(IDS) or len(data) > MOST_MEMBERS:
        return ()
    objects = [
        key
        for key, value in data.items()
        if isinstance(value, dict) and key not in _BESIDE_A_RECORD
    ]
    # With data beside its objects, `data` is itself the record, unless an object is named "data".
    has_data = any(kind_of(key) is Kind.DATA and not isinstance(data[key], dict) for key in data)
    key = "data" if "data" in objects else None if has_data else next(iter(objects), None)
    if key is None:
        return ()
    inner = data[key]
    is_meant = any(steps(path)[0] in inner for path in paths)
    return (key,) if is_meant else (key, *_wrapped(inner, paths))


def _heads(values: list[Json]) -> set[str]:
    """Returns the first steps that a path into any of `values` can have."""
    keys = set[str]().union(*(value for value in values if isinstance(value, dict)))
    return {steps(key)[0] for key in keys}


def _keep(value: Json, node: PathTree) -> Json:
    if node.ends or value is None or value == []:
        node.met = True
        return value
    if isinstance(value, list):
        return [_keep(item, node) for item in value]
    if isinstance(value, dict):
        return {key: _keep(member, at) for key, member in value.items() if (at := node.at(key))}
    return value
