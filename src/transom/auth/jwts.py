"""Checking a JWT against the keys that its signer publishes."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import jwt

from transom.auth.errors import AuthUnavailable, InvalidCredential
from transom.cache import Cache
from transom.model import JsonObject

ALGORITHMS = (
    *(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
)
LEEWAY_SECONDS = 60
KEYS_SECONDS = 600
REFETCH_SECONDS = 60


class SigningKeys:
    """One signer's key set. Keys come from `fetch` alone, whatever a token's header points to."""

    def __init__(self, fetch: Callable[[], Awaitable[JsonObject]]) -> None:
        self._fetch = fetch
        self._keys: Cache[list[JsonObject]] = Cache(1)
        self._refetched: Cache[bool] = Cache(1)

    async def verify(
        self, token: str, *, issuer: str, audiences: Sequence[str], require: Sequence[str] = ()
    ) -> JsonObject:
        """The token's verified claims. Raises `InvalidCredential`, or `AuthUnavailable`."""
        try:
            header = jwt.get_unverified_header(token)
        except (jwt.PyJWTError, ValueError, RecursionError):
            raise InvalidCredential("the token is no JWT") from None
        if header.get("alg") not in ALGORITHMS:
            raise InvalidCredential("the token's algorithm is not allowed")
        for key in await self._candidates(header):
            try:
                return jwt.decode(
                    token,
                    key,
                    algorithms=ALGORITHMS,
                    issuer=issuer,
                    audience=audiences,
                    leeway=LEEWAY_SECONDS,
                    options={"require": ["iss", "aud", "exp", "sub", *require]},
                )
            except jwt.InvalidSignatureError:
                continue
            except (jwt.PyJWTError, TypeError, OverflowError) as error:
                raise InvalidCredential(f"the token fails with {type(error).__name__}") from None
        raise InvalidCredential("no published key signed the token")

    async def _candidates(self, header: JsonObject) -> list[jwt.PyJWK]:
        if keys := _matching_keys(await self._keys.load("", self._load), header):
            return keys
        # The signer may have a new key. Made-up ids must not turn into a flood of requests.
        if not await self._refetched.load("", self._refetch):
            raise AuthUnavailable("the signing keys could not be fetched again")
        return _matching_keys(await self._keys.load("", self._load), header)

    async def _load(self) -> tuple[list[JsonObject], float]:
        keys = (await self._fetch()).get("keys")
        if not isinstance(keys, list):
            raise AuthUnavailable("jwks_uri gives no key set")
        return [key for key in keys if isinstance(key, dict)], KEYS_SECONDS

    async def _refetch(self) -> tuple[bool, float]:
        try:
            self._keys.put("", *await self._load())
        except AuthUnavailable:
            return False, REFETCH_SECONDS
        return True, REFETCH_SECONDS


def _matching_keys(published: list[JsonObject], header: JsonObject) -> list[jwt.PyJWK]:
    algorithm, keys = header["alg"], []
    for key in published:
        is_named = header.get("kid") in (None, key.get("kid"))
        is_meant = key.get("use", "sig") == "sig" and key.get("alg", algorithm) == algorithm
        # A key whose private part is published proves nothing.
        if is_named and is_meant and "d" not in key:
            with suppress(jwt.PyJWTError):
                keys.append(jwt.PyJWK(key, algorithm))
    return keys
