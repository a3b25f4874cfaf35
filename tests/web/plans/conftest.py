from contextlib import ExitStack

import pytest

from support.helpdesk import desk_server
from support.plan_pages import ASKS
from support.running import free_port, hosted
from support.vendor import HostedServer


@pytest.fixture
def store_url(tmp_path):
    """SQLite alone, since the pages are the same on either store."""
    return str(tmp_path / "store.db")


@pytest.fixture
def deploy(upstream, desk, store_url):
    """Starts a help desk that asks on the page. With `is_public`, it has a `public_url`."""
    with ExitStack() as stack:

        def start(*, is_public=False, prefix="", host=None, **tables):
            port = free_port()
            if is_public:
                public = {"public_url": f"http://127.0.0.1:{port}{prefix}"}
                tables["server"] = public | tables.get("server", {})
            server = desk_server(upstream.url, store_url, **{"tools": ASKS} | tables)
            origin = stack.enter_context(hosted(host(server) if host else server.app, port))
            return HostedServer(server, origin + prefix)

        yield start


@pytest.fixture
def client(deploy):
    return deploy().anonymous
