import pytest

from support.chromium import browser  # noqa: F401
from support.helpdesk import desk  # noqa: F401
from transom import Caller, Server
from transom.demo import DOCUMENT, GUIDES, KEYS, running_api

CALLERS = {
    "Bearer writer-key": Caller("w", "Acme North"),
    "Bearer reader-key": Caller("r", "Auditor", frozenset({"invoices:read"})),
}


@pytest.fixture
def page(browser):  # noqa: F811
    """Fails the test on a script error, or on anything that the page's policy had to block."""
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda line: "Policy" in line.text and errors.append(line.text))
        yield page
    assert errors == []


@pytest.fixture
def acme():
    """Makes a server in front of a fresh sample API."""

    def make(signs_in=False, **tables):
        tables["server"] = {"store": ":memory:"} | tables.get("server", {})
        tables["upstream"] = {"shared": True} | tables.get("upstream", {})
        server = Server("acme", settings=tables)
        server.add_openapi(DOCUMENT, upstream=api, headers={"X-API-KEY": KEYS[0]})
        server.add_guides(GUIDES)
        if signs_in:

            @server.authenticator
            async def by_key(headers):
                return CALLERS.get(headers.get("authorization"))

        return server

    with running_api() as api:
        yield make


@pytest.fixture
def visit(page, connect):
    """Opens a server's console at a place such as `tools/listInvoices`, and gives an MCP client."""

    def open_at(server, place="connect"):
        client = connect(server)
        page.goto(f"{client.url.removesuffix(server.settings.server.path)}/#/{place}")
        return client

    return open_at
