"""What a grant keeps of the login that approved it. The tags are stored, so they never change."""

from typing import Self

from msgspec import field
from msgspec.structs import replace

from transom.auth.attributes import Choices
from transom.auth.renewal import ApiTokens
from transom.store.records import Record


class OwnKeyLogin(Record, frozen=True, tag="key"):
    """A login with a key that transom made. Only the key's digest is kept."""

    digest: str


class VendorKeyLogin(Record, frozen=True, tag="passthrough"):
    """A login with one of the vendor's API keys, which is kept to be sent upstream."""

    key: str
    chosen: Choices = field(default_factory=dict)


class AuthenticatorLogin(Record, frozen=True, tag="authenticator"):
    """A login with a key that `@server.authenticator` accepts, and is asked about again."""

    key: str
    chosen: Choices = field(default_factory=dict)


class TokenLogin(ApiTokens, frozen=True, kw_only=True):
    """The base of each login that names a person once, and then lives on tokens."""

    subject: str = ""
    """The account's id at the API or the provider."""
    chosen: Choices = field(default_factory=dict)
    account: str = ""
    """The name that the account had at the login, by which it is listed and blocked."""

    @property
    def choices(self) -> Choices:
        return self.chosen | self.found

    def without_secrets(self) -> Self:
        return replace(self, access_token="", refresh_token="")


class PasswordLogin(TokenLogin, frozen=True, kw_only=True, tag="password"):
    """A login with a password, which is kept only if the API gave no refresh token."""

    user: str
    password: str = ""

    def without_secrets(self) -> Self:
        return replace(super().without_secrets(), password="")


class OAuth2Login(TokenLogin, frozen=True, kw_only=True, tag="oauth2"):
    """A login at the API's own OAuth 2 server."""

    withheld: tuple[str, ...] = ()
    """The scopes of ours for which the API did not give its own."""


class OidcLogin(TokenLogin, frozen=True, kw_only=True, tag="oidc"):
    """A login at the OpenID Connect provider. Its tokens are kept only if they go upstream."""

    issuer: str


Login = OwnKeyLogin | VendorKeyLogin | AuthenticatorLogin | PasswordLogin | OAuth2Login | OidcLogin


def chosen_in(login: Login) -> Choices:
    """The attributes that the person chose as they logged in."""
    return {} if isinstance(login, OwnKeyLogin) else login.chosen


def is_same_login(first: Login, second: Login) -> bool:
    """Whether both were made with one key, or by one person in one way and at one place."""
    if isinstance(first, TokenLogin) and isinstance(second, TokenLogin):
        return _person(first) == _person(second)
    return first == second


def _person(login: TokenLogin) -> tuple[object, ...]:
    return type(login), getattr(login, "issuer", ""), login.subject, login.choices
