"""An API's background work, as a task."""

import sqlite3
import threading
import time
from contextlib import closing

import pytest

from support.client import CallResult
from support.recorder import Reply
from support.running import wait_until
from support.stores import SECRET
from support.tasks import EXPORTS, SHORT_WAITS, TASKS, Exports, TaskClient
from transom import Caller, Server

CALLS = [("createExport", {"body": {"year": 2026}}), ("getReport", {})]
SCOPES = {"ann": "read write", "ann-reading": "read", "bob": "read write"}


@pytest.fixture
def exports(upstream):
    upstream.reply = Exports()
    return upstream.reply


@pytest.fixture
def start(connect, upstream, tmp_path, monkeypatch):
    """Starts one more server on the same store, and returns its URL."""
    # A request must not answer before its poll has ended, even on a busy machine.
    monkeypatch.setattr("transom.tasks.service._WAIT_SECONDS", 30)
    monkeypatch.setattr("transom.polling.waiting._GRACE_SECONDS", 30)

    def start(*, signs_in=False, server=None, tools=None, **tables):
        tables["server"] = {"store": str(tmp_path / "store.db"), "secret": SECRET} | (server or {})
        built = Server(settings={"tools": {"override": SHORT_WAITS} | (tools or {}), **tables})
        built.add_openapi(EXPORTS, upstream=upstream.url)
        if signs_in:

            @built.authenticator
            def authenticate(headers):
                name = headers.get("authorization", "").removeprefix("Bearer ")
                return Caller(name[:3], scopes=SCOPES[name]) if name in SCOPES else None

        return connect(built).url

    return start


def signed_in(url, name):
    return TaskClient(url, headers={"Authorization": f"Bearer {name}"})


@pytest.mark.parametrize(("tool", "arguments"), CALLS)
def test_work_is_started_once_and_polled_once_for_each_question(start, exports, tool, arguments):
    client = TaskClient(start(), start())
    created = client.call(tool, **arguments)
    assert (created["resultType"], created["status"]) == ("task", "working")
    assert (created["ttlMs"], created["pollIntervalMs"]) == (86_400_000, 1000)

    task, polls = created["taskId"], exports.polls
    for _ in range(3):
        state = client.get(task)
        assert (state["status"], "result" in state) == ("working", False)
    assert exports.polls == polls + 3
    assert "running" in state["statusMessage"]

    exports.finish(rows=3)
    result = client.result(task)
    assert result.data == {"status": "succeeded", "rows": 3}
    assert not {"pending", "idempotentReplay"} & result.meta.keys()

    exports.status, polls = Reply({}, 404), exports.polls
    assert client.result(task).result == result.result
    assert (len(exports.started), exports.polls) == (1, polls)


def test_a_client_that_does_not_declare_tasks_gets_a_handle(start, exports):
    url = start()
    plain = TaskClient(url, capabilities={})
    assert CallResult(plain.call("getReport")).meta["pending"]["handle"]

    task = TaskClient(url).start("getReport")
    for method in ("tasks/get", "tasks/update", "tasks/cancel"):
        error = plain.error(method, taskId=task)
        assert error["code"] == -32021
        assert error["data"] == {"requiredCapabilities": {"extensions": {TASKS: {}}}}


def test_a_server_with_nothing_to_wait_for_does_not_offer_tasks(connect, start):
    server = Server(settings={"server": {"store": ":memory:"}})
    server.tool(lambda: 1, name="one")
    assert (
        "extensions"
        not in TaskClient(connect(server).url).request("server/discover")["capabilities"]
    )
    assert TaskClient(start()).request("server/discover")["capabilities"]["extensions"] == {
        TASKS: {}
    }


@pytest.mark.parametrize(("tool", "arguments"), CALLS)
@pytest.mark.parametrize("mode", ["direct", "search"])
def test_the_rest_of_a_long_result_is_read_with_the_call_that_was_made(
    start, exports, tool, arguments, mode
):
    client = TaskClient(start(tools={"mode": mode}, limits={"result_bytes": 2000}))
    if mode == "search":
        via = "call_read" if tool == "getReport" else "call_write"
        tool, arguments = via, {"operation": tool, "arguments": arguments}
    arguments = arguments | {"selectFields": ["rows"]}
    task = client.start(tool, **arguments)
    exports.finish(rows=list(range(1000)))

    page = client.result(task)
    rows = page.data.pop("rows")
    assert page.data == {}
    while cursor := page.pagination.get("nextCursor"):
        page = CallResult(client.call(tool, **arguments, pageCursor=cursor))
        rows += page.data["rows"]
    assert (rows, len(exports.started)) == (list(range(1000)), 1)


def test_waiting_on_a_handle_is_a_task_too(start, exports):
    url = start()
    pending = CallResult(TaskClient(url, capabilities={}).call("getReport")).meta["pending"]
    client = TaskClient(url)
    task = client.start("wait_for_result", handle=pending["handle"])
    exports.finish()
    assert client.result(task).data == {"status": "succeeded"}


def test_work_that_fails_completes_with_its_problem(start, exports):
    client = TaskClient(start())
    task = client.start("createExport", body={})
    exports.status = Reply({"status": "failed", "error": "disk full"})
    problem = client.result(task).problem
    assert (problem["code"], problem["upstream"]["error"]) == ("operation_failed", "disk full")
    assert "idempotentReplay" not in problem


def test_an_outage_of_the_api_and_its_retry_after_are_waited_out(start, exports):
    client = TaskClient(start())
    task = client.start("getReport")
    exports.status = Reply({}, 503, {"Retry-After": "3"})
    state, polls = client.get(task), exports.polls
    assert state["status"] == "working"
    assert 1000 < state["pollIntervalMs"] <= 3000
    exports.finish()
    assert (client.get(task)["status"], exports.polls) == ("working", polls)
    assert client.result(task).data == {"status": "succeeded"}


def test_a_tools_own_rate_does_not_count_its_tasks_questions(start, exports):
    override = {"createExport": SHORT_WAITS["createExport"] | {"rate": "2/hour"}}
    client = TaskClient(start(tools={"override": override}))
    task = client.start("createExport", body={"n": 1})
    assert [client.get(task)["status"] for _ in range(3)] == ["working"] * 3
    exports.finish()
    assert client.result(task).data == {"status": "succeeded"}
    assert CallResult(client.call("createExport", body={"n": 2})).data == {"status": "succeeded"}


def test_with_no_envelope_the_result_is_the_bare_answer(start, exports):
    client = TaskClient(start(tools={"envelope": False}))
    task = client.start("createExport", body={})
    exports.finish()
    result = client.result(task).result
    assert (result["structuredContent"], len(result["content"])) == ({"status": "succeeded"}, 1)
    assert result["_meta"]["meta"]["idempotencyKey"]


def test_a_cancel_says_that_the_apis_work_goes_on(start, exports):
    client = TaskClient(start())
    task = client.start("createExport", body={})
    client.cancel(task)
    exports.finish()
    state, polls = client.settle(task), exports.polls
    assert state["status"] == "cancelled"
    assert "may still finish" in state["statusMessage"]
    client.cancel(task)
    assert (client.get(task), exports.polls) == (state, polls)


def test_a_cancel_after_the_work_has_ended_keeps_its_result(start, exports):
    client = TaskClient(start())
    task = client.start("createExport", body={})
    exports.finish()
    client.cancel(task)
    assert client.result(task).data == {"status": "succeeded"}


@pytest.mark.parametrize("method", ["tasks/get", "tasks/update", "tasks/cancel"])
def test_a_task_is_its_callers_alone(start, exports, method):
    url = start(signs_in=True)
    task = signed_in(url, "ann").start("createExport", body={})

    others = signed_in(url, "bob").error(method, taskId=task)
    assert others == signed_in(url, "bob").error(method, taskId="made-up")
    assert (others["code"], others["data"]["code"]) == (-32602, "not_found")
    assert signed_in(f"{url}/read-only", "ann").error(method, taskId=task) == others
    narrowed = signed_in(url, "ann-reading").error(method, taskId=task)
    assert narrowed["data"]["code"] == "insufficient_scope"
    assert TaskClient(url).post(method, taskId=task).status_code == 401

    exports.finish()
    assert signed_in(url, "ann").result(task).data == {"status": "succeeded"}


def test_the_public_is_told_apart_by_address(start, exports):
    url = start(auth={"anonymous": True}, server={"trusted_proxies": ["127.0.0.1"]})
    one, other = (TaskClient(url, headers={"X-Forwarded-For": f"192.0.2.{n}"}) for n in (1, 2))
    task = one.start("getReport")
    assert other.error("tasks/get", taskId=task)["code"] == -32602
    assert one.get(task)["status"] == "working"


def test_guessing_ids_is_rate_limited(start):
    client = TaskClient(start(limits={"rate": "3/hour"}))
    codes = [client.error("tasks/get", taskId=str(n + 1))["data"]["code"] for n in range(4)]
    assert codes == ["not_found"] * 3 + ["rate_limited"]


def test_an_expired_task_says_so_and_sends_nothing(start, exports):
    client = TaskClient(start(limits={"idempotency_hours": 1 / 3600}))
    task = client.start("createExport", body={})
    time.sleep(1.1)
    for method in ("tasks/get", "tasks/cancel"):
        error = client.error(method, taskId=task)
        assert error["code"] == -32602
        assert "expired" in error["message"]
    assert len(exports.started) == 1


def test_a_task_that_outlasts_its_writes_record_does_not_write_again(start, exports, tmp_path):
    client, arguments = TaskClient(start()), {"body": {}, "idempotencyKey": "k"}
    client.start("createExport", **arguments)
    task = client.start("createExport", **arguments)
    with closing(sqlite3.connect(tmp_path / "store.db")) as store, store:
        store.execute("UPDATE transom_records SET expires = 1 WHERE space = 'writes'")

    problem = client.result(task).problem
    assert "What it has changed stays changed" in problem["detail"]
    assert len(exports.started) == 1


def test_a_task_whose_tool_is_gone_says_so(start, exports):
    task = TaskClient(start()).start("createExport", body={})
    later = TaskClient(start(tools={"exclude": ["createExport"], "override": {}}))
    assert "createExport, is no longer served" in later.error("tasks/get", taskId=task)["message"]


@pytest.mark.parametrize(("tool", "arguments"), CALLS)
def test_a_finished_task_is_shown_under_todays_redact(start, exports, tool, arguments):
    client = TaskClient(start())
    task = client.start(tool, **arguments)
    exports.finish(email="sam@example.com", rows=3)
    assert client.result(task).data["email"] == "sam@example.com"

    exports.status = Reply({}, 404)
    result = TaskClient(start(tools={"redact": ["email"]})).result(task)
    assert "sam@" not in str(result.result)
    assert (result.data["rows"], len(exports.started)) == (3, 1)


@pytest.mark.parametrize("envelope", [True, False])
@pytest.mark.parametrize("status", ["succeeded", "failed"])
def test_so_is_one_that_waited_on_another_tools_handle(start, exports, envelope, status):
    pending = CallResult(TaskClient(start(), capabilities={}).call("getReport")).meta["pending"]
    client = TaskClient(start(tools={"envelope": envelope}))
    task = client.start("wait_for_result", handle=pending["handle"])
    exports.status = Reply({"status": status, "email": "sam@example.com", "rows": 333})
    assert "sam@" in str(client.result(task).result)

    later = TaskClient(start(tools={"override": {"getReport": {"redact": ["email"]}}}))
    shown = str(later.result(task).result)
    assert ("sam@" in shown, "333" in shown) == (False, True)


def test_a_read_that_has_become_a_write_is_not_started_again(start, exports):
    task = TaskClient(start()).start("getReport")
    later = TaskClient(start(tools={"override": {"getReport": {"effect": "write"}}}))
    assert "cannot go on" in later.error("tasks/get", taskId=task)["message"]
    assert len(exports.started) == 1


def test_a_task_does_not_take_the_answer_of_its_keys_next_write(start, exports, upstream, tmp_path):
    client = TaskClient(start())
    task = client.start("createExport", body={"year": 1}, idempotencyKey="k")
    with closing(sqlite3.connect(tmp_path / "store.db")) as store, store:
        store.execute("DELETE FROM transom_records WHERE space = 'writes'")
    upstream.reply = Reply({"year": 2})
    assert CallResult(client.call("createExport", body={"year": 2}, idempotencyKey="k")).data
    assert "no longer kept" in client.result(task).problem["detail"]


def test_a_worker_that_is_polling_is_not_joined_by_another(start, exports, upstream, monkeypatch):
    monkeypatch.setattr("transom.tasks.service._WAIT_SECONDS", 0.1)
    client = TaskClient(start(), start())
    task, slow, released = client.start("getReport"), [], threading.Event()

    def slowly(request):
        slow.append(request)
        released.wait(30)
        return Reply({"status": "succeeded"})

    upstream.reply = slowly
    assert client.get(task)["status"] == "working"
    wait_until(lambda: slow)
    assert [client.get(task)["status"] for _ in range(4)] == ["working"] * 4
    released.set()
    assert client.result(task).data == {"status": "succeeded"}
    assert len(slow) == 1


def test_with_the_store_down_a_task_is_unchanged_and_new_work_says_how_to_go_on(
    start, exports, postgres
):
    client = TaskClient(start(server={"store": postgres.new_database()}))
    task = client.start("getReport")
    postgres.stop()
    try:
        assert client.error("tasks/get", taskId=task)["data"]["code"] == "store_unavailable"
        assert CallResult(client.call("getReport")).problem["code"] == "store_unavailable"
    finally:
        postgres.start()
    exports.finish()
    wait_until(lambda: "result" in client.post("tasks/get", taskId=task).json())
    assert client.result(task).data == {"status": "succeeded"}
