from contextlib import ExitStack

import pytest

from support.operations import document, server_for
from transom.testing import Client


@pytest.fixture
def api(upstream):
    """An in-process client of a server that stands in front of `upstream`."""
    with ExitStack() as stack:

        def start(spec=None, base="", **tables):
            server = server_for(spec or document(), upstream.url + base, **tables)
            return stack.enter_context(Client(server))

        yield start
