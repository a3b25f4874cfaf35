"""Both stores, for tests that run on each."""

import itertools
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from support.needs import need_program
from support.running import free_port, wait_until
from transom.store import make_store

SECRET = "a secret that only the tests use, long enough"
"""For `[server] secret`, which PostgreSQL needs."""


class Postgres:
    """A PostgreSQL server of our own, on loopback."""

    def __init__(self, *, durable=False):
        self._fsync = "on" if durable else "off"
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._programs = Path(debian[-1] if debian else need_program("initdb")).resolve().parent
        # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="transom-postgres-"))
        self._port = free_port()
        self.url = f"postgresql://test@127.0.0.1:{self._port}/postgres"
        self._numbers = itertools.count()
        self.dropped = 0
        """How many of PgBouncer's connections were ended."""

    def __enter__(self):
        if self._user:
            shutil.chown(self._folder, self._user)
        self.run("initdb", "-D", "db", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder} -c fsync={self._fsync}"
        self.run("pg_ctl", "-D", "db", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        self.run("pg_ctl", "-D", "db", "-m", "fast", "-w", "stop")

    @property
    def pid(self):
        return int((self._folder / "db/postmaster.pid").read_text().split()[0])

    def new_database(self):
        """The URL of an empty schema. A whole database would take far longer to make and remove."""
        name = f"store{next(self._numbers)}"
        self.sql(self.url, f"CREATE SCHEMA {name}")
        return f"{self.url}?options=-csearch_path%3D{name}"

    @contextmanager
    def pgbouncer(self, *, drop_every=None):
        """The URL of an empty schema behind PgBouncer, in transaction mode.

        With `drop_every`, PostgreSQL ends the pooler's connections that often, in seconds.
        """
        program = shutil.which("pgbouncer", path="/usr/sbin") or need_program("pgbouncer")
        direct, port = self.new_database(), free_port()
        name = direct.rpartition("%3D")[2]
        self.sql(direct, f"CREATE ROLE {name} LOGIN SUPERUSER")  # Its schema is the one named so.
        (self._folder / "users.txt").write_text(f'"{name}" ""')
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self._port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users.txt\npool_mode = transaction\n"
            "default_pool_size = 4\nserver_login_retry = 0\n"
        )
        done = threading.Event()

        def drop_connections():
            pooled = f"FROM pg_stat_activity WHERE usename = '{name}'"
            while drop_every and not done.wait(drop_every):
                ended = self.sql(direct, f"SELECT count(pg_terminate_backend(pid)) {pooled}")
                self.dropped += int(ended)

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        command = [program, "-q", "pgbouncer.ini"]
        with subprocess.Popen(command, cwd=self._folder, user=self._user) as pooler:
            dropping = threading.Thread(target=drop_connections)
            dropping.start()
            try:
                wait_until(listens)
                yield f"postgresql://{name}@127.0.0.1:{port}/postgres"
            finally:
                done.set()
                dropping.join()
                pooler.kill()

    def sql(self, url, script):
        return self.run("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", url, input=script).strip()

    def run(self, program, *arguments, input=""):
        done = subprocess.run(
            [self._programs / program, *arguments],
            cwd=self._folder,
            user=self._user,
            input=input,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="session")
def postgres():
    """A test that stops it starts it again."""
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request, tmp_path):
    """An empty store of each kind."""
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
async def store(store_url):
    store = make_store(store_url)
    await store.open()
    yield store
    await store.close()


@pytest.fixture
def run_sql(store_url, request):
    """Runs one statement on the store from outside, and returns its rows as lines of text."""

    def run(statement):
        if "://" in store_url:
            return request.getfixturevalue("postgres").sql(store_url, statement)
        with closing(sqlite3.connect(store_url, isolation_level=None, timeout=60)) as connection:
            return "\n".join("|".join(map(str, row)) for row in connection.execute(statement))

    return run
