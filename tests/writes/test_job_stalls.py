"""Jobs on servers that freeze or die, and jobs whose caller loses access."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from support.client import Client
from support.jobs import NOTES, finish_at, freeze, job, thawed_afterwards
from support.recorder import Reply
from support.running import run_transom, wait_until
from support.tracker import tracker_config

# What it writes depends on what it reads, so two runs never make the same step.
PAY = """
for n in range(5):
    toss = (await call("tossCoin"))["toss"]
    await call("addNote", {"body": {"n": n, "toss": toss}})
"done"
"""
FUNCTIONS = """
from transom import Context, Server

server = Server.from_config("transom.toml")

@server.tool
async def note_thrice(context: Context) -> None:
    for n in range(3):
        await context.call("addNote", {"body": {"n": n}})
"""


@pytest.fixture
def background():
    with ThreadPoolExecutor() as threads:
        yield threads.submit


@pytest.fixture
def take_over(serve, upstream, tracker, background, tmp_path):
    """Freezes a server as it sends a chosen request. Another ends the job, and the first wakes."""

    def run(store_url, arguments, method, number, more=""):
        (tmp_path / "app.py").write_text(FUNCTIONS + more)
        (tmp_path / "transom.toml").write_text(tracker_config(tmp_path, upstream.url, store_url))
        first, second = (each.result() for each in [background(serve, "app:server") for _ in "12"])
        requests, is_frozen = itertools.count(1), threading.Event()

        def reply(request):
            if request.method == method and next(requests) == number:
                freeze(first.process.pid, store_url)
                is_frozen.set()
            return tracker(request)

        upstream.reply = reply
        with thawed_afterwards(first.process):
            stale = background(first.client.call, "run_write_script", arguments)
            assert is_frozen.wait(60)
            ended = finish_at(second.url, "run_write_script", arguments)
            sent = len(upstream.requests)
        assert stale.result().problem["code"] == "job_paused"
        again = first.client.call("run_write_script", arguments)
        assert again.result.get("isError") == ended.result.get("isError")
        assert len(upstream.requests) == sent
        return ended

    return run


def test_a_server_that_wakes_after_another_has_ended_its_job_sends_nothing(
    take_over, tracker, store_url, run_sql
):
    assert take_over(store_url, job(PAY), "GET", 3).data["result"] == "done"
    assert [note["n"] for note in tracker.notes] == [0, 1, 2, 3, 4]
    assert run_sql("SELECT count(*) FROM transom_reservations") == "0"
    assert run_sql("SELECT count(*) FROM transom_records WHERE space = 'job-steps'") == "0"


def test_the_store_stops_one_whose_clock_stood_still_too(take_over, tracker, store_url):
    """As in a suspended virtual machine, so the server has no reason to doubt its claim."""
    no_doubt = "import transom.writes.records\ntransom.writes.records.monotonic = lambda: 0"
    assert take_over(store_url, job(PAY), "GET", 3, no_doubt).data["result"] == "done"
    assert [note["n"] for note in tracker.notes] == [0, 1, 2, 3, 4]


def test_a_function_that_the_frozen_server_was_in_the_middle_of_stops_too(
    take_over, tracker, tmp_path
):
    arguments = job('await call("note_thrice")') | {"operations": ["note_thrice"]}
    ended = take_over(str(tmp_path / "store.db"), arguments, "POST", 1)
    assert ended.problem["writes"] == [{"operation": "note_thrice", "outcome": "outcome_unknown"}]
    assert tracker.notes == [{"n": 0}]


def test_a_frozen_server_goes_on_if_nobody_has_taken_its_job(serve, upstream, tracker, tmp_path):
    store = str(tmp_path / "store.db")
    running = serve(config=tracker_config(tmp_path, upstream.url, store))

    def reply(request):
        if request.method == "GET" and tracker.reads["/coin"] == 2:
            with thawed_afterwards(running.process):
                freeze(running.process.pid, store)
                time.sleep(5)
        return tracker(request)

    upstream.reply = reply
    assert running.client.call("run_write_script", job(PAY)).data["result"] == "done"
    assert [note["n"] for note in tracker.notes] == [0, 1, 2, 3, 4]


def test_a_job_that_is_killed_while_a_read_is_polled_does_not_start_that_work_again(
    serve, upstream, tmp_path
):
    config = tracker_config(tmp_path, upstream.url, tmp_path / "store.db")
    first = serve(config=config)

    def reply(request):
        if request.path == "/coin":
            return Reply({}, 202, {"Location": "/tosses/7"})
        first.process.kill()
        return Reply({"status": "done", "toss": 1})

    upstream.reply = reply
    arguments = job('(await call("tossCoin"))["toss"]')
    with pytest.raises(httpx.TransportError):
        first.client.call("run_write_script", arguments)
    assert finish_at(serve().url, "run_write_script", arguments).data["result"] == 1
    assert [request.path for request in upstream.requests] == ["/coin", "/tosses/7", "/tosses/7"]


CARELESS = """
for n in range(900):
    try:
        await {}
    except Exception:
        pass
"""


@pytest.mark.parametrize(
    ("command", "tool", "step"),
    [
        (["keys", "revoke", "ann"], "run_write_script", 'call("addNote", {"body": {"n": n}})'),
        (["accounts", "block", "ann"], "run_write_script", 'call("addNote", {"body": {"n": n}})'),
        (["keys", "revoke", "ann"], "run_script", 'call("tossCoin")'),
    ],
)
def test_a_script_stops_when_its_caller_loses_access_and_cannot_catch_that(
    serve, upstream, tracker, background, tmp_path, command, tool, step
):
    more = "auth.keys = true\nupstream.shared = true"
    running = serve(config=tracker_config(tmp_path, upstream.url, tmp_path / "store.db", more))
    key = run_transom("keys", "create", "ann", cwd=tmp_path).stdout
    client = Client(running.url, {"Authorization": f"Bearer {key.strip()}"})
    upstream.reply = lambda request: time.sleep(0.1) or tracker(request)
    code = CARELESS.format(step)
    answer = background(client.call, tool, job(code) if "write" in tool else {"code": code})
    wait_until(lambda: upstream.requests)
    assert run_transom(*command, cwd=tmp_path).returncode == 0
    sent = len(upstream.requests)
    assert answer.result().problem["code"] == "access_revoked"
    assert len(upstream.requests) - sent <= 50  # Each takes a tenth of a second or more.


def test_a_job_goes_on_once_its_account_is_unblocked(serve, upstream, tracker, tmp_path):
    more = "auth.keys = true\nupstream.shared = true"
    running = serve(config=tracker_config(tmp_path, upstream.url, tmp_path / "store.db", more))
    key = run_transom("keys", "create", "ann", cwd=tmp_path).stdout
    headers = {"Authorization": f"Bearer {key.strip()}"}

    def reply(request):
        if request.json["n"] == 1:
            run_transom("accounts", "block", "ann", cwd=tmp_path)
            time.sleep(2)
        return tracker(request)

    upstream.reply = reply
    stopped = Client(running.url, headers).call("run_write_script", job(NOTES.format(4))).problem
    assert [write["outcome"] for write in stopped["writes"]] == ["ok", "ok", "pending"]
    run_transom("accounts", "unblock", "ann", cwd=tmp_path)
    assert Client(serve().url, headers).call("run_write_script", job(NOTES.format(4))).data
    assert tracker.notes == [{"n": n} for n in range(4)]
