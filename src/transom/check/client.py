"""A minimal MCP client for a server that may answer anything. It reports malformed replies."""

from base64 import b64encode
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import TypeVar

import aiohttp
import msgspec
from yarl import URL

from transom.check.findings import Report, StageError, quote
from transom.model import Json, JsonObject
from transom.protocol.revisions import CAPABILITIES, MODERN, VERSION
from transom.upstream.network import as_transport_error, proxy_in_environment
from transom.version import __version__

EVENT_STREAM = "text/event-stream"
_MAX_BYTES = 64 * 1024 * 1024
T = TypeVar("T")
Headers = Mapping[str, str]

CLIENT_INFO = {"name": "transom-check", "version": __version__}
SESSION = "Mcp-Session-Id"
_BASE_HEADERS = {
    "Accept": f"application/json, {EVENT_STREAM}",
    "Content-Type": "application/json",
}


@dataclass(frozen=True, slots=True)
class CheckResponse:
    status: int
    headers: Mapping[str, str]
    media_type: str
    body: bytes
    """The body or, for an event stream, the data of the event with the JSON-RPC response."""
    message: JsonObject
    """The parsed body. Empty if it is not a JSON object."""

    @property
    def error_code(self) -> Json:
        error = self.message.get("error")
        return error.get("code") if isinstance(error, dict) else None

    @property
    def has_result(self) -> bool:
        return self.status == 200 and "result" in self.message

    def __str__(self) -> str:
        """Describes the status and the server's reason, for a message such as "ping got …"."""
        error = self.message.get("error")
        if isinstance(error, dict):
            return f"{self.status} and the error {error.get('code')}: {quote(error.get('message'))}"
        if isinstance(detail := self.message.get("detail"), str):
            return f"{self.status}: {quote(detail)}"
        if self.has_result:
            return "200 and a result"
        return f"{self.status} and {f'a body of {self.media_type}' if self.body else 'no body'}"


async def fetch(
    session: aiohttp.ClientSession,
    method: str,
    url: str,
    headers: Mapping[str, str],
    body: bytes | None = None,
) -> CheckResponse:
    """Sends one HTTP request, and raises `StageError` if no answer comes.

    It follows no redirect, so a credential goes only to the URL that it was meant for.
    """
    try:
        target = URL(url)
        proxy = proxy_in_environment(target.scheme, target.raw_host or "", target.port)
        async with session.request(
            method, target, headers=headers, data=body, allow_redirects=False, proxy=proxy
        ) as response:
            if response.content_type != EVENT_STREAM:
                content = b"".join([chunk async for chunk in _chunks(response)])
            else:  # The stream of a GET never ends.
                content = await _first_response(response) if method == "POST" else b""
    except TimeoutError:
        raise StageError("no_answer", f"{method} took over {session.timeout.total:g} s.") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        cause = as_transport_error(error).cause.replace("[upstream] ca_file", "SSL_CERT_FILE")
        raise StageError("no_answer", f"{method} failed: {cause}.") from None
    kind = response.content_type if "Content-Type" in response.headers else "no type"
    return CheckResponse(response.status, response.headers, kind, content, _as_object(content))


async def _chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in response.content.iter_any():
        if (size := size + len(chunk)) > _MAX_BYTES:
            raise StageError("request_failed", f"An answer is over {_MAX_BYTES >> 20} MiB.")
        yield chunk


async def _first_response(response: aiohttp.ClientResponse) -> bytes:
    """Returns the data of the first event in a stream that holds a JSON-RPC result or error.

    Notifications may come before that event, and the stream may stay open after it.
    """
    pending = bytearray()
    async for chunk in _chunks(response):
        searched = max(len(pending) - 1, 0)
        pending += chunk.replace(b"\r", b"")
        while (end := pending.find(b"\n\n", searched)) >= 0:
            lines = bytes(pending[:end]).split(b"\n")
            data = b"\n".join(line[5:] for line in lines if line.startswith(b"data:"))
            if _as_object(data).keys() & {"result", "error"}:
                return data
            del pending[: end + 2]
            searched = 0
    return b""


def _as_object(content: bytes) -> JsonObject:
    try:
        return msgspec.json.decode(content, type=dict)
    except (ValueError, RecursionError):
        return {}


class CheckClient:
    """An MCP client of the server under test. It adds any malformed reply to `report`."""

    def __init__(
        self, http: aiohttp.ClientSession, url: str, credential: Headers, report: Report
    ) -> None:
        self.http = http
        self.url = url
        self.credential = credential
        self.report = report
        self.revision: str | None = None
        self.session: str | None = None
        # Ids start at 0, as real clients' do. Some servers mistake 0 for a missing id.
        self._ids = count()

    @property
    def is_modern(self) -> bool:
        return self.revision == MODERN.name

    def fresh(
        self, credential: Headers | None = None, revision: str | None = None
    ) -> "CheckClient":
        """A new client of the same server, with no session."""
        given = self.credential if credential is None else credential
        client = CheckClient(self.http, self.url, given, self.report)
        client.revision = revision
        return client

    async def send(
        self, method: str, body: bytes | None = None, headers: Headers | None = None
    ) -> CheckResponse:
        state = {"MCP-Protocol-Version": self.revision, SESSION: self.session}
        known = {name: value for name, value in state.items() if value}
        sent = {**_BASE_HEADERS, **known, **self.credential, **(headers or {})}
        return await fetch(self.http, method, self.url, sent, body)

    async def request(
        self, method: str, params: JsonObject | None = None, headers: Headers | None = None
    ) -> CheckResponse:
        params, mirrored = dict(params or {}), {}
        if self.is_modern:
            params["_meta"] = {VERSION: self.revision, CAPABILITIES: {}}
            mirrored["Mcp-Method"] = method
            if "name" in params:
                mirrored["Mcp-Name"] = header_value(params["name"])
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        reply = await self.send(
            "POST", msgspec.json.encode(message), {**mirrored, **(headers or {})}
        )
        if reply.has_result:
            self._check_envelope(method, message["id"], reply)
        return reply

    async def handshake(self, revision: str) -> CheckResponse:
        """Sends whichever message opens a connection in this revision."""
        if revision == MODERN.name:
            self.revision = revision
            return await self.request("server/discover")
        params = {"protocolVersion": revision, "capabilities": {}, "clientInfo": CLIENT_INFO}
        reply = await self.request("initialize", params)
        self.session = reply.headers.get(SESSION)
        return reply

    async def handshake_and_close(self, revision: str) -> CheckResponse:
        reply = await self.handshake(revision)
        await self.close()
        return reply

    async def close(self) -> None:
        if self.session:
            await self.send("DELETE")
            self.session = None

    def _check_envelope(self, method: str, sent_id: object, reply: CheckResponse) -> None:
        if reply.media_type not in ("application/json", EVENT_STREAM):
            self.report.add("content_type", f"Results come as {quote(reply.media_type)}.")
        envelope = {key: reply.message.get(key) for key in ("jsonrpc", "id")}
        if envelope != {"jsonrpc": "2.0", "id": sent_id}:
            detail = f"{method} with the id {sent_id} was answered with {quote(envelope)}."
            self.report.add("reply_envelope", detail)


def result_of(method: str, reply: CheckResponse, expected: type[T]) -> T:
    if reply.status == 401:
        raise StageError("not_signed_in", f"{method} needs a credential.")
    if not reply.has_result:
        raise StageError("request_failed", f"{method} got {reply}")
    return parse_as(method, reply.message["result"], expected)


def parse_as(what: str, value: object, expected: type[T]) -> T:
    try:
        return msgspec.convert(value, expected)
    except msgspec.ValidationError as error:
        raise StageError("result_shape", f"{what}: {quote(str(error))}") from None


def header_value(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?"):
        return text
    return f"=?base64?{b64encode(text.encode()).decode()}?="
