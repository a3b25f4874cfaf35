"""A token holds at every address, so signing in at a read-only one must not give `write`."""

import pytest

from support.client import Client
from support.sign_in import bearer, challenge_of, secret
from support.vendor import ALICE, KEY_LOGIN, call

TOOLSETS = {"support": {}, "reports": {"read_only": True}}
OWN = {"override": {"whoami": {"scope": "profile:see"}, "addNote": {"scope": "admin"}}}


def asked_at(url):
    """The scopes of the challenges, which the metadata repeats."""
    challenge = challenge_of(Client(url).post("ping"))
    assert challenge_of(Client(url, bearer("wrong")).post("ping"))["scope"] == challenge["scope"]
    metadata = Client(url).http.get(challenge["resource_metadata"]).json()
    assert metadata["scopes_supported"] == challenge["scope"].split()
    return challenge["scope"]


def test_a_read_only_address_asks_for_what_reads_need(deploy):
    site = deploy(KEY_LOGIN, toolsets=TOOLSETS, tools=OWN)
    for address in ("/read-only", "/support/read-only", "/reports"):
        assert asked_at(site.url + address) == "read profile:see"
    for address in ("", "/support"):
        assert asked_at(site.url + address) == "read write admin profile:see"


def test_so_does_a_read_only_server(deploy):
    assert asked_at(deploy(KEY_LOGIN, tools={"read_only": True}).url) == "read"


@pytest.mark.parametrize(
    ("listed", "asked"),
    [
        (None, "api/read"),
        (["openid", "read", "write"], "openid api/read"),
        (["write"], "api/write"),
    ],
)
def test_an_external_issuer_is_asked_only_for_scopes_that_it_has(deploy, mock, listed, asked):
    auth = {"issuer": {"url": mock.url, "scope_prefix": "api/"}} | (
        {"scopes": listed} if listed else {}
    )
    assert asked_at(f"{deploy(auth).url}/read-only") == asked


@pytest.mark.parametrize("scope", [None, "read write", "write"])
def test_a_grant_for_a_read_only_address_cannot_write_whatever_its_client_asks(issuer, scope):
    tokens = issuer.app().sign_in(ALICE, resource=f"{issuer.url}/read-only", scope=scope)
    client = issuer.client(secret(tokens["access_token"]))
    assert (tokens["scope"], client.call("whoami").data) == ("read", {"id": "alice"})
    assert call(client, "addNote").status_code == 403
    assert "write" in issuer.app().sign_in(ALICE, resource=issuer.url, scope=scope)["scope"]
