"""A 202 with no `poll` setting: it is waited for, or else it is not called finished."""

import pytest

from support.documents import document, query
from support.operations import pages, problem_of
from support.recorder import Recorder, Reply
from transom.polling import waiting

LOCATED = Reply({"id": 7}, 202, {"Location": "/tasks/7"})
DECLARED = {"202": {"description": "", "headers": {"Location": {"schema": {}}}}}
ID = {"name": "id", "in": "path", "required": True, "schema": {}}
SPEC = document(
    {
        "/work": {
            "post": {"operationId": "start"},
            "get": {"operationId": "export"},
            "delete": {"operationId": "remove"},
        },
        "/tasks/{id}": {"get": {"operationId": "getTask", "parameters": [ID, query("cursor")]}},
    }
)


def answering(upstream, first, *polls):
    """The last of `polls` is given for good."""
    left = [each if isinstance(each, Reply) else Reply(each) for each in polls]
    upstream.reply = lambda request: (
        first if request.path == "/work" else left.pop(0) if left[1:] else left[0]
    )


def paths(upstream):
    return [request.path for request in upstream.requests]


@pytest.mark.parametrize(
    ("running", "done"),
    [
        ({"status": "IN_PROGRESS"}, {"status": "Succeeded"}),
        ({"id": 7, "state": "queued"}, {"id": 7, "state": "completed", "errors": []}),
        ({"done": False}, {"done": True, "response": {"state": "ENABLED"}}),
        ({"name": "a/operations/7", "metadata": {}}, {"name": "a/operations/7", "done": True}),
        (
            {"status": "ok", "data": {"state": "running"}},
            {"status": "ok", "data": {"state": "done"}},
        ),
        ({"job_status": {"id": 7, "status": "queued"}}, {"job_status": {"status": "completed"}}),
        ({"success": True, "result": {"status": "pending"}}, {"result": {"status": "ready"}}),
        ({"status": "success", "result": {"state": "JOB_STATE_RUNNING"}}, {"result": "no_error"}),
        ({"completed": False}, {"completed": True}),
        ({"id": 7, "import_status": "started"}, {"id": 7, "import_status": "finished"}),
        (Reply(b"RUNNING", headers={"Content-Type": "text/plain"}), [{"status": "done"}]),
        (Reply({"status": "success"}, 202), {"rows": 3}),
    ],
)
def test_the_usual_words_need_no_table(api, upstream, running, done):
    answering(upstream, LOCATED, running, done)
    answer = api(SPEC).call("start")
    assert (answer.data, answer.meta.keys() & {"pending", "note"}) == (done, set())
    assert paths(upstream) == ["/work", "/tasks/7", "/tasks/7"]


@pytest.mark.parametrize(
    ("ended", "code"),
    [
        ({"id": 7, "status": "failed", "error": "Row 3"}, "operation_failed"),
        ({"Status": "Canceled"}, "operation_failed"),
        ({"done": True, "error": {"code": 8}}, "operation_failed"),
        ({"status": "completed", "conclusion": "failure"}, "operation_failed"),
        ({"status": "finished", "errors": [{"row": 3}]}, "partial_failure"),
        ({"status": "finished", "success": False}, "operation_failed"),
        ({"data": {"status": "completed", "errors": ["a"]}}, "partial_failure"),
        ({"id": 7, "status": "completed", "request_counts": {"failed": 5}}, "partial_failure"),
        ({"status": "completed_with_errors"}, "partial_failure"),
    ],
)
def test_work_that_fails_is_a_failure_that_a_retry_replays(api, upstream, ended, code):
    answering(upstream, LOCATED, ended)
    client = api(SPEC)
    first, again = (problem_of(client, "start", idempotencyKey="k") for _ in range(2))
    assert (first.code, first.extra["upstream"], again.code) == (code, ended, code)
    assert paths(upstream) == ["/work", "/tasks/7"]


@pytest.mark.parametrize(
    "first",
    [
        Reply(b"", 202, {"Content-Location": "/tasks/7"}),
        Reply({"status_url": "/tasks/7"}, 202),
        Reply({}, 202, {"Operation-Location": "/tasks/7"}),
    ],
)
@pytest.mark.parametrize("tool", ["start", "export"])
def test_the_address_that_a_202_names_is_asked_and_the_work_starts_once(api, upstream, first, tool):
    answering(upstream, first, Reply(b"", 202), {"rows": 3})
    assert api(SPEC).call(tool).data == {"rows": 3}
    assert paths(upstream) == ["/work", "/tasks/7", "/tasks/7"]


@pytest.mark.parametrize(
    ("tool", "first", "poll", "latest"),
    [
        ("start", Reply({"id": 7}, 202), None, {"id": 7}),
        ("start", Reply({"url": "/tasks/7"}, 202), None, {"url": "/tasks/7"}),
        ("start", Reply({"name": "operations/7", "done": False}), None, None),
        ("export", Reply({}, 202, {"Content-Location": "/work"}), None, {}),
        ("start", LOCATED, {"status": "BUILD"}, {"status": "BUILD"}),
        ("remove", LOCATED, Reply({}, 404), {"id": 7}),
    ],
)
def test_work_that_cannot_be_followed_is_pending_with_no_handle(
    api, upstream, tool, first, poll, latest
):
    answering(upstream, first, poll)
    answer = api(SPEC).call(tool)
    assert (answer.data, list(answer.meta["pending"])) == (
        first.body if latest is None else latest,
        ["note"],
    )
    assert len(upstream.requests) == 1 + bool(poll)
    assert "not been seen" in api(SPEC, tools={"envelope": False}).call(tool).blocks[0]["text"]


def test_a_poll_that_is_itself_refused_is_not_work_that_failed(api, upstream):
    answering(upstream, LOCATED, {"status": "error", "message": "Rate limit exceeded"})
    problem = problem_of(api(SPEC), "start")
    assert (problem.code, "handle" in problem.extra) == ("poll_failed", True)


def test_a_write_that_cancels_has_succeeded_when_the_thing_is_cancelled(api, upstream):
    upstream.reply = lambda request: (
        LOCATED if request.method == "POST" else Reply({"id": 7, "status": "cancelled"})
    )
    client = api(document({"/orders/7/cancel": {"post": {"operationId": "stop"}}}))
    assert client.call("stop").data["status"] == "cancelled"


def test_a_redacted_status_is_in_no_note(api, upstream):
    answering(upstream, LOCATED, {"status": "hush"})
    assert "hush" not in str(api(SPEC, tools={"redact": ["status"]}).call("start").meta)


def test_an_address_on_another_origin_is_named_and_never_asked(api, upstream):
    with Recorder() as other:
        answering(upstream, Reply({}, 202, {"Location": other.url}))
        meta = api(SPEC).call("start").meta
    assert (meta["location"], "another origin" in meta["pending"]["note"]) == (other.url, True)
    assert other.requests == []


def test_poll_false_takes_a_202_for_a_success(api, upstream):
    answering(upstream, LOCATED)
    answer = api(SPEC, tools={"override": {"*": {"poll": False}}}).call("start")
    assert (answer.data, "pending" in answer.meta, paths(upstream)) == ({"id": 7}, False, ["/work"])


def test_a_scripts_read_with_no_answer_yet_raises_and_is_not_sent_again(api, upstream):
    answering(upstream, Reply({}, 202))
    client = api(SPEC, tools={"scripts": True})
    job = {"code": "await call('export')", "operations": ["start"], "idempotencyKey": "k"}
    assert "operation_pending" in problem_of(client, "run_script", code=job["code"]).detail
    assert "operation_pending" in problem_of(client, "run_write_script", **job).detail
    assert paths(upstream) == ["/work"] * 2


GOOGLE = {
    "operation": "getTask",
    "arguments": {"id": "/name"},
    "status": "/done",
    "succeeded": [True],
}


def test_googles_done_may_be_a_failure_or_come_at_once(api, upstream):
    client = api(SPEC, tools={"override": {"start": {"poll": GOOGLE}}})
    answering(upstream, Reply({"name": "op1"}), {"done": True, "error": {"code": 8}})
    assert problem_of(client, "start").code == "operation_failed"
    upstream.requests.clear()
    answering(upstream, Reply({"name": "noop", "done": True}), Reply({}, 400))
    assert client.call("start", idempotencyKey="second").data["done"] is True
    assert paths(upstream) == ["/work"]


def test_a_first_success_that_only_acknowledges_the_request_is_still_polled(api, upstream):
    poll = GOOGLE | {"status": "/status", "succeeded": ["success"], "failed": ["failed"]}
    answering(upstream, Reply({"status": "success", "name": "7"}), {"status": "failed"})
    client = api(SPEC, tools={"override": {"start": {"poll": poll}}})
    assert problem_of(client, "start").code == "operation_failed"


def test_azures_result_is_read_from_its_location_once_the_status_says_so(api, upstream):
    first = Reply(b"", 202, {"Azure-AsyncOperation": "/status", "Location": "/result"})
    made = {"status": "Failed over", "template": "t"}
    answering(upstream, first, {"status": "Running"}, {"status": "Succeeded"}, made)
    assert api(SPEC).call("start").data == made
    assert paths(upstream) == ["/work", "/status", "/status", "/result"]


def test_the_words_of_a_poll_that_keeps_failing_are_shown_without_what_is_redacted(api, upstream):
    answering(upstream, LOCATED, Reply({"message": "No quota", "email": "ada@example.com"}, 500))
    tools = {"redact": ["email"], "override": {"start": {"poll": {"seconds": 0.1}}}}
    note = api(SPEC, tools=tools).call("start").meta["pending"]["note"]
    assert ("No quota" in note, "ada" in note) == (True, False)


def test_an_address_keeps_the_redact_of_the_operation_that_is_there(api, upstream):
    answering(upstream, LOCATED, {"status": "done", "token": "t0p"})
    tools = {"override": {"getTask": {"redact": ["token"]}}}
    assert api(SPEC, tools=tools).call("start").data == {"status": "done"}


def test_where_no_202_is_declared_the_agent_waits_on_by_its_key(api, upstream, monkeypatch):
    monkeypatch.setattr(waiting, "_DEFAULT_POLL", waiting.Poll(seconds=0.1))
    answering(upstream, LOCATED, {"status": "running"})
    client = api(SPEC)
    meta = client.call("start").meta
    assert "wait_for_result" not in client.tools()
    assert "repeat this call with its idempotencyKey" in meta["pending"]["note"]
    assert "pending" in client.call("wait_for_result", handle=meta["pending"]["handle"]).meta
    answering(upstream, LOCATED, {"status": "done"})
    assert client.call("start", idempotencyKey=meta["idempotencyKey"]).data == {"status": "done"}
    assert paths(upstream).count("/work") == 1
    declared = document({"/work": {"post": {"operationId": "start", "responses": DECLARED}}})
    assert "wait_for_result" in api(declared).tools()


def result_in_pages(request):
    if request.path == "/work":
        return LOCATED
    at = int(dict(request.query).get("cursor", 0))
    more = {"next_cursor": str(at + 2), "nextLink": f"/tasks/7?cursor={at + 2}"} if at < 4 else {}
    return Reply({"rows": [{"id": at}, {"id": at + 1}], "status": "done"} | more)


@pytest.mark.parametrize("poll", [{"operation": "getTask", "arguments": {"id": "/id"}}, True])
def test_a_result_in_pages_is_read_without_the_internal_tool(api, upstream, poll):
    upstream.reply = result_in_pages
    override = {"start": {"poll": poll}, "export": {"poll": poll}}
    client = api(SPEC, tools={"internal": ["getTask"], "override": override, "scripts": True})
    rows = [{"id": number} for number in range(6)]

    for tool in ("start", "export"):
        assert [row for page in pages([client], tool) for row in page.data["rows"]] == rows
    assert client.call("run_script", code="await items('export')").data["result"] == rows
    assert paths(upstream).count("/work") == 3
