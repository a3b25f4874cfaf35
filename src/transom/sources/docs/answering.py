"""What the documentation tools share: how one is made, and how a long text comes in pages."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from zlib import crc32

import msgspec

from transom.model import Call, JsonObject, Page, Result, Tool
from transom.problems import Problem

T = TypeVar("T")

# The envelope around `data` at its largest: a cursor, and the rate limit.
_ENVELOPE_BYTES = 260


def documentation_tool(
    name: str,
    description: str,
    run: Callable[[Call], Awaitable[Result]],
    arguments: JsonObject | None = None,
    fields: Sequence[str] = (),
) -> Tool:
    """The first of `arguments` is required. `fields` are those of an answer that is an object."""
    schema: JsonObject = {"type": "object", "properties": arguments or {}}
    if arguments:
        schema["required"] = list(arguments)[:1]
    return Tool(
        name=name,
        description=description,
        effect="read",
        kind="builtin",
        scope="read",
        open_world=False,
        schema=lambda: schema,
        answer_fields=lambda: fields,
        run=run,
    )


def whole_list(items: Sequence[JsonObject]) -> Result:
    return Result(items, page=Page(has_more=False, total=len(items)))


def json_bytes(value: object) -> int:
    return len(msgspec.json.encode(value))


def room_beside(fields: JsonObject, budget: int) -> int:
    """The bytes left for a text, as a JSON string, in an answer that also has `fields`."""
    return max(budget - _ENVELOPE_BYTES - json_bytes(fields), budget // 4)


class Desk:
    """Does slow work off the event loop, one job at a time, so that what it keeps needs no lock."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "transom-docs")

    async def do(self, job: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(job))


class Bookmark:
    """A place in something that a reload may change. `edition` changes whenever places move."""

    def __init__(self, call: Call, edition: str) -> None:
        self._mark = f"{crc32(edition.encode()):x}"
        place, _, mark = (call.page_token or f"0-{self._mark}").partition("-")
        if mark != self._mark:
            detail = (
                "The documentation has changed since that page. Start again with no pageCursor."
            )
            raise Problem("cursor_stale", detail)
        self.start = int(place)

    def page(self, end: int, length: int) -> Page | None:
        if end < length:
            return Page(items=None, next=f"{end}-{self._mark}", has_more=True)
        return Page(items=None, has_more=False) if self.start else None
