"""A help desk for tests of plans and approvals: its document, and a mock that keeps state."""

import copy
import json
import sqlite3
import threading
from contextlib import closing

import pytest

from support.recorder import Reply
from support.stores import SECRET
from transom import Server
from transom.store import Store

PAGE = 50

_PERSON = {"type": "object", "properties": {"id": {"type": "integer"}, "login": {"type": "string"}}}
_FIELDS = {
    "title": {"type": "string"},
    "state": {"type": "string", "enum": ["open", "closed"]},
    "priority": {"type": "integer"},
    "parent_id": {"type": "integer"},
    "phone": {"type": "string"},
    "pin": {"type": "string", "format": "password"},
}
_INPUT = {"type": "object", "properties": _FIELDS}
_OWN = {"id": {"type": "integer"}, "comments": {"type": "integer"}, "owner": _PERSON}
_TICKET = {"type": "object", "properties": _OWN | _FIELDS}
_TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
_COMMENT = {"type": "object", "properties": {"id": {"type": "integer"}} | _TEXT["properties"]}
_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
_FILTERS = (
    {"name": "page", "in": "query", "schema": {"type": "integer", "default": 1}},
    {"name": "state", "in": "query", "schema": _FIELDS["state"]},
)


def _operation(name, summary, *parameters, body=None, answer=None):
    def content(schema):
        return {"content": {"application/json": {"schema": schema}}}

    responses = {"200": {"description": "Done.", **content(answer)}} if answer else None
    return {
        "operationId": name,
        "summary": summary,
        "parameters": list(parameters),
        "responses": responses or {"204": {"description": "Done."}},
    } | ({"requestBody": content(body)} if body else {})


DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Help desk", "version": "1"},
    "paths": {
        "/tickets": {
            "get": _operation(
                "listTickets", "List tickets", *_FILTERS, answer={"type": "array", "items": _TICKET}
            ),
            "post": _operation("createTicket", "Create a ticket", body=_INPUT, answer=_TICKET),
        },
        "/tickets/{id}": {
            "get": _operation("getTicket", "Get a ticket", _ID, answer=_TICKET),
            "patch": _operation("editTicket", "Edit a ticket", _ID, body=_INPUT, answer=_TICKET),
            "put": _operation("putTicket", "Replace a ticket", _ID, body=_INPUT, answer=_TICKET),
            "delete": _operation("deleteTicket", "Delete a ticket", _ID),
        },
        "/tickets/{id}/comments": {
            "post": _operation("addComment", "Add a comment", _ID, body=_TEXT, answer=_COMMENT)
        },
    },
}

CLOSE_ALL = """
for ticket in await items("listTickets", {"state": "open"}):
    await call("editTicket", {"id": ticket["id"], "body": {"state": "closed"}})
"""


class HelpDesk:
    """The `reply` of a `Recorder`. `writes` has each write's method, path and body."""

    def __init__(self, tickets=12):
        self.tickets = {n: self._new(n, {"title": f"Ticket {n}"}) for n in range(1, tickets + 1)}
        self.comments = []
        self.writes = []
        self._last_id = tickets
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            body = request.json if request.body else None
            if request.method != "GET":
                self.writes.append((request.method, request.path, body))
            return copy.deepcopy(self._answer(request, body))

    def _answer(self, request, body):
        _, _, *rest = request.path.split("/")
        if not rest and request.method == "POST":
            self._last_id += 1
            self.tickets[self._last_id] = self._new(self._last_id, body or {})
            return Reply(self.tickets[self._last_id], 201)
        if not rest:
            return self._list(dict(request.query))
        if (ticket := self.tickets.get(int(rest[0]))) is None:
            return Reply({"message": "no such ticket"}, 404)
        if rest[1:]:
            self.comments.append((ticket["id"], body["text"]))
            ticket["comments"] += 1
            return Reply({"id": len(self.comments)} | body, 201)
        if request.method == "DELETE":
            del self.tickets[ticket["id"]]
            return Reply(b"", 204)
        if request.method == "PUT":
            ticket = self.tickets[ticket["id"]] = {name: ticket[name] for name in _OWN}
        ticket |= body or {}
        return Reply(ticket)

    def _list(self, query):
        found = [t for t in self.tickets.values() if query.get("state") in (None, t.get("state"))]
        start = (int(query.get("page", 1)) - 1) * PAGE
        return Reply(found[start : start + PAGE], headers={"X-Total-Count": str(len(found))})

    def _new(self, number, fields):
        owner = {"id": 7, "login": "sam", "open_tickets": number}
        own = {"id": number, "comments": 0, "owner": owner}
        return own | {"state": "open", "priority": 1, "phone": f"555-01{number:02}"} | fields


@pytest.fixture
def desk(upstream):
    upstream.reply = HelpDesk()
    return upstream.reply


def desk_server(url, store=":memory:", **tables):
    tables["server"] = {"store": store, "secret": SECRET} | tables.get("server", {})
    tables["tools"] = {"scripts": True} | tables.get("tools", {})
    tables["limits"] = {"rate": "100000/minute"} | tables.get("limits", {})
    server = Server(settings=tables)
    server.add_openapi(copy.deepcopy(DOCUMENT), upstream=url)
    return server


def desk_config(folder, url, store=":memory:", more=""):
    """The text of a `transom.toml` for `folder`, where the document is put."""
    (folder / "helpdesk.json").write_text(json.dumps(DOCUMENT))
    return f"""
        server = {{ store = "{store}", secret = "{SECRET}" }}
        api.spec = "helpdesk.json"
        upstream.url = "{url}"
        tools.scripts = true
        limits.rate = "100000/minute"
        {more}
    """


def let_time_pass(store, monkeypatch, seconds):
    """Moves the server's clock on, and ages all that is in the SQLite file `store`."""
    monkeypatch.setattr(Store, "now", lambda self, now=Store.now: now(self) + seconds)
    with closing(sqlite3.connect(store)) as connection, connection:
        for table in ("transom_records", "transom_chunks", "transom_reservations"):
            connection.execute(f"UPDATE {table} SET expires = expires - ?", (seconds,))


def preview(client, code):
    """The `data` of a preview."""
    return client.call("preview_script", {"code": code}).data


def run_plan(client, plan, /, **more):
    arguments = {"plan": plan["plan"], "summary": plan["summary"]}
    return client.call("run_write_script", arguments | more)
