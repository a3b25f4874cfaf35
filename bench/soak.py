"""Every kind of work at a steady pace, with reloads, for minutes on end. A wrong answer is fatal.

Keys and files are kept for 36 seconds and snapshots for ten minutes, so all of the store can level
off but its log of writes.
"""

import asyncio
import json
import os
import signal
import sqlite3
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing
from itertools import count
from pathlib import Path
from statistics import median, quantiles
from uuid import uuid4

import aiohttp

from bench import api
from bench.processes import TRANSOM, ServerProcess, message, serving
from bench.tables import print_table

_CALLERS = 50
_TRIES = 10
_SETTINGS = """
tools.scripts = true
files = { links = true, seconds = 36 }
limits.idempotency_hours = 0.01
limits.script_seconds = 2
"""
_SCRIPT = """
import asyncio
reports = await asyncio.gather(*[call("getReport", {"size": 50}) for _ in range(4)])
sum(len(report["rows"]) for report in reports)
"""
_JOB = """
for n in range(3):
    report = await call("%s", {"size": 50})
    await call("createItem", {"body": {"id": n, "title": report["end"]}})
n
"""
_REPORTS = {size: api.report(size) for size in (500, 2000)}


class _Caller:
    """One caller, with a method for each kind of work."""

    def __init__(self, server: ServerProcess, http: aiohttp.ClientSession, number: int) -> None:
        self._server = server
        self._http = http
        self._headers = server.headers(number % _CALLERS)

    async def read(self) -> None:
        answer = await self._call("getReport", size=1)
        assert answer["data"]["end"] == api.LAST

    async def write(self) -> None:
        await self._call("createItem", body={"title": "Fix the door"}, idempotencyKey=uuid4().hex)

    async def list_tools(self) -> None:
        assert (await self._post("tools/list", {}))["tools"]

    async def read_in_parts(self) -> None:
        """The answer is cut, so its second part comes from a snapshot."""
        first = await self._call("getReport", size=500)
        rest = await self._call("getReport", size=500, pageCursor=first["pagination"]["nextCursor"])
        assert rest["data"]["rows"][0]["id"] == len(first["data"]["rows"])

    async def script(self) -> None:
        assert (await self._call("run_script", code=_SCRIPT))["data"]["result"] == 800

    async def job(self, read: str = "getReport") -> None:
        job = {"code": _JOB % read, "operations": ["createItem"], "idempotencyKey": uuid4().hex}
        answer = await self._call("run_write_script", **job)
        assert answer["data"]["result"] == 2

    async def job_that_pauses(self) -> None:
        """Its reads take longer than `script_seconds`."""
        await self.job("getSlowly")

    async def download(self) -> None:
        link = await self._call("getReport", size=2000, returnLink=True)
        async with self._http.get(link["data"]["url"]) as response:
            assert await response.read() == _REPORTS[2000]

    async def upload(self) -> None:
        created = (await self._call("create_upload"))["data"]
        async with self._http.put(created["url"], data=_REPORTS[500]) as response:
            assert (await response.json())["bytes"] == len(_REPORTS[500])
        await self._call("putFile", body={"upload": created["upload"]})

    async def reload(self) -> None:
        os.kill(self._server.pid, signal.SIGHUP)

    async def _call(self, tool: str, **arguments: object) -> dict:
        """Repeats a job that pauses, and a script that a busy machine has kept from its work."""
        for _ in range(_TRIES):
            result = await self._post("tools/call", {"name": tool, "arguments": arguments})
            if not result.get("isError"):
                return result["structuredContent"]
            problem = json.loads(result["content"][0]["text"])
            if problem["code"] != "job_paused" and problem.get("limit") != "script_seconds":
                break
        raise AssertionError(f"{tool} failed: {problem}")

    async def _post(self, method: str, params: dict) -> dict:
        sent = message(method, params)
        async with self._http.post(self._server.url, json=sent, headers=self._headers) as response:
            return (await response.json())["result"]


_Work = Callable[[_Caller], Awaitable[None]]

# How many of each in a minute.
_MIX: dict[_Work, int] = {
    _Caller.read: 2400,
    _Caller.write: 600,
    _Caller.list_tools: 60,
    _Caller.read_in_parts: 30,
    _Caller.script: 60,
    _Caller.job: 30,
    _Caller.job_that_pauses: 10,
    _Caller.download: 20,
    _Caller.upload: 20,
    _Caller.reload: 4,
}


def run(api_url: str, minutes: int) -> None:
    def rows() -> Iterator[list[object]]:
        spec = _document(api_url)
        with serving(TRANSOM, api_url, callers=_CALLERS, settings=_SETTINGS, spec=spec) as server:
            for minute in range(1, minutes + 1):
                cpu = server.cpu_seconds()
                memory, p99 = asyncio.run(_one_minute(server))
                os.truncate(server.folder / "log", 0)
                figures = memory, server.open_files(), *_store_megabytes(server.folder), p99 * 1e3
                yield [minute, *map(round, (*figures, server.cpu_seconds() - cpu))]

    store = ["Log of writes, MB", "Rest of the store, MB"]
    print_table(["Minute", "Memory, MB", "Open files", *store, "Read's p99, ms", "CPU, s"], rows())


def _document(api_url: str) -> dict:
    spec = api.document(api_url)
    file = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
    put = {"operationId": "putFile", "summary": "Stores a file.", "parameters": []}
    spec["paths"]["/file"] = {"put": put | {"requestBody": {"content": file}}}
    return spec


async def _one_minute(server: ServerProcess) -> tuple[float, float]:
    """The worker's median megabytes, and the seconds within which 99 of 100 reads came."""
    callers, reads, memory = count(), [], []

    async def do(work: _Work, after: float) -> None:
        await asyncio.sleep(after)
        began = time.perf_counter()
        await work(_Caller(server, http, next(callers)))
        if work is _Caller.read:
            reads.append(time.perf_counter() - began)
            memory.append(server.megabytes())

    async with aiohttp.ClientSession() as http, asyncio.TaskGroup() as tasks:
        for work, times in _MIX.items():
            for number in range(times):
                tasks.create_task(do(work, number * 60 / times))
    return median(memory), quantiles(reads, n=100)[-1]


def _store_megabytes(folder: Path) -> tuple[float, float]:
    whole = sum(file.stat().st_size for file in folder.glob("store.db*"))
    with closing(sqlite3.connect(folder / "store.db")) as connection:
        [(log,)] = connection.execute(
            "SELECT sum(pgsize) FROM dbstat WHERE name = 'transom_writes'"
        )
    return log / 1e6, (whole - log) / 1e6
