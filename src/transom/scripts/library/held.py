"""Gives a previewed script the answers of its held writes, and notes if it needs more of one.

A dict would answer `get` with None, and the plan would then differ from the real run. This is sent
as text after the prelude, and shares the script's globals.
"""

from typing import Any, NoReturn

_parse: Any
_transom_missing: list[tuple[int, str]] = []
_transom_marked: set[int] = set()
_transom_isinstance = isinstance


class _HeldAnswer:
    def __init__(self, change: int, known: dict[str, Any]) -> None:
        self.change = change
        self.known = known

    def __getitem__(self, name: Any) -> Any:
        value = self.known[name] if name in self.known else self.lacks(f"{name}")
        if _transom_isinstance(value, str) and " from change " in value:
            _transom_marked.add(self.change)
        return value

    def __contains__(self, name: Any) -> bool:
        return name in self.known or self.lacks(f"{name}")

    def __iter__(self) -> Any:
        return self.lacks("")

    def __repr__(self) -> str:
        return f"{self.known!r} and more (_transom_held)"

    def get(self, name: Any, default: Any = None) -> Any:
        return self[name]

    def keys(self) -> Any:
        return self.lacks("")

    def values(self) -> Any:
        return self.lacks("")

    def items(self) -> Any:
        return self.lacks("")

    def lacks(self, name: str) -> NoReturn:
        _transom_missing.append((self.change, name))
        raise KeyError(name)


def _transom_held(value: Any, kept: Any = (isinstance, list, dict)) -> Any:
    isinstance, list, dict = kept
    if isinstance(value, list):
        return [_transom_held(item) for item in value]
    if not isinstance(value, dict):
        return value
    change = value.pop("_transom_held", None)
    known = {name: _transom_held(member) for name, member in value.items()}
    return known if change is None else _HeldAnswer(change, known)


def _transom_parse(name: str, answer: tuple[bytes, bool], parse: Any = _parse) -> Any:  # noqa: F821
    value = parse(name, answer)
    return _transom_held(value) if b'"_transom_held":' in answer[0] else value


def isinstance(value: Any, kinds: Any) -> bool:
    return _transom_isinstance({} if _transom_isinstance(value, _HeldAnswer) else value, kinds)


_parse = _transom_parse
