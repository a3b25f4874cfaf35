"""A store of each released format opens whole: its keys, grants, records, blobs and usage.

To keep a new format, run this file once with KEEP_FORMAT=1 and commit what appears in `formats`.
The keys and tokens there open nothing but those stores.
"""

import asyncio
import json
import os
import re
import sqlite3
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from support.orders import shop_server
from support.running import hosted
from support.stores import SECRET
from support.vendor import ALICE, KEY_LOGIN, HostedServer
from transom.store import Blobs, Keyring, make_store
from transom.store.schema import FORMAT_VERSION
from transom.usage.reports import Measures, UsageReport
from transom.usage.tables import LoggedWrite

FORMATS = Path(__file__).with_name("formats")
ENDINGS = {
    "created": JSONResponse({"id": 1, "note": "é"}, 201, {"ETag": '"v1"', "Location": "/orders/1"}),
    "image": Response(b"\x89PNG", media_type="image/png"),
    "failed": JSONResponse({"error": "half done"}, 500),
    "unknown": Response(status_code=502),
}


@contextmanager
def serving(store_url):
    """Grants and write records are bound to addresses, so neither of these holds a free port."""
    writes = []

    async def me(request):
        known = request.headers.get("authorization") == f"Bearer {ALICE}"
        return JSONResponse({"id": "alice"}, 200 if known else 401)

    async def create(request):
        writes.append((await request.json())["ending"])
        return ENDINGS[writes[-1]]

    app = Starlette(routes=[Route("/me", me), Route("/orders", create, methods=["POST"])])
    server = shop_server(app, store_url, auth=KEY_LOGIN, server={"public_url": "http://localhost"})
    with hosted(server.app) as origin:
        yield HostedServer(server, origin), writes


def outcomes(client):
    """Of one write for each ending, without what differs between a first answer and its replay."""
    seen = {}
    for ending in ENDINGS:
        answer = client.call("createOrder", body={"ending": ending}, idempotencyKey=ending)
        if answer.result.get("isError"):
            problem = answer.problem
            seen[ending] = [problem["code"], problem["status"] == 500 and problem["upstream"]]
        else:
            marks = [answer.meta.get("etag"), answer.meta.get("location")]
            seen[ending] = [answer.data, *marks, answer.result["content"][1:]]
    return seen


async def blob_and_usage(store_url, *, write=False):
    """What format 2 added, as it reads now."""
    store = make_store(store_url)
    await store.open()
    try:
        blobs, report = Blobs(store, Keyring([SECRET]), 2**30), UsageReport(store, time.time())
        if write:
            await blobs.write("ann", "é,1".encode(), 600, {"type": "text/csv"}, name="export")
        blob = await blobs.open("ann", "export")
        rankings = [await report.ranking(by, 99) for by in ("tool", "account", "client")]
        return {
            "blob": [blob.meta, *[piece.decode() async for piece in blobs.read(blob)]],
            "counts": [page.rows for page in (*rankings, await report.failures(99))],
            "writes": [write._asdict() for write in (await report.writes(99)).rows],
        }
    finally:
        await store.close()


def fill(store_url):
    """Uses a new store, and returns what its callers then hold."""
    with serving(store_url) as (site, _):
        key, reader, revoked = site.new_key(), site.new_key("dan", ["read"]), site.new_key("eve")
        site.revoke_key("eve")
        apps = [site.app(), site.app(token_endpoint_auth_method="client_secret_post")]
        grants = [
            {"client": app.registration, "tokens": app.sign_in(login)}
            for app, login in zip(apps, (key, ALICE), strict=True)
        ]
        writers = [key, ALICE, *(grant["tokens"]["access_token"] for grant in grants)]
        held = {
            "time": time.time(),
            "reader": reader,
            "revoked": revoked,
            "grants": grants,
            "writes": {token: outcomes(site.client(token)) for token in writers},
        }
    held["since_format_2"] = added = asyncio.run(blob_and_usage(store_url, write=True))
    assert all([*added["counts"], added["writes"]])
    return held


def as_read_today(kept):
    """The usage of format 2 has no measures, grants or records, and names a key in its caller."""
    fields = ("at", "request", "caller", "account", "client", "tool", "outcome", "cause")
    writes = [
        LoggedWrite(number=0, **dict(zip(fields, row, strict=True))) for row in kept["writes"]
    ]
    for place, write in enumerate(writes):
        if write.caller.startswith("key:"):
            kind, name, key_id = write.caller.split(":")
            writes[place] = write._replace(
                credential=kind, credential_name=name, credential_id=key_id
            )
    assert {write.credential for write in writes} == {"key", ""}
    tools, *others = kept["counts"]
    return kept | {
        "counts": [[row | Measures()._asdict() for row in tools], *others],
        "writes": [write._asdict() for write in writes],
    }


def check(store_url, held):
    if kept := held.get("since_format_2"):
        expected = as_read_today(kept) if isinstance(kept["writes"][0], list) else kept
        assert asyncio.run(blob_and_usage(store_url)) == expected
    with serving(store_url) as (site, writes):
        for token, first in held["writes"].items():
            client = site.client(token)
            assert outcomes(client) == first
            keyless = client.call("createOrder", body={"ending": "unknown"})
            assert keyless.problem["idempotencyKey"] == "unknown"
        assert writes == []
        assert set(site.client(held["reader"]).tools()) == {"listOrders", "getOrder"}
        assert site.status(held["revoked"]) == 401
        for grant in held["grants"]:
            app = site.app(grant["client"]["client_id"])
            app.registration = grant["client"]
            renewed = app.refresh(grant["tokens"]).json()["access_token"]
            assert outcomes(site.client(renewed)) == held["writes"][grant["tokens"]["access_token"]]
        assert writes == []


def kept_as(version, store_url):
    return FORMATS / (f"{version}-postgres.sql" if "://" in store_url else f"{version}-sqlite.db")


def keep(store_url, held, request):
    path = kept_as(FORMAT_VERSION, store_url)
    assert not path.exists(), "a released format is never written again"
    if "://" in store_url:
        schema = re.search(r"store\d+$", store_url)[0]
        options = ["--inserts", "--no-owner", "--schema", schema]
        dump = request.getfixturevalue("postgres").run("pg_dump", *options, store_url)
        statements = re.findall(r"(?ms)^(?:CREATE (?:TABLE|INDEX)|ALTER TABLE|INSERT).*?;\n", dump)
        path.write_text("".join(statements).replace(f"{schema}.", ""))
    else:
        with closing(sqlite3.connect(store_url)) as connection:
            connection.execute("VACUUM INTO ?", [str(path)])
    path.with_suffix(".json").write_text(json.dumps(held, indent=1) + "\n")


def test_a_store_that_this_release_wrote_opens_whole(store_url, request):
    held = fill(store_url)
    if os.environ.get("KEEP_FORMAT"):
        keep(store_url, held, request)
    check(store_url, held)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_store_of_each_format_opens_whole(version, store_url, run_sql, monkeypatch):
    path = kept_as(version, store_url)
    held = json.loads(path.with_suffix(".json").read_text())
    if "://" in store_url:
        run_sql(path.read_text())
    else:
        Path(store_url).write_bytes(path.read_bytes())
    assert run_sql("SELECT version FROM transom_format") == str(version)

    # It is opened on the day when it was written: our clock goes back, the database's cannot.
    now = time.time
    age = now() - held["time"]
    monkeypatch.setattr(time, "time", lambda: now() - age)
    for table in ("records", "chunks", "reservations") if version > 1 else ("records",):
        run_sql(f"UPDATE transom_{table} SET expires = expires + {age}")
    check(store_url, held)
    assert run_sql("SELECT version FROM transom_format") == str(FORMAT_VERSION)
