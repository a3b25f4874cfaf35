"""The MCP endpoint over HTTP: one POST, one answer, as JSON or as a short event stream."""

import asyncio
from collections.abc import Mapping

from transom.auth import client_address
from transom.config import Settings
from transom.protocol import Endpoint, Response
from transom.web.asgi import Receive, Scope, Send, refusal, respond
from transom.web.line import HttpLine, SlowReads
from transom.web.origins import cors_headers, preflight


class McpRoute:
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self._endpoint = endpoint
        self._request_bytes = settings.limits.request_bytes
        self._proxies = settings.server.trusted_proxies
        self._key_header = settings.auth.key_header
        self._slow_reads = SlowReads()

    async def __call__(
        self, scope: Scope, headers: Mapping[str, str], receive: Receive, send: Send
    ) -> None:
        cors = cors_headers(headers["origin"]) if "origin" in headers else None
        body = self._check(scope["method"], headers) or await self._read(receive)
        if not isinstance(body, bytes):
            if body is not None:
                await respond(send, body, cors)
            return
        peer = scope.get("client")
        address = client_address(peer[0] if peer else "", headers, self._proxies)
        line = HttpLine(headers, address, receive, send, cors, self._slow_reads)
        line.state = scope.get("state", line.state)
        try:
            response = await self._endpoint.answer(body, line)
        except asyncio.CancelledError:
            if not line.cancelled_by_hang_up():
                raise
            return
        finally:
            line.stop_watching()
        if line.streaming:
            await line.end_stream(response.body)
        else:
            await respond(send, response, cors)

    def _check(self, method: str, headers: Mapping[str, str]) -> Response | None:
        if method != "POST":
            if method == "OPTIONS" and "access-control-request-method" in headers:
                return preflight(headers, self._key_header)
            text = "This MCP server is stateless: it takes POST alone, and has no stream to open."
            return refusal(405, text, {"Allow": "POST"})
        media_type = headers.get("content-type", "")
        if media_type != "application/json" and not _is_json(media_type):
            return refusal(415, "Send the message with Content-Type: application/json.")
        length = headers.get("content-length", "")
        if length.isdecimal() and (len(length) > 18 or int(length) > self._request_bytes):
            return self._too_large()
        return None

    async def _read(self, receive: Receive) -> bytes | Response | None:
        """The body, a refusal, or `None` if the client has gone."""
        chunks: list[bytes] = []
        size = 0
        while (event := await receive())["type"] == "http.request":
            chunks.append(event.get("body", b""))
            if (size := size + len(chunks[-1])) > self._request_bytes:
                return self._too_large()
            if not event.get("more_body"):
                return b"".join(chunks)
        return None

    def _too_large(self) -> Response:
        return refusal(413, f"The request is over the limit of {self._request_bytes} bytes.")


def _is_json(media_type: str) -> bool:
    return media_type.partition(";")[0].strip().lower() == "application/json"
