"""The logins and regions that `transom init` proposes work once their # is taken off."""

import json
import re
import tomllib
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from support.documents import body, document
from support.logins import PASSWORDS, LoginVendor
from support.recorder import Recorder
from support.running import free_port, hosted, run_transom
from support.services import run_directus
from support.sign_in import query_of
from support.vendor import ALICE, HostedServer
from transom import Server

FORM = "application/x-www-form-urlencoded"
BEARER = {"type": "http", "scheme": "bearer"}
TEXT = {"type": "string"}
DISCOVERY = "/.well-known/openid-configuration"


def fields(*names, **more):
    return {"type": "object", "properties": dict.fromkeys(names, TEXT) | more}


def answering(schema, **more):
    return {"responses": {"200": body(schema)}, **more}


def posting(sent, answer=None, media_type="application/json"):
    answer = answer or fields("access_token", "refresh_token", "expires_in")
    return {"post": answering(answer, requestBody=body(sent, media_type))}


def api(scheme=BEARER, paths=(), servers=("https://api.acme.test",), **more):
    me = {"/users/me": {"get": answering(fields("email", "id"), operationId="whoami")}}
    servers = [each if isinstance(each, dict) else {"url": each} for each in servers]
    components = {"securitySchemes": {"main": scheme}}
    return document(me | dict(paths), servers=servers, components=components, **more)


def flow(kind, **urls):
    return {"type": "oauth2", "flows": {kind: {"scopes": {}} | urls}}


def variable(url, **variables):
    return {"url": url, "variables": variables}


@pytest.fixture
def init(transom, monkeypatch):
    """Gives the file, with the # taken off the regions and off the login that has `words`."""
    for name in ("YARD_CLIENT_ID", "YARD_CLIENT_SECRET"):
        monkeypatch.setenv(name, "client-0123456789")

    def run(spec, words="Login", *flags):
        Path("api.json").write_text(json.dumps(spec))
        status, run.printed = transom("init", "api.json", "--store", "store.db", "--force", *flags)
        assert status == 0, run.printed
        blocks = Path("transom.toml").read_text().split("\n\n")
        login = next((b for b in blocks if b.startswith("# # Login") and words in b), None)
        text = "\n\n".join(
            re.sub(r"(?m)^# ", "", b) if b == login or b.startswith("# # Regions") else b
            for b in blocks
        )
        text = re.sub(r"(?m)^# (?=url|public_url)", "", text)
        Path("transom.toml").write_text(text)
        Server.from_config().prepare()
        return text

    return run


@pytest.fixture
def start():
    """Serves settings, with each address of the document replaced by a mock's."""
    with ExitStack() as stack:

        def run(text, **mocks):
            port = free_port()
            text = text.replace("https://mcp.example.com", f"http://127.0.0.1:{port}")
            for host, mock in mocks.items():
                text = text.replace(f"https://{host}.acme.test", mock.url)
            assert "acme.test" not in text
            Path("transom.toml").write_text(text)
            server = Server.from_config()
            return HostedServer(server, stack.enter_context(hosted(server.app, port)))

        yield run


@pytest.fixture
def vendor(upstream):
    upstream.reply = LoginVendor()
    return upstream.reply


def auth_of(text):
    return tomllib.loads(text)["auth"]


def client_after(site, app, answer):
    return site.client(app.redeem(query_of(answer)["code"]).json()["access_token"])


def test_a_key_in_a_header_signs_in(init, start, upstream, vendor):
    vendor.tokens[ALICE] = "alice", float("inf")
    site = start(init(api()), api=upstream)
    assert site.client(ALICE).call("whoami").data["id"] == "alice"
    assert site.status(site.app().sign_in(ALICE)["access_token"]) == 200
    assert "guess" not in init.printed


@pytest.mark.parametrize("media_type", ["application/json", FORM])
def test_a_password_signs_in_and_is_refreshed(init, start, upstream, vendor, media_type):
    paths = {
        "/register": posting(fields("email", "password")),
        "/login": posting(fields("email", "password", "otp"), None, media_type),
        "/refresh": posting(fields("refresh_token"), None, media_type),
    }
    site = start(init(api(paths=paths), "password"), api=upstream)
    app = site.app()
    client = client_after(site, app, app.consent(user="bob", password=PASSWORDS["bob"]))
    vendor.tokens.clear()
    assert client.call("whoami").data["id"] == "bob"
    assert vendor.issued == {"login": 1, "refresh": 1}
    assert upstream.requests[0].headers["content-type"] == media_type
    assert site.server.settings.auth.passthrough.exchange.expires_in == "/expires_in"


@pytest.fixture
def own_directus(tmp_path_factory):
    """A login would add to the activity log of the shared one, which other tests page through."""
    with run_directus(tmp_path_factory.mktemp("directus")) as service:
        yield service


def test_directus_signs_in_with_the_login_of_its_own_document(init, start, own_directus):
    spec = own_directus.request("GET", "/server/specs/oas").json()
    site = start(init(spec, "password", "--mode", "direct"))
    app = site.app()
    answer = app.consent(user="admin@example.com", password="pw-admin-123")
    assert "admin@example.com" in str(client_after(site, app, answer).call("getMe").data)
    assert site.server.settings.auth.passthrough.exchange.refresh.token == "/data/refresh_token"


def test_a_key_buys_a_token(init, start, upstream, vendor):
    site = start(init(api(paths={"/login": posting(fields("key"))}), "key buys"), api=upstream)
    assert site.client(ALICE).call("whoami").data["id"] == "alice"


def test_a_password_flow_signs_in(init, start, upstream):
    vendor = LoginVendor()

    def reply(request):  # The mock calls the user `email`, and RFC 6749 `username`.
        return vendor(replace(request, body=request.body.replace(b"username=", b"email=")))

    upstream.reply = reply
    scheme = flow("password", tokenUrl="token", refreshUrl="https://api.acme.test/refresh")
    site = start(init(api(scheme)), api=upstream)
    app = site.app()
    client = client_after(site, app, app.consent(user="bob", password=PASSWORDS["bob"]))
    vendor.tokens.clear()
    assert client.call("whoami").data["id"] == "bob"
    assert vendor.issued == {"login": 1, "refresh": 1}
    assert b"grant_type=password" in upstream.requests[0].body


def test_oauth2_signs_in_at_the_region_that_is_chosen(init, start, upstream, vendor):
    at = "https://us.acme.test"
    scheme = flow("authorizationCode", authorizationUrl=f"{at}/authorize", tokenUrl=f"{at}/token")
    with Recorder(europe := LoginVendor("eu")) as mock:
        text = init(api(scheme, servers=[f"{at}/v1", "https://eu.acme.test/v1"]))
        site = start(text, us=upstream, eu=mock)
        app = site.app()
        location = app.consent(region="eu").headers["location"]
        assert location.startswith(f"{mock.url}/authorize?")
        client = client_after(site, app, app.http.get(europe.approve(location)))
        assert client.call("whoami").data == {"id": "alice", "at": "eu"}
        assert (mock.requests[-1].path, upstream.requests) == ("/v1/users/me", [])
    assert "- Regions: each customer chooses among us, eu" in init.printed


def test_scopes_are_sorted_by_name_and_else_by_use(init):
    names = ["pets:read", "pets:write", "history", "orders", "profile", "unused", "offline_access"]
    scopes = dict.fromkeys(names, "")
    scheme = flow("authorizationCode", authorizationUrl="/a", tokenUrl="/t", scopes=scopes)

    def needing(*scopes):
        return {"security": [{"main": scopes}]}

    paths = {
        "/users/me": {"get": needing("profile"), "put": needing("profile")},
        "/pets": {"get": needing("pets:read", "pets:write", "history", "orders")},
        "/orders": {"post": needing("orders")},
    }
    assert auth_of(init(api(scheme, paths)))["oauth"]["oauth2"]["scopes"] == {
        "read": ["pets:read", "history", "offline_access", "profile"],
        "write": ["pets:write", "orders"],
    }


def test_an_openid_scheme_names_its_issuer(init):
    url = "https://id.acme.test/realm/.well-known/openid-configuration"
    text = init(api({"type": "openIdConnect", "openIdConnectUrl": url}))
    assert auth_of(text)["oauth"]["oidc"]["url"] == "https://id.acme.test/realm"


@pytest.mark.parametrize(
    ("name", "description", "send", "is_guess"),
    [
        ("X-Key", "", "X-Key: {key}", False),
        ("Authorization", "Token <key>", "Authorization: Token {key}", False),
        ("Authorization", "", "Authorization: {key}", True),
    ],
)
def test_a_key_is_sent_as_the_document_says(init, name, description, send, is_guess):
    text = init(api({"type": "apiKey", "in": "header", "name": name, "description": description}))
    assert (auth_of(text)["passthrough"]["send"], "A guess" in text) == (send, is_guess)


@pytest.mark.parametrize(
    ("answer", "account", "is_guess"),
    [
        (fields("request_id", data=fields("name", "id")), "/data/id", False),
        (fields("email", team=fields("id"), user=fields("uuid")), "/user/uuid", False),
        (fields("login", team=fields("id")), "/login", True),
        ({}, "/id", True),
    ],
)
def test_the_account_comes_from_the_answers_schema(init, answer, account, is_guess):
    text = init(api(paths={"/users/me": {"get": answering(answer)}}))
    assert (auth_of(text)["passthrough"]["account"], "A guess" in text) == (account, is_guess)
    assert ("guess: account" in " ".join(init.printed.split())) == is_guess


def test_a_refresh_token_that_nothing_gives_is_the_customers_key(init):
    paths = {"/token/refresh": posting(fields("refresh"), fields("access"))}
    assert auth_of(init(api(paths=paths)))["passthrough"]["exchange"] == {
        "request": "POST /token/refresh",
        "body": {"refresh": "{key}"},
        "token": "/access",
    }


@pytest.mark.parametrize(
    "spec",
    [
        api(paths={"/login": posting(fields("email", "password"), fields("message"))}),
        api(paths={"/login": posting(fields("email", "password", "org") | {"required": ["org"]})}),
        api(paths={"/auth/password/reset": posting(fields("email", "password"))}),
        api(flow("password", tokenUrl="https://elsewhere.test/token")),
    ],
)
def test_what_cannot_work_as_a_login_is_not_proposed(init, spec):
    assert "exchange" not in init(spec)


@pytest.mark.parametrize(
    ("servers", "url", "choices"),
    [
        (
            ["https://api.acme.test/v1", "https://api.eu.acme.test/v1", "https://qa.acme.test/v1"],
            "{caller.region}/v1",
            {"default": "https://api.acme.test", "eu": "https://api.eu.acme.test"},
        ),
        (
            [
                {"url": "https://a.acme.test/v1", "description": "Hosted in the US"},
                {"url": "https://b.acme.test/v2", "description": "Europe"},
            ],
            "{caller.region}",
            {"us": "https://a.acme.test/v1", "europe": "https://b.acme.test/v2"},
        ),
        (
            [variable("https://{r}.acme.test", r={"enum": ["a", "b", "staging"], "default": "b"})],
            "{caller.region}",
            {"b": "https://b.acme.test", "a": "https://a.acme.test"},
        ),
        (
            [variable("https://{shop}.acme.test/{v}", shop={"default": "x"}, v={"default": "v2"})],
            "https://{caller.site}.acme.test/v2",
            None,
        ),
        (
            [variable("https://{shop}.{dc}.acme.test", dc={"enum": ["us", "eu"], "default": "us"})],
            "https://{caller.site}.{caller.region}.acme.test",
            {"us": "us", "eu": "eu"},
        ),
    ],
)
def test_servers_become_attributes(init, servers, url, choices):
    written = tomllib.loads(init(api(servers=servers)))
    attributes = written["auth"]["attributes"]
    assert written["upstream"]["url"] == url
    assert attributes.get("region", {}).get("choices") == choices
    assert attributes.get("region", {}).get("default") == (choices and next(iter(choices)))
    assert "default" not in attributes.get("site", {})


@pytest.mark.parametrize(
    "servers",
    [
        ["https://api.acme.test", "https://eu.sandbox.acme.test"],
        ["https://us.acme.test", {"url": "https://eu.acme.test", "description": "For testing"}],
        ["https://eu.acme.test", "http://eu.acme.test"],
        ["https://eu.acme.test", "https://localhost:8080"],
        ["https://api.acme.test/v1", "https://api.acme.test/v2"],
        ["https://us.example.com", "https://eu.example.com"],
        [variable("https://{a}.acme.test", a={"enum": ["api", "sandbox"], "default": "api"})],
        [variable("{a}://api.acme.test", a={"enum": ["https", "http"], "default": "https"})],
        [variable("https://{host}/v1", host={"default": "api.acme.test"})],
        [variable("https://{environment}.acme.test", environment={"default": "live"})],
    ],
)
def test_other_servers_are_no_regions(init, servers):
    assert "caller." not in init(api(servers=servers))


@pytest.mark.parametrize("text", ["${HOME}", "{caller.id}", "{password}", 'x"\nkeys=true\n#'])
def test_text_of_the_document_stays_text(init, text):
    urls = {"authorizationUrl": "https://a.test/a", "tokenUrl": "https://a.test/t"}
    login = fields("email", "password", mode={"default": text}) | {"required": ["mode"]}
    specs = [
        api(flow("authorizationCode", **urls, scopes={text: "", "read": ""})),
        api(flow("authorizationCode", **urls | {"tokenUrl": f"https://a.test/{text}"})),
        api(flow("password", tokenUrl=f"/{text}")),
        api({"type": "openIdConnect", "openIdConnectUrl": f"https://a.test/{text}{DISCOVERY}"}),
        api({"type": "apiKey", "in": "header", "name": text}),
        api({"type": "apiKey", "in": "cookie", "name": text}),
        api(paths={"/login": posting(login)}),
        api(paths={"/users/me": {"get": answering(fields(**{f"id{text}": TEXT}))}}),
        api(servers=["https://us.acme.test", f"https://eu.acme.test/{text}"]),
        api(servers=[variable("https://{r}.acme.test", r={"enum": ["us", "eu", text]})]),
        api(servers=[variable("https://{a}.acme.test/{b}", b={"default": text})]),
    ]
    for spec in specs:
        written = init(spec)
        assert text not in written
        assert json.dumps(text)[1:-1] not in written.partition("[auth]")[2]
        assert "keys" not in auth_of(written)


def test_an_upstream_with_a_label_gets_its_attribute_and_the_base_path(init):
    flag = ("--upstream", "https://{caller.shop}.acme.test")
    written = tomllib.loads(init(api(servers=["https://api.acme.test/v1"]), "Login", *flag))
    assert written["upstream"]["url"] == "https://{caller.shop}.acme.test/v1"
    assert written["auth"]["attributes"]["shop"]["header"] == "X-Shop"


def test_an_upstream_that_needs_choices_is_refused_by_init(transom):
    status, printed = transom("init", "api.json", "--upstream", "{caller.region}/v1")
    assert status == 2 and "Leave it out" in printed


def test_the_banner_shows_an_upstream_that_differs_by_caller(init):
    init(api(servers=["https://us.acme.test/v1", "https://eu.acme.test/v1"]), "no login")
    done = run_transom(
        "serve", "--stdio", "--upstream", "{caller.region}/v2", input="", cwd=Path.cwd()
    )
    assert "Upstream   {caller.region}/v2\n" in done.stderr
