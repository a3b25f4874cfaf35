"""The API itself, bare enough that it is never what is measured."""

import asyncio
import sys
from functools import cache

import httptools
import uvloop

from bench.api import report


@cache
def _response(kilobytes: int) -> bytes:
    body = report(kilobytes)
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % len(body) + body


class _Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self._transport = transport
        self._parser = httptools.HttpRequestParser(self)

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_url(self, url):
        self._path = url.partition(b"?")[0]

    def on_message_complete(self):
        size = self._path.rpartition(b"/")[2]
        response = _response(int(size) if size.isdigit() else 1)
        if self._path.startswith(b"/slow/"):
            asyncio.get_running_loop().call_later(1, self._send, response)
        else:
            self._send(response)

    def _send(self, response):
        if not self._transport.is_closing():
            self._transport.write(response)


async def _serve(port: int) -> None:
    loop = asyncio.get_running_loop()
    await (await loop.create_server(_Connection, "127.0.0.1", port, backlog=4096)).serve_forever()


uvloop.run(_serve(int(sys.argv[1])))
