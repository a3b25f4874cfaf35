"""The commands that end access do what they say, or say that they did not."""

import asyncio
import os
import pty
import signal
import subprocess
from contextlib import suppress

import pytest
from msgspec.structs import replace

from support.running import TRANSOM, environment, hosted
from support.sign_in import secret
from support.stores import SECRET
from support.vendor import ALICE, BOB, DOCUMENT, KEY_LOGIN, PASSTHROUGH, HostedServer
from transom import Server
from transom.auth.issuer.grants import SPACE, Grant
from transom.cli.stored import opened
from transom.store import Keyring
from transom.store.records import Records


def blocked(command):
    return [row["account"] for row in command.json("accounts", "list")]


def new_key(command, *words):
    assert command("keys", "create", *words) == 0, command.stderr
    return secret(command.stdout.strip())


@pytest.fixture
def regions(command, upstream):
    """Gives the command two regions, and returns a server's tables for the same."""
    choices = {"us": f"{upstream.url}/us", "eu": f"{upstream.url}/eu"}
    command.config.write_text(
        f'server.secret = "{SECRET}"\nupstream.url = "{{caller.region}}"\n'
        f'[auth.attributes.region]\nchoices.us = "{choices["us"]}"\n'
        f'choices.eu = "{choices["eu"]}"\ndefault = "us"\n'
    )
    attributes = {"region": {"choices": choices, "default": "us"}}
    auth = {"keys": True, "oauth": {}, "attributes": attributes}
    return {"auth": auth, "upstream": {"url": "{caller.region}"}}


@pytest.mark.parametrize(
    "typed", ["south", "ACCT_SOUTH", "laptop", "acct_suoth", "acct_south ", "user:acct_south"]
)
def test_a_near_miss_is_refused_with_the_account_unless_it_is_forced(command, typed):
    new_key(command, "laptop", "--account", "acct_south")
    assert command("accounts", "block", typed) == 2
    assert "Did you mean acct_south (which has the key laptop)?" in command.stderr
    assert blocked(command) == []
    assert command("accounts", "block", typed, "--force") == 0
    assert "may stop nobody" in command.stderr
    assert blocked(command) == [typed]


def test_a_name_like_no_other_is_blocked_and_said_to_be_unknown(command):
    new_key(command, "laptop", "--account", "1142")
    assert command("accounts", "block", "42") == 0
    assert "No key, grant or call of it is known" in command.stderr
    assert blocked(command) == ["42"]


def test_a_key_in_place_of_its_account_is_neither_stored_nor_repeated(command):
    key = new_key(command, "laptop")
    assert command("accounts", "block", key) == 2
    assert key not in command.stderr and blocked(command) == []


def test_a_block_says_what_it_stops(issuer, command):
    issuer.app().sign_in(ALICE)
    assert command("accounts", "block", "Alice") == 2
    issuer.new_key("spare", account="alice")
    assert command("accounts", "block", "alice") == 0
    assert "It has 1 key, 1 grant and 0 recorded calls" in command.stderr


def test_an_account_is_known_by_its_calls_alone(command, store, upstream, vendor):
    auth = {"passthrough": PASSTHROUGH}
    server = Server(settings={"server": {"store": store, "secret": SECRET}, "auth": auth})
    server.add_openapi(DOCUMENT, upstream=upstream.url)
    vendor.accounts[ALICE] = "acct_west"
    with hosted(server.app) as origin:  # A server writes its last usage as it stops.
        HostedServer(server, origin).client(ALICE).call("whoami")
    assert command("accounts", "block", "west") == 2 and "acct_west" in command.stderr
    assert command("accounts", "block", "acct_west") == 0 and "1 recorded call." in command.stderr


def test_a_block_needs_no_secret(issuer, command):
    issuer.app().sign_in(ALICE)
    command.config.write_text(f'server.secret = "{SECRET[::-1]}-another"')
    assert command("accounts", "block", "alice") == 0
    assert "The grants were not searched" in command.stderr and blocked(command) == ["alice"]


def test_each_region_has_its_own_account_of_a_name(deploy, regions, command, later):
    site = deploy(**regions)
    european = new_key(command, "b", "--account", "42", "--set", "region=eu")
    assert command("accounts", "block", "42") == 2 and "Did you mean eu/42" in command.stderr
    american = new_key(command, "a", "--account", "42")
    assert [row["account"] for row in command.json("keys", "list")] == ["us/42", "eu/42"]
    assert command("accounts", "block", "42") == 2
    assert "eu/42" in command.stderr and "us/42" in command.stderr

    assert command("accounts", "block", "eu/42") == 0
    later(5)
    assert [site.status(american), site.status(european)] == [200, 403]
    assert command("accounts", "unblock", "42") == 2 and "Did you mean eu/42?" in command.stderr

    assert command("accounts", "block", "42", "--force") == 0 and '"us/42"' in command.stderr
    assert command("accounts", "unblock", "eu/42") == 0 and blocked(command) == ["us/42"]
    later(5)
    assert [site.status(american), site.status(european)] == [403, 200]


def test_a_block_from_before_the_regions_is_the_default_regions(command, request):
    assert command("accounts", "block", "42") == 0
    request.getfixturevalue("regions")
    assert command("accounts", "block", "us/42") == 0 and blocked(command) == ["us/42"]
    assert command("accounts", "unblock", "us/42") == 0 and blocked(command) == []


def test_with_no_default_a_bare_name_is_nobody(command):
    command.config.write_text(
        'upstream.url = "https://{caller.site}.acme.example"\n[auth.attributes.site]'
    )
    assert command("accounts", "block", "42") == 2 and blocked(command) == []
    assert command("accounts", "block", "north/42") == 0


def test_revoking_one_grant_ends_all_of_that_app_for_that_account(deploy, command, later):
    site, elsewhere = deploy(KEY_LOGIN), deploy(KEY_LOGIN)
    notes, again = site.app(client_name="Notes"), site.app(client_name="Notes")
    ended = [notes.sign_in(ALICE), notes.sign_in(site.new_key("spare", account="alice"))]
    kept = [notes.sign_in(BOB), again.sign_in(ALICE)]
    other_server = elsewhere.app(notes.id).sign_in(ALICE)
    code = notes.code(ALICE)
    rows = command.json("grants", "list", "--account", "alice")

    assert command("grants", "revoke", rows[0]["id"]) == 0
    assert "Notes to the account alice: 3 grants" in command.stderr
    assert next(row["id"] for row in rows if row["client_id"] == again.id) in command.stderr
    assert notes.redeem(code).status_code == 400
    later(5)
    assert [site.status(each["access_token"]) for each in ended + kept] == [401, 401, 200, 200]
    assert elsewhere.status(other_server["access_token"]) == 200


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_a_person_at_a_terminal_is_asked_before_access_ends(deploy, command, store, tmp_path):
    def at_terminal(answer, *words, is_interrupted=False):
        """Returns the exit status, and what was shown."""
        screen, terminal = pty.openpty()
        words = [*TRANSOM, *words, "--config", command.config, "--store", store]
        streams = {"stdin": terminal, "stderr": terminal}
        with subprocess.Popen(words, env=environment(tmp_path), **streams) as process:
            os.close(terminal)
            shown = ""
            while "[y/N]" not in shown and "Blocked" not in shown:
                shown += os.read(screen, 4096).decode()
            if is_interrupted:
                process.send_signal(signal.SIGINT)
            with suppress(OSError):  # The command may have ended.
                os.write(screen, answer)
        os.close(screen)
        return process.returncode, shown

    site = deploy(KEY_LOGIN)
    site.app(client_name="Notes").sign_in(site.new_key("laptop", account="north"))
    [grant] = command.json("grants", "list")
    for answer, words, status, question in (
        (b"\n", ("keys", "revoke", "laptop"), 2, "Revoke the key laptop of the account north ("),
        (b"no\n", ("grants", "revoke", grant["id"]), 2, "Revoke the access of Notes to the"),
        (b"y\n", ("accounts", "block", "north"), 130, 'Block the account "north"'),
    ):
        ended, shown = at_terminal(answer, *words, is_interrupted=status == 130)
        assert ended == status and question in shown
    assert (len(command.json("keys", "list")), blocked(command)) == (1, [])
    assert command.json("grants", "list") == [grant]

    assert at_terminal(b"Y\n", "keys", "revoke", "laptop")[0] == 0
    assert "[y/N]" not in at_terminal(b"", "accounts", "block", "north", "--yes")[1]
    assert (command.json("keys", "list"), blocked(command)) == ([], ["north"])


def test_a_list_of_grants_hints_at_a_near_miss(deploy, regions, command):
    site = deploy(**regions)
    site.app().sign_in(new_key(command, "laptop", "--account", "acct_south"))
    assert command("grants", "list", "--account", "south") == 0
    assert "Did you mean us/acct_south" in command.stderr
    (row,) = command.json("grants", "list", "--account", "acct_south")
    assert (row["account"], command.stderr) == ("us/acct_south", "")
    assert command("grants", "list") == 0 and "WORKSPACES" not in command.stdout


def test_a_list_of_grants_shows_their_workspaces(issuer, command, store):
    issuer.app().sign_in(ALICE)
    (row,) = command.json("grants", "list")

    async def allow():
        async with opened(issuer.server) as open_store:
            records = Records(open_store, SPACE, Grant, Keyring([SECRET]))
            await records.update(row["id"], lambda g: replace(g, workspaces=("north", "west")))

    asyncio.run(allow())
    assert command("grants", "list") == 0 and command.stdout.endswith("north west\n")
