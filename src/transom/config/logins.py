"""The tables of the vendor's own logins: API keys, passwords, OAuth 2 and OpenID Connect."""

import re
from collections.abc import Collection
from typing import Any, Literal

from msgspec import field

from transom.config.placeholders import PLACEHOLDER, check_placeholders
from transom.config.table import (
    DEFAULT_SCOPES,
    SettingsTable,
    check_headers,
    check_pointer,
    check_scopes,
    check_secure_url,
)

FIELD = re.compile(r"\{(\w+)\}")
"""A value in a request to the API's login, such as `{password}`."""

_ROUTE = re.compile(r"\s*(?i:GET|POST)\s+(/|https?://|\{caller\.)[!-~]*\s*")
_SEND = re.compile(r"[A-Za-z0-9_-]+:[ -~]*\{(key|token)\}[ -~]*")


def check_route(key: str, route: str, example: str) -> None:
    if not _ROUTE.fullmatch(route):
        raise ValueError(f'{key} must be GET or POST and a path, such as "{example}"')
    check_placeholders(route)
    if "{" in PLACEHOLDER.sub("", route):
        raise ValueError(f"{key} may hold no value in braces but {{caller.NAME}}")


class VerifySettings(SettingsTable, frozen=True, kw_only=True):
    """How a caller's key or token is sent to the API, and how the API says whose it is."""

    verify: str
    account: str
    send: str = "Authorization: Bearer {key}"
    keep_headers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_route("verify", self.verify, "GET /user")
        if not _SEND.fullmatch(self.send):
            raise ValueError('send must be a header with {key}, as in "Authorization: token {key}"')
        check_pointer("account", self.account)

    @property
    def header(self) -> str:
        """The name of the header that carries the key or token."""
        return self.send.partition(":")[0]


class LoginRequest(SettingsTable, frozen=True, kw_only=True):
    """A request to the API's login, and the pointer to a token in its answer."""

    request: str
    body: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    form: bool = False
    token: str

    def __post_init__(self) -> None:
        check_route("request", self.request, "POST /auth/login")
        check_pointer("token", self.token)
        check_headers(self.headers)
        check_placeholders([self.body, self.headers])
        if self.form and any(isinstance(value, dict | list) for value in self.body.values()):
            raise ValueError("with form = true, body may hold no table or list")

    @property
    def fields(self) -> frozenset[str]:
        """The names in braces that the body and the headers have."""
        return frozenset(FIELD.findall(str([self.body, self.headers])))

    def check_fields(self, known: Collection[str], where: str) -> None:
        if unknown := self.fields.difference(known):
            names = ", ".join(f"{{{name}}}" for name in known)
            raise ValueError(f"{{{min(unknown)}}} is never filled in: {where} takes {names}")


class ExchangeSettings(LoginRequest, frozen=True, kw_only=True):
    """`[auth.passthrough.exchange]`: a key or a password buys a short-lived token."""

    expires_in: str | None = None
    refresh: LoginRequest | None = None
    """Its `token` points to the refresh token, in the answers of both requests."""
    user_label: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_pointer("expires_in", self.expires_in)
        self.check_fields(("key", "user", "password", "basic"), "the request")
        if self.fields not in ({"key"}, {"user", "password"}, {"basic"}):
            raise ValueError("body must hold either {key}, or both {user} and {password}")
        if self.refresh:
            kept = "user" if self.takes_password else "key"
            self.refresh.check_fields(("refresh_token", "token", kept), "refresh")
            if "refresh_token" not in self.refresh.fields:
                raise ValueError("the body of refresh must hold {refresh_token}")

    @property
    def takes_password(self) -> bool:
        return "key" not in self.fields


class PassthroughSettings(VerifySettings, frozen=True, kw_only=True):
    """`[auth.passthrough]`: callers sign in with their own key or password for the API."""

    prefix: str = ""
    scopes: tuple[str, ...] = DEFAULT_SCOPES
    exchange: ExchangeSettings | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if re.match(r"ts._", self.prefix):
            raise ValueError(f'prefix "{self.prefix}" is kept for the keys that transom makes')
        check_scopes("scopes", self.scopes)


class OAuth2Settings(VerifySettings, frozen=True, kw_only=True):
    """`[auth.oauth.oauth2]`: the API's own OAuth 2 server, which need not speak OpenID."""

    client_id: str | dict[str, str]
    """One for all callers, or one for each choice of the attribute in the upstream's URL."""
    client_secret: str | dict[str, str] | None = None
    authorization_url: str | None = None
    token_url: str | None = None
    scopes: dict[str, tuple[str, ...]] | None = None
    """For each scope of ours, those to ask the API for."""
    parameters: dict[str, str] = field(default_factory=dict)
    auth_method: Literal["client_secret_basic", "client_secret_post"] = "client_secret_basic"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scopes is not None:
            check_scopes("scopes", self.scopes)
            for theirs in filter(None, self.scopes.values()):
                check_scopes("scopes", theirs)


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
