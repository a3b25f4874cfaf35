"""A client that declares the Tasks extension, and an API whose work takes time."""

import itertools
import time
from contextlib import suppress

import httpx

from support.client import CallResult, Client
from support.documents import body, document
from support.recorder import Reply
from transom.model.values import encode_json

TASKS = "io.modelcontextprotocol/tasks"
DECLARED = {"elicitation": {}, "extensions": {TASKS: {}}}

_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
_LATER = {"responses": {"202": {"description": "Begun.", "headers": {"Location": {}}}}}
EXPORTS = document(
    {
        "/exports": {"post": {"operationId": "createExport", "requestBody": body({}), **_LATER}},
        "/report": {"get": {"operationId": "getReport", **_LATER}},
        "/progress/{id}": {"get": {"operationId": "getWork", "parameters": [_ID]}},
    }
)
SHORT_WAITS = {name: {"poll": {"seconds": 0.1}} for name in ("createExport", "getReport")}


class Exports:
    """The `reply` of a `Recorder` for `EXPORTS`. Every poll gets `status`."""

    def __init__(self):
        self.status = Reply({"status": "running"})
        self.started = []
        self.polls = 0

    def __call__(self, request):
        if request.path.startswith("/progress/"):
            self.polls += 1
            return self.status
        self.started.append(request.body)
        return Reply({}, 202, {"Location": f"/progress/{len(self.started)}"})

    def finish(self, **members):
        self.status = Reply({"status": "succeeded", **members})


class TaskClient:
    """Speaks 2026-07-28 to each of `urls` in turn."""

    def __init__(self, *urls, headers=None, capabilities=DECLARED):
        self._clients = itertools.cycle([Client(url, headers) for url in urls])
        self._meta = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        }

    def post(self, method, **params):
        headers = {
            "MCP-Protocol-Version": "2026-07-28",
            "Mcp-Method": method,
            "Connection": "close",
            "Content-Type": "application/json",
        }
        if name := params.get("name") or params.get("taskId"):
            headers["Mcp-Name"] = name
        message = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": method,
            "params": params | {"_meta": self._meta},
        }
        client = next(self._clients)
        return client.http.post(client.url, content=encode_json(message), headers=headers)

    def request(self, method, **params):
        reply = self.post(method, **params).json()
        assert "result" in reply, reply
        return reply["result"]

    def error(self, method, **params):
        reply = self.post(method, **params).json()
        assert "error" in reply, reply
        return reply["error"]

    def call(self, tool, /, **arguments):
        return self.request("tools/call", name=tool, arguments=arguments)

    def start(self, tool, /, **arguments):
        """The id of the task that the call becomes."""
        result = self.call(tool, **arguments)
        assert result["resultType"] == "task", result
        return result["taskId"]

    def get(self, task):
        return self.request("tasks/get", taskId=task)

    def cancel(self, task):
        return self.request("tasks/cancel", taskId=task)

    def settle(self, task):
        """The task, once it is no longer `working`. A server that is down is skipped."""
        deadline = time.monotonic() + 90
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if (state := self.get(task))["status"] != "working":
                    return state
            time.sleep(0.05)
        raise AssertionError("the task never settled")

    def result(self, task):
        state = self.settle(task)
        assert state["status"] == "completed", state
        return CallResult(state["result"])
