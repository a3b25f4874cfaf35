"""Access tokens from an external issuer: JWTs, opaque ones, and their exchange for the API's."""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from transom.auth.context import AuthContext
from transom.auth.credentials import audiences, digest, stable_id, unverified_claims
from transom.auth.errors import INVALID_SECONDS, VALID_SECONDS, AuthUnavailable, InvalidCredential
from transom.auth.jwts import LEEWAY_SECONDS
from transom.auth.provider import IdentityProvider
from transom.auth.renewal import usable_seconds
from transom.auth.scope_prefixes import ScopePrefixes
from transom.cache import Cache
from transom.config.auth import IssuerSettings, TokenExchangeSettings
from transom.model import Caller, Credential, JsonObject

log = logging.getLogger("transom")

_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
_ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"


class ExternalTokens:
    """Identifies callers by an external issuer's tokens, and caches each verdict."""

    def __init__(
        self, context: AuthContext, settings: IssuerSettings, resource_urls: list[str]
    ) -> None:
        self._settings = settings
        self._audiences = [settings.audience] if settings.audience else resource_urls
        self._provider = IdentityProvider(settings, context.settings.upstream)
        self._limits = context.limits
        self._attributes = context.attributes
        self._prefixes = ScopePrefixes(context.settings, context.scopes)
        self._has_checked_pkce = False
        self._valid: Cache[Caller] = Cache()
        self._invalid: Cache[bool] = Cache()
        self._exchanged: Cache[Credential] = Cache()

    def accepts(self, credential: str) -> bool:
        return self._settings.introspect or unverified_claims(credential) is not None

    async def identify(self, token: str, address: str) -> Caller:
        hashed = digest(token)
        caller = await self._valid.load(hashed, self._check, token, hashed, address)
        if (exchange := self._settings.exchange) is None:
            return caller
        credential = await self._exchanged.load(hashed, self._exchange, exchange, token, hashed)
        return replace(caller, credential=credential)

    async def close(self) -> None:
        await self._provider.close()

    async def _check(self, token: str, hashed: str, address: str) -> tuple[Caller, float]:
        if unverified_claims(token) is None:
            claims = await self._introspect(token, hashed, address)
            leeway = 0
        else:
            claims = await self._provider.keys.verify(
                token, issuer=self._provider.url, audiences=self._audiences
            )
            leeway = LEEWAY_SECONDS
        await self._check_pkce()
        if not _is_access_token(claims):
            raise InvalidCredential("the token is no access token")
        if "cnf" in claims:
            raise InvalidCredential("the token is bound to a key, so it is no bearer token")
        seconds: float = VALID_SECONDS
        if isinstance(expires := claims.get("exp"), int | float):
            seconds = min(seconds, min(expires, 2**53) + leeway - time.time())
        if seconds <= 0:
            raise InvalidCredential("the token has expired")
        return self._caller(claims), seconds

    async def _check_pkce(self) -> None:
        """Warns once if the metadata, which a token's check has just read, stops some clients."""
        if self._has_checked_pkce:
            return
        self._has_checked_pkce = True
        with suppress(AuthUnavailable):
            methods = (await self._provider.metadata()).get("code_challenge_methods_supported")
            if not (isinstance(methods, list) and "S256" in methods):
                log.warning(
                    "The issuer %s does not list S256 in code_challenge_methods_supported, so some "
                    "MCP clients refuse to sign in there. To admit them, use it as the login: put "
                    "[auth.oauth.oidc] in place of [auth.issuer].",
                    self._provider.url,
                )

    async def _introspect(self, token: str, hashed: str, address: str) -> JsonObject:
        if self._invalid.get(hashed):
            raise InvalidCredential("the issuer has just refused this token")
        await self._limits.count_check(hashed, address)
        claims = await self._provider.introspect(token)
        good = (
            claims.get("active") is True
            and any(audience in self._audiences for audience in audiences(claims))
            and claims.get("iss", self._provider.url) == self._provider.url
            and _is_access_token(claims)
        )
        self._limits.record_result(hashed, good)
        if not good:
            self._invalid.put(hashed, True, INVALID_SECONDS)
            raise InvalidCredential("the token is not an active access token for this server")
        return claims

    def _caller(self, claims: JsonObject) -> Caller:
        client = str(claims.get("client_id") or claims.get("azp") or "")
        # A token that a client got for itself may name no user.
        subject = claims.get("sub") or client
        if not subject or not isinstance(subject, str):
            raise InvalidCredential("the token names nobody")
        caller_id = stable_id("external", self._provider.url, subject, client)
        caller = Caller(caller_id, subject, self._scopes(claims), "external", client or None)
        return self._attributes.bind(caller, self._attributes.read(claims))

    def _scopes(self, claims: JsonObject) -> frozenset[str]:
        # A user's roles must not widen the scopes that they gave a client, so they come last.
        names = [name] if (name := self._settings.scope_claim) else ["scope", "scp", "roles"]
        claim = next(filter(None, map(claims.get, names)), None)
        words = claim.split() if isinstance(claim, str) else claim
        listed = map(str, words) if isinstance(words, list) else ()
        return self._prefixes.remove(listed, [*map(str, audiences(claims))])

    async def _exchange(
        self, exchange: TokenExchangeSettings, token: str, hashed: str
    ) -> tuple[Credential, float]:
        form = {
            "grant_type": _EXCHANGE,
            "subject_token": token,
            "subject_token_type": _ACCESS_TOKEN,
            "audience": exchange.audience,
            **({"scope": exchange.scope} if exchange.scope else {}),
        }
        # RFC 8693, section 2.2.2: a subject token that is refused gives invalid_request.
        tokens = await self._provider.tokens(form, "invalid_request")
        if tokens.access_token == token:
            raise AuthUnavailable("the exchange returned the same token, which may not go upstream")
        credential = Credential(
            {"Authorization": f"Bearer {tokens.access_token}"},
            frozenset(exchange.keep_headers),
            partial(self._exchanged.drop, hashed),
        )
        return credential, usable_seconds(tokens.access_token, tokens.expires_in, VALID_SECONDS)


def _is_access_token(claims: JsonObject) -> bool:
    """False for a refresh token or an ID token.

    Hydra and Cognito give a token's kind in `token_use`, and Keycloak in `typ`.
    """
    kinds = (str(claims.get(name)).lower() for name in ("token_type", "token_use", "typ"))
    return not any("refresh" in kind or kind in ("id", "id_token", "offline") for kind in kinds)
