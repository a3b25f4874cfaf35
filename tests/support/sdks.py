"""The official MCP clients, each in a process of its own, behind one small interface."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from support.client import CallResult
from support.needs import ROOT, need_tool

DRIVERS = ROOT / "tests" / "support" / "clients"

# Name -> its environment under `.tools`; `None` is the one that runs the tests.
PYTHON_SDKS = {"python-1.27.1": "py1", "python-2.3.0": None, "python-2.4.1": "py24"}
# Name -> its alias in `tests/support/clients/package.json`.
TYPESCRIPT_SDKS = {
    "typescript-1.26.0": "sdk126",
    "typescript-1.32.1": "sdk132",
    "typescript-1.32.3": "sdk1323",
    "typescript-2.3.1": "client2",
    "typescript-2.6.0": "client26",
}


def node_command(script_path, *arguments):
    """`Popen` options to run a module that imports the installed npm packages by their alias.

    Node resolves the imports of evaluated code from the working folder, not from the script's.
    """
    source = Path(script_path).read_text()
    node = need_tool("node22/bin/node")
    command = [node, "--input-type=module", "-e", source, "--", script_path, *arguments]
    return {"args": list(map(str, command)), "cwd": need_tool("js/node_modules").parent}


def run_node(script_path, *arguments):
    """What the module printed. Its arguments are `process.argv.slice(2)`."""
    options = node_command(script_path, *arguments)
    done = subprocess.run(**options, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def conformance_command(*arguments):
    """`Popen` options to run the official conformance suite."""
    path = f"{need_tool('node22/bin')}{os.pathsep}{os.environ['PATH']}"
    command = [need_tool("js/node_modules/.bin/conformance"), *arguments]
    return {"args": list(map(str, command)), "env": os.environ | {"PATH": path}}


class SdkError(Exception):
    """The official client raised."""


class OfficialClient:
    def __init__(self, process):
        self._process = process

    def request(self, method, params=None):
        """The result of the SDK's own function for `method`, as it is spelt on the wire."""
        print(json.dumps([method, params or {}]), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, "the client has ended: see its standard error"
        reply = json.loads(line)
        if "error" in reply:
            raise SdkError(reply["error"])
        return reply["result"]

    def tools(self):
        return {tool["name"]: tool for tool in self.request("tools/list")["tools"]}

    def call(self, tool, arguments=None, /, **more):
        params = {"name": tool, "arguments": (arguments or {}) | more}
        return CallResult(self.request("tools/call", params))


@contextmanager
def official_client(name, url, headers=None, mode=None):
    """Connects one SDK. For a 2.x client, `mode` is `auto`, `legacy` or a revision to pin."""
    setup = json.dumps({"url": url, "headers": headers or {}, "mode": mode})
    if name in TYPESCRIPT_SDKS:
        options = node_command(DRIVERS / "driver.mjs", TYPESCRIPT_SDKS[name], setup)
    else:
        folder = PYTHON_SDKS[name]
        python = need_tool(f"{folder}/bin/python") if folder else sys.executable
        options = {"args": [python, DRIVERS / "driver.py", setup]}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(**options, **pipes) as process:
        try:
            yield OfficialClient(process)
        finally:
            process.kill()
