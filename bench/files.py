"""Ten downloads and ten uploads of 50 MB at once: what they add to a worker's memory."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from zlib import crc32

import aiohttp
from aiohttp import web

from bench.processes import TRANSOM, ServerProcess, free_port, message, serving
from bench.tables import print_table

EACH_WAY = 10
_MEGABYTES = 50
_BLOCK = random.Random(0).randbytes(1_000_000)
_FILE = {"type": "string", "format": "binary"}
_BODIES = {
    "putFile": {"application/octet-stream": {"schema": _FILE}},
    "postForm": {"multipart/form-data": {"schema": {"properties": {"file": _FILE}}}},
}
# Each of the twenty callers has one file.
_SETTINGS = """
files.links = true
limits.stored_bytes = 2_000_000_000
"""


def run() -> None:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with serving(TRANSOM, url, callers=2 * EACH_WAY, settings=_SETTINGS, spec=_spec(url)) as server:
        row = asyncio.run(_measure(server, port))
    print_table(
        ["Transfers at once", "Before, MB", "Added at the peak, MB", "CPU, s", "Took, s"], [row]
    )


def _spec(url: str) -> dict:
    def operation(name: str, **more: object) -> dict:
        return {"operationId": name, "summary": name, "parameters": [], **more}

    paths = {"/getFile": {"get": operation("getFile")}} | {
        f"/{name}": {"post": operation(name, requestBody={"content": content})}
        for name, content in _BODIES.items()
    }
    info = {"title": "Files", "version": "1"}
    return {"openapi": "3.0.3", "info": info, "servers": [{"url": url}], "paths": paths}


async def _measure(server: ServerProcess, port: int) -> list[object]:
    runner = web.AppRunner(_api(), access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    expected = await _checksum(_blocks(_MEGABYTES))
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=900)) as http:

        async def call(caller: int, tool: str, **arguments: object) -> object:
            sent = message("tools/call", {"name": tool, "arguments": arguments})
            async with http.post(server.url, json=sent, headers=server.headers(caller)) as response:
                result = (await response.json())["result"]
            assert not result.get("isError"), result
            return result["structuredContent"]["data"]

        async def download(caller: int) -> int:
            async with http.get((await call(caller, "getFile"))["url"]) as response:
                return await _checksum(response.content.iter_any())

        async def upload(caller: int, megabytes: int) -> int:
            created = await call(caller, "create_upload")
            (await http.put(created["url"], data=_blocks(megabytes))).raise_for_status()
            file = {"upload": created["upload"]}
            if caller % 2:
                return await call(caller, "postForm", body={"file": file})
            return await call(caller, "putFile", body=file)

        await upload(0, 0)  # So that late imports are not counted.
        before, cpu, began = server.megabytes(), server.cpu_seconds(), time.perf_counter()
        checksums = await asyncio.gather(
            *(download(caller) for caller in range(EACH_WAY)),
            *(upload(EACH_WAY + caller, _MEGABYTES) for caller in range(EACH_WAY)),
        )
    await runner.cleanup()
    assert set(checksums) == {expected}
    figures = before, server.peak_megabytes() - before, server.cpu_seconds() - cpu
    title = f"{EACH_WAY} down and {EACH_WAY} up, of {_MEGABYTES} MB"
    return [title, *(f"{figure:.0f}" for figure in (*figures, time.perf_counter() - began))]


def _api() -> web.Application:
    async def get_file(_: web.Request) -> web.Response:
        return web.Response(body=_blocks(_MEGABYTES), content_type="application/zip")

    async def put_file(request: web.Request) -> web.Response:
        return web.json_response(await _checksum(request.content.iter_any()))

    async def post_form(request: web.Request) -> web.Response:
        part, checksum = await (await request.multipart()).next(), 0
        while chunk := await part.read_chunk(2**18):
            checksum = crc32(chunk, checksum)
        return web.json_response(checksum)

    app = web.Application()
    app.add_routes(
        [
            web.get("/getFile", get_file),
            web.post("/putFile", put_file),
            web.post("/postForm", post_form),
        ]
    )
    return app


async def _blocks(megabytes: int) -> AsyncIterator[bytes]:
    for _ in range(megabytes):
        yield _BLOCK


async def _checksum(pieces: AsyncIterator[bytes]) -> int:
    checksum = 0
    async for piece in pieces:
        checksum = crc32(piece, checksum)
    return checksum
