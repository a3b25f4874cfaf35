"""The login at the API's own OAuth 2 server, which speaks no OpenID."""

import asyncio
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl

import pytest

from support.logins import OAUTH2, LoginVendor, oauth2_login
from support.recorder import Recorder, Reply
from support.sign_in import Connections, answer_consent, query_of, secret
from support.vendor import DOCUMENT, SERVICE, call
from transom import Server, SetupError

SCOPES = {"read": ["notes.read", "me"], "write": ["notes.write"]}
FROM_DOCUMENT = {"authorization_url": None, "token_url": None}


@pytest.fixture
def vendor(upstream):
    secret(OAUTH2["client_secret"])
    upstream.reply = LoginVendor()
    return upstream.reply


def sign_in(site, vendor, user="alice", **form):
    """The app, its tokens, and what the API's login page was asked."""
    app = site.app()
    location = app.consent(**form).headers["location"]
    back = app.http.get(vendor.approve(location, user))
    return app, app.redeem(query_of(back)["code"]).json(), location


def with_flow(**urls):
    scheme = {"type": "oauth2", "flows": {"authorizationCode": urls | {"scopes": {}}}}
    return DOCUMENT | {"components": {"securitySchemes": {"oauth": scheme}}}


def test_a_person_stays_signed_in_across_three_lives_of_a_token(deploy, vendor, upstream, later):
    site = deploy(oauth2_login())
    clients = [site.client(sign_in(site, vendor, u)[1]["access_token"]) for u in ("alice", "bob")]
    for _ in range(3):
        later(601)
        assert [client.call("whoami").data["id"] for client in clients] == ["alice", "bob"]
    assert vendor.issued == {"code": 2, "refresh": 6}
    assert not any(SERVICE in str(request.headers) for request in upstream.requests)


def test_fifty_calls_on_two_servers_cause_one_renewal(deploy, vendor, later, store_url):
    first = deploy(oauth2_login())
    token = sign_in(first, vendor)[1]["access_token"]
    clients = [site.client(token) for site in (first, deploy(oauth2_login(), beside=first))]
    later(601)
    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda n: clients[n % 2].call("whoami").data["id"], range(50)))
    assert (answers, vendor.issued["refresh"]) == (["alice"] * 50, 1)


@pytest.mark.parametrize(
    ("ticked", "asked"), [(["read"], "notes.read me"), (["write"], "notes.read me notes.write")]
)
def test_the_api_is_asked_only_for_what_was_ticked(deploy, vendor, ticked, asked):
    _, tokens, location = sign_in(deploy(oauth2_login(scopes=SCOPES)), vendor, scope=ticked)
    assert query_of(location)["scope"] == asked
    assert set(tokens["scope"].split()) == {"read", *ticked}


@pytest.mark.parametrize(
    ("granted", "scope"),
    [("notes.read,me", "read"), ("notes.write", "read write"), (None, "read write")],
)
def test_a_grant_has_no_scope_that_the_api_withheld(deploy, vendor, granted, scope):
    vendor.extra = {"scope": granted}
    assert sign_in(deploy(oauth2_login(scopes=SCOPES)), vendor)[1]["scope"] == scope


def test_a_reader_is_asked_to_step_up(deploy, vendor):
    site = deploy(oauth2_login(scopes=SCOPES))
    tokens = sign_in(site, vendor, scope=["read"])[1]
    assert call(site.client(tokens["access_token"]), "addNote").status_code == 403


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_the_code_is_redeemed_with_the_secret_and_pkce(deploy, vendor, upstream, method):
    site = deploy(oauth2_login(auth_method=method))
    assert query_of(sign_in(site, vendor)[2])["code_challenge_method"] == "S256"
    [request] = [each for each in upstream.requests if each.path == "/token"]
    form, basic = dict(parse_qsl(request.body.decode())), f"transom:{OAUTH2['client_secret']}"
    assert form["redirect_uri"] == f"{site.base}/oauth/callback" and form["code_verifier"]
    sent = request.headers["authorization"], form.get("client_secret")
    by_basic = f"Basic {b64encode(basic.encode()).decode()}", None
    assert sent == (by_basic if "basic" in method else (None, OAUTH2["client_secret"]))


@pytest.mark.parametrize(
    ("failure", "status"),
    [
        (Reply({"error": "invalid_grant"}, 400), 401),
        (Reply({"error": "unauthorized_client"}, 400), 401),
        (Reply({"error": "bad_refresh_token"}), 401),
        (Reply(b"", 401), 401),
        (Reply({"error": "invalid_client"}, 401), 503),
        (Reply({"error": "temporarily_unavailable"}, 400), 503),
        (Reply({"error": "invalid_grant"}, 500), 503),
        (Reply({}, 429), 503),
        (Reply(b"", 401, {"WWW-Authenticate": "Basic"}), 503),
        (Reply(b"<html>Blocked by the firewall</html>", 403), 503),
        (Reply(b"<html>Back soon</html>"), 503),
    ],
)
def test_only_a_refusal_of_the_person_ends_the_grant(deploy, vendor, later, failure, status):
    site = deploy(oauth2_login())
    token = sign_in(site, vendor)[1]["access_token"]
    vendor.failure = failure
    later(601)
    assert site.status(token) == status
    vendor.failure = None
    assert site.status(token) == (200 if status == 503 else 401)


def test_a_token_with_no_end_lasts_until_the_api_refuses_it(deploy, vendor, later):
    vendor.seconds, vendor.extra = 10**9, {"expires_in": None, "refresh_token": None}
    site = deploy(oauth2_login())
    app, tokens, _ = sign_in(site, vendor)
    later(1800)
    assert site.status(tokens["access_token"]) == 200
    vendor.tokens.clear()
    later(61)
    assert site.status(tokens["access_token"]) == 401
    assert app.refresh(tokens).json()["error"] == "invalid_grant"


def test_connections_and_blocks_know_the_account(deploy, vendor, command, later):
    site = deploy(oauth2_login())
    token = sign_in(site, vendor)[1]["access_token"]
    sign_in(site, vendor, "bob")
    customer = Connections(site.base)
    leaving = customer.http.post(customer.url, data=customer.fields())
    customer.http.get(vendor.approve(leaving.headers["location"]))
    assert customer.apps(customer.open()) == ["Test app"]
    rows = command.json("grants", "list")
    assert [(row["account"], row["login"]) for row in rows] == [
        ("alice", "oauth2"),
        ("bob", "oauth2"),
    ]
    assert command("accounts", "block", "alice") == 0
    later(6)
    assert site.status(token) == 403


@pytest.mark.parametrize("base", ["", "{url}"])
def test_the_urls_come_from_the_document(deploy, vendor, upstream, base):
    base = base.format(url=upstream.url)
    spec = with_flow(authorizationUrl=f"{base}/authorize", tokenUrl=f"{base}/token")
    site = deploy(oauth2_login(**FROM_DOCUMENT), spec=spec)
    _, tokens, location = sign_in(site, vendor)
    assert location.startswith(f"{upstream.url}/authorize?")
    assert site.status(tokens["access_token"]) == 200


def test_each_region_gets_only_its_own_code_and_client(deploy, vendor, upstream, later):
    with Recorder(other := LoginVendor("eu")) as eu:
        # The document names one region's login, as such documents do.
        spec = with_flow(authorizationUrl=f"{upstream.url}/a", tokenUrl=f"{upstream.url}/token")
        region = {"choices": {"us": upstream.url, "eu": eu.url}, "default": "us"}
        auth = oauth2_login(**FROM_DOCUMENT, client_id={"us": "at-us", "eu": "at-eu"})
        site = deploy(
            auth | {"attributes": {"region": region}},
            spec=spec,
            upstream={"url": "{caller.region}"},
        )
        _, tokens, location = sign_in(site, other, region="eu")
        assert location.startswith(f"{eu.url}/a?") and query_of(location)["client_id"] == "at-eu"
        later(601)
        assert site.client(tokens["access_token"]).call("whoami").data["at"] == "eu"
    assert upstream.requests == []


@pytest.mark.parametrize("is_listed", [True, False])
def test_the_tokens_answer_can_say_where_the_account_is(deploy, vendor, upstream, is_listed):
    with Recorder(vendor) as instance:
        vendor.extra = {"instance_url": f"{instance.url}/"}
        choices = {"one": instance.url if is_listed else upstream.url}
        urls = {"authorization_url": f"{upstream.url}/a", "token_url": f"{upstream.url}/token"}
        attributes = {"instance": {"choices": choices, "from": "/instance_url"}}
        site = deploy(
            oauth2_login(**urls) | {"attributes": attributes}, upstream={"url": "{caller.instance}"}
        )
        if is_listed:
            site.client(sign_in(site, vendor)[1]["access_token"]).call("listNotes")
        else:
            app = site.app()
            leaving = answer_consent(app.http, app.authorize())
            assert app.http.get(vendor.approve(leaving.headers["location"])).status_code >= 400
        assert ("/notes" in [each.path for each in instance.requests]) == is_listed
        assert bool(instance.requests) == is_listed
    assert [each.path for each in upstream.requests] == ["/token"]


@pytest.mark.parametrize(
    ("changes", "spec", "fix"),
    [
        (FROM_DOCUMENT, DOCUMENT, "does not give one authorization_url"),
        (
            FROM_DOCUMENT,
            with_flow(authorizationUrl="/a", tokenUrl="http://id.acme.example/t"),
            "https://",
        ),
        (
            {"token_url": "//id.acme.example/{caller.account}"},
            DOCUMENT,
            "not known before the login",
        ),
        ({"client_id": {"us": "a"}}, DOCUMENT, "one entry for each choice"),
    ],
)
def test_a_login_that_cannot_work_stops_the_start(changes, spec, fix, store):
    own = {"public_url": "http://127.0.0.1:8000", "store": store}
    settings = {"server": own, "upstream": {"url": "http://127.0.0.1:1"}}
    server = Server(settings=settings | {"auth": oauth2_login(**changes)})
    server.add_openapi(spec)
    with pytest.raises(SetupError, match=fix):
        asyncio.run(server.start())
