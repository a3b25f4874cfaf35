"""The public ASGI app, which starts and stops the server."""

from collections.abc import Awaitable, Callable

from transom.problems import SetupError
from transom.web.asgi import App, Receive, Scope, Send


class Application:
    """Answers lifespan events, and passes each request to the app that `start` returns.

    `start` is called for every request, since a host app need not pass on lifespan events.
    """

    def __init__(
        self, start: Callable[[], Awaitable[App]], stop: Callable[[], Awaitable[None]]
    ) -> None:
        self._start = start
        self._stop = stop

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await (await self._start())(scope, receive, send)
        elif scope["type"] == "lifespan":
            await self._lifespan(receive, send)
        else:
            await send({"type": "websocket.close"})

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        try:
            await self._start()
        except SetupError as error:
            await send({"type": "lifespan.startup.failed", "message": str(error)})
            return
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self._stop()
        await send({"type": "lifespan.shutdown.complete"})


def at_root(app: App) -> App:
    """Wraps `app` so that it sees whole paths, wherever it is mounted."""

    async def rooted(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, "root_path": ""}, receive, send)

    return rooted
