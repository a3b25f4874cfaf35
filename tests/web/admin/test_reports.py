"""The admin pages that show usage, in Chromium."""

import re
import time

import pytest
from playwright.sync_api import expect

from support.accessibility import assert_accessible
from support.admin import KEYS_AND_GRANTS, TOKEN, Operator, admin_site
from support.recorder import Recorder, Reply
from support.running import wait_until
from support.sign_in import bearer
from transom.usage.tables import LoggedWrite, UsageBatch, hour_of
from transom.web.admin.links import PAGES

EVERYTHING = {"auth": KEYS_AND_GRANTS, "usage": {"searches": True, "feedback": True}}
SECTIONS = ["Overview", "Failures", "Writes", "Searches", "Feedback", "Access"]
MARKUP = "<img src=x onerror=alert`1`>"
PILED = "Z" + "\N{COMBINING ACUTE ACCENT}" * 60
REVERSED = "\N{RIGHT-TO-LEFT OVERRIDE}"
NOWHERE = ["zebra", "quokka", "narwhal", "axolotl", "<okapi>"]


def answer(sent):
    if "missing" in sent.path:
        return Reply({}, 404)
    return Reply({"id": "pay_81", "amount": 4321} if sent.method == "POST" else {"a": "b" * 5000})


@pytest.fixture(scope="module")
def busy(browser, tmp_path_factory):
    """The operator of a mounted server that two customers and an unruly one have called."""
    store, tools = tmp_path_factory.mktemp("admin") / "store.db", {"mode": "search"}
    with (
        Recorder(answer) as api,
        admin_site(api.url, store, prefix="/agents", tools=tools, **EVERYTHING) as site,
        browser.new_context() as context,
    ):
        script = site.client(site.new_key("billing", account="north"))
        token = site.app(client_name="Claude").sign_in(site.new_key("ann", account="South"))
        claude = site.client(token["access_token"])
        script.call("createPayment", body={"amount": 4321})
        claude.call("deleteOrder", id="ord_7")
        for id in ("1", "missing", "missing"):
            claude.call("getOrder", id=id)
        claude.call("createPayment", body=4321)
        claude.post("tools/call", {"name": "list_orders"})
        for query in [f"order {n}" for n in range(16)] * 2 + NOWHERE:
            claude.call("search_operations", query=query)

        key = site.new_key("W" * 80, account=f"{PILED} שלום {'W' * 180}")
        app = site.app(client_name=MARKUP + PILED)
        unruly = site.client(app.sign_in(key)["access_token"])
        unruly.call("deleteOrder", id=f"<b>{'W' * 100}")
        unruly.call("listOrders", {f"<b>{REVERSED}{'W' * 300}": 1})
        unruly.call("send_feedback", tool=REVERSED + PILED, message=MARKUP + "W" * 1900)
        wait_until(lambda: 'id="calls">47<' in site.get("/admin", headers=bearer(TOKEN)).text)
        wait_until(lambda: "&lt;b&gt;W" in site.get("/admin/writes", headers=bearer(TOKEN)).text)
        yield Operator(context.new_page(), site).open().sign_in()


def test_a_write_says_who_made_it_with_what_and_to_which_record(busy):
    [payment] = busy.open("/writes").filter(record="PAY_8").rows()
    when = payment.pop("Time (UTC)")
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d request [\w-]{8,}", when)
    assert re.fullmatch(r"billing key [0-9a-f]{8}", key := payment.pop("Key or grant"))
    assert payment == {
        "Account": "north",
        "Client": "python-httpx",
        "Tool": "createPayment",
        "Record": "pay_81",
        "Outcome": "ok",
    }
    assert busy.follow("billing").column("Key or app") == [key]
    assert busy.follow("Writes of the key billing").column("Record") == ["pay_81"]

    assert busy.open("/writes").follow("South").column("Record") == ["ord_7"]
    [grant] = busy.column("Key or grant")
    assert grant.startswith("Claude grant ")
    assert busy.follow("Claude").column("Key or app") == [grant]
    assert busy.open("/writes").follow("deleteOrder").column("Tool") == ["deleteOrder"] * 2


def test_the_overview_has_totals_a_chart_and_each_tools_latency_and_bytes(busy):
    page = busy.open().page
    expect(page.locator("#failures")).to_have_text("5")
    assert max(bar.bounding_box()["height"] for bar in page.locator(".bars rect").all()) > 50
    tool = next(row for row in busy.rows("#tools") if row["Tool"] == "getOrder")
    assert (tool["Calls"], tool["Failures"]) == ("3", "2")
    assert all(re.fullmatch(r"[<\d. ]+ m?s", tool[name]) for name in ("Median", "95th percentile"))
    total, each = (
        float(tool[name].removesuffix(" kB")) for name in ("Read by agents", "Per answer")
    )
    assert 5 < total < 13 and each == pytest.approx(total / 3, abs=0.1)
    assert busy.follow("2").column("Tool") == ["getOrder"]


def test_the_first_address_of_the_page_still_filters_the_writes(busy):
    busy.open("?since=30d&account=South&tool=deleteOrder")
    assert busy.column("Record", "#writes") == ["ord_7"]
    assert busy.column("Account", "#accounts") == ["South"]
    assert busy.follow("Access").column("Account") == ["South"] * 2


def test_a_failure_names_an_unknown_tool_and_gives_advice(busy):
    rows = {row["Cause"]: row for row in busy.open("/failures").rows()}
    assert [rows["404"][name] for name in ("Tool", "Outcome", "Calls")] == [
        "getOrder",
        "not_found",
        "2",
    ]
    assert "[tools.override.getOrder] description" in rows["404"]["What would help"]
    assert "The nearest is listOrders" in rows["list_orders"]["What would help"]
    assert busy.filter(outcome="UNKNOWN").column("Cause") == ["list_orders"]


def test_the_advice_neither_drops_a_misspelt_filter_nor_makes_up_an_amount(host, operate):
    def payments(amount: int, status: str = "") -> int:
        """Pays."""
        return amount

    site = host(functions=[payments])
    for arguments in ({"amount": 5, "stauts": "open"}, {"status": "open"}):
        assert site.anonymous.call("payments", arguments).problem["code"] == "invalid_arguments"
    wait_until(lambda: "/amount" in site.get("/admin/failures", headers=bearer(TOKEN)).text)
    amount, typo = operate(site, "/failures").column("What would help")
    assert 'the nearest name is "status"' in typo and '"amount"' in amount
    assert not re.search("ignore_arguments|default|validate", amount + typo)


def test_busy_searches_do_not_hide_those_that_found_nothing(busy):
    busy.open().sees("5 searches found nothing")
    words = busy.follow("See what agents looked for").column("Words")
    assert (sorted(words[:5]), len(words)) == (sorted(NOWHERE), 21)
    assert busy.filter(words="OKAP").column("Found nothing") == ["1"]


@pytest.mark.parametrize("section", SECTIONS)
def test_unruly_text_stays_text_and_a_phone_shows_every_column(busy, section):
    page = busy.open().follow(section).page
    assert busy.rows() and page.locator("main img, main b").count() == 0
    assert REVERSED not in page.inner_text("main")
    assert page.locator(".table").evaluate_all(
        "all => all.every(t => t.scrollWidth <= t.clientWidth)"
    )
    assert page.locator("bdi").evaluate_all(
        "all => all.every(b => getComputedStyle(b).overflow == 'clip')"
    )
    assert_accessible(page)


def test_feedback_is_shown_whole_and_can_be_filtered(busy):
    assert busy.open("/feedback?words=ONERROR").column("Message") == [MARKUP + "W" * 1900]
    busy.filter(account="north").sees("No messages match")


def test_filters_outlast_sign_in_paging_and_a_change_of_period(host, operate):
    async def save(store):
        now = time.time()
        batch = UsageBatch(hour_of(now))
        for n in range(240):  # One in each 10 minutes, by turns of two accounts.
            who = ("", "Northwind" if n % 2 else "south", "curl", "createOrder", "ok", "")
            batch.writes.append(LoggedWrite(now - 600 * n, "-", 0, *who, record=f"r{n}"))
        batch.writes.append(LoggedWrite(now - 20 * 86400, "-", 0, *who, record="old"))
        for n in range(60):
            batch.count("failure", hour_of(now), f"tool{n:02}", "not_found", "404", calls=99 - n)
            batch.count("account", hour_of(now), f"account{n:02}", calls=99 - n)
        batch.count("all", hour_of(now), calls=1)
        await batch.save(store)

    site = host(prefix="/agents")
    site.with_store(save)
    operator = operate(site, "/writes?account=THWI")
    pages = [operator.column("Record")]
    pages += [operator.follow("Next").column("Record") for _ in range(2)]
    assert [*pages[0], *pages[1], *pages[2]] == [f"r{n}" for n in range(1, 240, 2)]
    assert operator.follow("Previous").column("Record") == pages[1]
    assert operator.follow("24 hours").column("Record") == pages[0]
    assert operator.follow("Next").column("Record") == [f"r{n}" for n in range(101, 144, 2)]
    assert len(operator.filter(account="sou").follow("Next").rows()) == 22
    operator.filter(account="", record="old").sees("No writes match")
    assert operator.follow("Look in all 30 days").column("Record") == ["old"]

    assert operator.follow("Failures").follow("Next").column("Tool")[0] == "tool50"
    operator.open("?account=OUNT").follow("Next")
    assert operator.column("Account", "#accounts") == [f"account{n}" for n in range(10, 20)]


def test_a_click_on_a_name_leaves_out_the_names_that_contain_it(host, operate):
    site = host(auth={"keys": True})
    for account in ("42", "142"):
        site.client(site.new_key(f"key {account}", account=account)).call("deleteOrder", id="1")
    wait_until(lambda: 'id="calls">2<' in site.get("/admin", headers=bearer(TOKEN)).text)
    operator = operate(site)
    for path in ("", "/writes", "/access"):
        assert operator.open(path).follow("42").column("Account") == ["42"]
    assert sorted(operator.filter(account="42").column("Account")) == ["142", "42"]


def test_a_new_server_says_on_each_page_what_will_come(host, operate):
    operator = operate(site := host(prefix="/agents", **EVERYTHING))
    operator.sees("Connect a client", site.url, "transom keys create")
    console = operator.page.get_by_role("link", name="Open the console")
    assert console.evaluate("link => link.href") == f"{site.base}/"
    assert operator.sections() == SECTIONS
    for section in SECTIONS:
        page = operator.follow(section).page
        assert len(page.locator(".empty p").first.inner_text()) > 40
        assert page.locator(".empty, table, .filter").count() == 1
        assert_accessible(page)


def test_a_feature_that_is_off_takes_no_room(host, operate):
    operator = operate(host())
    assert operator.sections() == ["Overview", "Failures", "Writes"]
    operator.open("/searches").sees("This page needs [usage] searches = true")
    no_usage = Operator(operator.page, host(auth={"keys": True}, usage={"days": 0})).open()
    assert no_usage.sections() == ["Overview", "Access"]
    no_usage.sees("No usage is kept")


def test_no_period_promises_more_than_is_kept(host, operate):
    operator = operate(host(usage={"days": 3}))
    periods = operator.page.get_by_role("navigation", name="Period")
    expect(periods.get_by_role("link")).to_have_text(["24 hours", "3 days"])
    expect(periods.locator("[aria-current]")).to_have_text("3 days")
    operator.open("/writes?since=30d").sees("Usage is kept for 3 days")


def test_the_question_about_an_unruly_key_fits_a_phone(busy):
    busy.open("/access?credential=WWW").follow(f"Revoke the key {'W' * 80}").sees(MARKUP)
    assert_accessible(busy.page)


def test_a_bad_address_gets_a_reason_or_a_page(busy):
    def get(query):
        return busy.site.get(f"/admin{query}", headers=bearer(TOKEN))

    for query, reason in {
        "?since=2027-01-05": "since takes a number",
        "/failures?since=-7d": "since takes a number",
        "/access?kind=x": "kind is key or grant",
        "?tools=-1": "not a page of this list",
        **{f"/{name.lower()}?after=%00": "not a page of this list" for name in SECTIONS[1:]},
    }.items():
        assert (reply := get(query)).status_code == 400 and reason in reply.text, query

    odd = f"%00%ff%25_%5C{'%22%3E%3Cb%3E' * 100}"
    for page in PAGES.values():
        filters = "&".join(f"{name}={odd}" for name in page.filters if name != "kind")
        reply = get(f"{page.path.removeprefix('/admin')}?since=999999w&{filters}")
        assert reply.status_code == 200 and "<b>" not in reply.text, page
    assert get("?since=0m").status_code == 200
    assert "No more failures" in get("/failures?after=500").text
