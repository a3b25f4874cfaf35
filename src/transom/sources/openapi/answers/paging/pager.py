"""Asks for the page that a token names, and reads from an answer where it stands."""

from collections.abc import Collection, Mapping

from msgspec import Raw
from msgspec.structs import replace

from transom.model import Call, Page, Tool
from transom.problems import Problem
from transom.sources.openapi.answers.paging import links
from transom.sources.openapi.answers.paging.clues import EMPTY_LIST, Clues, find_clues, set_clues
from transom.sources.openapi.answers.paging.evidence import Evidence, by_silence
from transom.sources.openapi.answers.paging.names import HEADERS, NEXT_HEADERS
from transom.sources.openapi.answers.paging.style import Style, Turn
from transom.sources.openapi.answers.paging.tokens import step_of
from transom.sources.openapi.operation import Operation
from transom.sources.openapi.requests import RequestPlan
from transom.sources.openapi.requests.styles import each, percent, text_of
from transom.upstream import Answer


class Pager:
    def __init__(self, operation: Operation, tool: Tool, configured: Collection[str]) -> None:
        self._plan = RequestPlan(operation, configured)
        self._style = Style(operation, tool, configured)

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
            if slot.place == "field":
                value = (call.arguments.get(slot.argument) or {}) | {slot.name: value}
            request = self._plan.request(call, call.arguments | {slot.argument: value})
        return Turn(call, request, first.url, step)

    def read(self, turn: Turn, answer: Answer, data: object) -> tuple[object, Page | None]:
        """`data`, and its place in a list if it has one."""
        style, json = self._style, data if isinstance(data, Raw) else None
        # A page of CSV may link to the next, and an empty body may end a list.
        has_headers = not HEADERS.isdisjoint(answer.headers)
        is_paged = bool(turn.call.page_token) or (has_headers and _links_pages(answer.headers))
        if json is None:
            clues = None
        elif style.setting:
            clues = set_clues(json, style.noun, style.setting)
        else:
            clues = find_clues(json, style.noun, expected=is_paged or style.declares_paging)
        if clues is None and not is_paged:
            return data, None
        if clues and not (is_paged or has_headers or clues.fields or style.can_turn):
            return data, Page(clues.path, None, by_silence(style, clues).has_more)
        clues = clues or Clues(None, None, {})
        evidence = Evidence(style, turn, answer, clues, json)
        page = evidence.page()
        if json and clues.list and evidence.is_repeat():
            data = Raw(bytes(json).replace(clues.list, EMPTY_LIST, 1))
        return data, page if is_paged or clues.list or page.has_more is not None else None


def _links_pages(headers: Mapping[str, str]) -> bool:
    if "link" in headers and not links.PAGE_RELATIONS.isdisjoint(links.relations(headers["link"])):
        return True
    return not headers.keys().isdisjoint(NEXT_HEADERS)
