"""How a person proves who they are. Each way is one `LoginMethod`, and `Logins` holds those on.

A grant keeps the login that approved it, and lasts only as long as that login does.
"""

from collections.abc import Callable, Collection
from typing import Any

from transom.auth.authenticator import Authenticator
from transom.auth.context import AuthContext
from transom.auth.errors import InvalidCredential
from transom.auth.issuer.logins.keys import AuthenticatorKeys, OwnKeys, VendorKeys
from transom.auth.issuer.logins.method import FormLogin, LoginMethod, RedirectLogin, Typed
from transom.auth.issuer.logins.oauth2 import OAuth2
from transom.auth.issuer.logins.oidc import Oidc
from transom.auth.issuer.logins.password import Passwords
from transom.auth.issuer.logins.records import Login
from transom.auth.keys import Keys
from transom.auth.passthrough import Passthrough
from transom.model import Caller
from transom.problems import SetupError

__all__ = ["Login", "Logins", "Typed"]


class Logins:
    """The ways to log in that one server has."""

    def __init__(
        self,
        context: AuthContext,
        issuer_url: str,
        keys: Keys | None,
        passthrough: Passthrough | None,
        authenticator: Authenticator | None,
        is_access_token: Callable[[str], bool],
    ) -> None:
        settings, callback = context.oauth, f"{issuer_url}/oauth/callback"
        self.redirect: RedirectLogin[Any] | None = None
        """The vendor's own login page. If there is one, our pages ask for no key or password."""
        if settings.oidc:
            self.redirect = Oidc(context, settings.oidc, callback)
        elif settings.oauth2:
            self.redirect = OAuth2(context, settings.oauth2, callback)
        self._forms: list[FormLogin[Any]] = [OwnKeys(keys)] if keys else []
        vendors = [VendorKeys(context, passthrough)] if passthrough else []
        custom = (
            [AuthenticatorKeys(context, authenticator, is_access_token)] if authenticator else []
        )
        exchange = passthrough.exchange if passthrough else None
        if passthrough and exchange and exchange.settings.takes_password:
            # The form then asks for no key to the API, though earlier grants may hold one.
            self._forms += [Passwords(context, passthrough, exchange), *custom, *vendors]
        else:
            self._forms += [*vendors, *custom]
        self.has_other_keys = bool(keys or authenticator)
        """Whether any key works that is not one to the API."""
        if not (self.redirect or self._forms):
            raise SetupError(
                "[auth.oauth] asks for a key: add keys = true, [auth.passthrough] or an "
                "authenticator."
            )
        methods = [*self._forms, *filter(None, [self.redirect])]
        self._by_kind: dict[type, LoginMethod[Any]] = {each.kind: each for each in methods}
        lets_choose = self.redirect.needs_choices if self.redirect else passthrough or authenticator
        self.asked = context.attributes.asked if lets_choose else {}
        """The attributes that the sign-in form asks for."""

    @property
    def scopes(self) -> Collection[str] | None:
        """The most that a new login can grant, or `None` if that depends on the key."""
        if self.redirect:
            return self.redirect.scopes
        if any(method.scopes is None for method in self._forms):
            return None
        return [scope for method in self._forms for scope in method.scopes or ()]

    async def log_in(self, typed: Typed, address: str) -> tuple[Login, Caller]:
        """Checks what was typed by the one method that fits it. No other is tried after."""
        for method in self._forms:
            if method.accepts(typed):
                return await method.log_in(typed, address)
        raise InvalidCredential("no way to sign in accepts the key")

    def method_of(self, login: Login) -> LoginMethod[Any]:
        if (method := self._by_kind.get(type(login))) is None:
            raise InvalidCredential("that way to log in is off")
        return method

    async def close(self) -> None:
        for method in self._by_kind.values():
            await method.close()
