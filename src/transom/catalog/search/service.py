"""Builds the index off the event loop, and answers searches from it."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from transom.catalog.schemas import Shapes
from transom.catalog.search.index import WordIndex
from transom.catalog.signatures import Signature
from transom.config import ToolsSettings
from transom.model import Tool


class Search:
    def __init__(self, tools: Sequence[Tool], settings: ToolsSettings) -> None:
        self._tools = tools
        self._signatures: dict[Tool, Signature] = {}
        self._words: Future[WordIndex] = Future()

    def start(self) -> None:
        if not (self._words.running() or self._words.done()):
            self._words.set_running_or_notify_cancel()
            threading.Thread(target=self._build, name="transom-index", daemon=True).start()

    async def find(self, query: str, wanted: Callable[[Tool], bool], limit: int) -> list[Tool]:
        self.start()
        scores = (await asyncio.wrap_future(self._words)).scores(query)
        ranked = (self._tools[number] for number in sorted(scores, key=lambda n: -scores[n]))
        return list(filter(wanted, ranked))[:limit]

    def signature(self, tool: Tool) -> Signature:
        if tool not in self._signatures:
            self._signatures[tool] = Signature.of(Shapes(tool.schema()))
        return self._signatures[tool]

    def _build(self) -> None:
        self._words.set_result(WordIndex(self._tools))
