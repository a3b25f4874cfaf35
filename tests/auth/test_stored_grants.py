"""`first-release.sqlite` was written by release 0.1: two servers, with keys and with a login.

The keys and tokens in `first-release.json` open nothing but that store.
"""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from support.issuers import oidc_login
from support.running import wait_until
from support.sign_in import Connections
from support.vendor import ALICE, KEY_LOGIN

HELD = json.loads(Path(__file__).with_name("first-release.json").read_text())
GRANTS = HELD["grants"]


@pytest.fixture(autouse=True)
def old_store(store, monkeypatch):
    """It is opened on the day when it was written: our clock goes back, the database's cannot."""
    Path(store).write_bytes(Path(__file__).with_name("first-release.sqlite").read_bytes())
    now = time.time
    age = now() - HELD["time"]
    monkeypatch.setattr(time, "time", lambda: now() - age)
    with closing(sqlite3.connect(store, isolation_level=None)) as connection:
        connection.execute("UPDATE transom_records SET expires = expires + ?", [age])


def with_keys(deploy):
    return deploy(KEY_LOGIN, server={"public_url": "http://localhost"})


def with_login(deploy):
    """The provider's token has a day left, so the provider is never asked."""
    auth = oidc_login(HELD["provider"])
    return deploy(auth, server={"public_url": "http://localhost:81"})


def accounts(command, *flags):
    return {row["client"]: row["account"] for row in command.json("grants", "list", *flags)}


def test_its_clients_stay_signed_in(deploy):
    keys, login = with_keys(deploy), with_login(deploy)
    expected = [(keys, "service"), (keys, "alice"), (keys, "alice"), (login, "bob")]
    for grant, (site, seen_as) in zip(GRANTS.values(), expected, strict=True):
        renewed = site.app(grant["client_id"]).refresh(grant).json()
        for tokens in (grant, renewed):
            assert site.client(tokens["access_token"]).call("whoami").data == {"id": seen_as}


def test_its_grants_are_listed_with_no_server_and_can_be_ended(command, deploy):
    assert accounts(command) == {
        "Key app": "north",
        "Login app": "carol",
        "Vendor key app": None,
        "Second vendor key app": None,
    }
    assert "Grants with no account: 2" in command.stderr
    [row] = command.json("grants", "list", "--account", "carol")
    assert command("grants", "revoke", row["id"]) == 0
    assert with_login(deploy).status(GRANTS["Login app"]["access_token"]) == 401


def test_a_server_finds_the_accounts_of_grants_that_nobody_has_used_since(command, deploy):
    site = with_keys(deploy)
    wait_until(lambda: len(accounts(command, "--account", "alice")) == 2)
    page = Connections(site.base)
    assert page.apps(page.sign_in(ALICE)) == ["Vendor key app", "Second vendor key app"]
    page.disconnect(GRANTS["Vendor key app"]["client_id"])
    statuses = [site.status(grant["access_token"]) for grant in [*GRANTS.values()][:3]]
    assert statuses == [200, 401, 200]
    assert "no account" not in command.stderr


def test_a_block_and_a_narrower_sign_in_reach_its_grants(command, deploy):
    command("accounts", "block", "carol")
    assert with_login(deploy).status(GRANTS["Login app"]["access_token"]) == 403
    site = with_keys(deploy)
    site.app(GRANTS["Key app"]["client_id"]).sign_in(HELD["key"], scope="read")
    assert site.status(GRANTS["Key app"]["access_token"]) == 401
