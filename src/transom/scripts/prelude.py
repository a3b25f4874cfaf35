"""The code that runs in the sandbox before a script, and defines `call` and `items`."""

from transom.functions.inner_calls import UNREADABLE
from transom.scripts.values import MAX_VALUES

_SCALARS = {"str", "int", "float", "bool", "NoneType", "Decimal", "date", "datetime", "time"}
_EACH_IS_PLAIN = (
    "each takes a plain function, which cannot await. Let it collect the ids in a list, and make "
    "the calls after items has ended"
)

# Answers enter the sandbox as JSON text, a page at a time, which takes a fraction of the memory of
# objects. Monty hands the host a range, an iterator or a dict's view as its repr, which would be
# sent as text, so `_check` refuses them. Default arguments keep the built-ins that a script may
# rebind.
PRELUDE = f"""
from decimal import Decimal as _Decimal
from json import loads as _loads
_unawaited = []

def call(name, arguments=None, full=False):
    _unawaited.append(name)
    return _call(name, arguments, "full" if full else "data")

def items(name, arguments=None, *, partial=False, each=None):
    _unawaited.append(name)
    return _items(name, arguments, "partial" if partial else "items", each)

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

def _parse(name, answer):
    text, has_long_number = answer
    try:
        return _loads(text, parse_float=_number) if has_long_number else _loads(text)
    except (ValueError, ArithmeticError):
        raise RuntimeError("upstream_error: " + name + " {UNREADABLE}")

async def _call(name, arguments, form, keeps=True):
    _unawaited.remove(name)
    _check(arguments)
    return _parse(name, await _request(name, arguments, form, keeps))

async def _items(name, arguments, form, each, type=type, len=len):
    found, count = [], 0
    batch, replaces, is_last = await _call(name, arguments, form, each is None)
    while True:
        count += len(batch)
        if each is not None:
            for item in batch:
                given = each(item)
                if given is not None and type(given).__name__ == "coroutine":
                    raise TypeError("{_EACH_IS_PLAIN}")
        elif replaces:
            found = batch
        else:
            found.extend(batch)
        if is_last:
            return found if each is None else count
        batch, replaces, is_last = _parse(name, await _next_batch())
"""
