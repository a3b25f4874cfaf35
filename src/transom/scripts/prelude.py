"""The code that runs in the sandbox before a script, and defines `call` and `items`."""

from transom.scripts.values import MAX_VALUES

_SCALARS = {"str", "int", "float", "bool", "NoneType", "Decimal", "date", "datetime", "time"}

# Answers go in as JSON text, a page at a time, which takes a fraction of the memory of objects.
# Monty hands the host a range, an iterator or a dict's view as its repr, which would be sent as
# text. So `_check` finds those here. Its defaults keep the built-ins that a script may rebind.
PRELUDE = f"""
from decimal import Decimal as _Decimal
from json import loads as _loads
_unawaited = []

def call(name, arguments=None, full=False):
    _unawaited.append(name)
    return _call(name, arguments, "full" if full else "data")

def items(name, arguments=None, partial=False):
    _unawaited.append(name)
    return _items(name, arguments, "partial" if partial else "items")

def _check(arguments, type=type, isinstance=isinstance, dict=dict, lists=(list, tuple, set)):
    waiting, left = [arguments], {MAX_VALUES}
    while waiting and left:
        value, left = waiting.pop(), left - 1
        kind = type(value).__name__.rpartition(".")[2]
        if kind in {_SCALARS}:
            continue
        if isinstance(value, dict):
            waiting.extend(value.values())
        elif isinstance(value, lists) or kind in ("frozenset", "deque"):
            waiting.extend(value)
        else:
            raise TypeError("JSON arguments cannot hold a '" + kind + "' object")

def _number(text, float=float, repr=repr):
    number = float(text)
    return number if _Decimal(repr(number)) == _Decimal(text) else _Decimal(text)

def _parse(answer):
    text, has_long_number = answer
    return _loads(text, parse_float=_number) if has_long_number else _loads(text)

async def _call(name, arguments, form):
    _unawaited.remove(name)
    _check(arguments)
    return _parse(await _request(name, arguments, form, None))

async def _items(name, arguments, form):
    found, _, reader = await _call(name, arguments, form)
    while reader:
        page, replaces, reader = _parse(await _request(name, None, form, reader))
        if replaces:
            found.clear()
        found.extend(page)
    return found
"""
