"""An API whose people have several workspaces, named by the header `X-Workspace`."""

from collections import defaultdict

from support.documents import body, document, query
from support.recorder import Reply
from support.vendor import ALICE, BOB, PASSTHROUGH

HEADER = {"X-Workspace": "{caller.workspace}"}
# With so short a cache, every check asks the API.
WORKSPACES = {"list": "GET /workspaces", "name": "/name", "seconds": 1e-6}
AUTH = {"passthrough": PASSTHROUGH, "workspaces": WORKSPACES}

_KEY = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}
_FILE = {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}}
_LATER = {"responses": {"202": {"description": "Begun.", "headers": {"Location": {}}}}}
NOTES = document(
    {
        "/notes": {
            "get": {"operationId": "listNotes", "parameters": [query("cursor"), query("team")]},
            "post": {"operationId": "addNote", "parameters": [_KEY], "requestBody": body({})},
        },
        "/files": {
            "post": {"operationId": "addFile", "requestBody": body(_FILE, "multipart/form-data")}
        },
        "/exports": {"post": {"operationId": "export", **_LATER}},
    }
)


class WorkspaceApi:
    """A `Recorder`'s reply. Like a careless API, it serves any workspace to any key."""

    def __init__(self):
        self.people = {ALICE: "alice", BOB: "bob"}
        self.workspaces = {"alice": ["north", "south", 7], "bob": ["north"]}
        self.added = defaultdict(list)
        self.reached = []
        """The workspace of each request that is not of sign-in."""
        self.replies = {}
        """A `Reply`, or a function that gives one, for each path that is to answer otherwise."""

    def __call__(self, request):
        user = self.people.get(request.headers.get("authorization", "").removeprefix("Bearer "))
        workspace = request.headers.get("x-workspace")
        if request.path not in ("/me", "/workspaces"):
            self.reached.append(workspace)
        if reply := self.replies.get(request.path):
            reply = reply(request) if callable(reply) else reply
        return reply or self._answer(request, user, workspace)

    def _answer(self, request, user, workspace):
        match request.method, request.path:
            case "GET", "/me":
                return Reply({"id": user}) if user else Reply({}, 401)
            case "GET", "/workspaces":
                ids = self.workspaces[user or "alice"]
                return Reply([{"id": each, "name": str(each).title()} for each in ids])
            case "GET", "/notes":
                page = 2 if "cursor" in dict(request.query) else 1
                notes = [{"id": f"{workspace}-{page}"}]
                return Reply({"data": notes, "next_cursor": "more" if page == 1 else None})
            case "POST", "/exports":
                return Reply({}, 202, {"Location": "/progress"})
            case "GET", "/progress":
                return Reply({"status": "running"})
        self.added[workspace].append(request.body)
        return Reply({"in": workspace, "number": len(self.added[workspace])}, 201)
