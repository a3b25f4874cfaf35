"""The headers that repeat parts of a 2026-07-28 request, for proxies that route on them."""

import re
from base64 import b64decode
from collections.abc import Iterator, Mapping
from decimal import Decimal

from transom.model import Json, JsonObject
from transom.protocol.jsonrpc import HEADER_MISMATCH, RpcError, RpcMessage

MirroredHeader = tuple[str, tuple[str, ...]]
"""A header's name, and the path to the argument that it repeats."""

_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"} | {
    f"tasks/{verb}": "taskId" for verb in ("get", "update", "cancel")
}
_OPENING, _CLOSING = "=?base64?", "?="
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def check_method_and_name(message: RpcMessage, headers: Mapping[str, str]) -> None:
    if headers.get("mcp-method", "").strip() != message.method:
        raise _mismatch("Mcp-Method", "method")
    field = _NAMED_BY.get(message.method)
    if field and _value_of(headers, "Mcp-Name") != message.params.get(field, ""):
        raise _mismatch("Mcp-Name", f"params.{field}")


def mirrored_headers(schema: Json, path: tuple[str, ...] = ()) -> Iterator[MirroredHeader]:
    if isinstance(schema, dict):
        if isinstance(name := schema.get("x-mcp-header"), str):
            yield f"Mcp-Param-{name}", path
        for key, inner in schema.get("properties", {}).items():
            yield from mirrored_headers(inner, (*path, key))


def check_arguments(
    mirrors: tuple[MirroredHeader, ...], arguments: JsonObject, headers: Mapping[str, str]
) -> None:
    for header, path in mirrors:
        value: Json = arguments
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        if not _agrees(_value_of(headers, header), value):
            raise _mismatch(header, f"the argument {'.'.join(path)}")


def _agrees(text: str | None, value: Json) -> bool:
    if text is None or value is None or isinstance(value, str):
        return bool(text == value)
    if isinstance(value, bool):
        return text == str(value).lower()
    # Not `float`, which takes "1_0" and rounds large integers.
    return bool(text == str(value) or (_NUMBER.fullmatch(text) and Decimal(text) == value))


def _value_of(headers: Mapping[str, str], name: str) -> str | None:
    if (text := headers.get(name.lower())) is None:
        return None
    text = text.strip(" \t")
    if not (text.startswith(_OPENING) and text[len(_OPENING) :].endswith(_CLOSING)):
        return text
    try:
        return b64decode(text[len(_OPENING) : -len(_CLOSING)], validate=True).decode()
    except ValueError:
        raise RpcError(HEADER_MISMATCH, f"{name} is not Base64 of UTF-8.", 400) from None


def _mismatch(header: str, source: str) -> RpcError:
    return RpcError(HEADER_MISMATCH, f"The {header} header must repeat {source}.", 400)
