"""Page tokens: what to send for the next page, and what came before it.

A client gets a token inside a signed cursor, and `items` gets it bare.
"""

import re
from collections.abc import Collection
from enum import StrEnum
from itertools import compress
from string import punctuation
from typing import NamedTuple
from urllib.parse import quote, unquote

import msgspec

from transom.answers.cursors import paging_changed
from transom.model import Json
from transom.paging import links
from transom.paging.fields import PageFields
from transom.paging.names import Role

_EASY_TO_COPY = punctuation.translate(str.maketrans("", "", '%"\\'))
_FLAGS = "DFG"
"""A letter for each flag of `Progress`."""
_PARTS = re.compile(
    r"(\d+)([DFG]*),([\w-]*),(\d+)(\+?)([amn])(\d+)(~*)(\w*)\.(\d*)\.([\w-]*)\.(.+)", re.DOTALL
)

MOST_EMPTY_PAGES = 10


class NextPageEvidence(StrEnum):
    """Why a page is asked for, which decides what silence or an error there means."""

    ANNOUNCED = "a"
    """The API named the page."""
    COUNTED = "m"
    """The API showed that there is more, and transom worked out where."""
    GUESSED = "n"
    """Nothing showed whether the page exists."""


class Start(NamedTuple):
    """The first page of a walk."""

    size: int = 0
    checksum: str = ""

    def matches(self, page: PageFields) -> bool:
        """Whether `page` begins with the same items."""
        return self.size > 0 and page.start_checksum(self.size) == self.checksum


class Progress(NamedTuple):
    """How much of a list comes before a page."""

    items: int = 0
    pages: int = 0
    is_exact: bool = False
    """Whether the counts are exact. They are lower bounds if the agent chose where to start."""
    total: int | None = None
    """The list's total, as the API first stated it."""
    checksum: str = ""
    """A checksum of the page before, to notice an API that gives it again."""
    empty_pages: int = 0
    """How many empty pages came in a row just before this one."""
    list_name: str = ""
    """Where an answer has several lists, the one that is paged."""
    start: Start = Start()
    is_doubted: bool = False
    """An earlier page has left a doubt."""
    is_filtered: bool = False
    """The API was seen to filter each page after slicing it from the list, as by permission.

    So a short or empty page is no end, and the total may count items that never come.
    """
    follows_as_given: bool = False
    """The API refused a link with the caller's filters put back, so later links go unchanged."""


class PageToken(NamedTuple):
    """The parameter and value that ask for a page, why it is asked for, and what precedes it."""

    role: Role
    value: Json
    basis: NextPageEvidence = NextPageEvidence.ANNOUNCED
    progress: Progress = Progress()

    def is_counted_by(self, roles: Collection[Role]) -> bool:
        """Whether the value is a number that transom may count on from."""
        return (
            self.basis is not NextPageEvidence.ANNOUNCED
            and self.role in roles
            and type(self.value) is int
        )

    def encode(self) -> str:
        """The token as text: progress, basis, role (a capital letter before JSON) and value."""
        if self.role is Role.LINK:
            target: str = self.value
        elif isinstance(self.value, str):
            target = self.role + quote(self.value, _EASY_TO_COPY)
        else:
            target = self.role.upper() + quote(msgspec.json.encode(self.value), _EASY_TO_COPY)
        items, pages, is_exact, total, checksum, empty, name, start, *flags = self.progress
        first = f"{start.size}{''.join(compress(_FLAGS, flags))},{start.checksum},"
        counts = f"{items}{'' if is_exact else '+'}{self.basis}{pages}{'~' * empty}{name}"
        return f"{first}{counts}.{'' if total is None else total}.{checksum}.{target}"

    @classmethod
    def decode(cls, text: str) -> "PageToken":
        """The token that `encode` wrote. Raises `cursor_stale` for text of any other form."""
        if not (parts := _PARTS.fullmatch(text)):
            raise paging_changed()
        size, flags, first, items, plus, letter, pages, empty, name, total, checksum, target = (
            parts.groups()
        )
        basis, stated = NextPageEvidence(letter), int(total) if total else None
        counts = int(items), int(pages), not plus, stated, checksum, len(empty), name
        progress = Progress(*counts, Start(int(size), first), *(flag in flags for flag in _FLAGS))
        if target[0] in (links.CHANGES, links.WHOLE, links.ELSEWHERE):
            return cls(Role.LINK, target, basis, progress)
        role, value = target[0], unquote(target[1:])
        decoded = msgspec.json.decode(value) if role.isupper() else value
        return cls(Role(role.lower()), decoded, basis, progress)
