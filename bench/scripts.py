"""What scripts cost: one call, others' waits, and a long job."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from uuid import uuid4

from bench.processes import TRANSOM, ServerProcess, message, serving
from bench.tables import print_table

_SETTINGS = "tools.scripts = true\n"
_ONE_CALL = 'len((await call("getReport", {"size": 1}))["rows"])'
_BUSY = """
for _ in range(20):
    await call("getReport", {"size": 50})
    total = sum(n * n for n in range(100_000))
4
"""
_JOB = 'for n in range({}):\n    await call("createItem", {{"body": {{"id": n}}}})\n4'
_CALLERS = 20


def run(api_url: str, rounds: int) -> None:
    with serving(TRANSOM, api_url, settings=_SETTINGS, callers=_CALLERS + 1) as server:
        _script(server, _ONE_CALL)
        in_turns = [(_read(server), _script(server, _ONE_CALL)) for _ in range(500)]
        plain, scripted = map(median, zip(*in_turns, strict=True))
        wait = max(_longest_wait(server) for _ in range(rounds))
        short, long = (median(_job(server, steps) for _ in range(rounds)) for steps in (100, 1000))
    rows = [
        ["A read of 1 KB", f"{plain * 1e3:.1f} ms"],
        ["The same read in a script", f"{scripted * 1e3:.1f} ms"],
        [f"Longest read beside {_CALLERS} callers' busy scripts", f"{wait * 1e3:.0f} ms"],
        ["A job of 100 writes", f"{short:.2f} s"],
        ["A job of 1,000 writes", f"{long:.2f} s, {long / short:.1f} times"],
    ]
    print_table(["Scripts", "Time"], rows)


def timed(server: ServerProcess, caller: int, tool: str, arguments: dict) -> tuple[float, dict]:
    """The seconds that a call takes, and its envelope."""
    began = time.perf_counter()
    request = message("tools/call", {"name": tool, "arguments": arguments})
    result = server.post(request, server.headers(caller))
    if result.get("isError"):
        raise SystemExit(f"{tool} failed: {result['content'][0]['text']}")
    return time.perf_counter() - began, result["structuredContent"]


def _read(server: ServerProcess) -> float:
    return timed(server, _CALLERS, "getReport", {"size": 1})[0]


def _script(server: ServerProcess, code: str, caller: int = 0, **write: object) -> float:
    tool = "run_write_script" if write else "run_script"
    seconds, answer = timed(server, caller, tool, {"code": code, **write})
    if answer["data"]["result"] != 4:
        raise SystemExit(f"A script answered wrongly: {answer}")
    return seconds


def _job(server: ServerProcess, steps: int) -> float:
    key = uuid4().hex
    return _script(server, _JOB.format(steps), operations=["createItem"], idempotencyKey=key)


def _longest_wait(server: ServerProcess) -> float:
    waits = []
    with ThreadPoolExecutor(_CALLERS) as threads:
        scripts = [threads.submit(_script, server, _BUSY, caller) for caller in range(_CALLERS)]
        while not all(script.done() for script in scripts):
            waits.append(_read(server))
            time.sleep(0.01)
        for script in scripts:
            script.result()
    return max(waits)
