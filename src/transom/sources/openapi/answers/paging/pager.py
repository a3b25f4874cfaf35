"""Asks for the page that a token names, and reads from an answer where it stands."""

from collections.abc import Collection

from msgspec import Raw
from msgspec.structs import replace

from transom.model import Call, Page, Tool
from transom.problems import Problem
from transom.sources.openapi.answers.paging import links
from transom.sources.openapi.answers.paging.clues import Clues, find_clues, set_clues
from transom.sources.openapi.answers.paging.evidence import Evidence, Style, Turn
from transom.sources.openapi.answers.paging.names import NEXT_HEADERS, Role, plain
from transom.sources.openapi.answers.paging.slots import slots_of
from transom.sources.openapi.answers.paging.tokens import step_of
from transom.sources.openapi.operation import Operation
from transom.sources.openapi.requests import RequestPlan
from transom.sources.openapi.requests.styles import each, percent, text_of
from transom.upstream import Answer

_LINK_HEADERS = frozenset({"link", *NEXT_HEADERS})


class Pager:
    def __init__(self, operation: Operation, tool: Tool, configured: Collection[str]) -> None:
        """`configured` names the query parameters that the settings add."""
        self._plan = RequestPlan(operation, configured)
        self._setting = tool.pagination
        reads = tool.effect == "read"
        schema = tool.schema() if operation.body and reads else {}
        slots = slots_of(operation, schema, tool.pagination) if reads else {}
        self._expected = bool(slots.keys() - {Role.SIZE, Role.BEFORE})
        self._noun = plain(operation.path.partition("?")[0].rstrip("/").rpartition("/")[2])
        paging = {slot.name for slot in slots.values()}
        hidden = {p.name: p.argument for p in operation.parameters if p.hidden}
        fixed = {name: argument for name, argument in hidden.items() if name not in paging}
        self._style = Style(operation, tool, slots, frozenset(configured), fixed)

    def turn(self, call: Call) -> Turn:
        first = self._plan.request(call, call.arguments)
        if not (token := call.page_token):
            return Turn(call, first, first.url)
        if token[0] in (links.CHANGES, links.WHOLE):
            url = links.follow(token, first.url, self._style.kept(call))
            return Turn(call, replace(first, url=url), first.url)
        step = step_of(token)
        if (slot := self._style.slots.get(step.role)) is None:
            raise Problem("cursor_stale", "Paging has changed. Start again with no pageCursor.")
        if slot.place == "query":
            entries = (f"{percent(slot.name)}={percent(text_of(v))}" for v in each(step.value))
            request = replace(first, url=links.changed(first.url, "&".join(entries)))
        else:
            value = step.value
            if slot.place == "body":
                value = (call.arguments.get("body") or {}) | {slot.name: value}
            request = self._plan.request(call, call.arguments | {slot.argument: value})
        return Turn(call, request, first.url, step)

    def read(self, turn: Turn, answer: Answer, data: object) -> tuple[object, Page | None]:
        """`data`, and its place in a list if it has one."""
        linked = not _LINK_HEADERS.isdisjoint(answer.headers)
        if not isinstance(data, Raw):
            # A page of CSV may link to the next, and an empty body may end a list.
            paged = linked or turn.call.page_token or (data is None and self._expected)
            page = (
                Evidence(self._style, turn, answer, Clues(None, None, {})).page() if paged else None
            )
            return data, page if page and page.has_more is not None else None
        if self._setting:
            clues: Clues | None = set_clues(data, self._noun, self._setting)
        else:
            expected = self._expected or linked or bool(turn.call.page_token)
            clues = find_clues(data, self._noun, expected=expected)
        if clues is None and not linked:
            return data, None
        evidence = Evidence(self._style, turn, answer, clues or Clues(None, None, {}), data)
        page = evidence.page()
        if clues and clues.list and evidence.is_repeat():
            data = Raw(bytes(data).replace(clues.list, b"[]", 1))
        return data, None if page.items is None and page.has_more is None else page
