"""A paused job meets changed settings, an API that was down, or its cancellation."""

import asyncio
import time

import pytest

from support.jobs import NOTES, job, refusing, until_it_ends
from support.recorder import Recorder, Reply
from support.running import wait_until
from support.tracker import DOCUMENT, Tracker, tracker_server
from transom import Context

pytestmark = pytest.mark.anyio

SCRIPT = "run_write_script"


@pytest.fixture
def start(open_shop, upstream, tmp_path):
    """Starts one more server on the same store."""

    def start(url=upstream.url, **tables):
        return open_shop(tracker_server(url, str(tmp_path / "store.db"), **tables))

    return start


def outcomes(problem):
    return [write["outcome"] for write in problem["writes"]]


async def test_a_job_does_not_follow_its_api_to_another_address(start, upstream, tracker):
    upstream.reply = refusing(tracker, 2)
    arguments, first = job(NOTES.format(3)), await start()
    assert (await first.call(SCRIPT, **arguments)).problem["code"] == "job_paused"
    with Recorder(Tracker()) as other:
        moved = (await (await start(other.url)).call(SCRIPT, **arguments)).problem
    assert (moved["code"], outcomes(moved)) == ("job_diverged", ["ok", "pending"])
    assert other.requests == []
    assert (await first.call(SCRIPT, **arguments)).data["result"] == "done"
    assert tracker.notes == [{"n": n} for n in range(3)]


async def test_a_job_outlasts_the_addition_of_another_api(
    start, open_shop, upstream, tracker, tmp_path
):
    upstream.reply = refusing(tracker, 2)
    await (await start()).call(SCRIPT, **job(NOTES.format(3)))
    server = tracker_server(upstream.url, str(tmp_path / "store.db"))
    read = {"operationId": "getWeather", "responses": {}}
    server.add_openapi(
        {**DOCUMENT, "paths": {"/weather": {"get": read}}}, upstream=f"{upstream.url}/other"
    )
    assert (await (await open_shop(server)).call(SCRIPT, **job(NOTES.format(3)))).data


@pytest.mark.parametrize("padding", [0, 300_000])
async def test_recorded_answers_go_through_the_redact_of_today(start, upstream, tracker, padding):
    tracker.issues[0]["text"] = "x" * padding
    pause = refusing(tracker, 1)
    refusal = Reply({"message": "ask the owner", "email": "sam@example.com"}, 409)
    upstream.reply = lambda request: refusal if request.path == "/coin" else pause(request)
    code = """
seen = [(await call("getIssue", {"id": 1}))["author"], (await items("listIssues"))[0]["author"]]
try:
    await call("tossCoin")
except RuntimeError as error:
    print(error)
await call("addNote", {"body": {}})
seen
"""
    assert (await (await start()).call(SCRIPT, **job(code))).problem["code"] == "job_paused"
    reads = tracker.reads.total()
    answer = await (await start(tools={"redact": ["email"]})).call(SCRIPT, **job(code))
    assert answer.data["result"] == [{"login": "sam"}] * 2
    assert "ask the owner" in answer.data["output"]
    assert "sam@example.com" not in str(answer)
    assert tracker.reads.total() == reads


async def test_a_write_that_held_a_field_which_is_now_redacted_is_not_sent_without_it(
    start, upstream, tracker
):
    upstream.reply = refusing(tracker, 1)
    code = """
author = (await call("getIssue", {"id": 1}))["author"]
await call("addNote", {"body": {"to": author.get("email")}})
"""
    await (await start()).call(SCRIPT, **job(code))
    answer = await (await start(tools={"redact": ["email"]})).call(SCRIPT, **job(code))
    assert (answer.problem["code"], tracker.notes) == ("job_diverged", [])


@pytest.mark.parametrize("status", [500, 502, 504])
async def test_a_job_that_dies_of_an_outage_goes_on_when_it_is_repeated(
    start, upstream, tracker, status
):
    upstream.reply = lambda request: tracker(request) if request.body else Reply({}, status)
    code = f"""
import asyncio
{NOTES.format(1)}
await asyncio.gather(*[call("getIssue", {{"id": n}}) for n in (1, 2, 3)])
await call("addNote", {{"body": {{"n": 1}}}})
"""
    shop = await start()
    failed = (await shop.call(SCRIPT, **job(code))).problem
    assert failed["code"] == "script_failed"
    assert "repeat this call" in failed["detail"]
    upstream.reply = tracker
    assert outcomes((await shop.call(SCRIPT, **job(code))).data) == ["ok", "ok"]
    assert tracker.notes == [{"n": 0}, {"n": 1}]


async def test_the_calls_of_other_gathered_functions_are_no_reaction_to_an_outage(
    start, upstream, tracker
):
    code = """
import asyncio
async def step(n):
    await call("getIssue", {"id": n})
    await call("addNote", {"body": {"n": n}})
await asyncio.gather(*[step(n) for n in range(1, 21)])
"""
    shop = await start()
    for failing in range(6, 16):
        upstream.reply = lambda request, path=f"/issues/{failing}": (
            Reply({}, 500) if request.path == path else tracker(request)
        )
        arguments = job(code, str(failing))
        assert "repeat this call" in (await shop.call(SCRIPT, **arguments)).problem["detail"]
        upstream.reply = tracker
        assert (await shop.call(SCRIPT, **arguments)).data["calls"] == 40
    assert len(tracker.notes) == 200


async def test_an_outage_that_the_job_has_acted_on_stays_in_its_record(start, upstream, tracker):
    upstream.reply = lambda request: tracker(request) if request.body else Reply({}, 502)
    code = """
try:
    await call("tossCoin")
except RuntimeError:
    await call("addNote", {"body": {"gave": "up"}})
    raise
"""
    shop = await start()
    assert "repeat this call" not in (await shop.call(SCRIPT, **job(code))).problem["detail"]
    upstream.reply = tracker
    assert (await shop.call(SCRIPT, **job(code))).problem["idempotentReplay"]


async def test_a_cancelled_job_lists_its_writes_frees_its_room_and_never_goes_on(
    open_shop, upstream, tracker, store_url, run_sql
):
    upstream.reply = refusing(tracker, 2)
    shop, arguments = await open_shop(tracker_server(upstream.url, store_url)), job(NOTES.format(3))
    await shop.call(SCRIPT, **arguments)
    assert run_sql("SELECT count(*) FROM transom_reservations") == "1"
    cancelled = (await shop.call(SCRIPT, **arguments, cancelJob=True)).problem
    assert (cancelled["code"], outcomes(cancelled)) == ("job_cancelled", ["ok", "not_sent"])
    assert run_sql("SELECT count(*) FROM transom_reservations") == "0"
    assert (await shop.call(SCRIPT, **arguments)).problem["code"] == "job_cancelled"
    assert tracker.notes == [{"n": 0}]


async def test_cancelling_never_starts_a_job_or_hides_one_that_has_ended(start, tracker):
    shop, code = await start(), NOTES.format(1)
    unknown = (await shop.call(SCRIPT, **job(code), cancelJob="true")).problem
    assert (unknown["code"], unknown["writes"]) == ("not_found", [])
    keyless = await shop.call(SCRIPT, **job(code, None), cancelJob=True)
    plain = await shop.call("addNote", body={}, idempotencyKey="a", cancelJob=True)
    assert keyless.problem["code"] == plain.problem["code"] == "invalid_arguments"
    assert tracker.notes == []
    await shop.call(SCRIPT, **job(code, "b"), cancelJob=False)
    assert (await shop.call(SCRIPT, **job(code, "b"), cancelJob=True)).data["result"] == "done"


async def test_a_bug_in_a_job_is_reported_with_its_writes(open_shop, upstream, tracker):
    server = tracker_server(upstream.url)

    @server.tool(resumable=True)
    async def buggy(context: Context) -> None:
        await context.call("addNote", {"body": {}})
        raise ZeroDivisionError

    answer, _ = await until_it_ends(await open_shop(server), "buggy", {"idempotencyKey": "k"})
    assert (answer.problem["code"], outcomes(answer.problem)) == ("internal", ["ok"])


async def test_cancelling_stops_a_job_that_is_running_elsewhere(start, upstream, tracker):
    def slowly(request):
        time.sleep(0.02)
        return tracker(request)

    upstream.reply, arguments = slowly, job(NOTES.format(900))
    running = asyncio.ensure_future((await start()).call(SCRIPT, **arguments))
    await asyncio.to_thread(wait_until, lambda: tracker.notes)
    cancelled = (await (await start()).call(SCRIPT, **arguments, cancelJob=True)).problem
    assert cancelled["code"] == (await running).problem["code"] == "job_cancelled"
    sent = [write for write in cancelled["writes"] if write["outcome"] != "not_sent"]
    assert {write["outcome"] for write in sent} == {"ok"}
    assert sum(write.get("count", 1) for write in sent) == len(tracker.notes) < 900
