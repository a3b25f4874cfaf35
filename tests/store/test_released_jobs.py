"""A job that release 0.1 paused goes on. To write such a store, run this file on that release."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from support.client import Client
from support.running import hosted
from transom import Server
from transom.store import Store

STORE = Path(__file__).with_name("formats") / "2-paused-jobs.db"
CODE = """
for row in await items("listRows", {"name": "%s"}):
    await call("removeRow", {"id": row["id"]})
"""
INTEGER = {"type": "integer"}
PARAMETERS = [
    {"name": "name", "in": "query", "schema": {"type": "string"}},
    {"name": "offset", "in": "query", "schema": INTEGER},
    {"name": "limit", "in": "query", "schema": INTEGER | {"maximum": 100}},
]
ID = {"name": "id", "in": "path", "required": True, "schema": INTEGER}
SPEC = {
    "openapi": "3.1.0",
    "info": {"title": "Rows", "version": "1"},
    "paths": {
        "/rows": {"get": {"operationId": "listRows", "parameters": PARAMETERS}},
        "/rows/{id}": {"delete": {"operationId": "removeRow", "parameters": [ID]}},
    },
}
# Each job's key, the request at which it paused, and the first row that it has yet to remove.
JOBS = {"reading": ("offset=6", 0), "writing": ("/rows/4", 4)}


def run(store, key, refused=None):
    """The job's answer, and the rows that it removes."""
    removed = []

    async def answer(request):
        if refused and refused in str(request.url):
            return JSONResponse({}, 429)
        if request.method == "DELETE":
            removed.append(request.path_params["id"])
            return JSONResponse({})
        start, size = (
            int(request.query_params.get(*each)) for each in [("offset", 0), ("limit", 3)]
        )
        return JSONResponse({"data": [{"id": n} for n in range(10)[start:][:size]], "total": 10})

    routes = [Route("/rows", answer), Route("/rows/{id:int}", answer, methods=["DELETE"])]
    settings = {"server": {"store": str(store), "secret": "s" * 32}, "tools": {"scripts": True}}
    server = Server(settings=settings)
    server.add_openapi(SPEC, upstream=Starlette(routes=routes))
    with hosted(server.app) as origin:
        job = {"code": CODE % key, "operations": ["removeRow"], "idempotencyKey": key}
        return Client(f"{origin}/mcp").call("run_write_script", **job), removed


@pytest.mark.parametrize("key", JOBS)
def test_a_paused_job_of_the_last_release_goes_on_where_it_stopped(key, tmp_path, monkeypatch):
    store = tmp_path / "store.db"
    store.write_bytes(STORE.read_bytes())
    with closing(sqlite3.connect(store)) as connection, connection:
        age = time.time() - connection.execute("PRAGMA user_version").fetchone()[0]
        for table in ("records", "reservations"):
            connection.execute(f"UPDATE transom_{table} SET expires = expires + ?", [age])
    # A job's end is sealed in its record, so every clock goes back to the day when it was written.
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() - age)
    monkeypatch.setattr(Store, "now", lambda _: time.time())
    monkeypatch.setattr("transom.answers.cursors.time", time.time)
    answer, removed = run(store, key)
    assert answer.data["writes"] == [{"operation": "removeRow", "outcome": "ok"}] * 10
    assert removed == list(range(JOBS[key][1], 10))


if __name__ == "__main__":
    for key, (refused, _) in JOBS.items():
        assert run(STORE, key, refused)[0].problem["code"] == "job_paused"
    with closing(sqlite3.connect(STORE)) as connection:
        connection.executescript(f"PRAGMA user_version = {int(time.time())}; VACUUM")
