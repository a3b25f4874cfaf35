"""uvicorn, as one part of a process that has its own logging, signals and lifespan."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn

from transom.web.asgi import App


class EmbeddedServer(uvicorn.Server):
    def __init__(self, app: App, **options: Any) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            **options,
        )
        super().__init__(config)

    def stop(self) -> None:
        self.should_exit = True

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn would raise the signal again before the writes are recorded.
