"""Writing and running a script in the console."""

from playwright.sync_api import expect

from support.console import answer, field, press, run_write
from support.recorder import Reply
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


def test_a_write_script_makes_the_allowed_writes_and_goes_on_after_a_pause(page, visit, upstream):
    tracker, refusals = Tracker(), [Reply({}, 429, {"RateLimit-Reset": "70"})]
    upstream.reply = lambda request: (
        refusals.pop() if len(tracker.notes) == 2 and refusals else tracker(request)
    )
    visit(tracker_server(upstream.url), "tools/run_write_script")
    field(page, "code").fill('for n in range(3):\n    await call("addNote", {"body": {"n": n}})')
    press(page, "Review and run")
    expect(page.get_by_role("dialog")).to_contain_text("The code also names addNote")
    press(page, "Cancel")

    page.get_by_role("checkbox", name="addNote").check()
    run_write(page)
    expect(answer(page).get_by_role("status")).to_contain_text("job_paused")
    press(page, "Continue")
    expect(answer(page).get_by_role("cell")).to_have_text(["addNote", "ok", "3"])
    assert tracker.notes == [{"n": n} for n in range(3)]
