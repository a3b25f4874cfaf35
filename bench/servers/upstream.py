"""The API itself, bare enough that it is never what is measured."""

import asyncio
import sys
from functools import cache

import httptools
import uvloop

from bench.api import CUSTOMER_KEY, report


@cache
def _response(kilobytes: int) -> bytes:
    return _http(report(kilobytes))


def _http(body: bytes, status: bytes = b"200 OK") -> bytes:
    head = b"HTTP/1.1 %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % (status, len(body)) + body


_KEY = CUSTOMER_KEY.encode()
_TOKEN = _http(b'{"access_token":"%s-token","token_type":"Bearer","expires_in":3600}' % _KEY)
_ACCOUNT = _http(b'{"id":"42"}')
_REFUSAL = _http(b"{}", b"401 Unauthorized")


class _Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self._transport = transport
        self._parser = httptools.HttpRequestParser(self)

    def data_received(self, data):
        self._received = data
        self._parser.feed_data(data)

    def on_url(self, url):
        self._path = url.partition(b"?")[0]

    def on_message_complete(self):
        size = self._path.rpartition(b"/")[2]
        response = _response(int(size) if size.isdigit() else 1)
        if self._path.endswith((b"/login", b"/token")):
            self._send(_TOKEN)
        elif self._path.endswith(b"/me"):
            self._send(_ACCOUNT if _KEY in self._received else _REFUSAL)
        elif self._path.startswith(b"/slow/"):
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
