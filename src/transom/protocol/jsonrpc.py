"""JSON-RPC 2.0 messages: reading them, and writing replies."""

import msgspec

from transom.model import Json, JsonObject

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
TRANSPORT_ERROR = -32000
RESOURCE_NOT_FOUND = -32002
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_REVISION = -32022

MAX_BATCH = 20
MAX_DEPTH = 128

MessageId = str | int | None

encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


class RpcError(Exception):
    """`status` is the HTTP status, where there is HTTP."""

    def __init__(
        self, code: int, message: str, status: int = 200, data: Json = None, id: MessageId = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.status = status
        self.data = data
        self.id = id

    def reply(self, id: MessageId = None) -> bytes:
        error = {"code": self.code, "message": str(self)}
        if self.data is not None:
            error["data"] = self.data
        # An unknown id is null, not absent: the Python SDK discards an error that has none.
        return encode({"jsonrpc": "2.0", "id": self.id if id is None else id, "error": error})


class Message(msgspec.Struct, frozen=True):
    method: str
    """Empty for a client's response."""
    params: JsonObject
    meta: JsonObject
    id: MessageId
    wants_reply: bool


def parse(body: bytes) -> Message | list[Message]:
    try:
        value = _decode(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise RpcError(PARSE_ERROR, f"The body is not UTF-8 JSON: {error}", 400) from None
    except RecursionError:
        raise _too_deep(None) from None
    if len(body) > 2 * MAX_DEPTH and _is_too_deep(body, value):
        raise _too_deep(value)
    if type(value) is not list:
        return _message(value)
    if not 0 < len(value) <= MAX_BATCH:
        raise _invalid(f"A batch holds 1 to {MAX_BATCH} messages, not {len(value)}.", None)
    return [_message(member) for member in value]


def result_reply(id: MessageId, result: Json) -> bytes:
    return encode({"jsonrpc": "2.0", "id": id, "result": result})


def notification(method: str, params: JsonObject) -> bytes:
    return encode({"jsonrpc": "2.0", "method": method, "params": params})


def invalid_params(message: str) -> RpcError:
    return RpcError(INVALID_PARAMS, message)


def present(**members: Json) -> JsonObject:
    """MCP leaves an absent field out. It does not send null."""
    return {name: value for name, value in members.items() if value is not None}


def _message(value: Json) -> Message:
    if type(value) is not dict:
        raise _invalid("A message is a JSON object.", value)
    if value.get("jsonrpc") != "2.0":
        raise _invalid('jsonrpc must be "2.0".', value)
    id = value.get("id")
    if id is not None and type(id) not in (str, int):
        raise _invalid("id must be a string or an integer.", value)
    method = value.get("method")
    if type(method) is not str:
        if "method" not in value and ("result" in value or "error" in value):
            return Message("", {}, {}, id, False)
        raise _invalid("method must be a string.", value)
    params = value.get("params", {})
    if type(params) is not dict:
        raise _invalid("params must be an object.", value)
    meta = params.get("_meta")
    # JSON-RPC 2.0, section 4.1: only an absent id marks a notification. Clients start at 0.
    return Message(method, params, meta if type(meta) is dict else {}, id, "id" in value)


def _is_too_deep(body: bytes, value: Json) -> bool:
    if body.count(b"[") + body.count(b"{") <= MAX_DEPTH:
        return False
    level = [value] if type(value) in (list, dict) else []
    for _ in range(MAX_DEPTH):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if type(outer) is dict else outer)
            if type(inner) in (list, dict)
        ]
    return bool(level)


def _too_deep(value: Json) -> RpcError:
    return _invalid(f"The JSON is nested more than {MAX_DEPTH} deep.", value)


def _invalid(message: str, value: Json) -> RpcError:
    id = value.get("id") if type(value) is dict else None
    return RpcError(INVALID_REQUEST, message, 400, id=id if type(id) in (str, int) else None)
