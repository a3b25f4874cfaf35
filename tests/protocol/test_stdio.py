"""`--stdio`: through both official 2.x clients, and line by line."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import mcp
import pytest

from support.client import CallResult
from support.library import MODERN, modern
from support.running import TRANSOM, environment
from support.sdks import run_node

HERE = Path(__file__).parent
NOISY = HERE / "servers" / "noisy.py"
SERVE_NOISY = ("serve", f"{NOISY}:server", "--stdio")


def python_client(mode, calls, **process):
    faults = []

    async def hear(message):
        if isinstance(message, Exception):
            faults.append(message)

    async def use():
        started = mcp.StdioServerParameters(**process)
        async with mcp.Client(started, mode=mode, message_handler=hear) as client:
            await client.list_tools()
            results = [await client.call_tool(*call) for call in calls]
            return client.protocol_version, [r.model_dump(by_alias=True) for r in results]

    used = asyncio.run(use())
    assert faults == []
    return used


def typescript_client(mode, calls, **process):
    setup = json.dumps(process | {"mode": mode, "calls": calls})
    return json.loads(run_node(HERE / "over_stdio.mjs", setup))


@pytest.fixture(params=[python_client, typescript_client])
def use(request, tmp_path):
    def use(arguments, mode, calls):
        command, *args = (*TRANSOM, *arguments)
        place = {"cwd": str(tmp_path), "env": {"XDG_DATA_HOME": str(tmp_path)}}
        revision, results = request.param(mode, calls, command=command, args=args, **place)
        assert revision == (MODERN if mode == "auto" else "2025-11-25")
        return map(CallResult, results)

    return use


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_an_official_client_uses_the_demo_api(use, mode):
    new = {"body": {"name": "Ada", "email": "ada@example.com"}, "idempotencyKey": "k"}
    calls = [("listInvoices", {}), *[("createCustomer", new)] * 2, ("getInvoice", {})]

    listed, made, again, refused = use(("demo", "--stdio"), mode, calls)

    assert listed.data
    assert (made.data["name"], again.data) == ("Ada", made.data)
    assert again.meta["idempotentReplay"] is True
    assert refused.problem["code"] == "invalid_arguments"


def test_printing_does_not_break_an_official_client(use):
    outcomes = use(SERVE_NOISY, "legacy", [("chatter", {})] * 2)

    assert [outcome.data for outcome in outcomes] == ["quiet"] * 2


class Process(subprocess.Popen):
    def __init__(self, command, folder):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        super().__init__(
            command, cwd=folder, env=environment(folder, {"PYTHONUNBUFFERED": ""}), **pipes
        )

    def say(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.stdin.write(line + b"\r\n")
        self.stdin.flush()

    def hear(self):
        return json.loads(self.stdout.readline())

    def __exit__(self, *details):
        self.kill()
        super().__exit__(*details)


def call(id, tool):
    params = {"name": tool, "_meta": {"progressToken": id}}
    return {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}


@pytest.mark.parametrize(
    "command", [(*TRANSOM, *SERVE_NOISY), (sys.executable, NOISY)], ids=["command", "library"]
)
def test_only_messages_reach_standard_output_and_the_end_of_input_ends_it(tmp_path, command):
    with Process(command, tmp_path) as process:
        output, errors = process.communicate(json.dumps(call(1, "chatter")).encode(), 60)

    assert process.returncode == 0
    assert CallResult(json.loads(output)["result"]).data == "quiet"
    for words in (b"on import", b"by a tool", b"by a library", b"by a child"):
        assert words in errors


def test_requests_run_at_once_and_a_cancelled_one_gets_no_reply(tmp_path):
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    with Process((*TRANSOM, *SERVE_NOISY), tmp_path) as process:
        for id in (1, 2):
            process.say(call(id, "hold"))
            assert process.hear()["params"]["progressToken"] == id
        process.say(cancel)
        process.say(call(3, "release"))
        output, _ = process.communicate(timeout=60)

    assert sorted(json.loads(line)["id"] for line in output.splitlines()) == [2, 3]


def test_a_bad_line_is_refused_and_the_next_is_answered(tmp_path):
    ping = {"jsonrpc": "2.0", "id": 0, "method": "ping"}
    bad = {b"{not json": -32700, b"\xff": -32700, b"[]": -32600, b" " * 5000 + b"{}": -32000}
    with Process((*TRANSOM, *SERVE_NOISY), tmp_path) as process:
        for line, code in bad.items():
            process.say(line)
            assert process.hear()["error"]["code"] == code
        process.say(b"")
        process.say(json.dumps(ping).encode().ljust(1000))
        assert process.hear() == {"jsonrpc": "2.0", "id": 0, "result": {}}
        process.say([ping, ping | {"id": 1}])
        assert [reply["id"] for reply in process.hear()] == [0, 1]
        process.say(modern("server/discover")["json"])
        assert process.hear()["result"]["supportedVersions"][0] == MODERN
