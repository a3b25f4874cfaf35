"""Rate limits and outages that pass: scripts wait them out, and press the API no harder."""

import asyncio
import threading
import time

import pytest

from support.jobs import NOTES, job
from support.recorder import Reply
from support.tracker import tracker_server
from transom import Caller, Context, Credential

pytestmark = pytest.mark.anyio

CARELESS = """
total = 0
for n in range({}):
    try:
        total += (await call("getIssue", {{"id": 1}}))["id"]
    except Exception:
        pass
total
"""
REFUSALS = {
    "429": Reply({}, 429, {"Retry-After": "1"}),
    "503": Reply({}, 503, {"Retry-After": "1"}),
    "bare 503": Reply({}, 503),
    "403": Reply({"message": "secondary rate limit"}, 403, {"Retry-After": "1"}),
}


def first_of(refusal, tracker, times=1):
    left = iter([refusal] * times)
    return lambda request: next(left, None) or tracker(request)


def either(tool, code):
    return job(code) if tool == "run_write_script" else {"code": code}


@pytest.mark.parametrize("tool", ["run_script", "run_write_script"])
async def test_a_script_waits_for_the_servers_own_rate_limit(open_shop, upstream, tracker, tool):
    shop = await open_shop(tracker_server(upstream.url, limits={"rate": "10/second"}))
    data = (await shop.call(tool, **either(tool, CARELESS.format(25)))).data
    assert (data["result"], "failed" in data) == (25, False)


@pytest.mark.parametrize("refusal", REFUSALS.values(), ids=REFUSALS)
@pytest.mark.parametrize("tool", ["run_script", "run_write_script"])
async def test_and_for_the_apis(open_shop, upstream, tracker, tool, refusal):
    upstream.reply = first_of(refusal, tracker)
    shop = await open_shop(tracker_server(upstream.url))
    assert (await shop.call(tool, **either(tool, CARELESS.format(3)))).data["result"] == 3
    assert len(upstream.requests) == 4


@pytest.mark.parametrize(
    "code",
    [CARELESS.format(25), 'len(await items("listIssues", partial=True))', 'await call("lenient")'],
)
async def test_a_read_script_that_cannot_wait_long_enough_fails_whatever_it_catches(
    open_shop, upstream, tracker, code
):
    answers = iter([tracker])
    refusal = Reply({}, 503, {"Retry-After": "60"})
    upstream.reply = lambda request: next(answers, lambda _: refusal)(request)
    server = tracker_server(upstream.url)

    @server.tool(effect="read")
    async def lenient(context: Context) -> list:
        return [await context.call("tossCoin") for _ in range(2)]

    problem = (await (await open_shop(server)).call("run_script", code=code)).problem
    assert (problem["status"], problem["retryAfter"]) == (503, 60)
    assert "The script was stopped" in problem["detail"]


async def test_a_job_pauses_where_a_read_script_fails(open_shop, upstream, tracker):
    upstream.reply = first_of(Reply({}, 503), tracker, 2)
    server = tracker_server(upstream.url)

    @server.tool(resumable=True, timeout=1)
    async def brief(context: Context) -> int:
        return (await context.call("getIssue", {"id": 1}))["id"]

    shop = await open_shop(server)
    assert (await shop.call("brief", idempotencyKey="k")).problem["code"] == "job_paused"
    assert (await shop.call("brief", idempotencyKey="k")).data == 1


async def test_a_write_is_sent_again_after_a_429_and_never_after_a_503(
    open_shop, upstream, tracker
):
    shop = await open_shop(tracker_server(upstream.url))
    upstream.reply = first_of(REFUSALS["429"], tracker)
    assert (await shop.call("run_write_script", **job(NOTES.format(1)))).data["result"] == "done"
    upstream.reply = first_of(REFUSALS["503"], tracker)
    problem = (await shop.call("run_write_script", **job(NOTES.format(1), "other"))).problem
    assert problem["writes"] == [{"operation": "addNote", "outcome": "upstream_error"}]
    assert (len(upstream.requests), len(tracker.notes)) == (3, 1)


async def test_the_answer_counts_the_failures_that_the_script_caught(open_shop, upstream, tracker):
    code = """
for arguments in ({"id": 1}, {"id": 98}, {"id": 99}, {}):
    try:
        await call("getIssue", arguments)
    except RuntimeError:
        pass
"""
    answer = await (await open_shop(tracker_server(upstream.url))).call("run_script", code=code)
    assert answer.data["failed"] == {"not_found": 2, "invalid_arguments": 1}


def with_key(name, key):
    return Caller(name, credential=Credential({"Authorization": key}))


@pytest.mark.parametrize(
    ("headers", "first", "held", "free"),
    [
        ({}, Caller("ann"), Caller("bob"), with_key("ann", "b")),
        ({}, with_key("ann", "a"), with_key("bob", "a"), with_key("ann", "b")),
        ({"X-Account": "{caller.id}"}, Caller("ann"), Caller("ann"), Caller("bob")),
    ],
)
async def test_retry_after_holds_for_every_call_with_that_credential(
    open_shop, upstream, tracker, headers, first, held, free
):
    upstream.reply = first_of(Reply({}, 429, {"Retry-After": "60"}), tracker)
    shop = await open_shop(tracker_server(upstream.url, upstream={"headers": headers}))
    await shop.call("tossCoin", first)
    for tool, arguments in [
        ("getIssue", {"id": 1}),
        ("addNote", {"body": {}}),
        ("run_script", {"code": CARELESS.format(99)}),
    ]:
        problem = (await shop.call(tool, held, **arguments)).problem
        assert problem["code"] == "rate_limited"
        assert 30 < problem["retryAfter"] <= 60
    assert len(upstream.requests) == 1
    assert (await shop.call("tossCoin", free)).data == {"toss": 1}


async def test_one_callers_scripts_together_keep_to_the_concurrency(open_shop, upstream, tracker):
    now_open, peaks, lock = [], [], threading.Lock()

    def reply(request):
        with lock:
            now_open.append(request)
            peaks.append(len(now_open))
        time.sleep(0.1)
        with lock:
            now_open.pop()
        return tracker(request)

    upstream.reply = reply
    server = tracker_server(upstream.url, upstream={"concurrency": 5})

    @server.tool(effect="read")
    async def many(context: Context) -> int:
        return len(await asyncio.gather(*(context.call("tossCoin") for _ in range(10))))

    shop = await open_shop(server)
    code = 'import asyncio\nsum(await asyncio.gather(call("many"), call("many")))'
    answers = await asyncio.gather(*(shop.call("run_script", code=code) for _ in range(3)))
    assert [answer.data["result"] for answer in answers] == [20] * 3
    assert max(peaks) == 5
