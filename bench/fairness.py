"""One caller's heavy load: how long another's small read waits, and the worker's peak memory."""

import json
import socket
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPResponse
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

from bench import api
from bench.load import get
from bench.processes import TRANSOM, ServerProcess, message, serving
from bench.tables import print_table

_CAP = ("prlimit", f"--as={2 * 2**30}")
_LIST_KILOBYTES = 32_500
_HOLD_SECONDS = 3
_SCRIPTS = "tools.scripts = true\n"
_GATHER = """
import asyncio
async def rows():
    return len((await call("getReport", {"size": 18_000}))["rows"])
sum(await asyncio.gather(*[rows() for _ in range(8)]))
"""
_TREE = {"$ref": "#/components/schemas/Tree"}
_BODIES = {
    "sendWords": {"type": "array", "items": {"type": "string", "pattern": r"(?=.*\d)[a-z]"}},
    "sendTree": _TREE,
    "sendAnything": {},
}


@dataclass(frozen=True)
class Load:
    title: str
    body: bytes
    """`@N@` in it becomes each connection's number."""
    connections: int = 1
    signed_in: bool = True
    finishes: bool = True
    reads: bool = True
    tools: int = 4
    settings: str = ""


def run(api_url: str, only: str) -> None:
    """`only` is a part of the titles of the loads to run."""
    for size in (_LIST_KILOBYTES, 18_000):  # The API builds each once.
        build_opener(ProxyHandler({})).open(f"{api_url}/reports/{size}").read()
    head = ["One caller sends", "Another waits at most, s", "Peak, MB", "The load's answers"]
    print_table(head, (_measure(load, api_url) for load in _loads() if only in load.title))


def _loads() -> Iterator[Load]:
    def call(tool: str, arguments: str) -> bytes:
        params = {"name": tool, "arguments": "@"}
        return json.dumps(message("tools/call", params)).replace('"@"', arguments).encode()

    def write(tool: str, body: str) -> bytes:
        return call(tool, f'{{"idempotencyKey":"key-@N@","body":{body}}}')

    words = json.dumps(["a" * 4000] * 1000)
    yield Load("1,000 long strings against a look-ahead", write("sendWords", words))
    leaves = '{"name":"a leaf among many"},' * 4000
    tree = f'{{"children":[{leaves}' * 50 + '{"name":true}' + "]}" * 50
    yield Load("6 MB, 100 deep, with one bad leaf", write("sendTree", tree))

    arrays = write("sendAnything", "[" + "[]," * 5_300_000 + "[]]")
    yield Load("5 × 16 MB of empty arrays, with no key", arrays, 5, signed_in=False)
    yield Load("5 × 16 MB of empty arrays", arrays, 5)
    densest = write("sendAnything", "[" + '{"a":[1,2,3,4,5,6]},' * 249_000 + "[]]")
    yield Load("5 bodies with the most values allowed", densest, 5)
    text = write("createItem", json.dumps({"note": "x" * 16_000_000}))
    yield Load("100 × 16 MB that never end, with no key", text, 100, False, finishes=False)
    yield Load("100 × 16 MB that never end", text, 100, finishes=False)

    read = call("getReport", json.dumps({"size": _LIST_KILOBYTES}))
    yield Load("1 read of a 32 MB list", read)
    yield Load("10 reads of a 32 MB list", read, 10)
    yield Load("100 writes of 16 MB", text, 100)
    for title, tool, more in (
        ("jobs", "run_write_script", {"operations": [], "idempotencyKey": "key-@N@"}),
        ("read scripts", "run_script", {}),
    ):
        script = call(tool, json.dumps(more | {"code": _GATHER}))
        yield Load(f"4 {title} that each gather 8 reads of 18 MB", script, 4, settings=_SCRIPTS)
    batch = json.dumps([message("tools/list", {})] * 20).encode()
    yield Load("25 batches of 20 long lists, never read", batch, 25, reads=False, tools=2000)


def _measure(load: Load, api_url: str) -> list[str]:
    spec = _document(api_url, load.tools)
    with (
        serving(
            TRANSOM, api_url, callers=2, under=_CAP, spec=spec, settings=load.settings
        ) as server,
        ThreadPoolExecutor(load.connections) as pool,
    ):
        # What is built at first use, once, is no part of the load.
        _small_read(server)
        server.post(message("tools/list", {}))
        sent = [pool.submit(_send, server, load, number) for number in range(load.connections)]
        waits = [_small_read(server)]
        while not all(each.done() for each in sent):
            time.sleep(0.01)
            waits.append(_small_read(server))
        outcomes = Counter(each.result() for each in sent).most_common()
        answers = ", ".join(f"{count} {outcome}" for outcome, count in outcomes)
        return [load.title, f"{max(waits):.2f}", f"{server.peak_megabytes():.0f}", answers]


def _small_read(server: ServerProcess) -> float:
    workload, began = get(1), time.perf_counter()
    result = server.post(workload.request(server, modern=False)[1], server.headers(caller=1))
    if result.get("structuredContent", {}).get("data") != workload.answer:
        raise SystemExit(f"A small read failed: {result}")
    return time.perf_counter() - began


def _send(server: ServerProcess, load: Load, number: int) -> str:
    start = load.body[:200].replace(b"@N@", b"%03d" % number)
    headers = server.headers() | {"Host": "localhost", "Content-Length": len(load.body)}
    if not load.signed_in:
        del headers["Authorization"]
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 120) as connection:
        with suppress(ConnectionError):
            connection.sendall(f"POST /mcp HTTP/1.1\r\n{head}\r\n".encode() + start)
            connection.sendall(memoryview(load.body)[200 : None if load.finishes else -1])
        if not (load.finishes and load.reads):
            time.sleep(_HOLD_SECONDS)
            return "left open"
        response = HTTPResponse(connection)
        response.begin()
        reply = json.load(response)
    if response.status != 200:
        return reply["error"].get("data", {}).get("code") or f"status {response.status}"
    result = reply["result"]
    return json.loads(result["content"][0]["text"])["code"] if result.get("isError") else "ok"


def _document(api_url: str, tools: int) -> dict:
    spec = api.document(api_url, tools)
    fields = {"name": {"type": "string"}, "children": {"type": "array", "items": _TREE}}
    spec["components"] = {"schemas": {"Tree": {"type": "object", "properties": fields}}}
    for name, schema in _BODIES.items():
        body = {"content": {"application/json": {"schema": schema}}}
        operation = spec["paths"]["/items"]["post"] | {"operationId": name, "requestBody": body}
        spec["paths"][f"/{name}"] = {"post": operation}
    return spec
