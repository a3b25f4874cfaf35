"""An API of 2 KB tickets that never change. `/requests` gives its requests since the last time."""

from functools import cache
from urllib.parse import parse_qsl

import msgspec

from bench.servers.delayed import serve

_requests: list[tuple[str, str]] = []


def _person(number: int) -> dict:
    login = f"agent{number}"
    links = {f"{name}_url": f"https://desk.example/{login}/{name}" for name in ("html", "avatar")}
    return {"id": number, "login": login, "email": f"{login}@desk.example", "active": True} | links


@cache
def _ticket(number: int) -> bytes:
    ticket = {
        "id": number,
        "title": f"The export of report {number} times out",
        "state": "open",
        "priority": number % 4,
        "description": "It stops after a minute, and the page shows no error. " * 20,
        "url": f"https://desk.example/tickets/{number}",
        "author": _person(number % 97),
        "assignee": _person(number % 7),
        "labels": [{"id": n, "name": f"label {n}", "color": "888888"} for n in range(3)],
        "comments": number % 11,
        "locked": False,
    }
    times = {f"{name}_at": "2026-03-01T09:30:00Z" for name in ("created", "updated", "due")}
    return msgspec.json.encode(ticket | times)


def _body(method: str, url: str) -> bytes:
    """A list's query gives its length in `of`."""
    if url == "/requests":
        body = msgspec.json.encode(_requests)
        _requests.clear()
        return body
    _requests.append((method, url))
    path, _, text = url.partition("?")
    if path != "/tickets":
        return _ticket(int(path.rpartition("/")[2]))
    query = {name: int(value) for name, value in parse_qsl(text)}
    page = range(query["of"])[query.get("offset", 0) :][: query.get("limit", 100)]
    return b'{"data":[%b],"total":%d}' % (b",".join(map(_ticket, page)), query["of"])


serve(_body)
