"""Spells a JSON value for a person, so that a record's text cannot pass for the page's words."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from transom.model import Json
from transom.model.secrets import HIDDEN
from transom.model.values import encode_json
from transom.naming import as_title, printable

_FOLDED_LENGTH = 160
_FOLDED_LINES = 4
_DEEPEST = 8
_INDENT = "   "
_ACRONYM = re.compile(r"\b(id|url|api)(?=s?\b)", re.IGNORECASE)
_SEPARATORS = re.compile(r"(\r?\n|\t)")


class Part(NamedTuple):
    text: str
    is_ours: bool = False
    """True for the page's own words, such as "hidden", which it sets apart."""


@dataclass(frozen=True, slots=True)
class ShownValue:
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts)

    @property
    def opening(self) -> str:
        """The start of a value that is long enough to be folded. Empty for any other."""
        text = self.text
        start = "\n".join(text[:_FOLDED_LENGTH].split("\n")[:_FOLDED_LINES])
        return "" if start == text else f"{start}…"


def field_name(name: str) -> str:
    """`parent_id` as "Parent ID"."""
    return _ACRONYM.sub(lambda word: word[0].upper(), as_title(printable(name)))


class Speller:
    """Spells values. `phrases` has the page's words for each text that stands for something."""

    def __init__(self, phrases: Mapping[str, str]) -> None:
        self._phrases = {HIDDEN: "hidden", **phrases}
        self._phrase = re.compile(f"({'|'.join(map(re.escape, self._phrases))})")

    def __call__(self, value: Json) -> ShownValue:
        return ShownValue(tuple(self._parts(value, 0)))

    def _parts(self, value: Json, depth: int) -> Iterator[Part]:
        if value is None or isinstance(value, bool):
            yield Part({None: "not set", True: "yes", False: "no"}[value], True)
        elif value in ("", [], {}):
            yield Part("empty", True)
        elif isinstance(value, str):
            yield from self._text(value if value.strip() else encode_json(value).decode())
        elif isinstance(value, dict | list) and depth < _DEEPEST:
            yield from self._members(value, depth)
        else:
            yield from self._text(encode_json(value).decode())

    def _members(self, value: dict[str, Json] | list[Json], depth: int) -> Iterator[Part]:
        """One line for each member, indented by its depth."""
        if isinstance(value, dict):
            members = [(f"{field_name(name)}: ", member) for name, member in value.items()]
        else:
            members = [("• ", item) for item in value]
        for index, (lead, member) in enumerate(members):
            yield Part(f"\n{_INDENT * depth}{lead}" if index or depth else lead, True)
            yield from self._parts(member, depth + 1)

    def _text(self, text: str) -> Iterator[Part]:
        for index, piece in enumerate(self._phrase.split(text)):
            if index % 2:
                yield Part(self._phrases[piece], True)
            elif piece:
                runs = enumerate(_SEPARATORS.split(piece))
                yield Part("".join(run if n % 2 else printable(run) for n, run in runs))
