"""The pool of connections to an API, which may have a host for each customer."""

import socket
import ssl
from collections import OrderedDict
from collections.abc import Coroutine
from functools import partial
from typing import Any

import aiohttp
from aiohttp.abc import ResolveResult
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.tracing import Trace

from transom.urls import is_below_localhost

MAX_IDLE = 256


class ConnectionPool(aiohttp.TCPConnector):
    """Bounds idle connections over all hosts, which aiohttp does not.

    Once `MAX_IDLE` are idle, each new connection closes the one that has been idle longest. A host
    opens one only when it has none idle, so it never closes those that its own burst opened.
    """

    def __init__(self, tls: ssl.SSLContext | None, idle_seconds: float) -> None:
        # No connection limit, or calls would queue behind slow ones. `[limits] in_flight` bounds
        # them.
        super().__init__(
            limit=0, ssl=tls or True, keepalive_timeout=idle_seconds, resolver=_Resolver()
        )
        # The longest idle is first. One that has closed since stays until its turn comes.
        self._idle: OrderedDict[ResponseHandler, bool] = OrderedDict()
        self._first_host: str | None = None
        self._has_one_host = True

    def connect(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> Coroutine[Any, Any, Connection]:
        # Tracking adds 1% to a call, so it begins with the second host. What was idle before then
        # is tracked at its next use, or closes by age.
        if self._has_one_host:
            self._first_host = self._first_host or req.url.raw_host
            if req.url.raw_host == self._first_host:
                return super().connect(req, traces, timeout)
            self._has_one_host = False
        return self._connect_tracked(req, traces, timeout)

    async def _connect_tracked(
        self, req: aiohttp.ClientRequest, traces: list[Trace], timeout: aiohttp.ClientTimeout
    ) -> Connection:
        connection = await super().connect(req, traces, timeout)
        protocol, idle = connection.protocol, self._idle
        assert protocol is not None
        was_idle = idle.pop(protocol, False)
        if not was_idle and len(idle) >= MAX_IDLE:
            oldest, _ = idle.popitem(last=False)
            if oldest.is_connected():
                oldest.abort()  # With TLS, `close` keeps the socket until the peer answers.
        connection.add_callback(partial(idle.__setitem__, protocol, True))  # Runs on release.
        return connection


class _Resolver(aiohttp.ThreadedResolver):
    """RFC 6761, section 6.3: a name below `localhost` is loopback, and DNS is not asked.

    Not every system's resolver knows that.
    """

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await super().resolve(
            "localhost" if is_below_localhost(host) else host, port, family
        )
        return [{**each, "hostname": host} for each in found]
