"""Connections to an API that has a host for each customer."""

import asyncio
import socket
from collections import Counter

import pytest

from support.running import free_port
from support.sockets import eventually, raw_server
from transom.config import Limits, UpstreamSettings
from transom.model import ANONYMOUS
from transom.upstream import HttpRequest, Upstream

pytestmark = pytest.mark.anyio

MAX_IDLE = 8


class Sites:
    """An API that answers for every name below `localhost`, and counts each one's connections."""

    def __init__(self):
        self.client = Upstream(UpstreamSettings(timeout=60), Limits())
        self.port = None
        self.opened, self.open = Counter(), Counter()
        self.barriers = {}
        """A site's requests are answered only once its barrier is full."""

    async def read(self, site):
        request = HttpRequest("GET", f"http://{site}.localhost:{self.port}/{site}", {})
        assert (await self.client.send(request, ANONYMOUS)).status == 204

    async def handle(self, reader, writer):
        site = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode().removeprefix("/")
        self.opened[site] += 1
        self.open[site] += 1
        try:
            while True:
                if site in self.barriers:
                    await self.barriers[site].wait()
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
                await reader.readuntil(b"\r\n\r\n")
        finally:
            self.open[site] -= 1


@pytest.fixture
async def sites(monkeypatch):
    def only_localhost(host, *rest, **named):
        assert host in ("localhost", "127.0.0.1"), "a name would have gone to DNS"
        return look_up(host, *rest, **named)

    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", only_localhost)
    monkeypatch.setattr("transom.upstream.connections.MAX_IDLE", MAX_IDLE)
    # No connection may close by age.
    monkeypatch.setattr("transom.upstream.network._READ_IDLE_SECONDS", 3600)
    sites = Sites()
    async with raw_server(sites.handle) as sites.port:
        yield sites
        await sites.client.close()


async def test_many_hosts_leave_open_only_the_connections_used_last(sites):
    await sites.read("busy")
    for number in range(100):
        await sites.read(f"site{number}")
        await sites.read("busy")
    await eventually(lambda: sites.open.total() <= MAX_IDLE)
    assert set(+sites.open) == {"busy", *(f"site{number}" for number in range(93, 100))}
    assert sites.opened["busy"] == 1


async def test_a_host_whose_connection_was_closed_gets_a_new_one(sites):
    for _ in range(2):
        for number in range(2 * MAX_IDLE):
            await sites.read(f"site{number}")
    assert sites.opened["site1"] == 2


async def test_slow_calls_lose_no_connection_and_hold_up_no_other_host(sites):
    await sites.read("slow")
    sites.barriers["slow"] = barrier = asyncio.Barrier(2 * MAX_IDLE + 1)
    slow = asyncio.gather(*(sites.read("slow") for _ in range(2 * MAX_IDLE)))
    await eventually(lambda: barrier.n_waiting == 2 * MAX_IDLE)
    for number in range(3 * MAX_IDLE):
        await sites.read(f"site{number}")
    assert sites.open["slow"] == 2 * MAX_IDLE
    await barrier.wait()
    await slow


async def test_a_host_keeps_every_connection_of_its_burst(sites):
    await sites.read("other")
    sites.barriers["one"] = asyncio.Barrier(5 * MAX_IDLE)
    for _ in range(3):
        await asyncio.gather(*(sites.read("one") for _ in range(5 * MAX_IDLE)))
    assert sites.opened["one"] == 5 * MAX_IDLE


async def test_a_name_below_localhost_goes_to_no_proxy(sites, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("NO_PROXY", "")
    monkeypatch.setenv("no_proxy", "")
    await sites.read("north")
