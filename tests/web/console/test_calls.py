"""The console sends what was typed, once, and never loses an answer."""

import json
import re
import threading

import pytest
from playwright.sync_api import expect

from support.console import (
    answer,
    answered,
    field,
    listed,
    notes,
    press,
    run_write,
    sign_in,
    writing,
)
from support.recorder import Reply
from transom import Caller

TEXT = {"type": "string"}
FILE = {"type": "string", "format": "binary"}


def test_a_get_that_can_delete_is_reviewed_first(page, visit, upstream):
    action = {"name": "action", "in": "query", "schema": {"enum": ["view", "delete"]}}
    visit(notes(upstream, {"parameters": [action]}), "tools/note")
    press(page, "Review and run")
    expect(page.get_by_role("dialog")).to_contain_text("It deletes if /action is delete.")
    assert not upstream.requests


def test_text_keeps_its_lines_and_files_can_be_chosen(page, visit, upstream):
    several = {"type": "array", "items": FILE}
    server = writing(
        upstream, "multipart/form-data", title=TEXT, message=TEXT, logo=FILE, scans=several
    )
    visit(server, "tools/note")
    field(page, "title").fill("pasted\nlines")
    field(page, "message").press_sequentially("typed\nlines")
    picture = {"name": "é.png", "mimeType": "image/png", "buffer": b"\x89PNG\0\xff"}
    field(page, "logo").set_input_files(picture)
    field(page, "scans").set_input_files([picture | {"name": name} for name in ("a.png", "b.png")])
    press(page, "Edit as JSON")
    press(page, "Edit as fields")
    run_write(page)
    answered(page)

    sent = upstream.requests[0].body
    assert b"pasted\nlines" in sent
    assert b"typed\nlines" in sent
    assert re.findall(r'filename="(.*?)"', sent.decode(errors="replace")) == [
        "é.png",
        "a.png",
        "b.png",
    ]
    assert sent.count(picture["buffer"]) == 3


def test_json_comes_back_whole_from_the_fields(page, visit, upstream):
    group = {"type": "object", "properties": {"city": TEXT}}
    fields = dict.fromkeys(("none", "empty", "crlf", "number"), TEXT)
    fields |= {"size": {"enum": ["S"]}, "home": group, "work": group, "count": {"type": "integer"}}
    visit(writing(upstream, **fields), "tools/note")
    body = {"none": None, "empty": "", "crlf": "a\r\nb", "number": 7, "size": "XL", "count": "3"}
    body |= {"home": None, "work": {}, "unlisted": {"deep": [None]}}
    raw = page.get_by_label("Arguments as JSON")

    press(page, "Edit as JSON")
    raw.fill(json.dumps({"body": body, "extra": None}))
    press(page, "Edit as fields")
    expect(page.locator("form")).to_contain_text("Sent as null")
    field(page, "empty").fill("typed")
    press(page, "Edit as JSON")

    assert json.loads(raw.input_value()) == {"body": body | {"empty": "typed"}, "extra": None}


def test_going_back_cancels_the_question_and_keeps_the_form(page, visit, upstream):
    visit(writing(upstream), "tools")
    listed(page).click()
    field(page, "amount").fill("5")
    press(page, "Review and run")
    page.go_back()
    expect(page.locator("dialog")).to_have_count(0)
    page.go_forward()
    expect(field(page, "amount")).to_have_value("5")
    assert upstream.requests == []


def test_a_write_that_ends_while_another_page_is_open_is_announced(page, visit, upstream):
    left = threading.Event()
    upstream.reply = lambda _: left.wait(30) and Reply({"paid": True})
    visit(writing(upstream), "tools/note")
    run_write(page)
    expect(answer(page)).to_contain_text("Running")
    page.get_by_role("link", name="Connect", exact=True).click()
    expect(page.get_by_role("tablist")).to_be_visible()
    left.set()

    page.get_by_role("link", name="See the answer").click()
    assert answered(page)["data"] == {"paid": True}
    expect(page.get_by_role("link", name="See the answer")).to_have_count(0)


def test_paging_neither_starts_over_nor_skips(page, visit, acme):
    client = visit(acme(), "tools/listInvoices")
    first, second, third = client.call("listInvoices", limit=3).data
    field(page, "limit").fill("1")
    press(page, "Run")
    page.get_by_role("button", name="Next page").dblclick(delay=150)
    expect(answer(page)).to_contain_text("Page 2")
    assert answered(page)["data"] == [second]

    page.route("**/mcp", lambda route: route.abort(), times=1)
    press(page, "Next page")
    expect(page.get_by_role("alert")).to_contain_text("The next page did not load")
    assert answered(page)["data"] == [second]
    press(page, "Next page")
    expect(answer(page)).to_contain_text("Page 3")
    assert answered(page)["data"] == [third]
    press(page, "Previous page")
    press(page, "Previous page")
    assert answered(page)["data"] == [first]


@pytest.mark.parametrize("met_by", ["a call", "a page"])
def test_a_revoked_key_can_be_replaced(page, visit, upstream, met_by):
    server, keys = notes(upstream, {}), {"Bearer old", "Bearer new"}

    @server.authenticator
    async def by_key(headers):
        return Caller("ann") if headers.get("authorization") in keys else None

    visit(server, "tools/note" if met_by == "a call" else "tools")
    page.get_by_role("main").get_by_role("button", name="Sign in").click()
    sign_in(page, "old")
    expect(page.get_by_role("heading", level=1)).to_have_text(re.compile("^(note|Tools)$"))
    # The page fetches the sizes by itself, and that request must not be the one that is refused.
    expect(page.locator(".size")).not_to_be_empty()
    keys.remove("Bearer old")
    press(page, "Run") if met_by == "a call" else listed(page).click()
    expect(page.get_by_role("alert")).to_contain_text("no longer accepts this key")

    page.get_by_role("banner").get_by_role("button", name="Sign in").click()
    sign_in(page, "new")
    expect(page.locator("dialog")).to_have_count(0)
    press(page, "Run")
    answered(page)


def test_a_hint_is_markdown(page, visit, upstream):
    about = "One of `a` or `b`. See [the list](https://acme.test/list)."
    parameter = {"name": "q", "in": "query", "description": about, "schema": TEXT}
    visit(notes(upstream, {"parameters": [parameter]}), "tools/note")
    expect(field(page, "q")).to_have_accessible_description("One of a or b. See the list.")
