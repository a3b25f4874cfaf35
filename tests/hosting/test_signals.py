"""Signals at awkward moments: during start-up, on stdio, twice, and to a whole process group."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.client import Client
from support.processes import children_of, has_ended
from support.running import TRANSOM, Running, environment, run_transom, wait_until
from support.tracker import Tracker, tracker_config

APP = """
import time
from pathlib import Path
from transom import Server

def wait_for(name):
    Path(f"waits-for-{name}").touch()
    while not Path(name).exists():
        time.sleep(0.01)

wait_for("start")
server = Server()
server.tool(lambda: wait_for("end"), name="write")
"""
WRITE = {"name": "write", "arguments": {"idempotencyKey": "once"}}


@pytest.fixture(autouse=True)
def app(tmp_path):
    (tmp_path / "app.py").write_text(APP)


@contextmanager
def starting(folder, *flags):
    command = [*TRANSOM, "serve", "app:server", "--port", "0", *flags]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=environment(folder), **pipes) as process:
        try:
            wait_until((folder / "waits-for-start").exists)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_during_start_up_is_clean(tmp_path, number):
    with starting(tmp_path) as process:
        process.send_signal(number)
        assert (process.wait(30), process.stderr.read()) == (0, "")


def test_a_sighup_during_start_up_is_a_reload(tmp_path):
    with starting(tmp_path) as process:
        process.send_signal(signal.SIGHUP)
        (tmp_path / "start").touch()
        assert any("Reloaded" in line for line in process.stderr)


def test_sigterm_on_stdio_records_the_write_in_flight(tmp_path):
    with starting(tmp_path, "--stdio") as process:
        (tmp_path / "start").touch()
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": WRITE}
        print(json.dumps(message), file=process.stdin, flush=True)
        wait_until((tmp_path / "waits-for-end").exists)
        process.terminate()
        (tmp_path / "end").touch()
        assert process.wait(30) == 0
    arguments = json.dumps(WRITE["arguments"])
    again = run_transom("call", "write", arguments, "--spec", "app:server", cwd=tmp_path)
    assert json.loads(again.stdout)["meta"]["idempotentReplay"]


def test_a_second_ctrl_c_does_not_wait_for_a_blocked_tool(serve, tmp_path):
    (tmp_path / "start").touch()
    running = serve("app:server")

    def interrupted():
        running.process.send_signal(signal.SIGINT)
        return running.process.poll()

    with running.send_raw("tools/call", WRITE):
        wait_until((tmp_path / "waits-for-end").exists)
        assert wait_until(interrupted) == -signal.SIGINT


OWN_GROUP = (sys.executable, "-c", "import os; os.setsid(); import transom.__main__")
HELD = '(await call("tossCoin")) and (await call("getIssue", {"id": 1}))["id"]'


class HeldTracker(Tracker):
    """Holds each toss of its coin until `release` is set."""

    def __init__(self):
        super().__init__()
        self.release = threading.Event()

    def __call__(self, request):
        reply = super().__call__(request)
        if request.path == "/coin":
            self.release.wait(120)
        return reply


@pytest.fixture
def api(upstream):
    upstream.reply = HeldTracker()
    yield upstream.reply
    upstream.reply.release.set()


@contextmanager
def in_own_group(folder, upstream, workers=1):
    config = tracker_config(folder, upstream.url, "store.db", "limits.script_seconds = 200")
    (folder / "transom.toml").write_text(config)
    with Running("serve", "--workers", workers, cwd=folder, program=OWN_GROUP) as running:
        assert os.getpgid(running.process.pid) == running.process.pid
        yield running


def descendants_of(pid):
    return {each for child in children_of(pid) for each in {child, *descendants_of(child)}}


def run_script(running, code):
    return Client(running.url).call("run_script", code=code)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_scripts_finish_after_a_signal_to_the_whole_group(
    tmp_path, upstream, api, background, number, workers
):
    with in_own_group(tmp_path, upstream, workers) as running:
        scripts = [background(run_script, running, HELD) for _ in range(3)]
        wait_until(lambda: api.reads["/coin"] == 3)
        assert run_script(running, "1").data["result"] == 1  # It leaves an idle process.
        processes = descendants_of(running.process.pid)
        os.killpg(running.process.pid, number)
        api.release.set()
        assert [script.result().data["result"] for script in scripts] == [1, 1, 1]
        if number == signal.SIGHUP:
            wait_until(lambda: "Reloaded" in running.log)
            assert run_script(running, "2").data["result"] == 2
            running.process.terminate()
        assert running.process.wait(60) == 0
        wait_until(lambda: all(map(has_ended, processes)))


def test_a_sandbox_that_starts_amid_signals_survives_them(tmp_path, upstream, api, background):
    """A fifth script waits for its turn, and starts while the server is stopping."""
    with in_own_group(tmp_path, upstream) as running:
        scripts = [background(run_script, running, HELD) for _ in range(4)]
        wait_until(lambda: api.reads["/coin"] == 4)
        first = children_of(running.process.pid)
        with running.send_raw(
            "tools/call", {"name": "run_script", "arguments": {"code": "6*7"}}
        ) as late:
            assert running.client.call("getIssue", id=1).data["id"] == 1
            os.killpg(running.process.pid, signal.SIGTERM)
            for pid in first:  # So the late script needs a new process.
                os.kill(pid, signal.SIGKILL)
            api.release.set()
            while running.process.poll() is None:
                os.killpg(running.process.pid, signal.SIGHUP)
            assert b'"result":42' in late.makefile("rb").read()
        assert all(script.result().problem["code"] == "script_failed" for script in scripts)


def test_no_sandbox_outlives_a_killed_server(tmp_path, upstream, api, background):
    with in_own_group(tmp_path, upstream) as running:
        background(run_script, running, "while True:\n    pass")
        [busy] = wait_until(lambda: children_of(running.process.pid))
        wait_until(lambda: cpu_ticks(busy) > 10)
        background(run_script, running, HELD)
        wait_until(lambda: api.reads["/coin"])
        run_script(running, "1")
        sandboxes = children_of(running.process.pid)
        assert len(sandboxes) == 3
        running.process.kill()
        wait_until(lambda: all(map(has_ended, sandboxes)))


def cpu_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11])
