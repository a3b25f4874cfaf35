"""Builds the index between requests, and answers searches from it."""

import asyncio
from collections.abc import Callable, Sequence
from heapq import nlargest

from transom.catalog.schemas import Shapes
from transom.catalog.search.entries import inputs_of, read_entry
from transom.catalog.search.index import WordIndex
from transom.catalog.search.meanings import Meanings
from transom.catalog.signatures import Signature
from transom.config import ToolsSettings
from transom.model import Tool

_HEAD_START_SECONDS = 0.25
"""For the server to start listening and greet a waiting client."""


class Search:
    """Indexing goes one operation to each turn of the event loop, so no request waits for it."""

    def __init__(self, tools: Sequence[Tool], settings: ToolsSettings) -> None:
        self._tools = tools
        self._by_name = {
            name.casefold(): number
            for number, tool in enumerate(tools)
            for name in (tool.route, tool.name)
        }
        self._signatures: dict[Tool, Signature] = {}
        self._words = WordIndex()
        self._meanings = Meanings(settings) if settings.semantic else None

    def start(self) -> None:
        asyncio.get_running_loop().call_later(_HEAD_START_SECONDS, self._keep_indexing)

    async def find(self, query: str, wanted: Callable[[Tool], bool], limit: int) -> list[Tool]:
        while self._index_next():  # noqa: ASYNC110
            await asyncio.sleep(0)

        def is_wanted(number: int) -> bool:
            return wanted(self._tools[number])

        likeness = await self._meanings.likeness(query) if self._meanings else ()
        scores = self._words.scores(query, is_wanted, limit, likeness)
        if (named := self._by_name.get(query.casefold())) is not None and is_wanted(named):
            scores[named] = float("inf")
        return [self._tools[number] for number in nlargest(limit, scores, key=scores.__getitem__)]

    def signature(self, tool: Tool) -> Signature:
        return self._signatures.get(tool) or Signature.of(Shapes(tool.schema()))

    def _keep_indexing(self) -> None:
        if self._index_next():
            asyncio.get_running_loop().call_soon(self._keep_indexing)

    def _index_next(self) -> bool:
        """False once every operation is in."""
        if len(self._signatures) == len(self._tools):
            return False
        tool = self._tools[len(self._signatures)]
        shapes = Shapes(tool.schema())
        inputs, signature = inputs_of(shapes), Signature.of(shapes)
        self._words.add(*read_entry(tool, inputs))
        self._signatures[tool] = signature
        if self._meanings:
            self._meanings.add(tool, [name for name, _ in inputs])
            if len(self._signatures) == len(self._tools):
                self._meanings.start()
        return True
