"""Serves the pages of plans for a server on stdio, which has no other HTTP."""

import asyncio
import logging
import socket
from contextlib import AsyncExitStack

from transom.web.context import RouteContext

logger = logging.getLogger("transom")

_HOST = "127.0.0.1"
_CLOSING_SECONDS = 2


class PlanListener:
    """Listens on a free port of this machine, from the first time that a page is needed."""

    def __init__(self, context: RouteContext) -> None:
        self._context = context
        self._url: str | None = None
        self._open = AsyncExitStack()
        self._is_closed = False

    async def url(self) -> str | None:
        if not (self._url or self._is_closed):
            try:
                self._url = self._listen()
            except OSError as error:
                logger.warning("The page of a plan cannot be served on %s: %s", _HOST, error)
        return self._url

    async def aclose(self) -> None:
        self._url, self._is_closed = None, True
        await self._open.aclose()

    def _listen(self) -> str:
        # Starlette and uvicorn would slow the start.
        from transom.server.embedded import EmbeddedServer
        from transom.web.plans import local_app

        listener = self._open.enter_context(socket.create_server((_HOST, 0)))
        http = EmbeddedServer(local_app(self._context), timeout_graceful_shutdown=_CLOSING_SECONDS)
        serving = asyncio.create_task(http.serve([listener]))
        self._open.push_async_callback(asyncio.wait, [serving])
        self._open.callback(http.stop)
        return f"http://{_HOST}:{listener.getsockname()[1]}"
