"""The room that jobs hold in `[limits] stored_bytes` comes back."""

import asyncio
import itertools

import pytest

from support.jobs import NOTES, job, refusing, until_it_ends
from support.recorder import Reply
from support.running import wait_until
from support.tracker import tracker_server
from transom import Context
from transom.store import StoreUnavailable
from transom.writes.records import Claim

pytestmark = pytest.mark.anyio

SCRIPT = "run_write_script"
READ = 'await call("getIssue", {"id": 1})\n'
WRITE = NOTES.format(1) + "\n"
HELD = "SELECT count(*) FROM transom_reservations"


@pytest.fixture
async def shop(open_shop, upstream, tracker, store_url):
    """One caller has room for ten answers of `READ`."""
    tracker.issues[0]["text"] = "x" * 100_000
    limits = {"stored_bytes": 10_500_000}
    return await open_shop(tracker_server(upstream.url, store_url, limits=limits))


async def test_of_two_jobs_that_fit_only_apart_one_ends_and_the_other_finishes(
    shop, upstream, tracker, run_sql
):
    upstream.reply = refusing(tracker, 2, 4)
    first, second = (job(WRITE + READ * 4 + WRITE + READ * 4, key) for key in "ab")
    for arguments in (first, second, first):
        paused = (await shop.call(SCRIPT, **arguments)).problem
        assert paused["code"] == "job_paused"
    assert "cancelJob" in paused["detail"]
    ended = (await shop.call(SCRIPT, **second)).problem
    assert ended["limit"] == "stored_bytes"
    assert [write["outcome"] for write in ended["writes"]] == ["ok", "ok"]
    assert len((await shop.call(SCRIPT, **first)).data["writes"]) == 2
    assert (len(tracker.notes), run_sql(HELD)) == (4, "0")


async def test_a_job_that_has_not_written_gives_its_room_back_while_it_waits(
    shop, upstream, tracker, run_sql
):
    upstream.reply = refusing(tracker, 2)
    first, second = job(WRITE + READ * 4 + WRITE + READ * 4, "a"), job(READ * 8 + WRITE, "b")
    await shop.call(SCRIPT, **first)
    held = run_sql(HELD)
    assert (await shop.call(SCRIPT, **second)).problem["code"] == "job_paused"
    assert run_sql(HELD) == held
    assert (await shop.call(SCRIPT, **first)).data
    assert (await shop.call(SCRIPT, **second)).data
    assert len(tracker.notes) == 3


async def test_room_that_a_job_has_only_set_aside_never_pauses_it(shop, tracker):
    tracker.issues[1]["text"] = "x" * 30_000
    code = WRITE + 'await call("getIssue", {"id": 2})\n' * 20 + READ * 4
    assert (await shop.call(SCRIPT, **job(code))).data["calls"] == 25


async def test_a_job_that_can_never_fit_fails_and_frees_its_room(shop, run_sql):
    problem = (await shop.call(SCRIPT, **job(WRITE + READ * 11))).problem
    assert (problem["limit"], run_sql(HELD)) == ("stored_bytes", "0")
    assert run_sql("SELECT count(*) FROM transom_chunks") == "0"


async def test_an_answer_that_was_stored_without_its_entry_is_freed(shop, run_sql, monkeypatch):
    """So it is when a worker dies between the two. The job fits only if that room comes back."""
    add, adds = Claim.add, itertools.count()

    async def failing_add(claim, entry):
        if next(adds) in (4, 5):
            raise StoreUnavailable("it is down")
        await add(claim, entry)

    monkeypatch.setattr(Claim, "add", failing_add)
    answer, pauses = await until_it_ends(shop, SCRIPT, job(WRITE + READ * 10))
    assert (answer.data["calls"], len(pauses), run_sql(HELD)) == (11, 2, "0")


async def test_a_write_whose_answer_does_not_fit_is_still_listed_as_done(shop, upstream):
    upstream.reply = Reply({"text": "x" * 2_000_000}, 201)
    problem = (await shop.call(SCRIPT, **job(WRITE))).problem
    assert problem["writes"] == [{"operation": "addNote", "outcome": "ok"}]


async def test_room_comes_back_though_the_store_restarts_as_the_job_ends(
    open_shop, upstream, tracker, postgres
):
    tracker.issues[0]["text"] = "x" * 100_000
    server = tracker_server(upstream.url, url := postgres.new_database())

    @server.tool(resumable=True)
    async def last_moment(context: Context) -> int:
        await context.call("getIssue", {"id": 1})
        await context.call("addNote", {"body": {}})
        await asyncio.to_thread(postgres.stop)
        return 4

    shop = await open_shop(server)
    try:
        assert (await shop.call("last_moment", idempotencyKey="k")).data == 4
    finally:
        postgres.start()
    await asyncio.to_thread(wait_until, lambda: postgres.sql(url, HELD) == "0")
    assert (await shop.call("last_moment", idempotencyKey="k")).meta["idempotentReplay"]
