"""Someone else's OAuth server: the vendor's login, or an external issuer of tokens."""

import asyncio
import logging
from collections.abc import Mapping
from typing import Annotated, TypeVar
from urllib.parse import urlsplit

import msgspec

from transom.auth.credentials import json_object
from transom.auth.errors import TIMEOUT_SECONDS, AuthUnavailable, InvalidCredential
from transom.auth.jwts import SigningKeys
from transom.cache import Cache
from transom.config import Limits, UpstreamSettings
from transom.config.auth import IssuerSettings
from transom.config.logins import OidcSettings
from transom.config.table import check_secure_url
from transom.model import ANONYMOUS, JsonObject
from transom.problems import Problem
from transom.upstream import HttpRequest, HttpResponse, Upstream
from transom.upstream.tokens import oauth_request
from transom.urls import issuer_metadata_urls

log = logging.getLogger("transom")

T = TypeVar("T")

_METADATA_SECONDS = 3600
_PARTIAL_METADATA_SECONDS = 60
_ANSWER_BYTES = 1 << 20
_ACCEPT = {"Accept": "application/json"}
# Errors that only a new sign-in can cure: RFC 6749, OpenID Connect Core 3.1.2.6, and Auth0's.
_NEEDS_SIGN_IN = (
    "account_selection_required",
    "consent_required",
    "interaction_required",
    "invalid_grant",
    "login_required",
    "mfa_required",
)
# Only these errors are named in the log. Any other text of the provider's could quote a token.
_KNOWN_ERRORS = (
    *_NEEDS_SIGN_IN,
    "invalid_client",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "unauthorized_client",
    "unsupported_grant_type",
)


class TokenResponse(msgspec.Struct, frozen=True):
    """The answer of a token endpoint."""

    access_token: Annotated[str, msgspec.Meta(pattern=r"\A[!-~]+\Z")]
    expires_in: float | None = None
    refresh_token: str | None = None
    id_token: str | None = None

    def __repr__(self) -> str:
        return "TokenResponse(...)"


class ProviderHttp:
    """The HTTP client for an OAuth server."""

    def __init__(self, network: UpstreamSettings) -> None:
        """Only the certificates and the proxy of `network` are used, never its credential."""
        self._client = Upstream(
            UpstreamSettings(timeout=TIMEOUT_SECONDS, ca_file=network.ca_file, proxy=network.proxy),
            Limits(upstream_bytes=_ANSWER_BYTES),
        )

    async def send(self, request: HttpRequest) -> HttpResponse:
        try:
            return await self._client.send(request, ANONYMOUS)
        except Problem as problem:
            host = urlsplit(request.url).netloc
            raise AuthUnavailable(f"{host} gave no answer ({problem.code})") from None

    async def close(self) -> None:
        await self._client.close()


class IdentityProvider:
    """An HTTP client for a provider's metadata, signing keys, and token endpoints."""

    def __init__(self, settings: IssuerSettings | OidcSettings, network: UpstreamSettings) -> None:
        self.url = settings.url
        self.keys = SigningKeys(self._fetch_keys)
        self._settings = settings
        self._metadata: Cache[JsonObject] = Cache(1)
        self._http = ProviderHttp(network)

    async def metadata(self) -> JsonObject:
        return await self._metadata.load("", self._discover)

    async def endpoint(self, name: str) -> str:
        url = str((await self.metadata()).get(name))
        try:
            check_secure_url(name, url)
        except ValueError:
            raise AuthUnavailable(f"the metadata of {self.url} has no https {name}") from None
        return url

    async def introspect(self, token: str) -> JsonObject:
        form = {"token": token, "token_type_hint": "access_token"}
        answer = await self._post("introspection_endpoint", form)
        return read_answer(answer, JsonObject, "introspection")

    async def tokens(self, form: Mapping[str, str], *refusals: str) -> TokenResponse:
        """Sends `form` to the token endpoint.

        An error that needs a new sign-in, or is in `refusals`, raises `InvalidCredential`. Any
        other raises `AuthUnavailable`.
        """
        answer = await self._post("token_endpoint", form)
        error = error_in(answer) if 400 <= answer.status < 500 else ""
        if error in (*_NEEDS_SIGN_IN, *refusals):
            raise InvalidCredential(f"the issuer answered {error}")
        return read_answer(answer, TokenResponse, "the token endpoint")

    async def close(self) -> None:
        await self._http.close()

    async def _discover(self) -> tuple[JsonObject, float]:
        """Merges the documents of RFC 8414 and OpenID Connect, since either may lack a field."""
        urls = issuer_metadata_urls(self.url)
        # The first document that has a field wins.
        if isinstance(self._settings, OidcSettings):
            urls.reverse()
        documents = await asyncio.gather(*map(self._fetch_metadata, dict.fromkeys(urls)))
        found = [document for document in documents if document]
        if own := [document for document in found if document.get("issuer") == self.url]:
            merged = {k: v for document in own[::-1] for k, v in document.items() if v is not None}
            return merged, _PARTIAL_METADATA_SECONDS if None in documents else _METADATA_SECONDS
        if named := next((each["issuer"] for each in found if "issuer" in each), None):
            raise AuthUnavailable(
                f"the issuer calls itself {named!r:.200}: set url to exactly that"
            )
        raise AuthUnavailable(f"{self.url} gave no {'answer' if None in documents else 'metadata'}")

    async def _fetch_metadata(self, url: str) -> JsonObject | None:
        """The document at `url`: empty if there is none, and `None` if the request failed."""
        try:
            answer = await self._http.send(HttpRequest("GET", url, _ACCEPT))
        except AuthUnavailable as error:
            log.warning("%s", error)
            return None
        if answer.status >= 500 or answer.status == 429:
            return None
        return (json_object(answer.body) or {}) if answer.status == 200 else {}

    async def _fetch_keys(self) -> JsonObject:
        answer = await self._http.send(HttpRequest("GET", await self.endpoint("jwks_uri"), _ACCEPT))
        return read_answer(answer, JsonObject, "jwks_uri")

    async def _post(self, endpoint: str, form: Mapping[str, str]) -> HttpResponse:
        client_id, secret = self._settings.client_id or "", self._settings.client_secret or None
        methods = (await self.metadata()).get("token_endpoint_auth_methods_supported")
        in_form = isinstance(methods, list) and "client_secret_basic" not in methods
        url = await self.endpoint(endpoint)
        return await self._http.send(oauth_request(url, form, client_id, secret, in_form=in_form))


def read_answer(answer: HttpResponse, kind: type[T], source: str) -> T:
    if answer.status != 200:
        raise AuthUnavailable(f"{source} answered {answer.status} {error_in(answer)}".rstrip())
    try:
        # Not strict, since some providers give expires_in as text.
        return msgspec.json.decode(answer.body, type=kind, strict=False)
    except (ValueError, RecursionError):
        raise AuthUnavailable(f"{source} gave an answer that cannot be read") from None


def error_in(answer: HttpResponse) -> str:
    """The answer's OAuth error, if it is one that is safe to log."""
    error = (json_object(answer.body) or {}).get("error")
    return str(error) if error in _KNOWN_ERRORS else ""
