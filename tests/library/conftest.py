from contextlib import ExitStack

import pytest

from transom import Server
from transom.testing import Client


@pytest.fixture
def server():
    return Server("acme")


@pytest.fixture
def start(server):
    """Starts an in-process client, once the test has defined its functions."""
    with ExitStack() as stack:

        def start(settings=None, **options):
            return stack.enter_context(Client(server.with_settings(settings or {}), **options))

        yield start
