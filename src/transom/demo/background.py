"""The sample API on a thread of this process."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from transom.demo.api import create_app


@contextmanager
def running_api() -> Iterator[str]:
    """Serves on a free loopback port, so that all workers see one set of books. Yields its URL."""
    config = uvicorn.Config(create_app(), lifespan="off", log_config=None, access_log=False)
    server = uvicorn.Server(config)
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    thread = threading.Thread(target=server.run, args=([listener],), name="acme", daemon=True)
    thread.start()
    # A worker that was forked in the middle of that thread's imports could hang.
    while thread.is_alive() and not server.started:
        time.sleep(0.005)
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()
