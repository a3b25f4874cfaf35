"""Tokens that say what to put in a paging parameter. They travel inside signed cursors."""

from string import punctuation
from typing import NamedTuple
from urllib.parse import quote, unquote

import msgspec

from transom.model import Json
from transom.sources.openapi.answers.paging.names import Role

_COUNTED = "n"
_EASY_TO_COPY = punctuation.translate(str.maketrans("", "", '%"\\'))


class Tally(NamedTuple):
    """What lies before a numbered page. The counts are lower bounds."""

    items: int
    pages: int
    mark: str = ""
    """Of the page just before, to notice an API that gives the same one again."""


class Step(NamedTuple):
    role: Role
    value: Json
    tally: Tally | None = None

    def token(self) -> str:
        """The role's letter, in capitals if the value is JSON, then the value."""
        if self.tally is not None:
            return f"{_COUNTED}{self.role}" + ".".join(map(str, (self.value, *self.tally)))
        if isinstance(self.value, str):
            return self.role + quote(self.value, _EASY_TO_COPY)
        return self.role.upper() + quote(msgspec.json.encode(self.value), _EASY_TO_COPY)


def step_of(token: str) -> Step:
    letter, rest = token[0], token[1:]
    if letter == _COUNTED:
        value, items, pages, mark = rest[1:].split(".")
        return Step(Role(rest[0]), int(value), Tally(int(items), int(pages), mark))
    text = unquote(rest)
    return Step(Role(letter.lower()), msgspec.json.decode(text) if letter.isupper() else text)
