"""Either side ends a sign-in: the customer at /connections, the operator with commands."""

import asyncio
import time

import pytest

from support.issuers import CLIENT, oidc_login
from support.recorder import Reply
from support.sign_in import (
    Connections,
    answer_consent,
    error_of,
    link_to,
    query_of,
    secret,
    way_back,
)
from support.vendor import ALICE, BOB, KEY_LOGIN, PASSTHROUGH
from transom import Caller, Server
from transom.auth import CallerRef


def test_a_customer_ends_one_of_two_apps_and_the_other_goes_on(store_url, issuer, deploy, later):
    other_worker = deploy(KEY_LOGIN, beside=issuer)
    notes, diary = issuer.app(client_name="Notes"), issuer.app(client_name="Diary")
    tokens = [app.sign_in(ALICE) for app in (notes, notes, diary)]
    bobs = notes.sign_in(BOB)
    issuer.app(client_name="Never finished").code(ALICE)
    page = Connections(issuer.base)
    listing = page.sign_in(ALICE)
    assert page.apps(listing) == ["Notes", "Diary"]
    assert listing.text.count("No use on record") == 2
    assert [other_worker.status(each["access_token"]) for each in tokens] == [200] * 3
    assert page.open().text.count("Last used") == 2

    for _ in range(2):
        assert page.apps(page.disconnect(notes.id)) == ["Diary"]
    later(5)
    statuses = [other_worker.status(each["access_token"]) for each in (*tokens, bobs)]
    assert statuses == [401, 401, 200, 200]
    assert error_of(notes.refresh(tokens[0])) == (400, "invalid_grant")
    assert diary.refresh(tokens[2]).status_code == 200


def test_the_page_shows_and_ends_only_its_own_accounts_grants(issuer):
    app = issuer.app(client_name="Bob's")
    token = app.sign_in(BOB)["access_token"]
    page = Connections(issuer.base)
    assert "No app can use" in page.sign_in(ALICE).text
    page.disconnect(app.id)
    stranger = Connections(issuer.base)
    assert "still connected" in stranger.disconnect(app.id).text
    assert issuer.status(token) == 200


def test_a_button_ends_only_the_grants_that_its_page_showed(issuer):
    app, page = issuer.app(client_name="Notes"), Connections(issuer.base)
    shown = app.sign_in(ALICE)
    page.sign_in(ALICE)
    button = page.button(app.id)
    done = page.post(**button)
    assert "Notes no longer has access" in done.text
    later = app.sign_in(ALICE)
    assert "no longer has access" not in page.http.get(done.url).text
    assert "Notes has connected again" in page.post(**button).text
    assert [issuer.status(each["access_token"]) for each in (shown, later)] == [401, 200]


def test_a_tab_that_shows_another_account_ends_nothing_and_says_so(issuer):
    app, page = issuer.app(client_name="Notes"), Connections(issuer.base)
    tokens = [app.sign_in(key)["access_token"] for key in (ALICE, BOB)]
    page.sign_in(ALICE)
    disconnect, sign_out = page.button(app.id), page.fields() | {"action": "sign-out"}
    page.post(**sign_out)
    page.sign_in(BOB)
    assert "another account, so Notes was not disconnected" in page.post(**disconnect).text
    assert "another account, so you were not signed out" in page.post(**sign_out).text
    assert "Signed in as" in page.open().text
    assert {issuer.status(token) for token in tokens} == {200}


def test_a_session_opens_only_the_server_that_made_it(issuer, deploy):
    page, elsewhere = Connections(issuer.base), Connections(deploy(KEY_LOGIN).base)
    page.sign_in(ALICE)
    elsewhere.http = page.http
    assert ["Signed in as" in each.open().text for each in (page, elsewhere)] == [True, False]


def test_a_blocked_customer_can_reach_support_or_use_another_account(deploy, command, later):
    site = deploy(KEY_LOGIN, server={"support_url": "https://acme.example/help"})
    app, page = site.app(), Connections(site.base)
    page.sign_in(ALICE)
    command("accounts", "block", "alice")
    later(5)
    for blocked in (page.open(), page.sign_in(ALICE), app.consent(ALICE)):
        assert blocked.status_code == 403 and 'help" target="_blank">Contact' in blocked.text
    assert "Signed in as" in page.sign_in(BOB).text
    form = app.http.get(blocked.url.join(link_to(blocked, "Use another account")))
    assert "code" in query_of(answer_consent(app.http, form, BOB))


def test_a_customer_who_is_blocked_at_the_provider_is_asked_who_they_are(
    deploy, mock, come_back, command
):
    command("accounts", "block", "carol")
    app = deploy(oidc_login(mock.url)).app()
    blocked = come_back(app)
    form = app.http.get(blocked.url.join(link_to(blocked, "Use another account")))
    assert "login" in query_of(answer_consent(app.http, form))["prompt"].split()
    assert "code" in query_of(come_back(app, sub="dave"))
    assert "login" not in query_of(app.consent()).get("prompt", "")


def test_a_forged_form_changes_nothing(issuer):
    app = issuer.app()
    token = app.sign_in(ALICE)["access_token"]
    page, attacker = Connections(issuer.base), Connections(issuer.base)
    listing = page.sign_in(ALICE)
    assert listing.headers["x-frame-options"] == "DENY"
    assert "frame-ancestors 'none'" in listing.headers["content-security-policy"]
    assert listing.headers["cache-control"] == "no-store"
    forged = [{"form_token": each} for each in ("", "é", attacker.fields()["form_token"])]
    for origin in ("https://elsewhere.example", "null", "http://127.0.0.1:1", "http://["):
        forged.append({"headers": {"Origin": origin}})
    assert {page.disconnect(app.id, **each).status_code for each in forged} == {403}
    assert page.disconnect(app.id, padding="x" * 20_000).status_code == 413
    assert issuer.status(token) == 200
    page.disconnect(app.id, headers={"Origin": issuer.base})
    assert issuer.status(token) == 401


def test_guesses_have_the_consent_pages_limits(deploy):
    page = Connections(deploy(KEY_LOGIN | {"limits": {"failures": 6, "authorizations": 10}}).base)
    form = page.fields()
    answers = [page.post(**form, key=key) for key in ("a", "a", "b", "c", "d", "e", ALICE)]
    assert ["was not accepted" in each.text for each in answers] == [True] * 5 + [False] * 2
    assert "5 keys" in answers[-1].text and way_back(answers[-1]) == page.url
    assert [page.sign_in(key).status_code for key in ("f", "g", "h")] == [400, 429, 429]
    assert page.sign_in(ALICE).status_code == 429


def test_a_session_ends_with_its_key_its_time_or_a_sign_out(issuer, later):
    key = issuer.new_key("carol")
    pages = [Connections(issuer.base) for _ in range(3)]
    for page, each in zip(pages, (key, ALICE, ALICE), strict=True):
        page.sign_in(each)
    cookies = dict(pages[1].http.cookies)
    issuer.revoke_key("carol")
    pages[1].post(**pages[1].fields(), action="sign-out")
    pages[1].http.cookies.update(cookies)
    assert ["Signed in as" in page.open().text for page in pages] == [False, False, True]
    later(900)
    assert "Signed in as" not in pages[2].open().text


def test_a_login_at_one_servers_provider_opens_no_other_server(deploy, mock, issuer):
    site = deploy(oidc_login(mock.url))
    page, elsewhere = Connections(site.base), Connections(issuer.base)
    sent = query_of(page.http.post(page.url, data=page.fields()))
    assert sent["scope"] == "openid"
    claims = {"iss": mock.url, "aud": "transom", "sub": "alice", "exp": time.time() + 60}
    id_token = mock.signers[0].sign(claims | {"nonce": sent["nonce"]})
    mock.answers["/token"] = Reply({"access_token": ALICE, "id_token": id_token})
    page.http.get(f"{site.base}/oauth/callback", params={"code": "c", "state": sent["state"]})
    elsewhere.http = page.http
    assert ["Signed in as" in each.open().text for each in (page, elsewhere)] == [True, False]


def test_the_operator_lists_grants_and_revokes_one(store_url, issuer, command, later):
    notes, diary = issuer.app(client_name="Notes"), issuer.app(client_name="Diary")
    first, second = notes.sign_in(ALICE, scope="read"), diary.sign_in(ALICE)
    notes.sign_in(issuer.new_key("reports", account="north"))
    diary.sign_in(issuer.new_key("gone"))
    issuer.revoke_key("gone")
    assert issuer.status(first["access_token"]) == 200

    rows = command.json("grants", "list")
    assert [
        (r["account"], r["client"], r["scopes"], r["login"], bool(r["last_used"])) for r in rows
    ] == [
        ("alice", "Notes", ["read"], "passthrough", True),
        ("alice", "Diary", ["read", "write"], "passthrough", False),
        ("north", "Notes", ["read", "write"], "key", False),
    ]
    assert command.json("grants", "list", "--account", "alice") == rows[:2]
    assert command("grants", "list") == 0 and rows[0]["id"] in command.stdout
    assert ALICE not in command.stdout

    assert command("grants", "revoke", rows[0]["id"]) == 0
    later(5)
    assert [issuer.status(each["access_token"]) for each in (first, second)] == [401, 200]
    for wrong in (rows[0]["id"], first["access_token"]):
        assert command("grants", "revoke", wrong) == 2
        assert "no grant with that id" in command.stderr and wrong not in command.stderr


def test_the_wrong_secret_is_not_taken_for_an_empty_list(issuer, command):
    issuer.app().sign_in(ALICE)
    command.config.write_text(f'server.secret = "{"x" * 32}"')
    assert command("grants", "list") == 2 and "another secret" in command.stderr


def test_a_block_holds_for_every_way_of_signing_in(
    store_url, deploy, mock, come_back, command, later
):
    keys = deploy(KEY_LOGIN)
    login = deploy(oidc_login(mock.url))
    external = deploy({"issuer": {"url": mock.url, "introspect": True} | CLIENT})
    claims = {"iss": mock.url, "aud": external.url, "sub": "alice", "exp": time.time() + 600}
    mock.answers["/introspect"] = Reply(claims | {"active": True})
    key, app, login_app = keys.new_key("alice"), keys.app(), login.app()
    tokens = app.sign_in(ALICE)
    logged_in = login_app.redeem(query_of(come_back(login_app, sub="alice"))["code"]).json()
    worker = deploy(KEY_LOGIN, beside=keys)
    callers = [
        (worker, key),
        (worker, ALICE),
        (worker, tokens["access_token"]),
        (worker, app.sign_in(key)["access_token"]),
        (login, logged_in["access_token"]),
        (external, mock.signers[0].sign(claims)),
        (external, secret("an-opaque-token")),
    ]
    assert {site.status(token) for site, token in callers} == {200}

    assert command("accounts", "block", "alice") == command("accounts", "block", "alice") == 0
    assert [row["account"] for row in command.json("accounts", "list")] == ["alice"]
    later(5)
    for site, token in callers:
        refusal = site.ping(token)
        assert (refusal.status_code, refusal.json()["error"]["data"]["code"]) == (
            403,
            "account_blocked",
        )
    assert worker.status(BOB) == 200
    assert error_of(app.refresh(tokens)) == (400, "invalid_grant")
    for page in (app.consent(ALICE), come_back(login_app, sub="alice")):
        assert "blocked" in page.text and query_of(way_back(page))["error"] == "access_denied"
    assert Connections(keys.base).sign_in(key).status_code == 403

    assert command("accounts", "unblock", "Alice") == 2 and "Did you mean alice?" in command.stderr
    assert command("accounts", "unblock", "alice") == 0
    later(5)
    assert {site.status(token) for site, token in callers} == {200}
    assert app.refresh(tokens).status_code == 200


def test_an_authenticators_caller_is_blocked_by_account_or_else_by_id(command, connect, store):
    async def authenticator(headers):
        return Caller(headers["x-id"], headers.get("x-account"))

    for account in ("north", "user-2"):
        command("accounts", "block", account)
    server = Server("acme", authenticator=authenticator, settings={"server": {"store": store}})
    client = connect(server)
    sent = [{"x-id": "user-1", "x-account": "north"}, {"x-id": "user-2"}, {"x-id": "user-3"}]
    assert [client.post("ping", headers=each).status_code for each in sent] == [403, 403, 200]


@pytest.mark.parametrize("account", ["", " ", "two\nlines", "x" * 257])
def test_what_cannot_be_an_account_is_not_blocked(command, account):
    assert command("accounts", "block", account) == 2 and "one line of text" in command.stderr


def test_blocks_outlast_an_outage_of_the_store_and_so_do_other_callers(
    store_url, deploy, command, run_sql, later
):
    command("accounts", "block", "alice")
    site = deploy({"passthrough": PASSTHROUGH})
    assert site.status(BOB) == 200
    run_sql("ALTER TABLE transom_records RENAME TO away")
    later(5, in_store=False)
    assert (site.status(ALICE), site.status(BOB)) == (403, 200)
    run_sql("ALTER TABLE away RENAME TO transom_records")


def test_an_earlier_caller_stays_active_until_their_key_grant_or_account_ends(
    issuer, command, later
):
    def on_its_loop(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, issuer.server._runtime.loop).result()

    authentication, app = issuer.server._runtime.authentication, issuer.app()
    key, tokens = issuer.new_key("carol"), app.sign_in(BOB)
    credentials = (key, app.sign_in(key)["access_token"], tokens["access_token"], BOB, ALICE)
    callers = [
        CallerRef.of(on_its_loop(authentication.identify({"authorization": f"Bearer {each}"}, "")))
        for each in credentials
    ]

    def active():
        return [on_its_loop(authentication.is_active(caller)) for caller in callers]

    assert active() == [True] * 5
    issuer.revoke_key("carol")
    app.post("revoke", token=tokens["refresh_token"])
    command("accounts", "block", "alice")
    later(5)
    assert active() == [False, False, False, True, False]
