"""Groups or guides as resources: one for each, and a template that completes their names."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from transom.model import Caller, Contents, Exchange, Resource
from transom.sources.docs.names import Named

T = TypeVar("T")


class Entry(NamedTuple):
    name: str
    title: str
    description: str


def resources_of(
    base: str,
    variable: str,
    mime_type: str,
    template: Entry,
    entries: Sequence[Entry],
    named: Named[T],
    text_of: Callable[[T], Awaitable[str]],
) -> list[Resource]:
    async def read(
        name: str, _: Caller, __: Exchange, uri: str, values: Mapping[str, str]
    ) -> list[Contents]:
        return [Contents(uri, mime_type, await text_of(named.find(values.get(variable, name))))]

    def resource(entry: Entry, place: str) -> Resource:
        return Resource(
            uri=base + place,
            name=entry.name,
            title=entry.title,
            description=entry.description or None,
            mime_type=mime_type,
            read=partial(read, entry.name),
            completers={variable: named.complete} if entry is template else {},
        )

    listed = [resource(entry, quote(entry.name)) for entry in entries]
    return [*listed, resource(template, f"{{{variable}}}")]
