"""Finding a group, guide or schema by the name that an agent gave."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Generic, TypeVar

from transom.model import Caller
from transom.problems import Problem, nearest

T = TypeVar("T")

_SUGGESTIONS = 3


class Named(Generic[T]):
    """Things by name. `lister` is what to call for the whole list."""

    def __init__(
        self, noun: str, lister: str, items: Mapping[str, T], aliases: Mapping[str, T] | None = None
    ) -> None:
        self._noun = noun
        self._lister = lister
        self._items = items
        self._loosely = {_folded(name): item for name, item in {**(aliases or {}), **items}.items()}

    def find(self, name: str) -> T:
        if name in self._items:
            return self._items[name]
        if (folded := _folded(name)) in self._loosely:
            return self._loosely[folded]
        near = self._nearest(folded[:128])
        hint = f" Did you mean {' or '.join(near)}?" if near else ""
        detail = f"There is no {self._noun} {name[:128]}.{hint} {self._lister}"
        raise Problem("not_found", detail, nearest=near)

    async def complete(self, _: Caller, typed: str, __: Mapping[str, str]) -> Sequence[str]:
        """The names that start with what was typed, then those that hold it."""
        part = _folded(typed)
        holding = [name for name in self._items if part in _folded(name)]
        return sorted(holding, key=lambda name: not _folded(name).startswith(part))

    def _nearest(self, word: str) -> list[str]:
        """A name's folders are often left out or wrong, so its last parts are compared too."""
        by_part: dict[str, str] = {}
        for name in sorted(self._items, key=lambda name: (name.count("/"), len(name))):
            for part in name.split("/")[-2:]:
                by_part.setdefault(part, name)
        names = [
            *nearest(word, self._items, _SUGGESTIONS - 1),
            *(by_part[part] for part in nearest(word.rpartition("/")[2], by_part)),
            *(name for name in self._items if word and word in _folded(name)),
        ]
        return list(dict.fromkeys(names))[:_SUGGESTIONS]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().strip("/").casefold()
