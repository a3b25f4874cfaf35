"""A job that was paused in a store of format 2 goes on.

To write a store that is missing, run this file on the release f09dcea.
"""

import json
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

FORMATS = Path(__file__).with_name("formats")
CODE = """
for row in await items("listRows", %s):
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
# Each job's key, its store, the request at which it paused, and the first row left to remove.
JOBS = {
    "reading": ("2-paused-jobs.db", "offset=6", 0),
    "writing": ("2-paused-jobs.db", "/rows/4", 4),
    "blank cursor": ("2-unusual-jobs.db", "offset=6", 0),
    "linked pages": ("2-unusual-jobs.db", "offset=6", 0),
    "long answer": ("2-unusual-jobs.db", "/rows/4", 4),
}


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
        rows = [{"id": n} for n in range(10)[start:][:size]]
        if key == "linked pages":
            following = f"?name=linked+pages&offset={start + size}" if start + size < 10 else None
            return JSONResponse({"data": rows, "next": following})
        if key == "long answer" and not start:
            rows[0]["text"] = "x" * 33_000
        return JSONResponse({"data": rows, "total": 10})

    routes = [Route("/rows", answer), Route("/rows/{id:int}", answer, methods=["DELETE"])]
    settings = {"server": {"store": str(store), "secret": "s" * 32}, "tools": {"scripts": True}}
    server = Server(settings=settings)
    server.add_openapi(SPEC, upstream=Starlette(routes=routes))
    with hosted(server.app) as origin:
        arguments = json.dumps({"name": key} | ({"pageCursor": ""} if "blank" in key else {}))
        job = {"code": CODE % arguments, "operations": ["removeRow"], "idempotencyKey": key}
        return Client(f"{origin}/mcp").call("run_write_script", **job), removed


@pytest.mark.parametrize("key", JOBS)
def test_a_paused_job_of_format_2_goes_on_where_it_stopped(key, tmp_path, monkeypatch):
    store, (kept, _, first_left) = tmp_path / "store.db", JOBS[key]
    store.write_bytes((FORMATS / kept).read_bytes())
    with closing(sqlite3.connect(store)) as connection, connection:
        age = time.time() - connection.execute("PRAGMA user_version").fetchone()[0]
        for table in ("records", "chunks", "reservations"):
            connection.execute(f"UPDATE transom_{table} SET expires = expires + ?", [age])
    # A job's end is sealed in its record, so every clock goes back to the day when it was written.
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() - age)
    monkeypatch.setattr(Store, "now", lambda _: time.time())
    monkeypatch.setattr("transom.answers.cursors.time", time.time)
    chunks = count_chunks(store)
    answer, removed = run(store, key)
    assert answer.data["writes"] == [{"operation": "removeRow", "outcome": "ok"}] * 10
    assert removed == list(range(first_left, 10))
    assert chunks - count_chunks(store) == (key == "long answer")


def count_chunks(store):
    with closing(sqlite3.connect(store)) as connection:
        return connection.execute("SELECT count(*) FROM transom_chunks").fetchone()[0]


if __name__ == "__main__":
    missing = {kept for kept, *_ in JOBS.values() if not (FORMATS / kept).exists()}
    for key, (kept, refused, _) in JOBS.items():
        if kept in missing:
            assert run(FORMATS / kept, key, refused)[0].problem["code"] == "job_paused"
    for kept in missing:
        with closing(sqlite3.connect(FORMATS / kept)) as connection:
            connection.executescript(f"PRAGMA user_version = {int(time.time())}; VACUUM")
