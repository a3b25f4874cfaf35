"""JSON values, decoded with no loss of digits, and pointers into them (RFC 6901)."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from math import isinf
from typing import Any, TypeAlias

import msgspec

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

MAX_DEPTH = 128

_MAX_STRINGIFIED = 200_000
_MAX_DIGITS = 1000
_AS_ZEROS = bytes.maketrans(b"123456789.E+", b"0000000000e-")

Path = tuple[str | int, ...]
"""The keys and indexes that lead to a part of a value."""


def exact_number(text: str) -> float | Decimal:
    """Parses a JSON number as a float, or as a `Decimal` if a float would change its value."""
    number = float(text)
    if text == (shortest := repr(number)):
        return number
    is_zero = not text.lower().partition("e")[0].strip("-0.")
    with suppress(InvalidOperation):  # An exponent of 19 digits or more.
        return number if is_zero or Decimal(text) == Decimal(shortest) else Decimal(text)
    raise ValueError("a number is out of range")


def _number_in_range(text: str) -> float | Decimal:
    number = exact_number(text)
    if len(text) > _MAX_DIGITS or isinf(number) or (number and not float(number)):
        raise ValueError("a number is out of range")
    return number


_decode = msgspec.json.Decoder().decode
_decode_exactly = msgspec.json.Decoder(float_hook=_number_in_range).decode
encode_json = msgspec.json.Encoder(decimal_format="number").encode
"""Encodes JSON, with each `Decimal` from `decode_json` as a number."""


def decode_json(data: bytes) -> Json:
    """Decodes JSON, with a `Decimal` wherever a float would lose digits. Raises `ValueError`."""
    return (_decode_exactly if has_long_number(data) else _decode)(data)


def json_size(value: object) -> int:
    """Returns the size of `value` in bytes, as compact JSON."""
    return len(encode_json(value))


def map_strings(value: Json, change: Callable[[str], str]) -> Json:
    """Returns a copy of `value` with `change` applied to each string. Keys stay as they are."""
    if isinstance(value, dict):
        return {name: map_strings(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def has_long_number(data: bytes) -> bool:
    """Returns True if `data` may have a number too long for a float: over 15 digits, or `1e400`."""
    zeros = data.translate(_AS_ZEROS)
    # Not `in`, which first tries its operand as an integer, at the cost of an exception.
    return zeros.find(b"0" * 16) >= 0 or zeros.find(b"0e-000") >= 0 or zeros.find(b"0e000") >= 0


def is_too_deep(value: Json) -> bool:
    level = [value] if type(value) in (list, dict) else []
    for _ in range(MAX_DEPTH):
        if not level:
            return False
        level = [
            inner
            for outer in level
            for inner in (outer.values() if type(outer) is dict else outer)
            if type(inner) in (list, dict)
        ]
    return bool(level)


def is_too_large_to_parse(text: str) -> bool:
    """Returns True if `text` may hold too many JSON values to parse.

    Values inside a string escape the limit on how many a request may hold.
    """
    return len(text) > _MAX_STRINGIFIED and sum(map(text.count, "[{,")) > _MAX_STRINGIFIED


def parse_stringified(text: str) -> Json:
    """Decodes a value that a client sent as JSON inside a string, or returns `text` itself."""
    if is_too_large_to_parse(text):
        return text
    try:
        value = decode_json(text.encode())
    except (ValueError, RecursionError):
        return text
    # Nesting inside a string escapes the request's depth limit, so it is checked here.
    return text if isinstance(value, str) or is_too_deep(value) else value


def object_if_empty(value: Json) -> Json:
    """Returns `value`, or `{}` for `[]`, which is how PHP and Lua write an empty object."""
    return {} if value == [] else value


def is_json_patch(value: Json) -> bool:
    return isinstance(value, list) and all(
        isinstance(item, dict) and "op" in item for item in value
    )


def split_pointer(pointer: str) -> tuple[str, ...]:
    return tuple(part.replace("~1", "/").replace("~0", "~") for part in pointer.split("/")[1:])


def join_pointer(path: Iterable[str | int]) -> str:
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)


def at_pointer(value: Json, pointer: str) -> Json:
    """The part of `value` that `pointer` names. Raises `LookupError` if there is none."""
    for part in split_pointer(pointer):
        if isinstance(value, dict):
            value = value[part]
        elif isinstance(value, list) and part.isdecimal() and len(part) < 20:
            value = value[int(part)]
        else:
            raise LookupError(pointer)
    return value
