"""Attributes fill `{caller.NAME}`: a region, a customer's own host, or a tenant."""

import time

import pytest

from support.client import Client
from support.issuers import oidc_login
from support.logins import PASSWORD_EXCHANGE, PASSWORDS, REFRESH, LoginVendor, exchange_login
from support.recorder import Recorder, Reply
from support.sign_in import Connections, bearer, query_of
from support.vendor import ALICE, BOB, DOCUMENT, PASSTHROUGH, SERVICE, Vendor, call
from transom import Caller, Problem, Server, SetupError, testing

REGIONAL = {"url": "{caller.region}"}
BY_SITE = {"site": {"header": "X-Site"}}
NO_LABELS = ["a.b", "a/b", "..", "a@b", "a:1", "a?b", "a#b", "a b", "-a", "a_b", "a" * 64, "%2e"]


@pytest.fixture
def eu():
    """A second region, where Bob's key has the id that Alice has in the first."""
    with Recorder(Vendor()) as server:
        server.reply.accounts = {BOB: "alice", SERVICE: "service"}
        yield server


@pytest.fixture
def regions(upstream, eu):
    choices = {"us": upstream.url, "eu": eu.url}
    return {"attributes": {"region": {"choices": choices, "header": "X-Region", "default": "us"}}}


@pytest.fixture
def site(deploy, regions):
    auth = {"keys": True, "passthrough": PASSTHROUGH, "oauth": {}} | regions
    return deploy(auth, upstream=REGIONAL)


def client_of(site, key, /, **attributes):
    return Client(site.url, bearer(key) | {f"X-{name}": text for name, text in attributes.items()})


def status_of(site, key, /, **attributes):
    return client_of(site, key, **attributes).post("ping").status_code


def token_of(site, key=None, **form):
    app = site.app()
    return app.redeem(query_of(app.consent(key, **form))["code"]).json()["access_token"]


def paths(recorder):
    return [request.path for request in recorder.requests if request.path != "/me"]


def test_a_key_goes_to_its_region_alone(site, upstream, eu):
    client_of(site, BOB, region="EU").call("listNotes")
    site.client(token_of(site, BOB, region="eu")).call("listNotes")
    assert (upstream.requests, paths(eu)) == ([], ["/notes"] * 2)
    site.client(ALICE).call("listNotes")
    assert paths(upstream) == ["/notes"]
    assert "check X-Region" in client_of(site, ALICE, region="eu").post("ping").text


def test_what_is_no_choice_is_refused_before_any_request(site, upstream, eu):
    for region in ("asia", eu.url, "us, eu", "http://127.0.0.1:1"):
        answer = client_of(site, ALICE, region=region).post("ping")
        assert answer.status_code == 400
        assert "one of us, eu" in answer.text and "127.0.0.1" not in answer.text
        assert "code" not in site.app().consent(ALICE, region=region).headers.get("location", "")
    assert upstream.requests == eu.requests == []


def test_what_is_no_label_is_refused_before_any_request(deploy, upstream, command):
    auth = {"passthrough": PASSTHROUGH, "attributes": BY_SITE}
    site = deploy(auth, upstream={"url": f"{upstream.url}/{{caller.site}}"})
    assert {status_of(site, ALICE, site=label) for label in NO_LABELS} == {400}
    assert "X-Site" in site.ping(ALICE).text
    command.config.write_text("[auth.attributes.site]")
    assert 0 not in {command("keys", "create", "k", f"--set=site={each}") for each in NO_LABELS}
    assert upstream.requests == []
    client_of(site, ALICE, site="north-1").call("listNotes")
    assert upstream.requests[-1].path == "/north-1/notes"


def test_the_case_of_a_host_makes_no_other_account(deploy, upstream, command, later):
    # Through a proxy, no name is looked up.
    through = {"url": "http://{caller.site}.acme.test", "proxy": upstream.url}
    site = deploy({"passthrough": PASSTHROUGH, "attributes": BY_SITE}, upstream=through)
    client_of(site, ALICE, site="North").call("listNotes")
    assert upstream.requests[-1].path == "http://north.acme.test/notes"
    assert command("accounts", "block", "north/alice") == 0
    later(6)
    assert [status_of(site, ALICE, site=each) for each in ("NORTH", "south")] == [403, 200]


def test_one_id_in_two_regions_is_two_people(deploy, regions, upstream, eu, command, later):
    for recorder in (upstream, eu):
        accounts = recorder.reply
        more = Reply([1], headers={"Link": '</notes?page=2>; rel="next"'})
        recorder.reply = lambda r, a=accounts, m=more: (
            m if r.raw_query == "" and r.method == "GET" and r.path == "/notes" else a(r)
        )
    # The hardest case: even the key is the same.
    accounts.accounts[ALICE] = "alice"
    site = deploy(
        {"passthrough": PASSTHROUGH, "oauth": {}} | regions,
        upstream=REGIONAL,
        limits={"rate": "50/hour"},
    )
    app, tokens = site.app(), []
    for region in ("us", "eu"):
        tokens.append(
            app.redeem(query_of(app.consent(ALICE, region=region))["code"]).json()["access_token"]
        )
    direct = [client_of(site, ALICE, region=region) for region in ("us", "eu")]
    for here, there in (map(site.client, tokens), direct):
        first, second = (each.call("addNote", idempotencyKey="k").meta for each in (here, there))
        assert not second.get("idempotentReplay")
        assert first["rateLimit"]["remaining"] == second["rateLimit"]["remaining"] == 49
        cursor = here.call("listNotes").pagination["nextCursor"]
        assert there.call("listNotes", pageCursor=cursor).problem["status"] == 400
    assert [sum(each.method == "POST" for each in r.requests) for r in (upstream, eu)] == [2, 2]

    assert [row["account"] for row in command.json("grants", "list")] == ["eu/alice", "us/alice"]
    customer = Connections(site.base)
    page = customer.post(**customer.fields(), key=ALICE, region="eu")
    assert "eu/alice" in page.text and customer.apps(page) == ["Test app"]
    assert command("accounts", "block", "eu/alice") == 0
    later(6)
    assert [site.status(token) for token in tokens] == [200, 403]
    assert [each.post("ping").status_code for each in direct] == [200, 403]


def test_a_wait_that_one_region_asks_for_holds_in_no_other(site, upstream, eu):
    eu.reply.accounts[ALICE] = "alice"
    here, there = (client_of(site, ALICE, region=region) for region in ("us", "eu"))
    known = upstream.reply
    upstream.reply = lambda r: (
        known(r) if r.path == "/me" else Reply({}, 429, {"Retry-After": "60"})
    )
    assert here.call("listNotes").problem["code"] == "rate_limited"
    assert there.call("listNotes").data == {"id": "alice"}


def test_a_password_and_its_tokens_stay_in_their_region(deploy, regions, upstream, eu, later):
    eu.reply = LoginVendor("eu")
    site = deploy(exchange_login(PASSWORD_EXCHANGE, refresh=REFRESH) | regions, upstream=REGIONAL)
    token = token_of(site, user="alice", password=PASSWORDS["alice"], region="eu")
    later(601)
    assert site.client(token).call("whoami").data == {"id": "alice", "at": "eu"}
    assert status_of(site, token, region="us") == 400
    assert upstream.requests == []


def test_a_list_is_paged_below_a_choices_own_path(deploy, upstream, vendor):
    def reply(request):
        if request.path == "/eu/v1/notes" and not request.raw_query:
            return Reply([1], headers={"Link": f'<{upstream.url}/eu/v1/notes?page=2>; rel="next"'})
        return vendor(request) if request.path.endswith("/me") else Reply([2])

    upstream.reply = reply
    attributes = {"region": {"choices": {"eu": f"{upstream.url}/eu/"}, "default": "eu"}}
    auth = {"passthrough": PASSTHROUGH, "attributes": attributes}
    client = deploy(auth, upstream={"url": "{caller.region}/v1"}).client(ALICE)
    cursor = client.call("listNotes").pagination["nextCursor"]
    assert client.call("listNotes", pageCursor=cursor).data == [2]
    assert set(paths(upstream)) == {"/eu/v1/me", "/eu/v1/notes"}


def test_with_a_service_credential_only_the_operator_sets_an_attribute(site, upstream, eu, command):
    command.config.write_text(
        command.config.read_text() + '\nauth.attributes.region.choices = ["us", "eu"]'
    )
    assert command("keys", "create", "carol") != 0 and "--set region=" in command.stderr
    assert command("keys", "create", "carol", "--set", "region=eu") == 0
    key = command.stdout.strip()
    assert command.json("keys", "list")[0]["attributes"] == {"region": "eu"}
    assert status_of(site, key, region="us") == 400
    for client in (site.client(key), site.client(token_of(site, key, region="us"))):
        assert client.call("whoami").data == {"id": "service"}
    assert (len(upstream.requests), len(eu.requests)) == (0, 2)


def test_a_claim_gives_an_attribute_and_no_caller_can(deploy, mock, upstream):
    attributes = {"tenant": {"from": "/org/id", "header": "X-Tenant"}}
    told = {"headers": {"Authorization": f"Bearer {SERVICE}", "X-Tenant": "{caller.tenant}"}}
    site = deploy(
        {"issuer": {"url": mock.url}, "attributes": attributes}, upstream=told | {"shared": False}
    )

    def token(org):
        claims = {"iss": mock.url, "aud": site.url, "sub": "a", "exp": time.time() + 600}
        return mock.signers[0].sign(claims | {"scope": "read", "org": org})

    site.client(token({"id": 7})).call("whoami")
    assert upstream.requests.pop().headers["X-Tenant"] == "7"
    assert status_of(site, token({"id": 7}), tenant="8") == 400
    assert {
        status_of(site, token(org), tenant="8") for org in (None, {"id": "a.b"}, {"id": [8]})
    } == {400}
    assert upstream.requests == []


def test_a_login_that_keeps_the_service_credential_takes_no_choice(
    deploy, regions, mock, come_back, upstream, eu
):
    regions["attributes"]["region"]["from"] = "/region"
    site = deploy(oidc_login(mock.url, upstream="service") | regions, upstream=REGIONAL)
    app = site.app()
    assert 'name="region"' not in app.authorize().text
    token = app.redeem(query_of(come_back(app, region="eu"))["code"]).json()["access_token"]
    site.client(token).call("listNotes")
    assert (paths(upstream), paths(eu)) == ([], ["/notes"])


def test_verifys_answer_can_say_where_the_account_is(deploy, regions, upstream, eu):
    regions["attributes"]["region"]["from"] = "/home"
    homes = {BOB: eu.url, ALICE: "http://127.0.0.1:1"}
    upstream.reply = lambda r: (
        Reply({"id": 1, "home": h})
        if (h := homes.get(r.headers["authorization"][7:]))
        else Reply({}, 401)
    )
    site = deploy({"passthrough": PASSTHROUGH} | regions, upstream=REGIONAL)
    assert site.client(BOB).call("listNotes").data == {"id": "alice"}
    assert call(site.client(ALICE), "listNotes").status_code == 400
    assert (paths(upstream), paths(eu)) == ([], ["/notes"])


def test_a_grant_and_a_block_outlast_adding_regions(deploy, regions, command, later):
    auth = {"passthrough": PASSTHROUGH, "oauth": {}}
    before = deploy(auth)
    token = token_of(before, ALICE)
    after = deploy(auth | regions, beside=before, upstream=REGIONAL)
    customer = Connections(after.base)
    assert customer.apps(customer.post(**customer.fields(), key=ALICE, region="us")) == ["Test app"]
    assert command("accounts", "block", "alice") == 0
    later(6)
    assert (after.status(token), status_of(after, BOB, region="eu")) == (403, 200)
    assert command("accounts", "unblock", "alice") == 0
    later(6)
    assert after.client(token).call("whoami").data == {"id": "alice"}


def test_a_grant_keeps_its_region_when_the_settings_change(site, deploy, regions, upstream, eu):
    token = token_of(site, ALICE)
    auth, region = (
        {"passthrough": PASSTHROUGH, "oauth": {}} | regions,
        regions["attributes"]["region"],
    )
    region["default"] = "eu"
    assert deploy(auth, beside=site, upstream=REGIONAL).status(token) == 200
    del region["choices"]["us"]
    assert deploy(auth, beside=site, upstream=REGIONAL).status(token) == 401
    assert eu.requests == []


def test_a_caller_that_code_makes_is_held_to_the_same_rules(regions, upstream, eu):
    service = REGIONAL | {"headers": {"Authorization": f"Bearer {SERVICE}"}}
    server = Server(settings={"upstream": service, "auth": regions})
    server.add_openapi(DOCUMENT)
    with testing.Client(server) as client:
        client.call("listNotes")
        client.signed_in(Caller("a", attributes={"region": "eu"})).call("listNotes")
        with pytest.raises(Problem, match="one of us, eu"):
            client.signed_in(Caller("a", attributes={"region": "http://x"})).call("listNotes")
    assert paths(upstream) == paths(eu) == ["/notes"]


CHOICES = {"choices": {"us": "https://us.acme.example", "eu": "https://eu.acme.example"}}
KEYS = {"passthrough": PASSTHROUGH}


@pytest.mark.parametrize(
    ("url", "attribute", "auth", "fix"),
    [
        *(
            (url, {}, KEYS, "name any host")
            for url in (
                "{caller.x}/v1",
                "https://{caller.x}",
                "https://{caller.x}.com",
                "https://api.acme.{caller.x}",
                "https://acme.example{caller.x}/v1",
                "https://{caller.x}acme.example",
                "https://acme.example:{caller.x}",
                "http://10.0.{caller.x}.1",
            )
        ),
        ("https://{caller.account}.acme.example", {}, KEYS, "only an attribute"),
        ("https://{caller.y}.acme.example", {}, KEYS, "never filled in"),
        ("{caller.x}", {"choices": ["us"]}, KEYS, "whole URL"),
        ("{caller.x}", CHOICES | {"default": "asia"}, KEYS, "one of us, eu"),
        ("{caller.x}", CHOICES | {"from": "region"}, KEYS, "JSON pointer"),
        ("{caller.x}", CHOICES | {"from": "/region"}, KEYS, "give the attribute a default"),
        (
            "{caller.x}",
            CHOICES,
            {"passthrough": PASSTHROUGH | {"verify": "GET https://us.acme.example/me"}},
            "another origin",
        ),
        ("https://{caller.x}.acme.example", {"default": "a"}, {"keys": True}, "nothing tells it"),
        ("{caller.x}", CHOICES, {"keys": True}, "nothing tells it who calls"),
    ],
)
def test_settings_that_could_misdirect_a_call_are_refused(url, attribute, auth, fix):
    upstream = {"url": url, "headers": {"Authorization": "Bearer service"}}
    with pytest.raises(SetupError, match=fix):
        server = Server(
            settings={"upstream": upstream, "auth": auth | {"attributes": {"x": attribute}}}
        )
        server.add_openapi(DOCUMENT)
        server.prepare()


def test_a_choice_is_not_sent_with_another_apis_service_credential():
    server = Server(
        settings={
            "upstream": {"url": "https://a.acme.example"},
            "auth": KEYS | {"attributes": BY_SITE},
        }
    )
    server.add_openapi(DOCUMENT)
    other = DOCUMENT | {"paths": {"/bills": {"get": {"operationId": "bills"}}}}
    headers = {"Authorization": "Bearer service", "X-Site": "{caller.site}"}
    server.add_openapi(other, upstream="https://b.acme.example", headers=headers)
    with pytest.raises(SetupError, match="Callers choose their own site"):
        server.prepare()


def test_an_authenticators_caller_cannot_choose_for_another_apis_service_credential():
    settings = {"upstream": {"url": "https://a.acme.example"}, "auth": {"attributes": BY_SITE}}
    server = Server(settings=settings, authenticator=lambda headers: None)
    server.add_openapi(DOCUMENT)
    headers = {"Authorization": "Bearer service", "X-Site": "{caller.site}"}
    server.add_openapi(DOCUMENT, upstream="https://b.acme.example", headers=headers)
    with pytest.raises(SetupError, match="Callers choose their own site"):
        server.prepare()


def test_a_url_with_an_attribute_belongs_in_the_settings():
    server = Server(settings={"auth": KEYS | {"attributes": BY_SITE}})
    with pytest.raises(SetupError, match="Give that URL in the settings"):
        server.add_openapi(DOCUMENT, upstream="https://{caller.site}.acme.example")


def test_a_server_keeps_its_default_store_when_it_gains_regions():
    attributes = {"region": CHOICES | {"default": "us"}}
    before = Server(settings={"upstream": {"url": "https://us.acme.example"}})
    after = Server(settings={"upstream": REGIONAL, "auth": {"attributes": attributes}})
    assert after.store_location == before.store_location


def test_a_new_default_moves_no_key_and_no_older_grant(deploy, regions, command, eu):
    auth = {"keys": True, "passthrough": PASSTHROUGH, "oauth": {}}
    before = deploy(auth)
    token = token_of(before, ALICE)
    assert deploy(auth | regions, beside=before, upstream=REGIONAL).status(token) == 200
    region = 'auth.attributes.region = { choices = ["us", "eu"], default = "us" }'
    command.config.write_text(f"{command.config.read_text()}\n{region}")
    assert command("keys", "create", "carol") == 0
    regions["attributes"]["region"]["default"] = "eu"
    after = deploy(auth | regions, beside=before, upstream=REGIONAL)
    for credential in (token, command.stdout.strip()):
        assert after.client(credential).call("listNotes").data
    assert eu.requests == []


def test_an_older_grant_signs_in_again_for_an_attribute_with_no_default(deploy, regions, upstream):
    upstream.reply = LoginVendor()
    auth = exchange_login(PASSWORD_EXCHANGE)
    before = deploy(auth)
    token = token_of(before, user="alice", password=PASSWORDS["alice"])
    del regions["attributes"]["region"]["default"]
    assert deploy(auth | regions, beside=before, upstream=REGIONAL).status(token) == 401
