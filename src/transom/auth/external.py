"""Access tokens from an external issuer: JWTs, opaque ones, and their exchange for the API's."""

import time
from functools import partial

from transom.auth.cache import Cache
from transom.auth.credentials import audiences, digest, stable_id, unverified_claims
from transom.auth.jwts import LEEWAY_SECONDS
from transom.auth.limits import AddressLimits
from transom.auth.provider import Provider
from transom.auth.refusals import INVALID_SECONDS, VALID_SECONDS, Invalid, Unavailable
from transom.config import UpstreamSettings
from transom.config.auth import ExchangeSettings, IssuerSettings
from transom.model import Caller, Credential, JsonObject

_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"
_ACCESS_TOKEN = "urn:ietf:params:oauth:token-type:access_token"


class ExternalTokens:
    def __init__(
        self,
        settings: IssuerSettings,
        network: UpstreamSettings,
        resource_url: str,
        limits: AddressLimits,
    ) -> None:
        self._settings = settings
        self._audience = settings.audience or resource_url
        self._provider = Provider(settings, network)
        self._limits = limits
        self._valid: Cache[Caller] = Cache()
        self._invalid: Cache[bool] = Cache()
        self._exchanged: Cache[Credential] = Cache()

    def fits(self, credential: str) -> bool:
        return self._settings.introspect or unverified_claims(credential) is not None

    async def identify(self, token: str, address: str) -> Caller:
        hashed = digest(token)
        caller = self._valid.get(hashed) or await self._valid.load(
            hashed, partial(self._check, token, hashed, address)
        )
        if (exchange := self._settings.exchange) is None:
            return caller
        credential = await self._exchanged.load(
            hashed, partial(self._exchange, exchange, token, hashed)
        )
        return Caller(
            caller.id, caller.account, caller.scopes, "external", caller.client, credential
        )

    async def close(self) -> None:
        await self._provider.close()

    async def _check(self, token: str, hashed: str, address: str) -> tuple[Caller, float]:
        if unverified_claims(token) is None:
            claims = await self._introspect(token, hashed, address)
            leeway = 0
        else:
            claims = await self._provider.keys.verify(
                token, issuer=self._provider.url, audiences=[self._audience]
            )
            leeway = LEEWAY_SECONDS
        if "cnf" in claims:
            raise Invalid("the token is bound to a key, so it is no bearer token")
        seconds: float = VALID_SECONDS
        if isinstance(expires := claims.get("exp"), int | float):
            seconds = min(seconds, min(expires, 2**53) + leeway - time.time())
        if seconds <= 0:
            raise Invalid("the token has expired")
        return self._caller(claims), seconds

    async def _introspect(self, token: str, hashed: str, address: str) -> JsonObject:
        if self._invalid.get(hashed):
            raise Invalid("the issuer has just refused this token")
        await self._limits.count_check(hashed, address)
        claims = await self._provider.introspect(token)
        good = (
            claims.get("active") is True
            and self._audience in audiences(claims)
            and claims.get("iss", self._provider.url) == self._provider.url
            and "refresh" not in str(claims.get("token_type")).lower()
        )
        self._limits.note_verdict(hashed, good)
        if not good:
            self._invalid.put(hashed, True, INVALID_SECONDS)
            raise Invalid("the token is not active, or is no access token for this server")
        return claims

    def _caller(self, claims: JsonObject) -> Caller:
        client = str(claims.get("client_id") or claims.get("azp") or "")
        # A token that a client got for itself may name no user.
        subject = claims.get("sub") or client
        if not subject or not isinstance(subject, str):
            raise Invalid("the token names nobody")
        scope = claims.get("scope") or claims.get("scp")
        words = scope.split() if isinstance(scope, str) else scope
        scopes = frozenset(map(str, words)) if isinstance(words, list) else frozenset()
        caller_id = stable_id("external", self._provider.url, subject, client)
        return Caller(caller_id, subject, scopes, "external", client or None)

    async def _exchange(
        self, exchange: ExchangeSettings, token: str, hashed: str
    ) -> tuple[Credential, float]:
        form = {
            "grant_type": _EXCHANGE,
            "subject_token": token,
            "subject_token_type": _ACCESS_TOKEN,
            "audience": exchange.audience,
            **({"scope": exchange.scope} if exchange.scope else {}),
        }
        # RFC 8693, section 2.2.2: a subject token that is refused gives invalid_request.
        tokens = await self._provider.tokens(form, ("invalid_request", "invalid_grant"))
        if tokens.access_token == token:
            raise Unavailable("the exchange gave back the same token, which must not go upstream")
        credential = Credential(
            {"Authorization": f"Bearer {tokens.access_token}"},
            frozenset(name.lower() for name in exchange.keep_headers),
            partial(self._exchanged.drop, hashed),
        )
        return credential, tokens.lasts(unless_told=VALID_SECONDS)
