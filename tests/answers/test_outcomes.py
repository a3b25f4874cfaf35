"""What a 2xx means, with no settings: a success, a failure, a part of one, or a doubt."""

import json

import pytest

from support.documents import body
from support.operations import document, parameter, problem_of, server_for
from support.recorder import Reply
from transom import Context, Problem, Server, SetupError
from transom.testing import Client

JSON = {"200": {"description": "", "content": {"application/json": {"schema": {}}}}}
WRITE = document("POST /things", requestBody=body({}), responses=JSON)
READ = document("GET /things/{name}", parameters=[parameter("name", "path")], responses=JSON)
HTML = {"Content-Type": "text/html"}
TWO = [{"n": 1}, {"n": 2}]


def outcome(client, **arguments):
    try:
        meta = client.call("op", **arguments).meta
    except Problem as problem:
        return problem.code
    return "unclear" if "note" in meta else "ok"


def reply_of(answer):
    return answer if isinstance(answer, Reply) else Reply(answer)


FAILURES = [
    {"ok": False, "error": "not_a_member"},
    {"ok": False},
    {"Success": "false", "Message": "No."},
    {"success": False, "errors": [{"code": 7}], "messages": [], "result": None},
    {"success": False, "error": "closed", "channel_id": "C1", "needed": "scope"},
    {"status": "error", "message": "Quota exceeded", "rows": []},
    {"status": "REQUEST_DENIED", "error_message": "Bad key", "results": []},
    {"status": False, "message": "Invalid key"},
    {"error": {"code": 7, "message": "No."}, "request_id": "r1"},
    {"errors": [{"message": "No such field"}], "data": None},
    {"errcode": 40001, "errmsg": "invalid credential"},
    {"code": 500, "msg": "Failed", "data": None},
    {"jsonrpc": "2.0", "id": 1, "error": {"code": -32601}},
    {"result": None, "error": {"code": 1}, "id": 1},
    {"status": "OVER_QUERY_LIMIT", "results": []},
    Reply(b"<br />\n<b>Fatal error</b>", headers={"Content-Type": "application/json"}),
    {"response": {"status": "error", "message": "No."}},
    Reply(b'{"ok": false}', headers=HTML),
    Reply(b"<!DOCTYPE html><title>Sign in</title>", 203, HTML),
    Reply(b"<html>Blocked</html>", headers={"Content-Type": "application/json"}),
]


@pytest.mark.parametrize("answer", FAILURES)
def test_a_failure_inside_a_success_is_an_error(api, upstream, answer):
    upstream.reply = reply_of(answer)
    assert outcome(api(WRITE), body={}) == outcome(api(READ), name="x") == "upstream_error"
    assert outcome(api(WRITE, upstream={"error_when": False}), body={}) == "ok"


@pytest.mark.parametrize(
    "answer",
    [
        {"id": 7, "status": "failed", "error": "Out of memory"},
        {"id": 7, "ok": False, "errors": ["a"], "steps": []},
        {"data": {"id": 7, "status": "error", "success": False}},
        {"build_id": 7, "status": "failed", "seconds": 3},
        {"ok": True, "error": None, "errors": []},
        {"errcode": 0, "errmsg": "ok"},
        {"error": {"code": 0, "message": ""}, "data": [1]},
        {"code": 200, "message": "Saved"},
        {"errorCode": 200, "errorMessage": "Success"},
        {"error_code": "0000", "error": {"code": "ok", "message": "", "log_id": "7A"}},
        {"kind": "Job", "metadata": {"uid": "u"}, "status": {"failed": 2, "conditions": []}},
        {"builds": [{"buildId": "a", "status": "FAILED", "n": 1}, {"buildId": "b"}]},
        {"error_rate": 0.2, "ignore_errors": True, "failed_login_attempts": 3},
        {"status": "active", "result": False},
        {"success": 0, "failed": 0},
        [{"id": 1, "status": "failed"}, {"id": 2, "error": "x"}, {"id": 3}],
        Reply(b"OK", headers=HTML),
        Reply(b"<html>A stored page</html>", headers={"Content-Type": "text/plain"}),
    ],
)
def test_a_record_or_a_healthy_envelope_is_a_plain_success(api, upstream, answer):
    upstream.reply = reply_of(answer)
    assert outcome(api(WRITE), body=TWO) == outcome(api(READ), name="x") == "ok"


def test_what_the_request_said_or_asked_about_is_no_sign(api, upstream):
    upstream.reply = Reply({"state": "error", "error": "E42", "title": "Printer"})
    assert outcome(api(WRITE), body={"ticket": {"state": "error", "error": "E42"}}) == "ok"
    upstream.reply = Reply({"name": "nightly", "status": "error", "message": "Disk full"})
    assert outcome(api(READ), name="nightly") == "ok"
    upstream.reply = Reply({"errors": [{"row": 3}]})
    assert outcome(api(document("GET /imports/errors"))) == "ok"
    upstream.reply = Reply({"passed": 10, "failed": 2})
    assert outcome(api(READ), name="x") == "ok"


@pytest.mark.parametrize(
    "answer",
    [
        Reply({"results": [{"id": "p1"}], "errors": [{"message": "Bad address"}]}, 207),
        Reply([{"id": 1, "status": 201}, {"id": 2, "status": 409}, {"id": 3}], 207),
        Reply(b"<d:status>HTTP/1.1 423 Locked</d:status>", 207, {"Content-Type": "text/xml"}),
        {"create": {"success": ["a"], "errors": []}, "update": {"success": [], "errors": [{}, 1]}},
        {"took": 3, "errors": True, "items": [{"index": {"_id": "1", "status": 400}}]},
        {"data": {"made": {"id": 1}}, "errors": [{"message": "No access"}]},
        {"created": 1, "failed": 1},
        {"inserted": [{"n": 1}], "insertErrors": [{"index": 1}]},
        Reply({"results": [{"href": "/a", "response": {"status": 409}}]}, 207),
        {"FailedRecordCount": 1, "Records": [{}, {}]},
        {"status": "partial_success"},
        [{"id": "a", "success": True, "errors": []}, {"id": "b", "success": False, "errors": [1]}],
        {"results": [{"email": "a", "status": "sent"}, {"email": "b", "status": "failed"}]},
    ],
)
def test_a_write_that_partly_failed_says_so_and_is_not_sent_again(api, upstream, answer):
    upstream.reply = reply = reply_of(answer)
    client = api(WRITE)
    first, again = (
        problem_of(client, body=TWO, idempotencyKey="k", selectFields=["id"]) for _ in range(2)
    )
    said = reply.body.decode() if isinstance(reply.body, bytes) else reply.body
    assert (first.code, first.status, first.extra["upstream"]) == ("partial_failure", 207, said)
    assert (again.code, again.extra["idempotentReplay"]) == ("partial_failure", True)
    assert len(upstream.requests) == 1


def test_a_207_whose_parts_all_succeeded_is_a_success(api, upstream):
    upstream.reply = Reply({"results": [{"status": 201}, {"status": "HTTP/1.1 200 OK"}]}, 207)
    assert outcome(api(WRITE), body=TWO) == "ok"


@pytest.mark.parametrize(
    ("answer", "quoted"),
    [
        ({"sent": "a", "error": "Mailbox full"}, '`error`: "Mailbox full"'),
        ({"name": "deploy", "status": "failed"}, '`status`: "failed"'),
        ({"data": {"state": "failed", "n": 1}}, '`data.state`: "failed"'),
        ({"deleted": 3, "timed_out": True}, "`timed_out`: true"),
        ({"status": "error", "message": "No", "order_id": 5, "n": 2}, '`status`: "error"'),
        ({"code": 40001, "message": "Invalid sign"}, "`code`: 40001"),
    ],
)
def test_a_sign_that_could_be_either_is_quoted_whatever_is_selected(api, upstream, answer, quoted):
    upstream.reply = Reply(answer)
    assert quoted in api(WRITE).call("op", body={}, selectFields=["n"]).meta["note"]
    assert quoted in api(WRITE, tools={"envelope": False}).call("op", body={}).blocks[0]["text"]


@pytest.mark.parametrize("redacted", ["error", "email", "error.email"])
def test_a_note_quotes_nothing_that_is_redacted(api, upstream, redacted):
    upstream.reply = Reply({"sent": "a", "error": {"email": "ada@example.com"}})
    note = api(WRITE, tools={"redact": [redacted]}).call("op", body={}).meta["note"]
    assert "`error`" in note
    assert "ada" not in note


def test_a_note_names_no_key_below_what_is_redacted(api, upstream):
    upstream.reply = Reply({"balances": {"ada@example.com": {"error": "Frozen"}}})
    assert "ada" not in api(WRITE, tools={"redact": ["balances"]}).call("op", body={}).meta["note"]


def job(client, code="await call('op', {'body': [1, 2]})\n'done'"):
    return client.call("run_write_script", code=code, operations=["op"], idempotencyKey="k")


@pytest.mark.parametrize(
    ("reply", "listed"),
    [
        (Reply({"sent": "a", "error": "Mailbox full"}), "unclear"),
        (Reply({"queued": 2}, 202), "accepted"),
    ],
)
def test_a_script_goes_on_after_a_doubt_and_its_answer_repeats_it(api, upstream, reply, listed):
    upstream.reply = reply
    client = api(WRITE, tools={"scripts": True})
    answer, again = job(client), job(client)
    assert answer.data["writes"] == [{"operation": "op", "outcome": listed}]
    assert answer.meta["note"].startswith("op: The ")
    assert (again.data, again.meta["note"]) == (answer.data, answer.meta["note"])


@pytest.mark.parametrize(
    ("answer", "code"),
    [({"ok": False}, "upstream_error"), ({"done": [], "errors": ["a"]}, "partial_failure")],
)
def test_a_script_that_catches_a_failure_still_lists_it(api, upstream, answer, code):
    upstream.reply = Reply(answer)
    script = (
        "try:\n await call('op', {'body': [1]})\nexcept RuntimeError as e:\n said = str(e)\nsaid"
    )
    data = job(api(WRITE, tools={"scripts": True}), script).data
    assert data["result"].startswith(code)
    assert data["writes"] == [{"operation": "op", "outcome": code}]


def test_a_function_passes_on_what_its_calls_left_open(upstream):
    upstream.reply = Reply({}, 202)
    server = server_for(WRITE, upstream.url, tools={"scripts": True})

    @server.tool
    async def send(context: Context) -> str:
        """Sends."""
        await context.call("op", {"body": {}})
        return "sent"

    with Client(server) as client:
        assert "has not been seen to finish" in client.call("send").meta["pending"]["note"]
        data = client.call("run_write_script", code="await call('send')", operations=["send"]).data
    assert data["writes"] == [{"operation": "send", "outcome": "accepted"}]


RULES = [{"pointer": "/rc", "equals": "KO"}, {"pointer": "/out/issues", "not_empty": True}]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"id": 1, "rc": "KO"}, "upstream_error"),
        ({"out": {"issues": ["a"]}}, "upstream_error"),
        ({"out": {"issues": []}, "rc": "OK"}, "ok"),
        ({"rc": "OK", "success": False}, "upstream_error"),
    ],
)
def test_error_when_takes_a_list_and_works_in_an_override(api, upstream, answer, expected):
    upstream.reply = Reply(answer)
    tools = {"override": {"op": {"error_when": RULES}}}
    assert outcome(api(WRITE, upstream={"error_when": RULES}), body={}) == expected
    assert outcome(api(WRITE, tools=tools, upstream={"error_when": False}), body={}) == expected


def test_an_override_turns_the_signs_off_for_one_tool(api, upstream):
    upstream.reply = Reply({"rc": "KO", "ok": False})
    tools = {"override": {"op": {"error_when": False}}}
    assert outcome(api(WRITE, tools=tools, upstream={"error_when": RULES}), body={}) == "ok"


@pytest.mark.parametrize("rule", ['pointer = "/a"', 'pointer = "/a", equals = 1, not_empty = true'])
@pytest.mark.parametrize("form", ["{{ {} }}", "[{{ {} }}]"])
def test_a_rule_needs_one_test(tmp_path, rule, form):
    (tmp_path / "transom.toml").write_text(f"[upstream]\nerror_when = {form.format(rule)}")
    with pytest.raises(SetupError, match=r"error_when.*one of equals and not_empty"):
        Server.from_config(tmp_path / "transom.toml")


ORDER = {"id": 351, "status": "open"}


@pytest.mark.parametrize(
    ("answer", "fields", "selected"),
    [
        ({"data": ORDER}, ["id"], {"data": {"id": 351}}),
        ({"data": ORDER}, ["data.id"], {"data": {"id": 351}}),
        ({"ok": True, "order": ORDER}, ["id"], {"ok": True, "order": {"id": 351}}),
        ({"result": {"order": ORDER}}, ["id"], {"result": {"order": {"id": 351}}}),
        ({"result": {"order": ORDER}}, ["order.id"], {"result": {"order": {"id": 351}}}),
        (
            {"ticket": ORDER, "audit": {"id": 9}},
            ["id"],
            {"ticket": {"id": 351}, "audit": {"id": 9}},
        ),
        ({"id": 1, "owner": ORDER}, ["status"], {}),
        ({"name": "a", "owner": ORDER}, ["name"], {"name": "a"}),
    ],
)
def test_selected_fields_apply_to_the_one_record_in_a_wrapper(
    api, upstream, answer, fields, selected
):
    upstream.reply = Reply(answer)
    found = api(WRITE).call("op", body={}, selectFields=fields)
    assert json.dumps(found.data) == json.dumps(selected)
    assert ("fieldsNotFound" in found.meta) is (selected == {})
