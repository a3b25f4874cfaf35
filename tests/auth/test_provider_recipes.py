"""The manual's recipes for Entra and Cognito, against a mock that acts as they are reported to."""

import json
import re
import time
import tomllib
from pathlib import Path

import pytest

from support.client import Client
from support.issuers import oidc_login
from support.running import free_port
from support.sign_in import bearer, challenge_of, query_of
from support.vendor import call
from transom.cli import main

MANUAL = Path(__file__).parents[2] / "docs/reference/providers.md"
ADDRESSES = ("", "/read-only", "/support", "/support/read-only")
each_provider = pytest.mark.parametrize("provider", ["Entra", "Cognito"])


@pytest.fixture
def follow(deploy, mock):
    """Starts a server with what the manual says to add to `[auth.issuer]` for a provider."""

    def start(provider):
        section = MANUAL.read_text().partition("## As an external issuer")[2]
        cell = re.search(rf"^\| {provider} \|(.*?)\|", section, re.M)[1]
        port = free_port()
        added = "\n".join(re.findall("`(.*?)`", cell))
        issuer = tomllib.loads(added.replace("MCP_URL", f"http://127.0.0.1:{port}/mcp"))
        return deploy({"issuer": {"url": mock.url} | issuer}, port=port, toolsets={"support": {}})

    return start


def issue(mock, provider, resource, scopes):
    """A token, unless a scope does not belong to the resource, which both providers refuse."""
    assert {scope.rpartition("/")[0] for scope in scopes} == {resource}
    own = {
        "Entra": {"aud": "APP_ID", "scp": " ".join(s.rpartition("/")[2] for s in scopes)},
        "Cognito": {"aud": resource, "scope": " ".join(scopes), "token_use": "access"},
    }
    return sign(mock, **own[provider])


def sign(mock, **claims):
    return mock.signers[0].sign({"iss": mock.url, "sub": "ann", "exp": time.time() + 600} | claims)


def sign_in(mock, provider, url):
    """What a client does: it takes `resource` from the metadata, and `scope` from the 401."""
    challenge = challenge_of(Client(url).post("ping"))
    metadata = Client(url).http.get(challenge["resource_metadata"]).json()
    assert metadata["scopes_supported"] == challenge["scope"].split()
    return issue(mock, provider, metadata["resource"], metadata["scopes_supported"])


@each_provider
def test_each_address_signs_in_and_only_a_writable_one_gives_writes(follow, mock, provider):
    site = follow(provider)
    for address in ADDRESSES:
        token = sign_in(mock, provider, site.url + address)
        assert "listNotes" in Client(site.url + address, bearer(token)).tools()
        status = call(site.client(token), "addNote").status_code
        assert status == (403 if "read-only" in address else 200)


@each_provider
def test_a_toolset_asks_for_more_under_its_own_address(follow, mock, provider):
    url = f"{follow(provider).url}/support"
    reader = Client(url, bearer(issue(mock, provider, url, [f"{url}/read"])))
    asked = challenge_of(call(reader, "addNote"))["scope"].split()
    assert asked == [f"{url}/read", f"{url}/notes:write"]
    assert call(Client(url, bearer(issue(mock, provider, url, asked))), "addNote").is_success


@pytest.mark.parametrize(("audience", "prefix"), [("/read-only", ""), ("", "/read-only")])
def test_write_that_was_granted_for_a_read_only_address_only_reads(follow, mock, audience, prefix):
    site = follow("Cognito")
    client = site.client(sign(mock, aud=site.url + audience, scope=f"{site.url}{prefix}/write"))
    assert set(client.tools()) == {"whoami", "listNotes"}
    assert call(client, "addNote").status_code == 403


def test_a_scope_under_an_address_that_is_not_served_opens_nothing(follow, mock):
    site = follow("Cognito")
    assert not site.client(sign(mock, aud=site.url, scope=f"{site.url}/other/write")).tools()


@pytest.mark.parametrize("methods", [None, ["plain"], ["S256"]])
def test_the_log_names_an_issuer_without_s256_once(follow, mock, caplog, methods):
    mock.metadata["code_challenge_methods_supported"] = methods
    site = follow("Entra")
    for address in ADDRESSES[:2]:
        assert site.status(sign_in(mock, "Entra", site.url + address)) == 200
    warnings = [line for line in caplog.messages if "S256" in line]
    assert len(warnings) == (methods != ["S256"])
    assert all(mock.url in line and "[auth.oauth.oidc]" in line for line in warnings)


def test_check_names_the_issuer_and_a_way_round_that_works(follow, deploy, mock, come_back, capsys):
    def no_pkce(site):
        main(["check", site.url, "--json"])
        findings = json.loads(capsys.readouterr().out)["findings"]
        return [finding for finding in findings if finding["code"] == "no_pkce"]

    mock.metadata["response_types_supported"] = ["code"]
    (found,) = no_pkce(follow("Cognito"))
    assert mock.url in found["detail"] and "[auth.oauth.oidc]" in found["fix"]

    site = deploy(oidc_login(mock.url))
    assert not no_pkce(site)
    app = site.app()
    assert "resource" not in query_of(app.consent())
    assert site.status(app.redeem(query_of(come_back(app))["code"]).json()["access_token"]) == 200
