"""`@server.authenticator` also answers for a key that is pasted on the consent page."""

import pytest

from support.client import Client
from support.sign_in import Connections, bearer, query_of, secret
from support.vendor import ALICE
from transom import Caller, Credential

KEY = "session-of-ada-0123456789"


@pytest.fixture
def sessions():
    return {secret(KEY): Caller("ada", account="north")}


@pytest.fixture
def start(deploy, sessions):
    def host(server):
        header = server.settings.auth.key_header or "authorization"
        server.authenticator(
            lambda headers: sessions.get(headers.get(header.lower(), "").removeprefix("Bearer "))
        )
        return server.app

    return lambda auth=(), **tables: deploy({"oauth": {}, **dict(auth)}, host=host, **tables)


@pytest.mark.parametrize("auth", [{}, {"key_header": "X-Session"}])
def test_a_grant_lasts_as_long_as_the_authenticator_accepts_its_key(start, auth, sessions, later):
    site = start(auth)
    app = site.app()
    assert "code" not in app.consent("another").headers.get("location", "")
    tokens = app.sign_in(KEY)
    assert site.client(tokens["access_token"]).call("whoami").data == {"id": "service"}
    customer = Connections(site.base)
    assert customer.apps(customer.sign_in(KEY)) == ["Test app"]
    sessions.clear()
    later(6)
    assert site.status(tokens["access_token"]) == 401


@pytest.mark.parametrize(("scopes", "granted"), [(None, "read write"), ("read", "read")])
def test_a_grant_has_the_callers_scopes_and_credential(start, sessions, scopes, granted):
    sessions[KEY] = Caller("ada", scopes=scopes, credential=Credential(bearer(ALICE)))
    site = start()
    tokens = site.app().sign_in(KEY)
    assert tokens["scope"] == granted
    assert site.client(tokens["access_token"]).call("whoami").data == {"id": "alice"}


def test_a_caller_with_no_account_is_blocked_by_id(start, sessions, command, later):
    sessions[KEY] = Caller("ada")
    site = start()
    token = site.app().sign_in(KEY)["access_token"]
    assert command("accounts", "block", "ada") == 0
    later(6)
    assert site.status(token) == 403


@pytest.mark.parametrize(
    ("caller", "sent", "status"),
    [
        (Caller("ada", attributes={"site": "own"}), "own", 400),
        (Caller("ada"), "main", 400),
        (Caller("ada", credential=Credential(bearer(ALICE))), "chosen", 200),
    ],
)
def test_a_choice_counts_only_with_a_credential_of_ones_own(
    start, sessions, upstream, caller, sent, status
):
    sessions[KEY] = caller
    attributes = {"site": {"header": "X-Site", "default": "main"}}
    site = start({"attributes": attributes}, upstream={"query": {"site": "{caller.site}"}})
    app = site.app()
    token = app.redeem(query_of(app.consent(KEY, site="chosen"))["code"]).json()["access_token"]
    site.client(token).call("whoami")
    assert upstream.requests[-1].query == [("site", sent)]
    assert Client(site.url, bearer(KEY) | {"X-Site": "chosen"}).post("ping").status_code == status
