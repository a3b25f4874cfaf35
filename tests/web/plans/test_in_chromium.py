"""A plan's page in a real browser."""

import pytest
from playwright.sync_api import expect

from support.helpdesk import CLOSE_ALL, HelpDesk, preview, run_plan
from support.plan_pages import ask_to_delete
from support.recorder import Recorder, Reply
from support.running import wait_until

MARKUP = '<img src=x onerror="alert(1)"></bdi></td><b>Bold'
PHONE = {"width": 390, "height": 844}
# The text that lies outside its cell or outside the screen, where it would be cut off.
CUT_OFF = """() => [...document.querySelectorAll("td *, th *, h1, li, button, input")]
    .filter(each => each.checkVisibility())
    .filter(each => each.getBoundingClientRect().right >
        1 + (each.closest("td, th") ?? document.body).getBoundingClientRect().right)
    .map(each => each.textContent)"""


@pytest.fixture
def page(browser):
    with browser.new_context(viewport=PHONE) as context:
        yield context.new_page()


def button(page, name):
    return page.get_by_role("button", name=name)


def expect_status(page, text):
    expect(page.get_by_role("heading", level=2)).to_have_text(text)


def test_a_customer_signs_in_searches_and_approves_on_a_phone(deploy, upstream, page):
    upstream.reply = desk = HelpDesk(60)
    site = deploy(auth={"keys": True}, is_public=True)
    key = site.new_key()
    plan = preview(site.client(key), CLOSE_ALL)
    page.goto(plan["url"])
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("tbody")).to_have_count(10)
    page.get_by_role("searchbox").fill("ticket 57")
    page.keyboard.press("Enter")
    expect(page.locator("tbody")).to_have_count(1)
    expect(page.get_by_role("status")).to_contain_text("Approve covers all 60 changes")
    button(page, "Approve all 60").click()
    expect_status(page, "Approved")
    assert run_plan(site.client(key), plan).data
    page.reload()
    expect_status(page, "Done")
    assert len(desk.writes) == 60


@pytest.mark.parametrize(("name", "status"), [("Approve", "Approved"), ("Decline", "Declined")])
def test_a_second_click_that_lands_on_the_next_page_does_not_undo_the_first(
    client, page, name, status
):
    # The clock of animations stands still, so the test does not race the page's first second.
    session = page.context.new_cdp_session(page)
    page.goto(ask_to_delete(client))
    button(page, name).click(trial=True)
    session.send("Animation.enable")
    session.send("Animation.setPlaybackRate", {"playbackRate": 0})
    button(page, name).click()
    expect_status(page, status)
    sent = []
    page.on("request", lambda request: sent.append(request.method))
    page.locator(".status button").click(force=True)
    page.reload()
    expect_status(page, status)
    assert sent == ["GET"]


def test_a_double_click_back_and_a_stale_tab_do_what_the_page_says(client, desk, page):
    url, stale = ask_to_delete(client), page.context.new_page()
    stale.goto(url)
    page.bring_to_front()
    page.goto(url)
    button(page, "Approve").dblclick()
    expect_status(page, "Approved")
    page.go_back()
    expect_status(page, "Approved")
    button(page, "Withdraw approval").click()
    expect_status(page, "Declined")
    stale.bring_to_front()
    button(stale, "Approve").click()
    expect(stale.get_by_role("alert")).to_contain_text("can no longer be approved")
    assert client.call("deleteTicket", id=3).problem["code"] == "declined"
    assert desk.writes == []


@pytest.mark.parametrize("width", [390, 1200])
def test_a_records_text_stays_text_and_nothing_is_cut_off(client, desk, page, width):
    desk.tickets[1]["title"] = MARKUP
    desk.tickets[2] |= {"title": "invoice\u202efdp.exe\x1b[2J", MARKUP: "W" * 5000 + "END"}
    code = f"""
await call("editTicket", {{"id": 1, "body": {{"title": "{"M" * 150}"}}}})
await call("deleteTicket", {{"id": 2}})
"""
    complaints = []
    page.on("console", lambda line: "Policy" in line.text and complaints.append(line.text))
    page.set_viewport_size({"width": width, "height": 844})
    page.goto(preview(client, code)["url"])
    assert (page.locator("img, b, script").count(), complaints) == (0, [])
    expect(page.locator("#change-1 .before")).to_have_text(MARKUP)
    expect(page.locator("#change-2 .label")).to_have_text(r"invoice\u202efdp.exe\x1b[2J")
    expect(page.get_by_text("WEND")).to_be_hidden()
    for summary in page.locator("summary").all():
        summary.click()
    expect(page.get_by_text("WEND")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(CUT_OFF) == []


def test_another_site_can_neither_frame_the_page_nor_send_its_form(client, page):
    url, complaints = ask_to_delete(client), []
    page.goto(url)
    token = page.locator("[name=form_token]").input_value()
    form = f"""<iframe src="{url}"></iframe><form method="post" action="{url}">
        <input name="form_token" value="{token}">
        <button name="action" value="approve">Go</button>"""
    page.on("console", lambda line: "frame-ancestors" in line.text and complaints.append(line))
    with Recorder(Reply(form.encode(), headers={"Content-Type": "text/html"})) as other_site:
        page.goto(other_site.url)
        wait_until(lambda: page.title() == "" and complaints, "the frame to be refused")
        button(page, "Go").click()
        expect(page.get_by_text("sent from another site")).to_be_visible()
    assert ask_to_delete(client) == url
