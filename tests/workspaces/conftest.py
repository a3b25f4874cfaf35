from contextlib import ExitStack

import pytest

from support.running import free_port, hosted
from support.stores import SECRET
from support.vendor import ALICE, BOB, HostedServer
from support.workspaces import AUTH, HEADER, NOTES, WorkspaceApi
from transom import Server


@pytest.fixture
def vendor(upstream):
    upstream.reply = WorkspaceApi()
    return upstream.reply


@pytest.fixture
def build(upstream, vendor, tmp_path):
    """Makes a server of `spec`. Each of `tables` is laid over the usual one."""

    def make(spec=NOTES, **tables):
        usual = {
            "server": {"store": str(tmp_path / "store.db"), "secret": SECRET},
            "upstream": {"url": upstream.url, "headers": HEADER},
            "tools": {"mode": "direct"},
            "auth": AUTH,
        }
        settings = {name: usual.get(name, {}) | tables.get(name, {}) for name in usual | tables}
        server = Server(settings=settings)
        server.add_openapi(spec)
        return server

    return make


@pytest.fixture
def deploy(build):
    """Hosts such a server. `define` gets it first, to add Python tools."""
    with ExitStack() as stack:

        def start(spec=NOTES, define=None, **tables):
            port = free_port()
            server = build(spec, server={"public_url": f"http://127.0.0.1:{port}"}, **tables)
            if define:
                define(server)
            return HostedServer(server, stack.enter_context(hosted(server.app, port)))

        yield start


@pytest.fixture
def site(deploy):
    """Serves scripts and links, and waits only briefly for an export."""
    tools = {"scripts": True, "override": {"export": {"poll": {"seconds": 0.01}}}}
    return deploy(tools=tools, files={"links": True})


@pytest.fixture
def alice(site):
    """Has the workspaces `north`, `south` and 7."""
    return site.client(ALICE)


@pytest.fixture
def bob(site):
    """Has only `north`."""
    return site.client(BOB)
