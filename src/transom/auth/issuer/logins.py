"""How a person proves who they are: with a key, or at the vendor's OpenID Connect provider.

A grant keeps the login that approved it, and lasts only as long as that login does.
"""

import time
from hmac import compare_digest

from msgspec.structs import replace

from transom.auth.credentials import KEY, digest, pkce_challenge, stable_id
from transom.auth.errors import InvalidCredential
from transom.auth.issuer.params import OAuthParams, with_query
from transom.auth.keys import Keys
from transom.auth.passthrough import Passthrough
from transom.auth.provider import IdentityProvider, TokenResponse
from transom.cache import Cache
from transom.config import UpstreamSettings
from transom.config.auth import OidcSettings
from transom.model import Caller, Credential
from transom.store.records import Record

_DEFAULT_LIFETIME = 90 * 24 * 3600
_REJECTED_SECONDS = 3600


class OwnKeyLogin(Record, frozen=True, tag="key"):
    """A login with a key that transom made. Only the key's digest is kept."""

    digest: str


class VendorKeyLogin(Record, frozen=True, tag="passthrough"):
    """A login with one of the vendor's API keys, which is kept to be sent upstream."""

    key: str


class ProviderLogin(Record, frozen=True, tag="oidc"):
    """A login at the OpenID Connect provider. Its tokens are kept only if they go upstream."""

    issuer: str
    subject: str
    access_token: str = ""
    refresh_token: str = ""
    renew_at: float = 0


KeyLogin = OwnKeyLogin | VendorKeyLogin
Login = OwnKeyLogin | VendorKeyLogin | ProviderLogin


def is_same_login(first: Login, second: Login) -> bool:
    """Whether both were made with one key, or by one user of one provider."""
    if isinstance(first, ProviderLogin) and isinstance(second, ProviderLogin):
        return (first.issuer, first.subject) == (second.issuer, second.subject)
    return first == second


class KeyLogins:
    """Logins with a key: one that transom made, or the vendor's."""

    def __init__(self, keys: Keys | None, passthrough: Passthrough | None) -> None:
        self._keys = keys
        self._passthrough = passthrough

    async def log_in(self, key: str, address: str) -> tuple[KeyLogin, Caller]:
        login = OwnKeyLogin(digest(key)) if key.startswith(KEY) else VendorKeyLogin(key)
        return login, await self.holder(login, address)

    async def holder(self, login: KeyLogin, address: str | None = None) -> Caller:
        """Who holds the key now. Raises `InvalidCredential` once nobody does."""
        if isinstance(login, OwnKeyLogin):
            if self._keys:
                return await self._keys.holder(login.digest)
        elif self._passthrough and self._passthrough.accepts(login.key):
            return await self._passthrough.identify(login.key, address)
        raise InvalidCredential("no way to sign in accepts the key")


class OidcClient:
    """Logins at the vendor's provider, which knows transom as one of its clients."""

    def __init__(self, settings: OidcSettings, network: UpstreamSettings, issuer_url: str) -> None:
        self.settings = settings
        self._provider = IdentityProvider(settings, network)
        self._callback = f"{issuer_url}/oauth/callback"
        self._rejected: Cache[bool] = Cache()

    async def login_url(self, state: str, nonce: str, verifier: str, *, offline: bool) -> str:
        """The provider's authorization URL. `offline` is for a login that a grant will keep."""
        scopes = await self._scopes(offline)
        parameters = {
            # OpenID Connect Core, section 11: without it, offline_access is ignored.
            "prompt": "consent" if "offline_access" in scopes else "",
            **self.settings.parameters,
            "response_type": "code",
            "client_id": self.settings.client_id,
            "redirect_uri": self._callback,
            "scope": " ".join(scopes),
            "state": state,
            "nonce": nonce,
            "code_challenge": pkce_challenge(verifier),
            "code_challenge_method": "S256",
        }
        return with_query(await self._provider.endpoint("authorization_endpoint"), parameters)

    async def check_iss(self, answer: OAuthParams) -> None:
        """Refuses a callback whose `iss` is not the provider (RFC 9207, section 2.4)."""
        metadata = await self._provider.metadata()
        is_promised = metadata.get("authorization_response_iss_parameter_supported") is True
        if (answer.get("iss") or is_promised) and answer.get("iss") != self._provider.url:
            raise InvalidCredential("the answer is not from the provider")

    async def log_in(self, code: str, nonce: str, verifier: str, *, offline: bool) -> ProviderLogin:
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": self._callback,
            "code_verifier": verifier,
        }
        tokens = await self._provider.tokens(form)
        client_id = self.settings.client_id
        claims = await self._provider.keys.verify(
            tokens.id_token or "", issuer=self._provider.url, audiences=[client_id]
        )
        is_ours = compare_digest(digest(str(claims.get("nonce"))), digest(nonce))
        if not (is_ours and claims["sub"] and claims.get("azp", client_id) == client_id):
            raise InvalidCredential("the ID token is from another login")
        login = ProviderLogin(self._provider.url, claims["sub"])
        return (
            _with_tokens(login, tokens) if offline and self.settings.upstream == "user" else login
        )

    def check(self, login: ProviderLogin) -> None:
        """Refuses a login that was made under another provider or `upstream` setting."""
        as_user = self.settings.upstream == "user"
        if login.issuer != self._provider.url or as_user != bool(login.access_token):
            raise InvalidCredential("the login was made under other settings")

    def needs_renewal(self, login: ProviderLogin) -> bool:
        if not login.access_token:
            return False
        was_rejected = login.refresh_token and self._rejected.get(digest(login.access_token))
        return bool(was_rejected) or time.time() >= login.renew_at

    async def renewed(self, login: ProviderLogin) -> ProviderLogin:
        if not login.refresh_token:
            raise InvalidCredential("the provider's token expired, and there is no refresh token")
        form = {"grant_type": "refresh_token", "refresh_token": login.refresh_token}
        tokens = await self._provider.tokens(form)
        self._rejected.drop(digest(login.access_token))
        return _with_tokens(login, tokens)

    def holder(self, login: ProviderLogin) -> Caller:
        credential = Credential(
            {"Authorization": f"Bearer {login.access_token}"},
            frozenset(self.settings.keep_headers),
            lambda: self._rejected.put(digest(login.access_token), True, _REJECTED_SECONDS),
        )
        return Caller(
            stable_id("oidc", login.issuer, login.subject),
            login.subject,
            frozenset(self.settings.grant_scopes),
            credential=credential if login.access_token else None,
        )

    async def close(self) -> None:
        await self._provider.close()

    async def _scopes(self, offline: bool) -> list[str]:
        """The scopes to ask for. The default has `offline_access` only if needed and offered."""
        if (scopes := self.settings.scopes) is None:
            offered = (await self._provider.metadata()).get("scopes_supported")
            is_offered = not isinstance(offered, list) or "offline_access" in offered
            offline = offline and is_offered and self.settings.upstream == "user"
            scopes = ("openid", "offline_access")
        return [scope for scope in scopes if offline or scope != "offline_access"]


def _with_tokens(login: ProviderLogin, tokens: TokenResponse) -> ProviderLogin:
    return replace(
        login,
        access_token=tokens.access_token,
        refresh_token=tokens.refresh_token or login.refresh_token,
        renew_at=time.time() + tokens.usable_seconds(default=_DEFAULT_LIFETIME),
    )
