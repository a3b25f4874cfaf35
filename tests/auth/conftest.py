import json
import logging
import re
import sqlite3
import time
from contextlib import ExitStack, closing

import pytest

from support.chromium import browser  # noqa: F401
from support.issuers import CLIENT, MockIssuer
from support.recorder import Reply
from support.running import free_port, hosted
from support.sign_in import SECRETS, followed, query_of, secret
from support.stores import SECRET
from support.vendor import ALICE, BOB, DOCUMENT, KEY_LOGIN, SERVICE, HostedServer, Vendor
from transom import Server
from transom.cli import main

OURS = re.compile(rb"ts[karcs]_[\w-]{43}")


@pytest.fixture
def vendor(upstream):
    upstream.reply = Vendor()
    return upstream.reply


@pytest.fixture
def store(request, tmp_path):
    """SQLite, unless the test asks for `store_url` and so runs on both."""
    if "store_url" in request.fixturenames:
        return request.getfixturevalue("store_url")
    return str(tmp_path / "store.db")


@pytest.fixture
def deploy(upstream, vendor, store):
    """Starts a server with `[auth]` as given. One that is `beside` another shares its address."""
    with ExitStack() as stack:

        def start(auth, *, beside=None, host=None, port=0, prefix="", spec=DOCUMENT, **tables):
            port = port or free_port()
            public_url = beside.base if beside else f"http://127.0.0.1:{port}{prefix}"
            credential = {"Authorization": f"Bearer {SERVICE}"}
            service = {"url": upstream.url, "headers": credential, "shared": True}
            usual = {
                "server": {"store": store, "secret": SECRET, "public_url": public_url},
                "upstream": service,
                "auth": auth,
            }
            settings = {name: usual.get(name, {}) | tables.get(name, {}) for name in usual | tables}
            server = Server(settings=settings)
            server.add_openapi(spec)
            origin = stack.enter_context(hosted(host(server) if host else server.app, port))
            return HostedServer(server, origin + prefix)

        yield start


@pytest.fixture
def issuer(deploy):
    """The built-in issuer, which takes our keys and the vendor's."""
    return deploy(KEY_LOGIN)


class Command:
    """Runs `transom` on the test's store, and keeps what it printed."""

    def __init__(self, config, store, capsys):
        self.config, self._store, self._capsys = config, store, capsys
        config.write_text(f'server.secret = "{SECRET}"')

    def __call__(self, *words):
        status = main([*words, "--config", str(self.config), "--store", self._store])
        self.stdout, self.stderr = self._capsys.readouterr()
        return status

    def json(self, *words):
        assert self(*words, "--json") == 0, self.stderr
        return json.loads(self.stdout)


@pytest.fixture
def command(store, tmp_path, capsys):
    return Command(tmp_path / "commands.toml", store, capsys)


@pytest.fixture
def later(monkeypatch, store, request):
    """Moves the clocks of this process's servers and of their store on, by some seconds."""
    skipped, real_time = 0, time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + skipped)
    monkeypatch.setattr("transom.cache.monotonic", lambda: time.monotonic() + skipped)

    def skip(seconds, in_store=True):
        nonlocal skipped
        skipped += seconds
        if not in_store:
            return
        tables = ("transom_records", "transom_counters")
        script = "".join(f"UPDATE {table} SET expires = expires - {seconds};" for table in tables)
        if "://" in store:
            request.getfixturevalue("postgres").sql(store, script)
        else:
            with closing(sqlite3.connect(store, timeout=60)) as connection:
                connection.executescript(script)

    return skip


@pytest.fixture(autouse=True)
def nothing_in_clear(request, store, tmp_path, caplog):
    """After every test here, searches its stores and logs for each key, token and secret."""
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.WARNING, "httpx")  # The tests' own client logs its URLs.
    caplog.set_level(logging.WARNING, "httpcore")
    caplog.handler.setLevel(logging.DEBUG)
    postgres = request.getfixturevalue("postgres") if "://" in store else None
    SECRETS.clear()
    yield
    files = [path for kind in ("*.db", "*.db-wal", "*.log") for path in tmp_path.rglob(kind)]
    places = {path.name: path.read_bytes() for path in files}
    records = caplog.get_records("call") + caplog.records
    places["the log"] = "\n".join(
        f"{caplog.handler.format(record)} {getattr(record, 'call', '')}" for record in records
    ).encode(errors="replace")
    if postgres:
        dump = "SET bytea_output = escape; TABLE transom_records; TABLE transom_counters"
        places["PostgreSQL"] = postgres.sql(store, dump).encode()
    secrets = [
        text.encode() for text in (*SECRETS, ALICE, BOB, SERVICE, SECRET, CLIENT["client_secret"])
    ]
    for place, content in places.items():
        found = OURS.findall(content) + [text for text in secrets if text in content]
        assert not found, f"in clear in {place}"


@pytest.fixture
def mock():
    with MockIssuer() as server:
        yield server


@pytest.fixture
def come_back(mock):
    """Consents, and returns from the mock provider with an ID token that has `changes`."""

    def run(app, answer=(), signer=None, **changes):
        sent = query_of(app.consent())
        claims = {"iss": mock.url, "aud": "transom", "sub": "carol", "nonce": secret(sent["nonce"])}
        id_token = (signer or mock.signers[0]).sign(claims | {"exp": time.time() + 60} | changes)
        tokens = {"access_token": ALICE, "refresh_token": secret("first-refresh-token")}
        mock.answers["/token"] = Reply(tokens | {"id_token": id_token, "expires_in": 600})
        query = {"code": "c", "state": secret(sent["state"]), "iss": mock.url} | dict(answer)
        return followed(app.http, app.http.get(f"{app.base}/oauth/callback", params=query))

    return run
