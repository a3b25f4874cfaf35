"""A job that pauses, as a task."""

import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from support.client import CallResult
from support.jobs import NOTES, freeze, job, refusing, thawed_afterwards
from support.recorder import Reply
from support.running import run_transom, wait_until
from support.sdks import DRIVERS, run_node
from support.tasks import TaskClient
from support.tracker import tracker_config, tracker_server
from transom import Context, Form, Problem
from transom.writes.records import WriteRecords

SCRIPT = "run_write_script"
# A write that was under way when its server died has an unknown outcome, and is not sent again.
CAREFUL_NOTES = """
unknown = []
for n in range(200):
    try:
        await call("addNote", {"body": {"n": n}})
    except RuntimeError as error:
        assert str(error).startswith("outcome_unknown")
        unknown.append(n)
unknown
"""


def slowly(tracker, seconds):
    def reply(request):
        answer = tracker(request)
        time.sleep(seconds)
        return answer

    return reply


def busy_at(tracker, *writes):
    """Refuses each of the writes with these numbers once, for a second."""
    left = set(writes)

    def reply(request):
        if (number := len(tracker.notes) + 1) in left:
            left.remove(number)
            return Reply({}, 429, {"Retry-After": "1"})
        return tracker(request)

    return reply


def numbers(tracker):
    return [note["n"] for note in tracker.notes]


@pytest.fixture
def start(connect, upstream, tmp_path, monkeypatch):
    """Starts one more server on the same store, and returns its URL. Any refusal pauses its jobs.

    A short `script_seconds` would do that too, but would end a run that is slow to begin.
    """
    monkeypatch.setattr("transom.calls.pipeline.deadline_of", lambda *_: time.monotonic())

    def start(*functions, store=str(tmp_path / "store.db"), **tables):
        server = tracker_server(upstream.url, store, **tables)
        for function in functions:
            server.tool(function, resumable=True)
        return connect(server).url

    return start


@pytest.fixture
def config(upstream, tmp_path, store_url):
    return tracker_config(tmp_path, upstream.url, store_url)


def test_200_writes_end_as_a_task_across_a_sigkill(
    serve, config, start, store_url, upstream, tracker
):
    upstream.reply = slowly(busy_at(tracker, 30, 160, 190), 0.02)
    doomed, client = serve(config=config), TaskClient(*(start(store=store_url) for _ in "12"))
    task = client.start(SCRIPT, code=CAREFUL_NOTES, operations=["addNote"])

    paused_at = len(tracker.notes)
    with ThreadPoolExecutor() as pool:
        pool.submit(TaskClient(doomed.url).get, task)
        wait_until(lambda: len(tracker.notes) > paused_at + 5)
        doomed.process.kill()
    assert len(tracker.notes) < 200

    result = client.result(task)
    unknown = result.data["result"]
    assert len(unknown) <= 1
    assert len(numbers(tracker)) == len(set(numbers(tracker)))
    assert {*numbers(tracker), *unknown} == set(range(200))
    assert sum(write["count"] for write in result.data["writes"]) == 200
    assert "idempotentReplay" not in result.meta


def test_a_stalled_worker_loses_its_task_and_changes_nothing(
    serve, config, start, store_url, upstream, tracker
):
    upstream.reply = slowly(busy_at(tracker, 30), 0.01)
    stalling, other = serve(config=config), TaskClient(start(store=store_url))
    task = other.start(SCRIPT, code=CAREFUL_NOTES, operations=["addNote"])

    paused_at = len(tracker.notes)
    with ThreadPoolExecutor() as pool, thawed_afterwards(stalling.process):
        pool.submit(TaskClient(stalling.url).get, task)
        wait_until(lambda: len(tracker.notes) > paused_at + 5)
        freeze(stalling.process.pid, store_url)
        ended = other.settle(task)
    assert stalling.stop() == 0  # It first finishes its run.
    assert (ended["status"], other.get(task)) == ("completed", ended)
    assert len(numbers(tracker)) == len(set(numbers(tracker))) >= 199


def test_a_task_stops_when_its_account_is_blocked_and_goes_on_when_it_is_not(
    serve, upstream, tracker, tmp_path
):
    upstream.reply = slowly(tracker, 0.05)
    more = "limits.script_seconds = 1\nauth.keys = true\nupstream.shared = true"
    running = serve(config=tracker_config(tmp_path, upstream.url, "store.db", more))
    key = run_transom("keys", "create", "ann", "--account", "ann", cwd=tmp_path).stdout.strip()
    client = TaskClient(running.url, headers={"Authorization": f"Bearer {key}"})
    task = client.start(SCRIPT, **job(NOTES.format(60)))

    run_transom("accounts", "block", "ann", cwd=tmp_path)
    wait_until(lambda: client.post("tools/list").status_code != 200)
    sent = len(tracker.notes)
    assert client.error("tasks/get", taskId=task)["data"]["code"] == "account_blocked"
    assert len(tracker.notes) == sent < 60

    run_transom("accounts", "unblock", "ann", cwd=tmp_path)
    wait_until(lambda: client.post("tools/list").status_code == 200)
    client.get(task)
    running.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "Reloaded" in running.log)
    assert (client.result(task).data["result"], numbers(tracker)) == ("done", list(range(60)))


def test_the_official_client_follows_a_task_to_its_result(start, upstream, tracker):
    upstream.reply = busy_at(tracker, 2)
    printed = run_node(DRIVERS / "tasks.mjs", start(), SCRIPT, json.dumps(job(NOTES.format(3))))
    methods, result = json.loads(printed)
    assert (methods[0], methods[-1]) == ("tools/call", "tasks/get")
    assert (CallResult(result).data["result"], numbers(tracker)) == ("done", [0, 1, 2])


def test_a_client_that_does_not_declare_tasks_gets_job_paused(start, upstream, tracker):
    upstream.reply = busy_at(tracker, 2)
    answer = TaskClient(start(), capabilities={}).call(SCRIPT, **job(NOTES.format(3)))
    assert CallResult(answer).problem["code"] == "job_paused"


def test_the_arguments_are_the_same_in_every_run(start, upstream, tracker):
    async def note(context: Context, body: dict) -> None:
        await context.call("addNote", {"body": body})

    upstream.reply = busy_at(tracker, 1)
    client = TaskClient(start(note))
    assert (
        client.result(client.start("note", body={"rate": Decimal("0.1" + "2" * 30)})).data is None
    )
    assert tracker.notes == [{"rate": pytest.approx(0.12222222)}]


@pytest.mark.parametrize("writes", [0, 2])
def test_a_cancel_ends_a_paused_job_and_frees_its_room(
    start, upstream, tracker, store_url, run_sql, writes
):
    upstream.reply = refusing(tracker, writes + 1)
    client, arguments = TaskClient(start(store=store_url)), job(NOTES.format(5))
    task = client.start(SCRIPT, **arguments)
    assert run_sql("SELECT count(*) FROM transom_reservations") == "1"

    client.cancel(task)
    wait_until(lambda: run_sql("SELECT count(*) FROM transom_reservations") == "0")
    state = client.settle(task)
    assert state["status"] == "cancelled"
    assert ("2 × addNote (ok)" in state["statusMessage"]) == bool(writes)
    assert CallResult(client.call(SCRIPT, **arguments)).problem["code"] == "job_cancelled"
    assert len(tracker.notes) == writes


def test_a_job_that_is_out_of_rate_can_be_asked_about_and_cancelled(start, tracker):
    client = TaskClient(start(limits={"rate": "4/hour"}))
    task = client.start(SCRIPT, **job(NOTES.format(9)))
    state = client.get(task)
    assert (state["status"], "3 × addNote (ok)" in state["statusMessage"]) == ("working", True)
    client.cancel(task)
    assert (client.settle(task)["status"], len(tracker.notes)) == ("cancelled", 3)


@pytest.mark.parametrize(("held", "status"), [(4, "cancelled"), (5, "completed")])
def test_a_cancel_on_another_worker_stops_the_next_write_or_finds_the_end(
    start, upstream, tracker, monkeypatch, held, status
):
    upstream.reply = busy_at(tracker, 2)
    one, other = TaskClient(start()), TaskClient(start())
    task, released = other.start(SCRIPT, **job(NOTES.format(5))), threading.Event()

    def holding(request):
        answer = tracker(request)
        assert len(tracker.notes) < held or released.wait(30)
        return answer

    async def ask_and_release(*arguments, ask=WriteRecords.ask_to_cancel):
        await ask(*arguments)
        released.set()

    monkeypatch.setattr(WriteRecords, "ask_to_cancel", ask_and_release)
    upstream.reply = holding
    wait_until(lambda: one.get(task) and len(tracker.notes) == held)
    if status == "completed":
        released.set()
        other.settle(task)
    other.cancel(task)

    state = other.settle(task)
    assert (state["status"], numbers(tracker)) == (status, list(range(held)))
    assert status == "completed" or f"{held} × addNote (ok)" in state["statusMessage"]


def test_a_cancel_that_races_the_end_tells_what_was_written(start, upstream, tracker):
    paused = set()

    async def notes(context: Context, batch: int) -> str:
        if batch not in paused:
            paused.add(batch)
            raise Problem("job_paused", "Not yet.", retryable=True)
        for n in range(3):
            await context.call("addNote", {"body": {"batch": batch, "n": n}})
        return "done"

    client, other = TaskClient(start(notes)), TaskClient(start(notes))
    with ThreadPoolExecutor() as pool:
        for batch in range(30):
            task = client.start("notes", batch=batch)
            asking = pool.submit(client.get, task)
            time.sleep(batch / 1000)
            other.cancel(task)
            asking.result()
            state = client.settle(task)
            sent = [note["n"] for note in tracker.notes if note["batch"] == batch]
            assert sent == list(range(len(sent)))
            if state["status"] == "completed":
                assert (CallResult(state["result"]).data, len(sent)) == ("done", 3)
            else:
                assert state["status"] == "cancelled"
                assert (f"{len(sent)} × addNote (ok)" in state["statusMessage"]) == bool(sent)
                assert "outcome_unknown" not in state["statusMessage"]


def test_a_job_whose_record_is_lost_does_not_start_over(
    start, upstream, tracker, store_url, run_sql
):
    upstream.reply = busy_at(tracker, 3)
    client = TaskClient(start(store=store_url))
    task = client.start(SCRIPT, **job(NOTES.format(5)))
    run_sql("DELETE FROM transom_records WHERE space = 'writes'")
    assert client.result(task).problem["code"] == "outcome_unknown"
    assert numbers(tracker) == [0, 1]


def test_two_tasks_of_one_job_share_its_writes(start, upstream, tracker):
    upstream.reply = slowly(busy_at(tracker, 10, 20, 40, 60), 0.02)
    client, arguments = TaskClient(start(), start()), job(NOTES.format(70))
    tasks = [client.start(SCRIPT, **arguments) for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(client.result, tasks))
    assert [result.data["result"] for result in results] == ["done"] * 2
    assert numbers(tracker) == list(range(70))


def test_a_script_that_fails_completes_with_its_writes(start, upstream, tracker):
    upstream.reply = busy_at(tracker, 2)
    client = TaskClient(start())
    problem = client.result(client.start(SCRIPT, **job(NOTES.format(2) + "\n1 / 0"))).problem
    assert (problem["code"], len(problem["writes"])) == ("script_failed", 2)


def test_a_bug_fails_the_task_and_keeps_its_writes(start, upstream, tracker):
    async def broken(context: Context) -> None:
        await context.call("addNote", {"body": {}})
        raise KeyError("a private detail")

    upstream.reply = busy_at(tracker, 1)
    client = TaskClient(start(broken))
    state = client.settle(client.start("broken"))
    assert (state["status"], state["error"]["code"], "result" in state) == ("failed", -32603, False)
    assert state["error"]["data"]["writes"] == [{"operation": "addNote", "outcome": "ok"}]
    assert "earlier writes stay done" in state["error"]["message"]
    assert "private" not in str(state)


def test_the_person_is_asked_once_however_often_the_job_pauses(start, upstream, tracker):
    upstream.reply = busy_at(tracker, 2)
    client, params = TaskClient(start(tools={"ask": True})), {"name": SCRIPT}
    previewing = {"name": "preview_script", "arguments": {"code": NOTES.format(3)}}
    plan = client.request("tools/call", **previewing)["structuredContent"]["data"]
    params["arguments"] = {"plan": plan["plan"], "summary": plan["summary"]}
    asked = client.request("tools/call", **params)
    yes = {key: {"action": "accept"} for key in asked["inputRequests"]}
    created = client.request(
        "tools/call", **params, inputResponses=yes, requestState=asked["requestState"]
    )
    assert client.result(created["taskId"]).data["result"] == "done"


@pytest.mark.parametrize("action", ["accept", "decline", "cancel the task"])
def test_a_question_after_a_pause_waits_for_its_answer(start, upstream, tracker, action):
    async def rename(context: Context) -> str:
        issue = await context.call("getIssue", {"id": 1})
        name = context.ask(Form(f"A name for number {issue['id']}?", str))
        await context.call("addNote", {"body": {"name": name}})
        return name

    upstream.reply = Reply({}, 429, {"Retry-After": "1"})
    url = start(rename)
    client = TaskClient(url)
    task = client.start("rename")
    upstream.reply = tracker
    ((key, question),) = client.settle(task)["inputRequests"].items()
    assert question["params"]["message"] == "A name for number 1?"
    unable = TaskClient(url, capabilities={"extensions": {"io.modelcontextprotocol/tasks": {}}})
    assert unable.error("tasks/get", taskId=task)["code"] == -32021

    def answer(key, value):
        response = {"action": action, "content": {"value": value}}
        client.request("tasks/update", taskId=task, inputResponses={key: response})

    answer("another", "stray")
    assert client.get(task)["status"] == "input_required"
    if action == "cancel the task":
        client.cancel(task)
    answer(key, "first")
    answer(key, "second")

    state = client.settle(task)
    assert tracker.notes == [{"name": "first"}] * (action == "accept")
    assert state["status"] == ("cancelled" if action == "cancel the task" else "completed")
    assert action != "decline" or CallResult(state["result"]).problem["code"] == "declined"


async def many_notes(context: Context) -> None:
    for n in range(100):
        await context.call("addNote", {"body": {"n": n}})


CALLS_A_JOB = {"code": 'await call("many_notes")', "operations": ["many_notes"]}


def test_a_cancel_stops_a_job_that_the_job_is_running(start, upstream, tracker):
    upstream.reply = busy_at(tracker, 1)
    task = TaskClient(start(many_notes)).start(SCRIPT, **CALLS_A_JOB)
    client = TaskClient(start(many_notes))
    upstream.reply = slowly(tracker, 0.2)
    wait_until(lambda: client.get(task) and tracker.notes)
    client.cancel(task)

    state, sent = client.settle(task), len(tracker.notes)
    assert "stay done" in state["statusMessage"]
    assert "1 × many_notes (job_cancelled)" in state["statusMessage"]
    time.sleep(0.5)
    assert len(tracker.notes) == sent < 100


def test_a_cancel_frees_the_room_of_a_paused_job_that_the_job_called(
    start, upstream, tracker, store_url, run_sql
):
    upstream.reply = refusing(tracker, 3)
    client = TaskClient(start(many_notes, store=store_url))
    task = client.start(SCRIPT, **CALLS_A_JOB)
    assert run_sql("SELECT count(*) FROM transom_reservations") == "2"
    client.cancel(task)
    assert client.settle(task)["status"] == "cancelled"
    assert run_sql("SELECT count(*) FROM transom_reservations") == "0"


def test_no_budget_cuts_the_list_of_writes(start, upstream, tracker):
    upstream.reply = refusing(tracker, 12)
    client = TaskClient(start(limits={"result_bytes": 512}))
    task = client.start(SCRIPT, **job(NOTES.format(20)))
    client.cancel(task)
    assert "11 × addNote (ok)" in client.settle(task)["statusMessage"]
