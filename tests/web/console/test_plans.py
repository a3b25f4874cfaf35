"""The console previews a script that writes, and a further click makes exactly those changes."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.console import answer, field, press, sign_in
from support.helpdesk import CLOSE_ALL, desk_server
from support.recorder import Reply
from support.vendor import ALICE
from support.workspaces import AUTH, HEADER, NOTES, WorkspaceApi
from transom import Caller, Server

MAKE = "Make these 12 changes"
COMMENT_ALL = """
for n in range(1, 13):
    await call("addComment", {"id": n, "body": {"text": "Hi"}})
"""
NEEDS_ANSWER = """
new = await call("createTicket", {"body": {"title": "New"}})
await call("addComment", {"id": new["id"], "body": {"text": new["state"]}})
"""


@pytest.fixture
def start(page, visit, upstream, desk):
    """Opens a script tool of the help desk, and previews `code`."""

    def open_with(code, tool="preview_script", **tables):
        client = visit(desk_server(upstream.url, **tables), f"tools/{tool}")
        preview(page, code)
        return client

    return open_with


@pytest.fixture
def calls(page):
    """The name and arguments of each tool call that the page sends."""
    sent = []

    def note(request):
        if request.method == "POST":
            params = request.post_data_json["params"]
            sent.append((params["name"], params["arguments"]))

    page.on("request", note)
    return sent


def preview(page, code):
    field(page, "code").fill(code)
    press(page, "Preview")


def make_button(page):
    return page.get_by_role("button", name="Make th")


def changes(page):
    return page.get_by_role("list", name="Changes").get_by_role("listitem")


def expect_writes(page, *cells):
    expect(answer(page).get_by_role("cell")).to_have_text(list(cells))


def pause_after(upstream, desk, writes):
    refusals = [Reply({}, 429, {"RateLimit-Reset": "70"})]
    upstream.reply = lambda request: (
        refusals.pop() if len(desk.writes) == writes and refusals else desk(request)
    )


@pytest.mark.parametrize(
    ("tool", "tools"),
    [("preview_script", {}), ("run_write_script", {"envelope": False, "mode": "search"})],
)
def test_a_script_is_previewed_and_a_double_click_runs_its_plan_once(
    page, start, desk, calls, tool, tools
):
    client = start(CLOSE_ALL, tool, tools=tools)
    summary = "12 × editTicket: state open → closed"
    expect(answer(page).get_by_text(summary, exact=True)).to_be_visible()
    expect(answer(page)).to_contain_text("The first 5 of 12 changes")
    expect(answer(page).get_by_text("show the person").locator("visible=true")).to_have_count(0)
    expect(changes(page).first).to_have_text('editTicket{"id":1}state "open" → "closed"')
    link = page.get_by_role("link", name="See every change").get_attribute("href")
    pages, plan = link.rsplit("/", 1)
    assert (pages, desk.writes) == (client.url.replace("/mcp", "/plans"), [])

    make_button(page).dblclick(delay=150)
    expect_writes(page, "editTicket", "ok", "12")
    assert len(desk.writes) == 12
    assert calls == [
        ("preview_script", {"code": CLOSE_ALL}),
        ("run_write_script", {"plan": plan, "summary": summary}),
    ]


def test_records_are_shown_as_text_with_every_digit(page, start, desk):
    markup, number = '<img src=x onerror="document.title=1">', 2**63 - 1
    desk.tickets[1] |= {"title": markup, "priority": number}
    desk.tickets[2]["title"] = "<b>Gone</b>"
    start("""
await call("editTicket", {"id": 1, "body": {"title": "<i>New</i>", "priority": 2}})
await call("deleteTicket", {"id": 2})
""")
    edit, delete = changes(page).first, changes(page).last
    expect(edit).to_contain_text("<img src=x")
    expect(edit).to_contain_text(str(number))
    expect(delete).to_contain_text('"title":"<b>Gone</b>"')
    expect(make_button(page)).to_have_class("primary delete")
    expect(answer(page).locator("img, b, i")).to_have_count(0)


def test_a_plan_with_no_page_has_no_link_and_one_with_no_write_cannot_run(page, start):
    def without_url(route):
        response = route.fetch()
        route.fulfill(response=response, body=re.sub(r'\\?"http:.*?"', "null", response.text()))

    page.route("**/mcp", without_url)
    start(CLOSE_ALL)
    expect(make_button(page)).to_be_visible()
    expect(answer(page).get_by_role("link")).to_have_count(0)

    preview(page, "1 + 1")
    expect(answer(page).get_by_text("No changes", exact=True)).to_be_visible()
    expect(make_button(page)).to_have_count(0)


def test_a_failed_preview_marks_its_line(page, start):
    start('await call("deleteTicket", {"id": 1})\n1 / 0')
    expect(page.locator(".gutter .failing")).to_have_text("2")
    expect(page.get_by_role("button", name="no preview").or_(make_button(page))).to_have_count(0)


def test_a_preview_shows_the_failures_that_its_script_caught(page, start):
    start('try:\n    await call("getTicket", {"id": 99})\nexcept Exception:\n    pass' + CLOSE_ALL)
    expect(answer(page).locator("figure", has_text="Failures")).to_contain_text("not_found")


def test_a_plan_from_elsewhere_is_reviewed_and_run(page, visit, upstream, desk):
    client = visit(desk_server(upstream.url), "tools/run_write_script")
    plan = client.call("preview_script", code=CLOSE_ALL).data
    press(page, "Edit as JSON")
    given = {name: plan[name] for name in ("plan", "summary")}
    page.get_by_label("Arguments as JSON").fill(json.dumps(given, ensure_ascii=False))
    press(page, "Preview")
    expect(page.get_by_role("dialog")).to_contain_text(plan["summary"])
    assert desk.writes == []
    press(page, "Run")
    expect_writes(page, "editTicket", "ok", "12")


def test_an_edit_drops_the_plan_in_either_view_and_during_the_preview(page, start):
    start(CLOSE_ALL)
    expect(make_button(page)).to_be_visible()
    press(page, "Edit as JSON")
    expect(make_button(page)).to_be_visible()
    page.get_by_label("Arguments as JSON").fill('{"code": "1"}')
    expect(answer(page)).to_contain_text("the plan was dropped")

    page.get_by_label("Arguments as JSON").fill("{}")
    press(page, "Edit as fields")

    def edit_meanwhile(route):
        field(page, "code").press_sequentially("#")
        route.continue_()

    page.route("**/mcp", edit_meanwhile, times=1)
    with page.expect_response("**/mcp"):
        preview(page, CLOSE_ALL)
    expect(page.get_by_role("button", name="Preview", exact=True)).to_be_enabled()
    expect(answer(page)).to_contain_text("the plan was dropped")
    expect(make_button(page)).to_have_count(0)


def test_another_key_drops_the_plan(page, visit, upstream, desk):
    server, keys = desk_server(upstream.url), {"Bearer old", "Bearer new"}

    @server.authenticator
    async def by_key(headers):
        return Caller(key, "ann") if (key := headers.get("authorization")) in keys else None

    visit(server, "tools/preview_script")
    page.get_by_role("main").get_by_role("button", name="Sign in").click()
    sign_in(page, "old")
    preview(page, CLOSE_ALL)
    expect(make_button(page)).to_be_visible()
    keys.remove("Bearer old")
    page.get_by_label("Search tools").fill("script")
    page.get_by_role("banner").get_by_role("button", name="Sign in").click()
    sign_in(page, "new")
    expect(answer(page)).to_contain_text("The key has changed, so the plan was dropped")
    expect(make_button(page)).to_have_count(0)


def test_another_workspace_drops_the_plan(page, visit, upstream):
    upstream.reply = api = WorkspaceApi()
    settings = {"server": {"store": ":memory:"}, "tools": {"scripts": True}, "auth": AUTH}
    server = Server(settings=settings | {"upstream": {"url": upstream.url, "headers": HEADER}})
    server.add_openapi(NOTES)
    visit(server, "tools/preview_script")
    page.get_by_role("main").get_by_role("button", name="Sign in").click()
    sign_in(page, ALICE)
    field(page, "workspace").fill("north")
    preview(page, 'await call("addNote", {"body": {"n": 1}})')
    expect(changes(page)).to_contain_text("north")

    field(page, "workspace").fill("south")
    expect(answer(page)).to_contain_text("the plan was dropped")
    press(page, "Preview")
    press(page, "Make this change")
    expect_writes(page, "addNote", "ok", "1")
    assert list(api.added) == ["south"]


def test_the_sample_apis_guide_gives_the_example(page, visit, acme):
    visit(acme(tools={"scripts": True}), "tools/preview_script")
    press(page, "Use the example")
    expect(field(page, "code")).to_have_value(re.compile("updateCustomer"))
    press(page, "Preview")
    expect(changes(page).first).to_contain_text('reminders "monthly" → "weekly"')
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    press(page, "Make these 6 changes")
    expect_writes(page, "updateCustomer", "ok", "6")


def test_a_paused_plan_goes_on_after_an_edit(page, start, upstream, desk):
    pause_after(upstream, desk, 2)
    start(COMMENT_ALL)
    press(page, MAKE)
    expect(answer(page).get_by_role("status")).to_contain_text("job_paused")
    field(page, "code").fill("1")
    press(page, "Repeat the earlier call…")
    press(page, "Send these arguments")
    expect_writes(page, "addComment", "ok", "12")
    assert desk.comments == [(n, "Hi") for n in range(1, 13)]


def test_a_paused_plan_goes_on_after_a_reload(page, start, upstream, desk):
    pause_after(upstream, desk, 2)
    start(COMMENT_ALL)
    press(page, MAKE)
    expect(answer(page).get_by_role("status")).to_contain_text("job_paused")
    page.reload()
    preview(page, COMMENT_ALL)
    press(page, MAKE)
    press(page, "Go back to the first run")
    expect_writes(page, "addComment", "ok", "12")
    assert desk.comments == [(n, "Hi") for n in range(1, 13)]


def test_a_stale_plan_says_why_and_what_was_written(page, start, desk):
    start(CLOSE_ALL)
    expect(make_button(page)).to_be_visible()
    desk.tickets[3]["state"] = "closed"
    press(page, MAKE)
    expect(answer(page).get_by_role("status")).to_contain_text("plan_stale")
    expect(page.get_by_role("alert")).to_contain_text("The record of change 3")
    expect(answer(page)).to_contain_text("are not undone")
    expect_writes(page, "editTicket", "ok", "2")

    press(page, "Preview")
    press(page, "Make these 9 changes")
    expect_writes(page, "editTicket", "ok", "9")


def test_an_incomplete_plan_says_why_and_runs_only_as_a_script_that_nobody_saw(
    page, start, upstream, desk, calls
):
    pause_after(upstream, desk, 1)
    start(NEEDS_ANSWER)
    expect(page.get_by_role("alert")).to_contain_text("this plan cannot run")
    expect(make_button(page)).to_have_count(0)

    press(page, "Run with no preview…")
    expect(page.get_by_role("dialog")).to_contain_text("Nobody sees this script's changes")
    press(page, "Run with no preview")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Tick each write")
    for name in ("createTicket", "addComment"):
        page.get_by_role("checkbox", name=name).check()
    assert len(calls) == 1
    press(page, "Run with no preview")
    expect(answer(page).get_by_role("status")).to_contain_text("job_paused")
    press(page, "Continue")
    expect_writes(page, "createTicket", "ok", "1", "addComment", "ok", "1")
    assert (len(desk.tickets), desk.comments) == (13, [(13, "open")])


def test_with_ask_a_script_cannot_be_run_unseen(page, start):
    start(NEEDS_ANSWER, tools={"ask": True})
    expect(page.get_by_role("alert")).to_contain_text("this plan cannot run")
    expect(page.get_by_role("button", name="no preview")).to_have_count(0)


def test_with_ask_the_server_asks_about_the_plan(page, start, desk):
    start(CLOSE_ALL, tools={"ask": True})
    press(page, MAKE)
    expect(page.get_by_role("dialog")).to_contain_text("12 × editTicket: state open → closed")
    press(page, "Cancel")
    expect(answer(page).get_by_role("status")).to_contain_text("declined")
    assert desk.writes == []

    press(page, "Preview")
    press(page, MAKE)
    field(page, "Go ahead").select_option("true")
    press(page, "Answer")
    expect_writes(page, "editTicket", "ok", "12")
