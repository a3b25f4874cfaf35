"""Clients whose id is the URL of their own metadata document (CIMD), and clients' keys."""

import logging
import re
from collections.abc import Sequence
from functools import partial

from transom.auth.cache import Cache
from transom.auth.credentials import digest
from transom.auth.issuer.client import Client, described_by
from transom.auth.issuer.fetching import Fetcher, Unfetchable
from transom.auth.issuer.forms import OAuthError
from transom.auth.jwts import SigningKeys
from transom.auth.limits import AddressLimits
from transom.config.auth import OAuthSettings
from transom.model import JsonObject

log = logging.getLogger("transom")

SHORTEST_SECONDS = 300
LONGEST_SECONDS = 24 * 3600
_REMEMBERED = 1000


class Documents:
    def __init__(self, settings: OAuthSettings, ca_file: str | None, limits: AddressLimits) -> None:
        self._app_schemes = settings.redirect_schemes
        self._fetcher = Fetcher(settings.cimd_allow, ca_file)
        self._limits = limits
        self._clients: Cache[Client] = Cache(_REMEMBERED)
        self._keys: Cache[SigningKeys] = Cache(_REMEMBERED)

    async def client(self, url: str, address: str) -> Client:
        """Raises `Unfetchable`, whatever is wrong."""
        return await self._clients.load(url, partial(self._load, url, address))

    async def verify(
        self, client: Client, assertion: str, audiences: Sequence[str], address: str
    ) -> JsonObject:
        """The claims of an assertion that one of the client's published keys has signed."""
        uri = client.jwks_uri
        await self._limits.count_check(digest(uri), address)
        if (keys := self._keys.get(uri)) is None:
            keys = SigningKeys(partial(self._fetch_keys, uri))
            self._keys.put(uri, keys, LONGEST_SECONDS)
        claims = await keys.verify(
            assertion, issuer=client.id, audiences=audiences, require=["jti"]
        )
        self._limits.note_verdict(digest(uri), True)
        return claims

    async def _load(self, url: str, address: str) -> tuple[Client, float]:
        await self._limits.count_check(digest(url), address)
        try:
            document, cache_control = await self._fetcher.get(url)
            client = self._read(url, document)
        except Unfetchable as reason:
            self._limits.note_verdict(digest(url), False)
            log.info("The client document %s cannot be used: %s.", url.partition("?")[0], reason)
            raise
        self._limits.note_verdict(digest(url), True)
        return client, lifetime(cache_control)

    def _read(self, url: str, document: JsonObject) -> Client:
        if document.get("client_id") != url:
            raise Unfetchable("its client_id is not its own URL")
        if not document.get("client_name"):
            raise Unfetchable("it has no client_name")
        if "client_secret" in document or "client_secret_expires_at" in document:
            raise Unfetchable("it holds a secret")
        others = document.get("token_endpoint_auth_methods_supported")
        offered = [*(others if isinstance(others, list) else ())]
        offered += filter(None, [document.get("token_endpoint_auth_method")])
        if offered and "none" not in offered and "private_key_jwt" not in offered:
            raise Unfetchable("it offers neither none nor private_key_jwt")
        method = "private_key_jwt" if offered and "none" not in offered else "none"
        try:
            return described_by(document, url, method, self._app_schemes)
        except OAuthError as error:
            raise Unfetchable(error.description.rstrip(".")) from None

    async def _fetch_keys(self, jwks_uri: str) -> JsonObject:
        # Until it has proved good again, each further fetch counts against the address.
        self._limits.note_verdict(digest(jwks_uri), False)
        keys, _ = await self._fetcher.get(jwks_uri)
        return keys


def lifetime(cache_control: str) -> int:
    max_age = re.search(r"\bmax-age=(\d{1,12})", cache_control, re.IGNORECASE | re.ASCII)
    return min(max(int(max_age[1]) if max_age else 0, SHORTEST_SECONDS), LONGEST_SECONDS)
