import json
import os
import pty
import re
import subprocess

from support.client import Client
from support.notes import notes_server, write_document
from support.running import TRANSOM, environment, wait_until
from support.stores import SECRET

BROKEN = """
from transom import Server

server = Server("broken")

@server.tool(effect="read")
def divide(by: int) -> float:
    return 1 / by
"""


def entries(running, count):
    def lines():
        found = [line for line in running.log.splitlines() if line.startswith("{")]
        return len(found) >= count and found

    return [json.loads(line) for line in wait_until(lines)]


def test_each_call_is_one_json_line_with_no_argument_or_secret(serve, upstream, tmp_path):
    running = serve(write_document(tmp_path, upstream.url), "--header", "X-Key: s3cret")
    for _ in range(2):
        running.client.call("createNote", body={"text": "private"}, idempotencyKey="k")
    running.client.post("tools/call", {"name": 'private\n{"forged": 1}'})
    first, again, unknown = entries(running, 3)
    assert (first["tool"], first["outcome"], first["caller"]) == ("createNote", "ok", "anonymous")
    assert first["ms"] >= first["upstream_ms"] > 0
    assert (first["replay"], again["replay"], again["upstream_ms"]) == (False, True, 0)
    assert first["request"] != again["request"]
    assert (unknown["tool"], unknown["outcome"]) == ("", "unknown_tool")
    assert "private" not in running.log
    assert "s3cret" not in running.log


def test_an_unexpected_failure_gives_the_caller_the_id_of_its_log_lines(serve, tmp_path):
    (tmp_path / "broken.py").write_text(BROKEN)
    running = serve("broken:server")
    problem = running.client.call("divide", by=0).problem
    assert problem["code"] == "internal"
    assert "ZeroDivisionError" not in json.dumps(problem)
    failure, call = entries(running, 2)
    assert problem["requestId"] in failure["message"]
    assert "ZeroDivisionError" in failure["traceback"]
    assert (call["request"], call["outcome"]) == (problem["requestId"], "internal")


def test_on_a_terminal_the_line_is_a_sentence(upstream, tmp_path):
    ours, theirs = pty.openpty()
    command = [*TRANSOM, "serve", write_document(tmp_path, upstream.url), "--port", "0"]
    process = subprocess.Popen(command, stderr=theirs, cwd=tmp_path, env=environment(tmp_path))
    os.close(theirs)
    with os.fdopen(ours) as terminal:
        try:
            url = next(line for line in terminal if line.startswith("Listening")).split()[1]
            Client(url).call("getNote", id=1)
            line = terminal.readline()
        finally:
            process.terminate()
            process.wait(30)
    assert re.fullmatch(r"[\d:]{8} getNote  ok  [\d.]+ ms \(upstream [\d.]+\)  caller .+\n", line)


def test_readiness_follows_the_store_and_health_does_not(connect, upstream, postgres):
    store = {"store": postgres.new_database(), "secret": SECRET}
    client = connect(notes_server(upstream.url, server=store, auth={"keys": True}))

    def status(path):
        return client.http.get(client.url.replace("/mcp", path)).status_code

    assert (status("/healthz"), status("/readyz")) == (200, 200)
    postgres.stop()
    try:
        assert (status("/healthz"), status("/readyz")) == (200, 503)
    finally:
        postgres.start()
    wait_until(lambda: status("/readyz") == 200)
