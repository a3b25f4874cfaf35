"""Servers that work in bytes, for answers that no HTTP library would give."""

import asyncio
import time
from contextlib import asynccontextmanager, suppress


@asynccontextmanager
async def raw_server(handle, tls=None, port=0):
    """Runs `handle(reader, writer)` for each connection, and yields the port."""
    tasks = []

    async def serve(reader, writer):
        try:
            with suppress(OSError, asyncio.IncompleteReadError):
                await handle(reader, writer)
        finally:
            writer.close()

    def accept(reader, writer):
        tasks.append(asyncio.create_task(serve(reader, writer)))

    server = await asyncio.start_server(accept, "127.0.0.1", port, ssl=tls, backlog=1024)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


@asynccontextmanager
async def raw_upstream(answer, tls=None, port=0):
    """Runs `answer(writer)` once a request's head has come, and yields the URL."""

    async def handle(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        await answer(writer)

    async with raw_server(handle, tls, port) as bound:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{bound}"


def head(*headers, status=200):
    lines = [f"HTTP/1.1 {status} X", "Content-Type: application/json", "Connection: close"]
    return "\r\n".join([*lines, *headers, "", ""]).encode()


async def answer_ok(writer):
    writer.write(head("Content-Length: 2") + b"{}")


async def relay(reader, writer, port, flowing=None):
    """Joins a connection to a local port. Nothing passes while the event `flowing` is clear."""
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)

    async def pump(source, sink):
        try:
            while piece := await source.read(65536):
                if flowing:
                    await flowing.wait()
                sink.write(piece)
        finally:
            sink.close()

    await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))


async def eventually(condition, seconds=60):
    """The first true value of `condition()`, which may be a coroutine."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value := (await value if asyncio.iscoroutine(value) else value):
            return value
        assert time.monotonic() < deadline, "gave up waiting"
        await asyncio.sleep(0.02)
