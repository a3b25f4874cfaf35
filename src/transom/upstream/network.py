"""Requests over the network, by aiohttp."""

import errno
import math
import os
import ssl
from functools import lru_cache
from ipaddress import ip_address
from urllib.request import getproxies_environment, proxy_bypass

import aiohttp
from yarl import URL

from transom.upstream.messages import Answer, NoAnswer, Request, decode_headers

_CONNECT_SECONDS = 10
_READ_IDLE_SECONDS = 30
# A write that meets a connection just as the API closes it has an unknown outcome. Servers close
# idle connections after as little as two seconds, so writes have a pool that lets go sooner.
_WRITE_IDLE_SECONDS = 1
_HEADER_BYTES = 65536


class Network:
    def __init__(self, tls: ssl.SSLContext | None, proxy: str | None) -> None:
        self._reads = _session(tls, _READ_IDLE_SECONDS)
        self._writes = _session(tls, _WRITE_IDLE_SECONDS)
        self._proxy = proxy
        self._proxy_for = lru_cache(256)(proxy_in_environment)

    async def fetch(self, request: Request, seconds: float, limit: int) -> Answer:
        session = self._writes if request.is_write else self._reads
        try:
            url = URL(request.url, encoded=True)
            proxy = self._proxy
            if proxy is None:
                proxy = self._proxy_for(url.scheme, url.raw_host or "", url.port)
            async with session.request(
                request.method,
                url,
                headers=request.headers,
                data=request.body,
                skip_auto_headers=None if request.method == "GET" else ("Content-Type",),
                allow_redirects=False,
                proxy=proxy or None,
                timeout=_timeout(seconds),
            ) as response:
                body = await _read(response, limit)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise explain(error) from None
        headers = decode_headers(response.raw_headers)
        return Answer(response.status, headers, body or b"", request.url, body is None)

    async def close(self) -> None:
        await self._reads.close()
        await self._writes.close()


def _session(tls: ssl.SSLContext | None, idle_seconds: float) -> aiohttp.ClientSession:
    session = aiohttp.ClientSession(
        # No cap: behind one, slow calls would queue. `[limits] in_flight` bounds them.
        connector=aiohttp.TCPConnector(limit=0, ssl=tls or True, keepalive_timeout=idle_seconds),
        # A jar would hand one caller's session to the next.
        cookie_jar=aiohttp.DummyCookieJar(),
        max_line_size=_HEADER_BYTES,
        max_field_size=_HEADER_BYTES,
    )
    # aiohttp sends GET, PUT and DELETE again on a dropped connection, and has no public switch.
    session._retry_connection = False
    return session


@lru_cache(64)
def _timeout(seconds: float) -> aiohttp.ClientTimeout:
    # Connecting runs out first, which tells a request that never left from one with no answer.
    connect = min(seconds / 2, _CONNECT_SECONDS)
    return aiohttp.ClientTimeout(total=seconds, connect=connect, ceil_threshold=math.inf)


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytes | None:
    """The body, decompressed a piece at a time, or `None` as soon as it passes `limit`."""
    stream = response.content
    pieces = []
    size = 0
    while not stream.at_eof():
        piece = await stream.readany()
        size += len(piece)
        if size > limit:
            response.close()
            return None
        pieces.append(piece)
    return b"".join(pieces)


def explain(error: Exception) -> NoAnswer:
    """In words of our own: aiohttp's hold the URL, and with it any key in the query."""
    match error:
        case aiohttp.ClientConnectorError():
            return NoAnswer("unsent", _why_unconnected(error))
        case aiohttp.ConnectionTimeoutError():
            return NoAnswer("unsent", "connecting took too long")
        case aiohttp.ClientHttpProxyError():
            return NoAnswer("unsent", f"the proxy answered {error.status}")
        case ValueError():
            return NoAnswer("unsent", "its URL or a header is not valid HTTP")
        case TimeoutError():
            return NoAnswer("timeout", "it took too long")
        case aiohttp.ClientResponseError():
            return NoAnswer("garbled", "its answer is not valid HTTP")
        case aiohttp.ClientPayloadError():
            return NoAnswer("dropped", "its answer was cut short or damaged")
        case _:
            return NoAnswer("dropped", "the connection was dropped")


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
    """By HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY. A proxy cannot reach our loopback."""
    proxies = getproxies_environment()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or _is_loopback(host) or proxy_bypass(f"{host}:{port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
