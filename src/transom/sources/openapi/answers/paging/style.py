"""What is known of an operation's paging before any answer, and the request for one page."""

from collections.abc import Collection
from functools import cached_property

from msgspec import Struct

from transom.model import Call, Tool
from transom.sources.openapi.answers.paging import names
from transom.sources.openapi.answers.paging.names import Role, plain
from transom.sources.openapi.answers.paging.slots import slots_of
from transom.sources.openapi.answers.paging.tokens import Step
from transom.sources.openapi.operation import Operation
from transom.upstream import Request


class Turn(Struct, frozen=True):
    """The request for one page."""

    call: Call
    request: Request
    first_url: str
    """What the arguments alone ask for."""
    step: Step | None = None


class Style:
    def __init__(self, operation: Operation, tool: Tool, configured: Collection[str]) -> None:
        """`configured` names the query parameters that the settings add."""
        self.setting = tool.pagination
        self.slots = (
            slots_of(operation, tool.schema(), self.setting) if tool.effect == "read" else {}
        )
        self.declares_paging = any(
            slot.counts and role not in (Role.SIZE, Role.BEFORE)
            for role, slot in self.slots.items()
        )
        self.can_turn = self.declares_paging or self.setting is not None
        self.base_url = operation.base_url
        self.noun = plain(operation.path.partition("?")[0].rstrip("/").rpartition("/")[2])
        self._operation = operation
        self._configured = frozenset(configured)
        paging = {slot.name for slot in self.slots.values() if slot.counts}
        self._hidden = [p for p in operation.parameters if p.hidden and p.name not in paging]

    def kept(self, call: Call) -> frozenset[str]:
        """The parameters that the settings decide, and that no link may change."""
        return self._configured | {p.name for p in self._hidden if p.argument in call.arguments}

    @cached_property
    def promises_next(self) -> bool:
        """Whether the document says that a next page is announced, so that silence is the end."""
        cursor = self.slots.get(Role.CURSOR)
        if cursor and plain(cursor.name) == "pagetoken":  # Google's AIP-158.
            return True
        if not self._operation.answer_headers.isdisjoint(("link", *names.NEXT_HEADERS)):
            return True
        declared = self._operation.answer_schema().get("properties", ())
        return any(plain(field) in names.NEXT for field in declared)
