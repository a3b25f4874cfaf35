"""Logins with a key: one that transom made, the vendor's, or one that an authenticator knows."""

from collections.abc import Callable
from dataclasses import replace

from transom.auth.authenticator import Authenticator, run_authenticator
from transom.auth.context import AuthContext
from transom.auth.credentials import KEY, digest
from transom.auth.errors import InvalidCredential
from transom.auth.issuer.logins.method import FormLogin, Typed
from transom.auth.issuer.logins.records import AuthenticatorLogin, OwnKeyLogin, VendorKeyLogin
from transom.auth.keys import Keys
from transom.auth.passthrough import Passthrough
from transom.auth.verification import SENDABLE
from transom.model import Caller


class OwnKeys(FormLogin[OwnKeyLogin]):
    kind = OwnKeyLogin
    needs_choices = False

    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def accepts(self, typed: Typed) -> bool:
        return typed.key.startswith(KEY)

    async def log_in(self, typed: Typed, address: str) -> tuple[OwnKeyLogin, Caller]:
        # The key has its own attributes, so those of the form are not read.
        login = OwnKeyLogin(digest(typed.key))
        return login, await self._keys.holder(login.digest, is_use=True)

    async def holder(self, login: OwnKeyLogin) -> Caller:
        return await self._keys.holder(login.digest)


class VendorKeys(FormLogin[VendorKeyLogin]):
    kind = VendorKeyLogin

    def __init__(self, context: AuthContext, passthrough: Passthrough) -> None:
        self.scopes = passthrough.settings.scopes
        self._attributes = context.attributes
        self._passthrough = passthrough

    def accepts(self, typed: Typed) -> bool:
        return self._passthrough.accepts(typed.key)

    async def log_in(self, typed: Typed, address: str) -> tuple[VendorKeyLogin, Caller]:
        login = VendorKeyLogin(typed.key, self._attributes.choose(typed.attributes))
        return login, await self._passthrough.identify(login.key, login.chosen, address)

    async def holder(self, login: VendorKeyLogin) -> Caller:
        if not self._passthrough.accepts(login.key):
            raise InvalidCredential("the key no longer fits [auth.passthrough]")
        return await self._passthrough.identify(login.key, login.chosen, None)


class AuthenticatorKeys(FormLogin[AuthenticatorLogin]):
    """Shows the authenticator the headers that a client would send with the key."""

    kind = AuthenticatorLogin
    needs_choices = False

    def __init__(
        self,
        context: AuthContext,
        authenticator: Authenticator,
        is_access_token: Callable[[str], bool],
    ) -> None:
        self._attributes = context.attributes
        self._limits = context.limits
        self._key_header = context.settings.auth.key_header
        self._every_scope = context.scopes.widest
        self._authenticator = authenticator
        self._is_access_token = is_access_token

    def accepts(self, typed: Typed) -> bool:
        # An agent holds its access token, so that must not prove who the person is.
        return SENDABLE.fullmatch(typed.key) is not None and not self._is_access_token(typed.key)

    async def log_in(self, typed: Typed, address: str) -> tuple[AuthenticatorLogin, Caller]:
        given = {name: typed.attributes.get(name) for name in self._attributes.asked}
        chosen = self._attributes.parse({name: text for name, text in given.items() if text})
        await self._limits.count("checks", address)
        login = AuthenticatorLogin(typed.key, chosen)
        return login, await self.holder(login)

    async def holder(self, login: AuthenticatorLogin) -> Caller:
        headers = {"authorization": f"Bearer {login.key}"}
        if self._key_header:
            headers[self._key_header.lower()] = login.key
        headers |= self._attributes.as_headers(login.chosen)
        caller = await run_authenticator(
            self._authenticator, headers, self._attributes, login.chosen
        )
        if caller is None:
            raise InvalidCredential("the authenticator refused the key")
        return replace(caller, scopes=self._every_scope) if caller.scopes is None else caller
