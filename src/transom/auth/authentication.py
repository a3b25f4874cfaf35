"""Identifies the caller of a request from its headers."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from transom.auth.accounts import Blocklist, CallerRef
from transom.auth.addresses import AddressLimits
from transom.auth.attributes import Attributes, Choices
from transom.auth.authenticator import Authenticator, run_authenticator
from transom.auth.context import AuthContext
from transom.auth.credentials import ACCESS_TOKEN, KEY, is_ours, read_credential
from transom.auth.errors import (
    RETRY_SECONDS,
    AccessDenied,
    AccountBlocked,
    AuthUnavailable,
    InvalidAttribute,
    InvalidCredential,
    TooManyAttempts,
    outage,
)
from transom.auth.keyed_hash import LOST_SECRET
from transom.auth.keys import Keys
from transom.auth.passthrough import Passthrough
from transom.auth.renewal import Renewals
from transom.auth.resource import Challenges, ProtectedResource
from transom.auth.scopes import Scopes
from transom.auth.vendor import VendorApi
from transom.auth.workspaces import Workspaces
from transom.config import Settings
from transom.model import ANONYMOUS, Caller
from transom.model.caller import PUBLIC, account_of
from transom.problems import Problem, SetupError, rate_limited
from transom.store import Keyring, Store, StoreUnavailable

if TYPE_CHECKING:
    from transom.auth.external import ExternalTokens
    from transom.auth.issuer import CustomerSessions, Issuer, Logins

log = logging.getLogger("transom")


class Authentication:
    """Holds every sign-in method that the settings turn on. `identify` chooses among them."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        keyring: Keyring,
        api: VendorApi | None,
        name: str,
        tool_scopes: Sequence[str],
        authenticator: Authenticator | None,
        group_scopes: Sequence[str] = (),
        read_scopes: Sequence[str] = (),
    ) -> None:
        """`tool_scopes` are named by tools, `group_scopes` are made from tags, and `read_scopes`
        are named by reads, resources and prompts. `name` is the server's, for OAuth metadata.
        """
        auth = settings.auth
        self.required = auth.signs_in or authenticator is not None
        self.warnings = _doubled_path_warning(settings)
        self._without_sign_in = PUBLIC if auth.anonymous else ANONYMOUS
        scopes = Scopes(auth.scopes, tool_scopes, group_scopes, read_scopes)
        uses_oauth = auth.oauth or auth.issuer
        self.resource = ProtectedResource(settings, name, scopes) if uses_oauth else None
        self._challenges = Challenges(settings, self.resource, scopes)
        self._key_header = auth.key_header.lower() if auth.key_header else None
        self._limits = AddressLimits(auth.limits, store)
        self._authenticator = authenticator
        self.attributes = attributes = Attributes(settings)
        self._renewals = Renewals(store)
        self.keys = Keys(store, attributes) if auth.keys else None
        self.blocklist = Blocklist(store, attributes.default_realm)
        self._scopes = scopes
        self._context = context = AuthContext(
            settings,
            store,
            keyring,
            scopes,
            self._limits,
            self.blocklist,
            attributes,
            self._renewals,
            api,
        )
        self._passthrough = Passthrough(context, auth.passthrough) if auth.passthrough else None
        self._workspaces = Workspaces(context, auth.workspaces) if auth.workspaces else None
        self._external: ExternalTokens | None = None
        self.issuer: Issuer | None = None
        # These two are imported only when they are on, since they bring jwt and cryptography.
        if self.resource and auth.issuer:
            from transom.auth import external

            urls = [self.resource.base + path for path in self.resource.paths]
            self._external = external.ExternalTokens(context, auth.issuer, urls)
        if self.resource and auth.oauth:
            from transom.auth import issuer

            logins = self._logins(self.resource.base)
            self.issuer = issuer.Issuer(context, self.resource, logins, self._workspaces)

    async def start(self) -> None:
        """Loads the blocklist and checks the secret in the open store. Raises `SetupError`."""
        if self.required:
            with suppress(StoreUnavailable):  # The first call reads them again.
                await self.blocklist.cached()
                if self._passthrough and await self._passthrough.hash.is_lost():
                    raise SetupError(LOST_SECRET)

    @property
    def has_login(self) -> bool:
        """Whether a person can sign in to a page. An external issuer's token is the client's."""
        return bool(self.issuer or self.keys or self._passthrough or self._authenticator)

    @cached_property
    def sessions(self) -> "CustomerSessions":
        """The sessions of people at our pages, for a server that `has_login`."""
        if self.issuer:
            return self.issuer.sessions
        from transom.auth.issuer import CustomerSessions

        url = self._context.settings.server.public_url or ""
        return CustomerSessions(self._context, url, self._logins(url))

    def is_stranger(self, caller: Caller) -> bool:
        """Whether sign-in is required and the caller has not signed in."""
        return self.required and caller.kind == "anonymous"

    async def identify(self, headers: Mapping[str, str], address: str) -> Caller:
        """The caller, who is anonymous if no credential came. Raises `AccessDenied`."""
        try:
            return await self._identify(headers, address)
        except InvalidAttribute as refusal:
            raise self._attribute_refusal(refusal) from None
        except AccountBlocked:
            # Not a 401, which would send the client to a sign-in that cannot succeed.
            detail = (
                "This account is blocked. Signing in again will not help: contact the operator."
            )
            raise AccessDenied(Problem("account_blocked", detail)) from None
        except TooManyAttempts as limit:
            retry = {"Retry-After": str(limit.seconds)}
            raise AccessDenied(rate_limited(limit.seconds), retry) from None
        except StoreUnavailable as error:
            raise _outage("store_unavailable", error) from None
        except AuthUnavailable as error:
            raise _outage("auth_unavailable", error) from None

    async def is_active(self, caller: CallerRef) -> bool:
        """Whether an earlier caller's key, grant, account and `workspaces` are all still valid.

        The API is asked only about workspaces, so the revocation of a vendor's key or of an
        external issuer's token may not be seen. Raises `StoreUnavailable` or `AuthUnavailable`.
        """
        if caller.kind == "anonymous":
            return True
        blocked = await self.blocklist.all()
        if self.blocklist.is_in(blocked, caller.account):
            return False
        find_holder = None
        if caller.source and caller.kind == "key":
            if not (self.keys and await self.keys.find(caller.source)):
                return False
            find_holder = partial(self.keys.holder, caller.source)
        elif caller.source and caller.kind == "oauth":
            grant = await self.issuer.grants.find(caller.source) if self.issuer else None
            # An authenticator's caller who has no account is known only by the grant's.
            if not (self.issuer and grant) or self.blocklist.is_in(blocked, grant.account):
                return False
            if not await self.issuer.grants.is_active(grant):
                return False
            if grant.workspaces is not None and not {*caller.workspaces} <= {*grant.workspaces}:
                return False
            find_holder = partial(self.issuer.verifier.holder, grant)
        if not (caller.workspaces and self._workspaces):
            return True
        try:
            holder = await find_holder() if find_holder else None
            return await self._workspaces.still_has(caller, holder)
        except (InvalidCredential, AccountBlocked):
            return False

    def challenge(self) -> AccessDenied:
        """The refusal of a request that needs a credential and has none."""
        return self._challenges.missing()

    def step_up(self, caller: Caller, scopes: Sequence[str]) -> AccessDenied | None:
        """The 403 that asks a token's client for more scopes, if a new sign-in can help.

        Where the key or login behind the token lacks the scopes too, the call gets a tool error.
        """
        scopes = list(dict.fromkeys(scopes))
        log.info("%s of the client %r lacks %s.", caller.id, caller.client, " ".join(scopes))
        most = caller.grantable
        needed = [scope for scope in scopes if most is None or self._scopes.covers(most, scope)]
        return self._challenges.insufficient(caller.scopes or (), needed) if needed else None

    async def close(self) -> None:
        await self._renewals.finish()
        for part in (self._external, self.issuer, self.keys):
            if part:
                await part.close()

    def _logins(self, url: str) -> "Logins":
        from transom.auth.issuer import Logins

        ways = self.keys, self._passthrough, self._authenticator
        return Logins(self._context, url, *ways, self._is_access_token)

    def _is_access_token(self, credential: str) -> bool:
        is_external = self._external and self._external.accepts(credential)
        return bool(is_external) or credential.startswith(ACCESS_TOKEN)

    async def _identify(self, headers: Mapping[str, str], address: str) -> Caller:
        given, caller = self.attributes.in_headers(headers), self._without_sign_in
        if self.required:
            credential = read_credential(headers, self._key_header)
            try:
                caller = await self._resolve(credential, headers, given, address)
                if caller is ANONYMOUS:
                    return caller
                await self.blocklist.check(account_of(caller))
                if self._workspaces and caller.workspaces is None:
                    caller = await self._workspaces.attach(caller)
            except InvalidAttribute:
                raise
            except InvalidCredential as reason:
                await self._limits.count_failure(address, reason)
                raise self._challenges.invalid() from None
        if given:
            self.attributes.check_agrees(caller, given)
        return caller

    def _attribute_refusal(self, refusal: InvalidAttribute) -> AccessDenied:
        attribute = self.attributes.settings.get(refusal.name)
        advice = "Tell the server's operator."
        if attribute and attribute.header:
            advice = (
                f"With a key to the API, send it as {attribute.header}. With any other sign-in, "
                "leave that header out, or tell the server's operator."
            )
        return AccessDenied(Problem("invalid_request", f"Nothing was done: {refusal}. {advice}"))

    async def _resolve(
        self, credential: str | None, headers: Mapping[str, str], given: Choices, address: str
    ) -> Caller:
        """Checks a credential by the one method that fits its form. No other is tried after."""
        if credential is not None:
            if self.keys and credential.startswith(KEY):
                return await self.keys.identify(credential)
            if self.issuer and credential.startswith(ACCESS_TOKEN):
                return await self.issuer.tokens.identify(credential)
            if self._passthrough and self._passthrough.accepts(credential):
                return await self._passthrough.identify(credential, given, address)
            if self._external and not is_ours(credential) and self._external.accepts(credential):
                return await self._external.identify(credential, address)
        if self._authenticator and (
            caller := await run_authenticator(self._authenticator, headers, self.attributes, given)
        ):
            return caller
        if credential is None:
            return ANONYMOUS
        raise InvalidCredential("no way to sign in accepts it")


def _outage(code: str, error: Exception) -> AccessDenied:
    return AccessDenied(outage(code, error), {"Retry-After": str(RETRY_SECONDS)})


def _doubled_path_warning(settings: Settings) -> list[str]:
    base, path = (settings.server.public_url or "").rstrip("/"), settings.server.path.rstrip("/")
    uses_oauth = settings.auth.oauth or settings.auth.issuer
    if uses_oauth and path and urlsplit(base).path.endswith(path):
        return [
            f"Clients are told that the endpoint is {base}{path}. If that is wrong, set [server] "
            f'public_url = "{base.removesuffix(path)}".'
        ]
    return []
