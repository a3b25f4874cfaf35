"""A small MCP server that does everything right, until a test plants a fault in it."""

import json

from support.recorder import Recorder, Reply

KEY = "mock-key"
MODERN = "2026-07-28"
RESOURCE = "/.well-known/oauth-protected-resource/mcp"
ISSUER = "/.well-known/oauth-authorization-server"


def tool(name="get_note", **changes):
    """A faultless tool. A change to `None` takes the field out."""
    fields = {
        "name": name,
        "description": "Read a note.",
        "inputSchema": {"type": "object", "properties": {"id": {"type": "integer"}}},
        "outputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
        "annotations": {"readOnlyHint": True},
    }
    return {key: value for key, value in (fields | changes).items() if value is not None}


def error(code, status=200):
    return Reply({"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": "No."}}, status)


class MockMcp(Recorder):
    """`answers` has each situation's `Reply`, or a result, or a function of the message."""

    def __init__(self, signs_in=True):
        super().__init__(self._answer)
        self.endpoint = f"{self.url}/mcp"
        self.signs_in = signs_in
        self.wrap = lambda message, result: Reply(
            {"jsonrpc": "2.0", "id": message["id"], "result": result}
        )
        challenge = {"WWW-Authenticate": f'Bearer resource_metadata="{self.url}{RESOURCE}"'}
        cacheable = {"ttlMs": 0, "cacheScope": "private"}
        capabilities = {"capabilities": {"tools": {}}}
        self.answers = {
            "no credential": Reply(status=401, headers=challenge),
            "wrong credential": Reply(status=401, headers=challenge),
            "foreign origin": error(-32000, 403),
            "unknown revision": error(-32022, 400),
            "not json": error(-32700, 400),
            "unknown method": error(-32601),
            "GET": Reply(status=405),
            "DELETE": Reply(status=204),
            "notifications/initialized": Reply(b"", 202),
            "initialize": capabilities
            | {"protocolVersion": "2025-11-25", "serverInfo": {"name": "mock", "version": "1"}},
            "server/discover": capabilities | cacheable | {"supportedVersions": [MODERN]},
            "ping": {},
            "tools/list": cacheable | {"tools": [tool()]},
            "tools/call": {"content": [], "structuredContent": {"text": "Hello"}},
            RESOURCE: {"resource": self.endpoint, "authorization_servers": [self.url]},
            ISSUER: {
                "issuer": self.url,
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "registration_endpoint": f"{self.url}/register",
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
            },
        }

    def amend(self, situation, **changes):
        self.answers[situation] = self.answers[situation] | changes

    @property
    def methods(self):
        return [r.json["method"] for r in self.requests if b'"method"' in r.body]

    def _answer(self, request):
        if request.path != "/mcp":
            document = self.answers.get(request.path)
            if isinstance(document, dict | bytes):
                return Reply(document)
            return document or Reply(status=404)
        try:
            message = json.loads(request.body)
        except ValueError:
            message = {}
        situations = self._situations(request, message)
        answer = next(self.answers[s] for s in situations if self.answers.get(s) is not None)
        answer = answer(message) if callable(answer) else answer
        return self.wrap(message, answer) if isinstance(answer, dict) else answer

    def _situations(self, request, message):
        """In order. One whose answer is `None` is let through to the next."""
        credential = request.headers["Authorization"]
        if "Origin" in request.headers:
            yield "foreign origin"
        if self.signs_in and credential != f"Bearer {KEY}":
            yield "wrong credential" if credential else "no credential"
        if request.method != "POST":
            yield request.method
        if not message:
            yield "not json"
        if request.headers["MCP-Protocol-Version"] not in (None, "2025-11-25", MODERN):
            yield "unknown revision"
        yield message["method"]
        yield "unknown method"
