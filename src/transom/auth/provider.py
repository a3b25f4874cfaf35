"""Someone else's OAuth server: the vendor's login, or an external issuer of tokens."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Annotated, TypeVar
from urllib.parse import quote_plus, urlencode, urlsplit

import msgspec

from transom.auth.cache import Cache
from transom.auth.jwts import SigningKeys
from transom.auth.refusals import Invalid, Unavailable
from transom.config import Limits, UpstreamSettings
from transom.config.auth import IssuerSettings, OidcSettings, check_secure_url
from transom.model import ANONYMOUS, JsonObject
from transom.problems import Problem
from transom.upstream import Answer, Request, Upstream

T = TypeVar("T")

TIMEOUT_SECONDS = 10
_METADATA_SECONDS = 3600
_ANSWER_BYTES = 1 << 20
_ACCEPT = {"Accept": "application/json"}
# Named in the log. Any other text of the provider's could quote a token.
_KNOWN_ERRORS = (
    "invalid_client",
    "invalid_grant",
    "invalid_request",
    "invalid_scope",
    "invalid_target",
    "unauthorized_client",
    "unsupported_grant_type",
)


class Tokens(msgspec.Struct, frozen=True):
    """The answer of a token endpoint."""

    access_token: Annotated[str, msgspec.Meta(pattern=r"\A[!-~]+\Z")]
    expires_in: float | None = None
    refresh_token: str | None = None
    id_token: str | None = None

    def __repr__(self) -> str:
        return "Tokens(...)"

    def lasts(self, unless_told: float) -> float:
        """For how many seconds to use the access token. A call must not start with its last."""
        if self.expires_in is None:
            return unless_told
        return max(self.expires_in - 30, self.expires_in / 2)


class Provider:
    def __init__(self, settings: IssuerSettings | OidcSettings, network: UpstreamSettings) -> None:
        """Of `network`, the certificates and the proxy are used, and never the credential."""
        self.url = settings.url
        self.keys = SigningKeys(self._fetch_keys)
        self._settings = settings
        self._metadata: Cache[JsonObject] = Cache(1)
        self._http = Upstream(
            UpstreamSettings(timeout=TIMEOUT_SECONDS, ca_file=network.ca_file, proxy=network.proxy),
            Limits(upstream_bytes=_ANSWER_BYTES),
        )

    async def metadata(self) -> JsonObject:
        return await self._metadata.load("", self._discover)

    async def endpoint(self, name: str) -> str:
        url = str((await self.metadata()).get(name))
        try:
            check_secure_url(name, url)
        except ValueError:
            raise Unavailable(f"the metadata of {self.url} has no https {name}") from None
        return url

    async def introspect(self, token: str) -> JsonObject:
        form = {"token": token, "token_type_hint": "access_token"}
        answer = await self._post("introspection_endpoint", form)
        return _read(answer, JsonObject, "introspection")

    async def tokens(self, form: Mapping[str, str], refusals: tuple[str, ...]) -> Tokens:
        """`refusals` are the errors that blame the grant. Any other is a fault of the set-up."""
        answer = await self._post("token_endpoint", form)
        if 400 <= answer.status < 500 and (error := _error_in(answer)) in refusals:
            raise Invalid(f"the issuer answered {error}")
        return _read(answer, Tokens, "the token endpoint")

    async def close(self) -> None:
        await self._http.close()

    async def _discover(self) -> tuple[JsonObject, float]:
        parts = urlsplit(self.url)
        origin, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
        places = (
            f"{origin}/.well-known/oauth-authorization-server{path}",
            f"{origin}/.well-known/openid-configuration{path}",
            f"{origin}{path}/.well-known/openid-configuration",
        )
        fault = Unavailable(f"{self.url} has no metadata")
        for place in dict.fromkeys(places):
            answer = await self._send(Request("GET", place, _ACCEPT))
            try:
                metadata = _read(answer, JsonObject, place)
            except Unavailable:
                continue
            if (named := metadata.get("issuer")) == self.url:
                return metadata, _METADATA_SECONDS
            fault = Unavailable(f"the issuer calls itself {named!r:.200}: set url to exactly that")
        raise fault

    async def _fetch_keys(self) -> JsonObject:
        answer = await self._send(Request("GET", await self.endpoint("jwks_uri"), _ACCEPT))
        return _read(answer, JsonObject, "jwks_uri")

    async def _post(self, endpoint: str, form: Mapping[str, str]) -> Answer:
        headers = {**_ACCEPT, "Content-Type": "application/x-www-form-urlencoded"}
        client_id, secret = self._settings.client_id or "", self._settings.client_secret
        methods = (await self.metadata()).get("token_endpoint_auth_methods_supported")
        if not secret:
            form = {**form, "client_id": client_id}
        elif isinstance(methods, list) and "client_secret_basic" not in methods:
            form = {**form, "client_id": client_id, "client_secret": secret}
        else:
            # RFC 6749, section 2.3.1: each half is form-encoded first.
            pair = f"{quote_plus(client_id)}:{quote_plus(secret)}"
            headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        url = await self.endpoint(endpoint)
        body = urlencode(form).encode()
        return await self._send(Request("POST", url, headers, body, is_write=True))

    async def _send(self, request: Request) -> Answer:
        try:
            return await self._http.send(request, ANONYMOUS)
        except Problem as problem:
            raise Unavailable(f"{self.url} gave no answer ({problem.code})") from None


def _read(answer: Answer, kind: type[T], source: str) -> T:
    if answer.status != 200:
        raise Unavailable(f"{source} answered {answer.status} {_error_in(answer)}".rstrip())
    try:
        # Not strict, since some providers give expires_in as text.
        return msgspec.json.decode(answer.body, type=kind, strict=False)
    except (ValueError, RecursionError):
        raise Unavailable(f"{source} gave an answer that cannot be read") from None


def _error_in(answer: Answer) -> str:
    try:
        error = msgspec.json.decode(answer.body, type=JsonObject).get("error")
    except (ValueError, RecursionError):
        return ""
    return str(error) if error in _KNOWN_ERRORS else ""
