"""The manual's change of secret: add the new one, reseal, and remove the old one."""

import ast
import asyncio
import sqlite3
import tracemalloc
from base64 import b64encode, urlsafe_b64encode
from contextlib import closing

import pytest

from support.depot import FILE, ROWS, WAITING_NOTE, Depot, run_job
from support.needs import ROOT
from support.running import wait_until
from support.stores import SECRET as OLD
from support.vendor import ALICE, KEY_LOGIN
from transom.cli import main
from transom.store import Blobs, Keyring, load_stored_keys, reseal, rotation
from transom.store.blobs import CHUNK_BYTES
from transom.store.keyring import HEADER_BYTES

NEW = "the secret that replaces the other one"


@pytest.fixture
def depot(upstream, store_url):
    return Depot(upstream, store_url)


@pytest.fixture
def command(store_url, tmp_path, capsys):
    """Runs `transom secret ACTION` with these secrets, and gives its status and its output."""

    def run(action, *secrets):
        (tmp_path / "transom.toml").write_text(f"server.secret = {list(secrets)}")
        place = ["--config", str(tmp_path / "transom.toml"), "--store", store_url]
        return main(["secret", action, *place]), "".join(capsys.readouterr())

    return run


@pytest.fixture
def count_encrypted(store_url, request):
    """Counts what a secret has encrypted in any table and column, also in hex or Base64."""

    def count(secret):
        if "://" in store_url:
            schema = store_url.rpartition("%3D")[2]
            dump = request.getfixturevalue("postgres").run("pg_dump", "-n", schema, store_url)
        else:
            with closing(sqlite3.connect(store_url)) as connection:
                dump = "".join(connection.iterdump())
        header = Keyring([secret]).encrypt("", "", b"")[:HEADER_BYTES]
        texts = {b64encode(header)[:10], urlsafe_b64encode(header)[:10]}
        # A dump shows a column of bytes in hex.
        in_hex = [form.hex() for form in (header, header.hex().encode(), *texts)]
        return sum(map(dump.lower().count, in_hex)) + sum(map(dump.encode().count, texts))

    return count


def test_all_that_is_stored_outlives_the_old_secret(depot, command, count_encrypted):
    job = f'rows = await call("getRows", {{}})\n{WAITING_NOTE}len(rows)'
    with depot.serving(OLD, auth=KEY_LOGIN) as site:
        token = site.app().sign_in(ALICE)["access_token"]
        client = site.client(token)
        link = client.call("getFile").data["url"]
        empty, filled = (client.call("create_upload").data for _ in range(2))
        client.http.put(filled["url"], content=FILE)
        cut = client.call("getRows")
        second = client.call("listPages").pagination["nextCursor"]
        third = client.call("listPages", pageCursor=second).pagination["nextCursor"]
        handle = client.call("startExport").meta["pending"]["handle"]
        client.call("addNote", body={"n": 1}, idempotencyKey="first")
        client.call("addNote", body={"n": 2})
        assert run_job(client, job).problem["code"] == "job_paused"

    stored = count_encrypted(OLD)
    status, printed = command("reseal", NEW)
    assert status == 1 and f"again: 0. Unreadable: {stored}." in printed
    with depot.serving([NEW, OLD], auth=KEY_LOGIN):
        status, printed = command("reseal", NEW, OLD)
    assert status == 0 and f"again: {stored}. Unreadable: 0." in printed
    assert count_encrypted(OLD) == 0

    depot.is_busy = False
    with depot.serving(NEW, auth=KEY_LOGIN) as site:
        client = site.client(token)
        assert client.http.get(link).content == FILE
        client.http.put(empty["url"], content=FILE)
        for upload in (empty, filled):
            assert client.call("putFile", body={"upload": upload["upload"]}).data["is_whole"]
        rest = client.call("getRows", pageCursor=cut.pagination["nextCursor"])
        assert rest.data[0] == ROWS[len(cut.data)]
        assert client.call("listPages", pageCursor=third).data["items"] == [{"id": 3}]
        assert client.call("wait_for_result", handle=handle).data == {"rows": 7}
        assert client.call("addNote", body={"n": 1}, idempotencyKey="first").data == {"id": 1}
        assert client.call("addNote", body={"n": 2}).problem["code"] == "possible_duplicate"
        assert run_job(client, job).data["result"] == len(ROWS)
    assert depot.notes == [{"n": 1}, {"n": 2}, {"wait": True}]
    assert depot.count("/rows") == 2


@pytest.mark.parametrize("redact", [[], ["email"]], ids=["signed", "encrypted"])
def test_after_the_grace_only_a_job_that_had_begun_can_use_an_old_cursor(
    depot, command, monkeypatch, redact
):
    job = (
        'cursor = (await call("listPages", {}, full=True))["pagination"]["nextCursor"]\n'
        f'{WAITING_NOTE}(await call("listPages", {{"pageCursor": cursor}}, full=True))["data"]'
    )
    with depot.serving(OLD, tools={"redact": redact}) as site:
        cursor = site.anonymous.call("listPages").pagination["nextCursor"]
        assert run_job(site.anonymous, job).problem["code"] == "job_paused"
    monkeypatch.setattr(rotation, "GRACE_SECONDS", 0)
    assert command("reseal", NEW, OLD)[0] == 0

    depot.is_busy = False
    with depot.serving(NEW, tools={"redact": redact}) as site:
        client = site.anonymous
        assert run_job(client, job).data["result"]["items"] == [{"id": 2}]
        refused = client.call("listPages", pageCursor=cursor).problem
        assert "secret has changed" in refused["detail"]
        later = f'await call("listPages", {{"pageCursor": "{cursor}"}}, full=True)'
        refused = client.call("run_write_script", code=later, operations=[]).problem
        assert "secret has changed" in refused["detail"]


def test_servers_that_differ_in_their_first_secret_see_each_others_writes(depot):
    with depot.serving([OLD, NEW]) as site:
        site.anonymous.call("addNote", body={"n": 1})
    with depot.serving([NEW, OLD]) as site:
        assert site.anonymous.call("addNote", body={"n": 1}).problem["code"] == "possible_duplicate"


def test_an_upload_on_its_way_survives_a_reseal(depot, command, run_sql):
    with depot.serving(OLD) as site:
        created = site.anonymous.call("create_upload").data

    def pieces():
        yield FILE[:600_000]
        wait_until(lambda: int(run_sql("SELECT count(*) FROM transom_chunks")))
        assert command("reseal", NEW, OLD)[0] == 0
        yield FILE[600_000:]

    with depot.serving([NEW, OLD]) as site:
        assert site.anonymous.http.put(created["url"], content=pieces()).is_success
        assert site.anonymous.call("putFile", body={"upload": created["upload"]}).data["is_whole"]


def test_reseal_fails_while_a_server_encrypts_with_the_old_secret(depot, command, monkeypatch):
    async def reseal_and_write(*arguments):
        counts = await reseal(*arguments)
        site.anonymous.call("create_upload")
        return counts

    monkeypatch.setattr("transom.cli.secret.reseal", reseal_and_write)
    with depot.serving([OLD, NEW]) as site:
        status, printed = command("reseal", NEW, OLD)
    assert status == 1 and "still encrypts with another secret" in printed


def test_what_a_lost_secret_leaves_for_good_can_be_forgotten(depot, command):
    for secret in (OLD, NEW):
        with depot.serving(secret):
            pass
    assert command("reseal", NEW)[0] == 1
    assert "removed" in command("forget", NEW)[1]
    assert command("reseal", NEW)[0] == 0


@pytest.mark.anyio
async def test_a_server_with_a_wrong_secret_changes_no_other_servers_names(store):
    async def name(*secrets):
        await load_stored_keys(store, keyring := Keyring(secrets))
        return keyring.name("handles", b"work")

    first = await name(OLD)
    await reseal(store, Keyring([NEW, OLD]))
    assert await name("a secret that was never the right one") != first
    assert await name(NEW) == first


@pytest.mark.anyio
async def test_a_record_that_changes_during_a_reseal_keeps_its_change(store, monkeypatch):
    old, change = Keyring([OLD]), store.change
    await store.put("s", "k", before := old.encrypt("s", "k", b"before"), None)
    await store.put("s", "plain", b"", None)

    async def after_a_servers_change(sql, *values):
        if before in values:  # The store's own sweep also comes through here, at any moment.
            await store.put("s", "k", old.encrypt("s", "k", b"after"), None)
        return await change(sql, *values)

    monkeypatch.setattr(store, "change", after_a_servers_change)
    assert await reseal(store, Keyring([NEW, OLD])) == (1, 0)
    assert Keyring([NEW]).decrypt("s", "k", await store.get("s", "k")) == b"after"


@pytest.mark.anyio
async def test_reseal_holds_one_value_at_a_time(store):
    await Blobs(store, old := Keyring([OLD]), 2**30).write("ann", bytes(110 * CHUNK_BYTES), 600)
    value = bytes(CHUNK_BYTES)
    await asyncio.gather(
        *(store.put("s", key, old.encrypt("s", key, value), 600) for key in map(str, range(40)))
    )
    tracemalloc.start()
    try:
        assert await reseal(store, Keyring([NEW, OLD])) == (110 + 1 + 40, 0)
        assert tracemalloc.get_traced_memory()[1] < 16 * CHUNK_BYTES
    finally:
        tracemalloc.stop()


@pytest.mark.anyio
@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
async def test_every_column_of_bytes_is_resealed_or_is_part_of_a_key(store, run_sql):
    columns = run_sql(
        "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c "
        "WHERE t.type = 'table' AND c.type = 'BLOB' AND NOT c.pk"
    )
    assert set(columns.split()) == {f"{table.name}|value" for table in rotation.ENCRYPTED_TABLES}


def test_only_the_store_and_what_clients_hold_are_encrypted_or_signed():
    """Anything else would be missed by `reseal`. Use `Records`, `Blobs` or `Keyring.name`."""
    source = ROOT / "src/transom"
    users = {
        path.relative_to(source).as_posix()
        for path in source.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call)
        and getattr(node.func, "attr", getattr(node.func, "id", ""))
        in ("encrypt", "encrypt_text", "sign")
    }
    assert users == {
        *("store/blobs.py", "store/keyring.py", "store/records.py", "store/rotation.py"),
        "answers/cursors.py",
        "auth/credentials.py",  # For the two forms below.
        "auth/issuer/returning.py",
        "hosting/reloading.py",  # It only compares two keyrings.
        "protocol/questions.py",
        "web/oauth/browser.py",
        "web/sessions.py",
    }
