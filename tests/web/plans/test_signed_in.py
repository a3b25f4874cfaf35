"""With sign-in, a plan's page opens only for a person who has signed in as its account."""

import time

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from support import workspaces
from support.client import Client
from support.issuers import CLIENT, MockIssuer, oidc_login
from support.logins import PASSWORD_EXCHANGE, PASSWORDS, LoginVendor, exchange_login, oauth2_login
from support.plan_pages import ASKS, Visitor, alert_of, ask_to_delete, form_of, rows_of, status_of
from support.recorder import Recorder, Reply
from support.running import wait_until
from support.sign_in import Connections, bearer, followed, link_to, query_of
from support.vendor import ALICE, BOB, DOCUMENT, KEY_LOGIN, PASSTHROUGH, Vendor
from transom import Caller, Server
from transom.cli import main

WAITING = "Waiting for your approval"
KEYS = {"keys": True}
each_key_login = pytest.mark.parametrize(
    "auth", [KEYS, KEYS | {"oauth": {}}], ids=["keys", "oauth"]
)


@pytest.fixture
def with_vendor(upstream, desk):
    """Makes `vendor` answer all that is not about tickets."""

    def add(vendor):
        upstream.reply = lambda sent: (desk if sent.path.startswith("/tickets") else vendor)(sent)
        return vendor

    return add


@pytest.fixture
def mock():
    with MockIssuer() as server:
        yield server


def is_sign_in(page):
    return "Sign in</button>" in page.text and not rows_of(page)


def comparable(page, url):
    """The page without what differs for each address and each visit."""
    text = page.text.replace(url.rpartition("/")[2], "")
    return page.status_code, text.replace(form_of(page).get("request", " "), " ")


@each_key_login
def test_only_the_plans_account_learns_that_it_exists(deploy, desk, auth):
    site = deploy(auth=auth, is_public=True)
    carol, dave = site.new_key("carol"), site.new_key("dave")
    visitor = Visitor(ask_to_delete(site.client(carol)))
    unknown = Visitor(f"{site.base}/plans/{'0' * 24}", visitor.http)
    assert is_sign_in(visitor.open())
    assert comparable(visitor.open(), visitor.url) == comparable(unknown.open(), unknown.url)

    refused = visitor.sign_in(dave)
    assert (refused.status_code, rows_of(refused)) == (404, {})
    assert comparable(visitor.open(), visitor.url) == comparable(unknown.open(), unknown.url)
    assert visitor.press("approve").status_code == 404

    assert is_sign_in(visitor.press("sign-out"))
    assert status_of(visitor.sign_in(carol)) == WAITING
    assert status_of(visitor.press("approve")) == "Approved"
    assert site.client(carol).call("deleteTicket", id=3).structured
    assert 3 not in desk.tickets


def test_the_agents_token_neither_opens_the_page_nor_signs_in(deploy, with_vendor):
    with_vendor(Vendor())
    site = deploy(auth=KEY_LOGIN, is_public=True)
    token = site.app().sign_in(ALICE)["access_token"]
    url = ask_to_delete(site.client(token))
    person = Visitor(url)
    account = form_of(person.sign_in(ALICE))["account"]
    for credential in (token, ALICE):
        agent = Visitor(url, Client("", bearer(credential)).http)
        assert is_sign_in(agent.open())
        assert is_sign_in(
            agent.send(form_of(agent.open()) | {"action": "approve", "account": account})
        )
    assert "not accepted" in alert_of(Visitor(url).sign_in(token))
    assert status_of(person.open()) == WAITING


def test_an_external_issuers_token_is_no_login_even_to_an_authenticator(deploy, mock):
    def with_authenticator(server):
        server.authenticator(lambda headers: Caller("carol", "carol"))
        return server.app

    auth = {"issuer": {"url": mock.url} | CLIENT}
    site = deploy(auth=auth, is_public=True, host=with_authenticator)
    claims = {"iss": mock.url, "aud": site.url, "sub": "carol", "scope": "read write"}
    token = mock.signers[0].sign(claims | {"exp": time.time() + 3600})
    visitor = Visitor(ask_to_delete(site.client(token)))
    assert "not accepted" in alert_of(visitor.sign_in(token))
    assert status_of(visitor.sign_in("a-key-of-carol")) == WAITING


def test_the_session_is_that_of_the_connected_apps(deploy):
    site = deploy(auth=KEYS | {"oauth": {}}, is_public=True)
    key, connections = site.new_key(), Connections(site.base)
    visitor = Visitor(ask_to_delete(site.client(key)), connections.http)
    connections.sign_in(key)
    assert status_of(visitor.open()) == WAITING
    visitor.press("sign-out")
    assert is_sign_in(connections.open())


@each_key_login
@pytest.mark.parametrize("event", ["signed out", "timed out", "revoked", "blocked", "switched"])
def test_a_form_is_refused_once_its_sign_in_is_gone(deploy, store_url, run_sql, auth, event):
    site = deploy(auth=auth, is_public=True)
    agent, own = site.new_key("agent", account="carol"), site.new_key("own", account="carol")
    visitor = Visitor(ask_to_delete(site.client(agent)))
    stale = visitor.sign_in(own)
    if event in ("signed out", "switched"):
        visitor.press("sign-out")
    if event == "switched":
        visitor.sign_in(site.new_key("dave"))
    elif event == "timed out":
        run_sql("UPDATE transom_records SET expires = expires - 901")
    elif event == "revoked":
        site.revoke_key("own")
    elif event == "blocked":
        assert main(["accounts", "block", "carol", "--store", store_url]) == 0
        wait_until(lambda: site.status(agent) == 403, "the block to be seen")

    page = visitor.press("approve", on=stale)
    assert (page.status_code, rows_of(page)) == (409 if event == "switched" else 403, {})
    assert alert_of(page)
    if event == "blocked":
        assert main(["accounts", "unblock", "carol", "--store", store_url]) == 0
        wait_until(lambda: site.status(agent) == 200, "the block to end")
    assert status_of(Visitor(visitor.url).sign_in(agent)) == WAITING


def test_a_forged_form_is_refused(deploy):
    site = deploy(auth=KEYS)
    key = site.new_key()
    visitor = Visitor(ask_to_delete(site.client(key)))
    form = form_of(visitor.sign_in(key)) | {"action": "approve"}
    for page in (
        visitor.send(form | {"form_token": "forged"}),
        visitor.send(form, {"Origin": "http://127.0.0.1:1"}),
    ):
        assert page.status_code == 403
        assert page.url.join(link_to(page, "Back to the changes")) == visitor.url
    assert status_of(visitor.open()) == WAITING


def test_guesses_at_a_key_are_limited_without_the_issuer_too(deploy, with_vendor, upstream):
    with_vendor(Vendor())
    site = deploy(auth={"passthrough": PASSTHROUGH})
    visitor = Visitor(ask_to_delete(site.client(ALICE)))
    form = form_of(visitor.open())
    for guess in range(5):
        visitor.send(form | {"key": f"acme_guess-{guess}"})
    assert "this sign-in is over" in visitor.send(form | {"key": ALICE}).text
    assert Visitor(visitor.url).sign_in(BOB).status_code == 404
    assert status_of(visitor.sign_in(ALICE)) == WAITING


def test_an_account_of_the_same_name_in_another_tenant_is_refused(deploy):
    def with_authenticator(server):
        @server.authenticator
        def identify(headers):
            tenant = headers["authorization"].removeprefix("Bearer key-of-")
            return Caller("42", "42", attributes={"tenant": tenant})

        return server.app

    auth = {"attributes": {"tenant": {"header": "X-Tenant"}}}
    site = deploy(auth=auth, host=with_authenticator, upstream={"shared": True})
    url = ask_to_delete(site.client("key-of-north"))
    assert Visitor(url).sign_in("key-of-south", tenant="north").status_code == 404
    assert status_of(Visitor(url).sign_in("key-of-north")) == WAITING


def test_an_account_of_the_same_name_in_another_region_is_refused(connect, upstream):
    upstream.reply = Vendor()
    with Recorder(Vendor()) as eu:
        eu.reply.accounts = {BOB: "alice"}
        region = {"choices": {"us": upstream.url, "eu": eu.url}, "default": "us"}
        settings = {
            "auth": {"passthrough": PASSTHROUGH, "attributes": {"region": region}},
            "upstream": {"url": "{caller.region}"},
            "tools": {"override": {"addNote": ASKS}},
        }
        server = Server(settings=settings)
        server.add_openapi(DOCUMENT)
        url = connect(server, bearer(ALICE)).call("addNote").problem["url"]
        assert Visitor(url).sign_in(BOB, region="eu").status_code == 404
        assert status_of(Visitor(url).sign_in(ALICE, region="us")) == WAITING


def test_a_change_says_which_workspace_it_is_in(deploy, with_vendor):
    with_vendor(workspaces.WorkspaceApi())
    site = deploy(auth=workspaces.AUTH, upstream={"headers": workspaces.HEADER})
    url = site.client(ALICE).call("deleteTicket", id=3, workspace="south").problem["url"]
    assert "ID 3 Workspace south" in rows_of(Visitor(url).sign_in(ALICE))[1]


def test_a_person_signs_in_with_a_password(deploy, with_vendor):
    with_vendor(LoginVendor())
    site = deploy(auth=exchange_login(PASSWORD_EXCHANGE), is_public=True)
    app, alice = site.app(), {"user": "alice", "password": PASSWORDS["alice"]}
    token = app.redeem(query_of(app.consent(**alice))["code"]).json()["access_token"]
    url = ask_to_delete(site.client(token))
    assert Visitor(url).sign_in(user="bob", password=PASSWORDS["bob"]).status_code == 404
    assert status_of(Visitor(url).sign_in(**alice)) == WAITING


@pytest.mark.parametrize("kind", ["oauth2", "oidc"])
def test_a_login_at_the_vendor_comes_back_to_the_plan(deploy, with_vendor, mock, kind):
    vendor = with_vendor(LoginVendor())

    def log_in(http, sent_away, user):
        callback = vendor.approve(sent_away.headers["location"], user)
        if kind == "oidc":
            claims = {"iss": mock.url, "aud": "transom", "sub": user, "exp": time.time() + 60}
            id_token = mock.signers[0].sign(claims | {"nonce": query_of(sent_away)["nonce"]})
            mock.answers["/token"] = Reply({"access_token": "a", "id_token": id_token})
        return followed(http, http.get(callback))

    site = deploy(
        auth=oidc_login(mock.url) if kind == "oidc" else oauth2_login(),
        is_public=True,
        prefix="/agents",
        host=mounted,
    )
    app = site.app()
    code = query_of(log_in(app.http, app.consent(), "alice"))["code"]
    visitor = Visitor(ask_to_delete(site.client(app.redeem(code).json()["access_token"])))

    denied = {"error": "access_denied", "state": query_of(visitor.sign_in())["state"]}
    page = visitor.http.get(f"{site.base}/oauth/callback", params=denied)
    assert link_to(page, "Back to the changes") == visitor.url
    assert log_in(visitor.http, visitor.sign_in(), "bob").status_code == 404
    visitor.press("sign-out")
    page = log_in(visitor.http, visitor.sign_in(), "alice")
    assert (page.url, status_of(page)) == (visitor.url, WAITING)


def mounted(server):
    return Starlette(routes=[Mount("/agents", server.app)], lifespan=server.lifespan)


@pytest.mark.parametrize("is_public", [False, True])
def test_a_key_signs_in_under_a_prefix_with_no_console(deploy, is_public):
    place = {"prefix": "/agents", "host": mounted, "is_public": is_public}
    site = deploy(auth=KEYS, server={"console": False}, **place)
    key = site.new_key()
    visitor = Visitor(ask_to_delete(site.client(key)))
    visitor.sign_in(key)
    assert status_of(visitor.press("approve")) == "Approved"


def test_a_store_outage_gives_a_page_and_signs_nobody_out(deploy, run_sql):
    site = deploy(auth=KEYS)
    key = site.new_key()
    visitor = Visitor(ask_to_delete(site.client(key)))
    stale = visitor.sign_in(key)
    run_sql("ALTER TABLE transom_records RENAME TO away")
    for page in (visitor.open(), visitor.press("approve", on=stale)):
        assert (page.status_code, "The fault is on our side" in page.text) == (503, True)
    run_sql("ALTER TABLE away RENAME TO transom_records")
    assert status_of(visitor.open()) == WAITING
