"""Steps on the console's page."""

import json
import re

from playwright.sync_api import expect

from transom import Server


def press(page, name):
    scope = page.get_by_role("dialog") if page.get_by_role("dialog").count() else page
    scope.get_by_role("button", name=name, exact=True).click()


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def answer(page):
    return page.get_by_role("region", name="Answer")


def answered(page):
    """The envelope of a call that succeeded, as an agent reads it."""
    expect(answer(page).get_by_role("status")).to_contain_text("success")
    return json.loads(answer(page).locator(".as-read pre").first.text_content())


def listed(page):
    return page.get_by_role("navigation", name="Tools").locator("code")


def snippet(page, client):
    page.get_by_role("tab", name=client, exact=True).click()
    return page.get_by_role("tabpanel").locator("pre").inner_text()


def notes(upstream, operation, method="get", **settings):
    """A server with one operation, `note`."""
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Notes", "version": "1"},
        "paths": {"/note": {method: {"operationId": "note"} | operation}},
    }
    server = Server(settings={"server": {"store": ":memory:"}} | settings)
    server.add_openapi(document, upstream=upstream.url)
    return server


def writing(upstream, media_type="application/json", **fields):
    """A server whose operation `note` posts a body with these fields."""
    schema = {"type": "object", "properties": fields or {"amount": {"type": "integer"}}}
    return notes(upstream, {"requestBody": {"content": {media_type: {"schema": schema}}}}, "post")


def field(page, name):
    return page.get_by_label(re.compile(f"^{re.escape(name)}( |$)"))


def run_write(page):
    press(page, "Review and run")
    press(page, "Run")
