"""The vendor's own API keys. Each is checked at the API, and sent or exchanged for a token."""

from dataclasses import dataclass

from transom.auth.attributes import Choices
from transom.auth.context import AuthContext
from transom.auth.credentials import audiences, is_ours, stable_id, unverified_claims
from transom.auth.errors import INVALID_SECONDS, InvalidCredential
from transom.auth.exchange import TokenExchange
from transom.auth.keyed_hash import KeyedHash
from transom.auth.renewal import ApiTokens
from transom.auth.verification import SENDABLE, Verification
from transom.cache import Cache
from transom.config import Settings
from transom.config.logins import PassthroughSettings
from transom.model import Caller
from transom.store.records import LOOKUP_SECONDS, Records

_TOKEN_SECONDS = 24 * 3600


class Passthrough:
    """Identifies a caller by their key to the API."""

    def __init__(self, context: AuthContext, settings: PassthroughSettings) -> None:
        self.settings = settings
        self._attributes = context.attributes
        self._own_identifiers = _own_identifiers(context.settings)
        self.hash = KeyedHash(context.store, context.keyring)
        self.verification = Verification(
            context, settings, "[auth.passthrough]", settings.scopes, settings.prefix
        )
        self.exchange: TokenExchange | None = None
        self._exchanged: _ExchangedKeys | None = None
        if settings.exchange:
            self.exchange = TokenExchange(context, settings.exchange, self.verification)
            if not settings.exchange.takes_password:
                self._exchanged = _ExchangedKeys(context, self.exchange, self.verification)

    def accepts(self, credential: str) -> bool:
        """Whether `credential` may be sent to the vendor. A token for this server may not."""
        if not credential.startswith(self.settings.prefix) or is_ours(credential):
            return False
        if claims := unverified_claims(credential):
            named = [claims.get("iss"), *audiences(claims)]
            if any(_normalized(str(name)) in self._own_identifiers for name in named):
                return False
        return SENDABLE.fullmatch(credential) is not None

    async def identify(self, key: str, given: Choices, address: str | None) -> Caller:
        """The key's holder. A grant's key comes with no `address`, and counts toward no limit."""
        chosen = self._attributes.choose(given)
        caller_id = f"passthrough:{await self.hash.of(key)}"
        if self._exchanged:
            return await self._exchanged.holder(key, chosen, caller_id, address)
        return await self.verification.holder(key, chosen, caller_id, address=address)


class _ExchangedKeys:
    """The tokens that keys have bought. All workers, and all grants of a key, share its token."""

    def __init__(
        self, context: AuthContext, exchange: TokenExchange, verification: Verification
    ) -> None:
        self.exchange = exchange
        self.verification = verification
        self.records = Records(context.store, "auth.exchanged-tokens", ApiTokens, context.keyring)
        self.holders: Cache[Caller] = Cache()
        self._refused: Cache[bool] = Cache()
        self._limits = context.limits
        self._renewals = context.renewals
        self._attributes = context.attributes
        self._api_url = context.vendor_api("[auth.passthrough]").url

    async def holder(
        self, key: str, chosen: Choices, caller_id: str, address: str | None
    ) -> Caller:
        name = caller_id
        for attribute in sorted(chosen):
            name += f" {attribute}={chosen[attribute]}"
        return self.holders.get(name) or await self.holders.load(
            name, self._load, name, key, chosen, caller_id, address
        )

    async def _load(
        self, cached_as: str, key: str, chosen: Choices, caller_id: str, address: str | None
    ) -> tuple[Caller, float]:
        # Servers of different APIs may share a store, and one's token must not reach the other.
        name = stable_id("key", cached_as, self._api_url, *self._attributes.values(chosen).values())
        source = _KeyTokens(self, name, cached_as, key, chosen, caller_id)
        if self._refused.get(source.name):
            raise InvalidCredential("the API has just refused this key")
        tokens = await self.records.get(source.name)
        if tokens is None and address is not None:
            await self._limits.count("checks", address)
        try:
            return await self._renewals.holder(source, tokens), LOOKUP_SECONDS
        except InvalidCredential:
            self._refused.put(source.name, True, INVALID_SECONDS)
            raise


@dataclass(frozen=True, slots=True, repr=False)
class _KeyTokens:
    """The `TokenSource` of one key. The key itself is not stored."""

    keys: _ExchangedKeys
    name: str
    cached_as: str
    key: str
    chosen: Choices
    caller_id: str

    async def load(self) -> ApiTokens:
        return await self.keys.records.get(self.name) or ApiTokens()

    async def save(self, tokens: ApiTokens) -> None:
        await self.keys.records.put(self.name, tokens, _TOKEN_SECONDS)

    async def end(self, reason: InvalidCredential) -> None:
        self.keys.holders.drop(self.cached_as)
        await self.keys.records.delete(self.name)

    async def holder(self, tokens: ApiTokens) -> Caller:
        return await self.keys.verification.holder(
            tokens.access_token,
            self.chosen | tokens.found,
            self.caller_id,
            hidden=(self.key, tokens.refresh_token),
        )

    async def renewed(self, tokens: ApiTokens) -> ApiTokens:
        return await self.keys.exchange.renewed(tokens, {"key": self.key}, self.chosen)


def _own_identifiers(settings: Settings) -> set[str]:
    """What a token that was issued for this server may have as its `iss` or `aud`."""
    base, auth = settings.server.public_url, settings.auth
    names = [base, *(base and base.rstrip("/") + path for path in settings.endpoints)]
    if auth.issuer:
        names += [auth.issuer.url, auth.issuer.audience]
    if auth.oauth and auth.oauth.oidc:
        names.append(auth.oauth.oidc.url)
    return {_normalized(name) for name in names if name}


def _normalized(url: str) -> str:
    return url.lower().rstrip("/")
