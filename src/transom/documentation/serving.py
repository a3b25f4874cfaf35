"""Helpers shared by the tools and resources of the guides and of the API reference."""

import asyncio
import unicodedata
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import quote
from zlib import crc32

from transom.model import (
    Call,
    Caller,
    Contents,
    Guards,
    JsonObject,
    Listing,
    Output,
    PageInfo,
    RequestContext,
    Resource,
    Result,
    Tool,
    json_size,
)
from transom.problems import Problem, nearest

T = TypeVar("T")

# The most bytes that the envelope adds around `data`, with a cursor and the rate limit.
_ENVELOPE_BYTES = 260

_SUGGESTIONS = 3


def documentation_tool(
    name: str,
    title: str,
    description: str,
    run: Callable[[Call], Awaitable[Result]],
    arguments: JsonObject | None = None,
    fields: Sequence[str] = (),
) -> Tool:
    """Makes a built-in, read-only tool. Only the first of `arguments` is required.

    `fields` names the members of its answer, if that is an object.
    """
    schema: JsonObject = {"type": "object", "properties": arguments or {}}
    if arguments:
        schema["required"] = list(arguments)[:1]
    return Tool(
        name=name,
        description=description,
        kind="builtin",
        effect="read",
        schema=lambda: schema,
        run=run,
        listing=Listing(title=title, open_world=False),
        output=Output(fields=lambda: fields),
        guards=Guards(scope="read"),
    )


def whole_list(items: Sequence[JsonObject]) -> Result:
    return Result(items, page=PageInfo(has_more=False, total=len(items)))


def room_beside(fields: JsonObject, budget: int) -> int:
    """The bytes left for a text, as a JSON string, in an answer that also has `fields`."""
    return max(budget - _ENVELOPE_BYTES - json_size(fields), budget // 4)


class SerialExecutor:
    """Runs slow jobs off the event loop, one at a time, so that their state needs no lock."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "transom-docs")

    async def run(self, job: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(job))


class TextCursor:
    """A page cursor: an offset into content that a reload may change.

    `version` is any text that changes when offsets move. A cursor of another version is stale.
    """

    def __init__(self, call: Call, version: str) -> None:
        self._checksum = f"{crc32(version.encode()):x}"
        offset, _, checksum = (call.page_token or f"0-{self._checksum}").partition("-")
        if checksum != self._checksum:
            detail = (
                "The documentation has changed since that page. Start again with no pageCursor."
            )
            raise Problem("cursor_stale", detail)
        self.start = int(offset)

    def page(self, end: int, length: int) -> PageInfo | None:
        if end < length:
            return PageInfo(items=None, next=f"{end}-{self._checksum}", has_more=True)
        return PageInfo(items=None, has_more=False) if self.start else None


class NameLookup(Generic[T]):
    """Finds a group, guide or schema by the name that an agent gave.

    `advice` is the last sentence of the `not_found` problem.
    """

    def __init__(
        self, noun: str, advice: str, items: Mapping[str, T], aliases: Mapping[str, T] | None = None
    ) -> None:
        self._noun = noun
        self._advice = advice
        self._items = items
        self._loosely = {_folded(name): item for name, item in {**(aliases or {}), **items}.items()}

    def find(self, name: str) -> T:
        if name in self._items:
            return self._items[name]
        if (folded := _folded(name)) in self._loosely:
            return self._loosely[folded]
        near = self._nearest(folded[:128])
        hint = f" Did you mean {' or '.join(near)}?" if near else ""
        detail = f"There is no {self._noun} {name[:128]}.{hint} {self._advice}"
        raise Problem("not_found", detail, nearest=near)

    async def complete(self, _: Caller, typed: str, __: Mapping[str, str]) -> Sequence[str]:
        """Returns the names that start with `typed`, then the other names that contain it."""
        part = _folded(typed)
        holding = [name for name in self._items if part in _folded(name)]
        return sorted(holding, key=lambda name: not _folded(name).startswith(part))

    def _nearest(self, word: str) -> list[str]:
        """Returns the names to suggest for a `word` that was not found."""
        # A name's folders are often left out or wrong, so its last parts are compared too.
        by_part: dict[str, str] = {}
        for name in sorted(self._items, key=lambda name: (name.count("/"), len(name))):
            for part in name.split("/")[-2:]:
                by_part.setdefault(part, name)
        names = [
            *nearest(word, self._items, _SUGGESTIONS - 1),
            *(by_part[part] for part in nearest(word.rpartition("/")[2], by_part)),
            *(name for name in self._items if word and word in _folded(name)),
        ]
        return list(dict.fromkeys(names))[:_SUGGESTIONS]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().strip("/").casefold()


class ResourceInfo(NamedTuple):
    name: str
    title: str
    description: str


def resources_of(
    base: str,
    variable: str,
    mime_type: str,
    template: ResourceInfo,
    entries: Sequence[ResourceInfo],
    lookup: NameLookup[T],
    text_of: Callable[[T], Awaitable[str]],
) -> list[Resource]:
    """Returns a resource at `base` + name for each entry, and a template at `base{variable}`.

    Reading either finds the named item in `lookup`, and gives its `text_of`.
    """

    async def read(
        name: str, _: Caller, __: RequestContext, uri: str, values: Mapping[str, str]
    ) -> list[Contents]:
        return [Contents(uri, mime_type, await text_of(lookup.find(values.get(variable, name))))]

    def resource(entry: ResourceInfo, path: str) -> Resource:
        return Resource(
            uri=base + path,
            name=entry.name,
            title=entry.title,
            description=entry.description or None,
            mime_type=mime_type,
            read=partial(read, entry.name),
            completers={variable: lookup.complete} if entry is template else {},
        )

    listed = [resource(entry, quote(entry.name)) for entry in entries]
    return [*listed, resource(template, f"{{{variable}}}")]
