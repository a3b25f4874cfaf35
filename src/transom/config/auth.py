"""The `[auth]` tables."""

import re
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, field

from transom.config.attributes import AttributeSettings, WorkspacesSettings
from transom.config.logins import OAuth2Settings, OidcSettings, PassthroughSettings
from transom.config.placeholders import IDENTITY, PLACEHOLDER, WORKSPACE
from transom.config.table import SCOPE, Count, SettingsTable, check_scopes, check_secure_url

_HEADER_NAME = r"[A-Za-z0-9_-]+"
_APP_SCHEMES = ("claude", "cursor", "vscode", "vscode-insiders", "vscodium", "windsurf", "zed")
_UNSAFE_SCHEMES = {"about", "blob", "data", "file", "http", "javascript", "vbscript"}


class OAuthSettings(SettingsTable, frozen=True):
    """`[auth.oauth]`: transom issues OAuth tokens itself."""

    login: Literal["key", "oidc", "oauth2"] | None = None
    oidc: OidcSettings | None = None
    oauth2: OAuth2Settings | None = None
    redirect_schemes: tuple[str, ...] = _APP_SCHEMES
    cimd: bool = True
    cimd_allow: tuple[str, ...] = ()
    access_seconds: Annotated[int, Meta(gt=0, le=86400)] = 3600
    reuse_seconds: Annotated[float, Meta(ge=1, le=600)] = 60
    max_pending: Count = 10_000

    def __post_init__(self) -> None:
        if self.oidc and self.oauth2:
            raise ValueError("[auth.oauth.oidc] and [auth.oauth.oauth2] are two logins: keep one")
        table = "oidc" if self.oidc else "oauth2" if self.oauth2 else "key"
        if self.login not in (None, table):
            name = self.login if table == "key" else table
            raise ValueError(
                f'login = "{name}" and [auth.oauth.{name}] go together: add the table, and leave '
                "login out"
            )
        for scheme in self.redirect_schemes:
            if scheme in _UNSAFE_SCHEMES or not re.fullmatch(r"[a-z][a-z0-9+.-]*", scheme):
                raise ValueError(
                    f'redirect_schemes takes app schemes like "cursor", not "{scheme}"'
                )
        for entry in self.cimd_allow:
            if not re.fullmatch(r"[^\s/]+:\d{1,5}", entry):
                raise ValueError(f'cimd_allow takes "host:port", not "{entry}"')


class TokenExchangeSettings(SettingsTable, frozen=True):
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
    exchange: TokenExchangeSettings | None = None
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


class OwnCredential(NamedTuple):
    """A way to sign in that gives each caller a credential for the API."""

    table: str
    header: str
    keep_headers: tuple[str, ...]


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
    attributes: dict[str, AttributeSettings] = field(default_factory=dict)
    workspaces: WorkspacesSettings | None = None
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
        if self.issuer and self.passthrough and not self.passthrough.prefix:
            raise ValueError(
                "beside [auth.issuer], [auth.passthrough] needs a prefix to tell keys from tokens"
            )
        if self.asks_password and (not self.oauth or self.oauth.oidc or self.oauth.oauth2):
            raise ValueError(
                "[auth.passthrough.exchange] asks for a password on the consent page: add "
                "[auth.oauth], with no other login"
            )
        self._check_attribute_names()

    def _check_attribute_names(self) -> None:
        taken = (*IDENTITY, *([WORKSPACE] if self.workspaces else []))
        for name in self.attributes:
            if name in taken:
                raise ValueError(f"rename [auth.attributes.{name}]: {{caller.{name}}} is taken")
            if not PLACEHOLDER.fullmatch(f"{{caller.{name}}}"):
                raise ValueError(
                    f"rename [auth.attributes.{name}]: use lower-case letters, digits and "
                    "underscores"
                )

    @property
    def placeholders(self) -> tuple[str, ...]:
        """Every NAME that `{caller.NAME}` can have."""
        return (*IDENTITY, *self.attributes, *([WORKSPACE] if self.workspaces else []))

    @property
    def choices(self) -> dict[str, list[str]]:
        """Each attribute's possible values. The list is empty if it takes any DNS label."""
        return {name: [*each.values.values()] for name, each in self.attributes.items()}

    @property
    def asks_password(self) -> bool:
        exchange = self.passthrough and self.passthrough.exchange
        return bool(exchange and exchange.takes_password)

    @property
    def own_credentials(self) -> list[OwnCredential]:
        found = []
        if keys := self.passthrough:
            found.append(("[auth.passthrough]", keys.header, keys.keep_headers))
        if oauth2 := self.oauth and self.oauth.oauth2:
            found.append(("[auth.oauth.oauth2]", oauth2.header, oauth2.keep_headers))
        if (oidc := self.oauth and self.oauth.oidc) and oidc.upstream == "user":
            found.append(("[auth.oauth.oidc]", "Authorization", oidc.keep_headers))
        if exchange := self.issuer and self.issuer.exchange:
            found.append(("[auth.issuer.exchange]", "Authorization", exchange.keep_headers))
        return [OwnCredential(*each) for each in found]

    @property
    def api_login(self) -> str:
        """The table of a sign-in method that asks the API itself who calls, or "" if none is on."""
        if self.oauth and self.oauth.oauth2:
            return "[auth.oauth.oauth2]"
        return "[auth.passthrough]" if self.passthrough else ""

    @property
    def signs_in(self) -> bool:
        """Whether any way to sign in is on."""
        return bool(self.keys or self.passthrough or self.oauth or self.issuer)
