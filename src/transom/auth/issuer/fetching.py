"""Fetching a URL that a stranger named, with a guard against server-side request forgery."""

import asyncio
import re
import socket
from collections.abc import Collection
from ipaddress import IPv6Address, ip_address, ip_network

import aiohttp
import msgspec
from aiohttp.abc import ResolveResult

from transom.auth.errors import AuthUnavailable
from transom.config import UpstreamSettings
from transom.model import JsonObject
from transom.upstream.tls import tls_context

PORT = 443
MAX_BYTES = 16384
TIMEOUT_SECONDS = 5
MAX_CONCURRENT = 8

_URL = re.compile(
    r"https://(?P<host>[A-Za-z0-9.-]+|\[[0-9A-Fa-f:.]+\])(?::(?P<port>\d{1,5}))?"
    r"(?P<path>/[\w.~!$&'()*+,;=:@%/-]*)(\?[\w.~!$&'()*+,;=:@%/?-]*)?",
    re.ASCII,
)
_MAX_URL_LENGTH = 1000
# The last label starts with a letter. `2130706433` and `0x7f.1` are addresses to a resolver.
_NAME = re.compile(r"([a-z0-9-]+\.)*[a-z][a-z0-9-]*\.?")
_GLOBAL_UNICAST = ip_network("2000::/3")
# `is_global` passes some of these, depending on the Python release.
_SPECIAL = tuple(
    map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "3fff::/20"))
)


class FetchError(AuthUnavailable):
    """A refused or failed fetch. Only the log gets the reason, which could map our network."""


def is_document_url(url: str) -> bool:
    """Whether `url` is https, with a path, and has no userinfo, fragment or dot segment."""
    match = _URL.fullmatch(url) if len(url) <= _MAX_URL_LENGTH else None
    if match is None or match["path"] == "/":
        return False
    return {".", ".."}.isdisjoint(match["path"].lower().replace("%2e", ".").split("/"))


def is_public(address: str) -> bool:
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address) and parsed not in _GLOBAL_UNICAST:
        return False
    is_special = parsed.is_multicast or any(parsed in network for network in _SPECIAL)
    return parsed.is_global and not is_special


def check_addresses(addresses: Collection[str]) -> None:
    if not all(map(is_public, addresses)):
        raise FetchError("its host has an address that is not public")


def check_target(url: str, exempt: Collection[str]) -> bool:
    """Refuses what the URL alone rules out. Returns whether its host and port are `exempt`."""
    match = _URL.fullmatch(url)
    if match is None:
        raise FetchError("it is not a plain https URL")
    host, port = match["host"].lower(), int(match["port"] or PORT)
    if f"{host}:{port}" in exempt:
        return True
    # aiohttp skips its resolver, and so our check, for an address.
    if port != PORT or not _NAME.fullmatch(host):
        raise FetchError(f"it is not a host name with port {PORT}")
    return False


class PublicResolver(aiohttp.ThreadedResolver):
    """A resolver that refuses any address that is not public.

    The connection uses the addresses that were checked, which defeats DNS rebinding.
    """

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        check_addresses([entry["host"] for entry in found])
        return found


class PublicFetcher:
    """Fetches small JSON documents, from public addresses and `exempt` hosts only."""

    def __init__(self, exempt: Collection[str], ca_file: str | None) -> None:
        self._exempt = {entry.lower() for entry in exempt}
        self._tls = tls_context(UpstreamSettings(ca_file=ca_file)) or True
        self._slots = asyncio.Semaphore(MAX_CONCURRENT)

    async def get(self, url: str) -> tuple[JsonObject, str]:
        """The JSON object at `url`, and its `Cache-Control`."""
        is_exempt = check_target(url, self._exempt)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS), self._slots:
                body, cache_control = await self._download(url, is_exempt)
            return msgspec.json.decode(body.decode("utf-8-sig"), type=JsonObject), cache_control
        except (aiohttp.ClientError, OSError, ValueError, RecursionError) as error:
            raise FetchError(f"it failed with {type(error).__name__}") from None

    async def _download(self, url: str, is_exempt: bool) -> tuple[bytes, str]:
        resolver = aiohttp.ThreadedResolver() if is_exempt else PublicResolver()
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(resolver=resolver, use_dns_cache=False, ssl=self._tls),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            headers={"Accept": "application/json", "Accept-Encoding": "identity"},
        )
        async with session, session.get(url, allow_redirects=False) as response:
            if response.status != 200:
                raise FetchError(f"it answered {response.status}")
            body = b""
            async for chunk in response.content.iter_chunked(MAX_BYTES):
                if len(body := body + chunk) > MAX_BYTES:
                    raise FetchError("it is over 16 KiB")
            return body, response.headers.get("Cache-Control", "")
