"""People click twice, go back and reload. In Chromium, with 200 ms of delay on the network."""

import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from support.accessibility import assert_accessible
from support.chromium import click_as_the_page_arrives
from support.issuers import oidc_login, oidc_provider
from support.recorder import Recorder, Reply
from support.running import free_port
from support.sdks import DRIVERS, TYPESCRIPT_SDKS, SdkError, node_command, official_client
from support.sign_in import bearer, challenge_of, query_of, secret
from support.vendor import ALICE, BOB, PASSTHROUGH, call

HTML = {"Content-Type": "text/html"}


class Person:
    """Someone with a browser, and the site of the client that they connect."""

    def __init__(self, page, client_site):
        self.page, self.callback = page, f"{client_site.url}/callback"
        self.posts = []
        page.on("request", lambda request: request.method == "POST" and self.posts.append(request))
        network = page.context.new_cdp_session(page)
        network.send("Network.enable")
        slow = {"offline": False, "latency": 200, "downloadThroughput": -1, "uploadThroughput": -1}
        network.send("Network.emulateNetworkConditions", slow)

    def app(self, site, **metadata):
        return site.app(redirect_uri=self.callback, **metadata)

    def open(self, app, **changes):
        self.page.goto(f"{app.base}/oauth/authorize?{urlencode(app.parameters(**changes))}")

    def type_key(self, key):
        self.page.get_by_label("API key").fill(key)

    def press(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=name).click()

    def double_click(self, name, until=None):
        """From inside the page, since Playwright waits out the first click's navigation."""
        before = len(self.posts)
        twice = "button => { button.click(); setTimeout(() => button.click(), 100); }"
        self.page.get_by_role("button", name=name).evaluate(twice)
        # Not `wait_for_url`, which fails when the second click cancels the first navigation.
        expect(self.page).to_have_url(re.compile(f"^{until or self.callback}"))
        assert len(self.posts) == before + 2
        return query_of(self.page.url)

    def returned(self):
        """What the client was told."""
        self.page.wait_for_url(f"{self.callback}?*")
        return query_of(self.page.url)

    def go_back_to_the_app(self):
        self.page.get_by_role("link", name="Back to").click()
        return self.returned()

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text)

    def boxes(self):
        """Each scope, whether it is ticked, and what is said beside it."""
        read = """rows => rows.map(row => [row.control.value, row.control.checked,
            row.querySelector("small")?.textContent ?? ""])"""
        return self.page.locator(".options label").evaluate_all(read)


@pytest.fixture
def person(browser):
    with Recorder(Reply(b"<p>Done", headers=HTML)) as client_site, browser.new_context() as context:
        yield Person(context.new_page(), client_site)


class Login:
    """Gives the mock provider a login page, and a token endpoint that takes 150 ms."""

    def __init__(self, mock):
        self.mock, self.outcome = mock, {"code": "c"}
        mock.answers["/auth"] = self._page
        mock.answers["/token"] = self.tokens

    def _page(self, _):
        request = self.mock.requests[-1]
        if request.method == "GET":
            return Reply(b'<form method="post"><button>Log in</button></form>', headers=HTML)
        self.sent = dict(request.query)
        back = urlencode(self.outcome | {"state": secret(self.sent["state"])})
        return Reply(b"", 303, {"Location": f"{self.sent['redirect_uri']}?{back}"})

    def tokens(self, _):
        time.sleep(0.15)
        claims = {"iss": self.mock.url, "aud": "transom", "sub": "carol", "exp": time.time() + 60}
        id_token = self.mock.signers[0].sign(claims | {"nonce": self.sent["nonce"]})
        return Reply({"access_token": ALICE, "id_token": id_token})


def with_login(deploy, url, port=0, **more):
    return deploy(oidc_login(url, **more), port=port)


def test_a_double_click_on_allow_or_deny_reaches_the_client(person, issuer, upstream, vendor):
    upstream.reply = lambda request: time.sleep(0.15) or vendor(request)
    app = person.app(issuer)
    person.open(app)
    person.type_key(ALICE)
    tokens = app.redeem(person.double_click("Allow")["code"]).json()
    assert issuer.status(tokens["access_token"]) == 200
    person.open(app)
    assert person.double_click("Deny")["error"] == "access_denied"


def test_a_double_click_on_the_way_to_the_login_or_at_it_reaches_the_client(person, deploy, mock):
    Login(mock)
    app = person.app(with_login(deploy, mock.url))
    person.open(app)
    person.double_click("Allow", until=mock.url)
    assert app.redeem(person.double_click("Log in")["code"]).status_code == 200
    assert len(mock.forms("/token")) == 1


def test_back_and_reload_after_a_success_say_that_it_succeeded(person, issuer):
    app = person.app(issuer, client_name="Notes")
    person.open(app)
    for key in ("wrong", ALICE):
        person.type_key(key)
        person.press("Allow")
    tokens = app.redeem(person.returned()["code"]).json()
    person.page.go_back()
    person.page.reload()
    person.sees("You have already allowed this")
    expect(person.page.get_by_role("alert")).to_have_count(0)
    person.type_key(ALICE)
    person.press("Allow")
    person.sees("Notes is connected")
    assert len(person.posts) == 3
    assert issuer.status(tokens["access_token"]) == 200


def test_a_provider_that_fails_or_hangs_leads_back_or_to_another_try(
    person, deploy, mock, monkeypatch
):
    monkeypatch.setattr("transom.auth.provider.TIMEOUT_SECONDS", 1)
    login = Login(mock)
    app = person.app(with_login(deploy, mock.url))
    mock.answers["/token"] = Reply({}, 500)
    person.open(app)
    person.press("Allow")
    person.press("Log in")
    person.sees("failed to answer us. The fault is on our side.")
    told = person.go_back_to_the_app()
    assert (told["error"], told["state"]) == ("temporarily_unavailable", app.state)

    mock.answers["/token"] = lambda _: time.sleep(1.5) or Reply({})
    person.open(app)
    person.press("Allow")
    person.press("Log in")
    person.sees("failed to answer us")
    mock.answers["/token"] = login.tokens
    person.page.get_by_role("link", name="Try the login again").click()
    person.press("Log in")
    assert app.redeem(person.returned()["code"]).status_code == 200


def test_an_expired_consent_or_login_leads_back_and_tells_the_client(person, deploy, mock, later):
    Login(mock)
    app = person.app(with_login(deploy, mock.url))
    for steps in (["Allow"], ["Allow", "Log in"]):
        person.open(app)
        for step in steps[:-1]:
            person.press(step)
        later(600)
        person.page.context.clear_cookies(name="transom-consent")
        person.press(steps[-1])
        person.sees("has expired")
        told = person.go_back_to_the_app()
        assert (told["error"], told["state"]) == ("access_denied", app.state)


def test_a_providers_refusal_is_shown_as_text_and_passed_on(person, deploy, mock):
    reason = '<img src=x onerror="alert(1)"> You are not assigned to this app.'
    Login(mock).outcome = {"error": "access_denied", "error_description": reason}
    person.open(person.app(with_login(deploy, mock.url)))
    person.press("Allow")
    person.press("Log in")
    person.sees(reason)
    assert person.page.locator("img").count() == 0
    told = person.go_back_to_the_app()
    assert told["error"] == "access_denied" and "not assigned" in told["error_description"]


def test_less_access_replaces_more_and_a_request_for_more_says_what_is_new(person, issuer):
    def allow():
        person.type_key(ALICE)
        person.press("Allow")
        return app.redeem(person.returned()["code"]).json()

    app = person.app(issuer)
    person.open(app)
    assert person.boxes() == [["read", True, ""], ["write", True, ""]]
    first = allow()
    assert call(issuer.client(first["access_token"]), "addNote").status_code == 200
    person.open(app)
    person.page.get_by_label("create, change and delete").uncheck()
    reader = issuer.client(allow()["access_token"])
    assert call(issuer.client(first["access_token"]), "addNote").status_code == 401

    # The official clients add the challenge's scopes to those that they first asked for.
    person.open(app, scope=f"read write {challenge_of(call(reader, 'addNote'))['scope']}")
    assert person.boxes() == [
        ["read", True, "Already allowed"],
        ["write", False, "More than it needs now"],
        ["notes:write", True, "New"],
    ]
    assert allow()["scope"] == "read notes:write"


def test_a_read_only_login_is_promised_no_write_and_sent_to_no_second_sign_in(
    person, issuer, deploy, mock
):
    Login(mock)
    site = with_login(deploy, mock.url, grant_scopes=["read"])
    app = person.app(site)
    person.open(app)
    assert person.boxes() == [["read", True, ""]]
    person.press("Allow")
    person.press("Log in")
    clients = [site.client(app.redeem(person.returned()["code"]).json()["access_token"])]

    app = person.app(issuer)
    person.open(app)
    person.sees("with a read-only key, it can only read")
    person.type_key(issuer.new_key(scopes=["read"]))
    person.press("Allow")
    clients.append(issuer.client(app.redeem(person.returned()["code"]).json()["access_token"]))
    for client in clients:
        problem = client.call("addNote").problem
        assert problem["code"] == "insufficient_scope" and "Sign in again" not in problem["detail"]


def test_the_python_client_shows_which_scope_a_token_lacks(person, deploy):
    site = deploy({"passthrough": PASSTHROUGH, "oauth": {}, "challenge_body": "problem"})
    app = person.app(site)
    person.open(app, scope="read")
    person.type_key(ALICE)
    person.press("Allow")
    token = app.redeem(person.returned()["code"]).json()["access_token"]
    with (
        official_client("python-2.3.0", site.url, bearer(token)) as client,
        pytest.raises(SdkError, match="needs the scope notes:write"),
    ):
        client.call("addNote")


def test_a_reload_an_empty_choice_and_an_outage_cost_neither_a_try_nor_the_key(
    person, issuer, upstream, vendor
):
    app, page = person.app(issuer), person.page
    person.open(app, scope="read")
    person.type_key("wrong")
    person.press("Allow")
    for _ in range(5):
        page.reload()
    assert len(person.posts) == 1
    person.sees("That key was not accepted")

    person.type_key(ALICE)
    page.get_by_label("Read your data").uncheck()
    person.press("Allow")
    person.sees("Tick at least one")
    assert ALICE not in page.content()
    page.get_by_label("Read your data").check()
    upstream.reply = Reply({}, 502)
    person.press("Allow")
    person.sees("We could not check your key just now. The fault is on our side.")
    upstream.reply = vendor
    person.press("Allow")
    assert app.redeem(person.returned()["code"]).json()["scope"] == "read"


def test_a_customer_of_a_real_provider_connects_two_apps_and_ends_one(person, deploy, tmp_path):
    port, page = free_port(), person.page
    with oidc_provider(tmp_path, f"http://127.0.0.1:{port}/oauth/callback") as provider:
        site, tokens = with_login(deploy, provider, port), []
        for name in ("Notes", "<b>Diary"):
            app = person.app(site, client_name=name)
            person.open(app)
            person.press("Allow")
            if not tokens:
                page.locator("[name=login]").fill("carol")
                page.locator("[name=password]").fill("any")
                person.press("Sign-in")
            person.press("Continue")
            tokens.append(app.redeem(person.returned()["code"]).json()["access_token"])

        page.goto(f"{site.base}/connections")
        person.press("Sign in")
        person.sees("Signed in as carol")
        expect(page.get_by_role("heading", level=2)).to_have_text(["Notes", "<b>Diary"])
        person.press("Disconnect Notes")
        person.press("Disconnect")
        expect(page.get_by_role("heading", level=2)).to_have_text(["<b>Diary"])
        assert [site.status(token) for token in tokens] == [401, 200]

        person.press("Sign out carol")
        person.press("Sign in")
        page.locator("[name=login]").fill("dave")
        page.locator("[name=password]").fill("any")


@pytest.mark.parametrize("sdk", ["typescript-1.32.3", "typescript-2.6.0"])
def test_a_web_app_that_redeems_in_its_callback_survives_a_double_click(
    person, issuer, command, sdk
):
    port, page = free_port(), person.page
    options = node_command(DRIVERS / "web_app.mjs", TYPESCRIPT_SDKS[sdk], issuer.url, port)
    twice = "(button, gap) => { button.click(); setTimeout(() => button.click(), gap); }"
    app = f"http://127.0.0.1:{port}"
    with subprocess.Popen(**options, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            # The app's pause decides whether the second click comes before or after it redeems.
            clicks = [(120, 0), (300, 0), (500, 0), (300, 600), (500, 600)]
            for count, (gap, pause) in enumerate(clicks, 1):
                page.goto(f"{app}/connect?pause={pause}")
                person.type_key(ALICE)
                page.get_by_role("button", name="Allow").evaluate(twice, gap)
                expect(page.locator("body")).to_contain_text("is connected")
                assert issuer.anonymous.http.get(f"{app}/whoami").text == "alice", (gap, pause)
                assert len(on_a_thread(command.json, "grants", "list")) == count
        finally:
            process.kill()


def on_a_thread(function, *arguments):
    """For a function that runs an event loop, since Playwright has one on this thread."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


@pytest.mark.parametrize("first_try", [[], ["wrong"]], ids=["at once", "after an error"])
@pytest.mark.parametrize("button", ["Deny", "Allow"])
def test_back_and_then_deny_or_less_ends_the_access(person, issuer, button, first_try):
    app = person.app(issuer)
    person.open(app)
    for key in (*first_try, ALICE):
        person.type_key(key)
        person.press("Allow")
    token = app.redeem(person.returned()["code"]).json()["access_token"]
    person.page.go_back()
    person.page.get_by_label("create, change and delete").uncheck()
    person.type_key(ALICE)
    assert issuer.status(token) == 200
    person.press(button)
    assert issuer.status(token) == 401  # Even if the client never redeems a second code.
    if button == "Allow":
        assert app.redeem(person.returned()["code"]).json()["scope"] == "read"


@pytest.mark.parametrize("where", ["here", "at the provider"])
def test_back_and_deny_ends_a_grant_that_was_made_at_the_provider(person, deploy, mock, where):
    login = Login(mock)
    site = with_login(deploy, mock.url)
    app = person.app(site)
    person.open(app)
    person.press("Allow")
    person.press("Log in")
    token = app.redeem(person.returned()["code"]).json()["access_token"]
    person.page.go_back()
    if where == "here":
        person.page.go_back()
    login.outcome = {"error": "access_denied"}
    person.press("Deny" if where == "here" else "Log in")
    assert person.returned()["error"] == "access_denied"
    assert site.status(token) == 401


def test_disconnect_asks_first_and_no_stray_click_ends_an_app(person, issuer):
    names, page = ("Notes", "Diary"), person.page
    tokens = [issuer.app(client_name=name).sign_in(ALICE)["access_token"] for name in names]
    assert issuer.status(tokens[0]) == 200
    page.goto(f"{issuer.base}/connections")
    person.type_key(ALICE)
    person.press("Sign in")
    person.press("Disconnect Notes")
    for named in (
        "Disconnect this app?",
        "Notes",
        "access to alice",
        "Read your data",
        "Last used",
    ):
        person.sees(named)
    assert_accessible(page)
    click_as_the_page_arrives(page.get_by_role("button", name="Disconnect"))
    page.reload()
    assert len(person.posts) == 1 and issuer.status(tokens[0]) == 200

    person.double_click("Disconnect", until=rf"{issuer.base}/connections\?form=")
    person.sees("Notes no longer has access")
    page.go_back()
    person.sees("That app is not connected to this account")
    expect(page.get_by_role("heading", level=2)).to_have_text(["Diary"])
    assert [issuer.status(token) for token in tokens] == [401, 200]


def test_on_a_phone_the_error_is_on_screen_and_a_paste_replaces_a_kept_key(
    person, issuer, upstream, vendor
):
    app, page = person.app(issuer), person.page
    page.set_viewport_size({"width": 320, "height": 480})
    person.open(app)
    for key, reply in (("wrong", vendor), ("still wrong", vendor), (BOB, Reply({}, 502))):
        upstream.reply = reply
        person.type_key(key)
        person.press("Allow")
        expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
        expect(page.get_by_label("API key")).to_be_in_viewport()
    upstream.reply = vendor
    page.get_by_label("API key").click()
    page.keyboard.insert_text(ALICE)
    person.press("Allow")
    token = app.redeem(person.returned()["code"]).json()["access_token"]
    assert issuer.client(token).call("whoami").data["id"] == "alice"


@pytest.mark.parametrize("error", ["temporarily_unavailable", "server_error"])
def test_a_providers_outage_is_no_refusal_and_can_be_tried_again(person, deploy, mock, error):
    login = Login(mock)
    login.outcome = {"error": error}
    app = person.app(with_login(deploy, mock.url))
    person.open(app)
    person.press("Allow")
    person.press("Log in")
    person.sees("failed to answer us")
    login.outcome = {"code": "c"}
    person.page.get_by_role("link", name="Try the login again").click()
    person.press("Log in")
    assert app.redeem(person.returned()["code"]).status_code == 200
