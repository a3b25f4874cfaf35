"""Serves an API whose answers come after a fixed delay. The arguments are its port and delay."""

import asyncio
import sys
from collections.abc import Callable

import httptools
import uvloop

_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"


class _Connection(asyncio.Protocol):
    def __init__(self, body_of: Callable[[str, str], bytes], seconds: float) -> None:
        self._body_of, self._seconds = body_of, seconds

    def connection_made(self, transport):
        self._transport = transport
        self._parser = httptools.HttpRequestParser(self)

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_url(self, url):
        self._url = url.decode()

    def on_message_complete(self):
        body = self._body_of(self._parser.get_method().decode(), self._url)
        response = _HEAD % len(body) + body
        asyncio.get_running_loop().call_later(self._seconds, self._transport.write, response)


def serve(body_of: Callable[[str, str], bytes]) -> None:
    """`body_of` gives the JSON for a request's method and URL."""
    port, seconds = int(sys.argv[1]), float(sys.argv[2])

    async def forever() -> None:
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: _Connection(body_of, seconds), "127.0.0.1", port)
        await server.serve_forever()

    uvloop.run(forever())
