import json
import signal

import pytest

from support.notes import write_document
from support.recorder import Reply
from support.running import free_port, run_transom

APP = """
from transom import Server

server = Server("sums")

@server.tool(effect="read")
def add(a: int, b: int) -> int:
    return a + b
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_serve_says_what_it_serves_and_stops_cleanly(serve, upstream, tmp_path, stop):
    running = serve(write_document(tmp_path, upstream.url), "--header", "X-Key: s3cret")
    assert running.client.call("getNote", id=1).data == {}
    assert upstream.requests[0].headers["X-Key"] == "s3cret"
    running.process.send_signal(stop)
    assert running.process.wait(30) == 0
    for said in (
        "notes: 3 operations",
        "direct (chosen by auto)",
        upstream.url,
        str(tmp_path / "data"),
    ):
        assert said in running.log
    assert "s3cret" not in running.log
    assert "Traceback" not in running.log


def test_a_flag_beats_the_file(serve, upstream, tmp_path):
    write_document(tmp_path, "http://127.0.0.1:9")
    config = """
        api.spec = "notes.json"
        upstream = { url = "http://127.0.0.1:9", headers = { x-key = "file", X-Kept = "${KEPT}" } }
    """
    flags = ("--upstream", f"{upstream.url}/v2", "--header", "X-Key: flag")
    serve(*flags, config=config, env={"KEPT": "kept"}).client.call("getNote", id=1)
    [sent] = upstream.requests
    assert (sent.path, sent.headers.get_all("X-Key")) == ("/v2/notes/1", ["flag"])
    assert sent.headers["X-Kept"] == "kept"
    assert (tmp_path / ".transom/.gitignore").read_text() == "*\n"


def test_the_server_goes_on_when_the_upstream_is_down(serve, tmp_path):
    client = serve(write_document(tmp_path, f"http://127.0.0.1:{free_port()}")).client
    assert client.call("getNote", id=1).problem["code"] == "upstream_unreachable"
    assert client.request("ping") == {}


def test_a_module_is_served_under_the_settings_beside_it(serve, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    client = serve("app:server", config="tools.envelope = false").client
    assert client.call("add", a=1, b=2).structured == {"result": 3}


def test_call_prints_the_answer_and_replays_a_write(upstream, tmp_path):
    upstream.reply = Reply({"id": 4}, 201)
    given = json.dumps({"body": {"text": "Hi"}, "idempotencyKey": "once"})
    spec = ("--spec", write_document(tmp_path, upstream.url))
    first = run_transom("call", "createNote", given, *spec, cwd=tmp_path)
    again = run_transom("call", "createNote", "-", *spec, cwd=tmp_path, input=given)
    assert (first.returncode, first.stderr, json.loads(first.stdout)["data"]) == (0, "", {"id": 4})
    assert json.loads(again.stdout)["meta"]["idempotentReplay"]
    assert len(upstream.requests) == 1


def test_a_failed_call_exits_1_with_its_problem(upstream, tmp_path):
    upstream.reply = Reply(status=404)
    flags = ("--spec", write_document(tmp_path, upstream.url), "--account", "north")
    flags += ("--header", "X-Account: {caller.account}")
    done = run_transom("call", "getNote", '{"id": 1}', *flags, cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["code"]) == (1, "not_found")
    assert upstream.requests[0].headers["X-Account"] == "north"


@pytest.mark.parametrize("command", [("tools", "--json"), ("call", "greet", "--spec")])
def test_standard_output_is_the_result_alone_in_utf_8(tmp_path, command):
    (tmp_path / "app.py").write_text(
        "import transom\n"
        "print('imported')\n"
        "server = transom.Server()\n"
        "server.tool(lambda: print('ran') or '\\u4f60', name='greet', description='\\u4f60')"
    )
    done = run_transom(*command, "app:server", cwd=tmp_path, env={"PYTHONIOENCODING": "cp1252"})
    assert "\u4f60" in str(json.loads(done.stdout))
