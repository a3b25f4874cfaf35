"""Reads one list by following `nextCursor`, and keeps what the server's paging checks report."""

from dataclasses import dataclass, field

from transom.answers.members import IDS
from transom.model import InnerResult, Json, JsonObject, Tool
from transom.model.digests import canonical
from transom.probe.inputs import size_argument
from transom.probe.limit import CallLimit, Reader
from transom.problems import Problem

_LARGE_PAGE = 100
_LARGE_PAGES = 5
_SMALL_PAGES = 12


@dataclass
class Walk:
    """The pages that following `nextCursor` gave, and the problem that ended the walk, if any."""

    first: InnerResult
    last: InnerResult
    pages: list[list[Json]] = field(default_factory=list)
    problem: Problem | None = None

    @property
    def items(self) -> list[Json]:
        return [item for page in self.pages for item in page]

    @property
    def identities(self) -> list[bytes]:
        return list(map(_identity, self.items))

    @property
    def is_finished(self) -> bool:
        return "nextCursor" not in self.last.pagination

    @property
    def page_count(self) -> int:
        return sum(map(bool, self.pages))

    @property
    def doubt(self) -> str | None:
        """The server's reason to think the list incomplete, which carries over to the last page."""
        if not self.last.incomplete:
            return None
        return str(self.last.pagination.get("note", "There is a sign of more items."))


@dataclass(frozen=True)
class Walker:
    """Reads a tool's list with one set of arguments.

    If the first page fails, its `Problem` is raised. A later failure is kept in `Walk.problem`.
    """

    limit: CallLimit
    read: Reader
    tool: Tool
    arguments: JsonObject

    async def in_large_pages(self) -> Walk:
        if size := size_argument(self.tool):
            try:
                return await self._walk(min(_LARGE_PAGE, size.most), _LARGE_PAGES)
            except Problem as problem:
                if problem.status not in (400, 422):
                    raise
        return await self._walk(None, _LARGE_PAGES)

    async def in_pages_of(self, size: int) -> Walk:
        return await self._walk(size, _SMALL_PAGES)

    async def _walk(self, size: int | None, most_pages: int) -> Walk:
        arguments = self.arguments | {"selectFields": ["*"]}
        if size and (argument := size_argument(self.tool)):
            arguments = argument.put(arguments, size)
        result = await self.limit.call(self.read, self.tool.name, arguments)
        walk = Walk(result, result, [_listed(result)])
        while result.items is not None and not walk.is_finished and len(walk.pages) < most_pages:
            following = arguments | {"pageCursor": result.pagination["nextCursor"]}
            try:
                result = walk.last = await self.limit.call(self.read, self.tool.name, following)
            except Problem as problem:
                walk.problem = problem
                break
            walk.pages.append(_listed(result))
        return walk


def _identity(item: Json) -> bytes:
    ids = (item[name] for name in IDS if name in item) if isinstance(item, dict) else iter(())
    return canonical(next(ids, item))


def _listed(result: InnerResult) -> list[Json]:
    found = None if result.items is None else result.data
    for key in result.items or ():
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, list) else []
