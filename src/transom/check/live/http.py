"""One HTTP request to a server that may answer anything."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass

import aiohttp
import msgspec
from yarl import URL

from transom.check.live.findings import Stop, quote
from transom.model import Json, JsonObject
from transom.upstream.network import explain, proxy_in_environment

EVENT_STREAM = "text/event-stream"
_MAX_BYTES = 64 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    media_type: str
    body: bytes
    """Of an event stream, the event that is the response."""
    message: JsonObject
    """The body, or nothing if that is not a JSON object."""

    @property
    def error_code(self) -> Json:
        error = self.message.get("error")
        return error.get("code") if isinstance(error, dict) else None

    @property
    def has_result(self) -> bool:
        return self.status == 200 and "result" in self.message

    def __str__(self) -> str:
        """The status and the server's reason, to follow "got"."""
        error = self.message.get("error")
        if isinstance(error, dict):
            return f"{self.status} and the error {error.get('code')}: {quote(error.get('message'))}"
        if isinstance(detail := self.message.get("detail"), str):
            return f"{self.status}: {quote(detail)}"
        if self.has_result:
            return "200 and a result"
        return f"{self.status} and {f'a body of {self.media_type}' if self.body else 'no body'}"


async def exchange(
    session: aiohttp.ClientSession,
    method: str,
    url: str,
    headers: Mapping[str, str],
    body: bytes | None = None,
) -> Reply:
    """Follows no redirect, so a credential goes only where it was meant to."""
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
        raise Stop("no_answer", f"{method} took over {session.timeout.total:g} s.") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        cause = explain(error).cause.replace("[upstream] ca_file", "SSL_CERT_FILE")
        raise Stop("no_answer", f"{method} failed: {cause}.") from None
    kind = response.content_type if "Content-Type" in response.headers else "no type"
    return Reply(response.status, response.headers, kind, content, _as_object(content))


async def _chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in response.content.iter_any():
        if (size := size + len(chunk)) > _MAX_BYTES:
            raise Stop("request_failed", f"An answer is over {_MAX_BYTES >> 20} MiB.")
        yield chunk


async def _first_response(response: aiohttp.ClientResponse) -> bytes:
    """Notifications may come before it, and the stream may stay open after it."""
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
