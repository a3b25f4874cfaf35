"""An API of long lists, by offset, page number and cursor, that answers after a fixed delay."""

import asyncio
import sys
from functools import cache
from urllib.parse import parse_qsl

import httptools
import msgspec
import uvloop

_DEFAULT_PAGE = 50


@cache
def _row(number: int) -> bytes:
    state = ("open", "paid", "void")[number % 3]
    row = {"id": number, "customer": f"cus_{number % 977:06}", "state": state, "cents": number}
    return msgspec.json.encode(row | {"note": "Fix the door", "created": "2026-03-01T09:30:00Z"})


def _response(url: str) -> bytes:
    """The query gives the list's length in `of`, its page's cap, and whether it has a total."""
    path, _, text = url.partition("?")
    query = {name: int(value.removeprefix("c")) for name, value in parse_qsl(text)}
    count, size = query["of"], min(query.get("limit", _DEFAULT_PAGE), query["cap"])
    start = query.get("offset") or query.get("cursor") or (max(query.get("page", 1), 1) - 1) * size
    members = [b'"data":[%b]' % b",".join(map(_row, range(count)[start : start + size]))]
    if query["totals"]:
        members.append(b'"total":%d' % count)
    if path.startswith("/cursor"):
        following = b'"c%d"' % (start + size) if start + size < count else b"null"
        members.append(b'"next_cursor":%b' % following)
    body = b"{%b}" % b",".join(members)
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % len(body) + body


class _Connection(asyncio.Protocol):
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def connection_made(self, transport):
        self._transport = transport
        self._parser = httptools.HttpRequestParser(self)

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_url(self, url):
        self._url = url.decode()

    def on_message_complete(self):
        response = _response(self._url)
        asyncio.get_running_loop().call_later(self._seconds, self._transport.write, response)


async def _serve(port: int, seconds: float) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: _Connection(seconds), "127.0.0.1", port)
    await server.serve_forever()


uvloop.run(_serve(int(sys.argv[1]), float(sys.argv[2])))
