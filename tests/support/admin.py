"""A shop with `/admin`, and its operator in Chromium."""

from contextlib import contextmanager

from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from support.orders import shop_server
from support.running import free_port, hosted
from support.vendor import HostedServer

TOKEN = "an-admin-token-for-the-tests"
KEYS_AND_GRANTS = {"keys": True, "oauth": {}}


@contextmanager
def admin_site(upstream_url, store, token=TOKEN, prefix="", server=None, functions=(), **tables):
    """With a `prefix`, a host app mounts the server under that path."""
    port = free_port()
    settings = {"public_url": f"http://127.0.0.1:{port}{prefix}"} | (server or {})
    settings |= {"admin_token": token} if token else {}
    shop = shop_server(upstream_url, str(store), server=settings, **tables)
    for function in functions:
        shop.tool(function)
    app = (
        Starlette(routes=[Mount(prefix, shop.app)], lifespan=shop.lifespan) if prefix else shop.app
    )
    with hosted(app, port) as origin:
        yield HostedServer(shop, origin + prefix)


class Operator:
    """One tab at a site's admin pages."""

    def __init__(self, page, site):
        self.page, self.site = page, site

    def open(self, path=""):
        self.page.goto(f"{self.site.base}/admin{path}")
        return self

    def sign_in(self, token=TOKEN):
        self.page.get_by_label("Admin token").fill(token)
        return self.press("Sign in")

    def new_tab(self):
        return Operator(self.page.context.new_page(), self.site)

    def press(self, name):
        """By the keyboard, which a page's guard against double clicks does not delay."""
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=name).press("Enter")
        return self

    def follow(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("link", name=name, exact=True).first.press("Enter")
        return self

    def filter(self, **values):
        for name, value in values.items():
            self.page.locator(f".filter [name={name}]").fill(value)
        return self.press("Filter")

    def sees(self, *texts):
        for text in texts:
            expect(self.page.locator("main")).to_contain_text(text)

    def sections(self):
        return self.page.locator("header nav a").all_inner_texts()

    def rows(self, within="main"):
        """Each row of a table, as its cells' texts by their labels."""
        read = r"""rows => rows.map(row => Object.fromEntries(
            [...row.querySelectorAll("[data-label]")]
                .map(cell => [cell.dataset.label, cell.innerText.trim().replace(/\s+/g, " ")])))"""
        return self.page.locator(f"{within} tbody tr").evaluate_all(read)

    def column(self, label, within="main"):
        return [row[label] for row in self.rows(within)]
