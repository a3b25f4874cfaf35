"""The list of keys and grants, and revoking one, in Chromium."""

import asyncio
import re

from playwright.sync_api import expect

from support.accessibility import PHONE, assert_accessible
from support.admin import KEYS_AND_GRANTS, TOKEN
from support.chromium import click_as_the_page_arrives
from support.running import wait_until
from support.sign_in import bearer
from transom.auth import Keys
from transom.auth.accounts import Blocklist


def names(operator):
    return [cell.split()[0] for cell in operator.column("Key or app")]


def test_revoke_asks_first_names_what_it_ends_and_says_what_happened(host, operate):
    site = host(prefix="/agents", auth=KEYS_AND_GRANTS)
    key, other = site.new_key("ci", ["read"], "north"), site.new_key("idle", account="north")
    token = site.app(client_name="Claude").sign_in(key)["access_token"]
    wait_until(lambda: site.get("/admin/access", headers=bearer(TOKEN)).text.count("No use") == 2)
    operator = operate(site, "/access?account=NOR")
    page = operator.page
    page.set_viewport_size(PHONE)
    last_use = operator.column("Last used (UTC)")[names(operator).index("ci")]
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d", last_use)

    operator.follow("Revoke the key ci").sees("Revoke the key ci?", "1 grant made with the key")
    account, scopes, _, _, used = page.locator("dd").all_inner_texts()
    assert (account, scopes, used) == ("north", "read", last_use)
    operator.sees("Claude")
    assert_accessible(page)
    click_as_the_page_arrives(page.get_by_role("button", name="Revoke key"))
    page.reload()
    operator.follow("Cancel")
    assert site.status(key) == 200

    operator.follow("Revoke the key ci")
    twice = "button => { button.click(); setTimeout(() => button.click()); }"
    page.get_by_role("button", name="Revoke key").evaluate(twice)
    operator.sees("The key ci is revoked", "north", "ended 1 grant made with the key: Claude")
    assert [site.status(each) for each in (key, token, other)] == [401, 401, 200]
    assert_accessible(page)
    page.reload()
    operator.sees("The key ci is revoked")
    operator.follow("Back to the list")
    assert names(operator) == ["idle"] and page.url.endswith("/agents/admin/access?account=NOR")
    page.go_back()
    operator.sees("The key ci is revoked")


def test_a_stale_tab_ends_nothing_but_what_it_showed_and_tells_the_truth(host, operate):
    site = host(auth={"keys": True})
    site.new_key("ci")
    operator = operate(site, "/access")
    stale_list = operator.new_tab().open("/access")
    stale_question = operator.new_tab().open("/access").follow("Revoke the key ci")
    operator.follow("Revoke the key ci").press("Revoke key")
    newer = site.new_key("ci")
    for tab in (stale_question.press("Revoke key"), stale_list.follow("Revoke the key ci")):
        tab.sees("The key ci is revoked", "A newer key has the same name, and still works")
        expect(tab.page.get_by_role("button", name="Revoke")).to_have_count(0)
    assert site.status(newer) == 200

    operator.open("/access").follow("Revoke the key ci")
    stale_list.press("Sign out")
    operator.press("Revoke key").sees("You were signed out, so nothing was changed")
    operator.sign_in().sees("Revoke the key ci?")
    site.revoke_key("ci")  # As the command does, which leaves the page no record.
    newest = site.new_key("ci")
    operator.press("Revoke key").sees("There is nothing to revoke")
    assert site.status(newest) == 200

    for forged in ("ci", "", "0" * 16, "%00"):
        operator.open(f"/revoke?id={forged}&credential=Call+me").sees("There is nothing to revoke")
        assert "Call me" not in operator.page.inner_text("main")


def test_revoking_one_grant_says_that_its_app_has_another(host, operate):
    site = host(auth=KEYS_AND_GRANTS)
    key, app = site.new_key("ann"), site.app(client_name="Claude")
    tokens = [app.sign_in(key)["access_token"] for _ in range(2)]
    operator = operate(site, "/access?kind=grant").follow("Revoke the grant Claude")
    operator.sees("Revoke the grant to Claude?", "ann", "read write", "through 1 other grant")
    operator.press("Revoke grant").sees("The grant to Claude is revoked", "through 1 other grant")
    assert [site.status(each) for each in (*tokens, key)] == [401, 200, 200]
    operator.follow("See its grants").follow("Revoke the grant Claude").press("Revoke grant")
    assert "other grant" not in operator.page.inner_text("main")
    assert [site.status(each) for each in (*tokens, key)] == [401, 401, 200]


def test_many_keys_are_paged_and_a_revocation_returns_to_its_page(host, operate):
    async def create(store):
        keys = Keys(store)
        await asyncio.gather(
            *(keys.create(f"k{n:03}", ["read"], f"Zoë {n:03}") for n in range(101))
        )
        await keys.create("elsewhere", ["read"], "bob")

    site = host(auth={"keys": True})
    site.with_store(create)
    site.with_store(lambda store: Blocklist(store).block("Zoë 001"))
    operator = operate(site, "/access").filter(account=" ZOË")
    operator.sees("1 to 50 of 101")
    assert operator.column("Account")[:2] == ["Zoë 000", "Zoë 001 blocked"]
    seen = names(operator) + names(operator.follow("Next")) + names(operator.follow("Next"))
    assert seen == [f"k{n:03}" for n in range(101)]
    operator.follow("Revoke the key k100").press("Revoke key").follow("Back to the list")
    operator.sees("51 to 100 of 100")
    assert names(operator.follow("First page").filter(credential="K09")) == seen[90:100]
    operator.filter(credential="k100").sees("No keys match")
    operator.follow("Clear").sees("1 to 50 of 101")
