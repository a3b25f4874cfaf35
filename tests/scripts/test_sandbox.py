"""Scripts that misbehave, on a server whose memory is capped."""

import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from support.client import Client
from support.processes import children_of, threads_of
from support.recorder import Recorder
from support.running import Running, wait_until
from support.tracker import Tracker, tracker_config

MEMORY_CAP = 1 << 30


@pytest.fixture(scope="module")
def api():
    return Tracker()


@contextmanager
def capped_server(folder, api, script_seconds):
    (folder / "secret.txt").write_text("the file")
    with Recorder(api) as upstream:
        limits = f"limits.script_seconds = {script_seconds}\nlimits.script_calls = 50"
        (folder / "transom.toml").write_text(tracker_config(folder, upstream.url, more=limits))
        with Running("serve", cwd=folder, env={"HIDDEN": "the variable"}) as running:
            children_of(running.process.pid)  # Skips where there is no Linux.
            resource.prlimit(running.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
            yield running


@pytest.fixture(scope="module")
def running(tmp_path_factory, api):
    """Has time enough that, on a busy machine, every other limit comes first."""
    with capped_server(tmp_path_factory.mktemp("sandbox"), api, script_seconds=30) as running:
        yield running


def run(running, code):
    return Client(running.url).call("run_script", code=code)


def still_serves(running):
    return run(running, '(await call("getIssue", {"id": 1}))["id"]').data["result"] == 1


STUBBORN = "while True:\n    try:\n        {}\n    except Exception:\n        pass"
DOUBLING = "x = ['a']\nfor _ in range(40):\n    x = [x, x]\n"


@pytest.mark.parametrize(
    ("code", "limit"),
    [
        ("'a' * 10**10", "script_bytes"),
        ("10 ** 10 ** 9", "script_bytes"),
        ("x = []\nwhile True:\n    x.append('a' * 100000 + str(len(x)))", "script_bytes"),
        ("def f(n):\n    return f(n + 1)\nf(0)", "recursion"),
        (DOUBLING + "x", "result"),
        (DOUBLING + "await call('getIssue', {'id': x})", "arguments"),
        ("x = 'a' * 1000000\n[x] * 100000", "result"),
        ("import itertools\n{'all': itertools.count()}", "result"),
        ("'\\0' * 2000000", "result"),
        ("7 ** 100000", "result"),
        ("x = []\nfor _ in range(100000):\n    x = [x]\nx", "result"),
        ("while True:\n    print('a' * 1000)", "output"),
        (
            STUBBORN.format("print('a' * 1000)"),
            "output",
        ),
        (
            STUBBORN.format("await call('tossCoin')"),
            "script_calls",
        ),
        (
            "import asyncio\nawait asyncio.gather(*[call('tossCoin') for _ in range(10000)])",
            "script_calls",
        ),
    ],
)
def test_a_script_past_a_limit_is_told_which(running, code, limit):
    problem = run(running, code).problem
    assert (problem["code"], problem["status"], problem["limit"]) == ("script_limit", 422, limit)
    assert len(str(problem)) < 3000
    assert still_serves(running)


@pytest.mark.parametrize("code", ["while True:\n    pass", "import time\ntime.sleep(1000)"])
def test_a_script_that_never_ends_is_stopped(tmp_path, api, code):
    with capped_server(tmp_path, api, script_seconds=3) as running:
        problem = run(running, code).problem
        assert (problem["code"], problem["status"]) == ("script_limit", 422)
        assert problem["limit"] == "script_seconds"
        assert len(str(problem)) < 3000
        assert still_serves(running)


@pytest.mark.parametrize(
    "code",
    [
        "open('secret.txt').read()",
        "from pathlib import Path\nPath('/etc/passwd').read_text()",
        "open('new.txt', 'w').write('x')",
        "import os\nos.environ['HIDDEN']",
        "import os\nos.getenv('HIDDEN')",
        "import os\nos.listdir('.')",
        "import re\nopen('/library/re.py').read()",
        "import re, os\nos.listdir('/library')",
        "import socket",
        "import urllib.request",
        "import subprocess",
        "__import__('os').system('true')",
    ],
)
def test_a_script_has_no_files_environment_or_network(running, code):
    problem = run(running, code).problem
    assert problem["code"] == "script_failed"
    assert not any(text in str(problem) for text in ("the file", "the variable", "root:"))


def test_a_huge_name_of_an_unawaited_call_is_not_printed(running):
    assert "never awaited" in run(running, DOUBLING + "call(x)\n1").problem["detail"]


def test_a_key_that_is_huge_to_hash_fails_the_script(running):
    code = "x = ()\nfor _ in range(25):\n    x = (x, x)\nawait call('getIssue', {x: 1})"
    assert run(running, code).problem["code"] == "script_failed"


def test_nothing_of_one_script_is_left_for_the_next(running):
    run(running, "import random\nleft = 1\ncall = None\nrandom.seed(1)")
    draws = {run(running, "import random\nrandom.random()").data["result"] for _ in range(3)}
    assert len(draws) == 3
    assert "NameError" in run(running, "left").problem["detail"]
    assert still_serves(running)


@pytest.mark.parametrize(
    ("tool", "more", "code"),
    [("run_script", {}, "script_failed"), ("run_write_script", {"operations": []}, "job_paused")],
)
def test_a_killed_sandbox_is_a_problem_and_others_go_on(running, api, tool, more, code):
    script = 'await call("tossCoin")\nawait call("getIssue", {"id": 7})\nwhile True:\n    pass'
    api.reads.clear()
    with ThreadPoolExecutor() as threads:
        endless = threads.submit(Client(running.url).call, tool, code=script, **more)
        wait_until(lambda: api.reads["/issues/7"])
        for pid in children_of(running.process.pid):
            os.kill(pid, signal.SIGKILL)
        problem = endless.result().problem
    assert problem["code"] == code
    assert "The sandbox ended unexpectedly" in problem["detail"]
    assert still_serves(running)


def test_every_thread_of_a_sandbox_yields_to_the_server(running):
    assert still_serves(running)
    server = running.process.pid
    threads = [thread for pid in children_of(server) for thread in threads_of(pid)]
    niceness = {os.getpriority(os.PRIO_PROCESS, thread) for thread in threads}
    assert min(niceness) > os.getpriority(os.PRIO_PROCESS, server)
