"""`items` in a script, against an API with latency: its time, beside the least that is possible."""

import time
from math import ceil
from statistics import median
from typing import NamedTuple

from bench.processes import TRANSOM, ServerProcess, message, mock_api, serving
from bench.tables import print_table

_LATENCY = 0.1
_AT_ONCE = 8
_KEEPS = "sum(row['cents'] for row in await items({!r}, {}))"
_EACH = """
cents = [0]
def add(row):
    cents[0] += row["cents"]
await items({!r}, {}, each=add)
cents[0]
"""


class _List(NamedTuple):
    style: str
    count: int
    cap: int
    """The most that the API puts on a page."""
    each: bool = False
    has_total: bool = True
    is_documented: bool = True

    @property
    def operation(self) -> str:
        return f"{self.style}_{self.cap if self.is_documented else 'any'}"

    @property
    def title(self) -> str:
        remarks = {
            "`each`": self.each,
            "no total": not self.has_total,
            "no maximum in the document": not self.is_documented,
        }
        title = f"{self.count:,} by {self.style}, {self.cap:,} a page"
        return ", ".join([title, *(remark for remark, holds in remarks.items() if holds)])

    @property
    def floor(self) -> float:
        pages = ceil(self.count / self.cap)
        return _LATENCY * (pages if self.style == "cursor" else ceil(pages / _AT_ONCE))


_LISTS = (
    *(_List(style, 10_000, cap) for cap in (100, 200, 500) for style in ("offset", "page")),
    _List("cursor", 10_000, 200),
    _List("cursor", 10_000, 500, has_total=False),
    _List("offset", 100_000, 500, each=True),
    _List("page", 37_123, 250, each=True),
    _List("page", 10_000, 100, is_documented=False),
    _List("offset", 10_000, 100, has_total=False),
    _List("page", 37_123, 250, has_total=False),
)


def run(rounds: int) -> None:
    with mock_api("lists", _LATENCY) as url:
        settings = "tools.scripts = true\n"
        with serving(TRANSOM, url, spec=_document(url), settings=settings) as server:
            _read(server, _List("offset", 1000, 100))  # So that late imports are not counted.
            header = ["List", "Seconds", "Floor", "Ratio", "Worker's CPU, µs an item"]
            print_table(header, (_row(server, each, rounds) for each in _LISTS))


def _row(server: ServerProcess, the_list: _List, rounds: int) -> list[str]:
    before = server.cpu_seconds()
    seconds = median(_read(server, the_list) for _ in range(rounds))
    micros = (server.cpu_seconds() - before) / rounds / the_list.count * 1e6
    ratio = seconds / the_list.floor
    return [
        the_list.title,
        f"{seconds:.2f}",
        f"{the_list.floor:.1f}",
        f"{ratio:.2f}",
        f"{micros:.0f}",
    ]


def _read(server: ServerProcess, the_list: _List) -> float:
    arguments = {"of": the_list.count, "cap": the_list.cap, "totals": int(the_list.has_total)}
    code = (_EACH if the_list.each else _KEEPS).format(the_list.operation, arguments)
    began = time.perf_counter()
    result = server.post(message("tools/call", {"name": "run_script", "arguments": {"code": code}}))
    if result.get("isError") or result["structuredContent"]["data"]["result"] != sum(
        range(the_list.count)
    ):
        raise SystemExit(f"{the_list.title} was read wrongly: {result['content'][0]['text']}")
    return time.perf_counter() - began


def _document(url: str) -> dict:
    paths = {}
    for each in _LISTS:
        schemas = {name: {"type": "integer"} for name in ("of", "cap", "totals", "limit")}
        schemas[each.style] = {"type": "string" if each.style == "cursor" else "integer"}
        schemas["limit"] |= {"maximum": each.cap} if each.is_documented else {}
        parameters = [{"name": name, "in": "query", "schema": one} for name, one in schemas.items()]
        operation = {"operationId": each.operation, "summary": "Lists.", "parameters": parameters}
        paths[f"/{each.operation}"] = {"get": operation}
    info = {"title": "Lists", "version": "1"}
    return {"openapi": "3.1.0", "info": info, "servers": [{"url": url}], "paths": paths}
