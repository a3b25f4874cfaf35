import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.recorder import Reply


@pytest.fixture
def release(upstream):
    """The upstream holds each write, and each read of note 0, until this is set."""
    event = threading.Event()

    def reply(request):
        if request.method != "GET" or request.path == "/notes/0":
            event.wait(120)
        return Reply({"path": request.path})

    upstream.reply = reply
    yield event
    event.set()


@pytest.fixture
def background():
    pool = ThreadPoolExecutor(32)
    yield pool.submit
    pool.shutdown(wait=False)
