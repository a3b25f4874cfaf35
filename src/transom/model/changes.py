"""A write that is held and not sent, and the change that it would make."""

import re
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

from transom.config import Effect
from transom.model.secrets import HIDDEN
from transom.model.tool import Call
from transom.model.values import Json, JsonObject, encode_json

MARK = re.compile(r"<(?P<field>[\w.]{1,200}) from change (?P<change>\d{1,9}) #(?P<plan>\w{8})>")
"""The text that stands for an id in a held write's answer. `plan` tells it from a record's text."""

RecordState = Literal["found", "missing", "unreadable", "none"]
"""What the read before a write gave. `none` is for a write with no such read, as a create is."""


class Change(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one write would do, as its caller may see it: redacted, and with secrets hidden."""

    operation: str
    title: str
    """The operation's name for a person."""
    effect: Effect
    arguments: JsonObject
    workspace: str = ""
    state: RecordState = "none"
    label: dict[str, str] = {}
    """The one field by which a person knows the record, such as its `title`, if it has one."""
    fields: dict[str, tuple[Json, Json]] = {}
    """Each field that the write sets, with its value before and after."""
    absent: frozenset[str] = frozenset()
    """Those of `fields` that the record does not have, so that their value before is not known."""
    record: JsonObject | None = None
    """The record that a delete removes."""
    reaches_many: bool = False
    """True for one request that may change many records, as `DELETE /items?state=old` does."""
    reader: str = ""
    """The tool that reads the record, whose `redact` applies too."""

    @property
    def changed(self) -> dict[str, tuple[Json, Json]]:
        """The `fields` that get another value. A hidden value may be another."""
        return {
            name: (before, after)
            for name, (before, after) in self.fields.items()
            if name in self.absent or not _is_same(before, after)
        }

    @property
    def is_checked(self) -> bool:
        """Whether the change rests on a read of its record, which a later read can confirm."""
        return self.state in ("found", "missing")


class StoredValue(NamedTuple):
    """The API's answer to the read before a write, redacted and with secrets hidden."""

    state: RecordState
    answer: Json = None
    status: int = 0
    """The status of the failure, if the record is unreadable."""


class HeldWrite(Protocol):
    """A write that has passed its guards, and has not been sent."""

    call: Call
    url: str
    """Where the write would go. Empty for a tool that is no operation."""
    record_key: str
    """Equal for the writes to one record. Empty if the caller has no read of that record."""
    address: JsonObject
    """The arguments that say which record is meant, if the API has a read of it."""

    async def read(self) -> StoredValue:
        """Reads the record. Raises a temporary refusal, or the write's own `would_erase`."""

    async def change(self, stored: StoredValue) -> Change: ...


class WriteHeld(BaseException):
    """Ends an inner write of a dry run. Only the code that began the dry run catches it."""

    def __init__(self, write: HeldWrite) -> None:
        self.write = write


def has_mark(value: Json) -> bool:
    return MARK.search(encode_json(value).decode()) is not None


def _is_same(before: Json, after: Json) -> bool:
    # To Python, `True` equals 1, and 10.0 equals 10. Only the second is so for a person.
    if isinstance(before, bool) != isinstance(after, bool) or before != after:
        return False
    return HIDDEN.encode() not in encode_json(after)
