"""From a request's headers to its caller."""

import logging
import traceback
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from transom.auth.credentials import ACCESS_TOKEN, KEY, is_ours, read_credential
from transom.auth.keys import Keys
from transom.auth.limits import AddressLimits
from transom.auth.passthrough import KeyedHash, Passthrough
from transom.auth.refusals import RETRY_SECONDS, Denied, Invalid, TooMany, Unavailable
from transom.auth.resource import Challenges, ProtectedResource
from transom.auth.scopes import Scopes
from transom.config import Settings
from transom.model import ANONYMOUS, Caller
from transom.problems import Problem, SetupError, rate_limited
from transom.store import Keyring, Store, StoreUnavailable
from transom.upstream import Upstream

if TYPE_CHECKING:
    from transom.auth.external import ExternalTokens
    from transom.auth.issuer import Issuer

log = logging.getLogger("transom")

Authenticator = Callable[[Mapping[str, str]], Awaitable[Caller | None]]
"""A user's own sign-in. It gets the headers, with lower-case names, and `None` refuses."""


class Gate:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        keyring: Keyring,
        upstream: Upstream | None,
        upstream_url: str,
        name: str,
        tool_scopes: Sequence[str],
        authenticator: Authenticator | None,
        group_scopes: Sequence[str] = (),
    ) -> None:
        """`tool_scopes` are those that tools name themselves, `group_scopes` those from tags."""
        auth = settings.auth
        self.settings = settings
        self.required = auth.signs_in or authenticator is not None
        self.warnings = [*_shared_credential(settings), *_doubled_path(settings)]
        scopes = Scopes(auth.scopes, tool_scopes, group_scopes)
        uses_oauth = auth.oauth or auth.issuer
        self.resource = ProtectedResource(settings, name, scopes.advertised) if uses_oauth else None
        self._challenges = Challenges(self.resource, scopes.advertised, auth.key_header)
        self._key_header = auth.key_header.lower() if auth.key_header else None
        self._limits = AddressLimits(auth.limits, store)
        self._authenticator = authenticator
        self._keys = Keys(store) if auth.keys else None
        self._passthrough = self._make_passthrough(
            KeyedHash(store, keyring), upstream, upstream_url
        )
        self._external: ExternalTokens | None = None
        self.issuer: Issuer | None = None
        # These two are imported only when they are on, since they bring jwt and cryptography.
        if self.resource and auth.issuer:
            from transom.auth import external

            self._external = external.ExternalTokens(
                auth.issuer, settings.upstream, self.resource.url, self._limits
            )
        if self.resource and auth.oauth:
            from transom.auth import issuer

            self.issuer = issuer.Issuer(
                auth.oauth,
                settings.upstream,
                store=store,
                keyring=keyring,
                resource=self.resource,
                scopes=scopes,
                limits=self._limits,
                keys=self._keys,
                passthrough=self._passthrough,
            )

    async def identify(self, headers: Mapping[str, str], address: str) -> Caller:
        """The caller, or `ANONYMOUS` if no credential came. Raises `Denied`."""
        if not self.required:
            return ANONYMOUS
        credential = read_credential(headers, self._key_header)
        try:
            try:
                return await self._resolve(credential, headers, address)
            except Invalid as reason:
                await self._limits.count_failure(address, reason)
                raise self._challenges.invalid() from None
        except TooMany as limit:
            retry = {"Retry-After": str(limit.seconds)}
            raise Denied(rate_limited(limit.seconds), retry) from None
        except StoreUnavailable as fault:
            raise _outage("store_unavailable", fault) from None
        except Unavailable as fault:
            raise _outage("auth_unavailable", fault) from None

    def challenge(self) -> Denied:
        """The refusal of a request that needs a credential and has none."""
        return self._challenges.missing()

    def step_up(self, caller: Caller, scopes: Sequence[str]) -> Denied:
        """The 403 that asks a token's client for more scopes."""
        log.info("%s of the client %r lacks %s.", caller.id, caller.client, " ".join(scopes))
        return self._challenges.insufficient(caller.scopes or (), scopes)

    async def close(self) -> None:
        for part in (self._external, self.issuer):
            if part:
                await part.close()

    async def _resolve(
        self, credential: str | None, headers: Mapping[str, str], address: str
    ) -> Caller:
        """The credential's shape chooses one way to check it. A failure never tries the next."""
        if credential is not None:
            if self._keys and credential.startswith(KEY):
                return await self._keys.identify(credential)
            if self.issuer and credential.startswith(ACCESS_TOKEN):
                return await self.issuer.tokens.identify(credential)
            if self._passthrough and self._passthrough.fits(credential):
                return await self._passthrough.identify(credential, address)
            if self._external and not is_ours(credential) and self._external.fits(credential):
                return await self._external.identify(credential, address)
        if self._authenticator and (caller := await _ask(self._authenticator, headers)):
            return caller
        if credential is None:
            return ANONYMOUS
        raise Invalid("no way to sign in accepts it")

    def _make_passthrough(
        self, keyed_hash: KeyedHash, upstream: Upstream | None, upstream_url: str
    ) -> Passthrough | None:
        if self.settings.auth.passthrough is None:
            return None
        if upstream is None or not upstream_url:
            raise SetupError("[auth.passthrough] checks keys against the API. Set [upstream] url.")
        headers = self.settings.upstream.headers
        return Passthrough(
            self.settings.auth.passthrough,
            upstream,
            upstream_url,
            personal_headers=frozenset(h.lower() for h in headers if "{caller." in headers[h]),
            keyed_hash=keyed_hash,
            limits=self._limits,
            our_names=_our_names(self.settings),
        )


async def _ask(authenticator: Authenticator, headers: Mapping[str, str]) -> Caller | None:
    try:
        caller = await authenticator(headers)
    except Exception as error:
        # Its message is left out: a KeyError, for one, would quote the credential.
        frames = "".join(traceback.format_tb(error.__traceback__))
        raise Unavailable(f"the authenticator raised {type(error).__name__} at\n{frames}") from None
    if not isinstance(caller, Caller | None):
        raise Unavailable(f"the authenticator gave {type(caller).__name__}, not a Caller or None")
    return caller


def _outage(code: str, fault: Exception) -> Denied:
    log.warning("A credential could not be checked: %s", fault)
    detail = f"The credential cannot be checked now. Keep it, and retry in {RETRY_SECONDS} seconds."
    problem = Problem(code, detail, retryable=True, retryAfter=RETRY_SECONDS)
    return Denied(problem, {"Retry-After": str(RETRY_SECONDS)})


def _our_names(settings: Settings) -> list[str]:
    """What a token that was issued for this server may have as its `iss` or `aud`."""
    base, auth = settings.server.public_url, settings.auth
    names = [base, base and base.rstrip("/") + settings.server.path]
    if auth.issuer:
        names += [auth.issuer.url, auth.issuer.audience]
    if auth.oauth and auth.oauth.oidc:
        names.append(auth.oauth.oidc.url)
    return [name for name in names if name]


def _doubled_path(settings: Settings) -> list[str]:
    base, path = (settings.server.public_url or "").rstrip("/"), settings.server.path.rstrip("/")
    if (
        (settings.auth.oauth or settings.auth.issuer)
        and path
        and urlsplit(base).path.endswith(path)
    ):
        return [
            f"Clients are told that the endpoint is {base}{path}. If that is wrong, set [server] "
            f'public_url = "{base.removesuffix(path)}".'
        ]
    return []


def _shared_credential(settings: Settings) -> list[str]:
    auth, upstream = settings.auth, settings.upstream
    oidc = auth.oauth and auth.oauth.oidc
    uses_service_credential = (
        auth.keys
        or (oidc and oidc.upstream == "service")
        or (auth.issuer and not auth.issuer.exchange)
    )
    fixed = [override.fixed for override in settings.tools.override.values()]
    tells_apart = "{caller." in str([upstream.headers, upstream.query, fixed])
    has_credential = upstream.headers or upstream.query or upstream.oauth or upstream.client_cert
    if uses_service_credential and has_credential and not tells_apart:
        return [
            "Signed-in callers share one upstream credential, so each can reach what the others "
            "can. To keep them apart, put {caller.account} in [upstream] headers or a fixed "
            "argument."
        ]
    return []
