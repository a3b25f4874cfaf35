"""Lazy, single-use iterators, as in Python. Monty's own versions build a list."""

from itertools import chain, count, takewhile, zip_longest
from typing import Any, Callable, Iterable, Iterator

_reversed_list = reversed
_MISSING: list[None] = []


def generate(step: Callable[[Any], Any], items: Iterable[Any], is_nested: bool) -> Iterator[Any]:
    """Runs one `for` of a generator expression.

    `step` returns `[value]`, or `[]` to skip. With `is_nested`, that value is the generator of the
    next `for`.
    """
    values = chain.from_iterable(map(step, items))
    return chain.from_iterable(values) if is_nested else values


def first(step: Callable[[Any], Any], items: Iterable[Any], is_nested: bool) -> Iterator[Any]:
    """As `generate`, but stops at the first value. It avoids `map`, which nests only 12 deep."""
    for item in items:
        for value in step(item):
            if found := list(value) if is_nested else [value]:
                return iter(found)
    return iter(())


def enumerate(iterable: Iterable[Any], start: int = 0) -> Iterator[Any]:
    return map(_as_tuple, count(start), iterable)


def zip(*iterables: Iterable[Any], strict: bool = False) -> Iterator[Any]:
    if strict:
        return map(_whole_row, zip_longest(*iterables, fillvalue=_MISSING))
    return map(_as_tuple, *iterables) if iterables else iter(())


def reversed(sequence: Any) -> Any:
    if not isinstance(sequence, list):
        return iter(_reversed_list(sequence))
    indices = takewhile(lambda index: index < len(sequence), range(len(sequence) - 1, -1, -1))
    return map(lambda index: sequence[index], indices)  # noqa: C417 (a generator is a list here)


def _as_tuple(*items: Any) -> tuple[Any, ...]:
    return items


def _whole_row(row: tuple[Any, ...]) -> tuple[Any, ...]:
    for item in row:
        if item is _MISSING:
            raise ValueError("zip() arguments differ in length")
    return row
