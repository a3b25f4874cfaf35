"""JSON-RPC 2.0 messages: reading them, and writing replies."""

from array import array
from itertools import accumulate

import msgspec

from transom.buffers import Reservation
from transom.model import Json, JsonObject
from transom.model.values import MAX_DEPTH, decode_json, is_too_deep, object_if_empty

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
MAX_VALUES = 2_000_000
MAX_CONTAINERS = 500_000
_SLICE_BYTES = 256 * 1024
_DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(byte for byte in range(256) if byte not in b"[{]}")

MessageId = str | int | None

encode = msgspec.json.Encoder().encode


class RpcError(Exception):
    """A JSON-RPC error. `status` is the HTTP status of its reply, if the transport is HTTP."""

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


class RpcMessage(msgspec.Struct, frozen=True):
    """One message from the client: a request, a notification or a response."""

    method: str
    """Empty for a client's response."""
    params: JsonObject
    meta: JsonObject
    id: MessageId
    wants_reply: bool


def parse(body: bytes, *, check_depth: bool = True) -> RpcMessage | list[RpcMessage]:
    try:
        value = decode_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise RpcError(PARSE_ERROR, f"The body is not UTF-8 JSON: {error}", 400) from None
    except RecursionError:
        raise _too_deep(None) from None
    may_be_deep = check_depth and len(body) > 2 * MAX_DEPTH
    if may_be_deep and body.count(b"[") + body.count(b"{") > MAX_DEPTH and is_too_deep(value):
        raise _too_deep(value)
    if type(value) is not list:
        return _message(value)
    if not 0 < len(value) <= MAX_BATCH:
        raise _invalid(f"A batch holds 1 to {MAX_BATCH} messages, not {len(value)}.", None)
    return [_message(member) for member in value]


async def parse_large(body: bytes, reservation: Reservation) -> RpcMessage | list[RpcMessage]:
    """Parses a large body as `parse` does, and lets other requests run between slices of it.

    The values are counted before they are decoded, since `[[],[],…]` takes 25 times its size in
    memory.
    """
    turn, shape = reservation.budget.turn, _JsonCounter()
    for start in range(0, len(body), _SLICE_BYTES):
        await turn(len(body))
        shape.add(body[start : start + _SLICE_BYTES])
        if shape.deepest > MAX_DEPTH:
            raise _too_deep(None)
        if shape.containers > MAX_CONTAINERS or shape.values > MAX_VALUES:
            text = (
                f"A request may hold {MAX_VALUES:,} values, of which {MAX_CONTAINERS:,} are arrays "
                "and objects. Send this one in parts."
            )
            raise RpcError(TRANSPORT_ERROR, text, 413)
    await reservation.hold("decoding", shape.containers * 60 + shape.values * 20)
    await turn(len(body))
    return parse(body, check_depth=False)


class _JsonCounter:
    """Counts the values and the depth of JSON, a slice at a time, without building anything."""

    def __init__(self) -> None:
        self.values = self.containers = self.deepest = self._depth = 0
        self._in_string = 0
        self._open_escape = b""

    def add(self, text: bytes) -> None:
        text = (self._open_escape + text).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._open_escape = b"\\" if text.endswith(b"\\") else b""
        parts = text.split(b'"')
        outside = b"".join(parts[self._in_string :: 2])
        self._in_string = (self._in_string + len(parts) - 1) % 2
        steps = array("b", outside.translate(_DEPTH_STEPS, _NOT_BRACKETS))
        self.deepest = max(self.deepest, max(accumulate(steps, initial=self._depth)))
        opened = steps.count(1)
        self._depth += 2 * opened - len(steps)
        self.containers += opened
        self.values += opened + outside.count(b",")


def result_reply(id: MessageId, result: Json) -> bytes:
    return encode({"jsonrpc": "2.0", "id": id, "result": result})


def notification(method: str, params: JsonObject) -> bytes:
    return encode({"jsonrpc": "2.0", "method": method, "params": params})


def invalid_params(message: str) -> RpcError:
    return RpcError(INVALID_PARAMS, message)


def missing_capability(name: str, required: JsonObject) -> RpcError:
    text = f"This request needs a client that declares {name}."
    return RpcError(MISSING_CAPABILITY, text, 400, {"requiredCapabilities": required})


def without_nulls(**members: Json) -> JsonObject:
    """Returns the members that are not `None`, since MCP omits an absent field."""
    return {name: value for name, value in members.items() if value is not None}


def _message(value: Json) -> RpcMessage:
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
            return RpcMessage("", {}, {}, id, False)
        raise _invalid("method must be a string.", value)
    if (params := value.get("params")) is None:  # Some clients write absent params as null.
        params = {}
    if type(params := object_if_empty(params)) is not dict:
        raise _invalid("params must be an object.", value)
    meta = params.get("_meta")
    # JSON-RPC 2.0, section 4.1: only an absent id marks a notification. Clients start at 0.
    return RpcMessage(method, params, meta if type(meta) is dict else {}, id, "id" in value)


def _too_deep(value: Json) -> RpcError:
    return _invalid(f"The JSON is nested more than {MAX_DEPTH} deep.", value)


def _invalid(message: str, value: Json) -> RpcError:
    id = value.get("id") if type(value) is dict else None
    return RpcError(INVALID_REQUEST, message, 400, id=id if type(id) in (str, int) else None)
