"""A proposal: tables of `transom.toml`, and how they are written down."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from transom.model import Json
from transom.naming import toml_key, toml_value

_PLAIN = re.compile(r"[\w.:/@~+*=?&%,-]{1,300}", re.ASCII)


@dataclass(frozen=True, slots=True)
class Guess:
    """A value that the document does not settle. `advice` is written beside it."""

    value: Json
    advice: str


Table = Mapping[str, Json | Guess]


@dataclass(frozen=True, slots=True)
class Proposal:
    summary: str
    """What the settings do, as a clause that both the file and the review use."""
    tables: Mapping[str, Table]
    """The tables by name. The first is the one that the review names."""

    @property
    def guesses(self) -> list[str]:
        tables = self.tables.values()
        return [key for table in tables for key, value in table.items() if isinstance(value, Guess)]

    def lines(self) -> Iterator[str]:
        """The tables as TOML, with no empty line."""
        for name, table in self.tables.items():
            yield f"[{name}]"
            for key, value in table.items():
                if isinstance(value, Guess):
                    yield f"{key} = {inline(value.value)}  # A guess: {value.advice}."
                else:
                    yield f"{key} = {inline(value)}"


def is_plain(text: str) -> bool:
    """Whether text from a document means only itself in a setting: no brace, space or quote."""
    return _PLAIN.fullmatch(text) is not None


def inline(value: Json) -> str:
    if isinstance(value, dict):
        pairs = (f"{toml_key(key)} = {inline(each)}" for key, each in value.items())
        return f"{{ {', '.join(pairs)} }}"
    return toml_value(value)
