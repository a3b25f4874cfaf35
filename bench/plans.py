"""What a preview costs beside its reads, how that grows, and what running its plan adds."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from statistics import median
from typing import NamedTuple
from uuid import uuid4

import aiohttp

from bench.processes import TRANSOM, ServerProcess, mock_api, serving
from bench.scripts import timed
from bench.tables import print_table, with_spread

_AT_ONCE = 8
_LATENCIES = (0.05, 0.02)
_PREVIEWED, _FEW, _MANY, _RUN = 500, 100, 1000, 100
# By default a script makes 1,000 calls, and the pages of its list count among them.
_SETTINGS = "tools.scripts = true\nlimits.script_calls = 2100\n"
_START = """
import asyncio
rows = await items("listTickets", {{"of": {}}})
async def close(row):
    await call("editTicket", {{"id": row["id"], "body": {{"state": "closed"}}}})
async def delete(row):
    await call("deleteTicket", {{"id": row["id"]}})
async def read_and_close(row):
    await close(await call("getTicket", {{"id": row["id"]}}))
"""
_SCRIPTS = {
    "Edits in a loop": "for row in rows:\n    await close(row)",
    "Edits, gathered": "await asyncio.gather(*[close(row) for row in rows])",
    "Deletes in a loop": "for row in rows:\n    await delete(row)",
    "Reads and edits, gathered": "await asyncio.gather(*[read_and_close(row) for row in rows])",
}
_PLAIN = tuple(_SCRIPTS)[:2]


class _Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    data: dict
    answer_bytes: int
    reads: list[str]
    writes: Counter[str]


def run(rounds: int) -> None:
    header = [f"Preview of {_PREVIEWED} changes", "Latency, ms", "Reads", "Bare reads, s"]
    header += ["Preview, s", "Ratio", "CPU, s", "Answer, bytes"]
    print_table(header, (row for each in _LATENCIES for row in _beside_reads(each, rounds)))
    with mock_api("tickets", min(_LATENCIES)) as url:
        header = [f"Preview of {_FEW} / {_MANY:,} changes", "Seconds", "CPU, s", "More memory, MB"]
        print_table(header, (_growth(url, title, rounds) for title in _PLAIN))
        with _server(url) as server:
            header = [f"Run of {_RUN} changes, with `code` / as a plan", "Seconds", "CPU, s"]
            print_table(header, (_beside_code(server, url, title, rounds) for title in _PLAIN))


def _beside_reads(latency: float, rounds: int) -> Iterator[list[object]]:
    with mock_api("tickets", latency) as url, _server(url) as server:
        for title in _SCRIPTS:
            _preview(server, url, title, _AT_ONCE)  # So that late imports are not counted.
            previews, bare = [], []
            for _ in range(rounds):
                previews.append(_preview(server, url, title, _PREVIEWED))
                bare.append(asyncio.run(_read_bare(url, previews[-1].reads)))
            ratios = [each.seconds / floor for each, floor in zip(previews, bare, strict=True)]
            yield [
                title,
                f"{latency * 1e3:.0f}",
                f"{len(previews[-1].reads):,}",
                f"{median(bare):.2f}",
                f"{median(each.seconds for each in previews):.2f}",
                with_spread(ratios, 2),
                f"{median(each.cpu_seconds for each in previews):.2f}",
                f"{previews[-1].answer_bytes:,}",
            ]


def _growth(url: str, title: str, rounds: int) -> list[str]:
    few, many = (
        [_on_new_server(url, title, count) for _ in range(rounds)] for count in (_FEW, _MANY)
    )
    return [title, *map(_compared, zip(*few, strict=True), zip(*many, strict=True))]


def _on_new_server(url: str, title: str, count: int) -> tuple[float, float, float]:
    """A preview's seconds, CPU and memory. An older server would reuse memory that it has freed."""
    with _server(url) as server:
        _preview(server, url, title, 1)
        before = sum(each.megabytes() for each in server.with_children())
        cost = _preview(server, url, title, count)
        peak = sum(each.peak_megabytes() for each in server.with_children())
    return cost.seconds, cost.cpu_seconds, peak - before


def _beside_code(server: ServerProcess, url: str, title: str, rounds: int) -> list[str]:
    costs = []
    for _ in range(rounds):
        plan = _preview(server, url, title, _RUN).data
        code = {"code": _code(title, _RUN), "operations": ["editTicket"]}
        for arguments in (code, {name: plan[name] for name in ("plan", "summary")}):
            key = {"idempotencyKey": uuid4().hex}
            costs.append(_cost(server, url, "run_write_script", arguments | key))
            if list(costs[-1].writes.values()) != [1] * _RUN:
                raise SystemExit(f"{title} did not write each ticket once: {costs[-1].data}")
    seconds, cpu, *_ = zip(*costs, strict=True)
    return [title, _compared(seconds[::2], seconds[1::2]), _compared(cpu[::2], cpu[1::2])]


def _compared(first: Sequence[float], second: Sequence[float]) -> str:
    one, other = median(first), median(second)
    return f"{one:.2f} / {other:.2f} (× {other / one:.1f})"


def _preview(server: ServerProcess, url: str, title: str, count: int) -> _Cost:
    cost = _cost(server, url, "preview_script", {"code": _code(title, count)})
    is_whole = cost.data["complete"] and cost.data["count"] == count and len(cost.reads) > count
    if cost.writes or not is_whole:
        raise SystemExit(f"{title} was previewed wrongly: {cost.data}")
    return cost


def _cost(server: ServerProcess, url: str, tool: str, arguments: dict) -> _Cost:
    asyncio.run(_take_requests(url))
    before = sum(each.cpu_seconds() for each in server.with_children())
    seconds, answer = timed(server, 0, tool, arguments)
    cpu = sum(each.cpu_seconds() for each in server.with_children()) - before
    requests = asyncio.run(_take_requests(url))
    reads = [path for method, path in requests if method == "GET"]
    writes = Counter(path for method, path in requests if method != "GET")
    return _Cost(seconds, cpu, answer["data"], len(json.dumps(answer)), reads, writes)


async def _take_requests(url: str) -> list[list[str]]:
    async with aiohttp.request("GET", f"{url}/requests") as response:
        return await response.json()


async def _read_bare(url: str, paths: Sequence[str]) -> float:
    """The seconds that these reads take a client that does nothing with their answers."""
    waiting = iter(paths)

    async def read() -> None:
        for path in waiting:
            async with session.get(path, raise_for_status=True) as response:
                await response.read()

    async with aiohttp.ClientSession(url) as session:
        began = time.perf_counter()
        await asyncio.gather(*(read() for _ in range(_AT_ONCE)))
        return time.perf_counter() - began


def _code(title: str, count: int) -> str:
    return f"{_START.format(count)}{_SCRIPTS[title]}\nlen(rows)"


def _server(url: str) -> AbstractContextManager[ServerProcess]:
    return serving(TRANSOM, url, spec=_document(url), settings=_SETTINGS)


def _document(url: str) -> dict:
    integer, text = {"type": "integer"}, {"type": "string"}
    fields = {"title": text, "state": text, "description": text, "priority": integer}
    body, ticket = (
        {"content": {"application/json": {"schema": {"type": "object", "properties": each}}}}
        for each in (fields, {"id": integer} | fields)
    )
    one = {
        "parameters": [{"name": "id", "in": "path", "required": True, "schema": integer}],
        "responses": {"200": {"description": "The ticket."} | ticket},
    }
    schemas = {"of": integer, "offset": integer, "limit": integer | {"maximum": 100}}
    query = [{"name": name, "in": "query", "schema": schema} for name, schema in schemas.items()]
    paths = {
        "/tickets": {"get": {"operationId": "listTickets", "parameters": query}},
        "/tickets/{id}": {
            "get": one | {"operationId": "getTicket"},
            "patch": one | {"operationId": "editTicket", "requestBody": body},
            "delete": one | {"operationId": "deleteTicket"},
        },
    }
    for item in paths.values():
        for operation in item.values():
            operation["summary"] = "Works on tickets."
    info = {"title": "Tickets", "version": "1"}
    return {"openapi": "3.1.0", "info": info, "servers": [{"url": url}], "paths": paths}
