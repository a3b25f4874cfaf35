"""Requests over the network, by aiohttp."""

import errno
import math
import os
import ssl
from contextlib import AbstractAsyncContextManager
from functools import lru_cache
from urllib.request import getproxies_environment, proxy_bypass

import aiohttp
from msgspec.structs import replace
from yarl import URL

from transom.buffers import SMALL_BYTES
from transom.upstream.connections import ConnectionPool
from transom.upstream.messages import (
    HttpRequest,
    HttpResponse,
    StreamedBody,
    TransportError,
    decode_headers,
)
from transom.upstream.streaming import StallTimeout, receive
from transom.urls import is_below_localhost, is_loopback

_CONNECT_SECONDS = 10
_READ_IDLE_SECONDS = 30
# A write that meets a connection just as the API closes it has an unknown outcome. Servers close
# idle connections after as little as two seconds, so writes have a pool that lets go sooner.
_WRITE_IDLE_SECONDS = 1
_HEADER_BYTES = 65536
_MAX_HEADERS = 1000


class AiohttpTransport:
    """A `Transport` over the network, with separate connection pools for reads and writes."""

    def __init__(self, tls: ssl.SSLContext | None, proxy: str | None) -> None:
        self._reads = _session(tls, _READ_IDLE_SECONDS)
        self._writes = _session(tls, _WRITE_IDLE_SECONDS)
        self._proxy = proxy
        self._proxy_for = lru_cache(256)(proxy_in_environment)

    async def fetch(self, request: HttpRequest, seconds: float, limit: int) -> HttpResponse:
        try:
            if request.sink:
                return await self._transfer(request, seconds, limit)
            async with self._start(request, request.body, _timeout(seconds, seconds)) as response:
                body = await _read(response, request, seconds, limit)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise as_transport_error(error) from None
        headers = decode_headers(response.raw_headers)
        return HttpResponse(response.status, headers, body or b"", request.url, body is None)

    async def _transfer(self, request: HttpRequest, seconds: float, limit: int) -> HttpResponse:
        """Sends a request that may upload or download a file, under a `StallTimeout`."""
        deadline = StallTimeout(seconds)
        body: object = request.body
        if isinstance(body, StreamedBody):
            length = {"Content-Length": str(len(body))}  # Many servers refuse a chunked body.
            request = replace(request, headers={**request.headers, **length})
            body = deadline.watching(body)
        async with (
            deadline.timeout,
            self._start(request, body, _timeout(seconds, None)) as response,
        ):
            headers = decode_headers(response.raw_headers)
            head = HttpResponse(response.status, headers, b"", request.url)
            pieces = deadline.watching(response.content.iter_any())
            return await receive(request, head, pieces, seconds, limit)

    def _start(
        self, request: HttpRequest, body: object, timeout: aiohttp.ClientTimeout
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        url, proxy = URL(request.url, encoded=True), self._proxy
        if proxy is None:
            proxy = self._proxy_for(url.scheme, url.raw_host or "", url.port)
        return (self._writes if request.is_write else self._reads).request(
            request.method,
            url,
            headers=request.headers,
            data=body,
            skip_auto_headers=None if request.method == "GET" else ("Content-Type",),
            allow_redirects=False,
            proxy=proxy or None,
            timeout=timeout,
        )

    async def close(self) -> None:
        await self._reads.close()
        await self._writes.close()


def _session(tls: ssl.SSLContext | None, idle_seconds: float) -> aiohttp.ClientSession:
    session = aiohttp.ClientSession(
        connector=ConnectionPool(tls, idle_seconds),
        # A jar would hand one caller's session to the next.
        cookie_jar=aiohttp.DummyCookieJar(),
        max_line_size=_HEADER_BYTES,
        max_field_size=_HEADER_BYTES,
        max_headers=_MAX_HEADERS,
    )
    # aiohttp sends GET, PUT and DELETE again on a dropped connection, and has no public switch.
    session._retry_connection = False
    return session


@lru_cache(64)
def _timeout(seconds: float, total: float | None) -> aiohttp.ClientTimeout:
    # The connect timeout is shorter, which tells an unsent request from an unanswered one.
    connect = min(seconds / 2, _CONNECT_SECONDS)
    return aiohttp.ClientTimeout(total=total, connect=connect, ceil_threshold=math.inf)


async def _read(
    response: aiohttp.ClientResponse, request: HttpRequest, seconds: float, limit: int
) -> bytes | None:
    """The body, decompressed a piece at a time, or `None` as soon as it passes `limit`."""
    stream = response.content
    if not stream.is_eof() and (length := response.content_length or 0) <= limit:
        # Reserve the whole length at once, so that no response waits for memory half read.
        await request.make_room(length, seconds)
    pieces = []
    size = 0
    while not stream.at_eof():
        piece = await stream.readany()
        size += len(piece)
        if size > limit:
            response.close()
            return None
        if size > SMALL_BYTES:
            await request.make_room(size, seconds)
        pieces.append(piece)
    return b"".join(pieces)


def as_transport_error(error: Exception) -> TransportError:
    """Turns an aiohttp exception into a `TransportError` with a message of our own.

    The library's messages hold the URL, and with it any key in the query.
    """
    match error:
        case aiohttp.ClientConnectorError():
            return TransportError("unsent", _why_unconnected(error))
        case aiohttp.ConnectionTimeoutError():
            return TransportError("unsent", "connecting took too long")
        case aiohttp.ClientHttpProxyError():
            return TransportError("unsent", f"the proxy answered {error.status}")
        case ValueError():
            return TransportError("unsent", "its URL or a header is not valid HTTP")
        case TimeoutError():
            return TransportError("timeout", "it took too long")
        case aiohttp.ClientResponseError():
            return TransportError("garbled", "its answer is not valid HTTP")
        case aiohttp.ClientPayloadError():
            return TransportError("dropped", "its answer was cut short or damaged")
        case _:
            return TransportError("dropped", "the connection was dropped")


def _why_unconnected(error: aiohttp.ClientConnectorError) -> str:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", "unknown reason")
            return f"its certificate is not trusted: {reason}; see [upstream] ca_file"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed"
        case aiohttp.ClientProxyConnectionError():
            return "the proxy cannot be reached"
        case aiohttp.ClientConnectorDNSError():
            return "its host name is not known"
        case _:
            return os.strerror(error.errno or errno.ECONNABORTED).lower()


def proxy_in_environment(scheme: str, host: str, port: int | None) -> str | None:
    """Returns the proxy for a host, by HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY.

    A loopback host gets none, since a proxy cannot reach it.
    """
    proxies = getproxies_environment()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or is_loopback(host) or is_below_localhost(host) or proxy_bypass(f"{host}:{port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
