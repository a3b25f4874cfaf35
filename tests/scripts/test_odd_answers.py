"""Answers that are huge, or hold what Python's values cannot."""

import asyncio
import threading

import pytest

from support.jobs import job, refusing, until_it_ends
from support.recorder import Reply
from support.running import wait_until
from support.tracker import tracker_server
from transom import Context, buffers

pytestmark = pytest.mark.anyio

JSON = {"Content-Type": "application/json"}
WRITE = 'answer = await call("addNote", {"body": {}})\n'


async def test_a_number_past_the_range_of_a_float_is_a_decimal(open_shop, upstream):
    upstream.reply = Reply(b'{"n": 1e400, "small": 0.5}', headers=JSON)
    server = tracker_server(upstream.url)

    @server.tool(effect="read")
    async def in_function(context: Context) -> str:
        return repr(await context.call("tossCoin"))

    shop = await open_shop(server)
    code = WRITE + '[answer["n"] > 10**399, answer["small"]]'
    assert (await shop.call("run_write_script", **job(code))).data["result"] == [True, 0.5]
    assert (await shop.call("in_function")).data == "{'n': Decimal('1E+400'), 'small': 0.5}"


@pytest.mark.parametrize("body", [b"[%b]" % (b"9" * 5000), b"[1e%b]" % (b"9" * 30)])
async def test_a_write_whose_answer_cannot_be_read_is_listed_as_done(open_shop, upstream, body):
    upstream.reply = Reply(body, headers=JSON)
    shop = await open_shop(tracker_server(upstream.url))
    problem = (await shop.call("run_write_script", **job(WRITE))).problem
    assert "do not send it again" in problem["detail"]
    assert problem["writes"] == [{"operation": "addNote", "outcome": "ok"}]


async def test_a_writes_answer_that_is_too_large_leaves_a_note(open_shop, upstream):
    upstream.reply = Reply({"text": "x" * 5000}, 201)
    shop = await open_shop(tracker_server(upstream.url, limits={"upstream_bytes": 1000}))
    answer = await shop.call("run_write_script", **job(WRITE + "answer"))
    assert answer.data["result"] is None
    assert "addNote: The write succeeded, but its answer is left out" in answer.meta["note"]


async def test_large_answers_count_against_the_buffers_until_the_script_takes_them(
    open_shop, upstream, tracker, monkeypatch
):
    """While a script sleeps on seven answers, the same caller finds no room for one more."""
    monkeypatch.setattr(buffers, "WAIT_SECONDS", 0.3)
    tracker.issues[0]["text"] = "x" * 1_000_000
    shop = await open_shop(tracker_server(upstream.url, limits={"buffered_bytes": 9_000_000}))
    code = """
import asyncio, time
async def read():
    return len((await call("getIssue", {"id": 1}))["text"])
async def pause():
    await call("getIssue", {"id": 2})
    time.sleep(999)
sum((await asyncio.gather(pause(), *[read() for _ in range(7)]))[1:])
"""
    asleep, woken = threading.Event(), asyncio.Event()

    async def sleep_until_woken(seconds, sleep=asyncio.sleep):
        if seconds != 999:
            return await sleep(seconds)
        asleep.set()
        return await woken.wait()

    monkeypatch.setattr(asyncio, "sleep", sleep_until_woken)
    upstream.reply = lambda sent: (sent.path == "/issues/2" or asleep.wait(30)) and tracker(sent)
    script = asyncio.create_task(shop.call("run_script", code=code))
    await asyncio.to_thread(wait_until, lambda: tracker.reads["/issues/1"] >= 7)
    await asyncio.sleep(0.5)
    assert (await shop.call("getIssue", id=1)).problem["code"] == "overloaded"
    woken.set()
    assert (await script).data["result"] == 7_000_000
    assert (await shop.call("getIssue", id=1)).data


async def test_large_and_small_answers_resume_in_their_first_order(open_shop, upstream, tracker):
    for issue in tracker.issues[::2]:
        issue["text"] = "x" * 200_000
    upstream.reply = refusing(tracker, 2)
    code = """
import asyncio
order = []
async def read(n):
    try:
        await call("getIssue", {"id": n})
    except RuntimeError:
        pass
    order.append(n)
await asyncio.gather(*[read(n) for n in range(15, 31)])
for _ in range(2):
    await call("addNote", {"body": {"order": order}})
"""
    shop = await open_shop(tracker_server(upstream.url))
    answer, [_] = await until_it_ends(shop, "run_write_script", job(code))
    assert answer.data["failed"] == {"not_found": 5}
    assert tracker.notes[0] == tracker.notes[1]
