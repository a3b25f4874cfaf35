"""Each page that a customer sees is in their words, passes axe-core, and fits a phone.

/admin has tests of its own.
"""

import re
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

import transom
from support.accessibility import assert_accessible
from support.client import Client
from support.helpdesk import CLOSE_ALL, HelpDesk, desk_server, preview, run_plan
from support.logins import PASSWORD_EXCHANGE, PASSWORDS, LoginVendor, exchange_login
from support.recorder import Recorder, Reply
from support.running import free_port, hosted
from support.sign_in import bearer, query_of
from support.vendor import HostedServer
from transom.problems import CATALOGUE
from transom.web.layout import Layout

BRANDING = {
    "title": "Acme Help Desk",
    "key_help": "Make a key under [Settings](https://acme.test/keys).",
    **{f"{name}_url": f"https://acme.test/{name}" for name in ("privacy", "terms", "support")},
}
# A setting's table, a command, or a problem code that is not also a plain word.
FOR_THE_VENDOR = "|".join([r"\[[a-z.]+\]", "transom", *(code for code in CATALOGUE if "_" in code)])
TIDY_UP = f"""{CLOSE_ALL}
await call("editTicket", {{"id": 1, "body": {{"title": "Printer on fire", "priority": 3}}}})
await call("deleteTicket", {{"id": 2}})
"""


def page_templates():
    """The name of each template that is a whole page, rather than a part of one."""
    return {
        path.as_posix().rpartition("/templates/")[2]
        for path in Path(transom.__file__).parent.glob("*/templates/**/*.html")
        if "{% extends" in path.read_text() and path.parent.name != "admin"
    }


class Tour:
    """A customer's browser, which notes the template of each page that it checks."""

    def __init__(self, page):
        self.page, self.checked, self.last_template = page, set(), None

    def check(self, text):
        expect(self.page.get_by_role("main")).to_contain_text(text)
        self.page.wait_for_load_state()
        assert not re.search(FOR_THE_VENDOR, self.page.locator("body").inner_text())
        assert_accessible(self.page)
        self.checked.add(self.last_template)

    def open(self, url, text):
        self.page.goto(url)
        self.check(text)

    def press(self, name):
        # The keyboard need not wait for a button that at first ignores the pointer.
        self.page.get_by_role("button", name=name).first.press("Enter")

    def log_in(self, button, password=PASSWORDS["alice"]):
        self.page.locator("#user").fill("alice")
        self.page.get_by_label("Password").fill(password)
        self.press(button)


@pytest.fixture
def tour(browser, monkeypatch):
    render = Layout.page

    def noting(layout, template, *more, **values):
        tour.last_template = template
        return render(layout, template, *more, **values)

    monkeypatch.setattr(Layout, "page", noting)
    with browser.new_context() as context:
        tour = Tour(context.new_page())
        yield tour


def visit_sign_in(tour, site, app_site):
    page, app = tour.page, site.app(redirect_uri=f"{app_site}/callback", client_name="Claude")
    tour.open(f"{site.base}/oauth/authorize", "Sign-in did not finish")
    tour.open(str(app.authorize().url), "Allow Claude")
    tour.log_in("Allow", "wrong")
    tour.check("not accepted")
    tour.log_in("Allow")
    tour.check("Which workspaces")
    page.get_by_label("North").check()
    tour.press("Allow")
    page.wait_for_url(f"{app_site}/callback?*")
    app.redeem(query_of(page.url)["code"]).raise_for_status()
    page.go_back()
    tour.press("Allow")
    tour.check("is connected")

    page.context.clear_cookies()
    tour.open(f"{site.base}/connections", "Sign in to see")
    tour.log_in("Sign in")
    tour.check("Disconnect Claude")
    tour.press("Disconnect")
    tour.check("Disconnect this app?")
    tour.press("Disconnect")
    tour.check("No app can use")


def visit_plans(tour, site):
    key = site.new_key(account="accounts-payable.northern-region@subsidiary.customer.example")
    plan = preview(Client(site.url, bearer(key) | {"User-Agent": "Claude"}), TIDY_UP)
    tour.open(plan["url"], "Sign in with")
    tour.page.get_by_label("API key").fill(key)
    tour.press("Sign in")
    tour.check("Waiting for your approval")
    tour.press("Approve")
    expect(tour.page.get_by_role("heading", name="Approved")).to_be_visible()
    assert run_plan(site.client(key), plan).data
    tour.open(plan["url"] + "?q=zebra", "Done")
    tour.open(f"{site.base}/plans/unknown", "Nothing to review")


def visit_local_plan(tour, client):
    tour.page.goto(preview(client, 'await call("deleteTicket", {"id": 3})')["url"])
    tour.page.context.clear_cookies()
    tour.press("Decline")
    tour.check("That did not work")


def visit_uploads(tour, client):
    url = client.call("create_upload", filename="purchase-order.pdf").data["url"]
    tour.open(url, "Upload a file")
    tour.open(f"{url}?refused=file_too_large", "too large")
    httpx.put(url, content=bytes(48_000), trust_env=False).raise_for_status()
    tour.open(url, "has arrived")
    tour.open(f"{url}?refused=conflict", "was not kept")
    tour.open(url[:-1], "no longer works")


def visit_wrong_addresses(tour, client):
    tour.open(client.url.replace("/mcp", "/uploads"), "Page not found")
    tour.open(client.url, "This address is for your assistant")
    tour.page.get_by_role("link", name="See how to connect").click()
    expect(tour.page.get_by_role("heading", name="Connect to Acme")).to_be_visible()


def test_every_template_is_accessible(tour, upstream, connect, tmp_path):
    def deployed(name, **tables):
        port = free_port()
        own = {"public_url": f"http://127.0.0.1:{port}"} | BRANDING
        server = desk_server(upstream.url, str(tmp_path / name), server=own, **tables)
        return server, hosted(server.app, port)

    upstream.reply = LoginVendor()
    workspaces = {"list": "GET /workspaces", "name": "/name", "any_workspace": True}
    auth = exchange_login(PASSWORD_EXCHANGE) | {"workspaces": workspaces}
    server, running = deployed("sign-in.db", auth=auth, upstream={"url": upstream.url})
    with running as origin, Recorder(Reply(b"Done", headers={"Content-Type": "text/html"})) as app:
        visit_sign_in(tour, HostedServer(server, origin), app.url)

    upstream.reply = HelpDesk(4)
    server, running = deployed("plans.db", auth={"keys": True}, tools={"ask": "page"})
    with running as origin:
        visit_plans(tour, HostedServer(server, origin))

    client = connect(desk_server(upstream.url, server=BRANDING, files={"links": True}))
    visit_local_plan(tour, client)
    visit_uploads(tour, client)
    visit_wrong_addresses(tour, client)

    assert tour.checked == page_templates()
