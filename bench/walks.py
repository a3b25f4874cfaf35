"""`context.items` over a long list: the memory of its checks, and its time, for each item."""

import asyncio
import gc
import time
import tracemalloc
from urllib.parse import parse_qsl

import msgspec

from bench.tables import print_table
from transom import Context, Server

_COUNTS = (10_000, 100_000, 1_000_000)
_PAGE = 500
_NUMBERS = [
    {"name": name, "in": "query", "schema": {"type": "integer"}}
    for name in ("of", "offset", "limit")
]
_DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Rows", "version": "1"},
    "paths": {"/rows": {"get": {"operationId": "listRows", "parameters": _NUMBERS}}},
}


async def _api(scope, receive, send) -> None:
    query = {name: int(value) for name, value in parse_qsl(scope["query_string"].decode())}
    numbers = range(query["of"])[query.get("offset", 0) :][:_PAGE]
    rows = [{"id": number, "title": "Fix the door", "state": "open"} for number in numbers]
    headers = [(b"content-type", b"application/json")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    body = msgspec.json.encode({"rows": rows, "total_count": query["of"]})
    await send({"type": "http.response.body", "body": body})


def run() -> None:
    header = ["Items", "Held at the last item, KB", "Bytes for each", "Microseconds for each"]
    print_table(header, asyncio.run(_measure()))


async def _measure() -> list[list[str]]:
    server = Server(
        settings={"server": {"store": ":memory:"}, "limits": {"rate": "1000000/minute"}}
    )
    server.add_openapi(_DOCUMENT, upstream=_api)

    @server.tool(effect="read")
    async def held(count: int, context: Context) -> int:
        """The bytes that are in use when the last item comes."""
        async for row in context.items("listRows", {"of": count}):
            if row["id"] == count - 1:
                gc.collect()
                size = tracemalloc.get_traced_memory()[0]
        return size

    async def walk(count: int) -> int:
        return (await server.call("held", {"count": count}))["structuredContent"]["data"]

    async def traced(count: int) -> int:
        tracemalloc.start()
        try:
            return await walk(count)
        finally:
            tracemalloc.stop()

    rows = []
    async with server.lifespan():
        await walk(2 * _PAGE)  # So that late imports are not counted.
        one_page = await traced(_PAGE)
        for count in _COUNTS:
            began = time.process_time()
            await walk(count)
            micros, size = (
                (time.process_time() - began) / count * 1e6,
                await traced(count) - one_page,
            )
            rows.append(
                [f"{count:,}", f"{size / 1000:,.0f}", f"{size / count:.1f}", f"{micros:.1f}"]
            )
    return rows
