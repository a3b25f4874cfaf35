"""From a script's values to JSON, within a bound.

A value can be small in the sandbox and huge as JSON: `x = [x, x]` forty times is forty lists. So
each part is counted as it is converted, and conversion stops at the limit.
"""

import datetime
import math
import re
from decimal import Decimal

from pydantic_monty import MontyClassProxy

from transom.model import Json, json_size
from transom.model.values import encode_json

MAX_VALUES = 200_000
MAX_DEPTH = 100
# Python refuses to print a longer integer.
_MAX_INTEGER_BITS = 14_000
_MAX_EXPONENT = 307
_REPR = re.compile(rb'"(?:(dict_[a-z]+)\(\[|(range)\(-?\d+, |<([\w.]+) (?:object|\S+ at 0x))')


class ValueTooLarge(Exception):
    """A value is over a limit. The message is a phrase such as "more than 100 levels"."""


def to_json(value: object, max_bytes: int, *, keeps_decimals: bool) -> Json:
    """Converts a script's value to JSON.

    Raises `ValueTooLarge`, or `TypeError` if JSON cannot hold it. Without `keeps_decimals`, a
    `Decimal` becomes text, which no client rounds.
    """
    converted = _BoundedJsonConverter(max_bytes, keeps_decimals).convert(value, 0)
    if json_size(converted) > max_bytes:  # Escapes make text longer.
        raise ValueTooLarge(f"more than {max_bytes:,} bytes as JSON")
    return converted


class _BoundedJsonConverter:
    def __init__(self, max_bytes: int, keeps_decimals: bool) -> None:
        self._keeps_decimals = keeps_decimals
        self._max_bytes = max_bytes
        self._bytes = self._values = 0

    def convert(self, value: object, depth: int) -> Json:
        self._count(value, depth)
        match value:
            case float() if not math.isfinite(value):
                raise TypeError(f"{value} is not a JSON number")
            case None | str() | int() | float():
                return value
            case list() | tuple():
                return [self.convert(item, depth + 1) for item in value]
            case dict():
                return self._object(value, depth + 1)
            case set() | frozenset():
                # Each process orders a set in its own way, and a resumed job must send the same.
                items = [self.convert(item, depth + 1) for item in value]
                return sorted(items, key=lambda item: (type(item).__name__, _sort_key(item)))
            case datetime.date() | datetime.time():
                return self.convert(value.isoformat(), depth)
            case Decimal() if self._keeps_decimals:
                # In a query, `1e999999` would be written out in digits.
                if not value.is_finite() or abs(value.adjusted()) > _MAX_EXPONENT:
                    raise TypeError(f"{str(value)[:40]} is not a JSON number")
                return value
            case Decimal() | datetime.timedelta() | Exception():
                return self.convert(str(value), depth)
            case MontyClassProxy():
                return self._instance(value, depth + 1)
        kind = "bytes" if isinstance(value, bytes) else "a function or a type"
        raise TypeError(f"JSON cannot hold {kind}")

    def _instance(self, instance: MontyClassProxy, depth: int) -> Json:
        """Converts an instance of a script's class to an object of its attributes."""
        fields = self._object(instance.attributes, depth)
        # The sandbox cannot list an instance's attributes, so it has not converted them. A view, a
        # range or an iterator among them arrives as its repr.
        if found := _REPR.search(encode_json(fields)):
            kind = found[found.lastindex or 0].decode()
            raise TypeError(f"a field of {instance.name} holds a {kind}. Convert it with list(…)")
        return fields

    def _object(self, fields: dict[object, object] | dict[str, Json], depth: int) -> Json:
        converted = {}
        for key, item in fields.items():
            name = self.convert(key, depth)
            name = name if isinstance(name, str) else encode_json(name).decode()
            if name in converted:
                raise TypeError(f"two keys of one dict are both {name[:80]} in JSON")
            converted[name] = self.convert(item, depth)
        return converted

    def _count(self, value: object, depth: int) -> None:
        self._values += 1
        if isinstance(value, str):
            self._bytes += len(value)
        elif isinstance(value, Decimal):
            self._bytes += len(str(value))
        elif isinstance(value, int):
            if value.bit_length() > _MAX_INTEGER_BITS:
                raise ValueTooLarge("an integer of more than 4,000 digits")
            self._bytes += value.bit_length() // 4
        if self._values > MAX_VALUES:
            raise ValueTooLarge(f"more than {MAX_VALUES:,} values")
        if self._bytes > self._max_bytes:
            raise ValueTooLarge(f"more than {self._max_bytes:,} bytes as JSON")
        if depth > MAX_DEPTH:
            raise ValueTooLarge(f"more than {MAX_DEPTH} levels")


def _sort_key(item: Json) -> Json:
    return item if isinstance(item, str | int | float | Decimal) else encode_json(item)
