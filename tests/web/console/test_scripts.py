"""Writing and running a script that reads, in the console."""

import re

from playwright.sync_api import expect

from support.accessibility import assert_accessible
from support.console import answer, field, press
from support.helpdesk import CLOSE_ALL, desk_server
from support.tracker import Tracker, tracker_server


def block(page, caption):
    return answer(page).locator("figure", has=page.get_by_text(caption)).locator("pre").first


def test_a_script_shows_its_result_its_output_and_its_failing_line(page, visit, upstream):
    upstream.reply = Tracker()
    visit(tracker_server(upstream.url), "tools/run_script")
    field(page, "code").press_sequentially("for n in (1, 0):\nprint(n)\n1 / n")
    expect(field(page, "code")).to_have_value("for n in (1, 0):\n    print(n)\n    1 / n")
    page.keyboard.press("Control+Enter")
    expect(block(page, "Line 3")).to_have_text("1 / n")
    expect(block(page, "Output")).to_have_text("1 0")
    expect(page.locator(".gutter .failing")).to_have_text("3")

    field(page, "code").fill('len(await items("listIssues", {}))')
    press(page, "Run")
    expect(block(page, "Result")).to_have_text("25")


def test_the_editor_indents_lines_undoes_that_and_lets_the_keyboard_leave(page, visit, upstream):
    visit(tracker_server(upstream.url), "tools/run_script")
    code, keys = field(page, "code"), page.keyboard

    def after(*presses):
        for key in presses:
            keys.press(key)
        return code.input_value()

    code.fill("a\nb\n\nc\nd")
    select = ["Control+Home", *["Shift+ArrowDown"] * 4]
    assert after(*select, "Tab") == "    a\n    b\n\n    c\nd"
    assert after("Tab") == "        a\n        b\n\n        c\nd"
    assert after("Shift+Tab") == "    a\n    b\n\n    c\nd"
    assert after("Control+z") == "        a\n        b\n\n        c\nd"
    assert after("Control+z", "Control+z") == "a\nb\n\nc\nd"
    assert after(*select, "Shift+Tab") == "a\nb\n\nc\nd"
    assert after("Control+End", "Shift+ArrowLeft", "Tab") == "a\nb\n\nc\n    d"

    code.clear()
    keys.type('if a:  # why\nb = "#:"\nc = [\n1')
    keys.press("Tab")
    keys.type("2 # note:\n3")
    assert after() == 'if a:  # why\n    b = "#:"\n    c = [\n        1   2 # note:\n        3'
    assert page.locator(".coloured > div").all_text_contents() == after().split("\n")
    expect(page.locator(".coloured .keyword")).to_have_text("if")

    typed = after()
    assert after("Escape", "Tab") == typed
    expect(page.get_by_text("More options")).to_be_focused()
    assert after("Shift+Tab", "Escape", "Shift+Tab") == typed
    expect(page.get_by_role("button", name="Edit as JSON")).to_be_focused()


def test_a_failing_line_is_brought_into_view_and_unmarked_by_an_edit(page, visit, upstream):
    visit(tracker_server(upstream.url), "tools/run_script")
    code = field(page, "code")
    code.fill("a = 1\n" * 40 + "b = = 2\n" + "c = 3\n" * 40)
    press(page, "Run")
    expect(page.locator(".coloured .failing")).to_have_text("b = = 2")
    expect(page.locator(".coloured .failing")).to_be_in_viewport()
    expect(code).to_have_accessible_description(re.compile("^The script failed at line 41"))
    assert_accessible(page)
    code.press("Enter")
    expect(page.locator(".failing")).to_have_count(0)


def test_a_script_page_has_no_words_meant_for_an_agent(page, visit, upstream):
    upstream.reply = Tracker()
    tool = visit(tracker_server(upstream.url), "tools/run_script").tools()["run_script"]
    field(page, "code").fill('(await items("listIssues", {}))[:3]')
    press(page, "Run")
    expect(answer(page).locator("tbody tr")).to_have_count(3)
    shown = page.locator(".detail").inner_text()
    assert tool["description"][:40] not in shown
    expect(page.locator("form .hint:visible")).to_have_text([re.compile(r"^Ctrl\+Enter runs")])


def test_a_previews_note_keeps_its_warnings_and_nothing_for_an_agent(page, visit, upstream, desk):
    visit(desk_server(upstream.url), "tools/preview_script")
    field(page, "code").fill(f'{CLOSE_ALL}\nawait call("deleteTicket", {{"id": 999}})')
    press(page, "Preview")
    warning = "Records that do not exist now, so that their change may fail: 1."
    expect(answer(page).get_by_role("note")).to_have_text([warning])

    field(page, "code").fill("1 + 1")
    press(page, "Preview")
    expect(answer(page).get_by_text("No changes", exact=True)).to_be_visible()
    expect(answer(page).get_by_role("note")).to_have_count(0)
