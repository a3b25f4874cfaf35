"""Both stores, for tests that run on each."""

import itertools
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from support.needs import need_program
from support.running import free_port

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
        self._numbers = itertools.count()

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
        url = f"postgresql://test@127.0.0.1:{self._port}/postgres"
        name = f"store{next(self._numbers)}"
        self.sql(url, f"CREATE SCHEMA {name}")
        return f"{url}?options=-csearch_path%3D{name}"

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
def run_sql(store_url, request):
    """Runs one statement on the store from outside, and returns its rows as lines of text."""

    def run(statement):
        if "://" in store_url:
            return request.getfixturevalue("postgres").sql(store_url, statement)
        with closing(sqlite3.connect(store_url, isolation_level=None, timeout=60)) as connection:
            return "\n".join("|".join(map(str, row)) for row in connection.execute(statement))

    return run
