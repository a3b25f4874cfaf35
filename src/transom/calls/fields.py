"""Keeping and removing fields by dotted path. A path passes through lists."""

from collections.abc import Iterable
from typing import TypeAlias

import msgspec

from transom.model import Json
from transom.problems import Problem

Tree: TypeAlias = dict[str, "Tree"]
_WHOLE = ".whole"  # No part of a path holds a dot, so this marks where one ends.

# A decimal stays as the upstream wrote it: a float would round 0.12345678901234567890.
_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


def decoded(data: Json) -> Json:
    """`data` as plain lists, objects and scalars."""
    return _decode(data if isinstance(data, msgspec.Raw) else msgspec.json.encode(data))


def select(
    data: Json, paths: tuple[str, ...], items: tuple[str, ...] | None
) -> tuple[Json, list[str] | None]:
    """`data` with only `paths`, and those of them that matched nothing.

    `items` leads to the list inside a wrapper. Paths then apply to each item, and the wrapper
    stays, unless they name the wrapper's own fields.
    """
    if not paths or "*" in paths or not isinstance(data, list | dict):
        return data, None
    from_root = dict(zip(paths, paths, strict=True))
    wrapper: list[str] = []
    if items and isinstance(data, dict):
        prefix = ".".join(items)
        for path in paths:
            head = path.partition(".")[0]
            if head not in data or _holds(data, [*items, head]):
                from_root[path] = f"{prefix}.{path}"
        if not set(from_root.values()) & set(paths):
            wrapper = [key for key in data if key != items[0]]
    missing = [path for path, full in from_root.items() if not _holds(data, full.split("."), True)]
    return _keep(data, _tree([*from_root.values(), *wrapper])), missing or None


def redact(data: Json, paths: tuple[str, ...]) -> Json:
    """`data` without `paths`, at whatever depth they start: an error or a wrapper may nest them."""
    if not paths:
        return data
    tree = _tree(paths)
    if not isinstance(data, str):
        return _remove(data, [tree], tree)
    if not any(f'"{path.rpartition(".")[2]}"' in data for path in paths):
        return data
    try:  # JSON that came under another media type.
        return msgspec.json.encode(_remove(_decode(data), [tree], tree)).decode()
    except msgspec.DecodeError:
        return _WITHHELD if data.lstrip().startswith(("{", "[")) else data


_WITHHELD = "(Withheld: this is broken JSON that may hold a redacted field.)"


def redact_problem(problem: Problem, paths: tuple[str, ...]) -> Problem:
    if not paths or not problem.extra:
        return problem
    clean = problem.extended()
    clean.extra = redact(decoded(problem.extra), paths)
    if "upstream" in clean.extra:
        clean.extra["upstream"] = redact(clean.extra["upstream"], paths)
    return clean


def _tree(paths: Iterable[str]) -> Tree:
    root: Tree = {}
    for path in paths:
        node = root
        for part in path.split("."):
            node = node.setdefault(part, {})
        node[_WHOLE] = {}
    return root


def _below(tree: Tree, key: str) -> Tree | None:
    """A key may hold dots of its own, as `@odata.id` does."""
    if "." not in key:
        return tree.get(key)
    for part in key.split("."):
        if part not in tree:
            return None
        tree = tree[part]
    return tree


def _keep(value: Json, tree: Tree) -> Json:
    if _WHOLE in tree:
        return value
    if isinstance(value, list):
        return [_keep(item, tree) for item in value]
    if isinstance(value, dict):
        return {
            key: _keep(member, below)
            for key, member in value.items()
            if (below := _below(tree, key))
        }
    return value


def _remove(value: Json, trees: list[Tree], root: Tree) -> Json:
    if isinstance(value, list):
        return [_remove(item, trees, root) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, member in value.items():
        matched = [below for tree in trees if (below := _below(tree, key))]
        if not any(_WHOLE in below for below in matched):
            kept[key] = _remove(member, [root, *matched], root)
    return kept


def _holds(value: Json, parts: list[str], if_empty: bool = False) -> bool:
    """Whether the path is anywhere in `value`. An empty list or a null answers `if_empty`."""
    if not parts:
        return True
    if isinstance(value, dict):
        splits = ((".".join(parts[:at]), parts[at:]) for at in range(1, len(parts) + 1))
        return any(key in value and _holds(value[key], rest, if_empty) for key, rest in splits)
    if isinstance(value, list) and value:
        return any(_holds(item, parts, if_empty) for item in value)
    return if_empty and value in (None, [])
