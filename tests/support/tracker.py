"""A small issue tracker for tests of scripts: its document, and a mock that keeps state."""

import json
from collections import Counter

import pytest

from support.recorder import Reply
from support.stores import SECRET
from transom import Server

PAGE = 10

_ISSUE = {
    "type": "object",
    "properties": {
        "id": {"type": "integer"},
        "label": {"type": "string", "enum": ["bug", "docs", "idea"]},
        "closed_at": {"type": ["string", "null"]},
        "author": {"type": "object", "properties": {"login": {"type": "string"}, "email": {}}},
    },
}
_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
_PAGE = {"name": "page", "in": "query", "schema": {"type": "integer", "default": 1}}
_OBJECT = {"content": {"application/json": {"schema": {"type": "object"}}}}


def _operation(name, tag, *parameters, answer=None, **more):
    content = {"content": {"application/json": {"schema": answer}}} if answer else _OBJECT
    responses = {"200": {"description": "Done.", **content}}
    return {
        "operationId": name,
        "tags": [tag],
        "parameters": parameters,
        "responses": responses,
    } | more


DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Tracker", "version": "1"},
    "paths": {
        "/issues": {
            "get": _operation(
                "listIssues", "issues", _PAGE, answer={"type": "array", "items": _ISSUE}
            )
        },
        "/issues/{id}": {
            "get": _operation("getIssue", "issues", _ID, answer=_ISSUE),
            "delete": _operation("deleteIssue", "issues", _ID),
        },
        "/notes": {"post": _operation("addNote", "notes", requestBody=_OBJECT)},
        "/coin": {"get": _operation("tossCoin", "coins")},
    },
}


class Tracker:
    """The `reply` of a `Recorder`. Each toss of its coin differs from the last."""

    def __init__(self, issues=25):
        author = {"login": "sam", "email": "sam@example.com"}
        self.issues = [
            {"id": n, "label": ("bug", "docs", "idea")[n % 3], "author": author}
            for n in range(1, issues + 1)
        ]
        self.notes = []
        self.reads = Counter()

    def __call__(self, request):
        if request.method == "POST":
            self.notes.append(request.json)
            return Reply({"number": len(self.notes)}, 201)
        self.reads[request.path] += 1
        if request.path == "/coin":
            return Reply({"toss": self.reads["/coin"]})
        if request.path == "/issues":
            page = int(dict(request.query).get("page", 1))
            headers = {"X-Total-Count": str(len(self.issues))}
            return Reply(self.issues[(page - 1) * PAGE : page * PAGE], headers=headers)
        number = int(request.path.rpartition("/")[2])
        if number > len(self.issues):
            return Reply({"message": "no such issue"}, 404)
        return Reply(self.issues[number - 1])


@pytest.fixture
def tracker(upstream):
    upstream.reply = Tracker()
    return upstream.reply


def tracker_server(url, store=":memory:", **tables):
    tables["tools"] = {"scripts": True} | tables.get("tools", {})
    tables["limits"] = {"rate": "100000/minute"} | tables.get("limits", {})
    server = Server(settings={"server": {"store": store, "secret": SECRET}, **tables})
    server.add_openapi(json.loads(json.dumps(DOCUMENT)), upstream=url)
    return server


def tracker_config(folder, url, store=":memory:", more="", secrets=(SECRET,)):
    """The text of a `transom.toml` for `folder`, where the document is put."""
    (folder / "tracker.json").write_text(json.dumps(DOCUMENT))
    return f"""
        server = {{ store = "{store}", secret = {json.dumps(secrets)} }}
        api.spec = "tracker.json"
        upstream.url = "{url}"
        tools.scripts = true
        limits.rate = "100000/minute"
        {more}
    """
