"""Writing and running a script that reads, in the console."""

from playwright.sync_api import expect

from support.console import answer, field, press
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
