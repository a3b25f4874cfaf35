"""`poll`, against an API whose answers each test scripts."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from support.documents import body, document, refusal
from support.library import hanging_up
from support.operations import problem_of
from support.recorder import DROP, Recorder, Reply
from support.running import wait_until
from support.stores import SECRET
from transom import Caller, Context, Server, SetupError
from transom.polling.waiting import _GRACE_SECONDS
from transom.testing import Client

STATUSES = {"status": "/status", "succeeded": ["done"], "failed": ["failed"]}
BY_OPERATION = {"operation": "getTask", "arguments": {"id": "/task"}, **STATUSES}
RUNNING, DONE = Reply({"status": "running"}), Reply({"status": "done", "rows": 3})
ACCEPTED = Reply({"task": 7}, 202, {"Location": "/tasks/7"})
REPEATABLE = {"x-transom": {"dedupe_seconds": 0}}


def in_path(name):
    return {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}


def operation(name, tag, *variables, **more):
    return {"operationId": name, "tags": [tag], "parameters": [*map(in_path, variables)], **more}


def spec(**extension):
    start = operation("start", "imports", requestBody=body({}) | {"required": False}, **extension)
    return document(
        {
            "/imports": {"post": start},
            "/tasks/{id}": {"get": operation("getTask", "tasks", "id")},
            "/teams/{team}/report": {"get": operation("getReport", "reports", "team")},
            "/teams/{team}/tasks/{id}": {"get": operation("getTeamTask", "tasks", "team", "id")},
        }
    )


class Work:
    """The API. Each poll takes the next of `answers`, and the last is given for good."""

    def __init__(self, upstream):
        self.upstream, self.first, self.answers = upstream, ACCEPTED, [DONE]
        upstream.reply = self._reply

    def _reply(self, request):
        if request.method == "POST" or request.path.endswith("/report"):
            return self.first
        return self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]

    def count(self, method):
        return sum(request.method == method for request in self.upstream.requests)

    def server(self, poll=BY_OPERATION, *, tools=None, extension=None, **tables):
        tools = {"override": {"start": {"poll": poll}} if poll else {}} | (tools or {})
        server = Server(settings={"tools": tools, **tables})
        server.add_openapi(spec(**extension or {}), upstream=self.upstream.url)
        return server


@pytest.fixture
def work(upstream):
    return Work(upstream)


@pytest.fixture
def client_of():
    with ExitStack() as stack:
        yield lambda server: stack.enter_context(Client(server))


def briefly(poll=BY_OPERATION):
    return poll | {"seconds": 0.2}


def test_a_call_waits_and_gives_the_final_answer_with_progress(work, client_of):
    work.answers = [RUNNING, RUNNING, DONE]
    answer = client_of(work.server()).call("start")

    assert answer.data == DONE.body
    assert "pending" not in answer.meta
    assert [request.path for request in work.upstream.requests] == ["/imports", *["/tasks/7"] * 3]
    first, second = answer.progress
    assert first["progress"] < second["progress"]
    assert "running" in first["message"]


def test_wait_for_result_is_listed_where_a_tool_has_a_poll(work, client_of):
    assert "wait_for_result" not in client_of(work.server(None)).tools()
    assert client_of(work.server()).tools()["wait_for_result"]["annotations"]["readOnlyHint"]


def test_a_replay_of_ended_work_is_answered_from_its_record(work, client_of):
    client = client_of(work.server(tools={"redact": ["secret"]}))
    client.call("start", idempotencyKey="good")
    work.answers = [Reply({"status": "FAILED", "error": "bad id", "secret": "s"})]
    failed = problem_of(client, "start", idempotencyKey="bad")
    work.upstream.requests.clear()

    assert failed.code == "operation_failed"
    assert failed.extra["upstream"] == {"status": "FAILED", "error": "bad id"}
    again = problem_of(client, "start", idempotencyKey="bad")
    assert again.extra == failed.extra | {"idempotentReplay": True}
    assert client.call("start", idempotencyKey="good").data == DONE.body
    assert work.upstream.requests == []


def test_work_that_outlasts_seconds_is_pending_and_is_never_started_again(work, client_of):
    work.answers = [RUNNING]
    client = client_of(work.server(briefly()))
    first = client.call("start", idempotencyKey="k")
    handle = first.meta["pending"]["handle"]

    assert first.data == RUNNING.body
    assert first.meta["pending"]["retryAfter"] == 1
    assert client.call("start", idempotencyKey="k").meta["pending"]["handle"] == handle
    assert client.call("wait_for_result", handle=handle).meta["pending"]["handle"] == handle
    work.answers = [DONE]
    assert client.call("wait_for_result", handle=handle).data == DONE.body
    assert client.call("start", idempotencyKey="k").data == DONE.body
    assert work.count("POST") == 1


def test_a_call_that_was_given_its_handle_is_not_mistaken_for_a_lost_one(work, client_of):
    client = client_of(work.server(BY_OPERATION | {"seconds": 0}, extension=REPEATABLE))
    work.answers = [RUNNING]
    handles = {client.call("start").meta["pending"]["handle"] for _ in range(2)}

    assert len(handles) == work.count("POST") == 2


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Reply({"status": "archived"}), '"archived"'),
        (Reply({"state": "done"}), "no status at /status"),
        (Reply(b"<p>Back soon", headers={"Content-Type": "text/html"}), "no status"),
        (Reply({}, 503), "upstream_error"),
        (Reply({}, 429), "rate_limited"),
        (DROP, "upstream_unreachable"),
    ],
)
def test_an_unknown_status_or_an_outage_keeps_the_handle(work, client_of, answer, words):
    work.answers = [answer]
    pending = client_of(work.server(briefly())).call("start").meta["pending"]

    assert words in pending["note"]
    assert pending["handle"]


def test_a_passing_failure_is_outwaited_and_a_lasting_one_keeps_the_handle(work, client_of):
    work.answers = [Reply({}, 500), Reply({"why": "purged"}, 404), DONE]
    client = client_of(work.server())
    problem = problem_of(client, "start")

    assert (problem.code, problem.extra["upstream"]) == ("poll_failed", {"why": "purged"})
    assert client.call("wait_for_result", handle=problem.extra["handle"]).data == DONE.body


def test_a_poll_that_hangs_does_not_hold_the_call(work, client_of, monkeypatch):
    monkeypatch.setattr("transom.polling.waiting._GRACE_SECONDS", _GRACE_SECONDS)
    work.upstream.reply = lambda request: (
        ACCEPTED if request.method == "POST" else time.sleep(5) or DONE
    )

    assert "slow" in client_of(work.server(briefly())).call("start").meta["pending"]["note"]


def test_retry_after_is_kept_across_calls(work, client_of):
    work.first = Reply({"task": 7}, 202, {"Retry-After": "60"})
    client = client_of(work.server(briefly()))
    pending = client.call("start").meta["pending"]

    assert 50 < pending["retryAfter"] <= 60
    assert "pending" in client.call("wait_for_result", handle=pending["handle"]).meta
    assert work.count("GET") == 0


def test_a_first_answer_with_nothing_to_follow_is_no_silent_success(work, client_of):
    client = client_of(work.server(extension=REPEATABLE))
    work.first = Reply({"id": 7}, 202)
    assert "nothing at /task" in problem_of(client, "start").detail
    work.first = Reply({"status": "failed"})
    assert problem_of(client, "start").code == "operation_failed"
    work.first = Reply({"id": 7})
    assert "nothing at /task" in client.call("start").meta["note"]


def test_a_handle_is_one_callers_and_needs_only_the_scope_that_started_it(work, client_of):
    work.answers = [RUNNING]
    client = client_of(work.server(briefly(), tools={"internal": ["getTask"]}))
    owner = client.signed_in(Caller("a", scopes=frozenset({"imports:write"})))
    handle = owner.call("start").meta["pending"]["handle"]
    work.answers = [DONE]

    assert set(owner.tools()) == {"start", "wait_for_result"}
    assert "not given" in refusal(client.signed_in(Caller("b")), "wait_for_result", handle=handle)
    assert "not given" in refusal(owner, "wait_for_result", handle=handle[:-1])
    demoted = client.signed_in(Caller("a", scopes=frozenset({"read"})))
    assert problem_of(demoted, "wait_for_result", handle=handle).code == "insufficient_scope"
    assert owner.call("wait_for_result", handle=handle).data == DONE.body


def test_a_result_is_redacted_for_both_tools_however_it_is_fetched(work, client_of):
    override = {
        "start": {"poll": BY_OPERATION | {"seconds": 0}, "redact": ["rows"]},
        "getTask": {"redact": ["status"]},
    }
    work.answers = [RUNNING, Reply({"status": "done", "rows": 3, "id": 7})]
    client = client_of(work.server(tools={"override": override}))
    handle = client.call("start").meta["pending"]["handle"]

    assert client.call("wait_for_result", handle=handle).data == {"id": 7}


def test_a_long_final_answer_is_read_on_without_starting_again(work, client_of):
    rows = [f"row {number}" for number in range(200)]
    work.answers = [Reply({"status": "done", "rows": rows})]
    client = client_of(work.server(limits={"result_bytes": 1000}))
    pages = [client.call("start")]
    while cursor := pages[-1].pagination.get("nextCursor"):
        pages.append(client.call("start", pageCursor=cursor))

    assert [row for page in pages for row in page.data["rows"]] == rows
    assert len(work.upstream.requests) == 2


@pytest.mark.parametrize(
    ("tool", "options"),
    [
        ("start", {"extension": {"x-transom": {"poll": BY_OPERATION}}}),
        ("start", {"tools": {"override": {"*": {"poll": BY_OPERATION}}}}),
        ("start", {"tools": {"include": ["start"], "override": {"start": {"poll": BY_OPERATION}}}}),
        ("load", {"tools": {"define": {"load": {"operation": "start", "poll": BY_OPERATION}}}}),
    ],
)
def test_poll_is_set_like_any_key_of_an_override(work, client_of, tool, options):
    assert client_of(work.server(None, **options)).call(tool).data == DONE.body


def test_a_read_polls_with_the_other_arguments_that_it_was_given(work, client_of):
    poll = BY_OPERATION | {"operation": "getTeamTask"}
    client = client_of(work.server(tools={"override": {"getReport": {"poll": poll}}}))

    assert client.call("getReport", team="blue").data == DONE.body
    assert work.upstream.requests[-1].path == "/teams/blue/tasks/7"


def test_an_inner_call_waits_or_raises_and_never_gives_pending_work(work, client_of):
    server = work.server(briefly())

    @server.tool(dedupe_seconds=0)
    async def load(context: Context) -> int:
        return (await context.call("start"))["rows"]

    client = client_of(server)
    assert client.call("load").data == 3
    work.answers = [RUNNING]
    problem = problem_of(client, "load")
    work.answers = [DONE]

    assert problem.code == "operation_pending"
    assert client.call("wait_for_result", handle=problem.extra["handle"]).data == DONE.body


def test_a_script_pauses_on_pending_work_and_then_waits_on(work, client_of):
    work.answers = [RUNNING]
    client = client_of(work.server(briefly(), tools={"scripts": True, "internal": ["getTask"]}))
    job = {
        "code": '(await call("start", {}))["rows"]',
        "operations": ["start"],
        "idempotencyKey": "k",
    }
    assert problem_of(client, "run_write_script", **job).code == "job_paused"
    work.answers = [DONE]

    assert client.call("run_write_script", **job).data["result"] == 3
    assert work.count("POST") == 1


def test_without_an_envelope_the_handle_is_told_in_words(work, client_of):
    work.answers = [RUNNING]
    answer = client_of(work.server(briefly(), tools={"envelope": False})).call("start")

    assert answer.meta["pending"]["handle"] in answer.blocks[0]["text"]


def test_an_address_is_asked_while_it_answers_202(work, client_of):
    work.first = Reply(
        {}, 202, {"Operation-Location": f"{work.upstream.url}/a?v=1", "Location": "/x"}
    )
    work.answers = [
        Reply({"status": "Running"}, 202, {"Location": "b"}),
        Reply({}, 303, {"Location": "/result"}),
        Reply({"rows": 3}),
    ]
    server = work.server(True, upstream={"headers": {"X-Key": "service-key"}})

    assert client_of(server).call("start").data == {"rows": 3}
    asked = work.upstream.requests[1:]
    assert [(each.path, each.raw_query) for each in asked] == [
        ("/a", "v=1"),
        ("/b", ""),
        ("/result", ""),
    ]
    assert {each.headers["X-Key"] for each in asked} == {"service-key"}


def test_a_table_with_no_operation_says_which_statuses_are_final(work, client_of):
    client = client_of(work.server(STATUSES, extension=REPEATABLE))
    work.answers = [RUNNING, DONE]
    assert client.call("start").data == DONE.body
    work.answers = [RUNNING, Reply({"status": "failed"}, 202)]
    assert problem_of(client, "start").code == "operation_failed"
    work.answers = [RUNNING, Reply(b"a,b", headers={"Content-Type": "text/csv"})]
    assert client.call("start").data == "a,b"


def test_an_address_on_another_origin_is_never_asked(work, client_of):
    client = client_of(work.server(True, extension=REPEATABLE))
    with Recorder() as other:
        own = work.upstream.url.removeprefix("http://")
        for location in (other.url, other.url.removeprefix("http:"), f"http://user@{own}/a"):
            work.first = Reply({}, 202, {"Location": location})
            assert problem_of(client, "start").extra["location"] == location
        work.first = ACCEPTED
        for status in (202, 302):
            work.answers = [Reply({}, status, {"Location": other.url})]
            assert problem_of(client, "start").extra["handle"]

    assert other.requests == []


@pytest.mark.parametrize(
    ("poll", "words"),
    [
        (BY_OPERATION | {"operation": "getTsak"}, "Did you mean getTask"),
        (BY_OPERATION | {"operation": "start"}, "counts as a write"),
        (BY_OPERATION | {"arguments": {"idd": "/task"}}, "no argument idd"),
        (BY_OPERATION | {"arguments": {}}, "getTask needs id"),
        (BY_OPERATION | {"arguments": {"id": "task"}}, "must be a JSON pointer"),
        (BY_OPERATION | {"succeded": []}, "Did you mean succeeded"),
        ({"status": "/status"}, "succeeded is missing"),
        (STATUSES | {"failed": ["Done"]}, "in both"),
    ],
)
def test_a_mistake_in_poll_is_named_at_start_up(work, poll, words):
    with pytest.raises(SetupError, match=words):
        work.server(poll).prepare()


def test_polling_stops_when_the_caller_hangs_up(work, connect):
    work.answers, hung_up, reply = [RUNNING], threading.Event(), work.upstream.reply
    # The first poll is held, so that no later one can be on its way at the hang-up.
    work.upstream.reply = lambda sent: (sent.method == "POST" or hung_up.wait(30)) and reply(sent)
    client = connect(work.server(server={"store": ":memory:"}))
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "start"}}
    with hanging_up(client.url, message, {}):
        wait_until(lambda: work.count("GET"))
    hung_up.set()
    time.sleep(1.2)

    assert work.count("GET") == 1
    work.answers = [DONE]
    assert client.call("start").meta["idempotentReplay"]


def test_another_server_finishes_the_wait_of_one_that_is_killed(work, serve, tmp_path, store_url):
    work.answers = [RUNNING]
    (tmp_path / "api.json").write_text(json.dumps(spec(**{"x-transom": {"poll": BY_OPERATION}})))
    settings = {
        "api": {"spec": str(tmp_path / "api.json")},
        "upstream": {"url": work.upstream.url},
        "server": {"store": store_url, "secret": SECRET},
    }
    config = "".join(
        f"{table}.{key} = {json.dumps(value)}\n"
        for table in settings
        for key, value in settings[table].items()
    )
    calls = [{"body": 1, "idempotencyKey": "k"}, {"body": 2}]
    killed = serve(config=config)
    with ExitStack() as stack:
        for arguments in calls:
            stack.enter_context(
                killed.send_raw("tools/call", {"name": "start", "arguments": arguments})
            )
        wait_until(lambda: work.count("POST") == 2 and work.count("GET") > 8)
        killed.process.kill()
        killed.process.wait()
    work.answers = [DONE]

    async def retry():
        async with (other := Server(settings=settings)).lifespan():
            return [await other.call("start", arguments) for arguments in calls]

    assert [each["structuredContent"]["data"] for each in asyncio.run(retry())] == [DONE.body] * 2
    assert work.count("POST") == 2


def test_a_script_that_pauses_on_a_read_does_not_start_it_again(work, client_of):
    work.answers = [RUNNING]
    tools = {"scripts": True, "override": {"getReport": {"poll": briefly()}}}
    client = client_of(work.server(None, tools=tools))
    job = {
        "code": '(await call("getReport", {"team": "a"}))["rows"]',
        "operations": ["getReport", "start"],
        "idempotencyKey": "k",
    }
    assert [problem_of(client, "run_write_script", **job).code for _ in "12"] == ["job_paused"] * 2
    work.answers = [DONE]

    assert client.call("run_write_script", **job).data["result"] == 3
    assert [request.path for request in work.upstream.requests].count("/teams/a/report") == 1


def test_a_repeatable_write_with_no_key_is_a_new_one_while_the_first_still_waits(work, connect):
    work.answers = [RUNNING]
    server = connect(work.server(server={"store": ":memory:"}, extension=REPEATABLE))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(server.call, "start")
        wait_until(lambda: work.count("GET"))
        second = pool.submit(server.call, "start")
        try:
            wait_until(lambda: work.count("POST") == 2)
        finally:
            work.answers = [DONE]

    assert not [each for each in (first, second) if each.result().meta.get("idempotentReplay")]


def test_an_address_is_asked_with_the_calls_fixed_and_required_headers(work, client_of):
    names = {"X-Tenant": False, "X-Version": True, "X-Note": False, "Content-MD5": True}
    headers = [
        {"name": name, "in": "header", "required": is_required, "schema": {"type": "string"}}
        for name, is_required in names.items()
    ]
    work.answers = [Reply({}, 202, {"Location": "/tasks/8"}), Reply({"rows": 3})]
    override = {"start": {"poll": True, "fixed": {"X-Tenant": "acme"}}}
    server = work.server(None, tools={"override": override}, extension={"parameters": headers})
    client_of(server).call("start", **{"X-Version": "2", "X-Note": "a", "Content-MD5": "b"})

    sent = [[poll.headers.get(name.lower()) for name in names] for poll in work.upstream.requests]
    assert sent[1:] == [["acme", "2", None, None]] * 2


def test_an_operations_own_argument_named_address_is_not_the_address_to_poll(work, client_of):
    paths = {
        "/imports": {"post": operation("start", "imports")},
        "/tasks/{address}": {"get": operation("getTask", "tasks", "address")},
    }
    poll = BY_OPERATION | {"arguments": {"address": "/task"}}
    server = Server(settings={"tools": {"override": {"start": {"poll": poll}}}})
    server.add_openapi(document(paths), upstream=work.upstream.url)
    work.answers = [Reply({"status": "running"}, 202, {"Location": "/elsewhere"}), DONE]

    assert client_of(server).call("start").data == DONE.body
    assert [request.path for request in work.upstream.requests[1:]] == ["/tasks/7"] * 2
