"""The console pays twice only after a dialog says that it may, and shows one account at a time."""

import threading

import pytest
from playwright.sync_api import expect

from support.console import answer, answered, field, listed, press, run_write, sign_in
from support.payments import lossy_relay, paid, paying, payments_server
from support.recorder import DROP, Reply

ALWAYS = 1000
RECEIPT = {"name": "taxi.png", "mimeType": "image/png", "buffer": b"\x89PNG one"}


@pytest.fixture
def revoked():
    return set()


@pytest.fixture
def relay(connect, upstream, revoked):
    upstream.reply = lambda _: Reply({"id": f"pay_{len(upstream.requests)}"}, 201)
    with lossy_relay(connect(payments_server(upstream.url, revoked=revoked)).url) as relay:
        yield relay


def open_tool(page, relay, tool="pay", key="ann-1"):
    """Loads the page anew, as a reload or a new tab does."""
    page.goto("about:blank")
    page.goto(f"{relay.origin}/#/tools/{tool}")
    enter_key(page, key)
    expect(page.get_by_role("heading", level=1)).to_have_text(tool)
    # The page fetches the sizes by itself, and that request must not be the one that is refused.
    expect(page.locator(".size").first).not_to_be_empty()


def enter_key(page, key):
    page.get_by_role("banner").get_by_role("button", name="Sign in").click()
    sign_in(page, key)
    expect(page.locator("dialog")).to_have_count(0)


def pay(page, amount):
    field(page, "amount").fill(amount)
    run_write(page)


def run_script(page, code):
    field(page, "code").fill(code)
    press(page, "Preview")
    page.get_by_role("button", name="Make th").click()


def expect_alert(page, text):
    expect(answer(page).get_by_role("alert")).to_contain_text(text)


def lose_answer(page, relay, act):
    relay.drops = ALWAYS
    act()
    expect_alert(page, "The call may have run")
    relay.drops = 0


def send_again(page):
    press(page, "Send it again…")
    expect(page.get_by_role("dialog")).to_contain_text("may be done twice")
    press(page, "Send it again")


def test_a_lost_answer_is_fetched_again_and_a_second_payment_needs_the_dialog(
    page, relay, upstream
):
    open_tool(page, relay)
    relay.drops = 1
    pay(page, "1")  # Chromium sends it again by itself, if its connection was not new.
    expect(answer(page).get_by_text("replayed").or_(page.get_by_role("alert"))).to_be_visible()

    lose_answer(page, relay, lambda: pay(page, "2"))
    press(page, "Try again")
    assert answered(page)["data"] == {"id": "pay_2"}

    run_write(page)
    expect_alert(page, "Nothing was sent. The same call was made")
    expect(answer(page).locator("figure", has_text="The first answer")).to_contain_text("pay_2")
    press(page, "Send it again…")
    press(page, "Cancel")
    assert paid(upstream) == [1, 2]

    lose_answer(page, relay, lambda: send_again(page))
    press(page, "Try again")
    assert answered(page)["data"] == {"id": "pay_3"}
    assert paid(upstream) == [1, 2, 2]


@pytest.mark.parametrize(("first", "second"), [("ann-1", "ann-2"), ("unknown", "other")])
def test_a_lost_payment_is_known_to_another_key_and_another_tab(
    page, relay, upstream, revoked, first, second
):
    open_tool(page, relay, key=first)
    lose_answer(page, relay, lambda: pay(page, "5"))
    tab = page.context.new_page()
    open_tool(tab, relay, key=first)
    pay(tab, "5")
    expect_alert(tab, "succeeded")

    revoked.add(first)
    press(page, "Try again")
    expect_alert(page, "no longer accepts this key")
    enter_key(page, second)
    press(page, "Try again") if second == "ann-2" else pay(page, "5")
    expect_alert(page, "with another key")
    assert "pay_1" not in page.content()
    assert paid(upstream) == [5]


def test_a_lost_payment_is_known_in_another_order_and_spelling(page, relay, upstream):
    def pay_as(text):
        page.get_by_label("Arguments as JSON").fill(text)
        run_write(page)

    open_tool(page, relay)
    press(page, "Edit as JSON")
    lose_answer(page, relay, lambda: pay_as('{"body": {"amount": 5, "note": "é"}}'))
    pay_as('{"body": {"note": "\\u00e9", "amount": 5.0}}')
    expect_alert(page, "The same call was made")
    assert paid(upstream) == [5]


def test_a_file_that_is_chosen_again_is_known_by_its_content(page, relay, upstream):
    def claim(receipt):
        open_tool(page, relay, "payExpense")
        field(page, "receipt").set_input_files(receipt)
        pay(page, "5")

    lose_answer(page, relay, lambda: claim(RECEIPT))
    claim(RECEIPT)
    expect_alert(page, "The same call was made")
    assert len(upstream.requests) == 1

    claim(RECEIPT | {"buffer": b"\x89PNG two"})
    answered(page)


def test_a_payment_that_failed_is_a_repeat_only_if_it_may_have_been_made(page, relay, upstream):
    open_tool(page, relay)
    for status in (422, 500):
        upstream.reply = Reply({"message": f"Fault {status}"}, status)
        pay(page, "5")
        expect(answer(page)).to_contain_text(f"Fault {status}")
    run_write(page)
    expect_alert(page, "failed with upstream_error, but may have taken effect")
    assert paid(upstream) == [5, 5]

    upstream.reply = DROP
    pay(page, "6")
    expect(answer(page).get_by_role("status")).to_contain_text("outcome_unknown")
    upstream.reply = Reply()
    press(page, "Send as a new write")
    expect(page.get_by_role("dialog")).to_contain_text("may be done twice")
    assert paid(upstream) == [5, 5, 6]
    press(page, "Send it again")
    answered(page)
    assert paid(upstream) == [5, 5, 6, 6]


def test_a_retry_that_is_older_than_its_key_needs_the_dialog(page, relay):
    open_tool(page, relay)
    lose_answer(page, relay, lambda: pay(page, "5"))
    page.clock.set_fixed_time("2100-01-01")
    press(page, "Try again")
    expect(page.get_by_role("dialog")).to_contain_text("no longer knows whether it ran")


def test_a_corrected_amount_is_never_sent_as_the_old_one(page, relay, upstream):
    open_tool(page, relay)
    page.route("**/mcp", lambda route: route.abort(), times=1)
    pay(page, "500")
    try_again = page.get_by_role("button", name="Try again")
    expect(try_again).to_be_visible()
    field(page, "amount").fill("50")
    expect(try_again).to_have_count(0)
    press(page, "Repeat the earlier call…")
    expect(page.get_by_role("dialog")).to_contain_text("500")
    press(page, "Cancel")

    press(page, "Review and run")
    expect(page.get_by_role("dialog")).to_contain_text("The last call may have run")
    press(page, "Run")
    answered(page)
    assert paid(upstream) == [50]


def test_a_script_whose_answer_was_lost_leads_back_to_its_first_run(page, relay, upstream):
    open_tool(page, relay, "preview_script")
    lose_answer(page, relay, lambda: run_script(page, paying(1, 2)))
    open_tool(page, relay, "preview_script")
    run_script(page, paying(1, 2))
    expect_alert(page, "The script stopped before a call of pay")
    press(page, "Go back to the first run")
    expect(answer(page).get_by_role("status")).to_contain_text("replayed")
    assert paid(upstream) == [1, 2]


@pytest.mark.parametrize("fault", [DROP, Reply({}, 422)], ids=["unknown", "refused"])
def test_a_script_that_stopped_halfway_repeats_nothing_unasked(page, relay, upstream, fault):
    upstream.reply = lambda request: fault if request.json["amount"] == 2 else Reply()
    open_tool(page, relay, "preview_script")
    run_script(page, paying(1, 2, 3))
    expect(answer(page)).to_contain_text("are not undone")
    upstream.reply = Reply()

    run_script(page, paying(1, 20, 3))
    expect_alert(page, "The script stopped before a call of pay")
    assert paid(upstream) == [1, 2]
    expect(page.get_by_role("button", name="Go back to the first run")).to_have_count(0)
    press(page, "Send it again…")
    expect(page.get_by_role("dialog")).to_contain_text('"amount": 1')
    press(page, "Cancel")
    press(page, "End this run")
    expect(answer(page).get_by_role("status")).to_contain_text("job_cancelled")

    run_script(page, paying(1, 2, 3))
    send_again(page)
    expect(answer(page).get_by_role("status")).to_contain_text("success")
    assert paid(upstream) == [1, 2, 1, 2, 3]


def test_another_account_sees_nothing_of_the_first(page, relay, upstream, revoked):
    signed_in = threading.Event()
    upstream.reply = lambda request: (
        (request.method == "GET" or signed_in.wait(30)) and Reply({"owner": "Ann's secret"})
    )
    open_tool(page, relay)
    field(page, "note").fill("Ann's secret")
    pay(page, "5")
    expect(answer(page)).to_contain_text("Running")
    listed(page).filter(has_text="getBalance").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("getBalance")
    press(page, "Run")
    answered(page)
    listed(page).filter(has_text="payExpense").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("payExpense")

    revoked.add("ann-1")
    pay(page, "6")
    expect_alert(page, "no longer accepts this key")
    press(page, "Try again")
    sign_in(page, "bob-1")
    expect(page.get_by_text("earlier forms and answers were cleared")).to_be_visible()
    with page.expect_response("**/mcp"):
        signed_in.set()
    for tool in ("payExpense", "getBalance", "pay"):
        page.goto(f"{relay.origin}/#/tools/{tool}")
        expect(page.get_by_role("heading", level=1)).to_have_text(tool)
        expect(answer(page)).to_contain_text("Run the tool")
        expect(page.locator("#notices a")).to_have_count(0)
    expect(field(page, "note")).to_have_value("")
    assert [request.path for request in upstream.requests] == ["/payments", "/balance"]


def test_a_late_question_is_not_put_to_the_next_account(page, connect, upstream, revoked):
    asking = {"override": {"pay": {"ask": True}}}
    with lossy_relay(
        connect(payments_server(upstream.url, revoked=revoked, tools=asking)).url
    ) as relay:
        open_tool(page, relay)
        held = []
        page.route("**/mcp", lambda route: held.append(route), times=1)
        with page.expect_request("**/mcp"):
            pay(page, "5")
        question = held[0].fetch()
        revoked.add("ann-1")
        page.get_by_label("Search tools").fill("expenses")
        enter_key(page, "bob-1")
        with page.expect_event("requestfinished", lambda request: request == held[0].request):
            held[0].fulfill(response=question)
        pay(page, "7")
        expect(page.get_by_role("dialog")).to_contain_text("body.amount: 7")
        expect(page.locator("dialog")).to_have_count(1)


def test_a_page_or_a_search_that_fails_says_so_and_can_be_tried_again(page, relay, revoked):
    open_tool(page, relay)
    page.route("**/api/tool?*", lambda route: route.abort(), times=1)
    listed(page).filter(has_text="getBalance").click()
    press(page, "Try again")
    expect(page.get_by_role("heading", level=1)).to_have_text("getBalance")

    page.route("**/api/search?*", lambda route: route.abort(), times=1)
    page.get_by_label("Search tools").fill("balances")
    expect(page.get_by_text("The search failed")).to_be_visible()
    press(page, "Try again")
    expect(listed(page)).to_have_text(["getBalance"])

    revoked.add("ann-1")
    page.get_by_label("Search tools").fill("expenses")
    expect(page.get_by_role("alert")).to_contain_text("no longer accepts this key")
    expect(page.get_by_text("No tool matches")).to_have_count(0)
    page.get_by_role("main").get_by_role("button", name="Sign in").click()
    sign_in(page, "ann-2")
    expect(page.get_by_role("alert")).to_have_count(0)
