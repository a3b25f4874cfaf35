"""Attributes of built-in types. Monty can call their methods, but cannot find or pass one."""

import re
from collections import Counter
from functools import lru_cache, partial, reduce
from typing import Any

ROLES: dict[str, dict[str, str]] = {}
"""Each attribute's role, by type name and attribute: `method`, `classmethod` or `field`."""

_own_getattr, _own_hasattr = getattr, hasattr


def getattr(owner: Any, name: str, *default: Any) -> Any:
    if name == "args" and isinstance(owner, KeyError):
        _check_key(owner)
    is_class = isinstance(owner, type)
    kind = owner if is_class else type(owner)
    method = METHODS.get((kind, name))
    role = _role(kind, name)
    if method is None:
        if role is None:
            return _own_getattr(owner, name, *default)
        if role == "field" or _own_hasattr(owner, name):
            return _own_getattr(owner, name)
        method = _caller(name)
    if role == "classmethod":
        return partial(method, kind)
    return method if is_class else partial(method, owner)


def hasattr(owner: Any, name: str) -> bool:
    if isinstance(owner, type):
        return name == "__call__" or _own_hasattr(owner, name) or _role(owner, name) is not None
    return _own_hasattr(owner, name) or _role(type(owner), name) is not None


def delete(container: Any, key: Any) -> None:
    """`del container[key]`."""
    if isinstance(container, Counter):
        container.pop(key, None)
    elif isinstance(container, (dict, list)):
        container.pop(key)
    else:
        raise TypeError(f"del takes a dict or a list, not a '{type(container).__name__}' object")


def _check_key(error: KeyError) -> None:
    """Raises if the missing key may not be a string. Monty keeps only its text, so 1 is "1"."""
    if error.args and re.fullmatch(r"-?[0-9][-0-9.:e+ ]*|None|True|False|\(.*\)", error.args[0]):
        raise NotImplementedError("A KeyError keeps only its key's text. Test with `key in d`")


def _role(kind: type, name: str) -> str | None:
    return ROLES.get(kind.__name__, {}).get(name)


@lru_cache
def _caller(name: str) -> Any:
    return eval(f"lambda owner, *values, **named: owner.{name}(*values, **named)")


def _maketrans(_: type, old: Any, new: str | None = None, deleted: str = "") -> dict[int, Any]:
    if new is None:
        return {ord(key) if isinstance(key, str) else key: value for key, value in old.items()}
    table = {ord(key): ord(value) for key, value in zip(old, new, strict=True)}
    return table | {ord(key): None for key in deleted}


def _translate(text: str, table: Any) -> str:
    parts = []
    for character in text:
        try:
            part = table[ord(character)]
        except LookupError:
            part = character
        parts.append(chr(part) if isinstance(part, int) else part or "")
    return "".join(parts)


def _of_many(name: str) -> Any:
    """Returns the set method `name` for any number of other sets. Monty's own takes one."""
    return lambda members, *others: reduce(_caller(name), others, members.copy())


def _in_place(name: str) -> Any:
    def update(members: set[Any], *others: Any) -> None:
        left = _of_many(name)(members, *others)
        members.clear()
        members.update(left)

    return update


METHODS: dict[tuple[type, str], Any] = {
    (str, "maketrans"): _maketrans,
    (str, "translate"): _translate,
    **{
        (kind, name): _of_many(name)
        for kind in (set, frozenset)
        for name in ("union", "difference", "intersection")
    },
    (set, "difference_update"): _in_place("difference"),
    (set, "intersection_update"): _in_place("intersection"),
    (set, "symmetric_difference_update"): _in_place("symmetric_difference"),
}
"""Methods that replace Monty's or add to them. `rewriting.py` lists their names."""
