"""The login at the vendor's OpenID Connect provider, which knows transom as one of its clients."""

from hmac import compare_digest
from urllib.parse import urlsplit

from transom.auth.context import AuthContext
from transom.auth.credentials import digest, stable_id
from transom.auth.errors import InvalidCredential, TokenRefused
from transom.auth.issuer.logins.method import AuthorizationRequest, RedirectLogin
from transom.auth.issuer.logins.records import OidcLogin
from transom.auth.issuer.params import OAuthParams, with_query
from transom.auth.provider import IdentityProvider
from transom.cache import Cache
from transom.config.logins import OidcSettings
from transom.model import Caller, Credential
from transom.model.caller import account_of

_REJECTED_SECONDS = 3600


class Oidc(RedirectLogin[OidcLogin]):
    kind = OidcLogin
    table = "[auth.oauth.oidc]"
    can_start_afresh = True

    def __init__(self, context: AuthContext, settings: OidcSettings, callback: str) -> None:
        self.scopes = settings.grant_scopes
        self.host = urlsplit(settings.url).netloc
        self.needs_choices = self._as_user = settings.upstream == "user"
        self._settings = settings
        self._attributes = context.attributes
        self._provider = IdentityProvider(settings, context.settings.upstream)
        self._callback = callback
        self._rejected: Cache[bool] = Cache()

    async def login_url(self, request: AuthorizationRequest) -> str:
        scopes = await self._scopes(offline=bool(request.scopes))
        parameters = {
            # OpenID Connect Core, section 11: without it, offline_access is ignored.
            "prompt": "consent" if "offline_access" in scopes else "",
            **self._settings.parameters,
            **request.query(self._settings.client_id, self._callback, scopes),
            "nonce": request.nonce,
        }
        # Section 3.1.2.1. Either of these prompts lets the person use another account.
        prompts = parameters["prompt"].split()
        if request.afresh and not {"login", "select_account"}.intersection(prompts):
            parameters["prompt"] = " ".join(["login", *(p for p in prompts if p != "none")])
        return with_query(await self._provider.endpoint("authorization_endpoint"), parameters)

    async def check_callback(self, answer: OAuthParams) -> None:
        # RFC 9207, section 2.4.
        metadata = await self._provider.metadata()
        is_promised = metadata.get("authorization_response_iss_parameter_supported") is True
        if (answer.get("iss") or is_promised) and answer.get("iss") != self._provider.url:
            raise InvalidCredential("the answer is not from the provider")

    async def log_in(self, request: AuthorizationRequest, code: str) -> OidcLogin:
        tokens = await self._provider.tokens(request.token_form(code, self._callback))
        client_id = self._settings.client_id
        claims = await self._provider.keys.verify(
            tokens.id_token or "", issuer=self._provider.url, audiences=[client_id]
        )
        is_ours = compare_digest(digest(str(claims.get("nonce"))), digest(request.nonce))
        if not (is_ours and claims["sub"] and claims.get("azp", client_id) == client_id):
            raise InvalidCredential("the ID token is from another login")
        login = OidcLogin(
            issuer=self._provider.url,
            subject=claims["sub"],
            chosen=request.chosen,
            found=self._attributes.read(claims),
        )
        if request.scopes and self._as_user:
            return login.with_tokens(tokens.access_token, tokens.refresh_token, tokens.expires_in)
        return login

    async def holder(self, login: OidcLogin) -> Caller:
        self._check(login)
        token = digest(login.access_token)
        # There is no `verify` to ask, so the API's 401 is taken at its word.
        if login.refresh_token and self._rejected.get(token):
            raise TokenRefused("the API has refused the provider's token")
        credential = Credential(
            {"Authorization": f"Bearer {login.access_token}"},
            frozenset(self._settings.keep_headers),
            lambda: self._rejected.put(token, True, _REJECTED_SECONDS),
            secrets=(login.refresh_token,),
        )
        caller = Caller(
            stable_id("oidc", login.issuer, login.subject),
            login.subject,
            frozenset(self._settings.grant_scopes),
            credential=credential if self._as_user else None,
        )
        return self._attributes.bind(caller, login.choices)

    async def renewed(self, login: OidcLogin) -> OidcLogin:
        self._check(login)
        if not login.refresh_token:
            raise InvalidCredential("the provider's token expired, and there is no refresh token")
        form = {"grant_type": "refresh_token", "refresh_token": login.refresh_token}
        tokens = await self._provider.tokens(form)
        self._rejected.drop(digest(login.access_token))
        return login.with_tokens(tokens.access_token, tokens.refresh_token, tokens.expires_in)

    async def account(self, login: OidcLogin) -> str:
        # Servers with different providers may share a store.
        if login.issuer != self._provider.url:
            raise InvalidCredential("the login was made at another provider")
        return account_of(self._attributes.bind(Caller("", login.subject), login.choices))

    async def close(self) -> None:
        await self._provider.close()

    def _check(self, login: OidcLogin) -> None:
        """Refuses a login that was made under another provider or `upstream` setting."""
        if login.issuer != self._provider.url or self._as_user != bool(login.access_token):
            raise InvalidCredential("the login was made under other settings")

    async def _scopes(self, offline: bool) -> list[str]:
        """The scopes to ask for. The default has `offline_access` only if needed and offered."""
        if (scopes := self._settings.scopes) is None:
            offered = (await self._provider.metadata()).get("scopes_supported")
            is_offered = not isinstance(offered, list) or "offline_access" in offered
            offline = offline and is_offered and self._as_user
            scopes = ("openid", "offline_access")
        return [scope for scope in scopes if offline or scope != "offline_access"]
