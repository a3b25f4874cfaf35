from concurrent.futures import ThreadPoolExecutor
from copy import copy

import httpx
import pytest

from support.recorder import Reply
from support.sign_in import (
    CALLBACK,
    Connections,
    answer_consent,
    browser,
    form_token,
    query_of,
    way_back,
)
from support.vendor import ALICE, BOB, KEY_LOGIN


def test_a_bad_request_links_back_only_to_a_redirect_uri_that_is_registered(issuer):
    app = issuer.app()
    unsafe = [
        {"client_id": "0" * 32},
        {"client_id": None},
        {"redirect_uri": "https://elsewhere.example/callback"},
        {"redirect_uri": None},
        {"redirect_uri": [CALLBACK, "https://elsewhere.example/callback"]},
    ]
    for change in unsafe:
        page = app.authorize(**change)
        assert (page.status_code, way_back(page)) == (400, None), change
    safe = [
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge": "short"}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"resource": "https://elsewhere.example/mcp"}, "invalid_target"),
    ]
    for change, error in safe:
        page = app.authorize(**change)
        assert page.status_code == 400 and way_back(page).startswith(f"{CALLBACK}?")
        assert query_of(way_back(page)) == {"error": error, "state": app.state, "iss": issuer.base}


def test_the_form_works_in_the_browser_that_asked_and_for_ten_minutes(issuer, later):
    app, stranger = issuer.app(), issuer.app()
    page, second_tab, forgotten = app.authorize(), app.authorize(), app.authorize()
    stranger.authorize()
    for http in (browser(), stranger.http):
        assert answer_consent(http, page, ALICE).status_code == 400
    for origin in ("https://elsewhere.example", "null", "http://127.0.0.1:1"):
        assert answer_consent(app.http, page, ALICE, {"Origin": origin}).status_code == 403
    assert answer_consent(app.http, page, ALICE, {"Origin": issuer.base}).status_code == 303
    assert (
        query_of(answer_consent(app.http, second_tab, decision="deny"))["error"] == "access_denied"
    )
    assert answer_consent(app.http, second_tab, ALICE).status_code == 400
    cookie = {"Cookie": f"transom-consent={app.http.cookies['transom-consent']}"}
    later(600)
    assert answer_consent(browser(), forgotten, ALICE, cookie).status_code == 400


def test_allows_sent_at_once_to_two_workers_get_one_code(store_url, issuer, deploy, command):
    app = issuer.app()
    page = app.authorize()
    twin = copy(page)
    twin.request = httpx.Request("GET", f"{deploy(KEY_LOGIN, beside=issuer).base}/oauth/authorize")
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda each: answer_consent(app.http, each, ALICE), [page, twin] * 2)
    [code] = {query_of(answer)["code"] for answer in answers}
    tokens = app.redeem(code).json()
    # The client may have got the code four times, and drops its tokens if one use is refused.
    assert {app.redeem(code).json()["refresh_token"] for _ in range(3)} == {tokens["refresh_token"]}
    assert issuer.status(tokens["access_token"]) == 200
    assert len(command.json("grants", "list")) == 1
    assert app.redeem(code, code_verifier="v" * 43).status_code == 400
    assert issuer.status(tokens["access_token"]) == 200
    assert app.redeem(code).status_code == 400
    assert issuer.status(tokens["access_token"]) == 401


def test_a_repeat_claims_no_connection_that_does_not_stand(issuer, later):
    app = issuer.app()
    unused, revoked, denied = app.authorize(), app.authorize(), app.authorize()
    codes = [
        query_of(answer_consent(app.http, each, ALICE))["code"]
        for each in (unused, revoked, denied)
    ]
    app.post("revoke", token=app.redeem(codes[1]).json()["refresh_token"])
    token = app.redeem(codes[2]).json()["access_token"]
    assert "is connected" in answer_consent(app.http, denied, ALICE).text
    assert query_of(answer_consent(app.http, denied, decision="deny"))["error"] == "access_denied"
    assert issuer.status(token) == 401
    later(60)
    for page in (unused, revoked, denied):
        repeat = answer_consent(app.http, page, ALICE)
        assert "is connected" not in repeat.text
        assert query_of(way_back(repeat))["error"] == "access_denied"


def test_a_changed_form_token_leads_nowhere(issuer):
    app = issuer.app()
    page, other = app.authorize(), app.authorize()
    mixed = form_token(page).partition(".")[0] + "." + form_token(other).partition(".")[2]
    answer = answer_consent(app.http, page, ALICE, request=mixed)
    assert (answer.status_code, way_back(answer)) == (400, None)


def test_a_kept_key_works_only_in_its_own_form(issuer):
    app = issuer.app()
    again = app.consent(ALICE, scope=[])
    assert "Enter your API key" in app.consent().text
    assert "<form" not in browser().get(again.url).text
    [_] = {query_of(answer_consent(app.http, again, scope="read"))["code"] for _ in range(2)}
    assert "Kept" in again.text and "Kept" not in app.http.get(again.url).text


def test_less_access_ends_only_that_clients_grants_from_that_key(issuer):
    app, other_app = issuer.app(), issuer.app()
    key, second_key = issuer.new_key("one", account="north"), issuer.new_key("two", account="north")
    earlier = [
        app.sign_in(key, scope="notes:read"),
        app.sign_in(key),
        app.sign_in(second_key),
        other_app.sign_in(key),
    ]
    app.sign_in(key, scope="read")
    assert [issuer.status(each["access_token"]) for each in earlier] == [200, 401, 200, 200]


def test_less_access_counts_on_a_clock_that_is_behind_and_not_on_a_replay(issuer, later):
    app = issuer.app()
    wider = app.sign_in(ALICE)
    later(-30, in_store=False)
    code = app.code(ALICE, scope="read")
    app.redeem(code)
    assert issuer.status(wider["access_token"]) == 401
    wider = app.sign_in(ALICE)
    assert app.redeem(code).status_code == 400
    assert issuer.status(wider["access_token"]) == 200


def test_the_form_changes_neither_client_nor_redirect_and_adds_no_scope(issuer):
    app = issuer.app(redirect_uri="https://app.example/callback?tenant=7")
    forged = {"client_id": issuer.app().id, "redirect_uri": CALLBACK, "scope": ["read", "write"]}
    answer = answer_consent(app.http, app.authorize(scope="read"), f" {ALICE}\n", **forged)
    assert answer.headers["location"].startswith("https://app.example/callback?tenant=7&code=")
    assert app.redeem(query_of(answer)["code"]).json()["scope"] == "read"


def test_five_wrong_keys_end_a_consent_and_an_outage_is_not_one_of_them(issuer, upstream, vendor):
    app = issuer.app()
    page = app.authorize()
    assert "Enter your API key" in answer_consent(app.http, page, " ").text
    assert "Tick at least one" in answer_consent(app.http, page, ALICE, scope=[]).text
    upstream.reply = Reply({}, 502)
    assert {answer_consent(app.http, page, ALICE).status_code for _ in range(6)} == {503}
    upstream.reply = vendor
    for guess in range(4):
        page = answer_consent(app.http, page, f"guess-{guess}", scope="read")
        assert "was not accepted" in page.text and "guess-" not in page.text
        assert 'value="write">' in page.text
    for key in ("guess-5", ALICE):
        ended = answer_consent(app.http, page, key)
        assert query_of(way_back(ended))["error"] == "access_denied"


@pytest.mark.parametrize(
    "pasted",
    ['"{}"', "Bearer {}", "\u200b{}\ufeff\u00a0", "\u201cbearer  {}\u201d\n", "Bearer '{}'"],
)
def test_a_key_is_taken_without_what_a_copy_picked_up(issuer, pasted):
    for key in (ALICE, issuer.new_key()):
        assert issuer.status(issuer.app().sign_in(pasted.format(key))["access_token"]) == 200
        assert "Signed in as" in Connections(issuer.base).sign_in(pasted.format(key)).text


def test_every_form_is_answered_with_a_redirect_that_holds_no_secret(issuer, command):
    command("accounts", "block", "bob")
    app, page = issuer.app(), Connections(issuer.base)
    token = form_token(app.authorize())
    usual = {"request": token, "decision": "allow", "scope": "read", "key": ALICE}
    changes = [{"scope": ""}, {"key": "wrong"}, {"key": BOB}, {"request": "gone"}, {"decision": ""}]
    answers = [app.http.post(f"{issuer.base}/oauth/consent", data=usual | each) for each in changes]
    for form in ({"key": "wrong"}, {"key": BOB}, {"form_token": ""}, {"action": "disconnect"}):
        answers.append(page.http.post(page.url, data=page.fields() | form))
    for answer in answers:
        assert answer.status_code == 303
        assert not any(each in answer.headers["location"] for each in (ALICE, BOB, token[:20]))
    assert "has expired" in issuer.get("/oauth/consent?failure=forged").text


def test_a_changed_answer_to_one_form_is_not_taken_for_a_repeat(issuer):
    app = issuer.app()
    page = app.authorize()

    def allow(key, **changes):
        code = query_of(answer_consent(app.http, page, key, **changes))["code"]
        return app.redeem(code).json()["access_token"]

    wider = allow(ALICE)
    assert "was not accepted" in answer_consent(app.http, page, "wrong", scope="read").text
    assert issuer.status(wider) == 401
    tokens = [allow(key, scope="read") for key in (ALICE, BOB)]
    assert [issuer.client(each).call("whoami").data["id"] for each in tokens] == ["alice", "bob"]
    answer_consent(app.http, page, decision="deny")
    assert {issuer.status(each) for each in tokens} == {401}


def test_denying_a_later_request_leaves_the_earlier_grant(issuer):
    app = issuer.app()
    token = app.sign_in(ALICE, scope="read")["access_token"]
    answer_consent(app.http, app.authorize(scope="read write"), decision="deny")
    assert issuer.status(token) == 200


def test_a_title_that_ends_in_api_is_not_doubled(deploy):
    site = deploy(KEY_LOGIN, server={"title": "Acme API"})
    for page in (site.app().authorize(), site.get("/connections")):
        assert "Your Acme API key" in page.text


def test_over_https_the_cookie_is_bound_to_the_host(deploy):
    site = deploy({"keys": True, "oauth": {}}, server={"public_url": "https://mcp.acme.example/"})
    page = site.app().authorize()
    cookie, *attributes = page.headers["set-cookie"].lower().split("; ")
    assert cookie.startswith("__host-")
    assert set(attributes) == {"httponly", "secure", "samesite=lax", "path=/", "max-age=600"}
    sent = {"Cookie": page.headers["set-cookie"].partition(";")[0]}
    answer = answer_consent(browser(), page, site.new_key(), sent)
    assert query_of(answer)["iss"] == "https://mcp.acme.example"


@pytest.mark.parametrize(
    ("uri", "shown", "warning"),
    [
        ("https://app.example:8443/cb", "app.example:8443", None),
        ("http://localhost/cb", "localhost", "a program on your own device"),
        ("cursor://claude.ai/cb", "the app that opens cursor: links", "Any app on this device"),
    ],
)
def test_the_page_says_where_access_goes(issuer, uri, shown, warning):
    page = issuer.app(redirect_uri=uri, client_name="a\u202eb\x00\n c" + "x" * 99).authorize().text
    assert f'class="host">{shown}<' in page and f">{uri}<" in page
    assert warning in page if warning else 'class="notice"' not in page
    assert f"<bdi>ab c{'x' * 76}</bdi>" in page and "unverified" in page
