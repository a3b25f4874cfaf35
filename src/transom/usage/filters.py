"""What a filter of a report matches.

It matches any part of a value, in any case, and an empty one matches everything. In double quotes
it matches only that very value, so that `"42"` leaves out the account 142.
"""

import re
from typing import NamedTuple

from transom.naming import printable
from transom.store import Store

LONGEST_FILTER = 512
_START_OF_AN_ID = re.compile(r"[0-9a-f]{6,}")


class Filter(NamedTuple):
    text: str
    """Escaped, as stored values are."""
    is_exact: bool

    @classmethod
    def parse(cls, typed: str) -> "Filter":
        typed = typed.strip()[:LONGEST_FILTER]
        is_exact = len(typed) > 2 and typed[0] == typed[-1] == '"'
        return cls(printable(typed[1:-1] if is_exact else typed), is_exact)

    @property
    def start_of_id(self) -> str:
        """The text, if it may be how the id of a key or a grant begins."""
        return start if _START_OF_AN_ID.fullmatch(start := self.text.lower()) else ""

    def matches(self, value: str) -> bool:
        value = printable(value)
        return value == self.text if self.is_exact else self.text.casefold() in value.casefold()

    def sql(self, store: Store, column: str, parameter: str) -> tuple[str, str]:
        """Returns `matches` as a condition on `column`, and the value of its `parameter`."""
        if self.is_exact:
            return f"{column} = {parameter}", self.text
        return store.contains(column, parameter, self.text)


def exactly(value: str) -> str:
    """The filter that matches `value` alone. No value gives no filter."""
    return value and f'"{value}"'
