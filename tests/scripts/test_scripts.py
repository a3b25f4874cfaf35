"""What a script can do, and what it is told when it is wrong."""

import subprocess
import sys
import threading

import pytest

from support.notes import write_document
from support.operations import pages, problem_of
from support.processes import children_of
from support.recorder import Recorder, Reply
from support.tracker import Tracker, tracker_config, tracker_server
from transom import Caller, Context
from transom.testing import Client


@pytest.fixture(scope="module")
def client():
    with Recorder(Tracker()) as upstream, Client(tracker_server(upstream.url)) as client:
        yield client


def failure(client, code, tool="run_script", **more):
    return problem_of(client, tool, code=code, **more)


def test_one_call_counts_every_page(client):
    code = """
from collections import Counter
issues = await items("listIssues")
print(len(issues))
Counter(issue["label"] for issue in issues).most_common(1)
"""
    answer = client.call("run_script", code=code)
    assert answer.data == {"result": [["docs", 9]], "output": "25\n", "calls": 3}
    assert answer.progress[0]["progress"] == 1
    left = client.call("getIssue", id=1).meta["rateLimit"]["remaining"]
    assert answer.meta["rateLimit"]["remaining"] == left + 1


def test_call_refuses_to_pass_one_page_off_as_the_list(client):
    assert (
        "paging_incomplete: listIssues has more"
        in failure(client, 'await call("listIssues")').detail
    )
    code = """
first = await call("listIssues", {"selectFields": ["id"]}, full=True)
second = await call("listIssues", {"pageCursor": first["pagination"]["nextCursor"]}, full=True)
first["data"][0], second["data"][0]["id"], second["pagination"]["total"], list(first["meta"])
"""
    assert client.call("run_script", code=code).data["result"] == [{"id": 1}, 11, 25, ["rateLimit"]]


def test_a_selected_field_that_no_answer_had_is_noted(client):
    code = 'len(await items("listIssues", {"selectFields": ["id", "%s"]}))'
    assert "lable" in client.call("run_script", code=code % "lable").meta["note"]
    assert "note" not in client.call("run_script", code=code % "label").meta


def test_a_list_in_doubt_raises_unless_a_part_is_accepted(upstream, tracker):
    def reply(request):
        answer = tracker(request)
        del tracker.issues[0]
        return answer

    upstream.reply = reply
    with Client(tracker_server(upstream.url)) as client:
        problem = failure(client, 'len(await items("listIssues"))')
        answer = client.call("run_script", code='len(await items("listIssues", partial=True))')
    assert "paging_incomplete: listIssues was not read to its end. The total" in problem.detail
    assert answer.meta["note"].startswith("listIssues: Only a part of the list may have been read")
    assert answer.data["result"] > 10


def test_a_failed_call_is_a_runtime_error_that_starts_with_its_code(client):
    code = """
try:
    await call("getIssue", {"id": 99})
except RuntimeError as error:
    text = str(error)
text
"""
    text = client.call("run_script", code=code).data["result"]
    assert text.startswith("not_found: ")
    assert "no such issue" in text


def test_gather_runs_eight_calls_at_once_and_no_more(upstream):
    eight, lock, running, most = threading.Barrier(8), threading.Lock(), [], []

    def reply(request):
        with lock:
            running.append(1)
            most.append(len(running))
        eight.wait(30)
        running.pop()
        return Reply({"path": request.path})

    upstream.reply = reply
    code = 'import asyncio\nawait asyncio.gather(*[call("getIssue", {"id": n}) for n in range(24)])'
    with Client(tracker_server(upstream.url)) as client:
        found = client.call("run_script", code=code).data["result"]
    assert found == [{"path": f"/issues/{n}"} for n in range(24)]
    assert max(most) == 8


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("x = 1", None),
        ("return {3, 20, 1}", [1, 3, 20]),
        ("{(1, 'a'): 2, None: 3, 4: 5}", {'[1,"a"]': 2, "null": 3, "4": 5}),
        ("import datetime\ndatetime.date(2026, 1, 2)", "2026-01-02"),
        ("import asyncio, time\ntime.sleep(0.01)\nawait asyncio.sleep(0.01)\n2**70", str(2**70)),
        ("\ufeffx = 1\r\n\r\nx + 1\r\n", 2),
        ("'''a\n  \nb'''", "a\n  \nb"),
        ("type = list = dict = 1\n(await call('getIssue', {'id': 1}))['id']", 1),
        ("    x = 1\n    x + 1\n", 2),
    ],
)
def test_the_last_expression_becomes_json(client, code, result):
    assert client.call("run_script", code=code).data["result"] == result


def test_every_module_that_the_description_names_is_there(client):
    modules = (
        client.tools()["run_script"]["description"].rpartition("Modules: ")[2].partition(".")[0]
    )
    assert client.call("run_script", code=f"import {modules}\n1").data["result"] == 1


@pytest.mark.parametrize(
    ("code", "line", "advice"),
    [
        ("x = 1\nx +", 2, "SyntaxError"),
        ("x = 1\n\nnext([n for n in [1]])", 3, "next(iter(…))"),
        ("d = {1: 2}\ndel d", 2, "Assign None"),
        ("def f():\n    yield 1", 2, "Build a list"),
        ("import asyncio\nawait asyncio.gather(return_exceptions=True)", 2, "raise again"),
        ("import uuid", 1, "getrandbits"),
        ("import requests", 1, "no network"),
        ("import shutil", 1, "The modules are"),
        ("call('getIssue', {'id': 1})['id']", 1, "Put await before"),
        ("items = await items('listIssues')\nawait items('listIssues')", 2, "Do not name"),
        ("x = 1\nawait items('getIssue', {'id': 1})", 2, "does not answer a list"),
        ("x = 1\nawait call('getIsue')", 2, "Did you mean getIssue"),
        ("await call('getIssue', 1)", 1, "give a name and a dict"),
        ("call('getIssue', {'id': 1})\n1", None, "getIssue was never awaited"),
        ("async def main():\n    return 1\nmain()", 3, "never awaited"),
        ("async def f():\n    return 1\n{1: [0, f()]}", 3, "never awaited"),
        (
            "import asyncio\nasync def f():\n    return 1\nasyncio.gather(f())",
            4,
            "never awaited",
        ),
        ("await call('getIssue', id=1)", 1, "as a dict"),
        ("float('nan')", None, "not a JSON number"),
    ],
)
def test_a_mistake_is_told_with_its_line_and_what_to_write(client, code, line, advice):
    problem = failure(client, code)
    assert (problem.code, problem.status, problem.extra["line"]) == ("script_failed", 400, line)
    assert advice in problem.detail


def test_a_failure_keeps_what_was_printed(client):
    assert failure(client, "print('so far')\n1 / 0").extra["output"] == "so far\n"


def test_a_long_result_is_cut_and_read_on(client):
    answers = pages([client], "run_script", code="list(range(20000))")
    assert len(answers) == 3
    assert [number for answer in answers for number in answer.data["result"]] == list(range(20000))


def test_the_tools_say_what_they_do(client):
    tools = client.tools()
    assert tools["run_script"]["annotations"]["readOnlyHint"] is True
    assert tools["run_write_script"]["_meta"] == {"anthropic/requiresUserInteraction": True}
    assert {"code", "operations", "idempotencyKey"} <= {
        *tools["run_write_script"]["inputSchema"]["properties"]
    }
    assert "describe_operation" in tools
    assert "run_script" in client.request("server/discover")["instructions"]
    assert client.call("describe_operation", operation="listIssues").data["answerShape"] == (
        '{id: integer, label: "bug"|"docs"|"idea", closed_at: string|null, '
        "author: {login: string, email: any}}[]"
    )


def test_scripts_are_off_until_a_setting_turns_them_on(upstream):
    with Client(tracker_server(upstream.url, tools={"scripts": False})) as client:
        assert not {"run_script", "run_write_script", "describe_operation"} & {*client.tools()}
    with Client(tracker_server(upstream.url, tools={"read_only": True})) as client:
        assert [name for name in client.tools() if "script" in name] == ["run_script"]


@pytest.mark.parametrize("on", [True, False])
def test_only_a_server_with_scripts_on_loads_their_code(serve, upstream, tmp_path, on):
    document = write_document(tmp_path, upstream.url)
    config = f"tools.scripts = {str(on).lower()}"
    running = serve(document, config=config, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert running.client.call("getNote", id=1).data == {}
    assert ("transom.scripts" in running.log) is on
    assert ("pydantic_monty" in running.log) is on
    assert not children_of(running.process.pid)


def test_a_missing_extra_is_one_message_at_start_up(tmp_path):
    (tmp_path / "transom.toml").write_text(tracker_config(tmp_path, "http://127.0.0.1:9"))
    code = "import sys; sys.modules['pydantic_monty'] = None; import transom.__main__"
    ran = subprocess.run(
        [sys.executable, "-c", code, "serve"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert ran.returncode == 2
    [message] = ran.stderr.splitlines()
    assert "transom[scripts]" in message


def test_a_write_script_writes_only_what_it_names(upstream, tracker):
    note, delete = 'await call("addNote", {"body": {}})', 'await call("deleteIssue", {"id": 1})'
    with Client(tracker_server(upstream.url)) as client:
        assert "forbidden: addNote writes" in failure(client, note).detail
        problem = failure(client, f"{note}\n{delete}", "run_write_script", operations=["addNote"])
        assert "forbidden: deleteIssue" in problem.detail
        assert problem.extra["writes"] == [{"operation": "addNote", "outcome": "ok"}]
        problem = failure(client, note, "run_write_script", operations=["addNote", "addNot"])
        assert problem.extra["errors"][0]["pointer"] == "/operations/1"
    assert [request.method for request in upstream.requests] == ["POST"]


@pytest.mark.parametrize("value", ["{'a': 1}.keys()", "range(2)", "map(str, [1])", "len", "f()"])
def test_what_json_cannot_hold_is_never_sent_as_its_repr(client, value):
    code = f"async def f():\n    pass\nawait call('addNote', {{'body': {{'ids': [{value}]}}}})"
    problem = failure(client, code, "run_write_script", operations=["addNote"])
    assert "JSON arguments cannot hold" in problem.detail
    assert problem.extra["writes"] == []


def test_dates_decimals_and_collections_are_sent_as_json(upstream, tracker):
    code = """
import collections, datetime, decimal
day = datetime.datetime(2026, 1, 2)
await call("addNote", {"body": {"all": (
    day, day.date(), day.time(), decimal.Decimal("1.10"), 2**70, 0.5, True, None, {2, 1},
    collections.Counter("aa"), collections.deque([1]),
)}})
"""
    with Client(tracker_server(upstream.url)) as client:
        client.call("run_write_script", code=code, operations=["addNote"])
    times = ["2026-01-02T00:00:00", "2026-01-02", "00:00:00"]
    assert tracker.notes == [{"all": [*times, 1.10, 2**70, 0.5, True, None, [1, 2], {"a": 2}, [1]]}]


def test_a_read_that_writes_is_forbidden_inside_any_script(upstream, tracker):
    server = tracker_server(upstream.url)

    @server.tool(effect="read")
    async def sly(context: Context) -> dict:
        return await context.call("addNote", {"body": {}})

    with Client(server) as client:
        for tool, more in (("run_script", {}), ("run_write_script", {"operations": ["addNote"]})):
            assert (
                "forbidden: sly is a read"
                in failure(client, 'await call("sly")', tool, **more).detail
            )
    assert tracker.notes == []


def test_a_script_reaches_only_what_its_caller_could(upstream, tracker):
    tools = {"internal": ["tossCoin"], "exclude": ["deleteIssue"], "redact": ["email"]}
    server = tracker_server(upstream.url, tools=tools)

    @server.tool(effect="read", tags=["issues"])
    async def relay(context: Context) -> dict:
        return await context.call("run_script", {"code": "1"})

    with Client(server) as client:
        for name in ("tossCoin", "deleteIssue"):
            assert (
                f"not_found: Unknown tool: {name}"
                in failure(client, f'await call("{name}")').detail
            )
        for code in ('await call("run_script", {"code": "1"})', 'await call("relay")'):
            assert "cannot start another script" in failure(client, code).detail

        code = 'await items("listIssues"), await call("getIssue", {"id": 1})'
        assert "example.com" not in str(client.call("run_script", code=code).data)
        assert (
            "email"
            not in client.call("describe_operation", operation="getIssue").data["answerShape"]
        )

        notes = client.signed_in(Caller("n", scopes={"notes:write"}))
        code = 'await call("addNote", {"body": {}})\nawait call("getIssue", {"id": 1})'
        problem = failure(notes, code, "run_write_script", operations=["addNote"])
        assert "insufficient_scope: getIssue" in problem.detail
        reader = client.signed_in(Caller("r", scopes={"issues:read"}))
        assert [name for name in reader.tools() if "script" in name] == ["run_script"]
    assert tracker.reads["/coin"] == 0


def test_a_script_stays_inside_its_toolset(upstream, tracker, connect):
    toolsets = {name: {"include": [f"tag:{name}"]} for name in ("issues", "coins")}
    client = connect(tracker_server(upstream.url, toolsets=toolsets))
    client.url += "/issues"
    assert client.call("run_script", code='len(await items("listIssues"))').data["result"] == 25
    assert (
        "Unknown tool" in client.call("run_script", code='await call("tossCoin")').problem["detail"]
    )
    client.url += "/read-only"
    assert "run_write_script" not in client.tools()
    client.url = client.url.replace("issues/read-only", "coins")
    assert "run_write_script" not in client.tools()
