"""Migration, refusals, and the secret."""

import asyncio
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import asyncpg
import pytest

from support.running import free_port
from support.sockets import eventually
from support.stores import SECRET
from transom import SetupError
from transom.store import Keyring, describe_location, load_keyring, load_stored_keys, make_store
from transom.store.schema import FORMAT_VERSION

WORKERS = 8


async def open_and_put(location, key="k"):
    store = make_store(location)
    await store.open()
    try:
        await store.put("s", key, b"v", None)
    finally:
        await store.close()


def test_many_workers_can_create_one_store_at_once(store_url, run_sql):
    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(asyncio.run, (open_and_put(store_url, str(n)) for n in range(WORKERS))))
    assert run_sql("SELECT version FROM transom_format") == str(FORMAT_VERSION)
    assert run_sql("SELECT count(*) FROM transom_records") == str(WORKERS)


@pytest.mark.anyio
@pytest.mark.parametrize("table", ["transom_format", "transom_records"])
async def test_a_start_outlasts_a_connection_that_ends_under_it(postgres, table):
    url = postgres.new_database()
    end_reader = """
        SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
        WHERE {} = ANY(pg_blocking_pids(pid)) AND query ~ '^\\s*SELECT'"""

    async def start():
        store, keyring = make_store(url), Keyring([SECRET])
        await store.open()
        try:
            await load_stored_keys(store, keyring)
        finally:
            await store.close()
        return keyring.name("handles", b"work")

    before = await start()
    blocker = await asyncpg.connect(url)
    try:
        await blocker.execute(f"BEGIN; LOCK TABLE {table}")
        starting = asyncio.create_task(start())
        pid = blocker.get_server_pid()
        await eventually(lambda: postgres.sql(url, end_reader.format(pid)) != "0")
    finally:
        await blocker.close()
    assert await starting == before


def test_a_store_from_a_newer_release_is_refused_untouched(store_url, run_sql, request):
    def contents():
        if "://" not in store_url:
            return {path.name: path.read_bytes() for path in Path(store_url).parent.iterdir()}
        dump = request.getfixturevalue("postgres").run("pg_dump", store_url)
        return [line for line in dump.splitlines() if "restrict " not in line]  # Random each time.

    asyncio.run(open_and_put(store_url))
    run_sql("UPDATE transom_records SET expires = 1")  # A sweep would take this.
    run_sql(f"UPDATE transom_format SET version = {FORMAT_VERSION + 1}")
    before = contents()
    with pytest.raises(SetupError, match=r"from a newer transom.*Upgrade transom"):
        asyncio.run(open_and_put(store_url))
    assert contents() == before


def test_a_new_store_is_private_and_kept_out_of_git(tmp_path):
    folder = tmp_path / "é x" / ".transom"
    load_keyring(str(folder / "store.db"), ())
    asyncio.run(open_and_put(str(folder / "store.db")))
    assert (folder / ".gitignore").read_text() == "*\n"
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.glob("store*")}
    assert modes == {"store.db": 0o600, "store.db.secret": 0o600}


@pytest.mark.parametrize("name", ["notes.txt", "notes.txt/store.db", "."])
def test_a_path_that_is_no_store_is_refused_untouched(tmp_path, name):
    (tmp_path / "notes.txt").write_text("Buy milk.\n" * 20)
    with pytest.raises(SetupError, match=r"cannot be opened.*--store"):
        asyncio.run(open_and_put(str(tmp_path / name)))
    assert (tmp_path / "notes.txt").read_text() == "Buy milk.\n" * 20


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://ann:sesame@127.0.0.1:{port}/db", "Check that PostgreSQL is running"),
        ("postgres://127.0.0.1:{port}/db?password=sesame", "Check that PostgreSQL is running"),
        ("postgresql://ann:sesame/x@127.0.0.1:{port}/db", "not a valid PostgreSQL URL"),
        ("redis://ann:sesame@127.0.0.1:{port}", "no redis:// store"),
    ],
)
def test_a_url_that_does_not_work_is_explained_without_its_password(url, message):
    url = url.format(port=free_port())
    with pytest.raises(SetupError, match=message) as refusal:
        asyncio.run(open_and_put(url))
    assert "sesame" not in str(refusal.value) + describe_location(url)


def test_postgresql_names_the_extra_and_the_secret_that_it_needs(monkeypatch):
    url = f"postgresql://127.0.0.1:{free_port()}/db"
    with pytest.raises(SetupError, match=r"\[server\] secret is needed"):
        load_keyring(url, ())
    monkeypatch.setitem(sys.modules, "asyncpg", None)
    with pytest.raises(SetupError, match="postgres extra"):
        asyncio.run(open_and_put(url))


def test_workers_that_start_at_once_agree_on_the_secret(tmp_path):
    with ThreadPoolExecutor(WORKERS) as pool:
        keyrings = pool.map(load_keyring, [str(tmp_path / "store.db")] * WORKERS, [()] * WORKERS)
    assert len({keyring.sign("purpose", b"") for keyring in keyrings}) == 1


def test_a_secret_file_may_be_saved_by_any_editor_but_not_be_short(tmp_path):
    location, path = str(tmp_path / "store.db"), tmp_path / "store.db.secret"
    path.write_bytes(b"\xef\xbb\xbf" + b"s" * 32 + b"\r\n\r\n")
    assert load_keyring(location, ()).sign("p", b"") == Keyring(["s" * 32]).sign("p", b"")
    path.write_text("short")
    with pytest.raises(SetupError, match="fewer than 32 bytes"):
        load_keyring(location, ())


def test_an_encrypted_value_decrypts_only_whole_and_in_its_own_place():
    keyring = Keyring(["s" * 32])
    encrypted = keyring.encrypt("space", "key", b"plain")
    assert b"plain" not in encrypted
    assert keyring.decrypt("space", "key", encrypted) == b"plain"
    assert keyring.decrypt("other", "key", encrypted) is None
    assert keyring.decrypt("space", "other", encrypted) is None
    assert Keyring(["t" * 32]).decrypt("space", "key", encrypted) is None
    for at in range(len(encrypted)):
        changed = encrypted[:at] + bytes([encrypted[at] ^ 1]) + encrypted[at + 1 :]
        assert keyring.decrypt("space", "key", changed) is None
        assert keyring.decrypt("space", "key", encrypted[:at]) is None
