"""Jobs that pause and go on: write scripts, and Python tools that are `resumable`."""

import asyncio
import threading
import time

import pytest

from support.jobs import NOTES, job, refusing, until_it_ends
from support.recorder import DROP, Reply
from support.running import wait_until
from support.tracker import Tracker, tracker_server
from transom import Caller, Context, Problem, SetupError
from transom.writes.job_run import JobRun

pytestmark = pytest.mark.anyio


async def test_a_job_larger_than_the_rate_limit_finishes_through_pauses(
    open_shop, upstream, tracker, store_url
):
    limits = {"rate": "10/second", "script_seconds": 0.9}
    shop = await open_shop(tracker_server(upstream.url, store_url, limits=limits))
    answer, pauses = await until_it_ends(shop, "run_write_script", job(NOTES.format(25)))
    assert tracker.notes == [{"n": n} for n in range(25)]
    assert answer.data["writes"] == [{"operation": "addNote", "outcome": "ok", "count": 25}]
    paused = pauses[0]
    assert (paused["code"], paused["status"], paused["idempotencyKey"]) == (
        "job_paused",
        503,
        "job",
    )
    assert paused["retryAfter"] == 1


@pytest.mark.parametrize(
    "reads",
    [
        'for n in range(1, 10):\n    await call("getIssue", {"id": n})',
        'import asyncio as a\nawait a.gather(*[call("getIssue", {"id": n + 1}) for n in range(9)])',
    ],
)
async def test_a_job_that_reads_past_the_rate_limit_before_it_writes_finishes(
    open_shop, upstream, tracker, reads
):
    delay = 0.2 if "gather" in reads else 0  # So that reads are under way when the job pauses.
    upstream.reply = lambda request: time.sleep(delay) or tracker(request)
    shop = await open_shop(tracker_server(upstream.url, limits={"rate": "6/second"}))
    answer, _ = await until_it_ends(shop, "run_write_script", job(f"{reads}\n{NOTES.format(1)}"))
    assert answer.data["result"] == "done"
    assert list(tracker.reads.values()) == [1] * 9


async def test_a_job_that_fails_halfway_says_that_its_writes_stay(open_shop, upstream, tracker):
    shop = await open_shop(tracker_server(upstream.url))
    wrong = 'await call("getIssue", {})'
    at_once = await shop.call("run_write_script", **job(wrong))
    halfway = await shop.call("run_write_script", **job(f"{NOTES.format(1)}\n{wrong}", "other"))
    assert "stay done" not in at_once.problem["detail"]
    assert "stay done" in halfway.problem["detail"]


async def test_a_pause_cannot_be_caught_and_keeps_the_key_for_that_job(
    open_shop, upstream, tracker
):
    upstream.reply = refusing(tracker, 2)
    shop = await open_shop(tracker_server(upstream.url))
    code = """
for n in range(3):
    try:
        await call("addNote", {"body": {"n": n}})
    except Exception:
        pass
"""
    paused = (await shop.call("run_write_script", **job(code))).problem
    assert paused["retryAfter"] == 70
    assert [write["outcome"] for write in paused["writes"]] == ["ok", "pending"]
    other = await shop.call("run_write_script", **job("1"))
    assert other.problem["code"] == "idempotency_key_reused"
    assert len((await shop.call("run_write_script", **job(code))).data["writes"]) == 3
    assert (await shop.call("run_write_script", **job(code))).meta["idempotentReplay"] is True
    assert tracker.notes == [{"n": n} for n in range(3)]


async def test_a_paused_job_with_no_key_goes_on_when_it_is_repeated(open_shop, upstream, tracker):
    upstream.reply = refusing(tracker, 3)
    shop = await open_shop(tracker_server(upstream.url))
    _, [paused] = await until_it_ends(shop, "run_write_script", job(NOTES.format(4), key=None))
    assert paused["idempotencyKey"]
    assert tracker.notes == [{"n": n} for n in range(4)]


async def test_a_resumed_script_sees_the_same_reads_clock_and_random_numbers(
    open_shop, upstream, tracker
):
    upstream.reply = refusing(tracker, 2)
    shop = await open_shop(tracker_server(upstream.url))
    code = """
import datetime, random, time
seen = {"coin": await call("tossCoin"), "now": [time.time(), str(datetime.datetime.now())],
        "random": random.random(), "set": {"a", "b", "c", "d"}}
for _ in range(2):
    await call("addNote", {"body": seen})
"""
    _, [_] = await until_it_ends(shop, "run_write_script", job(code))
    first, second = tracker.notes
    assert first == second
    assert abs(first["now"][0] - time.time()) < 600
    assert tracker.reads["/coin"] == 1


async def test_a_job_that_runs_out_of_time_pauses_only_while_it_makes_progress(
    open_shop, upstream, tracker
):
    shop = await open_shop(tracker_server(upstream.url, limits={"script_seconds": 1}))
    code = 'await call("addNote", {"body": {}})\nwhile True:\n    pass'
    answer, [paused] = await until_it_ends(shop, "run_write_script", job(code))
    assert "ran for more than 1 seconds" in paused["detail"]
    assert answer.problem["limit"] == "script_seconds"
    assert answer.problem["writes"] == [{"operation": "addNote", "outcome": "ok"}]
    assert len(tracker.notes) == 1


async def test_script_calls_bounds_a_job_across_its_pauses(open_shop, upstream, tracker):
    upstream.reply = refusing(tracker, 4)
    shop = await open_shop(tracker_server(upstream.url, limits={"script_calls": 5}))
    answer, [_] = await until_it_ends(shop, "run_write_script", job(NOTES.format(9)))
    assert (answer.problem["limit"], len(tracker.notes)) == ("script_calls", 5)


async def test_a_write_with_no_answer_is_outcome_unknown_in_the_script(
    open_shop, upstream, tracker
):
    upstream.reply = lambda request: tracker(request) and DROP
    shop = await open_shop(tracker_server(upstream.url))
    problem = (await shop.call("run_write_script", **job(NOTES.format(2)))).problem
    assert "RuntimeError: outcome_unknown" in problem["detail"]
    assert problem["writes"] == [{"operation": "addNote", "outcome": "outcome_unknown"}]
    assert (await shop.call("run_write_script", **job(NOTES.format(2)))).problem["idempotentReplay"]
    assert len(tracker.notes) == 1


async def test_writes_beside_a_failed_one_are_waited_for_and_listed(
    open_shop, upstream, tracker, monkeypatch
):
    has_failed, finish = threading.Event(), JobRun.finish
    monkeypatch.setattr(JobRun, "finish", lambda run: has_failed.set() or finish(run))

    def reply(request):
        if request.json["n"] == 0:
            return Reply({}, 422)
        has_failed.wait(30)  # An earlier answer would let the script start one more write.
        time.sleep(0.3)
        return tracker(request)

    upstream.reply = reply
    shop = await open_shop(tracker_server(upstream.url))
    code = """
import asyncio
await asyncio.gather(*[call("addNote", {"body": {"n": n}}) for n in range(30)])
"""
    problem = (await shop.call("run_write_script", **job(code))).problem
    assert problem["code"] == "script_failed"
    assert [write["outcome"] for write in problem["writes"]].count("ok") == len(tracker.notes) == 7


async def test_a_resume_checks_scopes_again(open_shop, upstream, tracker):
    upstream.reply = refusing(tracker, 2)
    shop = await open_shop(tracker_server(upstream.url))
    arguments = job('print(await call("tossCoin"))\n' + NOTES.format(2))
    full = Caller("sam", scopes={"coins:read", "notes:write"})
    assert (await shop.call("run_write_script", full, **arguments)).problem["code"] == "job_paused"
    for scopes in ({"notes:write"}, {"coins:read", "issues:write"}):
        refused = await shop.call("run_write_script", Caller("sam", scopes=scopes), **arguments)
        assert refused.problem["code"] == "insufficient_scope"
        assert 'toss"' not in str(refused.problem)
    assert (await shop.call("run_write_script", full, **arguments)).data["result"] == "done"
    assert tracker.notes == [{"n": 0}, {"n": 1}]


async def test_a_job_pauses_while_the_store_is_down(open_shop, upstream, tracker, postgres):
    def reply(request):
        if request.body and request.json["n"] == 1:
            postgres.stop()
        return tracker(request)

    upstream.reply = reply
    shop = await open_shop(tracker_server(upstream.url, postgres.new_database()))
    try:
        paused = (await shop.call("run_write_script", **job(NOTES.format(4)))).problem
    finally:
        postgres.start()
    assert (paused["code"], len(tracker.notes)) == ("job_paused", 2)
    answer, _ = await until_it_ends(shop, "run_write_script", job(NOTES.format(4)))
    assert [write["outcome"] for write in answer.data["writes"]] == ["ok"] * 4
    assert tracker.notes == [{"n": n} for n in range(4)]


async def test_long_answers_are_replayed_and_a_finished_job_frees_its_share(
    open_shop, upstream, store_url
):
    tracker = Tracker()
    tracker.issues[0]["text"] = "x" * 300_000
    upstream.reply = refusing(tracker, 1)
    shop = await open_shop(
        tracker_server(upstream.url, store_url, limits={"stored_bytes": 5_000_000})
    )
    read = 'issue = await call("getIssue", {"id": 1})\n'
    code = read + 'await call("addNote", {"body": {}})\nlen(issue["text"])'
    for key in ("first", "second"):
        answer, _ = await until_it_ends(shop, "run_write_script", job(code, key))
        assert answer.data["result"] == 300_000
    assert tracker.reads["/issues/1"] == 2
    too_much, _ = await until_it_ends(shop, "run_write_script", job(read * 2, "third"))
    assert too_much.problem["limit"] == "stored_bytes"


async def test_a_job_expires_as_a_whole(open_shop, upstream, tracker):
    upstream.reply = refusing(tracker, *range(2, 99))
    shop = await open_shop(tracker_server(upstream.url, limits={"idempotency_hours": 2 / 3600}))
    answer, pauses = await until_it_ends(shop, "run_write_script", job(NOTES.format(2)))
    assert pauses
    assert answer.problem["code"] == "outcome_unknown"
    assert len(tracker.notes) == 1


async def test_a_resumable_function_goes_on_with_its_answers_in_their_first_order(
    open_shop, upstream, tracker
):
    paused = refusing(tracker, 3)

    def reply(request):
        notes_before = {"/issues/1": 2, "/issues/2": 1}.get(request.path, 0)
        wait_until(lambda: len(tracker.notes) >= notes_before)
        return paused(request)

    upstream.reply = reply
    server = tracker_server(upstream.url, tools={"scripts": False})

    @server.tool(resumable=True)
    async def note_all(context: Context) -> list[int]:
        arrived = []

        async def one(number):
            await context.call("getIssue", {"id": number})
            arrived.append(number)
            await context.call("addNote", {"body": {"after": list(arrived)}})

        await asyncio.gather(*map(one, (1, 2, 3)))
        return arrived

    answer, [_] = await until_it_ends(await open_shop(server), "note_all", {"idempotencyKey": "k"})
    assert [note["after"] for note in tracker.notes] == [answer.data[:n] for n in (1, 2, 3)]
    assert set(tracker.reads.values()) == {1}


async def test_a_plain_function_pauses_at_its_timeout(open_shop, upstream, tracker):
    upstream.reply = lambda request: time.sleep(0.2) or tracker(request)
    server = tracker_server(upstream.url)

    @server.tool(resumable=True, timeout=0.5)
    def slowly(context: Context) -> list[int]:
        notes = (context.wait(context.call("addNote", {"body": {}})) for _ in range(5))
        return [note["number"] for note in notes]

    answer, pauses = await until_it_ends(await open_shop(server), "slowly", {"idempotencyKey": "k"})
    assert pauses
    assert answer.data == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("change", ["other arguments", "an unanswered write", "fewer steps"])
async def test_a_step_that_differs_from_its_record_stops_the_job(
    open_shop, upstream, tracker, change
):
    upstream.reply = refusing(tracker, 2)
    server = tracker_server(upstream.url)
    runs = iter(
        [
            [1, 2],
            {"other arguments": [9, 2], "an unanswered write": [1, 9], "fewer steps": []}[change],
        ]
    )

    @server.tool(resumable=True)
    async def fickle(context: Context) -> None:
        for number in next(runs):
            await context.call("addNote", {"body": {"n": number}})

    answer, [_] = await until_it_ends(await open_shop(server), "fickle", {"idempotencyKey": "k"})
    assert (answer.problem["code"], answer.problem["status"]) == ("job_diverged", 409)
    assert tracker.notes == [{"n": 1}]


@pytest.mark.parametrize("how", ["in turn", "at once"])
async def test_a_function_that_pauses_logs_no_error(open_shop, upstream, tracker, caplog, how):
    upstream.reply = refusing(tracker, 2)
    server = tracker_server(upstream.url)

    async def in_turn(context: Context) -> int:
        return len([await context.call("addNote", {"body": {"n": n}}) for n in range(3)])

    async def at_once(context: Context) -> int:
        calls = (context.call("addNote", {"body": {"n": n}}) for n in range(3))
        return len(await asyncio.gather(*calls))

    server.tool({"in turn": in_turn, "at once": at_once}[how], name="notes", resumable=True)
    answer, [_] = await until_it_ends(await open_shop(server), "notes", {"idempotencyKey": "k"})
    assert answer.data == len(tracker.notes) == 3
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


async def test_a_script_can_call_a_resumable_function(open_shop, upstream, tracker):
    upstream.reply = refusing(tracker, 2)
    server = tracker_server(upstream.url)

    @server.tool(resumable=True)
    async def twice(context: Context) -> list[int]:
        return [(await context.call("addNote", {"body": {}}))["number"] for _ in range(2)]

    arguments = job('await call("twice")') | {"operations": ["twice"]}
    answer, [_] = await until_it_ends(await open_shop(server), "run_write_script", arguments)
    assert answer.data["result"] == [1, 2]


@pytest.mark.parametrize("code", ["rate_limited", "operation_pending"])
async def test_a_function_that_cannot_resume_does_not_pause_its_script_for_ever(
    open_shop, upstream, tracker, code
):
    server = tracker_server(upstream.url)

    @server.tool
    async def halfway(context: Context) -> None:
        await context.call("addNote", {"body": {}})
        raise Problem(code, "Not yet.")

    arguments = job('await call("halfway")') | {"operations": ["halfway"]}
    answer, pauses = await until_it_ends(await open_shop(server), "run_write_script", arguments)
    assert (answer.problem["code"], pauses) == ("script_failed", [])


def test_only_a_tool_that_writes_is_resumable(upstream):
    with pytest.raises(SetupError, match="resumable"):
        tracker_server(upstream.url).tool(lambda: 1, name="one", effect="read", resumable=True)
