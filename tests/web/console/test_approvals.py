"""A call that waits for the person's approval shows its link, and can then be repeated."""

import pytest
from playwright.sync_api import expect

from support.console import answer, answered, field, press, run_write
from support.helpdesk import CLOSE_ALL, desk_server
from support.plan_pages import Visitor


@pytest.fixture
def start(page, visit, upstream, desk):
    """Opens a tool. Gives a function that decides on the plan which the answer links to."""

    def open_with(tool, **tools):
        server = desk_server(upstream.url, tools=tools)
        client = visit(server, f"tools/{tool}")

        def decide_linked(approve):
            url = approval_link(page).get_attribute("href")
            assert url.startswith(client.url.replace("/mcp", "/plans/"))
            Visitor(url).press("approve" if approve else "decline")

        return decide_linked

    return open_with


def approval_link(page):
    return answer(page).get_by_role("link", name="Open the approval page")


def repeat(page):
    with page.expect_response("**/mcp"):
        press(page, "Repeat the call")


@pytest.mark.parametrize(
    ("tool", "method", "tools"),
    [
        ("deleteTicket", "DELETE", {"ask": "page"}),
        ("getTicket", None, {"override": {"getTicket": {"ask": "page"}}}),
        ("editTicket", "PATCH", {"override": {"editTicket": {"ask": "page"}}}),
    ],
)
def test_a_call_runs_once_it_is_approved(page, start, desk, tool, method, tools):
    decide = start(tool, **tools)
    expect(page.get_by_text("asks first")).to_be_visible()
    field(page, "id").fill("3")
    if method == "PATCH":
        field(page, "title").fill("New")
    run_write(page)
    expect(answer(page).get_by_text(f"1 × {tool}").first).to_be_visible()
    expect(page.get_by_role("alert")).not_to_contain_text("do not open it")
    repeat(page)
    decide(approve=True)
    assert desk.writes == []

    repeat(page)
    answered(page)
    assert [write[0] for write in desk.writes] == [method] * bool(method)


def test_a_declined_call_is_not_offered_again(page, start, desk):
    decide = start("deleteTicket", ask="page")
    field(page, "id").fill("3")
    run_write(page)
    decide(approve=False)
    repeat(page)
    expect(answer(page).get_by_role("status")).to_contain_text("declined")
    expect(page.get_by_role("button", name="Repeat the call")).to_have_count(0)
    assert desk.writes == []


def test_a_plan_runs_once_it_is_approved_and_an_edit_drops_one_that_waits(page, start, desk):
    decide = start("preview_script", ask="page")
    for code in (CLOSE_ALL, CLOSE_ALL + "# Edited."):
        field(page, "code").fill(code)
        expect(page.get_by_role("button", name="Repeat the call")).to_have_count(0)
        press(page, "Preview")
        press(page, "Make these 12 changes")
        expect(approval_link(page)).to_be_visible()
    decide(approve=True)
    assert desk.writes == []

    repeat(page)
    expect(answer(page).get_by_role("cell")).to_have_text(["editTicket", "ok", "12"])
    assert len(desk.writes) == 12
