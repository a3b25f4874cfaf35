"""The `[auth]` tables."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, field

from transom.config.table import Count, SettingsTable, check_pointer, check_url
from transom.urls import is_loopback

DEFAULT_SCOPES = ("read", "write")
SCOPE = re.compile(r"[!#-\[\]-~]+")
"""The syntax of one OAuth scope (RFC 6749, section 3.3)."""

_HEADER_NAME = r"[A-Za-z0-9_-]+"
_APP_SCHEMES = ("claude", "cursor", "vscode", "vscode-insiders", "vscodium", "windsurf", "zed")
_UNSAFE_SCHEMES = {"about", "blob", "data", "file", "http", "javascript", "vbscript"}


def check_secure_url(key: str, url: str) -> None:
    """Raises `ValueError` unless `url` is HTTPS or on loopback, since tokens may be sent to it."""
    check_url(key, url)
    parts = urlsplit(url)
    if parts.scheme != "https" and not is_loopback(parts.hostname or ""):
        raise ValueError(f"{key} must start with https://, except on loopback")


def check_scopes(key: str, scopes: Iterable[str]) -> None:
    if not scopes or not all(map(SCOPE.fullmatch, scopes)):
        raise ValueError(f'{key} must be one word each, such as "read" or "issue:write"')


class PassthroughSettings(SettingsTable, frozen=True):
    """`[auth.passthrough]`: callers sign in with their own key to the API."""

    verify: str
    account: str
    send: str = "Authorization: Bearer {key}"
    prefix: str = ""
    scopes: tuple[str, ...] = DEFAULT_SCOPES
    keep_headers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\s*(GET|POST)\s+/[!-~]*\s*", self.verify, re.IGNORECASE):
            raise ValueError('verify must be GET or POST and a path, such as "GET /user"')
        if not re.fullmatch(rf"{_HEADER_NAME}:[ -~]*\{{key\}}[ -~]*", self.send):
            raise ValueError('send must be a header with {key}, as in "Authorization: token {key}"')
        if re.match(r"ts._", self.prefix):
            raise ValueError(f'prefix "{self.prefix}" is kept for the keys that transom makes')
        check_pointer("account", self.account)
        check_scopes("scopes", self.scopes)

    @property
    def header(self) -> str:
        """The name of the header that carries the key."""
        return self.send.partition(":")[0]


class OidcSettings(SettingsTable, frozen=True):
    """`[auth.oauth.oidc]`: the OpenID provider at which people log in."""

    url: str
    client_id: str
    client_secret: str | None = None
    scopes: tuple[str, ...] | None = None
    upstream: Literal["user", "service"] = "user"
    grant_scopes: tuple[str, ...] = DEFAULT_SCOPES
    parameters: dict[str, str] = field(default_factory=dict)
    keep_headers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_secure_url("url", self.url)
        check_scopes("grant_scopes", self.grant_scopes)
        if self.scopes is not None:
            check_scopes("scopes", self.scopes)
            if "openid" not in self.scopes:
                raise ValueError('scopes must include "openid", or the provider names no user')


class OAuthSettings(SettingsTable, frozen=True):
    """`[auth.oauth]`: transom issues OAuth tokens itself."""

    login: Literal["key", "oidc"] = "key"
    oidc: OidcSettings | None = None
    redirect_schemes: tuple[str, ...] = _APP_SCHEMES
    cimd: bool = True
    cimd_allow: tuple[str, ...] = ()
    access_seconds: Annotated[int, Meta(gt=0, le=86400)] = 3600
    reuse_seconds: Annotated[float, Meta(ge=1, le=600)] = 60
    max_pending: Count = 10_000

    def __post_init__(self) -> None:
        if (self.login == "oidc") != (self.oidc is not None):
            raise ValueError(
                'login = "oidc" and [auth.oauth.oidc] go together: set both or neither'
            )
        for scheme in self.redirect_schemes:
            if scheme in _UNSAFE_SCHEMES or not re.fullmatch(r"[a-z][a-z0-9+.-]*", scheme):
                raise ValueError(
                    f'redirect_schemes takes app schemes like "cursor", not "{scheme}"'
                )
        for entry in self.cimd_allow:
            if not re.fullmatch(r"[^\s/]+:\d{1,5}", entry):
                raise ValueError(f'cimd_allow takes "host:port", not "{entry}"')


class ExchangeSettings(SettingsTable, frozen=True):
    """`[auth.issuer.exchange]`: a caller's token is exchanged for one to the API (RFC 8693)."""

    audience: str
    scope: str | None = None
    keep_headers: tuple[str, ...] = ()


class IssuerSettings(SettingsTable, frozen=True):
    """`[auth.issuer]`: another server issues the tokens."""

    url: str
    audience: str | None = None
    client_id: str | None = None
    client_secret: str | None = None
    introspect: bool = False
    exchange: ExchangeSettings | None = None
    scope_prefix: str = ""
    scope_claim: str | None = None

    def __post_init__(self) -> None:
        check_secure_url("url", self.url)
        if self.scope_prefix and not SCOPE.fullmatch(self.scope_prefix):
            raise ValueError('scope_prefix must be one word, such as "https://api.acme.example/"')
        if (self.introspect or self.exchange) and not self.client_id:
            raise ValueError("introspect and exchange need client_id: add the one from the issuer")


class AuthLimits(SettingsTable, frozen=True):
    """`[auth.limits]`: the most attempts of each kind per minute, from one IP address."""

    registrations: Count = 30
    authorizations: Count = 60
    failures: Count = 60
    checks: Count = 120
    refreshes: Count = 60
    """Counted per grant, not per address."""


class AuthSettings(SettingsTable, frozen=True):
    anonymous: bool = False
    keys: bool = False
    key_header: str | None = None
    public_catalog: bool = False
    challenge_body: Literal["jsonrpc", "problem"] = "jsonrpc"
    scopes: tuple[str, ...] | None = None
    passthrough: PassthroughSettings | None = None
    oauth: OAuthSettings | None = None
    issuer: IssuerSettings | None = None
    limits: AuthLimits = field(default_factory=AuthLimits)

    def __post_init__(self) -> None:
        if self.scopes is not None:
            check_scopes("scopes", self.scopes)
        if self.key_header is not None and not re.fullmatch(_HEADER_NAME, self.key_header):
            raise ValueError('key_header must be the name of a header, such as "X-API-KEY"')
        if (self.key_header or "").lower() in ("authorization", "cookie"):
            raise ValueError('key_header is read besides Authorization: name one like "X-API-KEY"')
        if self.anonymous and self.signs_in:
            raise ValueError(
                "anonymous = true lets everyone in, so it cannot stand beside a way to sign in. "
                "To show the tools without sign-in, use public_catalog = true"
            )
        if self.oauth and self.issuer:
            raise ValueError("[auth.oauth] and [auth.issuer] both name an issuer: keep one")
        if self.oauth and self.oauth.login == "key" and not (self.keys or self.passthrough):
            raise ValueError("[auth.oauth] asks for a key: add keys = true or [auth.passthrough]")
        if self.issuer and self.passthrough and not self.passthrough.prefix:
            raise ValueError(
                "beside [auth.issuer], [auth.passthrough] needs a prefix to tell keys from tokens"
            )

    @property
    def signs_in(self) -> bool:
        """Whether any way to sign in is on."""
        return bool(self.keys or self.passthrough or self.oauth or self.issuer)
