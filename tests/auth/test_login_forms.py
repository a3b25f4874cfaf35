"""The fields of the consent page and /connections: passwords, attributes and workspaces."""

import re
import socket

import pytest

from support.logins import (
    KEY_EXCHANGE,
    PASSWORD_EXCHANGE,
    PASSWORDS,
    REFRESH,
    LoginVendor,
    exchange_login,
    oauth2_login,
)
from support.recorder import Reply
from support.running import free_port
from support.sign_in import Connections, answer_consent, followed, query_of, way_back
from support.vendor import ALICE
from transom import Caller

PASSWORD = exchange_login(PASSWORD_EXCHANGE)
AS_ALICE = {"user": "alice", "password": PASSWORDS["alice"]}
WORKSPACES = {"workspaces": {"list": "GET /workspaces", "name": "/name", "any_workspace": True}}
TENANT = {"attributes": {"tenant": {}}}


@pytest.fixture
def vendor(upstream):
    upstream.reply = LoginVendor()
    return upstream.reply


@pytest.fixture
def regions(upstream):
    """The tables of a server with two regions, given its login."""

    def tables(login, **more):
        choices = {"us": upstream.url, "eu": upstream.url.replace("127.0.0.1", "localhost")}
        region = {"label": "Where is your account?", "choices": choices} | more
        auth = login | {"attributes": {"region": region}}
        return {"auth": auth, "upstream": {"url": "{caller.region}", "headers": {}}}

    return tables


def inputs(page):
    return re.findall(r'<(?:input|select) id="[^"]+" name="([^"]+)"', page.text)


def both_forms(site):
    return site.app().authorize(), site.get("/connections")


def from_provider(vendor, http, leaving, user="alice"):
    return followed(http, http.get(vendor.approve(leaving.headers["location"], user)))


def test_a_key_is_offered_beside_a_password_only_if_one_can_work(deploy):
    async def authenticator(headers):
        return Caller("carol")

    def with_authenticator(server):
        server.authenticator(authenticator)
        return server.app

    for page in both_forms(deploy(PASSWORD)):
        assert inputs(page) == ["user", "password"]
        assert 'autocomplete="username"' in page.text and "current-password" in page.text
    for site in (deploy(PASSWORD | {"keys": True}), deploy(PASSWORD, host=with_authenticator)):
        assert [inputs(page) for page in both_forms(site)] == [["user", "password", "key"]] * 2


@pytest.mark.parametrize(
    ("more", "label", "kept"),
    [
        ({}, "Email", "We keep it, encrypted"),
        ({"user_label": "Staff number", "refresh": REFRESH}, "Staff number", "We keep a token"),
        ({"body": {"as": {"login": "{user}", "pw": "{password}"}}}, "Username", "We keep it"),
    ],
)
def test_the_page_names_the_user_and_says_what_is_kept(deploy, more, label, kept):
    page = deploy(exchange_login(PASSWORD_EXCHANGE, **more)).app().authorize().text
    assert f'for="user">{label}<' in page and kept in page


def test_a_password_is_sent_as_typed_and_never_comes_back(deploy, vendor):
    vendor.passwords["alice"] = password = ' "Bearer pw\u200b of alice" '
    site = deploy(PASSWORD)
    app = site.app()
    vendor.failure = Reply({}, 502)
    page = app.consent(user="alice", password=password)
    assert "check your password" in page.text and "of alice" not in page.text
    assert 'value="alice"' in page.text
    vendor.failure = None
    assert "Enter both" in answer_consent(app.http, page, user="alice").text
    assert "code" in query_of(answer_consent(app.http, page, user="alice", password=password))
    assert "Signed in as" in Connections(site.base).sign_in(user="alice", password=password).text


def test_five_wrong_passwords_end_a_form(deploy):
    app = deploy(PASSWORD).app()
    page = app.authorize()
    answers = [answer_consent(app.http, page, user="alice", password=each) for each in "abcde"]
    assert ["password was not accepted" in each.text for each in answers] == [True] * 4 + [False]
    ended = answer_consent(app.http, page, **AS_ALICE)
    assert "5 passwords" in ended.text and query_of(way_back(ended))["error"] == "access_denied"


def test_choices_are_shown_by_name_and_only_a_default_is_selected(deploy, regions, upstream):
    for more, selected in (({}, []), ({"default": "eu"}, ["eu"])):
        for page in both_forms(deploy(**regions(PASSWORD, **more))):
            assert inputs(page) == ["region", "user", "password"]
            assert re.findall(r'value="(\w*)" selected', page.text) == selected
            assert ('<option value="">' in page.text) == (not selected)
            assert f":{upstream.server_port}" not in page.text


@pytest.mark.parametrize("login", [PASSWORD, oauth2_login()], ids=["password", "oauth2"])
def test_a_bad_choice_is_an_error_at_its_field_and_no_guess(deploy, regions, upstream, login):
    site = deploy(**regions(login | {"limits": {"failures": 2}}))
    app = site.app()
    page = app.authorize()
    for region in ("", "a", "b", "c", "d", upstream.url):
        for again in (
            answer_consent(app.http, page, region=region, **AS_ALICE),
            Connections(site.base).sign_in(region=region, **AS_ALICE),
        ):
            assert re.search(r"account\?</label>\s*<p [^>]*>Choose one of us, eu", again.text)
    assert upstream.requests == []
    assert answer_consent(app.http, page, region="us", **AS_ALICE).status_code == 303


def test_a_regional_login_is_named_by_the_vendors_title(deploy, regions):
    page = deploy(**regions(oauth2_login())).app().authorize()
    assert "you sign in at <strong>Acme<" in page.text


def test_an_attribute_named_like_one_of_our_fields_has_a_prefix(deploy):
    site = deploy(PASSWORD | {"attributes": {"scope": {}}})
    assert "code" in query_of(site.app().consent(**AS_ALICE, **{"attribute-scope": "north"}))


def test_a_typed_host_that_does_not_answer_is_pointed_out(deploy, monkeypatch):
    def resolve(host, *arguments, resolver=socket.getaddrinfo, **options):
        if "typo" in str(host):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolver(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    api = {"url": f"http://{{caller.tenant}}.localhost:{free_port()}", "headers": {}}
    page = deploy(PASSWORD | TENANT, upstream=api).app().consent(tenant="typo", **AS_ALICE)
    assert re.search(r"Tenant</label>\s*<p [^>]*>[^<]*Check its spelling", page.text)
    assert 'value="typo"' in page.text


@pytest.mark.parametrize("login", [PASSWORD, oauth2_login()], ids=["password", "oauth2"])
def test_an_account_at_a_place_that_is_not_served_is_told_so(deploy, vendor, login):
    vendor.extra = {"plan": "trial"}
    app = deploy(login | {"attributes": {"plan": {"choices": ["paid"], "from": "/plan"}}}).app()
    page = app.consent(**AS_ALICE)
    if login is not PASSWORD:
        page = from_provider(vendor, app.http, page)
    assert page.status_code == 403 and "does not serve your account" in page.text


def test_a_login_that_gives_none_of_the_ticked_access_makes_no_grant(deploy, vendor):
    vendor.extra = {"scope": "r"}
    app = deploy(oauth2_login(scopes={"write": ["w"]})).app()
    page = from_provider(vendor, app.http, app.consent(scope="write"))
    assert "none of the access that is ticked" in page.text


def test_signing_out_of_plain_oauth_2_says_that_the_login_remains(deploy, vendor):
    page = Connections(deploy(oauth2_login()).base)
    from_provider(vendor, page.http, page.sign_in())
    assert "may still be signed in at" in page.post(**page.fields(), action="sign-out").text


def test_the_same_id_under_another_tenant_is_another_customer(deploy):
    site = deploy(PASSWORD | TENANT)
    apps = {tenant: site.app(client_name=tenant) for tenant in ("one", "two")}
    tokens = [
        app.redeem(query_of(app.consent(tenant=tenant, **AS_ALICE))["code"]).json()
        for tenant, app in apps.items()
    ]
    one, two = Connections(site.base), Connections(site.base)
    assert one.apps(one.sign_in(tenant="one", **AS_ALICE)) == ["one"]
    two.sign_in(tenant="two", **AS_ALICE)
    one.post(**two.button(apps["two"].id) | one.fields())
    assert {site.status(each["access_token"]) for each in tokens} == {200}


def allowed_workspaces(site, vendor):
    page = Connections(site.base)
    listing = page.sign_in(**AS_ALICE, key=ALICE)
    if listing.status_code == 303:
        listing = from_provider(vendor, page.http, listing)
    return re.findall(r"Workspaces?: ([^<]*)", listing.text)


@pytest.mark.parametrize(
    "login",
    [exchange_login(KEY_EXCHANGE), PASSWORD, oauth2_login()],
    ids=["key", "password", "oauth2"],
)
def test_a_person_chooses_among_their_own_workspaces(deploy, vendor, login):
    site = deploy(login | WORKSPACES)
    app = site.app()
    page = app.consent(ALICE, **AS_ALICE)
    if page.status_code == 303:
        page = from_provider(vendor, app.http, page)
    assert re.findall(r'name="workspace" value="(\w+)">', page.text) == ["north", "south", "west"]
    assert "Tick at least one workspace" in answer_consent(app.http, page).text
    assert "Choose only among" in answer_consent(app.http, page, workspace=["north", "east"]).text
    answers = [answer_consent(app.http, page, workspace=["west", "north"]) for _ in range(2)]
    [code] = {query_of(answer)["code"] for answer in answers}
    assert site.status(app.redeem(code).json()["access_token"]) == 200
    assert allowed_workspaces(site, vendor) == ["North, West"]


def test_only_workspaces_with_the_same_name_show_their_ids(deploy, vendor):
    vendor.workspaces = {"alice": ["north", "south", "NORTH"]}
    page = deploy(PASSWORD | WORKSPACES).app().consent(**AS_ALICE)
    assert re.findall(r'<small class="muted">(\w+)</small>', page.text) == ["north", "NORTH"]


def test_one_workspace_needs_no_choice_and_none_is_said(deploy, vendor):
    vendor.workspaces = {"alice": ["north"], "bob": []}
    site = deploy(PASSWORD | WORKSPACES)
    app = site.app()
    app.redeem(query_of(app.consent(**AS_ALICE))["code"])
    assert allowed_workspaces(site, vendor) == ["North"]
    assert "has no workspace" in app.consent(user="bob", password=PASSWORDS["bob"]).text


@pytest.mark.parametrize("steps_back", [1, 2])
def test_going_back_for_fewer_workspaces_or_deny_ends_the_access(deploy, vendor, steps_back):
    site = deploy(PASSWORD | WORKSPACES)
    app = site.app()
    first = app.authorize()
    page = answer_consent(app.http, first, **AS_ALICE)
    code = query_of(answer_consent(app.http, page, workspace=["north", "south"]))["code"]
    wider = app.redeem(code).json()["access_token"]
    if steps_back == 2:
        page = answer_consent(app.http, app.http.get(first.url), **AS_ALICE)
    code = query_of(answer_consent(app.http, app.http.get(page.url), workspace="south"))["code"]
    assert site.status(wider) == 401
    narrower = app.redeem(code).json()["access_token"]
    assert (site.status(narrower), allowed_workspaces(site, vendor)) == (200, ["South"])
    answer_consent(app.http, page, decision="deny")
    assert site.status(narrower) == 401
