"""How long a link works, and how long a file holds its room."""

import asyncio
import json
import time
from datetime import datetime

import pytest
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

from support.depot import DOCUMENT, FILE, ROWS, WAITING_NOTE, Depot, run_job
from support.running import Running, wait_until
from support.stores import SECRET
from transom.store import blobs


@pytest.fixture
def depot(upstream, store_url):
    return Depot(upstream, store_url)


@pytest.fixture
def age(run_sql):
    """Makes all that is stored older by so many seconds."""

    def by(seconds):
        for table in ("records", "chunks", "reservations"):
            run_sql(f"UPDATE transom_{table} SET expires = expires - {seconds}")

    return by


def test_a_link_to_a_slow_download_works_until_it_expires(make, connect, http, store_url, run_sql):
    async def pieces():
        yield FILE
        await asyncio.sleep(2)

    async def download(request):
        return StreamingResponse(pieces(), media_type="application/zip")

    api, server = Starlette(routes=[Route("/file", download)]), {"store": store_url}
    link = connect(make(api=api, server=server | {"secret": SECRET})).call("getFile").data

    stated = datetime.fromisoformat(link["expires"]).timestamp()
    for rows in ("chunks", "reservations", "records WHERE space IN ('blobs', 'links')"):
        assert float(run_sql(f"SELECT min(expires) FROM transom_{rows}")) >= stated
    assert http.get(link["url"]).content == FILE


def test_a_download_that_began_in_time_is_finished(
    make, connect, upstream, http, tmp_path, monkeypatch
):
    monkeypatch.setattr(blobs, "LEASE_SECONDS", 3)
    monkeypatch.setattr("transom.files.storage.LEASE_SECONDS", 1)
    monkeypatch.setattr("transom.store.base._SWEEP_SECONDS", 0.1)
    upstream.reply.body, upstream.reply.headers = FILE * 25, {"Content-Type": "application/zip"}
    url = connect(make(files={"seconds": 2})).call("getFile").data["url"]

    with http.stream("GET", url) as download:
        wait_until(lambda: http.head(url).status_code == 404)
        time.sleep(blobs.LEASE_SECONDS + 0.5)
        assert download.read() == FILE * 25


def test_a_download_evicts_snapshots_whose_readers_go_on(depot, http):
    with depot.serving(limits={"stored_bytes": 22_000_000}) as site:
        client = site.anonymous
        cuts = [client.call("getRows") for _ in range(17)]
        assert http.get(client.call("getFile").data["url"]).content == FILE
        for cut, reads in ((cuts[-1], 17), (cuts[0], 18)):
            rest = client.call("getRows", pageCursor=cut.pagination["nextCursor"])
            assert (rest.data[0], depot.count("/rows")) == (ROWS[len(cut.data)], reads)


def test_the_room_of_an_upload_comes_back_soon_after_its_worker_is_killed(
    depot, upstream, store_url, run_sql, age, http, tmp_path
):
    (tmp_path / "depot.json").write_text(json.dumps(DOCUMENT))
    (tmp_path / "transom.toml").write_text(
        f'server = {{ store = "{store_url}", secret = "{SECRET}" }}\nfiles.links = true'
    )
    arguments = ("serve", "depot.json", "--upstream", upstream.url)
    with Running(*arguments, cwd=tmp_path) as doomed, doomed.connect() as sender:
        path = doomed.client.call("create_upload").data["url"].removeprefix(doomed.origin)
        head = f"PUT {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(FILE)}\r\n\r\n"
        sender.sendall(head.encode() + FILE[:600_000])
        wait_until(lambda: run_sql("SELECT count(*) FROM transom_chunks") == "2")
        doomed.process.kill()
        doomed.process.wait()

    age(blobs.LEASE_SECONDS)
    with depot.serving(limits={"stored_bytes": 15_000_000}) as site:
        wait_until(lambda: run_sql("SELECT count(*) FROM transom_chunks") == "0")
        assert http.put(site.base + path, content=FILE).is_success


@pytest.mark.parametrize(("paused", "reads"), [(500, 1), (700, 2)], ids=["in time", "too late"])
def test_a_resumed_job_makes_the_same_calls_and_its_link_works(depot, age, http, paused, reads):
    job = 'link = await call("getFile", {})\nawait call("addNote", {"body": link})\n'
    job += f"{WAITING_NOTE}link"
    with depot.serving() as site:
        assert run_job(site.anonymous, job).problem["code"] == "job_paused"
    age(paused)
    depot.is_busy = False
    with depot.serving() as site:
        answer = run_job(site.anonymous, job)
        age(500)
        assert http.get(answer.data["result"]["url"]).content == FILE
    assert depot.notes == [answer.data["result"], {"wait": True}]
    assert "past `expires`" in answer.meta["note"]
    assert depot.count("/file") == reads


@pytest.mark.parametrize("tool", ["render", "create_upload"])
def test_a_resumed_job_says_that_a_writes_link_is_lost(depot, age, tool):
    job = f'link = await call("{tool}", {{}})\n{WAITING_NOTE}link'
    with depot.serving() as site:
        assert run_job(site.anonymous, job).problem["code"] == "job_paused"
    age(700)
    depot.is_busy = False
    with depot.serving() as site:
        assert "does not work" in run_job(site.anonymous, job).meta["note"]
    assert depot.count("/file") == (tool == "render")


def test_a_replay_gives_a_link_only_while_it_works(depot, age):
    def answers():
        job = run_job(client, '{"file": (await call("render", {}))["url"]}')
        return job, *(
            client.call(tool, idempotencyKey=tool) for tool in ("create_upload", "render")
        )

    with depot.serving() as site:
        client = site.anonymous
        for first, again in zip(answers(), answers(), strict=True):
            assert (again.data, again.meta.get("note")) == (first.data, None)
        age(700)
        *_, write = late = answers()
    assert all("has expired" in answer.meta["note"] for answer in late)
    assert (write.data, len(write.result["content"])) == (None, 1)
    assert depot.count("/file") == 2
