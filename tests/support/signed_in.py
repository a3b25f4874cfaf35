"""The official clients, each in a process of its own, signed in through OAuth."""

import json
import subprocess
from contextlib import contextmanager

from support.client import CallResult
from support.needs import need_tool
from support.sdks import DRIVERS, TYPESCRIPT_SDKS, node_command
from support.sign_in import CALLBACK, approve, query_of, secret
from support.vendor import ALICE

SDKS = ("python-2.4.1", "typescript-1.32.3", "typescript-2.6.0")


@contextmanager
def signed_in(sdk, url, key, approve=approve):
    """Yields a function that calls a tool. A second sign-in, in place of a refresh, fails it."""
    if sdk in TYPESCRIPT_SDKS:
        options = node_command(DRIVERS / "sign_in.mjs", TYPESCRIPT_SDKS[sdk], url, CALLBACK)
    else:
        options = {"args": [need_tool("py24/bin/python"), DRIVERS / "sign_in.py", url]}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(**options, **pipes) as process:

        def call(tool, **arguments):
            print(
                json.dumps({"name": tool, "arguments": arguments}), file=process.stdin, flush=True
            )
            return CallResult(json.loads(process.stdout.readline())["result"])

        try:
            opened = json.loads(process.stdout.readline())["open"]
            secret(query_of(opened).get("state") or ALICE)
            print(approve(opened, key), file=process.stdin, flush=True)
            yield call
        finally:
            process.kill()
