"""Login at the vendor's OpenID Connect provider, with transom as its client."""

import time
from hmac import compare_digest

from msgspec.structs import replace

from transom.auth.cache import Cache
from transom.auth.credentials import digest, pkce_challenge, stable_id
from transom.auth.issuer.forms import Form, with_query
from transom.auth.issuer.logins import ProviderLogin
from transom.auth.provider import Provider, Tokens
from transom.auth.refusals import Invalid
from transom.config import UpstreamSettings
from transom.config.auth import OidcSettings
from transom.model import Caller, Credential

_UNTOLD_SECONDS = 90 * 24 * 3600
_REJECTED_SECONDS = 3600


class Oidc:
    def __init__(self, settings: OidcSettings, network: UpstreamSettings, issuer_url: str) -> None:
        self.settings = settings
        self._provider = Provider(settings, network)
        self._callback = f"{issuer_url}/oauth/callback"
        self._rejected: Cache[bool] = Cache()

    async def login_url(self, state: str, nonce: str, verifier: str) -> str:
        scopes = self.settings.scopes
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

    async def check_sender(self, answer: Form) -> None:
        """RFC 9207, section 2.4."""
        metadata = await self._provider.metadata()
        is_promised = metadata.get("authorization_response_iss_parameter_supported") is True
        if (answer.get("iss") or is_promised) and answer.get("iss") != self._provider.url:
            raise Invalid("the answer is not from the provider")

    async def log_in(self, code: str, nonce: str, verifier: str) -> ProviderLogin:
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": self._callback,
            "code_verifier": verifier,
        }
        tokens = await self._provider.tokens(form, ("invalid_grant",))
        client_id = self.settings.client_id
        claims = await self._provider.keys.verify(
            tokens.id_token or "", issuer=self._provider.url, audiences=[client_id]
        )
        is_ours = compare_digest(digest(str(claims.get("nonce"))), digest(nonce))
        if not (is_ours and claims["sub"] and claims.get("azp", client_id) == client_id):
            raise Invalid("the ID token is from another login")
        login = ProviderLogin(self._provider.url, claims["sub"])
        return _holding(login, tokens) if self.settings.upstream == "user" else login

    def check(self, login: ProviderLogin) -> None:
        """A login from before a change of settings must not act under the new ones."""
        as_user = self.settings.upstream == "user"
        if login.issuer != self._provider.url or as_user != bool(login.access_token):
            raise Invalid("the login was made under other settings")

    def is_due(self, login: ProviderLogin) -> bool:
        if not login.access_token:
            return False
        was_rejected = login.refresh_token and self._rejected.get(digest(login.access_token))
        return bool(was_rejected) or time.time() >= login.renew_at

    async def renewed(self, login: ProviderLogin) -> ProviderLogin:
        if not login.refresh_token:
            raise Invalid("the provider's token has expired, and it gave no refresh token")
        form = {"grant_type": "refresh_token", "refresh_token": login.refresh_token}
        tokens = await self._provider.tokens(form, ("invalid_grant",))
        self._rejected.drop(digest(login.access_token))
        return _holding(login, tokens)

    def holder(self, login: ProviderLogin) -> Caller:
        credential = Credential(
            {"Authorization": f"Bearer {login.access_token}"},
            frozenset(name.lower() for name in self.settings.keep_headers),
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


def _holding(login: ProviderLogin, tokens: Tokens) -> ProviderLogin:
    return replace(
        login,
        access_token=tokens.access_token,
        refresh_token=tokens.refresh_token or login.refresh_token,
        renew_at=time.time() + tokens.lasts(unless_told=_UNTOLD_SECONDS),
    )
