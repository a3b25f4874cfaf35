"""An API of long lists, by offset, page number and cursor, that answers after a fixed delay."""

from functools import cache
from urllib.parse import parse_qsl

import msgspec

from bench.servers.delayed import serve

_DEFAULT_PAGE = 50


@cache
def _row(number: int) -> bytes:
    state = ("open", "paid", "void")[number % 3]
    row = {"id": number, "customer": f"cus_{number % 977:06}", "state": state, "cents": number}
    return msgspec.json.encode(row | {"note": "Fix the door", "created": "2026-03-01T09:30:00Z"})


def _body(method: str, url: str) -> bytes:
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
    return b"{%b}" % b",".join(members)


serve(_body)
