"""Converts a script's result.

Monty would hand the host a view, range or iterator as its repr. Every script needs this, so it is
sent as text, and shares the script's globals. Default arguments keep the built-ins that a script
may rebind.
"""

from itertools import islice as _transom_islice
from typing import Any


def _transom_result(
    result: Any,
    classes: tuple[str, ...],
    left: int,
    levels: int,
    kept: Any = (type, isinstance, iter, list, dict, set, frozenset, Exception, TypeError),
) -> Any:
    """Returns `result` with its iterables as lists. `kept` has built-ins that scripts may rebind.

    The host converts instances of `classes`. Conversion stops after `left` values or `levels`
    levels, and the host then refuses the result.
    """
    type, isinstance, iter, list, dict, set, frozenset, Exception, TypeError = kept
    plain = {"str", "int", "float", "bool", "NoneType", "Decimal", *classes}
    plain |= {"date", "datetime", "time", "timedelta"}

    def convert(value: Any, level: int) -> Any:
        nonlocal left
        left -= 1
        value = value.known if type(value).__name__ == "_HeldAnswer" else value
        kind = type(value).__name__
        if kind in plain or left < 0 or level > levels or isinstance(value, Exception):
            return value
        if isinstance(value, dict):
            for key in value:
                convert(key, level + 1)
            return {key: convert(item, level + 1) for key, item in value.items()}
        try:
            items = iter(None if kind == "bytes" else value)
        except TypeError:
            raise TypeError(f"A result cannot hold a '{kind}' object") from None
        converted = [convert(item, level + 1) for item in list(_transom_islice(items, left + 1))]
        return value if isinstance(value, (set, frozenset)) else converted

    return convert(result, 0)
