"""What describes an OAuth client: its registration (RFC 7591), or a document at its id (CIMD)."""

import logging
import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import partial
from urllib.parse import urlsplit

import msgspec

from transom.auth.context import AuthContext
from transom.auth.credentials import digest
from transom.auth.issuer import redirects
from transom.auth.issuer.fetching import FetchError, PublicFetcher, is_document_url
from transom.auth.issuer.params import OAuthError
from transom.auth.jwts import SigningKeys
from transom.cache import Cache
from transom.model import Json, JsonObject
from transom.store.records import Record

log = logging.getLogger("transom")

GRANT_TYPES = ("authorization_code", "refresh_token")
SECRET_METHODS = ("client_secret_basic", "client_secret_post")

_NAME_LENGTH = 80
_CACHE_SIZE = 1000
_MIN_CACHE_SECONDS, _MAX_CACHE_SECONDS = 300, 24 * 3600


class OAuthClient(Record, frozen=True):
    id: str
    name: str
    redirect_uris: tuple[str, ...]
    grant_types: tuple[str, ...]
    method: str
    """The weakest authentication that the client may use at the token endpoint."""
    secret_digest: str = ""
    jwks_uri: str = ""

    @property
    def host(self) -> str:
        """The host of the client's metadata document. Empty for a client that registered itself."""
        return urlsplit(self.id).netloc.lower()


class _ClientMetadata(msgspec.Struct):
    redirect_uris: list[Json] | None = None
    client_name: str | None = None
    grant_types: list[str] | None = None
    jwks_uri: str | None = None


def parse_client(
    document: JsonObject, client_id: str, method: str, app_schemes: Collection[str]
) -> OAuthClient:
    """Parses a client's metadata. Unusable entries are skipped: they may be for other servers.

    `method` is how it authenticates for tokens. `app_schemes` are extra redirect schemes.
    """
    try:
        metadata = msgspec.convert(document, _ClientMetadata)
    except msgspec.ValidationError as error:
        raise bad_metadata(f"{error}.") from None
    if not (uris := redirects.usable(metadata.redirect_uris or (), app_schemes)):
        kinds = ", ".join(("https", "http on loopback", *app_schemes))
        detail = f"Give a redirect URI with no wildcard, fragment or userinfo. Allowed: {kinds}."
        raise OAuthError("invalid_redirect_uri", detail)
    grant_types = tuple(g for g in GRANT_TYPES if g in (metadata.grant_types or GRANT_TYPES))
    if "authorization_code" not in grant_types:
        raise bad_metadata("grant_types must include authorization_code.")
    jwks_uri = metadata.jwks_uri if metadata.jwks_uri and is_document_url(metadata.jwks_uri) else ""
    if method == "private_key_jwt" and not jwks_uri:
        raise bad_metadata("private_key_jwt needs an https jwks_uri.")
    name = plain_text(metadata.client_name or "", _NAME_LENGTH)
    return OAuthClient(client_id, name, uris, grant_types, method, jwks_uri=jwks_uri)


def bad_metadata(description: str) -> OAuthError:
    return OAuthError("invalid_client_metadata", description)


def plain_text(text: str, length: int) -> str:
    """`text`, shortened and without control or bidi marks, which could hide a page's own words."""
    visible = (c for c in text if c.isspace() or not unicodedata.category(c).startswith("C"))
    return " ".join("".join(visible).split())[:length]


class CimdResolver:
    """Fetches and caches what clients publish: their metadata documents, and their signing keys."""

    def __init__(self, context: AuthContext) -> None:
        self._app_schemes = context.oauth.redirect_schemes
        self._fetcher = PublicFetcher(context.oauth.cimd_allow, context.settings.upstream.ca_file)
        self._limits = context.limits
        self._clients: Cache[OAuthClient] = Cache(_CACHE_SIZE)
        self._keys: Cache[SigningKeys] = Cache(_CACHE_SIZE)

    async def client(self, url: str, address: str) -> OAuthClient:
        """The client that the document at `url` describes. Any fault raises `FetchError`."""
        return await self._clients.load(url, self._load, url, address)

    async def verify(
        self, client: OAuthClient, assertion: str, audiences: Sequence[str], address: str
    ) -> JsonObject:
        """The claims of an assertion that one of the client's published keys has signed."""
        uri = client.jwks_uri
        await self._limits.count_check(digest(uri), address)
        if (keys := self._keys.get(uri)) is None:
            keys = SigningKeys(partial(self._fetch_keys, uri))
            self._keys.put(uri, keys, _MAX_CACHE_SECONDS)
        claims = await keys.verify(
            assertion, issuer=client.id, audiences=audiences, require=["jti"]
        )
        self._limits.record_result(digest(uri), True)
        return claims

    async def _load(self, url: str, address: str) -> tuple[OAuthClient, float]:
        await self._limits.count_check(digest(url), address)
        try:
            document, cache_control = await self._fetcher.get(url)
            client = self._read(url, document)
        except FetchError as reason:
            self._limits.record_result(digest(url), False)
            log.info("The client document %s cannot be used: %s.", url.partition("?")[0], reason)
            raise
        self._limits.record_result(digest(url), True)
        return client, cache_seconds(cache_control)

    def _read(self, url: str, document: JsonObject) -> OAuthClient:
        if document.get("client_id") != url:
            raise FetchError("its client_id is not its own URL")
        if not document.get("client_name"):
            raise FetchError("it has no client_name")
        if "client_secret" in document or "client_secret_expires_at" in document:
            raise FetchError("it holds a secret")
        others = document.get("token_endpoint_auth_methods_supported")
        offered = [*(others if isinstance(others, list) else ())]
        offered += filter(None, [document.get("token_endpoint_auth_method")])
        if offered and "none" not in offered and "private_key_jwt" not in offered:
            raise FetchError("it offers neither none nor private_key_jwt")
        method = "private_key_jwt" if offered and "none" not in offered else "none"
        try:
            return parse_client(document, url, method, self._app_schemes)
        except OAuthError as error:
            raise FetchError(error.description.rstrip(".")) from None

    async def _fetch_keys(self, jwks_uri: str) -> JsonObject:
        # Until the key set verifies an assertion again, each fetch counts against the address.
        self._limits.record_result(digest(jwks_uri), False)
        keys, _ = await self._fetcher.get(jwks_uri)
        return keys


def cache_seconds(cache_control: str) -> int:
    max_age = re.search(r"\bmax-age=(\d{1,12})", cache_control, re.IGNORECASE | re.ASCII)
    return min(max(int(max_age[1]) if max_age else 0, _MIN_CACHE_SECONDS), _MAX_CACHE_SECONDS)
