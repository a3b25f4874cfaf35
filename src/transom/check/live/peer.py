"""A minimal MCP client, which notes each way in which a reply is not as it should be."""

from base64 import b64encode
from collections.abc import Mapping
from itertools import count
from typing import TypeVar

import aiohttp
import msgspec

from transom.check.live.findings import Report, Stop, quote
from transom.check.live.http import EVENT_STREAM, Reply, exchange
from transom.model import JsonObject
from transom.protocol.revisions import CAPABILITIES, MODERN, VERSION
from transom.version import __version__

Shape = TypeVar("Shape")
Headers = Mapping[str, str]

CLIENT_INFO = {"name": "transom-check", "version": __version__}
SESSION = "Mcp-Session-Id"
_USUAL_HEADERS = {"Accept": f"application/json, {EVENT_STREAM}", "Content-Type": "application/json"}


class Peer:
    def __init__(
        self, http: aiohttp.ClientSession, url: str, credential: Headers, report: Report
    ) -> None:
        self.http = http
        self.url = url
        self.credential = credential
        self.report = report
        self.revision: str | None = None
        self.session: str | None = None
        self._ids = count()  # From 0, as real clients count: some servers take that for no id.

    @property
    def is_modern(self) -> bool:
        return self.revision == MODERN.name

    def another(self, credential: Headers | None = None, revision: str | None = None) -> "Peer":
        """A client that has not yet met the server."""
        given = self.credential if credential is None else credential
        peer = Peer(self.http, self.url, given, self.report)
        peer.revision = revision
        return peer

    async def send(
        self, method: str, body: bytes | None = None, headers: Headers | None = None
    ) -> Reply:
        state = {"MCP-Protocol-Version": self.revision, SESSION: self.session}
        known = {name: value for name, value in state.items() if value}
        sent = {**_USUAL_HEADERS, **known, **self.credential, **(headers or {})}
        return await exchange(self.http, method, self.url, sent, body)

    async def request(
        self, method: str, params: JsonObject | None = None, headers: Headers | None = None
    ) -> Reply:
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

    async def greet(self, revision: str) -> Reply:
        """Sends whichever message opens a conversation in the revision."""
        if revision == MODERN.name:
            self.revision = revision
            return await self.request("server/discover")
        params = {"protocolVersion": revision, "capabilities": {}, "clientInfo": CLIENT_INFO}
        reply = await self.request("initialize", params)
        self.session = reply.headers.get(SESSION)
        return reply

    async def greet_and_leave(self, revision: str) -> Reply:
        reply = await self.greet(revision)
        await self.leave()
        return reply

    async def leave(self) -> None:
        if self.session:
            await self.send("DELETE")
            self.session = None

    def _check_envelope(self, method: str, sent_id: object, reply: Reply) -> None:
        if reply.media_type not in ("application/json", EVENT_STREAM):
            self.report.add("content_type", f"Results come as {quote(reply.media_type)}.")
        envelope = {key: reply.message.get(key) for key in ("jsonrpc", "id")}
        if envelope != {"jsonrpc": "2.0", "id": sent_id}:
            detail = f"{method} with the id {sent_id} was answered with {quote(envelope)}."
            self.report.add("reply_envelope", detail)


def result_of(method: str, reply: Reply, shape: type[Shape]) -> Shape:
    if reply.status == 401:
        raise Stop("not_signed_in", f"{method} needs a credential.")
    if not reply.has_result:
        raise Stop("request_failed", f"{method} got {reply}")
    return shaped(method, reply.message["result"], shape)


def shaped(what: str, value: object, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise Stop("result_shape", f"{what}: {quote(str(error))}") from None


def header_value(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?"):
        return text
    return f"=?base64?{b64encode(text.encode()).decode()}?="
