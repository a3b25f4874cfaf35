from contextlib import ExitStack

import pytest

from transom import Server
from transom.testing import Client


@pytest.fixture
def agent(upstream):
    """A client of a server on `spec`, in front of the recording upstream."""
    with ExitStack() as stack:

        def start(spec, headers=None, **tools):
            settings = {
                "upstream": {"url": upstream.url, "headers": headers or {}},
                "tools": {"mode": "direct", **tools},
            }
            server = Server(settings=settings)
            server.add_openapi(spec)
            return stack.enter_context(Client(server))

        yield start
