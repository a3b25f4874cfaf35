"""OpenAPI Overlay 1.x: changes to a document that are kept apart from it."""

import re
from copy import deepcopy

from transom.model import Json, JsonObject
from transom.model.values import Path
from transom.openapi.document import as_object, as_text, is_true
from transom.problems import SetupError

_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_DOTTED_WITH_HYPHEN = re.compile(r"\.(\w+(?:-\w+)+)")
_LAST_NAMES = re.compile(r"""(\w*)['"\]]*(?:\.+|\[['"])(\w+)(?:['"]\])?\Z""")
_PROSE = frozenset({"description", "summary", "title", "example", "examples", "externalDocs"})
# Under these, a name such as `title` is that of a field, a parameter or a schema.
_OF_FIELDS = frozenset({"properties", "fixed", "arguments", "parameters", "schemas"})


def apply_overlay(root: JsonObject, overlay: Json, name: str, mistakes: list[str]) -> list[str]:
    """Applies `overlay` to `root` in place, and returns warnings.

    An action that matches nothing is added to `mistakes`, unless it would only have changed prose.
    """
    actions = as_object(overlay).get("actions")
    if not as_text(as_object(overlay).get("overlay")).startswith("1") or not isinstance(
        actions, list
    ):
        raise SetupError(
            f"{name} is not an OpenAPI Overlay. It needs `overlay: 1.0.0` and a list of `actions`."
        )
    warnings = []
    for number, action in enumerate(map(as_object, actions), 1):
        where = f"{name}, action {number}"
        if not action.keys() & {"update", "remove", "copy"}:
            raise SetupError(f"{where} does nothing. Give it `update`, `copy` or `remove: true`.")
        paths = _select(root, action.get("target"), where)
        unmatched = f"{where}: the target {action['target']} matches nothing"
        if not paths and _changes_only_prose(action):
            warnings.append(f"{unmatched}.")
        elif not paths:
            # This stops the server from starting: what the action removed or restricted may have
            # moved, and would then be exposed.
            mistakes.append(
                f"{unmatched}, so what it removes or restricts may be open under another name. "
                "Correct the target, or delete the action."
            )
        if is_true(action.get("remove")):
            _remove(root, paths, where)
        elif "update" in action or "copy" in action:
            change = action["update"] if "update" in action else _copied(root, action, where)
            # The deepest first, since a change may replace what holds another target.
            for path in sorted(paths, key=len, reverse=True):
                _update(root, path, deepcopy(change), where)
    return warnings


def _changes_only_prose(action: JsonObject) -> bool:
    names = _LAST_NAMES.search(action["target"])
    parent, name = names.groups() if names else ("", "")
    return _is_prose(parent, name, None if is_true(action.get("remove")) else action.get("update"))


def _is_prose(parent: str, name: str, change: Json) -> bool:
    if name in _PROSE and parent not in _OF_FIELDS:
        return True
    return isinstance(change, dict) and all(_is_prose(name, *each) for each in change.items())


def _select(root: JsonObject, query: Json, where: str) -> list[Path]:
    import jsonpath_rfc9535 as jsonpath

    if not isinstance(query, str):
        raise SetupError(f"{where} needs a `target`, such as $.paths['/pets'].get.")
    try:
        return list(dict.fromkeys(node.location for node in jsonpath.finditer(query, root)))
    except (jsonpath.JSONPathError, RecursionError) as error:
        # For this commonest mistake, some versions of the parser say only "internal error".
        dotted = _DOTTED_WITH_HYPHEN.search(_QUOTED.sub("", query))
        reason = f"write ['{dotted[1]}'] for .{dotted[1]}" if dotted else str(error).split("\n")[0]
        raise SetupError(
            f"{where}: {query} is not RFC 9535 JSONPath ({reason}). Put a name that holds "
            "other characters than letters and digits in brackets, as in $.paths['/pets']."
        ) from None


def _at(root: Json, path: Path) -> Json:
    for step in path:
        root = root[step]
    return root


def _copied(root: JsonObject, action: JsonObject, where: str) -> Json:
    sources = _select(root, action["copy"], where)
    if len(sources) != 1:
        raise SetupError(f"{where}: `copy` matches {len(sources)} values. Make it match one.")
    return deepcopy(_at(root, sources[0]))


def _remove(root: JsonObject, paths: list[Path], where: str) -> None:
    if () in paths:
        raise SetupError(f"{where} removes the whole document. Give it a narrower target.")
    # From the end, so that no removal moves an item that is still to go.
    for path in sorted(paths, reverse=True):
        del _at(root, path[:-1])[path[-1]]


def _update(root: JsonObject, path: Path, change: Json, where: str) -> None:
    target = _at(root, path)
    if isinstance(target, list):
        target += change if isinstance(change, list) else [change]
    elif not isinstance(target, dict):
        _at(root, path[:-1])[path[-1]] = change
    elif isinstance(change, dict):
        _merge(target, change)
    else:
        raise SetupError(f"{where}: the target is an object, so `update` must be one too.")


def _merge(target: JsonObject, change: JsonObject) -> None:
    for key, value in change.items():
        present = target.get(key)
        if isinstance(present, dict) and isinstance(value, dict):
            _merge(present, value)
        elif isinstance(present, list) and isinstance(value, list):
            present += value
        else:
            target[key] = value
