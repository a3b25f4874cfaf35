"""The part of `operator` that is used to sort, group and reduce."""

from functools import reduce
from typing import Any


def add(a: Any, b: Any) -> Any:
    return a + b


def mul(a: Any, b: Any) -> Any:
    return a * b


def or_(a: Any, b: Any) -> Any:
    return a | b


def itemgetter(*keys: Any) -> Any:
    return _getter(lambda row, key: row[key], keys)


def attrgetter(*names: str) -> Any:
    return _getter(lambda row, name: reduce(getattr, name.split("."), row), names)


def _getter(get: Any, keys: tuple[Any, ...]) -> Any:
    if len(keys) == 1:
        return lambda row: get(row, keys[0])
    return lambda row: tuple(get(row, key) for key in keys)
