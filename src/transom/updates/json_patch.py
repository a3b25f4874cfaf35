"""What the steps of a JSON Patch (RFC 6902) would do to a record."""

from copy import deepcopy

from transom.model import Json, JsonObject, at_pointer, join_pointer, split_pointer


def patched(record: JsonObject, steps: list[JsonObject]) -> Json:
    """A copy of `record` after `steps`. Raises `LookupError` if one does not fit it."""
    # With a holder, the whole record is a member like any other.
    holder = {"": deepcopy(record)}
    for step in steps:
        operation, value = step["op"], step.get("value")
        if operation in ("move", "copy"):
            value = deepcopy(at_pointer(holder, f"/{step['from']}"))
        if operation in ("move", "remove", "replace"):
            parent, key = _place(holder, step["from" if operation == "move" else "path"])
            # A redacted field is not in the record, though the API has it.
            if isinstance(parent, list) or key in parent:
                del parent[key]
        if operation in ("add", "replace", "move", "copy"):
            parent, key = _place(holder, step["path"])
            if isinstance(parent, list):
                parent.insert(key, value)
            else:
                parent[key] = value
    return holder.get("")


def paths_changed_by(steps: list[JsonObject], record: JsonObject) -> list[tuple[str, ...]]:
    """The path of each field that `steps` change. A list counts as one, since its items shift."""
    paths = []
    for step in steps:
        keys = {"test": (), "move": ("from", "path")}.get(step["op"], ("path",))
        for path in (split_pointer(str(step.get(key))) for key in keys):
            value: Json = record
            for depth, name in enumerate(path):
                if isinstance(value, list):
                    path = path[:depth]
                    break
                value = value.get(name) if isinstance(value, dict) else None
            paths.append(path)
    return list(dict.fromkeys(paths))


def as_fields(step: JsonObject) -> JsonObject:
    """A step's value under the names of its path, where a rule on names can find it."""
    value = step.get("value")
    for name in reversed(split_pointer(str(step.get("path")))):
        value = value if name == "-" or name.isdecimal() else {name: value}
    return {"body": value}


def _place(holder: JsonObject, pointer: Json) -> tuple[Json, Json]:
    """The object or list that `pointer` leads into, and its last step as a key or an index."""
    *above, last = split_pointer(f"/{pointer}")
    parent = at_pointer(holder, join_pointer(above))
    if isinstance(parent, dict):
        return parent, last
    if isinstance(parent, list) and (last == "-" or (last.isdecimal() and len(last) < 10)):
        return parent, len(parent) if last == "-" else int(last)
    raise LookupError(pointer)
