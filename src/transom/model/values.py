"""JSON values, and pointers into them (RFC 6901)."""

from collections.abc import Iterable
from typing import Any, TypeAlias

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]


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
