"""Runs the settings and commands of the reference on sign-in, with its hosts moved to loopback."""

import re
import time
from contextlib import ExitStack

import pytest

from support.issuers import CLIENT
from support.logins import PASSWORDS, LoginVendor
from support.needs import ROOT
from support.recorder import Reply
from support.running import free_port, hosted
from support.sign_in import bearer, query_of
from support.stores import SECRET
from support.vendor import ALICE, DOCUMENT, SERVICE, HostedServer
from transom import Server
from transom.cli import main

PAGE = "".join(
    (ROOT / f"docs/reference/{name}.md").read_text() for name in ("sign-in", "logins", "regions")
)


def block(heading, language):
    return re.search(rf"## {heading}\n.*?```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture
def documented(upstream, vendor, mock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ACME_TOKEN", SERVICE)
    monkeypatch.setenv("TRANSOM_SECRET", SECRET)
    for name in ("OAUTH_SECRET", "OIDC_SECRET", "ISSUER_SECRET"):
        monkeypatch.setenv(name, CLIENT["client_secret"])
    with ExitStack() as stack:

        def start(heading):
            port = free_port()
            hosts = {
                "api": upstream.url,
                "id": mock.url,
                "eu": mock.url,
                "mcp": f"http://127.0.0.1:{port}",
            }
            text = block(heading, "toml")
            text = re.sub(r"https://(\w+)\.acme\.example", lambda url: hosts[url[1]], text)
            (tmp_path / "transom.toml").write_text(text)
            server = Server.from_config()
            server.add_openapi(DOCUMENT)
            return HostedServer(server, stack.enter_context(hosted(server.app, port)))

        yield start


def who(site, token):
    return site.client(token).call("whoami").data["id"]


def test_no_sign_in(documented):
    assert documented("No sign-in").anonymous.call("whoami").data == {"id": "service"}


def test_own_keys(documented, upstream, capsys):
    site = documented("Own keys")
    create, listing, revoke = (line.split()[1:] for line in block("Own keys", "sh").splitlines())
    assert main(create) == 0
    key = capsys.readouterr().out.strip()
    assert (who(site, key), upstream.requests[-1].headers["X-Account"]) == ("service", "north")
    assert (main(listing), main(revoke)) == (0, 0)


def test_your_apis_keys(documented):
    assert who(documented("Your API's keys"), ALICE) == "alice"


def test_built_in_issuer(documented):
    site = documented("Built-in issuer")
    assert who(site, site.app().sign_in(ALICE)["access_token"]) == "alice"


def test_your_login(documented, come_back):
    site = documented("Your login")
    app = site.app()
    assert who(site, app.redeem(query_of(come_back(app))["code"]).json()["access_token"]) == "alice"


def test_external_issuer_with_exchange(documented, mock):
    site = documented("External issuer")
    claims = {
        "active": True,
        "aud": site.url,
        "sub": "a",
        "scope": "read",
        "exp": time.time() + 600,
    }
    mock.answers |= {"/introspect": Reply(claims), "/token": Reply({"access_token": ALICE})}
    assert who(site, "opaque") == "alice"


def test_a_password_that_buys_a_token(documented, upstream):
    upstream.reply = LoginVendor()
    site = documented("A key or password that buys a token")
    app = site.app()
    code = query_of(app.consent(user="bob", password=PASSWORDS["bob"]))["code"]
    assert who(site, app.redeem(code).json()["access_token"]) == "bob"


def test_your_apis_oauth_2(documented, upstream):
    upstream.reply = vendor = LoginVendor()
    site = documented("Your API's OAuth 2")
    app = site.app()
    back = app.http.get(vendor.approve(app.consent().headers["location"]))
    assert who(site, app.redeem(query_of(back)["code"]).json()["access_token"]) == "alice"


def test_a_host_for_each_region(documented, mock):
    site = documented("A host for each region")
    assert who(site, ALICE) == "alice"
    site.anonymous.post("ping", headers=bearer(ALICE) | {"X-Region": "eu"})
    assert mock.requests[-1].path == "/me"


def test_the_operators_commands_run(command):
    page = (ROOT / "docs/reference/connections.md").read_text()
    lines = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines()
    assert [command(*line.split()[1:]) for line in lines] == [0] * 4
