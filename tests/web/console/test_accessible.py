"""Each section and dialog of the console passes axe-core, and fits a phone."""

from playwright.sync_api import expect

from support.accessibility import assert_accessible
from support.console import answer, field, press, run_write, sign_in
from transom import Server


def check(page, text):
    expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()
    expect(page.locator(".detail[inert]")).to_have_count(0)
    assert_accessible(page)


def open_tool(page, name):
    page.evaluate("name => { location.hash = `#/tools/${name}` }", name)
    expect(page.get_by_role("heading", name=name)).to_be_visible()


def test_signing_in_and_each_section(page, visit, acme):
    links = {f"{name}_url": f"https://acme.test/{name}" for name in ("privacy", "terms", "support")}
    visit(acme(signs_in=True, server={"title": "Acme Billing"} | links), "tools")
    check(page, "Sign in to see the tools")
    page.get_by_role("main").get_by_role("button", name="Sign in").click()
    sign_in(page, "wrong")
    check(page, "did not accept this key")
    sign_in(page, "writer-key")
    check(page, "Choose one to see what it takes")
    page.get_by_label("Search tools").fill("zebra")
    check(page, "No tool matches")
    page.get_by_role("link", name="Connect", exact=True).click()
    check(page, "What an agent is told")
    page.get_by_role("link", name="Guides", exact=True).click()
    page.get_by_role("navigation", name="Guides", exact=True).get_by_role("link").last.click()
    check(page, "Previous")


def test_a_server_with_nothing_to_show(page, visit):
    visit(Server("Acme", settings={"server": {"store": ":memory:"}}), "tools")
    check(page, "There are no tools")
    page.evaluate("location.hash = '#/guides'")
    check(page, "There are no guides")
    page.evaluate("location.hash = '#/tools/unknown'")
    check(page, "There is no such tool")


def test_a_read_a_write_and_a_script(page, visit, acme):
    visit(acme(tools={"scripts": True}), "tools/listInvoices")
    check(page, "Try it")
    press(page, "Run")
    expect(answer(page).get_by_role("status")).to_contain_text("success")
    assert_accessible(page)

    open_tool(page, "createInvoice")
    page.get_by_role("button", name="Add").first.click()
    check(page, "Remove")

    open_tool(page, "deleteInvoice")
    field(page, "id").fill("inv_0")
    press(page, "Review and run")
    expect(page.get_by_role("dialog")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("dialog").locator("button.primary").click()
    expect(answer(page).locator(".failure").first).to_be_visible()
    assert_accessible(page)

    open_tool(page, "preview_script")
    press(page, "Use the example")
    press(page, "Preview")
    check(page, "See every change")


def test_a_question_and_a_repeat(page, visit, acme):
    visit(acme(tools={"override": {"createCustomer": {"ask": True}}}), "tools/createCustomer")
    field(page, "name").fill("Acme South")
    field(page, "email").fill("south@acme.test")
    run_write(page)
    check(page, "The server asks")
    field(page, "Go ahead").select_option("true")
    press(page, "Answer")
    expect(answer(page).get_by_role("status")).to_contain_text("success")
    run_write(page)
    check(page, "The first answer")
    press(page, "Send it again…")
    check(page, "may be done twice")
