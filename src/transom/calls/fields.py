"""Keeping and removing fields by dotted path. A path passes through lists."""

from collections.abc import Iterable

import msgspec

from transom.model import Json, JsonObject
from transom.problems import Problem

# A decimal stays as the upstream wrote it: a float would round 0.12345678901234567890.
_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
_WITHHELD = "(Withheld: this is broken JSON that may hold a redacted field.)"
_MOST_NAMED = 10
# What a client must read of a problem, whatever the upstream's fields are called.
_OUR_MEMBERS = ("idempotencyKey", "idempotentReplay", "retryAfter", "requestId")


class _Node:
    """Paths that start alike, as a tree."""

    __slots__ = ("below", "ends", "met")

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.below: dict[str, _Node] = {}
        self.ends = False
        self.met = False
        """The data had this field whole, or a null or an empty list in its place."""
        for path in paths:
            node = self
            for part in _steps(path):
                node = node.below.setdefault(part, _Node())
            node.ends = True

    def at(self, key: str) -> "_Node | None":
        """A key may hold dots of its own, as `@odata.id` does."""
        if "." not in key and "[" not in key:
            return self.below.get(key)
        node: _Node | None = self
        for part in _steps(key):
            if node is not None and not node.ends:
                node = node.below.get(part)
        return node

    def has_met(self, path: str) -> bool:
        node = self
        return node.met or any((node := node.below[part]).met for part in _steps(path))


def decoded(data: Json) -> Json:
    """`data` as plain lists, objects and scalars."""
    return _decode(data if isinstance(data, msgspec.Raw) else msgspec.json.encode(data))


def select(
    data: Json, paths: tuple[str, ...], items: tuple[str, ...] | None
) -> tuple[Json, list[str] | None]:
    """`data` with only `paths`, and some of those that matched nothing.

    `items` leads to the list inside a wrapper. Paths then apply to each item, and the wrapper
    stays, unless they name the wrapper's own fields.
    """
    if not paths or "*" in paths or not isinstance(data, list | dict):
        return data, None
    from_root = dict(zip(paths, paths, strict=True))
    wrapper: list[str] = []
    if items and isinstance(data, dict):
        of_wrapper = _heads([data]) - _heads(_list_at(data, items))
        for path in paths:
            if _steps(path)[0] not in of_wrapper:
                from_root[path] = ".".join((*items, path))
        if all(path != full for path, full in from_root.items()):
            wrapper = [key for key in data if key != items[0]]
    tree = _Node([*from_root.values(), *wrapper])
    kept = _keep(data, tree)
    missing = [path for path, full in from_root.items() if not tree.has_met(full)]
    return kept, missing[:_MOST_NAMED] or None


def redact(data: Json, paths: tuple[str, ...]) -> Json:
    """`data` without `paths`, at whatever depth they start: an error or a wrapper may nest them."""
    if not paths:
        return data
    root = _Node(paths)
    if not isinstance(data, str):
        return _remove(data, [root], root)
    if not any(_steps(path)[-1] + end in data for path in paths for end in ('"', '[]"')):
        return data
    # JSON that came under another media type: one value, or one a line.
    for values in ([data], data.split("\n")):
        try:
            return "\n".join(_redact_text(text, root) for text in values)
        except (ValueError, RecursionError):
            continue
    return _WITHHELD if data.lstrip().startswith(("{", "[")) else data


def redact_problem(problem: Problem, paths: tuple[str, ...]) -> Problem:
    if not paths or not problem.extra:
        return problem
    extra = decoded(problem.extra)
    clean = problem.extended()
    clean.extra = redact(extra, paths) | {key: extra[key] for key in _OUR_MEMBERS if key in extra}
    if isinstance(clean.extra.get("upstream"), str):
        clean.extra["upstream"] = redact(extra["upstream"], paths)
    return clean


def _steps(path: str) -> list[str]:
    """People mark a list as jq and JSONPath do, which says nothing here."""
    return path.replace("[]", "").replace("[*]", "").split(".")


def _list_at(value: Json, keys: tuple[str, ...]) -> list[Json]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, list) else []


def _heads(values: list[Json]) -> set[str]:
    """What a path into one of `values` can start with."""
    keys = set[str]().union(*(value for value in values if isinstance(value, dict)))
    return {_steps(key)[0] for key in keys}


def _keep(value: Json, node: _Node) -> Json:
    if node.ends or value is None or value == []:
        node.met = True
        return value
    if isinstance(value, list):
        return [_keep(item, node) for item in value]
    if isinstance(value, dict):
        return {key: _keep(member, at) for key, member in value.items() if (at := node.at(key))}
    return value


def _remove(value: Json, nodes: list[_Node], root: _Node) -> Json:
    if isinstance(value, list):
        return [_remove(item, nodes, root) for item in value]
    if not isinstance(value, dict):
        return value
    kept: JsonObject = {}
    for key, member in value.items():
        matched = [at for node in nodes if (at := node.at(key))]
        if not any(node.ends for node in matched):
            kept[key] = _remove(member, [root, *matched], root)
    return kept


def _redact_text(text: str, root: _Node) -> str:
    """Untouched if it has nothing to remove, as it may be a file that will be written back."""
    if not text.strip():
        return text
    value = _decode(text)
    clean = _remove(value, [root], root)
    return text if clean == value else msgspec.json.encode(clean).decode()
