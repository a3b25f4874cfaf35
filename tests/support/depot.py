"""An API with files, long lists and background work, for tests of what the store keeps."""

import random
from contextlib import contextmanager

from support.documents import body, document
from support.recorder import Reply
from support.running import free_port, hosted
from support.stores import SECRET
from support.vendor import HostedServer
from transom import Server

FILE = random.Random(3).randbytes(1_200_000)
ROWS = [{"id": number, "text": "x" * 100} for number in range(1000)]
WAITING_NOTE = 'await call("addNote", {"body": {"wait": True}})\n'
"""A line of a script, at which its job pauses while the API is busy."""

_BYTES = body({"type": "string", "format": "binary"}, "application/octet-stream")
_CURSOR = {"name": "cursor", "in": "query", "schema": {"type": "string"}}
DOCUMENT = document(
    {
        "/me": {"get": {"operationId": "whoami"}},
        "/file": {
            "get": {"operationId": "getFile"},
            "put": {"operationId": "putFile", "requestBody": _BYTES},
            "post": {"operationId": "render"},
        },
        "/rows": {"get": {"operationId": "getRows"}},
        "/pages": {"get": {"operationId": "listPages", "parameters": [_CURSOR]}},
        "/notes": {"post": {"operationId": "addNote", "requestBody": body({"type": "object"})}},
        "/exports": {"post": {"operationId": "startExport"}},
    }
)


class Depot:
    """The API, and servers in front of it, which take turns at one address and share one store."""

    def __init__(self, upstream, store):
        upstream.reply = self._reply
        self._upstream = upstream
        self._store = store
        self._port = free_port()
        self.notes = []
        self.is_busy = True
        """An export is pending, and a note that says `wait` is refused, which pauses a job."""

    @contextmanager
    def serving(self, secret=SECRET, **tables):
        base = f"http://127.0.0.1:{self._port}"
        tools = {"scripts": True, "override": {"startExport": {"poll": {"seconds": 0}}}}
        server = Server(
            settings=tables
            | {
                "server": {"store": self._store, "secret": secret, "public_url": base},
                "files": {"links": True} | tables.get("files", {}),
                "tools": tools | tables.get("tools", {}),
            }
        )
        server.add_openapi(DOCUMENT, upstream=self._upstream.url)
        with hosted(server.app, self._port):
            yield HostedServer(server, base)

    def count(self, path):
        return sum(request.path == path for request in self._upstream.requests)

    def _reply(self, request):
        match request.method, request.path:
            case "GET", "/me":
                is_known = "alice" in request.headers.get("authorization", "")
                return Reply({"id": "alice"}, 200 if is_known else 401)
            case "PUT", "/file":
                return Reply({"is_whole": request.body == FILE})
            case _, "/file":
                return Reply(FILE, headers={"Content-Type": "application/zip"})
            case _, "/rows":
                return Reply(ROWS)
            case _, "/pages":
                page = int(dict(request.query).get("cursor", "p1")[1:])
                following = f"p{page + 1}" if page < 4 else None
                return Reply({"items": [{"id": page}], "next_cursor": following})
            case _, "/notes":
                if self.is_busy and request.json.get("wait"):
                    return Reply({}, 429, {"Retry-After": "600"})
                self.notes.append(request.json)
                return Reply({"id": len(self.notes)}, 201)
            case "GET", "/exports/1" if not self.is_busy:
                return Reply({"rows": 7})
        return Reply({}, 202, {"Location": "/exports/1"})


def run_job(client, code):
    operations = ["addNote", "render", "create_upload"]
    return client.call("run_write_script", code=code, operations=operations, idempotencyKey="job")
