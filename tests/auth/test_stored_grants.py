"""`first-release.sqlite` is a store of format 1, from two servers: with keys and with a login.

The keys and tokens in `first-release.json` open nothing but that store.
"""

import asyncio
import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from support.issuers import oidc_login
from support.running import wait_until
from support.sign_in import Connections, browser
from support.stores import SECRET
from support.vendor import ALICE, KEY_LOGIN
from transom.auth.credentials import digest
from transom.auth.issuer.grants import Grants
from transom.migrations import migrate_grants
from transom.store import Keyring, StoreUnavailable, make_store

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
    # A command works out its note before its list, so only a later one must be without the note.
    assert command("grants", "list") == 0 and "no account" not in command.stderr
    page = Connections(site.base)
    assert page.apps(page.sign_in(ALICE)) == ["Vendor key app", "Second vendor key app"]
    page.disconnect(GRANTS["Vendor key app"]["client_id"])
    statuses = [site.status(grant["access_token"]) for grant in [*GRANTS.values()][:3]]
    assert statuses == [200, 401, 200]


def test_a_block_and_a_narrower_sign_in_reach_its_grants(command, deploy):
    command("accounts", "block", "carol")
    assert with_login(deploy).status(GRANTS["Login app"]["access_token"]) == 403
    site = with_keys(deploy)
    site.app(GRANTS["Key app"]["client_id"]).sign_in(HELD["key"], scope="read")
    assert site.status(GRANTS["Key app"]["access_token"]) == 401


def test_workers_that_migrate_at_once_list_each_grant_once(store, command):
    async def migrate():
        await (opened := make_store(store)).open()
        try:
            await migrate_grants(opened, Keyring([SECRET]))
        finally:
            await opened.close()

    async def together():
        await asyncio.gather(*(migrate() for _ in range(4)))

    asyncio.run(together())
    assert len(command.json("grants", "list")) == len(GRANTS)
    assert [len(command.json("grants", "list", "--account", a)) for a in ("north", "carol")] == [
        1,
        1,
    ]


def test_a_server_with_another_secret_leaves_the_migration_to_one_that_can_read(command, deploy):
    deploy(oidc_login(HELD["provider"]), server={"secret": "another secret, " * 2})
    assert accounts(command, "--account", "carol") == {"Login app": "carol"}


def test_a_server_that_starts_in_an_outage_migrates_after_it(deploy, monkeypatch):
    add_to_index, outage = Grants.add_to_index, [StoreUnavailable("it is full")]

    async def fail_once(grants, grant):
        if outage:
            raise outage.pop()
        await add_to_index(grants, grant)

    monkeypatch.setattr(Grants, "add_to_index", fail_once)
    monkeypatch.setattr("transom.migrations.RETRY_SECONDS", 0.1)
    page = Connections(with_keys(deploy).base)
    page.sign_in(ALICE)
    wait_until(lambda: len(page.apps(page.open())) == 2)
    assert not outage


def test_a_login_that_was_pending_has_expired(store, deploy):
    client = {"id": "c", "name": "", "redirect_uris": [], "grant_types": [], "method": "none"}
    consent = {"client": client, "redirect_uri": "https://app.example/", "state": "", "scopes": []}
    consent |= {"challenge": "c", "browser": digest("b" * 43)}
    login, key = json.dumps({"consent": consent, "nonce": "n", "verifier": "v"}), digest("state")
    value = Keyring([SECRET]).encrypt("oauth.logins", key, login.encode())
    with closing(sqlite3.connect(store, isolation_level=None)) as connection:
        insert = "INSERT INTO transom_records VALUES ('oauth.logins', ?, 1e12, ?)"
        connection.execute(insert, [key.encode(), value])
    page = browser().get(
        f"{with_login(deploy).base}/oauth/callback",
        params={"code": "c", "state": "state"},
        headers={"Cookie": f"transom-login-{key[:12]}={'b' * 43}"},
    )
    assert (page.status_code, "This page has expired" in page.text) == (400, True)
